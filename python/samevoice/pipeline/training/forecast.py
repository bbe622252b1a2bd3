"""Says beforehand how much memory and disk a training needs, and refuses one that cannot fit."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from samevoice.errors import MachineError, warn
from samevoice.io.datasets.dataset import Utterance
from samevoice.pipeline.jobs.job import Job
from samevoice.pipeline.model.recipe import Recipe

_LARGE_BYTES = 2e9
_SPEECH_SHARE = 0.8
_SUREST_SHARE = 0.7
"""Of a forecast. Training is refused only if even this much cannot be had."""
_GROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def check_resources(recipe: Recipe, utterances: Iterable[Utterance], job: Job) -> None:
    """The lengths are those that the files' headers claim."""
    lengths = [getattr(utterance.audio, "claimed_seconds", 0) for utterance in utterances]
    copies = recipe.augment.copies if recipe.augment.channel != "none" else 1
    frames = sum(lengths) * copies * _SPEECH_SHARE / recipe.front_end.frame_seconds
    needs = [
        settings.training_bytes(recipe.front_end_of(settings).dims, frames, len(lengths) * copies)
        for settings in recipe.branches.values()
    ]
    memory = max(memory for memory, _ in needs)
    disk = sum(disk for _, disk in needs) + 4 * recipe.front_ends().dims * frames
    if _SUREST_SHARE * memory > (limit := _memory_limit()):
        cause = f"training needs about {_size(memory)} of memory, but there are {_size(limit)}"
        raise MachineError(f"{recipe.name}: {cause}; lower num_components or rank")
    # A cluster's workers have disks of their own, and a cache may hold much of it already.
    folder, free = job.scratch.parent, shutil.disk_usage(job.scratch).free
    if job.is_local and _SUREST_SHARE * disk > free:
        cause = f"training needs about {_size(disk)} of disk, but {_size(free)} are free"
        raise MachineError(f"{folder}: {cause}; give --cache on a larger disk")
    disk += 4 * (recipe.front_ends().dims + recipe.front_end.raw_dims) * frames * bool(job.cache)
    if max(memory, disk) > _LARGE_BYTES:
        warn(f"training needs about {_size(memory)} of memory, and {_size(disk)} of disk in {folder}")


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB"


def _memory_limit() -> int:
    limits = [psutil.virtual_memory().total + psutil.swap_memory().total]
    for path in _GROUP_LIMITS:
        with suppress(OSError, ValueError):  # There is no such group, or its limit is "max".
            limits.append(int(Path(path).read_text()))
    return int(min(limits))
