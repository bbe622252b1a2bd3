"""Error rates of a score list against a trial list."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from samevoice import metrics
from samevoice.errors import SamevoiceError
from samevoice.io.datasets.kaldi_directory import read_labels
from samevoice.io.lists.scores import Scores
from samevoice.io.lists.trials import Trials


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Rates are fractions. `actual_dcf` and `cllr` mean something only if the scores are LLRs."""

    eer: float
    eer_interval: tuple[float, float] | None
    """95%, from resampling speakers. None if the speakers are too few, or cannot be told from the list."""
    min_dcf: float
    actual_dcf: float
    cllr: float
    min_cllr: float
    targets: int
    nontargets: int
    costs: metrics.Costs
    curve: metrics.DetCurve = field(repr=False)

    def __str__(self) -> str:
        interval = " (95%: {:.2%} to {:.2%})".format(*self.eer_interval) if self.eer_interval else ""
        return (
            f"EER {self.eer:.2%}{interval}, minDCF {self.min_dcf:.3f}, actual DCF {self.actual_dcf:.3f}, "
            f"Cllr {self.cllr:.3f}, minCllr {self.min_cllr:.3f}; "
            f"{self.targets:,} target and {self.nontargets:,} non-target trials"
        )


def evaluate(
    scores: Scores | str | os.PathLike[str],
    trials: Trials | str | os.PathLike[str],
    costs: metrics.Costs | str = "voxceleb",
) -> Evaluation:
    """Join scores to labelled trials by their ids. `costs` can name a preset of `metrics.PRESETS`."""
    if isinstance(costs, str):
        if costs not in metrics.PRESETS:
            raise SamevoiceError(f"there are no costs named {costs!r}; choose from {', '.join(metrics.PRESETS)}")
        costs = metrics.PRESETS[costs]
    trials = trials if isinstance(trials, Trials) else Trials.read(trials)
    if (is_target := trials.is_target) is None:
        raise SamevoiceError(f"{trials.name}: has no labels; add a column that says target or nontarget")
    targets = int(is_target.sum())
    if not 0 < targets < len(trials):
        raise SamevoiceError(
            f"{trials.name}: has no {'non-' * bool(targets)}target trials; error rates need both kinds"
        )
    values = (scores if isinstance(scores, Scores) else Scores.read(scores)).aligned(trials)
    curve, speakers = metrics.det_curve(values, is_target), _speakers(trials)
    return Evaluation(
        eer=curve.eer(),
        eer_interval=speakers and metrics.eer_interval(values, is_target, *speakers),
        min_dcf=curve.min_dcf(costs),
        actual_dcf=metrics.actual_dcf(values, is_target, costs),
        cllr=metrics.cllr(values, is_target),
        min_cllr=curve.min_cllr(),
        targets=targets,
        nontargets=len(trials) - targets,
        costs=costs,
        curve=curve,
    )


def _speakers(trials: Trials) -> tuple[NDArray[np.int32], NDArray[np.int32]] | None:
    """The speaker on each side of each trial, from the ids that target trials link.

    An `utt2spk` beside the list, or the folders that the ids begin with, link more. A grouping that puts a
    non-target trial within one speaker is wrong, as it is for calls with two targets.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    pairs, is_target = trials.pairs, np.asarray(trials.is_target)
    ids, tests = pairs.enroll_ids + pairs.test_ids, pairs.test + len(pairs.enroll_ids)
    listed = read_labels(Path(trials.name).with_name("utt2spk")) if Path(trials.name).is_file() else {}
    codes: dict[str, int] = {}
    groups = np.array([codes.setdefault(listed.get(name) or name.partition("/")[0], len(codes)) for name in ids])
    for nodes in (groups.astype(np.int32), np.arange(len(ids), dtype=np.int32)):
        ends = nodes[pairs.enroll[is_target]], nodes[tests[is_target]]
        links = coo_array((np.ones(len(ends[0]), np.bool_), ends), shape=(len(ids), len(ids)))
        speakers = connected_components(links, directed=False)[1][nodes]
        sides = speakers[pairs.enroll], speakers[tests]
        if np.array_equal(sides[0] == sides[1], is_target):
            return sides if len(np.unique(sides[0][is_target])) >= metrics.MIN_BOOTSTRAP_SPEAKERS else None
    return None
