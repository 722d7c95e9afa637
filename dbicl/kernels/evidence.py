"""Exact statistics of chosen rows along an order, for the significance test."""

import math

import numpy as np

from dbicl.kernels.jit import helper, kernel
from dbicl.kernels.ranking import BAND_OF_PLACE, PLACES
from dbicl.model.arrays import Array


@helper
def _add(tree: Array, code: np.int64, amount: int) -> None:
    place = code + 1
    while place < len(tree):
        tree[place] += amount
        place += place & -place


@helper
def _count_below(tree: Array, code: np.int64) -> int:
    count = 0
    while code > 0:
        count += tree[code]
        code &= code - 1
    return count


@kernel
def weigh_rows(codes: Array, rows: Array, signs: Array, cols: Array, steps: Array, log_mean: Array) -> Array:
    """Rows × (concordant pairs, discordant pairs, then one null term for each column of ``log_mean``).

    ``cols[steps[i]:steps[i + 1]]`` share a step of the pattern, and are not compared with each other.
    The null term is ``log_mean`` at the count of present cells, less its values at the size of each group of
    ties and of each step.
    """
    n_cols, n_terms = codes.shape[1], log_mean.shape[1]
    result = np.zeros((len(rows), 2 + n_terms))
    tree, tied = np.zeros(n_cols + 1, np.int32), np.zeros(n_cols, np.int32)
    for index in range(len(rows)):
        cells, out = codes[rows[index]], result[index]
        seen, rising, falling = 0, 0, 0
        for step in range(len(steps) - 1):
            before = seen
            for place in range(steps[step], steps[step + 1]):
                code = np.int64(cells[cols[place]])
                if code < n_cols:
                    below = _count_below(tree, code)
                    rising += below
                    falling += before - below - tied[code]
            for place in range(steps[step], steps[step + 1]):
                code = np.int64(cells[cols[place]])
                if code < n_cols:
                    _add(tree, code, 1)
                    tied[code] += 1
                    seen += 1
            if seen - before > 1:
                for term in range(n_terms):
                    out[2 + term] -= log_mean[seen - before, term]
        for column in cols:
            code = np.int64(cells[column])
            if code < n_cols and tied[code]:
                if tied[code] > 1:
                    for term in range(n_terms):
                        out[2 + term] -= log_mean[tied[code], term]
                _add(tree, code, -tied[code])
                tied[code] = 0
        for term in range(n_terms):
            out[2 + term] += log_mean[seen, term]
        out[0], out[1] = (rising, falling) if signs[index] > 0 else (falling, rising)
    return result


@kernel
def column_bias(
    codes: Array, present: Array, modality: Array, rows: Array, cols: Array, bias: Array
) -> Array:
    """For each row, the sum over ``cols`` of ``bias[modality, column, band of the cell's rank]``."""
    total = np.zeros(len(rows))
    for index in range(len(rows)):
        row = rows[index]
        scale = PLACES / max(present[row], 1)
        for column in cols:
            code = codes[row, column]
            if code < present[row]:
                total[index] += bias[modality[row], column, BAND_OF_PLACE[int((code + 0.5) * scale)]]
    return total


@kernel
def tie_surprise(codes: Array, plateau: Array, rows: Array, cols: Array) -> Array:
    """For each row, −log of the chance that as many cells as it has in ``cols`` are all tied.

    The chance comes from the row's own groups of ties. A row that is not tied on ``cols`` gets 0, and so does
    one that is zero there: its ``plateau``, the largest tie other than zeros, is then a smaller group.
    """
    n_cols = codes.shape[1]
    surprise = np.zeros(len(rows))
    sizes = np.zeros(n_cols, np.int64)
    for index in range(len(rows)):
        cells = codes[rows[index]]
        width, lowest, highest = 0, n_cols, -1
        for column in cols:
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
        # Counted in units of the row's own group, so that long plateaus neither overflow nor vanish.
        own = math.lgamma(sizes[lowest] + 1) - math.lgamma(sizes[lowest] - width + 1)
        ways = 0.0
        for size in sizes:
            if size >= width:
                ways += math.exp(math.lgamma(size + 1) - math.lgamma(size - width + 1) - own)
        zeros = plateau[rows[index]] >= n_cols or sizes[plateau[rows[index]]] < sizes[lowest]
        sizes.fill(0)
        every = math.lgamma(n_present + 1) - math.lgamma(n_present - width + 1)
        surprise[index] = 0.0 if zeros else max(0.0, every - own - math.log(ways))
    return surprise
