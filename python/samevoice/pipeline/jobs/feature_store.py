"""The features of a data set, in files that training reads over and over in bounded memory."""

import copy
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from samevoice import gmm
from samevoice.arrays import Floats
from samevoice.errors import SamevoiceError
from samevoice.features.front_end import FrontEnds
from samevoice.io.datasets.dataset import Dataset, Utterance
from samevoice.pipeline import cancellation
from samevoice.pipeline.jobs.checkpoint import Checkpoint
from samevoice.pipeline.jobs.job import Job, run_or_skip, shards
from samevoice.pipeline.speech_reader import read_single_speaker
from samevoice.sources import CHUNK_FRAMES, Additive, Chunk, add_up

_STATISTICS_BYTES = 1 << 30
"""How much memory the statistics of shards that run at the same time may take."""

_Write = Callable[[int, Floats], None]
"""Takes an utterance's number within its shard, and one piece of its speech."""
FeatureReader = Callable[[Utterance], Iterable[Floats]]
"""Gives the features of an utterance's pieces."""
_Failures = dict[int, SamevoiceError]


@dataclass(frozen=True, eq=False)
class _Shard:
    """Some utterances' frames in a scratch file. A machine that lacks the file makes it."""

    path: Path
    fill: Callable[[_Write], _Failures]

    def make(self) -> tuple[list[tuple[int, int]], _Failures]:
        """Write the frames end to end, then an index. Return each piece's utterance and length."""
        index: list[tuple[int, int, int, int]] = []
        temporary = self.path.with_suffix(f".{os.urandom(8).hex()}")
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with temporary.open("wb") as file:

                def write(number: int, frames: Floats) -> None:
                    index.append((number, len(frames), frames.shape[1], file.tell()))
                    file.write(np.ascontiguousarray(frames).data)

                failures = self.fill(write)
                kept = [row for row in index if row[0] not in failures]
                file.write(np.array([*kept, (len(kept), 0, 0, 0)], np.int64).data)
            temporary.replace(self.path)
        except OSError as error:
            raise OSError(
                error.errno, f"cannot write features ({error.strerror}); choose another --cache", str(self.path.parent)
            ) from error
        return [row[:2] for row in kept], failures

    def chunks(self) -> Iterator[tuple[list[int], Chunk]]:
        """Yield runs of pieces, with their utterances' numbers. Only one run is mapped at a time."""
        if not self.path.exists():
            self.make()
        with self.path.open("rb") as file:
            file.seek(-32, os.SEEK_END)
            count = int(np.frombuffer(file.read(), np.int64)[0])
            file.seek(-32 * (count + 1), os.SEEK_END)
            for run in _runs(np.frombuffer(file.read(32 * count), np.int64).reshape(count, 4)):
                cancellation.check()
                numbers, lengths, (dims, *_), (offset, *_) = run.T.tolist()
                frames = np.memmap(file, np.float32, "r", offset, (sum(lengths), dims))
                yield numbers, Chunk(np.asarray(frames), lengths)


class FeatureStore:
    """A source for training. Its items are pieces of speech: one for each utterance, unless long or augmented."""

    def __init__(
        self,
        name: str,
        job: Job,
        checkpoint: Checkpoint,
        parts: Iterable[tuple[_Shard, Sequence[tuple[int, Utterance, int]]]],
    ) -> None:
        """Each part is a shard and, for each piece in it, the utterance's number, the utterance and the length."""
        self.name, self.job, self._checkpoint = name, job, checkpoint
        self._parts = [(shard, pieces) for shard, pieces in parts if pieces]
        self._statistics_bytes = 1

    @classmethod
    def extract(
        cls,
        data: Dataset,
        front_ends: FrontEnds,
        job: Job,
        checkpoint: Checkpoint | None = None,
        read: FeatureReader | None = None,
    ) -> Self:
        groups = shards(job.readable(data, front_ends.first, data.name))
        read = read or partial(_read, front_ends, job.cache)
        files = [_Shard(_new_path(job), partial(_extract, group, read, job.skip_bad)) for group in groups]
        parts = []
        made = job.map(_Shard.make, files, f"Reading {data.name}")
        for group, shard, (pieces, failures) in zip(groups, files, made, strict=True):
            for number, error in failures.items():
                job.leave_out(group[number].id, error)
            parts.append((shard, [(number, group[number], length) for number, length in pieces]))
        store = cls(data.name, job, checkpoint or Checkpoint(None), parts)
        if not store.utterances:
            raise SamevoiceError(f"{data.name}: has no recording that can be used")
        return store

    @property
    def utterances(self) -> list[Utterance]:
        """The utterance of each piece."""
        return [utterance for _, pieces in self._parts for _, utterance, _ in pieces]

    @property
    def num_frames(self) -> int:
        return sum(length for _, pieces in self._parts for _, _, length in pieces)

    def derive(
        self,
        keep: Callable[[Utterance], bool] = lambda utterance: True,
        *,
        step: int = 1,
        change: Callable[[Floats], Floats] | None = None,
    ) -> Self:
        """Every `step`-th frame of the utterances to keep, after a change that keeps the number of frames."""
        parts = []
        for shard, pieces in self._parts:
            kept = [(number, utterance, -(-length // step)) for number, utterance, length in pieces if keep(utterance)]
            if len(kept) < len(pieces) or step > 1 or change:
                numbers = frozenset(number for number, _, _ in kept)
                shard = _Shard(_new_path(self.job), partial(_derive, shard, numbers, step, change))
            parts.append((shard, kept))
        return type(self)(self.name, self.job, self._checkpoint, parts)

    def summarized(self, summarize: Callable[[Floats], Floats]) -> Self:
        store = self.derive(change=summarize).expecting(self._statistics_bytes)
        store._parts = [(shard, [(*piece[:2], 1) for piece in pieces]) for shard, pieces in store._parts]
        return store

    def of_first_speakers(self, pieces: int) -> Self:
        """Whole speakers, until they have this many pieces between them."""
        counts = Counter(utterance.speaker for utterance in self.utterances)
        before = accumulate(counts.values(), initial=0)
        kept = {speaker for speaker, earlier in zip(counts, before, strict=False) if earlier < pieces}
        return self.derive(lambda utterance: utterance.speaker in kept)

    def expecting(self, statistics_bytes: int) -> Self:
        """The same store, for statistics so large that only some shards should run at a time."""
        store = copy.copy(self)
        store._statistics_bytes = statistics_bytes
        return store

    def __add__(self, other: Self) -> Self:
        return type(self)(f"{self.name} and {other.name}", self.job, self._checkpoint, self._parts + other._parts)

    def add_over_chunks[Total: Additive](self, job: Callable[[Chunk], Total]) -> Total:
        return self._checkpoint.replay_or_run(partial(self._add, partial(_add_shard, job)))

    def statistics(self, model: gmm.Gmm) -> gmm.Statistics:
        return self.add_over_chunks(partial(gmm.training.accumulate_chunk, model))

    def map[Outcome](self, task: Callable[[list[Floats]], Iterable[Outcome]], stage: str = "") -> Iterator[Outcome]:
        """Yield one outcome for each piece. The task gets several pieces at a time."""
        for outcomes in self.job.map(partial(_map_shard, task), [shard for shard, _ in self._parts], stage):
            yield from outcomes

    def _add[Total: Additive](self, task: Callable[[_Shard], Total]) -> Total:
        files = [shard for shard, _ in self._parts]
        return add_up(self.job.map(task, files, most_at_once=max(_STATISTICS_BYTES // self._statistics_bytes, 1)))


def _new_path(job: Job) -> Path:
    return job.scratch / os.urandom(8).hex()


def _read(front_ends: FrontEnds, cache: Path | None, utterance: Utterance) -> Iterator[Floats]:
    return (piece.frames for piece in read_single_speaker(utterance.audio, front_ends, cache))


def _extract(utterances: Sequence[Utterance], read: FeatureReader, skip_bad: bool, write: _Write) -> _Failures:
    def write_pieces(number: int) -> None:
        for frames in read(utterances[number]):
            write(number, frames)

    outcomes = {number: run_or_skip(write_pieces, number, skip_bad) for number in range(len(utterances))}
    return {number: error for number, error in outcomes.items() if error}


def _derive(
    source: _Shard, numbers: frozenset[int], step: int, change: Callable[[Floats], Floats] | None, write: _Write
) -> _Failures:
    for found, chunk in source.chunks():
        for number, frames in zip(found, chunk.utterances(), strict=True):
            if number in numbers:
                write(number, change(frames[::step]) if change else frames[::step])
    return {}


def _add_shard[Total: Additive](job: Callable[[Chunk], Total], shard: _Shard) -> Total:
    return add_up(job(chunk) for _, chunk in shard.chunks())


def _map_shard[Outcome](task: Callable[[list[Floats]], Iterable[Outcome]], shard: _Shard) -> list[Outcome]:
    return [outcome for _, chunk in shard.chunks() for outcome in task(chunk.utterances())]


def _runs(index: NDArray[np.int64]) -> list[NDArray[np.int64]]:
    """Cut the index where a chunk is full, or where a failed recording left a gap in the file."""
    _, lengths, dims, offsets = index.T
    cuts = (np.diff(lengths.cumsum() // CHUNK_FRAMES) > 0) | (np.diff(offsets) != (4 * lengths * dims)[:-1])
    return np.split(index, np.flatnonzero(cuts) + 1)
