"""Recognizes telephone speech that was saved at a higher sample rate."""

from functools import cache

import numpy as np

from samevoice.arrays import Floats
from samevoice.features.mfcc import Mfcc
from samevoice.features.silence import DIGITAL_SILENCE

TELEPHONE_TOP_HZ = 4300
_LOUDEST_FRAMES = 4000
"""How many frames are remembered: the loudest, which are about two minutes of speech."""
_SETTLING_FRAMES = 1000
"""Sound that is still wideband after this much (32 s) is not listened to any further."""
_FAINT = 13.5
"""A high band that peaks this far (59 dB) under the speech holds only what resampling or coding left."""
_STEADY = 1.2
"""A high band that peaks only this far (5 dB) over its quiet level is hiss."""
_MIRRORED = 0.3
"""The correlation of the two bands' detail above which the high band is an image of the low one."""


class BandMeter:
    """Hears audio in blocks, and tells whether it has speech above the telephone band."""

    def __init__(self, rate: int) -> None:
        self._analysis = _analysis(rate)
        self._mirror_bin = round(8000 * self._analysis.fft_size / rate) if rate >= 16000 else 0
        self._measures = np.empty((0, 5), np.float32)
        self.is_settled = False

    def push(self, samples: Floats) -> None:
        """The samples after a block's last whole frame are not needed, so blocks should be long."""
        if self.is_settled:
            return
        measures = self._analysis._kernel.measure_band(np.ascontiguousarray(samples), self._mirror_bin)
        self._measures = np.concatenate([self._measures, measures[measures[:, 1] > DIGITAL_SILENCE]])
        if len(self._measures) > 2 * _LOUDEST_FRAMES:
            self._measures = self._measures[np.argsort(self._measures[:, 1])[-_LOUDEST_FRAMES:]]
        self.is_settled = len(self._measures) >= _SETTLING_FRAMES and not self.is_narrow

    @property
    def is_narrow(self) -> bool:
        if not (count := len(self._measures)):
            return False
        highs, totals = np.sort(self._measures[:, :2].T)
        high, total, quiet = highs[-min(5, count)], totals[-min(5, count)], highs[count // 10]
        # In faint frames, rounding noise hides any image.
        low_detail, mirror_detail, shared = np.exp((self._measures[:, 1] - totals[-1]) / 2) @ self._measures[:, 2:]
        is_image = shared > _MIRRORED * (low_detail * mirror_detail) ** 0.5
        return bool(total - high > _FAINT or high - quiet < _STEADY or is_image)


@cache
def _analysis(rate: int) -> Mfcc:
    """Frames without overlap, and one filter over the high band."""
    return Mfcc(
        sample_rate=rate,
        frame_ms=32,
        shift_ms=32,
        num_filters=1,
        num_ceps=1,
        low_hz=TELEPHONE_TOP_HZ,
        high_hz=min(7000, rate / 2),
        preemphasis=0,
    )
