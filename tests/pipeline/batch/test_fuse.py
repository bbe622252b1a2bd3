import numpy as np
import pytest
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

import samevoice as sv
from samevoice.io.lists.pairs import Pairs

PAIRS = Pairs.product(map(str, range(10)), map(str, range(2000)))
TRIALS = sv.Trials(PAIRS, PAIRS.enroll == PAIRS.test % 10)


def system(seed, scale=1):
    """The true ratio is 2 x / scale - 2."""
    return sv.Scores(PAIRS, scale * np.random.default_rng(seed).normal(2 * TRIALS.is_target), f"system {seed}")


def rows(scores, chosen):
    pairs = Pairs(PAIRS.enroll_ids, PAIRS.test_ids, PAIRS.enroll[chosen], PAIRS.test[chosen])
    return sv.Scores(pairs, scores.values[chosen], scores.name)


@pytest.mark.parametrize("prior", [0.5, 0.05])
def test_weights_match_scikit_learn(prior):
    lists, labels = [system(0), system(1, -3)], TRIALS.is_target
    fused = sv.fuse(lists, TRIALS, prior=prior)
    reference = LogisticRegression(alpha=1e-9, tol=1e-9, class_weight={True: prior / 0.1, False: (1 - prior) / 0.9})
    reference.fit(np.transpose([each.values for each in lists]), labels)
    assert fused.weights == pytest.approx(reference.coef_[0], rel=0.02)
    assert fused.offset == pytest.approx(reference.intercept_[0] - logit(prior), rel=0.02)


@pytest.mark.parametrize("scale", [1, 1e-12, 1e200])
def test_one_list_of_any_scale_is_calibrated(scale):
    fused = sv.fuse(system(0, scale), TRIALS, system(1, scale))
    np.testing.assert_allclose(fused.values, 2 * system(1).values - 2, atol=0.3)


def test_applied_lists_are_joined_by_id():
    lists = [system(0), system(1)]
    fused = sv.fuse(lists, TRIALS, [lists[0], rows(lists[1], slice(None, None, -1))])
    np.testing.assert_allclose(fused.aligned(TRIALS), sv.fuse(lists, TRIALS).values)


def test_scores_that_separate_or_say_nothing_stay_finite():
    perfect, constant = sv.Scores(PAIRS, TRIALS.is_target), sv.Scores(PAIRS, np.zeros(len(PAIRS)))
    fused = sv.fuse([perfect, perfect, constant], TRIALS)
    assert fused.weights[2] == 0
    assert ((fused.values > 0) == TRIALS.is_target).all()
    assert abs(fused.values).max() < 15


@pytest.mark.parametrize(
    ("trials", "apply", "message"),
    [
        (TRIALS, [system(0)], "2 score list.* and 1 to apply"),
        (TRIALS, [rows(system(2), slice(1, None)), system(3)], "system 2: has no score for 1 of"),
        (sv.Trials(PAIRS), None, "has no labels"),
        (sv.Trials(PAIRS, np.arange(len(PAIRS)) < 3), None, "has 3 target trials; give 10"),
    ],
)
def test_mistakes_are_explained(trials, apply, message):
    with pytest.raises(sv.SamevoiceError, match=message):
        sv.fuse([system(0), system(1)], trials, apply)
