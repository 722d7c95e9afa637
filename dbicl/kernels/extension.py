"""UniBic's column extension, on some of a bicluster's rows.

A *block* holds those rows' codes, columns × rows, turned so that all rows rise. Gap g of an order lies just
before its column g. A cell *fits* a gap if it lies between the nearest cells of its row's longest chain on
either side, ties included. A column's error is the share of rows in which it does not fit.
"""

import math

import numpy as np

from dbicl.kernels.chains import ABSENT, trace_chain
from dbicl.kernels.jit import helper, kernel
from dbicl.model.arrays import Array

MOST_PASSES = 24
MARGIN = 2.0
"""How far, in logs, a column's evidence must exceed the best that chance gives among all columns."""
DOUBT = 10.0
"""The margin grows by this times the column's error: chance columns are those that barely fit."""
END_COLS = 3


@helper
def _find_bounds(block: Array, order: Array, scratch: Array, lower: Array, upper: Array) -> None:
    """Gaps × rows: the lowest and the highest code that fits."""
    width, values, places = len(order), scratch[3], scratch[4]
    for row in range(block.shape[1]):
        for place in range(width):
            code = block[order[place], row]
            # With the place added, ties rise.
            values[place] = ABSENT if code == ABSENT else code * width + place
        length, passed = trace_chain(values[:width], scratch, places), 0
        for gap in range(width + 1):
            if passed < length and places[passed] < gap:
                passed += 1
            lower[gap, row] = block[order[places[passed - 1]], row] if passed else 0
            upper[gap, row] = block[order[places[passed]], row] if passed < length else len(block) - 1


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
def _count_outside(block: Array, inside: Array, below: Array) -> None:
    """Codes × rows: how many cells outside the order have a lower code."""
    n_cols, n_rows = block.shape
    for code in range(n_cols + 1):
        for row in range(n_rows):
            below[code, row] = 0
    for col in range(n_cols):
        for row in range(0 if inside[col] else n_rows):
            below[block[col, row] + 1, row] += block[col, row] != ABSENT
    for code in range(n_cols):
        for row in range(n_rows):
            below[code + 1, row] += below[code, row]


@helper
def _judge(
    cells: Array, lower: Array, upper: Array, below: Array, n_outside: int, forgives: bool
) -> tuple[float, float]:
    """A column's error in a gap, and its evidence: that no other column could take its place.

    It may fit more often than the columns outside the order do. Or, where those fit too, as they do beside a
    block that is lifted above its background, it may keep to one side of them.
    """
    n_judged, n_fits, crowding, lean = 0, 0, 0.0, 0.0
    for row in range(len(cells)):
        code = cells[row]
        if code == ABSENT and forgives:
            continue
        n_judged += 1
        first, crowd = below[lower[row], row], below[upper[row] + 1, row] - below[lower[row], row]
        crowding += (crowd + 0.5) / ((below[-1, row] if forgives else n_outside) + 1)
        if lower[row] <= code <= upper[row]:
            n_fits += 1
            lean += (below[code, row] + below[code + 1, row] - 2 * first - crowd) / (2 * crowd + 2)
    if not n_fits or 2 * n_judged < len(cells):
        return 1.0, 0.0
    share, chance = n_fits / n_judged, crowding / n_judged
    evidence = 6 * lean * lean / n_fits  # Half the square of a z-score: a uniform place has variance 1/12.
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
    lower, upper = np.empty((n_cols + 1, n_rows), np.int32), np.empty((n_cols + 1, n_rows), np.int32)
    below, scratch = np.empty((n_cols + 1, n_rows), np.int32), np.empty((5, n_cols + 1), np.int64)
    inside, times_dropped, merits = np.zeros(n_cols, np.int8), np.zeros(n_cols, np.int8), np.empty(n_cols + 2)
    entrants, renewed = np.empty(n_cols + 1, np.int64), np.empty(n_cols, np.int64)
    tight = np.empty((2, n_rows), np.int32)
    for col in order[:width]:
        inside[col] = 1
    for _ in range(MOST_PASSES):
        _find_bounds(block, order[:width], scratch, lower, upper)
        _count_outside(block, inside, below)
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
            fails = error > most_error + 1e-9 or (evidence < needed + DOUBT * error and needed > 0)
            merits[place + 1] = evidence if fails else np.inf
        # Neighbours spoil each other's fit, so of failing neighbours only the worst goes in one pass.
        for place in range(width):
            if merits[place + 1] < merits[place] and merits[place + 1] <= merits[place + 2]:
                inside[order[place]] = 0
                times_dropped[order[place]] += 1
            else:
                renewed[new_width] = order[place]
                new_width += 1
        if new_width == width:
            new_width = 0
            for gap in range(width + 1):
                entrants[gap], merits[gap] = -1, needed + math.log(width + 1)
            for col in range(n_cols):
                if inside[col] or times_dropped[col] > 1:
                    continue
                gap = _best_gap(block[col], lower, upper, width, 1 - most_error, forgives, col)
                if gap >= 0:
                    error, evidence = _judge(block[col], lower[gap], upper[gap], below, n_outside, forgives)
                    if error <= most_error + 1e-9 and evidence - DOUBT * error > merits[gap]:
                        entrants[gap], merits[gap] = col, evidence - DOUBT * error
            for gap in range(width + 1):
                for col in (entrants[gap], order[gap] if gap < width else -1):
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
    table: Array, pools: Array, signs: Array, indptr: Array, cols: Array, most_error: float, forgives: bool
) -> tuple[Array, Array, Array]:
    """Refit each order ``cols[indptr[i]:indptr[i + 1]]`` to the rows ``table[pools[i]]`` with a sign.

    Columns within ``most_error`` join, the best of each gap in a pass, and those beyond it leave. A missing
    cell is an error unless ``forgives``. Returns the widths, then the orders and their levels (orders × all
    columns). Neighbours share a level if they are tied, within the same error.
    """
    n_orders, n_cols = len(pools), table.shape[1]
    widths = np.zeros(n_orders, np.int64)
    orders, levels = np.zeros((n_orders, n_cols), np.int64), np.zeros((n_orders, n_cols), np.int64)
    for index in range(n_orders):
        n_rows = 0
        for sign in signs[index]:
            n_rows += sign != 0
        block, row, order = np.empty((n_cols, n_rows), np.int32), 0, orders[index]
        for member in range(pools.shape[1]):
            if signs[index, member]:
                for col in range(n_cols):
                    code = np.int64(table[pools[index, member], col])
                    turned = code if signs[index, member] > 0 else n_cols - 1 - code
                    block[col, row] = turned if code < n_cols else ABSENT
                row += 1
        width = indptr[index + 1] - indptr[index]
        for place in range(width):
            order[place] = cols[indptr[index] + place]
        widths[index] = _refit(block, order, width, most_error, forgives)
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
