"""Grades every row by how closely it follows each of many orders."""

from typing import Any

import numpy as np

from dbicl.kernels.arrays import empty, fill, zeros
from dbicl.kernels.jit import helper, kernel
from dbicl.kernels.tiles import missing_code, transpose_into
from dbicl.model.arrays import Array

TILE_ROWS = 512
FALLING = 128
"""Added to the grade of a row that runs against the order."""
BLANK = 127
"""The grade of a row that has no two different cells along the order."""


@helper
def _add_greater(tile: Array, order: Array, place: int, cells: Array, flip: Any, counts: Array) -> None:
    """The earlier columns that exceed ``cells``, or are below them if ``flip`` has every bit set."""
    for earlier in range(0, place, 3):
        # Three share a load and a store. After the last comes the cells' own column, which adds nothing.
        one, two, three = order[earlier], order[earlier + 1], order[min(earlier + 2, place)]
        for row in range(len(counts)):
            cell = cells[row] ^ flip
            counts[row] += (
                (tile[one, row] ^ flip > cell)
                + (tile[two, row] ^ flip > cell)
                + (tile[three, row] ^ flip > cell)
            )


@helper
def _count_tied(
    high: Array, low: Array, order: Array, recent: Array, counts: Array, arrangements: Array
) -> None:
    """``counts`` gets discordant pairs, concordant pairs and cells present.

    A missing cell is greatest in ``high`` and least in ``low``, so it is never greater and never less.
    ``arrangements[0] / arrangements[1]`` becomes the number of distinct ways to arrange a row's cells.
    """
    down, up = recent[0], recent[1]
    falling, rising, seen = counts[0], counts[1], counts[2]
    for place in range(len(order)):
        own_high, own_low = high[order[place]], low[order[place]]
        _add_greater(low, order, place, own_high, low.dtype.type(0), down)
        _add_greater(high, order, place, own_low, missing_code(high), up)
        for row in range(len(down)):
            present = own_high[row] == own_low[row]
            seen[row] += present
            arrangements[0, row] *= np.int32(seen[row] if present else 1)
            arrangements[1, row] *= np.int32(seen[row] - down[row] - up[row] if present else 1)
        for row in range(len(down)):
            falling[row] += down[row]
            rising[row] += up[row]
            down[row] = up[row] = 0


@helper
def _like_length(arrangements: float, borders: Array) -> int:
    """The length of an order without ties that has about as many arrangements."""
    length = 0
    for bit in range(6, -1, -1):
        if borders[length + (1 << bit)] <= arrangements:
            length += 1 << bit
    return length


@kernel
def grade_rows(
    codes: Array,
    plain: Array,
    modality: Array,
    columns: Array,
    indptr: Array,
    places: Array,
    grade_of_count: Array,
    strength_of_count: Array,
    grade_of_strength: Array,
    borders: Array,
    histograms: Array,
) -> Array:
    """Orders × rows of grades, which are also counted in ``histograms[order, modality, grade]``.

    Order ``i`` is ``columns[places[indptr[i]:indptr[i + 1]]]``. ``plain`` rows have no ties or missing cells.
    Any other row gets the grade of a plain row that is as unlikely. The four tables are ``GradeTables``.
    """
    missing = missing_code(codes)
    grades = empty((len(indptr) - 1, len(codes)), np.uint8)
    for start in range(0, len(codes), TILE_ROWS):
        n_rows = min(TILE_ROWS, len(codes) - start)
        height = (n_rows + 127) // 128 * 128
        high, low = (
            zeros((len(columns), height), codes.dtype),
            zeros((len(columns), height), codes.dtype),
        )
        all_plain = True
        for row in range(n_rows):
            all_plain &= plain[start + row]
        transpose_into(codes[start : start + n_rows], columns, high)
        for place in range(0 if all_plain else len(columns)):
            for row in range(height):
                low[place, row] = 0 if high[place, row] == missing else high[place, row]
        recent, counts = zeros((2, height), np.uint16), empty((3, height), np.uint16)
        arrangements = empty((2, height))
        for index in range(len(grades)):
            order = places[indptr[index] : indptr[index + 1]]
            length, n_pairs = len(order), len(order) * (len(order) - 1) // 2
            fill(counts, 0)
            own, by_count = grades[index, start : start + n_rows], grade_of_count[length]
            if all_plain:
                for place in range(1, length):
                    _add_greater(high, order, place, high[order[place]], codes.dtype.type(0), counts[0])
                for row in range(np.uint64(n_rows)):
                    down, up = np.int64(counts[0, row]), n_pairs - np.int64(counts[0, row])
                    own[row] = by_count[np.uint64(min(down, up))] + FALLING * (down > up)
            else:
                fill(arrangements, 1.0)
                _count_tied(high, low, order, recent, counts, arrangements)
            for row in range(0 if all_plain else n_rows):
                down, up = np.int64(counts[0, row]), np.int64(counts[1, row])
                if down + up == n_pairs:
                    grade = by_count[min(down, up)]
                elif down + up == 0:
                    grade = BLANK
                else:
                    like = _like_length(arrangements[0, row] / arrangements[1, row], borders)
                    count = int(min(down, up) * (like * (like - 1) // 2) / (down + up) + 0.5)
                    grade = grade_of_strength[length, strength_of_count[like, count]]
                own[row] = grade + FALLING * (down > up)
            tally, assays = histograms[index], modality[start : start + n_rows]
            for row in range(np.uint64(n_rows)):
                tally[np.uint64(assays[row]), own[row]] += 1
    return grades


@kernel
def pick_rows(
    grades: Array, modality: Array, cuts: Array, first_row: int, shares: Array
) -> tuple[Array, Array]:
    """For each order, the rows graded ``cuts[order, modality, direction]`` or better, as a ragged array.

    Only about ``shares[order]`` of them are taken, by a hash of their place in the whole matrix.
    """
    n_orders, n_rows = grades.shape
    indptr, rows = zeros(n_orders + 1, np.int64), empty(grades.size, np.int32)
    draws = empty(n_rows)
    for row in range(n_rows):
        draws[row] = (first_row + row) * 0.6180339887498949 % 1.0
    n_picked = 0
    for index in range(n_orders):
        loosest = -1
        for cut in cuts[index].ravel():
            loosest = max(loosest, cut)
        for row in range(n_rows):
            grade = grades[index, row] % FALLING
            if grade <= loosest and draws[row] < shares[index]:
                rows[n_picked] = row
                n_picked += grade <= cuts[index, modality[row], grades[index, row] // FALLING]
        indptr[index + 1] = n_picked
    return indptr, rows[:n_picked].copy()
