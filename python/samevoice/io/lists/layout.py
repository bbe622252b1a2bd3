"""Working out, from its first lines, what separates a table's fields and where its rows begin."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from samevoice.io.lists.text import is_remark, line_error

WHITESPACE = " "
_DELIMITERS = ("\t", ";", ",", "|", WHITESPACE)  # the earlier wins a tie
_SAMPLE_LINES = 200
_MAX_TITLE_LINES = 10
_NUMBER = re.compile(r"\d+")
_WORD = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')


@dataclass(frozen=True)
class Schema:
    """What a kind of table may hold."""

    synonyms: Mapping[str, Sequence[str]]
    """Each column's headings in lower case, without spaces or punctuation; the best first."""
    required: Sequence[str]
    """The columns that make a line a header."""
    is_value: Callable[[str], bool] = lambda field: False
    """Whether a field is a label or a number, which shows that its line is a row and was split well."""


@dataclass(frozen=True)
class Layout:
    delimiter: str
    width: int
    first_line: int
    sample: list[list[str]]
    """Some of the first rows."""
    columns: dict[str, int]
    """Positions by name; empty without a header."""
    title_line: int | None = None
    """A line that was passed over with no header below it to confirm that it is a title."""


def find_layout(text: str, schema: Schema, path: object) -> Layout | None:
    """Return the layout of a table that starts with this text, or None if it has no rows."""
    numbered = [(number, line) for number, line in enumerate(text.split("\n"), 1) if not is_remark(line)]
    splits = {
        delimiter: {number: row for number, line in numbered[:_SAMPLE_LINES] if (row := _split(line, delimiter))}
        for delimiter in _DELIMITERS
    }
    if not all(splits.values()):
        return None
    for delimiter, rows in splits.items():
        if layout := _below_header(delimiter, rows, schema, path):
            return layout
    delimiter = max(splits, key=lambda delimiter: _fitness(list(splits[delimiter].values()), schema))
    return _below_title(delimiter, splits[delimiter])


def split_words(line: str) -> list[str]:
    """Split at whitespace, except within double quotes."""
    if '"' not in line:
        return line.split()
    return [bare or quoted.replace('""', '"') for quoted, bare in _WORD.findall(line)]


def trimmed(fields: Sequence[str]) -> list[str]:
    """Drop the padding around fields and the empty fields that spreadsheets add to a row."""
    row = [field.strip() for field in fields]
    while row and not row[-1]:
        row.pop()
    return row


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == WHITESPACE:
        return split_words(line)
    try:
        return trimmed(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True)))
    except csv.Error:
        return [line]


def _below_header(delimiter: str, rows: dict[int, list[str]], schema: Schema, path: object) -> Layout | None:
    for number, row in list(rows.items())[:_MAX_TITLE_LINES]:
        headings = [re.sub(r"\([^()]*\)|[\W_]", "", field.casefold()) for field in row]
        columns = {}
        for name, synonyms in schema.synonyms.items():
            if present := [synonym for synonym in synonyms if synonym in headings]:
                columns[name] = headings.index(present[0])
        if any(schema.is_value(field) for index, field in enumerate(row) if index not in columns.values()):
            if len(row) >= len(schema.required) and len(row) == _usual_width(list(rows.values())):
                return None  # the rows have begun
        elif all(name in columns for name in schema.required):
            for index in columns.values():
                if headings.count(headings[index]) > 1:
                    raise line_error(path, number, f"two columns are called {row[index]!r}; rename one")
            sample = [row for later, row in rows.items() if later > number]
            if _is_like_the_rows(row, sample, schema):
                return None
            return Layout(delimiter, len(row), number + 1, sample, columns)
    return None


def _is_like_the_rows(line: list[str], rows: list[list[str]], schema: Schema) -> bool:
    """Whether a line such as `utt1 utt2 target` holds ids, though they could be headings."""
    names = [field for field in line if not schema.is_value(field)]
    stems = {_NUMBER.sub("", name) for name in names}
    return all(map(_NUMBER.search, names)) and (
        not rows or any(_NUMBER.sub("", field) in stems for row in rows for field in row)
    )


def _below_title(delimiter: str, rows: dict[int, list[str]]) -> Layout:
    width = _usual_width(list(rows.values()))
    sample = [row for row in rows.values() if len(row) == width]
    first_line = next(number for number, row in rows.items() if len(row) == width)
    above = {number: row for number, row in rows.items() if number < first_line}
    fields = {field for row in sample for field in row}
    # A line that has two fields, or one that the rows have too, may be a row with a mistake in it.
    if 0 < len(above) <= _MAX_TITLE_LINES and all(len(row) != 2 and fields.isdisjoint(row) for row in above.values()):
        return Layout(delimiter, width, first_line, sample, {}, title_line=min(above))
    return Layout(delimiter, width, 1, sample, {})


def _usual_width(rows: list[list[str]]) -> int:
    counts = Counter(len(row) for row in rows)
    return max(counts, key=lambda width: (counts[width], width > 1))


def _fitness(rows: list[list[str]], schema: Schema) -> tuple[int, int, int]:
    """Rank a way of splitting: by rows with a value, then rows of one width, then few stray quotes."""
    width = _usual_width(rows)
    regular = [row for row in rows if len(row) == width > 1]
    with_value = sum(width > 2 and any(map(schema.is_value, row)) for row in regular)
    return with_value, len(regular), -sum(field.count('"') for row in regular for field in row)
