"""Whether an existing file is of the kind that a command writes, judged by its content."""

import os
import re
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Literal

from samevoice.errors import MachineError, SamevoiceError
from samevoice.io.container import stored_kind

Kind = Literal[
    "system",
    "voiceprint",
    "score list",
    "trial list",
    "list of segments",
    "plot",
    "set of features",
    "set of embeddings",
    "archive's index",
    "Kaldi mixture",
    "Kaldi transform",
]

_SAMPLE_LINES = 1000
_ID = r'(?:"(?:[^"]|"")*"|[^\s"]+)'


def require_kind(path: Path, kind: Kind) -> None:
    """Refuse to replace a file that holds something else. An empty one holds nothing to lose."""
    if (held := stored_kind(path)) == kind or not path.stat().st_size:
        return
    if held is None and kind in _TESTS:
        try:
            if _TESTS[kind](path):
                return
        except MachineError:
            raise
        except SamevoiceError, zipfile.BadZipFile:
            pass
    found = f"is a {held}, not" if held else "is not"
    raise SamevoiceError(f"{path}: exists, and {found} the {kind} that would replace it; write elsewhere, or delete it")


def _first_lines(path: Path) -> list[str]:
    from samevoice.io.lists.table import text_lines

    return [line.strip() for _, line in islice(text_lines(path), _SAMPLE_LINES)] or [""]


def _is_scores(path: Path) -> bool:
    """Labels may be numbers too, but then they are 1, 0 or -1 alone, with some 1."""
    rows = [re.fullmatch(rf"{_ID}\s+{_ID}\s+(-?\d+(\.\d+|(\.\d+)?e[-+]\d+))", line) for line in _first_lines(path)]
    values = {float(row[1]) for row in rows if row}
    return all(rows) and not {1} <= values <= {1, 0, -1}


def _is_trials(path: Path) -> bool:
    return all(re.fullmatch(rf"{_ID} {_ID} (non)?target", line) for line in _first_lines(path))


def _is_index(path: Path) -> bool:
    """Only the index of the archive beside it. Any other may be all that there is to find some data by."""
    rows = [re.fullmatch(r"\S+ (.+)\.(?i:ark):\d+", line) for line in _first_lines(path)]
    return all(rows) and {os.path.realpath(row[1]) for row in rows if row} == {os.path.realpath(path.with_suffix(""))}


def _is_arrays(ndim: int, path: Path) -> bool:
    from samevoice.kaldi import read_archive

    if path.suffix.lower() == ".ark":
        return any(array.ndim == ndim for _, array in islice(read_archive(path), 1))
    # NumPy's header is text, which ends in the shape. So no array is loaded, however large it claims to be.
    header = rb"\x93NUMPY.*'<f4'.*'shape': \(\d+, ?%s\)" % (rb"\d+" * (ndim - 1))
    if path.suffix.lower() != ".npz":
        return _starts_with(header, path)
    with (
        suppress(IndexError, RuntimeError),
        zipfile.ZipFile(path) as archive,
        archive.open(archive.infolist()[0]) as first,
    ):
        return bool(re.match(header, first.read(128), re.DOTALL))
    return False


def _starts_with(signature: bytes, path: Path) -> bool:
    with path.open("rb") as file:
        return bool(re.match(signature, file.read(128), re.DOTALL))


def _is_transform(path: Path) -> bool:
    from samevoice.kaldi import read_transform

    return read_transform(path) is not None


_TESTS: dict[Kind, Callable[[Path], bool]] = {
    "score list": _is_scores,
    "trial list": _is_trials,
    "list of segments": partial(_starts_with, rb"SPEAKER\s"),
    "plot": partial(_starts_with, rb"\x89PNG|\xff\xd8\xff|%PDF|%!PS|<svg|<\?xml.*svg"),
    "set of features": partial(_is_arrays, 2),
    "set of embeddings": partial(_is_arrays, 1),
    "archive's index": _is_index,
    "Kaldi mixture": partial(_starts_with, rb"(\0B)?<DiagGMM>"),
    "Kaldi transform": _is_transform,
}
