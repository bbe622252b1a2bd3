"""Commands for experiments."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import samevoice as sv
from samevoice.cli.options import (
    DATA_HELP,
    SYSTEM_HELP,
    job_options,
    json_option,
    long_job,
    output_option,
    trial_parameters,
)
from samevoice.cli.output import check_output, check_plot, complain, save_plot, say, say_json, say_table


@click.command(epilog=f"{SYSTEM_HELP} {DATA_HELP}")
@output_option("The file of scores to write.")
@click.option("--llr", is_flag=True, help="Write calibrated log-likelihood ratios.")
@trial_parameters
@job_options
def score(system: str, enroll: Path, test: Path, output: Path, trials: Path | None, **options: Any) -> None:
    """Score a list of trials between two data sets.

    Each line of the output is: enroll test score
    """
    check_output(output, "score list")
    loaded = sv.load(system)
    with long_job(options) as job:
        scores = loaded.score(enroll, test, trials, **job)
    scores.save(output)
    complain("saved", f"{len(scores):,} scores in {output}")


@click.command()
@click.argument("scores", type=Path, nargs=-1, required=True)
@click.option("--trials", type=Path, required=True, help="The trials, labelled target or nontarget.")
@click.option("--plot", type=Path, help="Draw the DET curves, as .png, .svg or .pdf.")
@click.option("--tippett", type=Path, help="Draw a Tippett plot, for scores that are LLRs.")
@click.option(
    "--costs", default="voxceleb", help="For the DCF: voxceleb (the default), voxsrc, nist-2008 or nist-2010."
)
@json_option
def evaluate(
    scores: Sequence[Path], trials: Path, plot: Path | None, tippett: Path | None, costs: str, json: bool
) -> None:
    """Report error rates: EER, detection costs and Cllr.

    SCORES are files that score wrote, or the like.
    """
    check_plot(plot)
    check_plot(tippett)
    listed = sv.Trials.read(trials)
    results = {str(path): sv.evaluate(path, listed, costs) for path in scores}
    curves = {name: result.curve for name, result in results.items()}
    if plot:
        save_plot(sv.plots.det(curves), plot)
    if tippett:
        save_plot(sv.plots.tippett(curves), tippett)
    if json:
        say_json([{"scores": name} | _record(result) for name, result in results.items()])
        return
    for name, result in results.items():
        interval = (
            "95% interval {:.2%} to {:.2%}, by speaker".format(*result.eer_interval) if result.eer_interval else ""
        )
        say(f"{name}: {result.targets:,} target and {result.nontargets:,} non-target trials")
        say_table(
            [
                ("", "EER", f"{result.eer:.2%}", interval),
                ("", "minDCF", f"{result.min_dcf:.3f}", f"{costs} costs"),
                ("", "actual DCF", f"{result.actual_dcf:.3f}", "if the scores are LLRs"),
                ("", "minCllr", f"{result.min_cllr:.3f}", ""),
                ("", "Cllr", f"{result.cllr:.3f}", "if the scores are LLRs"),
            ]
        )


def _record(result: "sv.Evaluation") -> dict[str, Any]:
    return {name: value for name, value in vars(result).items() if name != "curve"} | {
        "costs": dataclasses.asdict(result.costs)
    }
