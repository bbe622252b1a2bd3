"""Finding a target among several speakers, from scores over time."""

import numpy as np
from numpy.typing import ArrayLike

from samevoice import _core
from samevoice.arrays import Floats, Indices, as_array, as_finite_frames
from samevoice.errors import require_range

_WORD_FRAMES = 40
_SMOOTHING_FRAMES = 80
_BANDWIDTH = 0.33
"""Of the distance between two steps, as a share of the spread of all."""


def window_sums(rows: ArrayLike, length: int) -> Floats:
    """(steps, width) -> (windows, width): the sum of each `length` rows in a row, or of all if there are fewer."""
    require_range("length", length, 1)
    rows = as_finite_frames(rows)
    length = min(length, len(rows))
    sums = np.zeros((len(rows) + 1, rows.shape[1]))
    np.cumsum(rows, axis=0, dtype=np.float64, out=sums[1:])
    return np.subtract(sums[length:], sums[:-length]).astype(np.float32)


def upper_mean(scores: ArrayLike, iterations: int = 20) -> Floats:
    """(windows, targets) -> (targets,): fit two Gaussians to each target's scores, and give the higher mean.

    If the target speaks for part of the time, the upper Gaussian holds those windows.
    """
    require_range("iterations", iterations, 1, 10_000)
    return _core.upper_means(as_finite_frames(scores), iterations)


def similar_steps(cepstra: ArrayLike, sounds: ArrayLike, step: int) -> Floats:
    """-> (steps, steps) weights up to 1: how much each two runs of `step` frames sound like one source.

    Pooling scores with these weights averages over all of a person's turns, for any number of people, where
    a moving average has to stay within one turn.

    Args:
        cepstra: (frames, dims) before channel compensation, since each side's channel is a clue too.
        sounds: (frames,) a label for the kind of sound in each frame, such as a mixture's best component.
    """
    require_range("step", step, 1)
    frames = as_finite_frames(cepstra).astype(np.float64)
    labels = np.unique(as_array(sounds, np.int64, (len(frames),), "sounds"), return_inverse=True)[1]
    frames -= frames.mean(axis=0)
    usual = np.column_stack([np.bincount(labels, column) for column in frames.T]) / (np.bincount(labels) + 3)[:, None]
    residuals = np.add.reduceat(frames - usual[labels], np.arange(0, len(frames), step))

    # What changes from one moment to the next is the words; what stays is the source.
    lag, reach = max(_WORD_FRAMES // step, 1), max(_SMOOTHING_FRAMES / step, 1)
    changes = residuals[lag:] - residuals[:-lag]
    if len(changes) <= frames.shape[1] or not changes.any():
        return np.ones((len(residuals), len(residuals)), np.float32)
    variances, axes = np.linalg.eigh(changes.T @ changes)
    order = np.arange(len(residuals))
    taper = np.maximum(1 - abs(order[:, None] - order) / reach, 0)
    slow = taper @ residuals @ axes / np.sqrt(variances + 1e-6 * variances[-1]) / taper.sum(axis=1, keepdims=True)

    # Squaring each direction's strength lets the few that part the sources outweigh the noise.
    directions, strengths, _ = np.linalg.svd(slow - slow.mean(axis=0), full_matrices=False)
    places = directions * strengths**2
    squares = np.square(places).sum(axis=1)
    distances = (squares[:, None] + squares - 2 * places @ places.T) / squares.mean()
    return np.asarray(np.exp(-np.minimum(distances / (2 * _BANDWIDTH**2), 30)), np.float32)


def regions(positions: ArrayLike, longest_gap: int) -> Indices:
    """Rising frame numbers -> (regions, 2): the first frame of each run, and the one after its last."""
    frames = as_array(positions, np.int32, (None,), "positions")
    if not len(frames):
        return np.empty((0, 2), np.int32)
    breaks = np.flatnonzero(np.diff(frames) > longest_gap + 1)
    return np.column_stack([frames[np.r_[0, breaks + 1]], frames[np.r_[breaks, -1]] + 1])
