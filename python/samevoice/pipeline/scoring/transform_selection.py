"""Applying a system's fMLLR transforms to test speech, and choosing among them.

A full transform raises the likelihood of any speech by several nats a frame, just by removing correlations that
diagonal Gaussians miss. So it is not held against the identity, but against the same fit to normal speech.
"""

from typing import NamedTuple

import numpy as np

from samevoice.arrays import Doubles, Floats
from samevoice.gmm import Gmm
from samevoice.pipeline.model.system_model import SelectableTransform, SystemModel

_JUDGED_FRAMES = 3000
"""Of each piece. More would not change the choice."""


class TransformSelector(NamedTuple):
    """The transform that `option` names or, for "auto", the one that leads on all speech so far, if any does."""

    model: SystemModel
    option: str
    leads: Doubles | float = 0

    @property
    def name(self) -> str:
        if self.option != "auto":
            return self.option
        return ["none", *self.model.transforms][int(np.append(0, self.leads).argmax())]

    def update(self, frames: Floats) -> TransformSelector:
        if self.option != "auto":
            return self
        own, background = frames[:, : self.model.front_end.dims], self.model.background
        leads = [
            selector_features(background, each, own) @ each.selector_weights for each in self.model.transforms.values()
        ]
        return self._replace(leads=self.leads + len(frames) * np.array(leads))

    def apply(self, frames: Floats) -> Floats:
        """Branches with a front end of their own keep their features."""
        if self.name == "none":
            return frames
        transform, reference, _ = self.model.transforms[self.name]
        if self.model.separator:
            # A network knows normal speech as it is, and not as diagonal Gaussians would have it.
            transform = transform.then(reference.inverse())
        return np.hstack([transform(frames[:, : transform.dims]), frames[:, transform.dims :]])


def selector_features(background: Gmm, selectable: SelectableTransform, frames: Floats) -> Doubles:
    """-> (2 · dims + 2,): the transform's lead over its reference in log-likelihood, Jacobians included; the log power
    of each feature and of its change from frame to frame; then 1."""
    judged = frames[:: -(-len(frames) // _JUDGED_FRAMES)]
    own, reference = (
        float(background.log_likelihood(transform(judged)).mean()) + transform.log_jacobian
        for transform in selectable[:2]
    )
    changes = np.diff(frames, axis=0, prepend=frames[:1])
    powers = [np.square(each).mean(axis=0, dtype=np.float64) for each in (frames, changes)]
    return np.concatenate([[own - reference], np.log(np.concatenate(powers) + 1e-9), [1]])
