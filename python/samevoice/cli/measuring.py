"""Commands for experiments."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

import typer

import samevoice as sv
from samevoice.cli import figures
from samevoice.cli.options import (
    Enrollments,
    Json,
    Output,
    SystemName,
    Tests,
    TrialList,
    TwoSpeaker,
    check_output,
    job_options,
    long_job,
    method_options,
    taking,
)
from samevoice.cli.printing import complain, say, say_json, say_table


@taking(method_options, job_options)
def score(
    system: SystemName,
    enroll: Enrollments,
    test: Tests,
    output: Output,
    trials: TrialList = None,
    two_speaker: TwoSpeaker = False,
    llr: Annotated[bool, typer.Option("--llr", help="Write calibrated log-likelihood ratios.")] = False,
    **options: Any,
) -> None:
    """Score a list of trials, as `enroll test score` lines."""
    check_output(output, [system, enroll, test, trials or test / "trials"])
    loaded = sv.load(system)
    with long_job(options) as job:
        scores = loaded.score(enroll, test, trials, two_speaker=two_speaker, llr=llr, **job)
    scores.save(output)
    complain("saved", f"{len(scores):,} scores in {output}")


def evaluate(
    scores: Annotated[list[Path], typer.Argument(metavar="SCORES...", help="Files that score wrote, or the like.")],
    trials: Annotated[Path, typer.Option(help="The trials, labelled target or nontarget.")],
    plot: Annotated[Path | None, typer.Option(help="Draw the DET curves, as .png, .svg or .pdf.")] = None,
    tippett: Annotated[Path | None, typer.Option(help="Draw a Tippett plot, for scores that are LLRs.")] = None,
    costs: Annotated[str, typer.Option(help="For the DCF: voxceleb, voxsrc, nist-2008 or nist-2010.")] = "voxceleb",
    json: Json = False,
) -> None:
    """Report error rates: EER, detection costs and Cllr."""
    figures.check(plot)
    figures.check(tippett)
    listed = sv.Trials.read(trials)
    results = {str(path): sv.evaluate(path, listed, costs) for path in scores}
    curves = {name: result.curve for name, result in results.items()}
    if plot:
        figures.save(sv.plots.det(curves), plot)
    if tippett:
        figures.save(sv.plots.tippett(curves), tippett)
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
