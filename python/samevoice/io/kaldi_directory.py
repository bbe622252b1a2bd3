"""Data sets in Kaldi's layout: `wav.scp`, `utt2spk` and their optional companions."""

import math
from pathlib import Path
from typing import NamedTuple

from samevoice.errors import SamevoiceError
from samevoice.io.audio import AudioFile
from samevoice.io.layout import split_words
from samevoice.io.tables import to_number
from samevoice.io.text import is_remark, line_error, text_blocks
from samevoice.io.utterance import Sex, Utterance, to_sex


class _Entry(NamedTuple):
    value: str
    line: int


def read_kaldi_directory(directory: Path) -> list[Utterance]:
    """Return the utterances in the order of `segments`, or else of `wav.scp`."""
    listing = directory / "wav.scp"
    files = {
        key: AudioFile(_locate(entry, listing))
        for key, entry in _read_entries(listing, has_spaces=True).items()
    }
    if (directory / "segments").exists():
        listing = directory / "segments"
        entries = _read_entries(listing, has_spaces=True)
        files = {key: _segment(entry, files, listing) for key, entry in entries.items()}

    utt2spk = directory / "utt2spk"
    if not utt2spk.exists():
        raise SamevoiceError(
            f"{directory}: has wav.scp but no utt2spk; add it, with `utterance speaker` lines"
        )
    speakers = _read_entries(utt2spk)
    for key, entry in speakers.items():
        if key not in files:
            raise line_error(
                utt2spk, entry.line, f"{key!r} is not in {listing.name}; add it or remove the line"
            )
    for key in files:
        if key not in speakers:
            raise SamevoiceError(
                f"{utt2spk}: has no speaker for {key!r} of {listing.name}; add a line for it"
            )

    sexes = read_sexes(directory / "spk2gender")
    handsets = read_labels(directory / "utt2handset")
    sessions = read_labels(directory / "utt2session") or read_labels(directory / "utt2chapter")
    return [
        Utterance(
            key,
            speakers[key].value,
            audio,
            sexes.get(speakers[key].value),
            handsets.get(key),
            sessions.get(key),
        )
        for key, audio in files.items()
    ]


def read_labels(path: Path) -> dict[str, str]:
    """Read an optional table of `key label` lines."""
    return {key: entry.value for key, entry in _read_entries(path).items()} if path.exists() else {}


def read_sexes(path: Path) -> dict[str, Sex | None]:
    """Read an optional table of `speaker sex` lines."""
    entries = _read_entries(path) if path.exists() else {}
    return {speaker: to_sex(entry.value, path, entry.line) for speaker, entry in entries.items()}


def _read_entries(path: Path, has_spaces: bool = False) -> dict[str, _Entry]:
    """Read `key value` lines. If `has_spaces`, the value is the whole rest of the line."""
    entries: dict[str, _Entry] = {}
    for first_line, text in text_blocks(path):
        for number, line in enumerate(text.split("\n"), first_line):
            if is_remark(line):
                continue
            fields = line.strip().split(maxsplit=1) if has_spaces else split_words(line)
            if len(fields) != 2:
                cure = "write a key, a space and a value, with double quotes around a name that has spaces"
                raise line_error(path, number, f"has {len(fields)} field(s) where 2 are expected; {cure}")
            key, value = fields
            earlier = entries.setdefault(key, _Entry(value, number))
            if earlier.value != value:
                raise line_error(
                    path, number, f"{key!r} has another value on line {earlier.line}; remove one"
                )
    return entries


def _locate(entry: _Entry, listing: Path) -> Path:
    if entry.value.endswith("|"):
        cure = "write its output to a file and list that"
        raise line_error(listing, entry.line, f"is a command, and commands are never run; {cure}")
    is_quoted = len(entry.value) > 1 and entry.value[0] == entry.value[-1] and entry.value[0] in "\"'"
    path = Path(entry.value[1:-1] if is_quoted else entry.value)
    if path.is_absolute():
        return path
    # Kaldi runs in a recipe's folder, which is usually two above the data directory.
    directory = listing.parent.absolute()
    candidates = [base / path for base in (directory, Path.cwd(), directory.parent, directory.parent.parent)]
    return next((candidate for candidate in candidates if candidate.exists()), candidates[0])


def _segment(entry: _Entry, files: dict[str, AudioFile], path: Path) -> AudioFile:
    recording, *fields = entry.value.split()
    if len(fields) not in (2, 3) or not all(channel.isdecimal() for channel in fields[2:]):
        raise line_error(
            path, entry.line, "is not a segment; write `utterance recording start end [channel]`"
        )
    if recording not in files:
        raise line_error(path, entry.line, f"{recording!r} is not in wav.scp; add it or remove the line")
    start, end = to_number(fields[0]), to_number(fields[1])
    if not 0 <= start < (math.inf if end == -1 else end):
        cure = "give seconds with 0 <= start < end, or -1 for the end of the file"
        raise line_error(path, entry.line, f"cannot run from {fields[0]} to {fields[1]}; {cure}")
    channel = int(fields[2]) if len(fields) == 3 else None
    return AudioFile(files[recording].path, channel, start, None if end == -1 else end)
