"""Voice activity detection (VAD): the papers' energy rule, and a trained detector that also drops other sounds.

csrc/features/silence.h has the energy rule and its reasons.
"""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from samevoice import _core
from samevoice.arrays import Flags, Floats, as_array
from samevoice.features.fbank import fbank
from samevoice.features.mfcc import Mfcc
from samevoice.network import Network

DIGITAL_SILENCE = _core.DIGITAL_SILENCE
"""The log energy of padding and dropouts is under this."""
WEIGHTS = Path(__file__).with_name("detector.npz")
BANDS = 32
_CONFIDENT_ODDS, _CONFIDENT_FRAMES = 2.0, 6


def speech_threshold(log_energy: Floats) -> float:
    """The log energy that parts speech from silence, whatever the gain."""
    return _core.speech_threshold(as_array(log_energy, np.float32, (None,), "log_energy"))


def with_pauses(speech: Flags, positions: NDArray[np.int64]) -> Flags:
    """Mark the speech and the short pauses within it. `positions` gives each frame's place in the recording."""
    return _core.with_pauses(speech, positions)


def varies_like_speech(cepstra: Floats, log_energy: Floats, num_filters: int) -> bool:
    """Whether these frames, those above the threshold, are speech and not hiss, hum or tones."""
    return _core.varies_like_speech(cepstra, log_energy, num_filters)


def confident_runs(odds: Floats) -> Flags:
    """Mark each run of frames that are likelier speech than not, if the detector is sure of some of it."""
    likely = odds > 0
    runs = np.cumsum(~likely)
    return np.asarray(likely & (np.bincount(runs, odds > _CONFIDENT_ODDS)[runs] >= _CONFIDENT_FRAMES))


def detector_analysis(rate: int, frame_ms: float) -> Mfcc:
    """The detector hears the telephone band alone, and so treats every sample rate alike."""
    return Mfcc(
        sample_rate=rate, frame_ms=frame_ms, num_filters=BANDS, low_hz=60, high_hz=3800, preemphasis=0, taper="hann"
    )


class Detector:
    """Takes audio in blocks, and gives each frame's log odds of being speech."""

    def __init__(self, rate: int, frame_ms: float) -> None:
        self._analysis, self._bands = detector_analysis(rate, frame_ms), np.empty((0, BANDS), np.float32)
        self._network, self._head = _trained()
        self.reach = self._network.reach + _core.LEVEL_REACH + self._network.stride

    def push(self, samples: Floats) -> Floats:
        """Return the odds of these samples' frames, after those of the last earlier ones, which they have revised."""
        stride, earlier = self._network.stride, len(self._bands)
        bands = np.concatenate([self._bands, fbank(samples, self._analysis)])
        odds = self._network(_core.relate_to_level(bands)) @ self._head[:-1] + self._head[-1]
        self._bands = bands[max(len(bands) - 2 * self.reach, 0) // stride * stride :].copy()
        frames = np.arange(max(earlier - self.reach, 0), len(bands))
        return np.asarray(np.interp(frames, stride * np.arange(len(odds)), odds), np.float32)


@cache
def _trained() -> tuple[Network, Floats]:
    with np.load(WEIGHTS) as arrays:
        return Network.from_arrays(arrays), arrays["head"]
