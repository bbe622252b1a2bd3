"""The settings that define a system's features."""

from functools import lru_cache
from typing import Literal

import msgspec
import numpy as np

from samevoice.arrays import Flags, Floats
from samevoice.errors import SamevoiceError, require_range
from samevoice.features import compensation, deltas, pitch
from samevoice.features.mfcc import Mfcc

Compensation = Literal["none", "recording", "sliding", "rasta", "fir", "warp"]

_RECORDING_REACH = 1500
"""Frames on either side that stand for the whole recording, when that is too long to hold."""


class FrontEnd(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Cepstra, then channel compensation, then deltas."""

    sample_rate: int = 16000
    frame_ms: float = 25.0
    shift_ms: float = 10.0
    num_filters: int = 30
    low_hz: float = 20.0
    high_hz: float = 7600.0
    num_ceps: int = 20
    """Counting c0, whether or not it is kept."""
    keep_c0: bool = True
    compensation: Compensation = "recording"
    normalize_variance: bool = False
    """For the compensations "recording" and "sliding"."""
    window: int = 500
    """Frames, for "sliding" and "warp"."""
    rasta_pole: float = 0.98
    fir_taps: tuple[float, ...] = ()
    pitch: bool = False
    """Follow the cepstra with the pitch and its clarity, which are not compensated."""
    delta_order: int = 1

    def __post_init__(self) -> None:
        require_range("num_ceps", self.num_ceps, 2, self.num_filters)
        require_range("window", self.window, 2, 60_000)
        require_range("rasta_pole", self.rasta_pole, 0, 0.999)
        require_range("delta_order", self.delta_order, 0, deltas.HIGHEST_ORDER)
        require_range("the number of fir_taps", len(self.fir_taps), 0, 10_000)
        if self.compensation == "fir" and not self.fir_taps:
            raise SamevoiceError('the compensation "fir" needs fir_taps')
        _mfcc(self)

    @property
    def mfcc(self) -> Mfcc:
        return _mfcc(self)

    @property
    def dims(self) -> int:
        return (self.raw_dims - (not self.keep_c0)) * (self.delta_order + 1)

    @property
    def raw_dims(self) -> int:
        """The width of what `analyze` gives."""
        return self.num_ceps + pitch.COLUMNS * self.pitch

    @property
    def centered_columns(self) -> Flags:
        """(dims,): those whose mean over a recording is taken out."""
        return np.arange(self.dims) < (self.num_ceps - (not self.keep_c0)) * (self.compensation == "recording")

    @property
    def frame_seconds(self) -> float:
        """The time from one frame to the next."""
        return self.mfcc.shift_samples / self.sample_rate

    @property
    def reach(self) -> int:
        """How many frames on either side can change a frame's features."""
        return (
            deltas.REACH * self.delta_order
            + {
                "none": 0,
                "recording": _RECORDING_REACH,
                "sliding": self.window,  # Not half, since a window slides inwards at the ends.
                "warp": self.window,
                "rasta": round(15 / (1 - self.rasta_pole)),  # The response has fallen below float32 precision.
                "fir": len(self.fir_taps),
            }[self.compensation]
        )

    def analyze(self, samples: Floats) -> tuple[Floats, Floats]:
        """(samples,) -> (frames, raw_dims) cepstra with any pitch, and (frames,) log energies."""
        cepstra, log_energy = self.mfcc.with_energy(samples)
        return np.hstack([cepstra, pitch.pitch(samples, self.mfcc)]) if self.pitch else cepstra, log_energy

    def complete(self, cepstra: Floats, speech: Flags) -> Floats:
        """(frames, raw_dims) of speech and pauses, and which are speech -> (frames, dims)."""
        statics = cepstra[:, int(not self.keep_c0) : self.num_ceps]
        match self.compensation:
            case "recording":
                statics = compensation.cms(statics, speech=speech, normalize_variance=self.normalize_variance)
            case "sliding":
                statics = compensation.sliding_cms(statics, self.window, normalize_variance=self.normalize_variance)
            case "rasta":
                statics = compensation.rasta(statics, self.rasta_pole)
            case "fir":
                statics = compensation.fir(statics, self.fir_taps)
            case "warp":
                statics = compensation.warp(statics, self.window)
        if self.pitch:
            statics = np.hstack([statics, cepstra[:, self.num_ceps :]])
        return deltas.add_deltas(statics, self.delta_order)


@lru_cache(maxsize=32)
def _mfcc(front_end: FrontEnd) -> Mfcc:
    return Mfcc(
        sample_rate=front_end.sample_rate,
        frame_ms=front_end.frame_ms,
        shift_ms=front_end.shift_ms,
        num_filters=front_end.num_filters,
        num_ceps=front_end.num_ceps,
        low_hz=front_end.low_hz,
        high_hz=front_end.high_hz,
        taper="hamming",
        lifter=0,
        use_energy=False,
    )
