"""How far rows follow given column orders: the LCS of each row with each order.

A chain is a subsequence of an order along which a row rises, or falls. Lists of orders, and of the rows that
belong to each, are ragged arrays. In those of rows, ``~row`` is a row that falls.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from dbicl.kernels.arrays import full, zeros
from dbicl.kernels.jit import helper, kernel
from dbicl.kernels.lanes import LANES, any_less, if_less, load, spread, store
from dbicl.kernels.lcs import NO_CODE, Side, fill_tile
from dbicl.model.arrays import Array

Lists: TypeAlias = tuple[Array, Array]

ROW_BITS, _LOT_BITS = 32, 10
"""A pick is one int64: a grade, a lot that the row draws, the row, and one bit that is set if it falls."""
ABSENT = -1
PICK_ALLOWANCE = math.log(10)
"""A row is picked with this much less surprise than a member needs."""


class Rule(NamedTuple):
    member_share: float
    """Of an order's columns, which a member's chain spans."""
    pick_share: float
    """The same for a row to be picked. At 0, the rows with the longest strict chains are."""
    forgives: bool
    """Whether shares count seen cells only, as long as those are half the width."""


@helper
def turned_block(table: Array, members: Array, cols: Array, height: int) -> Array:
    """Columns × ``height``: the members' codes, turned so that all rise, and ``ABSENT`` beyond them."""
    n_cols, block = table.shape[1], full((len(cols), height), ABSENT, np.int32)
    for place in range(len(cols)):
        for member in range(len(members)):
            row = members[member]
            code = np.int32(table[np.uint64(max(row, ~row)), np.uint64(cols[place])])
            block[place, member] = ABSENT if code >= n_cols else code if row >= 0 else n_cols - 1 - code
    return block


@kernel
def trace_chain(values: Array, slack: int, scratch: Array) -> int:
    """The length of a longest rise in ``values``, which may be ``ABSENT``. With a ``slack`` of 1, ties rise.

    ``scratch`` is int64, with three lines as long as ``values``. The first gets the places of that rise.
    """
    length = 0
    for place in range(len(values)):
        limit = values[place] + slack
        pile, span = (length, 0) if length and scratch[1, length - 1] < limit else (0, length)
        while span > 1:
            pile += (span >> 1) & ((scratch[1, np.uint64(pile + (span >> 1) - 1)] - limit) >> 63)
            span -= span >> 1
        if values[place] != ABSENT:
            scratch[2, place] = scratch[0, pile - 1]
            scratch[0, pile], scratch[1, pile], length = place, values[place], max(length, pile + 1)
    for pile in range(length - 1, 0, -1):
        scratch[0, pile - 1] = scratch[2, scratch[0, pile]]
    return length


@helper
def chain_lengths(
    tile: Array, order: Array, backwards: bool, slack: Array, least: int, tails: Array
) -> Array:
    """Patience sorting in every lane at once: the longest rise of the lane's row along the lines ``order``.

    The lane's own ties extend it where ``slack`` is 1. Where no lane reaches ``least``, all may fall short.
    """
    empty, n_piles = spread(NO_CODE), 0
    store(tails, 0, empty)
    for place in range(len(order)):
        code = load(tile, order[np.uint64(len(order) - 1 - place if backwards else place)])
        offered, limit = code, code + slack
        for pile in range(n_piles + 1):
            tail = load(tails, pile)
            store(tails, pile, if_less(offered, tail, offered, tail))
            offered = if_less(tail, limit, code, empty)
        store(tails, n_piles + 1, empty)
        n_piles += any_less(load(tails, n_piles), empty)
        if n_piles + len(order) - place <= least:
            return spread(0)
    lengths = spread(0)
    for pile in range(n_piles):
        lengths = if_less(load(tails, pile), empty, spread(pile + 1), lengths)
    return lengths


@helper
def _offer(heap: Array, grade: int, row: int, falls: bool) -> None:
    """Keep the highest picks in a heap whose least is first."""
    lot = (row * 0x61C88647 & 2**32 - 1) >> (32 - _LOT_BITS)
    pick = ((np.int64(grade) << _LOT_BITS | lot) << ROW_BITS | row) << 1 | falls
    if pick <= heap[0]:
        return
    place = 0
    while 2 * place + 1 < len(heap):
        child = 2 * place + 1
        if child + 1 < len(heap):
            child += heap[child + 1] < heap[child]
        if heap[child] >= pick:
            break
        heap[place], place = heap[child], child
    heap[place] = pick


@kernel
def match_rows(
    side: Side,
    tie_rates: Array,
    cols: Array,
    orders: Lists,
    needed: Array,
    rule: Rule,
    picks: Array,
    signs: Array,
) -> Array:
    """Row extension: which rows of ``side`` follow each order. The orders point into ``cols``.

    A row with ``seen`` cells along an order of ``width`` columns, and a chain of ``length``, has the surprise
    min(log length!, length × its tie rate) − log C(seen, length). A member's surprise reaches the
    order's ``needed``, unless its chain is whole. Ties extend the chain only in rows whose tie rate
    could reach ``needed``.

    Returns each order's number of members and their total surprise. ``picks`` (orders × any, all 0) gets the
    rows picked. If ``signs`` (orders × the partition's rows) has any columns, it gets each member's sign.
    """
    (codes, rows, first_row), (indptr, places), totals = side, orders, zeros((len(needed), 2))
    tile, tails, lanes = (
        zeros((len(cols), LANES), np.uint32),
        zeros((len(cols) + 2, LANES), np.uint32),
        zeros((4, LANES), np.uint32),
    )
    log_factorial = zeros(len(cols) + 1)
    for number in range(2, len(cols) + 1):
        log_factorial[number] = log_factorial[number - 1] + math.log(number)
    for start in range(0, len(rows), LANES):
        own, rates = rows[start : start + LANES], tie_rates[start : start + LANES]
        fill_tile(codes, own, cols, tile)
        for index in range(len(needed)):
            order = places[indptr[index] : indptr[index + 1]]
            width, seen = len(order), spread(0)
            for line in order:
                seen = seen + if_less(load(tile, line), spread(NO_CODE), spread(1), spread(0))
            holes = rule.forgives and any_less(seen, spread(width))
            least = math.ceil(rule.pick_share * (width / 2 if holes else width) - 1e-9)
            least = max(2, least, picks[index, 0] >> (_LOT_BITS + ROW_BITS + 1))
            if not any_less(spread(least - 1), seen):
                continue
            least_rate = needed[index] / width if log_factorial[width] >= needed[index] else np.nan
            for lane in range(len(own)):
                lanes[2, lane] = rates[lane] >= least_rate
            for way in range(2):
                store(lanes, way, chain_lengths(tile, order, way == 1, load(lanes, 2), least, tails))
            if not (
                any_less(spread(least - 1), load(lanes, 0)) or any_less(spread(least - 1), load(lanes, 1))
            ):
                continue
            store(lanes, 3, seen)
            for lane in range(len(own)):
                length, falls = max(lanes[0, lane], lanes[1, lane]), lanes[1, lane] > lanes[0, lane]
                n_seen = lanes[3, lane]
                span = max(n_seen, width / 2) if rule.forgives else width
                if length < max(least, rule.pick_share * span - 1e-9):
                    continue
                surprise = min(log_factorial[length], length * rates[lane] if lanes[2, lane] else np.inf)
                surprise -= log_factorial[n_seen] - log_factorial[length] - log_factorial[n_seen - length]
                if rule.pick_share and surprise < needed[index] - PICK_ALLOWANCE and length < width:
                    continue
                _offer(picks[index], 1 if rule.pick_share else length, first_row + own[lane], falls)
                if length == width or (
                    length >= rule.member_share * span - 1e-9 and surprise >= needed[index]
                ):
                    totals[index, 0] += 1
                    totals[index, 1] += surprise
                    if signs.shape[1]:
                        signs[index, own[lane]] = -1 if falls else 1
    return totals
