"""Recognizes overdriven audio. Its distortion is the same for every voice, so it makes strangers sound alike."""

import numpy as np

from samevoice.arrays import Floats

_STRIDE = 7
"""One sample in so many is looked at."""
_NEAR = 0.85
"""Of the greatest swing. Resampling or coding after the clipping blurs the flat tops by about this much."""
_CLIPPED_SHARE = 0.02
"""Speech that is not clipped comes that near with about one sample in a thousand."""
_FEWEST_SAMPLES = 4000
"""One loud syllable at the end does not make a recording clipped."""


class ClipMeter:
    """Hears audio in blocks, and tells whether much of it lies at its extremes."""

    def __init__(self) -> None:
        self._low, self._high = np.inf, -np.inf
        self._counted_range, self._near, self._count = 0.0, 0, 0

    def push(self, samples: Floats) -> None:
        if not len(some := np.ascontiguousarray(samples[::_STRIDE])):
            return
        low, high = min(self._low, float(some.min())), max(self._high, float(some.max()))
        if _NEAR * (high - low) > self._counted_range:
            self._counted_range, self._near, self._count = high - low, 0, 0  # What seemed near the extremes was not.
        self._low, self._high = low, high
        self._near += int(np.count_nonzero(abs(some - (high + low) / 2) > _NEAR * (high - low) / 2))
        self._count += len(some)

    @property
    def is_clipped(self) -> bool:
        return self._near > _CLIPPED_SHARE * max(self._count, _FEWEST_SAMPLES)
