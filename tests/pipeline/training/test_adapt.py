import numpy as np
import pytest

import samevoice as sv
import voices


@pytest.fixture(scope="module", params=["corpus", None])
def adapted(request, gmm_system, data):
    return gmm_system.adapt(data / "slow", "slow", request.param and data / request.param)


def choices(system, scale):
    person = system.enroll(voices.audio(0))
    tests = (voices.audio(speaker, 9, 8, scale) for speaker in range(100, 116))
    return [system.verify(person, test, transform="auto").transform for test in tests]


@pytest.mark.parametrize("reference", ["corpus", None])
def test_auto_picks_the_transform_only_for_its_kind_of_speech(gmm_system, data, tmp_path, reference):
    """The made-up speakers' own formants vary by 15%, so this speech is lowered by more than any of them is."""
    lowered = voices.write_folder(tmp_path, range(100, 108), range(3, 5), scale=0.72)
    adapted = gmm_system.adapt(lowered, "slow", reference and data / reference)
    assert set(choices(adapted, 1)) == {"none"}
    assert set(choices(adapted, 0.72)) == {"slow"}


def test_a_transform_acts_on_the_test_alone_and_keeps_voiceprints(adapted, gmm_system):
    person, test = gmm_system.enroll(voices.audio(1)), voices.audio(1, 5, scale=0.85)
    assert adapted.transforms["slow"].gain > 0
    assert adapted.verify(person, test).score == gmm_system.verify(person, test).score
    assert adapted.verify(person, test, transform="slow").score != gmm_system.verify(person, test).score


def test_a_transform_moves_to_a_system_with_the_same_front_end(adapted, ivector_system, data, tmp_path):
    ivector_system.with_transform("slow", adapted).save(tmp_path / "copy.system")
    copy = sv.load(tmp_path / "copy.system")
    np.testing.assert_array_equal(copy.transforms["slow"].matrix, adapted.transforms["slow"].matrix)
    assert choices(copy, 0.85) == choices(adapted, 0.85)
    other = sv.train(data / "slow", "wideband-gmm", settings={"num_components": 2, "low_hz": 100})
    with pytest.raises(sv.SamevoiceError, match="another front end"):
        other.with_transform("slow", adapted)


def test_too_little_speech_and_reserved_names_are_refused(gmm_system, data):
    with pytest.raises(sv.SamevoiceError, match="frames are too few"):
        gmm_system.adapt([sv.Utterance("u", "s", voices.audio(0, seconds=1.2))], "slow")
    with pytest.raises(sv.SamevoiceError, match="cannot be named 'auto'"):
        gmm_system.adapt(data / "slow", "auto")


def test_a_transform_brings_lowered_speech_back_to_the_network(shared):
    readers = sorted((shared / "speech/LibriSpeech/train-clean-100").glob("*/*/*.opus"))[1:61]
    normal = [np.concatenate(list(sv.AudioFile(path, end=6).blocks(16000))) for path in readers]
    sides = [
        [
            sv.Utterance(str(number), str(number), sv.Audio(sv.augment.speed(clip, speed), 16000))
            for number, clip in enumerate(normal)
        ]
        for speed in (1, 0.9)
    ]
    system = sv.load("general-2").adapt(sides[1][10:], "low", sides[0][10:])
    same, before, after = (
        np.mean(
            [
                system.compare(own.audio, test.audio, transform=name).score
                for own, test in zip(sides[0][:10], sides[side], strict=False)
            ]
        )
        for side, name in ((0, "none"), (1, "none"), (1, "low"))
    )
    assert after - before > 0.6 * (same - before) > 0
    person = system.enroll(sides[0][0].audio, force=True)
    normal, low = (
        [system.verify(person, each.audio, transform="auto").transform for each in side[:10]] for side in sides
    )
    assert low.count("low") - normal.count("low") >= 6
