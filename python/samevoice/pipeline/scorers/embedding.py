"""What all scorers share that turn speech into one vector. Their rows do not depend on who is enrolled."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from samevoice.arrays import Arrays, Floats
from samevoice.backend.linear import Linear
from samevoice.pipeline.scorers.interface import Cohort, Enrollment, Scorer, SpeakerModels


class Embeddings(NamedTuple):
    """One row for each recording."""

    vectors: Floats
    qualities: Floats | None = None
    """Measures whose high values, on both sides of a trial, make strangers sound alike."""
    nuisances: Floats | None = None
    """The product of two recordings' is taken off their score."""


class VectorModels(SpeakerModels):
    qualities: Floats | None = None

    @abstractmethod
    def score(self, tests: Embeddings) -> Floats:
        """-> (tests, speakers)"""


@dataclass(eq=False)
class CosineModels(VectorModels):
    """For vectors of unit length."""

    embeddings: Embeddings
    sexes: Sequence[str | None] = ()

    def __post_init__(self) -> None:
        self.qualities = self.embeddings.qualities

    def score(self, tests: Embeddings) -> Floats:
        scores: Floats = tests.vectors @ self.embeddings.vectors.T
        if (own := self.embeddings.nuisances) is not None and tests.nuisances is not None:
            scores -= tests.nuisances @ own.T
        return scores

    def score_cohort(self, cohort: Cohort, members: Callable[[], VectorModels]) -> Floats:
        return members().score(self.embeddings).T


class _CohortModels(CosineModels):
    """Every test meets the same cohort, so it pays to lay it out for the core."""

    def __post_init__(self) -> None:
        self._products = Linear(self.embeddings.vectors.T)

    def score(self, tests: Embeddings) -> Floats:
        return self._products(tests.vectors)


class EmbeddingScorer(Scorer):
    width: int
    """Of a row of statistics."""
    tells_voices_apart = False
    """Whether a second of speech gives a vector that is good enough to tell the voices of one recording apart."""

    @abstractmethod
    def statistics(self, frames: Floats, step: int) -> Floats:
        """(frames, dims) -> (⌈frames / step⌉, width)"""

    @abstractmethod
    def embeddings(self, rows: Floats) -> Embeddings: ...

    def embed(self, recordings: list[Floats]) -> Floats:
        """-> (recordings, size)"""
        return self.embeddings(np.concatenate([self.statistics(each, len(each)) for each in recordings])).vectors

    def enroll(self, frames: Floats) -> Arrays:
        return {"statistics": self.statistics(frames, len(frames))[0]}

    def cohort_entries(self, recordings: list[Floats]) -> list[NDArray[Any]]:
        return list(self.embed(recordings)[:, None])

    def models(self, enrollments: Sequence[Enrollment], backend: str | None) -> VectorModels:
        rows = np.array([enrollment.statistics["statistics"] for enrollment in enrollments])
        return CosineModels(self.embeddings(rows), [enrollment.sex for enrollment in enrollments])

    def cohort_models(self, cohort: Cohort, backend: str | None) -> VectorModels:
        return _CohortModels(Embeddings(cohort.rows.astype(np.float32)))

    def row_width(self, models: Sequence[VectorModels]) -> int:
        return self.width

    def accumulate(self, frames: Floats, step: int, models: Sequence[VectorModels]) -> Floats:
        return self.statistics(frames, step)

    def score(self, rows: Floats, models: Sequence[VectorModels]) -> tuple[Floats, Floats | None]:
        tests, enrolled = self.embeddings(rows), models[0].qualities
        shared = None if tests.qualities is None or enrolled is None else np.minimum(tests.qualities[:, None], enrolled)
        return np.concatenate([each.score(tests) for each in models], axis=1), shared
