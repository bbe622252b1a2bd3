"""Array types, and the checks that turn a caller's array into one of them."""

import operator
from functools import lru_cache
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from samevoice.errors import SamevoiceError, require_range

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Indices = NDArray[np.int32]
Flags = NDArray[np.bool_]
Arrays = dict[str, NDArray[Any]]
"""What a model saves: its arrays, by name."""


def as_array[Scalar: np.generic](
    values: ArrayLike, dtype: type[Scalar], shape: tuple[int | None, ...], name: str
) -> NDArray[Scalar]:
    """Return a C-ordered array of this type and shape (None: any length), copying only if needed."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise SamevoiceError(f"{name} must be a rectangular array of numbers") from error
    if array.dtype.kind not in "biuf":
        raise SamevoiceError(f"{name} must be real numbers, not {array.dtype}")
    if array.shape != shape and not _fits(array.shape, shape):
        wanted = ", ".join("any" if length is None else str(length) for length in shape)
        raise SamevoiceError(f"{name} must have shape ({wanted}), not {array.shape}")
    if array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned:
        return array
    with np.errstate(over="ignore"):  # overflow gives infinity, which the finite checks report
        return np.require(array, dtype, ["C", "A", "E"])


@lru_cache(maxsize=1024)
def _fits(shape: tuple[int, ...], wanted: tuple[int | None, ...]) -> bool:
    return len(shape) == len(wanted) and all(each in (None, length) for each, length in zip(wanted, shape, strict=True))


def as_finite[Scalar: np.number](
    values: ArrayLike, dtype: type[Scalar], shape: tuple[int | None, ...], name: str
) -> NDArray[Scalar]:
    """As `as_array`, and refuse NaN and infinity."""
    array = as_array(values, dtype, shape, name)
    finite = np.isfinite(array)
    if not finite.all():
        position = [int(index) for index in np.unravel_index(finite.argmin(), array.shape)]
        raise SamevoiceError(f"{name} must be finite, but there is {array[tuple(position)]} at {position}")
    return array


def as_frames(frames: ArrayLike, dims: int | None = None) -> Floats:
    """Return float32 (frames, dims) for a kernel, which finds NaN itself as it reads."""
    array = as_array(frames, np.float32, (None, dims), "features")
    if array.size == 0:
        raise SamevoiceError(f"features must hold at least one frame, but have shape {array.shape}")
    return array


def as_finite_frames(frames: ArrayLike, dims: int | None = None) -> Floats:
    """As `as_frames`, for code that would pass NaN on."""
    return as_finite(as_frames(frames, dims), np.float32, (None, None), "features")


def frozen[Scalar: np.generic](array: NDArray[Scalar]) -> NDArray[Scalar]:
    """Return a read-only copy, so that neither side can change a model later."""
    if array.flags.owndata and not array.flags.writeable:
        return array
    copy = array.copy()
    copy.flags.writeable = False
    return copy


def slices(length: int, size: int = 2**16) -> list[slice]:
    """Cut a long array's rows into runs, so that what is computed from each stays in the cache."""
    return [slice(first, first + size) for first in range(0, length, size)]


def with_prefix(prefix: str, arrays: Arrays) -> Arrays:
    """Name a part's arrays for saving among those of other parts."""
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> Arrays:
    """The way back from `with_prefix`."""
    start = f"{prefix}/"
    return {name.removeprefix(start): array for name, array in arrays.items() if name.startswith(start)}


_MOST = (1 << 31) - 1


def as_count(name: str, value: SupportsIndex, lowest: int = 1, highest: int = _MOST) -> int:
    """Return a Python or NumPy integer as an int, and refuse anything else or one outside these bounds."""
    try:
        count = operator.index(value)
    except TypeError:
        raise SamevoiceError(f"{name} must be a whole number, not {value!r}") from None
    require_range(name, count, lowest)
    require_range(name, count, lowest, highest)
    return count
