"""The timings as a Markdown table and a chart."""

import platform
import re
from importlib import metadata
from pathlib import Path

from samevoice import _core

PACKAGES = {"samevoice": "samevoice", "kaldi": "Kaldi", "scikit_learn": "scikit-learn", "librosa": "librosa"}


class Report:
    def __init__(self) -> None:
        self._rates: dict[str, dict[str, float]] = {}
        self._units: dict[str, str] = {}
        self._shares: list[list[str]] = []

    def add_rate(self, job: str, unit: str, package: str, rate: float) -> None:
        self._rates.setdefault(job, {})[package] = rate
        self._units[job] = unit

    def add_share(self, kernel: str, instruction_set: str, speed: float, peak: float) -> None:
        self._shares.append([kernel, instruction_set, f"{speed:.0f}", f"{peak:.0f}", f"{speed / peak:.0%}"])

    def markdown(self) -> str:
        leads, rows = self._leads(), []
        for job, rates in self._rates.items():
            cells = [_rounded(rates[package]) if package in rates else "" for package in PACKAGES]
            rows.append([job, self._units[job], *cells, f"{leads[job][0]:,.1f}×" if job in leads else ""])
        timed = {PACKAGES[package] for rates in self._rates.values() for package in rates}
        versions = ", ".join(f"{name} {metadata.version(name)}" for name in sorted(timed - {"Kaldi"}))
        return "\n".join(
            [
                f"One thread of {_processor()} ({_core.instruction_set()}), in CPU time; {versions}.\n",
                _table(["Job", "Unit", *PACKAGES.values(), "Lead"], rows),
                _table(["Kernel", "Instruction set", "GFLOP/s", "FMA peak", "Share"], self._shares),
            ]
        )

    def write(self, folder: Path) -> None:
        (folder / "figures").mkdir(parents=True, exist_ok=True)
        (folder / "speed-table.md").write_text(self.markdown(), encoding="utf-8")
        self._draw(folder / "figures" / "speed.png")

    def _leads(self) -> dict[str, tuple[float, str]]:
        """For each job, how many times faster samevoice is than the fastest peer, and that peer."""
        leads = {}
        for job, rates in self._rates.items():
            peers = [(rate, package) for package, rate in rates.items() if package != "samevoice"]
            if peers and "samevoice" in rates:
                rate, package = max(peers)
                leads[job] = rates["samevoice"] / rate, PACKAGES[package]
        return leads

    def _draw(self, path: Path) -> None:
        from matplotlib.figure import Figure

        leads = self._leads()
        ratios = [ratio for ratio, _ in leads.values()]
        figure = Figure(figsize=(8.5, 1.1 + 0.27 * len(leads)), layout="constrained")
        axes = figure.subplots()
        bars = axes.barh(list(leads), [ratio - 1 for ratio in ratios], left=1, height=0.7, color="#2b6cb0")
        axes.bar_label(bars, [f"{ratio:,.1f}× {peer}" for ratio, peer in leads.values()], padding=4, fontsize=9)
        axes.set(xscale="log", xlim=(min([1, *ratios]), 5 * max([2, *ratios])), ylim=(len(leads) - 0.4, -0.6))
        axes.set_xlabel("times as fast as the fastest other package (one thread, log scale)")
        axes.xaxis.set_major_formatter("{x:,.0f}×")
        axes.tick_params(axis="y", length=0, labelsize=9)
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(path, dpi=130)


def _table(header: list[str], rows: list[list[str]]) -> str:
    rule = ["---", "---", *["---:"] * (len(header) - 2)]
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])


def _rounded(rate: float) -> str:
    rate = float(f"{rate:.3g}")
    return f"{rate / 1e6:g}M" if rate >= 1e6 else f"{rate:,g}"


def _processor() -> str:
    details = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    return found[1] if found else platform.machine()
