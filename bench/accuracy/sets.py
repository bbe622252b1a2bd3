"""The test sets: the recordings that the lists in lists/ name, read into memory."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

import samevoice as sv
from accuracy import files
from accuracy.files import Clip
from bundled.corpora import RATE
from papers.experiments.recordings import Excerpt

LISTS = Path(__file__).with_name("lists")
ENROLLMENT_SECONDS, TEST_SECONDS, TRAINING_SECONDS = 16, 6, 8
"""Longer recordings are cut."""


class Source(NamedTuple):
    title: str
    corpus: str


LIBRISPEECH = "librispeech"
SETS = {
    LIBRISPEECH: Source("LibriSpeech", "LibriSpeech"),
    "common-voice": Source("Common Voice", "CommonVoice"),
    "speech-commands": Source("Speech Commands", "SpeechCommands"),
    "an4": Source("AN4", "AN4"),
    "neutral": Source("CREMA-D, neutral", "CREMA-D"),
    "emotional": Source("CREMA-D, emotional tests", "CREMA-D"),
    "adults": Source("speechocean762, adults", "speechocean762"),
    "children": Source("speechocean762, children", "speechocean762"),
}


class TrialSet(NamedTuple):
    enrollments: list[Excerpt]
    tests: list[Excerpt]


class Line(NamedTuple):
    """Of a list: the recordings of one speaker's session, each made of one or more clips."""

    speaker: str
    sex: str | None
    session: str | None
    recordings: list[list[Clip]]


def lines(part: str, name: str) -> Iterator[Line]:
    """Those of one set. The part is "evaluation" or "training"."""
    for fields in map(str.split, (LISTS / f"{part}.txt").read_text("utf-8").splitlines()):
        if fields[0] == name:
            speaker, sex, session = (None if field == "-" else field for field in fields[1:4])
            recordings = [[Clip(speaker, clip) for clip in field.split("+")] for field in fields[4:]]
            yield Line(speaker, sex, session, recordings)


def locate(speech: Path, name: str, listed: Iterable[Line]) -> dict[Clip, Path]:
    clips = {clip for line in listed for recording in line.recordings for clip in recording}
    return files.find(speech, SETS[name].corpus, clips)


def evaluation(speech: Path, name: str) -> TrialSet:
    listed = list(lines("evaluation", name))
    paths, trial_set = locate(speech, name, listed), TrialSet([], [])
    for line in listed:
        enrollment, *tests = line.recordings
        # Where the corpus names no sessions, the two sides count as two, or there would be no target trial.
        trial_set.enrollments.append(_read(line, enrollment, paths, ENROLLMENT_SECONDS, "enrollment"))
        trial_set.tests.extend(_read(line, test, paths, TEST_SECONDS, "test") for test in tests)
    return trial_set


def training(speech: Path, name: str, most: int) -> list[Excerpt]:
    """The first recordings of the set's training speakers. The actors have one list for both their sets."""
    listed = list(lines("training", "neutral" if name == "emotional" else name))
    paths = locate(speech, name, listed)
    recordings = islice(((line, clips) for line in listed for clips in line.recordings), most)
    return [_read(line, clips, paths, TRAINING_SECONDS) for line, clips in recordings]


def read_samples(paths: Iterable[Path], seconds: int) -> np.ndarray:
    """The files end to end at 16 kHz, cut at `seconds`."""
    blocks = [block for path in paths for block in sv.AudioFile(path).blocks(RATE)]
    return np.concatenate(blocks)[: seconds * RATE]


def _read(line: Line, clips: Sequence[Clip], paths: dict[Clip, Path], seconds: int, side: str | None = None) -> Excerpt:
    audio = sv.Audio(read_samples(map(paths.get, clips), seconds), RATE)
    return Excerpt("/".join(clips[0]), line.speaker, audio, line.sex, session=line.session or side)
