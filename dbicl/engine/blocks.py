"""A Dask array with one block for each partition, and the tasks that read it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from dbicl.engine.held import Call


@dataclass(frozen=True)
class RowBlocks:
    array: Any
    chunk_rows: int
    """The height of the tallest chunk that it reads."""
    paths: Sequence[str]
    """The local files that it reads."""
    private: bool
    """Whether any of them is a temporary file of the client's, which other hosts do not have."""
    restaged: bool
    """Whether all its stored chunks are cut up before the first block is whole."""

    def graph(self) -> tuple[dict[Any, Any], list[Any]]:
        """The tasks, and the key of each block."""
        keys = [key for (key,) in self.array.__dask_keys__()]
        return dict(self.array.__dask_optimize__(self.array.__dask_graph__(), keys)), keys


def on_blocks(
    get: Callable[..., Any],
    tasks: dict[Any, Any],
    keys: Sequence[Any],
    function: Callable[..., Any],
    calls: Sequence[Call],
) -> list[Any]:
    """``function(block, *call)`` for each key, by one of Dask's local schedulers."""
    from dask.task_spec import Task, TaskRef

    last = {
        ("partition", number): Task(("partition", number), partial(_on_block, function, call), TaskRef(key))
        for number, (key, call) in enumerate(zip(keys, calls, strict=True))
    }
    return list(get(tasks | last, list(last)))


def _on_block(function: Callable[..., Any], call: Call, block: Any) -> Any:
    return function(block, *call)
