import os
from pathlib import Path

import pytest
from hypothesis import settings

from samevoice import _core

settings.register_profile("repeatable", derandomize=True, database=None, deadline=None, max_examples=25)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def shared():
    """The folder of speech and sample files that are too large, or not ours, to keep in the repository."""
    folder = Path(os.environ.get("SAMEVOICE_SHARED") or Path(__file__).resolve().parents[2] / "shared")
    if not folder.is_dir():
        pytest.skip(f"there is no folder {folder}; set SAMEVOICE_SHARED")
    return folder


@pytest.fixture(params=_core.instruction_sets())
def instruction_set(request):
    """Runs a test once on each instruction set that this machine has."""
    before = _core.instruction_set()
    _core.use_instruction_set(request.param)
    yield request.param
    _core.use_instruction_set(before)
