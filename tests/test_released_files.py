"""Files as each released format version saved them. They must keep opening, whole, and giving these scores."""

import json
from pathlib import Path

import pytest

import samevoice as sv
from samevoice.io.container import FORMAT_VERSION

FOLDER = Path(__file__).with_name("released")


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_released_system_and_voiceprint_give_their_scores(clips, version):
    folder = FOLDER / f"version-{version}"
    for case in json.loads((folder / "expected.json").read_text()):
        system = case["system"]
        system = sv.load(folder / system if system.endswith(".system") else system)
        result = system.verify(folder / case["voiceprint"], clips / case["clip"], **case["options"])
        assert (result.score, result.llr) == pytest.approx((case["score"], case["llr"]), abs=5e-3), case
        assert (result.accepted, result.transform) == (case["accepted"], case["transform"]), case
