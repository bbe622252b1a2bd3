"""The mixture model, its statistics and MAP adaptation."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from samevoice import _core
from samevoice.arrays import Arrays, Doubles, Floats, Indices, as_count, as_finite, as_frames, frozen
from samevoice.errors import SamevoiceError, require_range
from samevoice.sources import Additive

SMALLEST_VARIANCE = float(np.float32(1e-20))  # rounded as variances are, so that one at the floor passes


@dataclass(frozen=True, eq=False)
class Statistics(Additive):
    """Sums over frames x, weighted by each component's posterior γ."""

    counts: Doubles
    """(components,): Σ γ"""
    sums: Doubles
    """(components, dims): Σ γx"""
    squares: Doubles
    """(components, dims): Σ γx², or (0, dims) if they were left out"""
    log_likelihood: float = 0.0
    """Of all the frames together."""


class Gmm:
    """An immutable mixture of diagonal Gaussians.

    `weights` is (components,) and adds up to 1; `means` and `variances` are (components, dims).
    """

    def __init__(self, weights: ArrayLike, means: ArrayLike, variances: ArrayLike) -> None:
        self._means = frozen(as_finite(means, np.float32, (None, None), "means"))
        self._weights = frozen(as_finite(weights, np.float32, self._means.shape[:1], "weights"))
        self._variances = frozen(as_finite(variances, np.float32, self._means.shape, "variances"))
        if self._means.size == 0:
            raise SamevoiceError(f"a mixture needs components and dimensions, but means is {self._means.shape}")
        require_range("each weight", float(self._weights.min()), 0)
        require_range("the sum of the weights", float(self._weights.sum()), 0.999, 1.001)
        require_range("each variance", float(self._variances.min()), SMALLEST_VARIANCE)

    @property
    def weights(self) -> Floats:
        return self._weights

    @property
    def means(self) -> Floats:
        return self._means

    @property
    def variances(self) -> Floats:
        return self._variances

    @property
    def num_components(self) -> int:
        return len(self._weights)

    @property
    def dims(self) -> int:
        return int(self._means.shape[1])

    def log_likelihood(self, frames: ArrayLike) -> Floats:
        """(frames, dims) -> (frames,)"""
        return self._kernel.log_likelihood(as_frames(frames, self.dims))

    def shortlist(self, frames: ArrayLike, top: int = 5) -> Indices:
        """(frames, dims) -> (frames, top): each frame's likeliest components, best first."""
        top = as_count("top", top, 1, self.num_components)
        return self._kernel.shortlist(as_frames(frames, self.dims), top)

    def accumulate(self, frames: ArrayLike, *, squares: bool = True) -> Statistics:
        """(frames, dims) -> statistics. Posteriors under 1e-5 of a frame's largest count as zero."""
        return Statistics(*self._kernel.accumulate(as_frames(frames, self.dims), squares))

    def accumulate_windows(self, frames: ArrayLike, step: int) -> Floats:
        """(frames, dims) -> a row for each `step` frames: the counts, the flattened sums and the log-likelihood."""
        return self._kernel.accumulate_windows(as_frames(frames, self.dims), as_count("step", step))

    def adapt(
        self, speech: ArrayLike | Statistics, relevance: float = 16, *, weights: bool = False, variances: bool = False
    ) -> Self:
        """MAP adaptation to (frames, dims), or to their statistics. Means move; the rest on request.

        A component moves half way to the data when it has seen `relevance` frames.
        """
        require_range("relevance", relevance, 1e-6, 1e12)
        seen = speech if isinstance(speech, Statistics) else self.accumulate(speech, squares=variances)
        self.require_statistics(seen, squares=variances)
        means = self._means.astype(np.float64)
        evidence = seen.counts[:, None] + relevance
        new_weights: ArrayLike = self._weights
        new_variances: ArrayLike = self._variances
        new_means = (seen.sums + relevance * means) / evidence
        if weights:
            mixed = (seen.counts**2 / (seen.counts.sum() or 1) + relevance * self._weights) / evidence[:, 0]
            new_weights = mixed / mixed.sum()
        if variances:
            squares = (seen.squares + relevance * (self._variances + means**2)) / evidence
            new_variances = np.maximum(squares - new_means**2, 0.01 * self._variances)
        return type(self)(new_weights, new_means, new_variances)

    def require_statistics(self, statistics: Statistics, *, squares: bool) -> None:
        """Refuse statistics that come from a model of another shape, or lack squares that are needed."""
        shape = self._means.shape
        if statistics.sums.shape != shape or statistics.counts.shape != shape[:1]:
            raise SamevoiceError(f"the model is {shape}, but the statistics are {statistics.sums.shape}")
        if squares and statistics.squares.shape != shape:
            raise SamevoiceError("variances need statistics that were accumulated with squares=True")

    def arrays(self) -> Arrays:
        return {"weights": self._weights, "means": self._means, "variances": self._variances}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(arrays["weights"], arrays["means"], arrays["variances"])

    @property
    def _parameters(self) -> tuple[Floats, Floats, Floats]:
        return self._weights, self._means, self._variances

    @cached_property
    def _kernel(self) -> _core.Mixture:
        return _core.Mixture(self._parameters)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._parameters

    def __repr__(self) -> str:
        return f"Gmm({self.num_components} components, {self.dims} dimensions)"
