"""The keyword options that several of a system's operations share."""

import os
from collections.abc import Callable, Mapping
from typing import Any, TypedDict, cast

from samevoice.backend.normalization import Norm


class MethodOptions(TypedDict, total=False):
    """The keyword options of everything that scores. None means the recipe's."""

    norm: Norm | None
    backend: str | None
    """For i-vectors: cosine or plda."""
    transform: str | None
    """One of none, auto, or a name given to `System.adapt`. It acts on test speech alone."""


class RuleOptions(TypedDict, total=False):
    """How to decide. Give a false-accept rate (the default is 1%), a prior with costs, or a threshold."""

    false_accept: float | None
    """The share of strangers that may be accepted."""
    prior: float | None
    """How likely it is, before listening, that this is the enrolled person."""
    miss_cost: float | None
    false_accept_cost: float | None
    threshold: float | None
    """On the score. It needs no calibration."""


class DecisionOptions(RuleOptions, MethodOptions, total=False):
    """The keyword options of everything that decides."""


class JobOptions(TypedDict, total=False):
    """The keyword options of everything that reads a data set."""

    cache: str | os.PathLike[str] | None
    """A folder that keeps features between runs, and lets an interrupted training resume."""
    scheduler: Any
    """A Dask scheduler's address, or a client."""
    skip_bad: bool
    """Leave out recordings that cannot be used, and warn of each."""
    allow_commands: bool
    """Run the commands in .scp files."""
    progress: Callable[[str, float], None] | None
    """Hears the name of a stage and the share of it that is done."""


class BatchOptions(MethodOptions, JobOptions, total=False):
    """The keyword options of everything that scores a trial list."""


def job_options(options: BatchOptions) -> JobOptions:
    return cast(JobOptions, {key: value for key, value in options.items() if key not in MethodOptions.__annotations__})


def require_known(options: Mapping[str, object], kind: type) -> None:
    """Python does not check `**options` itself, and a misspelt one must not pass unnoticed."""
    if unknown := options.keys() - kind.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
