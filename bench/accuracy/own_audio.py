"""The default decision on real corpora: as a system comes, and after `calibrate` on each corpus's training speakers.

python -m accuracy.own_audio FIELD [--system SYSTEM] [--recordings N...] [--labels] [--only SET...]

FIELD is the script field.py, which makes the test sets and measures on them. 0 recordings is no calibration.
"""

import argparse
import importlib.util
import random
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

import samevoice as sv

CORPORA = {
    "librispeech": "LibriSpeech/train-clean-100",
    "common-voice": "CommonVoice/train",
    "commands": "SpeechCommands/train",
    "an4": "AN4/train",
    "actors": "CREMA-D/train",
    "emotions": "CREMA-D/train",
    "learners": "speechocean762/train",
    "children": "speechocean762/train",
}
_AGES = {"learners": range(18, 200), "children": range(13)}
_EACH = 8
"""Recordings of one speaker, at most."""


def recordings(field: Any, name: str) -> Iterator[sv.Utterance]:
    """The corpus's own clips, speaker by speaker. Only the one-word clips of `commands` are joined, to 4 s."""
    corpus, change = name.removesuffix("-8k"), field.SETS[name][1]
    folder = field.SHARED / "speech" / CORPORA[corpus]
    ages, speakers = field.table(folder / "spk2age"), sorted(path for path in folder.iterdir() if path.is_dir())
    for speaker in random.Random(0).sample(speakers, len(speakers)):
        if corpus in _AGES and int(ages[speaker.name]) not in _AGES[corpus]:
            continue
        clips = sorted(speaker.rglob("*.opus"))
        random.Random(0).shuffle(clips)
        runs = field.joined(clips, 4) if corpus == "commands" else map(field.read, clips)
        for index, run in enumerate(islice(runs, _EACH)):
            samples, rate = change(run[: 8 * field.RATE], np.random.default_rng(0))
            audio = sv.Audio((samples / max(1, 1.1 * abs(samples).max())).astype(np.float32), rate)
            yield sv.Utterance(f"{speaker.name}-{index}", speaker.name, audio)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("field", type=Path)
    parser.add_argument("--system", default="general-2")
    parser.add_argument("--recordings", nargs="+", type=int, default=[0, 400], help="how many to calibrate on")
    parser.add_argument("--labels", action="store_true", help="tell the calibration who speaks")
    parser.add_argument("--only", nargs="+", default=[name + band for band in ("", "-8k") for name in CORPORA])
    arguments = parser.parse_args()
    specification = importlib.util.spec_from_file_location("field", arguments.field)
    specification.loader.exec_module(field := importlib.util.module_from_spec(specification))
    warnings.simplefilter("ignore", sv.SamevoiceWarning)
    system = sv.load(arguments.system)
    print(f"{'set, recordings':24}" + "".join(f"{column:>20}" for column in field.Figures._fields))
    for name in arguments.only:
        people, change = field.SETS[name][0](), field.SETS[name][1]
        data = list(islice(recordings(field, name), max(arguments.recordings))) if any(arguments.recordings) else []
        data = data if arguments.labels else [sv.Utterance(each.id, each.id, each.audio) for each in data]
        for count in sorted({min(count, len(data)) for count in arguments.recordings}):
            try:
                calibrated = system.calibrate(data[:count]) if count else system
            except sv.SamevoiceError as error:
                print(f"{name}, {count}: {error}")
            else:
                field.show(f"{name}, {count}", field.measure(people, change, calibrated))


if __name__ == "__main__":
    main()
