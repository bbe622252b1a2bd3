"""Arguments that several commands share."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import samevoice as sv
from samevoice.cli.output import progress_bars
from samevoice.errors import SamevoiceError

if TYPE_CHECKING:
    from samevoice.io.audio.audio import AudioFile

Options = dict[str, Any]
Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

DATA_HELP = "A data set is a folder of speaker folders, a Kaldi data directory, a CSV file, or a file of embeddings."
DEFAULT_SYSTEM = "general-2"
SYSTEM_HELP = "SYSTEM is a saved system, a bundled one such as general-2, or a published network's .onnx file."


def together(*decorators: Decorator) -> Decorator:
    return lambda command: reduce(lambda inner, decorate: decorate(inner), reversed(decorators), command)


def output_option(text: str) -> Decorator:
    return click.option("-o", "--output", type=Path, required=True, help=text)


def _part_option(name: str, metavar: str, text: str) -> Decorator:
    """It chooses a part of each file, which `audio_files` sees to."""

    def keep(context: click.Context, _: click.Parameter, values: Sequence[str]) -> None:
        context.meta[name] = values

    return click.option(name, multiple=True, metavar=metavar, help=text, callback=keep, expose_value=False)


excerpt_options = together(
    _part_option("--start", "TIME", "Begin here, such as 90 or 1:30. Give it once for all files, or once for each."),
    _part_option("--end", "TIME|all", "Stop here. Likewise."),
)
json_option = click.option("--json", is_flag=True, help="Print JSON.")
settings_option = click.option(
    "--set", "settings", multiple=True, metavar="KEY=VALUE", help="Change a setting of the recipe."
)
two_speaker_option = click.option("--two-speaker", is_flag=True, help="The person may be one of two in the recording.")
listening_options = together(
    click.option(
        "--system",
        metavar="SYSTEM",
        help="A saved system, a bundled one or a .onnx file. By default the bundled one that suits the voiceprint.",
    ),
    _part_option("--channel", "N|all", "The channel to use, from 0. Give it once for all files, or once for each."),
    excerpt_options,
    json_option,
)
method_options = together(
    click.option("--norm", metavar="none|z|h|t|zt|s|as|am", help="Score normalization. By default the recipe's."),
    click.option("--transform", metavar="none|NAME|auto", help="An fMLLR transform for the test speech."),
    click.option("--backend", metavar="cosine|plda", help="How embeddings are compared."),
)
decision_options = together(
    click.option("--false-accept", type=float, help="The share of strangers that may be accepted; 0.01 by default."),
    click.option("--prior", type=float, help="Decide by expected cost: how likely the same person is beforehand."),
    click.option("--miss-cost", type=float, help="With --prior: the cost of rejecting the right person; 1 by default."),
    click.option("--false-accept-cost", type=float, help="With --prior: the cost of accepting a stranger; likewise."),
    click.option("--threshold", type=float, help="Accept scores from this value up. It needs no calibration."),
    method_options,
)
job_options = together(
    click.option("--skip-bad", is_flag=True, help="Leave out recordings that cannot be used, and list them."),
    click.option("--cache", type=Path, help="A folder that keeps features, and lets training resume."),
    click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address."),
    click.option("--allow-commands", is_flag=True, help="Run the commands in .scp files."),
)
trial_options = together(
    click.option("--trials", type=Path, help="The pairs to score. By default TEST/trials, or else all pairs."),
    two_speaker_option,
    method_options,
)
trial_parameters = together(
    click.argument("system"), click.argument("enroll", type=Path), click.argument("test", type=Path), trial_options
)


@contextmanager
def long_job(options: Options) -> Iterator[Options]:
    """Yield the options with progress bars added."""
    import signal

    # A cluster's scheduler ends a job with SIGTERM, which would otherwise leave the scratch files behind.
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with progress_bars() as progress:
            yield options | {"progress": progress}
    finally:
        signal.signal(signal.SIGTERM, before)


def audio_files(paths: Sequence[Path]) -> list["AudioFile"]:
    """With the running command's --channel, --start and --end."""

    def for_each(option: str, pattern: str, wanted: str) -> list[str | None]:
        given = click.get_current_context().meta.get(option) or ["all"]
        if len(given) not in (1, len(paths)) or not all(re.fullmatch(f"{pattern}|all", text) for text in given):
            raise SamevoiceError(f"{option} takes {wanted} or 'all', once or for each of the {len(paths)} file(s)")
        return [None if text == "all" else text for text in given] * (len(paths) // len(given))

    def seconds(text: str) -> float:
        return reduce(lambda so_far, part: 60 * so_far + float(part), text.split(":"), 0.0)

    times = (for_each(option, r"(\d+:){0,2}\d*\.?\d+", "seconds, MINUTES:SECONDS") for option in ("--start", "--end"))
    return [
        sv.AudioFile(
            path, None if channel is None else int(channel), seconds(start or "0"), seconds(end) if end else None
        )
        for path, channel, start, end in zip(
            paths, for_each("--channel", r"\d{1,9}", "a number from 0"), *times, strict=True
        )
    ]


def as_data(path: Path) -> "Path | list[sv.Utterance]":
    """A data set, or the part of one recording that --start and --end choose."""
    if not any(map(click.get_current_context().meta.get, ("--start", "--end"))):
        return path
    return [sv.Utterance(path.stem, path.stem, audio_files([path])[0])]


def judge(system: str | None) -> Any:
    """The package's own functions have a system's signatures, and choose among the bundled ones."""
    return sv.load(system) if system else sv


def open_people(path: Path, system: str | None) -> "Path | sv.Gallery":
    """A folder of voiceprints, or a gallery that exists."""
    return path if path.is_dir() else open_gallery(path, system)


def open_gallery(path: Path, system: str | None, may_be_new: bool = False) -> "sv.Gallery":
    if not may_be_new and not (path.is_file() and path.stat().st_size):
        raise SamevoiceError(f"{path}: there is no such gallery; check the path, or make it by enroll --gallery")
    return click.get_current_context().with_resource(sv.Gallery(path, system=system))


def parse_settings(pairs: Sequence[str]) -> Options:
    """A value is TOML or, failing that, a bare word."""
    import tomllib

    settings = {}
    for key, equals, text in (pair.partition("=") for pair in pairs):
        if not equals:
            raise SamevoiceError(f"--set takes KEY=VALUE, not {key!r}")
        try:
            settings[key.strip()] = tomllib.loads(f"value = {text}")["value"]
        except (ValueError, RecursionError):
            settings[key.strip()] = text.strip()
    return settings
