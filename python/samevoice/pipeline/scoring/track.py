"""When a target speaks."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from samevoice import detection
from samevoice.arrays import Doubles, Floats, Indices
from samevoice.errors import SamevoiceError
from samevoice.features import FrontEnd, Speech
from samevoice.io.files import atomic_write
from samevoice.pipeline.scoring.candidates import Panel, Scored
from samevoice.pipeline.scoring.decision import Rule, doubt
from samevoice.pipeline.scoring.transform_selection import TransformChoice
from samevoice.pipeline.speech_reader import Hearing, each_with_speech

_STEP_FRAMES = 20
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

    def save_rttm(self, path: str | os.PathLike[str], speaker: str = "target") -> None:
        """Write the segments in NIST's format, whose fields cannot hold spaces."""
        if self.segments is None:
            raise SamevoiceError(f"{path}: there are no segments to write, as {self.reason}")
        recording, speaker = ("_".join(name.split()) or "_" for name in (Path(self.recording).stem, speaker))
        channel = (self.channel or 0) + 1
        lines = (
            f"SPEAKER {recording} {channel} {start:.2f} {end - start:.2f} <NA> <NA> {speaker} <NA> <NA>\n"
            for start, end in self.segments
        )
        with atomic_write(path) as file:
            file.write("".join(lines).encode(errors="surrogateescape"))


class _Steps(NamedTuple):
    """One channel, scored."""

    hearing: Hearing
    scored: Scored
    positions: list[Indices]
    """The frames of each step."""


def track(panel: Panel, transform: str, rule: Rule, hearings: Sequence[Hearing]) -> Track:
    channels = each_with_speech(lambda hearing: _score_steps(panel, transform, hearing), hearings)
    hearing, scored, positions = max(channels, key=lambda steps: np.quantile(steps.scored.scores, 0.9))
    front_end, verdicts = panel.parts.front_end, rule.apply(panel, scored, len(channels))
    segments, reason = None, verdicts.reasons[True]
    if verdicts.accepted is not None:
        if cause := doubt(panel, 0, sum(map(len, positions)) * front_end.frame_seconds, hearing.flaws):
            reason = cause
        else:
            segments = _segments([positions[step] for step in np.flatnonzero(verdicts.accepted)], front_end)
    times = _seconds(np.array([frames[len(frames) // 2] for frames in positions]) + 0.5, front_end)
    return Track(times, scored.scores, verdicts.llrs, segments, reason, hearing.channel, hearing.name)


def speech_regions(hearings: Sequence[Hearing], front_end: FrontEnd) -> list[Segment]:
    channels = each_with_speech(lambda hearing: np.concatenate([piece.positions for piece in hearing]), hearings)
    return _segments([np.unique(np.concatenate(channels))], front_end)


def _score_steps(panel: Panel, transform: str, hearing: Hearing) -> _Steps:
    choice, runs, positions = TransformChoice(panel.parts, transform), [], []
    for span in _spans(hearing):
        choice = choice.hearing(span.frames)
        frames = choice.apply(span.frames)
        weights = detection.similar_steps(span.cepstra, panel.parts.background.shortlist(frames, 1)[:, 0], _STEP_FRAMES)
        frames = _recentered(frames, weights, panel.parts.front_end)
        runs.append(panel.score(weights @ panel.observe(frames, _STEP_FRAMES)).pick(slice(None), 0))
        positions += np.split(span.positions.astype(np.int32), range(_STEP_FRAMES, len(frames), _STEP_FRAMES))
    return _Steps(hearing, Scored.join(runs), positions)


def _recentered(frames: Floats, weights: Floats, front_end: FrontEnd) -> Floats:
    """Each source has a channel of its own, so it needs its own mean in place of the recording's."""
    starts = np.arange(0, len(frames), _STEP_FRAMES)
    counts = np.diff(starts, append=len(frames))
    means = weights @ np.add.reduceat(frames, starts) / (weights @ counts)[:, None]
    return frames - np.repeat(means * front_end.centered_columns, counts, axis=0).astype(np.float32)


def _spans(pieces: Iterable[Speech]) -> Iterator[Speech]:
    for piece in pieces:
        size = -(-len(piece.frames) // -(-len(piece.frames) // _SPAN_FRAMES))
        for first in range(0, len(piece.frames), size):
            yield piece.select(slice(first, first + size))


def _segments(positions: Sequence[Indices], front_end: FrontEnd) -> list[Segment]:
    frames = np.concatenate([np.empty(0, np.int32), *positions])
    edges = detection.regions(frames, round(_LONGEST_GAP_SECONDS / front_end.frame_seconds))
    return [Segment(*pair) for pair in _seconds(edges, front_end).tolist()]


def _seconds(frames: Indices | Doubles, front_end: FrontEnd) -> Doubles:
    """A frame stands for the shift at its middle."""
    lead = (front_end.frame_ms - front_end.shift_ms) / 2000
    return np.round(frames * front_end.frame_seconds + lead, 3).astype(np.float64)
