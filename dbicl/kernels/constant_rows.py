"""Rows that are constant over a set of columns."""

import numpy as np

from dbicl.kernels.arrays import zeros
from dbicl.kernels.jit import kernel
from dbicl.model.arrays import Array


@kernel
def match_constant_rows(
    codes: Array, rows: Array, indptr: Array, cols: Array, share: float
) -> tuple[Array, Array]:
    """For each set of columns, which ``rows`` have one value in ``share`` of its cells, and in three.

    Also sets × (equal to that value, present) × columns, summed over those rows. ``share`` is over a half.
    """
    n_sets, n_cols = len(indptr) - 1, codes.shape[1]
    matches, tally = zeros((n_sets, len(rows)), np.bool_), zeros((n_sets, 2, n_cols), np.int32)
    for place in range(len(rows)):
        cells = codes[rows[place]]
        for index in range(n_sets):
            columns = cols[indptr[index] : indptr[index + 1]]
            # Boyer and Moore's vote finds the majority, if there is one.
            leader, lead, n_present = np.int64(0), 0, 0
            for column in columns:
                code = np.int64(cells[column])
                if code < n_cols:
                    leader = leader if lead else code
                    lead += 1 if code == leader else -1
                    n_present += 1
            n_equal = 0
            for column in columns:
                n_equal += cells[column] == leader
            if n_equal >= max(3, share * n_present):
                matches[index, place] = True
                for column in range(n_cols):
                    tally[index, 0, column] += cells[column] == leader
                    tally[index, 1, column] += cells[column] < n_cols
    return matches, tally
