"""Plain facts about the things that users have."""

from collections import Counter
from pathlib import Path
from typing import Any

from samevoice import __version__, _core
from samevoice.errors import SamevoiceError
from samevoice.io.audio.audio import AUDIO_FILE, AudioFile
from samevoice.io.container import stored_kind
from samevoice.io.database import is_database
from samevoice.io.datasets.dataset import Dataset
from samevoice.pipeline.bundled import load
from samevoice.pipeline.gallery import Gallery
from samevoice.pipeline.model.recipe import Recipe, recipe_names
from samevoice.pipeline.model.storage import BUNDLED
from samevoice.pipeline.model.voiceprint import Voiceprint


def describe(thing: str | None) -> dict[str, Any]:
    if thing is None:
        return {
            "version": __version__,
            "instruction_set": _core.instruction_set(),
            "threads": _core.thread_count(),
            "systems": list(BUNDLED),
            "recipes": recipe_names(),
        }
    path = Path(thing)
    suffix = path.suffix.lower()
    if thing in recipe_names() or suffix == ".toml":
        return Recipe.load(thing).table()
    if thing not in BUNDLED and (
        path.is_dir() or suffix in (".csv", ".tsv", ".scp", ".json", ".jsonl", ".gz", ".ark", ".npz")
    ):
        return _data_set(Dataset.read(path))
    if AUDIO_FILE.fullmatch(path.name):
        audio = AudioFile(path)
        seconds = sum(map(len, audio.chunks())) / audio.rate
        return {"sample_rate": audio.rate, "channels": audio.channels, "seconds": round(seconds, 3)}
    if is_database(path):
        with Gallery(path) as people:
            return {"people": {name: _voiceprint(person) for name, person in people.items()}}
    if suffix == ".voiceprint" or (path.is_file() and stored_kind(path) == "voiceprint"):
        return _voiceprint(Voiceprint.load(path))
    if path.is_file() and thing not in BUNDLED and suffix not in (".system", ".onnx") and not stored_kind(path):
        raise SamevoiceError(f"{thing}: is not a system, voiceprint, gallery, recipe, data set or audio file")
    return load(thing).describe()


def _data_set(data: Dataset) -> dict[str, Any]:
    return {
        "utterances": len(data),
        "speakers": len(data.by_speaker()),
        "sexes": dict(Counter(utterance.sex or "unlabelled" for utterance in data)),
        "handsets": dict(Counter(utterance.handset or "unlabelled" for utterance in data)),
    }


def _voiceprint(person: Voiceprint) -> dict[str, Any]:
    return {
        "systems": person.systems,
        "recordings": person.recordings,
        "speech_seconds": round(person.speech_seconds, 2),
    }
