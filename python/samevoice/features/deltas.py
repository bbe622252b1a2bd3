"""Time derivatives of features."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from samevoice import _core
from samevoice.arrays import Floats, as_count, as_finite_frames

HIGHEST_ORDER = 3
REACH = 2
"""Frames on either side, for each order."""


def add_deltas(frames: ArrayLike, order: int = 1) -> Floats:
    """(frames, dims) -> (frames, dims · (order + 1)): the frames, then each derivative up to `order`.

    A delta is the regression over two frames on either side, with the end frames repeated. As in Kaldi,
    a higher order applies one longer filter to the frames, which differs from a delta of a delta at the ends.
    """
    order = as_count("order", order, 0, HIGHEST_ORDER)
    return _core.filter(as_finite_frames(frames), _taps(order), 0)


@cache
def _taps(order: int) -> Floats:
    offsets = np.arange(-REACH, REACH + 1)
    rows = [np.pad([1.0], REACH * order)]
    for _ in range(order):
        rows.append(np.convolve(rows[-1], offsets / np.square(offsets).sum(), "same"))
    return np.array(rows, np.float32)
