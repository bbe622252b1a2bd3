"""Trains the speech detector from scratch, and writes its weights into the package. Run it again to resume.

python -m bundled.train_detector WORK NOISE
"""

import argparse
import json
from pathlib import Path

import numpy as np
import scipy.fft
import soxr
import torch
from torch import nn

from bundled import layers, optimization, prepare, sounds
from bundled.channels import Channels, gain, pick
from bundled.corpora import RATE
from bundled.prepare import SHIFT
from samevoice import _core
from samevoice.features import vad
from samevoice.features.fbank import fbank
from samevoice.network import Network

LENGTH, FRAMES, STRIDE, BATCH = 51200, 316, 4, 48
SOURCE_LENGTHS = (51200, 51200, 46080, 57600, 61440)
"""Each is resampled to LENGTH, which makes other voices and other tunes."""
_SOUND_LENGTHS = (*SOURCE_LENGTHS, 32000, 40960, 76800)
_SEARCHED_SOUNDS = 15_000
_ANALYSES = [vad.detector_analysis(RATE, frame_ms) for frame_ms in (25, 25, 30)]


class Examples:
    """Clips and other sounds in turn, over a background and through a channel. Labels come from the clean clips."""

    def __init__(self, work: Path, noise: Path) -> None:
        audio, labels, start = prepare.load(work, "whole").reshape(-1, SHIFT), prepare.load(work, "labels"), 0
        self.clips = []
        for speaker in json.loads((work / "speakers.json").read_text()):
            for frames in speaker["whole_frames"]:
                span = slice(start, start := start + frames)
                self.clips += [] if speaker["is_held_out"] else [(audio[span], labels[span])]
        self.channels = Channels(LENGTH, noise, audio.ravel(), count=600)
        recordings, rng = sounds.recorded(noise), np.random.default_rng(0)
        self.sounds = [sounds.draw(recordings, 5 * RATE, rng) for _ in range(3000)]

    def add_hard_sounds(self, noise: Path, detector: layers.Detector) -> None:
        """Search more music, at other speeds too, for what the detector still takes for speech."""
        music, rng = sounds.recorded(noise, music_seconds=180)["music"], np.random.default_rng(1)
        core, head = for_the_core(detector)
        drawn, odds = [], []
        for _ in range(_SEARCHED_SOUNDS):
            speed = np.exp(rng.uniform(-0.5, 0.5))
            sound = soxr.resample(sounds.excerpt(pick(music, rng), int(3 * RATE * speed), rng), speed, 1, "QQ")
            if sound.std() > 1e-5:
                drawn.append(sound / sound.std())
                odds.append(np.quantile(core(_core.relate_to_level(fbank(sound, _ANALYSES[0]))) @ head[:-1], 0.85))
        self.sounds += [drawn[index] for index in np.argsort(odds)[-len(self.sounds) :]]

    def batch(self, step: int) -> tuple[torch.Tensor, ...]:
        rng = np.random.default_rng(step)
        return tuple(
            torch.from_numpy(np.stack(each)) for each in zip(*(self._example(rng) for _ in range(BATCH)), strict=True)
        )

    def _example(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        has_speech = rng.random() < 0.65
        frames = rng.choice(SOURCE_LENGTHS if has_speech else _SOUND_LENGTHS) // SHIFT
        samples, labels, position = np.zeros((frames, SHIFT), np.float32), np.zeros(frames, np.float32), 0
        while position < frames:
            chance, room = rng.random(), frames - position
            if has_speech and chance < 0.6:
                clip, speech = self.clips[rng.integers(len(self.clips))]
                first = rng.integers(len(clip) // 2) if position == 0 else 0
                piece = clip[first : first + room] / np.float32(prepare.LEVEL * 32767)
                labels[position : position + len(piece)] = speech[first : first + room]
            elif chance < 0.85:
                size = min(rng.integers(10, 200 if has_speech else 600), room)
                piece = sounds.excerpt(pick(self.sounds, rng), size * SHIFT, rng).reshape(-1, SHIFT)
                piece = piece * gain(rng.uniform(-8, 8))
            else:
                piece = np.zeros((min(rng.integers(5, 100), room), SHIFT))
            samples[position : position + len(piece)] = piece * gain(rng.uniform(-5, 5))
            position += len(piece)
        spectrum = np.zeros(LENGTH // 2 + 1, np.complex64)
        source = scipy.fft.rfft(samples.ravel())[: len(spectrum)]
        spectrum[: len(source)] = source * np.float32(LENGTH / samples.size)
        heard = self.channels.record(self.channels.surround(spectrum, rng, babble=False), rng, rng.random() < 0.4)
        features = _core.relate_to_level(fbank(heard, _ANALYSES[rng.integers(len(_ANALYSES))])[:FRAMES])
        return features, labels[((np.arange(0, FRAMES, STRIDE) + 1.3) * samples.size / LENGTH).astype(int)]


class Loss(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.network = layers.Detector()

    def forward(self, features: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cpu", torch.bfloat16):
            odds = self.network(features).float()
        # The edge of a word is a matter of taste, but a sound far from any word must not pass.
        is_far = nn.functional.max_pool1d(labels[:, None], 11, 1, 5)[:, 0] == 0
        return nn.functional.binary_cross_entropy_with_logits(odds, labels, 1 + 1.5 * is_far)


def for_the_core(detector: layers.Detector) -> tuple[Network, np.ndarray]:
    head = torch.cat([detector.head.weight[0], detector.head.bias]).detach().numpy()
    return Network(vad.BANDS, [layer.for_the_core() for layer in detector.layers]), head


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path, help="the folder that bundled.prepare filled")
    parser.add_argument("noise", type=Path, help="ESC-10, with a folder for each class")
    parser.add_argument("--steps", type=int, default=4000, help="in each of the two rounds")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    model, examples = Loss(), Examples(arguments.work, arguments.noise)
    for name in ("detector", "detector-hard"):
        if name == "detector-hard":
            examples.add_hard_sounds(arguments.noise, model.network)
        list(optimization.fit(model, examples.batch, arguments.work / f"{name}.pt", arguments.steps, 0.005, 0.1))
    core, head = for_the_core(model.network)
    np.savez(vad.WEIGHTS, head=head, **core.arrays())


if __name__ == "__main__":
    main()
