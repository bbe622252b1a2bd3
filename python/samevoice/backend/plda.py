"""Two-covariance PLDA: a speaker is y ~ N(mean, B), and each of their embeddings is x ~ N(y, W).

One linear map, u = (x - mean) @ transform, turns W into the identity and B into diag(ψ). There the
dimensions are independent, and both training and scoring need just one fact: after n embeddings
with mean ū, the speaker is N(n v ū, v), where v = ψ / (n ψ + 1).
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from samevoice.arrays import Doubles, Floats, as_finite, frozen
from samevoice.backend.scatter import SpeakerStats, as_embeddings, diagonalize, isotropic, prior_count, smoothed
from samevoice.errors import SamevoiceError

DATA_NEEDED = "PLDA needs two or more speakers, some of them with several different recordings"


@dataclass(frozen=True, eq=False)
class Plda:
    """A PLDA model in its diagonal form.

    Attributes:
        mean: (dims,).
        transform: (dims, dims).
        between: (dims,) ψ, the variance between speakers where that within a speaker is 1.
    """

    mean: Doubles
    transform: Doubles
    between: Doubles

    def __post_init__(self) -> None:
        dims = np.size(self.mean)
        for name, shape in {"mean": (dims,), "transform": (dims, dims), "between": (dims,)}.items():
            array = as_finite(getattr(self, name), np.float64, shape, f"the PLDA's {name}")
            object.__setattr__(self, name, frozen(array))
        if (self.between < 0).any():
            raise SamevoiceError(f"the PLDA's variances must not be negative, but one is {self.between.min()}")

    @classmethod
    def from_covariances(cls, mean: Doubles, between: Doubles, within: Doubles) -> Self:
        """Make a model from its (dims,) mean and its (dims, dims) covariances B and W."""
        return cls(mean, *diagonalize(between, within))

    @staticmethod
    def train(
        stats: SpeakerStats, *, smoothing: float = 1, within_smoothing: float | None = None, iterations: int = 20
    ) -> Plda:
        """Fit a model by EM. `Backend.train` explains the smoothing."""
        if iterations < 0:
            raise SamevoiceError(f"iterations must not be negative, not {iterations}")
        model, _ = next(itertools.islice(em_steps(stats, smoothing, within_smoothing), iterations, None))
        return model

    def log_likelihood(self, stats: SpeakerStats) -> float:
        """Return the log density of all the embeddings, with each speaker integrated out."""
        counts = stats.counts[:, None]
        spread = counts * self.between + 1
        means = np.sum(np.log(spread) + counts * self._diagonal(stats.means) ** 2 / spread)
        residuals = np.sum(self.transform * (stats.within @ self.transform))
        constant = stats.dims * math.log(2 * math.pi) - 2 * np.linalg.slogdet(self.transform).logabsdet
        return float(-(means + residuals + counts.sum() * constant) / 2)

    def _diagonal(self, vectors: Doubles) -> Doubles:
        transformed: Doubles = (vectors - self.mean) @ self.transform
        return transformed

    def _posterior(self, means: Doubles, counts: Doubles) -> tuple[Doubles, Doubles]:
        """Return each speaker's (speakers, dims) mean and variance in the diagonal space."""
        variances = self.between / (counts[:, None] * self.between + 1)
        return counts[:, None] * variances * self._diagonal(means), variances


def em_steps(
    stats: SpeakerStats, smoothing: float = 1, within_smoothing: float | None = None
) -> Iterator[tuple[Plda, float]]:
    """Yield the first guess and then the model after each EM step, with an objective that never falls.

    The objective is the log-likelihood of the data plus that of the imaginary observations that
    smooth B and W (see `prior_count`).
    """
    speakers, recordings = len(stats.speakers), int(stats.counts.sum())
    if not stats.shows_both_variations:
        raise SamevoiceError(f"{DATA_NEEDED}; these are {recordings} recordings of {speakers} speakers")
    means, counts, within_scatter = stats.means, stats.counts, stats.within
    mean = means.mean(axis=0)
    between = smoothed(stats.between, speakers, smoothing)
    within = smoothed(within_scatter, stats.repeats, within_smoothing or smoothing)
    extra_speakers = prior_count(smoothing, stats.dims)
    extra_recordings = prior_count(within_smoothing or smoothing, stats.dims)
    between_prior, within_prior = isotropic(between), isotropic(within)

    while True:
        model = Plda.from_covariances(mean, between, within)
        prior = extra_speakers * _mean_log_density(between_prior, between)
        prior += extra_recordings * _mean_log_density(within_prior, within)
        yield model, model.log_likelihood(stats) + prior

        # E step: where each speaker is, and how uncertain that is, mapped back from the diagonal space.
        positions, variances = model._posterior(means, counts)
        back = np.linalg.inv(model.transform)
        positions = mean + positions @ back

        # M step: the expected scatter of speakers around the mean, and of embeddings around speakers.
        mean = positions.mean(axis=0)
        offsets, errors = positions - mean, means - positions
        between = offsets.T @ offsets + (back.T * variances.sum(axis=0)) @ back
        within = within_scatter + (errors.T * counts) @ errors + (back.T * (counts @ variances)) @ back
        between = (between + extra_speakers * between_prior) / (speakers + extra_speakers)
        within = (within + extra_recordings * within_prior) / (recordings + extra_recordings)


def _mean_log_density(spread: Doubles, covariance: Doubles) -> float:
    """Return the mean of log N(x; 0, covariance) over points with this spread, up to a constant."""
    return float(-(np.linalg.slogdet(covariance).logabsdet + np.linalg.solve(covariance, spread).trace()) / 2)


class PldaScorer:
    """Log-likelihood ratios of enrolled models against any tests, as one float32 matrix product.

    A test u is N(m, 1 + v) if it is the model's speaker, and N(0, 1 + ψ) if not. The log ratio is

        u · m / (1 + v)  +  u² · curvature  +  a constant for the model.

    The curvature depends only on the model's count, and counts take few values. So a test brings
    one term for each distinct count in place of all its squares, which nearly halves the product.
    """

    def __init__(self, plda: Plda, means: ArrayLike, counts: ArrayLike | None = None) -> None:
        """Enroll models from the (models, dims) means of (models,) embeddings each; 1 by default."""
        means = as_embeddings(means, len(plda.mean), "the models' means")
        counts = np.ones(len(means)) if counts is None else as_finite(counts, np.float64, (len(means),), "counts")
        if counts.min() <= 0:
            raise SamevoiceError(f"counts must be positive, but one is {counts.min():g}")
        distinct, kinds = np.unique(counts, return_inverse=True)
        variances = plda.between / (1 + distinct[:, None] * plda.between)
        same, different, gains = 1 + variances, 1 + plda.between, distinct[:, None] * variances
        curvatures = (1 / different - 1 / same) / 2
        self._plda, self._transform = plda, plda.transform.astype(np.float32)
        diagonal = self._diagonal(means)
        slopes, halves = (np.asarray(each, np.float32)[kinds] for each in (gains / same, gains / 2))
        slopes *= diagonal
        constants = np.log(different / same).sum(axis=1)[kinds] / 2 - np.einsum("md,md->m", slopes, diagonal * halves)

        is_few = len(distinct) < len(plda.mean)
        self._basis = np.asarray(curvatures.T if is_few else np.eye(len(plda.mean)), np.float32)
        mixes = counts[:, None] == distinct if is_few else curvatures[kinds]
        self._weights = np.concatenate([slopes, mixes, constants[:, None]], axis=1, dtype=np.float32)

    def __call__(self, tests: Doubles) -> Floats:
        """Score (tests, dims) embeddings, giving (models, tests)."""
        diagonal = self._diagonal(tests)
        terms = np.hstack([diagonal, diagonal**2 @ self._basis, np.ones((len(tests), 1), np.float32)])
        scores: Floats = self._weights @ terms.T
        return scores

    def _diagonal(self, embeddings: Doubles) -> Floats:
        """The mean comes off in float64, since it may be far larger than what is left."""
        transformed: Floats = (embeddings - self._plda.mean).astype(np.float32) @ self._transform
        return transformed
