from itertools import permutations

import numpy as np
import pytest
import soundfile

import samevoice as sv
import voices

RATE = 16000


@pytest.fixture(scope="module")
def talk(clips):
    """The first voice, the second, and the first again, with the times at which they change."""
    parts = [sv.Audio.read(clips / name).samples for name in ("a1.ogg", "b.ogg", "a2.ogg")]
    return np.concatenate(parts), np.cumsum([len(part) / RATE for part in parts])


def agreement(found, ends, names):
    moments = [(moment, speaker) for start, end, speaker in found.segments for moment in np.arange(start, end, 0.05)]
    return np.mean([names[np.searchsorted(ends, moment)] == speaker for moment, speaker in moments])


@pytest.mark.parametrize("speakers", [None, 2])
def test_the_turns_are_found_with_or_without_their_number(talk, speakers):
    found = sv.diarize(sv.Audio(talk[0], RATE), speakers=speakers)
    assert found.speakers == ["speaker-1", "speaker-2"]
    assert agreement(found, talk[1], ["speaker-1", "speaker-2", "speaker-1"]) > 0.95


@pytest.mark.parametrize("end", [1.0, None])
def test_one_person_stays_one(clips, end):
    assert sv.diarize(sv.AudioFile(clips / "a1.ogg", end=end)).speakers == ["speaker-1"]


def test_those_in_a_gallery_are_named_and_times_count_from_the_start_of_the_file(talk, clips, tmp_path):
    soundfile.write(tmp_path / "our talk.wav", talk[0], RATE)
    people = sv.Gallery()
    people.add("Ann Lee", clips / "a2.ogg")
    found = sv.diarize(sv.AudioFile(tmp_path / "our talk.wav", start=3), people=people)
    assert agreement(found, talk[1], ["Ann Lee", "speaker-1", "Ann Lee"]) > 0.95
    found.save_rttm(tmp_path / "turns.rttm")
    rows = [line.split() for line in (tmp_path / "turns.rttm").read_text().splitlines()]
    assert [(row[1], float(row[3]), row[7]) for row in rows] == [
        ("our_talk", pytest.approx(start, abs=0.01), name.replace(" ", "_")) for start, _, name in found.segments
    ]


def test_people_on_two_channels_may_speak_at_once(clips):
    sides = [sv.Audio.read(clips / name, end=7).samples for name in ("a1.ogg", "b.ogg")]
    found = sv.diarize(sv.Audio(np.column_stack(sides), RATE))
    assert [sum(end - start for start, end, own in found.segments if own == name) > 5 for name in found.speakers] == [
        True
    ] * 2


@pytest.mark.parametrize("name", ["gmm_system", "ivector_system"])
def test_any_system_serves_once_it_is_told_when_to_stop(request, name):
    system, order = request.getfixturevalue(name), [1, 30, 33, 1, 30, 33]
    meeting = sv.Audio(np.concatenate([voices.speech(each, take, 6) for take, each in enumerate(order)]), RATE)
    found = system.diarize(meeting, speakers=3)
    assert max(agreement(found, 6 * np.arange(1, 7), names * 2) for names in permutations(found.speakers)) > 0.85
    recordings = [voices.audio(each, take) for take, each in enumerate(order)]
    assert system.cluster(recordings, speakers=3) == [0, 1, 2] * 2
    assert system.cluster(recordings, threshold=1e6) == list(range(6))
    with pytest.raises(sv.SamevoiceError, match="no calibration; give the number of speakers"):
        system.cluster(recordings)


def test_recordings_are_grouped_by_speaker(clips):
    assert sv.cluster([clips / name for name in ("b.ogg", "a1.ogg", "a2.ogg")]) == [0, 1, 1]
    assert sv.cluster([clips / "b.ogg"]) == [0]
    with pytest.raises(sv.SamevoiceError, match="number of recordings must be between 2 and"):
        sv.cluster([clips / "b.ogg"], speakers=2)
