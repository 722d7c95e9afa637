"""Runs tasks on a Dask cluster. Nothing is scattered, so whatever a lost worker held can be rebuilt."""

import warnings
import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import partial
from typing import Any

import distributed
from dask.task_spec import Task, TaskRef

from dbicl.engine.blas import one_blas_thread
from dbicl.engine.capacity import Capacity
from dbicl.engine.graphs import block_graph, task_name
from dbicl.engine.held import FAN_IN, Call, Held, RowBlocks, size_of
from dbicl.engine.progress import Progress
from dbicl.engine.workers import Workers, require_paths
from dbicl.model.errors import InputError

LARGE_ARGUMENT = 2**16
"""An argument of this many bytes that several tasks share goes to each worker once."""

_POLL_SECONDS = 0.25
_UNFINISHED = {"waiting", "queued", "no-worker", "processing"}


@dataclass(frozen=True)
class _Sized:
    """A result whose size Dask can see, and so can spill and schedule around."""

    value: Any

    def __sizeof__(self) -> int:
        return size_of(self.value)


def _apply(*call: Any) -> _Sized:
    function, *arguments = (value.value if isinstance(value, _Sized) else value for value in call)
    with one_blas_thread():
        return _Sized(function(*arguments))


def _combine(combine: Callable[[list[Any]], Any], *parts: Any) -> Any:
    return combine(list(parts))


def _after(check: None, result: Any) -> Any:
    return result


class _Graph:
    def __init__(self, calls: Sequence[Call]) -> None:
        self.tasks: dict[Any, Any] = {}
        self._uses = Counter(id(value) for call in calls for value in call)
        self._arguments: dict[int, Any] = {}

    def add(self, name: str, function: Callable[..., Any], call: Call) -> Any:
        key = (name, len(self.tasks))
        self.tasks[key] = None
        self.tasks[key] = Task(key, _apply, *self.arguments([function, *call]))
        return key

    def arguments(self, call: Call) -> list[Any]:
        return [self._argument(value) for value in call]

    def _argument(self, value: Any) -> Any:
        if isinstance(value, Held):
            return TaskRef(value.content.key)
        if self._uses[id(value)] < 2 and not callable(value):
            return value
        if id(value) not in self._arguments:
            self._arguments[id(value)] = value
            if size_of(value) >= LARGE_ARGUMENT:
                key = task_name(self._argument)
                self.tasks[key] = Task(key, _Sized, value)
                self._arguments[id(value)] = TaskRef(key)
        return self._arguments[id(value)]


class ClusterRunner:
    def __init__(self, client: Any, progress: Progress) -> None:
        self.workers = Workers(client, progress)
        self._client = client
        self._progress = progress
        self._live: weakref.WeakSet[Any] = weakref.WeakSet()
        self._last_round: list[Any] = []
        if progress.shown:
            progress.dashboard = self.workers.dashboard()

    @property
    def n_threads(self) -> int:
        return self.workers.n_threads()

    def capacity(self) -> Capacity:
        return self.workers.capacity()

    def close(self) -> None:
        """Frees the workers, though a traceback may keep the futures alive, as it does in Jupyter."""
        for future in list(self._live):
            future.release()
        self._last_round = []

    def hold(self, function: Callable[..., Any], calls: Sequence[Call]) -> list[Held[Any]]:
        graph, name = _Graph(calls), task_name(function)
        keys = [graph.add(name, function, call) for call in calls]
        return [Held(future) for future in self._submit(graph.tasks, keys)]

    def gather(self, function: Callable[..., Any], calls: Sequence[Call]) -> list[Any]:
        return self.reduce(function, [[call] for call in calls], list)

    def reduce(
        self, function: Callable[..., Any], groups: Sequence[Sequence[Call]], combine: Callable[..., Any]
    ) -> list[Any]:
        graph, name = _Graph([call for calls in groups for call in calls]), task_name(function)
        levels = [[graph.add(name, function, call) for call in calls] for calls in groups]
        leaves = [key for level in levels for key in level]
        while any(len(level) > 1 for level in levels):
            name = task_name(combine)
            for index, level in enumerate(levels):
                if len(level) > 1:
                    levels[index] = [
                        graph.add(name, _combine, [combine, *map(TaskRef, level[first : first + FAN_IN])])
                        for first in range(0, len(level), FAN_IN)
                    ]
        futures = self._submit(graph.tasks, [level[0] for level in levels])
        # Released only now, since the client sends in batches and would make this graph wait for the next.
        self._last_round = futures
        self._wait(futures, leaves)
        return [result.value for result in self._fetch(futures)]

    def hold_blocks(
        self, blocks: RowBlocks, function: Callable[..., Any], calls: Sequence[Call]
    ) -> list[Held[Any]]:
        shared = _Graph(calls)
        arguments = [shared.arguments(call) for call in calls]
        graph, keys = block_graph(blocks.array, function, partial(_apply, function), arguments)
        for key, task in graph.items():
            # In the tasks themselves, since workers may join at any time.
            if blocks.paths and isinstance(task, Task):
                graph[key] = Task(key, _after, Task(None, require_paths, blocks.paths), task)
        futures = self._submit(graph | shared.tasks, keys)
        self._wait(futures, keys)
        return [Held(future) for future in futures]

    def _submit(self, graph: dict[Any, Any], keys: list[Any]) -> list[Any]:
        if not keys:
            return []
        with warnings.catch_warnings():
            # Dask advises scattering instead, which would lose the data with a worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            futures: list[Any] = self._client.get(graph, keys, sync=False)
        self._live.update(futures)
        return futures

    def _wait(self, futures: list[Any], counted: list[Any]) -> None:
        self._progress.start_round(len(counted))
        while futures:
            try:
                with self._client.as_current():
                    distributed.wait(futures, timeout=_POLL_SECONDS)
                waiting = False
            except TimeoutError:
                waiting = True
            except CancelledError:
                waiting = False
            if failed := [future for future in futures if future.status in {"error", "cancelled"}]:
                self._fetch(failed[:1])
            if not waiting:
                return
            self.workers.watch()
            if self._progress.shown:
                states = self._client.sync(self._client.scheduler.get_task_status, keys=counted)
                self._progress.reach(sum(state not in _UNFINISHED for state in states.values()))

    def _fetch(self, futures: list[Any]) -> list[Any]:
        try:
            return list(self._client.gather(futures))
        except distributed.KilledWorker as error:
            raise InputError(
                f"One task took down {error.allowed_failures + 1} workers, most likely for want of memory. "
                "Give each worker more memory or fewer threads, or lower partition_rows."
            ) from None
        except CancelledError as error:
            reason = getattr(error, "reason", None) or "no reason given"
            raise ConnectionError(
                f"The cluster cancelled the run ({reason}). See the scheduler's log."
            ) from None
