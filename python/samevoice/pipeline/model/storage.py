"""Saving and loading a system. docs/formats.md describes the file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from samevoice.arrays import Arrays, as_array, as_finite, under
from samevoice.backend import Calibration, CohortLabels
from samevoice.errors import OutsideFileError, SamevoiceError
from samevoice.fmllr import Transform
from samevoice.gmm import Gmm
from samevoice.io.container import read_container, write_container
from samevoice.pipeline.model.migration import SYSTEM_STEPS
from samevoice.pipeline.model.recipe import Recipe
from samevoice.pipeline.model.system_model import Branch, Header, SelectableTransform, SystemModel
from samevoice.pipeline.scorers import SCORERS
from samevoice.pipeline.scorers.interface import Cohort, Scorer

BUNDLED = GENERAL, TELEPHONE, WIDEBAND = "general-2", "telephone-1", "wideband-1"
BUNDLED_FOLDER = Path(__file__).parents[2] / "systems"
_LARGEST = 1e12


def save_system(model: SystemModel, path: str | os.PathLike[str]) -> None:
    header, arrays = model.contents()
    write_container(path, "system", msgspec.to_builtins(header), arrays, SYSTEM_STEPS)


@cache
def load_bundled(name: str) -> SystemModel:
    return load_system(BUNDLED_FOLDER / f"{name}.system", name)


def load_system(path: str | os.PathLike[str], name: str) -> SystemModel:
    fields, arrays = read_container(path, "system", SYSTEM_STEPS)
    with contents_of(path, arrays):
        header = msgspec.convert(fields, Header)
        table = header.recipe | {"branches": {key: header.recipe["branches"][key] for key, _ in header.branches}}
        recipe, branches = Recipe.from_table(table, "its recipe"), []
        for index, settings in enumerate(recipe.branches.values()):
            scorer = SCORERS[type(settings)].from_arrays(settings.beside(path), under(f"branches/{index}", arrays))
            cohort = _cohort(under(f"cohorts/{index}", arrays), header.cohort, scorer) if header.cohort else None
            branches.append(Branch(recipe.front_end_of(settings), header.branches[index][1], scorer, cohort))

        def group(prefix: str, keys: list[Any], kind: Any) -> dict[Any, Any]:
            return {key: kind.from_arrays(under(f"{prefix}/{index}", arrays)) for index, key in enumerate(keys)}

        transforms, references = (group(each, header.transforms, Transform) for each in ("transforms", "references"))
        dims = recipe.front_end.dims
        model = SystemModel(
            name=name,
            recipe=recipe,
            fingerprint=header.fingerprint,
            branches=tuple(branches),
            background=Gmm.from_arrays(under("background", arrays)),
            default_reference_transform=Transform.from_arrays(under("default_reference", arrays)),
            handsets=group("handsets", header.handsets, Gmm),
            transforms={
                key: SelectableTransform(
                    transforms[key],
                    references[key],
                    as_finite(arrays[f"selectors/{index}"], np.float64, (2 * dims + 2,), "a transform's selector"),
                )
                for index, key in enumerate(header.transforms)
            },
            calibrations=group("calibrations", header.calibrations, Calibration),
            speakers=header.speakers,
            notes=header.notes,
            advice=header.advice,
        )
        parts: list[Gmm | Transform] = [model.background, model.default_reference_transform, *model.handsets.values()]
        if {part.dims for part in (*parts, *transforms.values(), *references.values())} != {dims}:
            raise SamevoiceError("its models do not fit its front end")
        return model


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
    except OutsideFileError as error:
        raise OutsideFileError(f"{path}: {error}") from error
    except (msgspec.ValidationError, KeyError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise SamevoiceError(f"{path}: is damaged ({cause}); copy or make it again") from error


def _cohort(arrays: Arrays, labels: CohortLabels, scorer: Scorer) -> Cohort:
    rows, members = arrays["rows"], len(labels.speakers)
    check = as_finite if rows.dtype.kind == "f" else as_array
    rows = check(rows, rows.dtype.type, (None, scorer.cohort_width), "the cohort")
    lengths = as_array(arrays["lengths"], np.int64, (members,), "the cohort's lengths")
    if (
        lengths.min() < 1
        or sum(lengths.tolist()) != len(rows)
        or {len(labels.handsets), len(labels.sexes)} - {0, members}
    ):
        raise SamevoiceError("the parts of the cohort differ in size")
    return Cohort(rows, lengths, labels)
