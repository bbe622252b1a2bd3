"""Calibration and fusion: from one or more scores to a likelihood ratio, by logistic regression.

Less speech makes a score less telling, so both the slope and the offset depend on the durations. The offset also
depends on any measures of quality.

A well-calibrated ratio does not fix the false-accept rate: strangers reach a given ratio more often in a bad room
than in a good one. So the threshold for a rate moves with the same conditions, by quantile regression.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from samevoice.arrays import Arrays, Doubles, Flags, as_array, as_finite, frozen
from samevoice.errors import SamevoiceError, require_range

FEWEST_TRIALS = 10
"""Of each kind."""
_RIDGE = 1.0
"""In trials, on standardized terms. It keeps the weights finite when the classes do not overlap."""
_TAIL_TRIALS = 10
"""A false-accept rate is read from the data as long as this many trials lie above its threshold."""
_RAREST = 1e-30
_MOVING_RATE = 0.01
"""The threshold follows the conditions as the one for this rate does. A rarer one would rest on too few trials."""
_BULK_SHARE = 0.15
"""Above the quantile that, with the median, gives the spread of the strangers."""
_BENDS = (0.3, 0.65)
"""Quantiles of a quality. It has no effect below the first, and a straight one from each on."""
_MARGIN = 0.25
"""How far a quality may lie below all that were seen, as a share of their range, and still be familiar."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """Maps trials to natural-log likelihood ratios, and to decisions at a false-accept rate. Trials are given by

    scores: (trials,) or, to fuse several, (trials, scores).
    seconds: (trials, 2): the speech in the enrollment and in the test.
    qualities: (trials, qualities): measures whose high values make strangers sound alike.

    Leave out `seconds` or `qualities` always, or never.

    Attributes:
        weights: (terms,), the offset last.
        lifts: (conditions,): the quantile regression's coefficients, by which the threshold follows the conditions.
        seconds_range: the least and most speech that was seen, (2, 2). Nothing is extrapolated past it.
        knots: (4, qualities), of a linear spline on each: the lowest value seen, the two bends and the highest.
        bounds: the lowest and highest ratio that the data can support.
        rates, thresholds: falling false-accept rates, and the threshold that gives each, before it is lifted.
    """

    gives_llrs: ClassVar[bool] = True
    weights: Doubles
    lifts: Doubles
    seconds_range: Doubles
    knots: Doubles
    bounds: Doubles
    rates: Doubles
    thresholds: Doubles

    def __post_init__(self) -> None:
        size, conditions = max(np.size(self.rates), 2), np.size(self.knots) // 2 + 2
        shapes = {"weights": (None,), "seconds_range": (2, 2), "knots": (4, None), "bounds": (2,)}
        for name, shape in (shapes | {"lifts": (conditions,), "rates": (size,), "thresholds": (size,)}).items():
            array = as_finite(getattr(self, name), np.float64, shape, f"the calibration's {name}")
            object.__setattr__(self, name, frozen(array))
        if not (self.seconds_range.min() >= 1e-3 and (np.diff([1, *self.rates, 0]) < 0).all()):
            raise SamevoiceError("a calibration's seconds must be positive, and its rates fall from 1 towards 0")

    @classmethod
    def train(
        cls,
        scores: ArrayLike,
        is_target: ArrayLike,
        seconds: ArrayLike | None = None,
        qualities: ArrayLike | None = None,
    ) -> Self:
        """Fit to trials of speakers that the scorer has not seen, recorded on different occasions."""
        columns, durations, measures = _as_trials(scores, seconds, qualities)
        labels = as_array(is_target, np.bool_, (len(columns),), "is_target")
        targets, strangers = int(labels.sum()), int((~labels).sum())
        if min(targets, strangers) < FEWEST_TRIALS:
            raise SamevoiceError(
                f"calibration needs {FEWEST_TRIALS} target and {FEWEST_TRIALS} non-target trials or more, "
                f"but has {targets} and {strangers}"
            )
        knots = np.quantile(measures, [0, *_BENDS, 1], axis=0) if measures.size else np.empty((4, 0))
        terms, conditions = _terms(columns, durations, measures, knots)
        weights = logistic_regression(terms, labels)
        ratios = terms @ weights
        lifts = _quantile_regression(conditions[~labels], ratios[~labels], _MOVING_RATE)
        rates = np.geomspace(0.999, min(_TAIL_TRIALS / strangers, 0.1), 64)
        return cls(
            weights,
            lifts,
            np.array([durations.min(axis=0), durations.max(axis=0)]),
            knots,
            _supported_bounds(ratios, labels),
            rates,
            np.quantile((ratios - conditions @ lifts)[~labels], 1 - rates),
        )

    def with_normal_tail(
        self,
        scores: ArrayLike,
        seconds: ArrayLike | None,
        qualities: ArrayLike | None,
        *,
        groups: ArrayLike,
        are_certain: bool,
    ) -> Self:
        """Set the thresholds from the bulk of these non-target trials, as if they were normal down to a rate of 1%.

        The highest of them come from a few pairs of people. Unless the labels `are_certain`, some are even targets,
        and the closest strangers are missing. If they are, no threshold falls below what the trials show. The
        rates hold within each of the trials' `groups`, such as the sexes, however few of them one has.
        """
        from scipy.special import ndtri

        terms, conditions = _terms(*_as_trials(scores, seconds, qualities), self.knots)
        ratios, rates = terms @ self.weights, np.geomspace(0.999, _MOVING_RATE, 32)
        reaches = ndtri(rates) / ndtri(_BULK_SHARE)
        median, upper = (_quantile_regression(conditions, ratios, share) for share in (0.5, _BULK_SHARE))
        lifts = median + reaches[-1] * (upper - median)
        levelled = ratios - conditions @ lifts
        thresholds = [np.quantile(levelled, 1 - rates)] if are_certain else []
        for own in [levelled, *(levelled[np.asarray(groups) == group] for group in np.unique(groups))]:
            if len(own) == len(levelled) or len(own) * _BULK_SHARE >= 3 * _TAIL_TRIALS:
                median, upper = np.quantile(own, [0.5, 1 - _BULK_SHARE])
                thresholds.append(median + reaches * (upper - median))
        return replace(self, lifts=lifts, rates=rates, thresholds=np.max(thresholds, axis=0))

    def for_best_of(self, tries: int) -> Self:
        """For the highest of so many scores, of which at most one is the target's."""
        shift, rates = np.log(tries), self.rates / tries
        weights = np.append(self.weights[:-1], self.weights[-1] - shift)
        bounds = np.array([self.bounds[0], max(self.bounds[1] - shift, 0)])
        return replace(self, weights=weights, bounds=bounds, thresholds=self._threshold(rates) - shift)

    def llr(
        self,
        scores: ArrayLike,
        seconds: ArrayLike | None = None,
        qualities: ArrayLike | None = None,
        *,
        bounded: bool = True,
    ) -> Doubles:
        """(trials,) natural-log likelihood ratios, within `bounds`. Past them they are good only for ranking."""
        ratios = self._regressions(scores, seconds, qualities)[0]
        return ratios.clip(*self.bounds) if bounded else ratios

    def accepts(
        self,
        scores: ArrayLike,
        seconds: ArrayLike | None = None,
        qualities: ArrayLike | None = None,
        *,
        false_accept: ArrayLike,
    ) -> Flags:
        """(trials,) decisions that let in this share of the strangers: one for all trials, or one for each."""
        ratios, lifts = self._regressions(scores, seconds, qualities)
        return ratios - lifts >= self._threshold(false_accept)

    def is_familiar(self, qualities: ArrayLike) -> Flags:
        """(trials, qualities) -> (trials,): False where one lies far below any in the calibration's own trials."""
        lowest, highest = self.knots[0], self.knots[-1]
        measures = as_finite(qualities, np.float64, (None, len(lowest)), "qualities")
        return np.asarray((measures >= lowest - _MARGIN * (highest - lowest)).all(axis=1))

    def arrays(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(*(arrays[field.name] for field in fields(cls)))

    def _regressions(
        self, scores: ArrayLike, seconds: ArrayLike | None, qualities: ArrayLike | None
    ) -> tuple[Doubles, Doubles]:
        """Each trial's unbounded ratio, and the lift of its threshold."""
        columns, durations, measures = _as_trials(scores, seconds, qualities)
        if measures.shape[1] != self.knots.shape[1] or 2 * columns.shape[1] + len(self.lifts) != len(self.weights):
            raise SamevoiceError(
                f"the calibration was not trained on {columns.shape[1]} scores and {measures.shape[1]} qualities"
            )
        terms, conditions = _terms(columns, durations.clip(*self.seconds_range), measures, self.knots)
        return terms @ self.weights, conditions @ self.lifts

    def _threshold(self, false_accept: ArrayLike) -> Doubles:
        """Past the rarest rate that the data show, the tail is taken to fall exponentially. A Gaussian tail
        falls faster, so that errs on the side of rejecting.
        """
        rates = np.asarray(false_accept)
        for extreme in (rates.min(), rates.max()):
            require_range("false_accept", extreme, _RAREST, 0.999)
        return np.asarray(np.interp(-np.log(rates), *self._curve))

    @cached_property
    def _curve(self) -> tuple[Doubles, Doubles]:
        rarities, rarest = -np.log(self.rates), 1 - np.log(min(_RAREST, self.rates[-1]))
        start = np.searchsorted(rarities, rarities[-1] - np.log(30))
        slope = (self.thresholds[-1] - self.thresholds[start]) / (rarities[-1] - rarities[start])
        last = self.thresholds[-1] + slope * (rarest - rarities[-1])
        return np.append(rarities, rarest), np.append(self.thresholds, last)


def _as_trials(
    scores: ArrayLike, seconds: ArrayLike | None, qualities: ArrayLike | None
) -> tuple[Doubles, Doubles, Doubles]:
    columns = as_finite(scores, np.float64, (None,) * min(max(np.ndim(scores), 1), 2), "scores")
    columns, count = columns[:, None] if columns.ndim == 1 else columns, len(columns)
    durations = np.ones((count, 2)) if seconds is None else as_finite(seconds, np.float64, (count, 2), "seconds")
    require_range("each of the seconds", durations.min(initial=1), 1e-3)
    if qualities is None:
        return columns, durations, np.empty((count, 0))
    return columns, durations, as_finite(qualities, np.float64, (count, None), "qualities")


def _terms(scores: Doubles, seconds: Doubles, qualities: Doubles, knots: Doubles) -> tuple[Doubles, Doubles]:
    """All the terms, and those among them that hold no score.

    A score's noise falls with the root of the duration, so that is what the terms follow.
    """
    noise = np.sqrt((1 / seconds).sum(axis=1, keepdims=True))
    ramps = np.minimum(np.maximum(qualities, knots[1:3, None]), knots[2:, None]) - knots[1:3, None]
    terms = np.concatenate([scores, scores * noise, *ramps, noise, np.ones(noise.shape)], axis=1)
    return terms, terms[:, 2 * scores.shape[1] :]


def _quantile_regression(terms: Doubles, values: Doubles, share: float) -> Doubles:
    """The weights whose sum this share of the values exceeds, by reweighted least squares.

    They are all 0 unless every term has enough values above the quantile to learn from.
    """
    weights, centered = np.zeros(terms.shape[1]), terms - terms.mean(axis=0)
    if share * len(values) < _TAIL_TRIALS * terms.shape[1]:
        return weights
    centered[:, centered.std(axis=0) < 1e-9] = 0
    centered[:, -1] = 1
    for _ in range(50):
        errors = values - centered @ weights
        weighted = centered.T * (np.where(errors > 0, 1 - share, share) / np.maximum(abs(errors), 0.02))
        weights = np.linalg.lstsq(weighted @ centered, weighted @ values)[0]
    return weights


def logistic_regression(terms: Doubles, labels: Flags, ridge: float = _RIDGE, prior: float = 0.5) -> Doubles:
    """Newton's method, with the targets weighing `prior` in all. Its log odds come off, to leave a likelihood ratio.

    `terms` is (trials, terms), and the last of them is 1.
    """
    center, scale = terms.mean(axis=0), terms.std(axis=0)
    scale[scale < 1e-9] = np.inf
    standard = (terms - center) / scale
    standard[:, -1] = 1
    shares = np.array([1 - prior, prior]) / np.bincount(labels)
    importance = (shares / shares.max())[labels.astype(int)]
    penalty = np.diag(np.r_[np.full(terms.shape[1] - 1, ridge), 1e-9])
    weights = np.zeros(terms.shape[1])
    for _ in range(100):
        posterior = 0.5 + 0.5 * np.tanh(0.5 * standard @ weights)
        gradient = standard.T @ (importance * (labels - posterior)) - penalty @ weights
        step = np.linalg.solve((standard.T * (importance * posterior * (1 - posterior))) @ standard + penalty, gradient)
        weights += step / max(1, abs(step).max() / 2)
        if abs(step).max() < 1e-9:
            break
    slopes = weights[:-1] / scale[:-1]
    return np.append(slopes, weights[-1] - slopes @ center[:-1] - np.log(prior / (1 - prior)))


def _supported_bounds(ratios: Doubles, labels: Flags) -> Doubles:
    """The range in which deciding by the ratio still beats ignoring it, after adding one misleading trial
    of each kind at the far end: the empirical lower and upper bounds of Vergeer et al. (2016)."""

    def highest(own: Doubles, other: Doubles) -> float:
        levels = np.linspace(0, np.log(len(other) + 1), 200)[1:]
        hits, errors = (len(side) - np.searchsorted(np.sort(side), levels) for side in (own, other))
        pays = hits / (len(own) + 1) >= np.exp(levels) * (errors + 1) / (len(other) + 1)
        return float(levels[pays].max(initial=0))

    return np.array([-highest(-ratios[~labels], -ratios[labels]), highest(ratios[labels], ratios[~labels])])
