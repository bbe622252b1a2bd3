"""Rebuild the bundled systems.

    python bench/build_bundled.py LibriSpeech [-o FOLDER] [--only telephone-1]

A calibration needs speakers that the scorer has never heard. So each subset with several chapters for each
speaker is held out in turn, and the scores of those trials calibrate the system that is trained on everything.
See docs/model-card.md.
"""

import argparse
import dataclasses
import sys
import time
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bundling import scenes
from samevoice import Dataset, Recipe, SamevoiceError, SamevoiceWarning
from samevoice.arrays import Flags
from samevoice.backend import Calibration
from samevoice.pipeline import augmentation, batch, storage, training
from samevoice.pipeline.job import Job
from samevoice.pipeline.panel import Scored
from samevoice.pipeline.parts import Parts

COHORT_SUBSET = "train-clean-100"
HELD_OUT_SUBSETS = ("dev-other", "test-other")
SUBSETS = (COHORT_SUBSET, "train-clean-5", *HELD_OUT_SUBSETS)
"""Never dev-clean, on which the systems are measured."""


class Bundle(NamedTuple):
    recipe: str
    conditions: tuple[scenes.Conditions, ...]
    """Every held-out speaker is recorded once for each entry."""


BUNDLES = {
    "telephone-1": Bundle("telephone", (scenes.own_lines,) * 3),
    "wideband-1": Bundle("wideband", (scenes.as_recorded, scenes.own_rooms, scenes.one_room)),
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
    for held_out, parts in fit_each(Recipe.load(bundle.recipe), subsets, job):
        say(f"{name}: trained on {f'all but {held_out}' if held_out else 'everything'}")
        if held_out is None:
            break
        voices, rng = scenes.read_voices(subsets[held_out]), np.random.default_rng(SUBSETS.index(held_out))
        for two_speaker in (False, True):
            for conditions in bundle.conditions:
                drawn = scenes.draw(voices, conditions, two_speaker, rng)
                outcomes[two_speaker] += [score(parts, scene, two_speaker, job) for scene in drawn]
    calibrations = {parts.method({}, two_speaker).task: calibrate(own) for two_speaker, own in outcomes.items()}
    # LibriSpeech's speakers are bare numbers, which would be taken for those of any other corpus.
    speakers = {role: tuple(f"LibriSpeech {each}" for each in own) for role, own in parts.speakers.items()}
    return dataclasses.replace(parts, calibrations=calibrations, speakers=speakers)


def fit_each(recipe: Recipe, subsets: Mapping[str, Dataset], job: Job) -> Iterator[tuple[str | None, Parts]]:
    """Yield a system without each held-out subset, then one with all. The features are extracted once."""
    everything = Dataset({each.id: each for subset in subsets.values() for each in subset}.values(), "LibriSpeech")
    corpus = training.extract(recipe, "training", augmentation.choose(everything, recipe.augment.most_recordings), job)
    members = [own[0] for own in subsets[COHORT_SUBSET].by_speaker().values()][: recipe.cohort.size]
    cohort = training.extract(recipe, "cohort", Dataset(members), job)
    for held_out in (*HELD_OUT_SUBSETS, None):
        barred = subsets[held_out].by_speaker() if held_out else {}
        rest = corpus.derive(lambda utterance, barred=barred: utterance.speaker not in barred)
        yield held_out, training.fit(recipe, {"training": rest, "cohort": cohort})


def score(parts: Parts, scene: scenes.Scene, two_speaker: bool, job: Job) -> Outcome:
    work = batch.Plan(scene.trials, [[each] for each in scene.enrollments], scene.tests)
    outcomes = list(batch.run(parts, parts.method({}, two_speaker), work, job))
    rows = np.concatenate([each.rows for each in outcomes])
    return Scored.join([each.scored for each in outcomes]), work.same_speaker()[rows]


def calibrate(outcomes: Iterable[Outcome]) -> Calibration:
    runs, labels = zip(*outcomes, strict=True)
    scored = Scored.join(runs)
    return Calibration.train(scored.terms, np.concatenate(labels), scored.seconds)


def say(message: str) -> None:
    print(time.strftime("%H:%M:%S"), message, file=sys.stderr, flush=True)


if __name__ == "__main__":
    main()
