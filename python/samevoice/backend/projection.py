"""The chain that prepares embeddings for scoring: center, whiten, length-normalize, LDA."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from samevoice.arrays import Doubles, Floats, as_finite, frozen
from samevoice.backend.scatter import SpeakerStats, as_embeddings, diagonalize, smoothed, whitening
from samevoice.errors import SamevoiceError


@dataclass(frozen=True, eq=False)
class Projection:
    """The map x -> unit((unit((x - mean) @ whitener) - lda_mean) @ lda), where unit(v) = v / |v|.

    Attributes:
        mean: (raw dims,).
        whitener: (raw dims, raw dims).
        lda_mean: (raw dims,).
        lda: (raw dims, dims), the directions that best separate speakers first.
    """

    mean: Doubles
    whitener: Doubles
    lda_mean: Doubles
    lda: Doubles

    def __post_init__(self) -> None:
        raw = np.size(self.mean)
        shapes = {"mean": (raw,), "whitener": (raw, raw), "lda_mean": (raw,), "lda": (raw, None)}
        for name, shape in shapes.items():
            array = as_finite(getattr(self, name), np.float64, shape, f"the projection's {name}")
            object.__setattr__(self, name, frozen(array))

    @classmethod
    def train(
        cls,
        embeddings: ArrayLike,
        speakers: Iterable[Hashable],
        *,
        lda_dims: int | None = None,
        smoothing: float = 1,
        within_smoothing: float | None = None,
    ) -> Self:
        """Learn the chain from (recordings, raw dims) embeddings. `Backend.train` explains the options."""
        raw = as_embeddings(embeddings)
        count, dims = raw.shape
        # On a single axis, unit length would leave only a sign.
        if (asked := dims if lda_dims is None else min(dims, lda_dims)) < 2:
            raise SamevoiceError(f"a back end needs at least 2 dimensions, not {asked}")
        if (raw == raw[0]).all():
            raise SamevoiceError(f"a back end needs embeddings that differ, but all {count} are the same")

        mean = raw.mean(axis=0)
        centered = raw - mean
        whitener = whitening(smoothed(centered.T @ centered, count, smoothing))

        stats = SpeakerStats.accumulate(unit_length(centered @ whitener), speakers)
        lda = np.eye(dims)
        if stats.shows_both_variations:
            lda, _ = diagonalize(stats.between, smoothed(stats.within, stats.repeats, within_smoothing or smoothing))
            if lda_dims is not None:
                lda = lda[:, : min(lda_dims, max(len(stats.speakers) - 1, 2))]
        return cls(mean, whitener, stats.sums.sum(axis=0) / count, lda)

    @property
    def dims(self) -> int:
        """The width of a projected embedding."""
        return int(self.lda.shape[1])

    def __call__(self, embeddings: ArrayLike) -> Floats:
        """Map raw (recordings, raw dims) embeddings to (recordings, dims) of unit length."""
        raw = as_embeddings(embeddings, len(self.mean), "raw embeddings")
        white = unit_length((raw - self.mean) @ self.whitener)
        return unit_length((white - self.lda_mean) @ self.lda).astype(np.float32)


def unit_length(vectors: Doubles) -> Doubles:
    """Scale each row to length 1. A row of zeros has no direction and stays as it is."""
    lengths: Doubles = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)
