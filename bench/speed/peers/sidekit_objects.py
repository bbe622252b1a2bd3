"""Loads SIDEKIT 1.4, which predates NumPy 2, and puts arrays into its objects. All are float32, its fastest."""

import os
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cache
from types import ModuleType
from typing import Any
from unittest import mock

import numpy as np

from samevoice.arrays import Floats
from samevoice.gmm import Gmm
from speed.peers.numpy_mixtures import in_blocks


@cache
def load() -> ModuleType:
    # Two names that NumPy has dropped.
    np.int, np.lib.pad = int, np.pad  # noqa: NPY001
    os.environ["SIDEKIT"] = "libsvm=false"
    # Only its networks and its cosine scoring use torch.
    stand_ins = {name: mock.MagicMock() for name in ("torch", "sidekit.nnet") if name not in sys.modules}
    sys.modules.update(stand_ins)
    try:
        with warnings.catch_warnings(action="ignore"):
            import sidekit
    finally:
        for name in stand_ins:
            del sys.modules[name]
    sidekit.statserver.STAT_TYPE = sidekit.factor_analyser.STAT_TYPE = np.float32
    return sidekit


def narrow_determinants() -> AbstractContextManager[Any]:
    """Under NumPy 2, but not under the NumPy it was written for, a float64 determinant widens all its PLDA scores."""
    original = np.linalg.slogdet
    return mock.patch.object(np.linalg, "slogdet", lambda matrix: tuple(map(float, original(matrix))))


def mixture(model: Gmm) -> Any:
    result = load().Mixture()
    result.w, result.mu, result.invcov = model.weights.copy(), model.means.copy(), 1 / model.variances
    result.cov_var_ctl = model.variances
    result._compute_all()
    return result


def names(count: int) -> Any:
    return np.array([f"u{number:04}" for number in range(count)], object)


def stat_server(counts: Floats, sums: Floats) -> Any:
    server = load().StatServer()
    server.modelset = server.segset = names(len(sums))
    server.start = server.stop = np.full(len(sums), None)
    server.stat0, server.stat1 = counts, sums
    return server


def vector_server(vectors: Floats) -> Any:
    return stat_server(np.ones((len(vectors), 1), np.float32), vectors)


def all_trials(models: int, tests: int) -> Any:
    trials = load().Ndx()
    trials.modelset, trials.segset, trials.trialmask = names(models), names(tests), np.ones((models, tests), bool)
    return trials


def features_server(utterances: Sequence[Floats]) -> Any:
    """Serves from memory, so that no reading of files is timed."""
    server = load().FeaturesServer()
    stored = {
        name: (frames, np.ones(len(frames), bool))
        for name, frames in zip(names(len(utterances)), utterances, strict=True)
    }
    server.load = lambda name, channel=0: stored[name]
    return server


def aligner(model: Gmm, utterances: Sequence[Floats]) -> Callable[[], Any]:
    """A function that gives the utterances' statistics, which it gathers in blocks and then adds up."""
    ubm, split = mixture(model), [in_blocks(frames) for frames in utterances]
    pieces = [block for utterance in split for block in utterance]
    features, starts = features_server(pieces), np.cumsum([len(utterance) for utterance in split[:-1]], dtype=int)

    def align() -> Any:
        server = vector_server(np.empty((len(pieces), 0), np.float32))
        server.accumulate_stat(ubm=ubm, feature_server=features)
        return stat_server(
            *(np.stack([part.sum(axis=0) for part in np.split(rows, starts)]) for rows in (server.stat0, server.stat1))
        )

    return align
