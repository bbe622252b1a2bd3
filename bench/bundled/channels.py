"""Rooms, backgrounds, microphones and lines for training examples, applied to spectra, where each costs one product."""

from pathlib import Path

import numpy as np
import scipy.fft

from bundled import prepare, sounds
from bundled.corpora import RATE


class Channels:
    """Banks of responses and backgrounds for examples of `length` samples, whose speech has a level of 1."""

    def __init__(self, length: int, noise: Path, babble: np.ndarray, count: int = 1500) -> None:
        rng = np.random.default_rng(length)
        self.length, self._hertz = length, np.maximum(scipy.fft.rfftfreq(length, 1 / RATE), 1).astype(np.float32)
        recordings = sounds.recorded(noise)
        self.sounds = [scipy.fft.rfft(sounds.draw(recordings, length, rng)) for _ in range(2 * count)]
        self._babble = [self._crowd(babble, rng) for _ in range(count // 2)]
        self._hiss = [scipy.fft.rfft(rng.normal(size=length).astype(np.float32)) for _ in range(20)]
        self._rooms = [self._room(rng) for _ in range(count)]
        self._microphones = [self._microphone(rng) for _ in range(count)]
        self._wide, self._narrow = ([self._band(narrow, rng) for _ in range(count // 3)] for narrow in (False, True))

    def surround(
        self, spectrum: np.ndarray, rng: np.random.Generator, babble: bool = True, rooms: float = 0.3
    ) -> np.ndarray:
        if rng.random() < rooms:
            spectrum = spectrum * pick(self._rooms, rng)
        if (chance := rng.random()) < 0.45:
            spectrum = spectrum + pick(self.sounds, rng) * gain(rng.uniform(-25, -4))
        elif chance < 0.57 and babble:
            spectrum = spectrum + pick(self._babble, rng) * gain(rng.uniform(-24, -10))
        return spectrum

    def record(self, spectrum: np.ndarray, rng: np.random.Generator, narrow: bool) -> np.ndarray:
        """Through a microphone and a band, which is the telephone's if `narrow`, to samples."""
        band = pick(self._narrow if narrow else self._wide, rng)
        if rng.random() < 0.7:
            spectrum = spectrum * pick(self._microphones, rng)
        spectrum = spectrum * band
        if rng.random() < 0.6:
            # Rounding noise reaches up to half the rate that the audio was stored at, whatever its band.
            top = len(spectrum) // 2 if narrow and rng.random() < 0.8 else len(spectrum)
            spectrum[:top] += pick(self._hiss, rng)[:top] * gain(rng.uniform(-65, -33))
        if narrow and rng.random() < 0.06:  # A crude resampler leaves an image of the band above it.
            half = len(spectrum) // 2
            spectrum[-half:] += spectrum[half - 1 :: -1].conj() * gain(rng.uniform(-35, -5))
        samples = scipy.fft.irfft(spectrum, self.length)
        if rng.random() < 0.05:
            samples = np.tanh(samples / (samples.std() * np.float32(rng.uniform(2, 5)) + 1e-9))
        return samples * np.float32(prepare.LEVEL)

    def _crowd(self, speech: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        mixture = sum(sounds.excerpt(speech, self.length, rng).astype(np.float32) for _ in range(rng.integers(1, 6)))
        return scipy.fft.rfft(mixture / mixture.std())

    def _room(self, rng: np.random.Generator) -> np.ndarray:
        time = np.arange(RATE // 2) / RATE
        response = rng.normal(size=len(time)) * 1e-3 ** (time / rng.uniform(0.1, 0.7))
        response *= (rng.random(len(time)) < (time / 0.04) ** 2 + 0.01) * (time > 0.002)  # Early echoes are few.
        response *= gain(rng.uniform(-16, 3)) / np.linalg.norm(response)
        spectrum = 1 + scipy.fft.rfft(response, self.length) / np.sqrt(1 + self._hertz / rng.uniform(2e3, 2e4))
        return (spectrum / np.sqrt(np.mean(abs(spectrum) ** 2))).astype(np.complex64)

    def _microphone(self, rng: np.random.Generator) -> np.ndarray:
        mel, orders = np.log1p(self._hertz / 700) / np.log1p(RATE / 1400), np.arange(1, 25, dtype=np.float32)
        strengths = rng.normal(size=len(orders)) * rng.uniform(2, 7) / orders ** rng.uniform(0.6, 1.2)
        decibels = strengths @ np.cos(np.float32(np.pi) * np.outer(orders, mel))
        return gain(decibels - decibels[self._hertz < 1500].mean())

    def _band(self, narrow: bool, rng: np.random.Generator) -> np.ndarray:
        low = rng.uniform(60, 380) if narrow else rng.uniform(80, 550) if rng.random() < 0.25 else 10
        high = rng.uniform(3000, 4000) if narrow else rng.uniform(4500, 8000) if rng.random() < 0.25 else 20000
        hertz = self._hertz.astype(np.float64)
        edges = (1 + (low / hertz) ** (2 * rng.integers(2, 11))) * (1 + (hertz / high) ** (2 * rng.integers(4, 40)))
        return (edges**-0.5 * (np.clip((4000 - hertz) / 250, 0, 1) if narrow else 1)).astype(np.float32)


def pick(bank: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    return bank[rng.integers(len(bank))]


def gain(decibels: float | np.ndarray) -> np.ndarray:
    return np.asarray(10 ** (decibels / 20), np.float32)
