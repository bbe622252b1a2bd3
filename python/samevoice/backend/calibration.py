"""Calibration and fusion: from one or more scores to a likelihood ratio, by logistic regression.

Less speech makes a score less telling, so both the slope and the offset depend on the durations.
"""

from dataclasses import dataclass, fields
from typing import Self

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


@dataclass(frozen=True, eq=False)
class Calibration:
    """Maps trials to natural-log likelihood ratios. A trial is given by

    scores: (trials,) or, to fuse several, (trials, scores). Further measures of quality can be among them.
    seconds: (trials, 2): the speech in the enrollment and in the test. Leave it out always, or never.

    Attributes:
        weights: (terms,), the offset last.
        seconds_range: the least and most speech that was seen, (2, 2). Nothing is extrapolated past it.
        bounds: the lowest and highest ratio that the data can support.
        rates, thresholds: falling false-accept rates, and the unbounded ratio that gives each.
    """

    weights: Doubles
    seconds_range: Doubles
    bounds: Doubles
    rates: Doubles
    thresholds: Doubles

    def __post_init__(self) -> None:
        size = max(np.size(self.rates), 2)
        shapes = {"weights": (None,), "seconds_range": (2, 2), "bounds": (2,)}
        for name, shape in (shapes | {"rates": (size,), "thresholds": (size,)}).items():
            array = as_finite(getattr(self, name), np.float64, shape, f"the calibration's {name}")
            object.__setattr__(self, name, frozen(array))

    @classmethod
    def train(cls, scores: ArrayLike, is_target: ArrayLike, seconds: ArrayLike | None = None) -> Self:
        """Fit to trials of speakers that the scorer has not seen, recorded on different occasions."""
        columns, durations = _as_trials(scores, seconds)
        labels = as_array(is_target, np.bool_, (len(columns),), "is_target")
        targets, strangers = int(labels.sum()), int((~labels).sum())
        if min(targets, strangers) < FEWEST_TRIALS:
            raise SamevoiceError(
                f"calibration needs {FEWEST_TRIALS} target and {FEWEST_TRIALS} non-target trials or more, "
                f"but has {targets} and {strangers}"
            )
        terms = _terms(columns, durations)
        weights = _logistic_regression(terms, labels)
        ratios = terms @ weights
        rates = np.geomspace(0.999, min(_TAIL_TRIALS / strangers, 0.1), 64)
        return cls(
            weights,
            np.array([durations.min(axis=0), durations.max(axis=0)]),
            _supported_bounds(ratios, labels),
            rates,
            np.quantile(ratios[~labels], 1 - rates),
        )

    def llr(self, scores: ArrayLike, seconds: ArrayLike | None = None) -> Doubles:
        """(trials,) natural-log likelihood ratios, within `bounds`."""
        return self.unbounded(scores, seconds).clip(*self.bounds)

    def unbounded(self, scores: ArrayLike, seconds: ArrayLike | None = None) -> Doubles:
        """The regression's own output, which `threshold` applies to."""
        columns, durations = _as_trials(scores, seconds)
        terms = _terms(columns, durations.clip(*self.seconds_range))
        if terms.shape[1] != len(self.weights):
            raise SamevoiceError(f"the calibration was not trained on {columns.shape[1]} scores for each trial")
        return terms @ self.weights

    def threshold(self, false_accept: float) -> float:
        """The unbounded ratio that this share of the non-target trials exceeds.

        Past the rarest rate that the data show, the tail is taken to fall exponentially. A Gaussian tail
        falls faster, so that errs on the side of rejecting.
        """
        require_range("false_accept", false_accept, 1e-15, 0.999)
        rarities, wanted = -np.log(self.rates), -np.log(false_accept)
        if wanted <= rarities[-1]:
            return float(np.interp(wanted, rarities, self.thresholds))
        start = np.searchsorted(rarities, rarities[-1] - np.log(30))
        slope = (self.thresholds[-1] - self.thresholds[start]) / (rarities[-1] - rarities[start])
        return float(self.thresholds[-1] + slope * (wanted - rarities[-1]))

    def arrays(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(*(arrays[field.name] for field in fields(cls)))


def _as_trials(scores: ArrayLike, seconds: ArrayLike | None) -> tuple[Doubles, Doubles]:
    columns = as_finite(scores, np.float64, (None,) * min(max(np.ndim(scores), 1), 2), "scores")
    columns = columns[:, None] if columns.ndim == 1 else columns
    if seconds is None:
        return columns, np.ones((len(columns), 2))
    durations = as_finite(seconds, np.float64, (len(columns), 2), "seconds")
    require_range("each of the seconds", durations.min(initial=1), 1e-3)
    return columns, durations


def _terms(scores: Doubles, seconds: Doubles) -> Doubles:
    """A score's noise falls with the root of the duration, so that is what the terms follow."""
    noise = np.sqrt((1 / seconds).sum(axis=1, keepdims=True))
    return np.hstack([scores, scores * noise, noise, np.ones_like(noise)])


def _logistic_regression(terms: Doubles, labels: Flags) -> Doubles:
    """Newton's method, with both classes weighing the same, so that the log odds are a likelihood ratio."""
    center, scale = terms.mean(axis=0), terms.std(axis=0)
    scale[scale < 1e-9] = np.inf
    standard = (terms - center) / scale
    standard[:, -1] = 1
    counts = np.bincount(labels)
    importance = (counts.min() / counts)[labels.astype(int)]
    ridge = np.diag(np.r_[np.full(terms.shape[1] - 1, _RIDGE), 1e-9])
    weights = np.zeros(terms.shape[1])
    for _ in range(100):
        posterior = 0.5 + 0.5 * np.tanh(0.5 * standard @ weights)
        gradient = standard.T @ (importance * (labels - posterior)) - ridge @ weights
        step = np.linalg.solve((standard.T * (importance * posterior * (1 - posterior))) @ standard + ridge, gradient)
        weights += step / max(1, abs(step).max() / 2)
        if abs(step).max() < 1e-9:
            break
    slopes = weights[:-1] / scale[:-1]
    return np.append(slopes, weights[-1] - slopes @ center[:-1])


def _supported_bounds(ratios: Doubles, labels: Flags) -> Doubles:
    """The range in which deciding by the ratio still beats ignoring it, after adding one misleading trial
    of each kind at the far end: the empirical lower and upper bounds of Vergeer et al. (2016)."""

    def highest(own: Doubles, other: Doubles) -> float:
        levels = np.linspace(0, np.log(len(other) + 1), 200)[1:]
        hits, errors = (len(side) - np.searchsorted(np.sort(side), levels) for side in (own, other))
        pays = hits / (len(own) + 1) >= np.exp(levels) * (errors + 1) / (len(other) + 1)
        return float(levels[pays].max(initial=0))

    return np.array([-highest(-ratios[~labels], -ratios[labels]), highest(ratios[labels], ratios[~labels])])
