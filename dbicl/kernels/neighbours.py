"""Cosines between many rows, as products of bytes, which any order of summing gets exactly."""

from typing import Any, TypeAlias

import numpy as np

from dbicl.kernels.arrays import empty, full, view, zeros
from dbicl.kernels.bits import trailing_zeros
from dbicl.kernels.jit import helper, kernel
from dbicl.kernels.lanes import (
    LANES,
    add_products,
    float_sizes,
    if_less,
    lanes_less,
    load,
    spread,
    store,
)
from dbicl.kernels.profiles import LARGEST_FACTOR
from dbicl.model.arrays import Array

Side: TypeAlias = tuple[Array, Array, int]
"""A partition's cells, their scales, and the position of its first row in the matrix."""
Tiles: TypeAlias = tuple[Array, Array]
"""Rows in lanes: for each tile a line for every four columns, and a line of scales, as floats' bits."""
Strip: TypeAlias = tuple[Array, Array, Array]
"""Rows as words of four cells, what each one's products start from, and their scales."""
Found: TypeAlias = tuple[Array, Array, Array]
"""Room for pairs (pairs × 2) and their cosines, and for the sums of a few rows."""
Tally: TypeAlias = tuple[Array, Array]
"""A nearness (an array of one float32), and for each lane of each tile how many pairs were nearer."""

NEARNESS_SHIFT, NEARNESS_UNIT = 32, 2**20
"""A neighbour is one int64: the cosine's size in these units above this bit, the row, and a sign bit."""
_STRIP_BYTES, _STRIP_ROWS = 2**18, 2**9
_AT_ONCE = 4
_RAISED = LARGEST_FACTOR + 1
"""Processors multiply unsigned bytes by signed ones, so the tiles' cells are raised by this."""


@helper
def _strip_height(cells: Array) -> int:
    """As many rows as stay in cache while every tile passes."""
    return max(1, min(_STRIP_ROWS, _STRIP_BYTES // int(cells.shape[1])) // LANES) * LANES


@helper
def _as_strip(cells: Array, scales: Array, rows: Array) -> Strip:
    """A row that passes ``LARGEST_FACTOR`` is halved, and rounded to even."""
    height = -(-len(rows) // _AT_ONCE) * _AT_ONCE
    words = zeros((height, (cells.shape[1] + 7) // 8 * 2), np.uint32)
    padded, starts, own_scales = (
        view(words, np.int8),
        zeros(height, np.uint32),
        zeros(height, np.float32),
    )
    for index in range(len(rows)):
        source, target, total, is_large = cells[rows[index]], padded[index], np.int32(0), False
        for column in range(len(source)):
            is_large |= (source[column] > LARGEST_FACTOR) | (source[column] < -LARGEST_FACTOR)
        for column in range(len(source)):
            cell = source[column]
            target[column] = cell = np.int8((cell + (cell >> 1 & 1)) >> 1) if is_large else cell
            total = np.int32(total + cell)
        view(starts, np.int32)[index] = -_RAISED * total
        own_scales[index] = scales[rows[index]] * (1 + is_large)
    return words, starts, own_scales


@helper
def _as_tiles(cells: Array, scales: Array, rows: Array) -> Tiles:
    """Spare lanes have a scale of 0."""
    n_tiles, n_words = -(-len(rows) // LANES), (cells.shape[1] + 7) // 8 * 2
    lines, lane_scales = zeros((n_tiles * n_words, LANES), np.uint32), zeros((n_tiles, LANES), np.uint32)
    for tile in range(n_tiles):
        words, _, own_scales = _as_strip(cells, scales, rows[tile * LANES : (tile + 1) * LANES])
        bits = view(own_scales, np.uint32)
        for lane in range(len(words)):
            lane_scales[tile, lane] = bits[lane]
            for word in range(n_words):
                lines[tile * n_words + word, lane] = (words[lane, word] ^ 0x80808080) - _RAISED * 0x01010101
    return lines, lane_scales


@helper
def _scan(
    strip: Strip,
    height: int,
    bars: Array,
    tiles: Tiles,
    tile: int,
    lane_bars: Array,
    found: Found,
    tally: Tally,
) -> int:
    """List the pairs of the strip's first rows and one tile that are nearer than the bar of either.

    Bars are floats' bits, which rise with the floats. Returns the number of pairs.
    """
    (words, starts, scales), (lines, lane_scales), (pairs, cosines, sums) = strip, tiles, found
    n_words, n_found = words.shape[1], 0
    lane_scale, lane_bar = load(lane_scales, tile), load(lane_bars, tile)
    products, sizes = view(sums, np.int32), view(lane_scales, np.float32)
    level, counts = view(tally[0], np.uint32), tally[1]
    for first in range(0, height, _AT_ONCE):
        # Four sums at once keep the multipliers busy.
        a, b, c, d = np.uint64(first), np.uint64(first + 1), np.uint64(first + 2), np.uint64(first + 3)
        one, two, three, four = spread(starts[a]), spread(starts[b]), spread(starts[c]), spread(starts[d])
        for pair in range(n_words // 2):
            word, after = np.uint64(2 * pair), np.uint64(2 * pair + 1)
            line, next_line = (
                load(lines, tile * n_words + 2 * pair),
                load(lines, tile * n_words + 2 * pair + 1),
            )
            one = add_products(one, line, spread(words[a, word]), next_line, spread(words[a, after]))
            two = add_products(two, line, spread(words[b, word]), next_line, spread(words[b, after]))
            three = add_products(three, line, spread(words[c, word]), next_line, spread(words[c, after]))
            four = add_products(four, line, spread(words[d, word]), next_line, spread(words[d, after]))
        store(sums, 0, one)
        store(sums, 1, two)
        store(sums, 2, three)
        store(sums, 3, four)
        for index in range(np.uint64(_AT_ONCE)):
            near = float_sizes(load(sums, index), lane_scale, scales[a + index])
            store(counts, tile, load(counts, tile) + if_less(spread(level[0]), near, spread(1), spread(0)))
            lanes = lanes_less(lane_bar, near) | lanes_less(spread(bars[a + index]), near)
            while lanes:
                lane, lanes = np.uint64(trailing_zeros(lanes)), lanes & (lanes - np.uint64(1))
                pairs[n_found, 0], pairs[n_found, 1] = a + index, tile * LANES + np.int64(lane)
                cosines[n_found] = np.float32(products[index, lane]) * sizes[tile, lane] * scales[a + index]
                n_found += 1
    return n_found


@helper
def _room(n_pairs: int) -> Found:
    return empty((n_pairs, 2), np.int32), empty(n_pairs, np.float32), zeros((_AT_ONCE, LANES), np.uint32)


@helper
def _offer(nearest: Array, index: Any, cosine: float, row: Any, least: float) -> float:
    """Put a neighbour in its place in a falling list. Returns the nearness that the next must pass."""
    neighbour = np.int64(abs(cosine) * NEARNESS_UNIT) << NEARNESS_SHIFT | row << 1 | (cosine < 0)
    for place in range(nearest.shape[1]):
        held = nearest[index, place]
        nearest[index, place], neighbour = max(held, neighbour), min(held, neighbour)
    return max(least, (int(nearest[index, nearest.shape[1] - 1] >> NEARNESS_SHIFT) - 1) / NEARNESS_UNIT)


@kernel
def nearest_rows(
    side: Side, rows: Array, other_side: Side, others: Array, least: float, nearest: Array, theirs: Array
) -> None:
    """Offer each of ``rows`` and each of ``others`` to the other's list, if they are nearer than ``least``.

    Within one partition both lists of rows rise, and a row meets only later ones. ``nearest`` is the side's
    rows × neighbours, zero where empty, and ``theirs`` the other side's.
    """
    (cells, scales, first_row), (other_cells, other_scales, other_first_row) = side, other_side
    tiles, height = _as_tiles(other_cells, other_scales, others), _strip_height(cells)
    found, lane_bars = _room(height * LANES), full(len(tiles[1]) * LANES, least, np.float32)
    lane_bits = view(lane_bars, np.uint32).reshape((-1, LANES))
    tally = zeros(1, np.float32), zeros(lane_bits.shape, np.uint32)
    for start in range(0, len(rows), height):
        own, bars = rows[start : start + height], full(height, least, np.float32)
        strip, bits, reach = _as_strip(cells, scales, own), view(bars, np.uint32), 0
        for tile in range(len(lane_bits)):
            last = others[min((tile + 1) * LANES, len(others)) - 1]
            while reach < len(own) and (first_row != other_first_row or own[reach] < last):
                reach += 1
            for index in range(_scan(strip, reach, bits, tiles, tile, lane_bits, found, tally)):
                place, lane, cosine = found[0][index, 0], found[0][index, 1], found[1][index]
                row, other = own[place], others[lane]
                if first_row != other_first_row or row < other:
                    bars[place] = _offer(nearest, row, cosine, other_first_row + other, least)
                    lane_bars[lane] = _offer(theirs, other, cosine, first_row + row, least)


@kernel
def rows_along(
    side: Side, directions: Array, direction_scales: Array, least: Array, counted: float
) -> tuple[Array, Array, Array]:
    """Each row and direction (matches × 2) whose cosine exceeds ``least[direction]`` in size, and it.

    Then, for each direction, how many rows exceed ``counted``.
    """
    cells, scales, first_row = side
    tiles, height = _as_tiles(directions, direction_scales, np.arange(len(directions))), _strip_height(cells)
    lane_bars, no_bars = full(len(tiles[1]) * LANES, 2, np.float32), full(height, 2**32 - 1, np.uint32)
    for direction in range(len(least)):
        lane_bars[direction] = least[direction]
    lane_bits, found = view(lane_bars, np.uint32).reshape((-1, LANES)), _room(height * LANES)
    (pairs, cosines, _), n_pairs = _room(height * LANES), 0
    tally = full(1, counted, np.float32), zeros(lane_bits.shape, np.uint32)
    for start in range(0, len(cells), height):
        rows = np.arange(start, min(start + height, len(cells)))
        strip = _as_strip(cells, scales, rows)
        for tile in range(len(lane_bits)):
            n_found = _scan(strip, len(rows), no_bars, tiles, tile, lane_bits, found, tally)
            if n_pairs + n_found > len(pairs):
                old, old_cosines, (pairs, cosines, _) = pairs, cosines, _room(2 * len(pairs))
                for index in range(n_pairs):
                    pairs[index, 0], pairs[index, 1] = old[index, 0], old[index, 1]
                    cosines[index] = old_cosines[index]
            for index in range(n_found):
                pairs[n_pairs, 0], pairs[n_pairs, 1] = (
                    first_row + start + found[0][index, 0],
                    found[0][index, 1],
                )
                cosines[n_pairs], n_pairs = found[1][index], n_pairs + 1
    return pairs[:n_pairs], cosines[:n_pairs], tally[1].reshape(-1)[: len(least)]


@kernel
def nearest_to_sparse(
    side: Side, directions: Array, direction_scales: Array, n_cells: int, nearest: Array
) -> None:
    """Offer every row to each direction's list of neighbours in ``nearest``.

    A direction has at most ``n_cells`` that are not zero, an even number. Only their words are multiplied.
    """
    cells, scales, first_row = side
    lines, lane_scales = _as_tiles(cells, scales, np.arange(len(cells)))
    words, starts, own_scales = _as_strip(directions, direction_scales, np.arange(len(directions)))
    places, weights = (
        zeros((len(directions), n_cells), np.int64),
        zeros((len(directions), n_cells), np.uint32),
    )
    for index in range(len(directions)):
        n_used = 0
        for place in range(words.shape[1]):
            if words[index, place]:
                places[index, n_used], weights[index, n_used], n_used = place, words[index, place], n_used + 1
    bars, sums = zeros(len(directions), np.float32), zeros((1, LANES), np.uint32)
    bits, products, sizes = view(bars, np.uint32), view(sums, np.int32), view(lane_scales, np.float32)
    for tile in range(len(lane_scales)):
        first, lane_scale = tile * words.shape[1], load(lane_scales, tile)
        for index in range(np.uint64(len(directions))):
            total = spread(starts[index])
            for pair in range(n_cells // 2):
                one, two = (index, np.uint64(2 * pair)), (index, np.uint64(2 * pair + 1))
                line, next_line = load(lines, first + places[one]), load(lines, first + places[two])
                total = add_products(total, line, spread(weights[one]), next_line, spread(weights[two]))
            lanes = lanes_less(spread(bits[index]), float_sizes(total, lane_scale, own_scales[index]))
            store(sums, 0, total)
            while lanes:
                lane, lanes = trailing_zeros(lanes), lanes & (lanes - np.uint64(1))
                cosine = np.float32(products[0, lane]) * sizes[tile, lane] * own_scales[index]
                bars[index] = _offer(
                    nearest, np.int64(index), cosine, first_row + tile * LANES + np.int64(lane), 0.0
                )
