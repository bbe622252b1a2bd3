"""Top-N scoring of one recording against many speakers."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from samevoice import _core
from samevoice.arrays import Floats, as_count, as_frames
from samevoice.gmm.model import Gmm

LONGEST_STEP = 4096


class SpeakerBank:
    """Speakers adapted from one UBM, laid out to be scored together.

    The UBM picks `top` components for each frame, once for all speakers, and both sides of each
    log-likelihood ratio use those.
    """

    def __init__(self, ubm: Gmm, speakers: Iterable[Gmm], top: int = 5) -> None:
        top = as_count("top", top)
        self._dims, self._top = ubm.dims, min(top, ubm.num_components)
        self._kernel = _core.SpeakerBank(ubm._parameters, [speaker._parameters for speaker in speakers])

    def score(self, frames: ArrayLike) -> Floats:
        """(frames, dims) -> (speakers,): the mean ratio."""
        frames = as_frames(frames, self._dims)
        # Short sums in float32, added in float64.
        return np.asarray(self.sum_ratios(frames, 256).sum(axis=0, dtype=np.float64) / len(frames), np.float32)

    def sum_ratios(self, frames: ArrayLike, step: int = 1) -> Floats:
        """(frames, dims) -> (⌈frames / step⌉, speakers): the ratios, added over `step` frames."""
        step = as_count("step", step, 1, LONGEST_STEP)
        return self._kernel.sum_ratios(as_frames(frames, self._dims), self._top, step)
