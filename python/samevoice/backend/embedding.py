"""The whole back end for i-vectors or any other embeddings, behind one class."""

from collections.abc import Hashable, Iterable
from dataclasses import asdict, dataclass, fields
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from samevoice.arrays import Arrays, Doubles, Floats
from samevoice.backend.plda import DATA_NEEDED, Plda, PldaScorer
from samevoice.backend.projection import Projection, unit_length
from samevoice.backend.scatter import SpeakerStats, as_embeddings
from samevoice.errors import SamevoiceError

Method = Literal["plda", "cosine"]


@dataclass(frozen=True, eq=False)
class Backend:
    """Turns embeddings into scores.

    *Raw* embeddings come from an extractor, and go to `train`, `project` and `score_raw`.
    *Projected* ones come from `project`, and go to `score` and `prepare`.

    Attributes:
        plda: None if the training data had no repeated speakers; cosine scoring still works.
    """

    projection: Projection
    plda: Plda | None

    def __post_init__(self) -> None:
        if self.plda is not None and len(self.plda.mean) != self.dims:
            raise SamevoiceError(f"the projection gives {self.dims} dimensions, but the PLDA has {len(self.plda.mean)}")

    @classmethod
    def train(
        cls,
        embeddings: ArrayLike,
        speakers: Iterable[Hashable],
        *,
        lda_dims: int | None = None,
        smoothing: float = 1,
        within_smoothing: float | None = None,
    ) -> Self:
        """Learn whitening, LDA and PLDA.

        Args:
            embeddings: (recordings, raw dims) raw embeddings.
            speakers: a label for each recording.
            lda_dims: how many directions LDA keeps; at most one fewer than the speakers. None keeps
                all raw dimensions, which is safer with few speakers. Without repeated speakers
                there is no LDA, and all are kept.
            smoothing: every covariance is estimated as if there were this many more observations for
                each dimension, spread evenly in all directions. Near 0 it is maximum likelihood.
            within_smoothing: takes its place for the covariance within a speaker. An extractor that was trained
                on these very recordings makes that look too small in some directions, which calls for more.
        """
        speakers = list(speakers)
        projection = Projection.train(
            embeddings, speakers, lda_dims=lda_dims, smoothing=smoothing, within_smoothing=within_smoothing
        )
        stats = SpeakerStats.accumulate(projection(embeddings), speakers)
        if not stats.shows_both_variations:
            return cls(projection, None)
        return cls(projection, Plda.train(stats, smoothing=smoothing, within_smoothing=within_smoothing))

    @property
    def dims(self) -> int:
        """The width of a projected embedding."""
        return self.projection.dims

    def score_raw(self, models: Iterable[ArrayLike], tests: ArrayLike, *, method: Method = "plda") -> Floats:
        """Return (models, tests) scores of raw embeddings.

        Args:
            models: for each model, its (recordings, raw dims) embeddings or a single (raw dims,) one.
            tests: (tests, raw dims).
        """
        projected = [self.project(np.atleast_2d(model)) for model in models]
        if not projected:
            raise SamevoiceError("there must be at least one model to score")
        means = [recordings.mean(axis=0) for recordings in projected]
        counts = [len(recordings) for recordings in projected]
        return self.score(means, self.project(tests), method=method, counts=counts)

    def project(self, embeddings: ArrayLike) -> Floats:
        """Map raw (recordings, raw dims) embeddings to projected (recordings, dims) ones of unit length."""
        return self.projection(embeddings)

    def score(
        self,
        projected_means: ArrayLike,
        projected_tests: ArrayLike,
        *,
        method: Method = "plda",
        counts: ArrayLike | None = None,
    ) -> Floats:
        """Return (models, tests) scores of projected embeddings: log-likelihood ratios or cosines.

        Args:
            projected_means: (models, dims) the mean of each model's projected embeddings.
            projected_tests: (tests, dims).
            counts: (models,) how many embeddings each mean is of; 1 by default. Cosine ignores them.
        """
        return self.prepare(projected_means, method=method, counts=counts).score(projected_tests)

    def prepare(
        self, projected_means: ArrayLike, *, method: Method = "plda", counts: ArrayLike | None = None
    ) -> ModelBank:
        """Do the models' share of `score` once, for tests that come one at a time."""
        means = _as_projected(projected_means, self.dims, "projected means")
        if method == "cosine":
            return ModelBank(self.dims, _CosineScorer(means))
        if method != "plda":
            raise SamevoiceError(f"the method must be 'plda' or 'cosine', not {method!r}")
        if self.plda is None:
            raise SamevoiceError(f"{DATA_NEEDED}; train the back end on such data, or score with cosine")
        return ModelBank(self.dims, PldaScorer(self.plda, means, counts))

    def arrays(self) -> Arrays:
        """Return what `from_arrays` needs."""
        parts = asdict(self)
        return {f"{part}_{name}": array for part in parts for name, array in (parts[part] or {}).items()}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Rebuild a back end from its `arrays()`, checking them."""
        has_plda = any(name.startswith("plda_") for name in arrays)
        return cls(_load(Projection, "projection", arrays), _load(Plda, "plda", arrays) if has_plda else None)


class ModelBank:
    """Enrolled models that are ready to be scored. Made by `Backend.prepare`."""

    def __init__(self, dims: int, scorer: PldaScorer | _CosineScorer) -> None:
        self._dims = dims
        self._scorer = scorer

    def score(self, projected_tests: ArrayLike) -> Floats:
        """Return the (models, tests) scores of (tests, dims) projected embeddings."""
        return self._scorer(_as_projected(projected_tests, self._dims, "projected tests"))


class _CosineScorer:
    def __init__(self, means: Doubles) -> None:
        self._directions = unit_length(means).astype(np.float32)

    def __call__(self, tests: Doubles) -> Floats:
        cosines: Floats = self._directions @ unit_length(tests).astype(np.float32).T
        return cosines


def _as_projected(values: ArrayLike, dims: int, name: str) -> Doubles:
    """Check projected embeddings or means of them. Their length gives most raw ones away."""
    vectors = as_embeddings(values, dims, name)
    longest = np.linalg.norm(vectors, axis=1).max()
    if longest > 1.001:
        raise SamevoiceError(
            f"{name} have a length of at most 1, but one has {longest:.4g}; "
            "call project() on raw embeddings first, or use score_raw()"
        )
    return vectors


def _load[Part: (Projection, Plda)](part: type[Part], prefix: str, arrays: Arrays) -> Part:
    names = [f"{prefix}_{field.name}" for field in fields(part)]
    if missing := [name for name in names if name not in arrays]:
        raise SamevoiceError(f"the back end's arrays lack {', '.join(missing)}")
    return part(*(arrays[name] for name in names))
