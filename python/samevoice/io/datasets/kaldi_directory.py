"""Data sets in Kaldi's layout: `wav.scp` or `feats.scp`, `utt2spk` and their optional companions."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from samevoice.errors import SamevoiceError
from samevoice.io.audio.audio import Recording
from samevoice.io.datasets.utterance import Sex, Utterance
from samevoice.io.kaldi.archives import StoredEmbedding, StoredFeatures
from samevoice.io.kaldi.scp import Command, CommandAudio, ScriptFile, ScriptRow, TableRow, read_script, read_table
from samevoice.io.lists.table import line_error, to_number

_Audio = ScriptFile | CommandAudio
_SEXES: dict[str, Sex | None] = {
    **dict.fromkeys(["f", "female", "woman", "female_feminine"], "f"),
    **dict.fromkeys(["m", "male", "man", "male_masculine"], "m"),
    **dict.fromkeys(["", "-", "?", "u", "unknown", "x", "other", "na", "n/a", "nan", "none", "null"]),
    **dict.fromkeys(["non-binary", "nonbinary", "intersex", "transgender", "do_not_wish_to_say"]),
}


def read_kaldi_directory(listing: Path, allow_commands: bool) -> list[Utterance]:
    """Return the utterances of a `wav.scp` or a `feats.scp`, in its order or in that of `segments`."""
    directory = listing.parent
    sources: Mapping[str, Recording | StoredFeatures]
    if "feats" in listing.stem:
        sources = _stored_features(listing, allow_commands)
    else:
        sources = recordings = {row.key: _recording(row) for row in read_script(listing, allow_commands, is_audio=True)}
        if (directory / "segments").exists():
            listing = directory / "segments"
            rows = read_table(listing, has_spaces=True)
            sources = {key: _segment(row, recordings, listing) for key, row in rows.items()}
    if not sources:
        raise SamevoiceError(f"{listing}: lists no utterances; check that it is the right file")
    return labelled(directory, sources, _speakers(listing, sources))


def labelled(
    directory: Path, sources: Mapping[str, Recording | StoredFeatures | StoredEmbedding], speakers: Mapping[str, str]
) -> list[Utterance]:
    """With the labels of whichever optional tables the directory has."""
    sexes = read_sexes(directory / "spk2gender")
    handsets = read_labels(directory / "utt2handset")
    sessions = read_labels(directory / "utt2session") or read_labels(directory / "utt2chapter")
    return [
        Utterance(key, speakers[key], source, sexes.get(speakers[key]), handsets.get(key), sessions.get(key))
        for key, source in sources.items()
    ]


def read_labels(path: Path) -> dict[str, str]:
    """Read an optional table of `key label` lines."""
    return {key: row.value for key, row in read_table(path).items()} if path.exists() else {}


def read_sexes(path: Path) -> dict[str, Sex | None]:
    """Read an optional table of `speaker sex` lines."""
    rows = read_table(path) if path.exists() else {}
    return {speaker: to_sex(row.value, path, row.line) for speaker, row in rows.items()}


def to_sex(field: str, path: object, line: int) -> Sex | None:
    """Return the sex that a field of a table names."""
    if field.casefold() not in _SEXES:
        raise line_error(path, line, f"{field!r:.60} is not a known sex; write f, m or unknown")
    return _SEXES[field.casefold()]


def _recording(row: ScriptRow) -> _Audio:
    return CommandAudio(row.source) if isinstance(row.source, Command) else ScriptFile(row.source, offset=row.offset)


def _stored_features(listing: Path, allow_commands: bool) -> dict[str, StoredFeatures]:
    rows, vad = list(read_script(listing, allow_commands)), listing.with_name("vad.scp")
    speech = {row.key: row for row in read_script(vad, allow_commands)} if (has_vad := vad.exists()) else {}
    for row in rows:
        if has_vad and row.key not in speech:
            raise line_error(listing, row.line, f"{row.key!r} is not in vad.scp; add it or remove the line")
    return {row.key: StoredFeatures(row, speech.get(row.key)) for row in rows}


def _speakers(listing: Path, utterances: Mapping[str, object]) -> dict[str, str]:
    if not (utt2spk := listing.with_name("utt2spk")).exists():
        raise SamevoiceError(f"{listing}: has no utt2spk beside it; add one, with `utterance speaker` lines")
    speakers = read_table(utt2spk)
    for key, row in speakers.items():
        if key not in utterances:
            raise line_error(utt2spk, row.line, f"{key!r} is not in {listing.name}; add it or remove the line")
    for key in utterances:
        if key not in speakers:
            raise SamevoiceError(f"{utt2spk}: has no speaker for {key!r} of {listing.name}; add a line for it")
    return {key: row.value for key, row in speakers.items()}


def _segment(row: TableRow, recordings: dict[str, _Audio], path: Path) -> _Audio:
    recording, *fields = row.value.split()
    if len(fields) not in (2, 3) or not all(len(field) < 4 and field.isdecimal() for field in fields[2:]):
        raise line_error(path, row.line, "is not a segment; write `utterance recording start end [channel]`")
    if recording not in recordings:
        raise line_error(path, row.line, f"{recording!r} is not in wav.scp; add it or remove the line")
    start, end = to_number(fields[0]), to_number(fields[1])
    if not 0 <= start < (math.inf if end == -1 else end):
        cure = "give seconds with 0 <= start < end, or -1 for the end of the file"
        raise line_error(path, row.line, f"cannot run from {fields[0]} to {fields[1]}; {cure}")
    channel = int(fields[2]) if len(fields) == 3 else None
    return replace(recordings[recording], channel=channel, start=start, end=None if end == -1 else end)
