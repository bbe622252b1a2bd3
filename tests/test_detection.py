import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from samevoice import detection


def conversation(sources, seed=0):
    """Turns of 300 frames. Sounds differ far more than the sources do."""
    rng = np.random.default_rng(seed)
    who = np.repeat(np.arange(12) % sources, 300)
    sounds = np.repeat(rng.integers(20, size=len(who) // 6), 6)
    return rng.normal(3 * rng.normal(size=(20, 12))[sounds] + rng.normal(size=(sources, 12))[who]), sounds, who


def test_window_sums():
    rows = np.arange(8.0).reshape(4, 2)
    assert detection.window_sums(rows, 3).tolist() == [[6, 9], [12, 15]]
    assert detection.window_sums(rows, 9).tolist() == [[12, 16]]


def test_the_upper_mean_is_that_of_the_targets_windows():
    scores = np.random.default_rng(0).normal(np.repeat([0, 5], [700, 300]))
    assert detection.upper_mean(scores[:, None])[0] == pytest.approx(5, abs=0.2)


def test_two_sources_are_parted():
    cepstra, sounds, who = conversation(2)
    agreement = (detection.two_sources(cepstra[:-3], sounds[:-3], 10) == who[:-3]).mean()
    assert max(agreement, 1 - agreement) > 0.97


def test_steps_of_one_source_are_similar():
    cepstra, sounds, who = conversation(3)
    weights, same = detection.similar_steps(cepstra, sounds, 20), who[::20, None] == who[::20]
    assert weights[same].mean() > 10 * weights[~same].mean()


@pytest.mark.parametrize("cepstra", [np.ones((900, 12)), conversation(2)[0][:25]])
def test_too_little_to_go_by_is_one_source(cepstra):
    sounds = np.zeros(len(cepstra), int)
    assert not detection.two_sources(cepstra, sounds, 10).any()
    assert (detection.similar_steps(cepstra, sounds, 20) == 1).all()


def test_regions_bridge_short_gaps():
    assert detection.regions([3, 4, 7, 11], longest_gap=2).tolist() == [[3, 8], [11, 12]]
    assert detection.regions([], 2).shape == (0, 2)


@pytest.mark.parametrize("minority", [4, 15, 30])
def test_two_means_agrees_with_scikit_learn(minority):
    rng = np.random.default_rng(minority)
    points = rng.normal(size=(60, 20)) + np.outer(np.arange(60) < minority, 3 * rng.normal(size=20))
    assert (
        adjusted_rand_score(detection.two_means(points), KMeans(2, n_init=10, random_state=0).fit_predict(points)) == 1
    )
    assert not detection.two_means(points[:1]).any()


@pytest.mark.parametrize("sizes", [(30, 30), (12, 40, 25), (20, 15, 30, 15, 25)])
def test_spectral_clusters_find_their_number_whatever_the_scale_of_the_likeness(sizes):
    rng, labels = np.random.default_rng(0), np.repeat(range(len(sizes)), sizes)
    points = rng.normal(size=(len(sizes), 40))[labels] + 0.7 * rng.normal(size=(len(labels), 40))
    likeness = -np.square(points[:, None] - points).sum(axis=2)
    for found in (detection.spectral_clusters(0.01 * likeness + 5), detection.spectral_clusters(likeness, len(sizes))):
        assert adjusted_rand_score(labels, found) == 1


@pytest.mark.parametrize("size", range(1, 10))
@pytest.mark.parametrize("count", [None, 1, 2, 4])
def test_spectral_clusters_take_any_few_items(size, count):
    labels = detection.spectral_clusters(np.random.default_rng(size).normal(size=(size, size)), count)
    assert len(labels) == size
    assert 1 <= len(set(labels)) <= (count or size)
