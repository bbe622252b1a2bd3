"""Puts every trial of a set to a system, as `enroll` and `verify` would, and counts the errors."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

import samevoice as sv
from accuracy.sets import TrialSet
from papers.experiments.recordings import Excerpt
from papers.experiments.trials import is_trial
from samevoice.arrays import Doubles, Flags, Indices

FALSE_ACCEPT = 0.01
_MOST_PEOPLE = 50
"""In one call of `identify`, which takes no false-accept rate above a half."""


class Outcome(NamedTuple):
    """(trials,) each."""

    is_target: Flags
    sexes: np.ndarray
    scores: Doubles
    """NaN where the system refused either recording."""
    llrs: Doubles
    """NaN there too, and for a system that gives none."""
    accepted: Flags
    rejected: Flags
    """A trial with neither flag got "cannot tell", or was refused."""

    def of_sex(self, sex: str) -> Outcome:
        return Outcome(*(column[self.sexes == sex] for column in self))

    def among_targets(self, flags: Flags) -> float:
        return float(flags[self.is_target].mean())

    def among_impostors(self, flags: Flags) -> float:
        return float(flags[~self.is_target].mean())

    @property
    def refused(self) -> Flags:
        return np.isnan(self.scores)

    @property
    def eer(self) -> float:
        """A refused trial counts with the lowest score, so that refusing hard recordings gains nothing."""
        return sv.metrics.eer(np.where(self.refused, np.nanmin(self.scores) - 1, self.scores), self.is_target)


def pairs(trial_set: TrialSet) -> tuple[Indices, Indices]:
    """The position of each trial's enrollment, and of its test."""
    return np.nonzero([[is_trial(model, test) for test in trial_set.tests] for model in trial_set.enrollments])


def from_scores(trial_set: TrialSet, scores: Doubles) -> Outcome:
    """With a score for each of the `pairs`, and no decisions yet."""
    rows, columns = pairs(trial_set)
    claimed, speaking = (np.array([each.speaker for each in side]) for side in trial_set)
    sexes, count = np.array([each.sex or "" for each in trial_set.tests]), len(rows)
    is_target = claimed[rows] == speaking[columns]
    return Outcome(is_target, sexes[columns], scores, np.full(count, np.nan), *np.zeros((2, count), bool))


def measure(system: sv.System, trial_set: TrialSet, **options: Any) -> Outcome:
    """The options are those of `verify`."""
    voiceprints = {}
    for row, enrollment in enumerate(trial_set.enrollments):
        with suppress(sv.SamevoiceError):
            voiceprints[row] = system.enroll(enrollment.audio)
    rows, columns = pairs(trial_set)
    outcome, claims = from_scores(trial_set, np.full(len(rows), np.nan)), defaultdict(dict)
    for trial, (row, column) in enumerate(zip(rows.tolist(), columns.tolist(), strict=True)):
        if row in voiceprints:
            claims[column][str(trial)] = voiceprints[row]
    for column, people in claims.items():
        with suppress(sv.SamevoiceError):
            for name, result in _verify_each(system, people, trial_set.tests[column], options):
                trial = int(name)
                outcome.scores[trial] = result.score
                outcome.llrs[trial] = np.nan if result.llr is None else result.llr
                outcome.accepted[trial], outcome.rejected[trial] = result.accepted is True, result.accepted is False
    return outcome


def _verify_each(
    system: sv.System, people: Mapping[str, sv.Voiceprint], test: Excerpt, options: Mapping[str, Any]
) -> Iterator[tuple[str, sv.Result]]:
    """`identify` reads the test once for many people. It divides the false-accept rate among them, so multiplying
    the rate by their number gives each the answer of `verify`."""
    names = list(people)
    for first in range(0, len(names), _MOST_PEOPLE):
        some = {name: people[name] for name in names[first : first + _MOST_PEOPLE]}
        yield from system.identify(some, test.audio, false_accept=FALSE_ACCEPT * len(some), **options)
