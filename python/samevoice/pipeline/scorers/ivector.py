"""I-vectors, scored by their cosine or by PLDA."""

from functools import partial
from typing import Self

import numpy as np

from samevoice import gmm, ivector
from samevoice.arrays import Arrays, Floats, under, with_prefix
from samevoice.backend import Backend, Method
from samevoice.errors import require_range
from samevoice.pipeline.scorers.backend import BackendScorer, BackendSettings, train_backend
from samevoice.pipeline.scorers.embedding import Embeddings
from samevoice.pipeline.scorers.interface import TrainingData
from samevoice.pipeline.scorers.ubm import UbmSettings, train_ubm


class IvectorSettings(UbmSettings, BackendSettings, frozen=True, kw_only=True, tag="ivector"):
    rank: int = 100
    rank_iterations: int = 5
    """Of EM for the total-variability matrix."""
    lda_dims: int = 0
    smoothing: float = 1.0
    within_smoothing: float = 0.0
    backend: Method = "plda"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("rank", self.rank, 2, ivector.HIGHEST_RANK)
        require_range("rank_iterations", self.rank_iterations, 1, 1000)
        self.check_backend(ivector.HIGHEST_RANK)

    def training_bytes(self, dims: int, frames: float, recordings: int) -> tuple[float, float]:
        """EM holds about five arrays of the size of its statistics, and keeps each recording's own on disk."""
        memory, disk = super().training_bytes(dims, frames, recordings)
        statistics = 4 * self.num_components * self.rank * (self.rank // 2 + dims)
        return memory + 5 * statistics, disk + 4 * self.num_components * (dims + 1) * recordings


class IvectorScorer(BackendScorer):
    def __init__(self, settings: IvectorSettings, extractor: ivector.Extractor, backend: Backend) -> None:
        super().__init__(backend, settings.backend)
        self._extractor, self.ubm = extractor, extractor.ubm
        self.width = extractor.ubm.num_components * (1 + extractor.ubm.dims)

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
        return cls(settings, extractor, train_backend(extractor.extract, data, settings))

    @classmethod
    def from_arrays(cls, settings: IvectorSettings, arrays: Arrays) -> Self:
        extractor = ivector.Extractor.from_arrays(under("extractor", arrays))
        return cls(settings, extractor, Backend.from_arrays(under("backend", arrays)))

    def enrollment_arrays(self) -> Arrays:
        return with_prefix("extractor", self._extractor.arrays())

    def statistics(self, frames: Floats, step: int) -> Floats:
        """The Baum-Welch statistics: the UBM's counts, then its sums."""
        ubm = self._extractor.ubm
        seen = (ubm.accumulate(frames[start : start + step], squares=False) for start in range(0, len(frames), step))
        return np.array([np.concatenate([each.counts, each.sums.ravel()], dtype=np.float32) for each in seen])

    def embeddings(self, rows: Floats) -> Embeddings:
        size, dims = self._extractor.ubm.means.shape
        exact = (row.astype(np.float64) for row in rows)
        seen = (gmm.Statistics(row[:size], row[size:].reshape(size, dims), np.empty((0, dims))) for row in exact)
        return Embeddings(self._extractor.extract(seen))

    def embed(self, recordings: list[Floats]) -> Floats:
        return self._extractor.extract(recordings)
