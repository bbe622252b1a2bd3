"""Data sets that are a folder of speaker folders, as LibriSpeech and VoxCeleb are."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from samevoice.errors import SamevoiceError, warn
from samevoice.io.audio.audio import AUDIO_FILE, AudioFile
from samevoice.io.datasets.kaldi_directory import read_labels, read_sexes
from samevoice.io.datasets.utterance import Sex, Utterance
from samevoice.io.files import reading
from samevoice.io.lists.table import text_lines

_COMPANIONS = ("spk2gender", "utt2handset", "utt2spk", "trials", "SPEAKERS.TXT")
# A speaker's folder inside another folder, in LibriSpeech's and in VoxCeleb's naming.
_NESTED_SPEAKER = re.compile(r"(?P<parent>.+)/(?:(?P<reader>\d+)/(\d+)/(?P=reader)-\3-\d+\.|(?P<celebrity>id\d{5})/)")
_LIBRISPEECH_SPEAKER = re.compile(r"^(\d+) *\| *([FM]) *\|")


def read_speaker_folders(folder: Path) -> list[Utterance]:
    """Return the utterances in the order of their paths."""
    names = list(_files(folder, "", frozenset()))
    for listing in (name for name in names if name.rpartition("/")[2] in ("wav.scp", "feats.scp")):
        cause = "is a Kaldi directory, not a speaker's folder; name it directly"
        raise SamevoiceError(f"{(folder / listing).parent}: {cause}")
    _check_depth(folder, ids := _audio_among(names, folder))
    sexes = _librispeech_sexes(folder) | read_sexes(folder / "spk2gender")
    handsets = read_labels(folder / "utt2handset")
    root = folder.absolute()  # a worker may run in another folder
    utterances = []
    for name in ids:
        path = PurePosixPath(key := as_id(name))
        speaker = path.parts[0] if len(path.parts) > 1 else path.stem
        session = path.parts[1] if len(path.parts) > 2 else None
        handset = handsets.get(key) or handsets.get(key.removesuffix(path.suffix))
        utterances.append(Utterance(key, speaker, AudioFile(root / name), sexes.get(speaker), handset, session))
    return utterances


def recordings_in(folder: Path) -> list[Path]:
    """At any depth, as in a data set: links are followed, and what is hidden is passed over."""
    return [folder / name for name in _audio_among(list(_files(folder, "", frozenset())), folder)]


def as_id(name: str) -> str:
    """Escape what a file's name may hold but a line of UTF-8 text may not, so that lists can name it."""
    return re.sub("[\n\r\ufeff\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], name)


def _files(folder: Path, prefix: str, ancestors: frozenset[Path]) -> Iterator[str]:
    with reading(folder):
        if (real := folder.resolve()) in ancestors:  # a link that leads back up
            return
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if entry.name.startswith("."):
                continue
            if entry.is_dir():
                yield from _files(folder / entry.name, f"{prefix}{entry.name}/", ancestors | {real})
            else:
                yield prefix + entry.name


def _audio_among(names: list[str], folder: Path) -> list[str]:
    if not (audio := list(filter(AUDIO_FILE.fullmatch, names))):
        raise SamevoiceError(f"{folder}: holds no audio files; check the path")
    if others := sorted(set(names).difference(audio, _COMPANIONS)):
        warn(f"{folder}: passed over {len(others):,} file(s) without an audio extension, such as {others[0]}")
    return audio


def _check_depth(folder: Path, ids: list[str]) -> None:
    """Refuse a corpus's root, where whole subsets would pass for speakers."""
    speakers: dict[str, str] = {}
    for nested in filter(None, map(_NESTED_SPEAKER.match, ids)):
        speaker = nested["reader"] or nested["celebrity"]
        if speakers.setdefault(nested["parent"], speaker) != speaker:
            cure = f"name one, such as {folder / nested['parent']}"
            raise SamevoiceError(f"{folder}: holds subsets of a corpus, not speakers; {cure}")


def _librispeech_sexes(folder: Path) -> dict[str, Sex | None]:
    for place in (folder, folder.absolute().parent, folder.resolve().parent):
        if (table := place / "SPEAKERS.TXT").is_file():
            rows = (row for _, line in text_lines(table) for row in _LIBRISPEECH_SPEAKER.findall(line))
            return {speaker: "f" if sex == "F" else "m" for speaker, sex in rows}
    return {}
