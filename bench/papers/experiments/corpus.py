"""A data set, divided into speakers who never change roles."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from samevoice import SamevoiceError, Utterance, metrics
from samevoice.arrays import Floats

RATE = 16000
SHORTEST_SESSION_SECONDS = 8
_MEASURED_SESSIONS = 9


@dataclass(frozen=True)
class Size:
    """The most that an experiment takes from the data, which bounds its time on a corpus of any size."""

    training_speakers: int = 200
    held_out_speakers: int = 150
    evaluation_speakers: int = 40
    sessions: int = 4
    """Of each speaker."""
    session_seconds: int = 120
    num_components: int = 512


QUICK = Size(12, 24, 6, sessions=2, session_seconds=30, num_components=32)


@dataclass(frozen=True)
class Session:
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
    training: list[Session]
    held_out: list[Session]
    """One session of each speaker, for a cohort or for estimating transforms."""
    evaluation: list[Session]


Speaker = list[Session]


def divide(files: Sequence[Utterance], evaluated: Sequence[Utterance], size: Size, rng: np.random.Generator) -> Roles:
    """Evaluate on the speakers of `evaluated` or, if that is empty, on up to a third of those of `files`."""
    if stored := [file for file in chain(evaluated, files) if not hasattr(file.audio, "blocks")]:
        raise SamevoiceError(f"{stored[0].id}: has features or an embedding, but the simulation needs audio")
    names = {file.speaker for file in evaluated}
    speakers = _speakers(chain(evaluated, (file for file in files if file.speaker not in names)), size)
    speakers = _alternate_sexes([speakers[index] for index in rng.permutation(len(speakers))])
    if evaluated:
        candidates, most = [each for each in speakers if each[0].speaker in names], size.evaluation_speakers
    else:
        candidates, most = speakers, min(size.evaluation_speakers, len(speakers) // 3)

    # Only a speaker with two sessions has target trials.
    evaluation = _alternate_sexes(sorted(candidates, key=lambda speaker: len(speaker) < 2))[:most]
    barred = {speaker[0].speaker for speaker in (candidates if evaluated else evaluation)}
    # A held-out speaker gives only a little speech, so those who have the most go to training.
    others = sorted((each for each in speakers if each[0].speaker not in barred), key=_count_files)
    held_out, training = others[: len(others) // 2], others[len(others) // 2 :][::-1]
    if sum(len(speaker) > 1 for speaker in evaluation) < metrics.MIN_BOOTSTRAP_SPEAKERS or not held_out:
        raise SamevoiceError(
            f"the data needs {metrics.MIN_BOOTSTRAP_SPEAKERS} evaluation speakers with two sessions each, "
            "and twice as many other speakers; without session labels, two recordings will do"
        )
    return Roles(
        training=list(chain(*_alternate_sexes(training)[: size.training_speakers])),
        held_out=[speaker[0] for speaker in _alternate_sexes(held_out[::-1])[: size.held_out_speakers]],
        evaluation=list(chain(*evaluation)),
    )


def typical_seconds(sessions: Sequence[Session]) -> int:
    """The length that three sessions in four reach. Only a few are measured, since that takes decoding them."""
    sample = sessions[:: -(-len(sessions) // _MEASURED_SESSIONS)]
    seconds = int(np.quantile([len(session.read()) for session in sample], 0.25)) // RATE
    if seconds < SHORTEST_SESSION_SECONDS:
        raise SamevoiceError(
            f"a typical evaluation session has {seconds} s of audio, and {SHORTEST_SESSION_SECONDS} s is the least"
        )
    return seconds


def pieces(samples: Floats, seconds: int, most: int | None = None) -> list[Floats]:
    """Cut samples at `RATE` into whole pieces, and drop the rest."""
    length = seconds * RATE
    return list(samples[: len(samples) // length * length].reshape(-1, length)[:most])


def _speakers(files: Iterable[Utterance], size: Size) -> list[Speaker]:
    """Data sets may share speakers, and even files."""
    found: dict[str, dict[str, Utterance]] = {}
    for file in files:
        found.setdefault(file.speaker, {})[file.id] = file
    return [_sessions(speaker, list(own.values()), size) for speaker, own in found.items()]


def _sessions(speaker: str, files: Sequence[Utterance], size: Size) -> Speaker:
    """Recordings without a session label are halved, so that a test is never part of its own enrollment."""
    found: dict[str, list[Utterance]] = {}
    for index, file in enumerate(files):
        found.setdefault(file.session or f"half-{2 * index // len(files)}", []).append(file)
    return [Session(speaker, name, own, size.session_seconds) for name, own in found.items()][: size.sessions]


def _count_files(speaker: Speaker) -> int:
    return sum(len(session.files) for session in speaker)


def _alternate_sexes(speakers: Iterable[Speaker]) -> list[Speaker]:
    """Keeps the order within each sex, so that the first few are both balanced and the most wanted."""
    by_sex: dict[str | None, list[Speaker]] = {}
    for speaker in speakers:
        by_sex.setdefault(speaker[0].sex, []).append(speaker)
    return [speaker for row in zip_longest(*by_sex.values()) for speaker in row if speaker]
