"""The training speakers of six public corpora, and which of them are held out for development.

The folder holds `LibriSpeech/SUBSET/SPEAKER/CHAPTER/FILE`, and `CORPUS/train/SPEAKER/FILE` for the others. The
evaluation speakers are those of `dev-clean`, and of each `CORPUS/test`.
"""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import soundfile
import soxr

RATE = 16000
LIBRISPEECH_SUBSETS = ("dev-other", "test-other", "train-clean-5", "train-clean-100")
HELD_OUT = {"LibriSpeech": 18, "CommonVoice": 60, "SpeechCommands": 50, "CREMA-D": 14, "AN4": 14, "speechocean762": 24}
"""Speakers whom no network sees. Designs are chosen on them, and calibrations fitted."""
_FEWEST_HELD_OUT_CLIPS = {"CommonVoice": 5, "SpeechCommands": 12}
_ANNOUNCER = "103"
"""This LibriSpeech reader is the background voice of the evaluation, so nothing may learn from her."""


@dataclass
class Speaker:
    corpus: str
    name: str
    sex: str | None
    is_child: bool = False
    clips: list[Path] = field(default_factory=list)
    is_held_out: bool = False

    @property
    def sessions(self) -> list[list[Path]]:
        """Clips by chapter, or for the actors, neutral and then emotional. Elsewhere all is one session."""
        groups = defaultdict(list)
        for clip in self.clips:
            groups["_NEU" not in clip.name if self.corpus == "CREMA-D" else clip.parent.name].append(clip)
        return [groups[key] for key in sorted(groups)]


def read(path: Path, seconds: float | None = None) -> np.ndarray:
    """The first channel, at 16 kHz."""
    with soundfile.SoundFile(path) as file:
        samples = file.read(int(seconds * file.samplerate) if seconds else -1, "float32", always_2d=True)
        return soxr.resample(samples[:, 0], file.samplerate, RATE)


def speakers(folder: Path) -> list[Speaker]:
    found = _read(folder, LIBRISPEECH_SUBSETS, "train")
    for corpus, count in HELD_OUT.items():
        _hold_out([each for each in found if each.corpus == corpus and _makes_trials(each)], count)
    return found


def unseen_speakers(folder: Path, development: bool) -> list[Speaker]:
    """The held-out speakers, on whom choices are made, or else the evaluation speakers, who only measure."""
    return (
        [each for each in speakers(folder) if each.is_held_out] if development else _read(folder, ["dev-clean"], "test")
    )


def _read(folder: Path, subsets: Sequence[str], part: str) -> list[Speaker]:
    found = _librispeech(folder / "LibriSpeech", subsets)
    for corpus in list(HELD_OUT)[1:]:
        root = folder / corpus / part
        sexes, ages = _table(root / "spk2gender"), _table(root / "spk2age")
        for each in sorted(path for path in root.iterdir() if path.is_dir()):
            is_child = int(ages.get(each.name, 99)) < 16
            found.append(Speaker(corpus, each.name, sexes.get(each.name), is_child, sorted(each.iterdir())))
    return found


def _librispeech(root: Path, subsets: Sequence[str]) -> list[Speaker]:
    rows = (line.split("|") for line in (root / "SPEAKERS.TXT").read_text().splitlines() if line[0] != ";")
    readers = {row[0].strip(): Speaker("LibriSpeech", row[0].strip(), row[1].strip().lower()) for row in rows}
    clips = {path.name: path for subset in subsets for path in (root / subset).glob("*/*/*")}
    for _, path in sorted(clips.items()):
        if path.suffix != ".txt":
            readers[path.parent.parent.name].clips.append(path)
    return [each for each in readers.values() if each.clips and each.name != _ANNOUNCER]


def _table(path: Path) -> dict[str, str]:
    return dict(line.split() for line in path.read_text().splitlines()) if path.exists() else {}


def _makes_trials(speaker: Speaker) -> bool:
    if speaker.corpus == "LibriSpeech":
        return sum(len(session) >= 5 for session in speaker.sessions) > 1
    return len(speaker.clips) >= _FEWEST_HELD_OUT_CLIPS.get(speaker.corpus, 1)


def _hold_out(candidates: list[Speaker], count: int) -> None:
    """Take from each sex and age in turn, so that every group has strangers."""
    random.Random(0).shuffle(candidates)
    taken: dict[tuple[str | None, bool], int] = defaultdict(int)
    turns = []
    for each in candidates:
        taken[each.sex, each.is_child] += 1
        turns.append(taken[each.sex, each.is_child])
    for index in np.argsort(turns, kind="stable")[:count]:
        candidates[index].is_held_out = True
