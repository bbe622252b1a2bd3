import numpy as np
import pytest

from samevoice.io.audio.audio import Audio


def voices(*channels, rate=8000):
    return Audio(np.column_stack(channels), rate).distinct_channels()


def samples(recording):
    return np.concatenate(list(recording.blocks(recording.rate)))


@pytest.mark.parametrize(
    "other",
    [
        lambda sound: sound,
        lambda sound: -0.9 * sound,
        lambda sound: 0.3 * np.roll(sound, 40),
        lambda sound: 0 * sound,
        lambda sound: 0 * sound + 0.2,
        lambda sound: np.random.default_rng(0).normal(0, 1e-5, len(sound)),
    ],
    ids=["copy", "inverted", "delayed", "zeros", "offset", "faint hiss"],
)
def test_one_sound_is_as_mono(voice, other):
    sound = voice()
    for channels in [(sound, other(sound)), (other(sound), sound)]:
        (only,) = voices(*channels)
        assert only.channel is None
        np.testing.assert_array_equal(samples(only), sound)


@pytest.mark.parametrize("crosstalk", [0, 0.1])
@pytest.mark.parametrize("rate", [8000, 44100])
def test_two_people_are_two_voices(voice, crosstalk, rate):
    first, second = voice(1, rate, 6), voice(2, rate, 6)
    sides = [first + crosstalk * second, 0.3 * (second + crosstalk * first)]
    found = voices(*sides, rate=rate)
    assert [one.channel for one in found] == [0, 1]
    np.testing.assert_array_equal(samples(found[1]), sides[1])


def test_repeated_and_silent_channels_are_left_out(voice):
    found = voices(0 * voice(1), voice(1), 0.5 * voice(1), voice(2))
    assert [one.channel for one in found] == [1, 3]


def test_silence_on_every_channel_is_one_voice():
    assert len(voices(np.zeros(9000), np.zeros(9000))) == 1
