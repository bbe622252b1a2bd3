import io
import os

import numpy as np
import pytest

import samevoice as sv
import voices
from samevoice.io.container import read_container, write_container
from samevoice.pipeline.model.migration import SYSTEM_STEPS


@pytest.mark.parametrize("name", ["calibrated", "ivector_system"])
def test_a_saved_system_and_voiceprint_give_the_same_result(request, tmp_path, name):
    system, test = request.getfixturevalue(name), voices.audio(1, 5)
    person = system.enroll(voices.audio(1))
    system.save(tmp_path / "a.system")
    person.save(tmp_path / "a.voiceprint")
    loaded = sv.load(tmp_path / "a.system")
    for norm in ("none", "as"):
        found, expected = (
            loaded.verify(tmp_path / "a.voiceprint", test, norm=norm),
            system.verify(person, test, norm=norm),
        )
        assert (found.score, found.llr) == (expected.score, expected.llr)
    loaded.save(tmp_path / "b.system")
    assert (tmp_path / "b.system").read_bytes() == (tmp_path / "a.system").read_bytes()
    assert os.name == "nt" or {path.stat().st_mode & 0o077 for path in tmp_path.iterdir()} == {0}


@pytest.mark.parametrize("name", ["gmm_system", "ivector_system"])
def test_voiceprints_add(request, name):
    system, first, second = request.getfixturevalue(name), voices.audio(1, 0), voices.audio(1, 1)
    added = system.enroll(first) + system.enroll(second)
    assert added.recordings == 2
    assert system.verify(added, voices.audio(2)) == system.verify(system.enroll([first, second]), voices.audio(2))


def test_a_voiceprint_of_another_system_is_refused(gmm_system, ivector_system):
    person = gmm_system.enroll(voices.audio(1))
    with pytest.raises(sv.SamevoiceError, match="made with another system"):
        ivector_system.verify(person, voices.audio(1))
    with pytest.raises(sv.SamevoiceError, match="made with another system"):
        person + ivector_system.enroll(voices.audio(1))


@pytest.mark.parametrize(
    "damage",
    [
        lambda header, arrays: header["recipe"]["front_end"].update(num_ceps=12),
        lambda header, arrays: header.pop("fingerprint"),
        lambda header, arrays: arrays.pop("background/means"),
        lambda header, arrays: arrays.update({"cohorts/0/lengths": arrays["cohorts/0/lengths"] + 1}),
        lambda header, arrays: arrays.update({"calibrations/0/weights": arrays["calibrations/0/weights"] * np.nan}),
        lambda header, arrays: arrays.update({"calibrations/0/rates": arrays["calibrations/0/rates"] * 0}),
        lambda header, arrays: arrays.update({"default_reference/matrix": arrays["default_reference/matrix"] * 1e30}),
    ],
)
def test_a_system_that_makes_no_sense_is_refused(calibrated, tmp_path, damage):
    calibrated.save(tmp_path / "a.system")
    header, arrays = read_container(tmp_path / "a.system", "system", SYSTEM_STEPS)
    damage(header, arrays)
    write_container(tmp_path / "a.system", "system", header, arrays, SYSTEM_STEPS)
    with pytest.raises(sv.SamevoiceError, match=r"a\.system: is damaged"):
        sv.load(tmp_path / "a.system")


def test_a_recipe_is_not_taken_for_a_system():
    with pytest.raises(sv.SamevoiceError, match="is a recipe"):
        sv.load("wideband-gmm")


def test_a_voiceprint_goes_through_bytes_and_file_objects(gmm_system, tmp_path):
    person = gmm_system.enroll(voices.audio(1))
    person.save(tmp_path / "a")
    assert person.to_bytes() == (tmp_path / "a").read_bytes()
    file = io.BytesIO(b"before")
    file.seek(6)
    sv.Voiceprint.from_bytes(memoryview(person.to_bytes())).save(file)
    file.seek(6)
    assert sv.Voiceprint.load(file).to_bytes() == person.to_bytes()
    for content, message in ((person.to_bytes()[:-50], "truncated"), (b"", "empty"), ("text", "must be bytes")):
        with pytest.raises(sv.SamevoiceError, match=f"the voiceprint: .*{message}"):
            sv.Voiceprint.from_bytes(content)
    with pytest.raises(sv.SamevoiceError, match="mode 'wb'"):
        person.save(io.StringIO())
