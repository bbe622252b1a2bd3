"""When a target speaks."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from samevoice import detection
from samevoice.arrays import Doubles, Floats, Indices
from samevoice.errors import SamevoiceError
from samevoice.features import Speech
from samevoice.features.front_end import FrontEnd, FrontEnds
from samevoice.io.files import atomic_write
from samevoice.pipeline.scoring import voices
from samevoice.pipeline.scoring.candidates import Candidates, TrialScores
from samevoice.pipeline.scoring.decision import TRUSTED, DecisionRule, ReasonCode
from samevoice.pipeline.scoring.recording import ChannelStatistics
from samevoice.pipeline.scoring.transform_selection import TransformSelector
from samevoice.pipeline.speech_reader import SpeechReader, each_with_speech

_SPAN_FRAMES = 9000
"""Scores are pooled within spans of at most this much speech, which keeps the cost linear."""
_LONGEST_GAP_SECONDS = 0.5
"""A shorter pause does not end a segment."""


class Segment(NamedTuple):
    """In seconds."""

    start: float
    end: float


@dataclass(frozen=True, eq=False)
class Track:
    """A target's score through a recording, about five times for each second of speech."""

    times: Doubles
    scores: Floats
    llrs: Doubles | None
    """None without a calibration."""
    segments: list[Segment] | None
    """Where the target speaks. None is "cannot tell"."""
    reason: str
    channel: int | None
    """The channel that matched best, if the recording's channels hold different sounds."""
    recording: str
    reason_code: ReasonCode
    digest: str
    threshold: float | None
    """The score from which a typical moment is the target's. None is "cannot tell"."""

    def save_rttm(self, path: str | os.PathLike[str], speaker: str = "target") -> None:
        if self.segments is None:
            raise SamevoiceError(f"{path}: there are no segments to write, as {self.reason}")
        write_rttm(path, self.recording, self.channel, [(*segment, speaker) for segment in self.segments])


def write_rttm(
    path: str | os.PathLike[str], recording: str, channel: int | None, turns: Sequence[tuple[float, float, str]]
) -> None:
    """NIST's format, whose fields cannot hold spaces."""

    def field(text: str) -> str:
        return "_".join(text.split()) or "_"

    source = f"{field(Path(recording).stem)} {(channel or 0) + 1}"
    lines = (
        f"SPEAKER {source} {start:.2f} {end - start:.2f} <NA> <NA> {field(name)} <NA> <NA>\n"
        for start, end, name in turns
    )
    with atomic_write(path) as file:
        file.write("".join(lines).encode(errors="surrogateescape"))


class _Windows(NamedTuple):
    """One channel, scored."""

    reader: SpeechReader
    scores: TrialScores
    whole: TrialScores
    positions: list[Indices]
    """The frames of each window."""


def track(candidates: Candidates, transform: str, rule: DecisionRule, readers: Sequence[SpeechReader]) -> Track:
    channels = each_with_speech(partial(_score_windows, candidates, transform), readers)
    reader, scores, whole, positions = max(channels, key=lambda windows: np.quantile(windows.scores.scores, 0.9))
    front_end, start = candidates.model.front_end, getattr(reader.sound, "start", 0)
    decisions, overall = (rule.decide(candidates.calibration, each, len(channels)) for each in (scores, whole))
    segments, threshold, llrs = None, None, decisions.llrs
    # What makes `verify` abstain on the recording holds for each moment of it.
    if overall.passes is None or overall.abstain_reasons[0] != TRUSTED:
        llrs = None if llrs is None else 0 * llrs
    else:
        segments = segments_of([positions[index] for index in np.flatnonzero(decisions.accepted)], front_end, start)
        threshold = rule.lowest_accepted(candidates.calibration, scores, len(channels))
        overall = overall._replace(passes=np.ones(1, np.bool_))
    _, code, reason = rule.explain(candidates, whole, overall, 0)
    if segments == []:
        code, reason = "different", f"no moment is {reason}"
    times = _seconds(np.array([frames[len(frames) // 2] for frames in positions]) + 0.5, front_end, start)
    return Track(
        times,
        scores.scores,
        llrs,
        segments,
        reason,
        reader.channel,
        reader.name,
        code,
        candidates.model.digest,
        threshold,
    )


def speech_regions(readers: Sequence[SpeechReader], front_end: FrontEnd) -> list[Segment]:
    channels = each_with_speech(lambda reader: np.concatenate([piece.positions for piece in reader]), readers)
    return segments_of([np.unique(np.concatenate(channels))], front_end, getattr(readers[0].sound, "start", 0))


def _score_windows(candidates: Candidates, transform: str, reader: SpeechReader) -> _Windows:
    """Each window is scored together with those that sound like the same person, wherever they are."""
    model, step = candidates.model, candidates.window_frames
    statistics, runs, totals, positions = ChannelStatistics(TransformSelector(model, transform)), [], [], []
    for piece in reader:
        statistics, piece = statistics.transformed(piece)
        for span in _spans(piece):
            if model.separator:
                rows = candidates.accumulate(span.frames, step)
                weights = voices.pooling_weights(model, rows[:, 1:], step)
                totals.append(rows.sum(axis=0))
            else:
                weights = voices.source_weights(model, span, step)
                rows = candidates.accumulate(_recentered(span.frames, weights, step, model.front_ends), step)
                totals.append(candidates.accumulate(span.frames)[0])
            runs.append(candidates.score(weights @ rows).pick(slice(None), 0))
            positions += np.split(span.positions.astype(np.int32), range(step, len(span.frames), step))
    whole = candidates.score(np.sum(totals, axis=0, keepdims=True)).pick(0)
    return _Windows(
        reader, TrialScores.join(runs), whole.with_flaws(statistics.finished(reader.is_narrow).quality), positions
    )


def _recentered(frames: Floats, weights: Floats, step: int, front_ends: FrontEnds) -> Floats:
    """Each source has a channel of its own, so it needs its own mean in place of the recording's."""
    starts = np.arange(0, len(frames), step)
    counts = np.diff(starts, append=len(frames))
    means = weights @ np.add.reduceat(frames, starts) / (weights @ counts)[:, None]
    centered: Floats = frames - np.repeat(means * front_ends.centered_columns, counts, axis=0).astype(np.float32)
    return centered


def _spans(piece: Speech) -> Iterator[Speech]:
    size = -(-len(piece.frames) // -(-len(piece.frames) // _SPAN_FRAMES))
    return (piece.select(slice(first, first + size)) for first in range(0, len(piece.frames), size))


def segments_of(positions: Sequence[Indices], front_end: FrontEnd, start: float) -> list[Segment]:
    frames = np.concatenate([np.empty(0, np.int32), *positions])
    edges = detection.regions(frames, round(_LONGEST_GAP_SECONDS / front_end.frame_seconds))
    return [Segment(*pair) for pair in _seconds(edges, front_end, start).tolist()]


def _seconds(frames: Indices | Doubles, front_end: FrontEnd, start: float) -> Doubles:
    """From the start of the file, of which the recording may be an excerpt. A frame stands for its middle shift."""
    lead = (front_end.frame_ms - front_end.shift_ms) / 2000
    return np.round(frames * front_end.frame_seconds + lead + start, 3).astype(np.float64)
