"""The file format of systems and voiceprints.

An uncompressed zip archive: `header.json`, then one `.npy` member for each array. So `unzip` and
`numpy.load` open it, every member has a checksum, and nothing in it can run.
"""

import io
import json
import math
import os
import re
import zipfile
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from samevoice.arrays import Arrays
from samevoice.errors import SamevoiceError
from samevoice.io.files import atomic_write, read_bounded, reading

File = str | os.PathLike[str] | IO[bytes]
Migrations = Sequence[Callable[[dict[str, Any], Arrays], tuple[dict[str, Any], Arrays]]]
"""For one kind of file, the step up from each earlier format version. So the current version is their number plus 1."""

_HEADER = "header.json"
_SIGNATURE = re.compile(rb"PK\x03\x04.{26}header\.json", re.DOTALL)
_SIGNATURE_BYTES = 41
# Only numbers and text match, never objects. It is also far quicker than NumPy's general parser.
_NPY_HEADER = re.compile(
    rb"\x93NUMPY\x01\x00..\{'descr': '([<>|][biufcSU]\d+)', 'fortran_order': False, "
    rb"'shape': \(([\d, ]*)\), \} *\n",
    re.DOTALL,
)
# What zipfile, json and NumPy raise between them when bytes have been changed.
_DAMAGE = (zipfile.BadZipFile, EOFError, LookupError, OSError, OverflowError, RuntimeError, TypeError, ValueError)


def write_container(path: File, kind: str, header: dict[str, Any], arrays: Arrays, migrations: Migrations = ()) -> None:
    """Write a file that only its owner can read. The same content gives the same bytes."""
    names = sorted(arrays)
    envelope = {"samevoice": kind, "version": len(migrations) + 1, "header": header, "arrays": names}
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(_member(_HEADER), json.dumps(envelope, indent=1, sort_keys=True))
        for name in names:
            encoded = io.BytesIO()
            np.save(encoded, np.asarray(arrays[name], order="C"), allow_pickle=False)
            archive.writestr(_member(f"{name}.npy"), encoded.getbuffer())
    if isinstance(path, io.TextIOBase):
        raise SamevoiceError(f"{name_of(path, kind)}: is not open for writing bytes; open it with mode 'wb'")
    with atomic_write(path, private=True) if isinstance(path, str | os.PathLike) else nullcontext(path) as file:
        file.write(content.getbuffer())


def read_container(stored: File, kind: str, migrations: Migrations = ()) -> tuple[dict[str, Any], Arrays]:
    """Return the header and the (read-only) arrays of a file of this kind, in its current version."""
    path = name_of(stored, kind)
    if isinstance(stored, io.TextIOBase):
        raise SamevoiceError(f"{path}: is not open for reading bytes; open it with mode 'rb'")
    with reading(path), Path(path).open("rb") if isinstance(stored, str | os.PathLike) else nullcontext(stored) as file:
        start = file.read(_SIGNATURE_BYTES)
        if not _SIGNATURE.match(start):
            cause = "is not a samevoice file" if start else "is empty"
            cause = "is a gallery or another database" if start.startswith(b"SQLite") else cause
            raise SamevoiceError(f"{path}: {cause}; name a {kind} that samevoice saved")
        source = file if file.seekable() and file.tell() == len(start) else io.BytesIO(start + read_bounded(file, path))
        try:
            size = source.seek(0, os.SEEK_END)
            with zipfile.ZipFile(source) as archive:
                _check_sizes(archive.infolist(), size, path)
                envelope = json.loads(archive.read(_HEADER))
                _check_envelope(envelope, kind, len(migrations) + 1, path)
                arrays = {name: _decode(archive.read(f"{name}.npy")) for name in envelope["arrays"]}
            header = dict(envelope["header"])
            for migrate in migrations[envelope["version"] - 1 :]:
                header, arrays = migrate(header, arrays)
            return header, arrays
        except SamevoiceError:
            raise
        except _DAMAGE as error:
            raise SamevoiceError(f"{path}: is truncated or corrupted; copy or make it again") from error


def name_of(stored: File, kind: str) -> str:
    """What messages call it."""
    name = stored if isinstance(stored, str | os.PathLike) else getattr(stored, "name", None)
    return os.fspath(name) if isinstance(name, str | os.PathLike) else f"the {kind}"


def stored_kind(path: str | os.PathLike[str]) -> str | None:
    """What a regular file says that it holds, such as "voiceprint". None if it is not one of ours."""
    with suppress(*_DAMAGE), Path(path).open("rb") as file:
        if _SIGNATURE.match(file.read(_SIGNATURE_BYTES)):
            with zipfile.ZipFile(file) as archive:
                _check_sizes(archive.infolist(), Path(path).stat().st_size, path)
                return str(json.loads(archive.read(_HEADER))["samevoice"])
    return None


def _member(name: str) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(name)  # dated 1980, whatever the clock says
    member.create_system = 3  # Unix, wherever it is written
    member.external_attr = 0o600 << 16
    return member


def _check_sizes(members: list[zipfile.ZipInfo], size: int, path: object) -> None:
    """Make sure that reading the members cannot take more memory than the file's own size."""
    if any(member.compress_type != zipfile.ZIP_STORED for member in members):
        raise SamevoiceError(f"{path}: is corrupted or was packed again; use the file as it was saved")
    claimed = sum(max(member.file_size, member.compress_size) for member in members)
    if claimed > size:
        raise SamevoiceError(
            f"{path}: is corrupted, as it claims {claimed:,} bytes but holds {size:,}; copy or make it again"
        )


def _check_envelope(envelope: Any, kind: str, newest: int, path: object) -> None:
    if "samevoice" not in envelope:
        raise SamevoiceError(f"{path}: is not a samevoice file; name a {kind} that samevoice saved")
    # A name that is listed many times would be read many times.
    is_repeated = len(set(envelope["arrays"])) < len(envelope["arrays"])
    if not str(envelope["samevoice"]).isidentifier() or is_repeated or envelope["version"] < 1:
        raise ValueError("not a header that we wrote")
    if envelope["samevoice"] != kind:
        raise SamevoiceError(f"{path}: is a {envelope['samevoice']}, not a {kind}; name a {kind} file")
    if envelope["version"] > newest:
        raise SamevoiceError(
            f"{path}: has format version {envelope['version']}, newer than the {newest} "
            "that this release reads; upgrade samevoice"
        )


def _decode(content: bytes) -> NDArray[Any]:
    header = _NPY_HEADER.match(content)
    if header is None:
        raise ValueError("not a plain array")
    dtype = np.dtype(header[1].decode())
    shape = [int(length) for length in header[2].replace(b",", b" ").split()]
    if math.prod(shape) * dtype.itemsize != len(content) - header.end():
        raise ValueError("the shape does not match the size")
    return np.frombuffer(content, dtype, offset=header.end()).reshape(shape)
