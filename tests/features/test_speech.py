import numpy as np
import pytest
import soxr
from scipy.signal import lfilter

import samevoice as sv
import voices
from samevoice.features import FrontEnd, SpeechExtractor, extract_speech, speech

RATE = voices.RATE
TIME = np.arange(8 * RATE) / RATE
HISS = np.random.default_rng(0).normal(size=len(TIME))
LONG = voices.speech(0, seconds=25)
FRONT_ENDS = {
    "telephone": sv.Recipe.load("telephone-gmm").front_end,
    "wideband": sv.Recipe.load("wideband-gmm").front_end,
}


def tone(*frequencies):
    return sum(0.1 * np.sin(2 * np.pi * hertz * TIME) for hertz in frequencies)


def pieces(samples, front_end):
    samples = soxr.resample(np.asarray(samples, np.float32), RATE, front_end.sample_rate)
    return list(extract_speech(front_end, np.array_split(samples, 7)))


def keypad():
    rng = np.random.default_rng(0)
    keys = [tone(rng.choice([697, 770, 852, 941]), rng.choice([1209, 1336, 1477]))[:4000] for _ in range(32)]
    return np.concatenate(keys) * (TIME % 0.25 < 0.15)


NOT_SPEECH = {
    "empty": np.empty(0),
    "zeros": 0 * TIME,
    "offset": 0 * TIME + 0.3,
    "hiss": 0.1 * HISS,
    "faint hiss": np.round(HISS) / 32768,
    "rumble": 0.003 * lfilter([1], [1, -0.995], HISS),
    "gusts": 0.05 * HISS * (1.1 + np.sin(2 * np.pi * 3 * TIME)),
    "hum": tone(50, 100, 150, 250) + 1e-3 * HISS,
    "dial tone": tone(350, 440),
    "busy tone": tone(480, 620) * (TIME % 1 < 0.5) + 1e-4 * HISS,
    "keypad": keypad() + 1e-4 * HISS,
    "sweep": 0.1 * np.sin(2 * np.pi * (200 + 200 * TIME) * TIME),
    "clicks": (np.arange(len(TIME)) % 8000 == 0) + 1e-4 * HISS,
    "under a frame": voices.speech(0)[2000:2100],
    "a tenth of a second": voices.speech(0)[800:2400],
}


@pytest.mark.parametrize("band", FRONT_ENDS)
@pytest.mark.parametrize("sound", NOT_SPEECH)
def test_other_sounds_are_not_speech(sound, band):
    assert pieces(NOT_SPEECH[sound], FRONT_ENDS[band]) == []


@pytest.mark.parametrize("band", FRONT_ENDS)
@pytest.mark.parametrize("change", ["quieter", "offset", "zeros around", "hiss around"])
def test_level_and_padding_leave_the_speech_as_it_is(clips, band, change):
    clean = sv.Audio.read(clips / "a1.ogg").samples.ravel()
    padding = np.tile(HISS, 8)[: 60 * RATE] * (1e-4 if change == "hiss around" else 0)
    changed = {"quieter": clean * 10**-1.5, "offset": clean + 0.2}.get(change, np.r_[padding, clean, padding])
    (expected,), (found,) = pieces(clean, FRONT_ENDS[band]), pieces(changed, FRONT_ENDS[band])
    positions = found.positions - 6000 * ("around" in change)
    common, left, right = np.intersect1d(expected.positions, positions, return_indices=True)
    assert len(common) > 0.97 * max(len(positions), len(expected.positions))
    assert np.median(abs(expected.frames[left] - found.frames[right])) < 0.03 * expected.frames.std()


@pytest.mark.parametrize("compensation", ["none", "sliding", "rasta", "fir", "warp"])
@pytest.mark.parametrize("seed", range(3))
def test_settled_features_are_those_of_the_whole_recording(compensation, seed, monkeypatch):
    # With a fixed threshold, only the compensation is left to differ.
    monkeypatch.setattr(sv.features.vad, "speech_threshold", lambda energy: 14.0)
    front_end = FrontEnd(compensation=compensation, window=300, fir_taps=(-0.5, 1, -0.5), rasta_pole=0.94)
    extractor, settled = SpeechExtractor(front_end), []
    for block in np.split(LONG, np.sort(np.random.default_rng(seed).integers(len(LONG), size=6))):
        extractor.push(block)
        settled.append(extractor.settle().frames)
    (whole,) = extract_speech(front_end, [LONG])
    assert sum(map(len, settled)) > len(whole.frames) / 2
    np.testing.assert_allclose(np.concatenate([*settled, extractor.unsettled().frames]), whole.frames, atol=2e-4)


def test_a_long_recording_comes_in_pieces_that_miss_nothing(monkeypatch):
    (whole,) = pieces(LONG, FrontEnd(compensation="sliding", window=100))
    monkeypatch.setattr(speech, "PIECE_FRAMES", 700)
    found = pieces(LONG, FrontEnd(compensation="sliding", window=100))
    positions = np.concatenate([piece.positions for piece in found])
    assert len(found) > 2
    assert (np.diff(positions) > 0).all()
    assert len(np.setxor1d(positions, whole.positions)) < 0.02 * len(positions)
