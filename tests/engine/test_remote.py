import asyncio
import os
import pickle
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial

import dask.array
import distributed
import numpy as np
import pytest

import dbicl
from benchmarks.faults import contents
from dbicl import InputError
from dbicl.engine import packing, remote, workers
from dbicl.engine.capacity import Capacity, Launch
from dbicl.engine.partitions import Partitions, borders, read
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


def first_cell(values, first_row):
    return values[0, 0]


def describe(nested, index):
    array = nested[0]["cols"]
    return array[1, index], array.flags.writeable, array.flags.f_contiguous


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


def test_a_large_array_deep_in_many_calls_is_sent_once(client):
    large = np.arange(100_000).reshape(-1, 2).T
    calls = [([{"cols": large}, np.ones(9000)], index) for index in range(20)]
    graph = packing.Graph(describe, calls)
    graph.add(calls, packing.packs_of(calls, 2))
    assert len(pickle.dumps(graph.tasks())) < 1.2 * large.nbytes + 20 * 72_000
    with Engine(client) as engine:
        assert engine.gather(describe, calls) == [describe(*call) for call in calls]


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


def test_workers_with_another_version_are_refused(client, monkeypatch):
    engine = Engine(client)
    engine.runner.workers.check_version()
    monkeypatch.setattr(workers, "__version__", "99")
    with pytest.raises(InputError, match="Install dbicl 99 on every worker"):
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


def test_waiting_for_workers_leaves_no_tasks_behind(cluster_in_process, monkeypatch):
    counts = []

    def count(self):
        counts.append(len(asyncio.all_tasks(client.loop.asyncio_loop)))
        if len(counts) == 20:
            raise KeyboardInterrupt

    monkeypatch.setattr(remote, "_POLL_SECONDS", 0.01)
    monkeypatch.setattr(workers.Workers, "watch", count)
    with (
        cluster_in_process(n_workers=0) as client,
        Engine(client) as engine,
        pytest.raises(KeyboardInterrupt),
    ):
        engine.gather(abs, [(1,)] * 100)
    assert counts[-1] < 2 * 100


def test_a_task_refuses_a_worker_of_another_version(client):
    with pytest.raises(InputError, match=f"has dbicl {dbicl.__version__}. Install dbicl 99 on every worker"):
        client.submit(packing.run_calls, "99", list, []).result()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("package", "has"), [("__version__ = '0.0.9'", "dbicl 0.0.9"), ("raise ImportError", "no dbicl")]
)
def test_a_worker_that_joins_late_without_this_dbicl_is_named(cluster_in_process, tmp_path, package, has):
    (tmp_path / "dbicl.py").write_text(package)
    dbicl.convert(np.eye(20), tmp_path / "matrix.zarr")
    flags = "--host 127.0.0.1 --nthreads 1 --no-nanny --dashboard-address 127.0.0.1:0"
    with cluster_in_process(n_workers=0) as client, dask.config.set({"dbicl.worker-timeout": "5 minutes"}):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", client.scheduler.address]
        worker = subprocess.Popen(
            [*command, *flags.split()], env=os.environ | {"PYTHONPATH": ""}, cwd=tmp_path
        )
        try:
            with pytest.raises(InputError, match=f"The worker .* has {has}. Install"):
                dbicl.find(tmp_path / "matrix.zarr", client=client)
        finally:
            worker.kill()
            worker.wait()


def test_a_failure_in_closing_costs_no_result(client, capsys):
    @contextmanager
    def start():
        yield client
        raise AssertionError("a job was never started")

    with Engine(Launch(Capacity(2, 1, 0), start)) as engine:
        result = engine.gather(abs, [(-1,)])
    assert result == [1]
    assert "could not clean up" in capsys.readouterr().err


@pytest.mark.parametrize("n_bundles", [4, 10, 48])
def test_bundled_partitions_take_few_tasks_and_keep_their_tree(client, monkeypatch, n_bundles):
    monkeypatch.setattr(workers, "_LIKELY_THREADS", n_bundles)
    matrix = dbicl.open_matrix(np.arange(94.0).reshape(47, 2)).chunk(feature=3)
    answers = []
    for target in (Threads(), client):
        with Engine(target) as engine:
            parts = read(matrix, borders(47, 2, 1), engine, first_cell).map(int)
            some = engine.reduce(pow, [[(part, 2) for part in parts.held[5::3]]], tuple)
            answers.append([some, parts.gather(abs), parts.reduce_batches(pow, tuple, [(1,), (2,)])])
    assert answers[0] == answers[1]
    assert len({part.content.key for part in parts.held}) == {4: 8, 10: 10, 48: 47}[n_bundles]


def test_spare_tasks_are_merged_without_changing_any_tree(client):
    answers = []
    for target in (Threads(), client):
        with Engine(target) as engine:
            held = engine.hold(int, [(number,) for number in range(17)])
            groups = [[(one, other) for other in held[first:]] for first, one in enumerate(held)]
            answers.append(engine.reduce(pow, groups, tuple))
    assert answers[0] == answers[1]
    calls = [call for group in groups for call in group]
    packs = packing.packs_of(calls, 2)
    assert len(packs) < len(calls) / 3
    assert all(len({calls[number][0] for number in numbers}) == 1 for numbers in packs)
    assert len(packing.packs_of(calls, 100)) == len(calls)


@pytest.mark.parametrize(("n_bytes", "n_bundles"), [(0, 1), (2e7, 2), (1e8, 3), (2e8, 26)])
def test_a_compact_copy_takes_few_tasks_and_keeps_its_tree(client, monkeypatch, n_bytes, n_bundles):
    monkeypatch.setattr(workers.Workers, "n_threads", lambda self: 32)
    with Engine(client) as engine:
        parts = Partitions(engine, np.arange(27), engine.hold(int, [(n,) for n in range(26)]), n_bytes)
        assert len(packing.packs_of([(each,) for each in parts.compact.held], 32)) == n_bundles
        assert parts.compact.reduce(pow, tuple, 2) == parts.reduce(pow, tuple, 2)


@pytest.mark.slow
def test_find_on_compact_copies_gives_the_result_of_threads(client, monkeypatch):
    monkeypatch.setattr(workers.Workers, "n_threads", lambda self: 16)
    matrix, _ = dbicl.simulate((480, 20), blocks=[(80, 10)], seed=1)
    here, there = (dbicl.find(matrix, client=each, partition_rows=30) for each in (Threads(), client))
    assert len(here)
    assert contents(here) == contents(there)


def test_large_results_meet_in_pairs_in_the_same_tree(client):
    with Engine(client) as engine:
        trees = [engine.reduce(abs, [[(leaf,) for leaf in range(11)]], tuple, size) for size in (0, 10**9)]
    assert trees[0] == trees[1]


def test_an_array_that_the_cluster_already_holds_is_read(client):
    held = client.persist(dask.array.arange(24.0, chunks=6).reshape(12, 2))
    with Engine(client) as engine:
        assert read(dbicl.open_matrix(held), borders(12, 2, 4), engine, first_cell).gather(int) == [0, 8, 16]


def test_bundles_fit_a_thread_s_memory_and_leave_no_thread_idle():
    assert Capacity(100, 1, 2**33).count_bundles(2300, 2**23) == 100
    assert Capacity(100, 1, 2**31).count_bundles(2300, 2**23) == 300
    assert Capacity(100, 8, 2**34).count_bundles(500, 2**23) == 500


def test_a_table_in_the_client_s_temporary_folder_is_handed_to_the_workers(client, tmp_path, monkeypatch):
    (tmp_path / "table.csv").write_text("gene,a,b\n" + "".join(f"g{n},{n},0.5\n" for n in range(6)))
    monkeypatch.setattr("dbicl.io.matrix.MOST_BYTES_IN_MEMORY", 1)
    monkeypatch.setattr("dbicl.io.table.text.BLOCK_CHARACTERS", 10)
    matrix = dbicl.open_matrix(tmp_path / "table.csv")
    assert matrix.chunks
    monkeypatch.setattr(packing, "require_paths", lambda paths: 1 / 0)
    with Engine(client.scheduler.address) as engine:
        assert read(matrix, borders(6, 2, 2), engine, first_cell).gather(int) == [0, 2, 4]
