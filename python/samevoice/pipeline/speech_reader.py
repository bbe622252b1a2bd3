"""From a recording to its speech: channels, sample rate, the front end and the feature cache."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeVar

import msgspec
import numpy as np

from samevoice.arrays import Floats
from samevoice.errors import NoSpeechError, SamevoiceError
from samevoice.features import FrontEnd, Speech, extract_speech
from samevoice.features.flaws import FlawMeter, Flaws
from samevoice.features.speech import PIECE_FRAMES
from samevoice.io.audio.recording import Recording
from samevoice.io.files import atomic_write, reading
from samevoice.pipeline import cancellation

if TYPE_CHECKING:
    from samevoice.io.kaldi.archives import StoredFeatures

Sound: TypeAlias = "Recording | StoredFeatures"
Outcome = TypeVar("Outcome")

_CACHE_VERSION = 1
"""Raise it when the same audio and settings come to give other features."""


class Hearing:
    """One voice through one front end. Iterating yields its speech in pieces of bounded size."""

    def __init__(self, voice: Sound, front_end: FrontEnd, cache: Path | None = None) -> None:
        self.voice, self._front_end, self._cache = voice, front_end, cache
        self.name = voice.name
        self.channel = voice.channel if isinstance(voice, Recording) else None
        self.flaws = Flaws()
        """Known after the last piece."""

    def __iter__(self) -> Iterator[Speech]:
        found = False
        for piece in self._pieces():
            found = True
            yield piece
        if not found:
            raise NoSpeechError(f"{self.name}: holds no speech; give a recording of someone talking")

    def _pieces(self) -> Iterator[Speech]:
        if not isinstance(self.voice, Recording):
            return self._stored(self.voice.read())
        if self._cache is None or (identity := self.voice.identity()) is None:
            return self._extract(self.voice)
        key = hashlib.sha256(msgspec.json.encode([_CACHE_VERSION, self._front_end, ascii(identity)])).hexdigest()
        return self._cached(self.voice, self._cache / key[:2] / f"{key[2:32]}.features")

    def _extract(self, voice: Recording) -> Iterator[Speech]:
        meter = FlawMeter(self._front_end)

        def blocks() -> Iterator[Floats]:
            for block in voice.blocks(self._front_end.sample_rate):
                cancellation.check()
                require_rate(self.name, voice.rate, self._front_end)
                meter.push(block)
                yield block

        yield from extract_speech(self._front_end, blocks())
        self.flaws = meter.flaws

    def _cached(self, voice: Recording, path: Path) -> Iterator[Speech]:
        """The file is a run of .npy arrays: three for each piece, then the flaws."""
        if not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with atomic_write(path, private=True) as output:
                for piece in self._extract(voice):
                    for array in piece:
                        np.save(output, array)
                np.save(output, self.flaws)
        with reading(path), path.open("rb") as file:
            try:
                while (first := np.load(file)).ndim == 2:
                    cancellation.check()
                    yield Speech(first, np.load(file), np.load(file))
            except (EOFError, ValueError) as error:
                raise SamevoiceError(f"{path}: this cache file is damaged; delete it") from error
            self.flaws = Flaws(*first.tolist())

    def _stored(self, frames: Floats) -> Iterator[Speech]:
        """Features from an archive are taken as finished: compensated, with deltas, and speech alone."""
        if frames.shape[1] != self._front_end.dims:
            raise SamevoiceError(
                f"{self.name}: has {frames.shape[1]} dimensions, but the front end gives {self._front_end.dims}; "
                "set num_ceps and delta_order to match"
            )
        whole = Speech(frames, np.arange(len(frames)), frames)
        return (whole.select(slice(first, first + PIECE_FRAMES)) for first in range(0, len(frames), PIECE_FRAMES))


def hear_each(sound: Sound, front_end: FrontEnd, cache: Path | None = None) -> list[Hearing]:
    """One hearing for each different sound among the channels."""
    voices: list[Sound] = list(sound.distinct_channels()) if isinstance(sound, Recording) else [sound]
    return [Hearing(voice, front_end, cache) for voice in voices]


def hear_one(sound: Sound, front_end: FrontEnd, cache: Path | None = None) -> Hearing:
    """For audio that must be one person's, as in enrollment and training."""
    hearings = hear_each(sound, front_end, cache)
    if len(hearings) == 1:
        return hearings[0]
    speaking = [hearing for hearing in hearings if next(hearing._pieces(), None) is not None]
    if len(speaking) > 1:
        channels = " and ".join(str(hearing.channel) for hearing in speaking)
        raise SamevoiceError(
            f"{sound.name}: channels {channels} hold different speech; choose the speaker's channel "
            "(--channel, Audio.read(channel=...) or a data set's channel column)"
        )
    return (speaking or hearings)[0]


def each_with_speech(listen: Callable[[Hearing], Outcome], channels: Sequence[Hearing]) -> list[Outcome]:
    """Go through each channel of a recording. One of them at least must hold speech."""
    outcomes, silence = [], None
    for hearing in channels:
        try:
            outcomes.append(listen(hearing))
        except NoSpeechError as error:
            silence = error
    if silence and not outcomes:
        raise silence
    return outcomes


def require_rate(name: str, rate: int, front_end: FrontEnd) -> None:
    """Refuse audio that lacks part of the band that the front end listens to."""
    if rate / 2 < front_end.high_hz:
        cure = "use the system telephone-1, or a telephone recipe" if rate >= 8000 else "record it again"
        raise SamevoiceError(
            f"{name}: is sampled at {rate} Hz, but the system needs {front_end.sample_rate} Hz; {cure}"
        )
