"""Recognizes telephone speech that was saved at a higher sample rate."""

from functools import cache

import numpy as np

from samevoice.arrays import Floats
from samevoice.features.mfcc import Mfcc
from samevoice.features.silence import DIGITAL_SILENCE

TELEPHONE_TOP_HZ = 4300
_LOUDEST_FRAMES = 4000
"""How many frames are remembered: the loudest, which are about two minutes of speech."""
_FAINT = 13.5
"""A high band that peaks this far (59 dB) under the speech holds only what resampling or coding left."""
_SETTLING_FRAMES = 1000
"""Sound that is still wideband after this much (32 s) is not listened to any further."""
_FRAME_MS = 32
_MIRROR_BIN = 8 * _FRAME_MS
"""The bin of 8 kHz."""
_MIRRORED_BINS = np.arange(_FRAME_MS // 2, 3 * _FRAME_MS)
"""500 to 3000 Hz."""


class BandMeter:
    """Hears audio in blocks, and tells whether it has speech above the telephone band."""

    def __init__(self, rate: int) -> None:
        self._high_band = Mfcc(
            sample_rate=rate,
            frame_ms=_FRAME_MS,
            shift_ms=_FRAME_MS,
            num_filters=1,
            num_ceps=1,
            low_hz=TELEPHONE_TOP_HZ,
            high_hz=min(7000, rate / 2),
            preemphasis=0,
            use_energy=False,
        )
        self._levels = np.empty((0, 2), np.float32)
        self._mirror_products = np.zeros((2, 2))
        self.is_settled = False

    def push(self, samples: Floats) -> None:
        """The samples after a block's last whole frame are not needed, so blocks should be long."""
        if self.is_settled:
            return
        high, total = self._high_band.with_energy(samples)
        levels = np.column_stack([high[:, 0] - np.log(self._high_band.frame_samples, dtype=np.float32), total])
        self._levels = np.concatenate([self._levels, levels[total > DIGITAL_SILENCE]])
        if len(self._levels) > 2 * _LOUDEST_FRAMES:
            self._levels = self._levels[np.argsort(self._levels[:, 1])[-_LOUDEST_FRAMES:]]
        size = self._high_band.frame_samples
        if size >= 2 * _MIRROR_BIN and len(total):
            loudest = np.argsort(total)[-min(-(-len(total) // 8), 6) :]
            self._mirror_products += _mirror_products(samples[: len(total) * size].reshape(-1, size)[loudest])
        self.is_settled = len(self._levels) >= _SETTLING_FRAMES and not self.is_narrow

    @property
    def is_narrow(self) -> bool:
        """Whether the high band is too faint to hold speech, as steady as hiss, or an image of the low band."""
        if not len(self._levels):
            return False
        ordered = np.sort(self._levels, axis=0)
        (high, total), quiet = ordered[-min(5, len(ordered))], ordered[len(ordered) // 10, 0]
        (low_power, shared), (_, high_power) = self._mirror_products
        return bool(total - high > _FAINT or high - quiet < 1.2 or shared > 0.5 * np.sqrt(low_power * high_power))


def _mirror_products(frames: Floats) -> Floats:
    """(2, 2): the products of the spectrum's fine detail at f and at 8 kHz - f.

    Repeating or interpolating the samples of a call makes the two alike. In speech they are unrelated.
    """
    magnitudes = abs(np.fft.rfft(frames * _taper(frames.shape[1])))
    sides = np.log(np.stack([magnitudes[:, _MIRRORED_BINS], magnitudes[:, _MIRROR_BIN - _MIRRORED_BINS]]) + 1e-9)
    detail = (np.diff(sides) * np.sqrt(magnitudes.max(axis=1, keepdims=True))).reshape(2, -1)
    return np.asarray(detail @ detail.T, np.float32)


@cache
def _taper(size: int) -> Floats:
    return np.hanning(size).astype(np.float32)
