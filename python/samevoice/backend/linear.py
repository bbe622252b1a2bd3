"""A fixed matrix that the core multiplies by. For a few rows, that is several times as fast as BLAS."""

from typing import Any

import numpy as np

from samevoice import _core
from samevoice.arrays import Floats


class Linear:
    def __init__(self, matrix: Floats) -> None:
        """`matrix` is (inputs, outputs)."""
        self._matrix, self._kernel = matrix, _core.Linear(np.ascontiguousarray(matrix, np.float32))

    def __call__(self, rows: Floats) -> Floats:
        """(rows, inputs) -> (rows, outputs)"""
        return self._kernel(np.ascontiguousarray(rows, np.float32))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._matrix,)
