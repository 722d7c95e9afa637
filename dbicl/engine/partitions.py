"""Logical row partitions: their borders follow from the shape and ``partition_rows`` alone."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any, Generic, TypeVar, cast

import numpy as np
import xarray as xr

from dbicl.engine.runner import Engine, Held
from dbicl.engine.staging import hold_rows, is_at_hand
from dbicl.model.arrays import Array

T = TypeVar("T")
R = TypeVar("R")

PARTITION_CELLS = 2**23
MOST_PARTITION_ROWS = 2**15
SLIGHT_SECONDS = 0.2


def borders(n_rows: int, n_cols: int, partition_rows: int | None) -> Array:
    """Partition ``i`` holds the rows from ``borders[i]`` up to ``borders[i + 1]``."""
    if partition_rows is None:
        most = min(MOST_PARTITION_ROWS, max(1, PARTITION_CELLS // n_cols))
        partition_rows = -(-n_rows // -(-n_rows // most))
    return np.append(np.arange(0, n_rows, partition_rows), n_rows)


def narrowed_borders(borders: Array, n_cols: int, width: int) -> Array:
    """Some of the borders, for partitions that have become small by going from ``n_cols`` to ``width``."""
    step = max(1, min(n_cols // width, PARTITION_CELLS // (int(np.diff(borders).max()) * width)))
    return np.append(borders[:-1:step], borders[-1])


def add(parts: list[Any]) -> Any:
    """Sum arrays, or tuples of arrays place by place."""
    if isinstance(parts[0], tuple):
        return tuple(add(list(place)) for place in zip(*parts, strict=True))
    return reduce(np.add, parts)


def _stack(*parts: Any) -> Any:
    """Arrays, or named tuples of them, one below another. A field that is one number is the first's."""
    if isinstance(parts[0], tuple):
        return type(parts[0])(*(_stack(*field) for field in zip(*parts, strict=True)))
    return np.concatenate(parts) if np.ndim(parts[0]) else parts[0]


@dataclass(frozen=True)
class Partitions(Generic[T]):
    """One held value for each row partition. Each function is called as ``function(value, *args)``."""

    engine: Engine
    borders: Array
    held: Sequence[Held[T]]
    n_bytes: float = math.inf
    """Of all the values, where that is known."""

    def __len__(self) -> int:
        return len(self.held)

    def map(self, function: Callable[..., R], *args: Any) -> "Partitions[R]":
        held = self.engine.hold(function, [(part, *args) for part in self.held])
        return Partitions(self.engine, self.borders, held)

    def item(self, number: int) -> "Partitions[Any]":
        """One item of each value, which is a tuple. This takes no task, and frees none of the others."""
        return Partitions(self.engine, self.borders, [Held(each.content, number, each) for each in self.held])

    def joined(self, borders: Array) -> "Partitions[T]":
        """Fewer partitions, between some of the same borders."""
        if len(borders) == len(self.borders):
            return self
        spans = pairwise(np.searchsorted(self.borders, borders).tolist())
        return Partitions(self.engine, borders, self.engine.hold(_stack, [self.held[a:b] for a, b in spans]))

    @cached_property
    def compact(self) -> "Partitions[T]":
        """The same partitions, for passes whose work is slight. See :meth:`Engine.compact`."""
        return Partitions(self.engine, self.borders, self.engine.compact(self.held, self.n_bytes))

    def for_work(self, seconds: float) -> "Partitions[T]":
        """Where to run a pass that would take one core about so long."""
        return self.compact if seconds < SLIGHT_SECONDS else self

    def places(self, rows: Array) -> list[Array]:
        """For each partition, where those of these rising rows lie in it that it has."""
        pieces = np.split(rows, np.searchsorted(rows, self.borders[1:-1]))
        return [piece - first for piece, first in zip(pieces, self.borders.tolist(), strict=False)]

    def holders(self, rows: Array) -> list[tuple[Held[T], Array]]:
        """Each partition that has any of these rising rows, with their places in it."""
        return [(part, own) for part, own in zip(self.held, self.places(rows), strict=True) if len(own)]

    def fetch(self, take: Callable[[T, Array], R], rows: Array) -> R:
        """A few rows, given in rising order: ``take(value, places)`` of their partitions, stacked."""
        return cast(R, _stack(*self.engine.gather(take, self.compact.holders(rows))))

    def collect(self, take: Callable[[T, Array], R], rows: Array) -> Held[R]:
        """As :meth:`fetch`, but they stay on a worker."""
        pieces = self.engine.hold(take, self.compact.holders(rows))
        return pieces[0] if len(pieces) == 1 else self.engine.hold(_stack, [pieces])[0]

    def sharing(self, rows: Array) -> list[tuple[Held[T], Array]]:
        """Of rows in any order: each partition that has any, with the rising places of those in ``rows``."""
        parts = (self.borders.searchsorted(rows, "right") - 1).astype(np.min_scalar_type(len(self)))
        pieces = np.split(parts.argsort(kind="stable"), np.bincount(parts, minlength=len(self)).cumsum()[:-1])
        return [(part, own) for part, own in zip(self.held, pieces, strict=True) if len(own)]

    def gather(self, function: Callable[..., R], *args: Any) -> list[R]:
        return self.engine.gather(function, [(part, *args) for part in self.held])

    def reduce(
        self, function: Callable[..., R], combine: Callable[[list[R]], R], *args: Any, n_bytes: float = 0
    ) -> R:
        return self.engine.reduce(function, [[(part, *args) for part in self.held]], combine, n_bytes)[0]

    def reduce_batches(
        self, function: Callable[..., R], combine: Callable[[list[R]], R], batches: Sequence[Sequence[Any]]
    ) -> list[R]:
        """One reduction for each batch of arguments, all at once, so that few partitions fill many cores."""
        groups = [[(part, *args) for part in self.held] for args in batches]
        return self.engine.reduce(function, groups, combine)

    def batches(self, n_items: int, most: int | None = None, seconds: float | None = None) -> list[Array]:
        """Split items into enough runs to keep every thread busy, each of ``most`` items at the most."""
        n_batches = self.engine.shares(len(self), -(-n_items // (most or n_items or 1)), seconds)
        return np.array_split(np.arange(n_items), min(n_batches, n_items)) if n_items else []


def read(
    matrix: xr.DataArray, edges: Array, engine: Engine, function: Callable[..., T], *args: Any
) -> Partitions[T]:
    """Hold ``function(values, first_row, *args)`` for each partition. ``values`` may be a read-only view."""
    return Partitions(engine, edges, hold_rows(matrix, edges, engine, function, args))


def holding(
    matrix: xr.DataArray, rows: Array, engine: Engine, partition_rows: int | None
) -> tuple[xr.DataArray, Array, Array]:
    """What to :func:`read` for these rising rows: a matrix, its borders, and the rows' places in it."""
    data, n_cols = matrix.data, matrix.shape[1]
    if is_at_hand(matrix, engine):
        return matrix, borders(len(data), n_cols, partition_rows), rows
    edges = borders(len(rows), n_cols, partition_rows)
    if matrix.chunks is None:
        data = data[rows]
    else:
        # A partition never spans chunks: the work is in decoding those, however few rows each gives.
        cuts = np.searchsorted(rows, np.cumsum([0, *data.chunks[0]]))
        chunks = tuple(np.diff(cuts).tolist()), data.chunks[1]
        taken = data.map_blocks(_take, rows, cuts, np.cumsum([0, *data.chunks[0]]), chunks=chunks, meta=data)
        data, edges = taken.blocks[np.flatnonzero(chunks[0])], np.union1d(edges, cuts)
    part = xr.DataArray(data, dims=matrix.dims)
    part.encoding = matrix.encoding
    return part, edges, np.arange(len(rows))


def _take(chunk: Array, rows: Array, cuts: Array, firsts: Array, block_id: tuple[int, int]) -> Array:
    band = block_id[0]
    return np.asarray(chunk[rows[cuts[band] : cuts[band + 1]] - firsts[band]])
