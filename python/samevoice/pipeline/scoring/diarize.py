"""Diarization: who spoke when.

Blocks of the windows that tracking uses are clustered into voices by their scores against each other. Then, in rounds,
each window goes to the voice that suits the speech around it best, and voices that are one person are joined.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from samevoice import detection
from samevoice.arrays import Doubles, Floats, Indices
from samevoice.errors import NoSpeechError
from samevoice.features.quality import AudioQuality
from samevoice.io.audio.audio import Audio
from samevoice.io.audio.recording import Recording
from samevoice.pipeline.model.system_model import SystemModel
from samevoice.pipeline.model.voiceprint import BranchEnrollment, Voiceprint
from samevoice.pipeline.scoring.candidates import Candidates, TrialScores
from samevoice.pipeline.scoring.cluster import Grouping, against_each_other
from samevoice.pipeline.scoring.decision import DecisionRule
from samevoice.pipeline.scoring.enrollment import statistics_of
from samevoice.pipeline.scoring.identify import Identification
from samevoice.pipeline.scoring.track import segments_of, write_rttm
from samevoice.pipeline.speech_reader import SpeechReader, each_with_speech, read_channels

_BLOCK_FRAMES, _MOST_BLOCKS = 120, 600
_HOP_SHARE = 0.5
_AROUND_FRAMES = 40
"""On either side of a window. They are scored with it."""
_LEAST_VOICE_FRAMES = 200
_SAME_SPEAKER_LLR = 0.5
_ROUNDS = 2
_WINDOWS_AT_ONCE = 500
_NAMING_SECONDS = 30

_Group = NDArray[np.intp]
"""Some windows, in order."""
Namer = Callable[[Audio, int], str | None]
"""Takes one voice's speech and the number of voices."""


class Turn(NamedTuple):
    """In seconds."""

    start: float
    end: float
    speaker: str


@dataclass(frozen=True, eq=False)
class Diarization:
    """Who spoke when. Those who were not named are speaker-1, speaker-2 and so on, in order of appearance."""

    segments: list[Turn]
    recording: str

    @property
    def speakers(self) -> list[str]:
        return list(dict.fromkeys(turn.speaker for turn in self.segments))

    def save_rttm(self, path: str | os.PathLike[str]) -> None:
        write_rttm(path, self.recording, None, self.segments)


class _Windows:
    """All the speech of a recording: as rows if the scorer's rows can stand for it, and else as frames."""

    def __init__(self, model: SystemModel, readers: Sequence[SpeechReader]) -> None:
        self._model, self.step = model, max(branch.scorer.window_frames for branch in model.branches)
        self._parts: list[Floats] = []
        self.positions: list[Indices] = []
        self.readers: list[SpeechReader] = []
        each_with_speech(self._read, readers)

    def _read(self, reader: SpeechReader) -> None:
        for piece in reader:
            cuts, scorer = range(self.step, len(piece.frames), self.step), self._model.separator
            self._parts += list(scorer.statistics(piece.frames, self.step)) if scorer else np.split(piece.frames, cuts)
            self.positions += np.split(piece.positions.astype(np.int32), cuts)
            self.readers += [reader] * (len(cuts) + 1)

    def voiceprint(self, group: _Group) -> Voiceprint:
        model, parts = self._model, [self._parts[index] for index in group]
        statistics = (
            [{"statistics": sum(parts[1:], parts[0])}]
            if model.separator
            else statistics_of(model, np.concatenate(parts))
        )
        quality = AudioQuality(sum(len(self.positions[index]) for index in group) * model.front_end.frame_seconds)
        keys = [branch.fingerprint for branch in model.branches]
        return Voiceprint(
            {key: BranchEnrollment("", own, 1, quality) for key, own in zip(keys, statistics, strict=True)}
        )

    def rows(self, candidates: Candidates, windows: _Group | range) -> Floats:
        """One for each window."""
        if not self._model.separator:
            return np.concatenate([candidates.accumulate(self._parts[index]) for index in windows])
        counts = np.array([len(self.positions[index]) for index in windows], np.float32)
        return np.column_stack([counts, [self._parts[index] for index in windows]])

    def score(self, groups: Sequence[_Group], candidates: Candidates, which: slice) -> TrialScores:
        def total(group: _Group) -> Floats:
            runs = np.array_split(group, -(-len(group) // _WINDOWS_AT_ONCE))
            return np.asarray(sum(self.rows(candidates, run).sum(axis=0) for run in runs))

        return candidates.score(np.array([total(group) for group in groups[which]]))


def diarize(
    model: SystemModel, audio: Recording, speakers: int | None, threshold: float | None, name: Namer | None
) -> Diarization:
    grouping = Grouping(model, speakers, threshold, _SAME_SPEAKER_LLR)
    windows = _Windows(model, read_channels(audio, model.front_ends))

    def join(groups: list[_Group], label: Callable[[Doubles], Indices], measure: Grouping = grouping) -> list[_Group]:
        people = list(map(windows.voiceprint, groups))
        labels = label(against_each_other(model, measure, people, partial(windows.score, groups)))
        members = [np.flatnonzero(labels == each) for each in np.unique(labels)]
        return [np.unique(np.concatenate([groups[index] for index in own])) for own in members]

    count, size = len(windows.positions), max(_BLOCK_FRAMES // windows.step, 1)
    hop = max(int(size * _HOP_SHARE), -(-count // _MOST_BLOCKS), 1)
    blocks = [np.arange(first, min(first + size, count)) for first in range(0, max(count - size + hop, 1), hop)]
    # Blocks are all as long, so their plain scores serve, and no calibration adds its noise.
    spectral = partial(detection.spectral_clusters, count=speakers)
    voices = join([block for block in blocks if len(block)], spectral, Grouping(model, None, 0, 0))
    for _ in range(_ROUNDS):
        voices = _reassign(model, grouping, windows, voices)
        voices = voices if speakers else join(voices, grouping.labels)
    voices = sorted(
        _reassign(model, grouping, windows, voices), key=lambda own: min(windows.positions[at][0] for at in own)
    )

    names = [name(speech, len(voices)) for speech in _speech_of(windows, voices, model)] if name else []
    turns, numbers = [], iter(range(1, len(voices) + 1))
    for voice, known in zip(voices, names or [None] * len(voices), strict=True):
        speaker = known or f"speaker-{next(numbers)}"
        frames = np.unique(np.concatenate([windows.positions[index] for index in voice]))
        turns += [Turn(*segment, speaker) for segment in segments_of([frames], model.front_end, audio.start)]
    return Diarization(sorted(turns), audio.name)


def namer(identify: Callable[..., Identification], false_accept: float | None) -> Namer:
    """The voices share the false-accept rate, so that it holds for the whole recording."""
    rate = DecisionRule({"false_accept": false_accept}).false_accept

    def name(speech: Audio, voices: int) -> str | None:
        with suppress(NoSpeechError):
            return identify(speech, false_accept=rate / voices).name
        return None

    return name


def _reassign(model: SystemModel, grouping: Grouping, windows: _Windows, voices: list[_Group]) -> list[_Group]:
    """A voice that wins next to nothing is no person, and its windows go to the next best."""
    candidates = Candidates(model, list(map(windows.voiceprint, voices)), grouping.key)
    side, total, runs = -(-_AROUND_FRAMES // windows.step), len(windows.positions), []
    for first in range(0, total, _WINDOWS_AT_ONCE):
        start, end = first - side, min(first + _WINDOWS_AT_ONCE, total) + side
        rows = windows.rows(candidates, range(max(start, 0), min(end, total)))
        rows = np.pad(rows, ((max(-start, 0), max(end - total, 0)), (0, 0)))
        runs.append(candidates.score(detection.window_sums(rows, 2 * side + 1)).scores)
    scores = np.concatenate(runs)
    wins = np.bincount(scores.argmax(axis=1), minlength=len(voices))
    count = max(np.count_nonzero(wins * windows.step >= _LEAST_VOICE_FRAMES), grouping.speakers or 1)
    labels = scores[:, np.argsort(-wins)[:count]].argmax(axis=1)
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def _speech_of(windows: _Windows, voices: list[_Group], model: SystemModel) -> list[Audio]:
    """The samples of each voice's first speech."""
    shift, rate = model.front_end.mfcc.shift_samples, model.front_end.sample_rate
    parts: list[list[Floats]] = [[] for _ in voices]
    for reader in dict.fromkeys(windows.readers):
        firsts = [voice[: _NAMING_SECONDS * rate // shift // windows.step] for voice in voices]
        frames = [[windows.positions[at] for at in own if windows.readers[at] is reader] for own in firsts]
        spans = [shift * detection.regions(np.concatenate([[], *own]), 0).astype(np.int64) for own in frames]
        position, last = 0, max(own.max(initial=0) for own in spans)
        assert isinstance(reader.sound, Recording)
        for block in reader.sound.blocks(rate):
            for own, pieces in zip(spans, parts, strict=True):
                pieces += [
                    block[start:end].copy() for start, end in (own - position).clip(0, len(block)) if start < end
                ]
            if (position := position + len(block)) >= last:
                break
    return [Audio(np.concatenate(own), rate) for own in parts]
