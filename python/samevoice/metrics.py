"""How well scores tell target trials from the others: EER, detection cost, Cllr and the DET curve.

A trial is accepted when its score is at or above the threshold, so tied scores move together and
the order of the trials never matters. Rates are fractions, not percentages.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from samevoice.arrays import Doubles, Flags, Floats, as_array, as_finite, frozen
from samevoice.errors import SamevoiceError

MIN_BOOTSTRAP_SPEAKERS = 5
"""Fewer speakers have so few distinct resamples that an interval would look far too certain."""

_MOST_BOOTSTRAP_UNITS = 2048
_RESAMPLES_AT_ONCE = 128  # keeps the speakers' weights in the cache


@dataclass(frozen=True)
class Costs:
    """An application: the prior probability of a target, and the price of each kind of error."""

    prior: float = 0.01
    miss: float = 1
    false_accept: float = 1

    def __post_init__(self) -> None:
        if not 0 < self.prior < 1:
            raise SamevoiceError(f"the prior must be above 0 and below 1, not {self.prior}")
        if not (0 < self.miss < math.inf and 0 < self.false_accept < math.inf):
            raise SamevoiceError(
                f"costs must be positive and finite, not {self.miss} for a miss "
                f"and {self.false_accept} for a false accept"
            )

    @property
    def threshold(self) -> float:
        """The natural-log likelihood ratio from which accepting is the cheaper decision."""
        return math.log(self.false_accept * (1 - self.prior)) - math.log(self.miss * self.prior)

    def dcf(self, misses: ArrayLike, false_accepts: ArrayLike) -> Doubles:
        """Return the expected cost at these error rates, over that of the best fixed decision."""
        reject_all, accept_all = self.miss * self.prior, self.false_accept * (1 - self.prior)
        cost = reject_all * np.asarray(misses) + accept_all * np.asarray(false_accepts)
        return np.asarray(cost / min(reject_all, accept_all), np.float64)


NIST_2008 = Costs(prior=0.01, miss=10)
"""The costs of NIST's evaluations from 2000 to 2008."""
NIST_2010 = Costs(prior=0.001)
VOXCELEB = Costs(prior=0.01)
VOXSRC = Costs(prior=0.05)
"""The other prior in use on VoxCeleb."""

PRESETS = {"nist-2008": NIST_2008, "nist-2010": NIST_2010, "voxceleb": VOXCELEB, "voxsrc": VOXSRC}


@dataclass(frozen=True, eq=False)
class DetCurve:
    """The two error rates at every threshold. Made by `det_curve`.

    Attributes:
        false_accepts: (points,) falling from 1 to 0.
        misses: (points,) rising from 0 to 1.
        thresholds: (points,) the distinct scores in rising order, then infinity.
    """

    false_accepts: Doubles
    misses: Doubles
    thresholds: Doubles

    def eer(self, *, convex_hull: bool = False) -> float:
        """Return the rate at which the curve, or its convex hull, has both errors equal."""
        points = self._hull() if convex_hull else slice(None)
        return _crossing(self.misses[points], self.false_accepts[points])

    def min_dcf(self, costs: Costs = VOXCELEB) -> float:
        """Return the normalized detection cost at the best threshold."""
        return float(costs.dcf(self.misses, self.false_accepts).min())

    def min_cllr(self) -> float:
        """Return the Cllr, in bits, after the best calibration that keeps the scores' order."""
        hull = self._hull()
        # That calibration gives the trials along each edge of the hull one ratio: the edge's slope.
        shares = np.abs(np.diff([self.misses[hull], self.false_accepts[hull]]))
        odds_against = np.divide(shares.sum(axis=0), shares, out=np.ones_like(shares), where=shares > 0)
        return float((shares * np.log2(odds_against)).sum() / 2)

    def _hull(self) -> NDArray[np.intp]:
        """Return the indices of the convex hull's corners, found by pooling adjacent violators."""
        from scipy.optimize import isotonic_regression

        targets = np.diff(self.misses)
        trials = targets - np.diff(self.false_accepts)
        return np.asarray(isotonic_regression(targets / trials, weights=trials).blocks, np.intp)


def det_curve(scores: ArrayLike, is_target: ArrayLike) -> DetCurve:
    """Return the detection error trade-off of (trials,) scores and (trials,) labels.

    The sort happens here, so for several figures make one curve and call its methods.
    """
    scores, is_target = _as_trials(scores, is_target)
    # Sorting values and looking the targets up is several times quicker than an argsort.
    ordered = np.append(np.sort(scores), np.inf)
    trials_below = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    thresholds = ordered[trials_below]
    targets_below = np.searchsorted(np.sort(scores[is_target]), thresholds)
    others_below = trials_below - targets_below
    return DetCurve(
        false_accepts=frozen((others_below[-1] - others_below) / others_below[-1]),
        misses=frozen(targets_below / targets_below[-1]),
        thresholds=frozen(thresholds),
    )


def eer(scores: ArrayLike, is_target: ArrayLike, *, convex_hull: bool = False) -> float:
    """Return the equal error rate of (trials,) scores, interpolated between thresholds."""
    return det_curve(scores, is_target).eer(convex_hull=convex_hull)


def min_dcf(scores: ArrayLike, is_target: ArrayLike, costs: Costs = VOXCELEB) -> float:
    """Return the normalized detection cost of (trials,) scores at the best threshold: 0 to 1."""
    return det_curve(scores, is_target).min_dcf(costs)


def actual_dcf(llrs: ArrayLike, is_target: ArrayLike, costs: Costs = VOXCELEB) -> float:
    """Return the normalized detection cost of (trials,) natural-log ratios at `costs.threshold`."""
    llrs, is_target = _as_trials(llrs, is_target)
    accepted = llrs >= costs.threshold
    return float(costs.dcf(np.mean(~accepted[is_target]), np.mean(accepted[~is_target])))


def cllr(llrs: ArrayLike, is_target: ArrayLike) -> float:
    """Return the cost in bits of (trials,) natural-log ratios: 0 is perfect and 1 is uninformative."""
    llrs, is_target = _as_trials(llrs, is_target)
    nats = np.logaddexp(0, -llrs[is_target]).mean() + np.logaddexp(0, llrs[~is_target]).mean()
    return float(nats / (2 * math.log(2)))


def min_cllr(scores: ArrayLike, is_target: ArrayLike) -> float:
    """Return the Cllr that (trials,) scores would have if they were perfectly calibrated."""
    return det_curve(scores, is_target).min_cllr()


def eer_interval(
    scores: ArrayLike,
    is_target: ArrayLike,
    enroll_speakers: ArrayLike,
    test_speakers: ArrayLike,
    *,
    confidence: float = 0.95,
    resamples: int = 1000,
    seed: int = 0,
) -> tuple[float, float]:
    """Return a (low, high) interval for the EER, by a bootstrap over speakers.

    Trials that share a speaker are not independent, so resampling trials would give an interval
    that is much too narrow. Here a trial counts once for each way of picking its speakers from
    those that were drawn. Over 2,048 speakers, as when each test is a stranger of its own, are dealt
    into that many groups, which are drawn whole. That gives the same spread at a bounded cost.

    Args:
        scores, is_target: (trials,).
        enroll_speakers, test_speakers: (trials,) integer labels, in one numbering for both sides.
    """
    scores, is_target = _as_trials(scores, is_target)
    if not 0 < confidence < 1:
        raise SamevoiceError(f"confidence must be above 0 and below 1, not {confidence}")
    if resamples < 1:
        raise SamevoiceError(f"resamples must be at least 1, not {resamples}")
    pairs, num_speakers = _number_speakers(enroll_speakers, test_speakers, len(scores))
    rng = np.random.default_rng(seed)
    if num_speakers > _MOST_BOOTSTRAP_UNITS:
        # The busiest speakers go first, so that each has a group to itself. Chance orders the equally busy.
        busiest_first = np.argsort(rng.random(num_speakers) - np.bincount(pairs.ravel()))
        groups = np.empty(num_speakers, np.intp)
        groups[busiest_first] = np.arange(num_speakers) % _MOST_BOOTSTRAP_UNITS
        pairs, num_speakers = groups[pairs], _MOST_BOOTSTRAP_UNITS
    thresholds = _thresholds_around_eer(det_curve(scores, is_target))
    targets = _PairCounts(scores[is_target], pairs[:, is_target], thresholds, num_speakers)
    others = _PairCounts(scores[~is_target], pairs[:, ~is_target], thresholds, num_speakers)

    chances = np.full(num_speakers, 1 / num_speakers)
    rates = []
    for done in range(0, resamples, _RESAMPLES_AT_ONCE):
        draws = rng.multinomial(num_speakers, chances, min(_RESAMPLES_AT_ONCE, resamples - done))
        weights = np.ascontiguousarray(draws.T, np.float32)
        for missed, rejected in zip(targets.below(weights), others.below(weights), strict=True):
            if missed[-1] > 0 and rejected[-1] > 0:  # a resample may lack one kind of trial
                rates.append(_crossing(missed / missed[-1], 1 - rejected / rejected[-1]))
    if not rates:
        raise SamevoiceError(f"none of {resamples} resamples had both kinds of trial; ask for more")
    low, high = np.quantile(rates, [(1 - confidence) / 2, (1 + confidence) / 2])
    return float(low), float(high)


class _PairCounts:
    """Trials counted by pair of speakers and band of scores, so that a resample needs no sort.

    If speaker s is drawn w[s] times, a band with counts M weighs wᵀ M w. A trial of one speaker on
    both sides counts w[s] times, not w[s]², so it is paired with an extra speaker of weight 1.
    """

    def __init__(self, scores: Doubles, pairs: NDArray[np.intp], thresholds: Doubles, speakers: int) -> None:
        from scipy.sparse import csr_array

        enroll, test = pairs
        bands = np.searchsorted(thresholds, scores, side="right")
        rows, columns = bands * speakers + enroll, np.where(enroll == test, speakers, test)
        shape = (len(thresholds) * speakers, speakers + 1)
        counts = csr_array((np.ones(len(scores), np.float32), (rows, columns)), shape)
        self._bands = [counts[start : start + speakers] for start in range(0, shape[0], speakers)]

    def below(self, weights: Floats) -> Doubles:
        """Map (speakers, resamples) weights to (resamples, thresholds) weights of rejected trials."""
        partners = np.pad(weights, [(0, 1), (0, 0)], constant_values=1)
        totals = [np.einsum("sr,sr->r", band @ partners, weights) for band in self._bands]
        return np.cumsum(totals, axis=0, dtype=np.float64).T


def _thresholds_around_eer(curve: DetCurve) -> Doubles:
    """Return a hundred thresholds at most: dense at the EER, where resampled curves cross, and both ends."""
    steps = np.geomspace(1e-4, 1, 24)
    after = np.searchsorted(curve.misses - curve.false_accepts, [*-steps, *steps]).clip(min=1)
    # With the points on both sides of each step, a jump over tied scores stays where it is.
    return np.asarray(curve.thresholds[np.union1d(after - 1, after)])


def _number_speakers(enroll: ArrayLike, test: ArrayLike, trials: int) -> tuple[NDArray[np.intp], int]:
    """Return (2, trials) labels renumbered from 0 without gaps, and how many speakers there are."""
    labels = [
        as_array(enroll, np.int64, (trials,), "enroll_speakers"),
        as_array(test, np.int64, (trials,), "test_speakers"),
    ]
    speakers = np.union1d(*map(np.unique, labels))
    if len(speakers) < MIN_BOOTSTRAP_SPEAKERS:
        raise SamevoiceError(
            f"an interval needs at least {MIN_BOOTSTRAP_SPEAKERS} speakers, but there are {len(speakers)}"
        )
    return np.array([np.searchsorted(speakers, side) for side in labels]), len(speakers)


def _crossing(misses: Doubles, false_accepts: Doubles) -> float:
    """Return the rate at which straight lines through these points have both errors equal."""
    return float(np.interp(0, misses - false_accepts, misses))


def _as_trials(scores: ArrayLike, is_target: ArrayLike) -> tuple[Doubles, Flags]:
    scores = as_finite(scores, np.float64, (None,), "scores")
    labels = as_array(is_target, np.float32, scores.shape, "is_target")
    flags = labels.astype(np.bool_)
    if (labels != flags).any():
        raise SamevoiceError(f"is_target must be True or False (1 or 0), not {labels[labels != flags][0]:g}")
    targets = np.count_nonzero(flags)
    if targets in (0, len(flags)):
        raise SamevoiceError(
            f"error rates need both kinds of trial, but there are {targets} target "
            f"and {len(flags) - targets} non-target trials"
        )
    return scores, flags
