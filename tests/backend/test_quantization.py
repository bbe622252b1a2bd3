import numpy as np
import pytest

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
