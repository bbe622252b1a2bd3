"""The papers' experiments: their protocol on made-up data, and both commands on a little real speech."""

import json

import numpy as np
import pytest

import voices
from papers import channel_compensation, lda_fir, speaking_rate, speed_sets
from papers.experiments import corpus, librispeech_part, styles, trials
from papers.experiments.recordings import Excerpt
from samevoice import AudioFile, Dataset, Recipe, SamevoiceError, Trials, Utterance, metrics


def files(speakers, sessions=("one", "two")):
    """Dividing the speakers opens no file."""
    return [
        Utterance(f"{speaker}-{number}", str(speaker), AudioFile("unused"), session=session)
        for speaker in speakers
        for number, session in enumerate(sessions)
    ]


def divide(data, evaluated=(), seed=0):
    roles = corpus.divide(data, evaluated, corpus.QUICK, np.random.default_rng(seed))
    return [{int(session.speaker) for session in role} for role in roles]


def run_quickly(experiment, shared, output):
    subsets = shared / "speech/LibriSpeech"
    data = [subsets / name for name in ("dev-other", "test-other", "train-clean-100", "train-clean-5")]
    options = ["--evaluate", subsets / "dev-clean", "--librispeech-part", "--quick", "-o", output]
    experiment.main(list(map(str, data + options)))
    return json.loads((output / "results.json").read_text())


@pytest.fixture(scope="module")
def layouts(tmp_path_factory):
    """The same made-up speakers, without session labels, as a folder, a manifest and a Kaldi directory."""
    root = tmp_path_factory.mktemp("layouts")
    voices.write_folder(root / "folder", range(15), range(2), seconds=9)
    data = Dataset.read(root / "folder")
    (root / "kaldi").mkdir()
    (root / "kaldi/wav.scp").write_text("".join(f"{each.id} {each.audio.name}\n" for each in data))
    (root / "kaldi/utt2spk").write_text("".join(f"{each.id} {each.speaker}\n" for each in data))
    (root / "list.csv").write_text("speaker,path\n" + "".join(f"{each.speaker},{each.audio.name}\n" for each in data))
    return root


def test_roles_share_no_speaker_even_where_data_sets_do():
    training, held_out, evaluation = divide(files(range(5, 40)) + files(range(30, 50)), files(range(10)))
    assert len(evaluation) == corpus.QUICK.evaluation_speakers
    assert max(evaluation) < 10 <= min(training | held_out)
    assert not training & held_out


def test_a_single_data_set_is_divided_by_the_seed():
    roles = divide(data := files(range(30)))
    assert sum(map(len, roles)) == len(set.union(*roles)) == 30
    assert roles == divide(data) != divide(data, seed=1)


@pytest.mark.parametrize("data", [files(range(9)), files(range(30), ["one", "one"])])
def test_too_few_speakers_or_sessions_are_refused(data):
    with pytest.raises(SamevoiceError, match="needs 5 evaluation speakers"):
        divide(data)


def test_recordings_without_sessions_are_halved():
    roles = corpus.divide(files(range(30), [None] * 5), (), corpus.QUICK, np.random.default_rng(0))
    assert [len(session.files) for session in roles.evaluation[:2]] == [3, 2]


def test_the_librispeech_part_is_picked_in_its_own_order():
    names = list(librispeech_part.names())
    data = [Utterance(name, "anyone", AudioFile(f"{name}.flac")) for name in ["1-2-0003", *reversed(names)]]
    assert [each.id for each in librispeech_part.select(data)] == names
    with pytest.raises(SamevoiceError, match=f"such as {names[0]}"):
        librispeech_part.select(data[:-1])


@pytest.mark.parametrize("layout", ["folder", "kaldi", "list.csv"])
def test_both_simulations_take_any_layout_and_write_kaldi_directories(layouts, layout, tmp_path):
    speed_sets.main([str(layouts / layout), "--quick", "-o", str(tmp_path)])
    assert "no session labels" in (tmp_path / "report.md").read_text("utf-8")
    for name in ("telephone/test", "telephone/two-speaker", "wideband/test"):
        tests, models = Dataset.read(tmp_path / name), Dataset.read((tmp_path / name).with_name("enroll"))
        listed = Trials.read(tests.trials_path)
        assert set(listed.pairs.enroll_ids) <= {each.id for each in models}
        assert set(listed.pairs.test_ids) == {each.id for each in tests}
        assert 0 < listed.is_target.sum() < len(listed)


def test_trials_leave_out_what_is_too_easy_or_ambiguous():
    def excerpt(speaker, session, sex="f", partner=None):
        return Excerpt("id", speaker, AudioFile("unused"), sex, None, session, partner)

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
    slow = styles.Style(duration=2, frequency=0.9)(tone)
    assert len(slow) == pytest.approx(2 * len(tone), abs=2)
    assert abs(np.fft.rfft(slow)).argmax() * corpus.RATE / len(slow) == pytest.approx(360, abs=2)


def test_channel_compensation_command(shared, tmp_path):
    tables = run_quickly(channel_compensation, shared, tmp_path)
    one, two = tables["One speaker: EER in percent"], tables["Two speakers: EER in percent"]
    assert all(eer < 35 for row in one.values() for eer in row.values())
    assert len({row["Short, mean"] for row in one.values()}) > len(one) / 2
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
