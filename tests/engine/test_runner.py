import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from dbicl import InputError
from dbicl.engine.held import size_of
from dbicl.engine.partitions import Partitions
from dbicl.engine.runner import Engine
from dbicl.engine.threads import Threads


def pack(*values):
    return values


def refuse_odd(number):
    if number % 2:
        raise InputError(f"row {number} is odd.")
    return number


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def naive_tree(leaves):
    if len(leaves) == 1:
        return leaves[0]
    return naive_tree([*zip(leaves[::2], leaves[1::2], strict=False), *leaves[len(leaves) // 2 * 2 :]])


def test_results_come_back_in_order(engine):
    assert engine.gather(pow, [(base, 2) for base in range(20)]) == [base**2 for base in range(20)]
    assert engine.gather(partial(pow, 2), [(5,)]) == [32]


@pytest.mark.parametrize("seconds", [0, 100])
def test_spread_calls_come_back_in_order(engine, seconds):
    assert engine.spread(pow, [(base, 2) for base in range(7)], seconds) == [base**2 for base in range(7)]


def test_no_calls_give_no_results(engine):
    assert engine.gather(abs, []) == engine.hold(abs, []) == engine.reduce(abs, [], sum) == []
    with pytest.raises(ValueError, match="at least one call"):
        engine.reduce(abs, [[]], sum)


def test_arguments_that_look_like_dask_tasks_arrive_unchanged(engine):
    call = ((abs, -1), ["x", ("x", 0)], {"key": (len, "ab")}, None)
    assert engine.gather(pack, [call, call]) == [call, call]


def test_only_the_length_of_a_group_shapes_its_tree(engine):
    lengths = [1, 2, 7, 8, 9, 66]
    trees = engine.reduce(abs, [[(leaf,) for leaf in range(length)] for length in lengths], tuple)
    assert trees == [naive_tree(list(range(length))) for length in lengths]


def test_held_values_arrive_as_values_in_any_place(engine):
    first, second, third = engine.hold(np.full, [(100_000, fill) for fill in (1, 2, 4)])
    (total,) = engine.hold(np.add, [(first, second)])
    (result,) = engine.gather(np.subtract, [(total, third)])
    np.testing.assert_array_equal(result, np.full(100_000, -1))


def test_a_task_s_error_reaches_the_caller_and_the_engine_goes_on(engine):
    with pytest.raises(InputError, match=r"^row 3 is odd\.$"):
        engine.reduce(refuse_odd, [[(0,), (2,), (3,), (4,)]], sum)
    with pytest.raises(InputError, match="row 5"):
        engine.gather(abs, [engine.hold(refuse_odd, [(5,)])])
    assert engine.gather(refuse_odd, [(2,)]) == [2]


def test_tasks_see_one_blas_thread(engine):
    assert all(counts <= {1} for counts in engine.gather(blas_threads, [(), ()]))


def test_the_user_s_blas_threads_are_restored():
    with threadpool_limits(2, user_api="blas"):
        before = blas_threads()
        with Engine(Threads(2)), Engine(Threads(2)) as inner:
            inner.gather(abs, [(1,), (2,)])
            assert blas_threads() <= {1}
        assert blas_threads() == before


def test_threads_do_not_import_distributed():
    script = """
import sys
from dbicl.engine.runner import Engine
with Engine() as engine:
    print(engine.gather(abs, [(-1,), (-2,)]), {"distributed", "dask.array", "tqdm"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[1, 2] set()\n"


def test_size_counts_arrays_inside_containers():
    block = np.zeros(1000)
    assert size_of({"a": [(block, block)] * 500}) == 8_000_000
    assert size_of(Partitions(engine=block, borders=block, held=[block], n_bytes=block)) == 32_000


@pytest.mark.parametrize(
    ("n_threads", "n_jobs", "least", "n_shares"),
    [
        (1, 3, 1, 1),
        (2, 1, 1, 2),
        (2, 3, 1, 2),
        (2, 1, 3, 4),
        (32, 30, 1, 1),
        (32, 20, 1, 3),
        (1000, 1, 1, 16),
    ],
)
def test_jobs_are_cut_only_as_far_as_keeps_the_threads_busy(n_threads, n_jobs, least, n_shares):
    assert Engine(Threads(n_threads)).shares(n_jobs, least) == n_shares


def test_little_work_is_not_spread_over_a_cluster(client, monkeypatch):
    monkeypatch.setattr("dbicl.engine.workers.Workers.n_threads", lambda self: 16)
    assert [Engine(client).shares(n_jobs) for n_jobs in (4, 17)] == [4, 1]
    assert [Engine(client).shares(1, seconds=seconds) for seconds in (0.001, 0.1, 100)] == [1, 4, 16]
