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


@click.command(epilog=DATA_HELP)
@click.argument("data", type=Path)
@output_option("The trial list to write.")
@click.option(
    "--size", type=int, default=1_000_000, metavar="N", help="Make at most this many trials. The default is a million."
)
@click.option("--same-sex", is_flag=True, help="Pair each person only with people of the same sex.")
@click.option(
    "--same-session", is_flag=True, help="Also make target trials within one session, which understate the errors."
)
def trials(data: Path, output: Path, **options: Any) -> None:
    """Make a trial list from the labels of a data set.

    Each line of the output is: enroll test target|nontarget
    """
    check_output(output, "trial list")
    listed = sv.make_trials(data, **options)
    listed.save(output)
    targets = int(listed.labels().sum())
    complain("saved", f"{targets:,} target and {len(listed) - targets:,} non-target trials in {output}")


@click.command(epilog=f"{SYSTEM_HELP} {DATA_HELP}")
@output_option("The file of scores to write.")
@click.option("--llr", is_flag=True, help="Write calibrated log-likelihood ratios (LLRs) in place of scores.")
@trial_parameters
@job_options
def score(system: str, enroll: Path, test: Path, output: Path, trials: Path | None, **options: Any) -> None:
    """Score a list of trials between two data sets.

    ENROLL holds the speakers to enroll, and TEST the recordings to test. Each line of the output is: enroll test score
    """
    check_output(output, "score list")
    loaded = sv.load(system)
    with long_job(options) as job:
        scores = loaded.score(enroll, test, trials, **job)
    scores.save(output)
    complain("saved", f"{len(scores):,} scores in {output}")


class _FuseCommand(click.Command):
    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        """Let --apply take all the files that follow it, which click cannot do."""
        words: list[str] = []
        for word in (part for each in arguments for part in (each.split("=", 1) if each[:8] == "--apply=" else [each])):
            words += ["--apply", word] if words[-2:-1] == ["--apply"] and not word.startswith("-") else [word]
        return super().parse_args(context, words)


@click.command(cls=_FuseCommand)
@click.argument("scores", type=Path, nargs=-1, required=True)
@click.option("--trials", type=Path, required=True, help="The trials to learn from, labelled target or nontarget.")
@click.option(
    "--apply",
    type=Path,
    multiple=True,
    metavar="SCORES...",
    help="Apply the weights to these score files, one for each of SCORES and in the same order.",
)
@click.option(
    "--prior",
    type=float,
    default=0.5,
    metavar="P",
    help="Weight the trials for this prior probability of a target. The default is 0.5.",
)
@output_option("The file of log-likelihood ratios to write.")
def fuse(scores: Sequence[Path], trials: Path, apply: Sequence[Path], prior: float, output: Path) -> None:
    """Calibrate and fuse score files, by logistic regression.

    It learns a weight for each of SCORES, prints the weights, and writes log-likelihood ratios. Without --apply, those
    are for the trials that it learned from.
    """
    check_output(output, "score list")
    fused = sv.fuse(scores, trials, apply or None, prior=prior)
    fused.save(output)
    rows = [("weight", f"{weight:.6g}", path) for weight, path in zip(fused.weights, scores, strict=True)]
    say_table([*rows, ("offset", f"{fused.offset:.6g}", "")])
    complain("saved", f"{len(fused):,} log-likelihood ratios in {output}")


@click.command(epilog=DATA_HELP)
@click.argument("scores", type=Path, nargs=-1, required=True)
@click.option(
    "--trials", type=Path, help="The trial list. It must label each trial target or nontarget, unless --data is given."
)
@click.option(
    "--data",
    type=Path,
    multiple=True,
    help="Take speakers and sexes from this data set. For two sets, give it twice: ENROLL, then TEST.",
)
@click.option("--plot", type=Path, help="Draw the detection error tradeoff (DET) curves, as .png, .svg or .pdf.")
@click.option("--tippett", type=Path, help="Draw a Tippett plot, for scores that are LLRs.")
@click.option(
    "--bayes-error", type=Path, help="Draw the normalized Bayes error over the prior, for scores that are LLRs."
)
@click.option(
    "--costs",
    default="voxceleb",
    metavar="NAME",
    help="Take the DCF's prior and costs from voxceleb (the default), voxsrc, nist-2008 or nist-2010.",
)
@click.option("--prior", type=float, metavar="P", help="Change the DCF's prior probability of a target (P_target).")
@click.option("--miss-cost", type=float, metavar="COST", help="Change the DCF's cost of a miss (C_miss).")
@click.option("--false-accept-cost", type=float, metavar="COST", help="Change the DCF's cost of a false accept (C_fa).")
@click.option(
    "--false-accept",
    type=float,
    multiple=True,
    default=(0.01, 0.001),
    metavar="RATE",
    help="Report the miss rate (FRR) at this false-accept rate (FAR). It can be repeated. "
    "The defaults are 0.01 and 0.001.",
)
@json_option
def evaluate(scores: Sequence[Path], trials: Path | None, data: Sequence[Path], json: bool, **options: Any) -> None:
    """Report error rates: EER, detection costs and Cllr.

    SCORES are score files, from `samevoice score` or another toolkit. EER is the equal error rate, DCF the detection
    cost function, and Cllr the log-likelihood-ratio cost. The actual DCF, Cllr and C_primary mean something only if the
    scores are calibrated log-likelihood ratios (LLRs).
    """
    if len(data) > 2 or not (trials or data):
        raise click.UsageError("Give --trials, or --data once or twice, or both.")
    plots = {name: options[name] for name in ("plot", "tippett", "bayes_error") if options[name]}
    for path in plots.values():
        check_plot(path)
    given = {"prior": options["prior"], "miss": options["miss_cost"], "false_accept": options["false_accept_cost"]}
    changes = {name: value for name, value in given.items() if value is not None}
    costs = dataclasses.replace(sv.metrics.as_costs(options["costs"]), **changes)
    sets = [sv.Dataset.read(path, allow_commands=True) for path in data]  # no audio is read, so no command runs
    listed, both = sv.Trials.read(trials) if trials else None, (sets[0], sets[-1]) if sets else None
    results = {
        str(path): sv.evaluate(path, listed, costs, data=both, false_accepts=options["false_accept"]) for path in scores
    }
    curves = {name: result.curve for name, result in results.items()}
    for name, path in plots.items():
        draw = {"plot": sv.plots.det, "tippett": sv.plots.tippett}.get(name)
        save_plot(draw(curves) if draw else sv.plots.bayes_error(curves, costs=costs), path)
    if json:
        say_json([{"scores": name} | _record(result) for name, result in results.items()])
        return
    for name, result in results.items():
        _report(name, result)


def _report(name: str, result: sv.Evaluation) -> None:
    costs = f"P_target {result.costs.prior:g}, C_miss {result.costs.miss:g}, C_fa {result.costs.false_accept:g}"
    columns, if_ratios = [result, *result.by_sex.values()], "if the scores are LLRs"

    def row(label: str, field: str, form: str, remark: str = "") -> list[str]:
        return ["", label, *(format(getattr(each, field), form) for each in columns), remark]

    interval = "95% confidence interval {:.2%} to {:.2%}".format(*result.eer_interval) if result.eer_interval else ""
    rows = [
        row("EER", "eer", ".2%", interval),
        row("minDCF", "min_dcf", ".3f", costs),
        row("actual DCF", "actual_dcf", ".3f", if_ratios),
        row("minCllr", "min_cllr", ".3f"),
        row("Cllr", "cllr", ".3f", if_ratios),
        row("min C_primary", "min_c_primary", ".3f", "NIST 2016"),
        row("C_primary", "c_primary", ".3f", if_ratios),
    ]
    for rate in result.miss_rates:
        remark = f"at {100 * rate:g}% FAR"
        remark += ", which needs more non-target trials to measure" * (0 < rate * result.nontargets < 1)
        rows.append(["", "miss rate", *(f"{each.miss_rates[rate]:.2%}" for each in columns), remark])
    if result.by_sex:
        heading = ["", "", "all", *({"f": "female", "m": "male"}[sex] for sex in result.by_sex), ""]
        rows = [heading, row("targets", "targets", ","), row("non-targets", "nontargets", ","), *rows]
    say(f"{name}: {result.targets:,} target and {result.nontargets:,} non-target trials")
    say_table(rows)


def _record(result: sv.Evaluation) -> dict[str, Any]:
    return {name: value for name, value in vars(result).items() if name != "curve"} | {
        "costs": dataclasses.asdict(result.costs),
        "by_sex": {sex: _record(own) for sex, own in result.by_sex.items()},
    }
