"""Kaldi's `key value` tables, and the script files whose values say where data is: in files, or from commands."""

import os
import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from samevoice.errors import SamevoiceError
from samevoice.io.audio.audio import AudioFile, OpenedOnUse, Recording
from samevoice.io.files import read_bounded, reading
from samevoice.io.lists.table import line_error, split_words, text_lines

_POSITION = re.compile(r"(?P<file>.+?)(?::(?P<offset>[0-9]{1,18}))?(?:\[(?P<range>[-0-9:, ]*)\])?")
_AUDIO_POSITION = re.compile(r"(?P<file>.+?)(?:(?<=\.ark):(?P<offset>[0-9]{1,18}))?")

# The segments of a recording come in a row. Keeping each thread's last output saves running its command for each,
# without holding a corpus in memory.
_last = threading.local()


@dataclass(frozen=True)
class Command:
    """A command that the user has allowed, and the folder to run it in."""

    text: str
    folder: Path
    name: str

    def output(self) -> bytes:
        """Run it, and return what it writes."""
        if getattr(_last, "command", None) is not self:
            _last.command = _last.output = None
            _last.output, _last.command = self._run(), self
        return bytes(_last.output)

    def _run(self) -> bytes:
        from subprocess import DEVNULL, PIPE, Popen  # few runs need these, and start-up time counts
        from tempfile import TemporaryFile

        with reading(self.name), TemporaryFile() as messages:
            with Popen(self.text, shell=True, cwd=self.folder, stdin=DEVNULL, stdout=PIPE, stderr=messages) as process:
                assert process.stdout
                output = read_bounded(process.stdout, self.name)
            if process.returncode == 0 and output:
                return output
            messages.seek(max(messages.seek(0, os.SEEK_END) - 300, 0))
            last_words = messages.read().decode(errors="replace").strip().splitlines()[-1:]
        cause = f"failed with status {process.returncode}" if process.returncode else "wrote nothing"
        quote = "".join(f" ({line!r})" for line in last_words)
        raise SamevoiceError(f"{self.name}: the command {cause}{quote}; try it in a shell, in {self.folder}")


class TableRow(NamedTuple):
    value: str
    line: int


class ScriptRow(NamedTuple):
    key: str
    line: int
    source: Path | Command
    offset: int = 0
    range: str | None = None
    """What stands between the brackets of `file.ark:12[0:99,0:12]`."""

    @property
    def name(self) -> str:
        return f"{self.source.name if isinstance(self.source, Command) else self.source}, key {self.key!r:.80}"


class _OneSpeaker(OpenedOnUse):
    """Kaldi would take the first channel of a call. Scoring both would credit one person with the other's voice."""

    def distinct_channels(self) -> list[Recording]:
        if len(channels := super().distinct_channels()) > 1:
            cure = "give the channel as the fifth field of `segments`, or as the side in the trial list"
            raise SamevoiceError(f"{self.name}: its channels hold different sounds; {cure}")
        return channels


@dataclass(frozen=True)
class ScriptFile(_OneSpeaker, AudioFile):
    """A file that a `wav.scp` names or, given an offset, a WAV file within an archive, as in `wav.ark:3`."""

    offset: int = 0

    @property
    def name(self) -> str:
        return f"{self.path}:{self.offset}" if self.offset else super().name

    def identity(self) -> str | None:
        return (file := super().identity()) and f"{file} {self.offset}"

    def _source(self) -> str | bytes:
        if not self.offset:
            return super()._source()
        with reading(self.name, self.path), Path(self.path).open("rb") as file:
            file.seek(self.offset)
            if not (header := file.read(8)).startswith(b"RIFF"):
                raise SamevoiceError(f"{self.name}: is not the start of a WAV file; check the offset")
            return header + file.read(min(int.from_bytes(header[4:], "little"), os.fstat(file.fileno()).st_size))


@dataclass(frozen=True)
class CommandAudio(_OneSpeaker):
    """One channel (from 0) or all of what a command writes, from `start` to `end` seconds."""

    command: Command
    channel: int | None = None
    start: float = 0.0
    end: float | None = None

    @property
    def name(self) -> str:
        return self.command.name

    def _source(self) -> bytes:
        return self.command.output()


def read_table(path: Path, has_spaces: bool = False) -> dict[str, TableRow]:
    """Read `key value` lines. If `has_spaces`, the value is the whole rest of the line."""
    rows: dict[str, TableRow] = {}
    for number, line in text_lines(path):
        fields = line.strip().split(maxsplit=1) if has_spaces else split_words(line)
        if len(fields) != 2:
            cure = "write a key, a space and a value, with double quotes around a name that has spaces"
            raise line_error(path, number, f"has {len(fields)} field(s) where 2 are expected; {cure}")
        key, value = fields
        if (earlier := rows.setdefault(key, TableRow(value, number))).value != value:
            raise line_error(path, number, f"{key!r} has another value on line {earlier.line}; remove one")
    return rows


def read_script(path: Path, allow_commands: bool, is_audio: bool = False) -> Iterator[ScriptRow]:
    """Read a .scp file, and run nothing."""
    directory = path.parent.absolute()
    # Kaldi runs in a recipe's folder, which is usually two above the data directory.
    find = cache(partial(locate, (directory, Path.cwd(), directory.parent, directory.parent.parent)))
    for key, (value, line) in read_table(path, has_spaces=True).items():
        if value.endswith("|"):
            yield ScriptRow(key, line, allowed_command(value[:-1], allow_commands, path, line))
        elif position := (_AUDIO_POSITION if is_audio else _POSITION).fullmatch(value):
            file = find(re.sub(r"""^(["'])(.*)\1$""", r"\2", position["file"]))
            yield ScriptRow(key, line, file, int(position["offset"] or 0), position.groupdict().get("range"))


def allowed_command(text: str, allow_commands: bool, path: Path, line: int) -> Command:
    if not allow_commands:
        cure = "if you trust this file, pass --allow-commands (in Python, allow_commands=True)"
        raise line_error(path, line, f"is a shell command; {cure}")
    return Command(text.strip(), Path.cwd(), f"{path}, line {line}")


def locate(folders: Sequence[Path], name: str) -> Path:
    """Return the file in the first of these absolute folders that has it, or else in the very first."""
    if (path := Path(name)).is_absolute():
        return path
    return next(filter(os.path.exists, (folder / path for folder in folders)), folders[0] / path)
