"""Times the default system's jobs on one thread, each with its peak memory. The voices are the example clips'.

SAMEVOICE_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python -m speed.applications
"""

import sqlite3
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np
import soundfile

import samevoice as sv

CLIPS = Path(__file__).parents[2] / "examples/audio"
RATE, PEOPLE = 16000, 100_000


def best(job: Callable[[], object], repeats: int = 30) -> float:
    return min(timeit.repeat(job, number=1, repeat=repeats))


def peak_megabytes() -> float:
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1000


def prepare(folder: Path) -> None:
    """Everybody in the gallery is one voice with noise of their own. Only one is added as users add, for speed."""
    rng, parts = np.random.default_rng(0), [sv.Audio.read(CLIPS / f"{name}.ogg").samples for name in ("a1", "b", "a2")]
    soundfile.write(folder / "hour.wav", np.resize(np.concatenate(parts), 3600 * RATE), RATE)
    with sv.Gallery(folder / "people.db") as people:
        people.add("alice", CLIPS / "a1.ogg")
    ((key, entry),) = sv.enroll(CLIPS / "b.ogg").entries.items()
    row = entry.statistics["statistics"]
    rows = (row * rng.uniform(0.8, 1.2, len(row)).astype(np.float32) for _ in range(PEOPLE - 1))
    others = (sv.Voiceprint({key: entry._replace(statistics={"statistics": each})}).to_bytes() for each in rows)
    with closing(sqlite3.connect(folder / "people.db")) as connection, connection:
        connection.executemany("INSERT INTO people VALUES (NULL, ?, ?)", enumerate(others))
    sv.Gallery(folder / "people.db").identify(CLIPS / "a2.ogg")  # It makes their vectors.


def gallery(folder: Path) -> None:
    test = sv.Audio.read(CLIPS / "a2.ogg", end=3)
    sv.compare(test, test)
    started, people = time.perf_counter(), sv.Gallery(folder / "people.db")
    assert people.identify(sv.Audio.read(CLIPS / "a2.ogg"))[0].name == "alice"
    print(f"Opening a gallery of {len(people):,} and the first identify: {time.perf_counter() - started:.2f} s")
    print(f"verify of 3 s by name: {1000 * best(lambda: people.verify('alice', test)):.1f} ms")
    print(f"identify of 3 s: {1000 * best(lambda: people.identify(test)):.1f} ms, in {peak_megabytes():.0f} MB")


def hour(folder: Path) -> None:
    seconds = best(lambda: sv.diarize(folder / "hour.wav"), 1)
    print(f"diarize of an hour: {seconds:.1f} s, in {peak_megabytes():.0f} MB")


def clips(folder: Path) -> None:
    system, minute = sv.load("general-2"), sv.Audio.read(folder / "hour.wav", end=60)
    person, test = system.enroll(CLIPS / "a1.ogg"), sv.Audio.read(CLIPS / "a2.ogg", end=3)

    def stream(window: float | None = None) -> None:
        live = system.stream(person, RATE, window=window)
        for chunk in minute.samples.reshape(-1, 320):
            live.push(chunk)

    print(f"verify of 3 s: {1000 * best(lambda: system.verify(person, test)):.1f} ms")
    jobs = {
        "embed": lambda: list(system.embed([sv.Utterance("u", "s", minute)])),
        "track": lambda: system.track(person, minute),
        "a stream in 20 ms chunks": stream,
        "the same with a window of 8 s": lambda: stream(8),
    }
    for name, job in jobs.items():
        print(f"{name}: {60 / best(job, 3):,.0f} times as fast as real time")


if __name__ == "__main__":
    if sys.argv[1:]:
        globals()[sys.argv[1]](Path(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            for job in (prepare, clips, gallery, hour):
                subprocess.run([sys.executable, __file__, job.__name__, scratch], check=True)
