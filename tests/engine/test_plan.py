import re
from unittest.mock import patch

import dask.array as da
import numpy as np
import pytest
import xarray as xr

import dbicl
from dbicl import InputError
from dbicl.api.dry_run import estimate_run
from dbicl.engine.admission import admit
from dbicl.engine.capacity import Capacity, Launch, parse_memory
from dbicl.engine.plan import plan_run
from dbicl.engine.runner import Engine
from dbicl.engine.threads import Threads

GTEX = (56_200, 17_382)


def unreadable(shape, chunks):
    def fail(block):
        raise AssertionError("A plan must read no values.")

    zeros = da.zeros(shape, chunks=chunks, dtype="float32")
    return xr.DataArray(zeros.map_blocks(fail, meta=zeros._meta), dims=("feature", "sample"))


def estimate(shape, chunks, *capacity):
    matrix = xr.DataArray(da.ones(shape, chunks=chunks, dtype="float32"), dims=("feature", "sample"))
    with patch("dbicl.api.dry_run.are_cells", lambda *_: False):
        return estimate_run(matrix, "find", client=Launch(Capacity(*capacity), start=None))


def test_memory_follows_the_partition_and_time_the_matrix():
    small, large = (estimate((n_rows, 100), (2**15, 100), 2, 1, 0) for n_rows in (2**20, 10 * 2**20))
    assert (small.plan.n_partitions, large.plan.n_partitions) == (32, 320)
    assert small.plan.worker_bytes == large.plan.worker_bytes
    assert 5 * small.work < large.work <= 10.1 * small.work


def test_a_plan_promises_no_gain_from_workers_that_have_too_little_to_do():
    def speed_up(shape, n_workers):
        one, many = (estimate(shape, -1, n, 1, 10**13) for n in (1, n_workers))
        assert many.plan.worker_bytes < many.peak_bytes <= one.peak_bytes
        return one.seconds / many.seconds

    assert speed_up((10**6, 100), 1000) < speed_up((10**6, 100), 10) < 10
    assert 20 < speed_up((12_328, 1_300_000), 100) < 100


def test_a_plan_starts_no_cluster_and_names_its_figures():
    plan = estimate(GTEX, (GTEX[0], 200), 2, 1, 1_500_000_000)
    plan.plan.check()
    for figure in ("56,200 × 17,382", "117 of up to 481 rows", "3.9 GB, from columns", "needed, of 1.5 GB"):
        assert figure in str(plan)


@pytest.mark.parametrize("chunks", [(-1, 500), (100, -1)])
def test_single_cells_are_planned_as_sparse(chunks):
    counts = np.random.default_rng(0).poisson(np.geomspace(0.001, 0.5, 600)[:, None], (600, 2000))
    matrix = dbicl.open_matrix(np.random.default_rng(0).permutation(counts)).chunk(
        dict(zip(("feature", "sample"), chunks, strict=True))
    )
    planned = estimate_run(matrix, "find", client=Threads(1, "2MB"))
    assert "single cells" in str(planned)
    assert 4 < planned.held_bytes / np.count_nonzero(counts) < 16


@pytest.mark.parametrize(("memory", "kept"), [("8GB", True), ("1GB", False)])
def test_stored_values_are_kept_only_where_memory_is_ample(memory, kept):
    engine, matrix = Engine(Threads(1, memory)), unreadable((10**6, 100), (2**15, 100))
    admit(engine, matrix, "find", None)
    assert (engine.kept is matrix.data) == kept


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
