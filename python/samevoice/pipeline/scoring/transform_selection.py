"""Applying a system's fMLLR transforms to test speech, and choosing among them.

A full transform raises the likelihood of any speech by several nats a frame, just by removing correlations that
diagonal Gaussians miss. So it is not held against the identity, but against the same fit to normal speech.
"""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np

from samevoice import fmllr
from samevoice.arrays import Doubles, Floats
from samevoice.errors import SamevoiceError
from samevoice.gmm import Gmm
from samevoice.pipeline.model.system_model import Adaptation, Parts

if TYPE_CHECKING:
    from samevoice.pipeline.jobs.feature_store import Corpus

_JUDGED_FRAMES = 3000
"""Of each piece. More would not change the choice."""
_FITTED_FRAMES = 100_000
_HEAD_START = 0.4
"""As a share of a transform's lead on its own kind of speech. Missing it costs more errors than using it in vain."""


@dataclass(frozen=True)
class TransformChoice:
    """For "auto", the transform that beats its rival by most on all speech so far, if any does."""

    parts: Parts
    option: str
    leads: tuple[float, ...] = ()
    """Each transform's log-likelihood less its rival's, Jacobians included."""

    @property
    def name(self) -> str:
        if self.option != "auto":
            return self.option
        leads = (0, *self.leads)
        return ["none", *self.parts.transforms][leads.index(max(leads))]

    def hearing(self, frames: Floats) -> Self:
        """The choice after these frames too."""
        if self.option != "auto" or not self.parts.transforms:
            return self
        leads = [len(frames) * _lead(self.parts.background, each, frames) for each in self.parts.transforms.values()]
        earlier = self.leads or [0] * len(leads)
        return type(self)(self.parts, self.option, tuple(map(sum, zip(earlier, leads, strict=True))))

    def apply(self, frames: Floats) -> Floats:
        return frames if self.name == "none" else self.parts.transforms[self.name].transform(frames)


def fit_usual_speech(model: Gmm, speech: "Corpus", kind: fmllr.Kind = "full") -> fmllr.Transform:
    """A rival for other transforms. Speech that cannot support one gives the identity."""
    try:
        return fmllr.estimate(model, speech.derive(step=-(-speech.num_frames // _FITTED_FRAMES)), kind=kind)
    except SamevoiceError:
        return fmllr.Transform.identity(model.dims)


def with_head_start(adaptation: Adaptation, model: Gmm, speech: "Corpus") -> Adaptation:
    """`speech` is what the transform was estimated from."""
    leads = list(speech.map(partial(map, partial(_lead, model, adaptation))))
    return adaptation._replace(head_start=_HEAD_START * max(sum(leads) / len(leads), 0))


def dynamics(frames: Floats) -> Doubles:
    """-> (2 · dims + 1,): the log power of each feature and of its change from frame to frame, then 1."""
    changes = np.diff(frames, axis=0, prepend=frames[:1])
    powers = [np.square(each).mean(axis=0, dtype=np.float64) for each in (frames, changes)]
    return np.append(np.log(np.concatenate(powers) + 1e-9), 1)


def _lead(model: Gmm, adaptation: Adaptation, frames: Floats) -> float:
    if adaptation.cue is not None:
        return float(dynamics(frames) @ adaptation.cue)
    judged = frames[:: -(-len(frames) // _JUDGED_FRAMES)]
    own, rival = (
        float(model.log_likelihood(transform(judged)).mean()) + transform.log_jacobian
        for transform in (adaptation.transform, adaptation.rival)
    )
    return own - rival + adaptation.head_start
