"""Rows of numbers in eight or two bits each, for models that must be small and quick to load.

A quantized row is int8: its codes, then the four bytes of the float32 step between two codes.
"""

import numpy as np
from numpy.typing import NDArray

from samevoice import _core
from samevoice.arrays import Floats, as_finite

Quantized = NDArray[np.int8]
STEP_BYTES = 4

_SHIFTS = (0, 2, 4, 6)


def to_bytes(values: Floats) -> Quantized:
    """(..., width) -> (..., width + STEP_BYTES), with errors under 0.4% of each row's largest value."""
    steps = np.maximum(abs(values).max(axis=-1, keepdims=True), 1e-30) / 127
    return _with_steps(np.rint(values / steps).astype(np.int8), steps)


def from_bytes(rows: Quantized) -> Floats:
    values: Floats = rows[..., :-STEP_BYTES] * _steps(rows)
    return values


def packed_width(width: int) -> int:
    return -(-width // len(_SHIFTS)) + STEP_BYTES


def pack(vectors: Floats) -> Quantized:
    """(rows, width) -> (rows, packed_width(width)), at four levels a deviation apart.

    The errors are large, but in a product of long vectors they cancel. Each byte holds a value from each
    quarter of the row.
    """
    deviations = np.maximum(np.sqrt(np.square(vectors).mean(axis=1, keepdims=True)), 1e-30)
    codes = np.floor(vectors / deviations).clip(-2, 1) + 2
    # This step keeps a vector's product with itself, so products with others are not shrunk either.
    steps = np.square(vectors).sum(axis=1) / np.maximum((vectors * (codes - 1.5)).sum(axis=1), 1e-30)
    quarters = np.split(np.pad(codes.astype(np.uint8), ((0, 0), (0, -codes.shape[1] % 4))), 4, axis=1)
    bits = np.bitwise_or.reduce([quarter << shift for quarter, shift in zip(quarters, _SHIFTS, strict=True)])
    return _with_steps(bits.view(np.int8), steps[:, None])


def unpack(rows: Quantized, width: int) -> Floats:
    codes = np.concatenate([rows[:, :-STEP_BYTES] >> shift & 3 for shift in _SHIFTS], axis=1, dtype=np.float32)
    return (codes[:, :width] - np.float32(1.5)) * _steps(rows)


def products(rows: Quantized, vectors: Floats, bits: int = 2) -> Floats:
    """Rows from `pack`, or with 8 bits from `to_bytes`, and (vectors, width) -> (rows, vectors) inner products"""
    return _core.packed_products(np.ascontiguousarray(rows, np.int8), bits, np.ascontiguousarray(vectors, np.float32))


def _with_steps(codes: Quantized, steps: NDArray[np.floating]) -> Quantized:
    return np.concatenate([codes, steps.astype("<f4").view(np.int8)], axis=-1)


def _steps(rows: Quantized) -> Floats:
    return as_finite(rows[..., -STEP_BYTES:].copy().view("<f4"), np.float32, (None,) * rows.ndim, "the steps")
