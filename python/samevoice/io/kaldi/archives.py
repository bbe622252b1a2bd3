"""Kaldi's archives of matrices and vectors, and features or embeddings that are kept in them."""

import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from samevoice.arrays import Floats, as_finite
from samevoice.errors import NoSpeechError, SamevoiceError
from samevoice.io.files import atomic_write, file_identity, reading
from samevoice.io.kaldi.matrices import BINARY_MARK, Array, KaldiReader, write_array
from samevoice.io.kaldi.scp import Command, ScriptRow, read_script

_RANGE = re.compile(r"(?:(\d{1,10}):(\d{1,10})|:)(?:,(?:(\d{1,10}):(\d{1,10})|:))?")
_ROWS_PAST_THE_END = 3  # as Kaldi allows, since ranges are computed from rounded times
_LARGEST_VALUE = 1e9
_Items = Iterable[tuple[str, ArrayLike]] | Mapping[str, ArrayLike]


@dataclass(frozen=True)
class StoredFeatures:
    """An utterance's features in an archive, with Kaldi's speech decisions if it has any."""

    features: ScriptRow
    speech: ScriptRow | None = None

    @property
    def name(self) -> str:
        return self.features.name

    def check(self) -> None:
        """Raise now if they cannot be read. An archive has no header to glance at, so this reads them."""
        self.read()

    def read(self) -> Floats:
        """Return the frames of speech: finite, (frames, dims), and at least one."""
        if not (stored := _read_row(self.features)).size:
            raise NoSpeechError(f"{self.name}: has no frames; leave it out")
        frames = as_finite(stored, np.float32, (None, None), f"{self.name}: the features")
        if self.speech is None:
            return frames
        name, decisions = self.speech.name, _read_row(self.speech)
        if decisions.shape != (len(frames),) or not np.isin(decisions, (0, 1)).all():
            cause = f"must hold a 0 or a 1 for each of {len(frames)} frames, and has the shape {decisions.shape}"
            raise SamevoiceError(f"{name}: {cause}; compute vad.scp again, or remove it if silence is already left out")
        if not decisions.any():
            raise NoSpeechError(f"{name}: marks no frame as speech; leave the utterance out")
        return np.compress(decisions == 1, frames, axis=0)

    def identity(self) -> str | None:
        """Return a string that changes when the features do, or None if that cannot be known."""
        rows = [row for row in (self.features, self.speech) if row]
        files = [None if isinstance(row.source, Command) else file_identity(row.source) for row in rows]
        return repr([files, [(row.offset, row.range) for row in rows]]) if all(files) else None


@dataclass(frozen=True, eq=False)
class StoredEmbedding:
    """An utterance of which there is only a vector, from another toolkit."""

    name: str
    vector: ArrayLike

    def check(self) -> None:
        self.read()

    def read(self) -> Floats:
        """-> (dims,)"""
        vector = as_finite(self.vector, np.float32, (None,), f"{self.name}: the embedding")
        if not 0 < abs(vector).max(initial=0) <= _LARGEST_VALUE:
            raise SamevoiceError(f"{self.name}: is all zeros, or absurdly large; compute the embedding again")
        return vector

    def identity(self) -> str:
        return self.name


def read_archive(path: str | os.PathLike[str], *, allow_commands: bool = False) -> Iterator[tuple[str, Array]]:
    """Yield (key, matrix or vector) from an archive, or from those that a .scp file points into.

    Binary doubles come as float64, and everything else as float32.
    """
    if (path := Path(path)).suffix.lower() == ".scp":
        for row in read_script(path, allow_commands):
            yield row.key, _read_row(row)
        return
    with reading(path), path.open("rb") as file:
        keys = KaldiReader(file, str(path))
        while token := keys.token():
            key = token.decode(errors="surrogateescape")
            if not key.isprintable():
                raise SamevoiceError(f"{path}: is not a Kaldi archive, or is damaged; name a .ark or .scp file")
            reader = KaldiReader(file, f"{path}, key {key!r:.80}")
            yield key, reader.array(reader.starts_binary())


def write_archive(path: str | os.PathLike[str], items: _Items) -> None:
    """Write matrices or vectors to a binary .ark file, and its index to the .scp file beside it.

    Only their owner can read the two. float64 is kept, and everything else becomes float32.
    """
    location = (path := Path(path)).absolute()
    if path.suffix.lower() != ".ark" or not str(location).isprintable():
        raise SamevoiceError(f"{str(path)!r} cannot name an archive; give a printable name that ends in .ark")
    keys, offset = set[str](), 0
    with atomic_write(path.with_suffix(".scp"), private=True) as script, atomic_write(path, private=True) as archive:
        for key, values in items.items() if isinstance(items, Mapping) else items:
            if not (isinstance(key, str) and key.isprintable() and re.fullmatch(r'(?!"|#*$)\S+', key)):
                raise SamevoiceError(f"{path}: {key!r:.200} cannot be a key; give printable text without spaces")
            if key in keys:
                raise SamevoiceError(f"{path}: the key {key!r} comes twice; give each array its own")
            keys.add(key)
            offset += archive.write(f"{key} ".encode())
            script.write(f"{key} {location}:{offset}\n".encode())
            offset += archive.write(BINARY_MARK)
            offset += write_array(archive, _as_storable(values, f"{path}: {key!r}"), binary=True)
        script.flush()  # a full disk must show before either file is replaced


def _as_storable(values: ArrayLike, name: str) -> Array:
    with suppress(ValueError):  # `as_finite` explains ragged rows
        values = np.asarray(values)
    dtype = np.float64 if getattr(values, "dtype", None) == np.float64 else np.float32
    return as_finite(values, dtype, (None,) if getattr(values, "ndim", 2) == 1 else (None, None), name)


def _read_row(row: ScriptRow) -> Array:
    name, source = row.name, row.source
    with (
        reading(name, source),
        io.BufferedReader(io.BytesIO(source.output())) if isinstance(source, Command) else source.open("rb") as file,
    ):
        if row.offset:
            file.seek(row.offset)
        reader = KaldiReader(file, name)
        array = reader.array(reader.starts_binary())
    return array if row.range is None else _cut(array, row.range, name)


def _cut(array: Array, text: str, name: str) -> Array:
    """Apply a range such as `0:99,0:12`, in which both ends count."""
    if (bounds := _RANGE.fullmatch(text.replace(" ", ""))) and text.count(",") < array.ndim:
        slices = []
        for axis, length in enumerate(array.shape):
            first, last = (int(bound) if bound else None for bound in bounds.groups()[2 * axis : 2 * axis + 2])
            if first is None or last is None:
                slices.append(slice(None))
            elif first < length and first <= last < length + (0 if axis else _ROWS_PAST_THE_END):
                slices.append(slice(first, last + 1))
        if len(slices) == array.ndim:
            return array[tuple(slices)].copy()
    raise SamevoiceError(f"{name}: [{text:.60}] is not a range within the shape {array.shape}; correct it")
