"""Files as each released format version saved them. They must keep opening, whole, and giving these scores."""

import json
import shutil
from pathlib import Path

import pytest

import samevoice as sv
import voices
from samevoice.pipeline.model.migration import SYSTEM_STEPS, VOICEPRINT_STEPS

FOLDER = Path(__file__).with_name("released")


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("version", range(1, max(len(SYSTEM_STEPS), len(VOICEPRINT_STEPS)) + 2))
def test_a_released_system_and_voiceprint_give_their_scores(clips, tmp_path, version, saved_again):
    folder = FOLDER / f"version-{version}"
    cases = json.loads((folder / "expected.json").read_text())
    if saved_again:
        for path in folder.glob("*.system"):
            sv.load(path).save(tmp_path / path.name)
        for path in folder.glob("*.voiceprint"):
            sv.Voiceprint.load(path).save(tmp_path / path.name)
        folder = tmp_path
    for case in cases:
        system = sv.load(folder / case["system"] if case["system"].endswith(".system") else case["system"])
        audio = clips / case["clip"] if "clip" in case else voices.audio(*case["voice"])
        result = system.verify(folder / case["voiceprint"], audio, **case["options"])
        assert (result.score, result.llr) == pytest.approx((case["score"], case["llr"]), abs=5e-3), case
        # Release 0.1.0 said "different" even when the evidence did not point to two speakers.
        accepted = None if case["accepted"] is False and case["llr"] > -0.4 else case["accepted"]
        assert (result.accepted, result.transform) == (accepted, case["transform"]), case


def test_a_released_gallery_keeps_its_people(clips, tmp_path):
    with sv.Gallery(shutil.copy(FOLDER / "version-2/people.db", tmp_path)) as people:
        assert people["a"].to_bytes() == sv.Voiceprint.load(FOLDER / "version-2/bundled.voiceprint").to_bytes()
        assert [people.identify(clips / clip).name for clip in ("a2.ogg", "b.ogg")] == ["a", "b"]
