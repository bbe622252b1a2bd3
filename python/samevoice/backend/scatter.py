"""How embeddings scatter within and between speakers: all that LDA and PLDA need to know of the data."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from samevoice.arrays import Doubles, as_finite, frozen
from samevoice.errors import SamevoiceError

_NEGLIGIBLE = 1e-10  # a variance this small beside the others is the rounding of float32 embeddings


@dataclass(frozen=True, eq=False)
class SpeakerStats:
    """Sums over labeled embeddings. They add with `+`, also when a speaker is on both sides.

    Attributes:
        speakers: the distinct labels.
        counts: (speakers,) how many embeddings each has.
        sums: (speakers, dims) their sum.
        products: (dims, dims) the sum of x xᵀ over all embeddings.
    """

    speakers: tuple[Hashable, ...]
    counts: Doubles
    sums: Doubles
    products: Doubles

    @classmethod
    def accumulate(cls, embeddings: ArrayLike, speakers: Iterable[Hashable]) -> Self:
        """Sum (recordings, dims) embeddings, given a label for each."""
        vectors = as_embeddings(embeddings)
        return cls._pool(speakers, np.ones(len(vectors)), vectors, vectors.T @ vectors)

    def __add__(self, other: Self) -> Self:
        if self.dims != other.dims:
            raise SamevoiceError(f"statistics of {self.dims} and {other.dims} dimensions cannot be added")
        return self._pool(
            self.speakers + other.speakers,
            np.concatenate([self.counts, other.counts]),
            np.concatenate([self.sums, other.sums]),
            self.products + other.products,
        )

    @classmethod
    def _pool(cls, labels: Iterable[Hashable], counts: Doubles, sums: Doubles, products: Doubles) -> Self:
        """Merge the rows that have the same label."""
        numbers: dict[Hashable, int] = {}
        try:
            rows = [numbers.setdefault(label, len(numbers)) for label in labels]
        except TypeError as error:
            raise SamevoiceError(f"speakers must be a list of labels such as strings: {error}") from error
        if len(rows) != len(sums):
            raise SamevoiceError(f"there are {len(sums)} embeddings but {len(rows)} speaker labels")
        pooled = np.zeros((len(numbers), sums.shape[1]))
        np.add.at(pooled, rows, sums)
        pooled_counts = np.bincount(rows, counts).astype(np.float64)
        return cls(tuple(numbers), frozen(pooled_counts), frozen(pooled), frozen(products))

    @property
    def dims(self) -> int:
        return len(self.products)

    @property
    def means(self) -> Doubles:
        """(speakers, dims) the mean embedding of each speaker."""
        return self.sums / self.counts[:, None]

    @property
    def repeats(self) -> int:
        """The embeddings beyond each speaker's first: the degrees of freedom of `within`."""
        return int(self.counts.sum()) - len(self.speakers)

    @property
    def within(self) -> Doubles:
        """(dims, dims) the summed scatter of embeddings around their own speaker's mean."""
        scatter: Doubles = self.products - self.sums.T @ self.means
        return scatter

    @property
    def between(self) -> Doubles:
        """(dims, dims) the summed scatter of the speakers' means, each counted once."""
        centered: Doubles = self.means - self.means.mean(axis=0)
        scatter: Doubles = centered.T @ centered
        return scatter

    @property
    def shows_both_variations(self) -> bool:
        """Whether speakers differ, and so do the recordings of at least one of them."""
        return bool(min(self.within.trace(), self.between.trace()) > _NEGLIGIBLE * self.products.trace())


def as_embeddings(values: ArrayLike, dims: int | None = None, name: str = "embeddings") -> Doubles:
    """Return (recordings, dims) in float64, from values that fit in float32 so that no square overflows."""
    vectors = as_finite(values, np.float32, (None, dims), name)
    if vectors.size == 0:
        raise SamevoiceError(f"{name} must not be empty, but have shape {vectors.shape}")
    return vectors.astype(np.float64)


def prior_count(smoothing: float, dims: int) -> float:
    """Return how many imaginary observations, spread evenly in all directions, join each covariance.

    They are `smoothing` for each dimension, so they matter while the real ones are too few for the
    size of the matrix, and fade as data grow.
    """
    if not 0 < smoothing < math.inf:
        raise SamevoiceError(f"smoothing must be positive and finite, not {smoothing}")
    return smoothing * dims


def isotropic(covariance: Doubles) -> Doubles:
    """Return the multiple of the identity that has the typical variance of this covariance.

    That is the median, since with a mean a few strong directions would drown the weak ones. If the
    data span only some directions, their variance is shared out among all.
    """
    variances = np.linalg.eigvalsh(covariance)
    spanned = variances > _NEGLIGIBLE * variances[-1]
    return np.eye(len(covariance)) * float(np.median(variances[spanned]) * spanned.mean())


def smoothed(scatter: Doubles, count: float, smoothing: float) -> Doubles:
    """Return the (dims, dims) covariance of `count` observations and the imaginary ones."""
    imaginary = prior_count(smoothing, len(scatter))
    return (scatter + imaginary * isotropic(scatter / count)) / (count + imaginary)


def whitening(covariance: Doubles) -> Doubles:
    """Return (dims, dims) T such that Tᵀ covariance T = I."""
    variances, axes = np.linalg.eigh(covariance)
    return np.asarray(axes / np.sqrt(np.maximum(variances, _NEGLIGIBLE * variances[-1])))


def diagonalize(between: Doubles, within: Doubles) -> tuple[Doubles, Doubles]:
    """Return (dims, dims) T and falling (dims,) ψ such that Tᵀ within T = I and Tᵀ between T = diag(ψ)."""
    whitener = whitening(within)
    ratios, rotation = np.linalg.eigh(whitener.T @ between @ whitener)
    return whitener @ rotation[:, ::-1], np.maximum(ratios[::-1], 0)
