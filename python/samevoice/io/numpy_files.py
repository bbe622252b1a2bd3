"""Named arrays in NumPy's files, one at a time."""

import os
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samevoice.arrays import Floats
from samevoice.errors import SamevoiceError
from samevoice.io.files import atomic_write, reading

_LARGEST_CONTENT = 2**32


def read_numpy(path: Path) -> Iterator[tuple[str, NDArray[Any]]]:
    """Yield the arrays of a .npz file, and never unpickle one."""
    with reading(path), path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(member.file_size for member in archive.infolist()) > _LARGEST_CONTENT:
                    raise ValueError(f"they take over {_LARGEST_CONTENT:,} bytes")
                for member in archive.infolist():
                    with archive.open(member) as content:
                        yield member.filename.removesuffix(".npy"), np.lib.format.read_array(content)
        except Exception as error:  # zipfile, each of its decompressors and NumPy all have their own.
            cause = " ".join(str(error).split())
            raise SamevoiceError(f"{path}: cannot read its arrays ({cause:.200}); save them by numpy.savez") from error


def write_numpy(path: str | os.PathLike[str], arrays: Iterable[tuple[str, Floats]]) -> None:
    """A .npz file takes any number, and a .npy file one. Only the owner can read either."""
    if (suffix := Path(path).suffix.lower()) not in (".npy", ".npz"):
        raise SamevoiceError(f"{path}: cannot tell the format; end the name in .ark, .npz or .npy")
    with atomic_write(path, private=True) as file:
        if suffix == ".npy":
            for index, (_, array) in enumerate(arrays):
                if index:
                    raise SamevoiceError(f"{path}: holds only one recording; end the name in .npz or .ark")
                np.save(file, array)
            return
        with zipfile.ZipFile(file, "w") as archive:
            for name, array in arrays:
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)
