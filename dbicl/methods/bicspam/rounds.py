"""Rounds of tasks over the partitions, for many biclusters at once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from dbicl.engine.partitions import Partitions, add
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.ragged import join_pieces
from dbicl.model.ranks import Ranks

Step = Callable[..., tuple[Array, ...]]
_ITEMS_A_TASK = 64


def sum_over_members(ranks: Partitions[Ranks], step: Step, candidates: Sequence[Candidate]) -> list[Any]:
    """The sums of ``step(partition, candidate)``, where the candidate has that partition's rows, from 0."""
    cuts = [np.searchsorted(each.rows, ranks.borders) for each in candidates]

    def share(index: int, part: int) -> tuple[Candidate]:
        whole, own = candidates[index], slice(*cuts[index][part : part + 2])
        return (
            replace(whole, rows=whole.rows[own] - ranks.borders[part], signs=whole.signs[own], evidence=None),
        )

    groups = [
        [(held, step, [share(index, part) for index in batch]) for part, held in enumerate(ranks.held)]
        for batch in ranks.batches(len(candidates), _ITEMS_A_TASK)
    ]
    return list(chain.from_iterable(ranks.engine.reduce(_each, groups, _add_pieces)))


def sum_over_rows(ranks: Partitions[Ranks], step: Step, items: Sequence[tuple[Any, ...]]) -> list[Any]:
    """The sums of ``step(partition, *item)``."""
    return _over_rows(ranks, step, items, _add_pieces)


def join_over_rows(ranks: Partitions[Ranks], step: Step, items: Sequence[tuple[Any, ...]]) -> list[Any]:
    """The arrays of ``step(partition, *item)``, end to end."""
    return _over_rows(ranks, step, items, join_pieces)


def _over_rows(ranks: Partitions[Ranks], step: Step, items: Sequence[Any], combine: Any) -> list[Any]:
    batches = [
        (step, [items[index] for index in batch]) for batch in ranks.batches(len(items), _ITEMS_A_TASK)
    ]
    return list(chain.from_iterable(ranks.reduce_batches(_each, combine, batches)))


def _each(ranks: Ranks, step: Step, items: list[tuple[Any, ...]]) -> list[tuple[Array, ...]]:
    return [step(ranks, *item) for item in items]


def _add_pieces(parts: list[list[tuple[Array, ...]]]) -> list[tuple[Array, ...]]:
    return [add(list(pieces)) for pieces in zip(*parts, strict=True)]


def evenly_spaced(items: Array, most: int) -> Array:
    """At most ``most`` of the items, with the first and the last."""
    return items if len(items) <= most else items[np.linspace(0, len(items) - 1, most).round().astype(int)]
