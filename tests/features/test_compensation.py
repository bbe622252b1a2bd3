import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import twins
from samevoice.errors import SamevoiceError
from samevoice.features import cms, fir, rasta, sliding_cms, warp

SHAPES = [(1, 1), (2, 3), (61, 1), (130, 13), (300, 17)]


def test_sliding_mean_of_powers_of_two(instruction_set):
    result = sliding_cms([[1], [2], [4], [8], [16], [32]], window=4)
    assert result[:, 0].tolist() == [-2.75, -1.75, 0.25, 0.5, 1, 17]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("normalize_variance", [False, True])
def test_sliding_cms_matches_twin(instruction_set, shape, normalize_variance):
    frames = twins.noise(*shape)
    for window in (1, 4, 61, 500):
        result = sliding_cms(frames, window, normalize_variance=normalize_variance)
        assert_allclose(result, twins.sliding_cms(frames, window, normalize_variance), atol=1e-5)


def test_running_sums_do_not_drift_over_ten_hours():
    period = twins.noise(900, 2) + 10_000
    result = sliding_cms(np.tile(period, (4000, 1)), normalize_variance=True).reshape(4000, 900, 2)
    expected = twins.sliding_cms(np.tile(period, (3, 1)), 500, normalize_variance=True)[900:1800]
    assert abs(result[1:-1] - expected.astype(np.float32)).max() < 1e-4


@given(st.integers(1, 90), st.integers(1, 35), st.integers(1, 100), st.integers(-1000, 1000))
def test_sliding_cms_removes_any_channel(count, dims, window, channel):
    frames = twins.noise(count, dims)
    assert_allclose(sliding_cms(frames + channel, window), twins.sliding_cms(frames, window), atol=2e-4)


def test_cms_takes_its_statistics_from_speech_alone(instruction_set):
    frames = twins.noise(200, 5)
    speech = np.arange(200) % 3 == 0
    expected = frames - frames[speech].mean(axis=0)
    assert_allclose(cms(frames, speech=speech), expected, atol=1e-5)
    assert_allclose(
        cms(frames, speech=speech, normalize_variance=True), expected / frames[speech].std(axis=0), atol=1e-5
    )


@pytest.mark.parametrize("method", [cms, sliding_cms])
def test_a_constant_column_normalizes_to_zero(method):
    assert_allclose(method(np.full((700, 3), 0.1), normalize_variance=True), 0, atol=1e-6)


@pytest.mark.parametrize("shape", SHAPES)
def test_filters_match_twins(instruction_set, shape):
    frames = twins.noise(*shape)
    for length in (1, 2, 301):
        taps = twins.noise(length, 1)[:, 0] / length
        assert_allclose(fir(frames, taps), twins.fir(frames, taps), atol=1e-5)
    for pole in (0, 0.94, 0.98):
        assert_allclose(rasta(frames, pole), twins.rasta(frames, pole), atol=1e-4)


@pytest.mark.parametrize("shape", [*SHAPES, (2100, 2)])
def test_warping_matches_twin_with_ties(instruction_set, shape):
    frames = twins.noise(*shape).round(1)
    for window in (2, 299):
        assert_allclose(warp(frames, window), twins.warp(frames, window), atol=1e-6)


@given(st.integers(1, 80), st.integers(1, 100))
def test_warping_sees_only_the_order(count, window):
    frames = twins.noise(count, 3).round(2)
    assert_array_equal(warp(np.exp(frames), window), warp(frames, window))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: sliding_cms(x, 0), "window.* not 0"),
        (lambda x: sliding_cms(x, 2.5), "window.* not 2.5"),
        (lambda x: warp(x, -1), "window.* not -1"),
        (lambda x: warp(x, 2.5), "window.* not 2.5"),
        (lambda x: rasta(x, 1), "pole.* not 1"),
        (lambda x: fir(x, []), "at least one tap"),
        (lambda x: fir(x, [1, np.nan]), r"nan at \[1\]"),
        (lambda x: cms(x, speech=np.zeros(10, bool)), "at least one frame"),
        (lambda x: cms(x, speech=np.ones(9, bool)), r"\(10\), not \(9,\)"),
    ],
)
def test_refuses_bad_settings(call, message):
    with pytest.raises(SamevoiceError, match=message):
        call(twins.noise(10, 2))
