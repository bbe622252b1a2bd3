"""The pitch of each frame, from the comb of harmonics in its spectrum.

No channel moves it, and it is found even where a telephone line has cut off the fundamental. Each frame is judged
alone, so the odd one is an octave off.
"""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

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
    if len(samples) < framing.frame_samples:
        return np.empty((0, COLUMNS), np.float32)
    frames = sliding_window_view(samples, framing.frame_samples)[:: framing.shift_samples]
    spectra = np.ascontiguousarray(frames) @ _fourier_basis(framing.frame_samples, framing.sample_rate)
    # The root of the magnitude keeps one strong formant from outvoting the other harmonics.
    levels = np.sqrt(abs(spectra.view(np.complex64)))
    fits = levels @ _combs()
    clarity = fits.max(axis=1) / (levels.mean(axis=1) + 1e-9)
    return np.stack([np.log(_CANDIDATES_HZ / _USUAL_HZ)[fits.argmax(axis=1)], clarity], axis=1, dtype=np.float32)


@lru_cache(maxsize=8)
def _fourier_basis(size: int, rate: int) -> Floats:
    """(size, 2 · frequencies), windowed, with real and imaginary parts side by side. So few beat an FFT."""
    waves = np.exp(2j * np.pi / rate * np.outer(np.arange(size), _HARMONICS_HZ)) * np.hanning(size + 2)[1:-1, None]
    return np.asarray(waves - waves.mean(axis=0), np.complex64).view(np.float32)  # Blind to a constant offset.


@lru_cache(maxsize=1)
def _combs() -> Floats:
    """(frequencies, candidates): each peaks at its harmonics, and ignores any smooth envelope."""
    taper = np.cos(np.pi / 2 * _HARMONICS_HZ / 1500)
    combs = np.cos(2 * np.pi * _HARMONICS_HZ[:, None] / _CANDIDATES_HZ) * taper[:, None]
    smooth = np.linalg.qr(np.vander(np.linspace(-1, 1, len(combs)), _ENVELOPE_TERMS)).Q
    combs -= smooth @ (smooth.T @ combs)
    return np.asarray(combs / np.linalg.norm(combs, axis=0) / np.sqrt(len(combs)), np.float32)
