"""The papers' experiments: their protocol on made-up data, and both commands on a little real speech."""

import json

import numpy as np
import pytest

from papers import channel_compensation, lda_fir, speaking_rate
from papers.experiments import corpus, trials
from papers.experiments.recordings import Excerpt
from samevoice import AudioFile, Recipe, SamevoiceError, metrics


def make_corpus(folder, subsets):
    """Empty files do, since dividing the speakers opens none."""
    for subset, speakers in subsets.items():
        for speaker in speakers:
            for chapter in (1, 2):
                path = folder / subset / f"{speaker}/{chapter}/{speaker}-{chapter}-0.flac"
                path.parent.mkdir(parents=True)
                path.touch()
    return folder


def divide(folder, subset, seed=0):
    roles = corpus.divide(folder, subset, corpus.QUICK, np.random.default_rng(seed))
    return [{int(chapter.speaker) for chapter in role} for role in roles]


def run_quickly(experiment, shared, output):
    experiment.main([str(shared / "speech/LibriSpeech"), "--evaluate", "dev-clean", "--quick", "-o", str(output)])
    return json.loads((output / "results.json").read_text())


def test_roles_share_no_speaker_even_where_subsets_do(tmp_path):
    make_corpus(tmp_path, {"dev": range(10), "train": range(5, 40), "more": range(30, 50)})
    training, held_out, evaluation = divide(tmp_path, "dev")
    assert len(evaluation) == corpus.QUICK.evaluation_speakers
    assert max(evaluation) < 10 <= min(training | held_out)
    assert not training & held_out


def test_a_single_subset_is_divided_by_the_seed(tmp_path):
    folder = make_corpus(tmp_path, {"all": range(30)}) / "all"
    roles = divide(folder, None)
    assert sum(map(len, roles)) == len(set.union(*roles)) == 30
    assert roles == divide(folder, None) != divide(folder, None, seed=1)


@pytest.mark.parametrize(("subset", "message"), [(None, "needs 5 evaluation speakers"), ("dev", "only few")])
def test_an_unfit_folder_is_refused(tmp_path, subset, message):
    with pytest.raises(SamevoiceError, match=message):
        divide(make_corpus(tmp_path, {"few": range(9)}), subset)


def test_trials_leave_out_what_is_too_easy_or_ambiguous():
    def excerpt(speaker, chapter, sex="f", partner=None):
        return Excerpt("id", speaker, AudioFile("unused"), sex, None, chapter, partner)

    model = excerpt("ann", "one")
    assert trials.is_trial(model, excerpt("ann", "two"))
    assert trials.is_trial(model, excerpt("bea", "one", partner="cat"))
    assert not trials.is_trial(model, excerpt("ann", "one"))
    assert not trials.is_trial(model, excerpt("bob", "two", sex="m"))
    assert not trials.is_trial(model, excerpt("bea", "two", partner="ann"))


def test_pairing_resolves_a_difference_that_separate_intervals_hide():
    rng = np.random.default_rng(0)
    speakers = np.indices((20, 20)).reshape(2, -1).repeat(20, axis=1)
    is_target = speakers[0] == speakers[1]
    scores = rng.normal(size=len(is_target)) + is_target * rng.normal(2, 1, 20)[speakers[0]]
    worse, better = trials.Outcome(scores, speakers), trials.Outcome(scores + 0.2 * is_target, speakers)
    assert worse.estimate().low < better.eer < worse.eer
    assert 0 < worse.minus(better).low < worse.eer - better.eer < worse.minus(better).high
    assert better.reduction_from(worse).value == pytest.approx(100 * (1 - better.eer / worse.eer))

    perfect = trials.Outcome(is_target.astype(float), speakers)
    unpaired = 100 * np.array(metrics.eer_interval(scores, is_target, *speakers))
    np.testing.assert_allclose(worse.minus(perfect)[1:], unpaired, atol=1)


def test_the_discriminant_keeps_the_sound_and_rejects_the_channel():
    rng = np.random.default_rng(0)
    labels = rng.integers(8, size=20_000)
    trajectories = rng.normal(size=(len(labels), 21)) + rng.normal(0, 5, (len(labels), 1))
    trajectories[:, 10] += labels
    # With white noise around the center, the best filter takes the mean of the other frames from it.
    best = np.where(np.arange(21) == 10, 1, -1 / 20)
    taps = lda_fir.discriminant([trajectories, 100 * trajectories], labels)
    np.testing.assert_allclose(taps, best / np.linalg.norm(best), atol=0.02)


def test_a_style_sets_duration_and_frequency_separately():
    tone = np.sin(2 * np.pi * 400 * np.arange(corpus.RATE) / corpus.RATE)
    slow = speaking_rate.Style(duration=2, frequency=0.9)(tone)
    assert len(slow) == pytest.approx(2 * len(tone), abs=2)
    assert abs(np.fft.rfft(slow)).argmax() * corpus.RATE / len(slow) == pytest.approx(360, abs=2)


def test_channel_compensation_command(shared, tmp_path):
    tables = run_quickly(channel_compensation, shared, tmp_path)
    one, two = tables["One speaker: EER in percent"], tables["Two speakers: EER in percent"]
    assert all(eer < 35 for row in one.values() for eer in row.values())
    assert len({row["3 s, mean"] for row in one.values()}) > len(one) / 2
    assert two["Box-car 500"]["Alone, mean"] < two["Box-car 500"]["A tenth, mean"]
    assert tables["Cost"]["LDA-FIR"]["Over Box-car 500"] > 2
    assert len(Recipe.load(tmp_path / "lda-fir.toml").front_end.fir_taps) == lda_fir.TAPS
    assert len(list(tmp_path.glob("det-*.png"))) == 2


def test_speaking_rate_command(shared, tmp_path):
    tables = run_quickly(speaking_rate, shared, tmp_path)
    assert tables["Table 2: GMM-UBM with the slow transform"]["normal"]["EER without"] < 35
    assert tables["Table 3: i-vectors with the slow transform, plda"]["normal"]["EER without"] < 40
    picks = tables["What auto picks among all, in percent of the tests"]
    assert picks["normal"]["none"] + picks["normal"]["fast"] > 60
    assert picks["normal"]["none"] > 25
    assert picks["fast"]["fast"] > 60
    assert picks["slow"]["none"] + picks["slow"]["fast"] < 20
    assert (tmp_path / "tsne-means.png").is_file()
