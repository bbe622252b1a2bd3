"""The command line: arguments and printing. Commands import the library when they run, so `--help` is quick."""

import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

import samevoice
from samevoice.cli import answering, building, inspecting, measuring
from samevoice.cli.printing import complain

_USAGE_ERROR = typer.BadParameter.__mro__[1]  # Click's, which newer Typers carry in a private module.
_COMMANDS = {
    "Answer questions about a voice": (
        answering.compare, answering.enroll, answering.verify, answering.identify, answering.track,
    ),
    "Build a system": (building.train, building.adapt, building.calibrate),
    "Measure a system": (measuring.score, measuring.evaluate),
    "Look inside": (inspecting.info, inspecting.features, inspecting.embed, inspecting.export),
}  # fmt: skip

app = typer.Typer(
    add_completion=False, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
)
for _panel, _commands in _COMMANDS.items():
    for _command in _commands:
        app.command(rich_help_panel=_panel)(_command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"samevoice {samevoice.__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Speaker verification: is this recording that person's voice? Start with: samevoice compare A B"""


def main(arguments: Sequence[str] | None = None) -> int:
    """Any answer gives 0, a user's mistake 2, and Ctrl-C 130."""
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", samevoice.SamevoiceWarning)
            warnings.showwarning = lambda message, *_: complain("note", message)
            return int(app(arguments, "samevoice", standalone_mode=False) or 0)
    except (KeyboardInterrupt, typer.Abort):
        return 130
    except _USAGE_ERROR as error:  # type: ignore[misc]
        complain(
            "error",
            f"{error.format_message().rstrip('.')}; see {error.ctx.command_path if error.ctx else 'samevoice'} --help",
        )
    except samevoice.SamevoiceError as error:
        complain("error", error)
    except OSError as error:
        complain("error", f"{error.filename}: {error.strerror}" if error.filename else error)
    except MemoryError:
        complain("error", "there is not enough memory; use a smaller model, or fewer threads")
    return 2
