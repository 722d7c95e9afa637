"""Kendall's distance of every row from each of many orders."""

import numpy as np

from dbicl.kernels.arrays import empty, fill, full, zeros
from dbicl.kernels.jit import helper, kernel
from dbicl.kernels.tiles import transpose_into
from dbicl.model.arrays import Array

TILE_ROWS = 512
FALLING = 128
"""Added to the distance of a row that runs against the order."""
BLANK = 127
"""The distance of a row that has no two different cells along the order."""


@helper
def _add_greater(tile: Array, order: Array, place: int, negated: Array, counts: Array) -> None:
    """Count the earlier columns that exceed the cells at ``place``, which are given with all bits flipped."""
    for earlier in range(0, place, 3):
        # Three share a load and a store. After the last comes the cells' own column, which adds nothing.
        one, two, three = order[earlier], order[earlier + 1], order[min(earlier + 2, place)]
        for row in range(len(counts)):
            cell = ~negated[row]
            counts[row] += (tile[one, row] > cell) + (tile[two, row] > cell) + (tile[three, row] > cell)


@helper
def _count_tied(tile: Array, negated: Array, order: Array, counts: Array, repeats: Array) -> None:
    """The lines of ``counts`` get discordant pairs, concordant pairs and cells present. Two more are scratch.

    ``repeats`` becomes the product of the factorials of each row's groups of ties.
    """
    down, up, seen, untied, equal = counts[0], counts[1], counts[2], counts[3], counts[4]
    for place in range(len(order)):
        own, own_negated = tile[order[place]], negated[order[place]]
        _add_greater(tile, order, place, own_negated, down)
        _add_greater(negated, order, place, own, up)
        # Short loops over few arrays are the ones that get vectorised.
        for row in range(len(down)):
            equal[row], untied[row] = untied[row] - down[row] - up[row], down[row] + up[row]
        for row in range(len(down)):
            seen[row] += own[row] == ~own_negated[row]
        for row in range(len(down)):
            equal[row] = 1 + (seen[row] + equal[row] - 1) * (own[row] == ~own_negated[row])
        for row in range(len(down)):
            repeats[row] *= equal[row]


@helper
def _like_length(arrangements: float, borders: Array) -> int:
    """The length of an order without ties that has about as many arrangements."""
    length = 0
    for bit in range(6, -1, -1):
        if borders[length + (1 << bit)] <= arrangements:
            length += 1 << bit
    return length


@kernel
def row_distances(
    codes: Array,
    plain: Array,
    modality: Array,
    columns: Array,
    indptr: Array,
    places: Array,
    distance_of_count: Array,
    strength_of_count: Array,
    distance_of_strength: Array,
    borders: Array,
    histograms: Array,
) -> Array:
    """Orders × rows of distances, which are also counted in ``histograms[order, modality, distance]``.

    Order ``i`` is ``columns[places[indptr[i]:indptr[i + 1]]]``. ``plain`` rows have no ties or missing cells.
    Any other row gets the distance of a plain row that is as unlikely. The tables are ``DistanceTables``.
    ``codes`` are viewed as signed, which processors compare faster.
    """
    least, factorials = codes.dtype.type(1 << 8 * codes.itemsize - 1), full(BLANK + 1, 1, np.float64)
    for number in range(1, len(factorials)):
        factorials[number] = number * factorials[number - 1]
    distances = empty((len(indptr) - 1, len(codes)), np.uint8)
    for start in range(0, len(codes), TILE_ROWS):
        n_rows = min(TILE_ROWS, len(codes) - start)
        height = (n_rows + 127) // 128 * 128
        tile, negated = (
            zeros((len(columns), height), codes.dtype),
            zeros((len(columns), height), codes.dtype),
        )
        all_plain = True
        for row in range(n_rows):
            all_plain &= plain[start + row]
        transpose_into(codes[start : start + n_rows], columns, tile)
        # A missing cell is least in both, so that it is never greater and never less.
        for place in range(len(columns)):
            for row in range(height):
                code = tile[place, row]
                tile[place, row], negated[place, row] = least if code == -1 else code ^ least, ~code ^ least
        counts, repeats = empty((5, height), np.int16), empty(height)
        for index in range(len(distances)):
            order = places[indptr[index] : indptr[index + 1]]
            length, n_pairs = len(order), len(order) * (len(order) - 1) // 2
            fill(counts, 0)
            own, by_count = distances[index, start : start + n_rows], distance_of_count[length]
            if all_plain:
                for place in range(1, length):
                    _add_greater(tile, order, place, negated[order[place]], counts[0])
                for row in range(np.uint64(n_rows)):
                    down, up = np.int64(counts[0, row]), n_pairs - np.int64(counts[0, row])
                    own[row] = by_count[np.uint64(min(down, up))] + FALLING * (down > up)
            else:
                fill(repeats, 1.0)
                _count_tied(tile, negated, order, counts, repeats)
            for row in range(0 if all_plain else n_rows):
                down, up = np.int64(counts[0, row]), np.int64(counts[1, row])
                if down + up == n_pairs:
                    distance = by_count[min(down, up)]
                elif down + up == 0:
                    distance = BLANK
                else:
                    like = _like_length(factorials[counts[2, row]] / repeats[row], borders)
                    count = int(min(down, up) * (like * (like - 1) // 2) / (down + up) + 0.5)
                    distance = distance_of_strength[length, strength_of_count[like, count]]
                own[row] = distance + FALLING * (down > up)
            tally, assays = histograms[index], modality[start : start + n_rows]
            for row in range(np.uint64(n_rows)):
                tally[np.uint64(assays[row]), own[row]] += 1
    return distances


@kernel
def pick_rows(
    distances: Array, modality: Array, cuts: Array, first_row: int, shares: Array
) -> tuple[Array, Array]:
    """For each order, the rows within ``cuts[order, modality, direction]``, as a ragged array.

    Only about ``shares[order]`` of them are taken, by a hash of their place in the whole matrix.
    """
    n_orders, n_rows = distances.shape
    indptr, rows = zeros(n_orders + 1, np.int64), empty(distances.size, np.int32)
    draws = empty(n_rows)
    for row in range(n_rows):
        draws[row] = (first_row + row) * 0.6180339887498949 % 1.0
    n_picked = 0
    for index in range(n_orders):
        loosest = -1
        for cut in cuts[index].ravel():
            loosest = max(loosest, cut)
        for row in range(n_rows):
            distance = distances[index, row] % FALLING
            if distance <= loosest and draws[row] < shares[index]:
                rows[n_picked] = row
                n_picked += distance <= cuts[index, modality[row], distances[index, row] // FALLING]
        indptr[index + 1] = n_picked
    return indptr, rows[:n_picked].copy()
