"""Puts every package on one thread, and turns the timings into a report."""

import ctypes
import os
import platform
import sys

if "numpy" in sys.modules:
    raise RuntimeError("run bench/speed/peers on its own: it has to set up BLAS before NumPy loads")
os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "SAMEVOICE_NUM_THREADS"], "1"))
# These force a BLAS kernel that may not suit the processor, which would slow the peers.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
# Whether glibc hands freed arrays back to the system depends on what ran before, and can slow NumPy code threefold.
if platform.libc_ver()[0] == "glibc":
    M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
    ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 2**30)
    ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 2**25)

from pathlib import Path

import pytest

from speed.peers.report import Report

REPORT = pytest.StashKey[Report]()


def pytest_addoption(parser):
    parser.addoption("--kaldi", default=os.environ.get("SAMEVOICE_KALDI"), help="the folder of Kaldi's programs")
    parser.addoption("--report", help="a folder for speed-table.md and figures/speed.png")


@pytest.fixture(scope="session")
def report(request):
    return request.config.stash.setdefault(REPORT, Report())


def pytest_terminal_summary(terminalreporter, config, exitstatus):
    if (results := config.stash.get(REPORT, None)) is None:
        return
    terminalreporter.write_line("\n" + results.markdown())
    if (folder := config.getoption("report")) and exitstatus == pytest.ExitCode.OK:
        results.write(Path(folder))
        terminalreporter.write_line(f"Wrote speed-table.md and figures/speed.png in {folder}")
