"""Features and embeddings of a data set, for use elsewhere."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from samevoice.arrays import Floats
from samevoice.errors import SamevoiceError
from samevoice.features.front_end import FrontEnds
from samevoice.io.datasets.dataset import DatasetSource, Utterance
from samevoice.pipeline.jobs.job import Job
from samevoice.pipeline.model.recipe import Recipe, RecipeSource
from samevoice.pipeline.model.system_model import SystemModel
from samevoice.pipeline.options import JobOptions
from samevoice.pipeline.scorers.embedding import EmbeddingScorer
from samevoice.pipeline.speech_reader import read_single_speaker

_Shard = Sequence[tuple[tuple[Utterance], Floats]]


def extract_features(
    data: DatasetSource, recipe: RecipeSource, **options: Unpack[JobOptions]
) -> Iterator[tuple[str, Floats]]:
    """Yield each utterance's id and the (frames, dims) features of its speech, by a recipe's front end."""
    return _export(Recipe.load(recipe).front_ends(), np.asarray, _features, data, options, largest_shard=8)


def embeddings(model: SystemModel, data: DatasetSource, options: JobOptions) -> Iterator[tuple[str, Floats]]:
    """Those of the first branch that has any."""
    for branch in model.branches:
        if isinstance(scorer := branch.scorer, EmbeddingScorer):
            convert = partial(_statistics, scorer, model.front_ends.columns(branch.front_end))
            return _export(model.front_ends, convert, partial(_embeddings, scorer), data, options)
    raise SamevoiceError(f"{model.name}: a GMM-UBM system has no embeddings; use a recipe such as wideband-ivector")


def _export(
    front_ends: FrontEnds,
    convert: Callable[[Floats], Floats],
    finish: Callable[[_Shard], list[tuple[str, Floats]]],
    data: DatasetSource,
    options: JobOptions,
    **sizes: Any,
) -> Iterator[tuple[str, Floats]]:
    with Job(options) as job:
        dataset = job.dataset(data)
        items = [(utterance,) for utterance in job.readable(dataset, front_ends.first, dataset.name)]
        read = partial(_read, front_ends, convert, job.cache)
        for shard in job.map_utterances(read, items, f"Reading {dataset.name}", finish, **sizes):
            yield from shard


def _read(
    front_ends: FrontEnds, convert: Callable[[Floats], Floats], cache: Path | None, utterance: Utterance
) -> Floats:
    return np.concatenate([convert(piece.frames) for piece in read_single_speaker(utterance.audio, front_ends, cache)])


def _features(shard: _Shard) -> list[tuple[str, Floats]]:
    return [(utterance.id, frames) for (utterance,), frames in shard]


def _statistics(scorer: EmbeddingScorer, columns: slice, frames: Floats) -> Floats:
    return scorer.accumulate(frames[:, columns], len(frames), [])


def _embeddings(scorer: EmbeddingScorer, shard: _Shard) -> list[tuple[str, Floats]]:
    vectors = scorer.embeddings(np.array([rows.sum(axis=0) for _, rows in shard])).vectors
    return [(utterance.id, vector) for ((utterance,), _), vector in zip(shard, vectors, strict=True)]
