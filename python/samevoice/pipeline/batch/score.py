"""Scoring a list of trials between two data sets."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from samevoice.arrays import Flags, Indices
from samevoice.errors import SamevoiceError
from samevoice.io.datasets.dataset import Dataset, DatasetSource, Utterance
from samevoice.io.lists.pairs import Pairs
from samevoice.io.lists.scores import Scores
from samevoice.io.lists.trials import Trials
from samevoice.pipeline.jobs.job import Job, attempt, shards, tell
from samevoice.pipeline.model.system_model import Method, Parts
from samevoice.pipeline.model.voiceprint import Voiceprint, enroll
from samevoice.pipeline.scoring.candidates import MOST_VOICEPRINTS, Panel, Scored
from samevoice.pipeline.scoring.recording import Heard, hear, match
from samevoice.pipeline.speech_reader import hear_each, hear_one

TrialsSource = str | os.PathLike[str] | Trials


@dataclass(frozen=True)
class Plan:
    """A trial list whose ids have been found in the data."""

    trials: Trials
    models: list[list[Utterance]]
    """The recordings of each enrollment id."""
    tests: list[Utterance]

    def same_speaker(self) -> Flags:
        """The trials' labels or, for a list without any, what the data sets say."""
        if self.trials.is_target is not None:
            return self.trials.is_target
        speakers = [model[0].speaker for model in self.models] + [test.speaker for test in self.tests]
        codes, pairs = np.unique(speakers, return_inverse=True)[1], self.trials.pairs
        return np.asarray(codes[pairs.enroll] == codes[len(self.models) + pairs.test])

    def speakers(self) -> set[str]:
        return {model[0].speaker for model in self.models} | {test.speaker for test in self.tests}


class Outcomes(NamedTuple):
    """Some of the trials, scored."""

    rows: Indices
    scored: Scored
    is_flawed: Flags


def plan(job: Job, enrollments: DatasetSource, tests: DatasetSource, trials: TrialsSource | None) -> Plan:
    """Without a list, here or in the tests' folder, every speaker meets every test."""
    enroll_data, test_data = job.dataset(enrollments), job.dataset(tests)
    by_speaker = enroll_data.by_speaker()
    source = test_data.trials_path if trials is None else trials
    if source is None:
        every = Trials(Pairs.product(by_speaker, (utterance.id for utterance in test_data)))
        return Plan(every, list(by_speaker.values()), list(test_data))
    listed = source if isinstance(source, Trials) else Trials.read(source)
    known = _without_suffixes(enroll_data) | by_speaker | {utterance.id: [utterance] for utterance in enroll_data}
    models = _look_up(listed, listed.pairs.enroll_ids, known, f"utterance or speaker of {enroll_data.name}")
    known = _without_suffixes(test_data) | {utterance.id: [utterance] for utterance in test_data}
    found = _look_up(listed, listed.pairs.test_ids, known, f"utterance of {test_data.name}")
    return Plan(listed, models, [utterance for (utterance,) in found])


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


def _without_suffixes(data: Dataset) -> dict[str, list[Utterance]]:
    """Lists often name `a/b` for the file `a/b.flac`. A name that two files share is left out."""
    stems: dict[str, list[Utterance]] = {}
    for utterance in data:
        if "/" in utterance.id or "." in utterance.id:
            stems.setdefault(utterance.id.removesuffix(PurePosixPath(utterance.id).suffix), []).append(utterance)
    return {stem: group for stem, group in stems.items() if len(group) == 1}


def _look_up(trials: Trials, ids: Sequence[str], known: dict[str, list[Utterance]], kind: str) -> list[list[Utterance]]:
    if missing := [name for name in ids if name not in known]:
        example = f"; its ids look like {next(reversed(known))!r}" if known else ""
        raise SamevoiceError(f"{trials.name}: {missing[0]!r} ({len(missing):,} such ids in all) is no {kind}{example}")
    return [known[name] for name in ids]
