"""The recipes `telephone` and `wideband`, with their augmentation, on made-up speakers."""

import dataclasses

import numpy as np
import pytest

import samevoice as sv
import voices
from samevoice.pipeline.training import augmentation

SMALL = {"num_components": 8, "nuisance_rank": 5, "frame_step": 3}


@pytest.fixture(scope="module", params=["wideband", "telephone"])
def system(request, data):
    return sv.train(data / "corpus", request.param, cohort=data / "cohort", settings=SMALL)


@pytest.mark.parametrize("norm", ["none", "z", "t", "zt", "s", "as"])
def test_speakers_are_told_apart(system, data, norm):
    trials = sv.Trials.read(data / "test/trials")
    scores = system.score(data / "enroll", data / "test", norm=norm)
    assert sv.metrics.eer(scores.aligned(trials), trials.is_target) < 0.15


def test_training_repeats_and_a_saved_system_scores_the_same(system, data, tmp_path):
    sv.train(data / "corpus", system.recipe.name, cohort=data / "cohort", settings=SMALL).save(tmp_path / "again")
    pair = voices.audio(0), voices.audio(0, 1)
    assert sv.load(tmp_path / "again").compare(*pair).score == system.compare(*pair).score


def test_a_stream_ends_at_the_files_score(system):
    person, samples = system.enroll(voices.audio(0)), voices.speech(0, 1)
    stream = system.stream(person, voices.RATE)
    for chunk in np.array_split(samples, 200):
        stream.push(chunk)
    assert stream.finish().score == pytest.approx(system.verify(person, voices.audio(0, 1)).score, rel=0.02)


def test_parting_a_call_lifts_the_target_above_a_stranger(system):
    turns = [voices.speech(speaker, take, 3) for take in range(1, 4) for speaker in (0, 3)]
    call, (target, stranger) = (
        sv.Audio(np.concatenate(turns), voices.RATE),
        map(system.enroll, map(voices.audio, (0, 4))),
    )
    parted = system.verify(target, call, two_speaker=True).score
    assert parted > max(system.verify(target, call).score, system.verify(stranger, call, two_speaker=True).score)


def test_embeddings_have_unit_length(system, data):
    for _, vector in system.embed(data / "enroll"):
        assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-4)


def test_two_recordings_are_enough_to_train(data):
    with pytest.warns(sv.SamevoiceWarning, match="no cohort|nuisance_rank is only 0"):
        system = sv.train(sv.Dataset.read(data / "cohort")[:2], "wideband", settings=SMALL)
    assert np.isfinite(system.compare(voices.audio(0), voices.audio(1)).score)


def test_a_silent_training_recording_is_named(data):
    silent = sv.Utterance("quiet", "nobody", sv.Audio(np.zeros(32000), voices.RATE, name="quiet"))
    with pytest.raises(sv.NoSpeechError, match="quiet"):
        sv.train([*sv.Dataset.read(data / "cohort"), silent], "telephone", settings=SMALL)


def test_a_limit_on_recordings_takes_from_every_session():
    one = sv.Utterance("", "a", voices.audio(0))
    data = sv.Dataset(dataclasses.replace(one, id=str(index), session=name) for index, name in enumerate("xxxxxyzz"))
    assert [each.session for each in augmentation.choose(data, 5)] == list("xxyzz")
