"""Simulated speaking rates."""

from typing import NamedTuple

import numpy as np

from papers.experiments.corpus import RATE
from samevoice import augment
from samevoice.arrays import Floats


class Style(NamedTuple):
    """A way of speaking, as factors on the duration and on every frequency."""

    duration: float
    frequency: float = 1

    def __call__(self, samples: Floats) -> Floats:
        shifted = augment.speed(samples, self.frequency)
        return augment.tempo(shifted, RATE, 1 / (self.duration * self.frequency))


# The paper blames a changed spectrum, which stretching does not bring. Lower frequencies stand in for it.
SLOWER, SLOWEST = Style(1.5, 0.95), Style(2, 0.91)


def draw_slow(rng: np.random.Generator) -> Style:
    """As in the paper, slow speech has no one rate: each recording is somewhere from SLOWER to SLOWEST."""
    return Style(*np.add(SLOWER, rng.random() * np.subtract(SLOWEST, SLOWER)))
