"""Makes trial lists from the labels of a data set."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from samevoice.arrays import Flags, as_count
from samevoice.errors import SamevoiceError, warn
from samevoice.io.audio.audio import AudioFile
from samevoice.io.datasets.dataset import DatasetSource, Utterance, as_dataset
from samevoice.io.kaldi.scp import CommandAudio
from samevoice.io.lists.pairs import Pairs
from samevoice.io.lists.table import MAX_ROWS
from samevoice.io.lists.trials import Trials
from samevoice.pipeline.batch.plan import Plan

_Numbers = NDArray[np.int64]


def make_trials(
    data: DatasetSource, *, size: int = 1_000_000, same_sex: bool = False, same_session: bool = False, seed: int = 0
) -> Trials:
    """Pair the utterances of a data set, each pair once at most. No audio is read.

    Args:
        size: the most trials. Past it they are drawn, and targets get half of the list if there are so many.
        same_sex: pair only people of one sex.
        same_session: also make target trials within one session, which are far easier than real ones.
    """
    size, rng = as_count("size", size, 2, MAX_ROWS), np.random.default_rng(as_count("seed", seed, 0))
    dataset = as_dataset(data, allow_commands=True)  # no audio is read, so no command runs
    if same_sex and (unknown := sum(each.sex is None for each in dataset)):
        if unknown == len(dataset):
            raise SamevoiceError(f"{dataset.name}: gives nobody's sex; add spk2gender, or a column called sex")
        warn(f"{dataset.name}: {unknown:,} utterance(s) of unknown sex are left out")
        dataset = dataset.select(lambda each: each.sex is not None)
    labels = [(same_sex and each.sex, each.speaker, each.id if same_session else _session(each)) for each in dataset]
    # In this order an utterance is followed by its own session, its speaker's other sessions, and then strangers.
    groups = np.array([_number([label[:depth] for label in labels]) for depth in (1, 2, 3)])
    order = np.lexsort(groups[::-1])
    sex_ends, speaker_ends, session_ends = map(_run_ends, groups[:, order])
    targets, strangers = int((speaker_ends - session_ends).sum()), int((sex_ends - speaker_ends).sum())
    if not targets:
        cause = "two utterances" if same_session else "utterances from two sessions"
        raise SamevoiceError(f"{dataset.name}: no speaker has {cause}, so there is no target trial; add some")
    if not strangers:
        raise SamevoiceError(f"{dataset.name}: has no two speakers{' of one sex' * same_sex}; add some")
    targets = min(targets, max(size // 2, size - strangers))
    strangers = min(strangers, size - targets)
    drawn = np.hstack([_draw(session_ends, speaker_ends, targets, rng), _draw(speaker_ends, sex_ends, strangers, rng)])
    # Otherwise the first speakers would always be enrolled, and the last always be tested.
    enroll, test = order[np.where(drawn.sum(axis=0) % 2, drawn, drawn[::-1])]
    rows = np.argsort(enroll * len(dataset) + test)
    (enrolled, enroll), (tested, test) = (np.unique(side[rows], return_inverse=True) for side in (enroll, test))
    enroll_ids, test_ids = (tuple(dataset[index].id for index in used.tolist()) for used in (enrolled, tested))
    pairs = Pairs(enroll_ids, test_ids, enroll.astype(np.int32), test.astype(np.int32))
    return Trials(pairs, rows < targets, f"the trials of {dataset.name}")


def within_session(work: Plan) -> Flags:
    """(trials,): whether the test shares a session with a recording of its model."""
    from samevoice.pipeline.batch.score import in_own_model

    return in_own_model(work, _session)


def _session(utterance: Utterance) -> Hashable:
    """Without a label, each file is a session, and so the segments of one file share theirs."""
    if utterance.session:
        return utterance.speaker, utterance.session
    return utterance.audio.name if isinstance(utterance.audio, AudioFile | CommandAudio) else (utterance.id,)


def _number(labels: Sequence[Hashable]) -> list[int]:
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(label, len(numbers)) for label in labels]


def _run_ends(numbers: _Numbers) -> _Numbers:
    """For each place, where its run of equal numbers ends."""
    runs = np.cumsum(np.diff(numbers, prepend=-1) != 0)
    return np.searchsorted(runs, runs, side="right")


def _draw(starts: _Numbers, ends: _Numbers, count: int, rng: np.random.Generator) -> _Numbers:
    """(2, count) different pairs (i, j) with starts[i] <= j < ends[i], without listing them all.

    The pairs are cut into `count` even runs, and each run gives one.
    """
    totals, steps = np.cumsum(ends - starts), np.arange(count + 1)
    whole, rest = divmod(totals[-1], count)
    edges = steps * whole + steps * rest // count
    ranks = rng.integers(edges[:-1], edges[1:])
    first = np.searchsorted(totals, ranks, side="right")
    return np.array([first, ends[first] - totals[first] + ranks])
