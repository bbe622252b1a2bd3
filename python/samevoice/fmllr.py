"""fMLLR: the affine transform of features, Ax + b, under which a mixture finds them likeliest.

With ξ = [x; 1] and W = [A b], each iteration maximizes

    β log|det A| + Σ_i (w_i·k_i - ½ w_i G_i w_iᵀ)

The first term is the Jacobian. Without it, the best transform would squeeze all frames onto one mean.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike

from samevoice import _core
from samevoice.arrays import Arrays, Doubles, Floats, as_count, as_finite, as_finite_frames, as_frames, frozen
from samevoice.errors import SamevoiceError
from samevoice.gmm import Gmm
from samevoice.sources import Additive, Chunk, Source, frame_source

Kind = Literal["full", "diagonal", "offset"]

FEWEST_FRAMES = 500
_FRAMES_FOR_EACH_COLUMN = 10


class Transform:
    """`matrix` is [A b], (dims, dims + 1), as in Kaldi.

    `gain` is how much the transform raised the log-likelihood of each frame that it was estimated from,
    Jacobian included.
    """

    def __init__(self, matrix: ArrayLike, gain: float = 0.0) -> None:
        self._matrix, self._gain = frozen(as_finite(matrix, np.float64, (None, None), "the matrix")), gain
        if self._matrix.shape[1] != self.dims + 1:
            raise SamevoiceError(f"a transform must have shape (dims, dims + 1), not {self._matrix.shape}")

    @classmethod
    def identity(cls, dims: int) -> Self:
        return cls(np.eye(dims, dims + 1))

    @property
    def matrix(self) -> Doubles:
        return self._matrix

    @property
    def gain(self) -> float:
        return self._gain

    @property
    def dims(self) -> int:
        return len(self._matrix)

    @cached_property
    def log_jacobian(self) -> float:
        """log|det A|: add it to each transformed frame's log-likelihood to compare transforms."""
        return float(np.linalg.slogdet(self._matrix[:, :-1]).logabsdet)

    def __call__(self, frames: ArrayLike) -> Floats:
        """(frames, dims) -> (frames, dims)"""
        matrix = self._matrix.astype(np.float32)
        result: Floats = as_finite_frames(frames, self.dims) @ matrix[:, :-1].T
        result += matrix[:, -1]
        return result

    def then(self, other: Transform) -> Transform:
        """This transform, followed by the other."""
        return Transform(other.matrix @ self._square, self._gain + other.gain)

    def inverse(self) -> Transform:
        if not np.isfinite(self.log_jacobian):
            raise SamevoiceError("a singular transform has no inverse")
        return Transform(np.linalg.inv(self._square)[:-1], -self._gain)

    @property
    def _square(self) -> Doubles:
        return np.vstack([self._matrix, np.eye(1, self.dims + 1, self.dims)])

    def arrays(self) -> Arrays:
        return {"matrix": self._matrix, "gain": np.array(self._gain)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(arrays["matrix"], float(as_finite(arrays["gain"], np.float64, (), "the gain")))

    def __repr__(self) -> str:
        return f"Transform({self.dims} dimensions, gain {self.gain:.3f} for each frame)"


@dataclass(frozen=True, eq=False)
class Statistics(Additive):
    """Sums over frames and components, weighted by the posteriors γ."""

    count: int
    """β, the number of frames"""
    linear: Doubles
    """(dims, dims + 1): k_i = Σ γ μ_i/σ_i² ξᵀ"""
    quadratic: Doubles
    """(dims, dims + 1, dims + 1): G_i = Σ γ ξξᵀ/σ_i²"""
    log_likelihood: float
    """Of all the frames together, under the transform that gave the posteriors, Jacobian included."""

    def objective(self, transform: Transform) -> float:
        """What `update` maximizes, for each frame."""
        rows = transform.matrix
        fit = np.vdot(rows, self.linear - 0.5 * (self.quadratic @ rows[:, :, None])[:, :, 0])
        return transform.log_jacobian + float(fit) / self.count


def accumulate(model: Gmm, frames: ArrayLike, transform: Transform | None = None) -> Statistics:
    """The statistics of (frames, dims), with posteriors taken after `transform`."""
    frames, dims = as_frames(frames, model.dims), model.dims
    aligned = frames if transform is None else transform(frames)
    linear, flat, log_likelihood = _core.fmllr_statistics(model._kernel, model._parameters, frames, aligned)
    if transform is not None:
        log_likelihood += len(frames) * transform.log_jacobian
    # The kernel works in float32, so it measures frames and means from the model's center.
    center, restore = np.array(model._kernel.center), np.eye(dims + 1)
    restore[:-1, -1] = center
    quadratic = restore @ flat.reshape(dims, dims + 1, dims + 1) @ restore.T
    linear = linear @ restore.T + center[:, None] * quadratic[:, -1]
    return Statistics(len(frames), linear, quadratic, log_likelihood)


def update(
    statistics: Statistics, start: Transform | None = None, *, kind: Kind = "full", sweeps: int = 40
) -> Transform:
    """Improve `start`, a transform of the same kind or else the identity, by `sweeps` updates of every row.

    The gain is the start's plus the rise in the objective, which is a lower bound on that of the likelihood.
    """
    sweeps = as_count("sweeps", sweeps)
    dims = len(statistics.linear)
    start = start or Transform.identity(dims)
    if start.dims != dims:
        raise SamevoiceError(f"the statistics have {dims} dimensions, but the transform has {start.dims}")
    if not np.isfinite(start.log_jacobian):
        raise SamevoiceError("the transform to start from is singular")
    _require_data(statistics, kind)
    if kind == "offset":
        matrix, last_rows = np.eye(dims, dims + 1), statistics.quadratic[:, -1]
        matrix[:, -1] = (statistics.linear[:, -1] - np.diag(last_rows)) / last_rows[:, -1]
    else:
        inverses = _invert(statistics.quadratic, kind)
        solutions = (inverses @ statistics.linear[:, :, None])[:, :, 0]
        cofactors = np.asarray(np.linalg.inv(start.matrix[:, :-1]).T, np.float64)
        matrix = _core.update_rows(
            statistics.count, inverses.reshape(dims, -1), solutions, sweeps, start.matrix, cofactors
        )
    rise = statistics.objective(Transform(matrix)) - statistics.objective(start)
    return Transform(matrix, start.gain + rise)


def estimate(
    model: Gmm, data: ArrayLike | Source, *, iterations: int = 4, kind: Kind = "full", start: Transform | None = None
) -> Transform:
    """The transform that fits (frames, dims) to `model`. Each iteration is one pass over them.

    The search begins at `start`, which takes one more pass, or else at the identity.
    """
    iterations = as_count("iterations", iterations)
    source = frame_source(data)
    statistics = source.add_over_chunks(partial(_accumulate_chunk, model, None))
    untransformed = statistics.log_likelihood
    transform = start or update(statistics, kind=kind)
    for _ in range(iterations - (start is None)):
        statistics = source.add_over_chunks(partial(_accumulate_chunk, model, transform))
        gain_so_far = (statistics.log_likelihood - untransformed) / statistics.count
        transform = update(statistics, Transform(transform.matrix, gain_so_far), kind=kind)
    return transform


def _accumulate_chunk(model: Gmm, transform: Transform | None, chunk: Chunk) -> Statistics:
    return accumulate(model, chunk.frames, transform)


def _require_data(statistics: Statistics, kind: Kind) -> None:
    if kind not in get_args(Kind):
        raise SamevoiceError(f"kind must be one of {', '.join(get_args(Kind))}, not {kind!r}")
    columns = len(statistics.linear) + 1 if kind == "full" else 2
    fewest = max(FEWEST_FRAMES, _FRAMES_FOR_EACH_COLUMN * columns)
    if statistics.count < fewest:
        raise SamevoiceError(f"{statistics.count} frames are too few for this fMLLR transform, which needs {fewest}")
    moments = statistics.quadratic.sum(axis=0) / statistics.quadratic[:, -1, -1].sum()
    covariance = moments[:-1, :-1] - np.outer(moments[-1, :-1], moments[-1, :-1])
    variances = np.diag(covariance)
    # The kernel's rounding grows with a column's distance from the model, and can pass for spread.
    precisions = statistics.quadratic[:, -1, -1]
    distances = np.square(moments[-1, :-1] - statistics.linear[:, -1] / precisions) + statistics.count / precisions
    constant = variances <= 1e-12 * np.diag(moments)[:-1] + 1e-5 * distances
    if kind != "offset" and constant.any():
        raise SamevoiceError(
            f"column {constant.argmax()} of the features is constant, or nearly so for its distance from the "
            'model, so only kind="offset" can be estimated'
        )
    if kind == "full" and np.linalg.eigvalsh(covariance / np.sqrt(np.outer(variances, variances)))[0] < 1e-5:
        raise SamevoiceError('some columns of the features depend on others; use kind="diagonal"')


def _invert(quadratic: Doubles, kind: Kind) -> Doubles:
    """Each G_i⁻¹ over the entries of row i that are free, and zero elsewhere, which keeps those at zero."""
    if kind == "full":
        return np.asarray(np.linalg.inv(quadratic))
    dims = len(quadratic)
    free = np.column_stack([np.arange(dims), np.full(dims, dims)])
    corners = np.arange(dims)[:, None, None], free[:, :, None], free[:, None, :]
    inverses = np.zeros_like(quadratic)
    inverses[corners] = np.linalg.inv(quadratic[corners])
    return inverses
