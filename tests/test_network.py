import pickle

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import twins
from samevoice import SamevoiceError, _core
from samevoice.network import Layer, Network

BANDS = 11


def layers(seed=0):
    """Every kind of layer, with widths that leave tiles partly filled."""
    rng = np.random.default_rng(seed)
    shapes = [
        ((5, 3, 1, 16), (2, 2, 1, False)),
        ((3, 3, 16, 48), (2, 1, 1, False)),
        ((3, 5, 48, 48), (1, 1, 2, True)),
        ((1, 1, 288, 80), (1, 1, 1, False)),
        ((3, 1, 80, 80), (1, 1, 3, True)),
    ]
    return [
        Layer(
            np.float32(rng.normal(size=shape) / np.prod(shape[:3]) ** 0.5), np.float32(rng.normal(size=shape[3])), *rest
        )
        for shape, rest in shapes
    ]


def frames(count):
    return np.random.default_rng(count).normal(size=(count, BANDS)).astype(np.float32)


@pytest.mark.parametrize("count", [1, 2, 37, 400, 4200])
def test_the_outputs_match_their_twin(instruction_set, count):
    expected = twins.network(layers(), frames(count))
    # The layers multiply 16-bit codes.
    np.testing.assert_allclose(Network(BANDS, layers())(frames(count)), expected, atol=3e-4 * expected.max())


def test_no_row_depends_on_frames_out_of_its_reach(instruction_set):
    network, loud = Network(BANDS, layers()), frames(400)
    loud[:100] *= 1e4
    first = (100 + network.reach) // network.stride + 1
    np.testing.assert_array_equal(network(loud)[first:], network(frames(400))[first:])


def test_the_largest_products_do_not_overflow(instruction_set):
    ones = [Layer(np.ones((1, 1, size, 1024), np.float32), np.zeros(1024, np.float32)) for size in (1, 1024)]
    np.testing.assert_allclose(Network(1, ones)(np.full((2, 1), 3.0)), 3 * 1024, rtol=2e-3)


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(count=st.integers(1, 2500), strides=st.integers(1, 300))
@example(count=5001, strides=601)
def test_pooled_rows_add_up_to_the_whole(instruction_set, count, strides):
    network = Network(BANDS, layers())
    outputs, rows = network(frames(count)), network.pool(frames(count), strides * network.stride)
    moments = np.column_stack([np.ones(len(outputs)), outputs, outputs**2])
    np.testing.assert_allclose(rows, np.add.reduceat(moments, range(0, len(outputs), strides)), rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(network.pool(frames(count), count)[0], rows.sum(axis=0), rtol=1e-4, atol=1e-4)


def test_threads_saving_and_pickling_change_no_bit():
    network = Network(BANDS, layers())
    expected, before = network.pool(frames(5000), 5000), _core.use_threads(3)
    try:
        for copy in (Network.from_arrays(network.arrays()), pickle.loads(pickle.dumps(network))):
            np.testing.assert_array_equal(copy.pool(frames(5000), 5000), expected)
    finally:
        _core.use_threads(before)


@pytest.mark.parametrize(
    "change",
    [
        {"weights": np.zeros((2, 3, 16, 48))},
        {"weights": np.zeros((3, 3, 17, 48))},
        {"weights": np.full((3, 3, 16, 48), np.nan)},
        {"weights": np.zeros((3, 3, 16, 40)), "biases": np.zeros(40)},
        {"biases": np.zeros(16)},
        {"frame_stride": 1000},
        {"dilation": 0},
        {"residual": True},
    ],
)
def test_a_layer_that_does_not_fit_is_refused(change):
    with pytest.raises(SamevoiceError):
        Network(BANDS, [layers()[0], layers()[1]._replace(**change)])


def test_a_step_must_be_whole_strides():
    with pytest.raises(SamevoiceError, match="no multiple"):
        Network(BANDS, layers()).pool(frames(100), 10)
