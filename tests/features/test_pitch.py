import numpy as np
import pytest

from samevoice.features import FrontEnd, Mfcc, pitch

FRONT_END = FrontEnd(sample_rate=8000, frame_ms=30, num_filters=20, high_hz=3800, num_ceps=12, pitch=True)


@pytest.mark.parametrize("hertz", [100, 140, 220, 330])
def test_pitch_is_found_without_its_fundamental(hertz):
    samples = 0.01 * np.cos(2 * np.pi * np.outer(np.arange(4000) / 8000, hertz * np.arange(2, 11))).sum(axis=1)
    found, clarity = FRONT_END.analyze(samples.astype(np.float32))[0][:, 12:].T
    assert np.median(150 * np.exp(found)) == pytest.approx(hertz, rel=0.03)
    noise = np.random.default_rng(0).standard_normal(4000, np.float32) / 10
    assert np.median(clarity) > np.median(FRONT_END.analyze(noise)[0][:, -1])


@pytest.mark.parametrize("length", [0, 239, 240, 1000])
def test_silence_and_scraps_give_finite_frames(length):
    columns, log_energy = FRONT_END.analyze(np.zeros(length, np.float32))
    assert columns.shape == (len(log_energy), 14)
    assert np.isfinite(columns).all()


@pytest.mark.parametrize(("rate", "frame_ms"), [(8000, 30), (16000, 25), (11025, 25)])
def test_pitch_matches_its_twin(instruction_set, rate, frame_ms):
    framing = Mfcc(sample_rate=rate, frame_ms=frame_ms)
    samples, size = np.random.default_rng(rate).normal(0.2, 0.1, rate).astype(np.float32), framing.frame_samples
    frames = np.lib.stride_tricks.sliding_window_view(samples.astype(float), size)[:: framing.shift_samples]
    waves = np.exp(2j * np.pi / rate * np.outer(np.arange(size), np.arange(62.5, 1500, 31.25)))
    levels = np.sqrt(abs((frames - frames.mean(axis=1, keepdims=True)) * np.hanning(size + 2)[1:-1] @ waves))
    fits = levels @ pitch._combs() / levels.mean(axis=1, keepdims=True)
    values, clarity = pitch.pitch(samples, framing).T
    chosen = abs(150 * np.exp(values)[:, None] - np.geomspace(65, 400, 96)).argmin(axis=1)
    # Near ties may swap, so compare what the chosen pitch is worth.
    np.testing.assert_allclose([clarity, fits[np.arange(len(fits)), chosen]], [fits.max(axis=1)] * 2, atol=1e-4)
