"""Groups of biclusters that overlap, found through their columns and not by comparing all pairs."""

from dbicl.kernels.jit import kernel
from dbicl.model.arrays import Array


@kernel
def follow_leaders(
    rows: tuple[Array, Array],
    cols: tuple[Array, Array],
    holders: tuple[Array, Array],
    overlap: float,
    row_marks: Array,
    shared_cols: Array,
    leaders: Array,
) -> None:
    """Each bicluster that follows none leads the later ones that share ``overlap`` of the smaller's cells.

    The first three are ragged arrays; ``holders`` lists the biclusters that hold each column. ``leaders``
    starts as -1, and the two scratch arrays as 0.
    """
    (row_starts, row_values), (col_starts, col_values), (holder_starts, holder_values) = rows, cols, holders
    for leader in range(len(leaders)):
        if leaders[leader] >= 0:
            continue
        leaders[leader] = leader
        height, width = (
            row_starts[leader + 1] - row_starts[leader],
            col_starts[leader + 1] - col_starts[leader],
        )
        for row in row_values[row_starts[leader] : row_starts[leader + 1]]:
            row_marks[row] = leader + 1
        own_cols = col_values[col_starts[leader] : col_starts[leader + 1]]
        for col in own_cols:
            for other in holder_values[holder_starts[col] : holder_starts[col + 1]]:
                shared_cols[other] += 1
        for col in own_cols:
            for other in holder_values[holder_starts[col] : holder_starts[col + 1]]:
                n_cols, shared_cols[other] = shared_cols[other], 0
                its_height = row_starts[other + 1] - row_starts[other]
                smaller = min(height * width, its_height * (col_starts[other + 1] - col_starts[other]))
                needed = overlap * smaller - 1e-9
                if leaders[other] >= 0 or n_cols * min(height, its_height) < needed:
                    continue
                n_rows = 0
                for row in row_values[row_starts[other] : row_starts[other + 1]]:
                    n_rows += row_marks[row] == leader + 1
                if n_rows * n_cols >= needed:
                    leaders[other] = leader
