"""Rows of numbers in eight or four bits each, for models that must be small and quick to load.

A quantized row is int8: its codes, then the four bytes of the float32 step between two codes.
"""

import numpy as np
from numpy.typing import NDArray

from samevoice.arrays import Floats, as_finite

Quantized = NDArray[np.int8]
STEP_BYTES = 4

_NIBBLE_STEP = 0.4
"""In deviations. It balances rounding against clipping for values with somewhat heavy tails."""
_ROWS_AT_ONCE = 16
"""Unpacked together. So few stay in the processor's cache."""


def to_bytes(values: Floats) -> Quantized:
    """(..., width) -> (..., width + STEP_BYTES), with errors under 0.4% of each row's largest value."""
    steps = np.maximum(abs(values).max(axis=-1, keepdims=True), 1e-30) / 127
    return _with_steps(np.rint(values / steps), steps)


def from_bytes(rows: Quantized) -> Floats:
    values: Floats = rows[..., :-STEP_BYTES] * _steps(rows)
    return values


def packed_width(width: int) -> int:
    return -(-width // 2) + STEP_BYTES


def pack_directions(vectors: Floats) -> Quantized:
    """(rows, width) -> (rows, packed_width(width)): unit vectors. Byte i holds values i and i + width / 2."""
    deviations = np.maximum(np.sqrt(np.square(vectors).mean(axis=1, keepdims=True)), 1e-30)
    codes = np.rint(vectors / (_NIBBLE_STEP * deviations)).clip(-7, 7)
    first, second = np.split(np.pad(codes, ((0, 0), (0, codes.shape[1] % 2))), 2, axis=1)
    return _with_steps(16 * first + second % 16, 1 / np.maximum(np.linalg.norm(codes, axis=1, keepdims=True), 1))


def unpack_directions(rows: Quantized, width: int) -> Floats:
    return _codes(rows, width) * _steps(rows)


def cosines(rows: Quantized, unit_vectors: Floats) -> Floats:
    """Packed (rows, ...) directions and (vectors, width) -> (rows, vectors)"""
    width = unit_vectors.shape[1]
    size = max(_ROWS_AT_ONCE, len(unit_vectors))
    products = [_codes(rows[first : first + size], width) @ unit_vectors.T for first in range(0, len(rows), size)]
    return np.concatenate(products) * _steps(rows)


def _codes(rows: Quantized, width: int) -> Floats:
    pairs = rows[:, :-STEP_BYTES]
    return np.concatenate([pairs >> 4, (pairs * np.int8(16)) >> 4], axis=1, dtype=np.float32)[:, :width]


def _with_steps(codes: NDArray[np.floating], steps: NDArray[np.floating]) -> Quantized:
    return np.concatenate([codes.astype(np.int8), steps.astype("<f4").view(np.int8)], axis=-1)


def _steps(rows: Quantized) -> Floats:
    return as_finite(rows[..., -STEP_BYTES:].copy().view("<f4"), np.float32, (None,) * rows.ndim, "the steps")
