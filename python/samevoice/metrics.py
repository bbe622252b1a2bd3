"""How well scores tell target trials from the others: EER, detection cost, Cllr and the DET curve.

A trial is accepted when its score is at or above the threshold, so tied scores move together and
the order of the trials never matters. Rates are fractions, not percentages.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from samevoice.arrays import Doubles, Flags, Floats, Indices, as_array, as_finite, slices
from samevoice.errors import SamevoiceError, require_range

MIN_BOOTSTRAP_SPEAKERS = 5
"""Fewer speakers have so few distinct resamples that an interval would look far too certain."""

_MOST_BOOTSTRAP_UNITS = 2048
_DENSE_SHARE = 0.15  # of a matrix, from which BLAS is quicker than a sparse product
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

NIST_PRIMARY = (Costs(prior=0.01), Costs(prior=0.005))
"""C_primary, as NIST defined it in 2016, is the mean of the normalized costs of these two."""

PRESETS = {"nist-2008": NIST_2008, "nist-2010": NIST_2010, "voxceleb": VOXCELEB, "voxsrc": VOXSRC}


def as_costs(costs: Costs | str) -> Costs:
    """Return these costs, or the preset of this name."""
    if isinstance(costs, str) and costs not in PRESETS:
        raise SamevoiceError(f"there are no costs named {costs!r}; choose from {', '.join(PRESETS)}")
    return PRESETS[costs] if isinstance(costs, str) else costs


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

    def __post_init__(self) -> None:
        for name, values in list(vars(self).items()):
            view = np.asarray(values).view()  # a copy would double the memory of ten million points
            view.flags.writeable = False
            object.__setattr__(self, name, view)

    def eer(self, *, convex_hull: bool = False) -> float:
        """Return the rate at which the curve, or its convex hull, has both errors equal."""
        if convex_hull:
            return self.hull.eer()
        after = self._first_with_gap(0)
        return _crossing(self.misses[after - 1 : after + 1], self.false_accepts[after - 1 : after + 1])

    def miss_rate(self, false_accept: float) -> float:
        """Return the share of targets missed at the lowest threshold that accepts at most this share of the others."""
        require_range("a false-accept rate", false_accept, 0, 1)
        return float(self.misses[bisect_left(self.false_accepts, True, key=lambda rate: rate <= false_accept)])

    def min_dcf(self, costs: Costs = VOXCELEB) -> float:
        """Return the normalized detection cost at the best threshold."""
        return float(costs.dcf(self._corners.misses, self._corners.false_accepts).min())

    def actual_dcf(self, costs: Costs = VOXCELEB) -> float:
        """Return the normalized detection cost at `costs.threshold`, if the scores are natural-log ratios."""
        point = np.searchsorted(self.thresholds, costs.threshold)
        return float(costs.dcf(self.misses[point], self.false_accepts[point]))

    def cllr(self) -> float:
        """Return the cost in bits, if the scores are natural-log ratios."""
        nats = 0.0
        for part in slices(len(self.thresholds) - 1):
            ratios, ends = self.thresholds[:-1][part], slice(part.start, part.stop + 1)
            shared = np.log1p(np.exp(-abs(ratios)))  # log(1 + eˣ) is this plus max(x, 0)
            nats += np.diff(self.misses[ends]) @ (shared + np.maximum(-ratios, 0))
            nats -= np.diff(self.false_accepts[ends]) @ (shared + np.maximum(ratios, 0))
        return float(nats / (2 * math.log(2)))

    def min_cllr(self) -> float:
        """Return the Cllr, in bits, after the best calibration that keeps the scores' order."""
        # That calibration gives the trials along each edge of the hull one ratio: the edge's slope.
        shares = np.abs(np.diff([self.hull.misses, self.hull.false_accepts]))
        odds_against = np.divide(shares.sum(axis=0), shares, out=np.ones_like(shares), where=shares > 0)
        return float((shares * np.log2(odds_against)).sum() / 2)

    @cached_property
    def hull(self) -> DetCurve:
        """The corners of the convex hull, found by pooling adjacent violators."""
        from scipy.optimize import isotonic_regression

        targets = np.diff(self._corners.misses)
        trials = targets - np.diff(self._corners.false_accepts)
        return self._corners._at(isotonic_regression(targets / trials, weights=trials).blocks)

    @cached_property
    def _corners(self) -> DetCurve:
        """Both ends, and the points at a target's score. No other threshold can be the best."""
        return self._at(np.flatnonzero(np.r_[True, self.misses[2:] != self.misses[1:-1], True]))

    def _at(self, points: NDArray[np.intp]) -> DetCurve:
        return DetCurve(self.false_accepts[points], self.misses[points], self.thresholds[points])

    def _first_with_gap(self, gap: float) -> int:
        """The first point, from 1, at which the misses exceed the false accepts by this much."""
        return bisect_left(range(len(self.misses)), gap, 1, key=lambda at: self.misses[at] - self.false_accepts[at])


def det_curve(scores: ArrayLike, is_target: ArrayLike) -> DetCurve:
    """Return the detection error trade-off of (trials,) scores and (trials,) labels.

    The sort happens here, so for several figures make one curve and call its methods.
    """
    scores, is_target = _as_trials(scores, is_target)
    # Sorting values and looking the targets up is several times quicker than an argsort.
    thresholds = np.append(scores, np.inf)
    thresholds.sort()
    is_first = np.append(True, thresholds[1:] != thresholds[:-1])
    thresholds = thresholds[is_first]
    others = np.flatnonzero(is_first).astype(np.float64)
    places = np.searchsorted(thresholds, np.sort(scores[is_target]), side="right")
    targets = np.arange(len(places) + 1.0).repeat(np.diff(places, prepend=0, append=len(thresholds)))
    # From the counts below each threshold to rates, in place.
    others -= targets
    np.subtract(others[-1], others, out=others)
    others /= others[0]
    targets /= targets[-1]
    return DetCurve(others, targets, thresholds)


def eer(scores: ArrayLike, is_target: ArrayLike, *, convex_hull: bool = False) -> float:
    """Return the equal error rate of (trials,) scores, interpolated between thresholds."""
    return det_curve(scores, is_target).eer(convex_hull=convex_hull)


def min_dcf(scores: ArrayLike, is_target: ArrayLike, costs: Costs = VOXCELEB) -> float:
    """Return the normalized detection cost of (trials,) scores at the best threshold: 0 to 1."""
    return det_curve(scores, is_target).min_dcf(costs)


def actual_dcf(llrs: ArrayLike, is_target: ArrayLike, costs: Costs = VOXCELEB) -> float:
    """Return the normalized detection cost of (trials,) natural-log ratios at `costs.threshold`."""
    return det_curve(llrs, is_target).actual_dcf(costs)


def cllr(llrs: ArrayLike, is_target: ArrayLike) -> float:
    """Return the cost in bits of (trials,) natural-log ratios: 0 is perfect and 1 is uninformative."""
    return det_curve(llrs, is_target).cllr()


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
    curve: DetCurve | None = None,
) -> tuple[float, float]:
    """Return a (low, high) interval for the EER, by a bootstrap over speakers.

    Trials that share a speaker are not independent, so resampling trials would give an interval
    that is much too narrow. Here a trial counts once for each way of picking its speakers from
    those that were drawn. Over 2,048 speakers, as when each test is a stranger of its own, are dealt
    into that many groups, which are drawn whole. That gives the same spread at a bounded cost.

    Args:
        scores, is_target: (trials,).
        enroll_speakers, test_speakers: (trials,) integer labels, in one numbering for both sides.
        curve: that of these trials, if it is at hand.
    """
    scores, is_target = _as_trials(scores, is_target)
    if not 0 < confidence < 1:
        raise SamevoiceError(f"confidence must be above 0 and below 1, not {confidence}")
    if resamples < 1:
        raise SamevoiceError(f"resamples must be at least 1, not {resamples}")
    sides, trial_counts = _number_speakers(enroll_speakers, test_speakers, len(scores))
    rng, num_speakers = np.random.default_rng(seed), len(trial_counts)
    if num_speakers > _MOST_BOOTSTRAP_UNITS:
        # The busiest speakers go first, so that each has a group to itself. Chance orders the equally busy.
        groups = np.empty(num_speakers, np.int32)
        groups[np.argsort(rng.random(num_speakers) - trial_counts)] = np.arange(num_speakers) % _MOST_BOOTSTRAP_UNITS
        sides, num_speakers = [groups[side] for side in sides], _MOST_BOOTSTRAP_UNITS
    thresholds = _thresholds_around_eer(curve or det_curve(scores, is_target))
    counts = _PairCounts(scores, is_target, sides, thresholds, num_speakers)

    chances = np.full(num_speakers, 1 / num_speakers)
    rates = []
    for done in range(0, resamples, _RESAMPLES_AT_ONCE):
        draws = rng.multinomial(num_speakers, chances, min(_RESAMPLES_AT_ONCE, resamples - done))
        weights = np.ascontiguousarray(draws.T, np.float32)
        for missed, rejected in counts.below(weights):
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

    def __init__(
        self, scores: Doubles, is_target: Flags, sides: list[Indices], thresholds: Doubles, speakers: int
    ) -> None:
        from scipy.sparse import csr_array

        # One number stands for the band, the kind of trial and the two speakers.
        width = speakers + 1
        kind: Any = np.int32 if 2 * len(thresholds) * speakers * width < 2**31 else np.int64
        cells: NDArray[Any] = np.empty(len(scores), kind)
        for part in slices(len(scores)):
            enroll, test = sides[0][part], sides[1][part]
            bands = np.searchsorted(thresholds, scores[part], side="right").astype(kind) * 2 + ~is_target[part]
            cells[part] = (bands * speakers + enroll) * width + np.where(enroll == test, speakers, test)
        cells.sort()
        self._bands = []
        edges = np.searchsorted(cells, np.arange(2 * len(thresholds) + 1, dtype=kind) * (speakers * width))
        for band, (first, last) in enumerate(pairwise(edges)):
            own = cells[first:last] - band * speakers * width
            starts = np.flatnonzero(np.diff(own, prepend=np.int32(-1)) != 0)
            own, counts = own[starts], np.diff(starts, append=len(own)).astype(np.float32)
            rows = np.searchsorted(own, np.arange(width, dtype=np.int32) * width).astype(np.int32)
            matrix = csr_array((counts, own - own // width * width, rows), (speakers, width))
            self._bands.append(matrix.toarray() if len(own) > _DENSE_SHARE * speakers * width else matrix)

    def below(self, weights: Floats) -> Doubles:
        """Map (speakers, resamples) weights to (resamples, 2, thresholds): of rejected targets, and of the others."""
        partners = np.pad(weights, [(0, 1), (0, 0)], constant_values=1)
        totals = np.array([np.einsum("sr,sr->r", band @ partners, weights) for band in self._bands], np.float64)
        return totals.reshape(-1, 2, weights.shape[1]).cumsum(axis=0).T


def _thresholds_around_eer(curve: DetCurve) -> Doubles:
    """Return a hundred thresholds at most: dense at the EER, where resampled curves cross, and both ends."""
    steps = np.geomspace(1e-4, 1, 24)
    after = np.array([curve._first_with_gap(step) for step in (*-steps, *steps)])
    # With the points on both sides of each step, a jump over tied scores stays where it is.
    return np.asarray(curve.thresholds[np.union1d(after - 1, after)])


def _number_speakers(enroll: ArrayLike, test: ArrayLike, trials: int) -> tuple[list[Indices], NDArray[np.intp]]:
    """Return each side's (trials,) labels renumbered from 0 without gaps, and how often each speaker is on a side."""
    sides: list[NDArray[Any]] = [
        as_array(side, np.int32 if getattr(side, "dtype", None) == np.int32 else np.int64, (trials,), name)
        for side, name in ((enroll, "enroll_speakers"), (test, "test_speakers"))
    ]
    if min(map(np.min, sides)) < 0 or (size := int(max(map(np.max, sides))) + 1) > 2 * trials:
        names, codes = np.unique(sides, return_inverse=True)
        sides, size = list(codes.reshape(2, -1)), len(names)
    counts = np.zeros(size, np.intp)
    for side, part in product(sides, slices(trials, size + 2**16)):
        counts += np.bincount(side[part], minlength=size)
    if (present := np.count_nonzero(counts)) < MIN_BOOTSTRAP_SPEAKERS:
        raise SamevoiceError(f"an interval needs at least {MIN_BOOTSTRAP_SPEAKERS} speakers, but there are {present}")
    numbers = np.cumsum(counts > 0, dtype=np.int32) - 1
    return [numbers[side] if present < size else side for side in sides], counts[counts > 0]


def _crossing(misses: Doubles, false_accepts: Doubles) -> float:
    """Return the rate at which straight lines through these points have both errors equal."""
    return float(np.interp(0, misses - false_accepts, misses))


def _as_trials(scores: ArrayLike, is_target: ArrayLike) -> tuple[Doubles, Flags]:
    scores = as_finite(scores, np.float64, (None,), "scores")
    is_flags = getattr(is_target, "dtype", None) == np.bool_
    labels: NDArray[Any] = as_array(is_target, np.bool_ if is_flags else np.float32, scores.shape, "is_target")
    flags = labels.astype(np.bool_, copy=False)
    if (labels != flags).any():
        raise SamevoiceError(f"is_target must be True or False (1 or 0), not {labels[labels != flags][0]:g}")
    targets = np.count_nonzero(flags)
    if targets in (0, len(flags)):
        raise SamevoiceError(
            f"error rates need both kinds of trial, but there are {targets} target "
            f"and {len(flags) - targets} non-target trials"
        )
    return scores, flags
