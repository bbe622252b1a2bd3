import dataclasses
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import subspace_angles

import twins
from samevoice import _core, ivector
from samevoice.errors import SamevoiceError
from samevoice.gmm import Gmm


def corpus(ubm, rank, count, frames=60, seed=0):
    """True loadings, and utterances drawn from them."""
    rng = np.random.default_rng(seed)
    loadings = 0.5 / rank**0.5 * rng.normal(size=(*ubm.means.shape, rank))
    voices = [Gmm(ubm.weights, ubm.means + loadings @ w, ubm.variances) for w in rng.normal(size=(count, rank))]
    return loadings, [twins.sample(voice, frames + n % 7, n) for n, voice in enumerate(voices)]


UBM = twins.random_gmm(6, 4, spread=12)
LOADINGS, UTTERANCES = corpus(UBM, 2, 300)
EXTRACTOR = ivector.Extractor(UBM, LOADINGS)


@pytest.mark.parametrize(("rank", "count"), [(1, 1), (5, 16), (16, 3), (33, 67)])
def test_packed_solver_matches_twin(instruction_set, rank, count):
    rng = np.random.default_rng(0)
    roots, vectors = rng.normal(size=(count, rank, rank)), twins.noise(count, rank)
    matrices, lower = roots @ roots.mT / rank + np.eye(rank), np.tri(rank, dtype=bool)
    solutions, log_determinants, moments = _core.solve_packed(
        np.ascontiguousarray(matrices[:, lower], np.float32), vectors, True
    )
    expected = np.linalg.solve(matrices, vectors[:, :, None])
    assert_allclose(solutions, expected[:, :, 0], atol=1e-5)
    assert_allclose(log_determinants, np.linalg.slogdet(matrices).logabsdet, atol=1e-4)
    assert_allclose(moments, (np.linalg.inv(matrices) + expected @ expected.mT)[:, lower], atol=1e-4)


@pytest.mark.parametrize(("components", "dims", "rank", "count"), [(1, 1, 1, 2), (7, 5, 3, 17), (13, 9, 21, 35)])
def test_extraction_and_a_training_step_match_twins(instruction_set, components, dims, rank, count):
    ubm = twins.random_gmm(components, dims)
    loadings, utterances = corpus(ubm, rank, count)
    extractor = ivector.Extractor(ubm, loadings)
    expected = [twins.ivector_posterior(ubm, loadings, frames)[2] for frames in utterances]
    assert_allclose(extractor.extract(utterances), expected, atol=1e-3)
    stepped = ivector.update(ubm, extractor.accumulate(utterances))
    assert_allclose(stepped.loadings, twins.total_variability_step(ubm, loadings, utterances), atol=1e-3)


def test_a_vector_is_the_same_alone_in_a_batch_and_from_statistics():
    together = EXTRACTOR.extract(UTTERANCES)
    assert_allclose(EXTRACTOR.extract(UTTERANCES[-1:]), together[-1:], atol=1e-5)
    assert_allclose(EXTRACTOR.extract(UTTERANCES[::-1])[::-1], together, atol=1e-5)
    assert_array_equal(EXTRACTOR.extract(map(UBM.accumulate, UTTERANCES)), together)
    assert EXTRACTOR.extract([]).shape == (0, 2)


def test_an_offset_of_ten_thousand_gives_the_same_vectors():
    shifted = ivector.Extractor(Gmm(UBM.weights, UBM.means + 10_000, UBM.variances), LOADINGS)
    vectors = shifted.extract(frames + 10_000 for frames in UTTERANCES[:9])
    assert_allclose(vectors, EXTRACTOR.extract(UTTERANCES[:9]), atol=5e-3)


@given(st.integers(1, 9), st.integers(1, 30), st.integers(0, 1000))
def test_the_objective_never_falls(rank, count, seed):
    statistics = [UBM.accumulate(frames) for frames in UTTERANCES[:count]]
    extractor, history = ivector.Extractor(UBM, corpus(UBM, rank, 0, seed=seed)[0]), []
    for _ in range(5):
        totals = extractor.accumulate(statistics)
        history.append(totals.objective / count)
        extractor = ivector.update(UBM, totals)
    assert np.diff(history).min() > -1e-3
    assert history[-1] > history[0]


def test_training_finds_the_subspace_and_standardizes_the_vectors():
    shares = []
    extractor = ivector.train(UBM, UTTERANCES, 2, report=shares.append)
    assert subspace_angles(extractor.loadings.reshape(-1, 2), LOADINGS.reshape(-1, 2)).max() < 0.15
    assert_allclose(np.cov(extractor.extract(UTTERANCES).T), np.eye(2), atol=0.1)
    assert shares == pytest.approx(np.arange(1, 11) / 10)


def test_training_gives_one_result_however_the_utterances_are_chunked(monkeypatch):
    whole = ivector.train(UBM, UTTERANCES, 3, iterations=2)
    monkeypatch.setattr("samevoice.sources.CHUNK_FRAMES", 1)
    assert_allclose(ivector.train(UBM, UTTERANCES, 3, iterations=2).loadings, whole.loadings, atol=1e-5)


def test_a_component_that_no_frame_chose_gets_no_loadings():
    ubm = Gmm([0.5, 0.5], [[0] * 4, [900] * 4], np.ones((2, 4)))
    loadings = ivector.train(ubm, UTTERANCES[:20], 2, iterations=2).loadings
    assert loadings[0].all()
    assert not loadings[1].any()


def test_an_extractor_can_be_copied():
    expected = EXTRACTOR.extract(UTTERANCES[:2])
    for copy in (pickle.loads(pickle.dumps(EXTRACTOR)), ivector.Extractor.from_arrays(EXTRACTOR.arrays())):
        assert_array_equal(copy.extract(UTTERANCES[:2]), expected)


SEEN = UBM.accumulate(UTTERANCES[0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ivector.Extractor(UBM, LOADINGS[1:]), r"\(6, 4, any\), not \(5, 4, 2\)"),
        (lambda: ivector.Extractor(UBM, LOADINGS[:, :, :0]), "rank.* not 0"),
        (lambda: ivector.Extractor(UBM, 1e30 * LOADINGS).extract([SEEN]), "too large"),
        (lambda: EXTRACTOR.extract([dataclasses.replace(SEEN, counts=np.nan * SEEN.counts)]), "NaN"),
        (lambda: EXTRACTOR.extract([twins.random_gmm(3, 4).accumulate(UTTERANCES[0])]), r"\(6, 4\).*\(3, 4\)"),
        (lambda: EXTRACTOR.extract(UTTERANCES[0]), r"\(any, 4\), not \(4,\)"),
        (lambda: EXTRACTOR.accumulate([]), "no utterances"),
        (lambda: ivector.update(twins.random_gmm(3, 8), EXTRACTOR.accumulate([SEEN])), "6 components"),
        (lambda: ivector.train(UBM, [], 2), "no utterances"),
        (lambda: ivector.train(UBM, UTTERANCES, 25), "24, not 25"),
        (lambda: ivector.train(UBM, UTTERANCES, 2.5), "rank.* not 2.5"),
    ],
)
def test_refuses_bad_arguments(call, message):
    with pytest.raises(SamevoiceError, match=message):
        call()
