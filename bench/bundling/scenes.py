"""Calibration trials. A scene is a few people of one sex, recorded under one kind of conditions."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from experiments.corpus import RATE, Chapter
from samevoice import Audio, Trials, Utterance, augment
from samevoice.arrays import Floats
from samevoice.io.lists.pairs import Pairs

Channel = Callable[[Floats], Audio]
Conditions = Callable[[np.random.Generator], Channel]
"""Draws what a scene's recordings have in common."""

CHAPTER_SECONDS = 120
_SHORTEST_CHAPTER_SECONDS = 10
_SPEAKERS = 8
_TESTS_IN_A_CHAPTER = 3
_ENROLLMENT_SECONDS = (4, 100)
_TEST_SECONDS = (2.5, 30)
_CALL_SECONDS = (15, 80)


class Voice(NamedTuple):
    chapter: Chapter
    samples: Floats

    def excerpt(self, seconds: float, rng: np.random.Generator) -> Floats:
        start = rng.integers(len(self.samples))
        return self.samples.take(start + np.arange(min(round(seconds * RATE), len(self.samples))), mode="wrap")


class Scene(NamedTuple):
    enrollments: list[Utterance]
    tests: list[Utterance]
    trials: Trials


def read_voices(data: Iterable[Utterance]) -> list[Voice]:
    files: dict[tuple[str, str], list[Utterance]] = {}
    for utterance in data:
        files.setdefault((utterance.speaker, utterance.session or ""), []).append(utterance)
    chapters = [Chapter(speaker, name, own, CHAPTER_SECONDS) for (speaker, name), own in files.items()]
    voices = [Voice(chapter, chapter.read()) for chapter in chapters]
    return [voice for voice in voices if len(voice.samples) >= _SHORTEST_CHAPTER_SECONDS * RATE]


def draw(
    voices: Sequence[Voice], conditions: Conditions, two_speaker: bool, rng: np.random.Generator
) -> Iterator[Scene]:
    """Scenes in which every speaker appears once."""
    for sex in "fm":
        speakers = rng.permutation(sorted({voice.chapter.speaker for voice in voices if voice.chapter.sex == sex}))
        for group in np.array_split(speakers, max(round(len(speakers) / _SPEAKERS), 1)):
            present = [voice for voice in voices if voice.chapter.speaker in group]
            yield _scene(present, voices if two_speaker else (), conditions(rng), rng)


def as_recorded(rng: np.random.Generator) -> Channel:
    return partial(Audio, rate=RATE)


def own_rooms(rng: np.random.Generator) -> Channel:
    return lambda samples: one_room(rng)(samples)


def one_room(rng: np.random.Generator) -> Channel:
    """One microphone, usually in one room, usually over one kind of noise."""
    room = augment.Room.draw(RATE, rng, direct_db=rng.uniform(0, 12)) if rng.random() < 0.7 else None
    microphone, snr_db, slope_db = rng.integers(1 << 32), rng.uniform(14, 35), rng.uniform(-6, 0)

    def record(samples: Floats) -> Audio:
        samples = augment.microphone(room(samples) if room else samples, RATE, np.random.default_rng(microphone))
        return Audio(augment.noise(samples, RATE, rng, snr_db, slope_db=slope_db), RATE)

    return record


def own_lines(rng: np.random.Generator) -> Channel:
    def record(samples: Floats) -> Audio:
        call = augment.telephone(augment.microphone(samples, RATE, rng), RATE, rng, _handset(rng))
        return Audio(call, augment.TELEPHONE_RATE)

    return record


def some_on_lines(rng: np.random.Generator) -> Channel:
    """As when a person enrolls at a microphone, and then calls."""
    return lambda samples: (own_lines if rng.random() < 0.5 else as_recorded)(rng)(samples)


def _handset(rng: np.random.Generator) -> augment.Handset:
    return "carbon" if rng.random() < 0.2 else "electret"


def _scene(present: Sequence[Voice], partners: Sequence[Voice], record: Channel, rng: np.random.Generator) -> Scene:
    """With partners, each test is a conversation with one of them."""
    enrollments = [record(voice.excerpt(_duration(_ENROLLMENT_SECONDS, rng), rng)) for voice in present]
    tests: list[tuple[Audio, list[Chapter]]] = []
    for voice in present:
        if others := [each for each in partners if each.chapter.speaker != voice.chapter.speaker]:
            pair = voice, others[rng.integers(len(others))]
            tests.append((_conversation(pair, record, rng), [each.chapter for each in pair]))
        else:
            lengths = [_duration(_TEST_SECONDS, rng) for _ in range(_TESTS_IN_A_CHAPTER)]
            tests += [(record(voice.excerpt(seconds, rng)), [voice.chapter]) for seconds in lengths]
    # Trials within a chapter are so easy that they would make the system overconfident.
    rows = [
        (model, test, any(each.speaker == voice.chapter.speaker for each in heard))
        for model, voice in enumerate(present)
        for test, (_, heard) in enumerate(tests)
        if not any(each is voice.chapter for each in heard)
    ]
    models, columns, is_target = np.array(rows).T
    sides = [
        [Utterance(str(index), "", audio) for index, audio in enumerate(side)]
        for side in (enrollments, [audio for audio, _ in tests])
    ]
    ids = [tuple(each.id for each in side) for side in sides]
    return Scene(*sides, Trials(Pairs(*ids, models, columns), is_target))


def _conversation(pair: Sequence[Voice], record: Channel, rng: np.random.Generator) -> Audio:
    seconds, share = _duration(_CALL_SECONDS, rng), rng.uniform(0.3, 0.7)
    sides = [record(voice.excerpt(seconds * own, rng)) for voice, own in zip(pair, (share, 1 - share), strict=True)]
    lengths, rate = [side.seconds for side in sides], min(side.rate for side in sides)
    tracks = [np.concatenate(list(side.blocks(rate))) for side in sides]
    return Audio(augment.call(tracks, rate, rng, sum(lengths) - 0.1, lengths).samples, rate)


def _duration(limits: tuple[float, float], rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(*np.log(limits))))
