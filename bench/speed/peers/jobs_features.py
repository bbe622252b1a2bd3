"""Front-end jobs. As in the other jobs, each method that is named after a package gives that package's run."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import soundfile
from scipy.signal import lfilter

import twins
from samevoice import features
from samevoice.arrays import Floats
from speed.peers import numpy_features, sidekit_objects
from speed.peers.kaldi_programs import Kaldi
from speed.peers.timing import Run

_SECONDS, _RECORDINGS = 60, 20


@dataclass
class Mfcc:
    rate: int
    frame_ms: int
    filters: int
    cepstra: int
    name, unit = "MFCC", "× real time"

    @property
    def size(self) -> str:
        return f"{self.rate // 1000} kHz"

    @cached_property
    def samples(self) -> Floats:
        """Noise whose color changes each second, on the grid of 16-bit samples."""
        rng = np.random.default_rng(0)
        seconds = [lfilter(rng.normal(size=8), 1, rng.normal(size=self.rate)) for _ in range(_SECONDS)]
        return (np.round(1000 * np.concatenate(seconds)) / 32768).astype(np.float32)

    def _mfcc(self) -> features.Mfcc:
        return features.Mfcc(
            sample_rate=self.rate,
            frame_ms=self.frame_ms,
            num_filters=self.filters,
            num_ceps=self.cepstra,
            taper="hamming",
            lifter=0,
            use_energy=False,
        )

    def samevoice(self) -> Run:
        mfcc, samples = self._mfcc(), self.samples
        return Run(lambda: [mfcc(samples) for _ in range(_RECORDINGS)].pop(), _RECORDINGS * _SECONDS)

    def kaldi(self, run: Kaldi) -> Run:
        soundfile.write(run.folder / "a.wav", (self.samples * 32768).astype(np.int16), self.rate)
        (run.folder / "wav.scp").write_text("".join(f"u{n} a.wav\n" for n in range(_RECORDINGS)))
        command = (
            f"compute-mfcc-feats --dither=0 --sample-frequency={self.rate} --frame-length={self.frame_ms} "
            f"--num-mel-bins={self.filters} --num-ceps={self.cepstra} --window-type=hamming "
            "--cepstral-lifter=0 --use-energy=false scp:wav.scp ark:"
        )
        run(command + "out.ark")
        return Run(
            lambda: run(command + "/dev/null"),
            _RECORDINGS * _SECONDS,
            output=lambda _: run.read("out.ark")[0],
            overhead=lambda: run("wav-to-duration --read-entire-file scp:wav.scp ark:/dev/null"),
        )

    def librosa(self) -> Run:
        """It is spared the pre-emphasis, and its filters differ a little, so compare without the means."""
        import librosa

        mfcc = self._mfcc()
        padded = 1 << (mfcc.frame_samples - 1).bit_length()
        samples = np.pad(self.samples, (padded - mfcc.frame_samples) // 2)
        options = {
            "sr": self.rate,
            "n_mfcc": self.cepstra,
            "n_fft": padded,
            "win_length": mfcc.frame_samples,
            "hop_length": mfcc.shift_samples,
            "window": "hamming",
            "center": False,
            "n_mels": self.filters,
            "fmin": mfcc.low_hz,
            "htk": True,
        }
        return Run(
            lambda: [librosa.feature.mfcc(y=samples, **options) for _ in range(_RECORDINGS)].pop(),
            _RECORDINGS * _SECONDS,
            output=lambda decibels: features.cms(decibels.T * np.log(10) / 10),
            expected=lambda: features.cms(replace(mfcc, preemphasis=0)(self.samples)),
            tolerance=0.1,
        )

    def sidekit(self) -> Run:
        """It has a Hann taper, no c0 and filters of its own. It is fastest on a few seconds at a time."""
        sidekit, mfcc = sidekit_objects.load(), replace(self._mfcc(), taper="hann")
        step, overlap = 5 * self.rate, mfcc.frame_samples - mfcc.shift_samples
        pieces = [self.samples[first : first + step + overlap] for first in range(0, len(self.samples), step)]
        options = {
            "fs": self.rate,
            "lowfreq": mfcc.low_hz,
            "maxfreq": self.rate / 2,
            "nlogfilt": self.filters,
            "nwin": self.frame_ms / 1000,
            "nceps": self.cepstra - 1,
        }
        return Run(
            lambda: [sidekit.mfcc(piece, **options)[0] for piece in pieces],
            _SECONDS,
            output=lambda cepstra: features.cms(np.vstack(cepstra)),
            expected=lambda: features.cms(mfcc(self.samples)[:, 1:]),
            tolerance=0.1,
        )

    def numpy(self) -> Run:
        mfcc, samples = numpy_features.Mfcc(self._mfcc()), self.samples
        return Run(lambda: [mfcc(samples) for _ in range(_RECORDINGS)].pop(), _RECORDINGS * _SECONDS, tolerance=0.01)


@dataclass
class SlidingCms:
    dims: int
    name, unit = "Sliding CMS", "frames/s"

    @property
    def size(self) -> str:
        return f"{self.dims} dimensions"

    @cached_property
    def utterances(self) -> list[Floats]:
        return [twins.noise(6000, self.dims, seed) for seed in range(150)]

    def _on_each(self, normalize: Callable[[Floats, int], Floats]) -> Run:
        def call() -> Floats:
            for frames in self.utterances:
                result = normalize(frames, 500)
            return result

        return Run(call, sum(map(len, self.utterances)))

    def samevoice(self) -> Run:
        return self._on_each(features.sliding_cms)

    def numpy(self) -> Run:
        return self._on_each(numpy_features.sliding_cms)

    def sidekit(self) -> Run:
        """It works in place, so it gets a copy. Its window stops one frame sooner at the end."""
        normalize, frames = sidekit_objects.load().frontend.cep_sliding_norm, self.utterances[-1]

        def call() -> Floats:
            normalize(result := frames.copy(), win=500)
            return result

        return Run(call, len(frames), tolerance=2e-3)

    def kaldi(self, run: Kaldi) -> Run:
        run.write("all", self.utterances)
        run.write("last", self.utterances[-1:])
        command = "apply-cmvn-sliding --center=true --cmn-window=500"
        run(f"{command} ark:last.ark ark:out.ark")
        return Run(
            lambda: run(f"{command} ark:all.ark ark:/dev/null"),
            sum(map(len, self.utterances)),
            output=lambda _: run.read("out.ark")[0],
            overhead=lambda: run("copy-feats ark:all.ark ark:/dev/null"),
        )
