"""Text tables as people and spreadsheets save them: trial lists, score lists and CSV data sets."""

import csv
import gzip
import math
import os
import re
import struct
import unicodedata
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

import msgspec
import numpy as np

from samevoice.arrays import Doubles, Indices
from samevoice.errors import SamevoiceError, SamevoiceWarning
from samevoice.io.files import reading
from samevoice.io.lists.packed import PackedFields, pack_columns

MAX_ROWS = 200_000_000
MAX_TEXT_BYTES = 2**34
MAX_LINE_CHARACTERS = 2**20

_BLOCK_CHARACTERS = 2**18
_WHITESPACE = " "
_DELIMITERS = ("\t", ";", ",", "|", _WHITESPACE)  # the earlier wins a tie
_SAMPLE_LINES = 200
_MAX_TITLE_LINES = 10
_QUOTED = r'"((?:[^"]|"")*)"'
_WORD = re.compile(_QUOTED + r"(?!\S)|(\S+)")
_DECIMALS_OR_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[,.]\d{3}")
_GROUPED = re.compile(r"(?P<whole>[-+]?[1-9]\d{0,2}(?P<mark>[ ,.'’])\d{3}(?:(?P=mark)\d{3})*)(?P<rest>[.,]\d+)?")

_Rows = dict[int, list[str]]
"""Fields by the number of their line."""


class Schema(NamedTuple):
    """What a kind of table may hold."""

    synonyms: Mapping[str, Sequence[str]]
    """Each column's headings in lower case, without spaces or punctuation; the best first."""
    required: Sequence[str]
    """The columns that make a line a header."""
    is_value: Callable[[str], bool] = lambda field: False
    """Whether a field is a label or a number, which shows that its line is a row and was split well."""

    def find_columns(self, header: Sequence[str]) -> dict[str, list[int]]:
        """Return where each column's best heading stands."""
        headings = [re.sub(r"\([^()]*\)|[\W_]", "", field.casefold()) for field in header]
        best = {name: next(filter(headings.__contains__, words), None) for name, words in self.synonyms.items()}
        return {name: [at for at, own in enumerate(headings) if own == word] for name, word in best.items() if word}


class Batch(NamedTuple):
    """Consecutive rows, held by column so that no Python code need run for each row."""

    lines: Indices
    columns: Sequence[Sequence[str]]


class Table:
    """A table that is being read, once. Its first lines show what separates the fields and where the rows begin."""

    def __init__(self, path: str | os.PathLike[str], schema: Schema) -> None:
        self.name, self._schema = os.fspath(path), schema
        self.header: list[str] = []
        self.columns: dict[str, int] = {}
        """Positions by name; empty without a header."""
        self._decimal_marks: set[str] = set()
        blocks = text_blocks(path)
        text = next(blocks, (1, ""))[1]
        lines = list(islice(_numbered(1, text), _SAMPLE_LINES))
        splits = {mark: {at: row for at, line in lines if (row := _split(line, mark))} for mark in _DELIMITERS}
        self._delimiter, rows = self._find_rows(splits) if all(splits.values()) else ("", {})
        if not rows:
            raise SamevoiceError(f"{self.name}: has no rows; check that it is the right file")
        self.width = len(self.header) or _usual_width(rows)
        self.sample = [row for row in rows.values() if self.header or len(row) == self.width]
        self._blocks = chain([(min(rows), text.split("\n", min(rows) - 1)[-1])], blocks)

    def batches(self) -> Iterator[Batch]:
        """Yield every row, with `width` fields."""
        count = 0
        for line, text in self._blocks:
            batch = self._split_at_once(line, text) or self._split_by_row(line, text)
            if (count := count + len(batch.lines)) > MAX_ROWS:
                raise SamevoiceError(f"{self.name}: has over {MAX_ROWS:,} rows; split it")
            if len(batch.lines):
                yield batch

    def numbers(self, fields: Sequence[str], lines: Indices, what: str) -> Doubles:
        """Return the fields of a column as finite numbers."""
        if "," in self._decimal_marks or (values := _plain_numbers(fields)) is None:
            self._check_marks(fields := list(fields), lines)
            values = np.fromiter(map(to_number, fields), np.float64, len(fields))
        for row in np.flatnonzero(~np.isfinite(values))[:1].tolist():
            raise self.error(lines[row], f"the {what} {fields[row]!r:.60} is not a finite number; correct it")
        return values

    def error(self, line: int, cause_and_cure: str) -> SamevoiceError:
        return line_error(self.name, line, cause_and_cure)

    def _find_rows(self, splits: dict[str, _Rows]) -> tuple[str, _Rows]:
        """Return the delimiter, and the lines below any header and titles."""
        for delimiter, rows in splits.items():
            if line := self._find_header(rows):
                return delimiter, {at: row for at, row in rows.items() if at > line}
        delimiter = max(splits, key=lambda mark: self._fitness(splits[mark]))
        rows, width = splits[delimiter], _usual_width(splits[delimiter])
        first = next(at for at, row in rows.items() if len(row) == width)
        above = [row for at, row in rows.items() if at < first]
        fields = {field for row in rows.values() if len(row) == width for field in row}
        # A line that has two fields, or one that the rows have too, may be a row with a mistake in it.
        if 0 < len(above) <= _MAX_TITLE_LINES and all(len(row) != 2 and fields.isdisjoint(row) for row in above):
            self._note_title(min(rows))
            rows = {at: row for at, row in rows.items() if at >= first}
        return delimiter, rows

    def _find_header(self, rows: _Rows) -> int | None:
        schema = self._schema
        for line, row in islice(rows.items(), _MAX_TITLE_LINES):
            places = schema.find_columns(row)
            columns = {name: found[0] for name, found in places.items()}
            if any(schema.is_value(field) for at, field in enumerate(row) if at not in columns.values()):
                if len(schema.required) <= len(row) == _usual_width(rows):
                    break  # the rows have begun
            elif columns.keys() >= set(schema.required):
                for found in places.values():
                    if len(found) > 1:
                        raise self.error(line, f"two columns are called {row[found[0]]!r}; rename one")
                if self._is_like_the_rows(row, [below for at, below in rows.items() if at > line]):
                    break
                # Among bare pairs of ids, nothing tells a row from a title of two words.
                if pairs := [at for at in rows if at < line and len(rows[at]) == len(row) == 2 and "test" in columns]:
                    if len(pairs) > 1 or [field.casefold() for field in row] != ["enroll", "test"]:
                        raise self.error(line, "may be a header or a row; start with `enroll test`, above all rows")
                    self._note_title(pairs[0])
                self.header, self.columns = row, columns
                return line
        return None

    def _note_title(self, line: int) -> None:
        warnings.warn(f"{self.name}, line {line}: taken as a title and left out", SamevoiceWarning, stacklevel=5)

    def _is_like_the_rows(self, line: list[str], rows: list[list[str]]) -> bool:
        """Whether a line such as `utt1 utt2 target` holds ids, though they could be headings."""
        names = [field for field in line if not self._schema.is_value(field)]
        stems = {re.sub(r"\d", "", name) for name in names}
        has_twin = any(re.sub(r"\d", "", field) in stems for row in rows for field in row)
        return stems.isdisjoint(names) and (has_twin or not rows)

    def _fitness(self, rows: _Rows) -> tuple[int, int, int]:
        """Rank a way of splitting: by rows with a value, then rows of one width, then few stray quotes."""
        width = _usual_width(rows)
        regular = [row for row in rows.values() if len(row) == width > 1]
        with_value = sum(width > 2 and any(map(self._schema.is_value, row)) for row in regular)
        return with_value, len(regular), -sum(field.count('"') for row in regular for field in row)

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
        """Split a block of plain, complete rows, several times quicker than `csv` can; None for any other block."""
        if columns := pack_columns(text, self._delimiter, self.width):
            return Batch(np.arange(line, line + len(columns[0]), dtype=np.int32), columns)
        if '"' in text or "#" in text:
            return None
        width, delimiter, count = self.width, self._delimiter, text.count("\n")
        # Each line's end becomes a field, so that a row of another width cannot go unnoticed.
        marked = text.replace("\n", f"{delimiter}\0{delimiter}")
        if delimiter == _WHITESPACE:
            fields = marked.split()
        elif not all(fields := list(map(str.strip, marked.split(delimiter)[:-1]))):
            return None
        if len(fields) != count * (width + 1) or fields[width :: width + 1].count("\0") != count:
            return None
        return Batch(np.arange(line, line + count, dtype=np.int32), [fields[at :: width + 1] for at in range(width)])

    def _split_by_row(self, first_line: int, text: str) -> Batch:
        lines = list(_numbered(first_line, text))
        if self._delimiter == _WHITESPACE:
            rows = {at: split_words(line) for at, line in lines}
        elif self._delimiter == "\t" and all(line.count("\t") == self.width - 1 for _, line in lines):
            # Each line is a whole row, so a quote that is never closed is text, as in Common Voice's sentences.
            rows = {at: _trimmed([_unquoted(field.strip()) for field in line.split("\t")]) for at, line in lines}
        else:
            rows = dict(self._csv_rows(lines))
        rows = {at: row for at, row in rows.items() if row}
        # Under a header a row may stop early; whoever needs a field reports that it is empty.
        may_stop_early = self.header and self._delimiter != _WHITESPACE
        for at, row in rows.items():
            if len(row) > self.width or (len(row) < self.width and not may_stop_early):
                cure = "put a field that holds a separator in double quotes, and '# ' before a remark"
                raise self.error(at, f"has {len(row)} field(s) where {self.width} are expected; {cure}")
            row += [""] * (self.width - len(row))
        return Batch(np.array(list(rows), np.int32), list(zip(*rows.values(), strict=True)))

    def _csv_rows(self, lines: list[tuple[int, str]]) -> Iterator[tuple[int, list[str]]]:
        def feed() -> Iterator[str]:
            for count, (_, line) in enumerate(lines, 1):
                yield f"{line}\n"
                # A quoted field may hold line breaks, and so run on into the next block.
                while done < count == len(lines) and (block := next(self._blocks, None)):
                    lines.extend(_numbered(*block))

        done, stray = 0, "has a stray or unclosed double quote; correct it"
        reader = csv.reader(feed(), delimiter=self._delimiter, skipinitialspace=True, strict=True)
        try:
            for fields in reader:
                own, done = lines[done : reader.line_num], reader.line_num
                if len(own) > 1 and all(line.count(self._delimiter) == self.width - 1 for _, line in own):
                    raise self.error(own[0][0], stray)  # the quotes have swallowed whole rows
                yield own[0][0], _trimmed(fields)
        except csv.Error as error:
            raise self.error(lines[done][0], stray) from error


def text_blocks(path: str | os.PathLike[str], longest_line: int = MAX_LINE_CHARACTERS) -> Iterator[tuple[int, str]]:
    """Yield (number of the first line, text) from a file, which may be a .gz. Every line ends in a newline."""
    not_text = f"{path}: is not UTF-8 text; save it as UTF-8 (in a spreadsheet, as 'CSV UTF-8')"
    with reading(path), (gzip.open if str(path).endswith(".gz") else open)(path, "rt", encoding="utf-8-sig") as file:
        line, size, stored = 1, 0, os.fstat(file.fileno()).st_size
        try:
            while text := file.read(_BLOCK_CHARACTERS):
                text += (rest := file.readline(longest_line))
                if max(size := size + len(text), stored) > MAX_TEXT_BYTES:
                    raise SamevoiceError(f"{path}: is over {MAX_TEXT_BYTES:,} bytes; split it")
                if "\0" in text:
                    raise SamevoiceError(not_text)
                if len(rest) == longest_line:
                    cause = f"is over {longest_line:,} characters long; put each row on its own line"
                    raise line_error(path, line + text.count("\n"), cause)
                # Joining files leaves their byte-order marks in the middle.
                yield line, text.replace("\ufeff", "").removesuffix("\n") + "\n"
                line += int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == 10))  # quicker than str.count
        except UnicodeDecodeError as error:
            raise SamevoiceError(not_text) from error
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise SamevoiceError(f"{path}: is not a whole gzip file; copy or make it again") from error


def text_lines(path: str | os.PathLike[str]) -> Iterator[tuple[int, str]]:
    """Yield each line with its number, but for blank lines and remarks."""
    return chain.from_iterable(_numbered(*block) for block in text_blocks(path))


def line_error(path: object, line: int, cause_and_cure: str) -> SamevoiceError:
    return SamevoiceError(f"{path}, line {line}: {cause_and_cure}")


def split_words(line: str) -> list[str]:
    """Split at whitespace, except within double quotes."""
    return [bare or text.replace('""', '"') for text, bare in _WORD.findall(line)] if '"' in line else line.split()


def quoted(field: str) -> str:
    """Return a field as it must be written to be read back from a space-separated table."""
    if not field or re.search("[\n\r\0\ufeff\ud800-\udfff]", field):
        raise SamevoiceError(f"the id {field!r} cannot be written on one line of UTF-8 text; rename it")
    return '"' + field.replace('"', '""') + '"' if re.search(r'[\s",;|]|^#', field) else field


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


def _plain_numbers(fields: Sequence[str]) -> Doubles | None:
    # Most numbers are valid JSON, whose parser is several times quicker than `float` and as exact.
    with suppress(msgspec.DecodeError):
        text = fields.as_json() if isinstance(fields, PackedFields) else f"[{','.join(fields)}]"
        values = msgspec.json.decode(text, type=list[float])
        if len(values) == len(fields):  # a decimal comma would add one
            return np.frombuffer(struct.pack(f"{len(values)}d", *values))
    with suppress(ValueError):
        return np.fromiter(map(float, fields), np.float64, len(fields))
    return None


def _numbered(first_line: int, text: str) -> Iterator[tuple[int, str]]:
    """Leave out blank lines and remarks. `#1` may be an id, so a remark needs a space after `#`."""
    lines = enumerate(text.split("\n"), first_line)
    return ((at, line) for at, line in lines if line.lstrip().lstrip("#")[:1] not in ("", " ", "\t"))


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == _WHITESPACE:
        return split_words(line)
    try:
        return _trimmed(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True)))
    except csv.Error:
        return [line]


def _unquoted(field: str) -> str:
    return field[1:-1].replace('""', '"') if field[:1] == '"' and re.fullmatch(_QUOTED, field) else field


def _trimmed(fields: Sequence[str]) -> list[str]:
    """Drop the padding around fields and the empty fields that spreadsheets add to a row."""
    row = [field.strip() for field in fields]
    while row and not row[-1]:
        row.pop()
    return row


def _usual_width(rows: _Rows) -> int:
    counts = Counter(map(len, rows.values()))
    return max(counts, key=lambda width: (counts[width], width > 1))
