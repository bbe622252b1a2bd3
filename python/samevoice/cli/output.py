"""Results on stdout, and notes and progress on stderr. Users' text is never read as markup or control codes."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO


def say(*lines: str) -> None:
    for line in lines:
        print(_printable(line, sys.stdout))


def complain(kind: str, message: object) -> None:
    print(_printable(f"{kind}: {message}", sys.stderr), file=sys.stderr)


def say_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False, default=lambda array: array.tolist()))


def say_table(rows: Iterable[Sequence[object]]) -> None:
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    say(*("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells))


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


def _printable(text: str, stream: TextIO) -> str:
    shown = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    encoding = stream.encoding or "utf-8"
    return shown.encode(encoding, "backslashreplace").decode(encoding)
