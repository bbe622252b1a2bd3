import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import twins
from samevoice import SamevoiceError
from samevoice.features import vad
from samevoice.features.quality import BandMeter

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
    assert vad.speech_threshold(np.where(levels > -15, levels + 4, levels)) == pytest.approx(
        threshold + 4, abs=1e-4
    )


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


@pytest.mark.parametrize("count", [0, 511, 512, 20_000])
def test_the_band_meters_details_match_their_twin(instruction_set, count):
    samples, meter = np.random.default_rng(0).uniform(-0.1, 0.1, count).astype(np.float32), BandMeter(16000)
    meter.push(samples)
    np.testing.assert_allclose(meter._measures[:, 2:5], twins.band_details(samples), atol=1e-3)
