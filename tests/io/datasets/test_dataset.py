import csv
import gzip
import io
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from samevoice.errors import SamevoiceWarning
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
    with pytest.warns(SamevoiceWarning, match=r"passed over 1 file.*19/198/a\.txt"):
        dataset = Dataset.read("corpus")
    assert labels(dataset) == [
        ("19/198/a.flac", "19", "f", None, "198"),
        ("=1+1/b.WAV", "=1+1", None, "electret", None),
        ("solo.mp3", "solo", None, None, None),
    ]
    assert dataset[0].audio == AudioFile(tmp_path / "corpus/19/198/a.flac")
    assert dataset.trials_path is None


@posix
def test_every_recording_of_a_folder_gets_an_id_that_lists_can_hold(tmp_path, write):
    for name in ["a.mov", "b.m4v", "c.weba", "d\n.wav", "e.ulaw", "f\udce9.wav"]:
        write(f"ann/{name}", "")
    dataset = Dataset.read(tmp_path)
    assert [one.id[4:] for one in dataset] == ["a.mov", "b.m4v", "c.weba", r"d\n.wav", "e.ulaw", r"f\udce9.wav"]
    assert all(one.audio.path.exists() for one in dataset)


def test_one_file_is_a_data_set_and_a_path_is_audio(write):
    path = write("ann.wav", "")
    assert list(Dataset.read(path)) == [Utterance("ann", "ann", AudioFile(path))] == [Utterance("ann", "ann", path)]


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


def test_a_call_in_wav_scp_needs_its_channel(kaldi, voice, refused):
    directory = kaldi({"segments": "007 call 0 2\nu2 call 0 2 1\n"})
    both, one = Dataset.read(directory)
    with refused("the call.wav", "give the channel"):
        both.audio.distinct_channels()
    assert one.audio.distinct_channels() == [one.audio]
    soundfile.write("audio/the call.wav", np.column_stack([voice(), voice()]), 8000)
    assert len(both.audio.distinct_channels()) == 1


def test_audio_within_an_archive(kaldi, write, voice, refused):
    soundfile.write(first := io.BytesIO(), voice(1), 8000, format="WAV")
    soundfile.write(second := io.BytesIO(), voice(2), 8000, format="WAV")
    write("wav.ark", b"007 " + first.getvalue() + b"u2 " + second.getvalue())
    dataset = Dataset.read(kaldi({"wav.scp": f"007 wav.ark:4\nu2 wav.ark:{first.tell() + 7}\n", "segments": None}))
    np.testing.assert_array_equal([samples(one) for one in dataset], [voice(1), voice(2)])
    assert dataset[0].audio.identity() != dataset[1].audio.identity()
    with refused("wav.ark:5", "offset"):
        Dataset.read(kaldi({"wav.scp": "call wav.ark:5\n"}))[0].audio.check()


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
        ("path,speaker,Start (ms)\na.wav,x,500\n", ["not in seconds"]),
        ("wav,spk_id,duration,start,stop\na.wav,x,,0,32000\n", ["line 2", "seconds or samples"]),
        ("wav;spk_id;duration;start;stop\na.wav;x;2,0;0;32.000\n", ["line 2", "thousands"]),
        ("path,speaker,channel\na.wav,x,both\n", ["line 2", "channel"]),
    ],
)
def test_faults_in_a_manifest(write, refused, content, parts):
    with refused("list.csv", *parts):
        Dataset.read(write("list.csv", content))


def test_paths_are_beside_the_manifest_or_else_in_the_current_folder(tmp_path, write, monkeypatch):
    paths = [write(name, "") for name in ["lists/a.wav", "b.wav", "a.wav"]]
    monkeypatch.chdir(tmp_path)
    dataset = Dataset.read(write("lists/list.csv", "path,speaker\na.wav,x\nb.wav,y\n"))
    assert [one.audio.path for one in dataset] == paths[:2]


def test_common_voice(tmp_path, write):
    rows = [
        "client_id\tpath\tsentence\tgender",
        'c1\t1.mp3\t"Go," she said.\tfemale_feminine',
        'c2\t2.mp3\t"Open it.\tmale_masculine',
        "c3\t3.mp3\tPlain.\tnon-binary",
        'c4\t4.mp3\tShut it."\t',
    ]
    assert list(Dataset.read(write("train.tsv", "\n".join(rows)))) == [
        Utterance(f"{number}.mp3", f"c{number}", tmp_path / f"clips/{number}.mp3", sex)
        for number, sex in enumerate(["f", "m", None, None], 1)
    ]


NEMO = [
    {"audio_filepath": "a.wav", "offset": 0, "duration": 2.0, "label": 7},
    {"audio_filepath": "a.wav", "offset": 2, "duration": 1.5, "label": "7", "text": None},
]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("speechbrain.csv", "ID,duration,wav,start,stop,spk_id\nu,2.0,a.wav,0,16000,7\nv,1.5,a.wav,16000,28000,7\n"),
        ("whole.csv", "ID,duration,wav,start,stop,spk_id\nu,4,$data_root/a.wav,0,16000,7\nv,4,a.wav,16000,28000,7\n"),
        ("seconds.csv", "duration,wav,start,stop,spk_id\n2,a.wav,0,2,7\n1.5,a.wav,2,3.5,7\n"),
        ("offsets.csv", "audio_filepath,offset,duration,label\na.wav,0,2,7\na.wav,2,1.5,7\n"),
        ("nemo.json", "\ufeff" + "\r\n\r\n".join(map(json.dumps, NEMO))),
        ("nemo.jsonl.gz", gzip.compress("\n".join(map(json.dumps, NEMO)).encode(), mtime=0)),
        ("array.json", json.dumps(NEMO, indent=1)),
        ("by-id.json", json.dumps(dict(zip("uv", NEMO, strict=True)))),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_excerpts_as_other_toolkits_list_them(tmp_path, write, voice, name, content):
    soundfile.write(path := tmp_path / "a.wav", voice(seconds=4), 8000)
    found = [(one.speaker, one.audio) for one in Dataset.read(write(name, content))]
    assert found == [("7", AudioFile(path, None, 0, 2)), ("7", AudioFile(path, None, 2, 3.5))]


def test_a_whole_file_in_nemo_keeps_its_path_as_its_id(write):
    assert Dataset.read(write("nemo.json", json.dumps(NEMO[0])))[0].id == "a.wav"


@pytest.mark.parametrize(
    ("content", "parts"),
    [
        ("", ["no rows"]),
        (json.dumps(NEMO[0]) + "\n{oops\n", ["line 2", "not valid JSON"]),
        (json.dumps(NEMO[0]) + '\n\n{"audio_filepath": "b.wav"}\n', ["line 3", "no speaker"]),
        ("[1]", ["line 1", "object"]),
        (json.dumps(NEMO[0] | {"offset": "soon"}), ["line 1", "start < end"]),
    ],
)
def test_faults_in_json(write, refused, content, parts):
    with refused("list.json", *parts):
        Dataset.read(write("list.json", content))


@pytest.fixture
def lhotse(write):
    def folder(recording_id="r", **changes):
        sources = [
            {"type": "file", "channels": [0, 1], "source": "a.wav"},
            {"type": "file", "channels": [2], "source": "b.wav"},
        ]
        supervision = {"recording_id": recording_id, "start": 0.5, "duration": 1, "speaker": "s", "gender": "F"}
        files = {
            "recordings": [{"id": "r", "sources": [source | changes for source in sources]}],
            "supervisions": [supervision | {"id": f"u{at}", "channel": own} for at, own in enumerate([1, 2, [0, 1]])],
        }
        for name, rows in files.items():
            path = write(f"{name}.jsonl.gz", gzip.compress("\n".join(map(json.dumps, rows)).encode()))
        return path.parent

    return folder


@pytest.mark.parametrize("name", ["", "recordings.jsonl.gz", "supervisions.jsonl.gz"])
def test_lhotse(lhotse, name):
    folder = lhotse()
    assert list(Dataset.read(folder / name)) == [
        Utterance(f"u{at}", "s", AudioFile(folder / file, channel, 0.5, 1.5), "f")
        for at, (file, channel) in enumerate([("a.wav", 1), ("b.wav", 0), ("a.wav", None)])
    ]


def test_faults_in_lhotse(lhotse, refused):
    for changes, cause in [
        ({"recording_id": "x"}, "not in"),
        ({"type": "url"}, "plain"),
        ({"type": "command"}, "--allow"),
    ]:
        with refused("line 1", cause):
            Dataset.read(lhotse(**changes))
    assert Dataset.read(lhotse(type="command"), allow_commands=True)[0].audio.command.text == "a.wav"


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
