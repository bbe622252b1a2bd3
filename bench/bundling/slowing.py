"""A transform from slow speech to normal speech, and the cue by which such speech is recognized.

fMLLR has only the slow speech to go by. A simulation also has the original of every frame, and that gives a much
more exact map.
"""

from collections.abc import Iterable

import numpy as np

from bundling import scenes
from experiments.corpus import RATE
from samevoice import Utterance, augment, fmllr
from samevoice.arrays import Doubles, Floats
from samevoice.backend.calibration import logistic_regression
from samevoice.features import FrontEnd, Speech, extract_speech
from samevoice.pipeline.model.system_model import Adaptation
from samevoice.pipeline.scoring.transform_selection import dynamics

_STRETCH = (1.4, 2.2)
_LOWERING = (0.02, 0.1)
"""Of every frequency. It stands in for the changed spectrum of slow speech."""
_PIECE_SECONDS = 4
_CUE_RIDGE = 10
_CAUTION = 1.25
"""In log odds. Most speech is not slow."""


def learn(front_end: FrontEnd, utterances: Iterable[Utterance], rng: np.random.Generator) -> Adaptation:
    def hear(samples: Floats) -> Speech | None:
        return next(extract_speech(front_end, [samples]), None)

    pairs, examples, is_slow = [], [], []
    for utterance in utterances:
        whole = np.concatenate(list(utterance.audio.blocks(RATE)))
        for piece in np.array_split(whole, max(len(whole) // (_PIECE_SECONDS * RATE), 1)):
            slowed = augment.speed(augment.tempo(piece, RATE, 1 / rng.uniform(*_STRETCH)), 1 - rng.uniform(*_LOWERING))
            # An echo blurs speech much as slowing does, so the cue has to meet both.
            heard = [hear(each) for side in (piece, slowed) for each in (side, scenes.one_room(rng)(side).samples)]
            if all(heard):
                pairs.append(_align(front_end, heard[2], heard[0], len(slowed) / len(piece)))
                examples += [dynamics(speech.frames) for speech in heard]
                is_slow += [False, False, True, True]
    cue = logistic_regression(np.array(examples), np.array(is_slow), _CUE_RIDGE)
    cue[-1] -= _CAUTION
    transform = _closest_map(*(np.concatenate(side, dtype=np.float64) for side in zip(*pairs, strict=True)))
    return Adaptation(transform, fmllr.Transform.identity(front_end.dims), cue=cue)


def _align(front_end: FrontEnd, slow: Speech, normal: Speech, stretch: float) -> tuple[Floats, Floats]:
    """Frames of the slow speech, and the frames that they came from."""
    middle = front_end.frame_ms / front_end.shift_ms / 2
    wanted = np.rint((normal.positions + middle) * stretch - middle)
    _, normal_rows, slow_rows = np.intersect1d(wanted, slow.positions, return_indices=True)
    return slow.frames[slow_rows], normal.frames[normal_rows]


def _closest_map(slow: Doubles, normal: Doubles) -> fmllr.Transform:
    """Among the maps that give the normal speech's covariance, which least squares would shrink."""
    dims, covariance = slow.shape[1], np.cov(slow.T, normal.T)
    whiten = np.linalg.inv(np.linalg.cholesky(covariance[:dims, :dims]))
    color = np.linalg.cholesky(covariance[dims:, dims:])
    left, _, right = np.linalg.svd(np.linalg.solve(color, covariance[dims:, :dims]) @ whiten.T)
    matrix = color @ left @ right @ whiten
    return fmllr.Transform(np.column_stack([matrix, normal.mean(axis=0) - matrix @ slow.mean(axis=0)]))
