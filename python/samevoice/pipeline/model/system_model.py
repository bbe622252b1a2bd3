"""All that a trained system consists of. `System` puts the user's operations on top."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, get_args

import msgspec
import numpy as np

from samevoice.arrays import Arrays, Doubles, with_prefix
from samevoice.backend import Calibration, CohortLabels
from samevoice.backend.normalization import Norm
from samevoice.errors import SamevoiceError
from samevoice.features import vad
from samevoice.features.front_end import FrontEnd, FrontEnds
from samevoice.fmllr import Transform
from samevoice.gmm import Gmm
from samevoice.pipeline.model.recipe import Recipe
from samevoice.pipeline.options import MethodOptions
from samevoice.pipeline.scorers.embedding import EmbeddingScorer
from samevoice.pipeline.scorers.interface import Cohort, Scorer, SpeakerModels


@dataclass(frozen=True, eq=False)
class Branch:
    front_end: FrontEnd
    fingerprint: str
    """Covers just what a voiceprint's statistics depend on. It is saved, never computed again."""
    scorer: Scorer
    cohort: Cohort | None
    _cohort_models: dict[str | None, SpeakerModels] = field(default_factory=dict, init=False)

    @classmethod
    def new(cls, front_end: FrontEnd, scorer: Scorer, cohort: Cohort | None) -> Self:
        return cls(front_end, hash_of(front_end, scorer.enrollment_arrays())[:16], scorer, cohort)

    def cohort_models(self, backend: str | None) -> SpeakerModels:
        assert self.cohort
        if backend not in self._cohort_models:
            self._cohort_models[backend] = self.scorer.cohort_models(self.cohort, backend)
        return self._cohort_models[backend]


class SelectableTransform(NamedTuple):
    transform: Transform
    reference_transform: Transform
    """The same kind of fit to normal speech."""
    selector_weights: Doubles
    """On `transform_selection.selector_features`. "auto" picks the transform whose sum is highest, if over 0."""


class CalibrationKey(NamedTuple):
    """The options that change the scale of the scores. A calibration holds for one choice of them."""

    norm: Norm
    backend: str | None
    two_speaker: bool


class ScoringOptions(NamedTuple):
    key: CalibrationKey
    transform: str


class Header(msgspec.Struct):
    """Of a saved system. Names that users chose go here, and arrays are filed by their position in these lists."""

    recipe: dict[str, Any]
    fingerprint: str
    branches: list[tuple[str, str]]
    """Each one's name and fingerprint."""
    cohort: CohortLabels | None
    handsets: list[str]
    transforms: list[str]
    calibrations: list[CalibrationKey]
    speakers: dict[str, tuple[str, ...]]
    notes: tuple[str, ...]
    advice: str = ""


@dataclass(frozen=True, eq=False)
class SystemModel:
    name: str
    recipe: Recipe
    fingerprint: str
    branches: tuple[Branch, ...]
    background: Gmm
    """A mixture on the recipe's own front end, against which transforms are estimated and chosen."""
    default_reference_transform: Transform
    """The full fMLLR transform of the training speech, for transforms that come without a reference."""
    handsets: Mapping[str, Gmm] = field(default_factory=dict)
    """The handset classifier: one mixture for each label."""
    transforms: Mapping[str, SelectableTransform] = field(default_factory=dict)
    calibrations: Mapping[CalibrationKey, Calibration] = field(default_factory=dict)
    speakers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Whose speech went in, by role, so that a test on them can be pointed out."""
    notes: tuple[str, ...] = ()
    """What training left out for want of data, and what a calibration on one data set found."""
    advice: str = ""
    """Follows the reason of every result."""

    @property
    def front_end(self) -> FrontEnd:
        return self.recipe.front_end

    @cached_property
    def front_ends(self) -> FrontEnds:
        return self.recipe.front_ends()

    @property
    def separator(self) -> EmbeddingScorer | None:
        """The only scorer, if its vectors can tell the voices of one recording apart."""
        scorer = self.branches[0].scorer
        is_able = isinstance(scorer, EmbeddingScorer) and scorer.tells_voices_apart
        return scorer if is_able and len(self.branches) == len(self.front_ends.members) == 1 else None  # type: ignore[return-value]

    @cached_property
    def digest(self) -> str:
        """SHA-256 of all that a result depends on, the calibrations and the trained speech detector included."""
        header, arrays = self.contents()
        detector = b"" if self.front_end.vad == "energy" else vad.WEIGHTS.read_bytes()
        return hash_of(header, arrays | {"detector": np.frombuffer(detector, np.uint8)})

    def contents(self) -> tuple[Header, Arrays]:
        """What is saved. docs/formats.md describes it."""
        arrays = with_prefix("background", self.background.arrays())
        arrays |= with_prefix("default_reference", self.default_reference_transform.arrays())
        groups: dict[str, Iterable[Scorer | Gmm | Transform | Calibration]] = {
            "branches": [branch.scorer for branch in self.branches],
            "handsets": self.handsets.values(),
            "transforms": [each.transform for each in self.transforms.values()],
            "references": [each.reference_transform for each in self.transforms.values()],
            "calibrations": self.calibrations.values(),
        }
        for group, members in groups.items():
            for index, member in enumerate(members):
                arrays |= with_prefix(f"{group}/{index}", member.arrays())
        arrays |= {f"selectors/{index}": each.selector_weights for index, each in enumerate(self.transforms.values())}
        for index, cohort in enumerate(branch.cohort for branch in self.branches):
            arrays |= with_prefix(
                f"cohorts/{index}", {"rows": cohort.rows, "lengths": cohort.lengths} if cohort else {}
            )
        branches = [(name, each.fingerprint) for name, each in zip(self.recipe.branches, self.branches, strict=True)]
        names = list(self.handsets), list(self.transforms), list(self.calibrations), dict(self.speakers)
        labels = cohort.labels if cohort else None
        return Header(self.recipe.table(), self.fingerprint, branches, labels, *names, self.notes, self.advice), arrays

    def calibration_for(self, key: CalibrationKey) -> Calibration | None:
        return self.calibrations.get(key) or self.branches[0].scorer.own_thresholds(key.backend)

    def knowing(self, role: str, speakers: Iterable[str]) -> Self:
        names = tuple(sorted({*self.speakers.get(role, ()), *speakers}))
        return replace(self, speakers={**self.speakers, role: names})

    def scoring_options(self, options: MethodOptions, two_speaker: bool = False) -> ScoringOptions:
        """Fill in the recipe's defaults, and refuse what this system cannot do."""
        norm, backend = self._norm(options.get("norm"), two_speaker), self._backend(options.get("backend"))
        return ScoringOptions(CalibrationKey(norm, backend, two_speaker), self._transform(options.get("transform")))

    def _norm(self, norm: Norm | None, two_speaker: bool) -> Norm:
        if norm is None:
            # A call has two handsets, and the paper normalizes no two-speaker score.
            return "none" if two_speaker and self.recipe.norm == "h" else self.recipe.norm
        if norm not in get_args(Norm):
            raise SamevoiceError(f"the norm must be one of {', '.join(get_args(Norm))}, not {norm!r}")
        if norm != "none" and not self.branches[0].cohort:
            raise SamevoiceError(f"{self.name}: has no cohort for the norm {norm!r}; train it with --cohort")
        if norm == "h" and not self.handsets:
            raise SamevoiceError(f"{self.name}: H-Norm needs a cohort with handset labels; add utt2handset, or use z")
        return norm

    def _backend(self, backend: str | None) -> str | None:
        choices = {choice for branch in self.branches for choice in branch.scorer.backends}
        if backend is not None and backend not in choices:
            cure = f"choose {' or '.join(sorted(choices))}" if choices else "it has just one way to score"
            raise SamevoiceError(f"{self.name}: has no back end {backend!r}; {cure}")
        return None if all(branch.scorer.is_default(backend) for branch in self.branches) else backend

    def _transform(self, name: str | None) -> str:
        if name not in (None, "none", "auto", *self.transforms):
            known = ", ".join(["none", "auto", *self.transforms])
            raise SamevoiceError(f"{self.name}: has no transform {name!r}; choose from {known}, or run adapt")
        return name or self.recipe.transform


def no_background(dims: int) -> tuple[Gmm, Transform]:
    """What stands in for the background and its reference in a system that takes no transforms."""
    return Gmm([1], np.zeros((1, dims)), np.ones((1, dims))), Transform.identity(dims)


def hash_of(settings: object, arrays: Arrays) -> str:
    digest = hashlib.sha256(msgspec.json.encode(settings, order="sorted", enc_hook=str))
    for name, array in sorted(arrays.items()):
        digest.update(name.encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
