"""Pictures of results, as Matplotlib figures: call `.savefig(path)`, or restyle their `.axes` first.

Nothing here uses pyplot, so it needs no display and changes no global setting.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, ndtr, ndtri

from samevoice.arrays import Doubles, as_finite
from samevoice.errors import SamevoiceError
from samevoice.metrics import Costs, DetCurve

_TICKS = np.array([0.001, 0.01, 0.1, 0.5, 1, 2, 5, 10, 20, 40, 60, 80, 95, 99]) / 100
_DASHES = ("-", "--", "-.", ":")  # curves stay distinct in gray print
_EDGE = 1e-9  # rates of 0 and 1 are at infinity on a probit axis, so they are drawn here, out of view
_GRID = ndtr(np.linspace(ndtri(_EDGE), ndtri(1 - _EDGE), 2000))  # rates about a pixel apart


def det(curves: Mapping[str, DetCurve], title: str | None = None) -> Figure:
    """Draw named DET curves, each with a dot at its EER.

    The axes are probit, on which Gaussian scores give straight lines. Their data are fractions.
    """
    _require_curves(curves)
    figure, axes = _figure((5.5, 5.5), title, "False-accept rate (FAR)", "Miss rate (FRR)")
    eers = {name: curve.eer() for name, curve in curves.items()}
    ticks = _det_ticks(min(eers.values()), max(eers.values()))
    axes.set_xscale("function", functions=(_probit, ndtr))
    axes.set_yscale("function", functions=(_probit, ndtr))
    for axis in axes.xaxis, axes.yaxis:
        axis.set_ticks(ticks, [f"{100 * tick:g}%" for tick in ticks], fontsize="small")
    axes.set(xlim=ticks[[0, -1]], ylim=ticks[[0, -1]], box_aspect=1)
    axes.plot([0, 1], [0, 1], color="0.75", linewidth=0.8)

    entries: dict[str, Artist] = {}
    for index, (name, curve) in enumerate(curves.items()):
        eer = eers[name]
        (line,) = axes.plot(*_det_line(curve), _DASHES[index % len(_DASHES)])
        axes.plot(eer, eer, "o", color=line.get_color(), markersize=5)
        entries[f"{name} (EER {eer:.2%})"] = line
    # The legend goes on the side of the curves that has more room.
    low, best, worst, high = _probit([ticks[0], min(eers.values()), max(eers.values()), ticks[-1]])
    corner: Literal["lower left", "upper right"] = "lower left" if best - low > high - worst else "upper right"
    legend = axes.legend(entries.values(), [""] * len(entries), loc=corner, fontsize="small")
    _name_entries(legend, entries)
    return figure


def tippett(curves: Mapping[str, DetCurve], title: str | None = None) -> Figure:
    """Draw how the natural-log likelihood ratios of each kind of trial are spread.

    A well-calibrated system's two curves cross near 0.
    """
    _require_curves(curves)
    figure, axes = _figure((6.5, 4.5), title, "Log-likelihood ratio (LLR, natural log)", "Cumulative share of trials")
    axes.axvline(0, color="0.75", linewidth=0.8)
    entries: dict[str, Artist] = {}
    for index, (name, curve) in enumerate(curves.items()):
        points = _visible_points(curve)
        points = points[np.isfinite(curve.thresholds[points])]
        for kind, rates, dashes in (
            ("same-speaker trials below", curve.misses, "-"),
            ("different-speaker trials at or above", curve.false_accepts, "--"),
        ):
            (entries[f"{name}: {kind} this LLR"],) = axes.plot(
                curve.thresholds[points], rates[points], dashes, color=f"C{index}", drawstyle="steps-pre"
            )
    _legend_below(figure, entries)
    return figure


def bayes_error(curves: Mapping[str, DetCurve], title: str | None = None, *, costs: Costs | None = None) -> Figure:
    """Draw the normalized detection cost of natural-log likelihood ratios, over the prior log odds of a target.

    The gap to the dashed minimum is what calibration loses. Above 1, it is better to ignore the scores.
    A dotted line marks the odds that `costs` amount to.
    """
    _require_curves(curves)
    figure, axes = _figure((6.5, 4.5), title, "Prior log odds of a target", "Normalized Bayes error (DCF)")
    marked = np.clip(-costs.threshold, -30, 30) if costs else 0
    odds = np.linspace(min(marked - 1, -8), max(marked + 1, 4), 481)
    applications = [Costs(prior) for prior in expit(odds)]
    axes.set(xlim=odds[[0, -1]], ylim=(0, 1.2))
    axes.axhline(1, color="0.6", linewidth=0.8)
    entries: dict[str, Artist] = {}
    for index, (name, curve) in enumerate(curves.items()):
        for kind, cost, dashes in (("actual", curve.actual_dcf, "-"), ("minimum", curve.hull.min_dcf, "--")):
            (entries[f"{name}: {kind}"],) = axes.plot(odds, list(map(cost, applications)), dashes, color=f"C{index}")
    if costs:
        entries["Operating point"] = axes.axvline(marked, color="0.3", linestyle=":", linewidth=1)
    _legend_below(figure, entries)
    return figure


def timeline(
    times: ArrayLike,
    scores: ArrayLike,
    *,
    threshold: float | None = None,
    segments: Iterable[Sequence[float]] = (),
    title: str | None = None,
) -> Figure:
    """Draw a target's score through a recording.

    Args:
        times, scores: (windows,) the time of each window in seconds, and its score.
        threshold: drawn as a dashed line.
        segments: where the target speaks, shaded. Each starts with its start and end in seconds.
    """
    times = as_finite(times, np.float64, (None,), "times")
    scores = as_finite(scores, np.float64, times.shape, "scores")
    figure, axes = _figure((9, 3), title, "Time (s)", "Score")
    axes.plot(times, scores, marker="o" if len(times) == 1 else "", label="Score")
    if threshold is not None:
        axes.axhline(threshold, color="C3", linestyle="--", linewidth=1, label="Threshold")
    if spans := [(segment[0], segment[1] - segment[0]) for segment in segments]:
        full_height = axes.get_xaxis_transform()
        axes.broken_barh(spans, (0, 1), transform=full_height, facecolor="C2", alpha=0.2, label="Speaker recognized")
    axes.margins(x=0)
    figure.legend(loc="outside lower right", ncols=3, frameon=False, fontsize="small")
    return figure


def turns(segments: Iterable[tuple[float, float, str]], *, title: str | None = None) -> Figure:
    """Draw who spoke when, with a row for each speaker. A segment is its start and end in seconds, and a name."""
    spans: dict[str, list[tuple[float, float]]] = {}
    for start, end, speaker in segments:
        spans.setdefault(speaker, []).append((start, end - start))
    figure, axes = _figure((9, 1.2 + 0.4 * len(spans)), title, "Time (s)", "")
    for row, own in enumerate(spans.values()):
        axes.broken_barh(own, (row - 0.35, 0.7), facecolor=f"C{row % 10}")
    axes.set_yticks(range(len(spans)), list(map(_drawable, spans)), parse_math=False)
    axes.invert_yaxis()
    axes.margins(x=0)
    return figure


def _require_curves(curves: object) -> None:
    if not (isinstance(curves, Mapping) and curves and all(isinstance(each, DetCurve) for each in curves.values())):
        raise SamevoiceError('a plot needs at least one curve by name, such as {"my system": evaluation.curve}')


def _legend_below(figure: Figure, entries: Mapping[str, Artist]) -> None:
    blanks = [""] * len(entries)
    legend = figure.legend(entries.values(), blanks, loc="outside lower center", fontsize="small", frameon=False)
    _name_entries(legend, entries)


def _name_entries(legend: Legend, labels: Iterable[str]) -> None:
    """Set afterwards, as Matplotlib may drop a label that starts with "_" and reads "$x$" as math."""
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=_drawable(label), parse_math=False)


def _drawable(text: str) -> str:
    """A file's name may hold bytes that are no characters, or control codes that would spoil an SVG file."""
    return re.sub("[\0-\t\v-\x1f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)


def _figure(inches: tuple[float, float], title: str | None, across: str, up: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=inches, dpi=150, layout="constrained")
    axes = figure.add_subplot(xlabel=across, ylabel=up, axisbelow=True)
    axes.set_title(_drawable(title or ""), parse_math=False)
    axes.grid(color="0.9")
    return figure, axes


def _probit(rates: ArrayLike) -> Doubles:
    return np.asarray(ndtri(np.clip(rates, _EDGE, 1 - _EDGE)))


def _det_ticks(best_eer: float, worst_eer: float) -> Doubles:
    """Return ticks from 0.1% to 40%, or further if an EER would be near an edge."""
    low, high = min(best_eer / 5, 0.001), max(worst_eer * 2.5, 0.4)
    first, last = np.searchsorted(_TICKS, low, side="right") - 1, np.searchsorted(_TICKS, high)
    ticks: Doubles = _TICKS[max(first, 0) : last + 1]
    crowded = ticks[0] < 0.001 or ticks[-1] > 0.6
    return np.setdiff1d(ticks, [0.005, 0.02] if crowded else [])


def _det_line(curve: DetCurve) -> tuple[Doubles, Doubles]:
    """Return the false accepts and misses at which the curve enters each new pixel, roughly.

    Across tied scores the curve is straight in rates, as the EER takes it to be, and so bent on probit axes.
    """
    along = curve.misses - curve.false_accepts  # rises at every point, and is 0 at the EER
    rising, falling = np.interp(_GRID, curve.misses, along), np.interp(_GRID, curve.false_accepts[::-1], along[::-1])
    places = np.unique([-1, 0, 1, *rising, *falling])
    return np.interp(places, along, curve.false_accepts), np.interp(places, along, curve.misses)


def _visible_points(curve: DetCurve) -> NDArray[np.intp]:
    """Return the indices on both sides of each place where the curve enters a new pixel, roughly."""
    count = len(curve.misses)
    after = np.union1d(np.searchsorted(curve.misses, _GRID), count - np.searchsorted(curve.false_accepts[::-1], _GRID))
    return np.unique([0, *(after - 1), *after, count - 1])
