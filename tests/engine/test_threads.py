import tempfile
import threading
import tracemalloc

import numpy as np
import pytest

from dbicl import InputError
from dbicl.engine.partitions import add
from dbicl.engine.runner import Engine
from dbicl.engine.threads import Threads


@pytest.fixture
def spilled(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return lambda: len(list(tmp_path.glob("dbicl-spill-*/*")))


def megabyte(fill):
    return np.full(125_000, fill)


def test_tasks_run_at_once():
    barrier = threading.Barrier(3, timeout=60)
    assert sorted(Engine(Threads(3)).gather(barrier.wait, [()] * 3)) == [0, 1, 2]


def test_a_task_may_run_tasks_of_its_own():
    def inner(number):
        return sum(Engine(Threads(2)).gather(abs, [(number,)] * 4))

    assert Engine(Threads(2)).gather(inner, [(1,), (2,), (3,)]) == [4, 8, 12]


def test_the_first_failure_is_reported_whichever_comes_sooner():
    second_failed = threading.Event()

    def fail(number):
        if number == 0:
            second_failed.wait(60)
        second_failed.set()
        raise InputError(f"task {number}")

    with pytest.raises(InputError, match="task 0"):
        Engine(Threads(2)).gather(fail, [(0,), (1,)])


def test_ctrl_c_starts_no_further_task():
    started, interrupted = [], threading.Event()

    def task(number):
        started.append(number)
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        interrupted.wait(60)

    engine = Engine(Threads(2))
    with pytest.raises(KeyboardInterrupt):
        engine.gather(task, [(number,) for number in range(50)])
    interrupted.set()
    engine.gather(threading.Barrier(2, timeout=60).wait, [(), ()])
    assert len(started) <= 2


def test_values_past_the_budget_spill_and_are_deleted(spilled, tmp_path):
    with Engine(Threads(2, "9MB")) as engine:
        held = engine.hold(megabyte, [(fill,) for fill in range(10)])
        assert spilled() == 6
        assert engine.gather(np.max, [(part,) for part in held]) == list(range(10))
        del held
        assert spilled() == 0
        held = engine.hold(megabyte, [(fill,) for fill in range(5)])
        assert (len(held), spilled()) == (5, 1)
    assert list(tmp_path.iterdir()) == []


def test_a_reduction_keeps_few_results_at_once():
    tracemalloc.start()
    (total,) = Engine(Threads(1)).reduce(megabyte, [[(1,)] * 200], add)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total[0] == 200
    assert peak < 25e6


@pytest.mark.parametrize("settings", [{"n_threads": 0}, {"memory_limit": "lots"}, {"memory_limit": "8"}])
def test_impossible_settings_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        Threads(**settings)
