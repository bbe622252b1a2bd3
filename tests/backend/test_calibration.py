import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, QuantileRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from samevoice import SamevoiceError, metrics
from samevoice.backend import Calibration
from samevoice.backend.calibration import _quantile_regression, logistic_regression


def trials(count=40_000, seed=0):
    """Scores of unit variance whose means are 3 apart, so that the true ratio is 3 (score - 1.5)."""
    rng = np.random.default_rng(seed)
    is_target = rng.random(count) < 0.2
    return rng.normal(3.0 * is_target), is_target, rng


def test_it_finds_the_true_ratio():
    calibration = Calibration.train(*trials()[:2])
    np.testing.assert_allclose(calibration.llr([0.5, 1.5, 2.5]), [-3, 0, 3], atol=0.15)


@pytest.mark.parametrize("rate", [0.1, 0.01, 0.001])
def test_the_false_accept_rate_holds_on_new_trials(rate):
    strangers = np.random.default_rng(1).normal(size=500_000)
    assert Calibration.train(*trials()[:2]).accepts(strangers, false_accept=rate).mean() == pytest.approx(rate, rel=0.4)


def test_rates_past_the_data_err_toward_rejecting():
    calibration = Calibration.train(*trials()[:2])
    assert calibration.accepts([5.2, 12], false_accept=1e-7).tolist() == [False, True]


def test_ratios_are_bounded_by_the_amount_of_data():
    few, many = (Calibration.train(*trials(count)[:2]) for count in (200, 40_000))
    assert few.llr([100])[0] < many.llr([100])[0] <= np.log(40_000)
    assert few.llr([-100])[0] > many.llr([-100])[0]


def test_fusion_beats_either_score():
    first, is_target, rng = trials()
    both = np.column_stack([first, 10 * rng.normal(3.0 * is_target)])
    assert (
        metrics.cllr(Calibration.train(both, is_target).llr(both), is_target) < metrics.min_cllr(first, is_target) / 2
    )


def test_less_speech_gives_a_weaker_ratio():
    _, is_target, rng = trials()
    seconds = rng.choice([2.0, 32.0], (len(is_target), 1)).repeat(2, axis=1)
    calibration = Calibration.train(rng.normal(3.0 * is_target, 3 / seconds[:, 0] ** 0.3), is_target, seconds)
    short, long, longer = calibration.llr([3] * 3, [[2, 2], [32, 32], [900, 900]])
    assert 0 < short < long == longer


def test_the_threshold_follows_a_quality_that_lifts_strangers():
    scores, is_target, rng = trials(100_000)
    is_bad = rng.random(len(scores)) < 0.4
    scores, qualities = scores + 1.5 * (is_bad & ~is_target), rng.normal(1.0 * is_bad, 0.02)[:, None]
    calibration = Calibration.train(scores, is_target, qualities=qualities)
    accepted = calibration.accepts(scores, qualities=qualities, false_accept=0.01)
    for condition in (is_bad, ~is_bad):
        assert 0.005 < accepted[condition & ~is_target].mean() < 0.02
    assert calibration.is_familiar([[-1], [0], [5]]).tolist() == [False, True, True]


def test_it_reads_back_from_its_arrays():
    scores, is_target, _ = trials(1000)
    calibration = Calibration.train(scores, is_target)
    np.testing.assert_array_equal(Calibration.from_arrays(calibration.arrays()).llr(scores), calibration.llr(scores))


def test_mistakes_are_named():
    scores, is_target, _ = trials(1000)
    with pytest.raises(SamevoiceError, match="needs 10 target"):
        Calibration.train(scores[:12], is_target[:12])
    with pytest.raises(SamevoiceError, match="not trained on 2 scores"):
        Calibration.train(scores, is_target).llr([[1, 2]])
    with pytest.raises(SamevoiceError, match="false_accept"):
        Calibration.train(scores, is_target).accepts([1], false_accept=0)


def test_the_logistic_regression_agrees_with_scikit_learn():
    scores, is_target, rng = trials(3000)
    terms = np.column_stack([5 * scores + 2, scores * rng.random(3000), rng.normal(size=3000)])
    weights = logistic_regression(np.column_stack([terms, np.ones(3000)]), is_target, ridge=20)
    balance = {False: is_target.sum() / (~is_target).sum(), True: 1}
    reference = make_pipeline(StandardScaler(), LogisticRegression(alpha=20, class_weight=balance, tol=1e-10))
    expected = reference.fit(terms, is_target).decision_function(terms)
    np.testing.assert_allclose(terms @ weights[:-1] + weights[-1], expected, atol=1e-4)


def test_the_quantile_regression_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    conditions = rng.random((1500, 2))
    values = conditions @ [1, -2] + (1 + conditions[:, 0]) * rng.normal(size=1500)
    lifts = _quantile_regression(np.column_stack([conditions, np.ones(1500)]), values, 0.1)
    np.testing.assert_allclose(
        lifts[:-1], QuantileRegressor(quantile=0.9, alpha=0).fit(conditions, values).coef_, atol=0.05
    )


def test_a_normal_tail_is_not_moved_by_targets_among_the_strangers():
    scores, is_target, rng = trials()
    mixed = np.r_[scores[~is_target], rng.normal(6, size=500)]
    calibration, strangers = Calibration.train(scores, is_target), rng.normal(size=200_000)

    def rate(groups, **options):
        fitted = calibration.with_normal_tail(mixed + groups, None, None, groups=groups, **options)
        return fitted.accepts(strangers + groups.max(), false_accept=0.01).mean()

    assert rate(np.zeros(len(mixed)), are_certain=False) == pytest.approx(0.01, abs=0.003)
    assert rate(np.zeros(len(mixed)), are_certain=True) < 0.001
    assert rate(np.arange(len(mixed)) % 10 == 0, are_certain=False) == pytest.approx(0.01, abs=0.004)


def test_the_best_of_several_scores_keeps_the_false_accept_rate():
    scores, is_target, rng = trials()
    best = Calibration.train(scores, is_target).for_best_of(3)
    highest = rng.normal(size=(200_000, 3)).max(axis=1)
    assert best.accepts(highest, false_accept=0.01).mean() == pytest.approx(0.01, rel=0.3)
    assert best.llr([1.5])[0] == pytest.approx(-np.log(3), abs=0.15)
