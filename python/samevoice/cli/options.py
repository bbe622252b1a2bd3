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

DATA_HELP = (
    "A data set is a folder with a subfolder for each speaker, a Kaldi data directory, a manifest such as a CSV file, "
    "or a file of embeddings."
)
DEFAULT_SYSTEM = "general-2"
SYSTEM_HELP = "SYSTEM is a saved system, a bundled one such as general-2, or a published network's .onnx file."
_FOR_EACH = "Give it once for all files, or once for each."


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
    _part_option("--start", "TIME", f"Start at this time, in seconds (90) or minutes and seconds (1:30). {_FOR_EACH}"),
    _part_option("--end", "TIME|all", f"Stop at this time; 'all' reads to the end. {_FOR_EACH}"),
)
json_option = click.option("--json", is_flag=True, help="Print the result as JSON.")
settings_option = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    help="Change a setting of the recipe; `samevoice info RECIPE` lists them. It can be repeated.",
)
two_speaker_option = click.option(
    "--two-speaker", is_flag=True, help="Look for the person in a test recording of two people, such as a call."
)
listening_options = together(
    click.option(
        "--system",
        metavar="SYSTEM",
        help=f"Use this saved system, bundled system or published network (.onnx). The default is {DEFAULT_SYSTEM}, "
        "or the bundled system that made an older voiceprint.",
    ),
    _part_option("--channel", "N|all", f"Use only this channel, counted from 0. {_FOR_EACH}"),
    excerpt_options,
    json_option,
)
method_options = together(
    click.option(
        "--norm",
        metavar="NAME",
        help="Normalize scores against the impostor cohort: none, z (Z-norm), h (H-Norm), t (T-norm), zt (ZT-norm), "
        "s (S-norm), as (adaptive S-norm) or am (adaptive mean). The default is the system's own.",
    ),
    click.option(
        "--transform", metavar="none|NAME|auto", help="Apply one of the system's fMLLR transforms to the test speech."
    ),
    click.option(
        "--backend", metavar="cosine|plda", help="Compare i-vectors or stored embeddings by their cosine, or by PLDA."
    ),
)
decision_options = together(
    click.option(
        "--false-accept",
        type=float,
        metavar="RATE",
        help="Hold the false-accept rate (FAR), the share of impostors accepted, to this. The default is 0.01, or 1%.",
    ),
    click.option(
        "--prior",
        type=float,
        metavar="P",
        help="Decide by the lowest expected cost instead, given this prior probability that it is the same person.",
    ),
    click.option(
        "--miss-cost",
        type=float,
        metavar="COST",
        help="With --prior, the cost of rejecting the right person. The default is 1.",
    ),
    click.option(
        "--false-accept-cost",
        type=float,
        metavar="COST",
        help="With --prior, the cost of accepting an impostor. The default is 1.",
    ),
    click.option(
        "--threshold",
        type=float,
        metavar="SCORE",
        help="Accept every score of at least this instead. It needs no calibration.",
    ),
    method_options,
)
job_options = together(
    click.option("--skip-bad", is_flag=True, help="Leave out recordings that cannot be used, and list them."),
    click.option(
        "--cache", type=Path, help="Keep features in this folder, to reuse them and to resume a stopped training."
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address."),
    click.option(
        "--allow-commands",
        is_flag=True,
        help="Run the shell commands in .scp files. Use it only on data that you trust.",
    ),
)
trial_options = together(
    click.option(
        "--trials",
        type=Path,
        help="Score the pairs in this trial list. The default is TEST/trials if it exists, or else all pairs.",
    ),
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


def audio_files(paths: Sequence[Path]) -> list[AudioFile]:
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


def as_data(path: Path) -> Path | list[sv.Utterance]:
    """A data set, or the part of one recording that --start and --end choose."""
    if not any(map(click.get_current_context().meta.get, ("--start", "--end"))):
        return path
    if path.is_dir():
        raise click.UsageError(f"{path}: is a folder, but --start and --end choose a part of one recording.")
    return [sv.Utterance(path.stem, path.stem, audio_files([path])[0])]


def judge(system: str | None) -> Any:
    """The package's own functions have a system's signatures, and choose among the bundled ones."""
    return sv.load(system) if system else sv


def open_people(path: Path, system: str | None) -> Path | sv.Gallery:
    """A folder of voiceprints, or a gallery that exists."""
    return path if path.is_dir() else open_gallery(path, system)


def open_gallery(path: Path, system: str | None, may_be_new: bool = False) -> sv.Gallery:
    if not may_be_new and not (path.is_file() and path.stat().st_size):
        raise SamevoiceError(f"{path}: there is no such gallery; check the path, or make one with enroll --gallery")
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
        except ValueError, RecursionError:
            settings[key.strip()] = text.strip()
    return settings
