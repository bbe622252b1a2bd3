"""Supervectors: how far speech lies from each Gaussian's mean, less the nuisance, compared by the cosine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from samevoice import gmm
from samevoice.arrays import Arrays, Floats, as_finite, under, with_prefix
from samevoice.backend import quantization
from samevoice.backend.nuisance import NuisanceFilter
from samevoice.errors import require_range
from samevoice.features import FrontEnd
from samevoice.pipeline.scorers.interface import Bank, Cohort, Enrollment, Scorer, Settings, TrainingData, train_ubm

_TRAINING_BYTES = 1 << 30
"""The most that the training supervectors may take. Speakers past that are left out of the nuisance model."""
_ROWS_AT_ONCE = 128


class SupervectorSettings(Settings, frozen=True, kw_only=True, tag="supervector"):
    aligning_ceps: int = 0
    """Frames go to Gaussians by this many cepstra and their deltas alone; 0 is all. The first few follow the
    words more than the voice, so like sounds are compared with like."""
    temperature: float = 1.0
    """Above 1, each frame is shared among more Gaussians."""
    relevance: float = 2.0
    nuisance_rank: int = 40

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("aligning_ceps", self.aligning_ceps, 0, 512)
        require_range("temperature", self.temperature, 0.1, 100)
        require_range("relevance", self.relevance, 1e-6, 1e6)
        require_range("nuisance_rank", self.nuisance_rank, 0, 1000)


class _Extractor:
    """From frames to statistics that add, and from those to supervectors."""

    def __init__(self, aligner: gmm.Gmm, centers: Floats, relevance: float) -> None:
        """`centers` is (components, dims): the mean of the training frames that the aligner gives to each."""
        self.aligner, self.centers, self._relevance = aligner, centers, np.float32(relevance)
        self.width = len(centers) + centers.size

    def statistics(self, frames: Floats) -> Floats:
        """-> (width,): the counts, then the sums."""
        seen = self.aligner.accumulate(frames, squares=False)
        return np.concatenate([seen.counts, seen.sums.ravel()], dtype=np.float32)

    def supervectors(self, statistics: Floats) -> Floats:
        """(recordings, width) -> (recordings, components, dims)

        MAP would divide by the count. Its root leaves every Gaussian with the same sampling noise.
        """
        counts = statistics[:, : len(self.centers), None]
        offsets = statistics[:, len(self.centers) :].reshape(-1, *self.centers.shape) - counts * self.centers
        offsets /= np.sqrt(np.maximum(counts, 0) + self._relevance)
        return offsets

    def __call__(self, recordings: list[Floats]) -> Floats:
        return self.supervectors(np.array([self.statistics(frames) for frames in recordings]))


class SupervectorScorer(Scorer):
    def __init__(self, extractor: _Extractor, nuisance: NuisanceFilter) -> None:
        self._extractor, self._nuisance = extractor, nuisance
        self.summary_width = quantization.packed_width(extractor.centers.size)

    @classmethod
    def train(cls, settings: SupervectorSettings, data: TrainingData) -> Self:
        thinned, columns = data.background.derive(step=settings.frame_step), _aligning_columns(settings, data.front_end)
        if data.ubm:
            ubm, columns = data.ubm, np.arange(data.ubm.dims)
        else:
            ubm = train_ubm(settings, thinned.derive(change=partial(np.take, indices=columns, axis=1)))
        aligner = _aligner(ubm, columns, data.front_end.dims, settings.temperature)
        centers = aligner.adapt(thinned.statistics(aligner), relevance=1e-3).means
        extractor = _Extractor(aligner, centers, settings.relevance)

        labelled = data.labelled.of_first_speakers(_TRAINING_BYTES // centers.nbytes)
        utterances = labelled.utterances
        supervectors = np.empty((len(utterances), *centers.shape), np.float32)
        for row, supervector in enumerate(labelled.map(extractor, "Learning what varies between recordings")):
            supervectors[row] = supervector
        speakers, sessions = [each.speaker for each in utterances], [each.session for each in utterances]
        nuisance = NuisanceFilter.train(supervectors, speakers, sessions, settings.nuisance_rank, settings.seed)
        if nuisance.rank < settings.nuisance_rank:
            data.note(f"few speakers have several recordings, so nuisance_rank is only {nuisance.rank}")
        return cls(extractor, nuisance)

    @classmethod
    def from_arrays(cls, settings: SupervectorSettings, arrays: Arrays) -> Self:
        aligner = gmm.Gmm.from_arrays(under("aligner", arrays))
        centers = as_finite(arrays["centers"], np.float32, aligner.means.shape, "the centers")
        nuisance = NuisanceFilter.from_arrays(under("nuisance", arrays), *centers.shape)
        return cls(_Extractor(aligner, centers, settings.relevance), nuisance)

    def arrays(self) -> Arrays:
        nuisance = with_prefix("nuisance", self._nuisance.arrays())
        return self.enrollment_arrays() | {"centers": self._extractor.centers} | nuisance

    def enrollment_arrays(self) -> Arrays:
        return with_prefix("aligner", self._extractor.aligner.arrays())

    @property
    def ubm(self) -> None:
        """The aligner only shares out frames. It is no model of their density."""

    def enroll(self, frames: Floats) -> Arrays:
        return {"statistics": self._extractor.statistics(frames)}

    def embed(self, recordings: list[Floats]) -> Floats:
        return self._directions([self._extractor.statistics(frames) for frames in recordings])

    def summarize(self, recordings: list[Floats]) -> list[NDArray[Any]]:
        return list(quantization.pack_directions(self.embed(recordings))[:, None])

    def bank(self, enrollments: Sequence[Enrollment], cohort: Cohort | None, backend: str | None) -> "_SupervectorBank":
        models = self._directions([enrollment.statistics["statistics"] for enrollment in enrollments])
        return _SupervectorBank(self, models, [enrollment.sex for enrollment in enrollments], cohort)

    def banks(self, enrollments: Sequence[Enrollment], cohort: Cohort, backend: str | None) -> tuple[Bank, Bank]:
        own = self.bank(enrollments, None, backend)
        return own, replace(own, cohort=cohort)

    def _directions(self, statistics: Sequence[Floats] | Floats) -> Floats:
        """(recordings, width) -> (recordings, components · dims) of unit length"""
        directions = np.empty((len(statistics), self._extractor.centers.size), np.float32)
        for first in range(0, len(statistics), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            voices, _ = self._nuisance(self._extractor.supervectors(np.asarray(statistics[rows])))
            lengths = np.sqrt(np.einsum("ij,ij->i", voices, voices))
            np.divide(voices, np.maximum(lengths, 1e-30)[:, None], out=directions[rows])
        return directions


@dataclass(eq=False)
class _SupervectorBank(Bank):
    """Evidence is the extractor's statistics."""

    scorer: SupervectorScorer
    models: Floats
    sexes: Sequence[str | None]
    cohort: Cohort | None

    def __post_init__(self) -> None:
        self.width = self.scorer._extractor.width

    def observe(self, frames: Floats, step: int) -> Floats:
        statistics = self.scorer._extractor.statistics
        return np.array([statistics(frames[start : start + step]) for start in range(0, len(frames), step)])

    def score(self, evidence: Floats) -> Floats:
        tests = self.scorer._directions(evidence)
        scores = tests @ self.models.T
        return np.hstack([scores, quantization.cosines(self.cohort.rows, tests).T]) if self.cohort else scores

    def score_cohort(self, cohort: Cohort) -> Floats:
        scores = quantization.cosines(cohort.rows, self.models)
        if not self.cohort:
            return scores
        members = quantization.unpack_directions(cohort.rows, self.models.shape[1])
        return np.hstack([scores, members @ members.T])


def _aligning_columns(settings: SupervectorSettings, front_end: FrontEnd) -> NDArray[np.intp]:
    by_order = np.arange(front_end.dims).reshape(front_end.delta_order + 1, -1)
    return by_order[:, : settings.aligning_ceps or None].ravel()


def _aligner(ubm: gmm.Gmm, columns: NDArray[np.intp], dims: int, temperature: float) -> gmm.Gmm:
    """A mixture on all dimensions whose posteriors are those of `ubm` on `columns`, to the power 1 / temperature.

    The other dimensions are alike in every Gaussian, so they cancel.
    """
    means, variances = np.zeros((ubm.num_components, dims)), np.full((ubm.num_components, dims), 100.0)
    means[:, columns], variances[:, columns] = ubm.means, ubm.variances * temperature
    half_log_volumes = np.log(ubm.variances, dtype=np.float64).sum(axis=1) / 2
    log_weights = (np.log(ubm.weights + 1e-30) - half_log_volumes) / temperature + half_log_volumes
    weights = np.exp(log_weights - log_weights.max())
    return gmm.Gmm(weights / weights.sum(), means, variances)
