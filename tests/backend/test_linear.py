import pickle

import numpy as np
import pytest

from samevoice import SamevoiceError
from samevoice.backend.linear import Linear


@pytest.mark.parametrize(
    ("count", "inputs", "outputs"), [(0, 3, 2), (1, 1, 1), (7, 33, 17), (6, 192, 199), (200, 5, 64), (97, 40, 130)]
)
def test_the_product_matches_its_twin(instruction_set, count, inputs, outputs):
    rng = np.random.default_rng(count)
    rows, matrix = rng.normal(size=(count, inputs)), rng.normal(size=(inputs, outputs))
    np.testing.assert_allclose(pickle.loads(pickle.dumps(Linear(matrix)))(rows), rows @ matrix, atol=1e-4)


def test_shapes_that_do_not_fit_are_refused():
    with pytest.raises(SamevoiceError, match="takes 3 values"):
        Linear(np.ones((3, 2)))(np.ones((1, 4)))
    with pytest.raises(SamevoiceError, match="empty"):
        Linear(np.ones((0, 2)))
