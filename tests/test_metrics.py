import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from llreval.quick_eval import scoreslabels_2_eer_cllr_mincllr
from sklearn.metrics import roc_curve

from samevoice import metrics
from samevoice.errors import SamevoiceError


def gaussian_trials(decimals):
    """Calibrated log-likelihood ratios; rounding makes ties."""
    rng = np.random.default_rng(0)
    is_target = rng.random(3000) < 0.2
    return rng.normal(np.where(is_target, 2, -2), 2).round(decimals), is_target


def speaker_trials(speakers, repeats):
    """Every pair of speakers several times over, with some speakers harder to recognize than others."""
    rng = np.random.default_rng(0)
    enroll, test, _ = np.indices((speakers, speakers, repeats)).reshape(3, -1)
    is_target = enroll == test
    scores = rng.normal(size=len(enroll)) + is_target * rng.normal(2.5, 1, speakers)[enroll]
    return scores, is_target, enroll, test


def test_a_curve_worked_out_on_paper():
    curve = metrics.det_curve([1, 2, 2, 3, 4], [0, 0, 1, 0, 1])
    assert curve.thresholds.tolist() == [1, 2, 3, 4, math.inf]
    assert curve.misses.tolist() == [0, 0, 0.5, 0.5, 1]
    assert curve.false_accepts == pytest.approx([1, 2 / 3, 1 / 3, 0, 0])
    assert curve.eer() == pytest.approx(0.4)
    assert curve.eer(convex_hull=True) == pytest.approx(2 / 7)
    assert curve.min_dcf() == pytest.approx(0.5)
    assert curve.min_dcf(metrics.Costs(prior=0.9)) == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("scores", "eer", "min_cost"), [([7, 7, 7, 7], 0.5, 1), ([0, 1, 2, 3], 0, 0), ([3, 2, 1, 0], 1, 1)]
)
def test_tied_perfect_and_reversed_scores(scores, eer, min_cost):
    is_target = [False, False, True, True]
    assert metrics.eer(scores, is_target) == eer
    assert metrics.min_dcf(scores, is_target) == min_cost
    assert metrics.min_cllr(scores, is_target) == min_cost


@pytest.mark.parametrize("decimals", [0, 12])
def test_curve_matches_scikit_learn(decimals):
    scores, is_target = gaussian_trials(decimals)
    false_accepts, hits, thresholds = roc_curve(is_target, scores, drop_intermediate=False)
    curve = metrics.det_curve(scores, is_target)
    np.testing.assert_array_equal(curve.thresholds[::-1], thresholds)
    np.testing.assert_allclose(curve.false_accepts[::-1], false_accepts)
    np.testing.assert_allclose(curve.misses[::-1], 1 - hits, atol=1e-12)
    assert curve.min_dcf(metrics.NIST_2008) == pytest.approx(min(1 - hits + 9.9 * false_accepts))


@pytest.mark.parametrize("decimals", [0, 12])
def test_hull_eer_and_cllr_match_llreval(decimals):
    trials = scores, is_target = gaussian_trials(decimals)
    ours = metrics.eer(*trials, convex_hull=True), metrics.cllr(*trials), metrics.min_cllr(*trials)
    assert ours == pytest.approx(scoreslabels_2_eer_cllr_mincllr(scores, is_target.astype(int)), abs=1e-6)


def test_actual_cost_decides_at_the_bayes_threshold():
    costs = metrics.NIST_2008
    assert costs.threshold == pytest.approx(math.log(9.9))
    llrs, is_target = [costs.threshold, 2, 3, 0, 0, 0], [1, 1, 0, 0, 0, 0]
    assert metrics.actual_dcf(llrs, is_target, costs) == pytest.approx(1 / 2 + 9.9 / 4)


def test_cllr_survives_huge_ratios():
    assert metrics.cllr([1e4, -1e4], [1, 0]) == 0
    assert metrics.cllr([-1e4, 1e4], [1, 0]) == pytest.approx(1e4 / math.log(2))


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(-4, 4), st.booleans()), max_size=30))
def test_minima_are_minimal_and_depend_only_on_ranks(rows):
    scores, is_target = np.array([*rows, (0, True), (1, False)]).T
    curve = metrics.det_curve(scores, is_target)
    assert curve.eer(convex_hull=True) <= min(curve.eer(), 0.5) + 1e-12
    assert curve.min_cllr() <= min(metrics.cllr(scores, is_target), 1) + 1e-12
    costs = metrics.Costs(prior=0.3)
    assert curve.min_dcf(costs) <= min(metrics.actual_dcf(scores, is_target, costs), 1) + 1e-12
    other = metrics.det_curve(np.exp(scores[::-1]), is_target[::-1])
    assert (other.eer(), other.min_dcf(), other.min_cllr()) == (curve.eer(), curve.min_dcf(), curve.min_cllr())


@pytest.mark.parametrize("decimals", [0, 12])
def test_interval_matches_a_bootstrap_that_copies_trials(decimals):
    scores, is_target, enroll, test = speaker_trials(speakers=20, repeats=10)
    scores = scores.round(decimals)
    rates = []
    for drawn in np.random.default_rng(3).multinomial(20, np.full(20, 1 / 20), 200):
        copies = drawn[enroll] * np.where(is_target, 1, drawn[test])
        rates.append(metrics.eer(scores.repeat(copies), is_target.repeat(copies)))
    labels = 1000 * enroll - 7, 1000 * test - 7
    interval = metrics.eer_interval(scores, is_target, *labels, confidence=0.9, resamples=200, seed=3)
    assert interval == pytest.approx(np.quantile(rates, [0.05, 0.95]), abs=0.003)


def test_repeating_trials_does_not_narrow_the_interval():
    trials = speaker_trials(speakers=20, repeats=5)
    low, high = metrics.eer_interval(*trials)
    assert low < metrics.eer(*trials[:2]) < high
    assert metrics.eer_interval(*(np.tile(column, 10) for column in trials)) == pytest.approx((low, high))


def test_grouping_many_speakers_keeps_the_interval(monkeypatch):
    random = np.random.default_rng(0)
    enroll, is_target = random.integers(100, size=12_000), np.arange(12_000) < 4000
    test = np.where(is_target, enroll, 100 + np.arange(12_000))
    scores = random.normal(is_target * random.normal(2, 0.3, 100)[enroll])
    grouped = metrics.eer_interval(scores, is_target, enroll, test)
    monkeypatch.setattr(metrics, "_MOST_BOOTSTRAP_UNITS", 10**6)
    whole = metrics.eer_interval(scores, is_target, enroll, test)
    assert grouped == pytest.approx(whole, abs=0.1 * (whole[1] - whole[0]))


def test_tests_that_are_used_once_take_little_memory():
    enroll, is_target = np.arange(200_000) % 100, np.arange(200_000) < 2000
    scores = np.random.default_rng(0).normal(2 * is_target)
    tracemalloc.start()
    try:
        low, high = metrics.eer_interval(scores, is_target, enroll, np.where(is_target, enroll, np.arange(200_000)))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert low < metrics.eer(scores, is_target) < high
    assert peak < 50e6


def test_interval_of_tied_and_of_perfect_scores():
    _, is_target, enroll, test = speaker_trials(speakers=5, repeats=1)
    assert metrics.eer_interval(np.zeros(25), is_target, enroll, test) == (0.5, 0.5)
    assert metrics.eer_interval(is_target, is_target, enroll, test) == (0, 0)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: metrics.eer([1, 2], [0, 0]), "0 target and 2 non-target"),
        (lambda: metrics.cllr([], []), "0 target and 0 non-target"),
        (lambda: metrics.eer([1, math.nan], [0, 1]), r"nan at \[1\]"),
        (lambda: metrics.eer([1, 2, 3], [0, 1]), r"shape \(3\), not \(2,\)"),
        (lambda: metrics.eer([1, 2], [-1, 1]), "True or False .* not -1"),
        (lambda: metrics.Costs(prior=1), "prior .* not 1"),
        (lambda: metrics.Costs(miss=0), "0 for a miss"),
        (lambda: metrics.eer_interval(*speaker_trials(2, 5)), "5 speakers, but there are 2"),
        (lambda: metrics.eer_interval(*speaker_trials(5, 1), confidence=95), "not 95"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises(SamevoiceError, match=message):
        mistake()


@pytest.mark.parametrize("decimals", [0, 12])
@pytest.mark.parametrize("rate", [0, 0.001, 0.05, 1])
def test_miss_rates_match_scikit_learn(decimals, rate):
    scores, is_target = gaussian_trials(decimals)
    false_accepts, hits, _ = roc_curve(is_target, scores, drop_intermediate=False)
    expected = 1 - hits[false_accepts <= rate].max()
    assert metrics.det_curve(scores, is_target).miss_rate(rate) == pytest.approx(expected)


def test_cllr_of_a_curve_of_many_points():
    is_target = np.arange(150_000) % 3 == 0
    scores = np.random.default_rng(0).normal(2 * is_target - 1)
    expected = scoreslabels_2_eer_cllr_mincllr(scores, is_target.astype(int))[1]
    assert metrics.cllr(scores, is_target) == pytest.approx(expected)
