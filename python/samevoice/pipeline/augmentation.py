"""Training speech through simulated channels, so that a scorer can learn what a channel does."""

import zlib
from collections.abc import Iterator
from itertools import chain, islice, zip_longest

import numpy as np

from samevoice import augment
from samevoice.arrays import Floats
from samevoice.features import extract_speech
from samevoice.io.dataset import Dataset, Utterance
from samevoice.io.recording import Recording
from samevoice.pipeline import cancellation
from samevoice.pipeline.hearing import Hearing, hear_one
from samevoice.pipeline.recipe import Recipe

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
    """The features of each piece of one of so many recordings: once as it is, then through harsher channels."""
    hearing, rng = hear_one(utterance.audio, recipe.front_end), _generator(recipe, utterance)
    copies = recipe.augment.copies
    pieces = islice(_pieces(hearing, recipe, _PIECE_SECONDS), max(_MOST_PIECES // (recordings * copies), 1))
    heard = (_hear(recipe, hearing, piece, copy > 0, rng) for piece in pieces for copy in range(copies))
    return _or_unchanged(chain.from_iterable(heard), hearing)


def cohort_copy(recipe: Recipe, utterance: Utterance) -> Iterator[Floats]:
    """The features of a recording's start. Half of the members go through the harsher channels."""
    hearing, rng = hear_one(utterance.audio, recipe.front_end), _generator(recipe, utterance)
    pieces = _pieces(hearing, recipe, _COHORT_SECONDS)
    heard = (_hear(recipe, hearing, piece, rng.random() < 0.5, rng) for piece in pieces)
    return islice(_or_unchanged(chain.from_iterable(heard), hearing), 1)


def _hear(
    recipe: Recipe, hearing: Hearing, samples: Floats, is_harsh: bool, rng: np.random.Generator
) -> Iterator[Floats]:
    cancellation.check()
    rate, channel = recipe.front_end.sample_rate, recipe.augment.channel
    is_call = isinstance(hearing.voice, Recording) and hearing.voice.rate <= augment.TELEPHONE_RATE
    if channel == "telephone" and not is_call:
        handset: augment.Handset = "carbon" if is_harsh and rng.random() < 0.5 else "electret"
        call = augment.telephone(augment.microphone(samples, rate, rng), rate, rng, handset)
        samples = augment.speed(call, augment.TELEPHONE_RATE / rate)
    elif is_harsh:
        samples = augment.microphone(samples, rate, rng)
        if channel == "microphone" and rng.random() < 0.6:
            samples = augment.room(samples, rate, rng)
        if rng.random() < 0.7:
            samples = augment.noise(samples, rate, rng, rng.uniform(10, 30))
    return (speech.frames for speech in extract_speech(recipe.front_end, [samples]))


def _or_unchanged(copies: Iterator[Floats], hearing: Hearing) -> Iterator[Floats]:
    """Stored features give no copies. Nor does silence, of which the hearing then complains."""
    first = next(copies, None)
    return (piece.frames for piece in hearing) if first is None else chain([first], copies)


def _pieces(hearing: Hearing, recipe: Recipe, seconds: float) -> Iterator[Floats]:
    """Samples in pieces of about this length. What is left at the end joins the last, unless it is half as long."""
    rate = recipe.front_end.sample_rate
    size, waiting = round(seconds * rate), np.empty(0, np.float32)
    for block in hearing.voice.blocks(rate) if isinstance(hearing.voice, Recording) else ():
        waiting = np.concatenate([waiting, block])
        while len(waiting) >= 1.5 * size:
            yield waiting[:size]
            waiting = waiting[size:]
    if len(waiting) >= rate // 10:
        yield waiting


def _generator(recipe: Recipe, utterance: Utterance) -> np.random.Generator:
    """It depends on nothing but the utterance, so threads and clusters draw alike."""
    return np.random.default_rng([recipe.augment.seed, zlib.crc32(utterance.id.encode(errors="surrogateescape"))])
