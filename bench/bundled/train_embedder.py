"""Trains the embedding network from scratch. Run it again to resume from its last checkpoint.

python -m bundled.train_embedder WORK NOISE
"""

import argparse
import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import scipy.fft
import scipy.ndimage
import scipy.signal
import torch
from torch import nn

from bundled import layers, optimization, prepare, sounds
from bundled.channels import Channels, gain, pick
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
OTHER_CORPORA = -4.0
"""The log weight of a rival from another corpus."""


def compensate(bands: np.ndarray, compensated: int, pieces: int = 1) -> np.ndarray:
    """Filter banks less their mean, which stands for the box-car's in an example that is shorter than its window."""
    cepstra = bands @ TO_BANDS.T
    for piece in np.array_split(cepstra[:, :compensated], pieces):
        piece -= piece.mean(axis=0)
    return cepstra @ TO_BANDS


class Examples:
    def __init__(self, work: Path, noise: Path, compensated: int) -> None:
        self.audio = {name: prepare.load(work, name) for name in prepare.VERSIONS}
        self.compensated, start = compensated, 0
        everybody = json.loads((work / "speakers.json").read_text())
        for each in everybody:
            sizes = np.bincount(each["sessions"], each["lengths"]).astype(int)
            edges = start + np.cumsum([0, *sizes[sizes > 0]])
            each["session_spans"] = [slice(*pair) for pair in pairwise(edges)]
            each["span"] = slice(start, start := edges[-1])
        self.speakers = [each for each in everybody if not each["is_held_out"]]
        self.held_out = [each for each in everybody if each["is_held_out"]]
        # One clip teaches less than many do. Women are fewer in the data, and harder.
        seconds = np.array([sum(each["lengths"]) / RATE for each in self.speakers])
        shares = np.minimum(seconds, 150) ** 0.7 * [1.3 if each["sex"] == "f" else 1 for each in self.speakers]
        # Only those with several sessions or moods show what stays the same in a voice.
        shares *= [2 if len(each["session_spans"]) > 1 else 1 for each in self.speakers]
        self.shares = shares / shares.sum()
        babble = np.concatenate([self.audio["plain"][each["span"]][: 3 * RATE] for each in self.speakers])
        self.channels = Channels(LENGTH, noise, babble)
        self.pauses = _pauses(work, everybody)

    def batch(self, step: int) -> tuple[torch.Tensor, torch.Tensor]:
        rng = np.random.default_rng(step)
        speakers = rng.choice(len(self.speakers), BATCH, p=self.shares)
        speeds = rng.choice(len(SOURCE_LENGTHS), BATCH, p=SPEED_SHARES)
        batch = np.stack([self._example(*each, rng) for each in zip(speakers, speeds, strict=True)])
        return torch.from_numpy(batch), torch.from_numpy(speakers * len(SOURCE_LENGTHS) + speeds)

    def _example(self, speaker: int, speed: int, rng: np.random.Generator) -> np.ndarray:
        # A speed that wavers blurs the fine structure of the room and the device that the speaker really had.
        chance, length = rng.random(), scipy.fft.next_fast_len(int(SOURCE_LENGTHS[speed] * rng.uniform(0.98, 1.015)))
        version = "plain" if chance < 0.58 else "repitched" if chance < 0.88 else "coded"
        spans = self.speakers[speaker]["session_spans"]
        weights = np.sqrt([span.stop - span.start for span in spans])
        audio = self.audio[version][spans[rng.choice(len(spans), p=weights / weights.sum())]]
        cut = rng.integers(length // 4, 3 * length // 4)  # Two places, so that no sentence is learned by heart.
        samples = np.concatenate([sounds.excerpt(audio, size, rng) for size in (cut, length - cut)])
        spectrum = scipy.fft.rfft(samples.astype(np.float32))[: LENGTH // 2 + 1]
        # Slowed speech lacks the top of the band, which would give its label away.
        missing = LENGTH // 2 + 1 - len(spectrum)
        spectrum = np.concatenate([spectrum, spectrum[len(spectrum) - missing :]])
        spectrum *= np.float32(LENGTH / length / prepare.LEVEL / 32767)
        narrow = rng.random() < (0.7 if version == "coded" else 0.3)
        spectrum = self.channels.surround(spectrum, rng, rooms=0.5)
        if rng.random() < 0.5:  # The noise of somebody else's device hides that of the speaker's own.
            spectrum = spectrum + pick(self.pauses, rng) * gain(rng.uniform(-38, -14))
        bands = _processed(MFCC(self.channels.record(spectrum, rng, narrow)) @ TO_BANDS, rng)
        # Single words, enrolled one by one, each lose their own mean.
        example = compensate(bands, self.compensated, pieces=4 if rng.random() < 0.06 else 1)
        if rng.random() < 0.3:
            first = rng.integers(BANDS)
            example[:, first : first + rng.integers(1, 7)] = 0
        return example


def _pauses(work: Path, everybody: list[dict]) -> list[np.ndarray]:
    """Spectra of noise at a level of 1, each with the color of one training speaker's pauses."""
    rng, start, spectra = np.random.default_rng(0), 0, []
    frames, is_speech = prepare.load(work, "whole").reshape(-1, prepare.SHIFT), prepare.load(work, "labels")
    for each in everybody:
        span = slice(start, start := start + sum(each["whole_frames"]))
        pauses = frames[span][~is_speech[span]].ravel()[: 2 * RATE].astype(np.float32)
        if not each["is_held_out"] and len(pauses) > RATE // 2 and pauses.std() > 1:
            hertz, power = scipy.signal.welch(pauses, RATE, nperseg=1024, average="median")
            color = np.interp(scipy.fft.rfftfreq(LENGTH, 1 / RATE), hertz, np.sqrt(power * (hertz > 60)) + 1e-6)
            spectrum = color / np.sqrt(np.mean(color**2)) * scipy.fft.rfft(rng.normal(size=LENGTH))
            spectra.append(spectrum.astype(np.complex64))
    return spectra


def _processed(bands: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Log filter banks after what devices and editors do to speech, at another tempo, and cut to FRAMES."""
    if rng.random() < 0.35:  # Noise suppression lowers what is faint in its band.
        floor = bands.mean(axis=0) + bands.std(axis=0) * np.float32(rng.uniform(-1.2, 0.2))
        bands = bands - np.minimum(np.maximum(floor - bands, 0) * np.float32(rng.uniform(0.3, 2)), rng.uniform(1, 5))
    if rng.random() < 0.35:  # A compressor or an expander follows the loudness.
        loudness = scipy.ndimage.uniform_filter1d(bands.max(axis=1), rng.integers(3, 30))
        bands = bands - (loudness - loudness.mean())[:, None] * np.float32(rng.uniform(-0.25, 0.6))
    tempo = rng.uniform(0.5, 1) if rng.random() < 0.15 else 1
    return bands[(np.arange(FRAMES) * tempo).astype(int)]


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
                inputs = (compensate(MFCC(clip) @ TO_BANDS, examples.compensated) for clip in clips)
                vectors = torch.cat([network(torch.from_numpy(each)[None]) for each in inputs])
            vectors = nn.functional.normalize(vectors).numpy()
            scores = vectors[: len(people)] @ vectors[len(people) :].T
            errors[corpus + band] = round(100 * eer(scores[alike], same[alike]), 1)
    return errors | {"mean": round(float(np.mean(list(errors.values()))), 2)}


class Loss(nn.Module):
    """An additive-margin softmax over the training speakers, in which the rivals of a speaker's own corpus count most.

    Otherwise the easiest way to rule out most rivals is to recognize the studio, and all who share one sound alike.
    """

    def __init__(self, design: str, corpora: torch.Tensor) -> None:
        """`corpora` holds the number of each class's corpus."""
        super().__init__()
        self.network, self.corpora = layers.Embedder(design), corpora
        self.centers = nn.Parameter(nn.functional.normalize(torch.randn(len(corpora), layers.EMBEDDING_DIMS)))
        own = 0.5 * torch.log(len(corpora) / torch.bincount(corpora))
        self.log_weights = torch.where(torch.arange(len(own))[:, None] == corpora, own[:, None], OTHER_CORPORA)

    def forward(self, batch: torch.Tensor, labels: torch.Tensor, margin: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cpu", torch.bfloat16):
            vectors = nn.functional.normalize(self.network(batch))
            cosines = vectors @ nn.functional.normalize(self.centers).T
        is_label = labels[:, None] == torch.arange(len(self.centers))
        offsets = torch.where(is_label, -SCALE * margin, self.log_weights[self.corpora[labels]])
        return nn.functional.cross_entropy(SCALE * cosines.float() + offsets, labels)


def train(examples: Examples, checkpoint: Path, settings: argparse.Namespace) -> None:
    torch.manual_seed(0)
    corpora = np.unique([each["corpus"] for each in examples.speakers], return_inverse=True)[1]
    model = Loss(settings.design, torch.from_numpy(corpora.repeat(len(SOURCE_LENGTHS))))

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
    parser.add_argument("--steps", type=int, default=12000)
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
