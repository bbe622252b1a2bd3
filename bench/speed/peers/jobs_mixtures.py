"""Jobs on a mixture of diagonal Gaussians."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

import twins
from samevoice import fmllr, gmm, kaldi
from samevoice.arrays import Floats
from speed.peers.kaldi_programs import Kaldi
from speed.peers.timing import Run

_KEEP_ALL = "--min-gaussian-occupancy=0 --min-gaussian-weight=0 --remove-low-count-gaussians=false"


@dataclass
class MixtureJob:
    components: int
    dims: int
    unit = "frames/s"
    lengths = (3000,) * 10

    @property
    def size(self) -> str:
        return f"{self.components}×{self.dims}"

    @cached_property
    def ubm(self) -> gmm.Gmm:
        return twins.random_gmm(self.components, self.dims)

    @cached_property
    def utterances(self) -> list[Floats]:
        return [twins.sample(self.ubm, length, seed) for seed, length in enumerate(self.lengths)]

    def in_kaldi(self, run: Kaldi, commands: list[str], **fields: Any) -> Run:
        kaldi.write_gmm(run.folder / "ubm", self.ubm)
        return run.run_on(self.utterances, commands, **fields)


def in_scikit_learn(model: gmm.Gmm) -> Any:
    """In float32, which is its fastest."""
    from sklearn.mixture import GaussianMixture

    mixture = GaussianMixture(model.num_components, covariance_type="diag")
    mixture.weights_, mixture.means_, mixture.covariances_ = model.weights, model.means, model.variances
    mixture.precisions_cholesky_ = 1 / np.sqrt(model.variances)
    return mixture


class LogLikelihood(MixtureJob):
    name = "Log-likelihood"

    def samevoice(self) -> Run:
        return Run(lambda: [self.ubm.log_likelihood(x) for x in self.utterances], sum(self.lengths))

    def kaldi(self, run: Kaldi) -> Run:
        commands = ["gmm-global-get-frame-likes ubm ark:@.ark ark:@.out"]
        return self.in_kaldi(run, commands, work=sum(self.lengths), output=lambda _: run.read("all.out"))

    def scikit_learn(self) -> Run:
        mixture = in_scikit_learn(self.ubm)
        return Run(lambda: [mixture.score_samples(x) for x in self.utterances], sum(self.lengths))


class Shortlist(MixtureJob):
    name = "Top-5 shortlist"

    def _worth(self, chosen: Any) -> Any:
        """Near ties may swap, so compare the densities of the chosen components, on the first frames."""
        densities = twins.log_densities(self.ubm, self.utterances[0][:300])
        return np.take_along_axis(densities, np.array(chosen[:300]), axis=1)

    def samevoice(self) -> Run:
        return Run(
            lambda: [self.ubm.shortlist(x, 5) for x in self.utterances],
            sum(self.lengths),
            lambda lists: self._worth(lists[0]),
        )

    def kaldi(self, run: Kaldi) -> Run:
        def output(_: None) -> Any:
            run("copy-gselect ark:all.top ark,t:top.txt")
            line = (run.folder / "top.txt").read_text().partition("\n")[0]
            return self._worth(np.array(line.replace(";", " ").split()[1:], int).reshape(-1, 5))

        commands = ["gmm-gselect --n=5 ubm ark:@.ark ark:@.top"]
        return self.in_kaldi(run, commands, work=sum(self.lengths), output=output, tolerance=1e-5)


class EmIteration(MixtureJob):
    name = "EM iteration"

    def samevoice(self) -> Run:
        frames = np.concatenate(self.utterances)
        # A model that is new in each iteration has to be laid out in each, too.
        return Run(lambda: gmm.update(gmm.Gmm(**self.ubm.arrays()).accumulate(frames)).means, len(frames))

    def kaldi(self, run: Kaldi) -> Run:
        return self.in_kaldi(
            run,
            ["gmm-global-acc-stats ubm ark:@.ark @.acc", f"gmm-global-est {_KEEP_ALL} ubm @.acc @.new"],
            work=sum(self.lengths),
            output=lambda _: kaldi.read_gmm(run.folder / "all.new").means,
        )

    def scikit_learn(self) -> Run:
        frames = np.concatenate(self.utterances)

        def call() -> Any:
            # `fit` would add an initialization and a second E-step.
            mixture = in_scikit_learn(self.ubm)
            mixture._m_step(frames, mixture._e_step(frames)[1])
            return mixture.means_

        return Run(call, len(frames))


class Enrollment(MixtureJob):
    name, unit = "MAP from 12,000 frames", "speakers/s"
    lengths = (12_000,)

    def samevoice(self) -> Run:
        return Run(lambda: self.ubm.adapt(self.utterances[0]), 1, lambda model: model.means - self.ubm.means)

    def kaldi(self, run: Kaldi) -> Run:
        """It has no program for the update of a single mixture, so only its statistics are timed."""

        def output(_: None) -> Any:
            run(f"gmm-global-est {_KEEP_ALL} --update-flags=mw ubm all.acc new")
            fitted = kaldi.read_gmm(run.folder / "new")
            counts = self.lengths[0] * fitted.weights[:, None]
            return counts / (counts + 16) * (fitted.means - self.ubm.means)

        commands = ["gmm-global-acc-stats --update-flags=mw ubm ark:@.ark @.acc"]
        return self.in_kaldi(run, commands, work=1, output=output, tolerance=5e-3)


class Scoring(MixtureJob):
    name, unit = "3,000 frames against 100 targets", "trials/s"

    @cached_property
    def targets(self) -> list[gmm.Gmm]:
        ubm, rng = self.ubm, np.random.default_rng(0)
        return [gmm.Gmm(ubm.weights, rng.normal(ubm.means, 0.1), ubm.variances) for _ in range(100)]

    def samevoice(self) -> Run:
        bank = gmm.SpeakerBank(self.ubm, self.targets)
        return Run(lambda: [bank.score(x) for x in self.utterances], 100 * len(self.lengths))

    def kaldi(self, run: Kaldi) -> Run:
        """Its rounding leaves these small ratios up to 3e-4 from their float64 values."""
        names = ["ubm", *(f"target{n}" for n in range(100))]
        for name, target in zip(names[1:], self.targets, strict=True):
            kaldi.write_gmm(run.folder / name, target)

        def output(_: None) -> Any:
            means = np.array([np.mean(run.read(f"all.{name}"), axis=1, dtype=np.float64) for name in names])
            return (means[1:] - means[0]).T

        score = "gmm-global-get-frame-likes --gselect=ark,s,cs:@.top"
        commands = ["gmm-gselect --n=5 ubm ark:@.ark ark:@.top"]
        commands += [f"{score} {name} ark:@.ark ark:@.{name}" for name in names]
        return self.in_kaldi(run, commands, work=100 * len(self.lengths), output=output, tolerance=5e-3)

    def scikit_learn(self) -> Run:
        """It has no shortlist, so it is compared with the ratio over all components, on one recording."""
        ubm, *targets = map(in_scikit_learn, [self.ubm, *self.targets])
        frames = self.utterances[0]
        return Run(
            lambda: np.array([target.score(frames) for target in targets]) - ubm.score(frames),
            len(targets),
            expected=lambda: [
                np.mean(target.log_likelihood(frames) - self.ubm.log_likelihood(frames)) for target in self.targets
            ],
        )


class Fmllr(MixtureJob):
    name = "fMLLR from 100,000 frames"
    lengths = (100_000,)

    @cached_property
    def utterances(self) -> list[Floats]:
        return [0.9 * twins.sample(self.ubm, self.lengths[0]) + 0.1]

    def _change(self, matrix: Any) -> Any:
        return matrix - np.eye(self.dims, self.dims + 1)

    def samevoice(self) -> Run:
        frames = self.utterances[0]
        return Run(lambda: fmllr.estimate(self.ubm, frames, iterations=1).matrix, len(frames), self._change)

    def kaldi(self, run: Kaldi) -> Run:
        """With a shortlist, which is its fastest way, and an approximation."""
        commands = [
            "gmm-gselect --n=10 ubm ark:@.ark ark:@.top",
            "gmm-global-est-fmllr --gselect=ark,s,cs:@.top ubm ark:@.ark ark:@.out",
        ]
        return self.in_kaldi(
            run, commands, work=self.lengths[0], output=lambda _: self._change(run.read("all.out")[0]), tolerance=0.1
        )
