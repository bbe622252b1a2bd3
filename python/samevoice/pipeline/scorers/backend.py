"""Vectors that a trained back end compares, by PLDA or by their cosine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from samevoice.arrays import Arrays, Floats, with_prefix
from samevoice.backend import Backend, Method, ModelBank
from samevoice.errors import naming, require_range
from samevoice.pipeline.scorers.embedding import Embeddings, EmbeddingScorer, VectorModels
from samevoice.pipeline.scorers.interface import Cohort, Enrollment, TrainingData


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


def train_backend(embed: Callable[[list[Floats]], Floats], data: TrainingData, settings: Any) -> Backend:
    """The settings are a branch's, with lda_dims, smoothing and within_smoothing."""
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
