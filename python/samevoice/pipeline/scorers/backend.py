"""Vectors that a trained back end compares, by PLDA or by their cosine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from samevoice.arrays import Arrays, Floats, with_prefix
from samevoice.backend import Backend, Method, ModelBank
from samevoice.errors import naming, require_range
from samevoice.pipeline.scorers.embedding import Embeddings, EmbeddingScorer, VectorModels
from samevoice.pipeline.scorers.interface import Cohort, Enrollment, TrainingData


class BackendSettings:
    """For the settings of a branch with a back end. A msgspec struct inherits fields from one base only, so each lists
    these again with their defaults."""

    __slots__ = ()
    lda_dims: int
    """0 keeps all."""
    smoothing: float
    """Of the back end's covariances; see `Backend.train`."""
    within_smoothing: float
    """Of the covariance within a speaker; 0 leaves it to `smoothing`."""
    backend: Method

    def check_backend(self, most_dims: float = float("inf")) -> None:
        require_range("lda_dims", self.lda_dims, 0, most_dims)
        require_range("smoothing", self.smoothing, 1e-6, 1e6)
        require_range("within_smoothing", self.within_smoothing, 0, 1e6)


class BackendScorer(EmbeddingScorer):
    backends = ("cosine", "plda")

    def __init__(self, backend: Backend, method: Method) -> None:
        self._backend, self._method = backend, method if backend.plda else "cosine"
        self.cohort_width = len(backend.projection.mean)
        self.enrollment_shapes = {"vector": (self.cohort_width,), "count": ()}

    def arrays(self) -> Arrays:
        return self.enrollment_arrays() | with_prefix("backend", self._backend.arrays())

    def enroll(self, frames: Floats) -> Arrays:
        """PLDA takes the mean of the recordings' vectors, and their number."""
        return {"vector": self.embed([frames])[0], "count": np.ones((), np.float32)}

    def is_default(self, backend: str | None) -> bool:
        return backend in (None, self._method)

    def models(self, enrollments: Sequence[Enrollment], backend: str | None) -> VectorModels:
        sums, counts = (np.array([each.statistics[name] for each in enrollments]) for name in ("vector", "count"))
        require_range("a voiceprint's count of recordings", counts.min(), 1)
        return self._prepare(sums / counts[:, None], counts, backend, [enrollment.sex for enrollment in enrollments])

    def cohort_models(self, cohort: Cohort, backend: str | None) -> VectorModels:
        return self._prepare(cohort.rows, np.ones(len(cohort.rows)), backend, ())

    def _prepare(
        self, means: Floats, counts: ArrayLike, backend: str | None, sexes: Sequence[str | None]
    ) -> VectorModels:
        method = cast(Method, backend or self._method)
        bank = self._backend.prepare(self._backend.project(means), method=method, counts=counts)
        return _BackendModels(self._backend, bank, sexes)


def train_backend(embed: Callable[[list[Floats]], Floats], data: TrainingData, settings: BackendSettings) -> Backend:
    vectors = list(data.labelled.map(embed, "Training the back end"))
    speakers = [utterance.speaker for utterance in data.labelled.utterances]
    with naming(data.labelled.name):
        backend = Backend.train(
            vectors,
            speakers,
            lda_dims=settings.lda_dims or None,
            smoothing=settings.smoothing,
            within_smoothing=settings.within_smoothing,
        )
    if backend.plda is None:
        data.note("PLDA needs two or more speakers, some with several recordings, so scores are cosines")
    return backend


@dataclass(eq=False)
class _BackendModels(VectorModels):
    backend: Backend
    bank: ModelBank
    sexes: Sequence[str | None]

    def score(self, tests: Embeddings) -> Floats:
        return self.bank.score(self.backend.project(tests.vectors)).T

    def score_cohort(self, cohort: Cohort, members: Callable[[], VectorModels]) -> Floats:
        return self.score(Embeddings(cohort.rows))
