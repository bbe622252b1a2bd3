"""The settings that define a system's features."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal

import msgspec
import numpy as np

from samevoice.arrays import Flags, Floats
from samevoice.errors import SamevoiceError, require_range
from samevoice.features import compensation, deltas, pitch
from samevoice.features.mfcc import MelScale, Mfcc, Taper

Compensation = Literal["none", "recording", "sliding", "rasta", "fir", "warp"]

_RECORDING_REACH = 1500
"""Frames on either side that stand for the whole recording, when that is too long to hold."""
_EMBEDDING_SECONDS = 10.0
"""How much speech an embedding from elsewhere is taken to stand for, since it does not say."""
_LARGEST_EMBEDDING = 4096


class FrontEnd(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Cepstra, then channel compensation, then deltas."""

    sample_rate: int = 16000
    any_band: bool = False
    """Take audio that lacks the high filters, down to 8 kHz. Only a scorer that was trained so can bear that."""
    vad: Literal["energy", "trained", "both"] = "energy"
    """Which frames are speech: the loud ones, those that the trained detector finds, or the loud ones among those."""
    frame_ms: float = 25.0
    shift_ms: float = 10.0
    taper: Taper = "hamming"
    remove_dc: bool = True
    mel_scale: MelScale = "kaldi"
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
    compensated_ceps: int = 0
    """Compensate only the first so many, counting c0; 0 is all. A channel is smooth, so it lies mostly in those."""
    rasta_pole: float = 0.98
    fir_taps: tuple[float, ...] = ()
    pitch: bool = False
    """Follow the cepstra with the pitch and its clarity, which are not compensated."""
    delta_order: int = 1
    embedding_dims: int = 0
    """If not 0, the data are no audio but embeddings of this size, and no other setting applies."""

    def __post_init__(self) -> None:
        require_range("num_ceps", self.num_ceps, 2, self.num_filters)
        require_range("window", self.window, 2, 60_000)
        require_range("rasta_pole", self.rasta_pole, 0, 0.999)
        require_range("delta_order", self.delta_order, 0, deltas.HIGHEST_ORDER)
        require_range("the number of fir_taps", len(self.fir_taps), 0, 10_000)
        require_range("compensated_ceps", self.compensated_ceps, 0, self.num_ceps)
        require_range("embedding_dims", self.embedding_dims, 0, _LARGEST_EMBEDDING)
        if self.vad != "energy" and (self.shift_ms != 10 or not 20 <= self.frame_ms <= 32 or self.sample_rate < 8000):
            raise SamevoiceError("the trained vad needs frames of 20 to 32 ms, every 10 ms, at 8000 Hz or more")
        if self.compensation == "fir" and not self.fir_taps:
            raise SamevoiceError('the compensation "fir" needs fir_taps')
        _mfcc(self)

    @property
    def mfcc(self) -> Mfcc:
        return _mfcc(self)

    @property
    def dims(self) -> int:
        return self.embedding_dims or (self.raw_dims - (not self.keep_c0)) * (self.delta_order + 1)

    @property
    def raw_dims(self) -> int:
        """The width of what `analyze` gives."""
        return self.num_ceps + pitch.COLUMNS * self.pitch

    @property
    def centered_columns(self) -> Flags:
        """(dims,): those whose mean over a recording is taken out."""
        return np.arange(self.dims) < self._compensated_columns * (self.compensation == "recording")

    @property
    def _compensated_columns(self) -> int:
        return (self.compensated_ceps or self.num_ceps) - (not self.keep_c0)

    @property
    def frame_seconds(self) -> float:
        """The time from one frame to the next."""
        return _EMBEDDING_SECONDS if self.embedding_dims else self.mfcc.shift_samples / self.sample_rate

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
        first = int(not self.keep_c0)
        end = first + max(self._compensated_columns, 1)
        statics, untouched = cepstra[:, first:end], cepstra[:, end:]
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
        statics = np.concatenate([statics, untouched], axis=1) if untouched.size else statics
        return deltas.add_deltas(statics, self.delta_order) if self.delta_order else np.ascontiguousarray(statics)


class FrontEnds:
    """Several front ends with one framing, whose features lie side by side. The first detects the speech for all."""

    def __init__(self, front_ends: Iterable[FrontEnd]) -> None:
        self.members = tuple(dict.fromkeys(front_ends))
        self.first = self.members[0]
        for name in ("sample_rate", "any_band", "vad", "frame_ms", "shift_ms"):
            if len({getattr(each, name) for each in self.members}) > 1:
                raise SamevoiceError(f"every front end of a system must have the same {name}")
        self.dims, self.reach = sum(each.dims for each in self.members), max(each.reach for each in self.members)
        self.centered_columns = np.concatenate([each.centered_columns for each in self.members])

    def columns(self, front_end: FrontEnd, width: str = "dims") -> slice:
        """Where its features lie or, with the width "raw_dims", its cepstra."""
        start = sum(getattr(each, width) for each in self.members[: self.members.index(front_end)])
        return slice(start, start + getattr(front_end, width))

    def analyze(self, samples: Floats) -> tuple[Floats, Floats]:
        cepstra, log_energies = zip(*(each.analyze(samples) for each in self.members), strict=True)
        return _side_by_side(cepstra), log_energies[0]

    def complete(self, cepstra: Floats, speech: Flags) -> Floats:
        return _side_by_side(
            [each.complete(cepstra[:, self.columns(each, "raw_dims")], speech) for each in self.members]
        )


def _side_by_side(parts: Sequence[Floats]) -> Floats:
    return parts[0] if len(parts) == 1 else np.hstack(parts)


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
        taper=front_end.taper,
        remove_dc=front_end.remove_dc,
        mel_scale=front_end.mel_scale,
        lifter=0,
        use_energy=False,
    )
