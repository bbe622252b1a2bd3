"""Print a system's error rates on six public corpora, at the default false-accept rate of 1%.

    python -m accuracy.benchmark SPEECH [--system SYSTEM] [--noise NOISE] [--left-out WORK]
                                        [--published MODEL.onnx --work FOLDER --chart FILE.png]

The speech is real. Telephone lines, shared sounds, calls and slow speech are simulated.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

import samevoice as sv
from accuracy import cells, chart, command, conditions, published, sets
from accuracy.conditions import AS_RECORDED, BANDS, on_both_sides
from accuracy.markdown import Row, table
from accuracy.outcomes import Outcome, measure
from accuracy.sets import LIBRISPEECH, SETS, TrialSet
from bundled import scenes
from papers.experiments.report import announce
from samevoice.pipeline.model.storage import BUNDLED

ADAPTATION_RECORDINGS = 150
TRANSFORM = "slowed"
EXAMPLE_CLIP = Path(__file__).resolve().parents[2] / "examples/audio/a1.ogg"

Outcomes = Mapping[str, Outcome]


def benchmark(options: argparse.Namespace) -> None:
    system = sv.load(options.system)
    left_out = load_left_out(options.left_out, system, options.system, options.sets) if options.left_out else {}
    network = options.published and sv.load(options.published)
    shared = conditions.shared_sounds(options.speech, options.noise) if options.noise else {}
    known, unknown, theirs, harder = defaultdict(dict), defaultdict(dict), {}, {}
    for name in options.sets:
        announce(SETS[name].title)
        trial_set = sets.evaluation(options.speech, name)
        for band, channel in BANDS.items():
            heard = on_both_sides(channel, trial_set)
            known[band][name] = measure(system, heard)
            if left_out:
                unknown[band][name] = measure(left_out[name], heard)
        if network:
            theirs[name] = published.measure(network, trial_set, options.work)
        if name == LIBRISPEECH and not options.brief:
            harder["Different channels"] = across_channels(system, trial_set)
            harder["Slow speech"] = slow_speech(system, trial_set, options.speech)
            harder["A sound in both recordings"] = {
                sound: measure(system, change(trial_set)) for sound, change in shared.items()
            }

    print(f"# {system.name}, digest {system.digest}\n\nRates are in percent, and Cllr is in bits.")
    print_corpora(known)
    for title, by_condition in harder.items():
        table(f"{title}, simulated on LibriSpeech", ((row, cells.summary(each)) for row, each in by_condition.items()))
    for band, by_set in unknown.items():
        table(f"{band}, with the corpus left out of the cohort and the calibration", with_mean(by_set, cells.rates))
    if network:
        compare(system, known[AS_RECORDED], theirs, options)


def load_left_out(folder: Path, system: sv.System, source: str, names: Sequence[str]) -> dict[str, sv.System]:
    """For each set, the copy of the system that `bundled.build` made without its corpus."""
    copies = {}
    for name in names:
        copies[name] = sv.load(path := folder / f"{Path(source).stem}-without-{SETS[name].corpus}.system")
        if not has_same_scorer(copies[name], system):
            raise sv.SamevoiceError(f"{path}: is from another build than {source}; run bundled.build again")
    return copies


def has_same_scorer(first: sv.System, second: sv.System) -> bool:
    """Two releases may give one scorer different fingerprints, so the embeddings of a clip decide."""
    embeddings = [next(system.embed(EXAMPLE_CLIP))[1] for system in (first, second)]
    return embeddings[0].shape == embeddings[1].shape and np.allclose(*embeddings, atol=1e-5)


def across_channels(system: sv.System, trial_set: TrialSet) -> Outcomes:
    return {
        "Each side on its own telephone line": measure(system, on_both_sides(scenes.own_lines, trial_set)),
        "Enrolled as recorded, tested on a line": measure(system, conditions.telephone_tests(trial_set)),
        "Calls with two speakers": measure(system, conditions.calls(trial_set), two_speaker=True),
    }


def slow_speech(system: sv.System, trial_set: TrialSet, speech: Path) -> Outcomes:
    slow, normal = conditions.slow_tests(trial_set), sets.training(speech, LIBRISPEECH, ADAPTATION_RECORDINGS)
    found = {"Slow tests": measure(system, slow, transform="none")}
    try:
        adapted = system.adapt(conditions.through(conditions.slowed, normal), TRANSFORM, normal)
    except sv.SamevoiceError as error:
        announce(f"No transform: {error}")
        return found
    return found | {
        "Slow tests, with the transform": measure(adapted, slow, transform=TRANSFORM),
        "Slow tests, with `auto`": measure(adapted, slow, transform="auto"),
        "Normal tests, with `auto`": measure(adapted, trial_set, transform="auto"),
    }


def with_mean(by_set: Outcomes, columns: Callable[[Outcome], dict[str, str]]) -> list[Row]:
    rows = {SETS[name].title: columns(outcome) for name, outcome in by_set.items()}
    return [*rows.items(), ("Mean", cells.mean(list(rows.values())))]


def print_corpora(by_band: Mapping[str, Outcomes]) -> None:
    for band, by_set in by_band.items():
        table(band, with_mean(by_set, cells.summary))
    recorded = {SETS[name].title: outcome for name, outcome in by_band[AS_RECORDED].items()}
    table(
        "As recorded: rejections and likelihood ratios", ((row, cells.evidence(each)) for row, each in recorded.items())
    )
    for title, sex in (("women and girls", "f"), ("men and boys", "m")):
        own = {row: each.of_sex(sex) for row, each in recorded.items() if sex in each.sexes}
        table(f"As recorded: {title}", ((row, cells.rates(each) | cells.counts(each)) for row, each in own.items()))


def compare(system: sv.System, ours: Outcomes, theirs: Outcomes, options: argparse.Namespace) -> None:
    threshold, theirs = published.decide(theirs)
    name = options.published_name or Path(options.published).stem
    table(f"{name} as recorded, accepting cosines above {threshold:.3f}", with_mean(theirs, cells.summary))
    if options.chart:
        # Having heard the corpora is an advantage that a reader of the chart alone must know of.
        advantage = ", calibrated on other speakers of these corpora" * (options.system in BUNDLED)
        labels = (
            f"samevoice's {system.name} at its default{advantage}",
            f"{name} by plain cosine, at the threshold that accepts 1% of LibriSpeech's impostors",
        )
        chart.draw(dict(zip(labels, (ours, theirs), strict=True)), options.chart)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = command.parser(__doc__)
    add_path = partial(parser.add_argument, type=Path)
    parser.add_argument("--brief", action="store_true", help="skip the harder conditions on LibriSpeech")
    add_path("--noise", help="ESC-10, with a folder for each class: adds the table of shared sounds")
    add_path("--left-out", metavar="WORK", help="where bundled.build wrote the systems with a corpus left out")
    parser.add_argument("--published", metavar="MODEL", help="an ONNX network to compare with, by plain cosines")
    parser.add_argument("--published-name", metavar="NAME", help="what the table and the chart call it")
    add_path("--work", metavar="FOLDER", help="keeps that network's scores for the next run")
    add_path("--chart", metavar="FILE", help="draw the comparison into this image")
    options = parser.parse_args(arguments)
    if options.chart and not options.published:
        parser.error("--chart needs --published")
    if options.published and LIBRISPEECH not in options.sets:
        parser.error(f"--published takes its threshold from {LIBRISPEECH}, so --sets must include that")
    command.run(benchmark, options)


if __name__ == "__main__":
    main()
