"""Features and embeddings of a data set, for use elsewhere."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np

from samevoice.arrays import Floats
from samevoice.errors import SamevoiceError
from samevoice.features import FrontEnd
from samevoice.io.datasets.dataset import DatasetSource, Utterance
from samevoice.pipeline.jobs.job import Job, attempt, shards
from samevoice.pipeline.model.recipe import Recipe, RecipeSource
from samevoice.pipeline.model.system_model import Parts
from samevoice.pipeline.options import JobOptions
from samevoice.pipeline.scorers import Scorer
from samevoice.pipeline.speech_reader import hear_one

_Convert = Callable[[list[Floats]], Floats | list[Floats]]
_FRAMES_AT_ONCE = 1 << 17


def extract_features(
    data: DatasetSource, recipe: RecipeSource, **options: Unpack[JobOptions]
) -> Iterator[tuple[str, Floats]]:
    """Yield each utterance's id and the (frames, dims) features of its speech, by a recipe's front end."""
    return _export(Recipe.load(recipe).front_end, list, np.concatenate, data, options, largest_shard=8)


def embeddings(parts: Parts, data: DatasetSource, options: JobOptions) -> Iterator[tuple[str, Floats]]:
    """Those of the first branch that has any. A very long recording gives the mean of its pieces'."""
    for scorer, _ in parts.branches:
        if scorer.embed([parts.background.means[:1]]) is not None:
            return _export(parts.front_end, partial(_embed, scorer), _mean, data, options)
    raise SamevoiceError(f"{parts.name}: a GMM-UBM system has no embeddings; use a recipe such as wideband-ivector")


def _embed(scorer: Scorer, pieces: list[Floats]) -> Floats:
    return np.asarray(scorer.embed(pieces))


def _mean(vectors: list[Floats]) -> Floats:
    return np.asarray(np.mean(vectors, axis=0))


def _export(
    front_end: FrontEnd,
    convert: _Convert,
    join: Callable[[list[Floats]], Floats],
    data: DatasetSource,
    options: JobOptions,
    largest_shard: int = 128,
) -> Iterator[tuple[str, Floats]]:
    with Job(options) as job:
        dataset = job.dataset(data)
        groups = shards(job.readable(dataset, front_end, dataset.name), largest_shard)
        task = partial(_export_shard, front_end, convert, job.cache, job.skip_bad)
        for group, outcomes in zip(groups, job.map(task, groups, f"Reading {dataset.name}"), strict=True):
            for utterance, outcome in zip(group, outcomes, strict=True):
                if isinstance(outcome, SamevoiceError):
                    job.leave_out(utterance.id, outcome)
                else:
                    yield utterance.id, join(outcome)


def _export_shard(
    front_end: FrontEnd, convert: _Convert, cache: Path | None, skip_bad: bool, utterances: Sequence[Utterance]
) -> list[list[Floats] | SamevoiceError]:
    """Pieces wait until there are enough of them to convert together."""
    waiting: list[tuple[list[Floats], Floats]] = []

    def flush() -> None:
        for (results, _), result in zip(waiting, convert([frames for _, frames in waiting]), strict=True):
            results.append(result)
        waiting.clear()

    def listen(utterance: Utterance) -> list[Floats]:
        results: list[Floats] = []
        for piece in hear_one(utterance.audio, front_end, cache):
            if sum(len(frames) for _, frames in waiting) >= _FRAMES_AT_ONCE:
                flush()
            waiting.append((results, piece.frames))
        return results

    outcomes = [attempt(listen, utterance, skip_bad) for utterance in utterances]
    if waiting:
        flush()
    return outcomes
