"""Each method gives the same result on threads, out of core, on workers that die, and when resumed."""

import os

import dask
import numpy as np
import pytest
from click.testing import CliRunner

import dbicl
from benchmarks.faults import a_worker_killed_in_each_stage, contents, kill_and_resume
from dbicl.cli import main
from dbicl.engine.runner import Engine

METHODS = ["find", "bicspam", "unibic"]


@pytest.fixture(scope="module")
def matrix():
    return dbicl.simulate((900, 24), n_biclusters=2, rows=120, cols=9)[0]


@pytest.fixture(scope="module")
def stored(matrix, tmp_path_factory):
    path = tmp_path_factory.mktemp("input") / "matrix.zarr"
    dbicl.convert(matrix, path)
    return path


@pytest.fixture(scope="module")
def workers():
    with dbicl.local_cluster(2, n_threads=1) as client:
        yield client


def search(method, data, client, **options):
    result = getattr(dbicl, method)(data, partition_rows=250, client=client, **options)
    assert len(result) >= 2
    return contents(result)


@pytest.mark.parametrize("method", METHODS)
def test_a_cluster_on_column_chunks_agrees_with_threads(method, matrix, client):
    assert search(method, matrix.chunk(sample=5), client) == search(method, matrix, dbicl.Threads(1))


@pytest.mark.parametrize("method", METHODS)
def test_a_run_that_spills_everything_agrees(method, matrix, monkeypatch):
    expected = search(method, matrix, dbicl.Threads(1))
    monkeypatch.setattr("dbicl.engine.spill._NEVER_SPILLED", 0)
    monkeypatch.setattr("dbicl.engine.spill.HELD_SHARE", 1e-15)
    assert search(method, matrix, dbicl.Threads(3)) == expected


@pytest.mark.parametrize("method", METHODS)
def test_a_run_resumes_after_any_stage_on_other_threads(method, matrix, tmp_path):
    expected = search(method, matrix, dbicl.Threads(1), checkpoint=tmp_path)
    stages = sorted(tmp_path.glob("*.stage"), key=lambda path: path.stat().st_mtime_ns)
    assert len(stages) >= 2
    for first_lost in reversed(range(len(stages) + 1)):
        for path in stages[first_lost:]:
            path.unlink(missing_ok=True)
        assert search(method, matrix, dbicl.Threads(3), checkpoint=tmp_path) == expected


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_a_worker_killed_in_each_stage_changes_nothing(method, stored, workers):
    expected, before = search(method, stored, dbicl.Threads()), set(workers.nthreads())
    with a_worker_killed_in_each_stage(workers) as stages:
        assert search(method, stored, workers) == expected
    assert len(stages) >= 3
    assert set(workers.nthreads()) != before


@pytest.mark.slow
def test_a_worker_that_is_slow_to_restart_is_replaced(workers):
    with (
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1ms"}),
        a_worker_killed_in_each_stage(workers),
        Engine(workers) as engine,
    ):
        assert engine.gather(abs, [(-1,)]) == [1]
    assert len(workers.nthreads()) == 2


@pytest.mark.slow
def test_an_array_in_memory_survives_its_workers(matrix, workers):
    with a_worker_killed_in_each_stage(workers):
        assert search("find", matrix, workers) == search("find", matrix, dbicl.Threads())


@pytest.mark.slow
def test_a_task_that_kills_every_worker_is_one_line():
    # A cluster of its own: a nanny may not recover from a worker that dies as it starts.
    with (
        dbicl.local_cluster(2, n_threads=1) as doomed,
        Engine(doomed) as engine,
        pytest.raises(dbicl.InputError, match="took down 4 workers"),
    ):
        engine.gather(os._exit, [(1,)])


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_a_client_killed_again_and_again_gets_there(method, stored, tmp_path):
    result = tmp_path / "result.zarr"
    run = [
        "run",
        stored,
        "-o",
        result,
        "--method",
        method,
        "--partition-rows",
        250,
        "--checkpoint",
        tmp_path / "kept",
    ]
    assert kill_and_resume(run) >= 2
    assert contents(dbicl.open_result(result)) == search(method, stored, dbicl.Threads())
    refused = CliRunner().invoke(main, [*map(str, run), "--overwrite", "--seed", "1"])
    assert refused.exit_code == 1
    assert "seed was 0, and is now 1" in refused.output


@pytest.mark.slow
def test_find_takes_more_columns_than_sixteen_bits_can_number():
    random = np.random.default_rng(0)
    values = random.normal(size=(24, 66_000)).astype(np.float32)
    rows, cols = np.arange(0, 24, 2), np.arange(50_000, 66_000, 2)
    values[np.ix_(rows, cols)] = np.sort(values[np.ix_(rows, cols)], axis=1)
    best = dbicl.find(values, client=dbicl.Threads(), max_biclusters=1)[0]
    assert set(best.rows) == set(rows)
    assert best.cols.max() > 65_535
