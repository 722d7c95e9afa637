"""Runs tasks on this process's threads. A round costs microseconds, so small searches stay quick."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from dbicl.engine.blas import one_blas_thread
from dbicl.engine.capacity import Capacity, parse_memory
from dbicl.engine.held import FAN_IN, Call, Held, RowBlocks
from dbicl.engine.progress import Progress
from dbicl.engine.spill import SpillingCache, Store, load
from dbicl.model.options import check_count

# Any machine has this much, and finding out what it really has would slow the start of small runs.
_SURE_MEMORY = 2**30
# Likewise for a container's quota of cores: a few threads too many do no harm.
_FEW_CORES = 8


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
        self._store = Store(self.fits)

    def capacity(self) -> Capacity:
        if self._limit:
            return Capacity(1, self.n_threads, int(self._limit))
        from distributed.system import MEMORY_LIMIT

        return Capacity(1, self.n_threads, MEMORY_LIMIT)

    def threads_worth(self, n_jobs: int, seconds: float | None) -> int:
        """A task costs next to nothing here."""
        return self.n_threads

    def fits(self, n_bytes: int) -> bool:
        return (not self._limit and n_bytes <= _SURE_MEMORY) or n_bytes <= self.capacity().memory_limit

    def close(self) -> None:
        self._store.close()

    def hold(self, function: Callable[..., Any], calls: Sequence[Call]) -> list[Held[Any]]:
        return self.gather(partial(self._kept, function), calls)

    def gather(self, function: Callable[..., Any], calls: Sequence[Call]) -> list[Any]:
        results: list[Any] = [None] * len(calls)

        def task(index: int) -> None:
            results[index] = _apply(function, calls[index])

        self._run(task, len(calls))
        return results

    def reduce(
        self, function: Callable[..., Any], groups: Sequence[Sequence[Call]], combine: Callable[..., Any]
    ) -> list[Any]:
        trees = [_Tree(len(calls), combine) for calls in groups]
        leaves = [
            (tree, *leaf) for tree, calls in zip(trees, groups, strict=True) for leaf in enumerate(calls)
        ]

        def task(index: int) -> None:
            tree, place, call = leaves[index]
            tree.put(place, _apply(function, call))

        self._run(task, len(leaves))
        return [tree.result for tree in trees]

    def hold_blocks(
        self, blocks: RowBlocks, function: Callable[..., Any], calls: Sequence[Call]
    ) -> list[Held[Any]]:
        import dask.threaded

        from dbicl.engine.graphs import block_graph

        def task(values: Any, *call: Any) -> Held[Any]:
            held = self._store.keep(_apply(function, [values, *call]))
            self._progress.advance()
            return held

        graph, keys = block_graph(blocks.array, function, task, calls)
        self._progress.start_round(len(keys))
        between = SpillingCache(self._store) if blocks.restaged else None
        with one_blas_thread():
            return list(dask.threaded.get(graph, keys, cache=between, pool=_helpers(self.n_threads)))

    def _kept(self, function: Callable[..., Any], *arguments: Any) -> Held[Any]:
        return self._store.keep(function(*arguments))

    def _run(self, task: Callable[[int], None], n_tasks: int) -> None:
        """The calling thread works too, so a round never waits for a helper to wake."""
        # Only this list refers to the task, so a helper that was never needed keeps no result alive.
        waiting = [(task, index) for index in reversed(range(n_tasks))]
        failures: dict[int, Exception] = {}

        def work() -> None:
            while True:
                try:
                    run, index = waiting.pop()
                except IndexError:
                    return
                try:
                    run(index)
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


def _apply(function: Callable[..., Any], call: Call) -> Any:
    return function(*[load(value) if isinstance(value, Held) else value for value in call])


class _Tree:
    """Combines each node as its last child arrives, so that few results are in memory at once."""

    def __init__(self, n_leaves: int, combine: Callable[[list[Any]], Any]) -> None:
        self.result: Any = None
        self._n_leaves = n_leaves
        self._combine = combine
        self._children: dict[tuple[int, int], dict[int, Any]] = {}
        self._lock = threading.Lock()

    def put(self, place: int, value: Any) -> None:
        width = self._n_leaves
        while width > 1:
            parent = place // FAN_IN
            with self._lock:
                children = self._children.setdefault((width, parent), {})
                children[place] = value
                if len(children) < min(FAN_IN, width - parent * FAN_IN):
                    return
                del self._children[width, parent]
            value = self._combine([children[child] for child in sorted(children)])
            place, width = parent, -(-width // FAN_IN)
        self.result = value
