"""Where each column falls within an order, over the rows of a bicluster."""

import numpy as np

from dbicl.kernels.arrays import empty, fill, full, zeros
from dbicl.kernels.jit import helper, kernel
from dbicl.model.arrays import Array

CHAIN_COLS = 48
BROKEN_SHARE = 0.3


@kernel
def position_moments(codes: Array, falling: Array, indptr: Array, members: Array, chosen: Array) -> Array:
    """Biclusters × (count, sum, sum of squares) × columns, of each column's position among the chosen ones.

    Bicluster ``i`` has the rows ``members[indptr[i]:indptr[i + 1]]`` and the columns where ``chosen[i]``.
    A position is the share of those columns that a row has below the cell, with ties as halves, less one
    half. It is negated in ``falling`` members. Missing cells, and rows tied on all those, add nothing.
    """
    n_cols = codes.shape[1]
    moments = zeros((len(chosen), 3, n_cols))
    sizes, position = zeros(n_cols + 1, np.int32), zeros(n_cols + 1)
    order, positions = empty(n_cols + 1, np.int64), empty(n_cols)
    for index in range(len(chosen)):
        length = 0
        for column in range(n_cols):
            order[length] = column
            length += chosen[index, column]
        counts, sums, squares = moments[index, 0], moments[index, 1], moments[index, 2]
        for member in range(indptr[index], indptr[index + 1]):
            cells, widest = codes[members[member]], 0
            for column in order[:length]:
                sizes[min(np.int64(cells[column]), n_cols)] += 1
            n_present = length - sizes[n_cols]
            scale, twice_below = (-0.5 if falling[member] else 0.5) / (n_present or 1), -n_present
            for code in range(n_cols):
                position[code] = (twice_below + sizes[code]) * scale
                twice_below += 2 * sizes[code]
                widest = max(widest, sizes[code])
            fill(sizes, 0)
            if widest == n_present:
                continue
            for column in range(n_cols):
                positions[column] = position[min(np.uint32(cells[column]), np.uint32(n_cols))]
            for column in range(n_cols):
                counts[column] += cells[column] < n_cols
                sums[column] += positions[column]
                squares[column] += positions[column] * positions[column]
    return moments


@helper
def _insert(keys: Array, items: Array, count: int, key: float, item: int) -> int:
    """Into the rising list of ``count`` keys, whose last falls off if it is full. Returns the new count."""
    place = count
    while place and key < keys[place - 1]:
        if place < len(keys):
            keys[place], items[place] = keys[place - 1], items[place - 1]
        place -= 1
    if place < len(keys):
        keys[place], items[place] = key, item
    return min(count + 1, len(keys))


@helper
def _take_chain(gains: Array, columns: Array, count: int, chain: Array) -> float:
    """Move the chain of most gain from ``columns[:count]``, where -1 is a gap, to ``chain``."""
    totals, before, last = zeros(count), full(count, -1, np.int64), 0
    for place in range(count):
        for earlier in range(place if columns[place] >= 0 else 0):
            if columns[earlier] >= 0 and totals[earlier] + gains[place, earlier] > totals[place]:
                totals[place], before[place] = totals[earlier] + gains[place, earlier], earlier
        last = place if totals[place] > totals[last] else last
    total = totals[last] if count else 0.0
    for link in range(count):
        if last >= 0:
            chain[link], columns[last], last = columns[last], -1, before[last]
    return float(total)


@kernel
def best_chains(codes: Array, falling: Array, indptr: Array, members: Array) -> tuple[Array, Array]:
    """For each group of rows, columns that nearly all of them keep in order, and how far those stand out.

    Groups are given as to :func:`position_moments`. Only a group's steadiest columns are tried, by mean rank.
    A link gains 1 if no row breaks it, and nothing if ``BROKEN_SHARE`` do; a tie or a hole half breaks it.
    Chains are padded with -1 and run from high to low. One stands out by its gain over the best of the rest.
    """
    n_groups, n_cols = len(indptr) - 1, codes.shape[1]
    chains, leads = full((n_groups, CHAIN_COLS), -1, np.int64), zeros(n_groups)
    keys, steady, columns = (
        empty(CHAIN_COLS),
        empty(CHAIN_COLS, np.int64),
        empty(CHAIN_COLS, np.int64),
    )
    gains, spare = empty((CHAIN_COLS, CHAIN_COLS)), empty(CHAIN_COLS, np.int64)
    for group in range(n_groups):
        rows = members[indptr[group] : indptr[group + 1]]
        heights, moments = empty((len(rows), n_cols), np.float32), zeros((3, n_cols), np.float32)
        for index in range(len(rows)):
            cells, sign = codes[rows[index]], np.float32(-1 if falling[indptr[group] + index] else 1)
            for column in range(n_cols):
                height = sign * (np.float32(cells[column]) - np.float32(n_cols / 2))
                present = cells[column] < n_cols
                heights[index, column] = height if present else np.float32(np.nan)
                moments[0, column] += np.float32(present)
                moments[1, column] += height if present else np.float32(0)
                moments[2, column] += height * height if present else np.float32(0)
        n_steady, count = 0, 0
        for column in range(n_cols):
            if 2 * moments[0, column] > len(rows):
                variance = (
                    moments[2, column] / moments[0, column] - (moments[1, column] / moments[0, column]) ** 2
                )
                n_steady = _insert(keys, steady, n_steady, float(variance), column)
        for column in steady[:n_steady]:
            count = _insert(keys, columns, count, float(moments[1, column] / moments[0, column]), column)
        line, broken = empty(count, np.float32), zeros((count, CHAIN_COLS), np.float32)
        for index in range(len(rows)):
            for place in range(count):
                line[place] = heights[index, columns[place]]
            for place in range(count):
                for other in range(count):
                    broken[place, other] += np.float32(line[place] < line[other]) - np.float32(
                        line[place] > line[other]
                    )
        for place in range(count):
            for other in range(place):
                gains[place, other] = 1 - (1 + broken[place, other] / len(rows)) / 2 / BROKEN_SHARE
        leads[group] = _take_chain(gains, columns, count, chains[group]) - _take_chain(
            gains, columns, count, spare
        )
    return chains, leads
