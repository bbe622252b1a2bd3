"""fMLLR for a network, which hears detail in the spectrum that a few passes of diagonal Gaussians do not move."""

from collections import defaultdict
from collections.abc import Container

import numpy as np

from samevoice import fmllr, gmm
from samevoice.arrays import Floats
from samevoice.features import fbank
from samevoice.pipeline.jobs.feature_store import FeatureStore
from samevoice.pipeline.model.system_model import SystemModel

_ROUNDS, _ITERATIONS = 2, 4
_WARPS = np.exp(0.01 * np.arange(-16, 17))
_JUDGED_SPEAKERS, _JUDGED_FRAMES, _FITTED_FRAMES = 20, 1000, 100_000


def estimate(model: SystemModel, speech: FeatureStore, normal: FeatureStore) -> fmllr.Transform:
    """From `speech` to `normal`, through a space in which diagonal Gaussians fit the normal speech well."""
    into = model.default_reference_transform
    for _ in range(_ROUNDS):
        frames = normal.derive(step=-(-normal.num_frames // _FITTED_FRAMES), change=into)
        mixture = gmm.train(frames, model.background.num_components, iterations=_ITERATIONS)
        into = into.then(fmllr.estimate(mixture, frames))
    warp, back = _best_warp(model, speech, normal), into.inverse()
    start = warp and back.then(warp).then(into)
    return into.then(fmllr.estimate(mixture, speech.derive(change=into), start=start)).then(back)


def _best_warp(model: SystemModel, speech: FeatureStore, normal: FeatureStore) -> fmllr.Transform | None:
    """The scaling of all frequencies that makes those who speak in both sets sound most like themselves, if any do.

    fMLLR finds only the nearest optimum, and the harmonics make many.
    """
    scorer, front_end, dims = model.separator, model.front_end, model.front_end.dims
    both = sorted({each.speaker for each in speech.utterances} & {each.speaker for each in normal.utterances})
    if not (scorer and both and dims == front_end.num_ceps == front_end.num_filters):
        return None
    changed, usual = (_by_speaker(store, both[:_JUDGED_SPEAKERS]) for store in (speech, normal))
    own, to_bands = scorer.embed(usual), fbank.from_cepstra(np.eye(dims, dtype=np.float32))
    warps = [to_bands @ fbank.warping(front_end.mfcc.corners_hz[1:-1], each) @ to_bands.T for each in _WARPS]
    best = max(warps, key=lambda warp: np.vdot(own, scorer.embed([frames @ warp for frames in changed])))
    return fmllr.Transform(np.column_stack([best.T, np.zeros(dims)]))


def _by_speaker(store: FeatureStore, speakers: Container[str]) -> list[Floats]:
    kept, pieces = store.derive(lambda utterance: utterance.speaker in speakers), defaultdict[str, list[Floats]](list)
    for utterance, frames in zip(kept.utterances, kept.map(_beginnings), strict=True):
        if sum(map(len, pieces[utterance.speaker])) < _JUDGED_FRAMES:
            pieces[utterance.speaker].append(frames)
    return [np.concatenate(pieces[speaker]) for speaker in sorted(pieces)]


def _beginnings(pieces: list[Floats]) -> list[Floats]:
    return [frames[:_JUDGED_FRAMES].copy() for frames in pieces]
