"""Every way of asking must trust, or not trust, the same trials."""

import io
import warnings

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

import samevoice as sv
import voices

RATE = voices.RATE


def low_rate_mp3(samples):
    soundfile.write(
        file := io.BytesIO(),
        soxr.resample(samples, RATE, 8000),
        8000,
        format="MP3",
        bitrate_mode="CONSTANT",
        compression_level=0.99,
    )
    return soxr.resample(sv.Audio.read(io.BytesIO(file.getvalue())).samples, 8000, RATE)


FLAWS = {
    "none": lambda samples: samples,
    "short": lambda samples: samples[RATE : RATE + 8 * RATE // 10],
    "clipped": lambda samples: samples.clip(-samples.std(), samples.std()),
    "narrow": lambda samples: soxr.resample(soxr.resample(samples, RATE, 8000), 8000, RATE),
    "coded": low_rate_mp3,
    "backwards": lambda samples: samples[::-1],
}


def every_answer(system, first, second):
    """-> {way of asking: (reason code, LLR)}, with None for what a way does not give."""
    with warnings.catch_warnings(action="ignore", category=sv.SamevoiceWarning):
        person = system.enroll(first, force=True)
        scores = system.score([sv.Utterance("a", "a", first)], [sv.Utterance("b", "b", second)], llr=True)
    stream, track = system.stream(person, RATE), system.track(person, second)
    stream.push(second.samples)
    results = {
        "verify": system.verify(person, second),
        "compare": system.compare(first, second),
        "identify": system.identify({"a": person}, second)[0].result,
        "stream": stream.finish(),
    }
    answers = {name: (result.reason_code, result.llr) for name, result in results.items()}
    return answers | {"score": (None, scores.values[0]), "track": (track.reason_code, abs(track.llrs).max())}


@settings(max_examples=12)
@given(flaws=st.tuples(*[st.sampled_from(list(FLAWS))] * 2), is_same=st.booleans())
@pytest.mark.parametrize("name", ["general-2", "wideband-1", "telephone-1", "calibrated"])
def test_every_entry_point_gives_the_same_answer_on_flawed_audio(calibrated, clips, name, flaws, is_same):
    if name == "calibrated":
        system, sides = calibrated, [voices.speech(1), voices.speech(1 if is_same else 30, 5)]
    else:
        system = sv.load(name)
        sides = [sv.Audio.read(clips / clip, end=5).samples for clip in ("a1.ogg", "a2.ogg" if is_same else "b.ogg")]
    first, second = (sv.Audio(FLAWS[flaw](side), RATE) for flaw, side in zip(flaws, sides, strict=True))
    try:
        answers = every_answer(system, first, second)
    except sv.NoSpeechError:
        with pytest.raises(sv.NoSpeechError):
            system.compare(first, second)
        return
    (code, llr), (tracked, highest) = answers["verify"], answers.pop("track")
    abstains = code not in ("same", "different", "inconclusive")
    assert abstains or not {"short", "clipped"}.intersection(flaws)
    assert (tracked == code and highest == llr == 0) if abstains else tracked in ("same", "different")
    for way, (own_code, own_llr) in answers.items():
        assert own_code in (code, None), way
        assert own_llr == pytest.approx(llr, abs=0.02), way


def test_the_channel_that_matched_is_the_one_that_is_judged(calibrated):
    own, other = voices.speech(1, 5), voices.speech(30)
    enrollment = [sv.Utterance("a", "a", voices.audio(1, seconds=8))]
    for channels, is_doubted in (([FLAWS["clipped"](other), own], False), ([other, FLAWS["clipped"](own)], True)):
        call = sv.Audio(np.column_stack(channels), RATE)
        result = calibrated.compare(enrollment[0].audio, call)
        with warnings.catch_warnings(action="ignore"):
            (llr,) = calibrated.score(enrollment, [sv.Utterance("b", "b", call)], llr=True).values
        assert (result.channel, result.reason_code == "clipped_recording") == (1, is_doubted)
        assert llr == pytest.approx(result.llr, abs=1e-3)


def test_different_is_said_only_when_the_evidence_favors_two_speakers(calibrated):
    person = calibrated.enroll(voices.audio(1, seconds=8))
    own, other = (calibrated.verify(person, voices.audio(each, 5), false_accept=1e-9) for each in (1, 30))
    assert (own.accepted, own.reason_code, own.llr > 0) == (None, "inconclusive", True)
    assert (other.accepted, other.reason_code, other.llr < 0) == (False, "different", True)


def test_one_short_voiceprint_does_not_keep_a_stranger_from_being_nobody(calibrated):
    people = {str(each): calibrated.enroll(voices.audio(each, seconds=8)) for each in range(6)}
    with_short = people | {"short": calibrated.enroll(voices.audio(7, seconds=1.2), force=True)}
    answers = [
        [calibrated.identify(known, voices.audio(each)).accepted for each in range(30, 40)]
        for known in (people, with_short)
    ]
    assert answers[1].count(False) >= answers[0].count(False) >= 8
    assert calibrated.identify(with_short, voices.audio(7, seconds=1.6), false_accept=0.3).accepted is None
    assert calibrated.identify({"short": with_short["short"]}, voices.audio(30)).accepted is None


def test_the_digest_names_the_exact_system(gmm_system, calibrated, tmp_path):
    calibrated.save(tmp_path / "copy.system")
    result = sv.load(tmp_path / "copy.system").compare(voices.audio(1), voices.audio(2))
    assert result.digest == calibrated.digest != gmm_system.digest
    assert calibrated.fingerprint == gmm_system.fingerprint
