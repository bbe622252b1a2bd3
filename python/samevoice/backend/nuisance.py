"""Takes out of supervectors what varies between one speaker's recordings.

That covariance is far too large to estimate whole, so it is modelled in two parts. Within each Gaussian it is a
full matrix, which is whitened. Across Gaussians it is a few strong directions, which are projected out (nuisance
attribute projection, NAP).
"""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from samevoice.arrays import Arrays, Doubles, Floats, as_array
from samevoice.backend import quantization
from samevoice.backend.quantization import STEP_BYTES, Quantized

_REPEATS_FOR_EACH_DIRECTION = 10
_SPARE_DIRECTIONS = 20
_POWER_ITERATIONS = 3


class NuisanceFilter:
    """Its parameters are held in eight bits from the start, so a saved copy gives the same results."""

    def __init__(self, whiteners: Quantized, directions: Quantized) -> None:
        """(components, dims, dims) and (rank, components · dims), both quantized."""
        self._whiteners, self._directions = whiteners, directions

    @classmethod
    def train(
        cls,
        supervectors: Floats,
        speakers: Sequence[Hashable],
        sources: Sequence[Hashable],
        *,
        rank: int,
        channel_weight: float = 1,
        speaker_emphasis: float = 0,
        seed: int = 0,
    ) -> Self:
        """Learn from (recordings, components, dims), which are overwritten, as they may fill much of the memory.

        Args:
            sources: recordings with the same label are copies of one source, through different channels.
            rank: of the nuisance. Little data gives less, and none if no speaker repeats.
            channel_weight: a factor on the differences between such copies.
            speaker_emphasis: each whitened direction is scaled by its variance between speakers, to this power.
        """
        by_speaker = _groups(speakers)
        repeats, between = len(supervectors) - len(by_speaker), np.zeros(())
        for rows in by_speaker if repeats else ():
            mean = supervectors[rows].mean(axis=0)
            supervectors[rows] -= mean
            between = between + mean[:, :, None] * (mean / len(by_speaker))[:, None]
        for rows in _groups(sources) if channel_weight != 1 else ():
            supervectors[rows] += (channel_weight - 1) * (supervectors[rows] - supervectors[rows].mean(axis=0))

        exact = _whiteners(supervectors, repeats or len(supervectors))
        if repeats and speaker_emphasis:
            # A few speakers cannot show every direction, so each dimension adds an imaginary one.
            spreads, dims = exact.swapaxes(1, 2) @ between @ exact, exact.shape[1]
            usual = np.einsum("kii", spreads).mean() / dims + 1e-10
            exact = exact @ _power(spreads / usual + dims / len(by_speaker) * np.eye(dims), speaker_emphasis)
        whiteners = quantization.to_bytes(exact.astype(np.float32))
        for component, whitener in enumerate(quantization.from_bytes(whiteners)):
            supervectors[:, component] = supervectors[:, component] @ whitener
        residuals = supervectors.reshape(len(supervectors), -1)
        rank = min(rank, repeats // _REPEATS_FOR_EACH_DIRECTION, residuals.shape[1] // 2)
        return cls(whiteners, quantization.to_bytes(_strongest_directions(residuals, rank, seed)))

    @property
    def rank(self) -> int:
        return len(self._directions)

    def __call__(self, supervectors: Floats) -> tuple[Floats, Floats]:
        """(recordings, components, dims) -> the voice, (recordings, components · dims), and the (recordings, rank)
        nuisance that was taken out of it."""
        whiteners, directions = self._parameters
        white = np.empty(supervectors.shape, np.float32)
        np.matmul(supervectors.swapaxes(0, 1), whiteners, out=white.swapaxes(0, 1))
        voices = white.reshape(len(white), -1)
        nuisance = voices @ directions.T
        voices -= nuisance @ directions
        return voices, nuisance

    def arrays(self) -> Arrays:
        return {"whiteners": self._whiteners, "directions": self._directions}

    @classmethod
    def from_arrays(cls, arrays: Arrays, components: int, dims: int) -> Self:
        return cls(
            as_array(arrays["whiteners"], np.int8, (components, dims, dims + STEP_BYTES), "the whiteners"),
            as_array(arrays["directions"], np.int8, (None, components * dims + STEP_BYTES), "the nuisance directions"),
        )

    @cached_property
    def _parameters(self) -> tuple[Floats, Floats]:
        return quantization.from_bytes(self._whiteners), quantization.from_bytes(self._directions)


def _groups(labels: Sequence[Hashable]) -> list[list[int]]:
    groups: dict[Hashable, list[int]] = {}
    for row, label in enumerate(labels):
        groups.setdefault(label, []).append(row)
    return list(groups.values())


def _whiteners(residuals: Floats, count: int) -> Doubles:
    """Each covariance is smoothed by one imaginary recording for each dimension, with the usual variances."""
    by_component, dims = residuals.swapaxes(0, 1), residuals.shape[2]
    scatters = (by_component.swapaxes(1, 2) @ by_component).astype(np.float64)
    deviations = np.sqrt(np.diag(scatters.mean(axis=0)) / count) + 1e-10
    smoothed = (scatters / np.outer(deviations, deviations) + dims * np.eye(dims)) / (count + dims)
    return np.asarray(_power(smoothed, -0.5) / deviations[:, None])


def _power(covariances: Doubles, exponent: float) -> Doubles:
    variances, axes = np.linalg.eigh(covariances)
    return np.asarray((axes * variances[:, None] ** exponent) @ axes.swapaxes(1, 2))


def _strongest_directions(rows: Floats, rank: int, seed: int) -> Floats:
    """-> (rank, width) orthonormal principal axes, by randomized subspace iteration."""
    mixes = np.random.default_rng(seed).standard_normal((len(rows), rank + _SPARE_DIRECTIONS), np.float32)
    for _ in range(_POWER_ITERATIONS):
        mixes = np.linalg.qr(rows @ (mixes.T @ rows).T).Q
    return np.asarray(np.linalg.svd(mixes.T @ rows, full_matrices=False).Vh[:rank], np.float32)
