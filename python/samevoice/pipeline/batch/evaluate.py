"""Error rates of a score list, against the labels of a trial list or of data sets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from samevoice import metrics
from samevoice.arrays import Doubles, Flags, Indices
from samevoice.errors import SamevoiceError, require_range, warn
from samevoice.io.datasets.dataset import DatasetSource, Utterance, as_dataset
from samevoice.io.datasets.kaldi_directory import read_labels
from samevoice.io.lists.scores import Scores, ScoresSource, as_scores
from samevoice.io.lists.trials import Trials, TrialsSource, as_trials

if TYPE_CHECKING:
    from samevoice.pipeline.batch.plan import Plan

_Data = DatasetSource | tuple[DatasetSource, DatasetSource]
_Sides = list[Indices]
"""The speaker of each trial's enrollment, and that of its test."""


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Rates are fractions. `actual_dcf`, `c_primary` and `cllr` mean something only if the scores are LLRs."""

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
    min_c_primary: float
    c_primary: float
    """The mean normalized cost at `metrics.NIST_PRIMARY`."""
    miss_rates: Mapping[float, float]
    """By false-accept rate."""
    by_sex: Mapping[str, Evaluation] = field(default_factory=dict)
    """Under "f" and "m", if data sets gave the sexes. A trial across the sexes is in neither."""

    def __str__(self) -> str:
        interval = " (95%: {:.2%} to {:.2%})".format(*self.eer_interval) if self.eer_interval else ""
        return (
            f"EER {self.eer:.2%}{interval}, minDCF {self.min_dcf:.3f}, actual DCF {self.actual_dcf:.3f}, "
            f"Cllr {self.cllr:.3f}, minCllr {self.min_cllr:.3f}; "
            f"{self.targets:,} target and {self.nontargets:,} non-target trials"
        )


def evaluate(
    scores: ScoresSource,
    trials: TrialsSource | None = None,
    costs: metrics.Costs | str = "voxceleb",
    *,
    data: _Data | None = None,
    false_accepts: Sequence[float] = (0.01, 0.001),
) -> Evaluation:
    """Join scores to labelled trials by their ids.

    Args:
        trials: with `data`, it may lack labels. By default it is then the tests' own list, or else the scored pairs.
        costs: can name a preset of `metrics.PRESETS`.
        data: the data set that was scored, or (enrollments, tests). It gives speakers and sexes.
        false_accepts: the rates at which to report the misses.
    """
    costs = metrics.as_costs(costs)
    for rate in false_accepts:
        require_range("a false-accept rate", rate, 0, 1)
    work = None
    if data is not None:
        scores = as_scores(scores)
        work = _find_in_data(scores, trials, data)
        trials = work.trials
    elif trials is None:
        raise SamevoiceError("error rates need labels; give a trial list, or the data that was scored")
    trials = as_trials(trials)
    is_target = trials.labels()
    values = as_scores(scores).aligned(trials)
    sides = _speakers(trials, work)
    result = _measure(values, is_target, sides, costs, false_accepts)
    by_sex = {
        sex: _measure(values[own], is_target[own], sides and [side[own] for side in sides], costs, false_accepts)
        for sex, own in (_sexes(work) if work else {}).items()
        if is_target[own].any() and not is_target[own].all()
    }
    return replace(result, by_sex=by_sex)


def _measure(
    values: Doubles, is_target: Flags, sides: _Sides | None, costs: metrics.Costs, false_accepts: Sequence[float]
) -> Evaluation:
    curve, targets, interval = metrics.det_curve(values, is_target), int(np.count_nonzero(is_target)), None
    if sides and len(np.unique(sides[0][is_target])) >= metrics.MIN_BOOTSTRAP_SPEAKERS:
        interval = metrics.eer_interval(values, is_target, *sides, curve=curve)
    return Evaluation(
        eer=curve.eer(),
        eer_interval=interval,
        min_dcf=curve.min_dcf(costs),
        actual_dcf=curve.actual_dcf(costs),
        cllr=curve.cllr(),
        min_cllr=curve.min_cllr(),
        targets=targets,
        nontargets=len(values) - targets,
        costs=costs,
        curve=curve,
        min_c_primary=fmean(map(curve.min_dcf, metrics.NIST_PRIMARY)),
        c_primary=fmean(map(curve.actual_dcf, metrics.NIST_PRIMARY)),
        miss_rates={rate: curve.miss_rate(rate) for rate in false_accepts},
    )


def _find_in_data(scores: Scores, trials: TrialsSource | None, data: _Data) -> Plan:
    """The plan's trials have labels. Unless a list asks for them, target trials within a session are left out."""
    from samevoice.pipeline.batch.plan import match
    from samevoice.pipeline.batch.trials import within_session

    sources = data if isinstance(data, tuple) and len(data) == 2 and not isinstance(data[0], Utterance) else [data]
    sets = [as_dataset(source, allow_commands=True) for source in sources]  # no audio is read, so no command runs
    listed = sets[-1].trials_path if trials is None else trials
    work = match(sets[0], sets[-1], Trials(scores.pairs, None, scores.name) if listed is None else listed)
    pairs, is_target = work.trials.pairs, work.same_speaker()
    if listed is None and (easy := is_target & within_session(work)).any():
        warn(f"{scores.name}: {easy.sum():,} target trials within one session are left out; a trial list can keep them")
        pairs, is_target = replace(pairs, enroll=pairs.enroll[~easy], test=pairs.test[~easy]), is_target[~easy]
    return replace(work, trials=Trials(pairs, is_target, work.trials.name))


def _sexes(work: Plan) -> dict[str, Flags]:
    """A trial has its enrollment's sex, unless the test is known to have the other."""
    pairs = work.trials.pairs
    return {
        sex: np.array([model[0].sex == sex for model in work.models])[pairs.enroll]
        & np.array([test.sex in (sex, None) for test in work.tests])[pairs.test]
        for sex in "fm"
    }


def _speakers(trials: Trials, work: Plan | None) -> _Sides | None:
    """The speakers are those of the ids that target trials link.

    The data, an `utt2spk` beside the list, or the folders that the ids begin with, link more. A grouping that puts a
    non-target trial within one speaker is wrong, as it is for calls with two targets.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    pairs, is_target = trials.pairs, trials.labels()
    if work:
        names = [model[0].speaker for model in work.models] + [test.speaker for test in work.tests]
    else:
        listed = read_labels(Path(trials.name).with_name("utt2spk")) if Path(trials.name).is_file() else {}
        names = [listed.get(name) or name.partition("/")[0] for name in pairs.enroll_ids + pairs.test_ids]
    codes: dict[str, int] = {}
    groups, first_test = np.array([codes.setdefault(name, len(codes)) for name in names]), len(pairs.enroll_ids)
    for nodes in (groups, np.arange(len(names))):
        ends = nodes[pairs.enroll[is_target]], nodes[first_test + pairs.test[is_target]]
        links = coo_array((np.ones(len(ends[0]), np.bool_), ends), shape=(len(names), len(names)))
        linked = connected_components(links, directed=False)[1][nodes]
        speakers = np.unique(linked, return_inverse=True)[1].astype(np.int32)
        sides = [speakers[pairs.enroll], speakers[first_test:][pairs.test]]
        if np.array_equal(sides[0] == sides[1], is_target):
            return sides
    return None
