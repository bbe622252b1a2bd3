"""Decoding with libsndfile: WAV, FLAC, Ogg, Opus, MP3, AIFF, SPHERE and more."""

import io
import os
import re
from collections.abc import Iterator
from typing import BinaryIO

import soundfile

from samevoice.arrays import Floats
from samevoice.io.audio.decoder import truncated
from samevoice.io.audio.samples import BLOCK_SAMPLES, to_float

# libsndfile reads what there is of a short file, and mentions the shortfall only in its log.
_SHORTFALL = re.compile(r"^ *(?:data|SSND|Data Size) *: (\d+) \(should be (\d+)\)", re.MULTILINE)
_RF64_SIZES = re.compile(r"^ *Data size *: (\d+)$.*^ *Block Align *: (\d+)$", re.MULTILINE | re.DOTALL)
_SPHERE_LENGTH = re.compile(rb"\nsample_count -i (\d{1,19})")
_SHORTFALL_BYTES_ALLOWED = 128  # some writers count the header as data
_UNKNOWN_LENGTH = 2**63 - 1


class UnsupportedFormatError(Exception):
    """libsndfile cannot read this file, though another decoder might."""


class SndfileDecoder:
    """A `Decoder` that refuses a file with less audio than its header claims."""

    def __init__(self, file: BinaryIO, start: bytes, name: str) -> None:
        """`start` holds the first bytes of the file."""
        self._name = name
        self._position = 0
        try:
            # Given a descriptor, libsndfile reads without the GIL. It closes it even on failure.
            self._file = _SequentialFile(file if isinstance(file, io.BytesIO) else os.dup(file.fileno()))
        except soundfile.LibsndfileError as error:
            raise UnsupportedFormatError(error.error_string) from error
        self.rate: int = self._file.samplerate
        self.channels: int = self._file.channels
        is_exact = self._file.format != "MP3" and self._file.frames != _UNKNOWN_LENGTH
        self.length: int | None = self._file.frames if is_exact else None
        if self._claims_too_much(start):
            self.close()
            raise truncated(self._name)

    def seek(self, position: int) -> int:
        # An MP3 frame borrows bits from earlier ones, so the decoder needs a run-up.
        position = max(position - self.rate, 0) if self._file.format == "MP3" else position
        if 0 < position < self._file.frames != _UNKNOWN_LENGTH and self._file.can_seek():
            try:
                self._position = self._file.seek(position)
            except soundfile.LibsndfileError as error:
                raise truncated(self._name) from error
        return self._position

    def chunks(self) -> Iterator[Floats]:
        while self._position < self._file.frames:
            count = min(BLOCK_SAMPLES // self.channels, self._file.frames - self._position)
            try:
                chunk = self._file.read(count, "float32", always_2d=True)
            except soundfile.LibsndfileError as error:
                raise truncated(self._name) from error
            if not len(chunk):
                break
            self._position += len(chunk)
            yield to_float(chunk, self._name)
        if self.length is not None and self._position < self.length:
            raise truncated(self._name)

    def close(self) -> None:
        self._file.close()

    def _claims_too_much(self, start: bytes) -> bool:
        log = self._file.extra_info
        if shortfall := _SHORTFALL.search(log):
            claimed, held = map(int, shortfall.groups())
            return claimed - held > _SHORTFALL_BYTES_ALLOWED and not _is_placeholder(claimed)
        frames = int(self._file.frames)
        if self._file.format == "RF64" and (sizes := _RF64_SIZES.search(log)):
            # Writers leave the count of frames wrong, so only the size of the data can be trusted.
            return int(sizes[1]) - frames * int(sizes[2]) > _SHORTFALL_BYTES_ALLOWED
        if self._file.format == "NIST" and (length := _SPHERE_LENGTH.search(start)):
            # Some SPHERE writers count the samples of all channels together.
            return frames < int(length[1]) != frames * self.channels
        return False


class _SequentialFile(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile seeks after each read if it can, which makes lossy decoders slow and inexact."""

    def seekable(self) -> bool:
        return False

    def can_seek(self) -> bool:
        return bool(super().seekable())


def _is_placeholder(size: int) -> bool:
    """Whether this is a size that programs put in the header when they write to a pipe."""
    from_sox = any(0 <= rounded - size < 256 for rounded in (0x7FFFF000, 0x7F000008))  # to whole samples
    return from_sox or size in (0xFFFFFFFF, 0x80000000, 0x7FFFFFFF, 0x7FFF0000)
