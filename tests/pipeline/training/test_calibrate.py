import dataclasses

import pytest

import samevoice as sv
import voices


def test_trials_that_verify_would_refuse_teach_nothing(gmm_system, data):
    enrollments, tests = sv.Dataset.read(data / "enroll"), list(sv.Dataset.read(data / "test"))
    clipped, short = sv.Audio(voices.speech(1, 9).clip(-0.03, 0.03), voices.RATE), voices.audio(1, 9, 0.9)
    flawed = [dataclasses.replace(tests[0], id=name, audio=audio) for name, audio in (("c", clipped), ("s", short))]
    with pytest.warns(sv.SamevoiceWarning, match="16 trials are left out"):
        with_flawed = gmm_system.calibrate(enrollments, tests + flawed)
    pair = voices.audio(1, seconds=8), voices.audio(5, 5)
    assert with_flawed.compare(*pair).llr == pytest.approx(gmm_system.calibrate(enrollments, tests).compare(*pair).llr)


@pytest.mark.filterwarnings("ignore:.*left out")
def test_ones_own_calibration_replaces_all_the_bundled_ones(shared):
    speakers = sorted((shared / "speech/AN4/test").glob("*/"))[:6]
    sides = [
        [
            sv.Utterance(str(path), each.name, sv.AudioFile(path))
            for each in speakers
            for path in sorted(each.iterdir())[part]
        ]
        for part in (slice(4), slice(-4, None))
    ]
    system = sv.load("general-2").calibrate(*sides)
    person, test = sv.enroll([each.audio for each in sides[0][:4]]), sides[1][0].audio
    assert list(system.describe()["calibrations"]) == ["am"]
    assert system.verify(person, test).llr is not None
    assert system.verify(person, test, two_speaker=True).reason_code == "uncalibrated"
