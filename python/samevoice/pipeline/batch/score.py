"""Scoring a list of trials between two data sets."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from samevoice.arrays import Flags, Indices
from samevoice.errors import SamevoiceError, warn
from samevoice.io.datasets.dataset import Utterance
from samevoice.io.lists.pairs import Pairs
from samevoice.io.lists.scores import Scores
from samevoice.pipeline.batch.plan import Plan
from samevoice.pipeline.jobs.job import Job
from samevoice.pipeline.model.system_model import ScoringOptions, SystemModel
from samevoice.pipeline.model.voiceprint import Voiceprint
from samevoice.pipeline.scoring import recording
from samevoice.pipeline.scoring.candidates import MOST_VOICEPRINTS, Candidates, TrialScores
from samevoice.pipeline.scoring.decision import ABSTAIN_REASONS, TRUSTED, assess
from samevoice.pipeline.scoring.enrollment import enroll_recording
from samevoice.pipeline.speech_reader import read_channels, read_single_speaker


class Outcomes(NamedTuple):
    """Some of the trials, scored."""

    rows: Indices
    scores: TrialScores

    @staticmethod
    def join(runs: Iterable[Outcomes]) -> Outcomes:
        rows, scores = zip(*runs, strict=True)
        return Outcomes(np.concatenate(rows), TrialScores.join(scores))


class _Test(NamedTuple):
    utterance: Utterance
    rows: Indices
    """Its trials."""
    columns: Indices
    """Their voiceprints among the candidates."""


def score(model: SystemModel, options: ScoringOptions, work: Plan, job: Job, llr: bool) -> Scores:
    """The scores, or the likelihood ratios, in the order of the trials."""
    calibration = model.calibrations.get(options.key)
    if llr and calibration is None:
        raise SamevoiceError(f"{model.name}: is not calibrated for these options, so it gives no LLRs; run calibrate")
    pairs, values, doubts = work.trials.pairs, np.full(len(work.trials), np.nan), Counter[int]()
    if len(inside := np.flatnonzero(in_own_model(work, recording_identity))):
        warn(
            f"in {len(inside):,} trials, such as {' '.join(pairs[inside[0]])}, the test recording is part of the model "
            "that it is scored against, which flatters the system"
        )
    for rows, scores in run(model, options, work, job):
        llrs, reasons = assess(calibration, scores) if calibration else (None, np.empty(0, np.int32))
        values[rows] = llrs if llr else scores.scores
        doubts.update(reasons[reasons != TRUSTED].tolist())
    if doubts:
        causes = ", ".join(f"{list(ABSTAIN_REASONS)[reason]}: {count:,}" for reason, count in sorted(doubts.items()))
        warn(f'verify would say "cannot tell" to {doubts.total():,} trials ({causes}){", so their LLR is 0" * llr}')
    kept = ~np.isnan(values)
    return Scores(Pairs(pairs.enroll_ids, pairs.test_ids, pairs.enroll[kept], pairs.test[kept]), values[kept])


def run(model: SystemModel, options: ScoringOptions, work: Plan, job: Job) -> Iterator[Outcomes]:
    """Yield every trial's outcome, but for those of recordings that were skipped.

    Models go some at a time, and meet only the tests that have trials with them. So a sparse list costs time in
    proportion to its length.
    """
    for role, speakers in model.speakers.items():
        if shared := sorted(work.speakers().intersection(speakers)):
            warn(
                f"{len(shared)} speaker(s) of these trials, such as {shared[0]}, have the names of the system's "
                f"{role} speakers; if they are the same people, the scores flatter the system"
            )
    recordings = {id(each): each for group in (*work.models, work.tests) for each in group}
    usable = set(map(id, job.readable(list(recordings.values()), model.front_end, work.trials.name)))
    pairs, scored = work.trials.pairs, 0
    order = np.lexsort((pairs.test, pairs.enroll // MOST_VOICEPRINTS)).astype(np.int32)
    for rows in np.split(order, np.flatnonzero(np.diff(pairs.enroll[order] // MOST_VOICEPRINTS)) + 1):
        wanted = np.unique(pairs.enroll[rows]).tolist()
        items = [(each, key) for key in wanted for each in work.models[key] if id(each) in usable]
        voiceprints: dict[int, Voiceprint] = {}
        for shard in job.map_utterances(partial(_enroll, model, job.cache), items, "Enrolling"):
            for (_, key), person in shard:
                voiceprints[key] = voiceprints[key].merged(person) if key in voiceprints else person
        if not voiceprints:
            continue
        columns = np.full(len(work.models), -1, np.int32)
        columns[list(voiceprints)] = np.arange(len(voiceprints))
        rows = rows[columns[pairs.enroll[rows]] >= 0]
        by_test = np.split(rows, np.flatnonzero(np.diff(pairs.test[rows])) + 1)
        tests = [_Test(work.tests[pairs.test[own[0]]], own, columns[pairs.enroll[own]]) for own in by_test]
        tests = [test for test in tests if id(test.utterance) in usable]
        candidates = Candidates(model, list(voiceprints.values()), options.key)
        read = partial(_accumulate, candidates, options.transform, job.cache)
        for outcomes in job.map_utterances(read, tests, finish=partial(_score_shard, candidates)):
            scored += len(outcomes.rows)
            job.report("Scoring", scored / len(pairs))
            yield outcomes
    if not scored:
        raise SamevoiceError(f"{work.trials.name}: no trial has two recordings that can be used")
    if scored < len(pairs):
        warn(f"{len(pairs) - scored:,} of the {len(pairs):,} trials have no score, as their recordings were left out")


def in_own_model(work: Plan, trait: Callable[[Utterance], Hashable]) -> Flags:
    """(trials,): whether the test shares a trait, unless that is None, with a recording of its model."""
    numbers: dict[Hashable, int] = {None: 0}
    tests = np.array([numbers.setdefault(trait(test), len(numbers)) for test in work.tests], np.int64)
    held = [
        index * len(numbers) + number
        for index, model in enumerate(work.models)
        for each in model
        if (number := numbers.get(trait(each)))
    ]
    pairs = work.trials.pairs
    return (
        np.isin(pairs.enroll * np.int64(len(numbers)) + tests[pairs.test], held) if held else np.zeros(len(pairs), bool)
    )


def recording_identity(utterance: Utterance) -> Hashable:
    return utterance.audio.identity() or id(utterance.audio)


def _enroll(model: SystemModel, cache: Path | None, utterance: Utterance) -> Voiceprint:
    return enroll_recording(model, read_single_speaker(utterance.audio, model.front_ends, cache), utterance.sex)[0]


def _accumulate(
    candidates: Candidates, transform: str, cache: Path | None, test: Utterance
) -> list[recording.ChannelStatistics]:
    model = candidates.model
    if candidates.key.norm == "h" and test.handset and test.handset not in model.handsets:
        known = ", ".join(model.handsets)
        raise SamevoiceError(
            f"{test.audio.name}: the system knows no handset {test.handset!r}; use {known} or no label"
        )
    return recording.accumulate(candidates, transform, read_channels(test.audio, model.front_ends, cache))


def _score_shard(candidates: Candidates, shard: Sequence[tuple[_Test, list[recording.ChannelStatistics]]]) -> Outcomes:
    tests, channels = zip(*shard, strict=True)
    matches = recording.match(candidates, channels, [test.utterance.handset for test in tests])
    return Outcomes.join(
        Outcomes(test.rows, found.scores.pick(test.columns)) for test, found in zip(tests, matches, strict=True)
    )
