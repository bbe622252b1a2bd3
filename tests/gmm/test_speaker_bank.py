import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import twins
from samevoice import _core
from samevoice.errors import SamevoiceError
from samevoice.gmm import SpeakerBank


def enroll(ubm, count, **options):
    return [ubm.adapt(twins.sample(ubm, 100, seed) + 0.3, relevance=4, **options) for seed in range(count)]


@pytest.mark.parametrize(
    ("components", "dims", "speakers", "count", "top"),
    [(1, 1, 1, 1, 1), (5, 3, 15, 33, 5), (131, 19, 16, 70, 5), (9, 2, 130, 9, 2), (6, 5, 2, 4200, 3)],
)
@pytest.mark.parametrize("everything", [False, True])
def test_matches_twin(instruction_set, components, dims, speakers, count, top, everything):
    ubm = twins.random_gmm(components, dims)
    models, frames = enroll(ubm, speakers, weights=everything, variances=everything), twins.sample(ubm, count)
    bank, expected = (SpeakerBank(ubm, models, top), twins.ratios(ubm, models, frames, ubm.shortlist(frames, top)))
    assert_allclose(bank.sum_ratios(frames), expected, atol=5e-4)
    assert_allclose(bank.sum_ratios(frames, 7), np.add.reduceat(expected, range(0, count, 7)), atol=1e-3)
    assert_allclose(bank.score(frames), expected.mean(axis=0), atol=1e-4)


def test_with_every_component_the_score_is_the_exact_ratio():
    ubm = twins.random_gmm(4, 3)
    (speaker,), frames = enroll(ubm, 1), twins.sample(ubm, 50)
    exact = np.mean(speaker.log_likelihood(frames) - ubm.log_likelihood(frames))
    assert_allclose(SpeakerBank(ubm, [speaker, ubm], top=99).score(frames), [exact, 0], atol=1e-4)


UBM = twins.random_gmm(20, 7)
SPEAKERS = enroll(UBM, 40) + enroll(UBM, 2, variances=True)


@given(st.lists(st.integers(0, len(SPEAKERS) - 1), max_size=40))
def test_a_score_does_not_depend_on_the_other_speakers(chosen):
    frames = twins.sample(UBM, 80)
    scores = SpeakerBank(UBM, [SPEAKERS[i] for i in chosen]).score(frames)
    assert_array_equal(scores, SpeakerBank(UBM, SPEAKERS).score(frames)[chosen])


def test_a_frame_far_from_every_component_has_a_finite_score(instruction_set):
    frames = twins.sample(UBM, 3) + 1000
    expected = twins.ratios(UBM, SPEAKERS[:40], frames, UBM.shortlist(frames))
    assert_allclose(SpeakerBank(UBM, SPEAKERS[:40]).sum_ratios(frames), expected, rtol=1e-3, atol=0.01)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: SpeakerBank(UBM, [twins.random_gmm(21, 7)]), "20 x 7.* 21 x 7"),
        (lambda x: SpeakerBank(UBM, [UBM], top=0), "top.* not 0"),
        (lambda x: SpeakerBank(UBM, [UBM]).sum_ratios(x, 0), "step.* not 0"),
        (lambda x: SpeakerBank(UBM, [UBM]).sum_ratios(x, 2.5), "step.* not 2.5"),
    ],
)
def test_refuses_bad_arguments(call, message):
    with pytest.raises(SamevoiceError, match=message):
        call(twins.noise(5, 7))


@pytest.mark.parametrize(("windows", "targets"), [(7, 1), (50, 17), (31, 259)])
def test_bimodal_fit_of_the_ratios_matches_twin(instruction_set, windows, targets):
    scores = 0.1 * twins.noise(windows, targets) + (np.arange(windows) % 3 == 0)[:, None].astype(np.float32)
    for iterations in (0, 6):
        expected = [twins.upper_mean(column, iterations) for column in scores.T[-20:]]
        assert_allclose(_core.upper_means(scores, iterations)[-20:], expected, atol=1e-4)


def test_bimodal_fit_finds_the_upper_voice(instruction_set):
    scores = np.random.default_rng(0).normal(np.repeat([-1, 2], [800, 200]), 0.3).astype(np.float32)
    assert _core.upper_means(scores[:, None], 20)[0] == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize("windows", [1, 9])
def test_bimodal_fit_of_equal_scores_is_that_score(instruction_set, windows):
    assert_allclose(_core.upper_means(np.full((windows, 3), 0.7, np.float32), 10), 0.7, atol=1e-6)


@pytest.mark.parametrize(("scores", "message"), [(np.zeros((0, 2)), "at least one"), ([[1], [np.nan]], "NaN")])
def test_bimodal_fit_refuses_bad_scores(scores, message):
    with pytest.raises(SamevoiceError, match=message):
        _core.upper_means(np.array(scores, np.float32), 5)
