"""The passes over all rows in steps 4 and 5. Column orders go out, and a few rows for each come back."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeVar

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


class Pools(NamedTuple):
    """For each order, the rows that its columns are fitted to."""

    rows: Array
    codes: Array
    members: Ragged
    """Places among those rows, as ``~place`` where the row falls."""


class _Support(NamedTuple):
    picks: Array
    totals: Array
    rows: Array
    codes: Array
    """Of the picked ``rows``. Fetching them afterwards would take another pass."""


def support(index: Index, orders: Ragged, needed: Array, rule: Rule) -> tuple[Pools, Array, Array]:
    """For each order: a pool of the rows that the rule picks, its members' number, and their surprise."""
    runs = _scan(index, _support, _add, orders, needed, rule)
    picks, totals = np.vstack([each.picks for each in runs]), np.vstack([each.totals for each in runs])
    rows, codes = _codes_of(picks, runs)
    places = rows.searchsorted(_rows_in(picks)) ^ -(picks[picks > 0] & 1)
    pools = Pools(rows, codes, Ragged(offsets((picks > 0).sum(axis=1)), places))
    return pools, totals[:, 0].astype(np.int64), totals[:, 1]


def members(index: Index, orders: Ragged, needed: Array) -> list[tuple[Array, ...]]:
    """Each order's rising rows, and their signs."""
    return list(chain.from_iterable(_scan(index, _members, join_pieces, orders, needed, index.rule)))


def on_pools(index: Index, function: Callable[..., T], pools: Pools, orders: Ragged, *args: Any) -> list[T]:
    """Call ``function(codes, members, orders, *args)`` for runs of orders."""
    calls = [
        (pools.codes, pools.members.take(run), orders.take(run), *args) for run in _runs(index, orders, 1)
    ]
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


def _match(part: Ranks, rows: Rows, orders: Ragged, needed: Array, rule: Rule, signs: Array) -> list[Array]:
    cols, places = np.unique(orders.values, return_inverse=True)
    side, picks = (part.codes, rows.places, int(part.first_row)), np.zeros((len(needed), POOL_ROWS), np.int64)
    totals = match_rows(side, rows.tie_rates, cols, (orders.indptr, places), needed, rule, picks, signs)
    return [_best(picks), totals]


def _support(part: Ranks, rows: Rows, orders: Ragged, needed: Array, rule: Rule) -> _Support:
    picks, totals = _match(part, rows, orders, needed, rule, np.empty((0, 0), np.int8))
    picked = np.unique(_rows_in(picks))
    return _Support(picks, totals, picked, part.codes[picked - part.first_row])


def _members(part: Ranks, rows: Rows, orders: Ragged, needed: Array, rule: Rule) -> list[tuple[Array, ...]]:
    signs = np.zeros((len(needed), part.n_rows), np.int8)
    _match(part, rows, orders, needed, rule, signs)
    return [(np.flatnonzero(line) + part.first_row, line[line != 0]) for line in signs]


def _add(parts: list[_Support]) -> _Support:
    picks = _best(np.hstack([each.picks for each in parts]))
    return _Support(picks, np.sum([each.totals for each in parts], axis=0), *_codes_of(picks, parts))


def _best(picks: Array) -> Array:
    return np.sort(picks, axis=1)[:, : -POOL_ROWS - 1 : -1]


def _rows_in(picks: Array) -> Array:
    return np.asarray(picks[picks > 0] >> 1 & (1 << ROW_BITS) - 1)


def _codes_of(picks: Array, parts: Sequence[_Support]) -> tuple[Array, Array]:
    """The picked rows, rising, and their codes."""
    rows, places = np.unique(np.concatenate([each.rows for each in parts]), return_index=True)
    kept = np.isin(rows, _rows_in(picks))
    return rows[kept], np.concatenate([each.codes for each in parts])[places[kept]]
