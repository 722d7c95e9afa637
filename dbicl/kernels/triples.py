"""Counts the rows that rise or fall exactly along short orders. Ties and missing cells follow nothing."""

from typing import Any

import numpy as np

from dbicl.kernels.arrays import empty, fill, full, view, zeros
from dbicl.kernels.bits import popcount
from dbicl.kernels.jit import helper, kernel
from dbicl.kernels.tiles import missing_code, transpose_into
from dbicl.model.arrays import Array

BITSET_ROWS = 4096
TILE_ROWS = 2048


@helper
def _pack_greater(columns: Array, first: int, second: int, packed: Array, line: int) -> None:
    """One bit for each row, set where ``first`` is the greater. Which bit a row gets does not matter."""
    missing = missing_code(columns)
    for place in range(packed.shape[1]):
        byte = np.uint8(0)
        for bit in range(8):
            high = columns[first, bit, place]
            greater = (high > columns[second, bit, place]) & (high != missing)
            byte = np.uint8(byte | (np.uint8(1 << bit) if greater else np.uint8(0)))
        packed[line, place] = byte


@kernel
def count_triples(codes: Array, plain_rows: Array, block: Array, counts: Array) -> None:
    """Add to ``counts[middle, set]`` the rows in which that column of the set lies between the other two.

    The set of places x < y < z in ``block`` is number C(z, 3) + C(y, 2) + x, and ``middle`` is 0, 1 or 2.
    ``plain_rows`` have no ties or missing cells, so that a column not above another is below it.
    """
    size, missing = len(block), missing_code(codes)
    twos, threes = zeros(size, np.int64), zeros(size, np.int64)
    for place in range(1, size):
        twos[place], threes[place] = twos[place - 1] + place - 1, threes[place - 1] + twos[place - 1]
    for start in range(0, len(codes), BITSET_ROWS):
        n_rows = min(BITSET_ROWS, len(codes) - start)
        plain = True
        for row in range(start, start + n_rows):
            plain &= plain_rows[row]
        n_words = (n_rows + 511) // 512 * 8
        flat = full((size, 64 * n_words), missing, codes.dtype)
        transpose_into(codes[start : start + n_rows], block, flat)
        columns = flat.reshape(size, 8, 8 * n_words)
        above, below = empty((size, n_words), np.uint64), empty((size, n_words), np.uint64)
        above_bytes, below_bytes = view(above, np.uint8), view(below, np.uint8)
        for middle in range(size):
            for other in range(size):
                _pack_greater(columns, other, middle, above_bytes, other)
                if not plain:
                    _pack_greater(columns, middle, other, below_bytes, other)
            for last in range(size):
                for first in range(last if last != middle else 0):
                    if first == middle:
                        continue
                    count = 0
                    if plain:
                        for word in range(n_words):
                            count += popcount(above[first, word] ^ above[last, word])
                    else:
                        for word in range(n_words):
                            rising = below[first, word] & above[last, word]
                            count += popcount(rising | (above[first, word] & below[last, word]))
                    if middle < first:
                        counts[0, threes[last] + twos[first] + middle] += count
                    elif middle < last:
                        counts[1, threes[last] + twos[middle] + first] += count
                    else:
                        counts[2, threes[middle] + twos[last] + first] += count


@kernel
def spread_out(triples: Array, n_cols: int, most_uses: int, n_wanted: int) -> Array:
    """Which triples to keep, in their order, so that no pair of columns recurs and no column is overused."""
    kept = zeros(len(triples), np.bool_)
    partners, uses = full((n_cols, 2 * most_uses), -1, np.int64), zeros(n_cols, np.int64)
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
def _list_followers(by_column: Array, order: Array, follows: Array, followers: Array) -> int:
    """``follows`` becomes 1 for a row that rises along the order, and 2 for one that falls."""
    missing = missing_code(by_column)
    fill(follows, 3)
    for place in range(len(order) - 1):
        here, after = order[place], order[place + 1]
        for row in range(len(follows)):
            rises = (by_column[here, row] < by_column[after, row]) & (by_column[after, row] != missing)
            falls = (by_column[here, row] > by_column[after, row]) & (by_column[here, row] != missing)
            follows[row] &= np.uint8(rises) | np.uint8(falls) << np.uint8(1)
    n_followers = 0
    eights = view(follows, np.uint64)
    for eight in range(len(eights)):
        if eights[eight]:
            for row in range(8 * eight, 8 * eight + 8):
                followers[n_followers] = row
                n_followers += follows[row] != 0
    return n_followers


@kernel
def count_insertions(codes: Array, orders: Array, missing: int, counts: Array) -> None:
    """Add to ``counts[order, slot, column]`` the rows that still follow it with that column in that slot."""
    (n_orders, length), n_cols, narrow = orders.shape, codes.shape[1], codes.dtype.type
    # Whole vectors leave the inner loop no remainder. The extra row is all missing, and pads lists of rows.
    width, height = (n_cols + 63) // 64 * 64, min(TILE_ROWS, (len(codes) + 63) // 64 * 64)
    by_row, by_column = (
        full((height + 1, width), missing, codes.dtype),
        empty((n_cols, height), codes.dtype),
    )
    follows, followers = empty(height, np.uint8), empty(height + 4, np.int64)
    least, span = empty(4, codes.dtype), empty(4, codes.dtype)
    recent = zeros(width, np.uint16)
    for start in range(0, len(codes), height):
        n_rows = min(height, len(codes) - start)
        for row in range(n_rows):
            for column in range(n_cols):
                by_row[row, column] = codes[start + row, column]
        fill(by_column, 0)
        transpose_into(codes[start : start + n_rows], np.arange(n_cols), by_column)
        for index in range(n_orders):
            n_followers = _list_followers(by_column, orders[index], follows, followers)
            for place in range(n_followers, n_followers + 3):
                followers[place] = height
            for slot in range(length + 1 if n_followers else 0):
                before, after = orders[index, slot - 1], orders[index, slot % length]
                # Four rows at a time share the cost of the loop and of the store.
                for first in range(0, n_followers, 4):
                    for place in range(4):
                        row = followers[first + place]
                        rising = row == height or follows[row] == 1
                        one: Any = np.int64(by_row[row, before]) if slot else -1 if rising else missing
                        other: Any = (
                            np.int64(by_row[row, after]) if slot < length else missing if rising else -1
                        )
                        least[place] = min(one, other) + 1
                        span[place] = abs(one - other) - 1 if row < height else 0
                    a, b, c, d = (
                        followers[first],
                        followers[first + 1],
                        followers[first + 2],
                        followers[first + 3],
                    )
                    least_a, least_b, least_c, least_d = least[0], least[1], least[2], least[3]
                    span_a, span_b, span_c, span_d = span[0], span[1], span[2], span[3]
                    for column in range(width):
                        # Each is least <= cell < least + span, in a type of which a vector holds many.
                        recent[column] += np.uint8(
                            (narrow(by_row[a, column] - least_a) < span_a)
                            + (narrow(by_row[b, column] - least_b) < span_b)
                            + (narrow(by_row[c, column] - least_c) < span_c)
                            + (narrow(by_row[d, column] - least_d) < span_d)
                        )
                for column in range(n_cols):
                    counts[index, slot, column] += recent[column]
                    recent[column] = 0
