"""I-vectors and PLDA in tuned float32 NumPy. Symmetric matrices are kept as LAPACK's packed triangles."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import blas, lapack

from samevoice.arrays import Floats
from samevoice.backend import Plda
from speed.peers.numpy_mixtures import Mixture


def align(mixture: Mixture, utterances: Sequence[Floats]) -> tuple[Floats, Floats]:
    """Counts (utterances, components), and sums about the means (utterances, components × dims)."""
    means = mixture.model.means
    counts = np.empty((len(utterances), len(means)), np.float32)
    centered = np.empty((len(utterances), *means.shape), np.float32)
    for number, frames in enumerate(utterances):
        occupancy, sums, _ = mixture.moments(frames, squares=False)
        counts[number] = occupancy.ravel()
        np.subtract(sums, occupancy * means, out=centered[number])
    return counts, centered.reshape(len(utterances), -1)


class Extractor:
    def __init__(self, variances: Floats, loadings: Floats) -> None:
        self._shape, self._rank = loadings.shape, loadings.shape[2]
        scaled = loadings / variances[:, :, None]
        self._projection = scaled.reshape(-1, self._rank)
        self._precisions = np.empty((len(loadings), self._rank * (self._rank + 1) // 2), np.float32)
        for component, block in enumerate(loadings):
            self._precisions[component] = _pack((block.T @ scaled[component]).T)

    def _posteriors(self, counts: Floats, centered: Floats) -> Iterator[tuple[Floats, Floats]]:
        """Each utterance's Cholesky factor of its precision, and its i-vector."""
        precisions = counts @ self._precisions
        precisions[:, _pack(np.eye(self._rank)).nonzero()[0]] += 1
        for precision, projected in zip(precisions, centered @ self._projection, strict=True):
            yield lapack.sposv(self._unpack(precision), projected, lower=True, overwrite_a=True)[:2]

    def extract(self, counts: Floats, centered: Floats) -> Floats:
        return np.stack([vector for _, vector in self._posteriors(counts, centered)])

    def refit(self, counts: Floats, centered: Floats) -> Floats:
        """The loadings after one EM iteration and the minimum-divergence step."""
        vectors = np.empty((len(counts), self._rank), np.float32)
        moments = np.empty((len(counts), self._precisions.shape[1]), np.float32)
        for number, (factor, vector) in enumerate(self._posteriors(counts, centered)):
            vectors[number] = vector
            moments[number] = _pack(blas.ssyr(1, vector, a=_inverse(factor), lower=True, overwrite_a=True))
        correlations = (centered.T @ vectors).reshape(self._shape)
        for block, moment in zip(correlations, counts.T @ moments, strict=True):
            block[:] = block @ _inverse(self._factor(moment))
        return (correlations.reshape(-1, self._rank) @ self._factor(moments.mean(axis=0))).reshape(self._shape)

    def _unpack(self, triangle: Floats) -> Floats:
        return lapack.stpttr(self._rank, triangle, uplo="L")[0]

    def _factor(self, triangle: Floats) -> Floats:
        return lapack.spotrf(self._unpack(triangle), lower=True, overwrite_a=True)[0]


def _pack(matrix: Floats) -> Floats:
    return lapack.strttp(matrix, uplo="L")[0]


def _inverse(factor: Floats) -> Floats:
    """The whole inverse from a Cholesky factor. At these ranks, a full product is faster than `spotri`."""
    root = lapack.strtri(factor, lower=True, overwrite_c=True)[0]
    return blas.sgemm(1, root, root, trans_a=True)


def plda_scores(plda: Plda, models: Floats, tests: Floats) -> Floats:
    """For models of one embedding each. Two more columns carry each side's own term, so the scores are written once."""
    mean, transform, between = (array.astype(np.float32) for array in (plda.mean, plda.transform, plda.between))
    models, tests = (models - mean) @ transform, (tests - mean) @ transform
    cross = between / (1 + 2 * between)
    own = -cross * between / (2 + 2 * between)
    constant = np.sum(np.log1p(between) - np.log1p(2 * between) / 2)
    left = np.column_stack([models * cross, models**2 @ own + constant, np.ones(len(models), np.float32)])
    right = np.column_stack([tests, np.ones(len(tests), np.float32), tests**2 @ own])
    return left @ right.T
