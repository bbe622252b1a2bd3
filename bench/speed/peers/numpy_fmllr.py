"""One iteration of fMLLR in tuned NumPy: statistics by float32 products, then row updates in float64."""

import numpy as np
from scipy.linalg.blas import dger

from samevoice.arrays import Doubles, Floats
from speed.peers.numpy_mixtures import BLOCK_FRAMES, Mixture

_SWEEPS = 40


def estimate(mixture: Mixture, frames: Floats) -> Doubles:
    """The (dims, dims + 1) transform, with its offset in the last column."""
    return _update_rows(*_statistics(mixture, frames), len(frames))


def _statistics(mixture: Mixture, frames: Floats) -> tuple[Doubles, Doubles]:
    """The linear and the quadratic term of each row. Only a triangle of the latter is summed."""
    model, dims = mixture.model, mixture.model.dims
    parameters = np.hstack([1 / model.variances, model.means / model.variances])
    rows, columns = np.tril_indices(dims + 1)
    linear, triangles = np.zeros((dims, dims + 1)), np.zeros((len(rows), dims))
    buffer = np.empty((len(rows), BLOCK_FRAMES), np.float32)
    for powers, posteriors, factors, _ in mixture.posteriors(frames):
        precisions, slopes = np.hsplit(posteriors.dot(parameters) / factors, 2)
        extended, pairs = powers[:, : dims + 1].T.copy(), buffer[:, : len(powers)]
        start = 0
        for length, values in enumerate(extended, 1):
            np.multiply(extended[:length], values, out=pairs[start : start + length])
            start += length
        linear += slopes.T @ extended.T
        triangles += pairs @ precisions
    quadratic = np.empty((dims, dims + 1, dims + 1))
    quadratic[:, rows, columns] = quadratic[:, columns, rows] = triangles.T
    return linear, quadratic


def _update_rows(linear: Doubles, quadratic: Doubles, count: int) -> Doubles:
    dims = len(linear)
    covariances = np.linalg.inv(quadratic)
    least_squares = np.einsum("rij,rj->ri", covariances, linear)
    transform = np.eye(dims, dims + 1)
    for _ in range(_SWEEPS):
        inverse = np.asfortranarray(np.linalg.inv(transform[:, :dims]))
        for row in range(dims):
            cofactors = inverse[:, row].copy()
            direction = covariances[row, :, :dims] @ cofactors
            curvature, slope = direction[:dims] @ cofactors, direction @ linear[row]
            step = 2 * count / (slope + (slope**2 + 4 * count * curvature) ** 0.5)
            transform[row] = least_squares[row] + step * direction
            # One row has changed, so a correction of rank one keeps the inverse current.
            overlaps = transform[row, :dims] @ inverse
            growth = overlaps[row]
            overlaps[row] -= 1
            inverse = dger(-1 / growth, cofactors, overlaps, a=inverse, overwrite_a=True)
    return transform
