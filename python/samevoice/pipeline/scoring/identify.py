"""Open-set identification: who, of many enrolled people, is speaking, if any?"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from samevoice.errors import SamevoiceError
from samevoice.io.audio.recording import Recording
from samevoice.io.files import reading
from samevoice.pipeline.model.system_model import SystemModel
from samevoice.pipeline.model.voiceprint import Voiceprint, VoiceprintSource, as_voiceprint
from samevoice.pipeline.options import DecisionOptions
from samevoice.pipeline.scoring import recording
from samevoice.pipeline.scoring.candidates import MOST_VOICEPRINTS, Candidates
from samevoice.pipeline.scoring.decision import DIFFERENT_LLR, TRUSTED, DecisionRule, Result
from samevoice.pipeline.speech_reader import read_test

SUFFIX = ".voiceprint"

People = Mapping[str, VoiceprintSource] | str | os.PathLike[str]
"""Voiceprints by name, or a folder of NAME.voiceprint files."""


class Candidate(NamedTuple):
    name: str
    result: Result


class Identification(Sequence[Candidate]):
    """The candidates, likeliest first."""

    def __init__(self, candidates: Sequence[Candidate], accepted: bool | None, people: int) -> None:
        """A large gallery lists only the nearest of its `people`."""
        self.candidates, self.accepted, self.people = candidates, accepted, people

    @property
    def name(self) -> str | None:
        """Who it is. None is nobody, or "cannot tell": `accepted` says which."""
        return self.candidates[0].name if self.accepted else None

    def __getitem__(self, index: int) -> Candidate:  # type: ignore[override]
        return self.candidates[index]

    def __len__(self) -> int:
        return len(self.candidates)

    def __bool__(self) -> bool:
        return self.accepted is True

    def __repr__(self) -> str:
        answer = {True: repr(self.name), False: "nobody", None: "cannot tell"}[self.accepted]
        return f"<Identification: {answer}, among {self.people:,}>"


def identify(
    choose: Callable[[Voiceprint], SystemModel],
    people: Iterable[tuple[str, VoiceprintSource]],
    count: int,
    phrases: Sequence[Recording],
    two_speaker: bool,
    options: DecisionOptions,
    accumulated: Mapping[SystemModel, list[recording.ChannelStatistics]] | None = None,
) -> Identification:
    """`choose` gives the system that judges each person. The false-accept rate is shared among `count` people, of whom
    those that are given are all or the nearest. `accumulated` is the test as any system has already read it."""
    rule, channels = DecisionRule(options), dict(accumulated or {})
    ranked, has_judged, is_close = [], False, False
    for model, group in _in_groups(people, choose):
        key, transform = model.scoring_options(options, two_speaker)
        candidates = Candidates(model, list(group.values()), key)
        if model not in channels or two_speaker or not candidates.share_rows:
            channels[model] = recording.accumulate(candidates, transform, read_test(phrases, model.front_ends))
        (found,) = recording.match(candidates, [channels[model]])
        decisions = rule.decide(candidates.calibration, found.scores, max(count, 1))
        evidence = found.scores.scores.astype(np.float64)
        if candidates.calibration and rule.threshold is None:
            evidence = candidates.calibration.llr(*found.scores.calibration_inputs, bounded=False)
            # "Nobody" needs the evidence that "different" does, for the best of so many.
            is_close |= bool(evidence.max() > np.log(max(count, 1)) + DIFFERENT_LLR * candidates.calibration.gives_llrs)
        if decisions.passes is not None:
            has_judged |= TRUSTED in decisions.abstain_reasons
            is_close |= bool(decisions.passes.any())
        for index, name in enumerate(group):
            result = rule.result(candidates, found, decisions, index)
            ranked.append(((bool(result), evidence[index]), Candidate(name, result)))
    ranked.sort(key=lambda each: each[0], reverse=True)
    accepted = (
        True if ranked and ranked[0][1].result else False if (has_judged or not ranked) and not is_close else None
    )
    return Identification(tuple(candidate for _, candidate in ranked), accepted, count)


def as_people(people: People) -> Mapping[str, VoiceprintSource]:
    if isinstance(people, Mapping):
        if not people:
            raise SamevoiceError("identification needs at least one voiceprint")
        return people
    if not isinstance(people, str | os.PathLike):
        raise SamevoiceError(f"expected a dict of voiceprints by name, or a folder, not {type(people).__name__}")
    if Path(people).is_file():
        raise SamevoiceError(f"{people}: is a file, not a folder of voiceprints; open a gallery with Gallery(path)")
    with reading(people):
        files = [path for path in sorted(Path(people).iterdir()) if path.suffix.lower() == SUFFIX]
    if not (found := {path.stem: path for path in files if not path.name.startswith("._")}):
        raise SamevoiceError(f"{people}: holds no {SUFFIX} files; enroll with -o {Path(people, 'NAME' + SUFFIX)}")
    return found


def _in_groups(
    people: Iterable[tuple[str, VoiceprintSource]], choose: Callable[[Voiceprint], SystemModel]
) -> Iterator[tuple[SystemModel, dict[str, Voiceprint]]]:
    """Load only as many voiceprints at a time as one `Candidates` takes."""
    groups: dict[SystemModel, dict[str, Voiceprint]] = defaultdict(dict)
    for name, source in people:
        model = choose(person := as_voiceprint(source))
        groups[model][name] = person
        if len(groups[model]) == MOST_VOICEPRINTS:
            yield model, groups.pop(model)
    yield from groups.items()
