"""Calibrates a system on one data set, with speaker labels or without. Its voiceprints stay valid."""

import dataclasses
from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import msgspec
import numpy as np

from samevoice import metrics
from samevoice.arrays import Flags, Indices
from samevoice.backend import Calibration, CohortLabels
from samevoice.errors import SamevoiceError, naming
from samevoice.io.datasets.dataset import Dataset
from samevoice.pipeline.jobs.job import Job
from samevoice.pipeline.model.recipe import CohortSettings
from samevoice.pipeline.model.system_model import CalibrationKey, SystemModel
from samevoice.pipeline.options import MethodOptions
from samevoice.pipeline.scorers.interface import Cohort
from samevoice.pipeline.scorers.onnx import OnnxScorer
from samevoice.pipeline.scorers.stored import StoredScorer
from samevoice.pipeline.scoring.candidates import TrialScores
from samevoice.pipeline.scoring.decision import DEFAULT_FALSE_ACCEPT, DecisionRule
from samevoice.pipeline.training.calibrate import (
    NOTE,
    doubt_about_labels,
    with_calibrations,
    without_self_normalization,
)
from samevoice.pipeline.training.recordings import Person, Recordings

_FOLDS = 6
FEWEST_FOR_COHORT = 80
"""People. The mean and cohort of fewer cost more errors than they save. Without labels only those who recur count,
as the others are often stray recordings of theirs."""
_NEAREST_SHARE = 0.3
_OWN_ENTRIES = 3
"""Those who will be enrolled may well be in this cohort, and more than once if the clustering split them."""
_MOST_STRANGERS = 100_000
_TWO_SPEAKER_TRIES = 3
"""Both sides, and the whole."""


class _Trials(NamedTuple):
    scores: TrialScores
    is_target: Flags
    groups: Indices
    folds: Indices
    """(trials, 2): of the enrolled person, and of the one under test."""


def self_calibrate(model: SystemModel, options: MethodOptions, data: Dataset, job: Job) -> SystemModel:
    scoring, plain = model.scoring_options(options), without_self_normalization(model)
    recordings = Recordings(model, scoring, data, job)
    people = recordings.people(plain, plain.scoring_options(options).key)
    people.sort(key=lambda person: person.recurs)  # So that every fold has its share of targets.
    before = _trials(model, scoring.key, recordings, people, adapt=False)
    possible = _adapted(plain, recordings, people)
    is_enough = sum(recordings.is_labelled or each.recurs for each in people) >= FEWEST_FOR_COHORT
    fitted = possible if is_enough else None
    key = (fitted or plain).scoring_options(options).key
    after = before if (fitted or plain) is model else _trials(plain, key, recordings, people, adapt=bool(fitted))
    if recordings.is_labelled and (doubt := doubt_about_labels(after.scores, after.is_target)):
        raise SamevoiceError(f"{data.name}: {doubt}{recordings.advice}")

    held_out = np.empty(len(after.is_target), np.bool_)
    with naming(data.name):
        calibration = _fit(after, np.ones_like(held_out), recordings.is_labelled)
        for fold in range(_FOLDS):
            others, own = (
                _fit(after, (after.folds != fold).all(axis=1), recordings.is_labelled),
                after.folds[:, 0] == fold,
            )
            held_out[own] = DecisionRule({}).decide(others, after.scores.pick(own)).accepted
    earlier = DecisionRule({}).decide(model.calibration_for(scoring.key), before.scores)
    report = [
        *_what_was_used(recordings, people, after),
        f"Fitted {'the mean, the cohort, ' * bool(fitted)}the likelihood ratios and the thresholds."
        + f" A mean and a cohort need {FEWEST_FOR_COHORT} people who recur." * (fitted is not possible),
        f"Before: {_error_rates(before, None if earlier.passes is None else earlier.accepted)}.",
        f"After, cross-validated: {_error_rates(after, held_out)}.",
    ]
    calibrations = {key: calibration}
    if model.recipe.two_speaker == "clusters":
        calibrations[key._replace(two_speaker=True)] = calibration.for_best_of(_TWO_SPEAKER_TRIES)
    speakers = {each.speaker for each in recordings.utterances if recordings.is_labelled}
    return with_calibrations(fitted or plain, calibrations, speakers, report)


def _adapted(model: SystemModel, recordings: Recordings, people: Sequence[Person]) -> SystemModel | None:
    """With the mean of these people, and with them as its cohort. None unless its vectors come from elsewhere.

    A cohort that the system was built with stays: adding to one let more strangers in.
    """
    branch, *others = model.branches
    has_cohort = branch.cohort and not branch.cohort.labels.speakers[0].startswith(NOTE)
    if others or has_cohort or not isinstance(branch.scorer, OnnxScorer | StoredScorer):
        return None
    scorer = branch.scorer.centered(rows := recordings.statistics(people))
    labels = CohortLabels([f"{NOTE}{index}" for index in range(len(people))])
    cohort = Cohort(scorer.embeddings(rows).vectors, np.ones(len(people), np.int64), labels)
    settings = CohortSettings(nearest=round(_NEAREST_SHARE * len(people)), left_out=_OWN_ENTRIES)
    recipe = msgspec.structs.replace(model.recipe, norm="as", cohort=settings)
    branches = (dataclasses.replace(branch, scorer=scorer, cohort=cohort),)
    return dataclasses.replace(model, recipe=recipe, branches=branches, calibrations={})


def _trials(
    model: SystemModel, key: CalibrationKey, recordings: Recordings, people: Sequence[Person], adapt: bool
) -> _Trials:
    """With `adapt`, each trial is scored by a mean and a cohort that know neither of its people."""
    enrollments, tests = ([pool for each in people for pool in getattr(each, side)] for side in Person._fields[1:3])
    enrolled = np.repeat(np.arange(len(people)), [len(each.enrollments) for each in people])
    tested = np.repeat(np.arange(len(people)), [len(each.tests) for each in people])
    groups, recurs = (
        np.unique([each.group for each in people], return_inverse=True)[1],
        np.array([each.recurs for each in people]),
    )
    is_same = tested[:, None] == enrolled
    strangers = ~is_same & (groups[tested, None] == groups[enrolled])
    strangers &= np.random.default_rng(0).random(strangers.shape) * strangers.sum() < _MOST_STRANGERS
    rows, columns = np.nonzero(strangers | (is_same & recurs[enrolled]))
    folds = (np.column_stack([enrolled[columns], tested[rows]]) % _FOLDS).astype(np.int32)
    labels = is_same[rows, columns], groups[enrolled[columns]].astype(np.int32), folds
    if not adapt:
        scores = recordings.score(model, key, enrollments, tests).pick(rows, columns)
        return _Trials(scores, *labels)
    runs, order = [], []
    for pair in combinations_with_replacement(range(_FOLDS), 2):
        own = np.flatnonzero((np.sort(folds) == pair).all(axis=1))
        fitted = _adapted(model, recordings, [each for at, each in enumerate(people) if at % _FOLDS not in pair])
        (models, column), (heard, row) = (np.unique(side[own], return_inverse=True) for side in (columns, rows))
        assert fitted
        scores = recordings.score(fitted, key, [enrollments[at] for at in models], [tests[at] for at in heard])
        runs.append(scores.pick(row, column))
        order += own.tolist()
    return _Trials(TrialScores.join(runs).pick(np.argsort(order)), *labels)


def _fit(trials: _Trials, used: Flags, is_labelled: bool) -> Calibration:
    scores, seconds, qualities = trials.scores.pick(used).calibration_inputs
    calibration = Calibration.train(scores, trials.is_target[used], seconds, qualities)
    inputs = trials.scores.pick(strangers := used & ~trials.is_target).calibration_inputs
    return calibration.with_normal_tail(*inputs, groups=trials.groups[strangers], are_certain=is_labelled)


def _what_was_used(recordings: Recordings, people: Sequence[Person], trials: _Trials) -> list[str]:
    unfit = f", and left out {recordings.unfit:,} as too short or too flawed" * bool(recordings.unfit)
    source = "by their labels" if recordings.is_labelled else "by clustering the voices"
    return [
        f"Used {len(recordings.utterances):,} recordings from {recordings.given:,} given{unfit}.",
        f"Found {len(people):,} people {source}, of whom {sum(each.recurs for each in people):,} recur."
        + " Without labels, the error rates below are estimates." * (not recordings.is_labelled),
        f"Made {trials.is_target.sum():,} target and {(~trials.is_target).sum():,} non-target trials.",
    ]


def _error_rates(trials: _Trials, accepted: Flags | None) -> str:
    eer = f"EER {metrics.eer(trials.scores.scores, trials.is_target):.1%}"
    if accepted is None:
        return f"{eer}, and no decisions"
    strangers, targets = accepted[~trials.is_target].mean(), accepted[trials.is_target].mean()
    setting = f"the {DEFAULT_FALSE_ACCEPT:.0%} false-accept setting"
    return f"{eer}; {setting} accepts {strangers:.1%} of strangers and {targets:.1%} of targets"
