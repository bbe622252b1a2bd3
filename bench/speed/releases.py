"""Times this release against another one, in turns, on one thread.

python -m speed.releases OTHER_PYTHON SETS
"""

import argparse
import json
import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

import samevoice as sv

_ROUNDS, _SECONDS_FOR_A_JOB, _CHUNK_SECONDS = 2, 1.0, 0.02


def speech(folder: Path, seconds: int, skipped: int = 0) -> sv.Audio:
    paths = (line.split()[1] for line in islice((folder / "wav.scp").read_text().splitlines(), skipped, skipped + 99))
    clips = [sv.Audio.read(folder / path) for path in paths]
    return sv.Audio(np.concatenate([clip.samples for clip in clips])[: seconds * clips[0].rate], clips[0].rate)


def stream(system: sv.System, person: sv.Voiceprint, audio: sv.Audio, **options: float) -> None:
    live = system.stream(person, audio.rate, **options)
    for chunk in audio.samples.reshape(-1, round(_CHUNK_SECONDS * audio.rate)):
        live.push(chunk)
    live.finish()


def jobs(sets: Path) -> dict[str, Callable[[], object]]:
    """Only what every release can do. Each has its own default system."""
    wide = sets / "wideband/test"
    person, minute = sv.enroll(speech(wide, 12)), speech(wide, 60, 200)
    default = sv.load(sv.verify(person, minute).system)
    found: dict[str, Callable[[], object]] = {
        "verify 3 s": partial(sv.verify, person, speech(wide, 3, 9)),
        "track a minute": partial(sv.track, person, minute),
        "stream a minute in 20 ms chunks": partial(stream, default, person, minute),
    }
    for band in ("telephone", "wideband"):
        system, folder = sv.load(f"{band}-1"), sets / band
        own, audio = system.enroll(speech(folder / "test", 12)), speech(folder / "test", 60, 200)
        found[f"track a minute with {band}-1"] = partial(system.track, own, audio)
        found[f"score a trial list with {band}-1"] = partial(system.score, folder / "enroll", folder / "test")
    return found


def shortest_time(job: Callable[[], object]) -> float:
    times: list[float] = []
    while sum(times) < _SECONDS_FOR_A_JOB:
        started = time.process_time()
        job()
        times.append(time.process_time() - started)
    return min(times)


def measure(python: str, sets: Path) -> dict[str, float]:
    environment = os.environ | {"SAMEVOICE_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", *["PYTHONPATH"] * (python != sys.executable)):
        environment.pop(name, None)
    return dict(json.loads(subprocess.check_output([python, __file__, "-", sets], env=environment)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("python", help="of the environment that holds the other release")
    parser.add_argument("sets", type=Path, help="as for speed/end_to_end")
    arguments = parser.parse_args()
    if arguments.python == "-":
        warnings.simplefilter("ignore")
        print(json.dumps({name: shortest_time(job) for name, job in jobs(arguments.sets).items()}))
        return
    runs = [measure(python, arguments.sets) for python in [arguments.python, sys.executable] * _ROUNDS]
    print("| Job | Other release, ms | This one, ms | Times as fast |\n|---|---:|---:|---:|")
    for name in runs[0]:
        other, own = (1000 * min(run[name] for run in runs[side::2]) for side in (0, 1))
        print(f"| {name} | {other:,.1f} | {own:,.1f} | {other / own:.1f} |")


if __name__ == "__main__":
    main()
