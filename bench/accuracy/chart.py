"""Draws the chart of impostors and targets accepted on each corpus."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from accuracy.outcomes import FALSE_ACCEPT, Outcome
from accuracy.sets import SETS

_COLORS = ("#2b6cb0", "#dd8a3c")
_BAR_HEIGHT = 0.38


def draw(systems: Mapping[str, Mapping[str, Outcome]], path: Path) -> None:
    """Two systems by their labels, each with its outcomes by set."""
    names = list(next(iter(systems.values())))
    figure = Figure(figsize=(8.5, 1.7 + 0.42 * len(names)), layout="constrained")
    impostors, targets = figure.subplots(1, 2, sharey=True)
    for place, ((label, by_set), color) in enumerate(zip(systems.items(), _COLORS, strict=True)):
        heights = np.arange(len(names)) + (place - 0.5) * _BAR_HEIGHT
        for axes, among, digits in ((impostors, Outcome.among_impostors, 2), (targets, Outcome.among_targets, 0)):
            shares = [100 * among(by_set[name], by_set[name].accepted) for name in names]
            bars = axes.barh(heights, shares, _BAR_HEIGHT, color=color, label=label)
            texts = [f"{share:.{digits if share < 1 else min(digits, 1)}f}%" for share in shares]
            axes.bar_label(bars, texts, padding=3, fontsize=8, bbox={"color": "white", "pad": 0})
    goal = impostors.axvline(100 * FALSE_ACCEPT, color="0.3", linestyle=":", linewidth=1, zorder=0)
    impostors.set_yticks(range(len(names)), [SETS[name].title for name in names])
    impostors.set(xlim=(0, 1.15 * impostors.get_xlim()[1]), ylim=(len(names) - 0.4, -0.6))
    targets.set(xlim=(0, 112), xticks=range(0, 101, 25))
    impostors.set_title("Impostors accepted (lower is better)", fontsize=10)
    targets.set_title("True speakers accepted (higher is better)", fontsize=10)
    for axes in (impostors, targets):
        axes.xaxis.set_major_formatter("{x:g}%")
        axes.tick_params(labelsize=9)
        axes.tick_params(axis="y", length=0)
        axes.spines[["top", "right"]].set_visible(False)
    labels = [*systems, f"The {FALSE_ACCEPT:.0%} goal"]
    figure.legend([*impostors.containers, goal], labels, loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130)
