"""Which recordings meet which models, and the error rates that come of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from papers.experiments.recordings import Excerpt
from samevoice import System, Trials, metrics
from samevoice.arrays import Doubles, Flags, Indices
from samevoice.io.lists.pairs import Pairs

_RESAMPLES = 1000


class Estimate(NamedTuple):
    """A figure in percent or points, and its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Outcome:
    """One system's scores on one list of trials."""

    scores: Doubles
    speakers: Indices
    """(2, trials): the model's speaker and the test's, in one numbering."""

    @property
    def is_target(self) -> Flags:
        return self.speakers[0] == self.speakers[1]

    @cached_property
    def curve(self) -> metrics.DetCurve:
        return metrics.det_curve(self.scores, self.is_target)

    @property
    def eer(self) -> float:
        """In percent."""
        return 100 * self.curve.eer()

    def estimate(self) -> Estimate:
        low, high = metrics.eer_interval(self.scores, self.is_target, *self.speakers)
        return Estimate(self.eer, 100 * low, 100 * high)

    def minus(self, other: Outcome) -> Estimate:
        """The difference in EER, on the same speakers.

        A hard speaker is hard for both, so this interval is far narrower than those of the two EERs.
        """
        return _estimate(self.eer - other.eer, self._resampled - other._resampled)

    def reduction_from(self, other: Outcome) -> Estimate:
        """By how many percent of the other's EER this one is lower."""
        ours, theirs = np.append(self._resampled, self.eer), np.append(other._resampled, other.eer)
        reductions = 100 * (theirs - ours) / np.where(theirs > 0, theirs, np.nan)
        return _estimate(reductions[-1], reductions[:-1])

    @cached_property
    def _resampled(self) -> Doubles:
        """The EER in percent for each draw of speakers. The seed is fixed, so all outcomes share the draws."""
        order, count = np.argsort(self.scores), self.speakers.max() + 1
        pairs, is_target = np.ravel_multi_index(self.speakers[:, order], (count, count)), self.is_target[order]
        draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
        rates = np.full(_RESAMPLES, np.nan)
        for index, drawn in enumerate(draws):
            weights = np.outer(drawn, drawn)
            np.fill_diagonal(weights, drawn)  # a target trial has only one speaker to draw
            counted = weights.ravel()[pairs]
            missed, rejected = (counted * is_target).cumsum(), (counted * ~is_target).cumsum()
            if missed[-1] and rejected[-1]:
                misses, false_accepts = missed / missed[-1], 1 - rejected / rejected[-1]
                rates[index] = 100 * np.interp(0, misses - false_accepts, misses)
        return rates


def is_trial(model: Excerpt, test: Excerpt) -> bool:
    """Voices of two sexes, or of one session, are too easy. A call's partner is neither target nor impostor."""
    return (
        model.sex == test.sex
        and (model.speaker, model.session) != (test.speaker, test.session)
        and model.speaker != test.partner
    )


def score(
    system: System, models: Sequence[Excerpt], sets: dict[str, list[Excerpt]], **options: Any
) -> dict[str, Outcome]:
    """Score each set of tests. They go in one list, so that the models are enrolled only once."""
    tests = [test for members in sets.values() for test in members]
    rows, columns = np.nonzero([[is_trial(model, test) for test in tests] for model in models])
    pairs = Pairs(tuple(each.id for each in models), tuple(each.id for each in tests), rows, columns)
    trials = Trials(pairs)
    scores = system.score(models, tests, trials, **options).aligned(trials)
    numbers = np.unique([each.speaker for each in (*models, *tests)], return_inverse=True)[1]
    speakers = numbers[np.array([rows, len(models) + columns])]
    names = np.repeat(list(sets), list(map(len, sets.values())))[columns]
    return {name: Outcome(scores[names == name], speakers[:, names == name]) for name in sets}


def _estimate(value: float, resampled: Doubles) -> Estimate:
    return Estimate(float(value), *np.nanquantile(resampled, [0.025, 0.975]).tolist())
