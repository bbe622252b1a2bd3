"""The mean and covariance of all frames, and the rotation of an orthogonal GMM."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from samevoice.arrays import Doubles, Floats, as_finite_frames
from samevoice.sources import Additive, Chunk, Source, frame_source


@dataclass(frozen=True, eq=False)
class Scatter(Additive):
    count: int
    sums: Doubles
    products: Doubles

    @property
    def mean(self) -> Doubles:
        return self.sums / self.count

    @property
    def covariance(self) -> Doubles:
        return self.products / self.count - np.outer(self.mean, self.mean)


def scatter(chunk: Chunk) -> Scatter:
    frames = as_finite_frames(chunk.frames).astype(np.float64)
    return Scatter(len(frames), frames.sum(axis=0), frames.T @ frames)


def principal_axes(data: ArrayLike | Source) -> Floats:
    """(frames, dims) -> (dims, dims): `frames @ axes` has no correlations, which suits diagonal Gaussians."""
    axes = np.linalg.eigh(frame_source(data).add_over_chunks(scatter).covariance).eigenvectors[:, ::-1]
    # An eigenvector's sign is up to the LAPACK build.
    signs = np.sign(np.take_along_axis(axes, abs(axes).argmax(axis=0)[None], axis=0))
    return np.ascontiguousarray(axes * signs, np.float32)
