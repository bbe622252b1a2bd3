"""Rebuild the bundled systems.

    python bench/build_bundled.py LibriSpeech [-o FOLDER] [--only telephone-1]

A calibration needs speakers that the scorer has never heard. So the speakers of each subset but the cohort's are
held out in turn, and the scores of their trials calibrate the system that is trained on everything.
See docs/model-card.md.
"""

import argparse
import dataclasses
import math
import sys
import time
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bundling import scenes, slowing
from samevoice import Dataset, Recipe, SamevoiceError, SamevoiceWarning
from samevoice.arrays import Flags
from samevoice.backend import Calibration
from samevoice.pipeline.batch import score as batch
from samevoice.pipeline.batch.plan import Plan
from samevoice.pipeline.jobs.job import Job
from samevoice.pipeline.model import storage
from samevoice.pipeline.model.system_model import Parts
from samevoice.pipeline.scoring.candidates import Scored
from samevoice.pipeline.training import augmentation
from samevoice.pipeline.training import train as training

COHORT_SUBSET = "train-clean-100"
HELD_OUT_SUBSETS = ("dev-other", "test-other", "train-clean-5")
SUBSETS = (COHORT_SUBSET, *HELD_OUT_SUBSETS)
"""Never dev-clean, on which the systems are measured."""
SLOWED_RECORDINGS = 600


class Bundle(NamedTuple):
    recipe: str
    alone: Mapping[scenes.Conditions, float]
    """How many times every held-out speaker is recorded so. A fraction keeps that share of one round's trials."""
    in_pairs: Mapping[scenes.Conditions, float]
    """The same, in conversation."""


BUNDLES = {
    "telephone-1": Bundle(
        "telephone",
        {scenes.own_lines: 3, scenes.some_on_lines: 1, scenes.as_recorded: 1, scenes.one_room: 1 / 4},
        {scenes.own_lines: 2, scenes.some_on_lines: 1, scenes.one_room: 1 / 6},
    ),
    "wideband-1": Bundle(
        "wideband",
        {scenes.as_recorded: 4, scenes.one_room: 2, scenes.own_rooms: 1},
        {scenes.as_recorded: 2, scenes.one_room: 1},
    ),
}

Outcome = tuple[Scored, Flags]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("librispeech", type=Path, help=f"a folder with {', '.join(SUBSETS)}")
    parser.add_argument("-o", "--output", type=Path, default=Path(__file__).parents[1] / "python/samevoice/systems")
    parser.add_argument("--only", choices=BUNDLES)
    arguments = parser.parse_args()
    # The cohort's speakers train too, and a few excerpts fall in a pause.
    warnings.simplefilter("ignore", SamevoiceWarning)
    try:
        subsets = {name: Dataset.read(arguments.librispeech / name) for name in SUBSETS}
        arguments.output.mkdir(parents=True, exist_ok=True)
        for name in [arguments.only] if arguments.only else BUNDLES:
            with Job({"skip_bad": True}) as job:
                parts = build(name, subsets, job)
            storage.save_system(parts, path := arguments.output / f"{name}.system")
            path.chmod(0o644)  # Every user of an installation must be able to read it.
            say(f"wrote {path}: {path.stat().st_size / 1e6:.1f} MB")
    except SamevoiceError as error:
        parser.error(str(error))


def build(name: str, subsets: Mapping[str, Dataset], job: Job) -> Parts:
    bundle, outcomes = BUNDLES[name], defaultdict(list)
    everything = Dataset({each.id: each for subset in subsets.values() for each in subset}.values(), "LibriSpeech")
    for held_out, parts in fit_each(Recipe.load(bundle.recipe), everything, subsets, job):
        say(f"{name}: trained on {f'all but {held_out}' if held_out else 'everything'}")
        if held_out is None:
            break
        unheard, rng = subsets[held_out].by_speaker(), np.random.default_rng(SUBSETS.index(held_out))
        voices = scenes.read_voices(each for each in everything if each.speaker in unheard)
        for two_speaker, kinds in ((False, bundle.alone), (True, bundle.in_pairs)):
            for conditions, rounds in kinds.items():
                kept = slice(None, None, math.ceil(1 / rounds))
                for _ in range(math.ceil(rounds)):
                    for scene in scenes.draw(voices, conditions, two_speaker, rng):
                        scored, is_target = score(parts, scene, two_speaker, job)
                        outcomes[two_speaker].append((scored.pick(kept), is_target[kept]))
    calibrations = {parts.method({}, two_speaker).task: calibrate(own) for two_speaker, own in outcomes.items()}
    # LibriSpeech's speakers are bare numbers, which would be taken for those of any other corpus.
    speakers = {role: tuple(f"LibriSpeech {each}" for each in own) for role, own in parts.speakers.items()}
    parts = dataclasses.replace(parts, calibrations=calibrations, speakers=speakers)
    if parts.recipe.transform == "auto":
        slow = slowing.learn(
            parts.front_end, augmentation.choose(everything, SLOWED_RECORDINGS), np.random.default_rng(0)
        )
        parts = dataclasses.replace(parts, transforms={"slow": slow})
    return parts


def fit_each(
    recipe: Recipe, everything: Dataset, subsets: Mapping[str, Dataset], job: Job
) -> Iterator[tuple[str | None, Parts]]:
    """Yield a system without each held-out subset, then one with all. The features are extracted once."""
    corpus = training.extract(recipe, "training", augmentation.choose(everything, recipe.augment.most_recordings), job)
    members = [own[0] for own in subsets[COHORT_SUBSET].by_speaker().values()][: recipe.cohort.size]
    cohort = training.extract(recipe, "cohort", Dataset(members), job)
    for held_out in (*HELD_OUT_SUBSETS, None):
        barred = subsets[held_out].by_speaker() if held_out else {}
        rest = [
            each.derive(lambda utterance, barred=barred: utterance.speaker not in barred) for each in (corpus, cohort)
        ]
        yield held_out, training.fit(recipe, {"training": rest[0], "cohort": rest[1]})


def score(parts: Parts, scene: scenes.Scene, two_speaker: bool, job: Job) -> Outcome:
    work = Plan(scene.trials, [[each] for each in scene.enrollments], scene.tests)
    outcomes = list(batch.run(parts, parts.method({}, two_speaker), work, job))
    rows = np.concatenate([each.rows for each in outcomes])
    return Scored.join([each.scored for each in outcomes]), work.same_speaker()[rows]


def calibrate(outcomes: Iterable[Outcome]) -> Calibration:
    runs, labels = zip(*outcomes, strict=True)
    scored = Scored.join(runs)
    return Calibration.train(scored.terms, np.concatenate(labels), scored.seconds, scored.qualities)


def say(message: str) -> None:
    print(time.strftime("%H:%M:%S"), message, file=sys.stderr, flush=True)


if __name__ == "__main__":
    main()
