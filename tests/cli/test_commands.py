import hashlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tomllib
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

import samevoice as sv
import voices
from samevoice.cli import main, program


def files(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def run(data, calibrated, tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that has the data sets, my.system and one.voiceprint."""
    shutil.copytree(data, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    calibrated.save("my.system")
    calibrated.enroll("enroll/s1/0.wav").save("one.voiceprint")

    def run(command, status=0):
        found, printed = main(shlex.split(command)), capsys.readouterr()
        assert found == status, printed.err
        if status:
            assert printed.err.count("error: ") == 1
            return printed.err.splitlines()[-1]
        return json.loads(printed.out) if "--json" in command else printed.out

    return run


@pytest.mark.parametrize("command", program.commands)
def test_every_command_has_help(run, command):
    assert "Usage" in run(f"{command} --help")
    assert command in run("")


def test_trials_are_made_scored_fused_and_evaluated(run):
    run("trials test --size 60 -o list")
    for norm in ("none", "s"):
        run(f"score my.system test test --trials list --norm {norm} -o {norm}.txt")
    assert "offset" in run("fuse none.txt s.txt --trials list --apply none.txt s.txt -o fused.txt")
    assert list(sv.Scores.read("fused.txt")) == list(sv.fuse(["none.txt", "s.txt"], "list"))
    options = "--data test --costs nist-2008 --prior 0.2 --false-accept 0.1"
    (found,) = run(f"evaluate fused.txt --trials list {options} --bayes-error bayes.png --json")
    expected = sv.evaluate("fused.txt", "list", sv.metrics.Costs(0.2, miss=10), false_accepts=[0.1])
    assert (found["actual_dcf"], found["miss_rates"]) == (expected.actual_dcf, {"0.1": expected.miss_rates[0.1]})
    assert "P_target 0.2, C_miss 10" in run(f"evaluate fused.txt --trials list {options}")
    run("trials test --size 40 -o list")
    assert "is not the trial list" in run("trials test -o s.txt", 2)
    assert "is an input" in run("fuse s.txt --trials list -o s.txt", 2)
    assert "--data" in run("evaluate s.txt", 2)


def test_train_score_and_evaluate_match_python(run, gmm_system, tmp_path):
    run("train corpus --recipe wideband-gmm --cohort cohort --set num_components=16 -o new.system")
    run("score new.system enroll test --norm s -o scores.txt")
    (found,) = run("evaluate scores.txt --trials test/trials --plot det.png --tippett tippett.svg --json")
    expected = gmm_system.score("enroll", "test", norm="s")
    np.testing.assert_allclose(sv.Scores.read("scores.txt").values, expected.values, atol=1e-5)
    assert f"{found['eer']:.2%}" in run("evaluate scores.txt --trials test/trials")
    assert (tmp_path / "det.png").read_bytes().startswith(b"\x89PNG")


def test_adapt_calibrate_and_export_extend_a_system(run):
    run("adapt my.system slow --name slow --reference corpus -o my.system")
    run("calibrate my.system enroll test --norm z -o my.system")
    run("export my.system --transform slow -o slow.mat")
    run("adapt my.system --name copy --copy-from slow.mat -o my.system")
    facts = run("info my.system --json")
    assert (list(facts["transforms"]), len(facts["calibrations"])) == (["slow", "copy"], 3)
    run("export my.system -o final.dubm")
    np.testing.assert_allclose(sv.kaldi.read_gmm("final.dubm").means, sv.load("my.system").ubm.means, atol=1e-5)


def test_compare_reports_what_it_takes_to_repeat_it(run, calibrated, tmp_path):
    report = run("compare enroll/s1/0.wav test/s1/1.wav --system my.system --json")
    expected = calibrated.compare("enroll/s1/0.wav", "test/s1/1.wav")
    assert (report["score"], report["llr"], report["accepted"]) == (expected.score, expected.llr, expected.accepted)
    assert (report["version"], report["fingerprint"]) == (sv.__version__, calibrated.fingerprint)
    assert report["inputs"][1]["sha256"] == hashlib.sha256((tmp_path / "test/s1/1.wav").read_bytes()).hexdigest()
    assert 3.5 < report["inputs"][1]["speech_regions"][-1][1] <= 4


def test_enroll_adds_and_verify_answers_for_each_file(run):
    assert run("enroll test/s1/3.wav --add -o one.voiceprint --system my.system --json")["recordings"] == 2
    answers = run("verify one.voiceprint test/s1/1.wav test/s2/1.wav --system my.system --false-accept 0.1")
    assert "test/s1/1.wav: Same speaker" in answers.replace(os.sep, "/")
    assert "test/s2/1.wav: Different speakers" in answers.replace(os.sep, "/")


def test_a_channel_is_chosen_for_each_file(run):
    soundfile.write("call.wav", np.column_stack([voices.speech(2), voices.speech(1, 5)]), voices.RATE)
    assert "--channel" in run("enroll call.wav -o a.voiceprint --system my.system", 2)
    report = run("compare call.wav call.wav --channel 1 --channel all --system my.system --json")
    assert report["channel"] == 1


@pytest.mark.parametrize("name", ["[red]", "$x$", "=1+1"])
def test_a_name_stays_text(run, tmp_path, name):
    (tmp_path / "people").mkdir()
    path = shutil.copy("one.voiceprint", f"people/{name}.voiceprint")
    assert f": {name}\n" in run("identify people test/s1/1.wav --system my.system --false-accept 0.1")
    run(f"track '{path}' test/s1/1.wav --system my.system --threshold 0 --rttm turns.rttm --plot turns.svg")
    assert (tmp_path / "turns.rttm").read_text().split()[7] == name


def test_features_and_embeddings_are_written(run, ivector_system):
    ivector_system.save("ivector.system")
    run("features test/s0/1.wav --recipe telephone-gmm -o one.npy")
    run("embed ivector.system test -o vectors.ark")
    run("embed ivector.system test -o vectors.npz")
    assert np.load("one.npy").shape[1] == 24
    np.testing.assert_array_equal(
        dict(sv.kaldi.read_archive("vectors.scp"))["s3/2.wav"], np.load("vectors.npz")["s3/2.wav"]
    )


def test_info_describes_each_kind_of_thing(run, tmp_path):
    assert run("info --json")["version"] == sv.__version__
    assert run("info test --json")["speakers"] == 8
    assert run("info test/s0/1.wav --json")["seconds"] == 4
    assert run("info one.voiceprint --json")["systems"] == ["wideband-gmm"]
    for thing in ["", "test", "test/s0/1.wav", "one.voiceprint", "my.system", "telephone-1"]:
        assert tomllib.loads(run(f"info {thing}")) == run(f"info {thing} --json")
    for name in run("info --json")["recipes"]:
        (tmp_path / "copy.toml").write_text(run(f"info {name}"))
        assert sv.Recipe.load("copy.toml") == sv.Recipe.load(name)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("compare gone.wav test/s0/1.wav", "gone.wav"),
        ("compare test/trials test/s0/1.wav", "trials"),
        ("compare test/s0/1.wav", "Missing argument"),
        ("compare test/s0/1.wav test/s0/2.wav --channel left", "--channel takes"),
        ("verify test/s0/1.wav one.voiceprint", "is a recording; name a voiceprint"),
        ("features test --start 1 -o part.npz", "a part of one recording"),
        ("compare one.voiceprint test/s0/1.wav", "is a voiceprint, a system or another zip archive, not audio"),
        ("info test/trials", "is not a system, voiceprint, gallery"),
        ("verify my.system test/s0/1.wav", "is a system, not a voiceprint"),
        ("verify one.voiceprint test/s0/1.wav --system one.voiceprint", "is a voiceprint, not a system"),
        ("verify one.voiceprint test/s0/1.wav", "another system"),
        ("identify test test/s0/1.wav", "holds no .voiceprint"),
        ("track one.voiceprint test/s0/1.wav --plot turns.txt", "turns.txt"),
        ("train corpus --recipe best -o new.system", "choose from"),
        ("train corpus --recipe wideband-gmm --set rank=3 -o new.system", "no setting 'rank'"),
        ("train corpus --recipe wideband-gmm -o gone/new.system", "gone"),
        ("score my.system enroll gone -o scores.txt", "gone"),
        ("evaluate test/trials --trials test/trials", "trials"),
        ("enroll test/s0/2.wav -o test/s0/1.wav", "is not the voiceprint"),
        ("score my.system enroll test -o test/trials", "is not the score list"),
        ("score my.system enroll test -o one.voiceprint", "is a voiceprint"),
        ("enroll test/s0/2.wav -o my.system", "is a system"),
        ("export my.system -o test/trials", "is not the Kaldi mixture"),
        ("export my.system --transform slow -o test/s0/1.wav", "is not the Kaldi transform"),
        ("track one.voiceprint test/s0/1.wav --system my.system --rttm a.png --plot test/../a.png", "two outputs"),
        ("diarize test/s0/1.wav --system my.system --rttm a.png --plot a.png", "two outputs"),
        ("evaluate scores.txt --trials test/trials --plot a.png --tippett a.png", "two outputs"),
        ("calibrate my.system enroll test -o general-2", "taken for a bundled system"),
        ("train corpus --recipe wideband-gmm -o mine.toml", "taken for a .toml file"),
        ("enroll gone.wav --gallery new.db --name ann", "gone.wav"),
        ("track one.voiceprint test/s0/1.wav --rttm test/trials", "is not the list of segments"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(run, tmp_path, command, cause):
    before = files(tmp_path)
    assert cause in run(command, 2)
    assert files(tmp_path) == before


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("features stored -o stored/feats.ark", "feats.scp: is an input"),
        ("features linked --skip-bad -o stored/feats.ark", "feats.ark: is an input"),
        ("embed my.system kaldi -o stored/feats.ark", "is not the set of embeddings"),
        ("features kaldi -o linked/feats.ark", "feats.scp: exists"),
        ("features kaldi/wav.scp -o kaldi/wav.ark", "wav.scp: exists"),
        ("score my.system kaldi kaldi -o kaldi/utt2spk", "is not the score list"),
        ("score my.system kaldi kaldi -o kaldi/utt2handset", "is an input"),
        ("score my.system kaldi kaldi -o labels", "is not the score list"),
        ("enroll test/s0/2.wav -o audio", "is not the voiceprint"),
        ("enroll test/s0/2.wav -o link.voiceprint", "is not the voiceprint"),
        ("adapt my.system --name slow --copy-from other.system -o other.system", "is an input"),
        ("track one.voiceprint test/s0/1.wav --plot audio.png", "is not the plot"),
    ],
)
def test_no_output_replaces_an_input_or_another_kind_of_file(run, tmp_path, command, cause):
    for folder in ["kaldi", "stored", "linked"]:
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "utt2spk").write_text("u ann\nv bob\n")
    (tmp_path / "kaldi/wav.scp").write_text("u test/s0/1.wav\nv test/s1/1.wav\n")
    (tmp_path / "kaldi/utt2handset").touch()
    (tmp_path / "labels").write_text("ann u 1.0\nann v 0.0\n")
    run("features kaldi -o stored/feats.ark")
    for source, copy in [("stored/feats.scp", "linked"), ("my.system", "other.system"), ("test/s0/1.wav", "audio")]:
        shutil.copy(source, copy)
    for name in ["link.voiceprint", "audio.png"]:
        os.link("audio", name)
    before = files(tmp_path)
    assert cause in run(command, 2)
    assert files(tmp_path) == before


@pytest.mark.parametrize(
    "command",
    [
        *(f"features test/s0/1.wav -o out.{suffix}" for suffix in ["ark", "npz", "npy"]),
        *(f"embed ivector.system test/s0/1.wav -o out.{suffix}" for suffix in ["ark", "npz"]),
        *(
            f"track one.voiceprint test/s1/1.wav --system my.system --rttm out --plot out.{end}"
            for end in ["svg", "pdf"]
        ),
        "score my.system test/s0/1.wav test/s1/1.wav -o out",
        "enroll test/s0/1.wav --system my.system -o out",
        "export my.system -o out",
    ],
)
def test_a_command_replaces_its_own_output(run, ivector_system, tmp_path, command):
    ivector_system.save("ivector.system")
    run(command)
    before = {path: path.stat().st_ino for path in tmp_path.glob("out*")}
    run(command)
    assert before
    assert all(path.stat().st_ino != inode for path, inode in before.items())


@pytest.mark.skipif(sys.platform != "linux", reason="needs file names that are not UTF-8")
def test_a_latin_1_name_is_escaped_in_keys_and_plots(run):
    shutil.copy("test/s1/1.wav", "caf\udce9.wav")
    run("features caf\udce9.wav -o out.npz")
    assert list(np.load("out.npz")) == [r"caf\udce9"]
    run("track one.voiceprint caf\udce9.wav --system my.system --plot out.png")


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_stopped_training_leaves_nothing_behind(data, tmp_path, stop, status):
    command = [sys.executable, "-m", "samevoice", "train", data / "corpus", "--recipe", "wideband-gmm"]
    with subprocess.Popen(
        [*command, "--set", "iterations=1000", "-o", tmp_path / "new.system"],
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A shell's background jobs ignore it.
    ) as process:
        next(line for line in process.stderr if line.startswith("Training"))
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    assert (process.returncode, list(tmp_path.iterdir())) == (status, [])


def test_parallel_additions_all_count(run):
    command = [sys.executable, "-m", "samevoice", "enroll", "--add", "-o", "one.voiceprint", "--system", "my.system"]
    processes = [subprocess.Popen([*command, f"test/s1/{take}.wav"]) for take in (1, 2, 3, 1)]
    assert [process.wait() for process in processes] == [0] * 4
    assert sv.Voiceprint.load("one.voiceprint").recordings == 5


def test_a_silent_file_costs_no_other_its_answer(run, capsys):
    soundfile.write("quiet.wav", np.zeros(voices.RATE), voices.RATE)
    files = "test/s1/1.wav quiet.wav test/s2/1.wav --system my.system --false-accept 0.1 --json"
    assert main(f"verify one.voiceprint {files}".split()) == 2
    printed = capsys.readouterr()
    assert [each["reason_code"] for each in json.loads(printed.out)] == ["same", "no_speech", "different"]
    assert "quiet.wav: holds no speech" in printed.err
    assert main(["enroll", "quiet.wav", "test/s1/1.wav", "-o", "new.voiceprint", "--system", "my.system"]) == 0
    assert "left out quiet.wav: holds no speech" in capsys.readouterr().err
    assert sv.Voiceprint.load("new.voiceprint").recordings == 1


def test_answers_say_what_was_done(run):
    enroll = "enroll test/s1/1.wav --gallery people.db --name ann --system my.system"
    assert run(enroll).startswith("Saved ann in people.db.")
    assert run(enroll.replace("1.wav", "2.wav")).startswith("Added to ann in people.db.")
    track = "track one.voiceprint test/s1/1.wav --system my.system --threshold"
    assert run(f"{track} 1000") == "one was not recognized anywhere.\n"
    assert run(f"{track} -1000").startswith("one was recognized for ")
    run("remove people.db ann")
    assert "Nobody is enrolled" in run("identify people.db test/s1/1.wav --system my.system")


def test_phrases_are_pooled_on_request(run):
    (pooled,) = run("verify one.voiceprint test/s1/1.wav test/s1/2.wav --pool --system my.system --json")
    assert 6 < pooled["speech_seconds"] <= 8


def test_a_capped_ratio_is_printed_as_at_least(run, clips):
    assert "The evidence is at least " in run("compare enroll/s1/0.wav enroll/s1/0.wav --system my.system")
    assert "at least" not in run(f"compare '{clips}/a1.ogg' '{clips}/a2.ogg'")


def test_a_gallery_is_kept_from_the_command_line(run, clips, tmp_path):
    shutil.copytree(clips, tmp_path / "clips")
    run("enroll clips/a1.ogg --gallery people.db --name '$x$'")
    turns = run(
        "diarize clips/call.ogg --people people.db --false-accept 0.05 --rttm turns.rttm --plot turns.svg --json"
    )["segments"]
    assert {turn["speaker"] for turn in turns} == {"$x$", "speaker-1"}
    assert len((tmp_path / "turns.rttm").read_text().splitlines()) == len(turns)
    run("enroll clips/b.ogg --gallery people.db --name b")
    assert list(run("info people.db --json")["people"]) == ["$x$", "b"]
    assert run("identify people.db clips/a2.ogg --json")[0]["name"] == "$x$"
    assert run("verify people.db clips/a2.ogg --name b --json")[0]["accepted"] is False
    run("remove people.db '$x$'")
    assert "No match among the 1 enrolled" in run("identify people.db clips/a2.ogg")
    for command, cause in [
        ("remove people.db '$x$'", "nobody named"),
        ("verify people.db clips/a2.ogg", "--name"),
        ("track people.db clips/call.ogg", "diarize --people"),
        ("identify gone.db clips/a2.ogg", "no such gallery"),
        ("enroll clips/b.ogg --gallery people.db", "--name"),
        ("enroll clips/b.ogg --gallery clips/a1.ogg --name b", "no gallery"),
        ("enroll clips/b.ogg -o people.db", "is not the voiceprint"),
    ]:
        assert cause in run(command, 2)
    assert not (tmp_path / "gone.db").exists()


def test_a_folder_is_clustered(run):
    labels = [each["speaker"] for each in run("cluster test/s1 test/s2 --system my.system --speakers 2 --json")]
    assert labels == [0, 0, 0, 1, 1, 1]


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
def test_cluster_takes_the_recordings_that_a_data_set_would(run, tmp_path):
    shutil.copytree("test/s1", "calls/monday")
    shutil.copytree("test/s3", "calls/.Trash")
    (tmp_path / "calls/tuesday").symlink_to(tmp_path / "test/s2")
    files = [each["file"] for each in run("cluster calls --system my.system --speakers 2 --json")]
    assert files == [f"calls/{day}/{take}.wav" for day in ("monday", "tuesday") for take in (1, 2, 3)]


def test_start_and_end_choose_a_part_of_each_file(run, calibrated):
    report = run(
        "compare enroll/s1/0.wav enroll/s1/0.wav --start 0 --start 0:04.5 --end 4 --end all --system my.system --json"
    )
    parts = sv.AudioFile("enroll/s1/0.wav", end=4), sv.AudioFile("enroll/s1/0.wav", start=4.5)
    assert report["score"] == calibrated.compare(*parts).score
    assert report["inputs"][1]["speech_regions"][0][0] >= 4.5
    assert 2 <= run("track one.voiceprint enroll/s1/0.wav --start 2 --system my.system --json")["times"][0] < 2.5
    run("features enroll/s1/0.wav --end 2 -o part.npy")
    assert 100 < len(np.load("part.npy")) < 200
    assert "--start takes seconds" in run("verify one.voiceprint test/s1/1.wav --start 1,5", 2)


@pytest.mark.parametrize(
    ("platform", "given", "answered"),
    [
        ("win32", "call?.wav", ["call1.wav", "call2.wav"]),
        ("win32", "call[1].wav", ["call[1].wav"]),
        ("win32", "call[*.wav", ["call[1].wav"]),
        ("win32", "gone*.wav", []),
        ("linux", "call?.wav", []),
    ],
)
def test_wildcards_are_expanded_where_the_shell_does_not(run, monkeypatch, capsys, platform, given, answered):
    for name in ["call2.wav", "call1.wav", "call[1].wav"]:
        shutil.copy("test/s1/1.wav", name)
    words = ["samevoice", "verify", "one.voiceprint", given, "--system", "my.system", "--json"]
    monkeypatch.setattr("samevoice.cli.sys", SimpleNamespace(platform=platform, argv=words))
    assert main() == (0 if answered else 2)
    printed = capsys.readouterr()
    assert [each["file"] for each in json.loads(printed.out or "[]")] == answered
    assert answered or f"error: {given}: " in printed.err
