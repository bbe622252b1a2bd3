"""Finds the clips of the public corpora, wherever they lie below each corpus's folder and in any audio format."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from samevoice import SamevoiceError

_EXTENSIONS = (".flac", ".wav", ".sph", ".opus", ".ogg", ".mp3", ".m4a")
"""The first is preferred, since some corpora come both lossless and compressed."""


class Clip(NamedTuple):
    """One file, as the lists name it."""

    speaker: str
    name: str


def makers_name(corpus: str, clip: Clip) -> str:
    """The file's name in the corpus as it is published, without the extension."""
    speaker, name = clip
    word, _, take = name.partition("-")
    return {
        "LibriSpeech": f"{speaker}-{name}",
        "CommonVoice": f"common_voice_{speaker.rpartition('-')[0]}_{name}",
        "SpeechCommands": f"{word}/{speaker}_nohash_{take}",
        "AN4": f"{name}-{speaker}-b",
        "CREMA-D": f"{speaker}_{name}",
        "speechocean762": name,
    }[corpus]


def find(speech: Path, corpus: str, clips: Collection[Clip]) -> dict[Clip, Path]:
    """A clip may also be filed as SPEAKER/NAME, which is how the bundled systems' training reads it."""
    wanted = {name: clip for clip in clips for name in (makers_name(corpus, clip), "/".join(clip))}
    matches = []
    for folder, _, names in os.walk(speech / corpus, followlinks=True):
        parent = Path(folder)
        for stem, _, extension in (name.rpartition(".") for name in names):
            clip = wanted.get(stem) or wanted.get(f"{parent.name}/{stem}")
            if clip and (suffix := f".{extension.lower()}") in _EXTENSIONS:
                matches.append((_EXTENSIONS.index(suffix), parent / f"{stem}.{extension}", clip))
    found = {clip: path for _, path, clip in sorted(matches, reverse=True)}
    if missing := sorted(set(clips) - found.keys()):
        raise SamevoiceError(
            f"{speech / corpus}: lacks {len(missing):,} of the listed files, such as "
            f"{makers_name(corpus, missing[0])}; download the corpus there, or choose other --sets"
        )
    return found
