"""The bundled systems, on the example clips and on real speakers whom they have not heard."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soxr

import samevoice as sv

RATE = 16000


def on_the_telephone(samples, seed=0, rate=8000):
    call = sv.augment.telephone(samples, RATE, np.random.default_rng(seed))
    return sv.Audio(soxr.resample(call, 8000, rate), rate)


@pytest.fixture(scope="module")
def people(shared):
    """For 16 speakers: about 20 s from one chapter, and 10 s from another."""

    def read(chapter, seconds):
        parts = []
        for path in sorted(chapter.glob("*.opus")):
            if sum(map(len, parts)) < seconds * RATE:
                parts.append(np.concatenate(list(sv.AudioFile(path).blocks(RATE))))
        return np.concatenate(parts)[: seconds * RATE]

    speakers = [sorted(folder.iterdir()) for folder in sorted((shared / "speech/LibriSpeech/dev-clean").iterdir())]
    return [(read(first, 20), read(second, 10)) for first, second, *_ in [each for each in speakers if each[1:]][:16]]


def test_both_systems_fit_in_fifteen_megabytes():
    sizes = [path.stat().st_size for path in (Path(sv.__file__).parent / "systems").glob("*.system")]
    assert len(sizes) == 2
    assert sum(sizes) <= 15e6


def test_the_audio_chooses_the_system(clips):
    samples = sv.Audio.read(clips / "a2.ogg").samples
    person = sv.enroll(clips / "a1.ogg")
    assert sv.verify(person, sv.Audio(samples, RATE)).system == "wideband-1"
    for rate in (8000, 16000, 44100):
        call = on_the_telephone(samples, rate=rate)
        assert (sv.verify(person, call).system, sv.verify(person, call).accepted) == ("telephone-1", True)
        assert sv.compare(call, clips / "a1.ogg").system == "telephone-1"
        assert sv.verify(sv.enroll(call), clips / "a1.ogg").system == "telephone-1"


def test_identification_judges_each_person_by_the_system_that_suits(clips):
    people = {
        "a": sv.enroll(on_the_telephone(sv.Audio.read(clips / "a1.ogg").samples)),
        "b": sv.enroll(clips / "b.ogg"),
    }
    found = sv.identify(people, clips / "a2.ogg")
    assert [(name, result.system) for name, result in found] == [("a", "telephone-1"), ("b", "wideband-1")]


def test_tracking_tells_the_voices_of_the_example_call_apart(clips):
    def is_target(moments):
        return ((moments > 5.4) & (moments < 9)) | (moments > 15.1)

    track = sv.track(sv.enroll(clips / "a1.ogg"), clips / "call.ogg")
    assert sv.metrics.eer(track.scores, is_target(track.times)) < 0.1
    # At a false-accept rate of 1%, segments are cautious: they miss some of a turn, and take in little else.
    marked = np.concatenate([np.arange(start, end, 0.01) for start, end in track.segments])
    assert is_target(marked).mean() > 0.95
    assert len(marked) > 300


def test_comparing_imports_nothing_heavy(clips):
    code = "import sys; from samevoice.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code, "compare", clips / "a1.ogg", clips / "a2.ogg"])
    assert printed.startswith(b"Same speaker")
    assert not {b"scipy", b"matplotlib", b"rich", b"samevoice.io.datasets.dataset"}.intersection(printed.split())


@pytest.mark.parametrize("rate", [None, 8000, 44100])
def test_real_speakers_are_told_apart(people, rate):
    voiceprints = {str(number): sv.enroll(sv.Audio(first, RATE)) for number, (first, _) in enumerate(people)}
    own, strangers = [], []
    for number, (_, second) in enumerate(people):
        test = on_the_telephone(second, number, rate) if rate else sv.Audio(second, RATE)
        # Identification divides the rate among the candidates, so this is 1% for each.
        for name, result in sv.identify(voiceprints, test, false_accept=0.01 * len(people)):
            (own if name == str(number) else strangers).append(bool(result))
    assert np.mean(own) >= 0.6
    assert np.mean(strangers) <= 0.03


@pytest.mark.parametrize("system", ["wideband-1", "telephone-1"])
@pytest.mark.parametrize("change", ["quieter", "offset", "silence around"])
def test_level_offset_and_padding_hardly_move_a_score(people, system, change):
    system, padding, moves, scores = sv.load(system), np.zeros(60 * RATE), [], []
    for first, second in people[:6]:
        person = system.enroll(sv.Audio(first, RATE))
        changed = {"quieter": second * 10**-1.5, "offset": second + 0.1}.get(change, np.r_[padding, second, padding])
        scores.append(system.verify(person, sv.Audio(second, RATE)).score)
        moves.append(system.verify(person, sv.Audio(changed, RATE)).score - scores[-1])
    assert np.abs(moves).max() < 0.05 * np.mean(scores)
