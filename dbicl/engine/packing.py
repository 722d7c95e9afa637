"""Packs calls into Dask tasks: few of them, since each costs the scheduler time that no worker can share.

A task's result is a bundle of values. Calls on the values of one bundle travel as one task and make a bundle
again, so a round over thousands of partitions is about one task for each thread.
"""

import operator
import pickle
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import cloudpickle
import distributed
import numpy as np
from dask.local import get_sync
from dask.optimization import cull
from dask.task_spec import Task, TaskRef
from dask.utils import funcname, key_split

from dbicl import __version__
from dbicl.engine.blas import one_blas_thread
from dbicl.engine.blocks import RowBlocks, on_blocks
from dbicl.engine.held import Call, Held, size_of
from dbicl.engine.tree import Forest, Node
from dbicl.engine.workers import require_paths, wrong_version
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError

LARGE_ARGUMENT = 2**16
"""An argument of this many bytes that several tasks share goes to each worker once."""
FAN_IN, FAN_IN_BYTES = 8, 2**26
"""The results of up to this many tasks meet on one worker, and of up to about that many bytes."""
MOST_MERGED, FEW_TASKS = 4, 32
"""A round with tasks to spare merges so many into one. Up to the second number, they cost next to nothing."""


@dataclass(frozen=True)
class Bundle:
    """Its size is one that Dask can see, and so can spill and schedule around."""

    values: list[Any]

    def __sizeof__(self) -> int:
        return sum(map(size_of, self.values))


class Place(NamedTuple):
    """Where a value lies in the bundle of the task ``key``. A ``future`` keeps that alive."""

    key: Any
    position: int | None = None
    """None stands for the task's whole result."""
    future: Any = None


@dataclass(frozen=True)
class _Pickled:
    """An argument of many calls, pickled once for them all. It arrives as itself."""

    content: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (pickle.PickleBuffer(self.content),)


class Graph:
    """The tasks of one round. ``calls`` are all that will be added, to tell which arguments they share."""

    def __init__(self, function: Callable[..., Any], calls: Iterable[Call]) -> None:
        # Unique, since hashing the arguments for a name can cost as much as the task.
        self._function, self._token = function, uuid.uuid4().hex
        self._name = funcname(function).strip("_")
        arguments = [function, function, *chain.from_iterable(calls)]
        uses = Counter(map(id, arguments))
        shared = {id(x): x for x in arguments if uses[id(x)] > 1 and not isinstance(x, Held | int | float)}
        self._shared = {number: _Pickled(cloudpickle.dumps(x, 5)) for number, x in shared.items()}
        self._packed: dict[Any, tuple[bytes, list[Array], list[Any]]] = {}

    def add(self, calls: Sequence[Call], packs: Iterable[Sequence[int]]) -> list[Place]:
        """Where each result will be. Each of ``packs`` numbers the calls of one task."""
        places: dict[int, Place] = {}
        for numbers in packs:
            key = self._add(self._name, _bundle, [(self._function, *calls[number]) for number in numbers])
            places |= {number: Place(key, position) for position, number in enumerate(numbers)}
        return [places[number] for number in range(len(calls))]

    def add_trees(
        self, calls: Sequence[Call], packs: list[list[int]], forest: Forest, width: int
    ) -> list[Place]:
        """Bundles that hold the roots between them. Each task combines what it can of ``width`` others."""
        keys, leaves = [], forest.leaves()
        for numbers in packs:
            own = [(self._function, *calls[number]) for number in numbers]
            keys.append(self._add(self._name, partial(_grow, forest, [leaves[at] for at in numbers]), own))
        is_split = sum(len({leaves[at].tree for at in numbers}) for numbers in packs) > len(forest.sizes)
        while is_split and len(keys) > 1:
            runs = [keys[first : first + width] for first in range(0, len(keys), width)]
            keys = [
                self._add("combine", next, [(_join, forest, *(Held(Place(key)) for key in run))])
                for run in runs
            ]
        return list(map(Place, keys))

    def add_blocks(self, blocks: RowBlocks, calls: Sequence[Call], packs: list[list[int]]) -> list[Place]:
        """``function(block, *call)`` for each block.

        Where that repeats little, one task reads all that its pack needs, and no raw values travel. Each task
        checks the paths, since workers may join at any time.
        """
        tasks, keys = blocks.graph()
        runs = [[keys[number] for number in numbers] for numbers in packs]
        if blocks.chunk_rows <= len(packs[0]) * blocks.array.chunksize[0] and (apart := _apart(tasks, runs)):
            places = []
            for own, run, numbers in zip(apart, runs, packs, strict=True):
                arguments = [[self._shared.get(id(x), x) for x in calls[number]] for number in numbers]
                key = self._add(
                    self._name, next, [(_read, blocks.paths, own, run, self._function, arguments)]
                )
                places += [Place(key, position) for position in range(len(run))]
            return places
        renamed = {key: (f"{key_split(key)}-{self._token}", number) for number, key in enumerate(tasks)}

        def held(key: Any) -> Held[Any]:
            return Held(Place(renamed.get(key, key)))

        for key, node in tasks.items():
            needed = list(node.dependencies)
            self._add(key_split(key), next, [(_run_node, blocks.paths, node, needed, *map(held, needed))])
        return self.add([(held(key), *call) for key, call in zip(keys, calls, strict=True)], packs)

    def tasks(self) -> dict[Any, Any]:
        """A large array that several tasks have, however deep in their calls, goes into one pool for them."""
        users = Counter(span for _, arrays, _ in self._packed.values() for span in set(map(_span, arrays)))
        tasks, pool, pool_key = {}, dict[Any, Array](), f"shared-{self._token}"
        for key, (content, arrays, needed) in self._packed.items():
            pooled = {_span(each): each for each in arrays if users[_span(each)] > 1}
            own = [_span(each) if _span(each) in pooled else each for each in arrays]
            tasks[key] = _sealed(key, partial(_unpack, content, own), needed + [pool_key] * bool(pooled))
            pool |= pooled
        if pool:
            tasks[pool_key] = Task(pool_key, pickle.loads, pickle.dumps(Bundle([pool]), 5))
        return tasks

    def _add(self, name: str, finish: Callable[[Iterator[Any]], Any], calls: Sequence[Call]) -> Any:
        """One task, whose result is ``finish`` of those of its calls. Each is a function and arguments."""
        needed: dict[Any, int] = {}
        arrays: list[Array] = []

        def argument(value: Any) -> Any:
            if not isinstance(value, Held):
                return self._shared.get(id(value), value)
            key, position, _ = value.content
            return Held((needed.setdefault(key, len(needed)), position), value.item)

        def stays_inside(buffer: pickle.PickleBuffer) -> bool:
            if not (is_small := buffer.raw().nbytes < LARGE_ARGUMENT):
                arrays.append(np.frombuffer(buffer.raw(), np.uint8))
            return is_small

        work = partial(run_calls, __version__, finish, [list(map(argument, call)) for call in calls])
        key = f"{name}-{self._token}", len(self._packed)
        self._packed[key] = cloudpickle.dumps(work, 5, stays_inside), arrays, list(needed)
        return key


def fan_in(n_bytes: float) -> int:
    """Fewer large results meet at a time: that takes more tasks, but no worker fetches many in turn."""
    return max(2, int(FAN_IN_BYTES / n_bytes)) if n_bytes > FAN_IN_BYTES / FAN_IN else FAN_IN


def packs_of(calls: Sequence[Call], n_threads: int) -> list[list[int]]:
    """The calls of each task, which are those on the same bundles.

    Calls on the very same values were split on purpose, to run side by side. But where there are bundles
    enough for all threads, a few tasks that start from the same bundle become one.
    """
    turns: Counter[tuple[Any, ...]] = Counter()
    packs: dict[tuple[Any, ...], list[int]] = defaultdict(list)
    for number, call in enumerate(calls):
        held = tuple((*value.content[:2], value.item) for value in call if isinstance(value, Held))
        turns[held] += 1
        packs[turns[held], *(key for key, *_ in held)].append(number)
    width = min(MOST_MERGED, len(packs) // max(n_threads, FEW_TASKS))
    if width < 2 or sum(turn == 1 for turn, *_ in packs) < max(2, n_threads):
        return list(packs.values())
    by_first = defaultdict(list)
    for (_, *keys), numbers in packs.items():
        by_first[*keys[:1]].append(numbers)
    return [
        list(chain(*own[at : at + width])) for own in by_first.values() for at in range(0, len(own), width)
    ]


def _apart(tasks: dict[Any, Any], runs: list[list[Any]]) -> list[dict[Any, Any]]:
    """The tasks of each run of keys. Empty where those would double the work, or the cluster holds a part."""
    if not tasks.keys() >= set(chain(*runs, *(node.dependencies for node in tasks.values()))):
        return []
    apart, n_tasks = [], 0
    for run in runs:
        apart.append(cull(tasks, run)[0])
        if (n_tasks := n_tasks + len(apart[-1])) > 2 * len(tasks):
            return []
    return apart


def _span(array: Array) -> tuple[int, int]:
    return array.ctypes.data, len(array)


def _sealed(key: Any, function: Callable[..., Any], dependencies: Sequence[Any]) -> Task:
    """Unpickled only as it runs. The scheduler handles bytes, and a worker without dbicl fails the task.

    Otherwise that worker would drop its connection, over and over, with no word to the client.
    """
    unsealed = Task(None, pickle.loads, pickle.dumps(function, 5))
    return Task(key, operator.call, unsealed, *map(TaskRef, dependencies))


def _unpack(content: bytes, arrays: list[Any], *inputs: Any) -> Any:
    """The last input is the pool, if the task takes any arrays from it."""
    buffers = [inputs[-1].values[0][each] if isinstance(each, tuple) else each for each in arrays]
    return pickle.loads(content, buffers=buffers)(*inputs)


def run_calls(
    version: str, finish: Callable[[Iterator[Any]], Any], calls: Sequence[Call], *inputs: Any
) -> Any:
    """Here a :class:`Held` has the number of an input, and a position in that bundle."""
    if version != __version__:
        raise InputError(wrong_version(distributed.get_worker().address, __version__, version))

    def value(each: Any) -> Any:
        if not isinstance(each, Held):
            return each
        number, position = each.content
        return each.opened(inputs[number] if position is None else inputs[number].values[position])

    with one_blas_thread():
        return finish(operator.call(*map(value, call)) for call in calls)


def _bundle(values: Iterable[Any]) -> Bundle:
    return Bundle(list(values))


def _grow(forest: Forest, leaves: Sequence[Node], values: Iterable[Any]) -> Bundle:
    return Bundle(forest.grown(leaf._replace(value=each) for leaf, each in zip(leaves, values, strict=True)))


def _join(forest: Forest, *parts: Bundle) -> Bundle:
    return Bundle(forest.grown(node for part in parts for node in part.values))


def _read(paths: Sequence[str], *arguments: Any) -> Bundle:
    require_paths(paths)
    return Bundle(on_blocks(get_sync, *arguments))


def _run_node(paths: Sequence[str], node: Any, needed: list[Any], *values: Any) -> Any:
    require_paths(paths)
    return node(dict(zip(needed, values, strict=True)))
