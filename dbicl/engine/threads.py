"""Runs tasks on this process's threads. A round costs microseconds, so small searches stay quick."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from dbicl.engine.blas import one_blas_thread
from dbicl.engine.blocks import RowBlocks, on_blocks
from dbicl.engine.capacity import Capacity, parse_memory
from dbicl.engine.held import Call, Held
from dbicl.engine.progress import Progress
from dbicl.engine.spill import SpillingCache, Store, load
from dbicl.engine.tree import Forest, Node
from dbicl.model.options import check_count

# Any machine has this much, and finding out what it really has would slow the start of small runs.
_SURE_MEMORY = 2**30
# Likewise for a container's quota of cores: a few threads too many do no harm.
_FEW_CORES = 8
# Shorter tasks are mostly Python, which threads cannot share.
_TASK_SECONDS = 0.001


@dataclass(frozen=True)
class Threads:
    """Pass as ``client=`` to run in this process, even while a ``distributed.Client`` is active.

    By default it uses all the memory that the process may have, and as many cores as that can serve.
    """

    n_threads: int | None = None
    memory_limit: int | str | None = None

    def __post_init__(self) -> None:
        if self.n_threads is not None:
            check_count("n_threads", self.n_threads, 1)
        if self.memory_limit is not None:
            parse_memory("memory_limit", self.memory_limit)


def _usable_cores() -> int:
    n_cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if n_cores <= _FEW_CORES:
        return n_cores
    from dask.system import CPU_COUNT

    return int(CPU_COUNT)


@cache
def _helpers(n_threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(n_threads, thread_name_prefix="dbicl")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.cache_clear)


class ThreadRunner:
    def __init__(self, settings: Threads, progress: Progress) -> None:
        self.n_threads = settings.n_threads or _usable_cores()
        self.may_use_fewer = settings.n_threads is None
        self._limit = settings.memory_limit and parse_memory("memory_limit", settings.memory_limit)
        self._progress = progress
        self._store = Store(lambda n_bytes: n_bytes <= self.capacity(n_bytes).memory_limit)

    def capacity(self, wanted: float = math.inf) -> Capacity:
        """Where little memory is ``wanted``, this says only that there is enough."""
        if self._limit or wanted <= _SURE_MEMORY:
            return Capacity(1, self.n_threads, int(self._limit or _SURE_MEMORY))
        from distributed.system import MEMORY_LIMIT

        return Capacity(1, self.n_threads, MEMORY_LIMIT)

    def threads_worth(self, n_jobs: int, seconds: float | None) -> int:
        return self.n_threads if seconds is None else 1 + int(seconds / _TASK_SECONDS)

    def close(self) -> None:
        self._store.close()

    def hold(self, function: Callable[..., Any], calls: Sequence[Call]) -> list[Held[Any]]:
        return self.gather(partial(self._kept, function), calls)

    def gather(self, function: Callable[..., Any], calls: Sequence[Call]) -> list[Any]:
        return self._run(partial(_apply, function), calls)

    def reduce(
        self,
        function: Callable[..., Any],
        groups: Sequence[Sequence[Call]],
        combine: Callable[..., Any],
        n_bytes: float,
    ) -> list[Any]:
        def grow(leaf: Node) -> None:
            forest.put(leaf._replace(value=_apply(function, groups[leaf.tree][leaf.place])))

        forest = Forest(list(map(len, groups)), combine)
        self._run(grow, forest.leaves())
        return [root.value for root in forest.grown()]

    def hold_blocks(
        self, blocks: RowBlocks, function: Callable[..., Any], calls: Sequence[Call]
    ) -> list[Held[Any]]:
        import dask.threaded

        def task(values: Any, *call: Any) -> Held[Any]:
            held = self._kept(function, values, *call)
            self._progress.advance()
            return held

        self._progress.start_round(len(calls))
        between = SpillingCache(self._store) if blocks.restaged else None
        get = partial(dask.threaded.get, cache=between, pool=_helpers(self.n_threads))
        with one_blas_thread():
            return on_blocks(get, *blocks.graph(), task, calls)

    def _kept(self, function: Callable[..., Any], *arguments: Any) -> Held[Any]:
        return self._store.keep(function(*arguments))

    def _run(self, task: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """The calling thread works too, so a round never waits for a helper to wake."""
        # Only this list refers to the task, so a helper that was never needed keeps no result alive.
        n_tasks, results = len(items), list[Any]([None] * len(items))
        waiting = [(task, index, item, results) for index, item in enumerate(items)][::-1]
        failures: dict[int, Exception] = {}

        def work() -> None:
            while True:
                try:
                    run, index, item, found = waiting.pop()
                except IndexError:
                    return
                try:
                    found[index] = run(item)
                except Exception as error:
                    failures[index] = error
                    waiting.clear()
                self._progress.advance()

        self._progress.start_round(n_tasks)
        with one_blas_thread():
            helpers = [_helpers(self.n_threads).submit(work) for _ in range(min(self.n_threads, n_tasks) - 1)]
            try:
                work()
                for helper in helpers:
                    if not helper.cancel():
                        helper.result()
            finally:
                # After Ctrl-C the helpers finish the task in hand and take no other.
                waiting.clear()
        if failures:
            # Tasks start in order, so the first failure is the same on any number of threads.
            raise failures[min(failures)]
        return results


def _apply(function: Callable[..., Any], call: Call) -> Any:
    return function(*[load(value) if isinstance(value, Held) else value for value in call])
