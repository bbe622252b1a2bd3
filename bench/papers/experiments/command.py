"""The command line that the experiments share."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from papers.experiments import corpus, librispeech_part
from papers.experiments.report import Report, announce
from samevoice import Dataset, SamevoiceError


class Setting(NamedTuple):
    """What an experiment is given."""

    roles: corpus.Roles
    size: corpus.Size
    session_seconds: int
    """How long an evaluation session typically is. Recordings are shortened to fit."""
    rng: np.random.Generator
    scratch: Path


def run(experiment: Callable[[Setting, Report], None], description: str, arguments: Sequence[str] | None) -> None:
    options = _parse(description, arguments)
    size, rng = corpus.QUICK if options.quick else corpus.Size(), np.random.default_rng(options.seed)
    try:
        files = [file for path in options.data for file in Dataset.read(path)]
        files = librispeech_part.select(files) if options.librispeech_part else files
        roles = corpus.divide(files, Dataset.read(options.evaluate) if options.evaluate else (), size, rng)
        seconds, report = corpus.typical_seconds(roles.evaluation), Report(options.output)
        if any(session.files[0].session is None for session in roles.evaluation):
            report.note(
                "The data has no session labels",
                "The two halves of each speaker's recordings stand in for two sessions. If they were recorded on one "
                "occasion, the error rates below are too low.",
            )
        with tempfile.TemporaryDirectory(prefix="samevoice-experiment-") as scratch:
            experiment(Setting(roles, size, seconds, rng, Path(scratch)), report)
    except (SamevoiceError, OSError) as error:
        sys.exit(f"error: {error}")
    announce(f"Wrote {options.output / 'report.md'}")


def _parse(description: str, arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="+", type=Path, help="folders of speakers, Kaldi directories or manifests")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a folder for the results")
    parser.add_argument("--evaluate", type=Path, metavar="DATA", help="evaluate on this data, not on drawn speakers")
    parser.add_argument(
        "--librispeech-part", action="store_true", help="train only on the files behind the manual's figures"
    )
    parser.add_argument("--seed", type=int, default=0, help="for the speakers' roles and the simulation")
    parser.add_argument("--quick", action="store_true", help="a few speakers and small models, as a check")
    options = parser.parse_args(arguments)
    if options.seed < 0:
        parser.error("the seed must be 0 or more")
    return options
