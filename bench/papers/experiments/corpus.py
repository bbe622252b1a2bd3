"""A LibriSpeech-style folder, divided into speakers who never change roles."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from samevoice import Dataset, SamevoiceError, Utterance, metrics
from samevoice.arrays import Floats

RATE = 16000


@dataclass(frozen=True)
class Size:
    """The most that an experiment takes from a folder, which bounds its time on a corpus of any size."""

    training_speakers: int = 200
    held_out_speakers: int = 150
    evaluation_speakers: int = 40
    chapters: int = 4
    """Of each speaker."""
    chapter_seconds: int = 120
    num_components: int = 512


QUICK = Size(12, 24, 6, chapters=2, chapter_seconds=30, num_components=32)


@dataclass(frozen=True)
class Chapter:
    """One speaker on one occasion."""

    speaker: str
    name: str
    files: Sequence[Utterance]
    most_seconds: int

    def read(self) -> Floats:
        """The files end to end at `RATE`. Those past `most_seconds` are never decoded."""
        blocks, missing = [], self.most_seconds * RATE
        for file in self.files:
            for block in file.audio.blocks(RATE):
                blocks.append(block[:missing])
                if (missing := missing - len(block)) <= 0:
                    return np.concatenate(blocks)
        return np.concatenate(blocks)

    @property
    def sex(self) -> str | None:
        return self.files[0].sex


class Roles(NamedTuple):
    training: list[Chapter]
    held_out: list[Chapter]
    """One chapter of each speaker, for a cohort or for estimating transforms."""
    evaluation: list[Chapter]


Speaker = list[Chapter]


def divide(folder: Path, evaluation_subset: str | None, size: Size, rng: np.random.Generator) -> Roles:
    """Evaluate on the named subset or, without one, on up to a third of the speakers."""
    subsets = _read_subsets(folder)
    speakers = _speakers(chain(*subsets.values()), size)
    speakers = _alternate_sexes([speakers[index] for index in rng.permutation(len(speakers))])
    if evaluation_subset is None:
        candidates, most = speakers, min(size.evaluation_speakers, len(speakers) // 3)
    elif evaluation_subset in subsets:
        names = subsets[evaluation_subset].by_speaker()
        candidates, most = [each for each in speakers if each[0].speaker in names], size.evaluation_speakers
    else:
        raise SamevoiceError(f"{folder}: has no subset {evaluation_subset!r}, only {', '.join(subsets)}")

    # Only a speaker with two chapters has target trials.
    evaluation = _alternate_sexes(sorted(candidates, key=lambda speaker: len(speaker) < 2))[:most]
    barred = {speaker[0].speaker for speaker in (candidates if evaluation_subset else evaluation)}
    # A held-out speaker gives only a little speech, so those who have the most go to training.
    others = sorted((each for each in speakers if each[0].speaker not in barred), key=_count_files)
    held_out, training = others[: len(others) // 2], others[len(others) // 2 :][::-1]
    if sum(len(speaker) > 1 for speaker in evaluation) < metrics.MIN_BOOTSTRAP_SPEAKERS or not held_out:
        raise SamevoiceError(
            f"{folder}: needs {metrics.MIN_BOOTSTRAP_SPEAKERS} evaluation speakers with two chapters each, "
            "and twice as many other speakers, laid out as SPEAKER/CHAPTER/FILE"
        )
    return Roles(
        training=list(chain(*_alternate_sexes(training)[: size.training_speakers])),
        held_out=[speaker[0] for speaker in _alternate_sexes(held_out[::-1])[: size.held_out_speakers]],
        evaluation=list(chain(*evaluation)),
    )


def pieces(samples: Floats, seconds: int, most: int | None = None) -> list[Floats]:
    """Cut samples at `RATE` into whole pieces, and drop the rest."""
    length = seconds * RATE
    return list(samples[: len(samples) // length * length].reshape(-1, length)[:most])


def _read_subsets(folder: Path) -> dict[str, Dataset]:
    """The folder is SUBSET/SPEAKER/CHAPTER/FILE, or is one subset itself."""
    subsets = sorted(path for path in folder.glob("[!.]*") if any(path.glob("*/*/*")))
    return {path.name: Dataset.read(path) for path in subsets or [folder]}


def _speakers(files: Iterable[Utterance], size: Size) -> list[Speaker]:
    """Subsets may share speakers, and even files."""
    found: dict[str, dict[str, dict[str, Utterance]]] = {}
    for file in files:
        found.setdefault(file.speaker, {}).setdefault(file.session or "", {})[file.id] = file
    return [
        [Chapter(speaker, name, list(own.values()), size.chapter_seconds) for name, own in chapters.items()][
            : size.chapters
        ]
        for speaker, chapters in found.items()
    ]


def _count_files(speaker: Speaker) -> int:
    return sum(len(chapter.files) for chapter in speaker)


def _alternate_sexes(speakers: Iterable[Speaker]) -> list[Speaker]:
    """Keeps the order within each sex, so that the first few are both balanced and the most wanted."""
    by_sex: dict[str | None, list[Speaker]] = {}
    for speaker in speakers:
        by_sex.setdefault(speaker[0].sex, []).append(speaker)
    return [speaker for row in zip_longest(*by_sex.values()) for speaker in row if speaker]
