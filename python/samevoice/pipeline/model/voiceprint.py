"""What is kept of a person's voice: statistics that add, and no audio."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Self

import msgspec
import numpy as np

from samevoice.arrays import Arrays, Floats, as_finite, under, with_prefix
from samevoice.errors import SamevoiceError, require_range
from samevoice.io.container import read_container, write_container
from samevoice.io.datasets.utterance import Sex
from samevoice.pipeline.model.storage import contents_of
from samevoice.pipeline.model.system_model import Parts
from samevoice.pipeline.speech_reader import Hearing


@dataclass(frozen=True, eq=False)
class Entry:
    """A person's speech as one system saw it."""

    system: str
    """The recipe's name, for messages."""
    statistics: Arrays
    """Each branch's, under its index."""
    recordings: int
    speech_seconds: float
    narrow_seconds: float
    """Of those, how many were telephone speech in a wideband system."""

    @property
    def is_narrow(self) -> bool:
        return self.narrow_seconds > self.speech_seconds / 2

    def __add__(self, other: Self) -> Self:
        if _shapes(self.statistics) != _shapes(other.statistics):
            raise SamevoiceError("the voiceprints' statistics differ in shape, so one of them is damaged")
        return type(self)(
            self.system,
            {name: array + other.statistics[name] for name, array in self.statistics.items()},
            self.recordings + other.recordings,
            self.speech_seconds + other.speech_seconds,
            self.narrow_seconds + other.narrow_seconds,
        )


class _EntryHeader(msgspec.Struct):
    fingerprint: str
    system: str
    recordings: int
    speech_seconds: float
    narrow_seconds: float


class _Header(msgspec.Struct):
    entries: list[_EntryHeader]
    sex: Sex | None


@dataclass(frozen=True, eq=False)
class Voiceprint:
    """An entry for each system that it can be used with, by the system's fingerprint.

    `a + b` is the voiceprint of both sets of recordings.
    """

    entries: Mapping[str, Entry]
    sex: Sex | None = None
    name: str = "the voiceprint"
    """What messages call it."""

    def __post_init__(self) -> None:
        if self.sex not in (None, "f", "m"):
            raise SamevoiceError(f"sex must be 'f', 'm' or None, not {self.sex!r}")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        fields, arrays = read_container(path, "voiceprint")
        with contents_of(path, arrays):
            header, entries = msgspec.convert(fields, _Header), {}
            require_range("the number of entries", len(header.entries), 1)
            for index, entry in enumerate(header.entries):
                require_range("speech_seconds", entry.speech_seconds, 1e-3, 1e12)
                own = under(str(index), arrays).items()
                statistics: Arrays = {name: as_finite(array, np.float32, array.shape, name) for name, array in own}
                entries[entry.fingerprint] = Entry(
                    entry.system, statistics, entry.recordings, entry.speech_seconds, entry.narrow_seconds
                )
        return cls(entries, header.sex, os.fspath(path))

    def save(self, path: str | os.PathLike[str]) -> None:
        """The file is biometric data, so only its owner can read it."""
        headers = []
        arrays: Arrays = {}
        for index, (key, entry) in enumerate(self.entries.items()):
            headers.append(
                _EntryHeader(key, entry.system, entry.recordings, entry.speech_seconds, entry.narrow_seconds)
            )
            arrays |= with_prefix(str(index), entry.statistics)
        write_container(path, "voiceprint", msgspec.to_builtins(_Header(headers, self.sex)), arrays)

    @property
    def speech_seconds(self) -> float:
        return max(entry.speech_seconds for entry in self.entries.values())

    @property
    def recordings(self) -> int:
        return max(entry.recordings for entry in self.entries.values())

    def __add__(self, other: Self) -> Self:
        if not isinstance(other, Voiceprint):
            return NotImplemented
        if not self.entries.keys() & other.entries.keys():
            raise SamevoiceError(f"{self.name}: was made with another system; add recordings with that one")
        if self.sex and other.sex and self.sex != other.sex:
            raise SamevoiceError(f"{self.name}: is labelled {self.sex!r}, but the new recordings {other.sex!r}")
        entries = dict(self.entries)
        for key, entry in other.entries.items():
            entries[key] = entries[key] + entry if key in entries else entry
        return type(self)(entries, self.sex or other.sex, self.name)

    def __repr__(self) -> str:
        systems = ", ".join(entry.system for entry in self.entries.values())
        return f"<Voiceprint: {self.speech_seconds:.1f} s of speech in {self.recordings} recording(s), for {systems}>"


VoiceprintSource = Voiceprint | str | os.PathLike[str]


def as_voiceprint(source: VoiceprintSource) -> Voiceprint:
    if isinstance(source, Voiceprint):
        return source
    if isinstance(source, str | os.PathLike):
        return Voiceprint.load(source)
    raise SamevoiceError(f"expected a Voiceprint or its path, not {type(source).__name__}; call enroll first")


def enroll(parts: Parts, hearings: Iterable[Hearing], sex: Sex | None = None) -> Voiceprint:
    entries = [_entry(parts, hearing) for hearing in hearings]
    if not entries:
        raise SamevoiceError("enrollment needs at least one recording")
    return Voiceprint({parts.fingerprint: reduce(add, entries)}, sex)


def entries_for(parts: Parts, voiceprints: Iterable[Voiceprint]) -> list[Entry]:
    """Refuse voiceprints that another system made."""
    shapes, entries = _shapes(_statistics(parts, parts.background.means[:1])), []
    for voiceprint in voiceprints:
        if (entry := voiceprint.entries.get(parts.fingerprint)) is None:
            makers = " and ".join(f"{entry.system} {key}" for key, entry in voiceprint.entries.items())
            raise SamevoiceError(
                f"{voiceprint.name}: was made with another system ({makers}), not with {parts.name} "
                f"({parts.fingerprint}); use that system, or enroll again"
            )
        if _shapes(entry.statistics) != shapes:
            raise SamevoiceError(f"{voiceprint.name}: is damaged, as it does not fit its system; enroll again")
        entries.append(entry)
    return entries


def _entry(parts: Parts, hearing: Hearing) -> Entry:
    step = parts.front_end.frame_seconds
    pieces = (Entry("", _statistics(parts, piece.frames), 0, len(piece.frames) * step, 0) for piece in hearing)
    whole = reduce(add, pieces)
    return Entry(
        parts.recipe.name, whole.statistics, 1, whole.speech_seconds, whole.speech_seconds * hearing.flaws.is_narrow
    )


def _statistics(parts: Parts, frames: Floats) -> Arrays:
    statistics: Arrays = {}
    for index, branch in enumerate(parts.branches):
        statistics |= with_prefix(str(index), branch.scorer.enroll(frames))
    return statistics


def _shapes(arrays: Arrays) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in arrays.items()}
