"""Samples as the front end wants them: finite float32 on a [-1, 1] scale, at its own rate."""

import io
from functools import cache
from numbers import Real
from typing import Literal, get_args

import numpy as np
import soundfile
from numpy.typing import ArrayLike

from samevoice.arrays import Floats, as_array
from samevoice.errors import SamevoiceError

Encoding = Literal["pcm", "mulaw", "alaw"]
"""Of audio without a header. PCM is 16 bits, little-endian."""

BLOCK_SAMPLES = 2**18
MIN_RATE = 4_000
MAX_RATE = 768_000
MAX_CHANNELS = 64
MAX_AMPLITUDE = 2.0**32
"""Far past any clipping, and short of what would overflow a float32 power spectrum."""


def truncated(name: str) -> SamevoiceError:
    cure = "copy it again, or save what is left with ffmpeg"
    return SamevoiceError(f"{name}: is truncated or damaged, with less audio than its header claims; {cure}")


def as_rate(rate: float, name: str = "audio") -> int:
    """Return a sample rate as an integer, or say why speech cannot have it."""
    if not isinstance(rate, int | Real) or not MIN_RATE <= rate <= MAX_RATE or rate % 1:
        cure = f"it must be a whole number of hertz from {MIN_RATE} to {MAX_RATE}"
        raise SamevoiceError(f"{name}: a sample rate of {rate!r:.40} cannot be used; {cure}")
    return int(rate)


def to_float(samples: ArrayLike, name: str = "audio") -> Floats:
    """Return samples, (n,) or (n, channels), as checked float32. Copies only if it must.

    Integers are divided by their type's full scale, except that 64-bit ones are taken as 16-bit
    samples: no recorder makes them, but a list of Python integers does.
    """
    try:
        array = np.asarray(samples)
    except ValueError as error:
        raise SamevoiceError(f"{name}: samples must be a rectangular array of numbers") from error
    if array.dtype.kind not in "iuf":
        cure = "for raw bytes give their encoding, to Audio.from_bytes or to the stream"
        raise SamevoiceError(f"{name}: samples must be floats or integers, not {array.dtype.name}; {cure}")
    if array.ndim != 1 and not (array.ndim == 2 and 1 <= array.shape[1] <= MAX_CHANNELS):
        transposed = array.ndim == 2 and 1 <= len(array) <= MAX_CHANNELS
        cure = "for (channels, n) pass samples.T" if transposed else f"at most {MAX_CHANNELS} channels are read"
        raise SamevoiceError(f"{name}: samples must have shape (n,) or (n, channels), not {array.shape}; {cure}")
    floats = as_array(array, np.float32, array.shape, name)
    if array.dtype.kind == "f":
        if not _peak(floats) <= MAX_AMPLITUDE:
            raise SamevoiceError(f"{name}: has NaN, infinite or huge samples; export it again within [-1, 1]")
        return floats
    bits = 16 if array.itemsize == 8 else 8 * array.itemsize
    floats *= 2.0 ** (1 - bits)
    if array.dtype.kind == "u":
        floats -= 1
    if array.itemsize == 8 and _peak(floats) > 1:
        raise SamevoiceError(f"{name}: the scale of {array.dtype} samples is unknown; pass floats in [-1, 1]")
    return floats


class RawDecoder:
    """Turns bytes without a header into samples. A sample may be split between two pushes."""

    def __init__(self, encoding: Encoding, name: str) -> None:
        if encoding not in get_args(Encoding):
            raise SamevoiceError(
                f"{name}: the encoding must be one of {', '.join(get_args(Encoding))}, not {encoding!r}"
            )
        self._encoding, self.rest = encoding, b""

    def push(self, content: bytes | bytearray | memoryview) -> Floats:
        whole = self.rest + content
        if self._encoding != "pcm":
            return _levels(self._encoding)[np.frombuffer(whole, np.uint8)]
        self.rest = whole[len(whole) // 2 * 2 :]
        return to_float(np.frombuffer(whole, "<i2", len(whole) // 2))


@cache
def _levels(encoding: Encoding) -> Floats:
    """What each byte of G.711 stands for."""
    layout = {"format": "RAW", "samplerate": 8000, "channels": 1, "subtype": "ULAW" if encoding == "mulaw" else "ALAW"}
    return np.asarray(soundfile.read(io.BytesIO(bytes(range(256))), dtype="float32", **layout)[0])


class Resampler:
    """Changes the rate of a stream. The output does not depend on how the input was cut up."""

    def __init__(self, from_rate: int, to_rate: int, channels: int | None = None) -> None:
        """Chunks have the shape (n,), or (n, channels) if `channels` is given."""
        self._nothing = np.empty((0,) if channels is None else (0, channels), np.float32)
        self._stream = None
        if as_rate(from_rate) != as_rate(to_rate):
            import soxr  # most audio is at the right rate already, and start-up time counts

            self._stream = soxr.ResampleStream(int(from_rate), int(to_rate), channels or 1, dtype="float32")

    def push(self, samples: Floats) -> Floats:
        """Return the output that is ready, which lags a little behind the input."""
        samples = np.ascontiguousarray(samples)
        return samples if self._stream is None else self._stream.resample_chunk(samples)

    def finish(self) -> Floats:
        """Return the rest of the output. Nothing can be pushed afterwards."""
        return self._nothing if self._stream is None else self._stream.resample_chunk(self._nothing, last=True)


def _peak(samples: Floats) -> float:
    """The largest magnitude, or NaN if there is one."""
    return float(np.maximum(samples.max(initial=0), -samples.min(initial=0)))
