"""The bundled systems, on the example clips and on real speakers whom they have not heard."""

import contextlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.fft
import soxr

import samevoice as sv
import voices
from samevoice.pipeline.scorers.network import mean_and_deviation

RATE = 16000
OLD = Path(__file__).parents[1] / "released/version-1/bundled.voiceprint"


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


def test_the_systems_and_a_voiceprint_are_small(clips):
    sizes = {path.stem: path.stat().st_size for path in (Path(sv.__file__).parent / "systems").glob("*.system")}
    assert sizes.pop("general-2") <= 8e6
    assert len(sizes) == 2
    assert sum(sizes.values()) <= 15e6
    assert len(sv.enroll([clips / "a1.ogg", clips / "a2.ogg"]).to_bytes()) <= 8000


def test_the_core_gives_the_embedding_that_pytorch_gave(instruction_set):
    """The file holds random filter banks, and what the training code made of them."""
    scorer = sv.load("general-2")._model.branches[0].scorer
    with np.load(Path(__file__).parents[1] / "general-2-by-pytorch.npz") as saved:
        moments = mean_and_deviation(scorer.statistics(scipy.fft.dct(saved["example"], norm="ortho"), 1000))
        np.testing.assert_allclose(moments[0], saved["moments"], rtol=0.01, atol=0.01)
        # The system takes four nuisance directions out of the embedding, and may change nothing else.
        (embedding,) = scorer.embed([scipy.fft.dct(saved["example"], norm="ortho")])
        removed = saved["embedding"] - (saved["embedding"] @ embedding) * embedding
        head = scorer.arrays()["head"][:, : len(embedding)]
        assert np.linalg.norm(head @ removed) < 0.01 * np.linalg.norm(head @ embedding)


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
def test_one_system_serves_every_band(clips, rate):
    call = on_the_telephone(sv.Audio.read(clips / "a2.ogg").samples, rate=rate)
    for result in (sv.compare(clips / "a1.ogg", call), sv.compare(call, clips / "a1.ogg")):
        assert (result.system, result.accepted) == ("general-2", True)
    assert sv.compare(clips / "b.ogg", call).accepted is False
    with pytest.raises(sv.SamevoiceError, match="6000 Hz, but the system needs 8000 Hz"):
        sv.compare(call, sv.Audio(call.samples, 6000))


def test_an_old_voiceprint_goes_to_the_earlier_system_that_suits_the_audio(clips):
    samples = sv.Audio.read(clips / "a2.ogg").samples
    result = sv.verify(OLD, sv.Audio(samples, RATE))
    assert (result.system, result.accepted, result.transform) == ("wideband-1", True, "none")
    assert "enroll again" in result.reason
    for rate in (8000, 16000, 44100):
        result = sv.verify(OLD, on_the_telephone(samples, rate=rate))
        assert (result.system, result.llr > 0) == ("telephone-1", True)


def test_identification_judges_each_person_by_the_system_that_suits(clips):
    found = sv.identify({"a": OLD, "b": sv.enroll(clips / "b.ogg")}, clips / "a2.ogg")
    assert [(name, result.system) for name, result in found] == [("a", "wideband-1"), ("b", "general-2")]


def test_tracking_tells_the_voices_of_the_example_call_apart(clips):
    def is_target(moments):
        return ((moments > 5.4) & (moments < 9)) | (moments > 15.1)

    # At 1%, a moment needs so much evidence that parts of a turn go unmarked.
    for rate, recall in ((0.01, 0.5), (0.05, 0.85)):
        track = sv.track(sv.enroll(clips / "a1.ogg"), clips / "call.ogg", false_accept=rate)
        assert sv.metrics.eer(track.scores, is_target(track.times)) < 0.1
        marked = np.any([(start <= track.times) & (track.times < end) for start, end in track.segments], axis=0)
        assert is_target(track.times)[marked].mean() > 0.95
        assert marked[is_target(track.times)].mean() > recall


@pytest.mark.parametrize("name", ["general-2", "telephone-1", "wideband-1"])
def test_no_recording_without_speech_is_accepted_even_against_itself(shared, name):
    """The first fold of these sounds is in no training."""
    system, paths = sv.load(name), sorted((shared / "noise").glob("*/1-*.opus"))
    assert len(paths) > 50
    for audio in [*paths, *(sv.Audio(0.1 * voices.other_sound(kind), RATE) for kind in ("ringing", "chords"))]:
        with contextlib.suppress(sv.NoSpeechError):
            assert not system.compare(audio, audio), audio


def test_comparing_imports_nothing_heavy(clips):
    code = "import sys; from samevoice.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code, "compare", clips / "a1.ogg", clips / "a2.ogg"])
    assert printed.startswith(b"Same speaker")
    assert not {b"av", b"sqlite3", b"scipy", b"matplotlib", b"rich", b"samevoice.io.datasets.dataset"}.intersection(
        printed.split()
    )


@pytest.mark.parametrize("rate", [None, 8000, 44100])
def test_real_speakers_are_told_apart(people, rate):
    voiceprints = {str(number): sv.enroll(sv.Audio(first, RATE)) for number, (first, _) in enumerate(people)}
    own, strangers = [], []
    for number, (_, second) in enumerate(people):
        test = on_the_telephone(second, number, rate) if rate else sv.Audio(second, RATE)
        # Identification divides the rate among the candidates, so this is 1% for each.
        for name, result in sv.identify(voiceprints, test, false_accept=0.01 * len(people)):
            (own if name == str(number) else strangers).append(result.accepted)
    assert own.count(True) >= (0.25 if rate else 0.4) * len(own)
    assert own.count(False) <= 0.2 * len(own)
    assert strangers.count(True) <= 0.01 * len(strangers)


@pytest.mark.parametrize("system", ["general-2", "wideband-1", "telephone-1"])
@pytest.mark.parametrize("change", ["quieter", "offset", "silence around"])
def test_level_offset_and_padding_hardly_move_a_score(people, system, change):
    system, padding, moves, scores = sv.load(system), np.zeros(60 * RATE), [], []
    for first, second in people[:6]:
        person = system.enroll(sv.Audio(first, RATE))
        changed = {"quieter": second * 10**-1.5, "offset": second + 0.1}.get(change, np.r_[padding, second, padding])
        scores.append(system.verify(person, sv.Audio(second, RATE)).score)
        moves.append(system.verify(person, sv.Audio(changed, RATE)).score - scores[-1])
    assert np.abs(moves).max() < 0.05 * np.mean(scores)
