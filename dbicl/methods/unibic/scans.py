"""The rounds of tasks in steps 4 and 5. Column orders go out to all rows; a few rows for each come back."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dbicl.engine.fetch import hold_codes
from dbicl.kernels.chains import ROW_BITS, closest_rows, match_rows
from dbicl.kernels.lcs import STEP_SHIFT, UNTIED
from dbicl.methods.unibic.index import Index, Rows
from dbicl.model.arrays import Array
from dbicl.model.ragged import Ragged
from dbicl.model.ranks import Ranks
from dbicl.seeds.pairs import count_shares

T = TypeVar("T")

FEWEST_ORDERS = 8
POOL_ROWS = 64
"""How many rows one bicluster's columns are fitted to."""


class Pools(NamedTuple):
    """Orders × ``POOL_ROWS``: some rows for each order. A sign of 0 marks an unused place."""

    rows: Array
    signs: Array

    def take(self, chosen: Array) -> "Pools":
        return Pools(self.rows[chosen], self.signs[chosen])


class Rule(NamedTuple):
    """See :func:`dbicl.kernels.chains.match_rows`."""

    member_share: float
    pick_share: float
    forgives: bool


class Support(NamedTuple):
    pools: Pools
    """A fair sample of the rows that are members or nearly so."""
    n_rows: Array
    surprise: Array


def closest(index: Index, orders: Sequence[Array]) -> Pools:
    """For each order, the rows that share most of it."""
    batches = [(_flat([orders[at] for at in batch]),) for batch in _batches(index, len(orders))]
    return _as_pools(np.concatenate(_scan(index, _closest, _highest_picks, batches)))


def support(index: Index, orders: Sequence[Array], needed: Array, rule: Rule) -> Support:
    picks, totals = zip(
        *_scan(index, _support, _add_support, _matches(index, orders, needed, rule)), strict=True
    )
    n_rows, surprise = np.concatenate(totals).T
    return Support(_as_pools(np.concatenate(picks)), n_rows.astype(np.int64), surprise)


def members(index: Index, orders: Sequence[Array], needed: Array, rule: Rule) -> list[tuple[Array, Array]]:
    """Each order's rising rows, and their signs."""
    found = chain.from_iterable(_scan(index, _members, _join_members, _matches(index, orders, needed, rule)))
    return [(rows, signs.astype(np.int8)) for rows, signs in found]


def on_pools(
    index: Index, function: Callable[..., T], orders: Sequence[Array], pools: Pools, *args: Any
) -> list[T]:
    """Call ``function(table, places, signs, orders, *args)`` on the workers, for runs of orders.

    ``table[places]`` are the codes of the pools' rows. They travel between workers only.
    """
    engine = index.ranks.engine
    rows = np.unique(pools.rows)
    table, places = hold_codes(index.ranks, rows), np.searchsorted(rows, pools.rows)
    runs = np.array_split(np.arange(len(orders)), min(len(orders), engine.n_threads))
    calls = [
        (table, places[run], pools.signs[run], Ragged.of([orders[at] for at in run]), *args) for run in runs
    ]
    return engine.gather(function, calls)


def _scan(
    index: Index, function: Callable[..., T], combine: Callable[[list[T]], T], batches: list[Any]
) -> list[T]:
    parts = list(zip(index.ranks.held, index.rows.held, strict=True))
    return index.ranks.engine.reduce(
        function, [[(*part, *args) for part in parts] for args in batches], combine
    )


def _batches(index: Index, n_orders: int) -> list[Array]:
    # Each task first gathers its orders' columns from the rows, which too few orders would not repay.
    n_batches = min(count_shares(index.ranks, len(index.ranks)), -(-n_orders // FEWEST_ORDERS))
    return np.array_split(np.arange(n_orders), n_batches) if n_orders else []


def _matches(index: Index, orders: Sequence[Array], needed: Array, rule: Rule) -> list[Any]:
    batches = _batches(index, len(orders))
    return [(_flat([orders[at] for at in batch]), needed[batch], rule) for batch in batches]


def _flat(orders: list[Array]) -> tuple[Array, Array, Array]:
    indptr, cols = Ragged.of(orders)
    used, places = np.unique(cols, return_inverse=True)
    return used, indptr, places << STEP_SHIFT | UNTIED


def _as_pools(picks: Array) -> Pools:
    return Pools(picks >> 1 & (1 << ROW_BITS) - 1, ((1 - 2 * (picks & 1)) * (picks > 0)).astype(np.int8))


def _highest_picks(parts: list[Array]) -> Array:
    return np.sort(np.concatenate(parts, axis=1), axis=1)[:, : -POOL_ROWS - 1 : -1]


def _closest(part: Ranks, rows: Rows, orders: tuple[Array, Array, Array]) -> Array:
    return _highest_picks(
        [closest_rows(part.codes, part.missing, rows.places, part.first_row, *orders, POOL_ROWS)]
    )


def _match(
    part: Ranks, rows: Rows, orders: tuple[Array, Array, Array], needed: Array, rule: Rule, signs: Array
) -> tuple[Array, Array]:
    shares = float(rule.member_share), float(rule.pick_share), rule.forgives
    return match_rows(
        part.codes,
        part.missing,
        rows.places,
        part.first_row,
        *orders,
        rows.tie_rates,
        needed,
        shares,
        POOL_ROWS,
        signs,
    )


def _support(
    part: Ranks, rows: Rows, orders: tuple[Array, Array, Array], needed: Array, rule: Rule
) -> tuple[Array, Array]:
    return _add_support([_match(part, rows, orders, needed, rule, np.empty((0, 0), np.int8))])


def _add_support(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    return _highest_picks([picks for picks, _ in parts]), sum(
        (totals for _, totals in parts[1:]), parts[0][1]
    )


def _members(
    part: Ranks, rows: Rows, orders: tuple[Array, Array, Array], needed: Array, rule: Rule
) -> list[Array]:
    signs = np.zeros((len(needed), part.n_rows), np.int8)
    _match(part, rows, orders, needed, rule, signs)
    return [np.stack([np.flatnonzero(line) + part.first_row, line[line != 0]]) for line in signs]


def _join_members(parts: list[list[Array]]) -> list[Array]:
    return [np.concatenate(pieces, axis=1) for pieces in zip(*parts, strict=True)]
