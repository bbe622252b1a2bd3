"""Writing plots."""

from pathlib import Path
from typing import TYPE_CHECKING

from samevoice.cli.options import check_output
from samevoice.errors import SamevoiceError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".eps")


def check(path: Path | None) -> None:
    if path and path.suffix.lower() not in _SUFFIXES:
        raise SamevoiceError(f"{path}: cannot tell the plot's format; end the name in .png, .svg or .pdf")
    check_output(path)


def save(figure: "Figure", path: Path) -> None:
    from samevoice.io.files import atomic_write

    with atomic_write(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower())
