import subprocess
import sys

import dask
import pytest

import dbicl
from dbicl import InputError
from dbicl.engine.clusters import local_cluster, slurm_cluster

SCRIPT = """
import psutil, dbicl
from dbicl.engine.runner import Engine
print("started")
with dbicl.local_cluster(1, memory_limit="1GB") as client:
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    sockets = [each for process in processes for each in process.net_connections() if each.status == "LISTEN"]
    engine = Engine()
    print({each.laddr.ip for each in sockets}, engine.client is client, engine.runner.capacity().memory_limit)
    (worker,) = client.run(lambda: psutil.Process().pid).values()
print(psutil.pid_exists(worker))
"""


def test_a_local_cluster_needs_no_main_guard_stays_on_loopback_and_stops(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    ran = subprocess.run(
        [sys.executable, tmp_path / "script.py"], capture_output=True, text=True, timeout=300
    )
    assert ran.stdout == "started\n{'127.0.0.1'} True 1000000000\nFalse\n", ran.stderr


def test_impossible_clusters_are_refused_before_they_start(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="n_workers"):
        local_cluster(0)
    with pytest.raises(InputError, match="memory_limit"):
        local_cluster(1, memory_limit="2")
    with pytest.raises(InputError, match="max_workers must be a whole number of at least 3"):
        slurm_cluster(2, min_workers=3)
    with pytest.raises(InputError, match=r'sbatch is not on PATH|"slurm" extra'):
        slurm_cluster(2)


@pytest.mark.slow
def test_closing_a_client_again_leaves_its_cluster_alone(monkeypatch):
    with dbicl.local_cluster(1, n_threads=1) as client:
        cluster = client.cluster
    assert cluster.status.name == "closed"
    calls = []
    monkeypatch.setattr(cluster, "close", lambda: calls.append("close"))
    client.close()
    assert not calls


@pytest.mark.slow
def test_a_cluster_that_fails_to_close_raises_nothing(monkeypatch, capsys):
    with dbicl.local_cluster(1, n_threads=1) as client:
        monkeypatch.setattr(client.cluster, "close", lambda timeout: 1 / 0)
    monkeypatch.undo()
    client.cluster.close()
    assert "did not close cleanly" in capsys.readouterr().err


def test_an_unusable_temporary_folder_is_named(tmp_path):
    (tmp_path / "a-file").touch()
    with (
        dask.config.set({"temporary-directory": str(tmp_path / "a-file" / "tmp")}),
        pytest.raises(InputError, match=r"cannot write temporary files here: .* DASK_TEMPORARY_DIRECTORY"),
    ):
        local_cluster(1)
