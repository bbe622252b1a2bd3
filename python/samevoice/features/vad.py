"""Silence removal by the energy histogram. csrc/features/silence.h has the rules and their reasons."""

import numpy as np
from numpy.typing import NDArray

from samevoice import _core
from samevoice.arrays import Flags, Floats, as_array

DIGITAL_SILENCE = _core.DIGITAL_SILENCE
"""The log energy of padding and dropouts is under this."""


def speech_threshold(log_energy: Floats) -> float:
    """The log energy that parts speech from silence, whatever the gain."""
    return _core.speech_threshold(as_array(log_energy, np.float32, (None,), "log_energy"))


def with_pauses(speech: Flags, positions: NDArray[np.int64]) -> Flags:
    """Mark the speech and the short pauses within it. `positions` gives each frame's place in the recording."""
    return _core.with_pauses(speech, positions)


def varies_like_speech(cepstra: Floats, log_energy: Floats, num_filters: int) -> bool:
    """Whether these frames, those above the threshold, are speech and not hiss, hum or tones."""
    return _core.varies_like_speech(cepstra, log_energy, num_filters)
