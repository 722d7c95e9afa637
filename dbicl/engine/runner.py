"""Runs plain functions as Dask tasks, on threads or on a cluster, with the same answer either way."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

import dask.threaded
from dask.system import CPU_COUNT
from dask.task_spec import DataNode, Task, TaskRef

T = TypeVar("T")
Call: TypeAlias = Sequence[Any]
"""The arguments of one task. A :class:`Held` among them arrives as its value."""

FAN_IN = 8


@dataclass(frozen=True)
class Held(Generic[T]):
    """A task's result, left where it was computed: a future on a cluster, the value itself on threads."""

    content: Any


class Engine:
    """Functions must be module-level, pure, and leave their arguments unchanged. So must ``combine``."""

    def __init__(self, client: Any = None, progress: bool | None = None, checkpoint: Any = None) -> None:
        self.client = client

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, *error: object) -> None:
        self.client = None

    @property
    def n_threads(self) -> int:
        """How many tasks can run at once. It may set how work is batched, never what the answer is."""
        return int(sum(self.client.nthreads().values()) if self.client else CPU_COUNT)

    def stage(self, name: str, step: Callable[..., T], *args: Any) -> T:
        """Run one named step of a method on the client. Its result is small and holds no :class:`Held`."""
        return step(*args)

    def hold(self, function: Callable[..., T], calls: Sequence[Call]) -> list[Held[T]]:
        """Run every call and leave the results on the workers."""
        graph: dict[Any, Any] = {}
        keys = [self._add(graph, function, call) for call in calls]
        return self.hold_keys(graph, keys)

    def hold_keys(self, graph: dict[Any, Any], keys: list[Any]) -> list[Held[Any]]:
        results = self.client.get(graph, keys, sync=False) if self.client else self._compute(graph, keys)
        return [Held(result) for result in results]

    def gather(self, function: Callable[..., T], calls: Sequence[Call]) -> list[T]:
        """Run every call and bring the results back, in order."""
        graph: dict[Any, Any] = {}
        return self._compute(graph, [self._add(graph, function, call) for call in calls])

    def reduce(
        self, function: Callable[..., T], groups: Sequence[Sequence[Call]], combine: Callable[[list[T]], T]
    ) -> list[T]:
        """One result for each group of calls, combined in a tree that only the group's length shapes."""
        graph: dict[Any, Any] = {}
        roots = []
        for calls in groups:
            level = [self._add(graph, function, call) for call in calls]
            while len(level) > 1:
                level = [
                    self._add(graph, _combine, [combine, *map(TaskRef, level[first : first + FAN_IN])])
                    for first in range(0, len(level), FAN_IN)
                ]
            roots.append(level[0])
        return self._compute(graph, roots)

    def _add(self, graph: dict[Any, Any], function: Callable[..., Any], call: Call) -> Any:
        key = (f"{function.__name__.strip('_')}-{uuid.uuid4().hex}", len(graph))
        graph[key] = Task(key, function, *map(self._argument, call))
        return key

    def _argument(self, value: Any) -> Any:
        if isinstance(value, Held):
            return value.content if self.client else DataNode(None, value.content)
        return value

    def _compute(self, graph: dict[Any, Any], keys: list[Any]) -> list[Any]:
        if not keys:
            return []
        return list((self.client.get if self.client else dask.threaded.get)(graph, keys))


def _combine(combine: Callable[[list[T]], T], *parts: T) -> T:
    return combine(list(parts))
