"""From a recording to its speech: channels, sample rate, the front ends and the feature cache."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from samevoice.arrays import Floats
from samevoice.errors import MachineError, NoSpeechError, SamevoiceError
from samevoice.features.front_end import FrontEnd, FrontEnds
from samevoice.features.quality import band_meter
from samevoice.features.speech import PIECE_FRAMES, Speech, extract_speech
from samevoice.io.audio.recording import Recording
from samevoice.io.files import atomic_write
from samevoice.pipeline import cancellation

if TYPE_CHECKING:
    from samevoice.io.kaldi.archives import StoredEmbedding, StoredFeatures

type Sound = Recording | StoredFeatures | StoredEmbedding

_CACHE_VERSION = 2
"""Raise it when the same audio and settings come to give other features."""
_TELEPHONE_RATE = 8000


class SpeechReader:
    """One channel of some phrases, which is usually one recording. Iterating yields its speech in bounded pieces."""

    def __init__(self, phrases: Sequence[Sound], front_ends: FrontEnds, cache: Path | None = None) -> None:
        self.sound, self._phrases, self._front_ends, self._cache = phrases[0], phrases, front_ends, cache
        self.name = " + ".join(phrase.name for phrase in phrases)
        self.channel = self.sound.channel if isinstance(self.sound, Recording) and len(phrases) == 1 else None
        self.is_narrow = False
        """Known after the last piece."""

    def __iter__(self) -> Iterator[Speech]:
        found = False
        for piece in self.pieces():
            found = True
            yield piece
            del piece
        if not found:
            raise NoSpeechError(f"{self.name}: holds no speech; give a recording of someone talking")

    def pieces(self) -> Iterator[Speech]:
        if not isinstance(self.sound, Recording):
            return self._stored(self.sound.read())
        if self._cache is None or (identity := self.sound.identity()) is None:
            return self._extract()
        key = hashlib.sha256(
            msgspec.json.encode([_CACHE_VERSION, self._front_ends.members, ascii(identity)])
        ).hexdigest()
        return self._cached(self._cache / key[:2] / f"{key[2:32]}.features")

    def _extract(self) -> Iterator[Speech]:
        front_end = self._front_ends.first

        def blocks() -> Iterator[Floats]:
            for phrase in self._phrases:
                assert isinstance(phrase, Recording)
                meter = band_meter(front_end)
                for block in phrase.blocks(front_end.sample_rate):
                    cancellation.check()
                    require_rate(phrase.name, phrase.rate, front_end)
                    if meter:
                        meter.push(block)
                    yield block
                self.is_narrow |= bool(meter and meter.is_narrow)

        return extract_speech(self._front_ends, blocks())

    def _cached(self, path: Path) -> Iterator[Speech]:
        """The file is a run of .npy arrays: those of each piece, then whether the band is narrow."""
        try:
            if not path.exists():
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                with atomic_write(path, private=True) as output:
                    for array in (array for piece in self._extract() for array in piece):
                        np.save(output, array)
                    np.save(output, self.is_narrow)
            with path.open("rb") as file:
                while (first := np.load(file)).ndim == 2:
                    cancellation.check()
                    yield Speech(first, *(np.load(file) for _ in Speech._fields[1:]))
                self.is_narrow = bool(first)
        except SamevoiceError:
            raise
        except OSError as error:
            raise MachineError(f"{path}: cannot use the cache ({error.strerror}); choose another --cache") from error
        except (EOFError, ValueError) as error:
            raise MachineError(f"{path}: this cache file is damaged; delete it") from error

    def _stored(self, frames: Floats) -> Iterator[Speech]:
        """Features from an archive are taken as finished: compensated, with deltas, and speech alone."""
        if (size := self._front_ends.first.embedding_dims) or frames.ndim == 1:
            if frames.shape != (size,):
                wanted = f"embeddings of {size} dimensions" if size else "audio; train with the recipe embeddings"
                raise SamevoiceError(f"{self.name}: has the shape {frames.shape}, but the system takes {wanted}")
            frames = frames[None]
        if frames.shape[1] != self._front_ends.dims:
            raise SamevoiceError(
                f"{self.name}: has {frames.shape[1]} dimensions, but the front end gives {self._front_ends.dims}; "
                "set num_ceps and delta_order to match"
            )
        whole = Speech(frames, np.arange(len(frames)), frames, np.zeros((len(frames), 4), np.float32))
        return (whole.select(slice(first, first + PIECE_FRAMES)) for first in range(0, len(frames), PIECE_FRAMES))


def read_channels(sound: Sound, front_ends: FrontEnds, cache: Path | None = None) -> list[SpeechReader]:
    """A reader for each different sound among the channels."""
    channels: list[Sound] = list(sound.distinct_channels()) if isinstance(sound, Recording) else [sound]
    return [SpeechReader([channel], front_ends, cache) for channel in channels]


def read_single_speaker(sound: Sound, front_ends: FrontEnds, cache: Path | None = None) -> SpeechReader:
    """For audio that must be one person's, as in enrollment and training."""
    readers = read_channels(sound, front_ends, cache)
    if len(readers) == 1:
        return readers[0]
    speaking = [reader for reader in readers if next(reader.pieces(), None) is not None]
    if len(speaking) > 1:
        channels = " and ".join(str(reader.channel) for reader in speaking)
        raise SamevoiceError(
            f"{sound.name}: channels {channels} hold different speech; choose the speaker's channel "
            "(--channel, Audio.read(channel=...) or a data set's channel column)"
        )
    return (speaking or readers)[0]


def read_test(phrases: Sequence[Recording], front_ends: FrontEnds) -> list[SpeechReader]:
    """Several phrases are pooled as if said one after another, so that they share their channel compensation."""
    if len(phrases) == 1:
        return read_channels(phrases[0], front_ends)
    return [SpeechReader([read_single_speaker(phrase, front_ends).sound for phrase in phrases], front_ends)]


def each_with_speech[Outcome](
    read: Callable[[SpeechReader], Outcome], readers: Sequence[SpeechReader]
) -> list[Outcome]:
    """Go through each channel of a recording. One of them at least must hold speech."""
    outcomes, silence = [], None
    for reader in readers:
        try:
            outcomes.append(read(reader))
        except NoSpeechError as error:
            silence = error
    if silence and not outcomes:
        raise silence
    return outcomes


def require_rate(name: str, rate: int, front_end: FrontEnd) -> None:
    """Refuse audio that lacks part of the band that the front end needs."""
    if front_end.embedding_dims:
        raise SamevoiceError(f"{name}: is audio, but the system takes embeddings; give those to score or calibrate")
    if rate < min(2 * front_end.high_hz, _TELEPHONE_RATE if front_end.any_band else np.inf):
        needed = _TELEPHONE_RATE if front_end.any_band else front_end.sample_rate
        cure = "use the system general-2, or a telephone recipe" if rate >= _TELEPHONE_RATE else "record it again"
        raise SamevoiceError(f"{name}: is sampled at {rate} Hz, but the system needs {needed} Hz; {cure}")
