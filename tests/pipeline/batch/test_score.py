import errno
import os
import shutil
import warnings
from unittest import mock

import numpy as np
import pytest
import soundfile

import samevoice as sv
import voices

NORMS = ["none", "z", "t", "zt", "s", "as"]


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("name", ["gmm_system", "ivector_system"])
def test_a_trial_scores_the_same_alone_and_in_a_batch(request, data, name, norm):
    system = request.getfixturevalue(name)
    scores = system.score(data / "enroll", data / "test", norm=norm)
    alone = system.compare(data / "enroll/s3/0.wav", data / "test/s5/2.wav", norm=norm)
    assert scores["s3", "s5/2.wav"] == pytest.approx(alone.score, rel=1e-4, abs=1e-4)
    assert sv.evaluate(scores, data / "test/trials").eer < 0.2


def test_order_and_group_size_do_not_matter(gmm_system, data, tmp_path, monkeypatch):
    expected = gmm_system.score(data / "enroll", data / "test", norm="s")
    rows = np.random.default_rng(0).permutation((data / "test/trials").read_text().splitlines())[:50]
    (tmp_path / "trials").write_text("\n".join(rows))
    monkeypatch.setattr("samevoice.pipeline.batch.score.MOST_VOICEPRINTS", 3)
    scores = gmm_system.score(data / "enroll", data / "test", tmp_path / "trials", norm="s")
    assert [(model, test) for model, test, _ in scores] == [tuple(row.split()[:2]) for row in rows]
    np.testing.assert_allclose(scores.values, [expected[model, test] for model, test, _ in scores], atol=1e-4)


def test_back_ends_differ_and_cosines_are_bounded(ivector_system, data):
    cosine, plda = (ivector_system.score(data / "enroll", data / "test", backend=name) for name in ("cosine", "plda"))
    assert abs(cosine.values).max() <= 1 < abs(plda.values).max()


def test_a_speaker_is_enrolled_from_all_their_recordings(ivector_system, data):
    scores = ivector_system.score(data / "test", data / "enroll")
    person = ivector_system.enroll(sorted((data / "test/s2").iterdir()))
    assert len(scores) == 64
    expected = ivector_system.verify(person, data / "enroll/s4/0.wav").score
    assert scores["s2", "s4/0.wav"] == pytest.approx(expected, rel=1e-4)


def test_ratios_need_a_calibration_and_match_verify(gmm_system, calibrated, data):
    with pytest.raises(sv.SamevoiceError, match="not calibrated"):
        gmm_system.score(data / "enroll", data / "test", llr=True)
    with pytest.warns(sv.SamevoiceWarning, match="calibration speakers"):
        ratios = calibrated.score(data / "enroll", data / "test", llr=True)
    alone = calibrated.compare(data / "enroll/s3/0.wav", data / "test/s5/2.wav")
    assert ratios["s3", "s5/2.wav"] == pytest.approx(alone.llr, abs=1e-3)


@pytest.mark.parametrize(("folder", "role"), [("corpus", "training"), ("cohort", "cohort")])
def test_the_user_is_told_of_speakers_that_the_system_has_heard(gmm_system, data, folder, role):
    with pytest.warns(sv.SamevoiceWarning, match=f"{role} speakers"):
        gmm_system.score(data / "enroll", data / folder)


def test_an_unknown_id_is_named(gmm_system, data, tmp_path):
    (tmp_path / "trials").write_text("s1 s1/1 target\ns1 s9/1.wav nontarget\n")
    with pytest.raises(sv.SamevoiceError, match=r"trials: 's9/1\.wav'"):
        gmm_system.score(data / "enroll", data / "test", tmp_path / "trials")


@pytest.mark.parametrize("fault", ["text", "silence"])
def test_a_bad_file_stops_the_run_or_is_listed(gmm_system, data, tmp_path, fault):
    tests = shutil.copytree(data / "test", tmp_path / "test")
    if fault == "text":
        (tests / "s2/1.wav").write_text("not audio")
    else:
        soundfile.write(tests / "s2/1.wav", np.zeros(16000), 16000)
    with pytest.raises(sv.SamevoiceError, match=r"s2.1\.wav.*--skip-bad"):
        gmm_system.score(data / "enroll", tests)
    with pytest.warns(sv.SamevoiceWarning) as notes:
        scores = gmm_system.score(data / "enroll", tests, skip_bad=True)
    assert [str(note.message)[:20] for note in notes] == ["left out s2/1.wav: " + str(tests)[0], "8 of the 192 trials "]
    with pytest.raises(sv.SamevoiceError, match=r"s2/1\.wav"):
        sv.evaluate(scores, tests / "trials")


def test_the_cache_follows_the_audio_and_the_front_end(gmm_system, data, tmp_path):
    tests, cache = shutil.copytree(data / "test", tmp_path / "test"), tmp_path / "cache"
    expected = gmm_system.score(data / "enroll", tests).values
    for _ in range(2):
        np.testing.assert_array_equal(gmm_system.score(data / "enroll", tests, cache=cache).values, expected)
    assert len(list(cache.rglob("*.features"))) == 32
    soundfile.write(tests / "s2/1.wav", voices.speech(30), voices.RATE)
    assert (gmm_system.score(data / "enroll", tests, cache=cache).values != expected).sum() == 8
    assert {frames.shape[1] for _, frames in sv.extract_features(tests, "telephone-gmm", cache=cache)} == {24}


def test_training_and_scoring_run_from_stored_features(gmm_system, data, tmp_path):
    for name in ("corpus", "enroll", "test"):
        (tmp_path / name).mkdir()
        features = list(sv.extract_features(data / name, "wideband-gmm"))
        sv.kaldi.write_archive(tmp_path / name / "feats.ark", features)
        (tmp_path / name / "utt2spk").write_text("".join(f"{key} {key.split('/')[0]}\n" for key, _ in features))
    system = sv.train(tmp_path / "corpus", "wideband-gmm", settings={"num_components": 16})
    scores = system.score(tmp_path / "enroll", tmp_path / "test", data / "test/trials")
    np.testing.assert_allclose(scores.values, gmm_system.score(data / "enroll", data / "test").values, atol=1e-4)


def test_embeddings_are_those_that_are_scored(ivector_system, gmm_system, data):
    vectors = dict(ivector_system.embed(data / "test"))
    (entry,) = ivector_system.enroll(data / "test/s0/1.wav").entries.values()
    assert len(vectors) == 24
    np.testing.assert_allclose(vectors["s0/1.wav"], entry.statistics["vector"], atol=1e-4)
    with pytest.raises(sv.SamevoiceError, match="no embeddings"):
        gmm_system.embed(data / "test")


@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")
def test_a_command_runs_once_and_only_if_allowed(gmm_system, data, tmp_path):
    (tmp_path / "wav.scp").write_text(f"call echo >> {tmp_path}/runs; cat {data}/test/s1/1.wav |\n")
    (tmp_path / "utt2spk").write_text("call s1\n")
    with pytest.raises(sv.SamevoiceError, match="--allow-commands"):
        gmm_system.score(data / "enroll", tmp_path)
    scores = gmm_system.score(data / "enroll", tmp_path, allow_commands=True)
    assert (tmp_path / "runs").read_text() == "\n"
    assert scores["s1", "call"] == gmm_system.score(data / "enroll", data / "test")["s1", "s1/1.wav"]


@pytest.mark.parametrize("fault", ["full", "unwritable", "damaged"])
def test_a_fault_of_the_cache_stops_the_run_even_when_bad_files_are_skipped(
    gmm_system, data, tmp_path, monkeypatch, fault
):
    gmm_system.score(data / "enroll", data / "enroll", cache=tmp_path)
    if fault == "damaged":
        next(tmp_path.rglob("*.features")).write_bytes(b"")
    elif fault == "full":
        monkeypatch.setattr(os, "fsync", mock.Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")))
    else:
        for number in range(256):
            if not (folder := tmp_path / f"{number:02x}").exists():
                folder.touch()
    with pytest.raises(sv.SamevoiceError, match=rf"{tmp_path.name}.*(free some space|--cache|delete it)"):
        gmm_system.score(data / "enroll", data / "test", cache=tmp_path, skip_bad=True)


def test_a_file_of_the_same_size_and_time_is_not_served_from_the_cache(gmm_system, data, tmp_path):
    tests = shutil.copytree(data / "test", tmp_path / "test")
    gmm_system.score(data / "enroll", tests, cache=tmp_path / "cache")
    before = (tests / "s2/1.wav").stat()
    shutil.copyfile(tests / "s3/1.wav", tests / "s2/1.wav")
    os.utime(tests / "s2/1.wav", ns=(before.st_atime_ns, before.st_mtime_ns))
    scores = gmm_system.score(data / "enroll", tests, cache=tmp_path / "cache")
    assert scores["s3", "s2/1.wav"] == scores["s3", "s3/1.wav"]


def test_the_user_is_told_when_a_test_is_part_of_its_model(gmm_system, data):
    with pytest.warns(sv.SamevoiceWarning, match=r"in 24 trials, such as s0 s0/1\.wav, the test recording is part"):
        gmm_system.score(data / "test", data / "test")
    with warnings.catch_warnings(action="error"):
        gmm_system.score(data / "enroll", data / "test")
