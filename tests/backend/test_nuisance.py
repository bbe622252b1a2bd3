import numpy as np
import pytest

from samevoice.backend.nuisance import NuisanceFilter

COMPONENTS, DIMS = 16, 6


def recordings(speakers, takes, seed):
    """Voices under noise, and under three directions of channel that are far stronger."""
    channels, rng = np.random.default_rng(0).normal(size=(3, COMPONENTS * DIMS)), np.random.default_rng(seed)
    labels = np.repeat(np.arange(speakers), takes)
    rows = rng.normal(size=(speakers, COMPONENTS * DIMS))[labels] + 2 * rng.normal(size=(len(labels), 3)) @ channels
    return rng.normal(rows, 0.5).reshape(-1, COMPONENTS, DIMS).astype(np.float32), labels.tolist()


def nearest_is_the_same_speaker(vectors, labels):
    distances = np.linalg.norm(vectors[:, None] - vectors, axis=2) + 1e9 * np.eye(len(vectors))
    return np.mean(np.take(labels, distances.argmin(axis=1)) == labels)


@pytest.mark.parametrize("options", [{}, {"channel_weight": 1.5, "speaker_emphasis": 0.3}])
def test_it_uncovers_new_speakers(options):
    rows, labels = recordings(60, 6, seed=1)
    nuisance = NuisanceFilter.train(rows, labels, np.arange(len(rows)) // 2, rank=3, **options)
    rows, labels = recordings(30, 2, seed=2)
    assert nearest_is_the_same_speaker(rows.reshape(60, -1), labels) < 0.5
    assert nearest_is_the_same_speaker(nuisance(rows)[0], labels) == 1
    copy = NuisanceFilter.from_arrays(nuisance.arrays(), COMPONENTS, DIMS)
    np.testing.assert_array_equal(copy(rows)[0], nuisance(rows)[0])


@pytest.mark.parametrize(("takes", "rank"), [(1, 0), (3, 2)])
def test_little_data_gives_a_lower_rank(takes, rank):
    rows, labels = recordings(10, takes, seed=1)
    nuisance = NuisanceFilter.train(rows.copy(), labels, range(len(rows)), rank=40, speaker_emphasis=0.3)
    assert nuisance.rank == rank
    assert np.isfinite(nuisance(rows)[0]).all()
