"""A published network, run by ONNX Runtime. It sees a whole clip at once, so a row is an embedding times its frames."""

import os
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any, Literal, Self

import msgspec
import numpy as np

from samevoice.arrays import Arrays, Floats, as_finite
from samevoice.backend import Calibration
from samevoice.errors import OutsideFileError, SamevoiceError
from samevoice.features import FrontEnd, fbank
from samevoice.pipeline import cancellation
from samevoice.pipeline.scorers import self_normalization
from samevoice.pipeline.scorers.embedding import CosineModels, Embeddings, EmbeddingScorer, VectorModels
from samevoice.pipeline.scorers.interface import Enrollment, Settings, TrainingData

if TYPE_CHECKING:
    from samevoice.io.onnx_file import OnnxFile

Family = Literal["", "3d-speaker", "wespeaker", "nemo"]

_SHORTEST_RUN, _WINDOW_RUN, _LONGEST_RUN = 50, 150, 1500
"""Frames that the network sees at once. Fewer are repeated, a window gets its surroundings, and more are cut up."""
_FULL_SCALE = np.float32(2 * np.log(32768))
"""The core's energies are those of 16-bit samples."""


class OnnxSettings(Settings, frozen=True, kw_only=True, tag="onnx"):
    model: str
    """A path, or hf://owner/repository/file.onnx."""
    family: Family = ""
    """The toolkit that trained it, which decides the front end. By default the model's metadata names it."""
    sha256: str = ""
    self_normalize: bool = True

    def beside(self, system: str | os.PathLike[str]) -> Self:
        moved = Path(system).with_name(PureWindowsPath(self.model).name)  # It parts names at either kind of slash.
        return (
            msgspec.structs.replace(self, model=str(moved))
            if moved.exists() and not Path(self.model).exists()
            else self
        )


@dataclass(eq=False, kw_only=True)
class _SelfNormalized(CosineModels):
    radii: Floats
    frames: Floats


class OnnxScorer(EmbeddingScorer):
    """A row holds the count, the sum of the embeddings, and then the count and the sum for the radius, or zeros."""

    backends = ("cosine",)
    takes_transforms = False
    tells_voices_apart = True
    window_frames = 50

    def __init__(self, settings: OnnxSettings, network: OnnxFile, arrays: Arrays) -> None:
        self.settings, self._network = settings, network
        self._peaks_hz = as_finite(arrays["peaks_hz"], np.float64, (None,), "the filters' peaks")
        trial = np.sin(np.outer(np.arange(_SHORTEST_RUN), self._peaks_hz), dtype=np.float32) + _FULL_SCALE
        self.cohort_width = size = len(self._embed(trial))
        self._mean = as_finite(arrays.get("mean", np.zeros(size)), np.float32, (size,), "the mean embedding")
        self.width, self.enrollment_shapes = size + 3, {"statistics": (size + 3,)}

    @classmethod
    def new(cls, settings: OnnxSettings, network: OnnxFile, front_end: FrontEnd) -> Self:
        return cls(settings, network, {"peaks_hz": front_end.mfcc.corners_hz[1:-1]})

    @classmethod
    def train(cls, settings: OnnxSettings, data: TrainingData) -> Self:
        raise SamevoiceError("a published network needs no training; give its recipe as the system, or calibrate that")

    @classmethod
    def from_arrays(cls, settings: OnnxSettings, arrays: Arrays) -> Self:
        from samevoice.io.onnx_file import OnnxFile

        if not settings.sha256 or not settings.family:
            raise KeyError("the network's SHA-256 or family")
        try:
            network = OnnxFile.read(settings.model, settings.sha256)
        except SamevoiceError as error:
            raise OutsideFileError(f"its network {error}") from error
        return cls(settings, network, arrays)

    def arrays(self) -> Arrays:
        return {"peaks_hz": self._peaks_hz, "mean": self._mean}

    def enrollment_arrays(self) -> Arrays:
        return {"sha256": np.frombuffer(bytes.fromhex(self._network.sha256), np.uint8)}

    def plain(self) -> Self:
        """The scorer without self-normalization, as a calibration wants it."""
        return type(self)(msgspec.structs.replace(self.settings, self_normalize=False), self._network, self.arrays())

    def centered(self, rows: Floats) -> Self:
        """With the mean of these tests as its origin. Voiceprints stay valid."""
        scorer = copy(self)
        scorer._mean = _unit(rows[:, 1:-2]).mean(axis=0)
        return scorer

    def accumulate(self, frames: Floats, step: int, models: Sequence[Any]) -> Floats:
        """A test needs no radius."""
        banks, starts = fbank.from_cepstra(frames), np.arange(0, len(frames), step)
        counts = np.minimum(len(frames) - starts, step)
        lengths = np.maximum(counts, min(_WINDOW_RUN, len(frames)))
        firsts = (starts - (lengths - counts) // 2).clip(0, len(frames) - lengths)
        runs = (banks[first : first + length] for first, length in zip(firsts, lengths, strict=True))
        return np.asarray([np.r_[1, self._embed(run), 0, 0] for run in runs] * counts[:, None], np.float32)

    def statistics(self, frames: Floats, step: int) -> Floats:
        rows = self.accumulate(frames, step, [])
        if self.settings.self_normalize:
            radius = self_normalization.radius(self._embed, fbank.from_cepstra(frames), self._peaks_hz)
            rows[:, -2:] = rows[:, :1] * [1, radius]
        return rows

    def embeddings(self, rows: Floats) -> Embeddings:
        return Embeddings(_unit(_unit(rows[:, 1:-2]) - self._mean))

    def is_default(self, backend: str | None) -> bool:
        return backend is None or not self.settings.self_normalize

    def own_thresholds(self, backend: str | None) -> Calibration | None:
        return self_normalization.THRESHOLDS if self.settings.self_normalize and backend is None else None

    def models(self, enrollments: Sequence[Enrollment], backend: str | None) -> VectorModels:
        if not self.own_thresholds(backend):
            return super().models(enrollments, backend)
        rows = np.array([enrollment.statistics["statistics"] for enrollment in enrollments])
        if not (rows[:, -2:] > 0).all():
            raise SamevoiceError("a voiceprint was made after calibration; use the calibrated system, or enroll again")
        sexes = [enrollment.sex for enrollment in enrollments]
        return _SelfNormalized(self.embeddings(rows), sexes, radii=rows[:, -1] / rows[:, -2], frames=rows[:, 0])

    def score(self, rows: Floats, models: Sequence[VectorModels]) -> tuple[Floats, Floats | None]:
        cosines, _ = super().score(rows, models)
        if isinstance(own := models[0], _SelfNormalized):
            return self_normalization.scores(cosines, own.radii, own.frames, rows[:, 0]), None
        return cosines, None

    def _embed(self, banks: Floats) -> Floats:
        """(frames, filters) -> (size,), of unit length"""
        cancellation.check()
        banks = np.resize(banks, (_SHORTEST_RUN, banks.shape[1])) if len(banks) < _SHORTEST_RUN else banks
        runs = np.array_split(banks, -(-len(banks) // _LONGEST_RUN))
        vectors = [self._network.embed(network_input(run, self.settings.family)) for run in runs]
        return _unit(_unit(np.array(vectors)).sum(axis=0))


def network_input(banks: Floats, family: Family) -> Floats:
    """The core's (frames, filters) log energies, with the floor and the normalization of a family's training."""
    if family == "nemo":
        banks = np.logaddexp(banks - _FULL_SCALE, np.log(np.float32(2**-24)))
        return np.asarray((banks - banks.mean(axis=0)) / (banks.std(axis=0, ddof=1) + 1e-5)).T
    if family == "3d-speaker":
        banks = np.maximum(banks - _FULL_SCALE, np.log(np.finfo(np.float32).eps))
    return np.asarray(banks - banks.mean(axis=0))


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), np.float32(1e-20)))
