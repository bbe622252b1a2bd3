import numpy as np
import pytest

from samevoice import SamevoiceError
from samevoice.backend import quantization


def test_bytes_keep_each_row_to_its_own_scale():
    values = np.float32(np.random.default_rng(0).normal(size=(2, 3, 50)) * [[1e-6], [0], [1e6]])
    errors = abs(quantization.from_bytes(quantization.to_bytes(values)) - values)
    assert (errors <= 0.004 * abs(values).max(axis=-1, keepdims=True)).all()


@pytest.mark.parametrize("width", [4000, 4001, 4003])
def test_packed_rows_keep_their_products(width):
    rng = np.random.default_rng(0)
    vectors = np.float32(rng.normal(rng.normal(size=width), size=(43, width)) / np.sqrt(2 * width))
    members, tests = vectors[:40], vectors[40:]
    rows = quantization.pack(members)
    assert rows.shape == (40, quantization.packed_width(width))
    products = quantization.products(rows, tests)
    np.testing.assert_allclose(products, quantization.unpack(rows, width) @ tests.T, atol=1e-4)
    np.testing.assert_allclose(products, members @ tests.T, atol=0.025)


@pytest.mark.parametrize("bits", [2, 8])
@pytest.mark.parametrize(
    ("count", "width", "vectors"), [(0, 5, 1), (1, 1, 1), (7, 192, 1), (5, 1023, 6), (3001, 130, 3)]
)
def test_the_core_multiplies_as_if_it_had_unpacked(instruction_set, bits, count, width, vectors):
    rng = np.random.default_rng(width)
    values, others = (rng.normal(size=(rows, width)).astype(np.float32) for rows in (count, vectors))
    rows = quantization.pack(values) if bits == 2 else quantization.to_bytes(values)
    unpacked = quantization.unpack(rows, width) if bits == 2 else quantization.from_bytes(rows)
    # The vectors become 16-bit codes. A typical product is the root of the width.
    np.testing.assert_allclose(quantization.products(rows, others, bits), unpacked @ others.T, atol=2e-4 * width**0.5)
    with pytest.raises(SamevoiceError, match="do not hold"):
        quantization.products(rows, np.tile(others, 5), bits)


@pytest.mark.parametrize("bits", [2, 8])
def test_long_rows_of_the_largest_codes_do_not_overflow(instruction_set, bits):
    ones = np.ones((1, 50_000), np.float32)
    rows = quantization.pack(ones) if bits == 2 else quantization.to_bytes(ones)
    np.testing.assert_allclose(quantization.products(rows, np.vstack([ones, -ones]), bits), [[5e4, -5e4]], rtol=5e-3)
