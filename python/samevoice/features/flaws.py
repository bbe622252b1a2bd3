"""What can be wrong with audio that does hold speech, so that a calibration does not apply to it."""

from typing import NamedTuple

from samevoice.arrays import Floats
from samevoice.features.bandwidth import TELEPHONE_TOP_HZ, BandMeter
from samevoice.features.clipping import ClipMeter
from samevoice.features.front_end import FrontEnd


class Flaws(NamedTuple):
    is_narrow: bool = False
    """A wideband front end met speech that lacks the high band."""
    is_clipped: bool = False


class FlawMeter:
    """Hears audio in blocks, at the front end's rate."""

    def __init__(self, front_end: FrontEnd) -> None:
        self._band = BandMeter(front_end.sample_rate) if front_end.high_hz > TELEPHONE_TOP_HZ + 1000 else None
        self._clipping = ClipMeter()

    def push(self, samples: Floats) -> None:
        self._clipping.push(samples)
        if self._band:
            self._band.push(samples)

    @property
    def flaws(self) -> Flaws:
        return Flaws(bool(self._band and self._band.is_narrow), self._clipping.is_clipped)
