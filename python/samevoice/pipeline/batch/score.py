"""Scoring a list of trials between two data sets."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from samevoice.arrays import Flags, Indices
from samevoice.errors import SamevoiceError
from samevoice.io.datasets.dataset import Utterance
from samevoice.io.lists.pairs import Pairs
from samevoice.io.lists.scores import Scores
from samevoice.pipeline.batch.plan import Plan
from samevoice.pipeline.jobs.job import Job, attempt, shards, tell
from samevoice.pipeline.model.system_model import Method, Parts
from samevoice.pipeline.model.voiceprint import Voiceprint, enroll
from samevoice.pipeline.scoring.candidates import MOST_VOICEPRINTS, Panel, Scored
from samevoice.pipeline.scoring.recording import Heard, hear, match
from samevoice.pipeline.speech_reader import hear_each, hear_one


class Outcomes(NamedTuple):
    """Some of the trials, scored."""

    rows: Indices
    scored: Scored
    is_flawed: Flags


def run(parts: Parts, method: Method, work: Plan, job: Job) -> Iterator[Outcomes]:
    """Yield every trial's outcome, but for those of recordings that were skipped.

    Models go a panel at a time, and a panel hears only the tests that have trials with it. So a sparse list
    costs time in proportion to its length.
    """
    for role, speakers in parts.speakers.items():
        if shared := sorted(work.speakers().intersection(speakers)):
            tell(
                f"{len(shared)} speaker(s) of these trials, such as {shared[0]}, have the names of the system's "
                f"{role} speakers; if they are the same people, the scores flatter the system"
            )
    recordings = {id(each): each for group in (*work.models, work.tests) for each in group}
    usable = set(map(id, job.readable(list(recordings.values()), parts.front_end, work.trials.name)))
    pairs, scored = work.trials.pairs, 0
    order = np.lexsort((pairs.test, pairs.enroll // MOST_VOICEPRINTS)).astype(np.int32)
    for rows in np.split(order, np.flatnonzero(np.diff(pairs.enroll[order] // MOST_VOICEPRINTS)) + 1):
        wanted = np.unique(pairs.enroll[rows]).tolist()
        voiceprints = _enroll_all(
            parts, {key: [each for each in work.models[key] if id(each) in usable] for key in wanted}, job
        )
        if not voiceprints:
            continue
        columns = np.full(len(work.models), -1, np.int32)
        columns[list(voiceprints)] = np.arange(len(voiceprints))
        rows = rows[columns[pairs.enroll[rows]] >= 0]
        by_test = np.split(rows, np.flatnonzero(np.diff(pairs.test[rows])) + 1)
        tests = [_Test(work.tests[pairs.test[own[0]]], own, columns[pairs.enroll[own]]) for own in by_test]
        panel = Panel(parts, list(voiceprints.values()), method.task)
        task = partial(_score_shard, panel, method.transform, job.cache, job.skip_bad)
        for outcomes, failures in job.map(task, shards([test for test in tests if id(test.utterance) in usable])):
            for utterance_id, error in failures:
                job.leave_out(utterance_id, error)
            if outcomes:
                scored += len(outcomes.rows)
                job.report("Scoring", scored / len(pairs))
                yield outcomes
    if not scored:
        raise SamevoiceError(f"{work.trials.name}: no trial has two recordings that can be used")
    if scored < len(pairs):
        tell(f"{len(pairs) - scored:,} of the {len(pairs):,} trials have no score, as their recordings were left out")


def score(parts: Parts, method: Method, work: Plan, job: Job, llr: bool) -> Scores:
    """The scores, or the likelihood ratios, in the order of the trials."""
    calibration = parts.calibrations.get(method.task) if llr else None
    if llr and calibration is None:
        raise SamevoiceError(f"{parts.name}: is not calibrated for these options, so it gives no LLRs; run calibrate")
    pairs, values, flawed = work.trials.pairs, np.full(len(work.trials), np.nan), 0
    for rows, scored, is_flawed in run(parts, method, work, job):
        values[rows] = np.where(is_flawed, 0, calibration.llr(*scored.measures)) if calibration else scored.scores
        flawed += int(is_flawed.sum())
    if flawed and parts.calibrations:
        effect = ", so their LLR is 0" if llr else ""
        tell(f"{flawed:,} trials have audio that is clipped, or too narrow in band for this system{effect}")
    kept = ~np.isnan(values)
    return Scores(Pairs(pairs.enroll_ids, pairs.test_ids, pairs.enroll[kept], pairs.test[kept]), values[kept])


class _Test(NamedTuple):
    utterance: Utterance
    rows: Indices
    """Its trials."""
    columns: Indices
    """Their voiceprints in the panel."""


def _score_shard(
    panel: Panel, transform: str, cache: Path | None, skip_bad: bool, tests: Sequence[_Test]
) -> tuple[Outcomes | None, list[tuple[str, SamevoiceError]]]:
    def listen(test: _Test) -> list[Heard]:
        audio, handset = test.utterance.audio, test.utterance.handset
        if panel.task.norm == "h" and handset and handset not in panel.parts.handsets:
            known = ", ".join(panel.parts.handsets)
            raise SamevoiceError(f"{audio.name}: the system knows no handset {handset!r}; use {known} or no label")
        return hear(panel, transform, hear_each(audio, panel.parts.front_end, cache))

    kept, recordings, failures = [], [], []
    for test in tests:
        if isinstance(heard := attempt(listen, test, skip_bad), SamevoiceError):
            failures.append((test.utterance.id, heard))
        else:
            kept.append(test)
            recordings.append(heard)
    if not kept:
        return None, failures
    matches = match(panel, recordings, [test.utterance.handset for test in kept])
    narrow = np.array([entry.is_narrow for entry in panel.entries])
    return Outcomes(
        np.concatenate([test.rows for test in kept]),
        Scored.join([found.scored.pick(test.columns) for test, found in zip(kept, matches, strict=True)]),
        np.concatenate(
            [narrow[test.columns] | any(heard[0].flaws) for test, heard in zip(kept, recordings, strict=True)]
        ),
    ), failures


def _enroll_all(parts: Parts, models: dict[int, list[Utterance]], job: Job) -> dict[int, Voiceprint]:
    """A model whose recordings were all left out is missing from the result."""
    items = [(key, utterance) for key, utterances in models.items() for utterance in utterances]
    task = partial(_enroll_shard, parts, job.cache, job.skip_bad)
    groups = job.map(task, shards([utterance for _, utterance in items]), "Enrolling")
    voiceprints: dict[int, Voiceprint] = {}
    for (key, utterance), outcome in zip(items, (each for group in groups for each in group), strict=True):
        if isinstance(outcome, SamevoiceError):
            job.leave_out(utterance.id, outcome)
        else:
            voiceprints[key] = voiceprints[key] + outcome if key in voiceprints else outcome
    return voiceprints


def _enroll_shard(
    parts: Parts, cache: Path | None, skip_bad: bool, utterances: Sequence[Utterance]
) -> list[Voiceprint | SamevoiceError]:
    def enroll_one(utterance: Utterance) -> Voiceprint:
        return enroll(parts, [hear_one(utterance.audio, parts.front_end, cache)], utterance.sex)

    return [attempt(enroll_one, utterance, skip_bad) for utterance in utterances]
