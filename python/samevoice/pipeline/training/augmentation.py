"""Training speech through simulated channels, so that a scorer can learn what a channel does."""

import zlib
from collections.abc import Iterator
from itertools import chain, islice, zip_longest

import numpy as np

from samevoice import augment
from samevoice.arrays import Floats
from samevoice.features import extract_speech
from samevoice.io.audio.recording import Recording
from samevoice.io.datasets.dataset import Dataset, Utterance
from samevoice.pipeline import cancellation
from samevoice.pipeline.model.recipe import Recipe
from samevoice.pipeline.speech_reader import SpeechReader, read_single_speaker

_PIECE_SECONDS = 8
_MOST_PIECES = 100_000
"""Shared out among the recordings, so that very long ones cannot fill the disk."""
_COHORT_SECONDS = 30


def choose(data: Dataset, most: int) -> Dataset:
    """Take recordings from every session in turn, so that the limit costs the least variety."""
    sessions: dict[tuple[str, str | None], list[int]] = {}
    for index, utterance in enumerate(data):
        sessions.setdefault((utterance.speaker, utterance.session), []).append(index)
    in_turn = (index for index in chain.from_iterable(zip_longest(*sessions.values())) if index is not None)
    return Dataset((data[index] for index in sorted(islice(in_turn, most))), data.name)


def training_copies(recipe: Recipe, recordings: int, utterance: Utterance) -> Iterator[Floats]:
    """The features of each piece of one of so many recordings: once as it is, then through other channels."""
    reader, rng = read_single_speaker(utterance.audio, recipe.front_ends()), _generator(recipe, utterance)
    copies = recipe.augment.copies
    pieces = islice(_pieces(reader, recipe, _PIECE_SECONDS), max(_MOST_PIECES // (recordings * copies), 1))
    copied = (_through_channel(recipe, reader, piece, copy, rng) for piece in pieces for copy in range(copies))
    return _or_unchanged(chain.from_iterable(copied), reader)


def cohort_copy(recipe: Recipe, utterance: Utterance) -> Iterator[Floats]:
    """The features of a recording's start, through the channel of any one training copy."""
    reader, rng = read_single_speaker(utterance.audio, recipe.front_ends()), _generator(recipe, utterance)
    pieces = _pieces(reader, recipe, _COHORT_SECONDS)
    copied = (
        _through_channel(recipe, reader, piece, int(rng.integers(recipe.augment.copies)), rng) for piece in pieces
    )
    return islice(_or_unchanged(chain.from_iterable(copied), reader), 1)


def _through_channel(
    recipe: Recipe, reader: SpeechReader, samples: Floats, copy: int, rng: np.random.Generator
) -> Iterator[Floats]:
    cancellation.check()
    rate = recipe.front_end.sample_rate
    if copy and recipe.augment.channel == "microphone":
        samples = _in_a_room(samples, rate, rng, chance=0.65)
    elif copy:
        samples = _in_a_room(samples, rate, rng, chance=0.2)
        if not isinstance(reader.sound, Recording) or reader.sound.rate > augment.TELEPHONE_RATE:  # No call yet.
            call = augment.telephone(samples, rate, rng, "carbon" if rng.random() < 0.35 else "electret")
            samples = augment.speed(call, augment.TELEPHONE_RATE / rate)
    return (speech.frames for speech in extract_speech(recipe.front_ends(), [samples]))


def _in_a_room(samples: Floats, rate: int, rng: np.random.Generator, chance: float) -> Floats:
    """Another microphone and, each by this chance, reverberation and noise."""
    samples = augment.microphone(samples, rate, rng)
    if rng.random() < chance:
        samples = augment.room(samples, rate, rng)
    return augment.noise(samples, rate, rng, rng.uniform(10, 30)) if rng.random() < chance else samples


def _or_unchanged(copies: Iterator[Floats], reader: SpeechReader) -> Iterator[Floats]:
    """Stored features give no copies. Nor does silence, of which the reader then complains."""
    first = next(copies, None)
    return (piece.frames for piece in reader) if first is None else chain([first], copies)


def _pieces(reader: SpeechReader, recipe: Recipe, seconds: float) -> Iterator[Floats]:
    """Samples in pieces of about this length. What is left at the end joins the last, unless it is half as long."""
    rate = recipe.front_end.sample_rate
    size, waiting = round(seconds * rate), np.empty(0, np.float32)
    for block in reader.sound.blocks(rate) if isinstance(reader.sound, Recording) else ():
        waiting = np.concatenate([waiting, block])
        while len(waiting) >= 1.5 * size:
            yield waiting[:size]
            waiting = waiting[size:]
    if len(waiting) >= rate // 10:
        yield waiting


def _generator(recipe: Recipe, utterance: Utterance) -> np.random.Generator:
    """It depends on nothing but the utterance, so threads and clusters draw alike."""
    return np.random.default_rng([recipe.augment.seed, zlib.crc32(utterance.id.encode(errors="surrogateescape"))])
