"""Trains the embedding network from scratch. Run it again to resume from its last checkpoint.

python -m bundled.train_embedder WORK NOISE
"""

import argparse
import json
from pathlib import Path

import numpy as np
import scipy.fft
import scipy.signal
import torch
from torch import nn

from bundled import layers, optimization, prepare, sounds
from bundled.channels import Channels
from bundled.corpora import RATE
from samevoice.features import Mfcc
from samevoice.metrics import eer
from samevoice.network import Network

BANDS = 64
MFCC = Mfcc(num_filters=BANDS, num_ceps=BANDS, high_hz=7600, taper="hamming", lifter=0, use_energy=False)
TO_BANDS = scipy.fft.idct(np.eye(BANDS, dtype=np.float32), norm="ortho")
LENGTH = 32768
SOURCE_LENGTHS = (32768, 30000, 36000, 27648, 38880)
"""Each is resampled to LENGTH. The speed moves pitch and formants, and so makes another speaker of the same one."""
SPEED_SHARES = (0.28, 0.2, 0.2, 0.16, 0.16)
FRAMES, BATCH = 200, 128
SCALE, MARGIN = 28, 0.22


def features(samples: np.ndarray, compensated: int, pieces: int = 1) -> np.ndarray:
    """Filter banks less their mean, which stands for the box-car's in an example that is shorter than its window."""
    cepstra = MFCC(samples)
    for piece in np.array_split(cepstra[:, :compensated], pieces):
        piece -= piece.mean(axis=0)
    return cepstra @ TO_BANDS


class Examples:
    def __init__(self, work: Path, noise: Path, compensated: int) -> None:
        self.audio = {name: prepare.load(work, name) for name in prepare.VERSIONS}
        self.compensated, start = compensated, 0
        everybody = json.loads((work / "speakers.json").read_text())
        for each in everybody:
            each["span"] = slice(start, start := start + sum(each["lengths"]))
        self.speakers = [each for each in everybody if not each["is_held_out"]]
        self.held_out = [each for each in everybody if each["is_held_out"]]
        # One clip teaches less than many do. Women are fewer in the data, and harder.
        seconds = np.array([sum(each["lengths"]) / RATE for each in self.speakers])
        shares = np.minimum(seconds, 150) ** 0.7 * [1.3 if each["sex"] == "f" else 1 for each in self.speakers]
        shares *= [2 if each["corpus"] == "CREMA-D" else 1 for each in self.speakers]
        self.shares = shares / shares.sum()
        babble = np.concatenate([self.audio["plain"][each["span"]][: 3 * RATE] for each in self.speakers])
        self.channels = Channels(LENGTH, noise, babble)

    def batch(self, step: int) -> tuple[torch.Tensor, torch.Tensor]:
        rng = np.random.default_rng(step)
        speakers = rng.choice(len(self.speakers), BATCH, p=self.shares)
        speeds = rng.choice(len(SOURCE_LENGTHS), BATCH, p=SPEED_SHARES)
        batch = np.stack([self._example(*each, rng) for each in zip(speakers, speeds, strict=True)])
        return torch.from_numpy(batch), torch.from_numpy(speakers * len(SOURCE_LENGTHS) + speeds)

    def _example(self, speaker: int, speed: int, rng: np.random.Generator) -> np.ndarray:
        chance, length = rng.random(), SOURCE_LENGTHS[speed]
        version = "plain" if chance < 0.58 else "repitched" if chance < 0.88 else "coded"
        audio = self.audio[version][self.speakers[speaker]["span"]]
        cut = rng.integers(length // 4, 3 * length // 4)  # Two places, so that no sentence is learned by heart.
        samples = np.concatenate([sounds.excerpt(audio, size, rng) for size in (cut, length - cut)])
        spectrum = scipy.fft.rfft(samples.astype(np.float32))[: LENGTH // 2 + 1]
        # Slowed speech lacks the top of the band, which would give its label away.
        missing = LENGTH // 2 + 1 - len(spectrum)
        spectrum = np.concatenate([spectrum, spectrum[len(spectrum) - missing :]])
        spectrum *= np.float32(LENGTH / length / prepare.LEVEL / 32767)
        narrow = rng.random() < (0.7 if version == "coded" else 0.3)
        samples = self.channels.record(self.channels.surround(spectrum, rng), rng, narrow)
        # Single words, enrolled one by one, each lose their own mean.
        example = features(samples, self.compensated, pieces=4 if rng.random() < 0.06 else 1)[:FRAMES]
        if rng.random() < 0.3:
            first = rng.integers(BANDS)
            example[:, first : first + rng.integers(1, 7)] = 0
        return example


def development_errors(network: layers.Embedder, examples: Examples) -> dict[str, float]:
    """Equal error rates of the held-out speakers, by plain cosine: 7 s of speech against 2.7 s."""
    telephone = scipy.signal.butter(10, (250, 3500), "bandpass", fs=RATE, output="sos")
    errors = {}
    for corpus in sorted({each["corpus"] for each in examples.held_out}):
        enrollments, tests = [], []
        people = [each for each in examples.held_out if each["corpus"] == corpus]
        for owner, each in enumerate(people):
            audio = examples.audio["plain"][each["span"]] / np.float32(32767)
            first = sum(size for size, session in zip(each["lengths"], each["sessions"], strict=True) if not session)
            enrollments.append(audio[: min(7 * RATE, first, len(audio) * 2 // 3)])
            rest = audio[first if first < len(audio) else len(enrollments[-1]) :]
            pieces = np.array_split(rest, max(1, len(rest) // int(2.5 * RATE)))
            tests += [(owner, piece) for piece in pieces[:: max(1, len(pieces) // 12)]]
        groups = np.array([f"{each['sex']} {each['is_child']}" for each in people])
        owners = np.array([owner for owner, _ in tests])
        same, alike = np.arange(len(people))[:, None] == owners, groups[:, None] == groups[owners]
        for band in ("", "-8k"):
            clips = enrollments + [piece for _, piece in tests]
            clips = [scipy.signal.sosfilt(telephone, clip) if band else clip for clip in clips]
            with torch.no_grad():
                vectors = torch.cat([network(torch.from_numpy(features(c, examples.compensated))[None]) for c in clips])
            vectors = nn.functional.normalize(vectors).numpy()
            scores = vectors[: len(people)] @ vectors[len(people) :].T
            errors[corpus + band] = round(100 * eer(scores[alike], same[alike]), 1)
    return errors | {"mean": round(float(np.mean(list(errors.values()))), 2)}


class Loss(nn.Module):
    """An additive-margin softmax over the training speakers."""

    def __init__(self, design: str, classes: int) -> None:
        super().__init__()
        self.network = layers.Embedder(design)
        self.centers = nn.Parameter(nn.functional.normalize(torch.randn(classes, layers.EMBEDDING_DIMS)))

    def forward(self, batch: torch.Tensor, labels: torch.Tensor, margin: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cpu", torch.bfloat16):
            vectors = nn.functional.normalize(self.network(batch))
            cosines = vectors @ nn.functional.normalize(self.centers).T
        is_label = labels[:, None] == torch.arange(len(self.centers))
        return nn.functional.cross_entropy(SCALE * (cosines.float() - margin * is_label), labels)


def train(examples: Examples, checkpoint: Path, settings: argparse.Namespace) -> None:
    torch.manual_seed(0)
    model = Loss(settings.design, len(examples.speakers) * len(SOURCE_LENGTHS))

    def batch(step: int) -> tuple[torch.Tensor, ...]:
        return *examples.batch(step), torch.tensor(MARGIN * min(1, 4 * step / settings.steps))

    for done in optimization.fit(model, batch, checkpoint, settings.steps, settings.rate, settings.decay):
        export(model.network.eval(), checkpoint.with_suffix(".npz"))
        if done % 2500 == 0 or done == settings.steps:
            print(development_errors(model.network, examples), flush=True)


def export(network: layers.Embedder, path: Path) -> None:
    """Write the weights as the core takes them, and PyTorch's own outputs for the test that checks that."""
    core = Network(BANDS, [layer.for_the_core() for layer in network.layers])
    pooled, example = (
        network.head[0].num_features,
        torch.randn(1, 101, BANDS, generator=torch.Generator().manual_seed(0)),
    )
    with torch.no_grad():
        offset = network.head(torch.zeros(1, pooled))
        head = torch.cat([network.head(torch.eye(pooled)) - offset, offset])
        np.savez(path, head=head.numpy(), **core.arrays())
        outputs = {"moments": network.moments(example), "embedding": nn.functional.normalize(network(example))}
        arrays = {name: values[0].numpy() for name, values in (outputs | {"example": example}).items()}
        np.savez(path.with_name("general-2-by-pytorch.npz"), **arrays)  # It goes into tests/.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path, help="the folder that bundled.prepare filled")
    parser.add_argument("noise", type=Path, help="ESC-10, with a folder for each class")
    parser.add_argument("--name", default="embedder", help="of the checkpoint")
    parser.add_argument("--design", choices=layers.DESIGNS, default="slow-image")
    parser.add_argument("--compensated", type=int, default=12, help="how many cepstra lose their mean")
    parser.add_argument("--steps", type=int, default=11500)
    parser.add_argument("--rate", type=float, default=0.003)
    parser.add_argument("--decay", type=float, default=0.1)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    examples = Examples(arguments.work, arguments.noise, arguments.compensated)
    checkpoint = arguments.work / f"{arguments.name}.pt"
    train(examples, checkpoint, arguments)


if __name__ == "__main__":
    main()
