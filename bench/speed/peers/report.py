"""The timings as a Markdown table and a chart."""

import math
import platform
import re
from collections.abc import Collection
from importlib import metadata
from pathlib import Path
from statistics import median

from samevoice import __version__, _core
from speed.peers.leads import Lead, supported_lead

PACKAGES = {"kaldi": "Kaldi", "sidekit": "SIDEKIT", "scikit_learn": "scikit-learn", "librosa": "librosa"}
COLUMNS = {"samevoice": "samevoice", **PACKAGES, "numpy": "Tuned NumPy"}


class Report:
    def __init__(self) -> None:
        self._rates: dict[str, dict[str, list[float]]] = {}
        self._units: dict[str, str] = {}
        self._shares: list[list[str]] = []

    def add_rates(self, job: str, unit: str, rates: dict[str, list[float]]) -> None:
        """For each column that has the job, its rate in each repeat."""
        self._rates[job], self._units[job] = rates, unit

    def add_share(self, kernel: str, instruction_set: str, speed: float, peak: float) -> None:
        self._shares.append([kernel, instruction_set, f"{speed:.0f}", f"{peak:.0f}", f"{speed / peak:.0%}"])

    def markdown(self) -> str:
        leads, rows = [self._leads(PACKAGES), self._leads(["numpy"])], []
        for job, rates in self._rates.items():
            cells = [_with_spread(rates[column]) if column in rates else "" for column in COLUMNS]
            rows.append([job, self._units[job], *cells, *(lead[job][0].text if job in lead else "" for lead in leads)])
        timed = {column.replace("_", "-") for rates in self._rates.values() for column in rates}
        versions = ", ".join(f"{name} {metadata.version(name)}" for name in sorted(timed - {"kaldi", "samevoice"}))
        return "\n".join(
            [
                f"One thread of {_processor()} ({_core.instruction_set()}), in CPU time; "
                f"samevoice {__version__}, {versions}.\n",
                "A rate is the median of the repeats, ± half their range. A lead is what every repeat reached, cut to\n"
                'the digits that their spread supports, and "even" if that leaves none.\n',
                _table(["Job", "Unit", *COLUMNS.values(), "Lead over packages", "Lead over NumPy"], rows),
                "A share counts 4 × components × dimensions operations for each frame. A kernel that screens the\n"
                "components with 16-bit integer products can pass 100% of the float32 peak.\n",
                _table(["Kernel", "Instruction set", "GFLOP/s", "FMA peak", "Share"], self._shares),
            ]
        )

    def write(self, folder: Path) -> None:
        from speed.peers import chart

        (folder / "figures").mkdir(parents=True, exist_ok=True)
        (folder / "speed-table.md").write_text(self.markdown(), encoding="utf-8")
        packages = {job: (lead, f"{lead.text} ({name})") for job, (lead, name) in self._leads(PACKAGES).items()}
        tuned = {job: (lead, lead.text) for job, (lead, _) in self._leads(["numpy"]).items()}
        chart.draw(folder / "figures" / "speed.png", list(self._rates), packages, tuned)

    def _leads(self, rivals: Collection[str]) -> dict[str, tuple[Lead, str]]:
        """For each job, the lead over the fastest of the rivals in each repeat, and the fastest rival's name."""
        leads = {}
        for job, rates in self._rates.items():
            if present := {rival: rates[rival] for rival in rivals if rival in rates}:
                repeats = zip(rates["samevoice"], *present.values(), strict=True)
                _, fastest = max((median(values), rival) for rival, values in present.items())
                leads[job] = supported_lead([ours / max(theirs) for ours, *theirs in repeats]), COLUMNS[fastest]
        return leads


def _table(header: list[str], rows: list[list[str]]) -> str:
    rule = ["---", "---", *["---:"] * (len(header) - 2)]
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])


def _with_spread(rates: list[float]) -> str:
    rate = float(f"{median(rates):.3g}")
    spread = math.ceil(50 * (max(rates) - min(rates)) / rate)
    return (f"{rate / 1e6:g}M" if rate >= 1e6 else f"{rate:,g}") + f" ±{spread}%"


def _processor() -> str:
    details = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    return found[1] if found else platform.machine()
