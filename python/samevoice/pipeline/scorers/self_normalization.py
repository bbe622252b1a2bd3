"""Deciding with no data but the trial. docs/published-networks.md has the reasons.

A network's cosines rise when recordings share a band, a room or words, for strangers as for one person. So a distance,
1 - cosine, is held against some that the enrollment itself supplies, and that shrink along with it: from one moment of
it to the next, and from it to copies in another voice or without the high band.
"""

from collections.abc import Callable
from typing import ClassVar

import numpy as np

from samevoice.arrays import Doubles, Floats
from samevoice.backend import Calibration
from samevoice.features import fbank
from samevoice.features.quality import TELEPHONE_TOP_HZ

_MEASURED_FRAMES = 1500
_PIECE_FRAMES = 200
_SHIFTS = (0.87, 1.15)
"""Factors on every frequency, which make another person of the speaker."""
_SMALLEST_DISTANCE = 1e-4
_TAIL_EXPONENT = 8
"""The share of strangers within a distance is taken to fall as this power of it."""


def radius(embed: Callable[[Floats], Floats], banks: Floats, peaks_hz: Doubles) -> float:
    """The geometric mean of the two kinds of distance. `embed` takes filter banks to a vector of unit length."""
    if len(banks := banks[:_MEASURED_FRAMES]) < 2:
        return _SMALLEST_DISTANCE
    pieces = np.array([embed(each) for each in np.array_split(banks, max(round(len(banks) / _PIECE_FRAMES), 2))])
    # The median passes over a change of speaker. The distance is noise, which falls with the pieces' length.
    to_next = np.median(1 - (pieces[1:] * pieces[:-1]).sum(axis=1)) * len(banks) / len(pieces) / _PIECE_FRAMES
    whole = embed(banks)
    to_shifted = 1 - np.mean([embed(banks @ fbank.warping(peaks_hz, factor)) @ whole for factor in _SHIFTS])
    # What the high band says of a voice, strangers differ in too. A call has none, and gets no such room.
    to_narrow = 1 - embed(banks * (peaks_hz < TELEPHONE_TOP_HZ)) @ whole
    return float(np.sqrt(max(to_next * (to_shifted + to_narrow), _SMALLEST_DISTANCE**2)))


def scores(cosines: Floats, radii: Floats, enrolled_frames: Floats, test_frames: Floats) -> Floats:
    """(tests, speakers) -> the same: above 0 within half the radius, widened for the noise of short speech."""
    noise = _PIECE_FRAMES / 2 * (1 / enrolled_frames + 1 / test_frames[:, None])
    limits = radii / 2 * (1 + np.minimum(noise, 1))
    return np.asarray(np.log(limits / np.maximum(1 - cosines, _SMALLEST_DISTANCE)), np.float32)


class _Thresholds(Calibration):
    gives_llrs: ClassVar[bool] = False


_EVIDENCE = 3
"""Puts scores roughly on the scale of an LLR, which is all that identification needs."""
_RATES = np.geomspace(0.999, 1e-4, 8)
THRESHOLDS = _Thresholds(
    weights=_EVIDENCE * np.array([1, 0, 0, np.log(2)]),
    lifts=np.zeros(2),
    seconds_range=np.array([[1.5, 1], [1.5, 1]]),
    knots=np.empty((4, 0)),
    bounds=np.zeros(2),
    rates=_RATES,
    thresholds=_EVIDENCE * (np.log(2) + np.log(0.01 / _RATES) / _TAIL_EXPONENT),
)
"""A score of 0 stands for a false-accept rate of 1%. Up to twice as far away, it still leans to "same"."""
