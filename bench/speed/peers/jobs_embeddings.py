"""I-vector and PLDA jobs. Kaldi's extractor has full covariances and works in float64, so it does more work."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from samevoice import ivector, kaldi
from samevoice.backend.plda import Plda, PldaScorer
from speed.peers.jobs_mixtures import MixtureJob
from speed.peers.kaldi_programs import PRIOR_OFFSET, Kaldi
from speed.peers.timing import Run

_ALIGN = [
    "gmm-gselect --n=20 ubm ark:@.ark ark:@.top",
    "gmm-global-gselect-to-post --min-post=0.001 ubm ark:@.ark ark,s,cs:@.top ark:@.post",
]


@dataclass
class IvectorJob(MixtureJob):
    rank: int

    @property
    def size(self) -> str:
        return f"{super().size}, rank {self.rank}"

    @cached_property
    def extractor(self) -> ivector.Extractor:
        loadings = np.random.default_rng(0).standard_normal((self.components, self.dims, self.rank), np.float32)
        loadings *= 0.05
        loadings[:, :, 0] = self.ubm.means / PRIOR_OFFSET
        return ivector.Extractor(self.ubm, loadings)


class Extraction(IvectorJob):
    name, unit = "I-vectors of 1,000 frames", "vectors/s"
    lengths = (1000,) * 64

    def samevoice(self) -> Run:
        return Run(lambda: self.extractor.extract(self.utterances), len(self.lengths))

    def kaldi(self, run: Kaldi) -> Run:
        """It is timed with pruned posteriors, which is its fastest way, and compared with whole ones."""

        def output(_: None) -> Any:
            run.write("one", self.utterances[:1])
            run(
                f"gmm-global-get-post --n={self.components} ubm ark:one.ark ark:one.post",
                "ivector-extract extractor ark:one.ark ark:one.post ark:one.out",
            )
            return run.read("one.out")

        run.write_extractor("extractor", self.extractor)
        return self.in_kaldi(
            run,
            [*_ALIGN, "ivector-extract extractor ark:@.ark ark,s,cs:@.post ark:@.out"],
            work=len(self.lengths),
            output=output,
            expected=lambda: self.extractor.extract(self.utterances[:1]),
            tolerance=0.02,
        )


class TotalVariability(IvectorJob):
    """From frames that are already aligned, as in all but the first iteration of either package."""

    name, unit = "Total-variability iteration", "utterances/s"
    lengths = (1000,) * 200

    def _covariance(self, loadings: Any) -> Any:
        """Of some of the means. T itself is defined only up to a rotation."""
        rows = loadings[:5].reshape(-1, loadings.shape[2])
        return rows @ rows.T

    def samevoice(self) -> Run:
        aligned = [self.ubm.accumulate(frames, squares=False) for frames in self.utterances]

        def call() -> Any:
            fresh = ivector.Extractor(self.ubm, self.extractor.loadings)
            return ivector.update(self.ubm, fresh.accumulate(aligned)).loadings

        return Run(call, len(self.lengths), self._covariance)

    def kaldi(self, run: Kaldi) -> Run:
        """It moves the means as well, in its first column, so its other columns are a little different."""
        run.write_extractor("extractor", self.extractor)
        kaldi.write_gmm(run.folder / "ubm", self.ubm)
        align = run.run_on(self.utterances, _ALIGN, work=0)
        align.call(), align.overhead()
        accumulate = (
            "ivector-extractor-acc-stats --compute-auxf=false --update-variances=false "
            "extractor ark:{0}.ark ark,s,cs:{0}.post {0}.acc"
        )
        shape = self.extractor.loadings.shape
        return Run(
            lambda: run(accumulate.format("all"), "ivector-extractor-est --gaussian-min-count=1 extractor all.acc new"),
            len(self.lengths),
            output=lambda _: self._covariance(run.read_loadings("new", shape)[:, :, 1:]),
            overhead=lambda: run(accumulate.format("few"), "ivector-extractor-copy extractor copy"),
            tolerance=0.2,
        )


@dataclass
class PldaScoring:
    rank: int
    count: int
    """Of models, and of tests."""
    name, unit = "PLDA", "trials/s"

    @property
    def size(self) -> str:
        return f"rank {self.rank}, {self.count}×{self.count}"

    @cached_property
    def data(self) -> tuple[Plda, Any, Any]:
        rng = np.random.default_rng(0)
        transform = rng.normal(size=(self.rank, self.rank)) / self.rank**0.5
        plda = Plda(rng.normal(0, 0.1, self.rank), transform, np.linspace(3, 0.1, self.rank))
        return plda, *rng.standard_normal((2, self.count, self.rank), np.float32)

    def samevoice(self) -> Run:
        plda, models, tests = self.data
        return Run(lambda: PldaScorer(plda, models)(tests), self.count**2)

    def kaldi(self, run: Kaldi) -> Run:
        """Its time for dot products is taken off, since that program reads and prints the same lists."""
        plda, models, tests = self.data
        run.write_plda("plda", plda)
        run.write("models", models)
        run.write("tests", tests)
        names = [f"u{n:04}" for n in range(self.count)]
        (run.folder / "trials").write_text("".join(f"{model} {test}\n" for model in names for test in names))
        vectors = "ark:models.ark ark:tests.ark"
        return Run(
            lambda: run(f"ivector-plda-scoring --normalize-length=false plda {vectors} trials scores"),
            self.count**2,
            output=lambda _: np.loadtxt(run.folder / "scores", usecols=2).reshape(self.count, -1),
            overhead=lambda: run(f"ivector-compute-dot-products trials {vectors} products"),
        )
