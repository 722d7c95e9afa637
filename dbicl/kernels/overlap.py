"""How much biclusters share. Rows and columns arrive as ragged arrays."""

import numpy as np

from dbicl.kernels.arrays import full, zeros
from dbicl.kernels.jit import helper, kernel
from dbicl.model.arrays import Array


@helper
def _count_marked(members: Array, marks: Array, mark: int) -> int:
    count = 0
    for member in members:
        count += marks[member] == mark
    return count


@kernel
def absorb_into_survivors(
    row_indptr: Array,
    rows: Array,
    col_indptr: Array,
    cols: Array,
    n_rows: int,
    n_cols: int,
    radius: Array,
    budget: float,
) -> Array:
    """Which biclusters survive when each in turn absorbs the later ones near it. Updates ``radius``.

    One is absorbed if its Jaccard distance over cells, plus its own radius, is within ``budget``.
    """
    survives = full(len(radius), True, np.bool_)
    row_marks, col_marks = zeros(n_rows, np.int32), zeros(n_cols, np.int32)
    for first in range(len(radius)):
        if not survives[first]:
            continue
        for row in rows[row_indptr[first] : row_indptr[first + 1]]:
            row_marks[row] = first + 1
        for column in cols[col_indptr[first] : col_indptr[first + 1]]:
            col_marks[column] = first + 1
        height = row_indptr[first + 1] - row_indptr[first]
        cells = height * (col_indptr[first + 1] - col_indptr[first])
        for other in range(first + 1, len(radius)):
            if not survives[other]:
                continue
            its_rows = rows[row_indptr[other] : row_indptr[other + 1]]
            its_cols = cols[col_indptr[other] : col_indptr[other + 1]]
            both = cells + len(its_rows) * len(its_cols)
            shared_cols = _count_marked(its_cols, col_marks, first + 1)
            # Most pairs are too far apart even if every row were shared.
            shared = shared_cols * min(height, len(its_rows))
            if 1 - shared / (both - shared) + radius[other] > budget:
                continue
            shared = shared_cols * _count_marked(its_rows, row_marks, first + 1)
            reach = 1 - shared / (both - shared) + radius[other]
            if reach <= budget:
                survives[other] = False
                radius[first] = max(radius[first], reach)
    return survives
