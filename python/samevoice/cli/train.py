"""Commands that make or extend a system."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import click

import samevoice as sv
from samevoice.cli.options import (
    DATA_HELP,
    SYSTEM_HELP,
    job_options,
    long_job,
    output_option,
    parse_settings,
    settings_option,
    trial_options,
)
from samevoice.cli.output import check_output, say

_system_output = output_option("The system to write, such as my.system.")


@click.command(epilog=DATA_HELP)
@click.argument("data", type=Path)
@click.option(
    "--recipe",
    required=True,
    metavar="NAME|FILE",
    help="The kind of system: telephone or wideband (supervectors), telephone-gmm or wideband-gmm (GMM-UBM), "
    "wideband-ivector (i-vectors and PLDA), embeddings (PLDA on your own vectors), or a TOML file.",
)
@_system_output
@click.option("--cohort", type=Path, help="Normalize scores against the impostors in this data set of other speakers.")
@click.option(
    "--backend-data",
    type=Path,
    help="Train the back end on this data set, which has several recordings of each speaker. The default is DATA.",
)
@click.option(
    "--ubm",
    type=Path,
    help="Use this diagonal GMM in Kaldi's format as the universal background model (UBM), and train none.",
)
@settings_option
@job_options
def train(
    data: Path,
    recipe: str,
    output: Path,
    cohort: Path | None,
    backend_data: Path | None,
    ubm: Path | None,
    settings: Sequence[str],
    **options: Any,
) -> None:
    """Train a system on your own data set."""
    check_output(output, "system")
    given = sv.kaldi.read_gmm(ubm) if ubm else None
    with long_job(options) as job:
        system = sv.train(
            data, recipe, cohort=cohort, backend_data=backend_data, settings=parse_settings(settings), ubm=given, **job
        )
    system.save(output)
    say(f"Saved {output}. It gives scores; `samevoice calibrate` adds decisions.")


@click.command(epilog=f"{SYSTEM_HELP} {DATA_HELP}")
@click.argument("system")
@click.argument("data", type=Path, required=False)
@click.option("--name", required=True, help="The name by which --transform will choose it, such as slow.")
@_system_output
@click.option(
    "--reference",
    type=Path,
    help="Map DATA to this data set of normal speech. By default it is mapped to the system's UBM.",
)
@click.option(
    "--kind",
    type=click.Choice(["full", "diagonal", "offset"]),
    default="full",
    help="The form of the transform. The default is full; the others need less speech.",
)
@click.option(
    "--copy-from",
    metavar="PATH",
    help="Copy the transform from this system or Kaldi .mat file, in place of learning it from DATA.",
)
@job_options
def adapt(
    system: str,
    data: Path | None,
    name: str,
    output: Path,
    reference: Path | None,
    kind: Literal["full", "diagonal", "offset"],
    copy_from: str | None,
    **options: Any,
) -> None:
    """Learn an fMLLR transform for a speaking style or a channel.

    DATA is a data set of that kind of speech, such as slow speech.
    """
    if (data is None) == (copy_from is None):
        raise sv.SamevoiceError("adapt needs either DATA or --copy-from")
    check_output(output, "system", updates=system)
    adapted = sv.load(system)
    if copy_from:
        source = sv.kaldi.read_transform(copy_from) if copy_from.endswith(".mat") else sv.load(copy_from)
        adapted = adapted.with_transform(name, source)
    elif data:
        with long_job(options) as job:
            adapted = adapted.adapt(data, name, reference, kind=kind, **job)
    adapted.save(output)
    gain = f", which raises the log-likelihood by {adapted.transforms[name].gain:.3f} per frame" if data else ""
    say(f"Saved {output} with the transform {name}{gain}.")


@click.command(epilog=f"{SYSTEM_HELP} {DATA_HELP}")
@_system_output
@click.argument("system")
@click.argument("data", type=Path)
@click.argument("test", type=Path, required=False)
@trial_options
@job_options
def calibrate(system: str, data: Path, test: Path | None, output: Path, trials: Path | None, **options: Any) -> None:
    """Fit likelihood ratios and thresholds to your own audio.

    DATA should sound like the audio that the system will judge. It is a data set, or one folder of unlabelled
    recordings, without subfolders, in which some people speak more than once. With TEST, DATA holds the enrollments,
    and the trials are those between the two. Existing voiceprints stay valid.
    """
    from samevoice.pipeline.training.calibrate import NOTE

    check_output(output, "system", updates=system)
    loaded = sv.load(system)
    with long_job(options) as job:
        calibrated = loaded.calibrate(data, test, trials, **job)
    calibrated.save(output)
    say(*(note.removeprefix(NOTE) for note in calibrated.describe()["notes"] if note.startswith(NOTE)))
    say(f"Saved {output}, which now gives likelihood ratios and decisions. Use it with --system {output}")
