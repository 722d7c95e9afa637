"""Logical row partitions: their borders follow from the shape and ``partition_rows`` alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Generic, TypeVar

import numpy as np
import xarray as xr

from dbicl.engine.runner import Engine, Held
from dbicl.engine.staging import hold_rows
from dbicl.model.arrays import Array

T = TypeVar("T")
R = TypeVar("R")

PARTITION_CELLS = 2**23
MOST_PARTITION_ROWS = 2**15


def borders(n_rows: int, n_cols: int, partition_rows: int | None) -> Array:
    """Partition ``i`` holds the rows from ``borders[i]`` up to ``borders[i + 1]``."""
    if partition_rows is None:
        most = min(MOST_PARTITION_ROWS, max(1, PARTITION_CELLS // n_cols))
        partition_rows = -(-n_rows // -(-n_rows // most))
    return np.append(np.arange(0, n_rows, partition_rows), n_rows)


def add(parts: list[Any]) -> Any:
    """Sum arrays, or tuples of arrays place by place."""
    if isinstance(parts[0], tuple):
        return tuple(add(list(place)) for place in zip(*parts, strict=True))
    return reduce(np.add, parts)


@dataclass(frozen=True)
class Partitions(Generic[T]):
    """One held value for each row partition. Each function is called as ``function(value, *args)``."""

    engine: Engine
    borders: Array
    held: Sequence[Held[T]]

    def __len__(self) -> int:
        return len(self.held)

    def map(self, function: Callable[..., R], *args: Any) -> "Partitions[R]":
        held = self.engine.hold(function, [(part, *args) for part in self.held])
        return Partitions(self.engine, self.borders, held)

    def gather(self, function: Callable[..., R], *args: Any) -> list[R]:
        return self.engine.gather(function, [(part, *args) for part in self.held])

    def reduce(self, function: Callable[..., R], combine: Callable[[list[R]], R], *args: Any) -> R:
        return self.reduce_batches(function, combine, [args])[0]

    def reduce_batches(
        self, function: Callable[..., R], combine: Callable[[list[R]], R], batches: Sequence[Sequence[Any]]
    ) -> list[R]:
        """One reduction for each batch of arguments, all at once, so that few partitions fill many cores."""
        groups = [[(part, *args) for part in self.held] for args in batches]
        return self.engine.reduce(function, groups, combine)

    def batches(self, n_items: int, most: int | None = None) -> list[Array]:
        """Split items into enough runs to keep every thread busy, each of ``most`` items at the most."""
        n_batches = self.engine.shares(len(self), -(-n_items // (most or n_items or 1)))
        return np.array_split(np.arange(n_items), min(n_batches, n_items)) if n_items else []


def read(
    matrix: xr.DataArray, edges: Array, engine: Engine, function: Callable[..., T], *args: Any
) -> Partitions[T]:
    """Hold ``function(values, first_row, *args)`` for each partition. ``values`` may be a read-only view."""
    return Partitions(engine, edges, hold_rows(matrix, edges, engine, function, args))
