"""Kaldi's encodings of one matrix or vector: binary, compressed and text."""

import io
import math
import struct
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from samevoice.arrays import Floats
from samevoice.errors import SamevoiceError

Array = NDArray[np.floating[Any]]

BINARY_MARK = b"\0B"
MAX_ARRAY_BYTES = 2**32

_MAX_TOKEN_BYTES = 4096
_PIECE_BYTES = 2**24
_PLAIN = {b"FV": ("<f4", 1), b"FM": ("<f4", 2), b"DV": ("<f8", 1), b"DM": ("<f8", 2)}
_COMPRESSED = (b"CM", b"CM2", b"CM3")


class KaldiReader:
    """Reads tokens and arrays in turn. It never seeks, so the file may be a pipe."""

    def __init__(self, file: io.BufferedReader[Any], name: str) -> None:
        self._file = file
        self.name = name

    def token(self) -> bytes:
        """Return the next word, or nothing at the end, and pass the one space that follows it."""
        word = b""
        while (byte := self._file.read(1)) and not (word and byte.isspace()):
            word += byte.strip()
            if len(word) > _MAX_TOKEN_BYTES:
                raise self._not_an_array()
        return word

    def starts_binary(self) -> bool:
        """Pass the mark that opens a binary object, and return whether it was there."""
        if self._file.peek(1)[:1] != BINARY_MARK[:1]:
            return False
        if self._file.read(2) != BINARY_MARK:
            raise self._not_an_array()
        return True

    def array(self, binary: bool) -> Array:
        """Return a matrix or a vector: float64 if it is stored as binary doubles, and else float32."""
        with np.errstate(over="ignore", invalid="ignore"):  # whoever needs finite values checks them
            return self._binary_array() if binary else self._text_array()

    def _binary_array(self) -> Array:
        kind = self.token()
        if kind in _COMPRESSED:
            return self._compressed_matrix(kind)
        if kind not in _PLAIN:
            raise self._not_an_array()
        dtype, ndim = _PLAIN[kind]
        fields = struct.unpack("<" + "bi" * ndim, self._bytes(5 * ndim))
        if set(fields[::2]) != {4}:  # each integer follows its size in bytes
            raise self._not_an_array()
        return self._values(dtype, *fields[1::2])

    def _compressed_matrix(self, kind: bytes) -> Floats:
        lowest, span, rows, columns = struct.unpack("<ffii", self._bytes(16))

        def on_grid(codes: NDArray[Any]) -> Floats:
            values: Floats = np.float32(lowest) + np.float32(span / np.iinfo(codes.dtype).max) * codes
            return values

        if kind != b"CM":
            return on_grid(self._values("<u2" if kind == b"CM2" else "u1", rows, columns))
        # Each column has its own three linear pieces, between four of its percentiles.
        low, lower, upper, high = on_grid(self._values("<u2", columns, 4)).T
        codes = self._values("u1", columns, rows).T.astype(np.float32, order="C")
        matrix = lower + (upper - lower) * (codes - 64) / 128
        np.copyto(matrix, low + (lower - low) * codes / 64, where=codes <= 64)
        np.copyto(matrix, upper + (high - upper) * (codes - 192) / 63, where=codes > 192)
        return np.asarray(matrix)

    def _text_array(self) -> Floats:
        if self._file.peek(1)[:1] not in b" \t\r\n[":
            raise self._not_an_array()
        opening, bracket, line = self._line().partition(b"[")
        if opening.strip() or not bracket:
            raise self._not_an_array()
        rows, size = [], 0
        is_vector = b"]" in line
        while True:
            numbers, bracket, rest = line.partition(b"]")
            try:
                if row := numbers.split():
                    rows.append(np.array(row, np.float32))
            except ValueError as error:
                raise self._damaged(f"has something other than numbers in row {len(rows) + 1}") from error
            if row and len(row) != len(rows[0]):
                raise self._damaged(f"has {len(row)} numbers in row {len(rows)}, but {len(rows[0])} in row 1")
            self._check_size(size := size + 4 * len(row))
            if rest.strip():
                raise self._damaged("has more on the line after its closing bracket")
            if bracket:
                matrix = np.array(rows, np.float32) if rows else np.empty((0, 0), np.float32)
                return matrix.ravel() if is_vector else matrix
            line = self._line()

    def _line(self) -> bytes:
        line = self._file.readline(_PIECE_BYTES)
        if not line:
            raise self._damaged("is truncated")
        if len(line) == _PIECE_BYTES:
            raise self._damaged(f"has a line of over {_PIECE_BYTES:,} bytes")
        return line

    def _values(self, dtype: str, *shape: int) -> NDArray[Any]:
        if min(shape) < 0:
            raise self._damaged(f"claims the shape {shape}")
        self._check_size(size := math.prod(shape) * np.dtype(dtype).itemsize)
        return np.frombuffer(self._bytes(size), dtype).reshape(shape)

    def _bytes(self, count: int) -> bytearray:
        """Read in pieces, so that a false size costs no more memory than the file can fill."""
        content = bytearray()
        while len(content) < count:
            if not (piece := self._file.read(min(count - len(content), _PIECE_BYTES))):
                raise self._damaged("is truncated")
            content += piece
        return content

    def _check_size(self, size: int) -> None:
        if size > MAX_ARRAY_BYTES:
            cause = f"claims {size:,} bytes, over the {MAX_ARRAY_BYTES:,} that an array may have"
            raise SamevoiceError(f"{self.name}: {cause}; split it or, if it is damaged, make it again")

    def _damaged(self, cause: str) -> SamevoiceError:
        return SamevoiceError(f"{self.name}: {cause}; copy or make it again")

    def _not_an_array(self) -> SamevoiceError:
        cure = "check the file, and any offset into it"
        return SamevoiceError(f"{self.name}: is not a Kaldi matrix or vector of floats; {cure}")


def write_array(file: BinaryIO, array: Array, binary: bool) -> int:
    """Write a float32 or float64 matrix or vector, without the binary mark. Return its size in bytes."""
    if not binary:
        rows = [" ".join(map(str, row)) for row in np.atleast_2d(array)]
        line_break = "\n  " if array.ndim == 2 else " "
        return file.write(f" [{line_break}{line_break.join(rows)} ]\n".encode())
    dtype = f"<f{array.itemsize}"
    kind = next(kind for kind, form in _PLAIN.items() if form == (dtype, array.ndim))
    shape = array.shape if array.size else (0,) * array.ndim  # Kaldi refuses an empty matrix with a width
    header = kind + b" " + b"".join(struct.pack("<bi", 4, length) for length in shape)
    return file.write(header) + file.write(np.ascontiguousarray(array, dtype).ravel().data)
