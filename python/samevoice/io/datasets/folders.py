"""Data sets that are a folder of speaker folders, as LibriSpeech and VoxCeleb are."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from samevoice.errors import SamevoiceError
from samevoice.io.audio.audio import AudioFile
from samevoice.io.datasets.kaldi_directory import read_labels, read_sexes
from samevoice.io.datasets.utterance import Sex, Utterance
from samevoice.io.files import reading
from samevoice.io.lists.text import text_blocks

AUDIO_FILE = re.compile(
    r".+\.(wave?|rf64|w64|flac|og[ga]|opus|mp3|aif[fc]?|au|caf|sph|nist|wv[12]|shn|m4a|mp4|aac|webm|mk[av]|amr|3gp|wma)",
    re.IGNORECASE,
)
# A speaker's folder inside another folder, in LibriSpeech's and in VoxCeleb's naming.
_NESTED_SPEAKER = re.compile(r"(?P<parent>.+)/(?:(?P<reader>\d+)/(\d+)/(?P=reader)-\3-\d+\.|(?P<celebrity>id\d{5})/)")
_LIBRISPEECH_SPEAKER = re.compile(r"^(\d+) *\| *([FM]) *\|", re.MULTILINE)


def read_speaker_folders(folder: Path) -> list[Utterance]:
    """Return the utterances in the order of their paths."""
    ids = list(_audio_files(folder, "", frozenset()))
    if not ids:
        raise SamevoiceError(f"{folder}: holds no audio files; name a folder of speaker folders")
    _check_depth(folder, ids)
    sexes = _librispeech_sexes(folder) | read_sexes(folder / "spk2gender")
    handsets = read_labels(folder / "utt2handset")
    root = folder.absolute()  # a worker may run in another folder
    utterances = []
    for name in ids:
        path = PurePosixPath(name)
        speaker = path.parts[0] if len(path.parts) > 1 else path.stem
        session = path.parts[1] if len(path.parts) > 2 else None
        handset = handsets.get(name) or handsets.get(name.removesuffix(path.suffix))
        utterances.append(Utterance(name, speaker, AudioFile(root / name), sexes.get(speaker), handset, session))
    return utterances


def _audio_files(folder: Path, prefix: str, ancestors: frozenset[Path]) -> Iterator[str]:
    with reading(folder):
        real = folder.resolve()
        if real in ancestors:  # a link that leads back up
            return
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        for entry in entries:
            if entry.name.startswith("."):
                continue
            if entry.name in ("wav.scp", "feats.scp"):
                raise SamevoiceError(f"{folder}: is a Kaldi directory, not a speaker's folder; name it directly")
            if entry.is_dir():
                yield from _audio_files(folder / entry.name, f"{prefix}{entry.name}/", ancestors | {real})
            elif AUDIO_FILE.fullmatch(entry.name):
                yield prefix + entry.name


def _check_depth(folder: Path, ids: list[str]) -> None:
    """Refuse a corpus's root, where whole subsets would pass for speakers."""
    speakers: dict[str, str] = {}
    for nested in filter(None, map(_NESTED_SPEAKER.match, ids)):
        speaker = nested["reader"] or nested["celebrity"]
        if speakers.setdefault(nested["parent"], speaker) != speaker:
            raise SamevoiceError(
                f"{folder}: holds subsets of a corpus, not speakers; name one, such as {folder / nested['parent']}"
            )


def _librispeech_sexes(folder: Path) -> dict[str, Sex | None]:
    for place in (folder, folder.absolute().parent, folder.resolve().parent):
        if (table := place / "SPEAKERS.TXT").is_file():
            rows = (row for _, text in text_blocks(table) for row in _LIBRISPEECH_SPEAKER.findall(text))
            return {speaker: "f" if sex == "F" else "m" for speaker, sex in rows}
    return {}
