"""Tells the voices within one recording apart: by a scorer's own vectors if they can, and else by the cepstra."""

from typing import cast

import numpy as np

from samevoice import detection
from samevoice.arrays import Doubles, Flags, Floats, Indices
from samevoice.features import Speech
from samevoice.pipeline.model.system_model import SystemModel
from samevoice.pipeline.scorers.embedding import EmbeddingScorer, VectorModels

_LOCAL_FRAMES = 100
"""Around each window, for its vector. More would blur the turns."""
_CLUSTERED_FRAMES = 10
_LINK_WIDTH = 0.04
"""Of the likeness, around 0, over which two windows come to be linked."""
_POOLING_OVERLAP, _POOLING_WIDTH = 0.45, 0.07
"""Windows whose links overlap by this cosine weigh half in each other's pool."""
_USUAL_BASELINE = 0.4
"""The cosine from which two windows are more likely one voice than two, where there is no cohort to measure it by."""


def likeness(model: SystemModel, rows: Floats) -> Floats:
    """The separator's rows -> (rows, rows): their cosines, less what the nearest strangers would reach."""
    assert model.separator
    embeddings, (branch,) = model.separator.embeddings(rows), model.branches
    cosines: Floats = embeddings.vectors @ embeddings.vectors.T
    if not branch.cohort:
        return cosines - np.float32(_USUAL_BASELINE)
    strangers = cast(VectorModels, branch.cohort_models(None)).score(embeddings)
    top = min(model.recipe.cohort.nearest, strangers.shape[1])
    strangers.partition(-top, axis=1)
    baselines = strangers[:, -top:].mean(axis=1) / 2
    return np.asarray(cosines - baselines - baselines[:, None])


def two_voices(scorer: EmbeddingScorer, rows: Floats) -> Flags:
    """Its rows, one for each window -> (windows,): part them in two. One person is parted too, by what varies most."""
    return detection.two_means(scorer.embeddings(_with_neighbors(scorer.window_frames, rows)).vectors)


def pooling_weights(model: SystemModel, rows: Floats, step: int) -> Floats:
    """-> (windows, windows) weights up to 1: how much each two sound like one person.

    A second of speech is too little to go by, so two windows are pooled if they resemble the same others.
    """
    links = _sigmoid(likeness(model, _with_neighbors(step, rows)) / _LINK_WIDTH)
    if not model.branches[0].cohort:  # The baseline is then a guess, and too many links would join everybody.
        return links
    links /= np.linalg.norm(links, axis=1, keepdims=True) + np.float32(1e-9)
    return _sigmoid((links @ links.T - _POOLING_OVERLAP) / _POOLING_WIDTH)


def _sigmoid(values: Floats | Doubles) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(values / 2), np.float32)


def _with_neighbors(step: int, rows: Floats) -> Floats:
    side = _LOCAL_FRAMES // step // 2
    return detection.window_sums(np.pad(rows, ((side, side), (0, 0))), 2 * side + 1)


def two_sources(model: SystemModel, speech: Speech) -> Flags:
    """As `two_voices`, by the cepstra, for each frame."""
    return detection.two_sources(speech.cepstra, _sounds(model, speech), _CLUSTERED_FRAMES)


def source_weights(model: SystemModel, speech: Speech, step: int) -> Floats:
    """As `pooling_weights`, by the cepstra."""
    return detection.similar_steps(speech.cepstra, _sounds(model, speech), step)


def _sounds(model: SystemModel, speech: Speech) -> Indices:
    return model.background.shortlist(speech.frames[:, : model.front_end.dims], 1)[:, 0]
