"""All that a trained system consists of. `System` puts the user's operations on top."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, get_args

import msgspec
import numpy as np

from samevoice.arrays import Doubles
from samevoice.backend import Calibration
from samevoice.backend.normalization import Norm
from samevoice.errors import SamevoiceError
from samevoice.features import FrontEnd
from samevoice.fmllr import Transform
from samevoice.gmm import Gmm
from samevoice.pipeline.model.recipe import Recipe
from samevoice.pipeline.options import MethodOptions
from samevoice.pipeline.scorers import Cohort, Scorer


class Branch(NamedTuple):
    scorer: Scorer
    cohort: Cohort | None


class Adaptation(NamedTuple):
    transform: Transform
    rival: Transform
    """The same kind of fit to normal speech, which the transform has to beat to be chosen."""
    head_start: float = 0.0
    """What the transform is credited with in that contest, for each frame."""
    cue: Doubles | None = None
    """Weights on `transforms.dynamics`, trained to tell this kind of speech. They take the contest's place."""


class Task(NamedTuple):
    """The options that change the scale of the scores. A calibration holds for one task."""

    norm: Norm
    backend: str | None
    two_speaker: bool


class Method(NamedTuple):
    task: Task
    transform: str


@dataclass(frozen=True, eq=False)
class Parts:
    name: str
    recipe: Recipe
    fingerprint: str
    branches: tuple[Branch, ...]
    background: Gmm
    """A mixture on the plain features, against which transforms are estimated and chosen."""
    usual_fit: Transform
    """The full fMLLR transform of the training speech: the rival of those that come without one."""
    handsets: Mapping[str, Gmm] = field(default_factory=dict)
    """The handset classifier: one mixture for each label."""
    transforms: Mapping[str, Adaptation] = field(default_factory=dict)
    calibrations: Mapping[Task, Calibration] = field(default_factory=dict)
    speakers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Whose speech went in, by role, so that a test on them can be pointed out."""
    notes: tuple[str, ...] = ()
    """What training left out for want of data."""

    @property
    def front_end(self) -> FrontEnd:
        return self.recipe.front_end

    def method(self, options: MethodOptions, two_speaker: bool = False) -> Method:
        """Fill in the recipe's defaults, and refuse what this system cannot do."""
        return Method(
            Task(self._norm(options.get("norm"), two_speaker), self._backend(options.get("backend")), two_speaker),
            self._transform(options.get("transform")),
        )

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
            cure = f"choose {' or '.join(sorted(choices))}" if choices else "only i-vector systems have that option"
            raise SamevoiceError(f"{self.name}: has no back end {backend!r}; {cure}")
        return None if all(branch.scorer.is_default(backend) for branch in self.branches) else backend

    def _transform(self, name: str | None) -> str:
        if name not in (None, "none", "auto", *self.transforms):
            known = ", ".join(["none", "auto", *self.transforms])
            raise SamevoiceError(f"{self.name}: has no transform {name!r}; choose from {known}, or run adapt")
        return name or self.recipe.transform


def fingerprint(front_end: FrontEnd, scorers: list[Scorer]) -> str:
    """Covers just what a voiceprint's statistics depend on. It is saved, never computed again."""
    digest = hashlib.sha256(msgspec.json.encode(front_end))
    for scorer in scorers:
        for name, array in sorted(scorer.enrollment_arrays().items()):
            digest.update(name.encode() + np.asarray(array).tobytes())
    return digest.hexdigest()[:16]
