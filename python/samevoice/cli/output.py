"""What commands put out: results on stdout, notes and progress on stderr, and files.

Users' text is never read as markup or control codes.
"""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import click

from samevoice.errors import SamevoiceError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from samevoice.cli.file_kinds import Kind

_PLOT_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".eps")


def check_output(path: Path | None, kind: Kind, *, updates: str | Path | None = None) -> None:
    """Hold the running command to one rule: it replaces a file only if that is of this kind, is not read,
    and is not another of its outputs.

    Call it before anything is read. `updates` is an input that the command may replace by a new version of itself.
    """
    from samevoice.io.files import check_writable, read_watchers

    if path is None:
        return
    if kind in ("set of features", "set of embeddings") and path.suffix.lower() == ".ark":
        check_output(path.with_suffix(".scp"), "archive's index")
    if kind == "system":
        _check_system_name(path)
    replaces = check_writable(path)
    if (target := os.path.realpath(path)) in (outputs := click.get_current_context().meta.setdefault("outputs", [])):
        raise click.UsageError(f"{path}: is named for two outputs; give each a file of its own.")
    outputs.append(target)
    if not replaces:
        return
    from samevoice.cli.file_kinds import require_kind

    require_kind(path, kind)
    if _is_same_file(updates, path):
        return

    def refuse_reading(source: object) -> None:
        if _is_same_file(source, path):
            # Not a SamevoiceError, which --skip-bad would pass over on its way to replacing the file.
            raise click.UsageError(f"{path}: is an input; write to another file.")

    read_watchers.append(refuse_reading)
    click.get_current_context().call_on_close(lambda: read_watchers.remove(refuse_reading))


def check_plot(path: Path | None) -> None:
    if path and path.suffix.lower() not in _PLOT_SUFFIXES:
        raise SamevoiceError(f"{path}: cannot tell the plot's format; end the name in .png, .svg or .pdf")
    check_output(path, "plot")


def save_plot(figure: Figure, path: Path) -> None:
    from samevoice.io.files import atomic_write

    with atomic_write(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower())


def say(*lines: str) -> None:
    for line in lines:
        print(_printable(line, sys.stdout))


def complain(kind: str, message: object) -> None:
    print(_printable(f"{kind}: {message}", sys.stderr), file=sys.stderr)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def span(start: float, end: float) -> str:
    return f"{start:9.2f} to {end:7.2f} s"


def say_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False, default=lambda array: array.tolist()))


def say_table(rows: Iterable[Sequence[object]]) -> None:
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    say(*("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells))


@contextmanager
def progress_bars() -> Iterator[Callable[[str, float], None]]:
    """Yield a function that takes a stage's name and the share of it that is done. A log gets a line a stage."""
    if not sys.stderr.isatty():
        seen: set[str] = set()

        def log(stage: str, share: float) -> None:
            if stage not in seen:
                seen.add(stage)
                print(_printable(f"{stage}...", sys.stderr), file=sys.stderr)

        yield log
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bars:
        tasks: dict[str, TaskID] = {}

        def draw(stage: str, share: float) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(_printable(stage, sys.stderr), total=1)
            bars.update(tasks[stage], completed=share)

        yield draw


def _check_system_name(path: Path) -> None:
    """`load` would take these names for something else, and not open the file as a system."""
    from samevoice.pipeline.model.storage import BUNDLED

    if str(path) in BUNDLED or path.suffix.lower() in (".onnx", ".toml"):
        other = "a bundled system" if str(path) in BUNDLED else f"a {path.suffix} file"
        raise SamevoiceError(f"{path}: would be taken for {other} when it is loaded; end the name in .system")


def _is_same_file(source: object, path: Path) -> bool:
    with suppress(OSError, ValueError):
        return isinstance(source, str | os.PathLike) and path.samefile(source)
    return False


def _printable(text: str, stream: TextIO) -> str:
    shown = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    encoding = stream.encoding or "utf-8"
    return shown.encode(encoding, "backslashreplace").decode(encoding)
