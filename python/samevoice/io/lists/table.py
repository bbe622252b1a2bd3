"""Text tables as people and spreadsheets save them: trial lists, score lists and CSV data sets."""

import csv
import math
import os
import re
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import msgspec
import numpy as np

from samevoice.arrays import Doubles, Indices
from samevoice.errors import SamevoiceError, SamevoiceWarning
from samevoice.io.lists.layout import WHITESPACE, Schema, find_layout, split_words, trimmed
from samevoice.io.lists.text import MAX_LINE_CHARACTERS, is_remark, line_error, text_blocks

MAX_ROWS = 200_000_000

_DECIMALS_OR_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[,.]\d{3}")
_GROUPED = re.compile(r"(?P<whole>[-+]?[1-9]\d{0,2}(?P<mark>[ ,.'’])\d{3}(?:(?P=mark)\d{3})*)(?P<rest>[.,]\d+)?")
_NEEDS_QUOTES = re.compile(r'[\s",;|]|^#')


@dataclass(frozen=True)
class Batch:
    """Consecutive rows, held by column so that no Python code need run for each row."""

    lines: Indices
    columns: Sequence[Sequence[str]]


class Table:
    """A table that is being read, once."""

    def __init__(self, path: str | os.PathLike[str], schema: Schema) -> None:
        self.name = os.fspath(path)
        blocks = text_blocks(path)
        first = next(blocks, (1, ""))
        layout = find_layout(first[1], schema, self.name)
        if layout is None or not layout.sample:
            raise SamevoiceError(f"{self.name}: has no rows; check that it is the right file")
        if layout.title_line:
            message = f"{self.name}, line {layout.title_line}: taken as a title and left out"
            warnings.warn(message, SamevoiceWarning, stacklevel=3)
        self.layout = layout
        body = first[1].split("\n", layout.first_line - 1)[-1]
        self._blocks = chain([(layout.first_line, body)], blocks)
        self._decimal_marks: set[str] = set()

    def batches(self) -> Iterator[Batch]:
        """Yield every row, with `layout.width` fields."""
        count = 0
        for line, text in self._blocks:
            # A quoted field may hold line breaks, and so run on into the next block.
            while self.layout.delimiter != WHITESPACE and text.count('"') % 2:
                if len(text) > MAX_LINE_CHARACTERS or not (following := next(self._blocks, None)):
                    break
                text += following[1]
            batch = self._split_at_once(line, text) or self._split_by_row(line, text)
            count += len(batch.lines)
            if count > MAX_ROWS:
                raise SamevoiceError(f"{self.name}: has over {MAX_ROWS:,} rows; split it")
            if len(batch.lines):
                yield batch

    def numbers(self, fields: Sequence[str], lines: Indices, what: str) -> Doubles:
        """Return the fields of a column as finite numbers."""
        try:
            values = _plain_numbers(fields)
        except ValueError:
            self._check_marks(fields, lines)
            values = np.fromiter(map(to_number, fields), np.float64, len(fields))
        if not np.isfinite(values).all():
            row = int(np.isfinite(values).argmin())
            raise self.error(lines[row], f"the {what} {fields[row]!r:.60} is not a finite number; correct it")
        return values

    def error(self, line: int, cause_and_cure: str) -> SamevoiceError:
        return line_error(self.name, line, cause_and_cure)

    def _check_marks(self, fields: Sequence[str], lines: Indices) -> None:
        """Read the mark in `1,234` or `1.234` as a decimal one only if the other numbers show that it is."""
        doubtful = [row for row, field in enumerate(fields) if _DECIMALS_OR_THOUSANDS.fullmatch(field)]
        for field in set(fields).difference(fields[row] for row in doubtful):
            self._decimal_marks.update(re.findall("[,.]", field)[-1:])
        for row in doubtful:
            if self._decimal_marks != {","} if "," in fields[row] else "," in self._decimal_marks:
                cause = f"the mark in {fields[row]!r} may stand for decimals or thousands"
                raise self.error(lines[row], f"{cause}; write numbers as 1234.5")

    def _split_at_once(self, line: int, text: str) -> Batch | None:
        """Split a block of plain, complete rows in a few calls; None for any other block."""
        if '"' in text or "#" in text:
            return None
        width, delimiter = self.layout.width, self.layout.delimiter
        # Each line's end becomes a field, so that a row of another width cannot go unnoticed.
        marked = text.replace("\n", f"{delimiter}\0{delimiter}")
        count = (len(marked) - len(text)) // 2
        if delimiter == WHITESPACE:
            fields = marked.split()
        elif not all(fields := list(map(str.strip, marked.split(delimiter)[:-1]))):
            return None
        if len(fields) != count * (width + 1) or fields[width :: width + 1].count("\0") != count:
            return None
        lines = np.arange(line, line + count, dtype=np.int32)
        return Batch(lines, [fields[column :: width + 1] for column in range(width)])

    def _split_by_row(self, first_line: int, text: str) -> Batch:
        width = self.layout.width
        # Under a header a row may stop early; whoever needs a field reports that it is empty.
        may_stop_early = self.layout.columns and self.layout.delimiter != WHITESPACE
        lines, rows = [], []
        for line, row in self._rows(first_line, text):
            if len(row) > width or (len(row) < width and not may_stop_early):
                cure = "put a field that holds a separator in double quotes, and '# ' before a remark"
                raise self.error(line, f"has {len(row)} field(s) where {width} are expected; {cure}")
            lines.append(line)
            rows.append(row + [""] * (width - len(row)))
        return Batch(np.array(lines, np.int32), list(zip(*rows, strict=True)))

    def _rows(self, first_line: int, text: str) -> Iterator[tuple[int, list[str]]]:
        lines = ["" if is_remark(line) else line for line in text.split("\n")]
        if self.layout.delimiter == WHITESPACE:
            yield from ((number, split_words(line)) for number, line in enumerate(lines, first_line) if line)
            return
        ended = (f"{line}\n" for line in lines)
        reader = csv.reader(ended, delimiter=self.layout.delimiter, skipinitialspace=True, strict=True)
        number = first_line
        try:
            for fields in reader:
                if row := trimmed(fields):
                    yield number, row
                number = first_line + reader.line_num
        except csv.Error as error:
            raise self.error(number, "has a stray or unclosed double quote; correct it") from error


def _plain_numbers(fields: Sequence[str]) -> Doubles:
    # Most numbers are valid JSON, whose parser is several times quicker than `float` and as exact.
    with suppress(msgspec.DecodeError):
        values = msgspec.json.decode(f"[{','.join(fields)}]", type=list[float])
        if len(values) == len(fields):  # a decimal comma would add one
            return np.fromiter(values, np.float64, len(values))
    return np.fromiter(map(float, fields), np.float64, len(fields))


def to_number(field: str) -> float:
    """Return a number, also as spreadsheets show it (`−1.234,5`); NaN for anything else."""
    field = unicodedata.normalize("NFKC", field).replace("−", "-")
    # A single comma or point is the decimal one.
    if (grouped := _GROUPED.fullmatch(field)) and (grouped["rest"] or grouped["mark"] not in ",."):
        if (grouped["rest"] or "").startswith(grouped["mark"]):
            return math.nan
        field = grouped["whole"].replace(grouped["mark"], "") + (grouped["rest"] or "")
    try:
        return math.nan if "_" in field else float(field.replace(",", "."))
    except ValueError:
        return math.nan


def quoted(field: str) -> str:
    """Return a field as it must be written to be read back from a space-separated table."""
    if not field or re.search("[\n\r\0\ufeff\ud800-\udfff]", field):
        raise SamevoiceError(f"the id {field!r} cannot be written on one line of UTF-8 text; rename it")
    return '"' + field.replace('"', '""') + '"' if _NEEDS_QUOTES.search(field) else field
