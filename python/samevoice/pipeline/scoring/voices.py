"""Tells the voices within one recording apart: by a scorer's own vectors if they can, and else by the cepstra."""

import numpy as np

from samevoice import detection
from samevoice.arrays import Flags, Floats, Indices
from samevoice.features import Speech
from samevoice.pipeline.model.system_model import SystemModel
from samevoice.pipeline.scorers.embedding import EmbeddingScorer

_LOCAL_FRAMES = 100
"""Around each window, for its vector. More would blur the turns."""
_CLUSTERED_FRAMES = 10
_POOLING_COSINE, _POOLING_WIDTH = 0.5, 0.05
"""Windows whose vectors are this alike weigh half in each other's pool."""


def local_vectors(scorer: EmbeddingScorer, rows: Floats) -> Floats:
    """The scorer's rows, one for each window -> (windows, size) vectors of the speech around each."""
    side = _LOCAL_FRAMES // scorer.window_frames // 2
    return scorer.embeddings(detection.window_sums(np.pad(rows, ((side, side), (0, 0))), 2 * side + 1)).vectors


def two_voices(scorer: EmbeddingScorer, rows: Floats) -> Flags:
    """-> (windows,): part them in two. One person alone is parted too, by whatever varies most."""
    return detection.two_means(local_vectors(scorer, rows))


def pooling_weights(scorer: EmbeddingScorer, rows: Floats) -> Floats:
    """-> (windows, windows) weights up to 1: how much each two sound like one person."""
    vectors = local_vectors(scorer, rows)
    return np.asarray(0.5 + 0.5 * np.tanh((vectors @ vectors.T - _POOLING_COSINE) / (2 * _POOLING_WIDTH)), np.float32)


def two_sources(model: SystemModel, speech: Speech) -> Flags:
    """As `two_voices`, by the cepstra, for each frame."""
    return detection.two_sources(speech.cepstra, _sounds(model, speech), _CLUSTERED_FRAMES)


def source_weights(model: SystemModel, speech: Speech, step: int) -> Floats:
    """As `pooling_weights`, by the cepstra."""
    return detection.similar_steps(speech.cepstra, _sounds(model, speech), step)


def _sounds(model: SystemModel, speech: Speech) -> Indices:
    return model.background.shortlist(speech.frames[:, : model.front_end.dims], 1)[:, 0]
