"""Score normalization: a score becomes its distance, in deviations, from the scores of a cohort of impostors.

z    by the cohort's recordings against the model
h    as z, by those from the test's kind of handset (H-Norm)
t    by the test against the cohort's models
zt   z, then t by cohort models that were themselves z-normalized
s    the mean of z and t
as   as s, by the highest cohort scores alone (adaptive S-norm)
am   as as, but only their mean is taken off. Their deviation is small for sound unlike the cohort's, and dividing by it
     would raise such strangers' scores
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from samevoice.arrays import Flags, Floats, as_finite
from samevoice.errors import SamevoiceError, require_range

Norm = Literal["none", "z", "h", "t", "zt", "s", "as", "am"]

MODEL_SIDE = ("z", "h", "zt", "s", "as", "am")
"""The norms that score the cohort's recordings against each model."""
TEST_SIDE = ("t", "zt", "s", "as", "am")
"""The norms that score each test against the cohort's models."""
SMALLEST_COHORT = 3


@dataclass(frozen=True)
class CohortLabels:
    """One label for each member of the cohort, where known."""

    speakers: Sequence[str] = ()
    handsets: Sequence[str] = ()
    sexes: Sequence[str] = ()


class _Spread(NamedTuple):
    mean: Floats
    deviation: Floats

    def apply(self, scores: Floats) -> Floats:
        return (scores - self.mean) / self.deviation


class Normalizer:
    """Normalizes the scores of any tests against one set of models.

    Args:
        cohort_scores: (cohort, models): the cohort's recordings against the models; t does without.
            For zt, the cohort's own models follow as more columns.
        labels: h needs the handsets. With speakers, zt does not normalize a member by their own recordings.
        sexes: each model's sex, or None. A model that has one is normalized by the members of that sex.
        top: how many cohort scores the adaptive norms keep.
        left_out: how many of the very highest are passed over, for a cohort that may hold the speaker.
    """

    def __init__(
        self,
        norm: Norm,
        cohort_scores: ArrayLike | None = None,
        *,
        labels: CohortLabels = CohortLabels(),
        sexes: Sequence[str | None] = (),
        top: int = 200,
        left_out: int = 0,
    ) -> None:
        if norm not in get_args(Norm):
            raise SamevoiceError(f"the norm must be one of {', '.join(get_args(Norm))}, not {norm!r}")
        require_range("top", top, SMALLEST_COHORT)
        require_range("left_out", left_out, 0)
        self._norm, self._top = norm, top if norm in ("as", "am") else None
        self._left_out = left_out
        self._cohort_sexes = np.array(labels.sexes, np.str_)
        self._sexes = np.array([sex or "" for sex in sexes] if labels.sexes else [], np.str_)
        self._by_handset: dict[str, _Spread] = {}
        if norm not in MODEL_SIDE:
            return
        if cohort_scores is None:
            raise SamevoiceError(f"the norm {norm!r} needs the cohort's scores against the models")
        scores = as_finite(cohort_scores, np.float32, (None, None), "cohort_scores")
        everyone = np.ones(len(scores), np.bool_)
        if norm == "zt":
            scores, among_members = np.split(scores, [-len(scores)], axis=1)
            self._of_members = self._member_spread(among_members, labels)
        if norm != "h":
            self._of_models = self._model_spread(scores, everyone)
        elif len(labels.handsets) != len(scores):
            raise SamevoiceError("H-Norm needs a handset label for each member of the cohort")
        for handset in sorted(set(labels.handsets)) if norm == "h" else ():
            self._by_handset[handset] = self._model_spread(scores, np.array(labels.handsets) == handset)

    def __call__(self, scores: ArrayLike, test_scores: ArrayLike | None = None, handsets: Sequence[str] = ()) -> Floats:
        """Normalize (tests, models) scores.

        Args:
            test_scores: (tests, cohort): the tests against the cohort's models, for t, zt, s, as and am.
            handsets: each test's handset, for h.
        """
        raw = as_finite(scores, np.float32, (None, None), "scores")
        if self._norm == "none":
            return raw
        if self._norm == "h":
            if len(handsets) != len(raw):
                raise SamevoiceError(f"H-Norm needs {len(raw)} handset labels, not {len(handsets)}")
            return np.array([self._of(handset).apply(row) for handset, row in zip(handsets, raw, strict=True)])
        if self._norm == "z":
            return self._of_models.apply(raw)
        if test_scores is None:
            raise SamevoiceError(f"the norm {self._norm!r} needs the tests' scores against the cohort")
        cohort = as_finite(test_scores, np.float32, (len(raw), None), "test_scores")
        if self._norm == "zt":
            return self._by_test(self._of_models.apply(raw), self._of_members.apply(cohort))
        by_test = self._by_test(raw, cohort)
        return by_test if self._norm == "t" else (by_test + self._of_models.apply(raw)) / 2

    def _spread(self, scores: Floats) -> _Spread:
        return _spread(scores, self._top, self._left_out, scales=self._norm != "am")

    def _of(self, handset: str) -> _Spread:
        if handset not in self._by_handset:
            known = ", ".join(self._by_handset)
            raise SamevoiceError(f"the cohort has no handset {handset!r}; use one of {known}, or no label")
        return self._by_handset[handset]

    def _groups(self, cohort_size: int) -> list[tuple[Flags | slice, Flags]]:
        """The models of each sex, and the members that normalize them."""
        everyone = np.ones(cohort_size, np.bool_)
        groups: list[tuple[Flags | slice, Flags]] = [
            (self._sexes == sex, self._cohort_sexes == sex if sex else everyone) for sex in set(self._sexes)
        ]
        return groups or [(slice(None), everyone)]

    def _model_spread(self, scores: Floats, eligible: Flags) -> _Spread:
        mean, deviation = np.empty((2, scores.shape[1]), np.float32)
        for models, members in self._groups(len(scores)):
            own = scores if (members & eligible).all() else scores[members & eligible]
            mean[models], deviation[models] = self._spread(own[:, models].T)
        return _Spread(mean, deviation)

    def _member_spread(self, scores: Floats, labels: CohortLabels) -> _Spread:
        speakers: NDArray[np.generic] = np.array(labels.speakers or range(len(scores)))
        eligible = speakers[:, None] != speakers
        if labels.sexes:
            eligible &= self._cohort_sexes[:, None] == self._cohort_sexes
        spreads = [_spread(column[None, others], None) for column, others in zip(scores.T, eligible, strict=True)]
        return _Spread(*np.concatenate(spreads, axis=1))

    def _by_test(self, scores: Floats, cohort: Floats) -> Floats:
        if not len(self._sexes):
            return self._spread(cohort).apply(scores.T).T
        result = np.empty_like(scores)
        for models, members in self._groups(cohort.shape[1]):
            result[:, models] = self._spread(cohort[:, members]).apply(scores[:, models].T).T
        return result


def _spread(scores: Floats, top: int | None, left_out: int = 0, scales: bool = True) -> _Spread:
    """Of each row of (rows, cohort), or of its `top` highest."""
    if left_out:
        scores = np.partition(scores, -min(left_out, scores.shape[1]), axis=1)[:, :-left_out]
    if scores.shape[1] < SMALLEST_COHORT:
        raise SamevoiceError(
            f"a score is to be normalized by {scores.shape[1]} cohort recordings; give {SMALLEST_COHORT} or more"
        )
    if top is not None and top < scores.shape[1]:
        scores = np.partition(scores, -top, axis=1)[:, -top:]
    mean = scores.mean(axis=1)
    deviation = scores.std(axis=1) if scales else np.ones_like(mean)
    if (deviation <= 1e-5 * abs(mean)).any():
        raise SamevoiceError("the cohort's scores have no spread; give recordings of several different speakers")
    return _Spread(mean, deviation)
