"""Draws the leads: over the fastest package on the left, and over tuned NumPy on the right."""

import math
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from speed.peers.leads import Lead

Bars = dict[str, tuple[Lead, str]]
"""For each job, a lead and its label."""


def draw(path: Path, jobs: list[str], packages: Bars, tuned: Bars) -> None:
    figure = Figure(figsize=(10, 1.2 + 0.27 * len(jobs)), layout="constrained")
    ratios = [[1, *(lead.ratio for lead, _ in bars.values())] for bars in (packages, tuned)]
    # The room on the right is for the labels.
    limits = [(min(values), room * max(values)) for values, room in zip(ratios, (8, 3), strict=True)]
    # Widths in step with the ranges give both sides one scale.
    panels = figure.subplots(1, 2, sharey=True, width_ratios=[math.log(high / low) for low, high in limits])
    _panel(panels[0], jobs, packages, limits[0], "Against the fastest other package", "#2b6cb0")
    _panel(panels[1], jobs, tuned, limits[1], "Against tuned NumPy", "#c05621")
    panels[0].set_yticks(range(len(jobs)), jobs)
    panels[0].set_ylim(len(jobs) - 0.4, -0.6)
    figure.supxlabel("times as fast in every repeat (one thread, log scale)", fontsize=10, x=0.62)
    figure.savefig(path, dpi=130)


def _panel(axes: Axes, jobs: list[str], bars: Bars, limits: tuple[float, float], title: str, color: str) -> None:
    for job, (lead, label) in bars.items():
        row = jobs.index(job)
        axes.barh(row, lead.ratio - 1, left=1, height=0.7, color=color)
        axes.annotate(label, (max(1, lead.ratio), row), (4, 0), textcoords="offset points", va="center", fontsize=9)
    for row in range(0, len(jobs), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f2f4f7", zorder=0)
    axes.set(xscale="log", xlim=limits)
    axes.set_title(title, loc="left", fontsize=10)
    axes.xaxis.set_major_formatter("{x:,g}×")
    axes.tick_params(axis="x", which="minor", labelbottom=False)
    axes.tick_params(axis="y", length=0, labelsize=9)
    axes.spines[["top", "right"]].set_visible(False)
