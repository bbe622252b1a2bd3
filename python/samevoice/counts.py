"""The check for a setting that counts something: frames, components, iterations."""

import operator
from typing import SupportsIndex

from samevoice.errors import SamevoiceError, require_range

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
