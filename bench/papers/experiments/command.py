"""The command line that both experiments have."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from papers.experiments import corpus
from papers.experiments.report import Report, announce
from samevoice import SamevoiceError


class Setting(NamedTuple):
    """What an experiment is given."""

    roles: corpus.Roles
    size: corpus.Size
    rng: np.random.Generator
    scratch: Path


def run(experiment: Callable[[Setting, Report], None], description: str, arguments: Sequence[str] | None) -> None:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="[SUBSET/]SPEAKER/CHAPTER/FILE, with sexes in SPEAKERS.TXT")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a folder for tables and figures")
    parser.add_argument("--evaluate", metavar="SUBSET", help="evaluate on this subset, not on drawn speakers")
    parser.add_argument("--seed", type=int, default=0, help="for the speakers' roles and the simulation")
    parser.add_argument("--quick", action="store_true", help="a few speakers and small models, as a check")
    options = parser.parse_args(arguments)
    if options.seed < 0:
        parser.error("the seed must be 0 or more")
    size, rng = corpus.QUICK if options.quick else corpus.Size(), np.random.default_rng(options.seed)
    try:
        roles = corpus.divide(options.folder, options.evaluate, size, rng)
        with tempfile.TemporaryDirectory(prefix="samevoice-experiment-") as scratch:
            experiment(Setting(roles, size, rng, Path(scratch)), Report(options.output))
    except (SamevoiceError, OSError) as error:
        sys.exit(f"error: {error}")
    announce(f"Wrote {options.output / 'report.md'}")
