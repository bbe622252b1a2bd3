"""Trial lists: which recordings to compare and, if known, which hold the same speaker."""

import os
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, compress, islice
from typing import Self

import numpy as np

from samevoice.arrays import Flags, Indices, as_array, frozen
from samevoice.errors import SamevoiceError, SamevoiceWarning
from samevoice.io.lists.pairs import PAIR_HEADINGS, CodedColumn, PairIndex, Pairs, side_position, write_rows
from samevoice.io.lists.table import Batch, Schema, Table

__all__ = ["Pairs", "Trials", "TrialsSource", "as_trials", "to_label"]

_Lines = list[range | Indices]
"""Those of each batch's rows. A range takes no memory."""

_LABELS = {
    **dict.fromkeys(["target", "tgt", "true", "yes", "same", "genuine", "1", "1.0"], True),
    **dict.fromkeys(["nontarget", "non-target", "non_target", "non target", "imp", "impostor"], False),
    **dict.fromkeys(["imposter", "false", "no", "different", "0", "0.0", "-1"], False),
}
_LABEL_HEADINGS = ["label", "istarget", "targettype", "target", "key", "truth", "same", "samespeaker", "type"]


def to_label(field: str) -> bool | None:
    """Return whether a label marks a target trial, or None if it is no label."""
    return _LABELS.get(field.casefold())


_SCHEMA = Schema(
    synonyms=PAIR_HEADINGS | {"label": _LABEL_HEADINGS},
    required=["enroll", "test"],
    is_value=lambda field: to_label(field) is not None,
)


@dataclass(frozen=True, eq=False)
class Trials:
    """Pairs to score. `is_target` has a flag for each, or is None for a list without labels."""

    pairs: Pairs
    is_target: Flags | None = None
    name: str = "trials"

    def __post_init__(self) -> None:
        if self.is_target is not None:
            flags = as_array(self.is_target, np.bool_, (len(self.pairs),), "is_target")
            object.__setattr__(self, "is_target", frozen(flags))

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        """Read `enroll test [label]` or `label enroll test` lines, or a table with a header."""
        table = Table(path, _SCHEMA)
        side = side_position(table)
        positions = _positions(table, side)
        columns = [CodedColumn(table, at, side if at == positions[1] else None) for at in positions]
        lines: _Lines = []
        for batch in _without_spoofs(table, positions[2]) if positions[2:] else table.batches():
            span = range(batch.lines[0], batch.lines[-1] + 1)
            lines.append(span if len(span) == len(batch.lines) else batch.lines)
            for column in columns:
                column.add(batch)
        if table.width == 3 and not table.header and _has_label_first(table, columns[0], columns[2]):
            columns.append(columns.pop(0))
        enroll, test, *labels = columns
        pairs = Pairs(enroll.fields, test.fields, enroll.indices, test.indices)
        if not labels:
            return cls(pairs, None, table.name)
        is_target = _flags(table, labels[0], lines)
        if rows := PairIndex(pairs).conflict(is_target):
            cause = f"the trial {pairs[rows[0]]} has the opposite label on line {_line_of(lines, rows[0])}"
            raise table.error(_line_of(lines, rows[1]), f"{cause}; remove one of them")
        return cls(pairs, is_target, table.name)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `enroll test target|nontarget` lines, or `enroll test` without labels."""
        if (flags := self.is_target) is None:
            write_rows(path, self.pairs)
        else:
            write_rows(path, self.pairs, lambda rows: np.where(flags[rows], "target", "nontarget").tolist())

    def labels(self, fewest: int = 1) -> Flags:
        """Return `is_target`, for a job that needs this many trials of each kind."""
        if self.is_target is None:
            raise SamevoiceError(f"{self.name}: has no labels; add a column that says target or nontarget")
        targets = np.count_nonzero(self.is_target)
        for kind, count in (("target", targets), ("non-target", len(self) - targets)):
            if count < fewest:
                raise SamevoiceError(f"{self.name}: has {count or 'no'} {kind} trials; give {fewest} or more")
        return self.is_target

    def __len__(self) -> int:
        return len(self.pairs)


TrialsSource = str | os.PathLike[str] | Trials


def as_trials(source: TrialsSource) -> Trials:
    return source if isinstance(source, Trials) else Trials.read(source)


def _positions(table: Table, side: int | None) -> list[int]:
    if named := table.columns:
        return [named[name] for name in ("enroll", "test", "label") if name in named]
    # NIST has a side before the label, and ASVspoof the kind of attack.
    if table.width == 4 and (side or all(row[2] == "bonafide" or row[3] == "spoof" for row in table.sample)):
        return [0, 1, 3]
    if table.width not in (2, 3):
        cure = "write `enroll test [label]` with double quotes around an id that has spaces, or add a header"
        raise SamevoiceError(f"{table.name}: its rows have {table.width} field(s); {cure}")
    return list(range(table.width))


def _without_spoofs(table: Table, position: int) -> Iterator[Batch]:
    """A synthetic or replayed test is neither a target nor a stranger."""
    spoofs = 0
    for batch in table.batches():
        if (table.header or position == 3) and "spoof" in batch.columns[position]:
            kept = [label != "spoof" for label in batch.columns[position]]
            spoofs += kept.count(False)
            batch = Batch(batch.lines[kept], [list(compress(column, kept)) for column in batch.columns])
        if len(batch.lines):
            yield batch
    if spoofs:
        message = f"{table.name}: left out {spoofs:,} spoofed trial(s), as spoofs are not detected"
        warnings.warn(message, SamevoiceWarning, stacklevel=3)


def _has_label_first(table: Table, first: CodedColumn, last: CodedColumn) -> bool:
    """Tell VoxCeleb's order from Kaldi's by the whole file, since ids may be 0 and 1 too."""
    if any(to_label(field) is not None and field[0].isalpha() for field in last.fields):
        return False
    first_share, last_share = (_test(each, _SCHEMA.is_value).mean() for each in (first, last))
    if first_share == last_share == 1:
        cure = "add a header, such as `enroll test label`"
        raise SamevoiceError(f"{table.name}: either the first or the last column may hold the labels; {cure}")
    return bool(first_share > last_share)


def _test(column: CodedColumn, predicate: Callable[[str], bool | None]) -> Flags:
    return np.array([bool(predicate(field)) for field in column.fields], np.bool_)[column.indices]


def _line_of(lines: _Lines, row: int) -> int:
    return int(next(islice(chain(*lines), row, None)))


def _flags(table: Table, labels: CodedColumn, lines: _Lines) -> Flags:
    for row in np.flatnonzero(~_test(labels, _SCHEMA.is_value))[:1].tolist():
        cure = "write target or nontarget (or 1 or 0), and '# ' before a title"
        raise table.error(_line_of(lines, row), f"{labels.fields[labels.indices[row]]!r:.60} is not a label; {cure}")
    if {"0", "-1", "1"} <= set(labels.fields):
        raise SamevoiceError(f"{table.name}: has the three labels -1, 0 and 1; use only 1 and 0")
    return _test(labels, to_label)
