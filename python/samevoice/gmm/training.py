"""Trains a mixture by splitting its components and EM."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from samevoice.arrays import Doubles, as_count
from samevoice.errors import SamevoiceError, require_range
from samevoice.gmm.model import SMALLEST_VARIANCE, Gmm, Statistics
from samevoice.gmm.rotation import scatter
from samevoice.sources import Chunk, Source, frame_source

MOST_COMPONENTS = 65536
_SPLIT_DEVIATIONS = 0.2
_DEAD_COUNT = 0.5
"""A component with fewer frames is replaced by half of a heavy one."""


def train(
    data: ArrayLike | Source,
    num_components: int,
    *,
    iterations: int = 8,
    split_iterations: int = 4,
    variance_floor: float = 0.01,
    seed: int = 0,
    report: Callable[[float], None] = lambda share: None,
) -> Gmm:
    """Fit a mixture to (frames, dims), doubling it from one component.

    EM runs `split_iterations` times at each size and `iterations` times at the last. `variance_floor` is a
    share of the data's variance. `seed` picks the directions of the splits. `report` hears the share of the
    work that is done.
    """
    num_components = as_count("num_components", num_components, 1, MOST_COMPONENTS)
    iterations = as_count("iterations", iterations)
    split_iterations = as_count("split_iterations", split_iterations)
    require_range("variance_floor", variance_floor, 1e-6, 1)
    source, rng = frame_source(data), np.random.default_rng(seed)
    overall = source.add_over_chunks(scatter)
    if overall.count < num_components:
        raise SamevoiceError(
            f"{overall.count} frames are too few for {num_components} components; add speech or use fewer"
        )
    # A constant column gets a variance that is well above its rounding error.
    variance = np.maximum(np.diag(overall.covariance), np.maximum(np.square(1e-6 * overall.mean), 1e-12))
    model = Gmm([1], [overall.mean], [variance])

    sizes = [1 << power for power in range(1, (num_components - 1).bit_length())]
    schedule = [size for size in sizes for _ in range(split_iterations)] + [num_components] * iterations
    for step, size in enumerate(schedule):
        model = _grow(model, size, rng)
        statistics = source.add_over_chunks(partial(accumulate_chunk, model))
        model = update(statistics, variance_floor * variance)
        report(sum(schedule[: step + 1]) / sum(schedule))
    return _grow(model, num_components, rng)


def accumulate_chunk(model: Gmm, chunk: Chunk) -> Statistics:
    return model.accumulate(chunk.frames)


def update(statistics: Statistics, smallest_variances: ArrayLike = 1e-6) -> Gmm:
    """EM's M-step. Components that no frame chose are dropped."""
    if statistics.squares.shape != statistics.sums.shape:
        raise SamevoiceError("an EM update needs statistics that were accumulated with squares=True")
    if not statistics.counts.max(initial=0) > 0:
        raise SamevoiceError("an EM update needs the statistics of at least one frame")
    alive = statistics.counts >= min(_DEAD_COUNT, statistics.counts.max())
    counts = statistics.counts[alive]
    means = statistics.sums[alive] / counts[:, None]
    variances = statistics.squares[alive] / counts[:, None] - means**2
    return Gmm(counts / counts.sum(), means, np.maximum(variances, np.maximum(smallest_variances, SMALLEST_VARIANCE)))


def _grow(model: Gmm, size: int, rng: np.random.Generator) -> Gmm:
    """Split the heaviest components until there are `size`."""
    while model.num_components < size:
        chosen = np.sort(np.argsort(-model.weights, kind="stable")[: size - model.num_components])
        signs = rng.choice([-1.0, 1.0], (len(chosen), model.dims))
        steps: Doubles = _SPLIT_DEVIATIONS * np.sqrt(model.variances[chosen]) * signs
        weights, means = model.weights.copy(), model.means.astype(np.float64)
        weights[chosen] /= 2
        means[chosen] -= steps
        model = Gmm(
            np.concatenate([weights, weights[chosen]]),
            np.concatenate([means, means[chosen] + 2 * steps]),
            np.concatenate([model.variances, model.variances[chosen]]),
        )
    return model
