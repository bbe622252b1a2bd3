"""Sounds that are not speech: recorded ones from ESC-10 and Debian's packages, and synthetic tones, tunes and noise.

Some recordings of every kind are held out, so that a detector can be tried on sounds that it never saw.
"""

from collections import defaultdict
from pathlib import Path

import numpy as np
import scipy.fft

from bundled.corpora import RATE, read

PACKAGES = (
    "singularity-music hyperrogue-music drascula-music planetblupi-music-ogg asc-music asterisk-moh-opsound-wav "
    "bucklespring-data tuxpaint-stamps-default sound-theme-freedesktop"
)
_SHARE = Path("/usr/share")
_MUSIC = ["games/singularity/music/*.ogg", "hyperrogue/music/*.ogg", "scummvm/drascula/audio/*.ogg"]
_HELD_OUT_MUSIC = ["asterisk/moh/*.wav", "games/asc/music/*.mp3", "planetblupi/music/*.ogg"]


def recorded(noise: Path, held_out: bool = False, music_seconds: float = 50) -> dict[str, list[np.ndarray]]:
    """Recordings by kind. `noise` has a folder for each class of ESC-10, whose first fold is held out."""
    found = defaultdict(list)
    for path in sorted(noise.glob("*/*")):
        if path.name.startswith("1-") == held_out:
            found[path.parent.name].append(read(path))
    found["music"] = [read(path, music_seconds) for path in _files(_HELD_OUT_MUSIC if held_out else _MUSIC)]
    effects = {
        "animals": [path for path in _files(["tuxpaint/stamps/animals/**/*.ogg"]) if "_desc" not in path.name],
        "alerts": [path for path in _files(["sounds/freedesktop/stereo/*.oga"]) if "audio-" not in path.name],
        "keys": _files(["buckle/wav/*.wav"]),
    }
    for kind, paths in effects.items():
        found[kind] = [read(path) for index, path in enumerate(paths) if (index % 4 == 0) == held_out]
    rng, keys = np.random.default_rng(0), found.pop("keys")
    found["typing"] = [_scattered(keys, rng) for _ in range(10)]
    return {kind: [clip for clip in clips if len(clip) > 800 and clip.any()] for kind, clips in found.items()}


def _files(patterns: list[str]) -> list[Path]:
    found = [sorted(_SHARE.glob(pattern)) for pattern in patterns]
    if not all(found):
        raise SystemExit(f"Some sounds are missing. Install them with: apt-get install {PACKAGES}")
    return [path for paths in found for path in paths]


def _scattered(clips: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    whole = np.zeros(6 * RATE, np.float32)
    for start in rng.integers(5 * RATE, size=rng.integers(15, 80)):
        clip = clips[rng.integers(len(clips))][:RATE]
        whole[start : start + len(clip)] += clip * rng.uniform(0.3, 1)
    return whole


def excerpt(clip: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
    """A stretch from a random place, looped if need be."""
    start = rng.integers(len(clip) - length + 1 if len(clip) >= length else len(clip))
    return clip[start : start + length] if len(clip) >= length else np.resize(np.roll(clip, -start), length)


def noise(length: int, rng: np.random.Generator) -> np.ndarray:
    """Steady, from blue to brown."""
    hertz = np.maximum(scipy.fft.rfftfreq(length, 1 / RATE), 40)
    return scipy.fft.irfft(scipy.fft.rfft(rng.normal(size=length)) * hertz ** rng.uniform(-1, 0.3), length)


def hum(length: int, rng: np.random.Generator) -> np.ndarray:
    orders = np.arange(1, rng.integers(3, 25))
    return _partials(np.full(length, np.exp(rng.uniform(3.7, 5.2))), orders, rng.random(len(orders)) ** 2 / orders)


def signals(length: int, rng: np.random.Generator) -> np.ndarray:
    """Beeps, ringing, keypad tones, sweeps and sirens."""
    whole, position = np.zeros(length), 0
    while position < length:
        size = min(int(RATE * np.exp(rng.uniform(-2.8, 0.8))), length - position)
        time, pitch = np.arange(size) / RATE, np.exp(rng.uniform(5.3, 8.1))
        wobble = np.sin(2 * np.pi * np.exp(rng.uniform(-1.5, 3)) * time) * rng.choice([0, 0, 0, 0.05, 0.3])
        ratios = [[1], [1, rng.uniform(1.02, 1.2)], [1, rng.uniform(1.2, 2.4)], [1, 3, 5, 7], [1, 2, 3, 4, 5]]
        chosen = np.array(ratios[rng.integers(len(ratios))])
        whole[position : position + size] = _partials(pitch * (1 + wobble), chosen, chosen ** -rng.uniform(0, 1.5))
        position += size + int(RATE * np.exp(rng.uniform(-3, -0.3)))
    return whole


def tune(length: int, rng: np.random.Generator) -> np.ndarray:
    """A synthesizer's notes or chords, struck or held, with or without vibrato."""
    whole, position = np.zeros(length + RATE), 0
    orders = np.arange(1, rng.integers(2, 14))
    strengths, decay = rng.random(len(orders)) / orders ** rng.uniform(0, 1.5), np.exp(rng.uniform(-1, 3.2))
    root, beat, voices = np.exp(rng.uniform(4.4, 6.3)), rng.uniform(0.1, 0.5), rng.integers(1, 4)
    depth = rng.choice([0, 0, 0.015])
    while position < length:
        time = np.arange(int(RATE * beat * rng.choice([1, 1, 2]))) / RATE
        shape = np.exp(-decay * time) * np.minimum(time / rng.choice([1e-3, 0.03]), 1)
        for step in rng.integers(17, size=voices):
            pitch = root * 2 ** (step / 12) * (1 + depth * np.sin(36 * time))
            whole[position : position + len(time)] += shape * _partials(pitch, orders, strengths)
        position += len(time)
    return whole[:length]


def _partials(pitch: np.ndarray, ratios: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    audible = (ratios * pitch.max() < RATE / 2) | (ratios == 1)
    phases = np.outer(ratios[audible], np.cumsum(pitch) / RATE) % 1
    return strengths[audible] @ np.sin(2 * np.pi * phases.astype(np.float32))


SYNTHETIC = (noise, hum, signals, tune)


def draw(recordings: dict[str, list[np.ndarray]], length: int, rng: np.random.Generator) -> np.ndarray:
    """Any sound, with a root mean square of 1."""
    if rng.random() < 0.3:
        sound = SYNTHETIC[rng.integers(len(SYNTHETIC))](length, rng)
    else:
        clips = recordings["music" if rng.random() < 0.35 else rng.choice(sorted(recordings))]
        sound = excerpt(clips[rng.integers(len(clips))], length, rng)
    return (sound / sound.std()).astype(np.float32) if sound.std() > 1e-6 else draw(recordings, length, rng)
