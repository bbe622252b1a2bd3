"""The (enrollment, test) columns that trial lists and score lists share."""

import os
import re
import struct
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count
from operator import itemgetter
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from samevoice.arrays import Indices, as_array, frozen, slices
from samevoice.errors import SamevoiceError
from samevoice.io.audio.audio import AUDIO_FILE
from samevoice.io.files import atomic_write
from samevoice.io.lists.packed import CodeCache, PackedFields
from samevoice.io.lists.table import MAX_ROWS, Batch, Table, line_error, quoted

_KINDS = ("id", "file", "fileid", "path", "wav", "audio", "utt", "utterance", "segment")
_ENROLL = ("enroll", "enrol", "enrollment", "enrolment", "model", "reference", "speaker")
_TEST = ("test", "segment", "probe", "query", "evaluation", "eval", "utterance", "utt")
PAIR_HEADINGS = {
    name: [stem + kind for stem in stems for kind in ("", *_KINDS)] + [kind + number for kind in _KINDS]
    for name, stems, number in [("enroll", _ENROLL, "1"), ("test", _TEST, "2")]
} | {"side": ["side", "testside", "channel"]}
_SIDES = "abcdefgh"
_CHANNELS = {"": None, "x": None, "a": 0, "b": 1, "left": 0, "right": 1}
_SEARCHES_AT_ONCE = 2**20
_CELLS_FOR_A_ROW = 3
"""Up to this many, a table of all pairs takes no more memory than sorted keys do."""


@dataclass(frozen=True, eq=False, repr=False)
class Pairs:
    """Row i pairs `enroll_ids[enroll[i]]` with `test_ids[test[i]]`, so a row takes eight bytes."""

    enroll_ids: tuple[str, ...]
    test_ids: tuple[str, ...]
    enroll: Indices
    test: Indices

    def __post_init__(self) -> None:
        for side in ("enroll", "test"):
            ids = tuple(getattr(self, f"{side}_ids"))
            indices = as_array(getattr(self, side), np.int32, (len(self.enroll),), f"{side} indices")
            if len(set(ids)) != len(ids):
                raise SamevoiceError(f"{side} ids must all differ")
            if len(indices) and not 0 <= indices.min() <= indices.max() < len(ids):
                raise SamevoiceError(f"{side} indices must be from 0 to {len(ids) - 1}")
            object.__setattr__(self, f"{side}_ids", ids)
            object.__setattr__(self, side, frozen(indices))

    @classmethod
    def product(cls, enroll_ids: Iterable[str], test_ids: Iterable[str]) -> Self:
        """Every enrollment against every test, in the order of an (enrollments, tests) matrix."""
        enroll_ids, test_ids = tuple(enroll_ids), tuple(test_ids)
        shape = (len(enroll_ids), len(test_ids))
        if shape[0] * shape[1] > MAX_ROWS:
            cause = f"{shape[0]:,} enrollments by {shape[1]:,} tests is over {MAX_ROWS:,} trials"
            raise SamevoiceError(f"{cause}; give a trial list")
        enroll, test = np.indices(shape, np.int32).reshape(2, -1)
        return cls(enroll_ids, test_ids, enroll, test)

    def __len__(self) -> int:
        return len(self.enroll)

    def __getitem__(self, row: int | np.integer) -> tuple[str, str]:
        return self.enroll_ids[self.enroll[row]], self.test_ids[self.test[row]]

    def __iter__(self) -> Iterator[tuple[str, str]]:
        enroll = map(self.enroll_ids.__getitem__, self.enroll.data)
        return zip(enroll, map(self.test_ids.__getitem__, self.test.data), strict=True)

    def __repr__(self) -> str:
        return f"<Pairs: {len(self):,} of {len(self.enroll_ids):,} enrollments and {len(self.test_ids):,} tests>"


class IdIndex:
    """Finds ids, also where one list says `a.wav` or `a:a` and the other `a.flac` or `a`, if that is unambiguous."""

    def __init__(self, ids: Sequence[str]) -> None:
        self._positions = {name: index for index, name in enumerate(ids)}

    def find(self, wanted: Sequence[str]) -> list[int]:
        """Return a position for each wanted id, or -1."""
        found = [self._positions.get(name, -1) for name in wanted]
        if -1 not in found:
            return found
        uses = Counter(keys := list(map(split_id, wanted)))
        loose = (self._loosely.get(key, -1) if uses[key] == 1 else -1 for key in keys)
        return [exact if exact >= 0 else other for exact, other in zip(found, loose, strict=True)]

    @cached_property
    def _loosely(self) -> dict[tuple[str, int | None], int]:
        positions: dict[tuple[str, int | None], int] = {}
        for name, index in self._positions.items():
            stem, side = split_id(name)
            for key in (stem, None), (stem, side or 0):
                positions[key] = -1 if key in positions else index
        return positions


def split_id(name: str) -> tuple[str, int | None]:
    """Return an id without any audio extension, and its side of a call: `call.sph:b` is channel 1 of `call`."""
    side = _SIDES.find(name[-1].lower()) if name[-2:-1] == ":" else -1
    name = name if side < 0 else name[:-2]
    return name.rpartition(".")[0] if AUDIO_FILE.fullmatch(name) else name, None if side < 0 else side


def to_channel(field: str, path: object, line: int) -> int | None:
    """Return the channel that a field of a table names, if any."""
    number = field.removesuffix(".0")  # as pandas writes a column that has gaps
    if number.isdecimal() and len(number) < 4:
        return int(number)
    if field.casefold() not in _CHANNELS:
        raise line_error(path, line, f"{field!r:.60} is not a channel; write its number from 0, or A or B")
    return _CHANNELS[field.casefold()]


def side_position(table: Table) -> int | None:
    """Return which column gives each test's side of a call, as in NIST's lists."""
    position = table.columns.get("side") if table.header else 2 if table.width == 4 else None
    if position is None or (table.header and "side" in table.header[position].casefold()):
        return position
    # A column called channel may just as well say "telephone".
    form = r"[abx]?|\d(\.0)?|left|right" if table.header else "[ab]"
    fields = (field for row in table.sample for field in row[position : position + 1])
    return position if all(re.fullmatch(form, field, re.IGNORECASE) for field in fields) else None


class PairIndex:
    """Finds rows by their ids: in a table of all pairs if the list holds many of them, or else after one sort."""

    def __init__(self, pairs: Pairs) -> None:
        self._pairs, self._enroll, self._test = pairs, IdIndex(pairs.enroll_ids), IdIndex(pairs.test_ids)
        self._sorted: NDArray[np.int64] | None = None
        if (cells := len(pairs.enroll_ids) * len(pairs.test_ids)) <= _CELLS_FOR_A_ROW * len(pairs):
            self._rows = np.full(cells + 1, -1, np.int32)  # the last is for the key -1
            for part in slices(len(pairs)):
                keys = self._keys(pairs.enroll[part], pairs.test[part])
                self._rows[keys] = np.arange(part.start, part.start + len(keys), dtype=np.int32)
        else:
            self._sorted = self._keys(pairs.enroll, pairs.test)
            self._rows = _sort(self._sorted)

    def find(self, wanted: Pairs) -> Indices:
        """Return a row for each wanted pair, or -1."""
        rows = np.full(len(wanted), -1, np.int32)
        enroll_codes = np.array(self._enroll.find(wanted.enroll_ids), np.int32)
        test_codes = np.array(self._test.find(wanted.test_ids), np.int32)
        for part in slices(len(wanted) if len(self._pairs) else 0, _SEARCHES_AT_ONCE):
            enroll, test = enroll_codes.take(wanted.enroll[part]), test_codes.take(wanted.test[part])
            keys = self._keys(enroll, test)
            keys[(enroll < 0) | (test < 0)] = -1
            if self._sorted is None:
                rows[part] = self._rows.take(keys)
            else:
                order = _sort(keys)  # searching in order is several times quicker, for the cache's sake
                places = np.searchsorted(self._sorted, keys).clip(max=len(self._sorted) - 1)
                rows[part][order] = np.where(self._sorted[places] == keys, self._rows[places], -1)
        return rows

    def conflict(self, values: NDArray[Any]) -> tuple[int, int] | None:
        """Return two rows that give one pair different values, if there are any."""
        changes = self._rows >= 0 if self._sorted is None else np.append(True, self._sorted[1:] != self._sorted[:-1])
        if np.count_nonzero(changes) < len(values):
            found = self.find(self._pairs)
            for row in np.flatnonzero(values != values[found])[:1].tolist():
                first, second = sorted([row, int(found[row])])
                return first, second
        return None

    def _keys(self, enroll: Indices, test: Indices) -> NDArray[np.int64]:
        keys: NDArray[np.int64] = np.multiply(enroll, len(self._pairs.test_ids), dtype=np.int64)
        keys += test
        return keys


def _sort(keys: NDArray[np.int64]) -> Indices:
    """Sort in place, and return where each key was."""
    bits = len(keys).bit_length()
    if keys.max(initial=0) >> (63 - bits):
        order = np.argsort(keys).astype(np.int32)
        keys[:] = keys[order]
        return order
    # With its position in the low bits a key needs no argsort, which takes thrice the time and memory.
    keys <<= bits
    keys |= np.arange(len(keys), dtype=np.int32)
    keys.sort()
    order = keys.astype(np.int32)
    order &= 2**bits - 1
    keys >>= bits
    return order


class GrowingArray:
    """Gathers a column in place. Joining its parts, or copying it at the end, would double the memory."""

    def __init__(self, dtype: type[np.generic]) -> None:
        self._array, self._length = np.empty(0, dtype), 0

    def extend(self, values: NDArray[Any]) -> None:
        start, self._length = self._length, self._length + len(values)
        if self._length > len(self._array):
            self._array.resize(self._length + start // 16, refcheck=False)
        self._array[start : self._length] = values

    def finish(self) -> NDArray[Any]:
        self._array.resize(self._length, refcheck=False)
        self._array.flags.writeable = False
        return self._array


class CodedColumn:
    """A column of a table, gathered as its different fields and an index for each row."""

    def __init__(self, table: Table, position: int, side: int | None = None) -> None:
        """The sides in the column `side` become part of the fields."""
        self._table, self._position, self._side = table, position, side
        self._codes: dict[str, int] = defaultdict(count().__next__)
        self._indices, self._cache = GrowingArray(np.int32), CodeCache(partial(_encode, self._codes))

    def add(self, batch: Batch) -> None:
        fields = batch.columns[self._position]
        if self._side is not None:
            fields = list(map(self._with_side, fields, batch.columns[self._side], batch.lines.tolist(), strict=True))
        codes = self._cache(fields) if isinstance(fields, PackedFields) else _encode(self._codes, fields)
        self._indices.extend(codes)
        if "" in self._codes:
            raise self._table.error(batch.lines[fields.index("")], f"field {self._position + 1} is empty; fill it in")

    def _with_side(self, name: str, side: str, line: int) -> str:
        if (channel := to_channel(side, self._table.name, line)) is None or not name:
            return name
        if channel >= len(_SIDES):
            raise self._table.error(line, f"has the side {side}; list a channel past 7 in the data set instead")
        return f"{name}:{_SIDES[channel]}"

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(self._codes)

    @cached_property
    def indices(self) -> Indices:
        """Once every batch is in."""
        return self._indices.finish()


def _encode(codes: dict[str, int], fields: Sequence[str]) -> Indices:
    # One call looks up every field. The first is added again, as a lone one would not come in a tuple.
    found = itemgetter(*fields, fields[0])(codes)
    return np.frombuffer(struct.pack(f"{len(found)}i", *found), np.int32)[:-1]


def write_rows(path: str | os.PathLike[str], pairs: Pairs, *more: Callable[[slice], Iterable[str]]) -> None:
    """Write `enroll test` lines. Each of `more` gives a further column's fields for some rows."""
    enroll_ids, test_ids = list(map(quoted, pairs.enroll_ids)), list(map(quoted, pairs.test_ids))
    with atomic_write(path) as file:
        for rows in slices(len(pairs)):
            ids = map(enroll_ids.__getitem__, pairs.enroll[rows].data), map(test_ids.__getitem__, pairs.test[rows].data)
            lines = map(" ".join, zip(*ids, *(column(rows) for column in more), strict=True))
            file.write("\n".join(lines).encode() + b"\n")
