"""Writing named arrays for `numpy.load`, one at a time."""

import os
import zipfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from samevoice.arrays import Floats
from samevoice.errors import SamevoiceError
from samevoice.io.files import atomic_write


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
