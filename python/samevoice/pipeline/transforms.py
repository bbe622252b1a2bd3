"""Applying a system's fMLLR transforms to test speech, and choosing among them."""

from dataclasses import dataclass
from typing import Self

from samevoice.arrays import Floats
from samevoice.pipeline.parts import Parts

_JUDGED_FRAMES = 3000
"""Of each piece. More would not change the choice."""


@dataclass(frozen=True)
class TransformChoice:
    """For "auto", the transform under which all speech so far is likeliest, the identity included."""

    parts: Parts
    option: str
    log_likelihoods: tuple[float, ...] = ()

    @property
    def name(self) -> str:
        if self.option != "auto":
            return self.option
        totals = self.log_likelihoods or (0,)
        return ["none", *self.parts.transforms][totals.index(max(totals))]

    def hearing(self, frames: Floats) -> Self:
        """The choice after these frames too."""
        if self.option != "auto" or not self.parts.transforms:
            return self
        judged, model = frames[:: -(-len(frames) // _JUDGED_FRAMES)], self.parts.background
        means = [model.log_likelihood(judged).mean()] + [
            model.log_likelihood(transform(judged)).mean() + transform.log_jacobian
            for transform in self.parts.transforms.values()
        ]
        before = self.log_likelihoods or (0.0,) * len(means)
        totals = tuple(total + len(frames) * float(mean) for total, mean in zip(before, means, strict=True))
        return type(self)(self.parts, self.option, totals)

    def apply(self, frames: Floats) -> Floats:
        return frames if self.name == "none" else self.parts.transforms[self.name](frames)
