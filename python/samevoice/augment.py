"""Simulated channels, rooms, speaking rates and calls, for training and for experiments.

Every function takes mono (samples,) audio with full scale at 1, leaves it unchanged and returns
float32. An option left as None is drawn from `rng`, so a generator seeded alike gives the same
device again, for any recording. These are plausible models, not measurements of real equipment.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
import scipy  # It loads a submodule when first used, which recipes without augmentation never do.
import soxr
from numpy.typing import ArrayLike

from samevoice.arrays import Doubles, Floats, as_finite, frozen
from samevoice.errors import SamevoiceError

TELEPHONE_RATE = 8000
"""The sample rate of what `line` and `telephone` return."""

Handset = Literal["electret", "carbon"]
Law = Literal["mu", "a"]


def line(
    samples: ArrayLike,
    rate: int,
    rng: np.random.Generator,
    *,
    low_hz: float | None = None,
    high_hz: float | None = None,
    ripple_db: float | None = None,
    snr_db: float | None = None,
    level_db: float | None = None,
    law: Law | None = None,
) -> Floats:
    """Send audio down a telephone line. The result is at 8 kHz.

    Args:
        low_hz, high_hz: where the band is 3 dB down; drawn from 180 to 340 and 3150 to 3600.
        ripple_db: the deviation of the response within the band; 0.5 to 2.5.
        snr_db: speech over the line's hiss; 28 to 45.
        level_db: the gain brings the speech to this RMS level, relative to full scale; -32 to -20.
        law: the G.711 companding, "mu" or "a".
    """
    audio = _resample(_as_audio(samples, rate), rate, TELEPHONE_RATE)
    low_hz = _within("low_hz", _draw(rng, 180, 340, low_hz), 1, 1000)
    high_hz = _within("high_hz", _draw(rng, 3150, 3600, high_hz), 1000, 4000)
    ripple = _ripple(rng, _within("ripple_db", _draw(rng, 0.5, 2.5, ripple_db), 0, 20), terms=6)
    level_db = _within("level_db", _draw(rng, -32, -20, level_db), -100, 20)
    snr_db = _draw(rng, 28, 45, snr_db)
    usual_law: Law = "mu" if rng.random() < 0.5 else "a"

    def response_db(hz: Doubles) -> Doubles:
        return _roll_off(low_hz / hz, order=4) + _roll_off(hz / high_hz, order=16) + ripple(hz)

    audio = _at_level(_filter(audio, TELEPHONE_RATE, response_db), 10 ** (level_db / 20))
    return _compand(noise(audio, TELEPHONE_RATE, rng, snr_db=snr_db, slope_db=0), law or usual_law)


def handset(samples: ArrayLike, rate: int, rng: np.random.Generator, kind: Handset = "electret") -> Floats:
    """Speak into a telephone's microphone. Rate, length and level are kept.

    An electret is linear and nearly flat. A carbon button resonates in the midrange, distorts and
    crackles, which no filter on the features can undo.
    """
    if kind not in ("electret", "carbon"):
        raise SamevoiceError(f"a handset is 'electret' or 'carbon', not {kind!r}")
    audio = _as_audio(samples, rate)
    carbon = kind == "carbon"
    low_hz = rng.uniform(300, 550) if carbon else rng.uniform(80, 200)
    peak_hz = rng.uniform(1200, 2400) if carbon else rng.uniform(2200, 3400)
    peak_db = rng.uniform(7, 14) if carbon else rng.uniform(0, 5)
    ripple = _ripple(rng, 2.5 if carbon else 1, terms=8)

    def response_db(hz: Doubles) -> Doubles:
        resonance: Doubles = peak_db / (1 + (2 * np.log2(hz / peak_hz)) ** 2)  # an octave wide
        return _roll_off(low_hz / hz, order=2) + resonance + ripple(hz)

    heard = _filter(audio, rate, response_db)
    if carbon:
        # The granules pack more easily than they loosen, so the curve saturates off center.
        drive, bias = rng.uniform(0.3, 0.7), rng.uniform(0.15, 0.45)
        heard = np.tanh(_at_level(heard, drive) + bias) - np.tanh(np.float32(bias))
        heard *= 1 + rng.uniform(0.02, 0.06) * rng.standard_normal(len(heard), np.float32)
        heard = _filter(heard, rate, lambda hz: _roll_off(150 / hz, order=2) + _roll_off(hz / 3800, order=4))
    return _at_level(heard, _level(audio))


_through_handset = handset  # `telephone` has an argument of the same name


def telephone(samples: ArrayLike, rate: int, rng: np.random.Generator, handset: Handset = "electret") -> Floats:
    """Send audio through a random handset of this kind and a random line. The result is at 8 kHz."""
    return line(_through_handset(samples, rate, rng, handset), rate, rng)


def microphone(samples: ArrayLike, rate: int, rng: np.random.Generator, *, depth_db: float | None = None) -> Floats:
    """Color audio with a smooth random response whose deviation is `depth_db` (drawn from 2 to 5).

    Rate, length and level are kept.
    """
    audio = _as_audio(samples, rate)
    depth_db = _within("depth_db", _draw(rng, 2, 5, depth_db), 0, 20)
    coloring = _ripple(rng, depth_db, terms=8, top_hz=rate / 2)
    return _at_level(_filter(audio, rate, coloring), _level(audio))


def noise(
    samples: ArrayLike,
    rate: int,
    rng: np.random.Generator,
    snr_db: float | None = None,
    source: ArrayLike | None = None,
    *,
    slope_db: float | None = None,
) -> Floats:
    """Add noise.

    Args:
        snr_db: the level of the speech, pauses left out, over that of the noise; drawn from 5 to 25.
        source: (samples,) recorded noise at the same rate, looped from a random point.
        slope_db: without a source, the color in dB for each octave above 100 Hz: 0 is white, -3 is
            pink and -6 is brown; drawn from -6 to 0.
    """
    audio = _as_audio(samples, rate)
    snr_db = _within("snr_db", _draw(rng, 5, 25, snr_db), -100, 200)
    if source is None:
        slope = _within("slope_db", _draw(rng, -6, 0, slope_db), -12, 12)
        added = rng.standard_normal(len(audio), np.float32)
        if slope:
            added = _filter(added, rate, lambda hz: slope * np.log2(np.maximum(hz / 100, 1)))
    else:
        recording = _as_audio(source, rate, "the noise source")
        added = np.resize(np.roll(recording, rng.integers(len(recording))), len(audio))
        if not added.any():
            raise SamevoiceError(f"the {len(added)} samples taken from the noise source are silent")
    rms = math.sqrt(np.mean(added**2))
    return audio + added * (_level(audio) * 10 ** (-snr_db / 20) / rms)


@dataclass(frozen=True, eq=False)
class Room:
    """A (taps,) impulse response, drawn or measured. Call it on recordings at the response's rate."""

    response: Floats

    def __post_init__(self) -> None:
        object.__setattr__(self, "response", frozen(_as_audio(self.response, name="a room's response")))

    @classmethod
    def draw(
        cls, rate: int, rng: np.random.Generator, rt60: float | None = None, *, direct_db: float | None = None
    ) -> Self:
        """Draw the direct sound, a gap until the first reflection, and a tail of decaying noise.

        Args:
            rt60: the seconds in which the tail falls by 60 dB; drawn from 0.2 to 0.8. Above 2 kHz
                it falls faster, as walls and air absorb more.
            direct_db: the direct sound over the tail, lower for a distant speaker; -3 to 10.
        """
        _check_rate(rate)
        rt60 = _within("rt60", _draw(rng, 0.2, 0.8, rt60), 0.01, 20)
        direct_db = _within("direct_db", _draw(rng, -3, 10, direct_db), -100, 100)
        gap = np.zeros(round(rng.uniform(0.003, 0.015) * rate))
        decay = 10 ** np.linspace(0, -3, round(rt60 * rate))
        reflections = rng.standard_normal(len(decay), np.float32)
        lows = _filter(reflections, rate, lambda hz: _roll_off(hz / 2000, order=4))
        tail = lows * decay + (reflections - lows) * decay**1.5
        tail *= 10 ** (-direct_db / 20) / np.linalg.norm(tail)
        return cls(np.concatenate([[1], gap, tail], dtype=np.float32))

    def __call__(self, samples: ArrayLike) -> Floats:
        """Return the audio as heard in this room. Length and level are kept."""
        audio = _as_audio(samples)
        return _at_level(scipy.signal.oaconvolve(audio, self.response)[: len(audio)], _level(audio))


def room(
    samples: ArrayLike,
    rate: int,
    rng: np.random.Generator,
    rt60: float | None = None,
    *,
    direct_db: float | None = None,
) -> Floats:
    """Play audio in a new room. `Room.draw` explains the options, and makes a room to keep."""
    return Room.draw(rate, rng, rt60, direct_db=direct_db)(samples)


def speed(samples: ArrayLike, factor: float) -> Floats:
    """Play audio `factor` times as fast, like a tape: the pitch and the formants move too."""
    return _resample(_as_audio(samples), _within("factor", factor, 0.1, 10), 1)


def tempo(samples: ArrayLike, rate: int, factor: float) -> Floats:
    """Make speech `factor` times as fast at the same pitch, by waveform-similarity overlap-add.

    Output frames are evenly spaced. Each is cut from near its nominal place in the input, at the
    offset that looks most like what followed the frame before, so that pitch periods line up.
    """
    audio = _as_audio(samples, rate)
    length = max(round(len(audio) / _within("factor", factor, 0.1, 10)), 1)
    hop, reach = round(0.015 * rate), round(0.008 * rate)  # the search spans one period at 62 Hz
    width = 2 * hop
    window = scipy.signal.get_window("hann", width).astype(np.float32)
    places = np.rint(np.arange(length // hop + 2) * hop * factor).astype(int)
    padded = np.pad(audio, (hop + reach, max(places[-1] - len(audio), 0) + width + reach))

    output = np.zeros((len(places) + 1) * hop, np.float32)
    natural = reach
    for index, place in enumerate(places.tolist()):
        region = padded[place : place + width + 2 * reach]
        start = place + _best_match(region, padded[natural : natural + width])
        output[index * hop : index * hop + width] += window * padded[start : start + width]
        natural = start + hop
    return output[hop : hop + length]


class Turn(NamedTuple):
    """From `start` to `end`, in seconds, the voice with this index speaks."""

    start: float
    end: float
    voice: int


@dataclass(frozen=True, eq=False)
class Call:
    """A conversation on one channel: its (samples,) audio, and who speaks when."""

    samples: Floats
    turns: tuple[Turn, ...]


def call(
    voices: Sequence[ArrayLike],
    rate: int,
    rng: np.random.Generator,
    seconds: float = 60,
    shares: Sequence[float] | None = None,
    *,
    turn_seconds: float = 4,
) -> Call:
    """Let two or more voices take turns on one channel, without overlap and at their own levels.

    Args:
        voices: (samples,) audio for each speaker, used from its start and never repeated, so it
            must last for that speaker's share of the call.
        shares: (voices,) each one's share of the time, in any unit; equal by default.
        turn_seconds: the mean length of a turn. Turns get longer if that is needed to give the
            voice with the smallest share a second at a time.
    """
    if len(voices) < 2:
        raise SamevoiceError(f"a call needs at least 2 voices, not {len(voices)}")
    _check_rate(rate)
    _within("seconds", seconds, 1, 86_400)
    _within("turn_seconds", turn_seconds, 0.1, 86_400)
    weights = np.ones(len(voices)) if shares is None else as_finite(shares, np.float64, (len(voices),), "shares")
    if weights.min() <= 0:
        raise SamevoiceError(f"shares must be positive, not {weights.tolist()}")
    lengths = np.diff(np.rint(weights.cumsum() / weights.sum() * seconds * rate).astype(int), prepend=0)
    rounds = max(min(round(seconds / turn_seconds / len(voices)), lengths.min() // rate), 1)

    pieces = []
    for voice, length in enumerate(lengths):
        audio = _as_audio(voices[voice], rate, f"voice {voice}")
        if len(audio) < length:
            raise SamevoiceError(
                f"voice {voice} lasts {len(audio) / rate:g} s, but its share of the call is "
                f"{length / rate:g} s; give more audio or ask for fewer seconds"
            )
        cuts = rng.dirichlet(np.full(rounds, 4)).cumsum()[:-1] * length
        pieces.append(np.split(audio[:length], cuts.astype(int)))

    order = rng.permutation(len(voices)).tolist()
    spoken = [(voice, pieces[voice][index]) for index in range(rounds) for voice in order]
    times = (np.cumsum([0] + [len(piece) for _, piece in spoken]) / rate).tolist()
    return Call(
        samples=np.concatenate([_fade(piece, rate) for _, piece in spoken]),
        turns=tuple(Turn(times[index], times[index + 1], voice) for index, (voice, _) in enumerate(spoken)),
    )


def _as_audio(samples: ArrayLike, rate: int | None = None, name: str = "samples") -> Floats:
    if rate is not None:
        _check_rate(rate)
    audio = as_finite(samples, np.float32, (None,), name)
    if len(audio) == 0:
        raise SamevoiceError(f"{name} must hold at least one sample")
    _within(f"the peak of {name}", float(max(audio.max(), -audio.min())), 0, 2**32)  # squares must not overflow
    return audio


def _check_rate(rate: int) -> None:
    _within("the sample rate", rate, 1000, 768_000)


def _within(name: str, value: float, low: float, high: float) -> float:
    if not low <= value <= high:
        raise SamevoiceError(f"{name} must be from {low:g} to {high:g}, not {value:g}")
    return float(value)


def _draw(rng: np.random.Generator, low: float, high: float, given: float | None) -> float:
    """Return `given`, or else a uniform draw. It always draws, so fixing one option moves no other."""
    drawn = rng.uniform(low, high)
    return drawn if given is None else given


def _level(audio: Floats) -> float:
    """Return the RMS of the blocks within 15 dB of the mean power, so that pauses do not count."""
    block = min(256, len(audio))
    blocks = audio[: len(audio) // block * block].reshape(-1, block)
    powers = np.einsum("ij,ij->i", blocks, blocks).astype(np.float64) / block
    return math.sqrt(powers[powers >= powers.mean() / 32].mean())


def _at_level(audio: Floats, level: float) -> Floats:
    present = _level(audio)
    return audio * (level / present) if present else audio


def _resample(audio: Floats, rate: float, new_rate: float) -> Floats:
    if len(audio) * new_rate < rate:
        raise SamevoiceError(f"{len(audio)} samples are too few to shorten {rate / new_rate:g} times")
    return audio.copy() if rate == new_rate else np.asarray(soxr.resample(audio, rate, new_rate), np.float32)


def _filter(audio: Floats, rate: int, response_db: Callable[[Doubles], Doubles]) -> Floats:
    """Apply a response, given as a function of hertz, with a centered FIR filter of 32 ms."""
    taps = 2 * round(0.016 * rate) + 1
    hz = np.maximum(scipy.fft.rfftfreq(taps, 1 / rate), 1)  # responses divide by the frequency
    kernel = scipy.fft.fftshift(scipy.fft.irfft(10 ** (response_db(hz) / 20), taps)) * np.hanning(taps)
    return np.asarray(scipy.signal.oaconvolve(audio, kernel.astype(np.float32), mode="same"), np.float32)


def _roll_off(ratio: Doubles, order: int) -> Doubles:
    """Return a Butterworth edge in dB: flat where `ratio` is small, and 3 dB down where it is 1."""
    return -10 * np.log10(1 + ratio ** (2 * order))


def _ripple(
    rng: np.random.Generator, deviation_db: float, terms: int, top_hz: float = TELEPHONE_RATE / 2
) -> Callable[[Doubles], Doubles]:
    """Draw a response in dB: cosines on the mel scale up to `top_hz`, the slow ones strongest."""
    orders = np.arange(1, terms + 1)
    amplitudes = rng.standard_normal(terms) / np.sqrt(orders)
    amplitudes *= deviation_db * math.sqrt(2) / np.linalg.norm(amplitudes)
    angles = np.pi * orders / math.log1p(top_hz / 700)
    return lambda hz: np.cos(np.outer(np.log1p(hz / 700), angles)) @ amplitudes


def _compand(audio: Floats, law: Law) -> Floats:
    """Round to the levels of G.711: a sign, one of 8 octaves, and one of 16 equal steps within it."""
    if law not in ("mu", "a"):
        raise SamevoiceError(f"law is 'mu' or 'a', not {law!r}")
    # In 16-bit units. Mu-law's bias shifts zero into its first octave; A-law extends that one to zero.
    bias, finest = (132, 8) if law == "mu" else (0, 16)
    magnitude = np.minimum(np.abs(audio) * 32768 + bias, 32767)
    step = np.maximum(np.ldexp(np.float32(1 / 32), np.frexp(magnitude)[1]), finest)
    return np.asarray(np.copysign((np.floor(magnitude / step) + 0.5) * step - bias, audio) / 32768, np.float32)


def _best_match(region: Floats, frame: Floats) -> int:
    """Return the offset in `region` of the stretch with the highest cosine to `frame`."""
    energy = np.zeros(len(region) + 1)
    np.cumsum(region * region, out=energy[1:])
    norms = np.sqrt(energy[len(frame) :] - energy[: -len(frame)] + 1e-20)
    similarity = np.correlate(region, frame) / norms
    return int(similarity.argmax()) if similarity.any() else len(similarity) // 2  # silence stays in place


def _fade(audio: Floats, rate: int) -> Floats:
    """Fade both ends over 5 ms, since a click would give a change of speaker away."""
    rise = np.minimum(np.arange(len(audio), dtype=np.float32) / (0.005 * rate), 1)
    return np.asarray(audio * rise * rise[::-1], np.float32)
