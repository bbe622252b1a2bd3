import dataclasses
import re
import shutil

import numpy as np
import pytest
import soundfile

import networks
import samevoice as sv
import vectors
import voices
from samevoice.cli import main
from samevoice.pipeline.batch import plan, score
from samevoice.pipeline.jobs.job import Job
from samevoice.pipeline.scoring.decision import DecisionRule

OFFSET = 1.0
"""Of the user's embeddings from those that the back end was trained on. It makes all strangers alike."""
pytestmark = pytest.mark.filterwarnings("ignore:there is no cohort", "ignore:.*flatter the system")


@pytest.fixture(scope="module")
def backend(tmp_path_factory):
    return sv.train(vectors.write(tmp_path_factory.mktemp("a") / "a.npz", range(1000, 1150), range(4)), "embeddings")


@pytest.fixture(scope="module")
def flat(tmp_path_factory):
    """Unlabelled recordings of 30 people, three of each."""
    folder = tmp_path_factory.mktemp("flat")
    for number, index in enumerate(np.random.default_rng(0).permutation(90)):
        soundfile.write(folder / f"{number}.wav", voices.speech(300 + index // 3, index % 3, 3), voices.RATE)
    return folder


def accepted(system, folder, speakers):
    """The shares of strangers and of targets, on new recordings."""
    enroll, test = (vectors.write(folder / f"{take}.npz", speakers, [take], OFFSET) for take in (8, 9))
    options = system._model.scoring_options({})
    with Job({}) as job:
        work = plan.plan(job, enroll, test, None)
        rows, scores = score.Outcomes.join(score.run(system._model, options, work, job))
    passes, is_target = (
        DecisionRule({}).decide(system._model.calibrations[options.key], scores).accepted,
        work.same_speaker()[rows],
    )
    return passes[~is_target].mean(), passes[is_target].mean()


def report(system):
    return "\n".join(system.describe()["notes"])


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("people", [40, 120])
def test_the_false_accept_rate_holds_for_new_people(backend, tmp_path, labelled, people):
    system = backend.calibrate(vectors.write(tmp_path / "own.npz", range(people), range(3), OFFSET, labelled))
    strangers, targets = accepted(system, tmp_path, range(500, 620))
    assert strangers < 0.02
    assert targets > 0.95
    assert ("by their labels" in report(system)) == labelled
    assert ("the mean, the cohort" in report(system)) == bool(system.describe()["cohort_recordings"]) == (people > 80)
    assert system.fingerprint == backend.fingerprint


def test_people_in_the_cohort_are_still_accepted_and_a_second_calibration_replaces_the_first(backend, tmp_path):
    own = vectors.write(tmp_path / "own.npz", range(90), range(3), OFFSET)
    backend.calibrate(vectors.write(tmp_path / "other.npz", range(200, 300), range(2))).calibrate(own).save(
        tmp_path / "s"
    )
    twice, once = sv.load(tmp_path / "s"), backend.calibrate(own)
    assert accepted(twice, tmp_path, range(90)) == accepted(once, tmp_path, range(90))
    assert accepted(once, tmp_path, range(90))[1] > 0.95
    assert report(twice).count("Used") == 1


def test_no_target_trial_lies_within_a_session(backend, tmp_path):
    data = sv.Dataset.read(vectors.write(tmp_path / "own.npz", range(25), range(4)))
    in_pairs = [dataclasses.replace(each, session=str(int(each.id[-1]) // 2)) for each in data]
    assert f"{25 * 2 * 3} target" in report(backend.calibrate(in_pairs))
    with pytest.raises(sv.SamevoiceError, match="25 people by their labels, and 0 recur"):
        backend.calibrate([dataclasses.replace(each, session="one") for each in data])


def test_a_large_set_is_sampled_so_that_people_recur(backend, tmp_path):
    system = backend.calibrate(vectors.write(tmp_path / "own.npz", range(110), range(12)))
    assert "Used 1,000 recordings from 1,320 given." in report(system)
    assert "100 people by their labels, of whom 100 recur" in report(system)


@pytest.mark.parametrize(("people", "takes", "message"), [(5, 2, "has 10 usable"), (10, 5, "of 10 people")])
def test_too_little_data_is_told_how_much_is_needed(backend, tmp_path, people, takes, message):
    with pytest.raises(sv.SamevoiceError, match=rf"own.npz: .*{message}.*needs 20 people, 12 of them on two occasions"):
        backend.calibrate(vectors.write(tmp_path / "own.npz", range(people), range(takes)))


@pytest.mark.filterwarnings("ignore:.*left out")
def test_folders_that_are_not_speakers_are_noticed(gmm_system, flat, tmp_path):
    for number, path in enumerate(sorted(flat.iterdir())):
        (day := tmp_path / f"day-{number % 30}").mkdir(exist_ok=True)
        shutil.copy(path, day)
    with pytest.raises(sv.SamevoiceError, match=r"no better than chance.*each subfolder counts as one speaker"):
        gmm_system.calibrate(tmp_path)
    days = sv.Dataset.read(tmp_path)
    with pytest.warns(sv.SamevoiceWarning, match="no better than chance"):
        gmm_system.calibrate(days[::3], days[1::3])


def test_the_command_reports_on_a_flat_folder(gmm_system, flat, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(flat, tmp_path / "flat").parent)
    soundfile.write("flat/silence.wav", np.zeros(16000), voices.RATE)
    soundfile.write("flat/call.wav", np.column_stack([voices.speech(300, 7), voices.speech(301, 7)]), voices.RATE)
    gmm_system.save("my.system")
    assert main(["calibrate", "my.system", "flat", "-o", "my.system"]) == 0
    printed = capsys.readouterr().out
    used, unfit = map(int, re.search(r"Used (\d+) recordings from 92 given, and left out (\d+)", printed).groups())
    assert used + unfit == 93  # Each side of the call counts.
    assert "and no decisions.\nAfter, cross-validated: EER" in printed
    person, system = gmm_system.enroll(voices.audio(1, seconds=6)), sv.load("my.system")
    assert [system.verify(person, voices.audio(speaker, 1)).accepted for speaker in (1, 3)] == [True, False]
    assert main(["calibrate", "my.system", "flat", "--two-speaker", "-o", "my.system"]) != 0


@networks.needs_runtime
def test_a_published_network_gains_ratios_for_one_speaker_and_for_two(flat, tmp_path):
    networks.write(tmp_path / "tiny.onnx")
    (tmp_path / "tiny.toml").write_text('front_end.vad = "energy"\nbranches.a = {scorer = "onnx", model = "tiny.onnx"}')
    published = sv.load(tmp_path / "tiny.toml")
    published.calibrate(flat).save(tmp_path / "my.system")
    person, system = published.enroll(voices.audio(2, seconds=6)), sv.load(tmp_path / "my.system")
    assert report(system).count("of strangers") == 2
    for others in ([], [voices.speech(4, 1, 5)]):
        tests = (sv.Audio(np.concatenate([voices.speech(speaker, 1, 5), *others]), voices.RATE) for speaker in (2, 1))
        target, stranger = (system.verify(person, test, two_speaker=bool(others)) for test in tests)
        assert target.llr > max(stranger.llr, 0)
        assert not stranger
