"""Times each job in each package that has it, and checks that they give the same result."""

import dataclasses
import os
import shutil
import subprocess
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import twins
from samevoice import _core
from speed.peers.jobs_embeddings import Extraction, PldaScoring, TotalVariability
from speed.peers.jobs_features import Mfcc, SlidingCms
from speed.peers.jobs_mixtures import EmIteration, Enrollment, Fmllr, LogLikelihood, Scoring, Shortlist
from speed.peers.kaldi_programs import Kaldi
from speed.peers.report import COLUMNS, PACKAGES
from speed.peers.timing import best_seconds, rates_in_turns

SIZES = [(512, 24), (2048, 60)]
SCREENED_SIZES = [(2048, 60)]
"""Here the kernels use 16-bit integer products, which the float32 peak does not bound."""
JOBS = [
    Mfcc(8000, 32, 20, 13),
    Mfcc(16000, 25, 23, 20),
    SlidingCms(24),
    SlidingCms(60),
    *(job(*size) for job in (LogLikelihood, Shortlist, EmIteration, Enrollment, Scoring) for size in SIZES),
    Fmllr(512, 60),
    Fmllr(2048, 60),
    Extraction(512, 60, 100),
    Extraction(2048, 60, 400),
    TotalVariability(512, 60, 100),
    PldaScoring(100, 700),
    PldaScoring(100, 2000),
]
MODULES = {"sidekit": "sidekit", "scikit_learn": "sklearn", "librosa": "librosa"}
VECTORS = {"avx512vnni": (16, ["-mavx512f"]), "avx512": (16, ["-mavx512f"]), "avx2": (8, ["-mavx2", "-mfma"])}


@pytest.fixture
def absent(request):
    packages = {package for package, module in MODULES.items() if not find_spec(module)}
    return packages if request.config.getoption("kaldi") else packages | {"kaldi"}


@pytest.fixture
def kaldi(request):
    programs = request.config.getoption("kaldi")
    with tempfile.TemporaryDirectory() as folder:
        yield Kaldi(Path(programs), Path(folder)) if programs else None


@pytest.mark.parametrize("package", PACKAGES)
def test_package_takes_part(absent, package):
    if package in absent:
        remedy = "give --kaldi or set SAMEVOICE_KALDI" if package == "kaldi" else "install it"
        pytest.skip(f"{PACKAGES[package]} is absent: {remedy}")


@pytest.mark.parametrize(
    "job", JOBS, ids=lambda job: f"{type(job).__name__}-{'x'.join(map(str, dataclasses.astuple(job)))}"
)
def test_job(report, absent, kaldi, job):
    job = dataclasses.replace(job)  # A copy, so that its cached data do not outlive the test.
    runs = {
        name: job.kaldi(kaldi) if name == "kaldi" else getattr(job, name)()
        for name in COLUMNS
        if hasattr(job, name) and name not in absent
    }
    # These first calls also warm each package up.
    outputs = {name: np.asarray(run.output(run.call())) for name, run in runs.items()}
    for name, run in runs.items():
        expected = np.asarray(run.expected() if run.expected else outputs["samevoice"])
        assert outputs[name].shape == expected.shape, name
        assert np.linalg.norm(outputs[name] - expected) / np.linalg.norm(expected) < run.tolerance, name
    report.add_rates(f"{job.name}, {job.size}", job.unit, rates_in_turns(runs))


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
def test_share_of_peak(report, peak, kernel, components, dims):
    model = twins.random_gmm(components, dims)
    frames = twins.sample(model, 10_000_000 // components)
    # The peak is measured on both sides of each kernel, since a core's clock speed drifts.
    before = peak()
    seconds = best_seconds(lambda: getattr(model, kernel)(frames), budget=0.5)
    speed, limit = 4e-9 * components * dims * len(frames) / seconds, max(before, peak())
    if (components, dims) not in SCREENED_SIZES:
        assert speed < limit, "a float32 kernel cannot beat the peak, so the peak was measured on a disturbed core"
    report.add_share(f"`{kernel}`, {components}×{dims}", _core.instruction_set(), speed, limit)
