"""What a package does for a job, and the clock that times it."""

import resource
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Run:
    call: Callable[[], Any]
    work: float
    """How many of the job's units one call does."""
    output: Callable[[Any], ArrayLike] = lambda result: result
    """Turns the call's result into what the packages are compared on. Not timed."""
    overhead: Callable[[], Any] | None = None
    """Work in the call that is no part of the job, such as starting a program. Its time is taken off."""
    expected: Callable[[], ArrayLike] | None = None
    """What samevoice gives, if this package defines the job a little differently."""
    tolerance: float = 1e-3
    """Of the output's norm."""


def cpu_seconds() -> float:
    """Of this process and the programs that it ran. Other load on the machine disturbs it less than a clock."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def seconds_for(call: Callable[[], Any]) -> float:
    start = cpu_seconds()
    call()
    return cpu_seconds() - start
