"""Recognizes telephone speech that was saved at a higher sample rate."""

import numpy as np

from samevoice.arrays import Floats
from samevoice.features.mfcc import Mfcc
from samevoice.features.silence import DIGITAL_SILENCE

TELEPHONE_TOP_HZ = 4300
_LOUDEST_FRAMES = 4000
"""How many frames are remembered: the loudest, which are about two minutes of speech."""
_FAINT = 10.5
"""A high band that peaks this far (45 dB) under the speech holds only what resampling or coding left."""


class BandMeter:
    """Hears audio in blocks, and tells whether it has speech above the telephone band."""

    def __init__(self, rate: int) -> None:
        self._high_band = Mfcc(
            sample_rate=rate,
            frame_ms=32,
            shift_ms=32,
            num_filters=1,
            num_ceps=1,
            low_hz=TELEPHONE_TOP_HZ,
            high_hz=min(7000, rate / 2),
            preemphasis=0,
            use_energy=False,
        )
        self._levels = np.empty((0, 2), np.float32)

    def push(self, samples: Floats) -> None:
        """The samples after a block's last whole frame are not needed, so blocks should be long."""
        high, total = self._high_band.with_energy(samples)
        levels = np.column_stack([high[:, 0] - np.log(self._high_band.frame_samples, dtype=np.float32), total])
        self._levels = np.concatenate([self._levels, levels[total > DIGITAL_SILENCE]])
        if len(self._levels) > 2 * _LOUDEST_FRAMES:
            self._levels = self._levels[np.argsort(self._levels[:, 1])[-_LOUDEST_FRAMES:]]

    @property
    def is_narrow(self) -> bool:
        """Whether the high band is too faint to hold speech, or as steady as hiss."""
        if not len(self._levels):
            return False
        ordered = np.sort(self._levels, axis=0)
        (high, total), quiet = ordered[-min(5, len(ordered))], ordered[len(ordered) // 10, 0]
        return bool(total - high > _FAINT or high - quiet < 1.2)
