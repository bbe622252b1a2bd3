import subprocess
import sys

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from samevoice import metrics
from samevoice.backend import Backend
from samevoice.errors import SamevoiceError

DIMS = 20
MIXING = np.linalg.qr(np.random.default_rng(0).normal(size=(DIMS, DIMS))).Q


def simulate(speakers, recordings, seed=1):
    """Raw embeddings, off center, in which a few directions of channel noise drown the speakers."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(speakers), recordings)
    channel = rng.normal(size=(len(labels), DIMS)) * np.where(np.arange(DIMS) < 5, 6, 0.6)
    return (rng.normal(size=(speakers, DIMS))[labels] + channel) @ MIXING + 3, labels


def error_rate(backend, method, enrolled=1):
    raw = simulate(300, 4, seed=2)[0].reshape(300, 4, DIMS)
    scores = backend.score_raw(raw[:, :enrolled], raw[:, -1], method=method)
    return metrics.eer(scores.ravel(), np.eye(300).ravel())


RAW, LABELS = simulate(100, 8)
BACKEND = Backend.train(RAW, LABELS, lda_dims=15)
PROJECTED = BACKEND.project(RAW)


@pytest.mark.parametrize("method", ["plda", "cosine"])
def test_labels_and_more_enrollment_both_help(method):
    unlabeled = Backend.train(RAW, range(len(RAW)))
    assert error_rate(BACKEND, method, 3) < error_rate(BACKEND, method) < error_rate(unlabeled, "cosine") < 0.1


def test_whitening_and_lda_match_their_definitions():
    projection = Backend.train(RAW, LABELS, lda_dims=4, smoothing=1e-9).projection
    white = (RAW - projection.mean) @ projection.whitener
    np.testing.assert_allclose(white.T @ white / len(white), np.eye(DIMS), atol=1e-5)
    white /= np.linalg.norm(white, axis=1, keepdims=True)
    expected = LinearDiscriminantAnalysis(n_components=4).fit_transform(white, LABELS)
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(abs(projection(RAW)), abs(expected), atol=1e-4)  # an axis has no sign


@pytest.mark.parametrize("method", ["plda", "cosine"])
def test_every_route_gives_the_same_scores(method):
    means, counts = [PROJECTED[:3].mean(axis=0), PROJECTED[8]], [3, 1]
    scores = BACKEND.score(means, PROJECTED[:20], method=method, counts=counts)
    assert (scores.shape, scores.dtype) == ((2, 20), np.float32)
    bank = BACKEND.prepare(means, method=method, counts=counts)
    np.testing.assert_allclose(np.hstack([bank.score([test]) for test in PROJECTED[:20]]), scores, atol=1e-4)
    np.testing.assert_allclose(BACKEND.score_raw([RAW[:3], RAW[8]], RAW[:20], method=method), scores, atol=1e-4)


def test_cosine_scores_are_cosines():
    np.testing.assert_allclose(np.linalg.norm(PROJECTED, axis=1), 1, atol=1e-6)
    scores = BACKEND.score(PROJECTED[:5] / 2, PROJECTED, method="cosine")
    np.testing.assert_allclose(scores, PROJECTED[:5] @ PROJECTED.T, atol=1e-6)


def test_units_offsets_and_the_kind_of_label_do_not_matter():
    moved = np.asfortranarray(RAW * 1000 + 10_000)
    backend = Backend.train(moved, (("speaker", str(label)) for label in LABELS), lda_dims=15)
    np.testing.assert_allclose(
        backend.score_raw(moved[:9], moved[:50]), BACKEND.score_raw(RAW[:9], RAW[:50]), atol=1e-3
    )


def test_one_loud_column_does_not_drown_the_others():
    units = np.where(np.arange(DIMS) == 0, 1000, 1)
    scores = Backend.train(RAW * units, LABELS, lda_dims=15).score_raw(RAW[:9] * units, RAW * units)
    assert np.corrcoef(scores.ravel(), BACKEND.score_raw(RAW[:9], RAW).ravel())[0, 1] > 0.99


@pytest.mark.parametrize(("speakers", "asked", "kept"), [(8, 50, 7), (40, 50, DIMS), (8, None, DIMS), (2, 5, 2)])
def test_lda_keeps_what_the_data_support(speakers, asked, kept):
    assert Backend.train(*simulate(speakers, 4), lda_dims=asked).dims == kept


def test_smoothing_rescues_fewer_speakers_than_dimensions():
    few = simulate(8, 5)
    smoothed, plain = (error_rate(Backend.train(*few, smoothing=amount), "plda") for amount in (1, 1e-6))
    assert smoothed < min(0.1, plain / 2)


def test_duplicates_and_a_constant_column_give_a_working_model():
    raw, labels = simulate(3, 2)
    raw[:, 0] = 5
    scores = Backend.train(np.tile(raw, (2, 1)), np.tile(labels, 2)).score_raw(raw.reshape(3, 2, DIMS), raw)
    assert np.isfinite(scores).all()
    assert scores.argmax(axis=0).tolist() == labels.tolist()


@pytest.mark.parametrize(
    ("raw", "labels"),
    [simulate(50, 1), simulate(1, 50), (RAW[::8].repeat(3, axis=0), LABELS[::8].repeat(3))],
    ids=["no repeats", "one speaker", "only duplicates"],
)
def test_without_both_variations_only_cosine_works(raw, labels):
    backend = Backend.from_arrays(Backend.train(raw, labels, lda_dims=5).arrays())
    assert error_rate(backend, "cosine") < 0.2
    with pytest.raises(SamevoiceError, match=r"several different recordings.*cosine"):
        error_rate(backend, "plda")


def test_arrays_rebuild_the_same_immutable_model():
    arrays = BACKEND.arrays()
    rebuilt = Backend.from_arrays(arrays)
    arrays["plda_mean"][:] = 0
    np.testing.assert_array_equal(rebuilt.score_raw(RAW[:5], RAW), BACKEND.score_raw(RAW[:5], RAW))
    assert not rebuilt.plda.mean.flags.writeable


def test_scoring_does_not_wait_for_scipy():
    program = "import sys, samevoice.backend, samevoice.metrics; sys.exit('scipy' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)


def damaged(**changes):
    return Backend.from_arrays(BACKEND.arrays() | changes)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Backend.train(RAW, LABELS[1:]), "800 embeddings but 799"),
        (lambda: Backend.train(RAW, LABELS[:, None]), "list of labels"),
        (lambda: Backend.train(RAW, LABELS, lda_dims=0), "2 dimensions, not 0"),
        (lambda: Backend.train(RAW, LABELS, smoothing=-1), "smoothing .* not -1"),
        (lambda: Backend.train(np.ones((4, 3)), "aabb"), "all 4 are the same"),
        (lambda: BACKEND.project(PROJECTED), r"raw embeddings .* \(any, 20\), not \(800, 15\)"),
        (lambda: BACKEND.project(RAW * np.nan), "finite"),
        (lambda: BACKEND.score(PROJECTED, RAW[:, :15]), r"call project\(\)"),
        (lambda: BACKEND.score(PROJECTED[:2], PROJECTED, counts=[1, 0]), "one is 0"),
        (lambda: BACKEND.score(PROJECTED, PROJECTED, method="svm"), "not 'svm'"),
        (lambda: BACKEND.score_raw([RAW[:0]], RAW), "empty"),
        (lambda: Backend.from_arrays({}), "lack projection_mean"),
        (lambda: damaged(plda_between=-np.ones(15)), "negative"),
        (lambda: damaged(projection_lda=np.eye(DIMS)), "20 dimensions, but the PLDA has 15"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises(SamevoiceError, match=message):
        mistake()


def test_smoothing_within_speakers_mends_a_spread_that_training_understates():
    rng = np.random.default_rng(0)

    def draw(speakers, spread):
        labels = np.repeat(np.arange(speakers), 8)
        return rng.normal(size=(speakers, DIMS))[labels] + spread * rng.normal(size=(len(labels), DIMS)), labels

    training, unseen = draw(60, np.geomspace(0.1, 1, DIMS)), draw(200, 0.8)[0]
    models, tests = unseen[::8], unseen[1::8]
    plain, smooth = (Backend.train(*training, within_smoothing=strength) for strength in (None, 50))
    rates = [metrics.eer(each.score_raw(models, tests).ravel(), np.eye(200).ravel()) for each in (plain, smooth)]
    assert rates[1] < 0.7 * rates[0]
    np.testing.assert_array_equal(plain.plda.between, Backend.train(*training, within_smoothing=0).plda.between)
