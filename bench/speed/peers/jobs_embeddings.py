"""I-vector and PLDA jobs. Kaldi's extractor has full covariances and works in float64, so it does more work."""

import io
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from samevoice import ivector, kaldi
from samevoice.arrays import Floats
from samevoice.backend.plda import Plda, PldaScorer
from speed.peers import numpy_embeddings, numpy_mixtures, sidekit_objects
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

    def whitened_loadings(self) -> Floats:
        """(components × dims, rank), in units of the deviations, as SIDEKIT keeps them."""
        return (self.extractor.loadings / np.sqrt(self.ubm.variances)[:, :, None]).reshape(-1, self.rank)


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
        kaldi.write_gmm(run.folder / "ubm", self.ubm)
        utterances = self.utterances[: 32 if self.rank > 100 else None]
        return run.run_on(
            utterances,
            [*_ALIGN, "ivector-extract extractor ark:@.ark ark,s,cs:@.post ark:@.out"],
            work=len(utterances),
            output=output,
            expected=lambda: self.extractor.extract(self.utterances[:1]),
            tolerance=0.02,
        )

    def sidekit(self) -> Run:
        """It takes one utterance at a time, so a few give its rate."""
        utterances = self.utterances[: 4 if self.rank > 100 else 16]
        ubm, align = sidekit_objects.mixture(self.ubm), sidekit_objects.aligner(self.ubm, utterances)
        analyser = sidekit_objects.load().FactorAnalyser(F=self.whitened_loadings())
        return Run(
            lambda: analyser.extract_ivectors_single(ubm, align()).stat1,
            len(utterances),
            expected=lambda: self.extractor.extract(utterances),
            tolerance=0.01,
        )

    def numpy(self) -> Run:
        mixture = numpy_mixtures.Mixture(self.ubm)
        extractor = numpy_embeddings.Extractor(self.ubm.variances, self.extractor.loadings)
        return Run(
            lambda: extractor.extract(*numpy_embeddings.align(mixture, self.utterances)),
            len(self.lengths),
            tolerance=0.01,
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

    def sidekit(self) -> Run:
        """It reads its statistics from a file, which is in memory here.

        Its minimum-divergence step multiplies by the transpose of the factor that ours does, so it runs without one.
        """
        import h5py

        ubm, start = sidekit_objects.mixture(self.ubm), self.whitened_loadings()
        aligned, file = sidekit_objects.aligner(self.ubm, self.utterances)(), io.BytesIO()
        with h5py.File(file, "w") as contents:
            contents.update(stat0=aligned.stat0, stat1=aligned.stat1, segset=aligned.segset.astype("S"))

        def call() -> Floats:
            analyser = sidekit_objects.load().FactorAnalyser()
            analyser.total_variability_single(file, ubm, self.rank, nb_iter=1, min_div=False, tv_init=start.copy())
            return analyser.F

        def output(whitened: Floats) -> Any:
            statistics, prior = self.extractor.accumulate(self.utterances), np.empty((self.rank, self.rank))
            triangle = np.tril_indices(self.rank)
            prior[triangle] = prior.T[triangle] = statistics.prior / statistics.utterances
            loadings = whitened.reshape(self.extractor.loadings.shape) * np.sqrt(self.ubm.variances)[:, :, None]
            return self._covariance(loadings @ np.linalg.cholesky(prior))

        return Run(call, len(self.lengths), output, tolerance=5e-3)

    def numpy(self) -> Run:
        aligned = numpy_embeddings.align(numpy_mixtures.Mixture(self.ubm), self.utterances)
        return Run(
            lambda: numpy_embeddings.Extractor(self.ubm.variances, self.extractor.loadings).refit(*aligned),
            len(self.lengths),
            self._covariance,
            tolerance=5e-3,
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
        # Well conditioned, since SIDEKIT inverts the covariances in float32.
        transform = np.linalg.qr(rng.normal(size=(self.rank, self.rank))).Q * rng.uniform(0.5, 2, self.rank)
        plda = Plda(rng.normal(0, 0.1, self.rank), transform, np.linspace(3, 0.1, self.rank))
        return plda, *rng.standard_normal((2, self.count, self.rank), np.float32)

    def samevoice(self) -> Run:
        plda, models, tests = self.data
        return Run(lambda: PldaScorer(plda, models)(tests), self.count**2)

    def kaldi(self, run: Kaldi) -> Run:
        """Its time for dot products is taken off, since that program reads and prints the same lists.

        It takes one trial at a time, so a corner of the matrix gives its rate.
        """
        plda, models, tests = self.data
        count = min(self.count, 500)
        models, tests = models[:count], tests[:count]
        run.write_plda("plda", plda)
        run.write("models", models)
        run.write("tests", tests)
        names = [f"u{n:04}" for n in range(count)]
        (run.folder / "trials").write_text("".join(f"{model} {test}\n" for model in names for test in names))
        vectors = "ark:models.ark ark:tests.ark"
        return Run(
            lambda: run(f"ivector-plda-scoring --normalize-length=false plda {vectors} trials scores"),
            count**2,
            output=lambda _: np.loadtxt(run.folder / "scores", usecols=2).reshape(count, -1),
            expected=lambda: PldaScorer(plda, models)(tests),
            overhead=lambda: run(f"ivector-compute-dot-products trials {vectors} products"),
        )

    def sidekit(self) -> Run:
        """With the same model as two covariances, and without its slow search for missing names."""
        sidekit, (plda, models, tests) = sidekit_objects.load(), self.data
        mixing = np.linalg.inv(plda.transform).T
        model = [array.astype(np.float32) for array in (plda.mean, mixing * np.sqrt(plda.between), mixing @ mixing.T)]
        servers = [sidekit_objects.vector_server(vectors) for vectors in (models, tests)]
        trials = sidekit_objects.all_trials(self.count, self.count)

        def call() -> Floats:
            with sidekit_objects.narrow_determinants():
                return sidekit.fast_PLDA_scoring(*servers, trials, *model, check_missing=False).scoremat

        return Run(call, self.count**2)

    def numpy(self) -> Run:
        return Run(lambda: numpy_embeddings.plda_scores(*self.data), self.count**2)
