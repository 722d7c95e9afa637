"""Counts the rows that follow short orders exactly, rising or falling. Ties and missing cells follow nothing."""

import numpy as np

from dbicl.kernels.bits import popcount
from dbicl.kernels.jit import helper, kernel
from dbicl.model.arrays import Array

BITSET_ROWS = 4096
TILE_ROWS = 2048


@helper
def _pack_greater(first: Array, second: Array, missing: int, packed: Array) -> None:
    """One bit for each row, set where ``first`` is the greater. Which bit a row gets does not matter."""
    width = len(packed)
    for place in range(width):
        packed[place] = 0
    for bit in range(8):
        high, low, mask = first[bit * width :], second[bit * width :], np.uint8(1 << bit)
        for place in range(width):
            packed[place] |= mask if (high[place] > low[place]) & (high[place] != missing) else np.uint8(0)


@kernel
def count_triples(codes: Array, block: Array, missing: int, counts: Array) -> None:
    """Add to ``counts[set, middle]`` the rows in which that column of the set lies between the other two.

    The set of places x < y < z in ``block`` is number C(z, 3) + C(y, 2) + x, and ``middle`` is 0, 1 or 2.
    """
    size = len(block)
    for start in range(0, len(codes), BITSET_ROWS):
        n_rows = min(BITSET_ROWS, len(codes) - start)
        n_words = (n_rows + 511) // 512 * 8
        columns = np.full((size, 64 * n_words), missing, codes.dtype)
        for row in range(n_rows):
            for place in range(size):
                columns[place, row] = codes[start + row, block[place]]
        above, below = np.empty((size, n_words), np.uint64), np.empty((size, n_words), np.uint64)
        above_bytes, below_bytes = above.view(np.uint8), below.view(np.uint8)
        for middle in range(size):
            for other in range(size):
                _pack_greater(columns[other], columns[middle], missing, above_bytes[other])
                _pack_greater(columns[middle], columns[other], missing, below_bytes[other])
            for last in range(size):
                for first in range(last):
                    if middle == first or middle == last:
                        continue
                    count = 0
                    for word in range(n_words):
                        rising = below[first, word] & above[last, word]
                        count += popcount(rising | (above[first, word] & below[last, word]))
                    low, high = min(first, middle), max(last, middle)
                    between = first + middle + last - low - high
                    number = high * (high - 1) * (high - 2) // 6 + between * (between - 1) // 2 + low
                    counts[number, (middle > first) + (middle > last)] += count


@kernel
def spread_out(triples: Array, n_cols: int, most_uses: int, n_wanted: int) -> Array:
    """Which triples to keep, in their order, so that no pair of columns recurs and no column is overused."""
    kept = np.zeros(len(triples), np.bool_)
    partners, uses = np.full((n_cols, 2 * most_uses), -1), np.zeros(n_cols, np.int64)
    for index in range(len(triples)):
        triple, free = triples[index], n_wanted > 0
        for place in range(3):
            column, following = triple[place], triple[(place + 1) % 3]
            free = free and uses[column] < most_uses
            for known in range(2 * uses[column] if free else 0):
                free = free and partners[column, known] != following
        if free:
            kept[index] = True
            n_wanted -= 1
            for place in range(3):
                column = triple[place]
                partners[column, 2 * uses[column]] = triple[(place + 1) % 3]
                partners[column, 2 * uses[column] + 1] = triple[(place + 2) % 3]
                uses[column] += 1
    return kept


@helper
def _count_between(cells: Array, low: int, high: int, counts: Array) -> None:
    """Count where low <= cell < high, in the cells' own narrow type so that a vector holds many."""
    narrow = cells.dtype.type
    start, span = narrow(low), narrow(high - low)
    for column in range(len(cells)):
        counts[column] += narrow(cells[column] - start) < span


@kernel
def count_insertions(codes: Array, orders: Array, missing: int) -> Array:
    """Orders × slots × columns: the rows that would still follow each order with a column put in a slot."""
    (n_orders, length), n_cols = orders.shape, codes.shape[1]
    counts = np.zeros((n_orders, length + 1, n_cols), np.int32)
    # Whole vectors leave the inner loop no remainder.
    width, height = (n_cols + 63) // 64 * 64, min(TILE_ROWS, len(codes))
    by_row, by_column = (
        np.full((height, width), missing, codes.dtype),
        np.empty((n_cols, height), codes.dtype),
    )
    follows, followers = np.empty(height, np.uint8), np.empty(height + 1, np.int32)
    recent = np.zeros((length + 1, width), np.uint16)
    for start in range(0, len(codes), height):
        n_rows = min(height, len(codes) - start)
        for row in range(n_rows):
            for column in range(n_cols):
                by_row[row, column] = by_column[column, row] = codes[start + row, column]
        for index in range(n_orders):
            order = orders[index]
            for row in range(n_rows):
                follows[row] = 3
            for place in range(length - 1):
                here, after = by_column[order[place]], by_column[order[place + 1]]
                for row in range(n_rows):
                    rises = (here[row] < after[row]) & (after[row] != missing)
                    falls = (here[row] > after[row]) & (here[row] != missing)
                    follows[row] &= np.uint8(rises) | np.uint8(falls) << np.uint8(1)
            n_followers = 0
            for row in range(n_rows):
                followers[n_followers] = row
                n_followers += follows[row] != 0
            for row in followers[:n_followers]:
                cells, rising, low = by_row[row], follows[row] == 1, 0
                for step in range(length):
                    high = np.int64(cells[order[step if rising else length - 1 - step]])
                    _count_between(cells, low, high, recent[step if rising else length - step])
                    low = high + 1
                _count_between(cells, low, missing, recent[length if rising else 0])
            for slot in range(length + 1):
                for column in range(n_cols):
                    counts[index, slot, column] += recent[slot, column]
                    recent[slot, column] = 0
    return counts
