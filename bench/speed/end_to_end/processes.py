"""Time and peak memory of a whole process, or of one statement in it."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

# A child's peak memory starts from its parent's, so a small process stands between.
_PARENT = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print([time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024])
sys.exit(os.waitstatus_to_exitcode(status))
"""
_STATEMENT = """
import pathlib, time, samevoice as sv
{setup}
runs = []
while not runs or (len(runs) < 200 and sum(run[0] for run in runs) < 1):
    start, cpu = time.perf_counter(), time.process_time()
    {statement}
    runs.append([time.perf_counter() - start, time.process_time() - cpu])
pathlib.Path("timing.json").write_text(str(min(runs)))
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def run_command(arguments: list[str], folder: Path, threads: int) -> Cost:
    limits = dict.fromkeys(["SAMEVOICE_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(threads))
    done = subprocess.run(
        [sys.executable, "-S", "-c", _PARENT, *arguments], cwd=folder, env=os.environ | limits, capture_output=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr.decode())
    return Cost(*json.loads(done.stdout))


def run_statement(setup: str, statement: str, folder: Path, threads: int) -> Cost:
    """The fastest of about a second of runs, after the setup."""
    whole = run_command([sys.executable, "-c", _STATEMENT.format(setup=setup, statement=statement)], folder, threads)
    return Cost(*json.loads((folder / "timing.json").read_text()), whole.megabytes)
