import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import samevoice as sv
import voices
from samevoice.pipeline.gallery import SHORTLIST

RELEASED = Path(__file__).parents[1] / "released"


@pytest.fixture(scope="module")
def alice(clips):
    return sv.enroll(clips / "a1.ogg")


@pytest.fixture(scope="module")
def crowd(clips):
    """Twice as many voices as a shortlist holds, from one clip at other speeds."""
    samples = sv.Audio.read(clips / "b.ogg").samples
    speeds = np.linspace(0.8, 1.25, 2 * SHORTLIST)
    return {
        f"{speed:.3f}": sv.enroll(sv.Audio(sv.augment.speed(samples, speed), 16000), force=True) for speed in speeds
    }


def test_it_adds_lists_verifies_identifies_and_removes(clips, alice, tmp_path):
    for people in (sv.Gallery(), sv.Gallery(tmp_path / "people.db")):
        assert (len(people), people.identify(clips / "a2.ogg").accepted) == (0, False)
        people.add("alice", alice)
        people.add("Bo'b; --", clips / "b.ogg")
        assert (list(people), "alice" in people, "carol" in people, 7 in people) == (
            ["Bo'b; --", "alice"],
            True,
            False,
            False,
        )
        assert people.verify("alice", clips / "a2.ogg") == sv.verify(alice, clips / "a2.ogg")
        assert people.identify(clips / "a2.ogg").name == sv.identify(people, clips / "a2.ogg").name == "alice"
        assert people.add("alice", clips / "a2.ogg").recordings == people["alice"].recordings == 2
        for other in (clips / "b.ogg", sv.enroll(clips / "b.ogg")):
            with pytest.raises(sv.SamevoiceError, match="another person"):
                people.add("alice", other)
        people.remove("alice")
        assert (people.identify(clips / "a2.ogg").name, len(people)) == (None, 1)
        for ask in (people.remove, partial(people.verify, audio=clips / "b.ogg")):
            with pytest.raises(sv.SamevoiceError, match="has nobody named 'alice'"):
                ask("alice")


def test_the_search_gives_the_answer_of_scoring_everybody_and_follows_other_writers(clips, alice, crowd, tmp_path):
    writer, reader = sv.Gallery(tmp_path / "people.db"), sv.Gallery(tmp_path / "people.db")
    for name, person in crowd.items():
        writer.add(name, person)
    assert reader.identify(clips / "a2.ogg").name is None
    writer.add("alice", alice)
    for clip in ("a2.ogg", "b.ogg"):
        found, expected = reader.identify(clips / clip), sv.identify(crowd | {"alice": alice}, clips / clip)
        assert (found.name, found.people, len(found)) == (expected.name, len(crowd) + 1, SHORTLIST)
        assert found[0].result.score == pytest.approx(expected[0].result.score, abs=1e-3)
    writer.remove("alice")
    writer.add("old", sv.Voiceprint.load(RELEASED / "version-1/bundled.voiceprint"))
    assert [(name, result.system) for name, result in reader.identify(clips / "a2.ogg") if result] == [
        ("old", "wideband-1")
    ]


def test_the_vectors_are_only_a_cache(clips, alice, crowd, tmp_path):
    with sv.Gallery(tmp_path / "people.db") as people:
        for name, person in (crowd | {"alice": alice}).items():
            people.add(name, person)
    with closing(sqlite3.connect(tmp_path / "people.db")) as connection, connection:
        connection.execute("UPDATE vectors SET space = 'another release', vector = x'00'")
    assert sv.Gallery(tmp_path / "people.db").identify(clips / "a2.ogg")[0].name == "alice"


def test_it_works_with_any_system_and_refuses_another(calibrated, alice, tmp_path):
    people = sv.Gallery(tmp_path / "people.db", system=calibrated)
    for speaker in range(4):
        people.add(str(speaker), voices.audio(speaker, seconds=8))
    assert people.identify(voices.audio(1, 5), false_accept=0.1).name == "1"
    with pytest.raises(sv.SamevoiceError, match="made with another system"):
        people.add("alice", alice)
    with pytest.raises(sv.SamevoiceError, match=r"people\.db: was made with another system \(wideband-gmm\)"):
        sv.Gallery(tmp_path / "people.db").add("alice", alice)


def test_a_removed_person_is_gone_from_a_private_file(alice, clips, tmp_path):
    with sv.Gallery(tmp_path / "people.db") as people:
        people.add("alice liddell", alice)
        people.add("bob", clips / "b.ogg")
        traces = [
            b"alice liddell",
            alice.to_bytes()[1500:1564],
            people.add("alice liddell", alice).to_bytes()[1500:1564],
        ]
        assert all(trace in (tmp_path / "people.db").read_bytes() for trace in traces[::2])
        people.remove("alice liddell")
        (file,) = tmp_path.iterdir()
        assert not any(trace in file.read_bytes() for trace in traces)
    assert os.name == "nt" or file.stat().st_mode & 0o077 == 0


WRITER = """
import sys, samevoice as sv
people, person = sv.Gallery(sys.argv[1]), sv.Voiceprint.load(sys.argv[2])
for _ in range(int(sys.argv[3])):
    print(people.add("alice", person).recordings, flush=True)
"""


def test_threads_and_processes_lose_no_addition(alice, clips, tmp_path):
    alice.save(tmp_path / "alice")
    processes = [
        subprocess.Popen([sys.executable, "-c", WRITER, tmp_path / "people.db", tmp_path / "alice", "10"])
        for _ in range(3)
    ]
    people = sv.Gallery(tmp_path / "people.db")
    with ThreadPoolExecutor(4) as pool:
        names = list(
            pool.map(lambda _: people.add("alice", alice) and people.identify(clips / "a2.ogg").name, range(20))
        )
    assert [process.wait() for process in processes] == [0] * 3
    assert (people["alice"].recordings, set(names)) == (50, {"alice"})


@pytest.mark.parametrize("after", [1, 7, 20])
def test_a_killed_writer_loses_nothing_that_was_acknowledged(alice, tmp_path, after):
    alice.save(tmp_path / "alice")
    command = [sys.executable, "-c", WRITER, tmp_path / "people.db", tmp_path / "alice", "5000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as writer:
        lines = [writer.stdout.readline() for _ in range(after)]
        writer.kill()
        acknowledged = int((lines + writer.stdout.readlines())[-1])
    assert sv.Gallery(tmp_path / "people.db")["alice"].recordings in (acknowledged, acknowledged + 1)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (None, "is no gallery"),
        ("PRAGMA application_id = 7", "another program's"),
        ("PRAGMA user_version = 2", "upgrade"),
    ],
)
def test_another_file_is_refused_and_left_as_it_is(clips, tmp_path, statement, message):
    path = tmp_path / "people.db"
    if statement:
        sv.Gallery(path).close()
        with closing(sqlite3.connect(path)) as connection:
            connection.execute(statement)
    else:
        path.write_bytes((clips / "b.ogg").read_bytes())
    before = path.read_bytes()
    with pytest.raises(sv.SamevoiceError, match=rf"people\.db: .*{message}"):
        sv.Gallery(path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("name", ["", "a\nb", "\udcff", "x" * 1001, None])
def test_a_name_must_be_printable_text(alice, name):
    with pytest.raises(sv.SamevoiceError, match="a name must be"):
        sv.Gallery().add(name, alice)
