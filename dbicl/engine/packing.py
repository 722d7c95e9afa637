"""Packs calls into Dask tasks: few of them, since each costs the scheduler time that no worker can share.

A task's result is a bundle of values. Calls on the values of one bundle travel as one task and make a bundle
again, so a round over thousands of partitions is a few tasks for each thread.
"""

import operator
import pickle
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import cloudpickle
import distributed
import numpy as np
from dask.local import get_sync
from dask.optimization import cull
from dask.task_spec import Alias, DataNode, Task, TaskRef
from distributed.protocol.pickle import dumps

from dbicl import __version__
from dbicl.engine.blas import one_blas_thread
from dbicl.engine.graphs import block_graph, task_name
from dbicl.engine.held import FAN_IN, Call, Held, RowBlocks, size_of
from dbicl.engine.workers import require_paths, wrong_version
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError

LARGE_ARGUMENT = 2**16
"""An argument of this many bytes that several tasks share goes to each worker once."""


@dataclass(frozen=True)
class Bundle:
    """Its size is one that Dask can see, and so can spill and schedule around."""

    values: list[Any]

    def __sizeof__(self) -> int:
        return sum(map(size_of, self.values))


@dataclass(frozen=True)
class Place:
    """Where a value lies: in the bundle of the task ``key``. A ``future`` keeps that alive."""

    key: Any
    index: int
    future: Any = field(default=None, compare=False)


class _Taken(NamedTuple):
    """Stands for a value in one of the bundles that a task depends on."""

    bundle: int
    place: int


def run_calls(version: str, combine: Any, calls: Sequence[Call], *bundles: Bundle) -> Bundle:
    """Each call is a function and its arguments."""
    if version != __version__:
        raise InputError(wrong_version(distributed.get_worker().address, __version__, version))
    with one_blas_thread():
        values = [
            operator.call(*(bundles[x.bundle].values[x.place] if type(x) is _Taken else x for x in call))
            for call in calls
        ]
        return Bundle([combine(values)] if combine else values)


def _sealed(key: Any, function: Callable[..., Any], dependencies: Sequence[Any]) -> Task:
    """Unpickled only as it runs. The scheduler handles bytes, and a worker without dbicl fails the task.

    Otherwise that worker would drop its connection, over and over, with no word to the client.
    """
    return Task(key, operator.call, Task(None, pickle.loads, dumps(function)), *map(TaskRef, dependencies))


def _run_packed(packed: bytes, pooled: list[int], *bundles: Bundle) -> Any:
    """The last bundle is the pool, if the task takes any arrays from it."""
    return pickle.loads(packed, buffers=[bundles[-1].values[place] for place in pooled])(*bundles)


def _on_block(version: str, function: Callable[..., Any], *arguments: Any) -> Bundle:
    values = [each.values[0] if isinstance(each, Bundle) else each for each in arguments]
    return run_calls(version, None, [[function, *values]])


def _run_node(paths: Sequence[str], node: Any, needed: list[Any], *values: Any) -> Any:
    require_paths(paths)
    return node(dict(zip(needed, values, strict=True)))


def _run_graph(
    paths: Sequence[str], tasks: dict[Any, Any], keys: list[Any], needed: list[Any], *values: Any
) -> Bundle:
    require_paths(paths)
    given = {key: DataNode(key, value) for key, value in zip(needed, values, strict=True)}
    return Bundle([each.values[0] for each in get_sync(tasks | given, keys)])


def _cut_apart(tasks: dict[Any, Any], runs: list[list[Any]]) -> list[dict[Any, Any]]:
    """The tasks that each run of keys needs. Empty where they share so many as to double the work."""
    apart, n_tasks = [], 0
    for run in runs:
        apart.append(cull(tasks, run)[0])
        if (n_tasks := n_tasks + len(apart[-1])) > 2 * len(tasks):
            return []
    return apart


def _combine(combine: Callable[[list[Any]], Any], *parts: Any) -> Any:
    return combine(list(parts))


def _same(value: Any) -> Any:
    return value


class Graph:
    """``calls`` are all that will be added, to tell which arguments they share."""

    def __init__(self, calls: Sequence[Call]) -> None:
        self.tasks: dict[Any, Any] = {}
        self._uses = Counter(id(value) for call in calls for value in call)
        self._shared: dict[int, Any] = {}
        self._seen: dict[tuple[int, int], Array] = {}
        self._pooled: dict[tuple[int, int], int] = {}
        self._pool: list[Array] = []
        self._pool_key = task_name(self._once)

    def add_blocks(
        self, blocks: RowBlocks, function: Callable[..., Any], calls: Sequence[Call], width: int
    ) -> list[Place]:
        """``function(block, *call)`` for each block, ``width`` to a bundle.

        Where that repeats little, one task reads all that a bundle needs, and no raw values travel. Each task
        checks the paths, since workers may join at any time.
        """
        arguments = [
            [TaskRef(x.content.key) if isinstance(x, Held) else x for x in map(self._once, call)]
            for call in calls
        ]
        tasks, keys = block_graph(
            blocks.array, function, partial(_on_block, __version__, function), arguments
        )
        runs = [keys[at : at + width] for at in range(0, len(keys), width)]
        apart = blocks.chunk_rows <= width * blocks.array.chunksize[0] and _cut_apart(tasks, runs)
        if not apart:
            for key, node in tasks.items():
                needed = list(node.dependencies)
                self.tasks[key] = (
                    node
                    if isinstance(node, Alias)
                    else _sealed(key, partial(_run_node, blocks.paths, node, needed), needed)
                )
            return self.bundled([Place(key, 0) for key in keys], width)
        name = task_name(function)
        for number, (own, run) in enumerate(zip(apart, runs, strict=True)):
            needed = list({key for node in own.values() for key in node.dependencies} - set(own))
            self.tasks[name, number] = _sealed(
                (name, number), partial(_run_graph, blocks.paths, own, run, needed), needed
            )
        return [Place((name, number // width), number % width) for number in range(len(keys))]

    def add(
        self, name: str, function: Callable[..., Any], calls: Sequence[Call], combine: Any = None
    ) -> list[Place]:
        """Where each result will be. With ``combine``, calls that make one task give its one result."""
        turns: Counter[tuple[Place, ...]] = Counter()
        packs: dict[Any, list[int]] = {}
        for number, call in enumerate(calls):
            held = tuple(value.content for value in call if isinstance(value, Held))
            # Calls on the same values were split on purpose, to run side by side.
            turns[held] += 1
            packs.setdefault((turns[held], *(place.key for place in held)), []).append(number)
        if combine and len(packs) == 1:
            return [Place(self.add_task(name, function, calls, combine), 0)]
        places: dict[int, Place] = {}
        for numbers in packs.values():
            key = self.add_task(name, function, [calls[number] for number in numbers])
            places |= {number: Place(key, index) for index, number in enumerate(numbers)}
        return [places[number] for number in range(len(calls))]

    def add_task(
        self, name: str, function: Callable[..., Any], calls: Sequence[Call], combine: Any = None
    ) -> Any:
        needed: dict[Any, int] = {}

        def argument(value: Any) -> Any:
            value = self._once(value)
            if not isinstance(value, Held):
                return value
            return _Taken(needed.setdefault(value.content.key, len(needed)), value.content.index)

        work = [[argument(value) for value in (function, *call)] for call in calls]
        key = (name, len(self.tasks))
        pooled: list[int] = []
        packed = cloudpickle.dumps(
            partial(run_calls, __version__, combine, work), 5, partial(self._stays_inside, pooled)
        )
        dependencies = [*needed, self._pool_key] if pooled else list(needed)
        self.tasks[key] = _sealed(key, partial(_run_packed, packed, pooled), dependencies)
        return key

    def finished(self) -> dict[Any, Any]:
        """The tasks, for the scheduler."""
        pool = Bundle([np.array(each) for each in self._pool])
        return self.tasks | (
            {self._pool_key: Task(self._pool_key, pickle.loads, dumps(pool))} if self._pool else {}
        )

    def _stays_inside(self, pooled: list[int], buffer: pickle.PickleBuffer) -> bool:
        """A large array that comes up again, however deep in a call, goes into one pool for all tasks."""
        if buffer.raw().nbytes < LARGE_ARGUMENT:
            return True
        content = np.frombuffer(buffer.raw(), np.uint8)
        span = content.ctypes.data, len(content)
        # Keeping the array keeps any other from taking its address.
        if self._seen.setdefault(span, content) is content:
            return True
        if span not in self._pooled:
            self._pooled[span] = len(self._pool)
            self._pool.append(content)
        pooled.append(self._pooled[span])
        return False

    def add_tree(
        self, names: tuple[str, str], function: Callable[..., Any], calls: Sequence[Call], combine: Any
    ) -> Place:
        """The same tree as on threads. A node whose children are all in one task is combined there."""
        if len(calls) == 1:
            return self.add(names[0], function, calls)[0]

        def node(parts: Sequence[Place]) -> Place:
            return Place(self.add_task(names[1], _combine, [(combine, *map(Held, parts))]), 0)

        level = []
        for first in range(0, len(calls), FAN_IN):
            parts = self.add(names[0], function, calls[first : first + FAN_IN], combine)
            level.append(parts[0] if len(parts) == 1 else node(parts))
        while len(level) > 1:
            level = [node(level[first : first + FAN_IN]) for first in range(0, len(level), FAN_IN)]
        return level[0]

    def bundled(self, places: list[Place], width: int) -> list[Place]:
        """The same values, ``width`` to a bundle."""
        if width == 1:
            return places
        name, runs = task_name(self.bundled), [places[at : at + width] for at in range(0, len(places), width)]
        keys = [self.add_task(name, _same, [(Held(place),) for place in run]) for run in runs]
        return [Place(keys[number // width], number % width) for number in range(len(places))]

    def _once(self, value: Any) -> Any:
        if isinstance(value, Held) or (self._uses[id(value)] < 2 and not callable(value)):
            return value
        if id(value) not in self._shared:
            self._shared[id(value)] = value
            if size_of(value) >= LARGE_ARGUMENT:
                key = task_name(self._once)
                self.tasks[key] = Task(key, pickle.loads, dumps(Bundle([value])))
                self._shared[id(value)] = Held(Place(key, 0))
        return self._shared[id(value)]
