"""The command line that the benchmark and the calibration experiment share."""

import argparse
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

from accuracy import sets
from accuracy.sets import SETS
from samevoice import SamevoiceError, SamevoiceWarning


def parser(description: str) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    made.add_argument("speech", type=Path, help="holds a folder for each corpus, as lists/README.md describes")
    made.add_argument("--system", default="general-2", help="a bundled system, a saved one or an ONNX file")
    made.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS), metavar="SET", help="of %(choices)s")
    return made


def run(job: Callable[[argparse.Namespace], None], options: argparse.Namespace) -> None:
    try:
        for name in options.sets:  # A missing corpus must not come to light only after minutes of work.
            sets.locate(options.speech, name, sets.lines("evaluation", name))
        with warnings.catch_warnings(action="ignore", category=SamevoiceWarning):
            job(options)
    except (SamevoiceError, OSError) as error:
        sys.exit(f"error: {error}")
