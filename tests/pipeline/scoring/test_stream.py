import io
import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

import samevoice as sv
import voices

RATE = voices.RATE
SPEECH = (voices.speech(1, 5, seconds=14) * 32768).astype(np.int16)


@pytest.fixture(scope="module")
def person(calibrated):
    return calibrated.enroll(voices.audio(1, seconds=8))


def streamed(system, person, chunks, rate=RATE):
    stream = system.stream(person, rate)
    for chunk in chunks:
        stream.push(chunk)
    return stream.finish()


@settings(max_examples=8)
@given(cuts=st.lists(st.integers(0, len(SPEECH)), max_size=30))
def test_the_cuts_and_the_sample_type_do_not_matter(calibrated, person, cuts):
    expected = streamed(calibrated, person, [SPEECH / 32768])
    assert streamed(calibrated, person, np.split(SPEECH, sorted(cuts))) == expected


@pytest.mark.parametrize("rate", [16000, 44100])
@pytest.mark.parametrize("name", ["gmm_system", "ivector_system"])
def test_the_last_result_is_close_to_that_of_the_file(request, name, rate):
    system = request.getfixturevalue(name)
    person, samples = system.enroll(voices.audio(1, seconds=8)), soxr.resample(voices.speech(1, 5, 45), RATE, rate)
    result, expected = (
        streamed(system, person, np.array_split(samples, 50), rate),
        system.verify(person, sv.Audio(samples, rate)),
    )
    assert result.score == pytest.approx(expected.score, rel=0.05)
    assert result.speech_seconds == pytest.approx(expected.speech_seconds, rel=0.02)


def test_a_result_comes_with_the_first_second_of_speech(calibrated, person):
    stream = calibrated.stream(person, RATE, false_accept=0.3)  # This calibration's 168 strangers show no rare rate.
    assert stream.push(np.zeros(20 * RATE, np.int16)) is None
    results = [stream.push(chunk) for chunk in SPEECH.reshape(-1, 320)]
    first = next(result for result in results if result is not None)
    assert 1 <= first.speech_seconds <= 1.3
    assert (first.accepted, results[-1].accepted) == (None, True)


def test_memory_stays_bounded(calibrated, person):
    stream, held = calibrated.stream(person, RATE), []
    tracemalloc.start()
    for _ in range(40):
        stream.push(SPEECH)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(held[30:]) < 1.2 * max(held[12:22])


def test_misuse_is_named(calibrated, person):
    with pytest.raises(sv.SamevoiceError, match="8000 Hz"):
        calibrated.stream(person, 8000)
    stream = calibrated.stream(person, RATE)
    with pytest.raises(sv.SamevoiceError, match="2 channels"):
        stream.push(np.zeros((100, 2)))
    with pytest.raises(sv.SamevoiceError, match="NaN"):
        stream.push(np.full(100, np.nan))
    with pytest.raises(sv.NoSpeechError):
        stream.finish()
    with pytest.raises(sv.SamevoiceError, match="finished"):
        stream.push(SPEECH)


@pytest.mark.parametrize(("encoding", "subtype"), [("pcm", "PCM_16"), ("mulaw", "ULAW"), ("alaw", "ALAW")])
def test_bytes_cut_anywhere_give_the_result_of_their_samples(calibrated, person, encoding, subtype):
    soundfile.write(raw := io.BytesIO(), SPEECH, RATE, subtype, "LITTLE", "RAW")
    soundfile.write(file := io.BytesIO(), SPEECH, RATE, subtype, format="WAV")
    audio, stream = (
        sv.Audio.from_bytes(raw.getvalue(), RATE, encoding),
        calibrated.stream(person, RATE, encoding=encoding),
    )
    np.testing.assert_array_equal(audio.samples, sv.Audio.from_bytes(file.getvalue()).samples)
    for first in range(0, raw.tell(), 333):
        stream.push(raw.getbuffer()[first : first + 333])
    assert stream.finish() == streamed(calibrated, person, [audio.samples])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((b"\0" * 99, 8000, "pcm"), "half a sample"),
        ((b"\0" * 98, 8000, "opus"), "one of pcm, mulaw, alaw"),
        ((b"\0" * 98, 8000), "both the rate and the encoding"),
        ((b"RIFF" * 98, 8000, "mulaw"), "those of a file"),
        (("AAAA",), "base64"),
    ],
)
def test_bytes_that_would_be_misread_are_refused(arguments, message):
    with pytest.raises(sv.SamevoiceError, match=message):
        sv.Audio.from_bytes(*arguments)


@pytest.mark.parametrize("name", ["general-2", "calibrated"])
def test_a_window_notices_a_takeover_and_a_return(calibrated, clips, name):
    if name == "calibrated":
        system, options = calibrated, {"false_accept": 0.5}
        enrollment, own, other = (voices.speech(*each, 8) for each in ((1, 0), (1, 5), (30, 0)))
    else:
        system, options = sv.load(name), {}
        enrollment, own, other = (sv.Audio.read(clips / f"{clip}.ogg").samples for clip in ("a1", "a2", "b"))
    stream = system.stream(system.enroll(sv.Audio(enrollment, RATE)), RATE, window=5, **options)
    results = [stream.push(turn) for turn in (np.tile(own, 3), other, own)]
    assert [result.accepted for result in results[:2]] == [True, False]
    assert stream.finish().accepted is True
    assert all(4.7 < result.speech_seconds <= 5 for result in results)


def test_a_provisional_acceptance_needs_more_evidence_than_the_last(calibrated, person):
    def accepted(rate):
        stream = calibrated.stream(person, RATE, false_accept=rate)
        return bool(stream.push(SPEECH[: 4 * RATE])), bool(stream.finish())

    assert {accepted(rate) for rate in np.geomspace(1e-9, 0.5, 20)} == {(False, False), (False, True), (True, True)}


def test_results_come_less_often_as_speech_builds_up_but_not_as_silence_does(calibrated, person):
    def waits(samples, **options):
        stream = calibrated.stream(person, RATE, **options)
        results = [stream.push(chunk) for chunk in samples.reshape(-1, 160)]
        return np.diff([at for at in range(1, len(results)) if results[at] is not results[at - 1]]) / 100

    long = np.r_[np.zeros(10 * RATE, np.int16), np.tile(SPEECH, 3)]
    whole, windowed = waits(long), waits(long, window=5)
    assert (whole[0], whole.max(), windowed.max()) == (0.25, 2, 0.5)


def test_the_caller_may_reuse_its_array(calibrated, person):
    stream, chunk = calibrated.stream(person, RATE), np.empty(320, np.float32)
    for chunk[:] in SPEECH.reshape(-1, 320) / 32768:
        stream.push(chunk)
    assert stream.finish() == streamed(calibrated, person, [SPEECH])
