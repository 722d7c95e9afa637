"""Cosines between many rows, as products of small whole numbers, which any order of summing gets exactly."""

import numpy as np

from dbicl.kernels.jit import helper, kernel
from dbicl.kernels.lanes import LANES, add_products, load, spread, store
from dbicl.kernels.lcs import aligned_lines
from dbicl.model.arrays import Array

NEARNESS_SHIFT, NEARNESS_UNIT = 32, 2**20
"""A neighbour is one int64: the cosine's size in these units above this bit, the row, and a sign bit."""
_STRIP_BYTES = 2**18
_AT_ONCE = 4


@helper
def _widen(cells: Array, rows: Array, words: Array) -> None:
    """Copy rows into ``words``, two int16 to a word."""
    halves = words.view(np.int16)
    for index in range(len(rows)):
        source, target = cells[rows[index]], halves[index]
        for column in range(len(source)):
            target[column] = source[column]


@helper
def _as_tiles(cells: Array, scales: Array, rows: Array) -> tuple[Array, Array]:
    """Each tile is a line for every two columns, with a row in each lane. Spare lanes have a scale of 0."""
    n_tiles, n_words = -(-len(rows) // LANES), (cells.shape[1] + 1) // 2
    tiles, words = aligned_lines(n_tiles * n_words), np.zeros((LANES, n_words), np.uint32)
    lane_scales = np.zeros(n_tiles * LANES, np.float32)
    for tile in range(n_tiles):
        own = rows[tile * LANES : (tile + 1) * LANES]
        _widen(cells, own, words)
        for lane in range(len(own)):
            lane_scales[tile * LANES + lane] = scales[own[lane]]
            for word in range(n_words):
                tiles[tile * n_words + word, lane] = words[lane, word]
    return tiles, lane_scales


@helper
def _multiply(words: Array, first: int, tiles: Array, tile: int, products: Array) -> None:
    """Four rows of ``words`` times one tile. Four sums at once keep the multipliers busy."""
    one, two, three, four = spread(0), spread(0), spread(0), spread(0)
    n_words, row = words.shape[1], np.uint64(first)
    for place in range(n_words):
        line, word = load(tiles, tile * n_words + place), np.uint64(place)
        one = add_products(one, line, spread(words[row, word]))
        two = add_products(two, line, spread(words[row + np.uint64(1), word]))
        three = add_products(three, line, spread(words[row + np.uint64(2), word]))
        four = add_products(four, line, spread(words[row + np.uint64(3), word]))
    store(products, 0, one)
    store(products, 1, two)
    store(products, 2, three)
    store(products, 3, four)


@helper
def _strip(n_cols: int) -> Array:
    """Room for as many widened rows as stay in cache while every tile passes."""
    height = max(1, _STRIP_BYTES // (2 * n_cols + 2) // LANES) * LANES
    return np.zeros((height, (n_cols + 1) // 2), np.uint32)


@helper
def _offer(nearest: Array, index: int, neighbour: int) -> np.float32:
    """Put a neighbour in its place in a falling list. Returns the nearness that the next must have."""
    for place in range(nearest.shape[1]):
        held = nearest[index, place]
        nearest[index, place], neighbour = max(held, neighbour), min(held, neighbour)
    return np.float32((nearest[index, nearest.shape[1] - 1] >> NEARNESS_SHIFT) / NEARNESS_UNIT)


@kernel
def nearest_rows(
    side: tuple[Array, Array, int],
    rows: Array,
    other_side: tuple[Array, Array, int],
    other_rows: Array,
    least: float,
    nearest: Array,
    other_nearest: Array,
) -> None:
    """Offer each of ``rows`` and each of ``other_rows`` to the other's list, if as near as ``least``.

    A side is a partition's cells, their scales and its first row. Within one partition both lists of rows
    rise, and a row meets only later ones. ``nearest`` is the side's rows × neighbours, zero where empty.
    """
    (cells, scales, first_row), (other_cells, other_scales, other_first_row) = side, other_side
    tiles, lane_scales = _as_tiles(other_cells, other_scales, other_rows)
    words, sums = _strip(cells.shape[1]), aligned_lines(_AT_ONCE)
    products, floor = sums.view(np.int32), np.float32(least)
    bars, lane_bars = np.full(len(rows), floor), np.full(len(lane_scales), floor)
    for start in range(0, len(rows), len(words)):
        strip = rows[start : start + len(words)]
        _widen(cells, strip, words)
        for tile in range(len(lane_scales) // LANES):
            lanes = np.uint64(tile * LANES)
            last = other_first_row + other_rows[min((tile + 1) * LANES, len(other_rows)) - 1]
            for first in range(0, len(strip), _AT_ONCE):
                if first_row == other_first_row and first_row + strip[first] >= last:
                    break
                _multiply(words, first, tiles, tile, sums)
                for index in range(first, min(first + _AT_ONCE, len(strip))):
                    row, line = strip[np.uint64(index)], np.uint64(index - first)
                    scale, bar, n_near = scales[np.uint64(row)], bars[np.uint64(start + index)], np.int32(0)
                    # Few rows enter a list, so a line is first checked as a whole, in vector registers.
                    for lane in range(np.uint64(len(sums[0]))):
                        near = abs(np.float32(products[line, lane]) * lane_scales[lanes + lane] * scale)
                        n_near |= np.int32((near >= bar) | (near >= lane_bars[lanes + lane]))
                    for lane in range(np.uint64(LANES if n_near else 0)):
                        cosine = np.float32(products[line, lane]) * lane_scales[lanes + lane] * scale
                        near = abs(cosine)
                        if near >= min(bar, lane_bars[lanes + lane]):
                            other = other_rows[lanes + lane]
                            if first_row != other_first_row or row < other:
                                key = np.int64(near * NEARNESS_UNIT) << NEARNESS_SHIFT | (cosine < 0)
                                bar = max(floor, _offer(nearest, row, key | (other_first_row + other) << 1))
                                lane_bars[lanes + lane] = max(
                                    floor, _offer(other_nearest, other, key | (first_row + row) << 1)
                                )
                    bars[start + index] = bar


@kernel
def rows_along(
    cells: Array, scales: Array, directions: Array, direction_scales: Array, least: Array
) -> tuple[Array, Array]:
    """Each direction and row (2 × matches) whose cosine is ``least[direction]`` or more in size, and it."""
    tiles, lane_scales = _as_tiles(directions, direction_scales, np.arange(len(directions)))
    words, sums = _strip(cells.shape[1]), aligned_lines(_AT_ONCE)
    products, bars = sums.view(np.int32), np.full(len(lane_scales), np.float32(2))
    for direction in range(len(least)):
        bars[direction] = least[direction]
    found, n_found = np.empty((2**14, 3), np.int32), 0
    for start in range(0, len(cells), len(words)):
        strip = np.arange(start, min(start + len(words), len(cells)))
        _widen(cells, strip, words)
        for tile in range(len(lane_scales) // LANES):
            if n_found + len(strip) * LANES > len(found):
                larger = np.empty((2 * n_found + len(strip) * LANES, 3), np.int32)
                for index in range(n_found):
                    for field in range(3):
                        larger[index, field] = found[index, field]
                found = larger
            n_found = _scan_tile(
                words, strip, scales, tiles, tile, lane_scales, bars, sums, products, found, n_found
            )
    matches, cosines = np.empty((2, n_found), np.int64), np.empty(n_found, np.float32)
    for index in range(n_found):
        direction, row, product = found[index, 0], found[index, 1], found[index, 2]
        matches[0, index], matches[1, index] = direction, row
        cosines[index] = np.float32(product) * lane_scales[direction] * scales[row]
    return matches, cosines


@helper
def _scan_tile(
    words: Array,
    strip: Array,
    scales: Array,
    tiles: Array,
    tile: int,
    lane_scales: Array,
    bars: Array,
    sums: Array,
    products: Array,
    found: Array,
    n_found: int,
) -> int:
    lanes = np.uint64(tile * LANES)
    for first in range(0, len(strip), _AT_ONCE):
        _multiply(words, first, tiles, tile, sums)
        for index in range(first, min(first + _AT_ONCE, len(strip))):
            row, line = strip[np.uint64(index)], np.uint64(index - first)
            scale, n_near = scales[np.uint64(row)], np.int32(0)
            for lane in range(np.uint64(len(sums[0]))):
                size = abs(np.float32(products[line, lane]) * lane_scales[lanes + lane] * scale)
                n_near |= np.int32(size >= bars[lanes + lane])
            for lane in range(np.uint64(LANES if n_near else 0)):
                size = abs(np.float32(products[line, lane]) * lane_scales[lanes + lane] * scale)
                if size >= bars[lanes + lane]:
                    found[n_found, 0], found[n_found, 1] = lanes + lane, row
                    found[n_found, 2] = products[line, lane]
                    n_found += 1
    return n_found
