"""Arguments that several commands share."""

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from samevoice.cli.printing import progress_bars
from samevoice.errors import SamevoiceError

if TYPE_CHECKING:
    from samevoice.io.audio import AudioFile

Options = dict[str, Any]
Command = Callable[..., None]

_DATA = "A folder of speaker folders, a Kaldi data directory or a CSV file."
Data = Annotated[Path, typer.Argument(metavar="DATA", help=_DATA)]
Enrollments = Annotated[Path, typer.Argument(metavar="ENROLL", help=f"The enrollment recordings. {_DATA}")]
Tests = Annotated[Path, typer.Argument(metavar="TEST", help="The test recordings, in any of the same forms.")]
TrialList = Annotated[Path | None, typer.Option(help="The pairs to score. By default TEST/trials, or else all pairs.")]
SystemName = Annotated[str, typer.Argument(metavar="SYSTEM", help="A saved system, telephone-1 or wideband-1.")]
Output = Annotated[Path, typer.Option("--output", "-o", help="The file to write.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
TwoSpeaker = Annotated[bool, typer.Option("--two-speaker", help="The person may be one of two in the recording.")]
SystemChoice = Annotated[
    str | None,
    typer.Option(help="A saved system, telephone-1 or wideband-1. By default, whichever of those two suits the audio."),
]
Channels = Annotated[
    list[str] | None,
    typer.Option(metavar="N|all", help="The channel to use, from 0. Give it once for all files, or once for each."),
]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting of the recipe.")
]


def _option(panel: str, text: str, **more: Any) -> Any:
    return typer.Option(help=text, rich_help_panel=panel, show_default=False, **more)


def method_options(
    norm: Annotated[str | None, _option("Scoring", "Score normalization.", metavar="none|z|h|t|zt|s|as")] = None,
    transform: Annotated[
        str | None, _option("Scoring", "An fMLLR transform for the test speech.", metavar="none|NAME|auto")
    ] = None,
    backend: Annotated[str | None, _option("Scoring", "How i-vectors are compared.", metavar="cosine|plda")] = None,
) -> None:
    """See `MethodOptions`."""


def rule_options(
    false_accept: Annotated[
        float | None, _option("Decision", "The share of strangers that may be accepted; 0.01 by default.")
    ] = None,
    prior: Annotated[
        float | None, _option("Decision", "Decide by expected cost: how likely the same person is beforehand.")
    ] = None,
    miss_cost: Annotated[
        float | None, _option("Decision", "With --prior: the cost of rejecting the right person; 1 by default.")
    ] = None,
    false_accept_cost: Annotated[
        float | None, _option("Decision", "With --prior: the cost of accepting a stranger; 1 by default.")
    ] = None,
    threshold: Annotated[
        float | None, _option("Decision", "Accept scores from this value up. It needs no calibration.")
    ] = None,
) -> None:
    """See `RuleOptions`."""


def job_options(
    skip_bad: Annotated[
        bool,
        typer.Option(
            "--skip-bad", help="Leave out recordings that cannot be used, and list them.", rich_help_panel="Data"
        ),
    ] = False,
    cache: Annotated[Path | None, _option("Data", "A folder that keeps features, and lets training resume.")] = None,
    scheduler: Annotated[
        str | None, _option("Data", "Run on the Dask cluster at this address.", metavar="ADDRESS")
    ] = None,
    allow_commands: Annotated[
        bool, typer.Option("--allow-commands", help="Run the commands in .scp files.", rich_help_panel="Data")
    ] = False,
) -> None:
    """See `JobOptions`."""


def taking(*groups: Command) -> Callable[[Command], Command]:
    """Show Typer the parameters of these functions in place of a command's `**options`."""

    def extend(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        shared = [parameter for group in groups for parameter in inspect.signature(group).parameters.values()]
        command.__signature__ = inspect.Signature(own + shared)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in own + shared}
        return command

    return extend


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


def audio_files(paths: list[Path], channels: list[str] | None) -> list["AudioFile"]:
    from samevoice.io.audio import AudioFile

    chosen = channels or ["all"]
    if len(chosen) not in (1, len(paths)) or not all(text.isdecimal() or text == "all" for text in chosen):
        raise SamevoiceError(f"--channel takes a number from 0 or 'all', once or for each of the {len(paths)} file(s)")
    numbers = [None if text == "all" else int(text) for text in chosen]
    return [AudioFile(path, numbers[index % len(numbers)]) for index, path in enumerate(paths)]


def parse_settings(pairs: list[str] | None) -> Options:
    """A value is TOML or, failing that, a bare word."""
    import tomllib

    settings = {}
    for key, equals, text in (pair.partition("=") for pair in pairs or ()):
        if not equals:
            raise SamevoiceError(f"--set takes KEY=VALUE, not {key!r}")
        try:
            settings[key.strip()] = tomllib.loads(f"value = {text}")["value"]
        except (ValueError, RecursionError):
            settings[key.strip()] = text.strip()
    return settings


def check_output(path: Path | None, inputs: Iterable[str | Path | None] = (), kind: str | None = None) -> None:
    """Fail before the work is done, and before a slip such as `-o *.wav` costs a recording or a voiceprint.

    `kind` is "system" or "voiceprint" for a command that writes one, and so may replace one.
    """
    from samevoice.io.container import stored_kind
    from samevoice.io.output import check_writable
    from samevoice.io.speaker_folders import AUDIO_FILE

    if path is None:
        return
    if path.is_file():
        if any(source and Path(source).exists() and path.samefile(source) for source in inputs):
            raise SamevoiceError(f"{path}: is an input; write to another file")
        if (held := "recording" if AUDIO_FILE.fullmatch(path.name) else stored_kind(path)) not in (None, kind):
            raise SamevoiceError(f"{path}: is a {held}; write to another file")
    check_writable(path)
