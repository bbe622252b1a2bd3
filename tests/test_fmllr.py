import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import twins
from samevoice import fmllr
from samevoice.errors import SamevoiceError
from samevoice.gmm import Gmm

MODEL = twins.random_gmm(24, 5, spread=10)
CLEAN = twins.sample(MODEL, 30_000)


def distortion(dims, kind="full", seed=3):
    rng = np.random.default_rng(seed)
    change = 0.06 * rng.normal(size=(dims, dims)) * {"full": 1, "diagonal": np.eye(dims), "offset": 0}[kind]
    return np.column_stack([np.eye(dims) + change, 0.3 * rng.normal(size=dims)])


def undone_by(matrix, frames):
    """The frames that this transform would turn into the given ones."""
    return np.linalg.solve(matrix[:, :-1], (frames - matrix[:, -1]).T).T


def mean_log_likelihood(model, transform, frames):
    return twins.log_likelihood(model, transform(frames)).mean() + transform.log_jacobian


@pytest.mark.parametrize(
    ("components", "dims", "count"), [(1, 1, 1), (5, 7, 70), (33, 17, 129), (6, 67, 20), (3, 2, 4200)]
)
def test_statistics_match_twin(instruction_set, components, dims, count):
    model = twins.random_gmm(components, dims)
    frames = twins.sample(model, count)
    for transform in (None, fmllr.Transform(distortion(dims))):
        applied = transform or fmllr.Transform.identity(dims)
        statistics = fmllr.accumulate(model, frames, transform)
        expected = twins.fmllr_statistics(model, frames, applied(frames))
        for ours, theirs in zip((statistics.linear, statistics.quadratic), expected, strict=True):
            assert_allclose(ours, theirs, atol=1e-4 * abs(theirs).max())
        assert statistics.log_likelihood / count == pytest.approx(mean_log_likelihood(model, applied, frames), rel=1e-5)


@pytest.mark.parametrize("dims", [1, 3, 8, 19])
def test_row_updates_match_twin(instruction_set, dims):
    model = twins.random_gmm(9, dims)
    statistics = fmllr.accumulate(model, 0.8 * twins.sample(model, 700))
    expected = twins.update_rows(statistics.count, statistics.linear, statistics.quadratic, sweeps=3)
    assert_allclose(fmllr.update(statistics, sweeps=3).matrix, expected, atol=1e-9)


@pytest.mark.parametrize("kind", ["full", "diagonal", "offset"])
def test_recovers_a_known_distortion(kind):
    matrix = distortion(5, kind)
    frames = undone_by(matrix, CLEAN)
    transform = fmllr.estimate(MODEL, frames, iterations=8, kind=kind)
    assert_allclose(transform.matrix, matrix, atol=0.025)
    assert_array_equal(transform.matrix == 0, matrix == 0)
    before = twins.log_likelihood(MODEL, frames).mean()
    assert transform.gain == pytest.approx(mean_log_likelihood(MODEL, transform, frames) - before, abs=1e-3)


def test_matched_frames_stay_near_the_identity():
    transform = fmllr.estimate(MODEL, CLEAN, iterations=8)
    assert_allclose(transform.matrix, np.eye(5, 6), atol=0.025)
    assert 0 < transform.gain < 0.01


def test_an_offset_of_ten_thousand_gives_the_same_matrix():
    frames = undone_by(distortion(5), CLEAN)
    far = fmllr.estimate(Gmm(MODEL.weights, MODEL.means + 10_000, MODEL.variances), frames + 10_000)
    near = fmllr.estimate(MODEL, frames)
    assert_allclose(far(frames + 10_000) - 10_000, near(frames), atol=0.02)
    assert far.gain == pytest.approx(near.gain, abs=0.005)


@given(st.integers(1, 8), st.sampled_from(["full", "diagonal", "offset"]), st.integers(0, 1000))
def test_the_objective_and_the_likelihood_never_fall(dims, kind, seed):
    model = twins.random_gmm(7, dims, seed)
    frames = undone_by(distortion(dims, seed=seed), twins.sample(model, 600))
    transform, likelihoods = fmllr.Transform.identity(dims), []
    for _ in range(4):
        statistics = fmllr.accumulate(model, frames, transform)
        likelihoods.append(statistics.log_likelihood / statistics.count)
        for _ in range(3):
            before, transform = transform, fmllr.update(statistics, transform, kind=kind, sweeps=1)
            assert statistics.objective(transform) > statistics.objective(before) - 1e-9
    assert np.diff(likelihoods).min() > -1e-5


def test_statistics_add():
    added = fmllr.accumulate(MODEL, CLEAN[:77]) + fmllr.accumulate(MODEL, CLEAN[77:])
    assert_allclose(fmllr.update(added).matrix, fmllr.estimate(MODEL, CLEAN, iterations=1).matrix, atol=1e-4)


def test_a_transform_is_affine_and_survives_saving():
    matrix = distortion(5)
    transform = fmllr.Transform.from_arrays(fmllr.Transform(matrix, gain=0.25).arrays())
    assert_allclose(transform(undone_by(matrix, CLEAN)), CLEAN, atol=1e-5)
    assert transform.gain == 0.25


@pytest.mark.parametrize("kind", ["full", "diagonal"])
@pytest.mark.parametrize("value", [0, 0.1, -3.3, 40])
def test_refuses_a_constant_column(instruction_set, kind, value):
    frames = CLEAN.copy()
    frames[:, 3] = value
    with pytest.raises(SamevoiceError, match=r"column 3 .* constant"):
        fmllr.estimate(MODEL, frames, kind=kind)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fmllr.estimate(MODEL, CLEAN[:100]), "100 frames are too few.* 500"),
        (lambda: fmllr.estimate(MODEL, CLEAN[:, [0, 1, 2, 3, 3]]), "depend on others"),
        (lambda: fmllr.estimate(MODEL, CLEAN, kind="block"), "'block'"),
        (lambda: fmllr.estimate(MODEL, CLEAN, iterations=0), "iterations.* not 0"),
        (lambda: fmllr.estimate(MODEL, CLEAN, iterations=1.5), "iterations.* not 1.5"),
        (lambda: fmllr.update(fmllr.accumulate(MODEL, CLEAN), fmllr.Transform.identity(4)), "5 dim.* has 4"),
        (lambda: fmllr.update(fmllr.accumulate(MODEL, CLEAN), fmllr.Transform(np.zeros((5, 6)))), "singular"),
        (lambda: fmllr.Transform(np.eye(3)), r"\(3, 3\)"),
        (lambda: fmllr.Transform([[1, np.nan]]), r"nan at \[0, 1\]"),
    ],
)
def test_refuses_bad_arguments(call, message):
    with pytest.raises(SamevoiceError, match=message):
        call()


def test_transforms_chain_and_invert():
    rng = np.random.default_rng(0)
    first, second, frames = *(fmllr.Transform(rng.normal(size=(3, 4))) for _ in range(2)), rng.normal(size=(5, 3))
    np.testing.assert_allclose(first.then(second)(frames), second(first(frames)), atol=1e-4)
    np.testing.assert_allclose(first.inverse()(first(frames)), frames, atol=1e-3)
