"""The command line: arguments and printing. Commands import the library when they run, so `--help` is quick."""

import glob
import sys
import warnings
from collections.abc import Sequence

import click

import samevoice
from samevoice.cli import diarize
from samevoice.cli import inspect as inspecting
from samevoice.cli import score as measuring
from samevoice.cli import train as building
from samevoice.cli import verify as answering
from samevoice.cli.output import complain

_SECTIONS = {
    "Answer questions about a voice": (
        answering.compare, answering.enroll, answering.verify, answering.identify, answering.track, answering.remove,
    ),
    "Tell unknown people apart": (diarize.diarize, diarize.cluster),
    "Build a system": (building.train, building.adapt, building.calibrate),
    "Measure a system": (measuring.trials, measuring.score, measuring.fuse, measuring.evaluate),
    "Look inside": (inspecting.info, inspecting.features, inspecting.embed, inspecting.export),
}  # fmt: skip


class _Program(click.Group):
    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{each.name:9}", each.get_short_help_str(100)) for each in commands])


@click.group(
    cls=_Program,
    commands=[command for commands in _SECTIONS.values() for command in commands],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(samevoice.__version__, message="samevoice %(version)s")
def program() -> None:
    """Speaker verification: is this recording that person's voice?

    To compare two recordings, run `samevoice compare A B`. Each command has its own --help.
    """


def main(arguments: Sequence[str] | None = None) -> int:
    """Any answer gives 0, a user's mistake 2, and Ctrl-C 130."""
    if arguments is None:
        arguments = _with_wildcards_expanded(sys.argv[1:]) if sys.platform == "win32" else sys.argv[1:]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", samevoice.SamevoiceWarning)
            warnings.showwarning = lambda message, *_: complain("note", message)
            return int(program(list(arguments) or ["--help"], "samevoice", standalone_mode=False) or 0)
    except KeyboardInterrupt, click.Abort:
        return 130
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "samevoice"
        complain("error", f"{error.format_message()} See {command} --help")
    except samevoice.SamevoiceError as error:
        complain("error", error)
    except OSError as error:
        complain("error", f"{error.filename}: {error.strerror}" if error.filename else error)
    except MemoryError:
        complain("error", "there is not enough memory; use a smaller model, or fewer threads")
    return 2


def _with_wildcards_expanded(arguments: Sequence[str]) -> list[str]:
    """Windows leaves * and ? to each program, and allows neither in a file's name.

    Click's own expansion would also read call[1].wav as call1.wav, and $name as a variable.
    """
    words = []
    for word in arguments:
        pattern = word.replace("[", "[[]") if "*" in word or "?" in word else ""
        words += sorted(glob.glob(pattern, recursive=True)) or [word]  # noqa: PTH207 (a Path takes no absolute pattern)
    return words
