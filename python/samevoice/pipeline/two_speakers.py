"""Scoring a recording in which the target may be one of two people."""

import numpy as np

from samevoice import detection
from samevoice.features import Speech
from samevoice.pipeline import cancellation
from samevoice.pipeline.panel import Panel, Scored

_STEPS_IN_A_WINDOW = 10
_WINDOWS_AT_ONCE = 500


def score(panel: Panel, speech: Speech) -> Scored:
    """-> (voiceprints,): the upper mean of a bimodal fit to the scores of short windows."""
    step = max(panel.parts.recipe.two_speaker_window // _STEPS_IN_A_WINDOW, 1)
    steps = panel.parts.recipe.two_speaker_window // step
    overlap, stride = (steps - 1) * step, _WINDOWS_AT_ONCE * step
    runs = []
    for first in range(0, max(len(speech.frames) - overlap, 1), stride):
        cancellation.check()
        evidence = panel.observe(speech.frames[first : first + stride + overlap], step)
        runs.append(panel.score(detection.window_sums(evidence, steps)).terms)
    terms = np.concatenate(runs)
    upper = detection.upper_mean(terms.reshape(len(terms), -1)).reshape(terms.shape[1:])
    return panel.fuse(upper, np.array(len(speech.frames) * panel.parts.front_end.frame_seconds, np.float32))
