"""Saving and loading a system. docs/formats.md describes the file."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import numpy as np

from samevoice.arrays import Arrays, Doubles, as_array, as_finite, under, with_prefix
from samevoice.backend import Calibration, CohortLabels
from samevoice.errors import SamevoiceError
from samevoice.fmllr import Transform
from samevoice.gmm import Gmm
from samevoice.io.container import read_container, write_container
from samevoice.pipeline.model.recipe import Recipe
from samevoice.pipeline.model.system_model import Adaptation, Branch, Parts, Task
from samevoice.pipeline.scorers import SCORERS, Cohort, Scorer

_LARGEST = 1e12


class _Header(msgspec.Struct):
    recipe: dict[str, Any]
    fingerprint: str
    branches: list[str]
    cohort: CohortLabels | None
    handsets: list[str]
    transforms: list[tuple[str, float]]
    """Each one's name and head start."""
    calibrations: list[Task]
    speakers: dict[str, tuple[str, ...]]
    notes: tuple[str, ...]


def save_system(parts: Parts, path: str | os.PathLike[str]) -> None:
    """Names that users chose go in the header. Arrays are filed by their position in its lists."""
    arrays = with_prefix("background", parts.background.arrays()) | with_prefix("usual_fit", parts.usual_fit.arrays())
    for index, (scorer, cohort) in enumerate(parts.branches):
        arrays |= with_prefix(f"branches/{index}", scorer.arrays())
        if cohort:
            arrays |= with_prefix(f"cohorts/{index}", {"rows": cohort.rows, "lengths": cohort.lengths})
    groups: dict[str, Iterable[Gmm | Transform | Calibration]] = {
        "handsets": parts.handsets.values(),
        "transforms": [adaptation.transform for adaptation in parts.transforms.values()],
        "rivals": [adaptation.rival for adaptation in parts.transforms.values()],
        "calibrations": parts.calibrations.values(),
    }
    for group, members in groups.items():
        for index, member in enumerate(members):
            arrays |= with_prefix(f"{group}/{index}", member.arrays())
    arrays |= {
        f"cues/{index}": each.cue for index, each in enumerate(parts.transforms.values()) if each.cue is not None
    }
    cohort = parts.branches[0].cohort
    header = _Header(
        recipe=parts.recipe.table(),
        fingerprint=parts.fingerprint,
        branches=list(parts.recipe.branches),
        cohort=cohort.labels if cohort else None,
        handsets=list(parts.handsets),
        transforms=[(name, adaptation.head_start) for name, adaptation in parts.transforms.items()],
        calibrations=list(parts.calibrations),
        speakers=dict(parts.speakers),
        notes=parts.notes,
    )
    write_container(path, "system", msgspec.to_builtins(header), arrays)


def load_system(path: str | os.PathLike[str], name: str) -> Parts:
    fields, arrays = read_container(path, "system")
    with contents_of(path, arrays):
        header = msgspec.convert(fields, _Header)
        table = header.recipe | {"branches": {key: header.recipe["branches"][key] for key in header.branches}}
        recipe = Recipe.from_table(table, "its recipe")
        branches = []
        for index, settings in enumerate(recipe.branches.values()):
            scorer = SCORERS[type(settings)].from_arrays(settings, under(f"branches/{index}", arrays))
            cohort = _cohort(under(f"cohorts/{index}", arrays), header.cohort, scorer) if header.cohort else None
            branches.append(Branch(scorer, cohort))

        def group(prefix: str, keys: list[Any], kind: Any) -> dict[Any, Any]:
            return {key: kind.from_arrays(under(f"{prefix}/{index}", arrays)) for index, key in enumerate(keys)}

        transforms, rivals = (group(prefix, header.transforms, Transform) for prefix in ("transforms", "rivals"))
        parts = Parts(
            name=name,
            recipe=recipe,
            fingerprint=header.fingerprint,
            branches=tuple(branches),
            background=Gmm.from_arrays(under("background", arrays)),
            usual_fit=Transform.from_arrays(under("usual_fit", arrays)),
            handsets=group("handsets", header.handsets, Gmm),
            transforms={
                key[0]: Adaptation(transforms[key], rivals[key], key[1], _cue(arrays, index, recipe.front_end.dims))
                for index, key in enumerate(header.transforms)
            },
            calibrations=group("calibrations", header.calibrations, Calibration),
            speakers=header.speakers,
            notes=header.notes,
        )
        models: list[Gmm | Transform] = [parts.background, parts.usual_fit, *parts.handsets.values()]
        models += [*transforms.values(), *rivals.values()]
        if {model.dims for model in models} != {recipe.front_end.dims}:
            raise SamevoiceError("its models do not fit its front end")
        return parts


@contextmanager
def contents_of(path: str | os.PathLike[str], arrays: Arrays) -> Iterator[None]:
    """Blame the file when its checksums hold but what it says makes no sense."""
    try:
        for name, array in arrays.items():
            if (
                array.dtype.kind == "f"
                and array.itemsize > 2
                and max(array.max(initial=0), -array.min(initial=0)) > _LARGEST
            ):
                raise SamevoiceError(f"{name} holds a number so large that scoring would overflow")
        yield
    except (msgspec.ValidationError, KeyError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise SamevoiceError(f"{path}: is damaged ({cause}); copy or make it again") from error


def _cue(arrays: Arrays, index: int, dims: int) -> Doubles | None:
    cue = arrays.get(f"cues/{index}")
    return None if cue is None else as_finite(cue, np.float64, (2 * dims + 1,), "a transform's cue")


def _cohort(arrays: Arrays, labels: CohortLabels, scorer: Scorer) -> Cohort:
    rows, members = arrays["rows"], len(labels.speakers)
    check = as_finite if rows.dtype.kind == "f" else as_array
    rows = check(rows, rows.dtype.type, (None, scorer.summary_width), "the cohort")
    lengths = as_array(arrays["lengths"], np.int64, (members,), "the cohort's lengths")
    if (
        lengths.min() < 1
        or sum(lengths.tolist()) != len(rows)
        or {len(labels.handsets), len(labels.sexes)} - {0, members}
    ):
        raise SamevoiceError("the parts of the cohort differ in size")
    return Cohort(rows, lengths, labels)
