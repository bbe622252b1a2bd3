import os
import signal
import warnings

import dask
import numpy as np
import pytest
from distributed import Client, LocalCluster

import samevoice as sv
from samevoice.errors import MachineError
from samevoice.pipeline.jobs.executors import Cluster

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


def test_a_job_says_that_it_waits_for_workers_and_then_goes_on():
    with LocalCluster(
        n_workers=0, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        executor, notes = Cluster(cluster), []
        with warnings.catch_warnings(action="always", category=sv.SamevoiceWarning):
            warnings.showwarning = lambda message, *_: (notes.append(str(message)), cluster.scale(1))
            assert list(executor.map(abs, [-1, -2], 2)) == [1, 2]
        executor.close(int)
    assert sum("has no workers; waiting" in note for note in notes) == 1


def test_a_task_that_kills_its_workers_is_one_line():
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster, set_as_default=False) as own,
        pytest.raises(MachineError, match=r"^[^\n]*killed every worker[^\n]*$"),
    ):
        list(Cluster(own).map(os._exit, [1], 1))


def test_a_workers_error_reaches_the_user(client, tmp_path):
    silence = [sv.Utterance("u", "s", sv.Audio(np.zeros(16000), 16000, name="quiet"))]
    with pytest.raises(sv.NoSpeechError, match="quiet"):
        sv.train(silence, "wideband-gmm", scheduler=client)
