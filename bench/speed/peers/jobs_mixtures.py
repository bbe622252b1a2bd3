"""Jobs on a mixture of diagonal Gaussians."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

import twins
from samevoice import fmllr, gmm, kaldi
from samevoice.arrays import Floats
from speed.peers import numpy_fmllr, numpy_mixtures, sidekit_objects
from speed.peers.kaldi_programs import Kaldi
from speed.peers.numpy_mixtures import in_blocks
from speed.peers.timing import Run

_KEEP_ALL = "--min-gaussian-occupancy=0 --min-gaussian-weight=0 --remove-low-count-gaussians=false"
_RELEVANCE = 16
_FEW_TARGETS = 10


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
        return self._in_blocks(mixture.score_samples)

    def sidekit(self) -> Run:
        """Summed over the components as in its scoring, since `sum_log_probabilities` makes posteriors as well."""
        mixture = sidekit_objects.mixture(self.ubm)

        def log_likelihood(frames: Floats) -> Floats:
            densities = mixture.compute_log_posterior_probabilities(frames)
            highest = densities.max(axis=1)
            return highest + np.log(np.exp(densities - highest[:, None]).sum(axis=1))

        return self._in_blocks(log_likelihood)

    def _in_blocks(self, log_likelihood: Callable[[Floats], Floats]) -> Run:
        blocks = in_blocks(np.concatenate(self.utterances))
        return Run(
            lambda: [log_likelihood(block) for block in blocks],
            sum(self.lengths),
            lambda parts: np.concatenate(parts).reshape(len(self.lengths), -1),
        )

    def numpy(self) -> Run:
        mixture = numpy_mixtures.Mixture(self.ubm)
        return Run(lambda: [mixture.log_likelihood(frames) for frames in self.utterances], sum(self.lengths))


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

    def numpy(self) -> Run:
        mixture = numpy_mixtures.Mixture(self.ubm)
        return Run(
            lambda: [mixture.shortlist(frames, 5)[0] for frames in self.utterances],
            sum(self.lengths),
            lambda lists: self._worth(lists[0].T),
            tolerance=1e-5,
        )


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
        """Its two steps on each block, pooled. `fit` would add an initialization and a second E-step."""
        from sklearn.mixture._gaussian_mixture import _estimate_gaussian_parameters as m_step

        blocks = in_blocks(np.concatenate(self.utterances))

        def call() -> Any:
            mixture, total, sums = in_scikit_learn(self.ubm), 0, 0
            for block in blocks:
                counts, means, _ = m_step(block, np.exp(mixture._e_step(block)[1]), mixture.reg_covar, "diag")
                total, sums = total + counts[:, None], sums + counts[:, None] * means
            return sums / total

        return Run(call, sum(self.lengths))

    def sidekit(self) -> Run:
        """The two steps of its training loop, without the loop's processes and files."""
        blocks = in_blocks(np.concatenate(self.utterances))

        def call() -> Any:
            mixture = sidekit_objects.mixture(self.ubm)
            totals = deepcopy(mixture)
            totals._reset()
            for block in blocks:
                mixture._expectation(totals, block)
            with np.errstate(over="ignore", divide="ignore"):  # Its determinants can leave float32's range.
                mixture._maximization(totals)
            return mixture.mu

        return Run(call, sum(self.lengths))

    def numpy(self) -> Run:
        frames = np.concatenate(self.utterances)
        return Run(lambda: numpy_mixtures.Mixture(self.ubm).refit(frames)[1], len(frames))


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
            return counts / (counts + _RELEVANCE) * (fitted.means - self.ubm.means)

        commands = ["gmm-global-acc-stats --update-flags=mw ubm ark:@.ark @.acc"]
        return self.in_kaldi(run, commands, work=1, output=output, tolerance=5e-3)

    def sidekit(self) -> Run:
        ubm, align = sidekit_objects.mixture(self.ubm), sidekit_objects.aligner(self.ubm, self.utterances)
        return Run(
            lambda: align().adapt_mean_map(ubm, _RELEVANCE),
            1,
            lambda adapted: adapted.stat1.reshape(self.ubm.means.shape) - self.ubm.means,
            tolerance=5e-3,
        )

    def numpy(self) -> Run:
        mixture = numpy_mixtures.Mixture(self.ubm)
        return Run(
            lambda: mixture.adapted_means(self.utterances[0], _RELEVANCE),
            1,
            lambda means: means - self.ubm.means,
            tolerance=5e-3,
        )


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
        ubm, *targets = map(in_scikit_learn, [self.ubm, *self.targets[:_FEW_TARGETS]])

        def score(frames: Floats) -> Any:
            return np.array([target.score(frames) for target in targets]) - ubm.score(frames)

        blocks = in_blocks(self.utterances[0])
        return self._without_shortlist(lambda: np.column_stack([score(block) for block in blocks]), blocks)

    def sidekit(self) -> Run:
        sidekit_objects.load()
        from sidekit.gmm_scoring import gmm_scoring_singleThread

        blocks = in_blocks(self.utterances[0])
        ubm, features = sidekit_objects.mixture(self.ubm), sidekit_objects.features_server(blocks)
        targets = sidekit_objects.vector_server(np.stack([target.means.ravel() for target in self.targets]))
        trials = sidekit_objects.all_trials(_FEW_TARGETS, len(blocks))

        def call() -> Any:
            scores = np.zeros(trials.trialmask.shape)
            gmm_scoring_singleThread(ubm, targets, trials, features, scores)
            return scores

        return self._without_shortlist(call, blocks)

    def _without_shortlist(self, call: Callable[[], Any], blocks: list[Floats]) -> Run:
        """Each model costs such a package the same, so it scores a few, and pays only their share of the UBM."""
        frames = self.utterances[0]
        return Run(
            call,
            (_FEW_TARGETS + 1) * len(self.targets) / (len(self.targets) + 1),
            output=lambda scores: np.average(scores, axis=1, weights=[len(block) for block in blocks]),
            expected=lambda: [
                np.mean(target.log_likelihood(frames) - self.ubm.log_likelihood(frames))
                for target in self.targets[:_FEW_TARGETS]
            ],
        )

    def numpy(self) -> Run:
        bank = numpy_mixtures.Bank(self.ubm, self.targets)
        return Run(lambda: [bank.score(frames) for frames in self.utterances], 100 * len(self.lengths))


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

    def numpy(self) -> Run:
        mixture, frames = numpy_mixtures.Mixture(self.ubm), self.utterances[0]
        return Run(lambda: numpy_fmllr.estimate(mixture, frames), len(frames), self._change, tolerance=0.01)
