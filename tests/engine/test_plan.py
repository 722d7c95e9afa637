import re

import dask.array as da
import pytest
import xarray as xr

from dbicl import InputError
from dbicl.engine.admission import admit
from dbicl.engine.capacity import Capacity, Launch, parse_memory
from dbicl.engine.plan import make_plan, plan_run
from dbicl.engine.runner import Engine
from dbicl.engine.threads import Threads

GTEX = (56_200, 17_382)


def unreadable(shape, chunks):
    def fail(block):
        raise AssertionError("A plan must read no values.")

    zeros = da.zeros(shape, chunks=chunks, dtype="float32")
    return xr.DataArray(zeros.map_blocks(fail, meta=zeros._meta), dims=("feature", "sample"))


def test_memory_follows_the_partition_and_time_the_matrix():
    small, large = (
        make_plan(unreadable((n_rows, 100), (2**15, 100)), "find", None, Capacity(2, 1, 0))
        for n_rows in (2**20, 10 * 2**20)
    )
    assert (small.n_partitions, large.n_partitions) == (32, 320)
    assert small.worker_bytes == large.worker_bytes
    assert 5 * small.seconds < large.seconds <= 10 * small.seconds


def test_a_plan_promises_no_gain_from_workers_that_have_too_little_to_do():
    def speed_up(shape, n_workers):
        matrix = unreadable(shape, (-1, -1))
        one, many = (make_plan(matrix, "find", None, Capacity(n, 1, 10**13)) for n in (1, n_workers))
        assert many.worker_bytes < many.peak_bytes <= one.peak_bytes
        return one.seconds / many.seconds

    assert speed_up((10**6, 100), 1000) < speed_up((10**6, 100), 10) < 10
    assert 20 < speed_up((12_328, 1_300_000), 100) < 100


def test_a_plan_starts_no_cluster_and_names_its_figures():
    launch = Launch(Capacity(2, 1, 1_500_000_000), start=None)
    plan = plan_run(unreadable(GTEX, (GTEX[0], 200)), "find", None, launch)
    plan.check()
    for figure in ("56,200 × 17,382", "117 of up to 481 rows", "3.9 GB, from columns", "needed, of 1.5 GB"):
        assert figure in str(plan)


@pytest.mark.parametrize(
    ("chunks", "partition_rows", "cure"),
    [(GTEX, None, "chunks smaller than 3.9 GB"), ((500, GTEX[1]), 20_000, "lower partition_rows from 20000")],
)
def test_a_run_that_cannot_fit_is_refused_with_a_figure_that_serves(chunks, partition_rows, cure):
    matrix = unreadable(GTEX, chunks)
    with pytest.raises(InputError, match=cure) as caught:
        admit(Engine(Threads(2, "1.5GB")), matrix, "find", partition_rows)
    needed = re.search(r"needs (.+) of memory a worker, and has 1\.5 GB", str(caught.value))[1]
    assert parse_memory("needed", needed) > 3.9e9
    admit(Engine(Threads(2, needed)), matrix, "find", partition_rows)


def test_a_cluster_is_judged_by_its_workers(cluster_in_process):
    with cluster_in_process(n_workers=1, memory_limit="3GB") as client, Engine(client) as engine:
        admit(engine, unreadable(GTEX, (500, GTEX[1])), "find", None)
        with pytest.raises(InputError, match="and has 3 GB"):
            admit(engine, unreadable(GTEX, GTEX), "find", None)


def test_threads_that_were_not_asked_for_give_way_to_the_memory(monkeypatch):
    monkeypatch.setattr("dbicl.engine.threads._usable_cores", lambda: 96)
    matrix, engine = unreadable(GTEX, (500, GTEX[1])), Engine(Threads(memory_limit="4GB"))
    admit(engine, matrix, "find", None)
    assert plan_run(matrix, "find", None, Threads(engine.n_threads)).worker_bytes <= 4e9
    with pytest.raises(InputError, match="use fewer threads"):
        admit(Engine(Threads(engine.n_threads + 1, "4GB")), matrix, "find", None)
