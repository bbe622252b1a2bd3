import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

import twins
import voices
from samevoice import Audio, AudioFile, SamevoiceError, _core
from samevoice.features import FrontEnd, SpeechExtractor, extract_speech, vad

SEEDS = st.integers(0, 10_000)


def energies(seed, count):
    """Stretches of digital silence, noise and speech."""
    rng = np.random.default_rng(seed)
    levels = np.repeat(rng.choice([-16, 8, 18], count), rng.integers(1, 200, count))[:count]
    return np.where(levels < 0, levels, levels + 2 * rng.normal(size=count)).astype(np.float32)


@settings(max_examples=100)
@given(SEEDS, st.integers(0, 1500))
def test_the_threshold_matches_its_twin_and_moves_with_the_gain(seed, count):
    levels = energies(seed, count)
    threshold = vad.speech_threshold(levels)
    assert threshold == pytest.approx(twins.speech_threshold(levels), abs=1e-4)
    assert vad.speech_threshold(np.where(levels > -15, levels + 4, levels)) == pytest.approx(threshold + 4, abs=1e-4)


@given(SEEDS, st.integers(0, 1500))
def test_pauses_match_their_twin(seed, count):
    speech, positions = energies(seed, count) > 13, np.random.default_rng(seed).geometric(0.7, count).cumsum()
    np.testing.assert_array_equal(vad.with_pauses(speech, positions), twins.with_pauses(speech, positions))


def test_the_test_for_speech_matches_its_twin():
    rng, answers = np.random.default_rng(0), []
    for _ in range(300):
        frames = (rng.normal(size=(rng.integers(200), rng.integers(2, 13))) * rng.uniform(0.5, 3)).astype(np.float32)
        answers.append(vad.varies_like_speech(frames, frames[:, 0], 20))
        assert answers[-1] == twins.varies_like_speech(frames, frames[:, 0], 20)
    assert 0.1 < np.mean(answers) < 0.9


def test_values_that_cannot_be_ranked_are_refused():
    with pytest.raises(SamevoiceError, match="NaN"):
        vad.speech_threshold(np.array([1, np.nan, 2], np.float32))
    with pytest.raises(SamevoiceError, match="NaN"):
        vad.varies_like_speech(np.full((30, 7), np.nan, np.float32), np.ones(30, np.float32), 20)


def found(samples, rate=16000, kind="trained"):
    """The frames that are taken as speech."""
    front_end = FrontEnd(sample_rate=rate, high_hz=3800, vad=kind)
    return np.concatenate([[], *(piece.positions for piece in extract_speech(front_end, [np.float32(samples)]))])


@given(SEEDS, st.integers(0, 400))
def test_the_detectors_input_matches_its_twin(seed, count):
    bands = energies(seed, count)[:, None] + np.random.default_rng(seed).normal(size=(count, 5)).astype(np.float32)
    np.testing.assert_allclose(_core.relate_to_level(bands), twins.relate_to_level(bands), atol=1e-5)


@settings(max_examples=10)
@given(SEEDS)
def test_the_detector_gives_the_same_however_the_audio_is_cut(clips, seed):
    samples, extractor = Audio.read(clips / "a1.ogg").samples, SpeechExtractor(FrontEnd(vad="trained"))
    for block in np.split(samples, np.sort(np.random.default_rng(seed).integers(len(samples), size=30))):
        extractor.push(block)
    np.testing.assert_array_equal(extractor.unsettled().positions, found(samples))


@pytest.mark.parametrize("kind", ["trained", "both"])
@pytest.mark.parametrize("rate", [8000, 16000])
@pytest.mark.parametrize("sound", ["beep", "ringing", "keypad", "chords", "clicks"])
def test_other_sounds_are_dropped_and_the_speech_after_them_is_kept(clips, sound, rate, kind):
    speech = soxr.resample(Audio.read(clips / "a2.ogg").samples, 16000, rate)
    other = soxr.resample(voices.other_sound(sound), 16000, rate) * speech.std()
    assert len(found(other, rate, kind)) == 0
    frames = found(np.concatenate([other, np.zeros(rate // 4), speech]), rate, kind)
    assert frames.min() > 100 * len(other) / rate
    assert len(frames) == pytest.approx(len(found(speech, rate, kind)), rel=0.03)


def test_single_words_of_unheard_speakers_are_found(shared):
    paths = sorted((shared / "speech/SpeechCommands/test").glob("*/*.opus"))[::5]
    words = [np.concatenate(list(AudioFile(path).blocks(16000))) for path in paths]
    # Some of the corpus's files hold nothing but a noise floor.
    assert np.mean([len(found(word)) >= 10 for word in words if abs(word).max() > 0.03]) > 0.95
