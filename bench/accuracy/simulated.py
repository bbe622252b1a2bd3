"""Print the model card's figures for simulated channels.

    python -m accuracy.simulated SETS [--telephone SYSTEM] [--wideband SYSTEM] [--brief]

SETS holds the Kaldi directories telephone/{enroll,test,two-speaker} and wideband/{enroll,test,slow-test,tempo-test,
room-enroll,room-test}, with trial lists. docs/model-card.md describes them.
"""

import argparse
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

import samevoice as sv
from samevoice import augment, metrics
from samevoice.arrays import Doubles, Flags, Floats, Indices
from samevoice.io.lists.pairs import Pairs
from samevoice.pipeline.batch import score as batch
from samevoice.pipeline.batch.plan import plan
from samevoice.pipeline.jobs.job import Job
from samevoice.pipeline.scoring.decision import DEFAULT_FALSE_ACCEPT, DecisionRule, assess

SETS = {
    "Telephone": ("telephone", "enroll", "test"),
    "Two speakers": ("telephone", "enroll", "two-speaker"),
    "Wideband": ("wideband", "enroll", "test"),
    "Slow": ("wideband", "enroll", "slow-test"),
    "Tempo alone": ("wideband", "enroll", "tempo-test"),
    "Room": ("wideband", "room-enroll", "room-test"),
}
TRACKED_CALLS = 100

Row = tuple[str, Mapping[str, str]]
Change = Callable[[Floats, int], Floats]


class Outcome(NamedTuple):
    """(trials,) each. The last two are None without a calibration."""

    scores: Floats
    is_target: Flags
    sexes: list[str | None]
    speakers: Indices
    """(2, trials): a number for the speaker on each side."""
    llrs: Doubles | None
    accepts: Callable[[float], Flags] | None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", type=Path)
    parser.add_argument("--telephone", default="general-2")
    parser.add_argument("--wideband", default="general-2")
    parser.add_argument("--brief", action="store_true", help="only the first table")
    arguments = parser.parse_args()
    try:
        systems = {"telephone": sv.load(arguments.telephone), "wideband": sv.load(arguments.wideband)}
        table("Error rates", overall(arguments.sets, systems))
        if not arguments.brief:
            table("Slow speech, with a transform", adapted(arguments.sets / "wideband", systems["wideband"]))
            table("By duration", by_duration(arguments.sets, systems))
            table("Other conditions", other_conditions(arguments.sets, systems))
            table("Identification", identification(arguments.sets, systems))
            table("Tracking", tracking(arguments.sets / "telephone", systems["telephone"]))
    except sv.SamevoiceError as error:
        parser.error(str(error))


def overall(root: Path, systems: Mapping[str, sv.System]) -> Iterator[Row]:
    for name, (band, enrollments, tests) in SETS.items():
        found = run(systems[band], root / band / enrollments, root / band / tests, two_speaker=tests == "two-speaker")
        scores, is_target = found.scores, found.is_target
        cells = {"EER": percent(metrics.eer(scores, is_target), 2)}
        cells["95% interval"] = " to ".join(map(percent, metrics.eer_interval(scores, is_target, *found.speakers)))
        for heading, sex in (("Women", "f"), ("Men", "m")):
            own = np.array(found.sexes) == sex
            cells[heading] = percent(metrics.eer(scores[own], is_target[own]))
        if found.llrs is not None:
            cells |= decisions(found) | {"Strangers at 0.1%": percent(found.accepts(0.001)[~is_target].mean(), 2)}
            cells["Cllr"] = f"{metrics.cllr(found.llrs, is_target):.3f}"
            cells["Least Cllr"] = f"{metrics.min_cllr(found.llrs, is_target):.3f}"
        yield name, cells


def adapted(folder: Path, system: sv.System) -> Iterator[Row]:
    """The transform is learned from slowed speech of training speakers."""
    system = system.adapt(folder / "slow-train", "slowed", folder / "train", skip_bad=True)
    for name in ("slow-test", "test"):
        trials, cells = sv.Trials.read(folder / name / "trials"), {}
        for transform in ("none", "slowed", "auto"):
            scores = system.score(folder / "enroll", folder / name, transform=transform).aligned(trials)
            cells[f"EER with {transform}"] = percent(metrics.eer(scores, trials.is_target))
        yield name, cells


def by_duration(root: Path, systems: Mapping[str, sv.System]) -> Iterator[Row]:
    """Both sides are cut from the enrollments, which are the longest recordings."""
    lengths = {"telephone": [(5, 5), (10, 10), (30, 5), (30, 30), (120, 60)], "wideband": [(4, 4), (10, 10), (20, 20)]}
    for band, pairs in lengths.items():
        data = sv.Dataset.read(root / band / "enroll")
        for seconds in pairs:
            sides = [changed(data, lambda samples, rate, cut=cut: samples[: cut * rate]) for cut in seconds]
            yield "{}, {} s and {} s".format(band.title(), *seconds), summary(run(systems[band], *sides, across(data)))


def other_conditions(root: Path, systems: Mapping[str, sv.System]) -> Iterator[Row]:
    enrollments, tests = (sv.Dataset.read(root / "wideband" / name) for name in ("enroll", "test"))
    trials, rng = sv.Trials.read(tests.trials_path), np.random.default_rng(0)
    calls = changed(tests, lambda samples, rate: augment.speed(augment.telephone(samples, rate, rng), 8000 / rate))
    yield "Microphone against telephone", summary(run(systems["telephone"], enrollments, calls, trials))
    cut_off = (
        changed(data, lambda samples, rate: augment.speed(augment.speed(samples, 1.45), 1 / 1.45))
        for data in (enrollments, tests)
    )
    yield "Both cut off at 5.5 kHz", summary(run(systems["telephone"], *cut_off, trials))
    changes: dict[str, Change] = {
        "Both played backwards": lambda samples, rate: samples[::-1],
        "Both clipped hard": lambda samples, rate: samples.clip(-samples.std(), samples.std()),
        "Both 20% higher and faster": lambda samples, rate: augment.speed(samples, 1.2),
    }
    for name, change in changes.items():
        yield name, summary(run(systems["wideband"], changed(enrollments, change), changed(tests, change), trials))


def identification(root: Path, systems: Mapping[str, sv.System]) -> Iterator[Row]:
    """Every other speaker is enrolled, from one chapter. The rest are strangers."""
    for band, system in systems.items():
        known = [own[0] for own in list(sv.Dataset.read(root / band / "enroll").by_speaker().values())[::2]]
        people, chapters = (
            {each.speaker: system.enroll(each.audio, force=True) for each in known},
            {each.session for each in known},
        )
        tests = [each for each in sv.Dataset.read(root / band / "test") if each.session not in chapters]
        answers = [(each.speaker, system.identify(people, each.audio).name) for each in tests]
        cells = {
            "Named rightly": np.mean([name == speaker for speaker, name in answers if speaker in people]),
            "Strangers named": np.mean([name is not None for speaker, name in answers if speaker not in people]),
        }
        yield f"{band.title()}, {len(people)} people", {heading: percent(share) for heading, share in cells.items()}


def tracking(folder: Path, system: sv.System) -> Iterator[Row]:
    """Shares of the moments of speech, for a target who was enrolled from another chapter."""
    turns: dict[str, list[tuple[float, float, str]]] = {}
    for _, call, _, start, length, _, _, speaker, *_ in map(str.split, (folder / "two-speaker/rttm").open()):
        turns.setdefault(call, []).append((float(start), float(start) + float(length), speaker))
    utterances = {each.id: each for name in ("enroll", "two-speaker") for each in sv.Dataset.read(folder / name)}
    trials = sv.Trials.read(folder / "two-speaker/trials")
    rows, moments = np.flatnonzero(trials.is_target), []
    for row in rows[:: -(-len(rows) // TRACKED_CALLS)]:
        model, call = (utterances[name] for name in trials.pairs[row])
        track = system.track(system.enroll(model.audio, force=True), call.audio)
        own = [(start, end) for start, end, speaker in turns[call.id] if speaker == model.speaker]
        moments.append((track.scores, within(track.times, own), within(track.times, track.segments or [])))
    scores, is_target, is_marked = map(np.concatenate, zip(*moments, strict=True))
    shares = metrics.eer(scores, is_target), is_marked[~is_target].mean(), is_marked[is_target].mean()
    yield "Calls", dict(zip(("EER", "Other voice marked", "Target marked"), map(percent, shares), strict=True))


def run(
    system: sv.System,
    enrollments: Path | sv.Dataset,
    tests: Path | sv.Dataset,
    trials: sv.Trials | None = None,
    two_speaker: bool = False,
) -> Outcome:
    """As `System.score`, but keeping all that a decision needs."""
    model = system._model
    options = model.scoring_options({}, two_speaker)
    with Job({"skip_bad": True}) as job:
        work = plan(job, enrollments, tests, trials)
        rows, scores = batch.Outcomes.join(batch.run(model, options, work, job))
    models = [work.models[index][0] for index in work.trials.pairs.enroll[rows]]
    speakers = [each.speaker for each in models], [work.tests[index].speaker for index in work.trials.pairs.test[rows]]
    numbers = np.unique(speakers, return_inverse=True)[1].reshape(2, -1)
    found = Outcome(scores.scores, work.same_speaker()[rows], [each.sex for each in models], numbers, None, None)
    if calibration := model.calibrations.get(options.key):
        return found._replace(
            llrs=assess(calibration, scores)[0],
            accepts=lambda rate: DecisionRule({"false_accept": rate}).decide(calibration, scores).accepted,
        )
    return found


def decisions(found: Outcome) -> dict[str, str]:
    if found.accepts is None:
        return {}
    accepted = found.accepts(DEFAULT_FALSE_ACCEPT)
    strangers, targets = accepted[~found.is_target].mean(), accepted[found.is_target].mean()
    return {"Strangers accepted": percent(strangers, 2), "Targets accepted": percent(targets)}


def summary(found: Outcome) -> dict[str, str]:
    return {"EER": percent(metrics.eer(found.scores, found.is_target))} | decisions(found)


def changed(data: sv.Dataset, change: Change) -> sv.Dataset:
    def apply(utterance: sv.Utterance) -> sv.Utterance:
        rate = utterance.audio.rate
        samples = change(np.concatenate(list(utterance.audio.blocks(rate))), rate)
        return dataclasses.replace(utterance, audio=sv.Audio(samples, rate, name=utterance.id))

    return sv.Dataset(map(apply, data), data.name)


def across(data: sv.Dataset) -> sv.Trials:
    """Every pair of one sex and two chapters."""
    rows = [
        (row, column, first.speaker == second.speaker)
        for row, first in enumerate(data)
        for column, second in enumerate(data)
        if first.sex == second.sex and first.session != second.session
    ]
    ids, (models, tests, is_target) = tuple(each.id for each in data), np.array(rows).T
    return sv.Trials(Pairs(ids, ids, models, tests), is_target)


def within(times: Doubles, spans: list[tuple[float, float]]) -> Flags:
    starts, ends = np.reshape(spans, (-1, 2)).T
    return ((times[:, None] >= starts) & (times[:, None] < ends)).any(axis=1)


def percent(share: float, digits: int = 1) -> str:
    return f"{100 * share:.{digits}f}"


def table(title: str, rows: Iterator[Row]) -> None:
    print(f"\n{title}, in percent\n")
    for index, (name, cells) in enumerate(rows):
        if not index:
            print(f"| | {' | '.join(cells)} |\n|{'---|' * (len(cells) + 1)}")
        print(f"| {name} | {' | '.join(cells.values())} |", flush=True)


if __name__ == "__main__":
    main()
