"""Nearest rows by rank correlation, which is a matrix product."""

import numpy as np

from dbicl.kernels.jit import helper, kernel
from dbicl.model.arrays import Array

OPPOSITE = 0.85
"""A row that runs the other way is a little less near than one as closely correlated."""
_SCAN = 32


@helper
def _nearness(correlation: np.float32) -> np.float32:
    return correlation if correlation > 0 else np.float32(-OPPOSITE) * correlation


@kernel
def centre_ranks(codes: Array, reach: int) -> tuple[Array, Array]:
    """Ranks as whole numbers within about ±``reach`` that sum to nearly 0, and one over each row's length.

    A missing cell becomes 0. Whole numbers make float32 products exact in whatever order they are summed.
    """
    n_rows, n_cols = codes.shape
    centred, scales = np.empty((n_rows, n_cols), np.float32), np.empty(n_rows, np.float32)
    for row in range(n_rows):
        cells, out = codes[row], centred[row]
        total, n_present = 0, 0
        for column in range(n_cols):
            total += cells[column] if cells[column] < n_cols else 0
            n_present += cells[column] < n_cols
        middle, step = np.float32(total / max(n_present, 1)), np.float32(2 * reach / max(n_present, 1))
        squares = np.int64(0)
        for column in range(n_cols):
            value = (
                np.int32(np.rint((np.float32(cells[column]) - middle) * step))
                if cells[column] < n_cols
                else 0
            )
            out[column] = value
            squares += value * value
        scales[row] = squares**-0.5 if squares else 0.0
    return centred, scales


@kernel
def keep_nearest(products: Array, scales: Array, first_row: int, nearest: Array, rows: Array) -> None:
    """Merge ``products[anchor, row] * scales[row]`` into each anchor's lists, the nearest first."""
    last = nearest.shape[1] - 1
    for anchor in range(len(products)):
        line, best, best_rows = products[anchor], nearest[anchor], rows[anchor]
        for start in range(0, len(line), _SCAN):
            some, their_scales, bar = (
                line[start : start + _SCAN],
                scales[start : start + _SCAN],
                _nearness(best[last]),
            )
            # Few rows enter the list, so a stretch is first checked as a whole, in vector registers.
            any_enter = False
            for row in range(len(some)):
                any_enter |= bool(_nearness(some[row] * their_scales[row]) > bar)
            for row in range(len(some) if any_enter else 0):
                value, place = some[row] * their_scales[row], last
                if _nearness(value) > _nearness(best[last]):
                    while place and _nearness(value) > _nearness(best[place - 1]):
                        best[place], best_rows[place] = best[place - 1], best_rows[place - 1]
                        place -= 1
                    best[place], best_rows[place] = value, first_row + start + row
