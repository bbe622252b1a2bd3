"""Supervectors: how far speech lies from each Gaussian's mean, less the nuisance, compared by the cosine."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from samevoice import gmm
from samevoice.arrays import Arrays, Flags, Floats, as_array, as_finite, as_frames, under, with_prefix
from samevoice.backend import quantization
from samevoice.backend.nuisance import NuisanceFilter
from samevoice.errors import SamevoiceError, require_range
from samevoice.features import FrontEnd
from samevoice.pipeline.scorers.embedding import Embeddings, EmbeddingScorer, VectorModels
from samevoice.pipeline.scorers.interface import Cohort, TrainingData
from samevoice.pipeline.scorers.ubm import UbmSettings, train_ubm

_TRAINING_BYTES = 1 << 30
"""The most that the training supervectors may take. Speakers past that are left out of the nuisance model."""
_ROWS_AT_ONCE = 128
_EVENNESS = 0.6
"""1 would give every component the same length."""


class SupervectorSettings(UbmSettings, frozen=True, kw_only=True, tag="supervector"):
    ceps: tuple[int, ...] = ()
    """How many cepstra the branch uses, then how many deltas, and so on. Empty is all. Any pitch is used too."""
    aligning_ceps: tuple[int, ...] = ()
    """Of those, the ones that decide which Gaussian a frame goes to. The first few follow the words more than the
    voice. Branches that align differently make different errors, so they fuse well."""
    aligning_pitch: bool = False
    temperature: float = 1.0
    """Above 1, each frame is shared among more Gaussians."""
    relevance: float = 0.5
    nuisance_rank: int = 40
    channel_weight: float = 1.0
    speaker_emphasis: float = 0.0
    """`NuisanceFilter.train` explains these three."""
    nuisance_discount: float = 0.0
    """Some of a nuisance that two recordings share stays in their voices, so this much of it is taken off."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, counts in (("ceps", self.ceps), ("aligning_ceps", self.aligning_ceps)):
            require_range(f"each of {name}", min(counts, default=0), 0)
            require_range(f"the largest of {name}", max(counts, default=1), 1, 512)
        require_range("nuisance_discount", self.nuisance_discount, 0, 1)
        require_range("channel_weight", self.channel_weight, 0.1, 10)
        require_range("speaker_emphasis", self.speaker_emphasis, 0, 1)
        require_range("temperature", self.temperature, 0.1, 100)
        require_range("relevance", self.relevance, 1e-6, 1e6)
        require_range("nuisance_rank", self.nuisance_rank, 0, 1000)

    def training_bytes(self, dims: int, frames: float, recordings: int) -> tuple[float, float]:
        memory, disk = super().training_bytes(dims, frames, recordings)
        return memory + 2 * min(4 * self.num_components * dims * recordings, _TRAINING_BYTES), disk


class _Extractor:
    """From frames to statistics that add, and from those to supervectors."""

    def __init__(self, used: Flags, aligner: gmm.Gmm, centers: Floats, relevance: float) -> None:
        """`used` marks the front end's columns that the aligner takes. `centers` is (components, dims): the mean of
        the training frames that it gives to each component."""
        self.used, self.aligner, self.centers, self._relevance = used, aligner, centers, np.float32(relevance)
        self.width = len(centers) + centers.size + 1

    def statistics(self, frames: Floats, step: int) -> Floats:
        return self.aligner.accumulate_windows(_select(self.used, frames), step)

    def supervectors(self, statistics: Floats) -> Floats:
        """(recordings, width) -> (recordings, components, dims)

        MAP would divide by the count. Its root leaves every Gaussian with the same sampling noise.
        """
        counts = statistics[:, : len(self.centers), None]
        offsets = statistics[:, len(self.centers) : -1].reshape(-1, *self.centers.shape) - counts * self.centers
        offsets /= np.sqrt(np.maximum(counts, 0) + self._relevance)
        return offsets

    def fits(self, statistics: Floats) -> Floats:
        """-> (recordings,): the mean log-likelihood of a frame. It is high for speech that echo and noise have blurred,
        whose frames lie close together, and low for sound that training never met."""
        return np.asarray(statistics[:, -1] / np.maximum(statistics[:, : len(self.centers)].sum(axis=1), 1))

    def __call__(self, recordings: list[Floats]) -> Floats:
        return self.supervectors(np.concatenate([self.statistics(frames, len(frames)) for frames in recordings]))


class SupervectorScorer(EmbeddingScorer):
    def __init__(self, settings: SupervectorSettings, extractor: _Extractor, nuisance: NuisanceFilter) -> None:
        self._extractor, self._nuisance, self._discount = extractor, nuisance, np.float32(settings.nuisance_discount)
        self.width, self.cohort_width = extractor.width, quantization.packed_width(extractor.centers.size)
        self.enrollment_shapes = {"statistics": (self.width,)}

    @classmethod
    def train(cls, settings: SupervectorSettings, data: TrainingData) -> Self:
        used, aligning = np.ones((2, data.front_end.dims), np.bool_) if data.ubm else _columns(settings, data.front_end)
        thinned = data.background.derive(step=settings.frame_step, change=partial(_select, used))
        ubm = data.ubm or train_ubm(settings, thinned.derive(change=partial(_select, aligning[used])))
        aligner = _aligner(ubm, aligning[used], settings.temperature)
        centers = aligner.adapt(thinned.statistics(aligner), relevance=1e-3).means
        extractor = _Extractor(used, aligner, centers, settings.relevance)

        labelled = data.labelled.of_first_speakers(_TRAINING_BYTES // centers.nbytes)
        utterances = labelled.utterances
        supervectors = np.empty((len(utterances), *centers.shape), np.float32)
        for row, supervector in enumerate(labelled.map(extractor, "Learning what varies between recordings")):
            supervectors[row] = supervector
        nuisance = NuisanceFilter.train(
            supervectors,
            [utterance.speaker for utterance in utterances],
            [utterance.id for utterance in utterances],
            rank=settings.nuisance_rank,
            channel_weight=settings.channel_weight,
            speaker_emphasis=settings.speaker_emphasis,
            seed=settings.seed,
        )
        if nuisance.rank < settings.nuisance_rank:
            data.note(f"few speakers have several recordings, so nuisance_rank is only {nuisance.rank}")
        return cls(settings, extractor, nuisance)

    @classmethod
    def from_arrays(cls, settings: SupervectorSettings, arrays: Arrays) -> Self:
        aligner = gmm.Gmm.from_arrays(under("aligner", arrays))
        centers = as_finite(arrays["centers"], np.float32, aligner.means.shape, "the centers")
        nuisance = NuisanceFilter.from_arrays(under("nuisance", arrays), *centers.shape)
        used = as_array(arrays["used"], np.bool_, (None,), "the used columns")
        require_range("the number of used columns", int(used.sum()), aligner.dims, aligner.dims)
        return cls(settings, _Extractor(used, aligner, centers, settings.relevance), nuisance)

    def arrays(self) -> Arrays:
        nuisance = with_prefix("nuisance", self._nuisance.arrays())
        return self.enrollment_arrays() | {"centers": self._extractor.centers} | nuisance

    def enrollment_arrays(self) -> Arrays:
        return with_prefix("aligner", self._extractor.aligner.arrays()) | {"used": self._extractor.used}

    def statistics(self, frames: Floats, step: int) -> Floats:
        return self._extractor.statistics(frames, step)

    def embeddings(self, rows: Floats) -> Embeddings:
        shape = self._extractor.centers.shape
        directions, nuisances = np.empty((len(rows), *shape), np.float32), []
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            voices, nuisance = self._nuisance(self._extractor.supervectors(rows[first : first + _ROWS_AT_ONCE]))
            lengths = _even_out(voices.reshape(-1, *shape), directions[first : first + _ROWS_AT_ONCE])
            nuisances.append(nuisance * (np.sqrt(self._discount) / lengths))
        fits = self._extractor.fits(rows)[:, None]
        return Embeddings(directions.reshape(len(rows), -1), fits, np.concatenate(nuisances))

    def cohort_entries(self, recordings: list[Floats]) -> list[NDArray[Any]]:
        return list(quantization.pack(self.embed(recordings))[:, None])

    def cohort_models(self, cohort: Cohort, backend: str | None) -> VectorModels:
        return _PackedModels(cohort.rows, self._extractor.centers.size)


@dataclass(eq=False)
class _PackedModels(VectorModels):
    """A cohort at two bits a value."""

    rows: quantization.Quantized
    dims: int

    def score(self, tests: Embeddings) -> Floats:
        return quantization.products(self.rows, tests.vectors).T

    def score_cohort(self, cohort: Cohort, members: Callable[[], VectorModels]) -> Floats:
        return self.score(Embeddings(quantization.unpack(cohort.rows, self.dims)))


def _even_out(voices: Floats, directions: Floats) -> Floats:
    """Scale (recordings, components, dims) to unit length, after evening out the components' own lengths in part,
    so that a few odd sounds cannot decide a score. Return the (recordings, 1) lengths that they had."""
    energies = np.einsum("rkd,rkd->rk", voices, voices) + np.float32(1e-20)
    factors = (energies + 0.05 * energies.mean(axis=1, keepdims=True)) ** np.float32(-_EVENNESS / 2)
    factors /= np.sqrt((energies * factors**2).sum(axis=1, keepdims=True))
    np.multiply(voices, factors[:, :, None], out=directions)
    return np.asarray(np.sqrt(energies.sum(axis=1, keepdims=True)))


def _columns(settings: SupervectorSettings, front_end: FrontEnd) -> tuple[Flags, Flags]:
    """Which of the front end's columns are used, and which align."""
    orders, ceps = front_end.delta_order + 1, front_end.num_ceps - (not front_end.keep_c0)

    def first(counts: tuple[int, ...]) -> Flags:
        limits = np.array([*counts, *[0 if counts else ceps] * orders][:orders]).clip(max=ceps)
        return np.arange(front_end.dims // orders) < limits[:, None]

    used, aligning = first(settings.ceps), first(settings.aligning_ceps)
    used[:, ceps:], aligning[0, ceps:] = True, settings.aligning_pitch
    if not (aligning := aligning & used).any():
        raise SamevoiceError("aligning_ceps names none of the features that the branch uses")
    return used.ravel(), aligning.ravel()


def _select(columns: Flags, frames: Floats) -> Floats:
    return as_frames(frames, len(columns)).compress(columns, axis=1)


def _aligner(ubm: gmm.Gmm, columns: Flags, temperature: float) -> gmm.Gmm:
    """A mixture on all dimensions whose posteriors are those of `ubm` on `columns`, to the power 1 / temperature.

    The other dimensions are alike in every Gaussian, so they cancel.
    """
    shape = ubm.num_components, len(columns)
    means, variances = np.zeros(shape), np.full(shape, 100.0)
    means[:, columns], variances[:, columns] = ubm.means, ubm.variances * temperature
    half_log_volumes = np.log(ubm.variances, dtype=np.float64).sum(axis=1) / 2
    log_weights = (np.log(ubm.weights + 1e-30) - half_log_volumes) / temperature + half_log_volumes
    weights = np.exp(log_weights - log_weights.max())
    return gmm.Gmm(weights / weights.sum(), means, variances)
