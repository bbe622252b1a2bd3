"""From the speech of a test to its scores: the one accumulator for files, batches and streams."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from samevoice.arrays import Floats, Indices
from samevoice.features import Speech
from samevoice.features.quality import AudioQuality, quality_of
from samevoice.pipeline.scoring import two_speaker
from samevoice.pipeline.scoring.candidates import Candidates, TrialScores
from samevoice.pipeline.scoring.transform_selection import TransformSelector
from samevoice.pipeline.speech_reader import SpeechReader, each_with_speech

_FEWEST_ROWS = 16
"""Kept in order, where a stretch may have to be left out. Twice as many are merged in pairs."""
_STRETCHES = 5
"""Each is left out in turn. They are spread evenly, and overlap."""
_STARTS = np.linspace(0, 1, _STRETCHES, dtype=np.float32)[:, None]


class ChannelStatistics(NamedTuple):
    """One channel of a test, as far as it has been read."""

    selector: TransformSelector
    rows: Floats | None = None
    """(parts, width), in order of time."""
    pieces: tuple[TrialScores, ...] = ()
    """For two speakers, in place of rows: the scores of each piece."""
    quality: AudioQuality = AudioQuality()
    channel: int | None = None

    def transformed(self, speech: Speech) -> tuple[ChannelStatistics, Speech]:
        """Take note of the next piece of speech, and return it as the scorers are to see it."""
        selector = self.selector.update(speech.frames)
        quality = self.quality.plus(quality_of(speech, selector.model.front_end))
        return self._replace(selector=selector, quality=quality), speech._replace(frames=selector.apply(speech.frames))

    def accumulate(
        self, candidates: Candidates, speech: Speech, last_seconds: float | None = None
    ) -> ChannelStatistics:
        """With `last_seconds`, speech before the last so many is forgotten."""
        if not len(speech.frames):
            return self
        noted, speech = self.transformed(speech)
        if candidates.key.two_speaker:
            return noted._replace(pieces=(*self.pieces, two_speaker.score(candidates, speech, noted.selector.apply)))
        if last_seconds:
            return noted._within(
                candidates, candidates.accumulate(speech.frames, candidates.window_frames), last_seconds
            )
        if not candidates.model.recipe.guards.leave_out:
            return noted._replace(rows=candidates.accumulate(speech.frames) + (0 if self.rows is None else self.rows))
        so_far = round(noted.quality.speech_seconds / candidates.model.front_end.frame_seconds)
        step = candidates.window_frames * max(so_far // (candidates.window_frames * _FEWEST_ROWS), 1)
        rows = candidates.accumulate(speech.frames, step)
        rows = rows if self.rows is None else np.concatenate([self.rows, rows])
        if len(rows) > 2 * _FEWEST_ROWS:
            shares = (rows[:, 0].cumsum() - rows[:, 0]) * _FEWEST_ROWS // so_far
            rows = np.add.reduceat(rows, np.unique(shares, return_index=True)[1])
        return noted._replace(rows=rows)

    def _within(self, candidates: Candidates, new_rows: Floats, seconds: float) -> ChannelStatistics:
        rows = new_rows if self.rows is None else np.concatenate([self.rows, new_rows])
        ages = rows[::-1, 0].cumsum() * candidates.model.front_end.frame_seconds
        kept = max(int(np.searchsorted(ages, seconds + 1e-3)), 1)
        share = float(ages[kept - 1]) / self.quality.speech_seconds
        return self._replace(rows=rows[-kept:], quality=AudioQuality(*(share * each for each in self.quality)))

    def finished(self, is_narrow: bool, channel: int | None = None) -> ChannelStatistics:
        quality = self.quality._replace(narrow_seconds=is_narrow * self.quality.speech_seconds)
        return self._replace(quality=quality, channel=channel)


class Match(NamedTuple):
    """One recording against the candidates. Where its channels differ, each voiceprint has its best."""

    scores: TrialScores
    """(voiceprints,)"""
    channels: Sequence[ChannelStatistics]
    best_channels: Indices
    """(voiceprints,)"""


def accumulate(candidates: Candidates, transform: str, readers: Sequence[SpeechReader]) -> list[ChannelStatistics]:
    """Each channel of a recording that holds speech."""
    return each_with_speech(partial(_accumulate_channel, candidates, transform), readers)


def match(
    candidates: Candidates, recordings: Sequence[Sequence[ChannelStatistics]], handsets: Sequence[str | None] = ()
) -> list[Match]:
    """Score several recordings at once, which turns embeddings' many products into one."""
    channels = [channel for own in recordings for channel in own]
    if candidates.key.two_speaker:
        scores = TrialScores.stack([TrialScores.stack(channel.pieces).best() for channel in channels])
    else:
        labels = [label for own, label in zip(recordings, handsets, strict=False) for _ in own]
        scores = _score_rows(candidates, [channel.rows for channel in channels if channel.rows is not None], labels)
    matches, first = [], 0
    for own in recordings:
        each = [scores.pick(row).with_flaws(channel.quality) for row, channel in enumerate(own, first)]
        best = each[0] if len(own) == 1 else TrialScores.stack(each).best()
        matches.append(Match(best, own, scores.scores[first : first + len(own)].argmax(axis=0).astype(np.int32)))
        first += len(own)
    return matches


def _accumulate_channel(candidates: Candidates, transform: str, reader: SpeechReader) -> ChannelStatistics:
    statistics = ChannelStatistics(TransformSelector(candidates.model, transform))
    for piece in reader:
        statistics = statistics.accumulate(candidates, piece)
        del piece
    return statistics.finished(reader.is_narrow, reader.channel)


def _score_rows(candidates: Candidates, tests: Sequence[Floats], handsets: Sequence[str | None]) -> TrialScores:
    """No brief sound may decide a trial, so a score must mostly survive the loss of any one stretch of the test."""
    guards = candidates.model.recipe.guards
    if not guards.leave_out:
        return candidates.score(np.array([parts.sum(axis=0) for parts in tests]), handsets)
    rows = np.concatenate([_whole_and_remainders(parts[:, 0], guards.leave_out) @ parts for parts in tests])
    scored = candidates.score(rows, [label for label in handsets for _ in range(1 + _STRETCHES)])
    scores = scored.branch_scores.reshape(len(tests), 1 + _STRETCHES, len(candidates), -1)
    limited = np.minimum(scores[:, 0], scores[:, 1:].min(axis=1) + np.float32(guards.allowance))
    return candidates.fuse(limited, scored.qualities[:: 1 + _STRETCHES], rows[:: 1 + _STRETCHES, :1])


def _whole_and_remainders(frames: Floats, share: float) -> Floats:
    """The frames in each part -> (1 + _STRETCHES, parts): how much of each part stays."""
    ends = frames.cumsum()
    starts = _STARTS * ((1 - share) * ends[-1])
    lost = np.minimum(ends, starts + share * ends[-1]) - np.maximum(ends - frames, starts)
    return np.concatenate([np.ones((1, len(frames)), np.float32), 1 - np.maximum(lost, 0) / frames])
