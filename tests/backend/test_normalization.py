import numpy as np
import pytest

from samevoice import SamevoiceError
from samevoice.backend import CohortLabels, Normalizer

RNG = np.random.default_rng(0)
SCORES, OF_MODELS, OF_TESTS = RNG.normal(size=(5, 3)), RNG.normal(1, 2, (12, 3)), RNG.normal(-1, 3, (5, 12))


def standard(scores, cohort):
    """Each column of the scores, by the same column of the cohort's."""
    return (scores - cohort.mean(axis=0)) / cohort.std(axis=0)


def highest(cohort, top):
    return np.sort(cohort, axis=0)[-top:]


@pytest.mark.parametrize(
    ("norm", "expected"),
    [
        ("none", SCORES),
        ("z", standard(SCORES, OF_MODELS)),
        ("t", standard(SCORES.T, OF_TESTS.T).T),
        ("s", (standard(SCORES, OF_MODELS) + standard(SCORES.T, OF_TESTS.T).T) / 2),
        ("as", (standard(SCORES, highest(OF_MODELS, 4)) + standard(SCORES.T, highest(OF_TESTS.T, 4)).T) / 2),
    ],
)
def test_each_norm_is_its_formula(norm, expected):
    np.testing.assert_allclose(Normalizer(norm, OF_MODELS, top=4)(SCORES, OF_TESTS), expected, atol=1e-4)


def test_zt_leaves_each_member_out_of_their_own_statistics():
    among = RNG.normal(size=(12, 12)) + 50 * np.eye(12)
    members = np.column_stack([standard(OF_TESTS[:, each], np.delete(among[:, each], each)) for each in range(12)])
    found = Normalizer("zt", np.hstack([OF_MODELS, among]))(SCORES, OF_TESTS)
    np.testing.assert_allclose(found, standard(standard(SCORES, OF_MODELS).T, members.T).T, atol=1e-4)


def test_h_norm_uses_the_tests_handset_and_the_models_sex():
    labels = CohortLabels(handsets=["carbon", "electret"] * 6, sexes=["f"] * 6 + ["m"] * 6)
    found = Normalizer("h", OF_MODELS, labels=labels, sexes=["m", "f", None])(SCORES, handsets=["electret"] * 5)
    for model, members in enumerate([slice(7, 12, 2), slice(1, 6, 2), slice(1, 12, 2)]):
        np.testing.assert_allclose(found[:, model], standard(SCORES[:, model], OF_MODELS[members, model]), atol=1e-4)


def test_a_useless_cohort_is_refused():
    with pytest.raises(SamevoiceError, match="no spread"):
        Normalizer("z", np.ones((12, 3)))
    with pytest.raises(SamevoiceError, match="give 3 or more"):
        Normalizer("z", OF_MODELS[:2])
    with pytest.raises(SamevoiceError, match="tests' scores"):
        Normalizer("t")(SCORES)


def test_the_adaptive_mean_is_taken_off_without_scaling():
    rng = np.random.default_rng(0)
    scores, of_models, of_tests = rng.normal(size=(3, 2)), rng.normal(size=(20, 2)), rng.normal(size=(3, 20))
    means = np.sort(of_models, axis=0)[-5:].mean(axis=0) + np.sort(of_tests, axis=1)[:, -5:].mean(axis=1, keepdims=True)
    np.testing.assert_allclose(Normalizer("am", of_models, top=5)(scores, of_tests), scores - means / 2, atol=1e-6)


def test_the_speakers_own_entries_can_be_left_out():
    rng = np.random.default_rng(0)
    scores, of_models, of_tests = rng.normal(size=(4, 3)), rng.normal(size=(30, 3)), rng.normal(size=(4, 30))
    with_own = Normalizer("as", np.vstack([of_models, np.full((2, 3), 9)]), top=10, left_out=2)
    expected = Normalizer("as", of_models, top=10)(scores, of_tests)
    np.testing.assert_allclose(with_own(scores, np.hstack([np.full((4, 2), 9), of_tests])), expected, atol=1e-4)
