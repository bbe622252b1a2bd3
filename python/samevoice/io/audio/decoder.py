"""What every audio decoder provides."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from samevoice.arrays import Floats
from samevoice.errors import SamevoiceError


class Decoder(Protocol):
    """An open audio file, to be read once."""

    rate: int
    channels: int
    length: int | None
    """Samples in each channel, if the header says so exactly."""

    def seek(self, position: int) -> int:
        """Move to this sample or an earlier one, and return which."""

    def chunks(self) -> Iterator[Floats]:
        """Yield the rest of the samples, as finite (n, channels) arrays of bounded size."""

    def close(self) -> None: ...


def truncated(name: str) -> SamevoiceError:
    return SamevoiceError(
        f"{name}: is truncated or damaged, with less audio than its header claims; "
        "copy it again, or save what is left with ffmpeg"
    )


def excerpt(chunks: Iterable[Floats], first: int, last: int | None) -> Iterator[Floats]:
    """Yield samples `first` to `last` of a stream, and read no further."""
    position = 0
    for chunk in chunks:
        part = chunk[max(first - position, 0) : None if last is None else last - position]
        if len(part):
            yield part
        position += len(chunk)
        if last is not None and position >= last:
            return
