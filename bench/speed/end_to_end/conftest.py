"""The benchmarks' options, and their table."""

from pathlib import Path

import pytest

from speed.end_to_end.inputs import Inputs

ROWS = pytest.StashKey[list[str]]()


def pytest_addoption(parser):
    parser.addoption("--sets", help="the folder of the test sets that docs/benchmarks.md describes")


@pytest.fixture(scope="session")
def inputs(request, tmp_path_factory):
    if not (sets := request.config.getoption("sets")):
        pytest.skip("the test sets are absent: give --sets")
    return Inputs(Path(sets).absolute(), tmp_path_factory.mktemp("inputs"))


@pytest.fixture(scope="session")
def rows(request):
    return request.config.stash.setdefault(ROWS, [])


def pytest_terminal_summary(terminalreporter, config):
    header = ["| Job | Through | Threads | Seconds | CPU seconds | Peak MB |", "|---|---|---:|---:|---:|---:|"]
    terminalreporter.write_line("\n".join(["", *header, *config.stash.get(ROWS, [])]))
