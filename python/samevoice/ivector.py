"""I-vectors. An utterance's component means are the UBM's plus T·w, with w standard normal.

Its i-vector is the posterior mean of w. With counts n_k, and sums f_k that are centered and, like T_k,
divided by the UBM's deviations:

    precision = I + Σ_k n_k T_kᵀT_k        w = precision⁻¹ Σ_k T_kᵀ f_k

Both sums are one matrix product for many utterances. Symmetric matrices are packed as lower triangles.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import islice, product
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from samevoice import _core, gmm
from samevoice.arrays import Arrays, Doubles, Floats, as_count, as_finite, frozen
from samevoice.errors import SamevoiceError, require_range
from samevoice.sources import Additive, Chunk, Source, add_up, utterance_source

HIGHEST_RANK = 1000
_BATCH = 256
"""Utterances in one matrix product, or components in one update."""

_PRODUCT_BLOCK = 512
"""Rows or columns of a product that one thread makes at a time."""

_FEWEST_FRAMES = 1e-3
"""A component that has seen less does not move with w."""

_Batch = tuple[Floats, Floats]
"""n (utterances, components), and f (utterances, components · dims) before the division."""


_blas_lock, _blas_limit, _blas_users = threading.Lock(), ExitStack(), 0


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """BLAS rounds differently on each number of threads, which would change a trained system's fingerprint.

    The limit holds for the whole process, so the first thread to come sets it and the last to go lifts it.
    """
    from threadpoolctl import threadpool_limits

    global _blas_users
    with _blas_lock:
        if not _blas_users:
            _blas_limit.enter_context(threadpool_limits(1, "blas"))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.close()


def _product(left: Floats, right: Floats) -> Floats:
    """left @ right on all threads, in blocks that depend on the shapes alone."""
    from concurrent.futures import ThreadPoolExecutor

    result = np.empty((len(left), right.shape[1]), np.float32)
    cuts = ([slice(first, first + _PRODUCT_BLOCK) for first in range(0, size, _PRODUCT_BLOCK)] for size in result.shape)

    def fill(block: tuple[slice, ...]) -> None:
        with np.errstate(over="ignore", invalid="ignore"):  # the caller checks what comes of it
            np.matmul(left[block[0]], right[:, block[1]], out=result[block])

    with ThreadPoolExecutor(threads := _core.thread_count()) as pool:
        list((pool.map if threads > 1 else map)(fill, product(*cuts)))
    return result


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
        vectors += (self._infer(*batch, moments=False)[0] for batch in _batches(self._ubm, utterances))
        return np.concatenate(vectors)

    def accumulate(self, utterances: Iterable[ArrayLike | gmm.Statistics]) -> Statistics:
        """EM's E-step."""
        parts = map(self._accumulate_batch, _batches(self._ubm, utterances))
        if (total := next(parts, None)) is None:
            raise SamevoiceError("there are no utterances to accumulate")
        for part in parts:
            total += part
        return total

    def arrays(self) -> Arrays:
        return {**self._ubm.arrays(), "loadings": self._loadings}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(gmm.Gmm.from_arrays(arrays), arrays["loadings"])

    def _infer(self, counts: Floats, sums: Floats, *, moments: bool) -> tuple[Floats, Floats, float]:
        """Each utterance's E[w] and, on request, its packed E[wwᵀ]; and their total objective."""
        multiply = _product if moments else np.matmul
        with np.errstate(over="ignore", invalid="ignore"):
            precisions, projected = multiply(counts, self._products), multiply(sums, self._projection)
        precisions[:, _unpacking(self.rank).diagonal()] += 1
        vectors, log_determinants, packed = _core.solve_packed(precisions, projected, moments)
        if not (np.isfinite(vectors).all() and np.isfinite(log_determinants).all()):
            raise SamevoiceError(
                "an i-vector is not finite: the statistics hold NaN or negative counts, "
                f"or the loadings, which reach {abs(self._loadings).max():g}, are too large"
            )
        objective = (vectors * projected).sum(dtype=np.float64) - log_determinants.sum(dtype=np.float64)
        return vectors, packed, 0.5 * float(objective)

    @_one_blas_thread()
    def _accumulate_batch(self, batch: _Batch) -> Statistics:
        counts, sums = batch
        vectors, moments, objective = self._infer(counts, sums, moments=True)
        return Statistics(
            utterances=len(counts),
            counts=counts.sum(axis=0, dtype=np.float64),
            moments=_product(counts.T, moments),
            correlations=_product(sums.T, vectors),
            prior=moments.sum(axis=0, dtype=np.float64),
            objective=objective,
        )

    @cached_property
    def _projection(self) -> Floats:
        """(components · dims, rank): T divided by the deviations twice, which spares dividing each f."""
        return (self._loadings / self._ubm.variances[:, :, None]).reshape(-1, self.rank)

    @cached_property
    def _products(self) -> Floats:
        """(components, packed): each T_kᵀT_k."""
        products = np.empty((self._ubm.num_components, len(_packing(self.rank))), np.float32)
        divided = self._projection.reshape(self._loadings.shape)
        for row, left, right in zip(products, self._loadings, divided, strict=True):
            (left.T @ right).take(_packing(self.rank), out=row, mode="clip")
        return products

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._ubm, self._loadings)

    def __repr__(self) -> str:
        return f"Extractor({self._ubm!r}, rank {self.rank})"


@_one_blas_thread()
def update(ubm: gmm.Gmm, statistics: Statistics) -> Extractor:
    """EM's M-step, then the minimum-divergence step, which folds the i-vectors' covariance into T."""
    rank = statistics.correlations.shape[1]
    if len(statistics.counts) != ubm.num_components or len(statistics.correlations) != ubm.means.size:
        raise SamevoiceError(
            f"the UBM is {ubm.means.shape}, but the statistics are of {len(statistics.counts)} components "
            f"and {len(statistics.correlations)} means"
        )
    correlations = statistics.correlations.reshape(*ubm.means.shape, rank)
    spread = np.linalg.cholesky(statistics.prior[_unpacking(rank)] / statistics.utterances).astype(np.float32)
    loadings = np.zeros_like(correlations)
    for first in range(0, ubm.num_components, _BATCH):
        moments = statistics.moments[first : first + _BATCH]
        # With b = 0, the kernel's A⁻¹ + wwᵀ is the inverse.
        _, log_determinants, inverses = _core.solve_packed(moments, np.zeros((len(moments), rank), np.float32), True)
        seen = np.isfinite(log_determinants) & (statistics.counts[first : first + _BATCH] > _FEWEST_FRAMES)
        for k in first + np.flatnonzero(seen):
            loadings[k] = correlations[k] @ inverses[k - first].take(_unpacking(rank)) @ spread
    return Extractor(ubm, loadings)


@_one_blas_thread()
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
    rank = as_count("rank", rank, 1, min(HIGHEST_RANK, ubm.means.size))
    iterations = as_count("iterations", iterations)
    source = utterance_source(data, ubm.dims)
    noise = np.random.default_rng(seed).standard_normal((*ubm.means.shape, rank), np.float32)
    noise *= 0.1 * np.sqrt(ubm.variances / rank)[:, :, None]
    extractor = Extractor(ubm, noise)
    del noise
    # Aligning the frames costs more than the rest of an iteration, so it is done once.
    aligned = source.summarized(partial(_align, ubm))
    for iteration in range(iterations):
        extractor = update(ubm, aligned.add_over_chunks(partial(_accumulate_aligned, extractor)))
        report((iteration + 1) / iterations)
    return extractor


def _align(ubm: gmm.Gmm, frames: Floats) -> Floats:
    """-> one row: n, then f."""
    return np.hstack(next(_batches(ubm, [frames])))


def _accumulate_aligned(extractor: Extractor, chunk: Chunk) -> Statistics:
    size = extractor.ubm.num_components
    batches = np.split(chunk.frames, range(_BATCH, len(chunk.frames), _BATCH))
    return add_up(extractor._accumulate_batch((rows[:, :size], rows[:, size:])) for rows in batches)


def _batches(ubm: gmm.Gmm, utterances: Iterable[ArrayLike | gmm.Statistics]) -> Iterator[_Batch]:
    remaining, means = iter(utterances), ubm.means.astype(np.float64)
    while batch := list(islice(remaining, _BATCH)):
        counts = np.empty((len(batch), ubm.num_components), np.float32)
        sums = np.empty((len(batch), *means.shape), np.float32)
        for n, utterance in enumerate(batch):
            seen = utterance if isinstance(utterance, gmm.Statistics) else ubm.accumulate(utterance, squares=False)
            ubm.require_statistics(seen, squares=False)
            counts[n], sums[n] = seen.counts, seen.sums - seen.counts[:, None] * means
        yield counts, sums.reshape(len(batch), -1)


@cache
def _packing(rank: int) -> NDArray[np.intp]:
    """Where the lower triangle lies in a flattened square."""
    return np.flatnonzero(np.tri(rank, dtype=np.bool_))


@cache
def _unpacking(rank: int) -> NDArray[np.intp]:
    """(rank, rank): where each entry lies in the packed triangle."""
    places = np.zeros((rank, rank), np.intp)
    places.flat[_packing(rank)] = np.arange(rank * (rank + 1) // 2)
    return np.maximum(places, places.T)
