import contextlib
import dataclasses
import shutil
import tempfile
from types import SimpleNamespace

import numpy as np
import pytest

import samevoice as sv
import voices
from samevoice import _core
from samevoice.pipeline.jobs import feature_store

SMALL = {"num_components": 16}


def calls(speakers, takes):
    """Telephone recordings, with every label that the published system uses."""
    utterances = []
    for speaker in speakers:
        for take in takes:
            handset, rng = ["electret", "carbon"][take % 2], np.random.default_rng([speaker, take])
            audio = sv.Audio(sv.augment.telephone(voices.speech(speaker, take), voices.RATE, rng, handset), 8000)
            utterances.append(sv.Utterance(f"{speaker}-{take}", str(speaker), audio, voices.sex(speaker), handset))
    return utterances


@pytest.fixture(scope="module")
def published():
    return sv.train(
        calls(range(100, 112), range(4)), "telephone-gmm", cohort=calls(range(200, 212), range(2)), settings=SMALL
    )


def test_h_norm_standardizes_the_cohort_of_the_same_sex_and_handset(published):
    assert published.describe()["notes"] == []
    cohort = calls(range(200, 212), range(2))
    with pytest.warns(sv.SamevoiceWarning, match="cohort speakers"):
        scores = published.score(calls([1], [0]), cohort)
    for handset in ("carbon", "electret"):
        own = [scores["1", each.id] for each in cohort if (each.sex, each.handset) == ("f", handset)]
        np.testing.assert_allclose([np.mean(own), np.std(own)], [0, 1], atol=0.02)


def test_the_classifier_stands_in_for_handset_labels(published):
    tests = calls(range(6), range(1, 3))
    labelled = published.score(calls([1], [0]), tests).values
    guessed = published.score(calls([1], [0]), [dataclasses.replace(each, handset=None) for each in tests]).values
    assert np.isclose(labelled, guessed).mean() > 0.7
    with pytest.raises(sv.SamevoiceError, match="knows no handset 'cordless'"):
        published.score(calls([1], [0]), [dataclasses.replace(tests[0], handset="cordless")])


def test_a_plain_folder_trains_and_says_what_is_left_out(data):
    with pytest.warns(sv.SamevoiceWarning) as notes:
        system = sv.train(data / "corpus", "telephone-gmm", settings=SMALL)
    assert [str(note.message) for note in notes] == system.describe()["notes"]
    for word in ("no cohort", "handset", "both sexes"):
        assert word in " ".join(system.describe()["notes"])
    assert sv.evaluate(system.score(data / "enroll", data / "test"), data / "test/trials").eer < 0.1


def test_one_recording_for_each_speaker_falls_back_to_cosines(data):
    with pytest.warns(sv.SamevoiceWarning, match="scores are cosines"):
        system = sv.train(data / "cohort", "wideband-ivector", settings=SMALL | {"rank": 30})
    assert abs(system.score(data / "enroll", data / "test").values).max() <= 1


def test_a_cohort_without_spread_is_refused(data):
    cohort = [sv.Utterance(str(number), str(number + 50), voices.audio(50)) for number in range(4)]
    system = sv.train(data / "slow", "wideband-gmm", cohort=cohort, settings=SMALL)
    with pytest.raises(sv.SamevoiceError, match="no spread"):
        system.compare(voices.audio(0), voices.audio(1), norm="z")


def test_too_little_speech_is_refused():
    with pytest.raises(sv.SamevoiceError, match="too few for 512 Gaussians"):
        sv.train([sv.Utterance("u", "s", voices.audio(0))], "wideband-gmm")


@pytest.mark.parametrize("threads", [1, 8])
def test_the_thread_count_does_not_change_the_system(gmm_system, data, threads):
    before = _core.use_threads(threads)
    try:
        assert sv.train(data / "corpus", "wideband-gmm", settings=SMALL).fingerprint == gmm_system.fingerprint
    finally:
        _core.use_threads(before)


@pytest.mark.parametrize("stage", ["Reading", "Training the UBM", "Training the i-vector", "Training the back"])
def test_an_interrupted_training_resumes_to_the_same_system(data, tmp_path, monkeypatch, stage):
    passes, add = [], feature_store.FeatureStore._add
    monkeypatch.setattr(feature_store.FeatureStore, "_add", lambda *arguments: passes.append(1) or add(*arguments))

    def train(name, **options):
        passes.clear()
        sv.train(data / "corpus", "wideband-ivector", settings=SMALL | {"rank": 20}, **options).save(tmp_path / name)
        return len(passes)

    def interrupt(name, share):
        if name.startswith(stage) and share >= 0.5:
            raise KeyboardInterrupt

    whole = train("whole")
    with pytest.raises(KeyboardInterrupt):
        train("never", cache=tmp_path / "cache", progress=interrupt)
    rest = train("resumed", cache=tmp_path / "cache")
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "whole").read_bytes()
    assert rest < whole or stage == "Reading"


@pytest.mark.parametrize("fails", [False, True])
def test_no_features_are_left_behind(data, tmp_path, monkeypatch, fails):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    written = []

    def look(stage, share):
        written.extend(path for path in tmp_path.rglob("*") if path.is_file())

    with pytest.raises(sv.SamevoiceError, match="too few") if fails else contextlib.nullcontext():
        sv.train(data / "slow", "wideband-gmm", settings={"num_components": 60_000 if fails else 4}, progress=look)
    assert written
    assert list(tmp_path.iterdir()) == []


def test_a_branch_has_its_own_front_end_and_a_new_one_leaves_the_others_valid(gmm_system, data, tmp_path):
    other = '[branches.other]\nscorer = "gmm"\nfront_end = { num_ceps = 9, compensation = "warp" }\n'
    (tmp_path / "both.toml").write_text(f'base = "wideband-gmm"\n{other}')
    sv.train(data / "corpus", tmp_path / "both.toml", settings=SMALL).save(tmp_path / "both.system")
    both = sv.load(tmp_path / "both.system")
    second = sv.train(data / "corpus", "wideband-gmm", settings=SMALL | {"num_ceps": 9, "compensation": "warp"})
    person, test = both.enroll(voices.audio(1)), voices.audio(1, 5)
    alone = [system.verify(person, test).score for system in (gmm_system, second)]
    assert alone[0] == gmm_system.compare(voices.audio(1), test).score
    assert both.verify(person, test).score == pytest.approx(np.mean(alone), abs=1e-5)
    (tmp_path / "both.toml").write_text(f'base = "wideband-gmm"\n{other.replace("num_ceps", "shift_ms")}')
    with pytest.raises(sv.SamevoiceError, match=r"both\.toml: .*the same shift_ms"):
        sv.Recipe.load(tmp_path / "both.toml")


def test_a_large_training_says_what_it_needs_before_it_reads(data):
    def stop(stage, share):
        raise KeyboardInterrupt

    with pytest.warns(sv.SamevoiceWarning, match=r"about 4\.\d GB of memory"), pytest.raises(KeyboardInterrupt):
        sv.train(data / "corpus", "wideband-ivector", settings={"num_components": 2048, "rank": 400}, progress=stop)


def test_a_training_that_cannot_fit_is_refused_before_it_reads(data, monkeypatch):
    stages = []
    with pytest.raises(sv.SamevoiceError, match=r"needs about [\d,.]+ GB of memory, but there are"):
        sv.train(data / "corpus", "wideband-ivector", settings={"num_components": 60_000, "rank": 1000})
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1_000_000))
    with pytest.raises(sv.SamevoiceError, match="GB of disk, but"):
        sv.train(data / "corpus", "wideband-gmm", progress=lambda *stage: stages.append(stage))
    assert not stages
