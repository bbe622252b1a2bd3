"""I-vectors. An utterance's component means are the UBM's plus T·w, with w standard normal.

Its i-vector is the posterior mean of w. With counts n_k, and sums f_k that are centered and, like T_k,
divided by the UBM's deviations:

    precision = I + Σ_k n_k T_kᵀT_k        w = precision⁻¹ Σ_k T_kᵀ f_k

Both sums are one matrix product for many utterances. Symmetric matrices are packed as upper triangles.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from samevoice import gmm
from samevoice.arrays import Arrays, Doubles, Floats, as_finite, frozen
from samevoice.errors import require_range
from samevoice.training_data import Additive, Chunk, Source, add_up, utterance_source

HIGHEST_RANK = 1000
_BATCH = 256
"""Utterances in one matrix product."""


@dataclass(frozen=True, eq=False)
class Statistics(Additive):
    """Sums over utterances, for an update of T."""

    utterances: int
    counts: Doubles
    """(components,)"""
    moments: Floats
    """(components, packed): Σ n_k E[wwᵀ]"""
    correlations: Floats
    """(components · dims, rank): Σ f E[w]ᵀ"""
    prior: Doubles
    """(packed,): Σ E[wwᵀ]"""
    objective: float
    """How much likelier the utterances are under T than under the UBM alone, as a logarithm."""


class Extractor:
    """`loadings` is T, (components, dims, rank), in the units of the features."""

    def __init__(self, ubm: gmm.Gmm, loadings: ArrayLike) -> None:
        self._ubm = ubm
        self._loadings = frozen(as_finite(loadings, np.float32, (*ubm.means.shape, None), "loadings"))
        require_range("the rank", self.rank, 1, HIGHEST_RANK)

    @property
    def ubm(self) -> gmm.Gmm:
        return self._ubm

    @property
    def loadings(self) -> Floats:
        return self._loadings

    @property
    def rank(self) -> int:
        return int(self._loadings.shape[2])

    def extract(self, utterances: Iterable[ArrayLike | gmm.Statistics]) -> Floats:
        """Each utterance's (frames, dims), or its statistics under the UBM -> (utterances, rank)."""
        vectors = [np.empty((0, self.rank), np.float32)]
        for counts, sums in self._batches(utterances):
            for precision, projected in self._posteriors(counts, sums):
                vectors.append(np.linalg.solve(precision, projected)[None])
        return np.concatenate(vectors)

    def accumulate(self, utterances: Iterable[ArrayLike | gmm.Statistics]) -> Statistics:
        """EM's E-step."""
        return add_up(self._accumulate_batch(counts, sums) for counts, sums in self._batches(utterances))

    def arrays(self) -> Arrays:
        return {**self._ubm.arrays(), "loadings": self._loadings}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(gmm.Gmm.from_arrays(arrays), arrays["loadings"])

    def _batches(self, utterances: Iterable[ArrayLike | gmm.Statistics]) -> Iterator[tuple[Floats, Floats]]:
        """Yield n (batch, components) and f (batch, components · dims)."""
        whitened = map(self._whiten, utterances)
        while batch := list(islice(whitened, _BATCH)):
            counts, sums = zip(*batch, strict=True)
            yield np.array(counts), np.array(sums)

    def _whiten(self, utterance: ArrayLike | gmm.Statistics) -> tuple[Floats, Floats]:
        ubm = self._ubm
        seen = (
            utterance if isinstance(utterance, gmm.Statistics) else ubm.accumulate(utterance, squares=False)
        )
        ubm.require_statistics(seen, squares=False)
        centered = (seen.sums - seen.counts[:, None] * ubm.means).astype(np.float32)
        return seen.counts.astype(np.float32), (centered / self._deviations).ravel()

    def _posteriors(self, counts: Floats, sums: Floats) -> Iterator[tuple[Floats, Floats]]:
        """Yield each utterance's precision, and the precision times its i-vector."""
        identity = np.eye(self.rank, dtype=np.float32)
        for packed, projected in zip(counts @ self._products, sums @ self._whitened, strict=True):
            yield packed.take(_unpacking(self.rank)) + identity, projected

    def _accumulate_batch(self, counts: Floats, sums: Floats) -> Statistics:
        from scipy.linalg import lapack

        vectors, moments, objective = [], [], 0.0
        for precision, projected in self._posteriors(counts, sums):
            # LAPACK's lower triangle, in Fortran order, is the upper one here.
            factor, _ = lapack.spotrf(precision.T, lower=True, overwrite_a=True)
            vector, _ = lapack.spotrs(factor, projected, lower=True)
            objective += 0.5 * float(vector @ projected) - float(np.log(factor.diagonal()).sum())
            covariance, _ = lapack.spotri(factor, lower=True, overwrite_c=True)
            vectors.append(vector)
            moments.append((covariance.T + np.outer(vector, vector)).take(_packing(self.rank)))
        packed = np.array(moments)
        return Statistics(
            utterances=len(counts),
            counts=counts.sum(axis=0, dtype=np.float64),
            moments=counts.T @ packed,
            correlations=sums.T @ np.array(vectors),
            prior=packed.sum(axis=0, dtype=np.float64),
            objective=objective,
        )

    @cached_property
    def _deviations(self) -> Floats:
        return np.sqrt(self._ubm.variances)

    @cached_property
    def _whitened(self) -> Floats:
        """(components · dims, rank)"""
        return (self._loadings / self._deviations[:, :, None]).reshape(-1, self.rank)

    @cached_property
    def _products(self) -> Floats:
        """(components, packed): each T_kᵀT_k."""
        products = np.empty((self._ubm.num_components, len(_packing(self.rank))), np.float32)
        for row, block in zip(products, self._whitened.reshape(self._loadings.shape), strict=True):
            (block.T @ block).take(_packing(self.rank), out=row, mode="clip")
        return products

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._ubm, self._loadings)

    def __repr__(self) -> str:
        return f"Extractor({self._ubm!r}, rank {self.rank})"


def update(ubm: gmm.Gmm, statistics: Statistics) -> Extractor:
    """EM's M-step, then the minimum-divergence step, which folds the i-vectors' covariance into T."""
    from scipy.linalg import lapack

    rank = statistics.correlations.shape[1]
    correlations = statistics.correlations.reshape(*ubm.means.shape, rank)
    spread = np.linalg.cholesky(statistics.prior[_unpacking(rank)] / statistics.utterances)
    loadings = np.zeros_like(correlations)
    for k in np.flatnonzero(statistics.counts > 1e-3):
        moments = statistics.moments[k].take(_unpacking(rank)).astype(np.float64)
        _, solution, failed = lapack.dposv(moments.T, correlations[k].T, overwrite_a=True)
        if not failed:
            loadings[k] = np.sqrt(ubm.variances[k])[:, None] * solution.T @ spread
    return Extractor(ubm, loadings)


def train(
    ubm: gmm.Gmm,
    data: Sequence[ArrayLike] | Source,
    rank: int,
    *,
    iterations: int = 10,
    seed: int = 0,
    report: Callable[[float], None] = lambda share: None,
) -> Extractor:
    """Learn T from utterances of (frames, dims). `report` hears the share of the work that is done."""
    require_range("rank", rank, 1, min(HIGHEST_RANK, ubm.means.size))
    require_range("iterations", iterations, 1)
    source = utterance_source(data, ubm.dims)
    noise = np.random.default_rng(seed).standard_normal((*ubm.means.shape, rank), np.float32)
    noise *= 0.1 * np.sqrt(ubm.variances / rank)[:, :, None]
    extractor = Extractor(ubm, noise)
    del noise
    for iteration in range(iterations):
        extractor = update(ubm, source.add_over_chunks(partial(_accumulate_chunk, extractor)))
        report((iteration + 1) / iterations)
    return extractor


def _accumulate_chunk(extractor: Extractor, chunk: Chunk) -> Statistics:
    return extractor.accumulate(chunk.utterances())


@cache
def _packing(rank: int) -> NDArray[np.intp]:
    """Where the upper triangle lies in a flattened square."""
    return np.flatnonzero(np.triu(np.ones((rank, rank), np.bool_)))


@cache
def _unpacking(rank: int) -> NDArray[np.intp]:
    """(rank, rank): where each entry lies in the packed triangle."""
    places = np.zeros((rank, rank), np.intp)
    places.flat[_packing(rank)] = np.arange(rank * (rank + 1) // 2)
    return np.maximum(places, places.T)
