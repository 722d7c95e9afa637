import itertools

import numpy as np

import dbicl
from dbicl.refine.outliers import count_outliers


def test_outliers_are_the_fewest_cells_to_leave_out():
    cells = np.random.default_rng(0).integers(0, 9, (40, 7))
    longest = [
        max(
            size
            for size in range(1, 8)
            for kept in itertools.combinations(row, size)
            if (np.diff(kept) > 0).all()
        )
        for row in cells
    ]
    assert (7 - count_outliers(cells)).tolist() == longest


def test_a_row_with_two_wild_cells_stays_a_member():
    matrix, (truth,) = dbicl.simulate((1000, 60), blocks=[(100, 12)])
    values = matrix.values
    values[truth.rows[:20], np.resize(truth.cols[:-1], 20)] = 9
    values[np.ix_(truth.rows[20:23], truth.cols[[1, -2]])] = 9, -9
    (found,) = dbicl.find(values)
    assert set(truth.rows) <= set(found.rows)
    assert len(found.rows) <= 102


def test_rows_with_a_few_near_swaps_stay_members_of_a_tall_bicluster():
    matrix, truth = dbicl.simulate((60_000, 30), blocks=[(2000, 12)], noise=0.05)
    assert dbicl.scores.ce(dbicl.find(matrix), truth) > 0.99
