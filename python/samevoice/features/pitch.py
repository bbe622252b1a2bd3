"""The pitch of each frame, from the comb of harmonics in its spectrum.

No channel moves it, and it is found even where a telephone line has cut off the fundamental. Each frame is judged
alone, so the odd one is an octave off.
"""

from functools import lru_cache

import numpy as np

from samevoice import _core
from samevoice.arrays import Floats
from samevoice.features.mfcc import Mfcc

COLUMNS = 2
_CANDIDATES_HZ = np.geomspace(65, 400, 96)
_USUAL_HZ = 150
_HARMONICS_HZ = np.arange(62.5, 1500, 31.25)
"""Where the spectrum is sampled. Higher harmonics blur as the pitch moves."""
_ENVELOPE_TERMS = 5


def pitch(samples: Floats, framing: Mfcc) -> Floats:
    """(samples,) -> (whole frames, 2): log(pitch / 150 Hz), and how clear the harmonics are (0 is not at all)."""
    return _plan(framing.frame_samples, framing.shift_samples, framing.sample_rate).measure(samples)


@lru_cache(maxsize=8)
def _plan(size: int, shift: int, rate: int) -> _core.PitchPlan:
    """So few frequencies are quicker to take one by one than by an FFT."""
    times = np.arange(size) - (size - 1) / 2
    waves = np.exp(2j * np.pi / rate * np.outer(times, _HARMONICS_HZ)) * np.hanning(size + 2)[1:-1, None]
    waves -= waves.mean(axis=0)  # Blind to a constant offset.
    waves[times == 0] /= 2  # The middle sample is its own mirror.
    half, combs = waves[times <= 0], np.pad(_combs(), ((0, -len(_HARMONICS_HZ) % 16), (0, 0)))
    cosines, sines = (np.ascontiguousarray(table, np.float32) for table in (half.real, half.imag))
    return _core.PitchPlan(size, shift, cosines, sines, combs, np.log(_CANDIDATES_HZ / _USUAL_HZ).tolist())


def _combs() -> Floats:
    """(frequencies, candidates): each peaks at its harmonics, and ignores any smooth envelope."""
    taper = np.cos(np.pi / 2 * _HARMONICS_HZ / 1500)
    combs = np.cos(2 * np.pi * _HARMONICS_HZ[:, None] / _CANDIDATES_HZ) * taper[:, None]
    smooth = np.linalg.qr(np.vander(np.linspace(-1, 1, len(combs)), _ENVELOPE_TERMS)).Q
    combs -= smooth @ (smooth.T @ combs)
    return np.asarray(combs / np.linalg.norm(combs, axis=0) / np.sqrt(len(combs)), np.float32)
