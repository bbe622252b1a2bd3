"""What the pipeline listens to, wherever the samples are kept."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from samevoice.arrays import Floats
from samevoice.io.audio.channels import find_distinct
from samevoice.io.audio.samples import BLOCK_SAMPLES, Resampler


class Recording(ABC):
    """Audio that can be read in blocks, any number of times."""

    channel: int | None = None
    """Which channel of its source this is, from 0, if one was chosen."""
    start: float = 0.0
    """Where it begins in its file, in seconds."""

    @property
    @abstractmethod
    def name(self) -> str:
        """What messages call it."""

    @abstractmethod
    def _header(self) -> tuple[int, int]:
        """Return the rate and the number of channels."""

    @property
    def rate(self) -> int:
        """Samples a second."""
        return self._header()[0]

    @property
    def channels(self) -> int:
        """How many channels it has; 1 if one was chosen."""
        return self._header()[1]

    @abstractmethod
    def chunks(self) -> Iterator[Floats]:
        """Yield the samples at their own rate, as non-empty (n, channels) arrays of bounded size."""

    def check(self) -> None:
        """Raise now if its header shows that it cannot be read."""
        self._header()

    def identity(self) -> str | None:
        """Return a cheap string that changes when the samples do, or None if that cannot be known."""
        return None

    def blocks(self, rate: int) -> Iterator[Floats]:
        """Yield the mean of the channels at this rate, in blocks of at most `BLOCK_SAMPLES`."""
        resampler = Resampler(self.rate, rate)
        for chunk in self.chunks():
            mono = chunk[:, 0] if chunk.shape[1] == 1 else chunk.mean(axis=1, dtype=np.float32)
            yield from in_blocks(resampler.push(mono))
        yield from in_blocks(resampler.finish())

    def distinct_channels(self) -> list[Recording]:
        """Return a mono recording for each different sound among the channels; at least one.

        Of channels that carry one sound the loudest stands for all, since their mean could cancel
        out. `channel` is set only where there is more than one sound.
        """
        if self.channels == 1:
            return [self]
        distinct = find_distinct(self.chunks(), self.rate, self.channels)
        return [_Channel(self, index, is_alone=len(distinct) == 1) for index in distinct]


def in_blocks(samples: Floats) -> Iterator[Floats]:
    """Cut (n,) or (n, channels) into views of at most `BLOCK_SAMPLES` values."""
    step = BLOCK_SAMPLES // (samples.shape[1] if samples.ndim == 2 else 1)
    return (samples[first : first + step] for first in range(0, len(samples), step))


class _Channel(Recording):
    def __init__(self, source: Recording, index: int, is_alone: bool) -> None:
        self._source, self._index, self.start = source, index, source.start
        self.channel = None if is_alone else index

    @property
    def name(self) -> str:
        return self._source.name

    def _header(self) -> tuple[int, int]:
        return self._source.rate, 1

    def identity(self) -> str | None:
        whole = self._source.identity()
        return whole and f"{whole} channel {self._index}"

    def chunks(self) -> Iterator[Floats]:
        return (chunk[:, self._index, None] for chunk in self._source.chunks())
