"""Kaldi's `key value` tables, and the script files whose values say where data is."""

import os
import re
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from samevoice.io.kaldi.commands import Command
from samevoice.io.lists.layout import split_words
from samevoice.io.lists.text import is_remark, line_error, text_blocks

_POSITION = re.compile(r"(?P<file>.+?)(?::(?P<offset>[0-9]{1,18}))?(?:\[(?P<range>[-0-9:, ]*)\])?")


class Entry(NamedTuple):
    value: str
    line: int


class ScriptEntry(NamedTuple):
    key: str
    line: int
    source: Path | Command
    offset: int = 0
    range: str | None = None
    """What stands between the brackets of `file.ark:12[0:99,0:12]`."""


def read_entries(path: Path, has_spaces: bool = False) -> dict[str, Entry]:
    """Read `key value` lines. If `has_spaces`, the value is the whole rest of the line."""
    entries: dict[str, Entry] = {}
    for first_line, text in text_blocks(path):
        for number, line in enumerate(text.split("\n"), first_line):
            if is_remark(line):
                continue
            fields = line.strip().split(maxsplit=1) if has_spaces else split_words(line)
            if len(fields) != 2:
                cure = "write a key, a space and a value, with double quotes around a name that has spaces"
                raise line_error(path, number, f"has {len(fields)} field(s) where 2 are expected; {cure}")
            key, value = fields
            earlier = entries.setdefault(key, Entry(value, number))
            if earlier.value != value:
                raise line_error(path, number, f"{key!r} has another value on line {earlier.line}; remove one")
    return entries


def read_script(path: Path, allow_commands: bool, has_positions: bool = False) -> Iterator[ScriptEntry]:
    """Read a .scp file, and run nothing. If `has_positions`, a file may have an offset and a range."""
    here, directory = Path.cwd(), path.parent.absolute()
    # Kaldi runs in a recipe's folder, which is usually two above the data directory.
    locate = cache(partial(_locate, (directory, here, directory.parent, directory.parent.parent)))
    for key, (value, line) in read_entries(path, has_spaces=True).items():
        if value.endswith("|"):
            if not allow_commands:
                cure = "if you trust this file, pass --allow-commands (in Python, allow_commands=True)"
                raise line_error(path, line, f"is a shell command; {cure}")
            yield ScriptEntry(key, line, Command(value[:-1].strip(), here, f"{path}, line {line}"))
        elif has_positions and (position := _POSITION.fullmatch(value)):
            offset = int(position["offset"] or 0)
            yield ScriptEntry(key, line, locate(position["file"]), offset, position["range"])
        else:
            yield ScriptEntry(key, line, locate(value))


def _locate(folders: tuple[Path, ...], name: str) -> Path:
    is_quoted = len(name) > 1 and name[0] == name[-1] and name[0] in "\"'"
    path = Path(name[1:-1] if is_quoted else name)
    if path.is_absolute():
        return path
    candidates = (folder / path for folder in folders)
    return next(filter(os.path.exists, candidates), folders[0] / path)
