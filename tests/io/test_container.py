import io
import json
import os
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra import numpy as arrays

from samevoice.errors import SamevoiceError
from samevoice.io.container import read_container, write_container

HEADER = {"name": "José", "sizes": [1, 2.5, None]}
MEANS = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture
def saved(tmp_path):
    write_container(tmp_path / "a.system", "system", HEADER, {"ubm/means": MEANS})
    return tmp_path / "a.system"


def repack(path, envelope=None, array=None, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        header, means = map(archive.read, archive.namelist())
    with zipfile.ZipFile(path, "w", compression) as archive:
        archive.writestr("header.json", json.dumps(json.loads(header) | (envelope or {})))
        archive.writestr("ubm/means.npy", array or means)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    arrays.arrays(
        arrays.floating_dtypes() | arrays.integer_dtypes() | arrays.boolean_dtypes() | arrays.unicode_string_dtypes(),
        arrays.array_shapes(min_dims=0, min_side=0, max_side=3),
    )
)
def test_any_array_reads_back(tmp_path_factory, array):
    path = tmp_path_factory.getbasetemp() / "any.system"
    write_container(path, "system", HEADER, {"array": array.T})
    header, loaded = read_container(path, "system")
    assert header == HEADER
    np.testing.assert_array_equal(loaded["array"], array.T, strict=True)


def test_the_file_is_private_repeatable_and_open_to_numpy(saved):
    write_container(again := saved.with_name("again"), "system", HEADER, {"ubm/means": MEANS})
    assert again.read_bytes() == saved.read_bytes()
    assert os.name != "posix" or saved.stat().st_mode & 0o777 == 0o600
    with np.load(saved) as archive:
        np.testing.assert_array_equal(archive["ubm/means"], MEANS)


def test_every_truncation_is_refused(saved, refused):
    for length in reversed(range(saved.stat().st_size)):
        os.truncate(saved, length)
        with refused(saved):
            read_container(saved, "system")


def test_no_changed_byte_changes_the_result(saved):
    with saved.open("r+b", buffering=0) as file:
        for position, byte in enumerate(saved.read_bytes()):
            file.seek(position)
            file.write(bytes([byte ^ 0x11]))
            try:
                header, loaded = read_container(saved, "system")
            except SamevoiceError:
                pass
            else:
                assert header == HEADER
                np.testing.assert_array_equal(loaded["ubm/means"], MEANS)
            file.seek(position)
            file.write(bytes([byte]))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"envelope": {"version": 2}}, "upgrade samevoice"),
        ({"envelope": {"version": "1"}}, "corrupted"),
        ({"envelope": {"samevoice": "voiceprint"}}, "is a voiceprint, not a system"),
        ({"envelope": {"samevoice": "two\nlines"}}, "corrupted"),
        ({"envelope": {"arrays": ["absent"]}}, "corrupted"),
        ({"envelope": {"arrays": ["ubm/means"] * 2}}, "corrupted"),
        ({"compression": zipfile.ZIP_DEFLATED}, "packed again"),
    ],
)
def test_refusals_give_the_reason(saved, refused, change, cause):
    repack(saved, **change)
    with refused(saved, cause):
        read_container(saved, "system")


def test_pickled_objects_are_refused(saved, refused):
    np.save(content := io.BytesIO(), np.array([{}]), allow_pickle=True)
    repack(saved, array=content.getvalue())
    with refused(saved, "corrupted"):
        read_container(saved, "system")


def test_another_kind_of_file(write, refused):
    with refused("a.wav", "not a samevoice file"):
        read_container(write("a.wav", "RIFF"), "system")


def test_an_earlier_version_goes_through_each_later_step(saved):
    steps = [lambda header, arrays, step=step: (header | {"name": header["name"] + step}, arrays) for step in "ab"]
    assert read_container(saved, "system", steps)[0]["name"] == "Joséab"
    write_container(saved, "system", HEADER, {}, steps[:1])
    assert read_container(saved, "system", steps)[0]["name"] == "Joséb"
