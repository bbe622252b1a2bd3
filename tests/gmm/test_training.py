import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.mixture import GaussianMixture

import twins
from samevoice import gmm
from samevoice.errors import SamevoiceError
from samevoice.sources import Chunk, InMemory


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_an_em_step_and_likelihoods_match_scikit_learn(instruction_set):
    start = twins.random_gmm(19, 11)
    frames, weights = 1.1 * twins.sample(start, 3000), start.weights.astype(float)
    reference = GaussianMixture(
        19,
        covariance_type="diag",
        max_iter=1,
        reg_covar=0,
        weights_init=weights / weights.sum(),
        means_init=start.means.astype(float),
        precisions_init=1 / start.variances.astype(float),
    ).fit(frames.astype(float))
    model = gmm.update(start.accumulate(frames))
    assert_allclose(model.weights, reference.weights_, rtol=2e-4)
    assert_allclose(model.means, reference.means_, atol=5e-4)
    assert_allclose(model.variances, reference.covariances_, rtol=2e-3)
    same = gmm.Gmm(reference.weights_, reference.means_, reference.covariances_)
    assert_allclose(same.log_likelihood(frames), reference.score_samples(frames.astype(float)), atol=1e-4)


@given(st.integers(1, 12), st.integers(1, 9), st.integers(0, 1000))
def test_the_likelihood_never_falls(components, dims, seed):
    frames = twins.sample(twins.random_gmm(5, dims, seed), 600)
    model, history = twins.random_gmm(components, dims, seed + 1), []
    for _ in range(6):
        statistics = model.accumulate(frames)
        history.append(statistics.log_likelihood / len(frames))
        model = gmm.update(statistics, 1e-3)
    assert np.diff(history).min() > -1e-4
    assert history[-1] > history[0]


def test_training_finds_the_clusters():
    truth = gmm.Gmm([0.2, 0.3, 0.5], [[-9, 1], [0, 6], [7, -3]], [[1, 2], [0.5, 1], [2, 1]])
    shares = []
    model = gmm.train(twins.sample(truth, 6000), 3, iterations=30, split_iterations=10, report=shares.append)
    order = model.means[:, 0].argsort()
    assert_allclose(model.weights[order], truth.weights, atol=0.02)
    assert_allclose(model.means[order], truth.means, atol=0.15)
    assert_allclose(model.variances[order], truth.variances, rtol=0.15)
    assert shares == sorted(shares)
    assert shares[-1] == 1


FRAMES = twins.sample(twins.random_gmm(6, 5), 2000)


def test_chunks_give_the_model_that_one_array_gives():
    source = InMemory(Chunk(part, [len(part)]) for part in np.split(FRAMES, [1, 700]))
    assert_allclose(gmm.train(source, 6).means, gmm.train(FRAMES, 6).means, atol=1e-3)


def test_the_seed_decides_the_model():
    assert_array_equal(gmm.train(FRAMES, 4, seed=1).means, gmm.train(FRAMES, 4, seed=1).means)
    assert not np.array_equal(gmm.train(FRAMES, 4, seed=1).means, gmm.train(FRAMES, 4, seed=2).means)


def test_an_offset_of_ten_thousand_gives_the_same_model_shifted(instruction_set):
    shifted = FRAMES + np.float32(10_000)
    near, far = gmm.train(shifted - np.float32(10_000), 4), gmm.train(shifted, 4)
    assert_allclose(far.means - 10_000, near.means, atol=0.01)
    assert_allclose(far.variances, near.variances, rtol=0.01)
    assert_allclose(far.weights, near.weights, atol=0.002)


@pytest.mark.parametrize("constant", [0, 3.7, 10_000])
def test_degenerate_frames_give_a_finite_model(instruction_set, constant):
    frames = FRAMES[:300].copy()
    frames[150:], frames[:, 2] = frames[0], constant
    model = gmm.train(frames, 200)
    assert model.num_components == 200
    assert np.isfinite(model.log_likelihood(frames)).all()
    assert model.variances[:, 0].min() >= 0.0099 * frames[:, 0].var()


def test_an_update_drops_components_that_no_frame_chose():
    model = gmm.Gmm([0.5, 0.5], [[0] * 5, [500] * 5], np.ones((2, 5)))
    assert_allclose(gmm.update(model.accumulate(FRAMES)).means, [FRAMES.mean(axis=0)], atol=1e-3)


def test_principal_axes_remove_correlations():
    frames = FRAMES @ twins.noise(5, 5)
    axes = gmm.principal_axes(frames)
    assert_allclose(axes.T @ axes, np.eye(5), atol=1e-5)
    assert_allclose(np.corrcoef((frames @ axes).T), np.eye(5), atol=1e-4)
    assert (np.diff((frames @ axes).var(axis=0)) < 0).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gmm.train(FRAMES[:10], 11), "10 frames are too few for 11"),
        (lambda: gmm.train(FRAMES, 0), "num_components.* not 0"),
        (lambda: gmm.train(FRAMES, 2.5), "num_components.* not 2.5"),
        (lambda: gmm.train(FRAMES, 2, iterations=0), "iterations.* not 0"),
        (lambda: gmm.update(gmm.train(FRAMES, 1).accumulate(FRAMES, squares=False)), "squares=True"),
        (lambda: gmm.update(gmm.Statistics(np.zeros(3), *np.zeros((2, 3, 2)))), "at least one frame"),
    ],
)
def test_refuses_bad_arguments(call, message):
    with pytest.raises(SamevoiceError, match=message):
        call()


def test_numpy_integers_count_as_sizes():
    assert gmm.train(FRAMES, np.int64(3)).num_components == 3
