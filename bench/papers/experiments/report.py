"""An experiment's tables and figures: printed as they come, and saved in its output folder."""

import io
import json
import sys
import time
from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

from papers.experiments.trials import Estimate, Outcome

Cell = str | float | Estimate


class Report:
    """Keeps `report.md` for reading and `results.json`, with all digits, for programs."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self._sections: list[str] = []
        self._tables: dict[str, Mapping[str, Mapping[str, Cell]]] = {}

    def table(self, title: str, rows: Mapping[str, Mapping[str, Cell]]) -> None:
        """Each row maps its columns' headings to cells, and may leave some out."""
        texts = {name: _columns(cells) for name, cells in rows.items()}
        headings = list(dict.fromkeys(heading for cells in texts.values() for heading in cells))
        lines = [["", *headings], ["---"] * (len(headings) + 1)]
        lines += [[name, *(cells.get(each, "") for each in headings)] for name, cells in texts.items()]
        self._tables[title] = rows
        (self.folder / "results.json").write_text(json.dumps(self._tables, indent=1), "utf-8")
        self._add(title, "\n".join(f"| {' | '.join(line)} |" for line in lines))

    def note(self, title: str, text: str) -> None:
        self._add(title, text)

    def trial_counts(self, outcomes: Mapping[str, Outcome]) -> None:
        self.table(
            "Trials",
            {
                name: {"Target": f"{each.is_target.sum():,}", "Impostor": f"{(~each.is_target).sum():,}"}
                for name, each in outcomes.items()
            },
        )

    def figure(self, title: str, name: str, figure: Figure) -> None:
        drawn = io.BytesIO()
        figure.savefig(drawn, format="png", dpi=120)
        # A palette makes the file a third of the size.
        palette = Image.open(drawn).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
        palette.save(self.folder / name, optimize=True)
        self._add(title, f"![{title}]({name})")

    def _add(self, title: str, body: str) -> None:
        self._sections.append(f"## {title}\n\n{body}\n")
        (self.folder / "report.md").write_text("\n".join(self._sections), "utf-8")
        print(self._sections[-1], flush=True)


def announce(stage: str) -> None:
    print(f"[{time.process_time():4.0f} s of CPU] {stage}", file=sys.stderr)


def _columns(cells: Mapping[str, Cell]) -> dict[str, str]:
    """Each end of an interval gets a column of its own."""
    columns = {}
    for heading, cell in cells.items():
        values = cell if isinstance(cell, Estimate) else [cell]
        for suffix, value in zip(("", ": low", ": high"), values, strict=False):
            columns[heading + suffix] = value if isinstance(value, str) else f"{value:z.1f}"
    return columns
