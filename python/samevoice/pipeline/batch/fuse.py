"""Calibrates and fuses score lists by linear logistic regression, as the BOSARIS toolkit does."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from samevoice.backend.calibration import FEWEST_TRIALS, logistic_regression
from samevoice.errors import SamevoiceError, require_range
from samevoice.io.lists.scores import Scores, ScoresSource, as_scores
from samevoice.io.lists.trials import Trials, TrialsSource, as_trials


@dataclass(frozen=True, eq=False, kw_only=True)
class FusedScores(Scores):
    """Natural-log likelihood ratios: `offset`, plus each list's score times its weight."""

    weights: tuple[float, ...]
    offset: float


def fuse(
    scores: ScoresSource | Sequence[ScoresSource],
    trials: TrialsSource,
    apply: ScoresSource | Sequence[ScoresSource] | None = None,
    *,
    prior: float = 0.5,
) -> FusedScores:
    """Learn a weight for each list of scores from labelled trials. A single list is calibrated.

    Args:
        apply: the same systems' scores of other trials, in the same order. By default `trials` themselves are fused.
        prior: the targets' share of the fit. The ratios are most exact near the threshold for this prior.
    """
    require_range("the prior", prior, 1e-6, 1 - 1e-6)
    sources, others = _as_list(scores), None if apply is None else _as_list(apply)
    if not sources:
        raise SamevoiceError("there are no scores to fuse; give one list or more")
    if others is not None and len(others) != len(sources):
        cure = "give one for each, in the same order"
        raise SamevoiceError(f"there are {len(sources)} score list(s) to learn from and {len(others)} to apply; {cure}")
    trials = as_trials(trials)
    is_target, pairs = trials.labels(FEWEST_TRIALS), trials.pairs
    columns = [as_scores(source).aligned(trials) for source in sources]
    # The regression standardizes its terms, so this only keeps their squares finite, and tiny scores from vanishing.
    scales = np.array([abs(column).max() or 1 for column in columns])
    terms = np.column_stack([*columns, np.ones(len(trials))]) / np.append(scales, 1)
    *weights, offset = (logistic_regression(terms, is_target, prior=prior) / np.append(scales, 1)).tolist()
    if others is not None:
        lists = list(map(as_scores, others))
        longest = max(lists, key=len)  # so that a trial which any list lacks is reported, not dropped
        pairs = longest.pairs
        columns = [each.aligned(Trials(pairs, None, longest.name)) for each in lists]
    values = np.column_stack(columns) @ weights + offset
    return FusedScores(pairs, values, "the fused scores", weights=tuple(weights), offset=offset)


def _as_list(sources: ScoresSource | Sequence[ScoresSource]) -> list[ScoresSource]:
    return [sources] if isinstance(sources, str | os.PathLike | Scores) else list(sources)
