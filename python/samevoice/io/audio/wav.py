"""Decoding the commonest WAV files, 16-bit and µ-law, directly.

Loading libsndfile takes longer than comparing two short recordings, and opening a file with it takes
longer than decoding one. Any header that is not entirely regular is left to libsndfile.
"""

import os
import struct
from collections.abc import Iterator
from typing import BinaryIO, Self

import numpy as np

from samevoice.arrays import Floats
from samevoice.io.audio.decoder import truncated
from samevoice.io.audio.samples import BLOCK_SAMPLES

_PCM, _MU_LAW = 1, 7
_BITS = {_PCM: 16, _MU_LAW: 8}


def _mu_law_table() -> Floats:
    """G.711: a byte is the complement of a sign, three bits of exponent and four of mantissa."""
    code = np.arange(255, -1, -1)
    magnitude = ((8 * (code & 15) + 132) << (code >> 4 & 7)) - 132
    return np.asarray(np.where(code & 128, -magnitude, magnitude) / 2**15, np.float32)


_MU_LAW_TABLE = _mu_law_table()


class PlainWavDecoder:
    """A `Decoder` that gives the very samples that libsndfile does."""

    def __init__(self, file: BinaryIO, name: str, coding: int, rate: int, channels: int, data: range) -> None:
        """`data` holds the offset of each sample of the first channel."""
        self._file, self._name, self._coding, self._data = file, name, coding, data
        self.rate, self.channels = rate, channels
        self.length: int | None = len(data)

    @classmethod
    def open(cls, file: BinaryIO, start: bytes, name: str) -> Self | None:
        """Return a decoder if `start`, the first bytes of the file, shows it to be of this kind."""
        if len(start) < 44 or not start.startswith(b"RIFF") or start[8:16] != b"WAVEfmt ":
            return None
        size, coding, channels, rate, _, step, bits = struct.unpack_from("<IHHIIHH", start, 16)
        if size < 16 or bits != _BITS.get(coding) or not 0 < step == channels * bits // 8:
            return None
        offset = 20
        while (offset := offset + size + size % 2 + 8) <= len(start):
            kind, size = struct.unpack_from("<4sI", start, offset - 8)
            if kind == b"data":
                rest = file.seek(0, os.SEEK_END) - offset
                if not size and int.from_bytes(start[4:8], "little") < offset:
                    size = rest  # a recorder stopped before it could fill in the sizes
                if not step <= size <= rest:
                    return None
                return cls(file, name, coding, rate, channels, range(offset, offset + size - step + 1, step))
        return None

    def seek(self, position: int) -> int:
        self._data = self._data[position:]
        return position

    def chunks(self) -> Iterator[Floats]:
        self._file.seek(self._data.start)
        most = BLOCK_SAMPLES // self.channels
        for first in range(0, len(self._data), most):
            size = min(most, len(self._data) - first) * self._data.step
            if len(content := self._file.read(size)) < size:
                raise truncated(self._name)
            if self._coding == _MU_LAW:
                samples = _MU_LAW_TABLE.take(np.frombuffer(content, np.uint8), mode="wrap")
            else:
                samples = np.frombuffer(content, "<i2").astype(np.float32)
                samples *= 2.0**-15
            yield samples.reshape(-1, self.channels)

    def close(self) -> None:
        """The file belongs to the caller."""
