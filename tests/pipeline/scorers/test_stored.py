import numpy as np
import pytest

import samevoice as sv
import vectors
import voices
from samevoice.cli import main

pytestmark = pytest.mark.filterwarnings("ignore:there is no cohort")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("embeddings")
    sv.kaldi.write_archive(folder / "train.ark", vectors.embeddings(range(100, 200), range(4)))
    vectors.write(folder / "cohort.npz", range(200, 260), range(1))
    vectors.write(folder / "enroll.npz", range(20), range(2))
    vectors.write(folder / "test.npz", range(20), range(2, 4))
    return folder


@pytest.mark.parametrize("method", ["plda", "cosine"])
def test_scores_are_those_of_the_back_end(folder, method):
    training, tests = vectors.embeddings(range(100, 200), range(4)), vectors.embeddings(range(20), range(2, 4))
    backend = sv.backend.Backend.train(list(training.values()), [key[:4] for key in training])
    means = np.reshape(list(vectors.embeddings(range(20), range(2)).values()), (20, 2, -1)).mean(axis=1)
    expected = backend.score(*map(backend.project, (means, list(tests.values()))), method=method, counts=[2] * 20)
    scores = sv.train(folder / "train.scp", "embeddings").score(
        folder / "enroll.npz", folder / "test.npz", backend=method
    )
    np.testing.assert_allclose(scores.values, expected.ravel(), atol=2e-3)


def test_train_calibrate_and_score_from_the_command_line(folder, monkeypatch):
    monkeypatch.chdir(folder)
    for command in (
        "train train.ark --recipe embeddings --cohort cohort.npz -o my.system",
        "calibrate my.system enroll.npz test.npz -o my.system",
        "score my.system enroll.npz test.npz --llr -o ratios.txt",
    ):
        assert main(command.split()) == 0
    rows = [line.split() for line in (folder / "ratios.txt").read_text().splitlines()]
    assert sv.metrics.cllr([float(row[2]) for row in rows], [row[1].startswith(f"{row[0]}/") for row in rows]) < 0.1


def test_embeddings_and_audio_do_not_mix(folder, data, gmm_system, tmp_path):
    system = sv.train(folder / "train.ark", "embeddings")
    np.savez(tmp_path / "small.npz", one=np.ones(3))
    np.savez(tmp_path / "like_features.npz", one=np.ones(gmm_system.recipe.front_end.dims))
    for call, message in [
        (lambda: sv.train(folder / "train.ark", "wideband"), "train.ark: holds embeddings"),
        (lambda: sv.train(data / "enroll", "embeddings"), "enroll: holds no embeddings"),
        (lambda: system.enroll(voices.audio(1)), "is audio, but the system takes embeddings"),
        (lambda: system.score(folder / "enroll.npz", tmp_path / "small.npz"), "takes embeddings of 48 dimensions"),
        (lambda: gmm_system.score(data / "enroll", tmp_path / "like_features.npz"), "the system takes audio"),
    ]:
        with pytest.raises(sv.SamevoiceError, match=message):
            call()
