"""Voiceprints made ready for scoring: every branch's models, with their normalization.

Evidence is a row of numbers that adds over frames: their count, their log-likelihood under each handset,
then each branch's part. Pieces, windows and streams are therefore all scored as sums of rows.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from samevoice.arrays import Floats, under
from samevoice.backend import CohortLabels, Normalizer
from samevoice.backend.normalization import MODEL_SIDE, TEST_SIDE
from samevoice.errors import SamevoiceError
from samevoice.pipeline.model.system_model import Branch, Parts, Task
from samevoice.pipeline.model.voiceprint import Voiceprint, entries_for
from samevoice.pipeline.scorers import Bank, Enrollment

MOST_VOICEPRINTS = 1024
"""In one panel. Callers with more use several, which bounds memory."""

_quietly = np.errstate(over="ignore", invalid="ignore")
"""Only a damaged file overflows, and normalization refuses the scores that come of it."""


class Scored(NamedTuple):
    """Tests against voiceprints. Indexing by `pick` keeps any leading shape."""

    scores: Floats
    """(...): the weighted mean of the branches' normalized scores."""
    terms: Floats
    """(..., terms): what a calibration fuses."""
    seconds: Floats
    """(..., 2): the speech in the enrollment and in the test."""
    qualities: Floats
    """(..., qualities): the mean of what the branches measure, if any do."""

    @property
    def measures(self) -> tuple[Floats, Floats, Floats]:
        """What a calibration takes."""
        return self.terms, self.seconds, self.qualities

    def pick(self, *index: object) -> "Scored":
        return Scored(*(array[index] for array in self))  # type: ignore[index]

    def best(self) -> "Scored":
        """(tests, voiceprints) -> (voiceprints,): the highest-scoring test for each."""
        return self.pick(self.scores.argmax(axis=0), np.arange(self.scores.shape[1]))

    @staticmethod
    def stack(rows: Sequence["Scored"]) -> "Scored":
        return Scored(*map(np.stack, zip(*rows, strict=True)))

    @staticmethod
    def join(runs: Sequence["Scored"]) -> "Scored":
        return Scored(*map(np.concatenate, zip(*runs, strict=True)))


class Panel:
    def __init__(self, parts: Parts, voiceprints: Sequence[Voiceprint], task: Task) -> None:
        self.parts, self.task = parts, task
        self.entries = entries_for(parts, voiceprints)
        self._enrolled_seconds = np.array([entry.speech_seconds for entry in self.entries], np.float32)
        self._handsets = parts.handsets if task.norm == "h" else {}
        self._branches = []
        for index, branch in enumerate(parts.branches):
            statistics = [under(str(index), entry.statistics) for entry in self.entries]
            enrollments = list(map(Enrollment, statistics, [voiceprint.sex for voiceprint in voiceprints]))
            self._branches.append(self._prepare(branch, enrollments))
        weights = np.array([settings.weight for settings in parts.recipe.branches.values()], np.float32)
        self._weights = weights / weights.sum()

    def observe(self, frames: Floats, step: int | None = None) -> Floats:
        """(frames, dims) -> one row of evidence, or one for each `step` frames."""
        step = step or len(frames)
        starts = np.arange(0, len(frames), step)
        columns = [np.minimum(len(frames) - starts, step)[:, None]]
        columns += [np.add.reduceat(model.log_likelihood(frames), starts)[:, None] for model in self._handsets.values()]
        return np.hstack(columns + [bank.observe(frames, step) for bank, _ in self._branches], dtype=np.float32)

    @_quietly
    def score(self, evidence: Floats, handsets: Sequence[str | None] = ()) -> Scored:
        """Rows of evidence -> (tests, voiceprints). A test without a handset label gets the classifier's."""
        start, count = 1 + len(self._handsets), len(self.entries)
        labels = []
        if names := list(self._handsets):
            guesses = evidence[:, 1:start].argmax(axis=1)
            labels = [
                given or names[guess] for given, guess in zip(handsets or [None] * len(guesses), guesses, strict=True)
            ]
        by_branch, measured = [], []
        for bank, normalize in self._branches:
            raw, qualities = bank.assess(evidence[:, start : start + bank.width])
            measured += [] if qualities is None else [qualities]
            by_branch.append(normalize(raw[:, :count], raw[:, count:], labels))
            start += bank.width
        terms = np.stack(by_branch, axis=-1)
        return self.fuse(terms, np.mean(measured, axis=0) if measured else terms[..., :0], evidence[:, :1])

    def fuse(self, terms: Floats, qualities: Floats, test_frames: Floats | int) -> Scored:
        """(..., voiceprints, branches) normalized scores, with counts that broadcast to (..., voiceprints)."""
        seconds = np.empty((*terms.shape[:-1], 2), np.float32)
        seconds[..., 0], seconds[..., 1] = self._enrolled_seconds, test_frames * self.parts.front_end.frame_seconds
        return Scored(terms @ self._weights, terms, seconds, qualities)

    @_quietly
    def _prepare(self, branch: Branch, enrollments: list[Enrollment]) -> tuple[Bank, Normalizer]:
        (scorer, cohort), (norm, backend, _), settings = branch, self.task, self.parts.recipe.cohort
        if cohort and norm in ("s", "as"):
            own, bank = scorer.banks(enrollments, cohort, backend)
        else:
            own = bank = scorer.bank(enrollments, cohort if norm in TEST_SIDE else None, backend)
        labels = cohort.labels if cohort else CohortLabels()
        cohort_scores = own.score_cohort(cohort) if cohort and norm in MODEL_SIDE else None
        try:
            return bank, Normalizer(
                norm,
                cohort_scores,
                labels=labels if settings.same_sex else dataclasses.replace(labels, sexes=()),
                sexes=bank.sexes[: len(enrollments)],
                top=settings.nearest,
            )
        except SamevoiceError as error:
            raise SamevoiceError(f"{self.parts.name}: {error}") from error
