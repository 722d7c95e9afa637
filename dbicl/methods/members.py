"""The two kinds of round in which both papers' methods grow many biclusters at once."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.model.arrays import Array, evenly
from dbicl.model.candidate import Candidate
from dbicl.model.ragged import join_pieces
from dbicl.model.ranks import Ranks

T = TypeVar("T")

MOST_MEMBERS = 256
"""A bicluster's columns are judged on this many of its rows."""


def evenly_spaced(items: Array, most: int) -> Array:
    """At most ``most`` of the items, with the first and the last."""
    return items if len(items) <= most else items[evenly(len(items), most)]


def on_members(
    ranks: Partitions[Ranks], step: Callable[..., T], candidates: Sequence[Candidate], *args: Any
) -> list[T]:
    """``step(codes, signs, cols, *args)`` for each bicluster. Its rows' codes travel between workers only."""
    if not candidates:
        return []
    members = [
        (evenly_spaced(each.rows, MOST_MEMBERS), evenly_spaced(each.signs, MOST_MEMBERS), each.cols)
        for each in candidates
    ]
    rows = np.unique(np.concatenate([each[0] for each in members]))
    table = ranks.collect(Ranks.codes_of, rows)
    runs = np.array_split(np.arange(len(members)), ranks.engine.shares(1))
    calls = [(table, rows, step, [members[at] for at in run], args) for run in runs if len(run)]
    return list(chain.from_iterable(ranks.engine.gather(_on_each, calls)))


def over_rows(
    ranks: Partitions[Ranks], step: Callable[..., Any], items: Sequence[Any], combine: Any = join_pieces
) -> list[Any]:
    """For each item, the arrays of ``step(partition, *item)``, by default end to end."""
    batches = [(step, [items[at] for at in batch]) for batch in ranks.batches(len(items))]
    return list(chain.from_iterable(ranks.reduce_batches(_over_each, combine, batches)))


def turned(codes: Array, signs: Array, n_cols: int) -> Array:
    """As int32, with the falling rows upside down and -1 for a missing cell."""
    cells = codes.astype(np.int32, order="C")
    cells[signs < 0] = n_cols - 1 - cells[signs < 0]
    cells[codes >= n_cols] = -1
    return cells


def _on_each(table: Array, rows: Array, step: Callable[..., T], members: list[Any], args: Any) -> list[T]:
    return [step(table[rows.searchsorted(own)], signs, cols, *args) for own, signs, cols in members]


def _over_each(ranks: Ranks, step: Callable[..., Any], items: list[Any]) -> tuple[Any, ...]:
    return tuple(step(ranks, *item) for item in items)
