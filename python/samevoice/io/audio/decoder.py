"""What every audio decoder provides."""

from collections.abc import Iterator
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


def truncated(name: str) -> SamevoiceError:
    return SamevoiceError(
        f"{name}: is truncated or damaged, with less audio than its header claims; "
        "copy it again, or save what is left with ffmpeg"
    )
