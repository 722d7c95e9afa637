"""Lays a stretch of rows out by column, so that one vector holds many rows."""

from typing import Any

from dbicl.kernels.jit import helper
from dbicl.model.arrays import Array

_ROWS_AT_ONCE = 64


@helper
def missing_code(codes: Array) -> Any:
    """In the codes' own type. ``np.iinfo`` would make every start-up import scipy.linalg."""
    return codes.dtype.type(~codes.dtype.type(0))


@helper
def transpose_into(codes: Array, columns: Array, tile: Array) -> None:
    """``tile[place, row]`` becomes ``codes[row, columns[place]]``, in strips that stay in cache."""
    for start in range(0, len(codes), _ROWS_AT_ONCE):
        strip = codes[start : start + _ROWS_AT_ONCE]
        for place in range(len(columns)):
            column, line = columns[place], tile[place, start:]
            for row in range(len(strip)):
                line[row] = strip[row, column]
