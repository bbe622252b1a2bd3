import numpy as np
import pytest
from llreval.bayes_error_rate import fast_Bayes_error_rate
from llreval.pav_rocch import PAV, ROCCH
from scipy.special import logit

import samevoice as sv
from samevoice.io.lists.pairs import Pairs


def write(folder, scores, labels):
    """Twenty speakers. The scores are in the opposite order to the trials."""
    pairs = [f"m{index % 20} t{index // 20}" for index in range(len(scores))]
    (folder / "trials").write_text(
        "".join(f"{p} {'non' * (not t)}target\n" for p, t in zip(pairs, labels, strict=True))
    )
    (folder / "scores").write_text("".join([f"{p} {s}\n" for p, s in zip(pairs, scores, strict=True)][::-1]))
    return folder / "scores", folder / "trials"


LABELS = np.arange(2000) % 20 == np.arange(2000) // 20 % 20


def test_scores_are_joined_by_id_and_speakers_found_for_the_interval(tmp_path):
    scores = np.random.default_rng(0).normal(size=2000) + 2 * LABELS
    result = sv.evaluate(*write(tmp_path, scores, LABELS))
    assert (result.eer, result.cllr) == pytest.approx((sv.metrics.eer(scores, LABELS), sv.metrics.cllr(scores, LABELS)))
    assert result.eer_interval[0] < result.eer < result.eer_interval[1]
    assert f"EER {result.eer:.2%}" in str(result)


def test_tied_scores_are_chance(tmp_path):
    result = sv.evaluate(*write(tmp_path, np.ones(2000), LABELS))
    assert (result.eer, result.min_dcf) == (0.5, 1)


def test_a_list_without_targets_is_refused(tmp_path):
    with pytest.raises(sv.SamevoiceError, match="trials: has no target trials"):
        sv.evaluate(*write(tmp_path, np.ones(40), np.zeros(40, bool)))


def test_c_primary_matches_llreval(tmp_path):
    scores = np.random.default_rng(0).normal(8 * LABELS - 2, 3)
    result, priors = sv.evaluate(*write(tmp_path, scores, LABELS)), np.array([0.005, 0.01])
    actual = fast_Bayes_error_rate(scores, LABELS.astype(int), logit(priors))
    minimum = ROCCH(PAV(scores, LABELS.astype(int))).Bayes_error_rate(logit(priors))
    assert (result.c_primary, result.min_c_primary) == pytest.approx(np.mean([actual, minimum] / priors, axis=1))


@pytest.fixture
def people():
    """Twelve speakers, each with two sessions of two files."""
    return [
        sv.Utterance(f"u{n}", f"s{n // 4}", f"absent/{n}.wav", "fm"[n // 24], session=f"day{n // 2 % 2}")
        for n in range(48)
    ]


@pytest.fixture
def all_pairs(people):
    """Only the women are told apart."""
    pairs = Pairs.product(*[[each.id for each in people]] * 2)
    return sv.Scores(pairs, (pairs.enroll // 4 == pairs.test // 4) & (pairs.enroll < 24))


def test_data_gives_labels_and_sexes_and_bars_targets_within_a_session(people, all_pairs):
    with pytest.warns(sv.SamevoiceWarning, match="96 target trials within one session"):
        result = sv.evaluate(all_pairs, data=people)
    assert (result.targets, result.nontargets) == (96, 48 * 44)
    found = {sex: (own.eer, own.targets, own.nontargets) for sex, own in result.by_sex.items()}
    assert found == {"f": (0, 48, 24 * 20), "m": (0.5, 48, 24 * 20)}
    assert result.miss_rates == {0.01: 0.5, 0.001: 0.5}
    assert result.by_sex["m"].eer_interval == (0.5, 0.5)


def test_a_list_keeps_its_trials_and_its_own_labels(people, all_pairs):
    assert sv.evaluate(all_pairs, sv.Trials(all_pairs.pairs), data=(people, people)).targets == 192
    assert sv.evaluate(all_pairs, sv.Trials(all_pairs.pairs, all_pairs.values > 0), data=people).eer == 0


def test_missing_labels_and_ids_are_refused(people, all_pairs):
    with pytest.raises(sv.SamevoiceError, match="need labels"):
        sv.evaluate(all_pairs)
    with pytest.raises(sv.SamevoiceError, match=r"scores: 'u0' .* is no utterance"):
        sv.evaluate(all_pairs, data=people[1:])
