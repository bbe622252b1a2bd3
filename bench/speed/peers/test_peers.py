"""Times each job in each package that has it, and checks that they give the same result."""

import dataclasses
import os
import shutil
import subprocess
import tempfile
from functools import lru_cache
from pathlib import Path

import numpy as np
import pytest

import twins
from samevoice import _core
from speed.peers.jobs_embeddings import Extraction, PldaScoring, TotalVariability
from speed.peers.jobs_features import Mfcc, SlidingCms
from speed.peers.jobs_mixtures import EmIteration, Enrollment, Fmllr, LogLikelihood, Scoring, Shortlist
from speed.peers.kaldi_programs import Kaldi
from speed.peers.report import PACKAGES
from speed.peers.timing import cpu_seconds, seconds_for

pytestmark = pytest.mark.benchmark(timer=cpu_seconds)

SIZES = [(512, 24), (2048, 60)]
JOBS = [
    Mfcc(8000, 32, 20, 13),
    Mfcc(16000, 25, 23, 20),
    SlidingCms(24),
    SlidingCms(60),
    *(job(*size) for job in (LogLikelihood, Shortlist, EmIteration, Enrollment, Scoring) for size in SIZES),
    Fmllr(512, 60),
    Extraction(512, 60, 100),
    Extraction(2048, 60, 400),
    TotalVariability(512, 60, 100),
    PldaScoring(100, 700),
    PldaScoring(100, 2000),
]
MODULES = {"scikit_learn": "sklearn", "librosa": "librosa"}
VECTORS = {"avx512": (16, ["-mavx512f"]), "avx2": (8, ["-mavx2", "-mfma"])}


@lru_cache(maxsize=1)
def prepared(index):
    """A job with its data, and samevoice's output. Only the latest stays in memory."""
    job = dataclasses.replace(JOBS[index])
    ours = job.samevoice()
    return job, ours.output(ours.call())


def best_seconds(benchmark, call, overhead=None):
    """The fastest of about two seconds of calls, less the fastest of as many runs of the overhead."""
    idle = []
    first = seconds_for(call)
    rounds = int(np.clip(2 / first, 1, 30))
    result = benchmark.pedantic(
        call, rounds=rounds, setup=lambda: idle.append(seconds_for(overhead) if overhead else 0)
    )
    benchmark.extra_info["overhead"] = min(idle)
    return min(first, benchmark.stats.stats.min) - min(idle), result


@pytest.fixture
def kaldi(request):
    programs = request.config.getoption("kaldi")
    if not programs:
        pytest.skip("Kaldi is absent: give --kaldi or set SAMEVOICE_KALDI")
    with tempfile.TemporaryDirectory() as folder:
        yield Kaldi(Path(programs), Path(folder))


@pytest.mark.parametrize(
    ("index", "package"),
    [
        pytest.param(
            index, package, id=f"{type(job).__name__}-{'x'.join(map(str, dataclasses.astuple(job)))}-{package}"
        )
        for index, job in enumerate(JOBS)
        for package in PACKAGES
        if hasattr(job, package)
    ],
)
def test_job(benchmark, report, request, index, package):
    if package in MODULES:
        pytest.importorskip(MODULES[package])
    arguments = [request.getfixturevalue("kaldi")] if package == "kaldi" else []
    job, ours = prepared(index)
    run = getattr(job, package)(*arguments)
    benchmark.group = f"{job.name}, {job.size}"
    seconds, result = best_seconds(benchmark, run.call, run.overhead)

    output, expected = np.asarray(run.output(result)), np.asarray(run.expected() if run.expected else ours)
    assert output.shape == expected.shape
    difference = benchmark.extra_info["difference"] = float(
        np.linalg.norm(output - expected) / np.linalg.norm(expected)
    )
    assert difference < run.tolerance
    assert seconds > 0, "the overhead took longer than the job; the machine is too busy"
    report.add_rate(benchmark.group, job.unit, package, run.work / seconds)


@pytest.fixture(scope="module", params=VECTORS)
def peak(request, tmp_path_factory):
    """Puts samevoice on an instruction set, and gives a function that measures that set's FMA peak."""
    compiler = shutil.which(os.environ.get("CXX", "c++"))
    if request.param not in _core.instruction_sets() or not compiler:
        pytest.skip(f"needs a processor with {request.param} and a C++ compiler")
    lanes, flags = VECTORS[request.param]
    program, source = tmp_path_factory.mktemp("peak") / "fma_peak", Path(__file__).with_name("fma_peak.cpp")
    subprocess.run(
        [compiler, "-O2", "-ffp-contract=fast", f"-DLANES={lanes}", *flags, source, "-o", program], check=True
    )
    before = _core.instruction_set()
    _core.use_instruction_set(request.param)
    yield lambda: float(subprocess.check_output([program]))
    _core.use_instruction_set(before)


@pytest.mark.parametrize(("components", "dims"), SIZES)
@pytest.mark.parametrize("kernel", ["log_likelihood", "shortlist"])
def test_share_of_peak(benchmark, report, peak, kernel, components, dims):
    model = twins.random_gmm(components, dims)
    frames = twins.sample(model, 10_000_000 // components)
    benchmark.group = f"Share of the FMA peak, {components}×{dims}"
    # The peak is measured on both sides of each kernel, since a core's clock speed drifts.
    before = peak()
    seconds, _ = best_seconds(benchmark, lambda: getattr(model, kernel)(frames))
    speed, limit = 4e-9 * components * dims * len(frames) / seconds, max(before, peak())
    assert speed < limit, "a kernel cannot beat the peak, so the peak was measured on a disturbed core"
    report.add_share(f"`{kernel}`, {components}×{dims}", _core.instruction_set(), speed, limit)
