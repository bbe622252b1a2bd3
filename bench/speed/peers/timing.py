"""What a package does for a job, and how it is timed."""

import resource
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

_TURN_SECONDS = 0.2
_FEWEST_REPEATS, _MOST_REPEATS, _JOB_SECONDS = 3, 5, 15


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


def best_seconds(call: Callable[[], Any], budget: float = _TURN_SECONDS) -> float:
    """The fastest of as many calls as fill the budget, and of one at least."""
    times = [seconds_for(call)]
    while sum(times) < budget:
        times.append(seconds_for(call))
    return min(times)


def rates_in_turns(runs: dict[str, Run]) -> dict[str, list[float]]:
    """Each run's rate in each repeat. The runs take turns, so that a drift of the machine meets them all."""
    rates: dict[str, list[float]] = {name: [] for name in runs}
    deadline = cpu_seconds() + _JOB_SECONDS
    for repeat in range(_MOST_REPEATS):
        if repeat >= _FEWEST_REPEATS and cpu_seconds() > deadline:
            break
        for name, run in runs.items():
            seconds = best_seconds(run.call) - (best_seconds(run.overhead) if run.overhead else 0)
            if seconds <= 0:
                raise RuntimeError(f"the overhead of {name} took longer than its job; the machine is too busy")
            rates[name].append(run.work / seconds)
    return rates
