"""Mel-frequency cepstra, as Kaldi defines them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from samevoice import _core
from samevoice.arrays import Doubles, Floats, as_array, as_count
from samevoice.errors import SamevoiceError, require_range

Taper = Literal["povey", "hamming", "hann"]
MelScale = Literal["kaldi", "slaney"]

_SLANEY_STEP = 15 * np.log(6.4) / 27
_SCALES: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "kaldi": (lambda hertz: np.log1p(hertz / 700), lambda mel: 700 * np.expm1(mel)),
    "slaney": (
        lambda hertz: np.minimum(hertz / 1000, 1) + np.log(np.maximum(hertz / 1000, 1)) / _SLANEY_STEP,
        lambda mel: 1000 * np.minimum(mel, 1) * np.exp(_SLANEY_STEP * np.maximum(mel - 1, 0)),
    ),
}
"""From hertz to mels, up to a factor, and back."""


@dataclass(frozen=True, kw_only=True)
class Mfcc:
    """Turns samples into cepstra. The defaults are Kaldi's, without its dither."""

    sample_rate: int = 16000
    frame_ms: float = 25
    shift_ms: float = 10
    num_filters: int = 23
    num_ceps: int = 13
    """Counting c0."""
    low_hz: float = 20
    high_hz: float | None = None
    """None is half the sample rate."""
    preemphasis: float = 0.97
    taper: Taper = "povey"
    lifter: float = 22
    """0 is none."""
    use_energy: bool = True
    """Put the frame's log energy in place of c0."""
    mel_scale: MelScale = "kaldi"
    """With "slaney", librosa's filters: evenly spaced below 1 kHz, and all of one area."""
    remove_dc: bool = True
    """Take each frame's mean off it."""

    def __post_init__(self) -> None:
        require_range("sample_rate", self.sample_rate, 1000, 384_000)
        require_range("frame_ms", self.frame_ms, 4, 500)
        require_range("shift_ms", self.shift_ms, 1, self.frame_ms)
        as_count("num_filters", self.num_filters, 1, 512)
        as_count("num_ceps", self.num_ceps, 1, self.num_filters)
        require_range("high_hz", self._top_hz, 1, self.sample_rate / 2)
        require_range("low_hz", self.low_hz, 0, self._top_hz - 1)
        require_range("preemphasis", self.preemphasis, 0, 1)
        require_range("lifter", self.lifter, 0, 1000)
        if not self.remove_dc and self.taper == "hamming":
            raise SamevoiceError('remove_dc can be false only with the tapers "hann" and "povey"')
        self.kernel()

    def __call__(self, samples: ArrayLike) -> Floats:
        """(samples,) as floats of full scale 1, or as int16 -> (whole frames, num_ceps)"""
        return self.with_energy(samples)[0]

    def with_energy(self, samples: ArrayLike) -> tuple[Floats, Floats]:
        """The cepstra, and each frame's log energy (frames,) in the units of 16-bit samples."""
        floats = as_array(samples, np.float32, (None,), "samples")
        kind = np.asarray(samples).dtype
        if kind == np.int16:
            floats = floats / np.float32(32768)
        elif kind.kind != "f":
            raise SamevoiceError(f"samples must be floats of full scale 1, or int16, not {kind}")
        cepstra, log_energy = self.compute(floats)
        if self.use_energy:
            cepstra[:, 0] = log_energy
        return cepstra, log_energy

    def compute(self, samples: Floats, cepstra: bool = True) -> tuple[Floats, Floats]:
        """The cepstra or the log filter bank, and the log energies."""
        values, log_energy = self.kernel(cepstra).compute(samples)
        if self.remove_dc or not len(values):
            return values, log_energy
        # The core always takes a frame's mean off. The taper gives the last sample no weight, so that can cancel it.
        frames = sliding_window_view(samples, self.frame_samples)[:: self.shift_samples].copy()
        frames[:, -1] -= frames.sum(axis=1)
        return _plan(self, cepstra, self.frame_samples).compute(frames.ravel())[0], log_energy

    @property
    def frame_samples(self) -> int:
        return int(self.sample_rate * self.frame_ms / 1000)

    @property
    def shift_samples(self) -> int:
        return int(self.sample_rate * self.shift_ms / 1000)

    @property
    def fft_size(self) -> int:
        return 1 << (self.frame_samples - 1).bit_length()

    def kernel(self, cepstra: bool = True) -> _core.MfccPlan:
        """The core's tables. Without `cepstra`, it stops at the logarithms of the filter bank."""
        return _plan(self, cepstra, self.shift_samples)

    @property
    def corners_hz(self) -> Doubles:
        """(num_filters + 2,): each filter rises from one of these, peaks at the next, and ends at the third."""
        to_mel, to_hertz = _SCALES[self.mel_scale]
        return np.asarray(to_hertz(np.linspace(to_mel(self.low_hz), to_mel(self._top_hz), self.num_filters + 2)))

    @property
    def _top_hz(self) -> float:
        return self.sample_rate / 2 if self.high_hz is None else self.high_hz


@lru_cache(maxsize=32)
def _plan(mfcc: Mfcc, cepstra: bool, shift: int) -> _core.MfccPlan:
    window, filters, cosines = (table(mfcc).astype(np.float32) for table in (_window, _filters, _cosines))
    return _core.MfccPlan(window, shift, mfcc.preemphasis, filters, cosines if cepstra else cosines[:0])


def _window(mfcc: Mfcc) -> Doubles:
    hann = np.hanning(mfcc.frame_samples)
    tapers = {"povey": hann**0.85, "hamming": 0.08 + 0.92 * hann, "hann": hann}
    if mfcc.taper not in tapers:
        raise SamevoiceError(f"taper must be one of {', '.join(tapers)}, not {mfcc.taper!r}")
    return np.asarray(tapers[mfcc.taper], np.float64)


def _filters(mfcc: Mfcc) -> Doubles:
    """(filters, bins): triangles that are evenly spaced on the mel scale."""
    if mfcc.mel_scale not in _SCALES:
        raise SamevoiceError(f"mel_scale must be {' or '.join(_SCALES)}, not {mfcc.mel_scale!r}")
    bins, corners = np.arange(mfcc.fft_size // 2) * mfcc.sample_rate / mfcc.fft_size, mfcc.corners_hz[:, None]
    if mfcc.mel_scale == "kaldi":  # Its triangles are straight in mels, and Slaney's in hertz.
        bins, corners = map(_SCALES["kaldi"][0], (bins, corners))
    lows, peaks, highs = corners[:-2], corners[1:-1], corners[2:]
    filters: Doubles = np.minimum((bins - lows) / (peaks - lows), (highs - bins) / (highs - peaks)).clip(min=0)
    if not (filters.max(axis=1) > 1e-6).all():
        raise SamevoiceError(
            f"{mfcc.num_filters} filters are too narrow for frames of {mfcc.frame_ms:g} ms; use fewer filters"
        )
    return filters if mfcc.mel_scale == "kaldi" else filters * 2 / (highs - lows)


def dct(orders: int, size: int) -> Doubles:
    """(orders, size): the first rows of the orthonormal DCT-II."""
    order = np.arange(orders)[:, None]
    return np.asarray(np.sqrt(np.where(order, 2, 1) / size) * np.cos(np.pi / size * order * (np.arange(size) + 0.5)))


def _cosines(mfcc: Mfcc) -> Doubles:
    """(cepstra, filters), liftered."""
    cosines = dct(mfcc.num_ceps, mfcc.num_filters)
    if mfcc.lifter:
        cosines *= 1 + mfcc.lifter / 2 * np.sin(np.pi * np.arange(mfcc.num_ceps)[:, None] / mfcc.lifter)
    return cosines
