"""Commands that make or extend a system."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import samevoice as sv
from samevoice.cli.options import (
    Data,
    Enrollments,
    Output,
    Settings,
    SystemName,
    Tests,
    TrialList,
    TwoSpeaker,
    check_output,
    job_options,
    long_job,
    method_options,
    parse_settings,
    taking,
)
from samevoice.cli.printing import say


@taking(job_options)
def train(
    data: Data,
    recipe: Annotated[
        str, typer.Option(help="telephone, wideband, telephone-gmm, wideband-gmm, wideband-ivector, or a TOML file.")
    ],
    output: Output,
    cohort: Annotated[Path | None, typer.Option(help="Other speakers, for score normalization.")] = None,
    backend_data: Annotated[
        Path | None, typer.Option(help="Speakers with several recordings each, for the back end. By default DATA.")
    ] = None,
    ubm: Annotated[
        Path | None, typer.Option(help="A diagonal GMM in Kaldi's format, in place of training a UBM.")
    ] = None,
    settings: Settings = None,
    **options: Any,
) -> None:
    """Train a system on your own speech."""
    check_output(output, [data, recipe, cohort, backend_data, ubm], "system")
    given = sv.kaldi.read_gmm(ubm) if ubm else None
    with long_job(options) as job:
        system = sv.train(
            data, recipe, cohort=cohort, backend_data=backend_data, settings=parse_settings(settings), ubm=given, **job
        )
    system.save(output)
    say(f"Saved {output}. It gives scores; `samevoice calibrate` adds decisions.")


@taking(job_options)
def adapt(
    system: SystemName,
    name: Annotated[str, typer.Option(help="What --transform will call it, such as slow.")],
    output: Output,
    data: Annotated[Path | None, typer.Argument(metavar="DATA", help="Speech of the kind to transform.")] = None,
    reference: Annotated[Path | None, typer.Option(help="Normal speech. By default the UBM stands for it.")] = None,
    kind: Annotated[
        Literal["full", "diagonal", "offset"], typer.Option(help="Simpler kinds need less speech.")
    ] = "full",
    copy_from: Annotated[
        str | None, typer.Option(help="In place of DATA: a system that has this transform, or a Kaldi .mat file.")
    ] = None,
    **options: Any,
) -> None:
    """Learn an fMLLR transform for slow speech, or any other style or channel."""
    if (data is None) == (copy_from is None):
        raise sv.SamevoiceError("adapt needs either DATA or --copy-from")
    check_output(output, [data, reference], "system")
    adapted = sv.load(system)
    if copy_from:
        source = sv.kaldi.read_transform(copy_from) if copy_from.endswith(".mat") else sv.load(copy_from)
        adapted = adapted.with_transform(name, source)
    elif data:
        with long_job(options) as job:
            adapted = adapted.adapt(data, name, reference, kind=kind, **job)
    adapted.save(output)
    gain = f", which raises the log-likelihood by {adapted.transforms[name].gain:.3f} for each frame" if data else ""
    say(f"Saved {output} with the transform {name}{gain}.")


@taking(method_options, job_options)
def calibrate(
    system: SystemName,
    enroll: Enrollments,
    test: Tests,
    output: Output,
    trials: TrialList = None,
    two_speaker: TwoSpeaker = False,
    **options: Any,
) -> None:
    """Learn likelihood ratios and decisions from trials of speakers that the system has not heard."""
    check_output(output, [enroll, test, trials or test / "trials"], "system")
    loaded = sv.load(system)
    with long_job(options) as job:
        calibrated = loaded.calibrate(enroll, test, trials, two_speaker=two_speaker, **job)
    calibrated.save(output)
    say(f"Saved {output}, which now gives likelihood ratios and decisions.")
