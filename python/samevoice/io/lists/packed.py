"""The quick way through long, plain lists: fields stay bytes in arrays, and no Python object is made for a row."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samevoice.arrays import Indices

_MOST_WORDS = 32
"""Every field of a column is padded to the longest, so a block with a longer one is not packed."""
_SLOT_BITS = 20
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio, as in Fibonacci hashing

_Words = NDArray[np.uint64]


class PackedFields(Sequence[str]):
    """A column of ASCII fields: (rows, words) of eight bytes, padded with zeros."""

    def __init__(self, words: _Words) -> None:
        self.words = words

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, row: Any) -> Any:
        return next(iter(PackedFields(self.words[[row]])))

    def __iter__(self) -> Iterator[str]:
        return map(bytes.decode, self._bytes.tolist())

    def __contains__(self, field: object) -> bool:
        return bool((self._bytes == str(field).encode()).any())

    @property
    def _bytes(self) -> NDArray[np.bytes_]:
        return self.words.view(f"S{self.words[0].nbytes}")[:, 0]

    def as_json(self) -> bytes:
        """The fields between brackets, with commas."""
        text = np.empty(len(self), [("field", self._bytes.dtype), ("comma", "S1")])
        text["field"], text["comma"] = self._bytes, b","
        return b"[%b]" % np.maximum(text.view(np.uint8)[:-1], ord(" ")).tobytes()


def pack_columns(text: str, delimiter: str, width: int) -> list[PackedFields] | None:
    """Split ASCII lines that hold `width` fields with one delimiter between them, and nothing else; or return None."""
    if not text.isascii():
        return None
    padded = text.encode() + bytes(8 * _MOST_WORDS)
    letters = np.frombuffer(padded, np.uint8, len(text))
    is_end = letters <= ord("#")  # whitespace, control codes, quotes and remarks
    ends = np.flatnonzero(is_end | (letters == ord(delimiter)) if delimiter > "#" else is_end)
    if letters.take(ends).tobytes() != f"{delimiter * (width - 1)}\n".encode() * (len(ends) // width):
        return None
    columns, starts = [], np.append(0, ends[width - 1 : -1 : width] + 1)
    for position in range(width):
        lengths = ends[position::width] - starts
        if not lengths.min() or (size := -(-lengths.max() // 8)) > _MOST_WORDS:
            return None
        # The words that start at every byte, so that one look-up fetches a whole field.
        words = np.ndarray(len(text), f"V{8 * size}", padded, strides=(1,))[starts].view(np.uint64).reshape(-1, size)
        words &= _masks(size).take(lengths, axis=0)
        columns.append(PackedFields(words))
        starts += lengths + 1
    return columns


@cache
def _masks(size: int) -> _Words:
    """Row n keeps the first n bytes of `size` words."""
    return (np.tri(8 * size + 1, 8 * size, -1, np.uint8) * np.uint8(255)).view(np.uint64)


class CodeCache:
    """Remembers the codes that `encode` gave to packed fields, in a hash table where the latest field takes a slot.

    Every hit is compared in full, so a collision costs only time.
    """

    def __init__(self, encode: Callable[[Sequence[str]], Indices]) -> None:
        self._encode = encode
        self._slots = np.zeros(2**_SLOT_BITS, np.int32)
        self._known = np.zeros((1, 1), np.uint64)
        """The field of each code, or zeros."""

    def __call__(self, fields: PackedFields) -> Indices:
        self._known = _at_least(self._known, 0, fields.words.shape[1])
        words = _at_least(fields.words, 0, self._known.shape[1])
        hashes = fields.words[:, -1] * _MULTIPLIER
        for column in fields.words.T[-2::-1]:  # padding comes first, and so leaves the hash as it is
            hashes = ((hashes ^ hashes >> 29) + column) * _MULTIPLIER
        slots = (hashes >> (64 - _SLOT_BITS)).view(np.int64)
        codes = self._slots.take(slots)
        if len(missed := _differing_rows(self._known.take(codes, axis=0), words)):
            # In a sorted list a new id comes many times in a row.
            new = words.take(missed, axis=0)
            runs = np.append(0, _differing_rows(new[1:], new[:-1]) + 1)
            found = self._slots[slots[missed[runs]]] = self._encode(list(PackedFields(new[runs])))
            self._known = _at_least(self._known, 2 ** int(found.max()).bit_length(), 0)
            self._known[found] = new[runs]
            codes[missed] = found.repeat(np.diff(runs, append=len(missed)))
        return codes


def _differing_rows(first: _Words, second: _Words) -> NDArray[np.intp]:
    differs = np.zeros(len(first), np.bool_)
    differs[np.flatnonzero(first != second) // first.shape[1]] = True  # any(axis=1) is slow on short rows
    return np.flatnonzero(differs)


def _at_least(words: _Words, rows: int, columns: int) -> _Words:
    lacking = [(0, max(rows - len(words), 0)), (0, max(columns - words.shape[1], 0))]
    return words if lacking == [(0, 0)] * 2 else np.pad(words, lacking)
