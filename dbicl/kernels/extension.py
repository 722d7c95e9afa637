"""UniBic's column extension, on some of a bicluster's rows.

A *block* holds those rows' codes, columns × rows, turned so that all rows rise. Gap g of an order lies just
before its column g. A cell *fits* a gap if it lies between the nearest cells of its row's longest chain on
either side, ties included. A column's error is the share of rows in which it does not fit.
"""

import math

import numpy as np

from dbicl.kernels.arrays import empty, zeros
from dbicl.kernels.chains import ABSENT, Lists, trace_chain, turned_block
from dbicl.kernels.jit import helper, kernel
from dbicl.model.arrays import Array

MOST_PASSES = 24
MARGIN = 2.0
"""How far, in logs, a column's evidence must exceed the best that chance gives among all columns."""
ERROR_PENALTY = 10.0
"""The margin grows by this times the column's error: chance columns are those that barely fit."""
END_COLS = 3


@helper
def _find_bounds(block: Array, order: Array, scratch: Array, lower: Array, upper: Array) -> None:
    """Gaps × rows: the lowest and the highest code that fits."""
    width, values, places = len(order), scratch[3], scratch[0]
    for row in range(block.shape[1]):
        for place in range(width):
            values[place] = block[order[place], row]
        length, passed = trace_chain(values[:width], 1, scratch), 0
        for gap in range(width + 1):
            if passed < length and places[passed] < gap:
                passed += 1
            lower[gap, row] = values[places[passed - 1]] if passed else 0
            upper[gap, row] = values[places[passed]] if passed < length else len(block) - 1


@helper
def _between_neighbours(
    block: Array, order: Array, place: int, lower: Array, upper: Array, tight: Array
) -> None:
    """Narrow a column's bounds to its neighbours, into ``tight`` (2 × rows), where a chain could take those.

    A chain takes only one of two swapped columns. Chance columns gather at an order's ends, and one of them
    could otherwise seem always to fit.
    """
    for row in range(len(lower)):
        left = block[order[place - 1], row] if place else ABSENT
        right = block[order[place + 1], row] if place + 1 < len(order) else ABSENT
        tight[0, row] = left if lower[row] <= left <= upper[row] else lower[row]
        tight[1, row] = right if tight[0, row] <= right <= upper[row] else upper[row]


@helper
def _count_outside(block: Array, inside: Array, counted: Array, counts: Array, below: Array) -> None:
    """Codes × rows: how many cells outside the order have a lower code. ``counts`` has those ``counted``."""
    n_cols, n_rows = block.shape
    for col in range(n_cols):
        change, counted[col] = 1 - inside[col] - counted[col], 1 - inside[col]
        for row in range(n_rows if change else 0):
            counts[np.uint64(block[col, row] + 1), row] += change
    for code in range(n_cols):
        lower, tied, higher = below[code], counts[code + 1], below[code + 1]
        for row in range(n_rows):
            higher[row] = lower[row] + tied[row]


@helper
def _judge(
    cells: Array, lower: Array, upper: Array, below: Array, n_outside: int, forgives: bool
) -> tuple[float, float]:
    """A column's error in a gap, and its evidence: that no other column could take its place.

    It may fit more often than the columns outside the order do. Or, where those fit too, as they do beside a
    block that is lifted above its background, it may keep to one side of them.
    """
    n_judged, n_fits, by_chance, shift = 0, 0, 0.0, 0.0
    for row in range(len(cells)):
        code = cells[row]
        if code == ABSENT and forgives:
            continue
        n_judged += 1
        first, n_others = below[lower[row], row], below[upper[row] + 1, row] - below[lower[row], row]
        by_chance += (n_others + 0.5) / ((below[-1, row] if forgives else n_outside) + 1)
        if lower[row] <= code <= upper[row]:
            n_fits += 1
            shift += (below[code, row] + below[code + 1, row] - 2 * first - n_others) / (2 * n_others + 2)
    if not n_fits or 2 * n_judged < len(cells):
        return 1.0, 0.0
    share, chance = n_fits / n_judged, by_chance / n_judged
    evidence = 6 * shift * shift / n_fits  # Half the square of a z-score: a uniform place has variance 1/12.
    if share > chance:
        evidence += n_fits * math.log(share / chance)
        if n_fits < n_judged:
            evidence += (n_judged - n_fits) * math.log((1 - share) / (1 - chance))
    return 1 - share, evidence


@helper
def _count_between(cells: Array, lowest: Array, highest: Array) -> int:
    count = np.int32(0)
    for row in range(len(cells)):
        count = np.int32(count + ((lowest[row] <= cells[row]) & (cells[row] <= highest[row])))
    return int(count)


@helper
def _best_gap(
    cells: Array, lower: Array, upper: Array, width: int, share: float, forgives: bool, start: int
) -> int:
    """The gap that most cells fit, or -1 if fewer than ``share`` of the cells that count fit any.

    Bounds rise with the gap, so bisection finds the gaps that enough cells are neither above nor below. Among
    equals ``start`` chooses, so that tied columns spread out and can join in one pass.
    """
    n_present = _count_between(cells, lower[0], upper[width])
    needed = share * (n_present if forgives else len(cells)) - 1e-9
    if n_present < max(needed, len(cells) / 2):
        return -1
    first, last = 0, width
    while first < last:
        middle = (first + last) // 2
        if _count_between(cells, lower[0], upper[middle]) >= needed:
            last = middle
        else:
            first = middle + 1
    if _count_between(cells, lower[first], upper[width]) < needed:
        return -1
    stop, last = width + 1, first
    while last + 1 < stop:
        middle = (last + stop) // 2
        if _count_between(cells, lower[middle], upper[width]) >= needed:
            last = middle
        else:
            stop = middle
    best, most = -1, needed
    for turn in range(stop - first):
        gap = first + (start + turn) % (stop - first)
        n_fits = _count_between(cells, lower[gap], upper[gap])
        if n_fits > most:
            best, most = gap, n_fits
        if n_fits == n_present:
            break
    return best


@helper
def _refit(block: Array, order: Array, width: int, most_error: float, forgives: bool) -> int:
    """Drop and add columns in ``order[:width]``, which has room for all. Returns the new width."""
    n_cols, n_rows = block.shape
    lower, upper = empty((n_cols + 1, n_rows), np.int32), empty((n_cols + 1, n_rows), np.int32)
    counts, below = zeros((n_cols + 1, n_rows), np.int32), zeros((n_cols + 1, n_rows), np.int32)
    inside, counted, times_dropped = zeros(n_cols, np.int8), zeros(n_cols, np.int8), zeros(n_cols)
    joining, renewed = empty(n_cols + 1, np.int64), empty(n_cols, np.int64)
    tight, scratch = empty((2, n_rows), np.int32), empty((4, n_cols), np.int64)
    merits, failed_at, n_dropped = empty(n_cols + 2), zeros(n_cols), 1
    for col in order[:width]:
        inside[col] = 1
    for _ in range(MOST_PASSES):
        _find_bounds(block, order[:width], scratch, lower, upper)
        _count_outside(block, inside, counted, counts, below)
        n_outside, new_width = n_cols - width, 0
        # With few columns left outside, there is nothing to mistake a column for.
        needed = math.log(n_outside + 1) + MARGIN if n_outside > 3 else -1.0
        merits[0] = merits[width + 1] = np.inf
        for place in range(width):
            error, evidence = _judge(
                block[order[place]], lower[place], upper[place + 1], below, n_outside, forgives
            )
            if error <= most_error + 1e-9 and min(place, width - 1 - place) < END_COLS:
                _between_neighbours(block, order[:width], place, lower[place], upper[place + 1], tight)
                _, evidence = _judge(block[order[place]], tight[0], tight[1], below, n_outside, forgives)
            fails = error > most_error + 1e-9 or (evidence < needed + ERROR_PENALTY * error and needed > 0)
            merits[place + 1] = evidence if fails else np.inf
        # Neighbours spoil each other's fit, so of failing neighbours only the worst goes in one pass.
        for place in range(width):
            if merits[place + 1] < merits[place] and merits[place + 1] <= merits[place + 2]:
                inside[order[place]] = 0
                times_dropped[order[place]] += 1
                n_dropped += 1
            else:
                renewed[new_width] = order[place]
                new_width += 1
        if new_width == width:
            new_width = 0
            for gap in range(width + 1):
                joining[gap], merits[gap] = -1, -np.inf
            for col in range(n_cols):
                if inside[col] or times_dropped[col] > 1 or failed_at[col] == n_dropped:
                    continue
                gap = _best_gap(block[col], lower, upper, width, 1 - most_error, forgives, col)
                if gap < 0:
                    failed_at[col] = n_dropped  # Until a column leaves, gaps only narrow.
                    continue
                error, evidence = _judge(block[col], lower[gap], upper[gap], below, n_outside, forgives)
                passes = error <= most_error + 1e-9 and evidence - ERROR_PENALTY * error > needed + math.log(
                    width + 1
                )
                # Among equals, the one with least evidence lies most in the middle, and halves the gap.
                if passes and -error - 1e-9 * evidence > merits[gap]:
                    joining[gap], merits[gap] = col, -error - 1e-9 * evidence
            for gap in range(width + 1):
                for col in (joining[gap], order[gap] if gap < width else -1):
                    if col >= 0:
                        renewed[new_width], inside[col] = col, 1
                        new_width += 1
        if new_width == width:
            break
        width = new_width
        for place in range(width):
            order[place] = renewed[place]
    return width


@kernel
def extend_columns(
    table: Array, pools: Lists, given: Lists, most_error: float, forgives: bool
) -> tuple[Array, Array, Array]:
    """Refit each of the ``given`` orders to its pool of the rows of ``table``.

    Columns within ``most_error`` join, the best of each gap in a pass, and those beyond it leave. A missing
    cell is an error unless ``forgives``. Returns the widths, then the orders and their levels (orders × all
    columns). Neighbours share a level if they are tied, within the same error.
    """
    widths, n_cols = given[0][1:] - given[0][:-1], table.shape[1]
    orders, levels = zeros((len(widths), n_cols), np.int64), zeros((len(widths), n_cols), np.int64)
    for index in range(len(widths)):
        pool, order = pools[1][pools[0][index] : pools[0][index + 1]], orders[index]
        block, n_rows = turned_block(table, pool, np.arange(n_cols), len(pool)), len(pool)
        for place in range(widths[index]):
            order[place] = given[1][given[0][index] + place]
        widths[index] = _refit(block, order, widths[index], most_error, forgives)
        for place in range(1, widths[index]):
            n_tied, n_both = 0, 0
            for row in range(n_rows):
                left, right = block[order[place - 1], row], block[order[place], row]
                n_both += min(left, right) != ABSENT
                n_tied += left == right != ABSENT
            levels[index, place] = levels[index, place - 1] + (
                n_tied <= (1 - most_error) * n_both - 1e-9 or not n_tied
            )
    return widths, orders, levels
