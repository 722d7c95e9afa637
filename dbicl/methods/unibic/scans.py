"""The rounds of tasks in steps 4 and 5. Column orders go out to all rows; a few rows for each come back."""

from collections.abc import Callable
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from dbicl.kernels.chains import ROW_BITS, Rule, match_rows
from dbicl.methods.unibic.index import Index, Rows
from dbicl.model.arrays import Array
from dbicl.model.ragged import Ragged, join_pieces, offsets
from dbicl.model.ranks import Ranks

T = TypeVar("T")

FEWEST_ORDERS = 8
POOL_ROWS = 64
"""How many rows one bicluster's columns are fitted to."""
CLOSEST = Rule(1.0, 0.0, False)


def support(index: Index, orders: Ragged, needed: Array, rule: Rule) -> tuple[Ragged, Array, Array]:
    """For each order: a pool of the rows that the rule picks, its members' number, and their surprise."""
    picks, totals = map(np.concatenate, zip(*_scan(index, _support, _add, orders, needed, rule), strict=True))
    rows = (picks >> 1 & (1 << ROW_BITS) - 1) ^ -(picks & 1)
    return (
        Ragged(offsets((picks > 0).sum(axis=1)), rows[picks > 0]),
        totals[:, 0].astype(np.int64),
        totals[:, 1],
    )


def members(index: Index, orders: Ragged, needed: Array) -> list[tuple[Array, ...]]:
    """Each order's rising rows, and their signs."""
    return list(chain.from_iterable(_scan(index, _members, join_pieces, orders, needed, index.rule)))


def on_pools(index: Index, function: Callable[..., T], pools: Ragged, orders: Ragged, *args: Any) -> list[T]:
    """Call ``function(table, pools, orders, *args)`` for runs of orders. Only workers see the table."""
    rows, places = np.unique(np.maximum(pools.values, ~pools.values), return_inverse=True)
    # A table needs a row, even where every pool is empty.
    table = index.ranks.collect(Ranks.codes_of, rows if len(rows) else np.zeros(1, np.int64))
    pools = Ragged(pools.indptr, np.where(pools.values < 0, ~places, places))
    calls = [(table, pools.take(run), orders.take(run), *args) for run in _runs(index, orders, 1)]
    return index.ranks.engine.gather(function, calls)


def _runs(index: Index, orders: Ragged, n_jobs: int) -> list[Array]:
    # Each task first gathers its orders' columns from the rows, which too few orders would not repay.
    n_runs = min(index.ranks.engine.shares(n_jobs), -(-orders.n_pieces // FEWEST_ORDERS))
    return np.array_split(np.arange(orders.n_pieces), n_runs) if n_runs else []


def _scan(
    index: Index, function: Callable[..., T], combine: Any, orders: Ragged, needed: Array, rule: Rule
) -> list[T]:
    parts = list(zip(index.ranks.held, index.rows.held, strict=True))
    batches = [(orders.take(run), needed[run], rule) for run in _runs(index, orders, len(parts))]
    return index.ranks.engine.reduce(
        function, [[(*part, *args) for part in parts] for args in batches], combine
    )


def _support(
    part: Ranks, rows: Rows, orders: Ragged, needed: Array, rule: Rule, signs: Array | None = None
) -> tuple[Array, Array]:
    cols, places = np.unique(orders.values, return_inverse=True)
    side, picks = (part.codes, rows.places, int(part.first_row)), np.zeros((len(needed), POOL_ROWS), np.int64)
    signs = np.empty((0, 0), np.int8) if signs is None else signs
    return _add(
        [(picks, match_rows(side, rows.tie_rates, cols, (orders.indptr, places), needed, rule, picks, signs))]
    )


def _add(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    picks, totals = zip(*parts, strict=True)
    return np.sort(np.hstack(picks), axis=1)[:, : -POOL_ROWS - 1 : -1], np.sum(totals, axis=0)


def _members(part: Ranks, rows: Rows, orders: Ragged, needed: Array, rule: Rule) -> list[tuple[Array, ...]]:
    signs = np.zeros((len(needed), part.n_rows), np.int8)
    _support(part, rows, orders, needed, rule, signs)
    return [(np.flatnonzero(line) + part.first_row, line[line != 0]) for line in signs]
