"""Finding a target among several speakers, from scores over time."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from samevoice import _core
from samevoice.arrays import Doubles, Flags, Floats, Indices, as_array, as_finite_frames
from samevoice.errors import require_range

_FEW_ROWS = 16
"""So many are quicker to add than to take from a running total."""
_WORD_FRAMES = 40
_SMOOTHING_FRAMES = 80
_EDGE_FRAMES = 60
_REFINEMENTS = 5
_FEWEST_LINKS, _LINK_COST = 7, 1.5
_BANDWIDTH = 0.33
"""Of the distance between two steps, as a share of the spread of all."""


def window_sums(rows: ArrayLike, length: int) -> Floats:
    """(steps, width) -> (windows, width): the sum of each `length` rows in a row, or of all if there are fewer."""
    require_range("length", length, 1)
    rows = as_finite_frames(rows)
    length = min(length, len(rows))
    count = len(rows) - length + 1
    if length <= _FEW_ROWS:
        return np.asarray(sliding_window_view(rows, count, axis=0).sum(axis=0).T)
    sums = np.zeros((len(rows) + 1, rows.shape[1]))
    np.cumsum(rows, axis=0, dtype=np.float64, out=sums[1:])
    return np.subtract(sums[length:], sums[:count]).astype(np.float32)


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
    residuals = _residuals(cepstra, sounds, step)
    if (white := _whitened(residuals, step)) is None:
        return np.ones((len(residuals), len(residuals)), np.float32)
    places = _places(_smoothed(white, _SMOOTHING_FRAMES / step))
    squares = np.square(places).sum(axis=1)
    distances = (squares[:, None] + squares - 2 * places @ places.T) / squares.mean()
    return np.asarray(np.exp(-np.minimum(distances / (2 * _BANDWIDTH**2), 30)), np.float32)


def two_sources(cepstra: ArrayLike, sounds: ArrayLike, step: int) -> Flags:
    """-> (frames,): part the frames in two, by runs of `step`. The arguments are those of `similar_steps`.

    One person alone is parted too, by whatever varies most. Too little speech is all False.
    """
    residuals = _residuals(cepstra, sounds, step)
    sides = np.zeros(len(residuals), np.bool_)
    if (white := _whitened(residuals, step)) is not None:
        sides = _places(_smoothed(white, _SMOOTHING_FRAMES / step))[:, 0] > 0
        # Two-means. Once the direction is known, less smoothing will do, which sharpens the turns' edges.
        sharp = _smoothed(white, _EDGE_FRAMES / step)
        for _ in range(_REFINEMENTS):
            if sides.all() or not sides.any():
                break
            first, second = white[sides].mean(axis=0), white[~sides].mean(axis=0)
            sides = (sharp - (first + second) / 2) @ (first - second) > 0
    return np.repeat(sides, step)[: len(np.asarray(sounds))]


def two_means(vectors: ArrayLike) -> Flags:
    """(windows, size) -> (windows,): the two clusters of k-means, started from the best cut along the widest axis."""
    points = as_finite_frames(vectors)
    points = points - points.mean(axis=0)
    places = points[np.square(points).sum(axis=1).argmax()] @ points.T
    for _ in range(2 * _REFINEMENTS):  # The power method finds that axis.
        places = places @ points @ points.T / (np.linalg.norm(places) + 1e-20)
    ordered, below = np.sort(places), np.arange(1, len(places))
    gains = np.square(ordered.cumsum()[:-1]) / (below * below[::-1])
    sides = places > ordered[gains.argmax() if len(gains) else 0]
    for _ in range(_REFINEMENTS):
        if sides.all() or not sides.any():
            break
        first, second = points[sides].mean(axis=0), points[~sides].mean(axis=0)
        sides = (points - (first + second) / 2) @ (first - second) > 0
    return np.asarray(sides)


def spectral_clusters(likeness: ArrayLike, count: int | None = None, most: int = 20) -> Indices:
    """(items, items) -> (items,) from 0. Each item is linked to its nearest, so the scale of the likeness is free.

    Without a `count`, it is 2 or more: where the Laplacian's eigenvalues have their widest gap. The number of links
    is the one that makes that gap widest for its size: the normalized maximum eigengap.
    """
    from scipy.cluster.hierarchy import fcluster, linkage

    alike = as_finite_frames(likeness)
    size, ranks = len(alike), np.argsort(np.argsort(-(alike + alike.T), axis=1), axis=1)
    if size <= (count or 2):
        return np.arange(size, dtype=np.int32) * bool(count)

    def laplacian(links: int) -> Doubles:
        graph = ((ranks < links) / 2) + ((ranks < links) / 2).T
        return np.asarray(np.diag(graph.sum(axis=1)) - graph)

    def widest_gap(links: int) -> tuple[float, int, int]:
        values = np.linalg.eigvalsh(laplacian(links))
        gaps = np.diff(values)[: count or min(most, size // links + 1)]
        found = count or int(gaps[1:].argmax()) + 2
        return gaps[found - 1] / (values[-1] * links**_LINK_COST), links, found

    fewest = min(max(_FEWEST_LINKS, size // 60), size)
    _, links, found = max(map(widest_gap, np.unique(np.geomspace(fewest, max(size // 3, fewest), 8).astype(int))))
    places = np.linalg.eigh(laplacian(links)).eigenvectors[:, :found]
    places /= np.linalg.norm(places, axis=1, keepdims=True) + 1e-12
    return np.asarray(fcluster(linkage(places, "ward"), found, "maxclust") - 1, np.int32)


def regions(positions: ArrayLike, longest_gap: int) -> Indices:
    """Rising frame numbers -> (regions, 2): the first frame of each run, and the one after its last."""
    frames = as_array(positions, np.int32, (None,), "positions")
    if not len(frames):
        return np.empty((0, 2), np.int32)
    breaks = np.flatnonzero(np.diff(frames) > longest_gap + 1)
    return np.column_stack([frames[np.r_[0, breaks + 1]], frames[np.r_[breaks, -1]] + 1])


def _residuals(cepstra: ArrayLike, sounds: ArrayLike, step: int) -> Doubles:
    """-> (steps, dims): how far each step's frames lie from what is usual for their sounds in this recording."""
    require_range("step", step, 1)
    frames = as_finite_frames(cepstra).astype(np.float64)
    labels = np.unique(as_array(sounds, np.int64, (len(frames),), "sounds"), return_inverse=True)[1]
    frames -= frames.mean(axis=0)
    usual = np.column_stack([np.bincount(labels, column) for column in frames.T]) / (np.bincount(labels) + 3)[:, None]
    sums: Doubles = np.add.reduceat(frames - usual[labels], np.arange(0, len(frames), step))
    return sums


def _whitened(residuals: Doubles, step: int) -> Doubles | None:
    """What changes from one moment to the next is the words, so it is the noise. What stays is the source."""
    lag = max(_WORD_FRAMES // step, 1)
    changes = residuals[lag:] - residuals[:-lag]
    if len(changes) <= residuals.shape[1] or not changes.any():
        return None
    variances, axes = np.linalg.eigh(changes.T @ changes)
    return np.asarray(residuals @ axes / np.sqrt(variances + 1e-6 * variances[-1]))


def _smoothed(rows: Doubles, reach: float) -> Doubles:
    """A triangular moving average."""
    side = int(reach)
    taper = 1 - abs(np.arange(-side, side + 1)) / max(reach, 1)
    padded = np.pad(np.column_stack([rows, np.ones(len(rows))]), ((side, side), (0, 0)))
    sums = sliding_window_view(padded, len(taper), axis=0) @ taper
    return np.asarray(sums[:, :-1] / sums[:, -1:])


def _places(rows: Doubles) -> Doubles:
    """Squaring each direction's strength lets the few that part the sources outweigh the noise."""
    directions, strengths, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    return np.asarray(directions * strengths**2)
