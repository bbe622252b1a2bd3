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
from samevoice import Recipe
from samevoice.backend import CohortLabels
from samevoice.features import extract_speech
from samevoice.pipeline.model import storage
from samevoice.pipeline.model.storage import BUNDLED, GENERAL, TELEPHONE, WIDEBAND
from samevoice.pipeline.model.system_model import SystemModel
from samevoice.pipeline.scorers.interface import Cohort

_WIDE = (scenes.as_recorded, scenes.one_room, scenes.one_background, scenes.other_voices)
_NARROW = (scenes.one_line, scenes.own_lines, scenes.one_codec)
_OTHERS = (scenes.some_on_lines, scenes.one_band, scenes.one_bystander, scenes.one_sound_first)
_EXAMPLE_SECONDS = 7
_BYSTANDERS = 60

Member = tuple[corpora.Speaker, list[np.ndarray]]
"""Of a cohort, with an entry for each branch."""


class Bundle(NamedTuple):
    examples: tuple[int, ...]
    """How many recordings of training speakers are drawn from each corpus, in the order of `corpora.HELD_OUT`."""
    members: tuple[int, ...]
    """How many of them join the cohort."""
    recorded: tuple
    """Their conditions."""
    scenes: tuple
    """Those of the calibration's scenes."""
    worst: float
    """For `trials.fit`. A network has learned what marks each corpus, which makes one that is left out of the cohort
    harder than a new one. The earlier systems never heard five of them."""


BUNDLES = {
    GENERAL: Bundle(
        (500, 1500, 400, 250, 250, 350),
        (400, 1200, 350, 200, 200, 300),
        (*_WIDE, *_NARROW, scenes.as_recorded, scenes.as_recorded, scenes.one_band, scenes.one_bystander),
        (*_WIDE, *_NARROW, *_OTHERS, scenes.one_announcement, *[scenes.as_recorded, scenes.one_line] * 2),
        0.04,
    ),
    TELEPHONE: Bundle(
        (100, 170, 20, 15, 15, 25),
        (90, 160, 15, 12, 12, 20),
        (*_NARROW, scenes.one_line, scenes.as_recorded),
        (*_NARROW, scenes.one_line, scenes.as_recorded, scenes.one_room, scenes.some_on_lines),
        0.06,
    ),
    WIDEBAND: Bundle(
        (100, 170, 20, 15, 15, 25),
        (80, 150, 15, 12, 12, 20),
        (scenes.as_recorded, scenes.as_recorded, scenes.one_room),
        (*_WIDE, scenes.as_recorded, scenes.as_recorded),
        0.04,
    ),
}


def draw_examples(
    bundle: Bundle, recipe: Recipe, speakers: list[corpora.Speaker], stage: scenes.Stage
) -> Iterator[scenes.Example]:
    """Training speakers of every corpus, each under conditions of their own."""
    for corpus, count in zip(corpora.HELD_OUT, bundle.examples, strict=True):
        own = [each for each in speakers if each.corpus == corpus and not each.is_held_out]
        for index in islice(cycle(stage.rng.permutation(len(own))), count):
            clips: list[np.ndarray] = []
            for path in stage.rng.permutation(own[index].clips):
                if sum(map(len, clips)) < _EXAMPLE_SECONDS * RATE:
                    clips.append(corpora.read(path, _EXAMPLE_SECONDS))
            conditions = bundle.recorded[stage.rng.integers(len(bundle.recorded))]
            blocks = conditions(stage)(np.concatenate(clips)).blocks(recipe.front_end.sample_rate)
            for piece in extract_speech(recipe.front_end, blocks):
                if len(piece.frames) >= 100:
                    yield scenes.Example(own[index], conditions, piece.frames)


def choose_members(bundle: Bundle, model: SystemModel, examples: list[scenes.Example]) -> Iterator[Member]:
    for corpus, count in zip(corpora.HELD_OUT, bundle.members, strict=True):
        own = (each for each in examples if each.speaker.corpus == corpus and each.conditions != scenes.one_bystander)
        for each in islice(own, count):
            yield each.speaker, [branch.scorer.cohort_entries([each.frames])[0] for branch in model.branches]


def with_cohort(model: SystemModel, members: list[Member], *without: str) -> SystemModel:
    members = [member for member in members if member[0].corpus not in without]
    labels = CohortLabels([f"{each.corpus} {each.name}" for each, _ in members])
    cohorts = (np.concatenate(rows) for rows in zip(*(own for _, own in members), strict=True))
    branches = tuple(
        dataclasses.replace(branch, cohort=Cohort(rows, np.ones(len(members), np.int64), labels))
        for branch, rows in zip(model.branches, cohorts, strict=True)
    )
    speakers = {**model.speakers, "cohort": tuple(sorted(set(labels.speakers)))}
    return dataclasses.replace(model, branches=branches, speakers=speakers)


def score_as_known_and_unknown(
    model: SystemModel, members: list[Member], accumulated: list[trials.Accumulated], *without: str
) -> trials.Trials:
    """Each scene is scored with its own corpus in the cohort, and again without, as a user's audio is."""
    runs = []
    for corpus in (each for each in corpora.HELD_OUT if each not in without):
        own = [scene for scene in accumulated if scene.group[0] == corpus]
        runs += [trials.score(with_cohort(model, members, *barred), own) for barred in (without, (*without, corpus))]
    return trials.Trials.join(runs)


def earlier_system(name: str) -> SystemModel:
    model = storage.load_bundled(name)
    front_end = msgspec.structs.replace(model.front_end, vad="both")
    return dataclasses.replace(
        model,
        recipe=msgspec.structs.replace(model.recipe, front_end=front_end, transform="none"),
        branches=tuple(dataclasses.replace(branch, front_end=front_end) for branch in model.branches),
        advice=f"enroll again, for {GENERAL}, which accepts more true speakers",
    )


def build(
    name: str, speakers: list[corpora.Speaker], voices: list[scenes.Voice], stage: scenes.Stage, work: Path
) -> SystemModel:
    bundle, recipe = BUNDLES[name], general.RECIPE if name == GENERAL else earlier_system(name).recipe
    examples = list(draw_examples(bundle, recipe, speakers, stage))
    model = general.assemble(work / "embedder.npz", examples, speakers) if name == GENERAL else earlier_system(name)
    members = list(choose_members(bundle, model, examples))
    say(f"{name}: a cohort of {len(members)}")
    unknown = {corpus: with_cohort(model, members, corpus) for corpus in corpora.HELD_OUT}
    model = with_cohort(model, members)

    drawn = (scene for conditions in bundle.scenes for scene in scenes.draw(voices, conditions, stage))
    accumulated = list(filter(None, (trials.accumulate(model, scene) for scene in drawn)))
    key, call_key = (model.scoring_options({}, two_speaker).key for two_speaker in (False, True))
    for corpus, without in unknown.items():
        calibration = trials.fit(score_as_known_and_unknown(model, members, accumulated, corpus), bundle.worst)
        without = dataclasses.replace(without, calibrations={key: calibration})
        storage.save_system(without, work / f"{name}-without-{corpus}.system")
    model = model.knowing("development", (f"{each.corpus} {each.name}" for each in speakers if each.is_held_out))
    calibration = trials.fit(score_as_known_and_unknown(model, members, accumulated), bundle.worst)
    # A call's score is that of its better side.
    return dataclasses.replace(model, calibrations={key: calibration, call_key: calibration.for_best_of(2)})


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
