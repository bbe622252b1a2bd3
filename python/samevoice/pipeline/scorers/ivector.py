"""I-vectors, scored by their cosine or by PLDA."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from samevoice import gmm, ivector
from samevoice.arrays import Arrays, Floats, under, with_prefix
from samevoice.backend import Backend, Method, ModelBank
from samevoice.errors import SamevoiceError, require_range
from samevoice.pipeline.scorers.interface import Bank, Cohort, Enrollment, Scorer, Settings, TrainingData, train_ubm


class IvectorSettings(Settings, frozen=True, kw_only=True, tag="ivector"):
    rank: int = 100
    rank_iterations: int = 5
    """Of EM for the total-variability matrix."""
    lda_dims: int = 0
    """0 keeps all."""
    smoothing: float = 1.0
    """Of the back end's covariances; see `Backend.train`."""
    backend: Method = "plda"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("rank", self.rank, 2, ivector.HIGHEST_RANK)
        require_range("rank_iterations", self.rank_iterations, 1, 1000)
        require_range("lda_dims", self.lda_dims, 0, ivector.HIGHEST_RANK)
        require_range("smoothing", self.smoothing, 1e-6, 1e6)


class IvectorScorer(Scorer):
    backends = ("cosine", "plda")

    def __init__(self, settings: IvectorSettings, extractor: ivector.Extractor, backend: Backend) -> None:
        self._extractor, self._backend, self.summary_width = extractor, backend, extractor.rank
        self._method = settings.backend if backend.plda else "cosine"

    @classmethod
    def train(cls, settings: IvectorSettings, data: TrainingData) -> Self:
        ubm = data.ubm or train_ubm(settings, data.background.derive(step=settings.frame_step))
        statistics_bytes = 4 * ubm.num_components * settings.rank * (settings.rank // 2 + ubm.dims)
        extractor = ivector.train(
            ubm,
            data.background.expecting(statistics_bytes),
            settings.rank,
            iterations=settings.rank_iterations,
            seed=settings.seed,
            report=partial(data.background.job.report, "Training the i-vector extractor"),
        )
        vectors = list(data.labelled.map(extractor.extract, "Training the back end"))
        speakers = [utterance.speaker for utterance in data.labelled.utterances]
        try:
            backend = Backend.train(vectors, speakers, lda_dims=settings.lda_dims or None, smoothing=settings.smoothing)
        except SamevoiceError as error:
            raise SamevoiceError(f"{data.labelled.name}: {error}") from error
        if backend.plda is None:
            data.note("PLDA needs two or more speakers, some with several recordings, so scores are cosines")
        return cls(settings, extractor, backend)

    @classmethod
    def from_arrays(cls, settings: IvectorSettings, arrays: Arrays) -> Self:
        extractor = ivector.Extractor.from_arrays(under("extractor", arrays))
        return cls(settings, extractor, Backend.from_arrays(under("backend", arrays)))

    def arrays(self) -> Arrays:
        return self.enrollment_arrays() | with_prefix("backend", self._backend.arrays())

    def enrollment_arrays(self) -> Arrays:
        return with_prefix("extractor", self._extractor.arrays())

    @property
    def ubm(self) -> gmm.Gmm:
        return self._extractor.ubm

    def enroll(self, frames: Floats) -> Arrays:
        return {"vector": self.embed([frames])[0], "count": np.ones((), np.float32)}

    def embed(self, recordings: list[Floats]) -> Floats:
        return self._extractor.extract(recordings)

    def is_default(self, backend: str | None) -> bool:
        return backend in (None, self._method)

    def summarize(self, recordings: list[Floats]) -> list[NDArray[Any]]:
        return list(self.embed(recordings)[:, None])

    def bank(self, enrollments: Sequence[Enrollment], cohort: Cohort | None, backend: str | None) -> Bank:
        counts = [enrollment.statistics["count"] for enrollment in enrollments]
        require_range("a voiceprint's count of recordings", np.min(counts), 1)
        means = [enrollment.statistics["vector"] / count for enrollment, count in zip(enrollments, counts, strict=True)]
        if cohort:
            means, counts = [*means, *cohort.rows], [*counts, *np.ones(len(cohort.rows))]
        models = self._backend.prepare(
            self._backend.project(means), method=cast(Method, backend or self._method), counts=counts
        )
        return _IvectorBank(self._extractor, self._backend, models, [enrollment.sex for enrollment in enrollments])


class _IvectorBank(Bank):
    """Evidence is the UBM's counts, then its sums."""

    def __init__(
        self, extractor: ivector.Extractor, backend: Backend, models: ModelBank, sexes: Sequence[str | None]
    ) -> None:
        self._extractor, self._backend, self._models, self.sexes = extractor, backend, models, sexes
        self.width = extractor.ubm.num_components * (1 + extractor.ubm.dims)

    def observe(self, frames: Floats, step: int) -> Floats:
        ubm = self._extractor.ubm
        seen = (ubm.accumulate(frames[start : start + step], squares=False) for start in range(0, len(frames), step))
        return np.array([np.concatenate([each.counts, each.sums.ravel()], dtype=np.float32) for each in seen])

    def score(self, evidence: Floats) -> Floats:
        size, dims = self._extractor.ubm.means.shape
        rows = (row.astype(np.float64) for row in evidence)
        seen = (gmm.Statistics(row[:size], row[size:].reshape(size, dims), np.empty((0, dims))) for row in rows)
        return self._score_vectors(self._extractor.extract(seen))

    def score_cohort(self, cohort: Cohort) -> Floats:
        return self._score_vectors(cohort.rows)

    def _score_vectors(self, vectors: Floats) -> Floats:
        return self._models.score(self._backend.project(vectors)).T
