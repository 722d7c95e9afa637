"""Where each column falls within an order, over the rows of a bicluster."""

import numpy as np

from dbicl.kernels.jit import kernel
from dbicl.model.arrays import Array


@kernel
def position_moments(codes: Array, falling: Array, indptr: Array, members: Array, chosen: Array) -> Array:
    """Biclusters × (count, sum, sum of squares) × columns, of each column's position among the chosen ones.

    Bicluster ``i`` has the rows ``members[indptr[i]:indptr[i + 1]]`` and the columns where ``chosen[i]``.
    A position is the share of those columns that a row has below the cell, with ties as halves, less one
    half. It is negated in ``falling`` rows. Missing cells, and rows with all those columns tied, add nothing.
    """
    n_cols = codes.shape[1]
    moments = np.zeros((len(chosen), 3, n_cols))
    sizes, position = np.zeros(n_cols + 1, np.int32), np.zeros(n_cols + 1)
    order, positions = np.empty(n_cols + 1, np.int64), np.empty(n_cols)
    for index in range(len(chosen)):
        length = 0
        for column in range(n_cols):
            order[length] = column
            length += chosen[index, column]
        counts, sums, squares = moments[index, 0], moments[index, 1], moments[index, 2]
        for member in members[indptr[index] : indptr[index + 1]]:
            cells, widest = codes[member], 0
            for column in order[:length]:
                sizes[min(np.int64(cells[column]), n_cols)] += 1
            n_present = length - sizes[n_cols]
            scale, twice_below = (-0.5 if falling[member] else 0.5) / (n_present or 1), -n_present
            for code in range(n_cols):
                position[code] = (twice_below + sizes[code]) * scale
                twice_below += 2 * sizes[code]
                widest = max(widest, sizes[code])
            sizes.fill(0)
            if widest == n_present:
                continue
            for column in range(n_cols):
                positions[column] = position[min(np.uint32(cells[column]), np.uint32(n_cols))]
            for column in range(n_cols):
                counts[column] += cells[column] < n_cols
                sums[column] += positions[column]
                squares[column] += positions[column] * positions[column]
    return moments
