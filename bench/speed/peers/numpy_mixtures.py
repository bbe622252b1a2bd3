"""Mixtures in tuned float32 NumPy: one matrix product for each block of frames, and the rest in place."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import sgemm

from samevoice.arrays import Floats
from samevoice.gmm import Gmm

BLOCK_FRAMES = 512
"""Enough to pay for BLAS's packing of the model, and few enough for the densities to stay in the cache."""


def in_blocks(frames: Floats) -> list[Floats]:
    """SIDEKIT and scikit-learn, too, are fastest on these."""
    return [frames[first : first + BLOCK_FRAMES] for first in range(0, len(frames), BLOCK_FRAMES)]


class Mixture:
    def __init__(self, model: Gmm) -> None:
        self.model = model
        precisions = 1 / model.variances
        slopes = model.means * precisions
        offsets = np.log(model.weights) + np.sum(np.log(precisions / (2 * np.pi)) - model.means * slopes, axis=1) / 2
        self._coefficients = np.column_stack([slopes, offsets, precisions / -2]).T.copy()
        self._powers = np.ones((BLOCK_FRAMES, len(self._coefficients)), np.float32)
        self._densities = np.empty((BLOCK_FRAMES, model.num_components), np.float32)
        self._ones = np.ones(model.num_components, np.float32)

    def _log_densities(self, frames: Floats) -> Iterator[tuple[Floats, Floats]]:
        """Each block's rows of (x, 1, x²), and its (frames, components) densities. The next block overwrites both."""
        dims = self.model.dims
        for block in in_blocks(frames):
            powers, densities = self._powers[: len(block)], self._densities[: len(block)]
            powers[:, :dims], powers[:, -dims:] = block, block * block
            np.matmul(powers, self._coefficients, out=densities)
            yield powers, densities

    def posteriors(self, frames: Floats) -> Iterator[tuple[Floats, Floats, Floats, Floats]]:
        """Each block's powers, its posteriors times a factor for each frame, the factors, and the top log densities.

        The caller divides by the factors, since it has a narrower array to do that on.
        """
        for powers, densities in self._log_densities(frames):
            # NumPy finds the place of a row's maximum faster than its value.
            highest = densities[np.arange(len(densities)), densities.argmax(axis=1)][:, None]
            np.exp(np.subtract(densities, highest, out=densities), out=densities)
            yield powers, densities, densities.dot(self._ones)[:, None], highest

    def log_likelihood(self, frames: Floats) -> Floats:
        return np.vstack([np.log(factors) + highest for _, _, factors, highest in self.posteriors(frames)]).ravel()

    def shortlist(self, frames: Floats, length: int) -> tuple[NDArray[np.intp], Floats]:
        """The best components and their log densities, (length, frames). A few passes beat `argpartition`."""
        chosen, values = np.empty((length, len(frames)), np.intp), np.empty((length, len(frames)), np.float32)
        for number, (_, densities) in enumerate(self._log_densities(frames)):
            span = slice(number * BLOCK_FRAMES, (number + 1) * BLOCK_FRAMES)
            flat, row_starts = densities.ravel(), np.arange(0, densities.size, densities.shape[1])
            for place in range(length):
                winners = row_starts + densities.argmax(axis=1, out=chosen[place, span])
                values[place, span], flat[winners] = flat[winners], -np.inf
        return chosen, values

    def moments(self, frames: Floats, *, squares: bool) -> tuple[Floats, Floats, Floats]:
        """Counts (components, 1), sums (components, dims), and as many squares or none."""
        dims = self.model.dims
        width = dims + 1 + dims * squares
        totals = np.zeros((width, self.model.num_components), np.float32)
        for powers, posteriors, factors, _ in self.posteriors(frames):
            # BLAS adds to the totals as it multiplies, which saves a pass over them.
            sgemm(1, posteriors.T, (powers[:, :width] / factors).T, 1, totals.T, trans_b=True, overwrite_c=True)
        return totals[dims, :, None], totals[:dims].T, totals[dims + 1 :].T

    def refit(self, frames: Floats) -> tuple[Floats, Floats, Floats]:
        """The weights, means and variances after one EM iteration."""
        counts, sums, squares = self.moments(frames, squares=True)
        means = sums / counts
        return counts.ravel() / len(frames), means, squares / counts - means * means

    def adapted_means(self, frames: Floats, relevance: float) -> Floats:
        counts, sums, _ = self.moments(frames, squares=False)
        return (relevance * self.model.means + sums) / (relevance + counts)


class Bank:
    """Targets that differ from the UBM in their means, so that a component's log ratio is linear in the frame."""

    def __init__(self, ubm: Gmm, targets: Sequence[Gmm]) -> None:
        self._mixture = Mixture(ubm)
        shifts = np.stack([target.means - ubm.means for target in targets], axis=2)
        slopes = shifts / ubm.variances[:, :, None]
        offsets = -np.sum(slopes * (ubm.means[:, :, None] + shifts / 2), axis=1, keepdims=True)
        self._coefficients = np.concatenate([slopes, offsets], axis=1)

    def score(self, frames: Floats, length: int = 5) -> Floats:
        chosen, densities = self._mixture.shortlist(frames, length)
        posteriors = np.exp(densities - densities[0])
        posteriors /= posteriors.sum(axis=0)

        # Sorted by component, the frames that chose one make a single product with all targets.
        by_component = np.argsort(chosen.T.astype(np.uint16), axis=None, kind="stable")
        rows = np.pad(frames, [(0, 0), (0, 1)], constant_values=1).take(by_component // length, axis=0)
        ends = np.bincount(chosen.ravel(), minlength=len(self._coefficients)).cumsum().tolist()
        ratios = np.empty((len(rows), self._coefficients.shape[2]), np.float32)
        for start, end, coefficients in zip([0, *ends], ends, self._coefficients, strict=False):
            rows[start:end].dot(coefficients, out=ratios[start:end])

        by_frame = np.empty_like(ratios)
        by_frame[by_component] = np.exp(ratios, out=ratios)
        mixed = posteriors.T.copy()[:, None] @ by_frame.reshape(len(frames), length, -1)
        return np.log(mixed[:, 0]).mean(axis=0)
