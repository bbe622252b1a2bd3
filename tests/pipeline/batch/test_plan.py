import numpy as np
import pytest
import soundfile

import samevoice as sv
import voices
from samevoice.io.lists.pairs import Pairs
from samevoice.pipeline.batch.plan import plan
from samevoice.pipeline.jobs.job import Job


def planned(ids, listed):
    data = [sv.Utterance(name, "ann", sv.AudioFile(name, 1 if name.endswith(":1") else None)) for name in ids]
    return plan(Job({}), data, data, sv.Trials(Pairs.product(["ann"], listed)))


@pytest.mark.parametrize(
    ("ids", "name", "found"),
    [
        (["a/1.flac"], "a/1", ("a/1.flac", None)),
        (["a/1.flac"], "a/1.wav", ("a/1.flac", None)),
        (["call"], "call.sph", ("call", None)),
        (["call.wav", "call.flac"], "call.wav", ("call.wav", None)),
        (["call.flac"], "call.sph:b", ("call.flac", 1)),
        (["call.wav", "call.flac"], "call.wav:a", ("call.wav", 0)),
        (["call-A", "call-B"], "call:b", ("call-B", None)),
        (["call_a.wav", "call_b.wav"], "call.sph:a", ("call_a.wav", None)),
        (["call.wav:1"], "call:b", ("call.wav:1", 1)),
    ],
)
def test_an_id_is_found_with_another_suffix_or_a_side(ids, name, found):
    (test,) = planned(ids, [name]).tests
    assert (test.audio.path, test.audio.channel) == found


@pytest.mark.parametrize(
    ("ids", "listed"),
    [
        (["call.wav", "call.flac"], ["call.sph"]),
        (["call.flac"], ["call.wav", "call.mp3"]),
        (["call-A"], ["call:b"]),
        (["call:b"], ["call:a"]),
        (["call.1"], ["call.2"]),
    ],
)
def test_an_id_is_never_guessed(ids, listed):
    with pytest.raises(sv.SamevoiceError, match="is no utterance"):
        planned(ids, listed)


def test_sides_need_labels_to_be_learned_from():
    with pytest.raises(sv.SamevoiceError, match="label the trials"):
        planned(["call"], ["call:a", "call:b"]).same_speaker()


@pytest.mark.parametrize("is_file", [False, True])
def test_each_trial_is_scored_on_its_side(gmm_system, data, tmp_path, is_file):
    soundfile.write(
        call := tmp_path / "call.wav", np.column_stack([voices.speech(1, 5), voices.speech(2)]), voices.RATE
    )
    (key := tmp_path / "key.tsv").write_text("modelid\tsegmentid\tside\ns1\tcall\ta\ns1\tcall\tb\n")
    tests = [sv.Utterance("call", "unknown", call if is_file else sv.Audio.read(call))]
    person = gmm_system.enroll(sorted((data / "enroll/s1").iterdir()))
    expected = [gmm_system.verify(person, sv.AudioFile(call, channel)).score for channel in (0, 1)]
    assert gmm_system.score(data / "enroll", tests, key).values == pytest.approx(expected, abs=1e-3)
    assert expected[0] > expected[1]
