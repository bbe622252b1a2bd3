"""What is kept of a person's voice: statistics that add, and no audio."""

import io
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import msgspec
import numpy as np

import samevoice
from samevoice.arrays import Arrays, as_finite, under, with_prefix
from samevoice.errors import SamevoiceError, require_range
from samevoice.features.quality import AudioQuality
from samevoice.io.container import File, name_of, read_container, write_container
from samevoice.io.datasets.utterance import Sex
from samevoice.pipeline.model.migration import VOICEPRINT_STEPS
from samevoice.pipeline.model.storage import BUNDLED, contents_of
from samevoice.pipeline.model.system_model import SystemModel


class BranchEnrollment(NamedTuple):
    """A person's speech as one branch of a system saw it."""

    system: str
    """The recipe's name, for messages."""
    statistics: Arrays
    recordings: int
    quality: AudioQuality

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: array.shape for name, array in self.statistics.items()}

    def plus(self, other: BranchEnrollment) -> BranchEnrollment:
        if self.shapes != other.shapes:
            raise SamevoiceError("the voiceprints' statistics differ in shape, so one of them is damaged")
        sums = {name: array + other.statistics[name] for name, array in self.statistics.items()}
        return BranchEnrollment(self.system, sums, self.recordings + other.recordings, self.quality.plus(other.quality))


class _EntryHeader(msgspec.Struct, omit_defaults=True):
    fingerprint: str
    system: str
    recordings: int
    speech_seconds: float
    narrow_seconds: float = 0
    clipped_seconds: float = 0
    mixed_seconds: float = 0


class _Header(msgspec.Struct):
    entries: list[_EntryHeader]
    sex: Sex | None


@dataclass(frozen=True, eq=False)
class Voiceprint:
    """An entry for each branch that it can be used with, by the branch's fingerprint.

    `a + b` is the voiceprint of both sets of recordings. With a bundled system, it refuses two different people.
    """

    entries: Mapping[str, BranchEnrollment]
    sex: Sex | None = None
    name: str = "the voiceprint"
    """What messages call it."""

    def __post_init__(self) -> None:
        if isinstance(self.entries, str | bytes | os.PathLike):
            raise SamevoiceError("open a saved voiceprint with Voiceprint.load or Voiceprint.from_bytes")
        if self.sex not in (None, "f", "m"):
            raise SamevoiceError(f"sex must be 'f', 'm' or None, not {self.sex!r}")

    @classmethod
    def load(cls, path: File) -> Self:
        """From a path or a binary file object."""
        fields, arrays = read_container(path, "voiceprint", VOICEPRINT_STEPS)
        with contents_of(name := name_of(path, "voiceprint"), arrays):
            header, entries = msgspec.convert(fields, _Header), {}
            require_range("the number of entries", len(header.entries), 1)
            for index, entry in enumerate(header.entries):
                require_range("speech_seconds", entry.speech_seconds, 1e-3, 1e12)
                own = under(str(index), arrays).items()
                statistics: Arrays = {part: as_finite(array, np.float32, array.shape, part) for part, array in own}
                key, system, recordings, *seconds = msgspec.structs.astuple(entry)
                entries[key] = BranchEnrollment(system, statistics, recordings, AudioQuality(*seconds))
        return cls(entries, header.sex, name)

    @classmethod
    def from_bytes(cls, content: bytes | bytearray | memoryview, *, name: str = "the voiceprint") -> Self:
        """The way back from `to_bytes`. `name` is for messages."""
        if not isinstance(content, bytes | bytearray | memoryview):
            raise SamevoiceError(f"{name}: must be bytes, not {type(content).__name__}; keep it in a binary column")
        file = io.BytesIO(content)
        file.name = name
        return cls.load(file)

    def to_bytes(self) -> bytes:
        """The content of its file, as for a database."""
        self.save(file := io.BytesIO())
        return file.getvalue()

    def save(self, path: File) -> None:
        """To a binary file object, or to a path. It is biometric data, so only its owner can read that file."""
        headers = [_EntryHeader(key, each.system, each.recordings, *each.quality) for key, each in self.entries.items()]
        arrays: Arrays = {}
        for index, entry in enumerate(self.entries.values()):
            arrays |= with_prefix(str(index), entry.statistics)
        write_container(path, "voiceprint", msgspec.to_builtins(_Header(headers, self.sex)), arrays, VOICEPRINT_STEPS)

    @property
    def speech_seconds(self) -> float:
        return max(entry.quality.speech_seconds for entry in self.entries.values())

    @property
    def recordings(self) -> int:
        return max(entry.recordings for entry in self.entries.values())

    @property
    def systems(self) -> list[str]:
        """The names of the recipes that made it."""
        return list(dict.fromkeys(entry.system for entry in self.entries.values()))

    def suits(self, model: SystemModel) -> bool:
        return all(branch.fingerprint in self.entries for branch in model.branches)

    def entries_for(self, model: SystemModel) -> list[BranchEnrollment]:
        if not self.suits(model):
            raise SamevoiceError(
                f"{self.name}: was made with another system ({' and '.join(self.systems)}), not with {model.name} "
                f"({model.fingerprint}); use that system, or enroll again"
            )
        entries = [self.entries[branch.fingerprint] for branch in model.branches]
        if [entry.shapes for entry in entries] != [branch.scorer.enrollment_shapes for branch in model.branches]:
            raise SamevoiceError(f"{self.name}: is damaged, as it does not fit its system; enroll again")
        return entries

    def merged(self, other: Self) -> Self:
        """As `+`, whoever the two people are."""
        if not self.entries.keys() & other.entries.keys():
            raise SamevoiceError(
                f"{self.name}: was made with another system; add recordings with that one, or by enroll's add_to"
            )
        if self.sex and other.sex and self.sex != other.sex:
            raise SamevoiceError(f"{self.name}: is labelled {self.sex!r}, but the new recordings {other.sex!r}")
        entries = dict(self.entries)
        for key, entry in other.entries.items():
            entries[key] = entries[key].plus(entry) if key in entries else entry
        return type(self)(entries, self.sex or other.sex, self.name)

    def __add__(self, other: Self) -> Self:
        if not isinstance(other, Voiceprint):
            return NotImplemented
        both = self.merged(other)
        # Only a system can judge, and the bundled ones are those that a voiceprint can find by itself.
        for system in map(samevoice.load, BUNDLED):
            if self.suits(system._model) and other.suits(system._model):
                system._require_one_person(self, other)
                break
        return both

    def __repr__(self) -> str:
        systems = ", ".join(self.systems)
        return f"<Voiceprint: {self.speech_seconds:.1f} s of speech in {self.recordings} recording(s), for {systems}>"


VoiceprintSource = Voiceprint | str | os.PathLike[str]


def as_voiceprint(source: VoiceprintSource) -> Voiceprint:
    if isinstance(source, Voiceprint):
        return source
    if isinstance(source, str | os.PathLike):
        return Voiceprint.load(source)
    cure = "use Voiceprint.from_bytes" if isinstance(source, bytes | bytearray | memoryview) else "call enroll first"
    raise SamevoiceError(f"expected a Voiceprint or its path, not {type(source).__name__}; {cure}")
