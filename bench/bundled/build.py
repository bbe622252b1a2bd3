"""Builds the bundled systems: `general-2` from the trained network, and a cohort and calibrations for all three.

python -m bundled.build SPEECH NOISE WORK [--only NAME...]

`telephone-1` and `wideband-1` keep their scorers, since people's voiceprints depend on them. WORK gets a copy of each
system with each corpus left out of its cohort and calibration. docs/model-card.md has the method.
"""

import argparse
import dataclasses
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from bundled import corpora, general, scenes, sounds, trials
from bundled.corpora import RATE
from samevoice import Audio
from samevoice.backend import CohortLabels
from samevoice.features import extract_speech
from samevoice.pipeline.model import storage
from samevoice.pipeline.model.storage import BUNDLED, GENERAL, TELEPHONE, WIDEBAND
from samevoice.pipeline.model.system_model import SystemModel
from samevoice.pipeline.scorers.interface import Cohort

_WIDE = (scenes.as_recorded, scenes.one_room, scenes.one_background, scenes.other_voices)
_NARROW = (scenes.one_line, scenes.own_lines, scenes.one_codec)
_OTHERS = (scenes.some_on_lines, scenes.one_band, scenes.one_bystander, scenes.one_sound_first)
_COHORT_SHARES = {
    "CommonVoice": 3,
    "LibriSpeech": 2,
    "SpeechCommands": 1.5,
    "CREMA-D": 1,
    "AN4": 1,
    "speechocean762": 1.5,
}
_COHORT_SECONDS = 7
_BYSTANDERS = 60


class Bundle(NamedTuple):
    cohort_size: int
    cohort: tuple
    alone: tuple
    """The conditions of the calibration's scenes."""
    calls: tuple
    covered: float
    """See `trials.fit`."""


BUNDLES = {
    GENERAL: Bundle(
        3000,
        (*_WIDE, *_NARROW, scenes.as_recorded, scenes.as_recorded, scenes.one_line, scenes.one_band),
        (*_WIDE, *_NARROW, *_OTHERS, scenes.one_announcement, *[scenes.as_recorded, scenes.one_line] * 2),
        (scenes.as_recorded, scenes.one_line, scenes.own_lines, scenes.one_room),
        0.85,
    ),
    TELEPHONE: Bundle(
        330,
        (*_NARROW, scenes.one_line, scenes.as_recorded),
        (*_NARROW, scenes.one_line, scenes.as_recorded, scenes.one_room, scenes.some_on_lines),
        (scenes.one_line, scenes.own_lines),
        0.85,
    ),
    WIDEBAND: Bundle(
        300,
        (scenes.as_recorded, scenes.as_recorded, scenes.one_room),
        (*_WIDE, scenes.as_recorded, scenes.as_recorded),
        (scenes.as_recorded, scenes.one_room),
        0.85,
    ),
}


def impostors(
    bundle: Bundle, speakers: list[corpora.Speaker], stage: scenes.Stage
) -> Iterator[tuple[corpora.Speaker, Audio]]:
    """Training speakers of every corpus, each under conditions of their own."""
    for corpus, share in _COHORT_SHARES.items():
        own = [each for each in speakers if each.corpus == corpus and not each.is_held_out]
        count = round(bundle.cohort_size * share / sum(_COHORT_SHARES.values()))
        for index in islice(cycle(stage.rng.permutation(len(own))), count):
            clips: list[np.ndarray] = []
            for path in stage.rng.permutation(own[index].clips):
                if sum(map(len, clips)) < _COHORT_SECONDS * RATE:
                    clips.append(corpora.read(path, _COHORT_SECONDS))
            yield own[index], bundle.cohort[stage.rng.integers(len(bundle.cohort))](stage)(np.concatenate(clips))


def with_cohort(model: SystemModel, members: list[tuple[corpora.Speaker, list[np.ndarray]]]) -> SystemModel:
    """Each member comes with an entry for each branch."""
    labels, lengths = (
        CohortLabels([f"{each.corpus} {each.name}" for each, _ in members]),
        np.ones(len(members), np.int64),
    )
    branches = tuple(
        dataclasses.replace(branch, cohort=Cohort(np.concatenate([own[index] for _, own in members]), lengths, labels))
        for index, branch in enumerate(model.branches)
    )
    cohort = tuple(sorted(set(labels.speakers)))
    return dataclasses.replace(model, branches=branches, speakers={**model.speakers, "cohort": cohort})


def earlier_system(name: str) -> SystemModel:
    model = storage.load_bundled(name)
    front_end = msgspec.structs.replace(model.front_end, vad="both")
    return dataclasses.replace(
        model,
        recipe=msgspec.structs.replace(model.recipe, front_end=front_end, transform="none"),
        branches=tuple(dataclasses.replace(branch, front_end=front_end) for branch in model.branches),
        advice=f"enroll again, for {GENERAL}, which makes far fewer errors",
    )


def build(
    name: str, speakers: list[corpora.Speaker], voices: list[scenes.Voice], stage: scenes.Stage, work: Path
) -> SystemModel:
    bundle = BUNDLES[name]
    front_ends = (general.RECIPE if name == GENERAL else earlier_system(name).recipe).front_ends()
    speech = [
        (speaker, piece.frames)
        for speaker, audio in impostors(bundle, speakers, stage)
        if audio.rate >= 2 * front_ends.first.high_hz or front_ends.first.any_band
        for piece in extract_speech(front_ends, audio.blocks(front_ends.first.sample_rate))
        if len(piece.frames) >= 100
    ]
    model = general.assemble(work / "embedder.npz", speech, speakers) if name == GENERAL else earlier_system(name)
    members = [
        (each, [branch.scorer.cohort_entries([frames])[0] for branch in model.branches]) for each, frames in speech
    ]
    model = with_cohort(model, members)
    say(f"{name}: a cohort of {len(members)}")

    calibrations = {}
    for calls, kinds in ((True, bundle.calls), (False, bundle.alone)):
        drawn = (scene for conditions in kinds for scene in scenes.draw(voices, conditions, stage, calls))
        accumulated = list(filter(None, (trials.accumulate(model, scene, calls) for scene in drawn)))
        scored, key = trials.score(model, accumulated, calls), model.scoring_options({}, calls).key
        calibrations[key] = trials.fit(scored, bundle.covered)
        say(f"{name}: calibrated on {len(scored.is_target):,} trials{' of two speakers' * calls}")

    for corpus in corpora.HELD_OUT:
        without = with_cohort(model, [member for member in members if member[0].corpus != corpus])
        scored = trials.score(without, (scene for scene in accumulated if scene.group[0] != corpus), False)
        without = dataclasses.replace(without, calibrations={key: trials.fit(scored, bundle.covered)})
        storage.save_system(without, work / f"{name}-without-{corpus}.system")
    held_out = (f"{each.corpus} {each.name}" for each in speakers if each.is_held_out)
    return dataclasses.replace(model.knowing("development", held_out), calibrations=calibrations)


def say(message: str) -> None:
    print(time.strftime("%H:%M:%S"), message, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("speech", type=Path, help="the corpora, as bundled.corpora describes")
    parser.add_argument("noise", type=Path, help="ESC-10, with a folder for each class")
    parser.add_argument("work", type=Path, help="the folder in which the network was trained")
    parser.add_argument("--only", nargs="+", choices=BUNDLED, default=BUNDLED)
    arguments = parser.parse_args()
    speakers = corpora.speakers(arguments.speech)
    voices = [scenes.read_voice(each) for each in speakers if each.is_held_out]
    readers = [each for each in speakers if each.corpus == "LibriSpeech" and len(each.clips) == 1][:_BYSTANDERS]
    props = sounds.recorded(arguments.noise), [corpora.read(each.clips[0]) for each in readers]
    for name in arguments.only:
        model = build(name, speakers, voices, scenes.Stage(*props, np.random.default_rng(0)), arguments.work)
        storage.save_system(model, path := storage.BUNDLED_FOLDER / f"{name}.system")
        path.chmod(0o644)  # Every user of an installation must be able to read it.
        say(f"wrote {path.name}: {path.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
