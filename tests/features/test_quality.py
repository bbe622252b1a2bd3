import numpy as np
import pytest
import soxr

import samevoice as sv
import twins
import voices
from samevoice import _core
from samevoice.features import FrontEnd, extract_speech
from samevoice.features.quality import BandMeter, quality_of

RATE = voices.RATE
HISS = np.random.default_rng(0).normal(size=8 * RATE)


def is_narrow(samples):
    meter = BandMeter(RATE)
    meter.push(np.asarray(samples, np.float32))
    return meter.is_narrow


@pytest.mark.parametrize("name", ["a1.ogg", "b.ogg"])
@pytest.mark.parametrize("hiss", [0, 1e-4, 3e-3])
def test_telephone_speech_is_known_at_a_higher_rate(clips, name, hiss):
    wide = sv.Audio.read(clips / name).samples.ravel()[: len(HISS)]
    narrow = soxr.resample(sv.augment.telephone(wide, RATE, np.random.default_rng(0)), 8000, RATE)
    assert not is_narrow(wide + hiss * HISS)
    assert is_narrow(narrow + hiss * HISS)


@pytest.mark.parametrize("name", ["a1.ogg", "b.ogg"])
@pytest.mark.parametrize("rate", [11025, 12000])
def test_speech_that_once_had_a_lower_rate_is_known(clips, name, rate):
    cut = soxr.resample(soxr.resample(sv.Audio.read(clips / name).samples, RATE, rate), rate, RATE)
    assert is_narrow(cut)
    assert is_narrow(np.round(cut * 32768) / 32768)


@pytest.mark.parametrize("name", ["a1.ogg", "b.ogg"])
def test_telephone_speech_is_known_after_crude_resampling(clips, name):
    call = soxr.resample(sv.Audio.read(clips / name).samples.ravel(), RATE, 8000)
    assert is_narrow(np.repeat(call, 2))
    assert is_narrow(np.interp(np.arange(2 * len(call)) / 2, np.arange(len(call)), call))


@pytest.mark.parametrize("count", [0, 511, 512, 20_000])
def test_the_band_meters_details_match_their_twin(instruction_set, count):
    samples, meter = np.random.default_rng(0).uniform(-0.1, 0.1, count).astype(np.float32), BandMeter(16000)
    meter.push(samples)
    np.testing.assert_allclose(meter._measures[:, 2:5], twins.band_details(samples), atol=1e-3)


@pytest.mark.parametrize("shift", [80, 160, 441])
def test_the_clipped_share_matches_its_twin(instruction_set, shift):
    samples = voices.speech(0).clip(-0.2, 0.1)
    peaks = _core.measure_peaks(samples, shift, len(samples) // shift)
    assert 0 < _core.clipped_share(peaks) == pytest.approx(twins.clipped_share(samples, shift), rel=1e-4)


def is_clipped(samples):
    front_end = FrontEnd(vad="trained")
    (speech,) = extract_speech(front_end, [np.float32(samples)])
    return quality_of(speech, front_end).clipped_seconds > 0


@pytest.mark.parametrize("sign", [1, -1, np.resize([1, -1], 40)])
@pytest.mark.parametrize("clips_too", [False, True])
def test_a_click_is_not_clipping_and_hides_none(clips, sign, clips_too):
    samples = 0.05 * sv.Audio.read(clips / "a2.ogg").samples
    samples = samples.clip(-samples.std(), samples.std()) if clips_too else samples
    samples[3 * RATE : 3 * RATE + 40] = sign
    assert is_clipped(samples) == clips_too


def test_neither_a_loud_beep_nor_long_silence_changes_the_answer(clips):
    samples = sv.Audio.read(clips / "a2.ogg").samples
    assert not is_clipped(np.concatenate([0.7 * voices.other_sound("ringing"), np.zeros(RATE), 0.2 * samples]))
    assert is_clipped(np.concatenate([samples.clip(max=samples.std()), np.zeros(120 * RATE)]))
