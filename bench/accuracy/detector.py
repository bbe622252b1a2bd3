"""Compares the speech detector with the energy rule and with Silero VAD, on speakers and sounds that it never saw.

python -m accuracy.detector SPEECH NOISE

Silero VAD needs `pip install onnxruntime` and `pip install --no-deps silero-vad`.
"""

import argparse
import importlib.util
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import soxr

from bundled import corpora, prepare, sounds
from bundled.corpora import RATE
from samevoice import augment
from samevoice.features import FrontEnd, extract_speech

Detect = Callable[[np.ndarray], np.ndarray]
"""From samples to a flag for each 10 ms."""
_WORD_FRAMES = 10


def ours(vad: str, samples: np.ndarray) -> np.ndarray:
    flags = np.zeros(len(samples) // prepare.SHIFT, bool)
    for piece in extract_speech(FrontEnd(vad=vad, compensation="none", delta_order=0), [samples]):
        flags[piece.positions + 1] = True
    return flags


@cache
def _silero_model() -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    folder = Path(importlib.util.find_spec("silero_vad").origin).parent
    return onnxruntime.InferenceSession(folder / "data/silero_vad.onnx", options)


def silero(samples: np.ndarray) -> np.ndarray:
    """With its default rule: speech starts at a probability of 0.5, and goes on down to 0.35."""
    padded, state, flags = np.pad(samples, (64, 512)), np.zeros((2, 1, 128), np.float32), [False]
    for first in range(0, len(samples), 512):
        inputs = {"input": padded[None, first : first + 576], "state": state, "sr": np.array(RATE)}
        probability, state = _silero_model().run(None, inputs)
        flags.append(probability.item() > (0.35 if flags[-1] else 0.5))
    return np.array(flags[1:])[np.arange(len(samples) // prepare.SHIFT) * prepare.SHIFT // 512]


def on_a_line(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.resize(soxr.resample(augment.line(samples, RATE, rng), 8000, RATE), len(samples))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("speech", type=Path)
    parser.add_argument("noise", type=Path)
    parser.add_argument("--without-silero", action="store_true")
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    detectors: dict[str, Detect] = {"Trained": partial(ours, "trained"), "Energy rule": partial(ours, "energy")}
    detectors |= {} if arguments.without_silero else {"Silero VAD": silero}

    def row(name: str, measure: Callable[[Detect], float]) -> None:
        print(f"| {name} | {' | '.join(f'{measure(detect):,.1f}' for detect in detectors.values())} |", flush=True)

    def reaching(frames: int, clips: list[np.ndarray], detect: Detect) -> float:
        return 100 * float(np.mean([detect(clip).sum() >= frames for clip in clips]))

    print(f"| | {' | '.join(detectors)} |\n|{'---|' * (len(detectors) + 1)}")
    people = [each for each in corpora.speakers(arguments.speech) if each.is_held_out]
    words = [corpora.read(path) for each in people if each.corpus == "SpeechCommands" for path in each.clips[::2]]
    row("Single words found, %", partial(reaching, _WORD_FRAMES, words))
    row("The same on a telephone line, %", partial(reaching, _WORD_FRAMES, [on_a_line(each, rng) for each in words]))

    recordings = sounds.recorded(arguments.noise, held_out=True)
    clean = [corpora.read(each.clips[0], 6) for each in people if each.corpus != "SpeechCommands"]
    labels = np.concatenate([prepare.speech_frames(clip) for clip in clean])
    noisy = [augment.noise(clip, RATE, rng, 10, sounds.draw(recordings, len(clip), rng)) for clip in clean]
    for name, clips in (("Speech kept, %", clean), ("The same, 10 dB over other sounds, %", noisy)):
        row(name, lambda detect, clips=clips: 100 * np.concatenate(list(map(detect, clips)))[labels].mean())

    kinds = {"signals": [], "tune": [], "music": [], "typing": [], "animals": [], "other recorded sounds": []}
    for make in (sounds.signals, sounds.tune):
        kinds[make.__name__] = [make(5 * RATE, rng) for _ in range(30)]
    for kind, clips in recordings.items():
        kind = "animals" if kind in ("dog-bark", "rooster") else kind if kind in kinds else "other recorded sounds"
        kinds[kind] += [clip[at : at + 5 * RATE] for clip in clips for at in range(0, len(clip), 10 * RATE)]
    for kind, clips in kinds.items():
        clips = [(clip * (0.3 / abs(clip).max())).astype(np.float32) for clip in clips if clip.any()]
        clips += [on_a_line(clip, rng) for clip in clips]
        row(f"{kind.capitalize()}: % of {len(clips)} clips with 0.3 s of speech", partial(reaching, 30, clips))

    def speed(detect: Detect) -> float:
        minute, started = np.concatenate(clean)[: 60 * RATE], time.process_time()
        detect(minute)
        return 60 / (time.process_time() - started)

    row("Times as fast as real time", speed)


if __name__ == "__main__":
    main()
