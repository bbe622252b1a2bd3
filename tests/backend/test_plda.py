import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

from samevoice.backend import Plda, SpeakerStats
from samevoice.backend.plda import PldaScorer, em_steps
from samevoice.errors import SamevoiceError


class JointGaussian:
    """The plain twin: all of a speaker's embeddings, end to end, are one long Gaussian vector."""

    def __init__(self, dims, seed=0):
        self.rng = np.random.default_rng(seed)
        self.mean = self.rng.normal(size=dims)
        self.between, self.within = (np.cov(self.rng.normal(size=(dims, 3 * dims))) for _ in range(2))
        self.plda = Plda.from_covariances(self.mean, self.between, self.within)

    def draw(self, counts):
        labels = np.repeat(np.arange(len(counts)), counts)
        speakers = self.rng.multivariate_normal(self.mean, self.between, len(counts))
        sessions = self.rng.multivariate_normal(0 * self.mean, self.within, len(labels))
        return speakers[labels] + sessions, labels

    def log_density(self, vectors):
        count = len(vectors)
        covariance = np.kron(np.ones((count, count)), self.between) + np.kron(np.eye(count), self.within)
        return multivariate_normal.logpdf(np.ravel(vectors), np.tile(self.mean, count), covariance)

    def ratio(self, model, test):
        return self.log_density([*model, test]) - self.log_density(model) - self.log_density([test])


@pytest.mark.parametrize("counts", [[1, 1], [3, 1, 3, 2], [6, 5, 4, 3, 2, 1]], ids=["one", "few", "many"])
def test_scores_match_the_joint_gaussian(counts):
    twin = JointGaussian(dims=5)
    vectors, labels = twin.draw(counts)
    models = [vectors[labels == label] for label in range(len(counts))]
    tests = vectors[::3] + 0.3
    scores = PldaScorer(twin.plda, [model.mean(axis=0) for model in models], counts)(tests)
    assert scores.dtype == np.float32
    np.testing.assert_allclose(scores, [[twin.ratio(m, t) for t in tests] for m in models], atol=1e-4)


def test_log_likelihood_matches_the_joint_gaussian():
    twin = JointGaussian(dims=4)
    vectors, labels = twin.draw([1, 2, 5])
    expected = sum(twin.log_density(vectors[labels == label]) for label in range(3))
    assert twin.plda.log_likelihood(SpeakerStats.accumulate(vectors, labels)) == pytest.approx(expected)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    st.integers(2, 12),
    st.lists(st.integers(1, 6), min_size=1, max_size=20),
    st.floats(1e-3, 10),
    st.none() | st.floats(1e-3, 100),
)
def test_the_objective_never_falls(dims, counts, smoothing, within_smoothing):
    stats = SpeakerStats.accumulate(*JointGaussian(dims).draw([2, *counts]))
    objectives = [objective for _, objective in itertools.islice(em_steps(stats, smoothing, within_smoothing), 15)]
    assert np.diff(objectives).min() > -1e-7
    assert objectives[-1] > objectives[0]


def test_training_recovers_the_model():
    twin = JointGaussian(dims=4)
    stats = SpeakerStats.accumulate(*twin.draw([1, 2, 4] * 3000))
    plda = Plda.train(stats)
    back = np.linalg.inv(plda.transform)
    np.testing.assert_allclose(plda.mean, twin.mean, atol=0.05)
    np.testing.assert_allclose(back.T @ back, twin.within, atol=0.05)
    np.testing.assert_allclose((back.T * plda.between) @ back, twin.between, atol=0.07)
    assert plda.log_likelihood(stats) > twin.plda.log_likelihood(stats)


def test_statistics_add_even_when_a_speaker_is_split():
    vectors, labels = JointGaussian(dims=3).draw([3, 4, 2])
    whole = SpeakerStats.accumulate(vectors, labels)
    added = SpeakerStats.accumulate(vectors[:5], labels[:5]) + SpeakerStats.accumulate(vectors[5:], labels[5:])
    assert added.speakers == (0, 1, 2)
    assert added.counts.tolist() == [3, 4, 2]
    np.testing.assert_allclose(added.means, whole.means)
    np.testing.assert_allclose(added.within, whole.within)


def test_training_says_what_data_it_needs():
    with pytest.raises(SamevoiceError, match=r"several different recordings.* 9 recordings of 9 speakers"):
        Plda.train(SpeakerStats.accumulate(*JointGaussian(dims=3).draw([1] * 9)))
