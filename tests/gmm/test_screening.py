"""Large mixtures are screened in 16 bits. They are held to the tolerances of the small ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import twins
from samevoice.errors import SamevoiceError
from samevoice.gmm import Gmm

SIZE, DIMS = 1027, 57


def mixture(kind):
    model, rng = twins.random_gmm(SIZE, DIMS), np.random.default_rng(1)
    weights, means, variances = (array.astype(float) for array in model.arrays().values())
    if kind == "crowded":  # The estimates of equal components have equal errors, which do not cancel.
        means[1:], variances[1:] = means[1], variances[1]
    elif kind == "narrow":
        variances *= 10.0 ** rng.choice([0, 0, 0, -1, -2], (SIZE, 1))
    elif kind == "apart":
        means *= 10
    elif kind == "scaled":
        scales = 10.0 ** rng.uniform(-3, 3, DIMS)
        means, variances = means * scales, variances * scales**2
    elif kind == "weightless":
        weights[3:] = 0
    return Gmm(weights / weights.sum(), means, variances)


@pytest.mark.parametrize("kind", ["usual", "crowded", "narrow", "apart", "scaled", "weightless"])
def test_screened_results_match_their_twin(instruction_set, kind):
    model = mixture(kind)
    frames = np.vstack([twins.sample(model, 67), (model.means[0] + model.means[1:9]) / 2])
    frames[:4] += np.float32([[3], [30], [1e3], [1e12]]) * np.sqrt(model.variances.max(axis=0))
    densities = twins.log_densities(model, frames)
    assert_allclose(model.log_likelihood(frames), twins.log_likelihood(model, frames), rtol=1e-6, atol=2e-5)
    for top in (1, 5, 16):
        chosen = model.shortlist(frames, top)
        assert (np.diff(np.sort(chosen), axis=1) > 0).all()
        assert_allclose(np.take_along_axis(densities, chosen, 1), -np.sort(-densities)[:, :top], rtol=4e-5)


def test_no_frame_depends_on_its_neighbors(instruction_set):
    model = mixture("crowded")
    frames = np.vstack([twins.sample(model, 40), twins.sample(mixture("usual"), 40)])
    for method in (model.log_likelihood, model.shortlist):
        assert_array_equal(np.concatenate([method(part) for part in np.split(frames, [1, 18, 41])]), method(frames))


@pytest.mark.parametrize("value", [np.nan, -np.nan, np.inf, 1e30])
def test_a_bad_frame_is_located(instruction_set, value):
    model = mixture("usual")
    frames = twins.sample(model, 70)
    frames[21, 5] = value
    for method in (model.log_likelihood, model.shortlist):
        with pytest.raises(SamevoiceError, match="frame 21 "):
            method(frames)
