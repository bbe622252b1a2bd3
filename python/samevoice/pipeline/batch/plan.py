"""Finding the ids of a trial list in the data."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

import numpy as np

from samevoice.arrays import Flags
from samevoice.errors import SamevoiceError
from samevoice.io.audio.audio import Audio, AudioFile
from samevoice.io.datasets.dataset import Dataset, DatasetSource, Utterance
from samevoice.io.kaldi.scp import CommandAudio
from samevoice.io.lists.pairs import IdIndex, Pairs, split_id
from samevoice.io.lists.trials import Trials, TrialsSource, as_trials
from samevoice.pipeline.jobs.job import Job

_Groups = dict[str, list[Utterance]]


@dataclass(frozen=True)
class Plan:
    """A trial list whose ids have been found in the data."""

    trials: Trials
    models: list[list[Utterance]]
    """The recordings of each enrollment id."""
    tests: list[Utterance]

    def same_speaker(self) -> Flags:
        """The trials' labels or, for a list without any, what the data sets say."""
        if self.trials.is_target is not None:
            return self.trials.is_target
        recordings = [model[0] for model in self.models] + self.tests
        if any(isinstance(recording, _Side) for recording in recordings):
            raise SamevoiceError(f"{self.trials.name}: the data does not say who is on each side; label the trials")
        codes, pairs = np.unique([each.speaker for each in recordings], return_inverse=True)[1], self.trials.pairs
        return np.asarray(codes[pairs.enroll] == codes[len(self.models) + pairs.test])

    def speakers(self) -> set[str]:
        return {model[0].speaker for model in self.models} | {test.speaker for test in self.tests}


class _Side(Utterance):
    """One channel of an utterance, whose speaker may be on another."""


def plan(job: Job, enrollments: DatasetSource, tests: DatasetSource, trials: TrialsSource | None) -> Plan:
    """Without a list, here or in the tests' folder, every speaker meets every test."""
    return match(job.dataset(enrollments), job.dataset(tests), trials)


def match(enroll_data: Dataset, test_data: Dataset, trials: TrialsSource | None) -> Plan:
    """As `plan`, for data sets that have been read."""
    by_speaker = enroll_data.by_speaker()
    source = test_data.trials_path if trials is None else trials
    if source is None:
        every = Trials(Pairs.product(by_speaker, (utterance.id for utterance in test_data)))
        return Plan(every, list(by_speaker.values()), list(test_data))
    listed = as_trials(source)
    models = _look_up(listed, listed.pairs.enroll_ids, enroll_data, by_speaker)
    return Plan(listed, models, [utterance for (utterance,) in _look_up(listed, listed.pairs.test_ids, test_data, {})])


def _look_up(trials: Trials, ids: Sequence[str], data: Dataset, speakers: _Groups) -> list[list[Utterance]]:
    """An id is an utterance's or a speaker's; failing that, an utterance's with another suffix, or a side of one."""
    known = _without_suffixes(data) | speakers | {utterance.id: [utterance] for utterance in data}
    if unknown := [name for name in ids if name not in known]:
        files = {name: name if split_id(name)[1] is None else name[:-2] for name in ids}
        names = list(dict.fromkeys(files.values()))
        positions = dict(zip(names, IdIndex([utterance.id for utterance in data]).find(names), strict=True))
        sides = _listed_sides(data)
        for name in unknown:
            stem, channel = split_id(name)
            if (side := f"{stem}:{channel}") in sides:
                known[name] = sides[side]
            elif (position := positions[files[name]]) >= 0 and split_id(data[position].id)[1] is None:
                known[name] = [data[position] if channel is None else _side(data[position], name, channel, trials)]
    if missing := [name for name in ids if name not in known]:
        kind = f"utterance{' or speaker' * bool(speakers)} of {data.name}"
        example = f"; its ids look like {data[-1].id!r}" if data else ""
        raise SamevoiceError(f"{trials.name}: {missing[0]!r} ({len(missing):,} such ids in all) is no {kind}{example}")
    return [known[name] for name in ids]


def _without_suffixes(data: Dataset) -> _Groups:
    """Lists often name `a/b` for the file `a/b.flac`."""
    dotted = (each for each in data if "." in each.id)
    return _unambiguous((each.id.removesuffix(PurePosixPath(each.id).suffix), each) for each in dotted)


def _listed_sides(data: Dataset) -> _Groups:
    """The utterances that are a side of a call already, such as `call-B`, `call_b.wav` or `call.wav:1`, as `call:1`."""
    sides = []
    for utterance in data:
        stem, channel = split_id(re.sub(r"[-_]([abAB])(\.\w+)?$", r"\2:\1", utterance.id))
        if (own := getattr(utterance.audio, "channel", None)) is not None and stem.endswith(f":{own}"):
            stem, channel = split_id(stem.rpartition(":")[0])[0], own
        if channel is not None:
            sides.append((f"{stem}:{channel}", utterance))
    return _unambiguous(sides)


def _unambiguous(named: Iterable[tuple[str, Utterance]]) -> _Groups:
    """A name that two utterances share is left out."""
    groups = defaultdict(list)
    for name, utterance in named:
        groups[name].append(utterance)
    return {name: group for name, group in groups.items() if len(group) == 1}


def _side(whole: Utterance, name: str, channel: int, trials: Trials) -> Utterance:
    audio = whole.audio
    if isinstance(audio, AudioFile | CommandAudio) and audio.channel is None:
        audio = replace(audio, channel=channel)
    elif isinstance(audio, Audio) and channel < audio.channels > 1:
        audio = Audio(audio.samples[:, channel], audio.rate, name=audio.name)
    elif channel == (getattr(audio, "channel", None) or 0):
        return whole
    else:
        raise SamevoiceError(f"{trials.name}: {name!r} is a side that {whole.id!r} does not have; check the data set")
    return _Side(name, whole.speaker, audio, whole.sex, whole.handset, whole.session)
