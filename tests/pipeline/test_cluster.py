import os
import signal

import numpy as np
import pytest
from distributed import Client, LocalCluster

import samevoice as sv

SETTINGS = {"num_components": 8, "iterations": 2, "rank": 10, "rank_iterations": 2}


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as connected,
    ):
        yield connected


def experiment(data, **options):
    system = sv.train(data / "slow", "wideband-ivector", cohort=data / "cohort", settings=SETTINGS, **options)
    system = system.adapt(data / "slow", "slow", **options)
    return system, system.score(data / "enroll", data / "test", norm="s", transform="slow", **options)


@pytest.mark.parametrize("kill", [False, True])
def test_a_cluster_gives_the_local_result(client, data, kill):
    victims = [min(client.run(os.getpid).values())] if kill else []

    def progress(stage, share):
        if victims and stage == "Training the UBM" and share > 0.3:
            os.kill(victims.pop(), signal.SIGTERM if os.name == "nt" else signal.SIGKILL)

    local, expected = experiment(data)
    system, scores = experiment(data, scheduler=client if kill else client.scheduler.address, progress=progress)
    assert not victims
    assert system.fingerprint == local.fingerprint
    np.testing.assert_allclose(scores.values, expected.values, atol=1e-4)
    assert max(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 100


def test_a_workers_error_reaches_the_user(client, tmp_path):
    silence = [sv.Utterance("u", "s", sv.Audio(np.zeros(16000), 16000, name="quiet"))]
    with pytest.raises(sv.NoSpeechError, match="quiet"):
        sv.train(silence, "wideband-gmm", scheduler=client)
