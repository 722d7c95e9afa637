"""What a row's ties mean for UniBic."""

import math

import numpy as np

from dbicl.kernels.arrays import empty, full
from dbicl.kernels.jit import helper, kernel
from dbicl.model.arrays import Array

RATE_WIDTH = 12
SHORTEST_RUN = 4


@helper
def _count_runs(cells: Array, sizes: Array) -> int:
    """Set ``sizes`` to the number of cells with each code, and return their total."""
    for code in range(len(sizes)):
        sizes[code] = 0
    n_present = 0
    for code in cells:
        if code < len(sizes):
            sizes[code] += 1
            n_present += 1
    return n_present


@kernel
def tie_rates(codes: Array, tied_pairs: Array) -> Array:
    """For each row, −log of the chance that ``RATE_WIDTH`` of its cells, drawn in turn, never fall; per cell.

    It is 0 for a constant row, and infinite for a row without ties.
    """
    rates, sizes = full(len(codes), np.inf, np.float64), empty(codes.shape[1], np.int64)
    ways = empty(RATE_WIDTH + 1)
    for row in range(len(codes)):
        if not tied_pairs[row]:
            continue
        n_present = _count_runs(codes[row], sizes)
        width = min(RATE_WIDTH, n_present)
        for drawn in range(width + 1):
            ways[drawn] = drawn == 0
        for size in sizes:
            for drawn in range(width if size else 0, 0, -1):
                arrangements = 1.0
                for taken in range(1, min(int(size), drawn) + 1):
                    arrangements *= size - taken + 1
                    ways[drawn] += ways[drawn - taken] * arrangements
        every = math.lgamma(n_present + 1) - math.lgamma(n_present - width + 1)
        rates[row] = max(0.0, every - math.log(ways[width])) / width
    return rates


@kernel
def break_ties(codes: Array, largest_tie: Array, cols: Array, broken: Array, present: Array) -> None:
    """Rank the rows with many ties anew, into ``broken`` and ``present``. Ties go in the order of ``cols``.

    Many means a run of ``SHORTEST_RUN``, and half as many tied pairs as cells: fewer do little to an LCS.
    A run longer than the row's ``largest_tie`` is its zeros, and is dropped. ``broken`` arrives all missing.
    """
    n_cols = codes.shape[1]
    sizes, starts = empty(n_cols, np.int64), empty(n_cols, np.int64)
    for row in range(len(codes)):
        if largest_tie[row] >= n_cols:
            continue
        n_present = _count_runs(codes[row], sizes)
        longest, n_kept, n_pairs = sizes[largest_tie[row]], 0, 0
        for code in range(n_cols):
            starts[code] = n_kept
            if sizes[code] <= longest:
                n_kept += sizes[code]
                n_pairs += sizes[code] * (sizes[code] - 1) // 2
        if 2 * n_pairs < n_kept or not SHORTEST_RUN <= longest < n_present:
            continue
        present[row] = n_kept
        for col in cols:
            code = codes[row, col]
            if code < n_cols and sizes[code] <= longest:
                broken[row, col] = starts[code]
                starts[code] += 1
