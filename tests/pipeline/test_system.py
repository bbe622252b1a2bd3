import io
import multiprocessing
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
import soxr

import samevoice as sv
import voices

RATE = voices.RATE


@pytest.fixture(scope="module")
def person(calibrated):
    return calibrated.enroll(voices.audio(1, seconds=8))


def stereo(left, right):
    return sv.Audio(np.column_stack([left, right]), RATE)


def test_the_enrolled_person_is_accepted_and_a_stranger_is_not(calibrated, person):
    own, other = (calibrated.verify(person, voices.audio(each, 5), false_accept=0.05) for each in (1, 30))
    assert (own.accepted, other.accepted) == (True, False)
    assert (bool(own), bool(other)) == (True, False)
    assert own.llr > 0 > other.llr
    assert 3 < own.speech_seconds <= 4


def test_without_a_calibration_there_is_a_score_and_no_decision(gmm_system, person):
    result = gmm_system.verify(person, voices.audio(1, 5))
    assert (result.accepted, result.llr, bool(result)) == (None, None, False)
    assert "no calibration" in result.reason
    assert gmm_system.verify(person, voices.audio(1, 5), threshold=result.score).accepted is True
    assert gmm_system.verify(person, voices.audio(1, 5), threshold=result.score + 0.01).accepted is False


def test_a_calibration_holds_only_for_its_own_options(calibrated, person):
    assert calibrated.verify(person, voices.audio(1, 5), norm="z").accepted is None


def test_a_prior_and_costs_decide_by_the_ratio(calibrated, person):
    test = voices.audio(1, 5)
    even = 1 / (1 + np.exp(calibrated.verify(person, test).llr))
    assert calibrated.verify(person, test, prior=1.1 * even).accepted is True
    assert calibrated.verify(person, test, prior=0.9 * even).reason_code == "inconclusive"
    assert calibrated.verify(person, voices.audio(30), prior=0.5).accepted is False
    assert calibrated.verify(person, test, prior=0.9 * even, miss_cost=2).accepted is True


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"false_accept": 1}, "0.01 is 1%"),
        ({"false_accept": float("nan")}, "false-accept rate"),
        ({"false_accept": 0.1, "threshold": 1}, "only one of"),
        ({"miss_cost": 2}, "need a prior"),
        ({"prior": 1.5}, "prior"),
        ({"norm": "q"}, "norm must be"),
        ({"norm": "h"}, "handset labels"),
        ({"transform": "slow"}, "no transform 'slow'"),
        ({"backend": "plda"}, "no back end"),
    ],
)
def test_bad_options_are_refused(calibrated, person, options, message):
    with pytest.raises(sv.SamevoiceError, match=message):
        calibrated.verify(person, voices.audio(1), **options)


def test_a_misspelt_option_is_not_ignored(calibrated, person):
    with pytest.raises(TypeError, match="false_accepts"):
        calibrated.verify(person, voices.audio(1), false_accepts=0.001)


def test_too_little_speech_on_either_side_is_never_accepted(calibrated):
    long, short = voices.audio(1, seconds=8), voices.audio(1, seconds=1.2)
    for result in (calibrated.compare(long, short), calibrated.compare(short, long, threshold=-100)):
        assert (result.accepted, result.llr) == (None, 0)
        assert "only" in result.reason


def test_silence_is_an_error_that_names_the_file(calibrated, person, tmp_path):
    soundfile.write(tmp_path / "quiet.wav", np.zeros(RATE), RATE)
    with pytest.raises(sv.NoSpeechError, match=r"quiet\.wav"):
        calibrated.verify(person, tmp_path / "quiet.wav")


def test_lossless_forms_of_a_clip_give_one_score(calibrated, person, tmp_path):
    samples = (voices.speech(1, 5) * 32768).astype(np.int16)
    sources = [sv.Audio(samples, RATE), sv.Audio(samples / 32768, RATE)]
    for name in ("é ü.WAV", "a.flac", "a.aiff"):
        soundfile.write(tmp_path / name, samples, RATE)
        sources += [tmp_path / name, io.BytesIO((tmp_path / name).read_bytes())]
    assert len({calibrated.verify(person, source).score for source in sources}) == 1


@pytest.mark.parametrize("rate", [44100, 48000])
def test_higher_rates_are_resampled(calibrated, person, rate):
    expected = calibrated.verify(person, voices.audio(1, 5)).score
    resampled = sv.Audio(soxr.resample(voices.speech(1, 5), RATE, rate), rate)
    assert calibrated.verify(person, resampled).score == pytest.approx(expected, rel=0.05)


def test_a_wideband_system_refuses_telephone_speech(calibrated, person):
    narrow = soxr.resample(voices.speech(1, 5), RATE, 8000)
    with pytest.raises(sv.SamevoiceError, match=r"8000 Hz.*16000 Hz.*general-2"):
        calibrated.verify(person, sv.Audio(narrow, 8000))
    assert calibrated.verify(person, sv.Audio(soxr.resample(narrow, 8000, RATE), RATE)).accepted is None


@pytest.mark.parametrize(("share", "is_doubted"), [(0.002, False), (0.05, True)])
def test_clipped_speech_is_not_decided_on(calibrated, person, share, is_doubted):
    samples = voices.speech(1, 5)
    samples = samples.clip(*np.quantile(abs(samples), 1 - share) * np.array([-1, 1]))
    stream = calibrated.stream(person, RATE)
    stream.push(samples)
    for result in (calibrated.verify(person, sv.Audio(samples + 0.1, RATE)), stream.finish()):
        assert (result.reason_code == "clipped_recording", result.llr == 0) == (is_doubted, is_doubted)


def test_stereo_with_one_sound_is_mono(calibrated, person):
    sound = voices.speech(1, 5)
    expected = calibrated.verify(person, sv.Audio(sound, RATE))
    for audio in (stereo(sound, sound), stereo(0 * sound, sound)):
        assert calibrated.verify(person, audio) == expected
        assert calibrated.enroll(audio).speech_seconds == pytest.approx(expected.speech_seconds)


def test_stereo_with_two_people_is_scored_channel_by_channel(calibrated, person):
    call = stereo(voices.speech(30), voices.speech(1, 5))
    result = calibrated.verify(person, call)
    assert (result.channel, result.score) == (1, calibrated.verify(person, voices.audio(1, 5)).score)
    assert calibrated.track(person, call).channel == 1
    with pytest.raises(sv.SamevoiceError, match="choose the speaker's channel"):
        calibrated.enroll(call)


def test_the_bimodal_fit_finds_a_target_who_speaks_little(calibrated, person):
    others = [voices.speech(30, take) for take in range(4)]
    call = sv.Audio(np.concatenate([*others[:2], voices.speech(1, 5), *others[2:]]), RATE)
    without = sv.Audio(np.concatenate(others), RATE)

    def lead(**options):
        return calibrated.verify(person, call, **options).score - calibrated.verify(person, without, **options).score

    assert lead(two_speaker=True) > 1.5 * lead() > 0


def test_tracking_finds_the_turns_among_three_people(calibrated, person, tmp_path):
    speakers = [30, 1, 33, 1, 30]
    call = sv.Audio(np.concatenate([voices.speech(each, take, 5) for take, each in enumerate(speakers, 5)]), RATE)
    track = calibrated.track(person, call)
    assert sv.metrics.eer(track.scores, np.array(speakers)[(track.times // 5).astype(int)] == 1) < 0.1
    found = calibrated.track(person, call, threshold=float(np.quantile(track.scores, 0.6)))
    np.testing.assert_allclose(found.segments, [(5, 10), (15, 20)], atol=0.8)
    found.save_rttm(tmp_path / "turns.rttm", "two words")
    rows = [line.split() for line in (tmp_path / "turns.rttm").read_text().splitlines()]
    assert [(len(row), row[7]) for row in rows] == [(10, "two_words")] * 2
    assert float(rows[1][3]) + float(rows[1][4]) == pytest.approx(found.segments[1].end, abs=0.02)


def test_identification_names_the_speaker_or_nobody(calibrated, tmp_path):
    for speaker in range(4):
        calibrated.enroll(voices.audio(speaker, seconds=8)).save(tmp_path / f"s{speaker}.voiceprint")
    found = calibrated.identify(tmp_path, voices.audio(1, 5), false_accept=0.1)
    assert (found.name, len(found)) == ("s1", 4)
    assert [each.result.score for each in found] == sorted((each.result.score for each in found), reverse=True)
    nobody = calibrated.identify(tmp_path, voices.audio(30))
    assert (nobody.name, nobody.accepted, bool(nobody)) == (None, False, False)


def test_one_candidate_is_ruled_out_only_where_verify_says_different(calibrated, person):
    answers = set()
    for scale in np.linspace(0.8, 1, 21):
        test = voices.audio(1, 5, scale=scale)
        answers.add(answer := calibrated.verify(person, test, false_accept=1e-4).accepted)
        assert calibrated.identify({"own": person}, test, false_accept=1e-4).accepted is answer
    assert {None, False} <= answers


def test_a_file_is_no_folder_of_voiceprints(calibrated, clips):
    with pytest.raises(sv.SamevoiceError, match="open a gallery with"):
        calibrated.identify(clips / "a1.ogg", voices.audio(1))


def test_tracking_says_so_if_it_finds_nobody(calibrated, person):
    found = calibrated.track(person, voices.audio(30, seconds=8), threshold=1e6)
    assert (found.segments, found.reason_code) == ([], "different")
    assert found.reason.startswith("no moment is over")


def test_more_candidates_need_stronger_evidence(calibrated, person, monkeypatch):
    monkeypatch.setattr("samevoice.pipeline.scoring.identify.MOST_VOICEPRINTS", 4)
    test = voices.audio(1, 5)
    rate = next(rate for rate in np.geomspace(1e-9, 0.5, 50) if calibrated.verify(person, test, false_accept=rate))
    crowd = dict.fromkeys(map(str, range(9)), calibrated.enroll(voices.audio(30))) | {"own": person}
    assert calibrated.identify({"own": person}, test, false_accept=rate).name == "own"
    assert calibrated.identify(crowd, test, false_accept=rate).name is None
    assert calibrated.identify(crowd, test, false_accept=10.01 * rate).name == "own"


def test_one_system_serves_eight_threads(calibrated, person):
    tests = [voices.audio(speaker) for speaker in range(16)]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda test: calibrated.verify(person, test), tests))
    assert found == [calibrated.verify(person, test) for test in tests]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_child_scores_after_threaded_training_and_a_fork(calibrated, data):
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(calibrated.score(data / "enroll", data / "test").values))
    with warnings.catch_warnings(action="ignore"):
        child.start()
        np.testing.assert_array_equal(results.get(timeout=60), calibrated.score(data / "enroll", data / "test").values)
    child.join()


def test_a_tracks_threshold_parts_the_moments_that_it_marks(clips):
    track = sv.track(sv.enroll(clips / "a1.ogg"), clips / "call.ogg", false_accept=0.05)
    marked = np.any([(start <= track.times) & (track.times < end) for start, end in track.segments], axis=0)
    assert 0 < marked.mean() < 1
    assert np.mean(marked == (track.scores >= track.threshold)) > 0.9
