"""Print the benchmark's error rates after `calibrate` on recordings of each corpus's training speakers.

    python -m accuracy.own_audio SPEECH [--system SYSTEM] [--recordings COUNT...] [--labels] [--telephone]

Unless --labels is given, the calibration is not told who speaks.
"""

import argparse
from collections.abc import Iterator, Sequence

import samevoice as sv
from accuracy import cells, command, conditions, sets
from accuracy.conditions import AS_RECORDED, BANDS, TELEPHONE
from accuracy.markdown import Row, table
from accuracy.outcomes import measure
from papers.experiments.report import announce


def calibrated_rows(system: sv.System, name: str, band: str, options: argparse.Namespace) -> Iterator[Row]:
    title = sets.SETS[name].title
    announce(title)
    trial_set = conditions.on_both_sides(BANDS[band], sets.evaluation(options.speech, name))
    data = conditions.through(BANDS[band], sets.training(options.speech, name, max(options.recordings)))
    if not options.labels:
        data = [sv.Utterance(each.id, each.id, each.audio) for each in data]
    for count in sorted({min(count, len(data)) for count in options.recordings}):
        row = {"Recordings": str(count)}
        try:
            calibrated = system.calibrate(data[:count], skip_bad=True)
        except sv.SamevoiceError as error:
            announce(f"{title}, {count} recordings: {error}")
        else:
            row |= cells.rates(measure(calibrated, trial_set))
        yield title, row


def experiment(options: argparse.Namespace) -> None:
    system, band = sv.load(options.system), TELEPHONE if options.telephone else AS_RECORDED
    rows = [row for name in options.sets for row in calibrated_rows(system, name, band, options)]
    print(f"# {system.name}\n\nRates are in percent. A row without any is a calibration that was refused.")
    table(f"{band}, calibrated {'with' if options.labels else 'without'} labels", rows)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = command.parser(__doc__)
    parser.add_argument("--recordings", nargs="+", type=int, default=[400], metavar="COUNT", help="400 at most")
    parser.add_argument("--labels", action="store_true", help="tell the calibration who speaks")
    parser.add_argument("--telephone", action="store_true", help="put everything on one simulated telephone line")
    options = parser.parse_args(arguments)
    if min(options.recordings) < 1:
        parser.error("--recordings must be 1 or more")
    command.run(experiment, options)


if __name__ == "__main__":
    main()
