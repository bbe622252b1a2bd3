"""One data set as material for a calibration: its recordings, read once, who speaks in them, and trials among them."""

import dataclasses
import random
from collections.abc import Sequence
from contextlib import suppress
from functools import partial, reduce
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from samevoice import detection
from samevoice.arrays import Doubles, Flags, Floats
from samevoice.errors import NoSpeechError, SamevoiceError
from samevoice.io.datasets.dataset import Dataset, Utterance
from samevoice.pipeline.jobs.job import Job
from samevoice.pipeline.model.system_model import CalibrationKey, ScoringOptions, SystemModel
from samevoice.pipeline.model.voiceprint import Voiceprint
from samevoice.pipeline.scoring import recording
from samevoice.pipeline.scoring.candidates import Candidates, TrialScores, flaws_of
from samevoice.pipeline.scoring.cluster import Grouping
from samevoice.pipeline.scoring.decision import LEAST_SPEECH_SECONDS
from samevoice.pipeline.scoring.enrollment import enroll_recording
from samevoice.pipeline.scoring.transform_selection import TransformSelector
from samevoice.pipeline.speech_reader import read_channels, read_single_speaker
from samevoice.pipeline.training import augmentation

MOST_RECORDINGS, _MOST_OF_ONE_PERSON = 1000, 10
FEWEST_PEOPLE, FEWEST_RECURRING = 20, 12
_SAME_PERSON_DEVIATIONS = 2.5
"""Recordings are taken for one person's if their scores lie, on average, this far above those of all others."""
_FOLDER_ADVICE = "; each subfolder counts as one speaker, so put unlabelled recordings directly in one folder"

Pool = list[int]
"""Recordings that are taken together, by their numbers."""


class Person(NamedTuple):
    recordings: Pool
    enrollments: list[Pool]
    tests: list[Pool]
    recurs: bool
    """Whether the tests are from other occasions than the enrollments. If not, they are no target trials."""
    group: str
    """Strangers are drawn from within a group, since those of the other sex are far too easy."""


class Recordings:
    def __init__(self, model: SystemModel, options: ScoringOptions, data: Dataset, job: Job) -> None:
        self.name, self._job, self._transform = data.name, job, options.transform
        # Without labels, each file is a speaker of its own, but for the odd two of one name.
        self.is_labelled = len(data.by_speaker()) < 0.95 * len(data)
        self.given = len(data)
        self.advice = _FOLDER_ADVICE * (self.is_labelled and data[0].id.startswith(f"{data[0].speaker}/"))
        """Ends a refusal, where the labels may be only the names of folders."""
        items = [(each,) for each in job.readable(_sample(data, self.is_labelled), model.front_end, data.name)]
        shards = job.map_utterances(partial(_enroll, model, job.cache, self.is_labelled), items, "Enrolling")
        read = [channels for shard in shards for _, channels in shard]
        kept, self.unfit = list(chain(*read)), read.count([])
        self.utterances, self.voiceprints = [each for each, _ in kept], [person for _, person in kept]
        self._rows: list[Floats] = []
        self._require(len(kept) >= FEWEST_PEOPLE + FEWEST_RECURRING, "")

    def people(self, model: SystemModel, key: CalibrationKey) -> list[Person]:
        """By the labels or, without any, by clustering the scores."""
        alone, sexes = [[index] for index in range(len(self.utterances))], [each.sex for each in self.utterances]
        labels: Sequence[object] = [each.speaker for each in self.utterances]
        if not self.is_labelled or None in sexes:
            # A norm would hide how alike the voices of one sex are, and those of people who are in its cohort.
            scores = self.score(model, key._replace(norm="none"), alone, alone).scores.astype(np.float64)
            scores += scores.mean() - scores.mean(axis=0) - scores.mean(axis=1, keepdims=True)
            labels = labels if self.is_labelled else _clusters(model, scores)
        pools = _grouped(labels)
        groups: Flags | list[object] = [sexes[pool[0]] for pool in pools]
        if None in sexes:
            groups = detection.two_means([scores[pool].mean(axis=0) for pool in pools])
        people = [self._person(pool, str(group)) for pool, group in zip(pools, groups, strict=True)]
        recurring = sum(person.recurs for person in people)
        found = f" of {len(people)} people by their {'labels' if self.is_labelled else 'sound'}, and {recurring} recur"
        self._require(len(people) >= FEWEST_PEOPLE and recurring >= FEWEST_RECURRING, found)
        return people

    def score(
        self, model: SystemModel, key: CalibrationKey, enrollments: Sequence[Pool], tests: Sequence[Pool]
    ) -> TrialScores:
        """-> (tests, enrollments)"""
        voiceprints = [reduce(Voiceprint.merged, [self.voiceprints[index] for index in pool]) for pool in enrollments]
        candidates = Candidates(model, voiceprints, key)
        if not self._rows or not candidates.share_rows or model.handsets:
            read, items = partial(_rows, candidates, self._transform, self._job.cache), list(zip(self.utterances))
            self._rows = [rows for shard in self._job.map_utterances(read, items, "Scoring") for _, rows in shard]
            if len(self._rows) < len(items):
                raise SamevoiceError(f"{self.name}: a recording changed while it was in use; calibrate again")
        pooled = [np.concatenate([self._rows[index] for index in pool]) for pool in tests]
        pooled = pooled if model.recipe.guards.leave_out else [rows.sum(axis=0, keepdims=True) for rows in pooled]
        channels = [[recording.ChannelStatistics(TransformSelector(model, "none"), rows)] for rows in pooled]
        handsets = [self.utterances[pool[0]].handset for pool in tests]
        matches = recording.match(candidates, channels, [each if each in model.handsets else None for each in handsets])
        return TrialScores.stack([found.scores for found in matches])

    def statistics(self, people: Sequence[Person]) -> Floats:
        """(people, width): the only scorer's row for all of each one's speech, once something has been scored."""
        return np.array([sum(self._rows[index][:, 1:].sum(axis=0) for index in each.recordings) for each in people])

    def _person(self, pool: Pool, group: str) -> Person:
        """Half of the occasions enroll and half test, each alone and pooled, as durations move the threshold."""
        occasions = _grouped([self.utterances[index].session or index for index in pool])
        half = -(-len(occasions) // 2)
        first, later = ([pool[at] for at in chain(*side)] for side in (occasions[:half], occasions[half:] or occasions))
        enrollments = [first[:1], first][: len(first)]
        tests = [[index] for index in later[:_MOST_OF_ONE_PERSON]] + [later] * (len(later) > 1)
        return Person(pool, enrollments, tests, len(occasions) > 1, group)

    def _require(self, is_enough: bool, found: str) -> None:
        if not is_enough:
            unfit = f" ({self.unfit} more are too short or too flawed)" * bool(self.unfit)
            raise SamevoiceError(
                f"{self.name}: has {len(self.utterances)} usable recordings{unfit}{found}; calibration needs "
                f"{FEWEST_PEOPLE} people, {FEWEST_RECURRING} of them on two occasions or more, and is steadier from "
                f"about 400 recordings of 50 people, each with a few seconds of speech{self.advice}"
            )


def _sample(data: Dataset, is_labelled: bool) -> Sequence[Utterance]:
    """People must still recur, so it takes whole speakers or, without labels, runs of neighbouring files."""
    if is_labelled:
        runs = [augmentation.choose(Dataset(own), _MOST_OF_ONE_PERSON) for own in data.by_speaker().values()]
    else:
        runs = [data[first : first + _MOST_OF_ONE_PERSON] for first in range(0, len(data), _MOST_OF_ONE_PERSON)]
    random.Random(0).shuffle(runs)
    return list(islice(chain(*runs), MOST_RECORDINGS))


def _enroll(
    model: SystemModel, cache: Path | None, is_labelled: bool, utterance: Utterance
) -> list[tuple[Utterance, Voiceprint]]:
    """Those channels that `verify` would decide on. Without a label, each side of a call is a recording of its own."""
    where = utterance.audio, model.front_ends, cache
    fit = []
    for reader in [read_single_speaker(*where)] if is_labelled else read_channels(*where):
        with suppress(NoSpeechError):
            quality = (person := enroll_recording(model, reader)[0]).entries_for(model)[0].quality
            if quality.speech_seconds >= LEAST_SPEECH_SECONDS[0] and not flaws_of(quality):
                fit.append((dataclasses.replace(utterance, audio=reader.sound), person))
    return fit


def _rows(candidates: Candidates, transform: str, cache: Path | None, utterance: Utterance) -> Floats | None:
    reader = read_single_speaker(utterance.audio, candidates.model.front_ends, cache)
    return recording.accumulate(candidates, transform, [reader])[0].rows


def _grouped(labels: Sequence[object]) -> list[Pool]:
    groups: dict[object, Pool] = {}
    for index, label in enumerate(labels):
        groups.setdefault(label, []).append(index)
    return list(groups.values())


def _clusters(model: SystemModel, scores: Doubles) -> list[int]:
    """(recordings, recordings) -> a label for each. Nearly all of a row are strangers, so they give its scale."""
    offsets = scores - np.median(scores, axis=1, keepdims=True)
    deviations = offsets / (1.4826 * np.median(abs(offsets), axis=1, keepdims=True) + 1e-9)
    return list(Grouping(model, None, _SAME_PERSON_DEVIATIONS, 0).labels(deviations))
