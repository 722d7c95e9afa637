"""Rows as directions in the space of samples."""

import numpy as np

from dbicl.kernels.arrays import empty, view, zeros
from dbicl.kernels.jit import kernel
from dbicl.model.arrays import Array

LARGEST_CELL = 126
LARGEST_FACTOR = 63
"""Products are fastest on cells of seven bits. Whitening would magnify such rounding, so it comes after."""
_FLAT = 1e-12
"""An SD below this share of a row's mean is rounding."""


@kernel
def standardise_rows(values: Array) -> tuple[Array, Array]:
    """Rows of mean 0 and SD 1, and the SDs that they had. Flat rows, and cells not finite, are NaN."""
    n_rows, n_cols = values.shape
    standard, deviations = empty((n_rows, n_cols), np.float32), zeros(n_rows, np.float32)
    for row in range(n_rows):
        count, total, squares = 0, 0.0, 0.0
        for column in range(n_cols):
            if abs(values[row, column]) < np.inf:
                count, total = count + 1, total + values[row, column]
        mean = total / (count or 1)
        for column in range(n_cols):
            if abs(values[row, column]) < np.inf:
                squares += (values[row, column] - mean) ** 2
        deviation, scale = np.sqrt(squares / (count or 1)), np.nan
        if deviation > _FLAT * abs(mean):
            deviations[row], scale = deviation, 1 / deviation
        for column in range(n_cols):
            value = values[row, column]
            standard[row, column] = (value - mean) * scale if abs(value) < np.inf else np.nan
    return standard, deviations


@kernel
def quantise_rows(values: Array, limit: int, cells: Array, scales: Array) -> None:
    """Stretch each row to reach ``limit``, with 0 for NaN. Times its scale, a row has length 1."""
    n_rows, n_cols = values.shape
    # The bits of a float's size are in the order of the sizes, and integers' maximum is vectorised.
    bits, largest = view(values, np.int32), zeros(1, np.float32)
    for row in range(n_rows):
        most = np.int32(0)
        for column in range(n_cols):
            size = np.int32(bits[row, column] & np.int32(2**31 - 1))
            most = max(most, size if values[row, column] == values[row, column] else np.int32(0))
        view(largest, np.int32)[0] = most
        step, squares = np.float32(limit) / (largest[0] or np.float32(1)), np.int64(0)
        for column in range(n_cols):
            value = values[row, column] * step
            cell = np.int32(np.rint(value if value == value else np.float32(0)))
            cells[row, column] = cell
            squares += cell * cell
        scales[row] = squares**-0.5 if squares else 0.0


@kernel
def sum_rows(cells: Array, owners: Array, rows: Array, weights: Array, sums: Array) -> None:
    """Add ``cells[rows[i]]`` times ``weights[i]`` to ``sums[owners[i]]``."""
    for index in range(len(rows)):
        source, target, weight = cells[rows[index]], sums[owners[index]], weights[index]
        for column in range(len(source)):
            target[column] += weight * np.float32(source[column])


@kernel
def fold_columns(cells: Array, places: Array, signs: Array, folded: Array) -> None:
    """Add each column, times its sign, to the column of ``folded`` that ``places`` names."""
    for row in range(len(cells)):
        for column in range(len(places)):
            folded[row, np.uint64(places[column])] += signs[column] * np.float32(cells[row, column])
