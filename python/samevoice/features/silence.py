"""Silence removal by the energy histogram. Energies are natural logarithms: 1 is 4.3 dB."""

import numpy as np
from numpy.typing import NDArray

from samevoice.arrays import Flags, Floats

DIGITAL_SILENCE = -15.0
"""Just above the floor of the log energy. Such frames are padding or dropouts, and say nothing of the channel."""
LONGEST_PAUSE = 60
"""Frames. A shorter gap is a pause within speech; a longer one is cut out."""
FEWEST_SPEECH_FRAMES = 20


def speech_threshold(log_energy: Floats) -> float:
    """The energy that parts speech from silence. It moves with the gain.

    The histogram covers only the stretches around loud frames, so silence before, after and between them,
    however long, does not move it.
    """
    peak = np.sort(log_energy)[-min(10, len(log_energy))]  # Not the very loudest, which may be a click.
    audible = log_energy > DIGITAL_SILENCE
    if not audible.any():
        return np.inf
    floor = _quantiles(log_energy[audible], 0.05)[0]
    loud = log_energy >= min(peak, max(peak - 5, (floor + peak) / 2))
    stretches = with_pauses(loud, np.arange(len(loud)), 2 * LONGEST_PAUSE) & audible
    low, high = _quantiles(log_energy[stretches], 0.05, 0.95)
    return float(max(low + 0.25 * (high - low), high - 8))


def with_pauses(speech: Flags, positions: NDArray[np.int64], longest: int = LONGEST_PAUSE) -> Flags:
    """Mark the speech and the short pauses within it. `positions` gives each frame's place in the recording."""
    far = np.iinfo(np.int64).max // 4
    before = np.maximum.accumulate(np.where(speech, positions, -far))
    after = np.minimum.accumulate(np.where(speech, positions, far)[::-1])[::-1]
    return np.asarray(after - before <= longest)


def varies_like_speech(cepstra: Floats, log_energy: Floats, num_filters: int) -> bool:
    """Whether the frames above the threshold are speech, for a histogram always has a top half.

    Speech keeps changing in both level and spectral shape. Tones and hum hold their level while they sound,
    and noise holds its shape even when its level moves.
    """
    if len(log_energy) < FEWEST_SPEECH_FRAMES:
        return False
    # Averages of five frames hide the flutter of noise and the beat of two tones, but not a syllable.
    tracks = np.column_stack([log_energy, cepstra[:, 1:7]])[: len(log_energy) // 5 * 5]
    low, high = _quantiles(tracks.reshape(-1, 5, tracks.shape[1]).mean(axis=1), 0.25, 0.75)
    level_spread, shape_spread = high[0] - low[0], np.linalg.norm(high[1:] - low[1:]) / np.sqrt(num_filters)
    # Keypad tones differ from one another, but each is steady.
    level_change = _quantiles(abs(np.diff(log_energy)), 0.5)[0]
    return bool(level_spread > 0.45 and shape_spread > 0.45 and level_change > 0.03)


def _quantiles(values: Floats, *shares: float) -> Floats:
    """Along the first axis. `numpy.quantile` takes longer than all else that is done to a short clip."""
    return np.sort(values, axis=0)[[round(share * (len(values) - 1)) for share in shares]]
