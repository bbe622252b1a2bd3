"""Runs Kaldi's programs in a scratch folder, and writes the models that only these benchmarks give it."""

import struct
import subprocess
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from samevoice import kaldi
from samevoice.backend import Plda
from samevoice.ivector import Extractor
from speed.peers.timing import Run

PRIOR_OFFSET = 100.0
"""Kaldi's extractor has no means. Its i-vectors start from this in their first dimension instead."""


class Kaldi:
    def __init__(self, programs: Path, folder: Path) -> None:
        self._programs, self.folder = programs.resolve(), folder

    def __call__(self, *commands: str) -> None:
        for command in commands:
            program, *arguments = command.split()
            result = subprocess.run(
                [self._programs / program, *arguments], cwd=self.folder, capture_output=True, text=True
            )
            if result.returncode:
                raise RuntimeError(f"{command} failed:\n{result.stderr[-2000:]}")

    def run_on(self, utterances: list[Any], commands: list[str], **fields: Any) -> Run:
        """Time `commands` with `@` as the name of the features, less their time on just ten frames.

        That takes off the start of each program, and its reading and writing of models.
        """
        self.write("all", utterances)
        self.write("few", [utterances[0][:10]])
        real, idle = ([command.replace("@", name) for command in commands] for name in ("all", "few"))
        return Run(call=partial(self, *real), overhead=partial(self, *idle), **fields)

    def write(self, name: str, arrays: Iterable[ArrayLike]) -> None:
        kaldi.write_archive(self.folder / f"{name}.ark", ((f"u{n:04}", array) for n, array in enumerate(arrays)))

    def read(self, name: str) -> list[NDArray[Any]]:
        return [array for _, array in kaldi.read_archive(self.folder / name)]

    def write_plda(self, name: str, plda: Plda) -> None:
        with (self.folder / name).open("wb") as file:
            file.writelines([b"\0B<Plda> ", *map(_doubles, [plda.mean, plda.transform.T, plda.between])])
            file.write(b"</Plda> ")

    def write_extractor(self, name: str, extractor: Extractor) -> None:
        """The first column of the loadings has to be the means over `PRIOR_OFFSET`."""
        ubm, lower = extractor.ubm, np.tri(extractor.ubm.dims, dtype=bool)
        with (self.folder / name).open("wb") as file:
            file.writelines([b"\0B<IvectorExtractor> <w> ", _doubles(np.zeros((0, 0)))])
            file.writelines([b"<w_vec> ", _doubles(ubm.weights), b"<M> ", _size(ubm.num_components)])
            file.writelines(map(_doubles, extractor.loadings))
            file.write(b"<SigmaInv> ")
            for variances in ubm.variances.astype(np.float64):
                file.writelines([b"DP ", _size(ubm.dims), np.diag(1 / variances)[lower].tobytes()])
            file.writelines([b"<IvectorOffset> ", struct.pack("<bd", 8, PRIOR_OFFSET), b"</IvectorExtractor> "])

    def read_loadings(self, name: str, shape: tuple[int, ...]) -> NDArray[np.float64]:
        data = (self.folder / name).read_bytes()
        block = np.dtype([("header", "V13"), ("values", "<f8", shape[1:])])
        return np.frombuffer(data, block, shape[0], data.index(b"<M> ") + 9)["values"]


def _size(value: int) -> bytes:
    return struct.pack("<bi", 4, value)


def _doubles(array: NDArray[Any]) -> bytes:
    mark = b"DV " if array.ndim == 1 else b"DM "
    return mark + b"".join(map(_size, array.shape)) + array.astype("<f8").tobytes()
