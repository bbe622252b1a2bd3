"""Data sets in Kaldi's layout: `wav.scp` or `feats.scp`, `utt2spk` and their optional companions."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from samevoice.errors import SamevoiceError
from samevoice.io.audio.audio import AudioFile
from samevoice.io.audio.recording import Recording
from samevoice.io.datasets.utterance import Sex, Utterance, to_sex
from samevoice.io.kaldi.archives import StoredFeatures
from samevoice.io.kaldi.commands import Command, CommandAudio
from samevoice.io.kaldi.scp import Entry, read_entries, read_script
from samevoice.io.lists.table import to_number
from samevoice.io.lists.text import line_error

_Audio = AudioFile | CommandAudio


def read_kaldi_directory(listing: Path, allow_commands: bool) -> list[Utterance]:
    """Return the utterances of a `wav.scp` or a `feats.scp`, in its order or in that of `segments`."""
    directory = listing.parent
    sources: Mapping[str, Recording | StoredFeatures]
    if "feats" in listing.stem:
        sources = _stored_features(listing, allow_commands)
    else:
        sources = recordings = _recordings(listing, allow_commands)
        if (directory / "segments").exists():
            listing = directory / "segments"
            entries = read_entries(listing, has_spaces=True)
            sources = {key: _segment(entry, recordings, listing) for key, entry in entries.items()}
    if not sources:
        raise SamevoiceError(f"{listing}: lists no utterances; check that it is the right file")
    speakers = _speakers(listing, sources)
    sexes = read_sexes(directory / "spk2gender")
    handsets = read_labels(directory / "utt2handset")
    sessions = read_labels(directory / "utt2session") or read_labels(directory / "utt2chapter")
    return [
        Utterance(key, speakers[key], source, sexes.get(speakers[key]), handsets.get(key), sessions.get(key))
        for key, source in sources.items()
    ]


def read_labels(path: Path) -> dict[str, str]:
    """Read an optional table of `key label` lines."""
    return {key: entry.value for key, entry in read_entries(path).items()} if path.exists() else {}


def read_sexes(path: Path) -> dict[str, Sex | None]:
    """Read an optional table of `speaker sex` lines."""
    entries = read_entries(path) if path.exists() else {}
    return {speaker: to_sex(entry.value, path, entry.line) for speaker, entry in entries.items()}


def _recordings(listing: Path, allow_commands: bool) -> dict[str, _Audio]:
    return {
        entry.key: CommandAudio(entry.source) if isinstance(entry.source, Command) else AudioFile(entry.source)
        for entry in read_script(listing, allow_commands)
    }


def _stored_features(listing: Path, allow_commands: bool) -> dict[str, StoredFeatures]:
    entries = read_script(listing, allow_commands, has_positions=True)
    if not (vad := listing.with_name("vad.scp")).exists():
        return {entry.key: StoredFeatures(entry) for entry in entries}
    speech = {entry.key: entry for entry in read_script(vad, allow_commands, has_positions=True)}
    features = {}
    for entry in entries:
        if entry.key not in speech:
            raise line_error(listing, entry.line, f"{entry.key!r} is not in vad.scp; add it or remove the line")
        features[entry.key] = StoredFeatures(entry, speech[entry.key])
    return features


def _speakers(listing: Path, utterances: Mapping[str, object]) -> dict[str, str]:
    utt2spk = listing.with_name("utt2spk")
    if not utt2spk.exists():
        raise SamevoiceError(f"{listing}: has no utt2spk beside it; add one, with `utterance speaker` lines")
    speakers = read_entries(utt2spk)
    for key, entry in speakers.items():
        if key not in utterances:
            raise line_error(utt2spk, entry.line, f"{key!r} is not in {listing.name}; add it or remove the line")
    for key in utterances:
        if key not in speakers:
            raise SamevoiceError(f"{utt2spk}: has no speaker for {key!r} of {listing.name}; add a line for it")
    return {key: entry.value for key, entry in speakers.items()}


def _segment(entry: Entry, recordings: dict[str, _Audio], path: Path) -> _Audio:
    recording, *fields = entry.value.split()
    if len(fields) not in (2, 3) or not all(len(field) < 4 and field.isdecimal() for field in fields[2:]):
        raise line_error(path, entry.line, "is not a segment; write `utterance recording start end [channel]`")
    if recording not in recordings:
        raise line_error(path, entry.line, f"{recording!r} is not in wav.scp; add it or remove the line")
    start, end = to_number(fields[0]), to_number(fields[1])
    if not 0 <= start < (math.inf if end == -1 else end):
        cure = "give seconds with 0 <= start < end, or -1 for the end of the file"
        raise line_error(path, entry.line, f"cannot run from {fields[0]} to {fields[1]}; {cure}")
    channel = int(fields[2]) if len(fields) == 3 else None
    return replace(recordings[recording], channel=channel, start=start, end=None if end == -1 else end)
