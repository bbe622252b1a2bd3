import os
from pathlib import Path

import pytest
from hypothesis import settings

import samevoice as sv
import voices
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


@pytest.fixture(scope="session")
def clips():
    """The folder of the example clips."""
    return Path(__file__).resolve().parents[1] / "examples" / "audio"


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Holds corpus, cohort, slow, enroll and test: folders of made-up speakers."""
    return voices.write_corpora(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="session")
def gmm_system(data):
    return sv.train(data / "corpus", "wideband-gmm", cohort=data / "cohort", settings={"num_components": 16})


@pytest.fixture(scope="session")
def ivector_system(data):
    settings = {"num_components": 16, "rank": 20}
    return sv.train(data / "corpus", "wideband-ivector", cohort=data / "cohort", settings=settings)


@pytest.fixture(scope="session")
def calibrated(gmm_system, data):
    system = gmm_system.calibrate(data / "enroll", data / "test")
    return system.calibrate(data / "enroll", data / "test", two_speaker=True)
