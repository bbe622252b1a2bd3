import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from samevoice.fmllr import Transform
from samevoice.gmm import Gmm
from samevoice.kaldi import read_gmm, read_transform, write_gmm, write_transform

TEXT = """<DiagGMM>
<GCONSTS>  [ 0 0 ]
<WEIGHTS>  [ 0.25 0.75 ]
<MEANS_INVVARS>  [
  2 -1
  0 12 ]
<INV_VARS>  [
  2 0.5
  1 4 ]
</DiagGMM>
"""


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.integers(1, 4), st.integers(1, 4), st.integers(0, 99), st.booleans())
def test_any_model_reads_back(tmp_path_factory, components, dims, seed, binary):
    path, random = tmp_path_factory.getbasetemp() / "model", np.random.default_rng(seed)
    shape = (components, dims)
    model = Gmm(random.dirichlet(np.ones(components)), random.normal(0, 50, shape), random.lognormal(0, 4, shape))
    write_gmm(path, model, binary=binary)
    loaded = read_gmm(path)
    for part in ["weights", "means", "variances"]:
        np.testing.assert_allclose(getattr(loaded, part), getattr(model, part), rtol=1e-6)
    transform = Transform(random.normal(size=(dims, dims + 1)))
    write_transform(path, transform, binary=binary)
    np.testing.assert_allclose(read_transform(path).matrix, transform.matrix, rtol=0 if binary else 1e-6)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_kaldi_stores_precisions(write, newline):
    model = read_gmm(write("final.dubm", TEXT.replace("\n", newline)))
    assert model.weights.tolist() == [0.25, 0.75]
    assert model.means.tolist() == [[1, -2], [0, 3]]
    assert model.variances.tolist() == [[0.5, 2], [1, 0.25]]


def test_the_constants_are_the_log_likelihood_at_the_origin(tmp_path):
    model = Gmm([1], [[1, -2]], [[0.5, 3]])
    write_gmm(tmp_path / "model", model, binary=False)
    constant = float((tmp_path / "model").read_text().split()[3])
    assert constant == pytest.approx(model.log_likelihood([[0, 0]])[0], rel=1e-5)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not a Kaldi diagonal GMM"),
        ("\0B<FullGMM> ", "fgmm-global-to-gmm"),
        (TEXT.replace("1 4 ]", "1 -4 ]"), "variance"),
        (TEXT.replace("1 4 ]", "1 0 ]"), "finite"),
        (TEXT.replace("0.25", "0.5"), "weights"),
        (TEXT.replace("  1 4 ]", "]"), "damaged"),
    ],
)
def test_an_unusable_mixture(write, refused, content, cause):
    with refused("final.dubm", cause):
        read_gmm(write("final.dubm", content))


def test_every_truncation_is_refused(write, refused):
    path = write("final.dubm", TEXT)
    write_gmm(path, read_gmm(path))
    for length in reversed(range(path.stat().st_size - 1)):
        os.truncate(path, length)
        with refused(path):
            read_gmm(path)


def test_a_square_transform_has_no_offset(write, refused):
    assert read_transform(write("a.mat", " [\n 1 2\n 3 4 ]\n")).matrix.tolist() == [[1, 2, 0], [3, 4, 0]]
    for content in [" [\n 1 2 3 ]\n", " [ 1 2 ]\n", " [ ]\n", "speaker [\n 1 2 ]\n"]:
        with refused("a.mat"):
            read_transform(write("a.mat", content))
