"""Scoring a recording in which the target may be one of two people."""

import numpy as np

from samevoice import detection
from samevoice.arrays import Floats
from samevoice.features import Speech
from samevoice.pipeline import cancellation
from samevoice.pipeline.scoring.candidates import Panel, Scored

_CLUSTERED_FRAMES = 10
_FEWEST_FRAMES = 150
_STEPS_IN_A_WINDOW = 10
_WINDOWS_AT_ONCE = 500


def score(panel: Panel, speech: Speech) -> Scored:
    """-> (voiceprints,), by the recipe's method"""
    method = _best_side if panel.parts.recipe.two_speaker == "clusters" else _upper_mean
    return panel.fuse(*method(panel, speech), len(speech.frames))


def _best_side(panel: Panel, speech: Speech) -> tuple[Floats, Floats]:
    """The whole competes with its two sides, since there may be only one person."""
    sounds = panel.parts.background.shortlist(speech.frames, 1)[:, 0]
    sides = detection.two_sources(speech.cepstra, sounds, _CLUSTERED_FRAMES)
    rows = [panel.observe(speech.frames)]
    for frames in (speech.frames[sides], speech.frames[~sides]):
        if len(frames) >= _FEWEST_FRAMES:
            # Each side has a channel of its own.
            frames -= frames.mean(axis=0) * panel.parts.front_end.centered_columns
            rows.append(panel.observe(frames))
    best = panel.score(np.concatenate(rows)).best()
    return best.terms, best.qualities


def _upper_mean(panel: Panel, speech: Speech) -> tuple[Floats, Floats]:
    """The upper mean of a bimodal fit to the scores of short windows."""
    step = max(panel.parts.recipe.two_speaker_window // _STEPS_IN_A_WINDOW, 1)
    steps = panel.parts.recipe.two_speaker_window // step
    overlap, stride = (steps - 1) * step, _WINDOWS_AT_ONCE * step
    runs = []
    for first in range(0, max(len(speech.frames) - overlap, 1), stride):
        cancellation.check()
        evidence = panel.observe(speech.frames[first : first + stride + overlap], step)
        runs.append(panel.score(detection.window_sums(evidence, steps)))
    _, terms, _, qualities = Scored.join(runs)
    return detection.upper_mean(terms.reshape(len(terms), -1)).reshape(terms.shape[1:]), qualities.mean(axis=0)
