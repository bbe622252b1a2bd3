"""How trainers see their data: as chunks of frames, which a job maps to statistics that add."""

import dataclasses
import operator
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from samevoice.arrays import Floats, as_frames
from samevoice.errors import SamevoiceError

CHUNK_FRAMES = 1 << 17
"""Enough to hide the cost of a call, and few enough that Ctrl-C is noticed soon."""


@dataclasses.dataclass(frozen=True, eq=False)
class Additive:
    """Statistics whose fields add: those of two sets of frames, added, are those of both."""

    def __add__(self, other: Self) -> Self:
        mine, theirs = ([getattr(side, field.name) for field in dataclasses.fields(self)] for side in (self, other))
        for left, right in zip(mine, theirs, strict=True):
            if np.shape(left) != np.shape(right):
                raise SamevoiceError(f"cannot add statistics of shapes {np.shape(left)} and {np.shape(right)}")
        return type(self)(*map(operator.add, mine, theirs, strict=True))

    def __radd__(self, other: int) -> Self:
        """Lets `sum` start from 0."""
        return self if other == 0 else NotImplemented


def add_up[Total: Additive](parts: Iterable[Total]) -> Total:
    """The sum of one or more statistics, in order."""
    return reduce(operator.add, parts)


class Chunk(NamedTuple):
    """The frames of some utterances, end to end."""

    frames: Floats
    lengths: Sequence[int]

    def utterances(self) -> list[Floats]:
        return np.split(self.frames, np.cumsum(self.lengths[:-1], dtype=int))


@runtime_checkable
class Source(Protocol):
    """Frames that need not fit in memory."""

    def add_over_chunks[Total: Additive](self, job: Callable[[Chunk], Total]) -> Total: ...

    def summarized(self, summarize: Callable[[Floats], Floats]) -> Source:
        """The source with each utterance's frames replaced by one row, which is computed once."""


class InMemory:
    """A source for arrays that the caller already has."""

    def __init__(self, chunks: Iterable[Chunk]) -> None:
        self._chunks = list(chunks)

    def add_over_chunks[Total: Additive](self, job: Callable[[Chunk], Total]) -> Total:
        return add_up(map(job, self._chunks))

    def summarized(self, summarize: Callable[[Floats], Floats]) -> InMemory:
        rows = (np.concatenate([summarize(frames) for frames in chunk.utterances()]) for chunk in self._chunks)
        return InMemory(Chunk(each, [1] * len(each)) for each in rows)


def frame_source(data: ArrayLike | Source) -> Source:
    """Take one (frames, dims) array, or a source as it is."""
    if isinstance(data, Source):
        return data
    frames = as_frames(data)
    parts = np.split(frames, range(CHUNK_FRAMES, len(frames), CHUNK_FRAMES))
    return InMemory(Chunk(part, [len(part)]) for part in parts)


def utterance_source(data: Sequence[ArrayLike] | Source, dims: int) -> Source:
    """Take one (frames, dims) array for each utterance, or a source as it is."""
    if isinstance(data, Source):
        return data
    if len(data) == 0:
        raise SamevoiceError("there are no utterances to train on")
    return InMemory(chunked(as_frames(frames, dims) for frames in data))


def chunked(utterances: Iterable[Floats]) -> Iterable[Chunk]:
    """Join utterances into chunks of about `CHUNK_FRAMES`."""
    held: list[Floats] = []
    count = 0
    for frames in utterances:
        held.append(frames)
        count += len(frames)
        if count >= CHUNK_FRAMES:
            yield Chunk(np.concatenate(held), list(map(len, held)))
            held, count = [], 0
    if held:
        yield Chunk(np.concatenate(held), list(map(len, held)))
