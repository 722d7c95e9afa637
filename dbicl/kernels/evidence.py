"""Exact statistics of chosen rows along an order, for the significance test."""

import math
from typing import TypeAlias

import numpy as np

from dbicl.kernels.arrays import empty, fill, zeros
from dbicl.kernels.jit import helper, kernel
from dbicl.kernels.lanes import LANES, if_less, load, spread, store
from dbicl.kernels.ranking import BAND_OF_PLACE, PLACES
from dbicl.model.arrays import Array

Patterns: TypeAlias = tuple[Array, Array]
"""Lists of columns, as a ragged array."""

_SHIFT = 5
"""Codes are counted in blocks of ``LANES``, which is two to this power."""


@helper
def _add_after(table: Array, line: int, lane: int, lanes: Array) -> None:
    store(table, line, load(table, line) + if_less(spread(lane), lanes, spread(1), spread(0)))


@helper
def _add_terms(result: Array, index: int, log_mean: Array, size: int, sign: float) -> None:
    for term in range(log_mean.shape[1] if size > 1 else 0):
        result[index, 2 + term] += sign * log_mean[size, term]


@kernel
def weigh_rows(
    codes: Array,
    rows: Array,
    signs: Array,
    owners: Array,
    patterns: Patterns,
    ends_step: Array,
    log_mean: Array,
) -> Array:
    """Rows × (concordant pairs, discordant pairs, then one null term for each column of ``log_mean``).

    Row ``i`` goes along pattern ``owners[i]``. Columns are not compared within a step, whose last is
    marked in ``ends_step``.
    The null term is ``log_mean`` at the count of present cells, less its values at the size of each group of
    ties and of each step, plus those at the size of each step's part of each group of ties.
    """
    (indptr, cols), n_cols, n_terms = patterns, codes.shape[1], log_mean.shape[1]
    result, firsts, n_levels = zeros((len(rows), 2 + n_terms)), zeros(8, np.uint64), 0
    # The cells seen below a code are those lower in its block, in lower blocks of its block of blocks, and so
    # on. Each level has a line of ``below`` for each of its blocks, from ``firsts[level]``.
    while n_cols >> _SHIFT * n_levels:
        firsts[n_levels + 1] = firsts[n_levels] + np.uint64((n_cols >> _SHIFT * (n_levels + 1)) + 1)
        n_levels += 1
    below = zeros((np.int64(firsts[n_levels]), LANES), np.uint32)
    tied, tied_in_step, line = zeros(n_cols, np.int64), zeros(n_cols, np.int64), empty(n_cols, np.uint64)
    lanes = load(np.arange(LANES).astype(np.uint32).reshape((1, LANES)), 0)
    shift, low_bits = np.uint64(_SHIFT), np.uint64(LANES - 1)
    for index in range(len(rows)):
        row, before, seen, rising, falling = np.uint64(rows[index]), 0, 0, 0, 0
        for at in range(np.uint64(indptr[owners[index]]), np.uint64(indptr[owners[index] + 1])):
            code = line[np.uint64(seen)] = np.uint64(codes[row, np.uint64(cols[at])])
            if code < np.uint64(n_cols):
                n_below, block = 0, code
                for level in range(n_levels):
                    n_below += int(below[firsts[level] + (block >> shift), block & low_bits])
                    block >>= shift
                seen, rising, falling = seen + 1, rising + n_below, falling + before - n_below - tied[code]
            if not ends_step[at]:
                continue
            for place in range(before, seen):
                block = line[place]
                tied[block] += 1
                for level in range(n_levels):
                    _add_after(below, firsts[level] + (block >> shift), block & low_bits, lanes)
                    block >>= shift
            if seen - before > 1:
                _add_terms(result, index, log_mean, seen - before, -1.0)
                for place in range(before, seen):
                    tied_in_step[line[place]] += 1
                for place in range(before, seen):
                    _add_terms(result, index, log_mean, tied_in_step[line[place]], 1.0)
                    tied_in_step[line[place]] = 0
            before = seen
        for place in range(seen):
            _add_terms(result, index, log_mean, tied[line[place]], -1.0)
            tied[line[place]] = 0
        fill(below, 0)
        _add_terms(result, index, log_mean, seen, 1.0)
        result[index, 0], result[index, 1] = (rising, falling) if signs[index] > 0 else (falling, rising)
    return result


@kernel
def column_bias(
    codes: Array,
    present: Array,
    modality: Array,
    rows: Array,
    owners: Array,
    patterns: Patterns,
    telling: Array,
    bias: Array,
) -> Array:
    """Each row's sum of ``bias[modality, column, band of rank]`` over its pattern's ``telling`` columns."""
    (indptr, cols), totals = patterns, zeros(len(rows))
    for index in range(len(rows)):
        cells, n_present, own = codes[rows[index]], present[rows[index]], bias[modality[rows[index]]]
        scale, total = PLACES / max(n_present, 1), 0.0
        for at in range(indptr[owners[index]], indptr[owners[index] + 1]):
            code = cells[cols[at]]
            if telling[at] and code < n_present:
                total += own[cols[at], BAND_OF_PLACE[int((code + 0.5) * scale)]]
        totals[index] = total
    return totals


@kernel
def tie_surprise(codes: Array, largest_tie: Array, rows: Array, owners: Array, patterns: Patterns) -> Array:
    """For each row, −log of the chance that as many cells as it has in its pattern are all tied.

    The chance comes from the row's own groups of ties. A row that is not tied there gets 0, and so does
    one that is zero there: its ``largest_tie``, which leaves out zeros, is then a smaller group.
    """
    n_cols = codes.shape[1]
    surprise = zeros(len(rows))
    sizes = zeros(n_cols, np.int64)
    for index in range(len(rows)):
        cells = codes[rows[index]]
        width, lowest, highest = 0, n_cols, -1
        for column in patterns[1][patterns[0][owners[index]] : patterns[0][owners[index] + 1]]:
            code = cells[column]
            if code < n_cols:
                width, lowest, highest = width + 1, min(lowest, code), max(highest, code)
        if lowest != highest:
            continue
        n_present = 0
        for code in cells:
            if code < n_cols:
                sizes[code] += 1
                n_present += 1
        # Counted in units of the row's own group, so that long ties neither overflow nor vanish.
        own = math.lgamma(sizes[lowest] + 1) - math.lgamma(sizes[lowest] - width + 1)
        ways = 0.0
        for size in sizes:
            if size >= width:
                ways += math.exp(math.lgamma(size + 1) - math.lgamma(size - width + 1) - own)
        are_zeros = largest_tie[rows[index]] >= n_cols or sizes[largest_tie[rows[index]]] < sizes[lowest]
        fill(sizes, 0)
        every = math.lgamma(n_present + 1) - math.lgamma(n_present - width + 1)
        surprise[index] = 0.0 if are_zeros else max(0.0, every - own - math.log(ways))
    return surprise
