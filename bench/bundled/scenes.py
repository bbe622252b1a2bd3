"""Development trials. A scene is some people of one corpus, sex and age, recorded under conditions that they share."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.signal

from bundled import corpora, prepare, sounds
from bundled.corpora import RATE
from samevoice import Audio, augment

Channel = Callable[[np.ndarray], Audio]
_SESSION_SECONDS = 70
_PEOPLE = 16
_TESTS = 3
_ENROLLMENT_SECONDS, _TEST_SECONDS = (2.5, 36), (1.4, 14)


class Voice(NamedTuple):
    speaker: corpora.Speaker
    sessions: list[list[np.ndarray]]


class Scene(NamedTuple):
    corpus: str
    conditions: str
    enrollments: list[Audio]
    tests: list[Audio]
    is_target: np.ndarray
    """(tests, enrollments)"""
    sex: str | None


class Example(NamedTuple):
    """The features of some speech of a training speaker."""

    speaker: corpora.Speaker
    conditions: Callable
    frames: np.ndarray


class Stage(NamedTuple):
    """What conditions draw on."""

    sounds: dict[str, list[np.ndarray]]
    bystanders: list[np.ndarray]
    rng: np.random.Generator


def read_voice(speaker: corpora.Speaker, seconds: float = _SESSION_SECONDS) -> Voice:
    sessions = []
    for paths in speaker.sessions:
        sessions.append([])
        for path in paths:
            if sum(map(len, sessions[-1])) < seconds * RATE:
                sessions[-1].append(corpora.read(path))
    return Voice(speaker, sessions)


def as_recorded(stage: Stage) -> Channel:
    return partial(Audio, rate=RATE)


def one_line(stage: Stage) -> Channel:
    seed = stage.rng.integers(1 << 32)
    return lambda samples: Audio(augment.line(samples, RATE, np.random.default_rng(seed), snr_db=55), 8000)


def own_lines(stage: Stage) -> Channel:
    def record(samples: np.ndarray) -> Audio:
        handset = "carbon" if stage.rng.random() < 0.2 else "electret"
        return Audio(augment.telephone(samples, RATE, stage.rng, handset), 8000)

    return record


def some_on_lines(stage: Stage) -> Channel:
    """As when a person enrolls at a microphone, and then calls."""
    return lambda samples: (own_lines if stage.rng.random() < 0.5 else as_recorded)(stage)(samples)


def one_codec(stage: Stage) -> Channel:
    seed = stage.rng.integers(1 << 32)
    return lambda samples: Audio(prepare.coded(_at_level(samples, 0.05), np.random.default_rng(seed)), RATE)


def one_room(stage: Stage) -> Channel:
    """One microphone in one room, over one kind of noise."""
    rng = stage.rng
    room, seed = augment.Room.draw(RATE, rng, direct_db=rng.uniform(0, 12)), rng.integers(1 << 32)
    snr_db, slope_db, then = rng.uniform(14, 35), rng.uniform(-6, 0), _perhaps_a_line(stage)

    def record(samples: np.ndarray) -> Audio:
        samples = augment.microphone(room(samples), RATE, np.random.default_rng(seed))
        return then(augment.noise(samples, RATE, rng, snr_db, slope_db=slope_db))

    return record


def one_band(stage: Stage) -> Channel:
    rng = stage.rng
    edges = [
        (rng.uniform(200, 600), 7900),
        (20, rng.uniform(2500, 6000)),
        (rng.uniform(200, 500), rng.uniform(3e3, 7e3)),
    ]
    sections = scipy.signal.butter(rng.integers(4, 11), edges[rng.integers(3)], "bandpass", fs=RATE, output="sos")
    return lambda samples: Audio(scipy.signal.sosfilt(sections, samples), RATE)


def one_background(stage: Stage) -> Channel:
    return _behind(stage, sounds.draw(stage.sounds, 5 * RATE, stage.rng), stage.rng.uniform(7, 18))


def one_bystander(stage: Stage) -> Channel:
    return _behind(stage, stage.bystanders[stage.rng.integers(len(stage.bystanders))], stage.rng.uniform(10, 18))


def one_sound_first(stage: Stage) -> Channel:
    return _before(stage, sounds.draw(stage.sounds, int(stage.rng.uniform(0.3, 5) * RATE), stage.rng))


def one_announcement(stage: Stage) -> Channel:
    voice = stage.bystanders[stage.rng.integers(len(stage.bystanders))]
    return _before(stage, voice[RATE // 2 :][: int(stage.rng.uniform(1, 2.5) * RATE)])


def other_voices(stage: Stage) -> Channel:
    """Everybody higher or lower, which stands for people unlike any in the data."""
    factor, then = stage.rng.choice([0.82, 0.9, 1.12, 1.25]), _perhaps_a_line(stage)
    return lambda samples: then(augment.speed(samples, factor))


def draw(voices: Sequence[Voice], conditions: Callable[[Stage], Channel], stage: Stage) -> Iterator[Scene]:
    """Scenes in which everybody appears once."""
    groups, rng = defaultdict(list), stage.rng
    for index in rng.permutation(len(voices)):
        speaker = voices[index].speaker
        groups[speaker.corpus, speaker.sex, speaker.is_child].append(voices[index])
    for (corpus, sex, _), group in groups.items():
        for members in np.array_split(np.arange(len(group)), -(-len(group) // _PEOPLE)):
            record, enrollments, tests = conditions(stage), [], []
            for voice in (group[member] for member in members):
                first, later = _two_occasions(voice, rng)
                enrollments.append(record(_excerpt(first, _ENROLLMENT_SECONDS, rng)))
                tests += [record(_excerpt(later, _TEST_SECONDS, rng)) for _ in range(_TESTS)]
            is_target = np.repeat(np.eye(len(members), dtype=bool), _TESTS, axis=0)
            yield Scene(corpus, conditions.__name__, enrollments, tests, is_target, sex)


def _two_occasions(voice: Voice, rng: np.random.Generator) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Two sessions if there are two, since trials within one are so easy that they make a system overconfident."""
    # An actor's two sessions are calm and emotional, which is a harder test than most that users set.
    if len(voice.sessions) > 1 and (voice.speaker.corpus != "CREMA-D" or rng.random() < 0.4):
        first, *others = sorted(voice.sessions, key=lambda _: rng.random())
        return first, [clip for session in others for clip in session]
    clips = sorted(voice.sessions[0], key=lambda _: rng.random())
    return clips[: (3 * len(clips) + 2) // 5], clips[(3 * len(clips) + 2) // 5 :]


def _excerpt(clips: list[np.ndarray], limits: tuple[float, float], rng: np.random.Generator) -> np.ndarray:
    length = int(RATE * np.exp(rng.uniform(*np.log(limits))))
    whole = np.concatenate(sorted(clips, key=lambda _: rng.random()))
    return sounds.excerpt(whole, min(length, len(whole)), rng)


def _perhaps_a_line(stage: Stage) -> Channel:
    return (one_line if stage.rng.random() < 0.4 else as_recorded)(stage)


def _behind(stage: Stage, sound: np.ndarray, snr_db: float) -> Channel:
    then = _perhaps_a_line(stage)
    sound = sound + 1e-4 * sound.std() * stage.rng.standard_normal(len(sound), np.float32)  # Never all silent.
    return lambda samples: then(augment.noise(samples, RATE, stage.rng, snr_db, sound))


def _before(stage: Stage, sound: np.ndarray) -> Channel:
    then = _perhaps_a_line(stage)
    return lambda samples: then(np.concatenate([_at_level(sound, samples.std()), np.zeros(RATE // 4), samples]))


def _at_level(samples: np.ndarray, level: float) -> np.ndarray:
    return samples * (level / (samples.std() + 1e-9))
