"""Recordings in memory and in files."""

import io
import math
import os
import re
import stat
import threading
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral
from typing import IO, Final, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from samevoice.arrays import Floats, frozen
from samevoice.errors import SamevoiceError
from samevoice.io.audio.formats import HEADERLESS, Decoder, open_audio
from samevoice.io.audio.recording import Recording, in_blocks
from samevoice.io.audio.samples import Encoding, RawDecoder, as_rate, to_float
from samevoice.io.files import file_identity, read_bounded, reading

__all__ = ["AUDIO_FILE", "Audio", "AudioFile", "AudioSource", "OpenedOnUse", "Recording", "as_recording"]

_File = str | os.PathLike[str] | IO[bytes]
AudioSource = _File | Recording

AUDIO_FILE = re.compile(
    r".+\.(wave?|rf64|w64|flac|og[agv]|opus|spx|mp[234ag]|mpeg|mpga|aif[fc]?|au|caf|sph|nist|wv[12]?|shn|ape|tta"
    rf"|m4[abv]|mov|aac|e?ac3|web[am]|mk[av]|amr|awb|3g[p2]|3gpp|wm[av]|asf|avi|flv|ts|m2?ts|{'|'.join(HEADERLESS)})",
    re.IGNORECASE | re.DOTALL,
)
"""Names that pass for recordings where there is a choice, as in a folder. A file that is named need not match."""
MAX_SECONDS = 10**7

_KEPT_SAMPLES = 2**24
"""The longest recording that is kept decoded: 64 MB. A thread keeps twice that, in at most `_KEPT_RECORDINGS`."""
_KEPT_RECORDINGS = 8
_thread = threading.local()


class Audio(Recording):
    """Samples in memory: (n,) or (n, channels), floats in [-1, 1] or integers at full scale."""

    def __init__(self, samples: ArrayLike, rate: int, *, name: str = "audio") -> None:
        self._name, self._rate = name, as_rate(rate, name)
        self.samples: Final = frozen(to_float(samples, name))
        """Read-only float32, (n,) or (n, channels)."""

    @classmethod
    def read(cls, source: _File, channel: int | None = None, start: float = 0.0, end: float | None = None) -> Self:
        """Read a path or a binary file object: one channel (from 0) or all, from `start` to `end` seconds."""
        if isinstance(source, str | os.PathLike):
            file = AudioFile(source, channel, start, end)
        else:
            name = source.name if isinstance(getattr(source, "name", None), str) else "audio file object"
            file = AudioFile(name, channel, start, end)
            vars(file)["_content"] = _read_stream(source, name)
        with file._open() as decoder:
            samples = np.concatenate([np.empty((0, file.channels), np.float32), *file._decode(decoder)])
        audio = cls(samples[:, 0] if file.channels == 1 else samples, file.rate, name=file.name)
        audio.channel, audio.start = channel, start
        return audio

    @classmethod
    def from_bytes(
        cls, content: bytes | bytearray | memoryview, rate: int | None = None, encoding: Encoding | None = None
    ) -> Self:
        """The bytes of an audio file or, with a rate and an encoding, mono samples without a header."""
        name = "the audio bytes"
        if not isinstance(content, bytes | bytearray | memoryview):
            raise SamevoiceError(f"{name}: must be bytes, not {type(content).__name__}; decode any base64 first")
        has_header = bytes(content[:4]) in (b"RIFF", b"OggS", b"fLaC")
        if rate is None and encoding is None:
            file = io.BytesIO(content)
            file.name = name
            try:
                return cls.read(file)
            except SamevoiceError as error:
                if has_header or not content:
                    raise
                raise type(error)(f"{error} or, for samples without a header, give their rate and encoding") from error
        if rate is None or encoding is None:
            raise SamevoiceError(f"{name}: give both the rate and the encoding or, for the bytes of a file, neither")
        if has_header:
            raise SamevoiceError(f"{name}: are those of a file, which says its own rate and encoding; give neither")
        decoder = RawDecoder(encoding, name)
        samples = decoder.push(content)
        if decoder.rest:
            raise SamevoiceError(f"{name}: end in half a sample, so they are not 16-bit PCM; check the encoding")
        return cls(samples, rate, name=name)

    @property
    def seconds(self) -> float:
        return len(self.samples) / self._rate

    claimed_seconds = seconds

    @property
    def name(self) -> str:
        return self._name

    def _header(self) -> tuple[int, int]:
        return self._rate, math.prod(self.samples.shape[1:])

    def chunks(self) -> Iterator[Floats]:
        return in_blocks(self.samples.reshape(-1, self.channels))

    def identity(self) -> str:
        import hashlib  # loading OpenSSL takes longer than reading a short file

        return f"{hashlib.sha256(self.samples.data).hexdigest()} {self._rate} {self.channels}"

    def __repr__(self) -> str:
        return f"<Audio {self.name!r}: {self.seconds:.2f} s, {self.rate} Hz, {self.channels} channel(s)>"


class OpenedOnUse(Recording):
    """A part of some encoded audio.

    Each thread keeps the samples of the last few that it read, while they exist and are unchanged. So the steps
    of one job share one decoding, and yet a data set holds no samples. A long part is decoded for each reading.
    """

    end: float | None
    _known_header: tuple[int, int] | None = None
    claimed_seconds = 0.0
    """By the header, once that has been read, and if it says."""

    @abstractmethod
    def _source(self) -> str | bytes:
        """Return the path of a file, or the content of one."""

    def chunks(self) -> Iterator[Floats]:
        kept = vars(_thread).setdefault("kept", WeakKeyDictionary())
        identity, (earlier_identity, chunks, size) = self.identity(), kept.pop(self, (None, [], 0))
        if not chunks or identity != earlier_identity:
            with self._open() as decoder:
                chunks, size, rest = [], 0, self._decode(decoder)
                # Decoded ahead of the caller, who may stop early and come back.
                is_long = self.claimed_seconds * decoder.rate * self.channels > _KEPT_SAMPLES
                for chunk in rest:
                    chunks.append(frozen(chunk))
                    if (size := size + chunk.size) > _KEPT_SAMPLES or is_long:
                        yield from (chunks.pop(0) for _ in range(len(chunks)))
                        yield from rest
                        return
        kept[self] = identity, chunks, size
        while len(kept) > _KEPT_RECORDINGS or sum(entry[2] for entry in kept.values()) > 2 * _KEPT_SAMPLES:
            del kept[next(iter(kept))]
        yield from chunks

    def _header(self) -> tuple[int, int]:
        if self._known_header is None:
            with self._open():
                return self._header()
        return self._known_header

    @contextmanager
    def _open(self) -> Iterator[Decoder]:
        """Open the file, check that it has this part, and note the header."""
        name, channel = self.name, self.channel
        if not 0 <= self.start < (MAX_SECONDS if self.end is None else self.end):
            raise SamevoiceError(f"{name}: cannot read from {self.start} to {self.end} s; give 0 <= start < end")
        with open_audio(self._source(), name) as decoder:
            if self.start and decoder.length is not None and self.start * decoder.rate >= decoder.length:
                raise self._past_the_end()
            if channel is not None and not (isinstance(channel, Integral) and 0 <= int(channel) < decoder.channels):
                raise SamevoiceError(f"{name}: has no channel {channel!r}; it has {decoder.channels}, counted from 0")
            header = decoder.rate, decoder.channels if channel is None else 1
            end = min((decoder.length or 0) / decoder.rate, self.end or math.inf)
            vars(self)["claimed_seconds"] = max(end - self.start, 0)
            if header != vars(self).setdefault("_known_header", header):
                raise SamevoiceError(f"{name}: changed while it was in use; try again")
            yield decoder

    def _decode(self, decoder: Decoder) -> Iterator[Floats]:
        """Yield this part, and read no further."""
        first, last = (round(min(time, MAX_SECONDS) * decoder.rate) for time in (self.start, self.end or math.inf))
        position = decoder.seek(first)
        for chunk in decoder.chunks():
            if len(part := chunk[max(first - position, 0) : last - position]):
                yield part if self.channel is None else part[:, int(self.channel), None]
            if (position := position + len(chunk)) >= last:
                return
        if self.start and position <= first:
            raise self._past_the_end()

    def _past_the_end(self) -> SamevoiceError:
        return SamevoiceError(f"{self.name}: ends before {self.start} s; give an earlier start, in seconds")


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
        return repr((*file, self.channel, self.start, self.end)) if file else None

    def _source(self) -> str | bytes:
        source = vars(self)["_content"] = vars(self).get("_content") or _reusable(self.name)
        return source


def as_recording(source: AudioSource) -> Recording:
    """Return whatever a caller passed as audio as a `Recording`."""
    if isinstance(source, Recording):
        return source
    if isinstance(source, str | os.PathLike):
        return AudioFile(source)
    if hasattr(source, "read"):
        return Audio.read(source)
    is_bytes = isinstance(source, bytes | bytearray | memoryview)
    cure = "use Audio.from_bytes" if is_bytes else "pass Audio(samples, rate)"
    raise SamevoiceError(f"audio must be a path, a binary file or Audio, not {type(source).__name__}; {cure}")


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
