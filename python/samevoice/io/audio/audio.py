"""Recordings in memory and in files."""

import io
import math
import os
import stat
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import IO, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from samevoice.arrays import Floats, frozen
from samevoice.errors import SamevoiceError
from samevoice.io.audio.decoder import Decoder, excerpt
from samevoice.io.audio.formats import open_audio
from samevoice.io.audio.recording import Recording, in_blocks
from samevoice.io.audio.samples import Resampler, as_rate, to_float
from samevoice.io.files import file_identity, read_bounded, reading

__all__ = ["Audio", "AudioFile", "AudioSource", "Recording", "Resampler", "as_recording", "to_float"]

AudioSource = str | os.PathLike[str] | IO[bytes] | Recording

MAX_SECONDS = 10**7


class Audio(Recording):
    """Samples in memory: (n,) or (n, channels), floats in [-1, 1] or integers at full scale."""

    def __init__(self, samples: ArrayLike, rate: int, *, name: str = "audio") -> None:
        self._name = name
        self._rate = as_rate(rate, name)
        self._samples = frozen(to_float(samples, name))

    @classmethod
    def read(
        cls,
        source: str | os.PathLike[str] | IO[bytes],
        channel: int | None = None,
        start: float = 0.0,
        end: float | None = None,
    ) -> Self:
        """Read a path or a binary file object: one channel (from 0) or all, from `start` to `end` seconds."""
        if isinstance(source, str | os.PathLike):
            name = os.fspath(source)
            content = _reusable(name)
        else:
            name = source.name if isinstance(getattr(source, "name", None), str) else "audio file object"
            content = _read_stream(source, name)
        selection = _Selection(name, channel, start, end)
        with open_audio(content, name) as decoder:
            nothing = np.empty((0, selection.count_channels(decoder)), np.float32)
            samples = np.concatenate([nothing, *selection.read(decoder)])
        audio = cls(samples[:, 0] if samples.shape[1] == 1 else samples, decoder.rate, name=name)
        audio.channel = channel
        return audio

    @property
    def samples(self) -> Floats:
        """Read-only float32, (n,) or (n, channels)."""
        return self._samples

    @property
    def seconds(self) -> float:
        return len(self._samples) / self._rate

    @property
    def name(self) -> str:
        return self._name

    @property
    def rate(self) -> int:
        return self._rate

    @property
    def channels(self) -> int:
        return math.prod(self._samples.shape[1:])

    def chunks(self) -> Iterator[Floats]:
        return in_blocks(self._samples.reshape(-1, self.channels))

    def identity(self) -> str:
        import hashlib  # loading OpenSSL takes longer than reading a short file

        return f"{hashlib.sha256(self._samples.data).hexdigest()} {self._rate} {self.channels}"

    def __repr__(self) -> str:
        return f"<Audio {self.name!r}: {self.seconds:.2f} s, {self.rate} Hz, {self.channels} channel(s)>"


class OpenedOnUse(Recording):
    """A part of some encoded audio, which is decoded anew each time that it is read."""

    start: float
    end: float | None

    @abstractmethod
    def _source(self) -> str | bytes:
        """Return the path of a file, or the content of one."""

    @property
    def rate(self) -> int:
        return self._header[0]

    @property
    def channels(self) -> int:
        return self._header[1]

    def check(self) -> None:
        """Read the header, and raise if the file or the chosen part of it cannot be used."""
        _ = self._header

    def chunks(self) -> Iterator[Floats]:
        with open_audio(self._source(), self.name) as decoder:
            header = (decoder.rate, self._selection.count_channels(decoder))
            if header != vars(self).setdefault("_header", header):
                raise SamevoiceError(f"{self.name}: changed while it was in use; try again")
            yield from self._selection.read(decoder)

    @property
    def _selection(self) -> "_Selection":
        return _Selection(self.name, self.channel, self.start, self.end)

    @property
    def _header(self) -> tuple[int, int]:
        # Not cached_property: before Python 3.12 it holds one lock for all instances while it computes.
        if "_header" not in vars(self):
            with open_audio(self._source(), self.name) as decoder:
                vars(self)["_header"] = decoder.rate, self._selection.count_channels(decoder)
        header: tuple[int, int] = vars(self)["_header"]
        return header


@dataclass(frozen=True)
class AudioFile(OpenedOnUse):
    """One channel (from 0) or all of a file, from `start` to `end` seconds. Opened only when used."""

    path: str | os.PathLike[str]
    channel: int | None = None
    start: float = 0.0
    end: float | None = None

    @property
    def name(self) -> str:
        return os.fspath(self.path)

    def identity(self) -> str | None:
        file = file_identity(self.path)
        return file and repr((*file, self.channel, self.start, self.end))

    def _source(self) -> str | bytes:
        source: str | bytes = vars(self).get("_content") or _reusable(self.name)
        vars(self)["_content"] = source
        return source


def as_recording(source: AudioSource) -> Recording:
    """Return whatever a caller passed as audio as a `Recording`."""
    if isinstance(source, Recording):
        return source
    if isinstance(source, str | os.PathLike):
        return AudioFile(source)
    if hasattr(source, "read"):
        return Audio.read(source)
    cure = "wrap a file's bytes in io.BytesIO" if isinstance(source, bytes) else "pass Audio(samples, rate)"
    raise SamevoiceError(f"audio must be a path, a binary file or Audio, not {type(source).__name__}; {cure}")


class _Selection(NamedTuple):
    """The part of a file that was asked for."""

    name: str
    channel: int | None
    start: float
    end: float | None

    def count_channels(self, decoder: Decoder) -> int:
        """Return how many channels are selected, having checked that the file has this part."""
        if not 0 <= self.start < (MAX_SECONDS if self.end is None else self.end):
            raise SamevoiceError(f"{self.name}: cannot read from {self.start} to {self.end} s; give 0 <= start < end")
        if self.start and decoder.length is not None and self.start * decoder.rate >= decoder.length:
            raise self._past_the_end()
        if self.channel is None:
            return decoder.channels
        if not isinstance(self.channel, Integral) or not 0 <= int(self.channel) < decoder.channels:
            raise SamevoiceError(
                f"{self.name}: has no channel {self.channel!r}; it has {decoder.channels}, counted from 0"
            )
        return 1

    def read(self, decoder: Decoder) -> Iterator[Floats]:
        first = round(min(self.start, MAX_SECONDS) * decoder.rate)
        position = decoder.seek(first)
        last = None if self.end is None else round(min(self.end, MAX_SECONDS) * decoder.rate) - position
        chunk = None
        for chunk in excerpt(decoder.chunks(), first - position, last):
            yield chunk if self.channel is None else chunk[:, int(self.channel), None]
        if chunk is None and self.start and last != first - position:
            raise self._past_the_end()

    def _past_the_end(self) -> SamevoiceError:
        return SamevoiceError(f"{self.name}: ends before {self.start} s; give an earlier start, in seconds")


def _reusable(path: str) -> str | bytes:
    """Return the path if it can be read twice, and else its content."""
    if "\0" in path:
        raise SamevoiceError(f"{path!r}: holds a null character; check the path")
    with reading(path):
        mode = os.stat(path).st_mode  # noqa: PTH116 (making a Path costs as much as the call)
        if stat.S_ISCHR(mode) or stat.S_ISBLK(mode):
            raise SamevoiceError(f"{path}: is a device; name an audio file or a pipe")
        if stat.S_ISREG(mode):
            return path
        with open(path, "rb") as pipe:  # noqa: PTH123
            return _read_stream(pipe, path)


def _read_stream(stream: IO[bytes], name: str) -> bytes:
    if not hasattr(stream, "read") or isinstance(stream, io.TextIOBase) or getattr(stream, "closed", False):
        raise SamevoiceError(f"{name}: is not open for reading bytes; open it with mode 'rb'")
    if not (content := read_bounded(stream, name)):
        raise SamevoiceError(f"{name}: has nothing left to read; rewind it, or check what feeds it")
    return content
