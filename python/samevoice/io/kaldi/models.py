"""Kaldi's files for a diagonal mixture (`final.dubm`) and for an affine transform."""

import os
from pathlib import Path

import numpy as np

from samevoice.errors import SamevoiceError, naming
from samevoice.fmllr import Transform
from samevoice.gmm import Gmm
from samevoice.io.files import atomic_write, reading
from samevoice.io.kaldi.matrices import BINARY_MARK, KaldiReader, write_array

_OTHER_MODELS = {
    b"<FullGMM>": "has full covariances; convert it with fgmm-global-to-gmm",
    b"<TransitionModel>": "is an acoustic model; make one mixture of it with init-ubm --fullcov-ubm=false",
}


def read_gmm(path: str | os.PathLike[str]) -> Gmm:
    """Read a binary or text `DiagGMM`."""
    with reading(path), Path(path).open("rb") as file:
        reader = KaldiReader(file, os.fspath(path))
        binary = reader.starts_binary()
        if (opening := reader.token()) != b"<DiagGMM>":
            cause = _OTHER_MODELS.get(opening, "is not a Kaldi diagonal GMM; name a file such as final.dubm")
            raise SamevoiceError(f"{path}: {cause}")
        parts = {}
        while (token := reader.token()) in (b"<GCONSTS>", b"<WEIGHTS>", b"<MEANS_INVVARS>", b"<INV_VARS>"):
            parts[token] = reader.array(binary)
    parts.pop(b"<GCONSTS>", None)  # they follow from the rest
    if token != b"</DiagGMM>" or len(parts) < 3 or parts[b"<MEANS_INVVARS>"].shape != parts[b"<INV_VARS>"].shape:
        raise SamevoiceError(f"{path}: is truncated or damaged; copy or make it again")
    with np.errstate(all="ignore"), naming(path):
        variances = 1 / parts[b"<INV_VARS>"].astype(np.float64)
        return Gmm(parts[b"<WEIGHTS>"], parts[b"<MEANS_INVVARS>"] * variances, variances)


def write_gmm(path: str | os.PathLike[str], model: Gmm, *, binary: bool = True) -> None:
    """Write a `DiagGMM` that only its owner can read, since it may be a person's."""
    means, variances = model.means.astype(np.float64), model.variances.astype(np.float64)
    with np.errstate(divide="ignore"):  # Kaldi, too, gives a component of no weight minus infinity
        constants = np.log(model.weights) - (np.log(2 * np.pi * variances) + means**2 / variances).sum(axis=1) / 2
    parts = {
        b"<GCONSTS> ": constants,
        b"<WEIGHTS> ": model.weights,
        b"<MEANS_INVVARS> ": means / variances,
        b"<INV_VARS> ": 1 / variances,
    }
    with atomic_write(path, private=True) as file:
        file.write(BINARY_MARK + b"<DiagGMM> " if binary else b"<DiagGMM> \n")
        for token, array in parts.items():
            file.write(token)
            write_array(file, array.astype(np.float32), binary)
        file.write(b"</DiagGMM> " if binary else b"</DiagGMM> \n")


def read_transform(path: str | os.PathLike[str]) -> Transform:
    """Read one matrix, binary or text: [A b], or a square A alone.

    For an archive with a transform for each speaker, give each matrix of `read_archive` to `Transform`.
    """
    with reading(path), Path(path).open("rb") as file:
        reader = KaldiReader(file, os.fspath(path))
        matrix = reader.array(reader.starts_binary())
    if matrix.ndim == 2 and matrix.size and matrix.shape[0] == matrix.shape[1]:
        matrix = np.pad(matrix, [(0, 0), (0, 1)])
    with naming(path):
        if not matrix.size:
            raise SamevoiceError("the matrix is empty")
        return Transform(matrix)


def write_transform(path: str | os.PathLike[str], transform: Transform, *, binary: bool = True) -> None:
    """Write [A b] as one matrix, which `transform-feats` applies. Only its owner can read it."""
    with atomic_write(path, private=True) as file:
        file.write(BINARY_MARK if binary else b"")
        write_array(file, transform.matrix, binary)
