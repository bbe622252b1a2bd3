"""Embeddings that another toolkit made. Each reaches the scorer as a recording of one frame."""

from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np

from samevoice.arrays import Arrays, Floats, under
from samevoice.backend import Backend, Method
from samevoice.pipeline.scorers.backend import BackendScorer, BackendSettings, train_backend
from samevoice.pipeline.scorers.embedding import Embeddings
from samevoice.pipeline.scorers.interface import Settings, TrainingData


class StoredSettings(Settings, BackendSettings, frozen=True, kw_only=True, tag="stored"):
    lda_dims: int = 0
    smoothing: float = 1.0
    within_smoothing: float = 0.0
    backend: Method = "plda"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_backend()


class StoredScorer(BackendScorer):
    takes_transforms = False

    def __init__(self, settings: StoredSettings, backend: Backend) -> None:
        super().__init__(backend, settings.backend)
        self.width = 1 + self.cohort_width

    @classmethod
    def train(cls, settings: StoredSettings, data: TrainingData) -> Self:
        return cls(settings, train_backend(np.concatenate, data, settings))

    @classmethod
    def from_arrays(cls, settings: StoredSettings, arrays: Arrays) -> Self:
        return cls(settings, Backend.from_arrays(under("backend", arrays)))

    def enrollment_arrays(self) -> Arrays:
        return {}

    def statistics(self, frames: Floats, step: int) -> Floats:
        return np.insert(frames, 0, 1, axis=1)

    def embeddings(self, rows: Floats) -> Embeddings:
        return Embeddings(rows[:, 1:] / rows[:, :1])

    def centered(self, rows: Floats) -> Self:
        """With the mean of these tests as its origin. Voiceprints stay valid."""
        scorer, mean = copy(self), self.embeddings(rows).vectors.mean(axis=0, dtype=np.float64)
        scorer._backend = replace(self._backend, projection=replace(self._backend.projection, mean=mean))
        return scorer
