import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import twins
from samevoice.errors import SamevoiceError
from samevoice.gmm import Gmm, Statistics

# Components, dimensions and frames, on either side of the kernels' tiles, runs and blocks.
SIZES = [(1, 1, 1), (3, 2, 17), (5, 13, 47), (64, 16, 64), (131, 39, 65), (300, 70, 99), (7, 5, 4131)]


@pytest.fixture(params=SIZES, ids=str)
def case(request):
    components, dims, frames = request.param
    model = twins.random_gmm(components, dims)
    return model, twins.sample(model, frames)


def test_log_likelihood_matches_twin(instruction_set, case):
    model, frames = case
    assert_allclose(model.log_likelihood(frames), twins.log_likelihood(model, frames), rtol=1e-6, atol=2e-5)


def test_shortlist_matches_twin(instruction_set, case):
    model, frames = case
    densities = twins.log_densities(model, frames)
    for top in {1, min(5, model.num_components), model.num_components}:
        chosen = model.shortlist(frames, top)
        assert (np.diff(np.sort(chosen), axis=1) > 0).all()
        # Near ties may swap, so compare what the components are worth.
        assert_allclose(np.take_along_axis(densities, chosen, 1), -np.sort(-densities)[:, :top], rtol=4e-5)


def test_accumulate_matches_twin(instruction_set, case):
    model, frames = case
    statistics = model.accumulate(frames)
    got = statistics.counts, statistics.sums, statistics.squares
    for ours, expected in zip(got, twins.accumulate(model, frames), strict=True):
        assert_allclose(ours, expected, atol=3e-4 * abs(expected).max())
    assert statistics.log_likelihood == pytest.approx(twins.log_likelihood(model, frames).sum(), rel=1e-5)
    brief = model.accumulate(frames, squares=False)
    assert_array_equal(brief.sums, statistics.sums)
    assert brief.squares.shape == (0, model.dims)


@pytest.mark.parametrize("step", [7, 70, 5000])
def test_windows_match_twin(instruction_set, case, step):
    model, frames = case
    for row, start in zip(model.accumulate_windows(frames, step), range(0, len(frames), step), strict=True):
        counts, sums, _ = twins.accumulate(model, window := frames[start : start + step])
        assert_allclose(row[:-1], np.r_[counts, sums.ravel()], atol=3e-4 * max(abs(sums).max(), 1))
        assert row[-1] == pytest.approx(twins.log_likelihood(model, window).sum(), rel=1e-5)


def test_dimensions_that_all_components_share_match_twin(instruction_set):
    weights, means, variances = (array.copy() for array in twins.random_gmm(9, 12).arrays().values())
    means[:, ::2], variances[:, ::2] = 3, 0.5
    model = Gmm(weights, means, variances)
    frames = twins.sample(model, 70)
    assert_allclose(model.log_likelihood(frames), twins.log_likelihood(model, frames), rtol=1e-6, atol=2e-5)
    assert_allclose(model.accumulate(frames).sums, twins.accumulate(model, frames)[1], atol=1e-2)
    frames[66, 4] = np.nan
    for method in (model.log_likelihood, model.shortlist, model.accumulate):
        with pytest.raises(SamevoiceError, match="frame 66 "):
            method(frames)


@given(st.integers(1, 140), st.integers(1, 40), st.integers(2, 150), st.data())
def test_frames_can_be_cut_anywhere(components, dims, count, data):
    model = twins.random_gmm(components, dims)
    frames = twins.sample(model, count)
    parts = np.split(frames, [data.draw(st.integers(1, count - 1))])
    for method in (model.log_likelihood, lambda part: model.shortlist(part, min(3, components))):
        assert_array_equal(np.concatenate([method(part) for part in parts]), method(frames))
    whole, added = model.accumulate(frames), sum(map(model.accumulate, parts))
    assert whole.counts.sum() == pytest.approx(count, rel=1e-5)
    assert_allclose(added.sums, whole.sums, atol=1e-3)
    assert_allclose(added.squares, whole.squares, rtol=1e-4, atol=1e-3)


def test_a_frame_far_from_every_component_has_a_finite_score(instruction_set):
    model = twins.random_gmm(37, 13)
    frames = twins.sample(model, 20)
    frames[7] += 1000 * np.sqrt(model.variances.max(axis=0))
    assert_allclose(model.log_likelihood(frames), twins.log_likelihood(model, frames), rtol=1e-5)
    assert model.shortlist(frames)[7, 0] == twins.log_densities(model, frames)[7].argmax()
    assert_allclose(model.accumulate(frames).counts, twins.accumulate(model, frames)[0], atol=1e-3)


def test_narrow_components_far_apart_keep_their_precision(instruction_set):
    model = Gmm(np.full(10, 0.1), 10 * np.arange(-5.0, 5)[:, None], np.full((10, 1), 1e-2))
    frames = twins.sample(model, 200)
    assert_allclose(model.log_likelihood(frames), twins.log_likelihood(model, frames), atol=1e-3)


def test_components_without_weight_come_last(instruction_set):
    model = Gmm([0, 0, 0, 0, 1, 0], np.arange(6)[:, None], np.ones((6, 1)))
    frames = twins.noise(9, 1)
    assert_allclose(model.log_likelihood(frames), twins.log_likelihood(model, frames), rtol=1e-5)
    assert_array_equal(model.shortlist(frames, 6), [[4, 0, 1, 2, 3, 5]] * 9)
    assert_allclose(model.accumulate(frames).counts, 9 * model.weights)


def test_adaptation_follows_the_map_formulas():
    model = twins.random_gmm(6, 4)
    frames = 1.2 * twins.sample(model, 300)
    counts, sums, squares = twins.accumulate(model, frames)
    share = (counts / (counts + 10))[:, None]
    means = share * sums / counts[:, None] + (1 - share) * model.means
    variances = share * squares / counts[:, None] + (1 - share) * (model.variances + model.means**2) - means**2
    weights = share[:, 0] * counts / 300 + (1 - share[:, 0]) * model.weights

    speaker = model.adapt(frames, relevance=10)
    assert_allclose(speaker.means, means, atol=1e-3)
    assert_array_equal(speaker.variances, model.variances)
    assert_array_equal(speaker.weights, model.weights)
    speaker = model.adapt(model.accumulate(frames), relevance=10, weights=True, variances=True)
    assert_allclose(speaker.variances, variances, atol=5e-3)
    assert_allclose(speaker.weights, weights / weights.sum(), atol=1e-4)


def test_adapting_to_nothing_changes_nothing():
    model = twins.random_gmm(3, 2)
    speaker = model.adapt(Statistics(np.zeros(3), *np.zeros((2, 3, 2))), weights=True, variances=True)
    for name, array in model.arrays().items():
        assert_allclose(speaker.arrays()[name], array, rtol=1e-5)


def test_a_model_is_immutable_and_can_be_copied():
    means, frames = np.zeros((1, 2), np.float32), twins.noise(4, 2)
    model = Gmm([1], means, [[1, 2]])
    means += 1
    assert not model.means.any()
    with pytest.raises(ValueError, match="read-only"):
        model.means[0] = 1
    expected = model.log_likelihood(frames)
    for copy in (pickle.loads(pickle.dumps(model)), Gmm.from_arrays(model.arrays())):
        assert_array_equal(copy.log_likelihood(frames), expected)


@pytest.mark.parametrize(
    ("weights", "means", "variances", "message"),
    [
        ([1], [[0, 0]], [[1, -2]], "variance.* not -2"),
        ([1], [[0, 0]], [[1, 0]], "variance.* not 0"),
        ([1], [[0, np.nan]], [[1, 1]], r"nan at \[0, 1\]"),
        ([1], [[0, 0]], [[1, 1, 1]], r"\(1, 2\), not \(1, 3\)"),
        ([0.5], [[0]], [[1]], "sum of the weights.* not 0.5"),
        ([2, -1], [[0], [0]], [[1], [1]], "weight.* not -1"),
        ([], np.zeros((0, 2)), np.zeros((0, 2)), r"\(0, 2\)"),
        ([1, 0], [[0], [1e35]], [[1], [1e-18]], "component 1 has a mean of 1e.35"),
    ],
)
def test_refuses_bad_parameters(weights, means, variances, message):
    with pytest.raises(SamevoiceError, match=message):
        Gmm(weights, means, variances).log_likelihood([[0]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, x: model.shortlist(x, 0), "top.* not 0"),
        (lambda model, x: model.shortlist(x, 5), "4, not 5"),
        (lambda model, x: model.shortlist(x, 2.5), "top.* not 2.5"),
        (lambda model, x: model.adapt(x, relevance=0), "relevance.* not 0"),
        (lambda model, x: model.adapt(twins.random_gmm(5, 2).accumulate(x)), r"\(4, 2\).*\(5, 2\)"),
        (lambda model, x: model.adapt(model.accumulate(x, squares=False), variances=True), "squares=True"),
        (lambda model, x: model.accumulate(x) + twins.random_gmm(5, 2).accumulate(x), r"\(4,\) and \(5,\)"),
    ],
)
def test_refuses_bad_arguments(call, message):
    with pytest.raises(SamevoiceError, match=message):
        call(twins.random_gmm(4, 2), twins.noise(10, 2))
