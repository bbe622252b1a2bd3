"""Voiceprints made ready for scoring: every branch's speaker models, with their normalization.

A test is a row of sufficient statistics that add over frames: their count, their log-likelihood under each handset,
then each branch's part. Pieces, windows and streams are therefore all scored as sums of rows.
"""

import dataclasses
from collections.abc import Sequence
from enum import IntFlag, auto
from functools import partial
from typing import NamedTuple

import numpy as np

from samevoice.arrays import Floats, Indices
from samevoice.backend import CohortLabels, Normalizer
from samevoice.backend.normalization import MODEL_SIDE, TEST_SIDE
from samevoice.errors import naming
from samevoice.features.quality import AudioQuality
from samevoice.pipeline.model.system_model import Branch, CalibrationKey, SystemModel
from samevoice.pipeline.model.voiceprint import Voiceprint
from samevoice.pipeline.scorers.embedding import EmbeddingScorer
from samevoice.pipeline.scorers.interface import Enrollment, SpeakerModels

MOST_VOICEPRINTS = 1024
"""In one `Candidates`. Callers with more use several, which bounds memory."""
_FLAWED_SHARE = 1 / 3
"""Of a side's speech. A flaw that touches less does not count."""

_quietly = np.errstate(over="ignore", invalid="ignore")
"""Only a damaged file overflows, and normalization refuses the scores that come of it."""


class Flaw(IntFlag):
    NARROW_RECORDING = auto()
    CLIPPED_RECORDING = auto()
    NARROW_ENROLLMENT = auto()
    CLIPPED_ENROLLMENT = auto()
    MIXED_ENROLLMENT = auto()


def flaws_of(quality: AudioQuality, is_enrollment: bool = False) -> int:
    """The `Flaw`s of one side of a trial."""
    flags = sum((seconds > _FLAWED_SHARE * quality.speech_seconds) << bit for bit, seconds in enumerate(quality[1:]))
    return flags * (Flaw.NARROW_ENROLLMENT.value if is_enrollment else 1)


class TrialScores(NamedTuple):
    """Tests against voiceprints, with all that a decision needs. Indexing by `pick` keeps any leading shape."""

    scores: Floats
    """(...): the weighted mean of the branches' normalized scores."""
    branch_scores: Floats
    """(..., branches): what a calibration fuses."""
    seconds: Floats
    """(..., 2): the speech in the enrollment and in the test."""
    qualities: Floats
    """(..., qualities): the mean of what the branches measure, if any do."""
    flaws: Indices
    """(...): the `Flaw`s of both sides."""
    comparisons: Indices
    """(...): of how many scores each is the highest, since a stranger gets as many tries."""

    @property
    def calibration_inputs(self) -> tuple[Floats, Floats, Floats]:
        return self.branch_scores, self.seconds, self.qualities

    def pick(self, *index: object) -> TrialScores:
        return TrialScores(*(array[index] for array in self))  # type: ignore[index, arg-type]

    def best(self) -> TrialScores:
        """(tests, voiceprints) -> (voiceprints,): the highest-scoring test for each."""
        highest = self.pick(self.scores.argmax(axis=0), np.arange(self.scores.shape[1]))
        return highest._replace(comparisons=self.comparisons.sum(axis=0, dtype=np.int32))

    def with_flaws(self, quality: AudioQuality) -> TrialScores:
        """Of the test."""
        return self._replace(flaws=self.flaws | flaws_of(quality))

    @staticmethod
    def stack(rows: Sequence[TrialScores]) -> TrialScores:
        return TrialScores(*map(np.stack, zip(*rows, strict=True)))

    @staticmethod
    def join(runs: Sequence[TrialScores]) -> TrialScores:
        return TrialScores(*map(np.concatenate, zip(*runs, strict=True)))


class _Prepared(NamedTuple):
    branch: Branch
    columns: slice
    """Of the frames."""
    models: list[SpeakerModels]
    normalize: Normalizer


class Candidates:
    """Built once, and used for any number of tests. It does not keep the voiceprints."""

    def __init__(self, model: SystemModel, voiceprints: Sequence[Voiceprint], key: CalibrationKey) -> None:
        self.model, self.key, self.calibration = model, key, model.calibration_for(key)
        by_branch = list(zip(*(voiceprint.entries_for(model) for voiceprint in voiceprints), strict=True))
        self._seconds = np.array([entry.quality.speech_seconds for entry in by_branch[0]], np.float32)
        self._flaws = np.array([flaws_of(entry.quality, is_enrollment=True) for entry in by_branch[0]], np.int32)
        self._handsets = model.handsets if key.norm == "h" else {}
        sexes = [voiceprint.sex for voiceprint in voiceprints]
        self._branches = [
            self._prepare(branch, [Enrollment(entry.statistics, sex) for entry, sex in zip(own, sexes, strict=True)])
            for branch, own in zip(model.branches, by_branch, strict=True)
        ]
        weights = np.array([settings.weight for settings in model.recipe.branches.values()], np.float32)
        self._weights = weights / weights.sum()
        self.window_frames = max(branch.scorer.window_frames for branch in model.branches)

    def __len__(self) -> int:
        return len(self._seconds)

    @property
    def share_rows(self) -> bool:
        """Whether a test's rows serve any other candidates of this system too."""
        return all(isinstance(branch.scorer, EmbeddingScorer) for branch in self.model.branches)

    def accumulate(self, frames: Floats, step: int | None = None) -> Floats:
        """(frames, dims) -> one row, or one for each `step` frames."""
        step = step or len(frames)
        starts, own = np.arange(0, len(frames), step), frames[:, : self.model.front_end.dims]
        parts = [np.minimum(len(frames) - starts, step)[:, None].astype(np.float32)]
        parts += [np.add.reduceat(model.log_likelihood(own), starts)[:, None] for model in self._handsets.values()]
        parts += [each.branch.scorer.accumulate(frames[:, each.columns], step, each.models) for each in self._branches]
        return np.hstack(parts, dtype=np.float32)

    def row_of(self, person: Voiceprint) -> Floats | None:
        """The person's speech as a test, if a voiceprint holds the very statistics that a test gives."""
        entries = person.entries_for(self.model)
        if self._handsets or any("statistics" not in entry.statistics for entry in entries):
            return None
        frames = entries[0].quality.speech_seconds / self.model.front_end.frame_seconds
        return np.concatenate([[frames], *(entry.statistics["statistics"] for entry in entries)], dtype=np.float32)

    @_quietly
    def score(self, rows: Floats, handsets: Sequence[str | None] = ()) -> TrialScores:
        """-> (tests, voiceprints). A test without a handset label gets the classifier's."""
        start, labels = 1 + len(self._handsets), []
        if names := list(self._handsets):
            guesses = rows[:, 1:start].argmax(axis=1)
            labels = [
                given or names[guess] for given, guess in zip(handsets or [None] * len(rows), guesses, strict=True)
            ]
        by_branch, measured = [], []
        for branch, _, models, normalize in self._branches:
            own = slice(start, start := start + branch.scorer.row_width(models))
            raw, qualities = branch.scorer.score(rows[:, own], models)
            measured += [] if qualities is None else [qualities]
            by_branch.append(normalize(raw[:, : len(self)], raw[:, len(self) :], labels))
        scores = np.stack(by_branch, axis=-1)
        return self.fuse(scores, np.mean(measured, axis=0) if measured else scores[..., :0], rows[:, :1])

    def fuse(self, branch_scores: Floats, qualities: Floats, test_frames: Floats | int) -> TrialScores:
        """(..., voiceprints, branches) normalized scores, with counts that broadcast to (..., voiceprints)."""
        shape = branch_scores.shape[:-1]
        seconds, ones = np.empty((*shape, 2), np.float32), np.ones(shape, np.int32)
        seconds[..., 0], seconds[..., 1] = self._seconds, test_frames * self.model.front_end.frame_seconds
        return TrialScores(branch_scores @ self._weights, branch_scores, seconds, qualities, ones * self._flaws, ones)

    @_quietly
    def _prepare(self, branch: Branch, enrollments: list[Enrollment]) -> _Prepared:
        (norm, backend, _), cohort, settings = self.key, branch.cohort, self.model.recipe.cohort
        members = partial(branch.cohort_models, backend)
        models = [branch.scorer.models(enrollments, backend), *([members()] if norm in TEST_SIDE else [])]
        cohort_scores, labels = None, cohort.labels if cohort else CohortLabels()
        if cohort and norm in MODEL_SIDE:
            cohort_scores = np.hstack([each.score_cohort(cohort, members) for each in models[: 1 + (norm == "zt")]])
        labels = labels if settings.same_sex else dataclasses.replace(labels, sexes=())
        with naming(self.model.name):
            normalize = Normalizer(
                norm,
                cohort_scores,
                labels=labels,
                sexes=models[0].sexes,
                top=settings.nearest,
                left_out=settings.left_out,
            )
        return _Prepared(branch, self.model.front_ends.columns(branch.front_end), models, normalize)
