"""Decoding with libsndfile: WAV, FLAC, AIFF, SPHERE and the like."""

import io
import os
import re
import struct
from collections.abc import Iterator
from contextlib import ExitStack
from typing import BinaryIO

import soundfile

from samevoice.arrays import Floats
from samevoice.errors import SamevoiceError
from samevoice.io.audio.samples import BLOCK_SAMPLES, to_float, truncated

_CHUNKS = {
    **dict.fromkeys([b"RIFF", b"RF64"], (12, "<4sI", 2)),
    **dict.fromkeys([b"RIFX", b"FORM"], (12, ">4sI", 2)),
    b"caff": (8, ">4sq", 1),
    b"riff": (40, "<4s12xq", 8),
}
"""By signature: where the first chunk is, the layout of a chunk's name and size, and the alignment of chunks."""
_JOINED = "is several files end to end; join them with ffmpeg or sox"
_MAX_CHUNKS = 1000
_SHORTFALL_BYTES_ALLOWED = 128  # some writers count the header as data
_UNKNOWN_LENGTH = 2**63 - 1


class UnsupportedError(Exception):
    """libsndfile cannot read this file whole, though FFmpeg might."""


class SndfileDecoder:
    """A `Decoder` that refuses a file with less audio than its header claims, where libsndfile would read a part."""

    def __init__(self, file: BinaryIO, stack: ExitStack, name: str, raw: tuple[str, int] | None) -> None:
        """`raw` is the coding and the rate of a file without a header."""
        self._name, self._bytes, self._position = name, file, 0
        size, _, header = file.seek(0, os.SEEK_END), file.seek(0), file.read(4096)
        if re.match(rb"NIST_1A.*u-?law,embedded-shorten", header, re.DOTALL):
            raise SamevoiceError(f"{name}: is shorten-coded µ-law SPHERE; convert it with `sph2pipe -f wav`")
        offset, claimed = _claimed_audio(file, header, size)
        if offset + claimed - size > _SHORTFALL_BYTES_ALLOWED and not _is_placeholder(claimed):
            raise truncated(name)
        file.seek(min(offset + claimed, size))
        if offset and re.match(rb"\0?RIFF....WAVE", file.read(13), re.DOTALL):
            raise SamevoiceError(f"{name}: {_JOINED}")
        if re.match(rb"RIFF....WAVEfmt ....\x55\0", header, re.DOTALL):  # merely opening MP3 can print notes
            raise UnsupportedError
        file.seek(0)
        layout = {"format": "RAW", "subtype": raw[0], "samplerate": raw[1], "channels": 1} if raw else {}
        try:
            # Given a descriptor, libsndfile reads without the GIL. It closes it even on failure.
            source = file if isinstance(file, io.BytesIO) else os.dup(file.fileno())
            self._file = stack.enter_context(_SequentialFile(source, **layout))
        except soundfile.LibsndfileError as error:
            raise UnsupportedError from error
        self.rate, self.channels, frames = self._file.samplerate, self._file.channels, self._file.frames
        self.length: int | None = None if frames == _UNKNOWN_LENGTH else frames
        # libsndfile guesses the length of MP3, and finds nothing if a recorder stopped before filling in the sizes.
        is_unfinished = size - offset > len(header) or size > offset > int.from_bytes(header[4:8], "little")
        if self._file.subtype.startswith("MPEG") or (is_unfinished and not frames):
            raise UnsupportedError
        count = header.startswith(b"NIST") and re.search(rb"\nsample_count -i (\d{1,19})", header)
        if count and frames < int(count[1]) != frames * self.channels:  # some count all channels together
            raise truncated(name)

    def seek(self, position: int) -> int:
        if 0 < position < (self.length or 0) and soundfile.SoundFile.seekable(self._file):
            try:
                self._position = self._file.seek(position)
            except soundfile.LibsndfileError as error:
                raise truncated(self._name) from error
        return self._position

    def chunks(self) -> Iterator[Floats]:
        most, frames = BLOCK_SAMPLES // self.channels, self._file.frames
        try:
            while len(chunk := self._file.read(min(most, frames - self._position), "float32", always_2d=True)):
                self._position += len(chunk)
                yield to_float(chunk, self._name)
        except soundfile.LibsndfileError as error:
            raise truncated(self._name) from error
        if self._position < (self.length or 0):
            raise truncated(self._name)
        if self._file.format == "FLAC":  # its end is known only now, and libFLAC has read a little past it
            self._bytes.seek(max(self._bytes.tell() - 2**14, 1))
            if b"fLaC\0\0\0\x22" in self._bytes.read(2**15):
                raise SamevoiceError(f"{self._name}: {_JOINED}")


class _SequentialFile(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile seeks after each read if it can, which makes lossy decoders slow and inexact."""

    def seekable(self) -> bool:
        return False


def _claimed_audio(file: BinaryIO, header: bytes, size: int) -> tuple[int, int]:
    """Return where the header says that the audio starts, and its bytes; zeros if it does not say."""
    signature = header[:4]
    if signature in (b".snd", b"dns.") and size >= 12:
        return struct.unpack_from(">II" if signature == b".snd" else "<II", header, 4)
    offset, layout, alignment = _CHUNKS.get(signature, (size, "B", 1))
    for _ in range(_MAX_CHUNKS):
        if (body := offset + struct.calcsize(layout)) > size:
            break
        file.seek(offset)
        kind, length = struct.unpack(layout, file.read(body - offset))
        length = max(length - (body - offset if signature == b"riff" else 0), 0)  # W64 counts a chunk's header too
        if kind in (b"data", b"SSND"):
            return body, int.from_bytes(header[28:36], "little") if signature == b"RF64" else length
        offset = body + length + -length % alignment
    return 0, 0


def _is_placeholder(size: int) -> bool:
    """Whether this is a size that programs put in the header when they write to a pipe."""
    from_sox = any(0 <= rounded - size < 256 for rounded in (0x7FFFF000, 0x7F000008))  # to whole samples
    return from_sox or size >= 2**62 or size in (0xFFFFFFFF, 0x80000000, 0x7FFFFFFF, 0x7FFF0000)
