import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import samevoice as sv
from samevoice import _core
from samevoice.pipeline.jobs.job import Job


@pytest.fixture
def use_threads():
    yield _core.use_threads
    _core.use_threads(0)


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@pytest.mark.parametrize(("blas", "ours"), [(1, 4), (4, 1)])
def test_a_job_lowers_the_blas_limit_and_never_raises_it(use_threads, blas, ours):
    use_threads(ours)
    with threadpool_limits(blas, "blas"):
        before = blas_threads()
        with Job({}):
            assert blas_threads() == {1}
        assert blas_threads() == before


def test_an_ivector_system_has_one_fingerprint_on_any_number_of_threads(use_threads, data):
    settings = {"num_components": 16, "iterations": 1, "rank": 100, "rank_iterations": 1}
    fingerprints = set()
    for count in (1, 2):
        use_threads(count)
        with threadpool_limits(count, "blas"):
            before = blas_threads()
            fingerprints.add(sv.train(data / "slow", "wideband-ivector", settings=settings).fingerprint)
            assert blas_threads() == before
    assert len(fingerprints) == 1
