import io
import itertools

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.random import default_rng
from scipy import signal

from samevoice import augment
from samevoice.errors import SamevoiceError

RATE = 16000
HISS = default_rng(99).normal(0, 0.05, 8 * RATE).astype(np.float32)
HISS.flags.writeable = False

EFFECTS = {
    "line": augment.line,
    "electret": augment.handset,
    "carbon": lambda *arguments: augment.handset(*arguments, kind="carbon"),
    "telephone": lambda *arguments: augment.telephone(*arguments, handset="carbon"),
    "microphone": augment.microphone,
    "noise": augment.noise,
    "room": augment.room,
}


def tone(hz, seconds=2):
    return 0.1 * np.sin(2 * np.pi * hz * np.arange(seconds * RATE) / RATE)


def power_db(samples):
    return 10 * np.log10(np.mean(samples**2))


def band_db(samples, rate, hz, width=40):
    frequencies, density = signal.welch(samples, rate, nperseg=rate // 10)
    return 10 * np.log10(density[abs(frequencies - hz) <= width].mean())


def pitch(samples):
    return np.abs(np.fft.rfft(samples)).argmax() * RATE / len(samples)


@pytest.mark.parametrize("effect", EFFECTS.values(), ids=EFFECTS)
def test_the_seed_decides_the_result(effect):
    first, again, other = (effect(HISS[:RATE], RATE, default_rng(seed)) for seed in (1, 1, 2))
    assert first.dtype == np.float32
    assert np.array_equal(first, again)
    assert not np.allclose(first, other, atol=1e-3)


@pytest.mark.parametrize("effect", EFFECTS.values(), ids=EFFECTS)
def test_silence_stays_silent_and_scraps_stay_finite(effect):
    assert abs(effect(np.zeros(1000), RATE, default_rng(0))).max() <= 8 / 32768  # A-law has no zero
    assert np.isfinite(effect(HISS[:3], RATE, default_rng(0))).all()


@pytest.mark.parametrize("name", ["electret", "carbon", "microphone", "room"])
def test_length_and_level_are_kept(name):
    heard = EFFECTS[name](HISS, RATE, default_rng(0))
    assert len(heard) == len(HISS)
    assert power_db(heard) == pytest.approx(power_db(HISS), abs=0.1)


def test_a_line_has_the_band_and_level_asked_for():
    heard = augment.line(HISS, RATE, default_rng(0), low_hz=300, high_hz=3400, ripple_db=0, level_db=-26)
    assert len(heard) == len(HISS) // 2
    assert power_db(heard) == pytest.approx(-26, abs=0.1)
    middle = band_db(heard, 8000, 1500, width=500)
    assert [band_db(heard, 8000, hz) - middle for hz in (300, 3400)] == pytest.approx([-3, -3], abs=1)
    assert max(band_db(heard, 8000, hz) - middle for hz in (80, 3950)) < -20


@pytest.mark.parametrize(("law", "subtype"), [("mu", "ULAW"), ("a", "ALAW")])
def test_a_line_uses_exactly_the_levels_of_g711(law, subtype):
    codes = io.BytesIO(bytes(range(256)))
    levels, _ = soundfile.read(codes, format="RAW", subtype=subtype, samplerate=8000, channels=1)
    assert set(augment.line(HISS, RATE, default_rng(0), level_db=-8, law=law)) == set(levels)


def test_only_carbon_distorts():
    def harmonics_db(kind):
        heard = augment.handset(tone(700), RATE, default_rng(0), kind)
        return [band_db(heard, RATE, hz) - band_db(heard, RATE, 700) for hz in (1400, 2100)]

    assert max(harmonics_db("electret")) < -80
    second, third = harmonics_db("carbon")
    assert -30 < second < -10
    assert -50 < third < -10


def test_a_microphone_colors_by_the_depth_asked_for():
    impulse = signal.unit_impulse(2048, "mid")
    response = augment.microphone(impulse, RATE, default_rng(0), depth_db=4)
    _, gains = signal.freqz(response, worN=np.geomspace(700, 8700, 200) - 700, fs=RATE)
    assert np.std(20 * np.log10(abs(gains))) == pytest.approx(4, abs=0.2)


@pytest.mark.parametrize("source", [None, tone(50, seconds=1)], ids=["colored", "recorded"])
def test_the_noise_level_ignores_pauses(source):
    speech = np.pad(tone(440), 3 * RATE)
    added = augment.noise(speech, RATE, default_rng(0), snr_db=12, source=source) - speech
    assert power_db(tone(440)) - power_db(added) == pytest.approx(12, abs=0.1)
    assert source is None or pitch(added) == 50


def test_pink_noise_falls_by_three_decibels_an_octave():
    added = augment.noise(HISS, RATE, default_rng(0), slope_db=-3) - HISS
    assert band_db(added, RATE, 500) - band_db(added, RATE, 4000) == pytest.approx(9, abs=1)


@pytest.mark.parametrize("rt60", [0.3, 0.9])
def test_a_room_decays_in_the_time_asked_for(rt60):
    tail = augment.Room.draw(RATE, default_rng(0), rt60, direct_db=6).response[1:]
    assert 10 * np.log10(np.sum(tail**2)) == pytest.approx(-6, abs=0.01)
    lows = signal.sosfilt(signal.butter(6, 1500, fs=RATE, output="sos"), tail)
    remaining = np.cumsum(lows[::-1] ** 2)[::-1] / np.sum(lows**2)
    seconds_for_30_db = np.mean((remaining < 10**-0.5) & (remaining > 10**-3.5)) * len(tail) / RATE
    assert 2 * seconds_for_30_db == pytest.approx(rt60, rel=0.1)


def test_a_kept_room_is_the_one_that_its_seed_gives():
    kept = augment.Room.draw(RATE, default_rng(5))
    assert np.array_equal(kept(HISS), augment.room(HISS, RATE, default_rng(5)))
    assert kept(signal.unit_impulse(RATE, 100)).argmax() == 100


@pytest.mark.parametrize("factor", [0.5, 0.8, 1.25, 2])
def test_speed_moves_the_pitch_and_tempo_keeps_it(factor):
    played, spoken = augment.speed(tone(130), factor), augment.tempo(tone(130), RATE, factor)
    assert len(played) == len(spoken) == 2 * RATE / factor
    assert pitch(played) == pytest.approx(130 * factor, abs=1)
    assert pitch(spoken) == pytest.approx(130, abs=1)
    # Frames that met out of phase would dent the envelope.
    assert abs(signal.hilbert(spoken))[2000:-2000] == pytest.approx(0.1, abs=0.005)


def test_tempo_moves_events_in_proportion():
    spoken = augment.tempo(np.pad(tone(200, seconds=1), RATE), RATE, 0.8)
    assert np.flatnonzero(abs(spoken) > 0.05)[[0, -1]] / RATE == pytest.approx([1.25, 2.5], abs=0.02)


def test_a_factor_of_one_changes_nothing():
    np.testing.assert_allclose(augment.tempo(HISS, RATE, 1), HISS, atol=1e-6)
    np.testing.assert_array_equal(augment.speed(HISS, 1), HISS)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.integers(1, 3000), st.floats(0.1, 10))
def test_tempo_gives_the_right_length_and_no_new_peaks(length, factor):
    spoken = augment.tempo(HISS[:length], RATE, factor)
    assert len(spoken) == max(round(length / factor), 1)
    assert abs(spoken).max() <= abs(HISS[:length]).max() + 1e-6


@pytest.mark.parametrize("shares", [(0.1, 0.9), (0.5, 0.5), (1, 2, 3)])
def test_a_call_gives_each_voice_its_share_and_says_when(shares):
    voices = [np.full(60 * 8000, index + 1) for index in range(len(shares))]
    call = augment.call(voices, 8000, default_rng(0), shares=shares)
    assert call.samples.shape == (60 * 8000,)
    assert len(call.turns) >= 12
    assert all(a.end == b.start and a.voice != b.voice for a, b in itertools.pairwise(call.turns))
    seconds = np.zeros(len(shares))
    for start, end, voice in call.turns:
        assert (call.samples[round(start * 8000) + 40 : round(end * 8000) - 40] == voice + 1).all()
        seconds[voice] += end - start
    assert seconds / 60 == pytest.approx(np.divide(shares, sum(shares)))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda rng: augment.line(np.zeros((100, 2)), RATE, rng), r"not \(100, 2\)"),
        (lambda rng: augment.line(HISS, 16, rng), "sample rate .* not 16"),
        (lambda rng: augment.line(HISS, RATE, rng, law="b"), "not 'b'"),
        (lambda rng: augment.handset(HISS, RATE, rng, "tin"), "not 'tin'"),
        (lambda rng: augment.room([], RATE, rng), "at least one sample"),
        (lambda rng: augment.room(HISS, RATE, rng, rt60=0), "rt60 .* not 0"),
        (lambda rng: augment.noise([0, np.nan], RATE, rng), r"nan at \[1\]"),
        (lambda rng: augment.noise(HISS, RATE, rng, source=np.zeros(9)), "silent"),
        (lambda rng: augment.speed(HISS, np.nan), "factor .* not nan"),
        (lambda rng: augment.call([HISS], RATE, rng), "2 voices, not 1"),
        (lambda rng: augment.call([HISS, HISS], RATE, rng), "voice 0 lasts 8 s, .* 30 s"),
        (lambda rng: augment.call([HISS, HISS], RATE, rng, shares=[0, 1]), "positive"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises(SamevoiceError, match=message):
        mistake(default_rng(0))
