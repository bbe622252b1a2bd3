"""Scores development scenes by the library's own road, and fits a calibration to them."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from bundled.scenes import Scene
from samevoice import Audio, NoSpeechError, Voiceprint
from samevoice.backend import Calibration
from samevoice.pipeline.model.system_model import SystemModel
from samevoice.pipeline.scoring import recording
from samevoice.pipeline.scoring.candidates import Candidates, TrialScores
from samevoice.pipeline.scoring.decision import is_fit_to_calibrate
from samevoice.pipeline.scoring.enrollment import enroll_recording
from samevoice.pipeline.speech_reader import SpeechReader
from samevoice.pipeline.training import calibrate


class Accumulated(NamedTuple):
    """A scene, as far as no cohort has a part in it."""

    group: tuple[str, str]
    """Its corpus and its conditions."""
    voiceprints: list[Voiceprint]
    tests: list[list[recording.ChannelStatistics]]
    is_target: np.ndarray


class Trials(NamedTuple):
    scores: TrialScores
    is_target: np.ndarray
    groups: np.ndarray
    """A number for each trial's group: one corpus with one cohort."""

    @staticmethod
    def join(runs: Sequence[Trials]) -> Trials:
        scores, labels, groups = zip(*runs, strict=True)
        return Trials(TrialScores.join(scores), np.concatenate(labels), np.concatenate(groups))


def accumulate(model: SystemModel, scene: Scene) -> Accumulated | None:
    """Recordings without speech are left out. None if the system cannot take the scene's sample rate."""
    if (
        any(audio.rate < 2 * model.front_end.high_hz for audio in scene.tests + scene.enrollments)
        and not model.front_end.any_band
    ):
        return None

    def each[Outcome](read: Callable[[SpeechReader], Outcome], recordings: Sequence[Audio]) -> dict[int, Outcome]:
        outcomes = {}
        for index, audio in enumerate(recordings):
            try:
                outcomes[index] = read(SpeechReader([audio], model.front_ends))
            except NoSpeechError:
                continue
        return outcomes

    people = each(lambda reader: enroll_recording(model, reader)[0], scene.enrollments)
    candidates = Candidates(model, list(people.values()), model.scoring_options({}).key)
    tests = each(lambda reader: recording.accumulate(candidates, "none", [reader]), scene.tests)
    is_target = scene.is_target[np.ix_(list(tests), list(people))]
    return Accumulated((scene.corpus, scene.conditions), list(people.values()), list(tests.values()), is_target)


def score(model: SystemModel, scenes: Iterable[Accumulated]) -> Trials:
    runs, labels, groups = [], [], []
    for scene in scenes:
        candidates = Candidates(model, scene.voiceprints, model.scoring_options({}).key)
        runs += [found.scores for found in recording.match(candidates, scene.tests)]
        labels.append(scene.is_target.ravel())
        groups += [hash((scene.group[0], len(model.branches[0].cohort.lengths)))] * scene.is_target.size
    return Trials(TrialScores.join(runs), np.concatenate(labels), np.array(groups))


def fit(trials: Trials, worst: float) -> Calibration:
    """A false-accept rate that holds on average is no promise. So the thresholds are raised until, at the default
    rate, no group has more than the share `worst` of its strangers accepted."""
    calibration = calibrate.fit(trials.scores, trials.is_target)
    strangers = np.flatnonzero(~trials.is_target & is_fit_to_calibrate(trials.scores))
    groups = np.unique(trials.groups[strangers], return_inverse=True)[1]
    inputs = trials.scores.pick(strangers).calibration_inputs
    for margin in np.arange(0, 10, 0.05):
        raised = dataclasses.replace(calibration, thresholds=calibration.thresholds + margin)
        rates = np.bincount(groups, raised.accepts(*inputs, false_accept=0.01)) / np.bincount(groups)
        if rates.max() <= worst:
            break
    return raised
