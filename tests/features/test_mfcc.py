import kaldi_native_fbank
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import twins
from samevoice.errors import SamevoiceError
from samevoice.features import Mfcc

SETTINGS = [
    Mfcc(),
    Mfcc(sample_rate=8000, frame_ms=32, num_filters=20, low_hz=300, high_hz=3200, taper="hamming"),
    Mfcc(num_filters=40, num_ceps=33, lifter=0, use_energy=False, taper="hann", preemphasis=0),
    Mfcc(sample_rate=44100, frame_ms=23, shift_ms=7, num_ceps=17),
    Mfcc(sample_rate=1000, frame_ms=7, shift_ms=1, num_filters=1, num_ceps=1, use_energy=False),
]


def voice(count, seed=0):
    """Harmonics in noise, with an offset and a level that changes."""
    times = np.arange(count)
    tones = sum(np.sin(0.07 * harmonic * times) / harmonic for harmonic in range(1, 9))
    hiss = np.random.default_rng(seed).normal(size=count)
    return (0.01 + (0.1 * tones + 0.02 * hiss) * (1.1 + np.sin(times / 900))).astype(np.float32)


@pytest.mark.parametrize("mfcc", SETTINGS)
@pytest.mark.parametrize("frames", [1, 16, 37])
def test_matches_twin(instruction_set, mfcc, frames):
    samples = voice(mfcc.frame_samples + (frames - 1) * mfcc.shift_samples)
    expected, expected_energy = twins.mfcc(mfcc, samples)
    if mfcc.use_energy:
        expected[:, 0] = expected_energy
    cepstra, energy = mfcc.with_energy(samples)
    assert cepstra.dtype == np.float32
    assert_allclose(cepstra, expected, atol=2e-3)
    assert_allclose(energy, expected_energy, atol=1e-4)


@pytest.mark.parametrize("mfcc", SETTINGS[:4])
def test_matches_kaldi(instruction_set, mfcc):
    options = kaldi_native_fbank.MfccOptions()
    framing, bank = options.frame_opts, options.mel_opts
    framing.dither, framing.samp_freq, framing.preemph_coeff = 0, mfcc.sample_rate, mfcc.preemphasis
    framing.frame_length_ms, framing.frame_shift_ms = mfcc.frame_ms, mfcc.shift_ms
    framing.window_type = "hanning" if mfcc.taper == "hann" else mfcc.taper
    bank.num_bins, bank.low_freq, bank.high_freq = mfcc.num_filters, mfcc.low_hz, mfcc.high_hz or 0
    options.num_ceps, options.cepstral_lifter, options.use_energy = (mfcc.num_ceps, mfcc.lifter, mfcc.use_energy)
    samples = np.concatenate([voice(9001), np.zeros(3000, np.float32)])
    kaldi = kaldi_native_fbank.OnlineMfcc(options)
    kaldi.accept_waveform(mfcc.sample_rate, (32768 * samples).tolist())
    kaldi.input_finished()
    assert_allclose(mfcc(samples), [kaldi.get_frame(t) for t in range(kaldi.num_frames_ready)], atol=5e-3)


def test_int16_and_floats_give_the_same_features():
    integers = (voice(4000) * 32768).astype(np.int16)
    assert_array_equal(Mfcc()(integers), Mfcc()(integers / 32768))


@given(st.integers(0, 4000), st.integers(0, 20))
def test_a_frame_depends_only_on_its_own_samples(count, skipped):
    mfcc, samples = Mfcc(), voice(count)
    cepstra = mfcc(samples)
    assert cepstra.shape == (max(0, (count - 400) // 160 + 1), 13)
    assert_array_equal(mfcc(samples[160 * skipped :]), cepstra[skipped:])


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e30])
def test_bad_samples_are_located(instruction_set, value):
    samples = voice(8000)
    samples[5000] = value
    with pytest.raises(SamevoiceError, match="near sample 4640"):
        Mfcc()(samples)


@pytest.mark.parametrize(
    ("samples", "message"),
    [(np.zeros((800, 2)), r"\(800, 2\)"), (np.zeros(800, np.int32), "int32"), ("a.wav", "real numbers")],
)
def test_refuses_what_is_not_mono_audio(samples, message):
    with pytest.raises(SamevoiceError, match=message):
        Mfcc()(samples)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"sample_rate": 0}, "sample_rate.* not 0"),
        ({"frame_ms": np.nan}, "frame_ms.* not nan"),
        ({"shift_ms": 30}, "shift_ms.* not 30"),
        ({"num_ceps": 24}, "num_ceps.* 23, not 24"),
        ({"num_ceps": 12.5}, "whole number, not 12.5"),
        ({"num_filters": 400}, "400 filters are too narrow"),
        ({"high_hz": 9000}, "8000, not 9000"),
        ({"taper": "square"}, "'square'"),
    ],
)
def test_refuses_bad_settings(setting, message):
    with pytest.raises(SamevoiceError, match=message):
        Mfcc(**setting)
