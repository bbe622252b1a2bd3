"""Channel compensation. A linear channel adds a constant to the cepstra, and each of these removes it.

All take and return (frames, dims).
"""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from samevoice import _core
from samevoice.arrays import Floats, as_array, as_count, as_finite, as_finite_frames, as_frames
from samevoice.errors import require_range


def sliding_cms(frames: ArrayLike, window: int = 500, *, normalize_variance: bool = False) -> Floats:
    """The box-car filter: subtract the mean of the `window` frames around each frame.

    Frames near the ends take the nearest whole window. The cost does not depend on the window.
    """
    window = as_count("window", window)
    return _core.sliding_mean(as_frames(frames), window, normalize_variance)


def cms(frames: ArrayLike, *, speech: ArrayLike | None = None, normalize_variance: bool = False) -> Floats:
    """Subtract the mean of the whole recording, or of the frames that the flags in `speech` mark."""
    frames = as_frames(frames)
    counted = np.ones(len(frames), np.bool_) if speech is None else as_array(speech, np.bool_, (len(frames),), "speech")
    return _core.recording_mean(frames, counted, normalize_variance)


def rasta(frames: ArrayLike, pole: float = 0.98) -> Floats:
    """The RASTA band-pass filter, without its delay of two frames. It starts at rest, so it has to settle."""
    require_range("pole", pole, 0, 0.999)
    return _core.filter(as_finite_frames(frames), np.array([[-0.2, -0.1, 0, 0.1, 0.2]], np.float32), pole)


def fir(frames: ArrayLike, taps: ArrayLike) -> Floats:
    """Weigh the frames around each one: frame t becomes Σ_j taps[j] · frames[t + j - len(taps) // 2].

    Past the ends, the first and last frames repeat.
    """
    return _core.filter(as_finite_frames(frames), as_finite(taps, np.float32, (None,), "taps")[None], 0)


def warp(frames: ArrayLike, window: int = 300) -> Floats:
    """Feature warping: replace each value by the normal quantile of its rank in a sliding window."""
    window = as_count("window", window)
    frames = as_finite_frames(frames)
    return _core.warp(frames, _quantiles(min(window, len(frames))))


@lru_cache(maxsize=64)
def _quantiles(window: int) -> Floats:
    """For (rank - ½) / window, with ranks in steps of a half, since ties share theirs."""
    from statistics import NormalDist  # Far quicker to import than SciPy.

    quantile = NormalDist().inv_cdf
    return np.array([quantile(step / (2 * window)) for step in range(1, 2 * window)], np.float32)
