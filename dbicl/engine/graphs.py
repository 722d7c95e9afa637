"""Names for Dask tasks, and the graph that calls a function on each row block of a Dask array."""

import uuid
from collections.abc import Callable, Sequence
from typing import Any

from dask.task_spec import Task, TaskRef
from dask.utils import funcname

from dbicl.engine.held import Call


def task_name(function: Callable[..., Any]) -> str:
    """Unique, since hashing the arguments for a name can cost as much as the task."""
    return f"{funcname(function).strip('_')}-{uuid.uuid4().hex}"


def block_graph(
    blocks: Any, named: Callable[..., Any], task: Callable[..., Any], calls: Sequence[Call]
) -> tuple[dict[Any, Any], list[Any]]:
    """``task(block, *call)`` for each block, fused with its reading so that raw values do not travel."""
    graph = dict(blocks.__dask_optimize__(blocks.__dask_graph__(), blocks.__dask_keys__()))
    name = task_name(named)
    keys = [(name, index) for index in range(len(calls))]
    for index, (key, call) in enumerate(zip(keys, calls, strict=True)):
        graph[key] = Task(key, task, TaskRef((blocks.name, index, 0)), *call)
    return dict(blocks.__dask_optimize__(graph, keys)), keys
