"""An embedding network: the mean and deviation of its last layer over time, projected, and compared by the cosine."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from samevoice.arrays import Arrays, Floats, as_finite, under, with_prefix
from samevoice.backend.linear import Linear
from samevoice.errors import SamevoiceError, require_range
from samevoice.features import fbank
from samevoice.network import Network
from samevoice.pipeline.scorers.embedding import Embeddings, EmbeddingScorer
from samevoice.pipeline.scorers.interface import Settings, TrainingData

VARIANCE_FLOOR = 1e-4


class NetworkSettings(Settings, frozen=True, kw_only=True, tag="network"):
    embedding_dims: int = 192


class NetworkScorer(EmbeddingScorer):
    tells_voices_apart = True

    def __init__(self, settings: NetworkSettings, network: Network, head: NDArray[Any]) -> None:
        """`head` is (2 · network.width + 1, outputs): an affine map to the embedding, and then to any qualities."""
        self._network, self._saved_head, self.width = network, head, 1 + 2 * network.width
        head = as_finite(head, np.float32, (self.width, None), "the network's head")
        require_range("embedding_dims", settings.embedding_dims, 1, head.shape[1])
        self._project, self._offsets = Linear(head[:-1]), head[-1]
        self.cohort_width, self.enrollment_shapes = settings.embedding_dims, {"statistics": (self.width,)}

    @classmethod
    def train(cls, settings: NetworkSettings, data: TrainingData) -> Self:
        raise SamevoiceError("a network is not trained from a recipe; calibrate general-2, or see the model card")

    @classmethod
    def from_arrays(cls, settings: NetworkSettings, arrays: Arrays) -> Self:
        return cls(settings, Network.from_arrays(under("network", arrays)), arrays["head"])

    def arrays(self) -> Arrays:
        return self.enrollment_arrays() | {"head": self._saved_head}

    def enrollment_arrays(self) -> Arrays:
        return with_prefix("network", self._network.arrays())

    def statistics(self, frames: Floats, step: int) -> Floats:
        return self._network.pool(fbank.from_cepstra(frames), step)

    def embeddings(self, rows: Floats) -> Embeddings:
        outputs = self._project(mean_and_deviation(rows)) + self._offsets
        vectors, qualities = outputs[:, : self.cohort_width], outputs[:, self.cohort_width :]
        return Embeddings(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), qualities)

    def cohort_entries(self, recordings: list[Floats]) -> list[NDArray[Any]]:
        return [entry.astype(np.float16) for entry in super().cohort_entries(recordings)]


def mean_and_deviation(rows: Floats) -> Floats:
    """(tests, 1 + 2 · width) counts, sums and sums of squares -> (tests, 2 · width)"""
    moments, width = rows[:, 1:] / rows[:, :1], rows.shape[1] // 2
    moments[:, width:] = np.sqrt(np.maximum(moments[:, width:] - np.square(moments[:, :width]), 0) + VARIANCE_FLOOR)
    return moments
