import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import twins
from samevoice.errors import SamevoiceError
from samevoice.features import add_deltas


@pytest.mark.parametrize("shape", [(1, 1), (3, 20), (257, 13), (16_400, 3)])
def test_matches_twin(instruction_set, shape):
    frames = twins.noise(*shape)
    for order in range(4):
        assert_allclose(add_deltas(frames, order), twins.add_deltas(frames, order), atol=1e-5)


@given(st.floats(-3, 3), st.floats(-3, 3))
def test_finds_the_derivatives_of_a_parabola(slope, bend):
    times = np.arange(-10.0, 11)
    derivatives = np.column_stack([slope * times + bend * times**2 / 2, slope + bend * times, bend + 0 * times])
    assert_allclose(add_deltas(derivatives[:, :1], 2)[4:-4], derivatives[4:-4], atol=1e-4)


def test_second_order_is_a_delta_of_a_delta_except_at_the_ends():
    frames = twins.noise(20, 1)
    once, twice = add_deltas(frames, 2)[:, 2], add_deltas(add_deltas(frames)[:, 1:])[:, 1]
    assert np.flatnonzero(abs(once - twice) > 1e-5).tolist() == [0, 1, 18, 19]


@pytest.mark.parametrize("order", [-1, 4, 1.5])
def test_refuses_a_bad_order(order):
    with pytest.raises(SamevoiceError, match=f"order.* not {order}"):
        add_deltas(twins.noise(5, 2), order)
