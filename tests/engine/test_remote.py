import importlib
import time
from functools import partial
from types import SimpleNamespace

import dask
import distributed
import numpy as np
import pytest

from dbicl import InputError
from dbicl.engine import remote, workers
from dbicl.engine.partitions import Partitions
from dbicl.engine.runner import Engine
from dbicl.engine.threads import Threads


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def boxed_megabyte(fill):
    return Partitions(None, np.full(125_000, fill), [])


def largest(boxed):
    return boxed.borders.max()


def has_client():
    return Engine().client is not None


def test_the_active_client_is_the_default(client):
    assert Engine().client is None
    with client.as_current():
        assert Engine().client is client
        assert Engine().n_threads == 2
        assert Engine(Threads()).client is None


def test_a_search_inside_a_task_uses_threads(client):
    with distributed.Client(client.cluster) as active:
        assert has_client()
        assert not active.submit(has_client).result()


def test_an_address_or_a_scheduler_file_is_connected_and_closed(client, tmp_path):
    client.write_scheduler_file(str(tmp_path / "scheduler.json"))
    for target in (client.scheduler.address, tmp_path / "scheduler.json", client.cluster):
        with Engine(target) as engine:
            assert engine.gather(abs, [(-3,)]) == [3]
        assert engine.client.status == "closed"
    with pytest.raises(InputError, match="client is closed"):
        Engine(engine.client).gather(abs, [])


def test_what_is_no_cluster_is_named(tmp_path):
    with pytest.raises(InputError, match="client must be"):
        Engine(4).gather(abs, [])
    with pytest.raises(InputError, match="no such scheduler file"):
        Engine(tmp_path / "scheduler.json").gather(abs, [])


def test_a_scheduler_that_has_gone_is_named(cluster_in_process):
    with cluster_in_process(n_workers=0) as client:
        address = client.scheduler.address
    with dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}), pytest.raises(InputError) as caught:
        Engine(address).gather(abs, [])
    assert str(caught.value).startswith(f"Cannot reach a scheduler at {address}")
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("bound", [False, True])
def test_a_large_shared_argument_is_one_task(client, bound):
    large = np.arange(100_000)
    with Engine(client) as engine:
        function, shared = (partial(np.take, large), ()) if bound else (np.take, (large,))
        held = engine.hold(function, [(*shared, index) for index in range(6)])
        assert engine.gather(int, [(part,) for part in held]) == list(range(6))
        tasks = client.cluster.scheduler.tasks
        needed = {task.key for part in held for task in tasks[part.content.key].dependencies}
    assert len(needed) == 1


def test_ctrl_c_frees_the_workers_though_the_traceback_lives_on(client, monkeypatch):
    def interrupt(self):
        raise KeyboardInterrupt

    def run():
        with Engine(client) as engine:
            held = engine.hold(np.ones, [(10,)] * 4)
            engine.gather(time.sleep, [(0.1,)] * 2000)
            return held

    monkeypatch.setattr(workers.Workers, "watch", interrupt)
    with pytest.raises(KeyboardInterrupt) as caught:
        run()
    eventually(lambda: not client.cluster.scheduler.tasks)
    eventually(lambda: not any(worker.state.executing for worker in client.cluster.workers.values()))
    assert caught.traceback


def test_held_dataclasses_spill_on_a_worker(cluster_in_process):
    # These workers share the tests' process, whose own size must not pause them.
    by_size_only = {f"distributed.worker.memory.{limit}": False for limit in ("spill", "pause")}
    with (
        dask.config.set(by_size_only),
        cluster_in_process(n_workers=1, memory_limit="5MB") as client,
        Engine(client) as engine,
    ):
        held = engine.hold(boxed_megabyte, [(fill,) for fill in range(8)])
        assert engine.gather(largest, [(part,) for part in held]) == list(range(8))
        assert len(client.cluster.workers[0].data.slow) >= 5


def test_a_cluster_without_workers_is_announced_and_then_refused(cluster_in_process, monkeypatch, capsys):
    monkeypatch.setattr(workers, "_NOTICE_SECONDS", 0)
    monkeypatch.setattr(remote, "_POLL_SECONDS", 0.05)
    with (
        dask.config.set({"dbicl.worker-timeout": "0.2s"}),
        cluster_in_process(n_workers=0) as client,
        Engine(client) as engine,
        pytest.raises(InputError, match=r"has had no workers for \d+ s\. Start some"),
    ):
        engine.gather(abs, [(1,)] * engine.n_threads)
    assert capsys.readouterr().err.count("waiting for workers") == 1


def test_workers_that_are_paused_for_good_end_the_run(cluster_in_process, monkeypatch):
    monkeypatch.setattr(workers, "_LOOK_SECONDS", 0)
    monkeypatch.setattr(remote, "_POLL_SECONDS", 0.02)
    with cluster_in_process(n_workers=1, memory_limit="5MB") as client, Engine(client) as engine:
        eventually(lambda: not client.cluster.scheduler.running)
        with pytest.raises(InputError, match="Every worker has paused for want of memory"):
            engine.gather(abs, [(1,)])


def test_a_scheduler_without_dbicl_is_refused(cluster_in_process, monkeypatch):
    with cluster_in_process(n_workers=0) as client, Engine(client) as engine:
        monkeypatch.setattr(workers, "pkgutil", SimpleNamespace(resolve_name=importlib.import_module))
        with pytest.raises(InputError, match="The scheduler has no dbicl"):
            engine.runner.workers.check_version()


def test_workers_with_another_version_are_refused(client, monkeypatch):
    engine = Engine(client)
    engine.runner.workers.check_version()
    monkeypatch.setattr(workers, "__version__", "99")
    with pytest.raises(InputError, match="Install dbicl 99 on the whole cluster"):
        engine.runner.workers.check_version()


def test_a_scheduler_lost_in_a_run_is_one_line(cluster_in_process, monkeypatch):
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "0.5s"}),
        cluster_in_process(n_workers=0) as client,
        Engine(client.scheduler.address) as engine,
    ):
        monkeypatch.setattr(
            workers.Workers, "watch", lambda self: client.sync(client.cluster.scheduler.close)
        )
        with pytest.raises(ConnectionError, match=r"^The cluster .*scheduler's log\.$"):
            engine.gather(abs, [(1,)])
