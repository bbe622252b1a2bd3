"""Scoring a recording in which the target may be one of two people."""

from collections.abc import Callable

import numpy as np

from samevoice import detection
from samevoice.arrays import Floats
from samevoice.features import Speech
from samevoice.pipeline import cancellation
from samevoice.pipeline.scoring import voices
from samevoice.pipeline.scoring.candidates import Candidates, TrialScores

_FEWEST_FRAMES = 150
_STEPS_IN_A_WINDOW = 10
_WINDOWS_AT_ONCE = 500


def score(candidates: Candidates, speech: Speech, transform: Callable[[Floats], Floats]) -> TrialScores:
    """-> (voiceprints,), by the recipe's method. The speech's frames have been through `transform`."""
    if candidates.model.recipe.two_speaker == "bimodal":
        return candidates.fuse(*_upper_mean(candidates, speech), len(speech.frames))
    best = _best_side(candidates, speech, transform)._replace(comparisons=np.ones(len(candidates), np.int32))
    # The calibrations of other scorers were fitted to the length of the whole.
    return (
        best if candidates.model.separator else candidates.fuse(best.branch_scores, best.qualities, len(speech.frames))
    )


def _best_side(candidates: Candidates, speech: Speech, transform: Callable[[Floats], Floats]) -> TrialScores:
    """The whole competes with its two sides, since there may be only one person."""
    model = candidates.model
    if model.separator:
        windows = candidates.accumulate(speech.frames, candidates.window_frames)
        sides = voices.two_voices(model.separator, windows[:, 1:])
        sides = np.repeat(sides, candidates.window_frames)[: len(speech.frames)]
        # The running mean mixed the two channels around each turn, so it is taken anew for each side.
        parts = [part for part in (speech.cepstra[sides], speech.cepstra[~sides]) if len(part)]
        parts = [transform(model.front_ends.complete(part, np.ones(len(part), np.bool_))) for part in parts]
        rows = np.vstack([windows.sum(axis=0), *map(candidates.accumulate, parts)])
    else:
        sides = voices.two_sources(model, speech)
        parts = [part for part in (speech.frames[sides], speech.frames[~sides]) if len(part)]
        # Each side has a channel of its own.
        parts = [speech.frames, *(part - part.mean(axis=0) * model.front_ends.centered_columns for part in parts)]
        rows = np.concatenate([candidates.accumulate(part) for part in parts])
    return candidates.score(rows[rows[:, 0] >= min(_FEWEST_FRAMES, rows[0, 0])]).best()


def _upper_mean(candidates: Candidates, speech: Speech) -> tuple[Floats, Floats]:
    """The upper mean of a bimodal fit to the scores of short windows."""
    window = candidates.model.recipe.two_speaker_window
    step = candidates.window_frames if candidates.model.separator else max(window // _STEPS_IN_A_WINDOW, 1)
    steps = max(window // step, 1)
    overlap, stride = (steps - 1) * step, _WINDOWS_AT_ONCE * step
    runs = []
    for first in range(0, max(len(speech.frames) - overlap, 1), stride):
        cancellation.check()
        rows = candidates.accumulate(speech.frames[first : first + stride + overlap], step)
        runs.append(candidates.score(detection.window_sums(rows, steps)))
    _, scores, _, qualities, *_ = TrialScores.join(runs)
    return detection.upper_mean(scores.reshape(len(scores), -1)).reshape(scores.shape[1:]), qualities.mean(axis=0)
