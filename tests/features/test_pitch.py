import numpy as np
import pytest

from samevoice.features import FrontEnd

FRONT_END = FrontEnd(sample_rate=8000, frame_ms=30, num_filters=20, high_hz=3800, num_ceps=12, pitch=True)


@pytest.mark.parametrize("hertz", [100, 140, 220, 330])
def test_pitch_is_found_without_its_fundamental(hertz):
    samples = 0.01 * np.cos(2 * np.pi * np.outer(np.arange(4000) / 8000, hertz * np.arange(2, 11))).sum(axis=1)
    pitch, clarity = FRONT_END.analyze(samples.astype(np.float32))[0][:, 12:].T
    assert np.median(150 * np.exp(pitch)) == pytest.approx(hertz, rel=0.03)
    noise = np.random.default_rng(0).standard_normal(4000, np.float32) / 10
    assert np.median(clarity) > np.median(FRONT_END.analyze(noise)[0][:, -1])


@pytest.mark.parametrize("length", [0, 239, 240, 1000])
def test_silence_and_scraps_give_finite_frames(length):
    columns, log_energy = FRONT_END.analyze(np.zeros(length, np.float32))
    assert columns.shape == (len(log_energy), 14)
    assert np.isfinite(columns).all()
