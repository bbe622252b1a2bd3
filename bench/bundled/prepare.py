"""Decodes the training speech once, into the arrays that the networks' training reads.

python -m bundled.prepare SPEECH WORK
"""

import argparse
import io
import json
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import scipy.fft
import scipy.ndimage
import soundfile
import soxr

from bundled import corpora
from bundled.corpora import RATE
from samevoice.features import Mfcc

SHIFT = RATE // 100
LEVEL = 0.04
"""The root mean square of every clip's speech."""
VERSIONS = ("plain", "repitched", "coded")
_ENERGY = Mfcc(num_filters=2, num_ceps=1, low_hz=100, high_hz=5000, preemphasis=0.9, use_energy=False)
_CODECS = [
    (8000, {"format": "WAV", "subtype": "GSM610"}),
    (8000, {"format": "WAV", "subtype": "GSM610"}),
    (8000, {"format": "AU", "subtype": "G723_24"}),
    (8000, {"format": "MP3", "compression_level": 0.9, "bitrate_mode": "CONSTANT"}),
    (16000, {"format": "MP3", "compression_level": 0.92, "bitrate_mode": "CONSTANT"}),
]


def speech_frames(samples: np.ndarray) -> np.ndarray:
    """Which 10 ms frames of a fairly clean clip are speech: the loud ones, with their edges and the gaps in words."""
    energy = _ENERGY(np.pad(samples, 120))[:, 0] / np.sqrt(2)
    energy = scipy.ndimage.median_filter(energy, 5)
    low, high = np.quantile(energy[energy > -10] if (energy > -10).any() else energy, [0.05, 0.97])
    loud = np.pad(energy > max(low + 0.3 * (high - low), high - 7.5), 16)
    loud = scipy.ndimage.binary_opening(scipy.ndimage.binary_closing(loud, np.ones(12)), np.ones(7))
    return scipy.ndimage.binary_dilation(loud, np.ones(5))[16:-16]


def repitched(samples: np.ndarray, factor: float) -> np.ndarray:
    """The same voice in another mood: resampling moves pitch and formants, and a filter moves the formants back."""
    size, hop = 512, 256
    faster = np.resize(soxr.resample(samples, RATE * factor, RATE, "LQ"), len(samples) + size + hop)
    window = np.sin(np.pi * (np.arange(size, dtype=np.float32) + 0.5) / size)
    spectra = scipy.fft.rfft(np.lib.stride_tricks.sliding_window_view(faster, size)[::hop] * window)
    bins = np.arange(size // 2 + 1)
    cosines, moved = (
        np.cos(2 * np.pi / size * np.outer(np.arange(1, 30), np.minimum(bins * scale, bins[-1]))).astype(np.float32)
        for scale in (1, factor)
    )
    cepstra = np.log(abs(spectra) + 1e-3) @ cosines.T * np.float32(4 / size)
    frames = scipy.fft.irfft(spectra * np.exp(np.clip(cepstra @ (moved - cosines), -2.5, 2.5))) * window
    return (frames[1:, :hop] + frames[:-1, hop:]).ravel()[: len(samples)]


def coded(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    rate, settings = _CODECS[rng.integers(len(_CODECS))]
    file = io.BytesIO()
    soundfile.write(file, np.clip(soxr.resample(samples, RATE, rate), -1, 1), rate, **settings)
    file.seek(0)
    decoded = soundfile.read(file, frames=len(samples), dtype="float32")[0]
    return np.resize(soxr.resample(decoded, rate, RATE), len(samples))


def _prepare(numbered: tuple[int, corpora.Speaker]) -> dict:
    number, speaker = numbered
    rng = np.random.default_rng(number)
    whole, labels, plain, sessions = [], [], [], []
    for session, clips in enumerate(speaker.sessions):
        for samples in map(corpora.read, clips):
            speech = speech_frames(samples)
            frames = samples[: len(speech) * SHIFT].reshape(-1, SHIFT)
            if speech.sum() >= 15:
                frames = frames * (LEVEL / frames[speech].std())
                plain.append(frames[speech].ravel())
                sessions.append(session)
                if len(whole) < 6:
                    whole.append(frames.ravel())
                    labels.append(speech)
    if not plain:
        return {}
    versions = {
        "plain": plain,
        "repitched": [repitched(clip, np.exp(rng.choice([-0.6, 1, 1]) * rng.uniform(0.05, 0.28))) for clip in plain],
        "coded": [coded(np.concatenate(plain[first : first + 4]), rng) for first in range(0, len(plain), 4)],
        "whole": whole,
    }
    arrays = {name: (np.concatenate(clips).clip(-1, 1) * 32767).astype(np.int16) for name, clips in versions.items()}
    entry = {name: getattr(speaker, name) for name in ("corpus", "name", "sex", "is_child", "is_held_out")}
    entry |= {"lengths": list(map(len, plain)), "sessions": sessions, "whole_frames": list(map(len, labels))}
    return {"entry": entry, "arrays": arrays | {"labels": np.concatenate(labels)}}


def load(work: Path, name: str) -> np.ndarray:
    """One of VERSIONS, which hold speech alone; "whole", some clips with their pauses; or those clips' "labels"."""
    return np.asarray(np.memmap(work / f"{name}.raw", np.bool_ if name == "labels" else np.int16, "r"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("speech", type=Path)
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    entries, files = [], {name: (arguments.work / f"{name}.raw").open("wb") for name in (*VERSIONS, "whole", "labels")}
    with ProcessPoolExecutor() as pool:
        for prepared in filter(None, pool.map(_prepare, enumerate(corpora.speakers(arguments.speech)), chunksize=4)):
            entries.append(prepared["entry"])
            for name, array in prepared["arrays"].items():
                files[name].write(array.tobytes())
    for file in files.values():
        file.close()
    (arguments.work / "speakers.json").write_text(json.dumps(entries))


if __name__ == "__main__":
    main()
