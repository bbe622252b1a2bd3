"""Who, of many enrolled people, is speaking?"""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from samevoice.errors import SamevoiceError
from samevoice.io.files import reading
from samevoice.pipeline.model.system_model import Method, Parts
from samevoice.pipeline.model.voiceprint import Voiceprint, VoiceprintSource, as_voiceprint
from samevoice.pipeline.scoring.candidates import MOST_VOICEPRINTS, Panel
from samevoice.pipeline.scoring.decision import Result, Rule, decide
from samevoice.pipeline.scoring.recording import hear, match
from samevoice.pipeline.speech_reader import Hearing

SUFFIX = ".voiceprint"

People = Mapping[str, VoiceprintSource] | str | os.PathLike[str]
"""Voiceprints by name, or a folder of NAME.voiceprint files."""


class Candidate(NamedTuple):
    name: str
    result: Result


@dataclass(frozen=True)
class Identification(Sequence[Candidate]):
    """The candidates, likeliest first."""

    candidates: tuple[Candidate, ...]

    @property
    def name(self) -> str | None:
        """Who it is. None is nobody, or "cannot tell": `accepted` says which."""
        return self.candidates[0].name if self.accepted else None

    @property
    def accepted(self) -> bool | None:
        return self.candidates[0].result.accepted

    def __getitem__(self, index: int) -> Candidate:  # type: ignore[override]
        return self.candidates[index]

    def __len__(self) -> int:
        return len(self.candidates)

    def __bool__(self) -> bool:
        return self.accepted is True

    def __repr__(self) -> str:
        answer = {True: repr(self.name), False: "nobody", None: "cannot tell"}[self.accepted]
        return f"<Identification: {answer}, among {len(self):,}>"


def as_people(people: People) -> Mapping[str, VoiceprintSource]:
    if isinstance(people, Mapping):
        if not people:
            raise SamevoiceError("identification needs at least one voiceprint")
        return people
    if not isinstance(people, str | os.PathLike):
        raise SamevoiceError(f"expected a dict of voiceprints by name, or a folder, not {type(people).__name__}")
    with reading(people):
        files = [path for path in sorted(Path(people).iterdir()) if path.suffix.lower() == SUFFIX]
    if not (found := {path.stem: path for path in files if not path.name.startswith("._")}):
        raise SamevoiceError(f"{people}: holds no {SUFFIX} files; enroll with -o {Path(people, 'NAME' + SUFFIX)}")
    return found


def in_groups(people: Mapping[str, VoiceprintSource]) -> Iterator[dict[str, Voiceprint]]:
    """Load as many voiceprints at a time as fit in a panel."""
    names = list(people)
    for first in range(0, len(names), MOST_VOICEPRINTS):
        yield {name: as_voiceprint(people[name]) for name in names[first : first + MOST_VOICEPRINTS]}


def judge(
    parts: Parts, method: Method, rule: Rule, group: dict[str, Voiceprint], hearings: Sequence[Hearing], everyone: int
) -> list[Candidate]:
    """The false-accept rate is shared among `everyone`, of whom this group is a part."""
    panel = Panel(parts, list(group.values()), method.task)
    (found,) = match(panel, [hear(panel, method.transform, hearings)], [None])
    return list(map(Candidate, group, decide(panel, found, rule, everyone)))


def conclude(candidates: Sequence[Candidate]) -> Identification:
    """The accepted come first. Ratios tie at their bound, and then the score decides."""

    def strength(candidate: Candidate) -> tuple[bool, float, float]:
        return bool(candidate.result), candidate.result.llr or 0, candidate.result.score

    return Identification(tuple(sorted(candidates, key=strength, reverse=True)))
