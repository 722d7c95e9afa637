"""How far rows follow given column orders: the LCS of each row with each order.

A chain is a subsequence of an order along which a row rises, or falls. Orders come flat: order ``i`` is
``steps[indptr[i]:indptr[i + 1]]``, whose steps point into ``cols``, the columns in use.
"""

import math

import numpy as np

from dbicl.kernels.jit import helper, kernel
from dbicl.kernels.lanes import LANES, aligned_lines, any_less, if_less, load, spread, store
from dbicl.kernels.lcs import (
    NO_CODE,
    STEP_SHIFT,
    UNTIED,
    chain_lengths,
    fill_tile,
    sort_patiently,
    trace_back,
)
from dbicl.model.arrays import Array

ROW_BITS, _LOT_BITS = 32, 10
"""A pick is one int64: a grade, a lot that the row draws, the row, and one bit that is set if it falls."""
ABSENT = -1
PICK_ALLOWANCE = math.log(10)
"""A row is picked with this much less surprise than a member needs."""


@helper
def trace_chain(values: Array, scratch: Array, places: Array) -> int:
    """Write the places of a longest strict rise in ``values``, which may be ``ABSENT``. Returns their number.

    ``scratch`` is int64, with three lines as long as ``values``.
    """
    steps, piles = scratch[0, : len(values)], scratch[1]
    for place in range(len(values)):
        steps[place] = place << STEP_SHIFT | UNTIED
    length = sort_patiently(steps, values, ABSENT, 0, scratch[2], piles)
    trace_back(steps, piles, length, values, 0, places)
    return length


@helper
def log_factorials(most: int) -> Array:
    table = np.zeros(most + 1)
    for number in range(2, most + 1):
        table[number] = table[number - 1] + math.log(number)
    return table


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
def closest_rows(
    codes: Array,
    missing: int,
    rows: Array,
    first_row: int,
    cols: Array,
    indptr: Array,
    steps: Array,
    n_picks: int,
) -> Array:
    """Orders × picks: of ``rows``, those with the longest strict chains. An unused pick is 0."""
    picks = np.zeros((len(indptr) - 1, n_picks), np.int64)
    tile, tails, lengths = aligned_lines(len(cols)), aligned_lines(2 * len(cols) + 4), aligned_lines(2)
    for start in range(0, len(rows), LANES):
        own = rows[start : start + LANES]
        fill_tile(codes, missing, own, cols, tile)
        for index in range(len(picks)):
            order = steps[indptr[index] : indptr[index + 1]]
            for direction in range(2):
                store(
                    lengths,
                    direction,
                    chain_lengths(tile, order, direction == 1, spread(0), tails, len(order)),
                )
            least = max(2, picks[index, 0] >> (_LOT_BITS + ROW_BITS + 1))
            for lane in range(len(own)):
                rising, falling = lengths[0, lane], lengths[1, lane]
                if max(rising, falling) >= least:
                    _offer(picks[index], max(rising, falling), first_row + own[lane], falling > rising)
    return picks


@kernel
def match_rows(
    codes: Array,
    missing: int,
    rows: Array,
    first_row: int,
    cols: Array,
    indptr: Array,
    steps: Array,
    tie_rates: Array,
    needed: Array,
    rule: tuple[float, float, bool],
    n_picks: int,
    signs: Array,
) -> tuple[Array, Array]:
    """Row extension: which of ``rows`` follow each order.

    A row with ``seen`` cells along an order of ``width`` columns, and a chain of ``length``, has the surprise
    min(log length!, length × its tie rate) − log C(seen, length). A member's surprise reaches the
    order's ``needed``, unless its chain is whole. Ties extend the chain only in rows whose tie rate
    could reach ``needed``.

    ``rule`` holds the share of the columns that a member's chain spans, the lower share for a row to be
    picked, and whether shares count seen cells only, as long as those are half the width.

    Returns picks (orders × ``n_picks``), and each order's number of members and their total surprise. If
    ``signs`` (orders × the partition's rows) has any columns, it gets each member's sign.
    """
    member_share, pick_share, forgives = rule
    picks, totals = np.zeros((len(needed), n_picks), np.int64), np.zeros((len(needed), 2))
    tile, tails, lanes = aligned_lines(len(cols)), aligned_lines(2 * len(cols) + 4), aligned_lines(4)
    slack, seen = lanes[2], lanes[3]
    log_factorial = log_factorials(len(cols))
    for start in range(0, len(rows), LANES):
        own = rows[start : start + LANES]
        fill_tile(codes, missing, own, cols, tile)
        rates = tie_rates[start : start + LANES]
        for index in range(len(needed)):
            order = steps[indptr[index] : indptr[index + 1]]
            width, count = len(order), spread(0)
            for step in order:
                count = count + if_less(load(tile, step >> STEP_SHIFT), spread(NO_CODE), spread(1), spread(0))
            holes = forgives and any_less(count, spread(width))
            too_short = spread(math.ceil(pick_share * (width / 2 if holes else width) - 1e-9) - 1)
            if not any_less(too_short, count):
                continue
            least_rate = needed[index] / width if log_factorial[width] >= needed[index] else np.nan
            for lane in range(len(own)):
                slack[lane] = rates[lane] >= least_rate
            for direction in range(2):
                store(
                    lanes, direction, chain_lengths(tile, order, direction == 1, load(lanes, 2), tails, width)
                )
            if not (any_less(too_short, load(lanes, 0)) or any_less(too_short, load(lanes, 1))):
                continue
            store(lanes, 3, count)
            for lane in range(len(own)):
                length, falls = max(lanes[0, lane], lanes[1, lane]), lanes[1, lane] > lanes[0, lane]
                span = max(seen[lane], width / 2) if forgives else width
                if length < pick_share * span - 1e-9:
                    continue
                surprise = log_factorial[length]
                if slack[lane]:
                    surprise = min(surprise, length * rates[lane])
                surprise -= (
                    log_factorial[seen[lane]] - log_factorial[length] - log_factorial[seen[lane] - length]
                )
                if surprise < needed[index] - PICK_ALLOWANCE and length < width:
                    continue
                _offer(picks[index], 1, first_row + own[lane], falls)
                if length == width or (length >= member_share * span - 1e-9 and surprise >= needed[index]):
                    totals[index, 0] += 1
                    totals[index, 1] += surprise
                    if signs.shape[1]:
                        signs[index, own[lane]] = -1 if falls else 1
    return picks, totals
