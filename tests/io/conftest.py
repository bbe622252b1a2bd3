import os
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from samevoice.errors import SamevoiceError


@pytest.fixture
def formats():
    """The folder of audio and Kaldi files from other projects' test suites."""
    shared = Path(os.environ.get("SAMEVOICE_SHARED") or Path(__file__).parents[2].parent / "shared")
    if not (shared / "formats").is_dir():
        pytest.skip(f"{shared / 'formats'} is missing; set SAMEVOICE_SHARED to the folder that holds it")
    return shared / "formats"


@pytest.fixture(scope="session")
def refused():
    """`with refused(*parts)` expects an error of one line that holds every part."""

    @contextmanager
    def expect(*parts):
        with pytest.raises(SamevoiceError) as caught:
            yield
        message = str(caught.value)
        assert "\n" not in message
        assert [part for part in map(str, parts) if part not in message] == [], message

    return expect


@pytest.fixture(scope="session")
def voice():
    """Makes syllables of a buzz with a wandering pitch, on the 16-bit grid."""

    def make(seed=0, rate=8000, seconds=2.0):
        random = np.random.default_rng(seed)
        time = np.arange(round(rate * seconds)) / rate
        knots = np.arange(0, seconds + 0.2, 0.2)
        phase = 2 * np.pi * np.cumsum(np.interp(time, knots, random.uniform(90, 220, len(knots)))) / rate
        buzz = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 12))
        loudness = np.interp(time, knots, random.uniform(0, 1, len(knots)) ** 2)
        return (np.round(8000 * buzz * loudness) / 2**15).astype(np.float32)

    return make


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes, untranslated, to a path under the test's folder."""

    def to_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return to_file
