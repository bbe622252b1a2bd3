"""What holds for every kernel: array layouts, bad frames, threads, forks and instruction sets."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import get_all_start_methods, get_context

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import twins
from samevoice import _core, features, fmllr, gmm, ivector
from samevoice.errors import SamevoiceError

DIMS = 5
UBM = twins.random_gmm(11, DIMS)
FRAMES = twins.sample(UBM, 35_000)
"""Several blocks of every kernel."""
BANK = gmm.SpeakerBank(UBM, [UBM.adapt(part) for part in np.split(FRAMES[:2800], 140)])
EXTRACTOR = ivector.Extractor(UBM, 0.1 * twins.noise(11 * DIMS, 3).reshape(11, DIMS, 3))

MODEL_JOBS = {
    "log_likelihood": UBM.log_likelihood,
    "shortlist": UBM.shortlist,
    "accumulate": lambda x: UBM.accumulate(x).squares,
    "adapt": lambda x: UBM.adapt(x).means,
    "score": BANK.score,
    "fmllr": lambda x: fmllr.estimate(UBM, x, iterations=1).matrix,
    "transform": fmllr.Transform.identity(DIMS),
    "ivector": lambda x: EXTRACTOR.extract([x]),
}
JOBS = MODEL_JOBS | {
    "sliding_cms": lambda x: features.sliding_cms(x, 50, normalize_variance=True),
    "cms": features.cms,
    "rasta": features.rasta,
    "fir": lambda x: features.fir(x, [1, 2, 3]),
    "warp": lambda x: features.warp(x, 20),
    "deltas": features.add_deltas,
    "train": lambda x: gmm.train(x, 2, iterations=2).means,
    "principal_axes": gmm.principal_axes,
}
THREADED_JOBS = JOBS | {
    "mfcc": lambda x: features.Mfcc(sample_rate=8000, shift_ms=1)(x.ravel()),
    "score_one_block": lambda x: BANK.score(x[:300]),
    "ivectors": lambda x: EXTRACTOR.extract(np.array_split(x, 200)),
    "upper_means": lambda x: _core.upper_means(x.reshape(-1, 1000), 3),
}


def on_threads(count, job, *arguments):
    before = _core.use_threads(count)
    try:
        return job(*arguments)
    finally:
        _core.use_threads(before)


@pytest.mark.parametrize("name", JOBS)
def test_any_layout_gives_the_same_result_and_is_left_alone(name, tmp_path):
    frames = FRAMES[:601]
    np.save(tmp_path / "frames.npy", frames)
    layouts = [
        frames.copy(),
        frames.astype(np.float64),
        frames.astype(">f4"),
        np.asfortranarray(frames),
        np.repeat(frames, 2, axis=1)[:, ::2],
        frames[::-1].copy()[::-1],
        np.frombuffer(b"\0" + frames.tobytes(), np.float32, offset=1).reshape(frames.shape),
        np.load(tmp_path / "frames.npy", mmap_mode="r"),
        frames.tolist(),
    ]
    expected = JOBS[name](frames.copy())
    for layout in layouts:
        assert_array_equal(JOBS[name](layout), expected)
        assert_array_equal(layout, frames)


@pytest.mark.parametrize("name", JOBS)
def test_nan_and_infinity_are_refused_wherever_they_are(instruction_set, name):
    for value in (np.nan, -np.nan, np.inf, -np.inf):
        for row, column in [(0, 0), (345, 2), (600, DIMS - 1)]:
            frames = FRAMES[:601].copy()
            frames[row, column] = value
            place = "between frames 0 and 601" if name == "sliding_cms" else rf"\b{row}\b"
            with pytest.raises(SamevoiceError, match=place):
                JOBS[name](frames)


@pytest.mark.parametrize("name", JOBS)
def test_what_is_not_frames_is_refused(name):
    cases = [
        (FRAMES[:0], r"\(0, 5\)"),
        (FRAMES[0], r"\(5,\)"),
        (FRAMES[:9] * 1j, "complex"),
        ([[1, 2], [3]], "rectangular"),
        (None, "real numbers"),
    ]
    for frames, message in cases:
        with pytest.raises(SamevoiceError, match=message):
            JOBS[name](frames)


@pytest.mark.parametrize("name", MODEL_JOBS)
def test_the_wrong_width_is_refused(name):
    with pytest.raises(SamevoiceError, match=r"\(any, 5\), not \(600, 4\)"):
        JOBS[name](FRAMES[:600, :4])


@pytest.mark.parametrize("name", THREADED_JOBS)
def test_any_number_of_threads_gives_the_same_bits(instruction_set, name):
    expected = on_threads(1, THREADED_JOBS[name], FRAMES)
    for count in (3, 8):
        assert_array_equal(on_threads(count, THREADED_JOBS[name], FRAMES), expected)


@pytest.mark.parametrize("name", ["log_likelihood", "accumulate", "score", "fmllr", "sliding_cms"])
def test_an_error_on_one_thread_reaches_the_caller(name):
    frames = FRAMES.copy()
    frames[20_000] = np.nan
    with pytest.raises(SamevoiceError, match="NaN"):
        on_threads(8, JOBS[name], frames)


def test_models_can_be_used_from_eight_python_threads():
    expected = [job(FRAMES[:9000]) for job in MODEL_JOBS.values()]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda job: on_threads(2, job, FRAMES[:9000]), 8 * list(MODEL_JOBS.values())))
    for result, wanted in zip(results, 8 * expected, strict=True):
        assert_allclose(result, wanted, rtol=1e-6)


@pytest.mark.skipif("fork" not in get_all_start_methods(), reason="this system has no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_scores_after_threaded_training():
    model = on_threads(4, gmm.train, FRAMES, 4)
    bank, context = gmm.SpeakerBank(model, [model.adapt(FRAMES[:99])]), get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(on_threads(4, bank.score, FRAMES)), daemon=True)
    child.start()
    sender.close()
    assert receiver.poll(120), "the child hangs"
    assert_array_equal(receiver.recv(), bank.score(FRAMES))
    child.join()


def test_instruction_sets_agree_on_scores(instruction_set):
    scores = BANK.score(FRAMES[:500])
    _core.use_instruction_set(_core.instruction_sets()[0])
    assert_allclose(scores, BANK.score(FRAMES[:500]), atol=1e-4)


@pytest.mark.parametrize(
    ("listed", "files", "cores"),
    [
        ("0::/\n", {"cpu.max": "150000 100000"}, 2),
        ("0::/job/step\n", {"job/cpu.max": "300000 100000", "job/step/cpu.max": "max 100000"}, 3),
        ("2:cpu,cpuacct:/docker/1\n", {"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4),
        ("3:cpuset:/x\n2:cpu:/job\n", {"cpu/job/cpu.cfs_quota_us": "50000", "cpu/job/cpu.cfs_period_us": "100000"}, 1),
        ("2:cpu:/\n", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 2**64 - 1),
    ],
)
def test_cpu_quotas_of_both_cgroup_versions(tmp_path, listed, files, cores):
    for name, text in (
        {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | {"proc/self/cgroup": listed}
    ).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert _core.cpu_quota(str(tmp_path)) == cores


def ask_new_process(**variables):
    program = "from samevoice import _core; print(_core.instruction_set(), _core.thread_count())"
    return subprocess.run(
        [sys.executable, "-c", program], env=os.environ | variables, capture_output=True, text=True, check=False
    )


def test_the_environment_sets_the_instruction_set_and_the_threads():
    slowest, fastest = (_core.instruction_sets()[end] for end in (0, -1))
    assert ask_new_process(SAMEVOICE_SIMD=slowest, SAMEVOICE_NUM_THREADS="1").stdout.split() == [slowest, "1"]
    name, threads = ask_new_process(SAMEVOICE_SIMD="", SAMEVOICE_NUM_THREADS="9999").stdout.split()
    assert name == fastest
    assert 1 <= int(threads) <= os.cpu_count()


@pytest.mark.parametrize("variable", ["SAMEVOICE_SIMD", "SAMEVOICE_NUM_THREADS"])
def test_a_bad_environment_variable_is_named(variable):
    assert f"SamevoiceError: {variable} is 'many'" in ask_new_process(**{variable: "many"}).stderr
