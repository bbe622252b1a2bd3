import csv
import io
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from samevoice.io.audio.audio import Audio, AudioFile
from samevoice.io.datasets.dataset import Dataset, Utterance, as_dataset

posix = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell and links")
seeded = settings(max_examples=50, derandomize=True, deadline=None, database=None)

KALDI = {
    "wav.scp": "call audio/the call.wav\n",
    "segments": "007 call 0.5 1.0\nu2 call 1.0 -1 1\n",
    "utt2spk": "u2 bob\n007 ../x\n",
    "spk2gender": "../x F\nbob male\n",
    "utt2handset": "007 carbon\n",
    "trials": "bob 007 nontarget\n",
}


def labels(dataset):
    return [(one.id, one.speaker, one.sex, one.handset, one.session) for one in dataset]


def samples(utterance):
    return np.concatenate(list(utterance.audio.blocks(8000)))


@pytest.fixture
def kaldi(tmp_path, write, voice, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write(write("audio/the call.wav", ""), np.column_stack([voice(1), voice(2)]), 8000)

    def directory(changes=(), saved=lambda text: text):
        for name, content in (KALDI | dict(changes)).items():
            if content is not None:
                write(f"data/train/{name}", saved(content))
        return tmp_path / "data/train"

    return directory


def test_speaker_folders(tmp_path, write, monkeypatch):
    for name in ["19/198/a.flac", "19/198/a.txt", "19/._a.wav", "=1+1/b.WAV", ".cache/c.wav", "solo.mp3"]:
        write(f"corpus/{name}", "")
    write("SPEAKERS.TXT", ";ID |SEX| SUBSET\n19   | F | train | 25.19 | A Reader\n")
    write("corpus/utt2handset", "=1+1/b electret\n")
    monkeypatch.chdir(tmp_path)
    dataset = Dataset.read("corpus")
    assert labels(dataset) == [
        ("19/198/a.flac", "19", "f", None, "198"),
        ("=1+1/b.WAV", "=1+1", None, "electret", None),
        ("solo.mp3", "solo", None, None, None),
    ]
    assert dataset[0].audio == AudioFile(tmp_path / "corpus/19/198/a.flac")
    assert dataset.trials_path is None


@posix
def test_a_link_back_up_is_not_followed(tmp_path, write):
    write("alice/a.wav", "").with_name("all").symlink_to(tmp_path)
    assert len(Dataset.read(tmp_path)) == 1


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["notes.txt"], "no audio files"),
        (["dev/19/198/19-198-0.flac", "dev/26/495/26-495-0.flac"], "subsets"),
        (["wav/id10001/x/1.wav", "wav/id10002/y/1.wav"], "subsets"),
        (["train/wav.scp"], "Kaldi directory"),
    ],
)
def test_the_wrong_folder(tmp_path, write, refused, names, cause):
    for name in names:
        write(name, "")
    with refused(tmp_path, cause):
        Dataset.read(tmp_path)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", " \r\n\r\n"),
        lambda text: "# a remark\n" + text.replace(" ", "\t", 1).rstrip(),
    ],
)
def test_a_kaldi_directory_with_segments(kaldi, voice, monkeypatch, saved):
    directory = kaldi(saved=saved)
    monkeypatch.chdir(directory.parent)  # the path is then found from the recipe's folder
    dataset = Dataset.read(directory)
    assert labels(dataset) == [("007", "../x", "f", "carbon", None), ("u2", "bob", "m", None, None)]
    np.testing.assert_array_equal(samples(dataset[0]), (voice(1) + voice(2))[4000:8000] / 2)
    np.testing.assert_array_equal(samples(dataset[1]), voice(2)[8000:])
    assert dataset.trials_path == directory / "trials"
    assert list(Dataset.read(directory / "wav.scp")) == list(dataset)


@pytest.mark.parametrize(
    ("name", "content", "parts"),
    [
        ("utt2spk", None, ["has no"]),
        ("utt2spk", "007 a\n", ["no speaker for 'u2'"]),
        ("utt2spk", "007 a\nu2 b\n7 c\n", ["line 3", "not in segments"]),
        ("utt2spk", "007 Mary Ann\n", ["line 1", "double quotes"]),
        ("wav.scp", "call a.wav\ncall b.wav\n", ["line 2", "line 1"]),
        ("segments", "", ["no utterances"]),
        ("segments", "007 other 0 1\n", ["line 1", "'other'"]),
        ("segments", "007 call 2 1\n", ["line 1", "start < end"]),
        ("segments", "007 call 0\n", ["line 1", "not a segment"]),
        ("spk2gender", "bob 1\n", ["line 1", "sex"]),
    ],
)
def test_faults_in_a_kaldi_directory(kaldi, refused, name, content, parts):
    with refused(name, *parts):
        Dataset.read(kaldi({name: content}))


def test_one_bad_file_is_named_and_spoils_no_other(kaldi, refused):
    listing = {"wav.scp": "007 absent.wav\nu2 'audio/the call.wav'\n", "segments": None}
    bad, good = Dataset.read(kaldi(listing))
    with refused("absent.wav", "no such file"):
        bad.audio.check()
    assert good.audio.channels == 2


@posix
def test_commands_run_only_when_allowed_and_used(kaldi, voice, refused, tmp_path, monkeypatch):
    directory = kaldi({"wav.scp": "call echo run >> log; cat 'audio/the call.wav' |\n"})
    with refused("wav.scp, line 1", "--allow-commands"):
        as_dataset(directory)
    dataset = pickle.loads(pickle.dumps(as_dataset(directory, allow_commands=True)))
    assert dataset[0].audio.identity() is None
    assert not Path("log").exists()
    monkeypatch.chdir(directory)
    assert len(samples(dataset[0])) == 4000
    np.testing.assert_array_equal(samples(dataset[1]), voice(2)[8000:])
    assert (tmp_path / "log").read_text() == "run\n"
    assert len(pickle.dumps(dataset)) < 5000


@posix
@pytest.mark.parametrize(
    ("command", "parts"),
    [
        ("echo first >&2; echo no disk >&2; exit 3", ["status 3", "no disk"]),
        ("cat 'audio/the call.wav'; false", ["status 1"]),
        ("true", ["wrote nothing"]),
        ("echo some text", ["is not audio"]),
    ],
)
def test_a_failed_command(kaldi, refused, command, parts):
    dataset = Dataset.read(kaldi({"wav.scp": f"call {command} |\n"}), allow_commands=True)
    with refused("wav.scp, line 1", *parts):
        dataset[0].audio.check()


@pytest.mark.parametrize(
    "content",
    [
        "path,speaker,sex,channel,start,end\na/1.wav,007,f,1,0.5,2\nb.wav,Mary Ann,,,,\n",
        "\ufeffCalls in May;;\r\n\r\nSpeaker ID;File;Gender;Side;Start (s);End (s)\r\n"
        "007;a\\1.wav;Female;B;0,5;2\r\n;;;;;\r\nMary Ann;b.wav\r\n",
        "\tpath\tspeaker\tsex\tchannel\tstart\tend\n0\ta/1.wav\t007\tF\t1.0\t0.5\t2.0\n1\tb.wav\tMary Ann\tNaN\n",
    ],
    ids=["clean", "spreadsheet", "pandas"],
)
def test_a_manifest(tmp_path, write, content):
    assert list(Dataset.read(write("list.csv", content))) == [
        Utterance("a/1.wav:1:0.5-2.0", "007", AudioFile(tmp_path / "a/1.wav", 1, 0.5, 2.0), "f"),
        Utterance("b.wav", "Mary Ann", AudioFile(tmp_path / "b.wav")),
    ]


@pytest.mark.parametrize(
    ("content", "parts"),
    [
        ("a.wav,alice\n", ["no header"]),
        ("path,speaker\na.wav,\n", ["line 2", "no speaker"]),
        ("path,speaker\na.wav,x\na.wav,y\n", ["line 3", "line 2"]),
        ("path,speaker\na.wav,Smith, Ann\n", ["line 2", "double quotes"]),
        ("path,speaker,start\na.wav,x,1:30\n", ["line 2", "seconds"]),
        ("path,speaker,start,end\na.wav,x,3,2\n", ["line 2", "start < end"]),
        ("path,speaker,channel\na.wav,x,both\n", ["line 2", "channel"]),
    ],
)
def test_faults_in_a_manifest(write, refused, content, parts):
    with refused("list.csv", *parts):
        Dataset.read(write("list.csv", content))


@seeded
@given(
    st.lists(st.text("aé07 ,;|\"'=$[]#", min_size=1).map(str.strip).filter(bool), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
)
def test_any_speaker_survives_a_manifest(tmp_path_factory, speakers, delimiter):
    rows = [("path", "speaker"), *((f"{index}.wav", speaker) for index, speaker in enumerate(speakers))]
    csv.writer(content := io.StringIO(), delimiter=delimiter).writerows(rows)
    (path := tmp_path_factory.getbasetemp() / "list.csv").write_bytes(content.getvalue().encode())
    assert [utterance.speaker for utterance in Dataset.read(path)] == speakers


@seeded
@given(st.dictionaries(*[st.text("aé07,;=$[]/.", min_size=1)] * 2, min_size=1, max_size=4))
def test_any_word_survives_a_kaldi_directory(tmp_path_factory, speakers):
    (directory := tmp_path_factory.getbasetemp() / "words").mkdir(exist_ok=True)
    for name in ["wav.scp", "utt2spk"]:
        (directory / name).write_bytes("".join(f"{key} {value}\n" for key, value in speakers.items()).encode())
    assert {utterance.id: utterance.speaker for utterance in Dataset.read(directory)} == speakers


def test_utterances_in_memory(refused):
    first, second, third = (Utterance(name, name[0], Audio([0.0], 8000)) for name in ["a1", "b1", "a2"])
    dataset = as_dataset(iter([first, second, third]))
    assert as_dataset(dataset) is dataset
    assert dataset.by_speaker() == {"a": [first, third], "b": [second]}
    assert list(dataset[1:].select(lambda utterance: utterance.speaker == "a")) == [third]
    for source, cause in [([first, first], "'a1'"), (["a.wav"], "Utterance"), (3, "int"), ("absent", "no such")]:
        with refused(cause):
            as_dataset(source)
