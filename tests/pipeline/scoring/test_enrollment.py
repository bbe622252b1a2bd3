"""What the default system makes of enrollments that are not one person's clean speech."""

import warnings
from pathlib import Path

import numpy as np
import pytest

import samevoice as sv

RATE = 16000
RELEASED = Path(__file__).parents[2] / "released/version-1/bundled.voiceprint"


@pytest.fixture(scope="module")
def speech(clips):
    return {name: sv.Audio.read(clips / f"{name}.ogg").samples for name in ("a1", "a2", "b")}


def audio(*parts, name="talk.wav"):
    return sv.Audio(np.concatenate(parts), RATE, name=name)


def test_clean_speech_is_enrolled_whole_and_without_a_word(speech):
    with warnings.catch_warnings(action="error"):
        person = sv.enroll([audio(speech["a1"]), audio(speech["a2"])])
        added = sv.enroll(audio(speech["a1"])) + sv.enroll(audio(speech["a2"]))
    forced = sv.enroll([audio(speech["a1"]), audio(speech["a2"])], force=True)
    assert person.speech_seconds == added.speech_seconds == pytest.approx(forced.speech_seconds)


def test_two_voices_are_refused_unless_the_user_insists(speech):
    both = audio(speech["a1"], speech["b"])
    with pytest.raises(sv.SamevoiceError, match=r"talk\.wav: holds two voices.*--force"):
        sv.enroll(both)
    with pytest.raises(sv.SamevoiceError, match=r"b\.wav.*another person|another person than b\.wav"):
        sv.enroll([audio(speech["a1"]), audio(speech["b"], name="b.wav")])
    assert sv.compare(both, audio(speech["b"])).reason_code == "mixed_enrollment"
    assert sv.enroll(both, force=True).speech_seconds > 12


def test_a_brief_other_voice_is_left_out_and_gets_nobody_in(speech):
    announcement = speech["b"][: 5 * RATE // 2]
    with pytest.warns(sv.SamevoiceWarning, match=r"talk\.wav: left out [123]\.\d s that sound like another voice"):
        person = sv.enroll(audio(announcement, speech["a1"]))
    assert sv.verify(person, audio(speech["b"])).accepted is False
    assert sv.verify(person, audio(announcement, speech["a2"])).accepted is True


def test_no_brief_stretch_decides_a_trial(speech):
    person, snippet = sv.enroll(audio(speech["a1"])), speech["a1"][: 2 * RATE]
    assert sv.verify(person, audio(snippet))
    assert not sv.verify(person, audio(snippet, speech["b"][: 4 * RATE]))


def test_a_clipped_recording_is_refused_alone_and_left_out_among_others(speech):
    clipped = audio(speech["a2"].clip(-speech["a2"].std(), speech["a2"].std()))
    with pytest.raises(sv.SamevoiceError, match=r"talk\.wav: is clipped"):
        sv.enroll(clipped)
    with pytest.warns(sv.SamevoiceWarning, match=r"left out talk\.wav: is clipped"):
        assert sv.enroll([clipped, audio(speech["a1"])]).recordings == 1


def test_a_voiceprint_remembers_its_clipping(speech, tmp_path):
    sv.enroll(audio(speech["a2"].clip(-speech["a2"].std(), speech["a2"].std())), force=True).save(tmp_path / "a")
    assert sv.verify(tmp_path / "a", audio(speech["a1"])).reason_code == "clipped_enrollment"


def test_too_little_speech_is_refused_but_short_phrases_add_up(speech):
    words = [audio(speech["a1"][first : first + 12000]) for first in range(RATE, 6 * RATE, RATE)]
    with pytest.raises(sv.SamevoiceError, match=r"talk\.wav: has only 0\.\d+ s of speech"):
        sv.enroll(words[0])
    assert sv.enroll(words).recordings == 5
    person = sv.enroll(audio(speech["a2"]))
    assert sv.verify(person, words[0]).reason_code == "short_recording"
    assert sv.verify(person, words).accepted is True


@pytest.mark.parametrize("is_old", [False, True])
def test_another_person_is_added_only_by_force(speech, is_old):
    person = sv.Voiceprint.load(RELEASED) if is_old else sv.enroll(audio(speech["a1"]))
    with pytest.raises(sv.SamevoiceError, match=r"talk\.wav: sounds like another person.*--force"):
        sv.enroll(audio(speech["b"]), add_to=person)
    for added in (
        sv.enroll(audio(speech["a2"]), add_to=person),
        sv.enroll(audio(speech["b"]), add_to=person, force=True),
    ):
        assert added.entries.keys() == person.entries.keys()
        assert {entry.recordings for entry in added.entries.values()} == {person.recordings + 1}


def test_the_plus_sign_refuses_another_person_too(speech):
    with pytest.raises(sv.SamevoiceError, match="another person"):
        sv.enroll(audio(speech["a1"])) + sv.enroll(audio(speech["b"]))


def test_a_recording_that_is_given_twice_counts_once(clips):
    once, twice = (sv.enroll([clips / "a1.ogg", *again]) for again in ([], [clips / ".." / "audio" / "a1.ogg"]))
    assert twice.to_bytes() == once.to_bytes()
