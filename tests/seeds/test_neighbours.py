import numpy as np
import pytest

from dbicl.seeds.coverage import N_NEIGHBOURS, plan_coverage
from dbicl.seeds.neighbours import find_neighbours
from tests.naive.profiles import cosines, nearest_sizes
from tests.prepared import background_of, prepared_from


def neighbours_of(partition_rows, n_threads, covered_rows=None):
    values = np.random.default_rng(0).normal(size=(1100, 41))
    values[5], values[6], values[1099] = 2, np.nan, -values[0]
    prepared = prepared_from(values, partition_rows, n_threads)
    white = background_of(prepared).white
    coverage = plan_coverage(values.shape, prepared.ranks.borders, covered_rows)
    return find_neighbours(white, coverage, 0), np.vstack(white.profiles.gather(lambda part: part.cells))


@pytest.mark.parametrize(("partition_rows", "n_threads"), [(None, 1), (None, 3), (1099, 2), (97, 1)])
def test_the_deepest_search_gives_each_row_its_nearest_of_all(partition_rows, n_threads):
    near, cells = neighbours_of(partition_rows, n_threads)
    varied, table = cells.any(axis=1), np.zeros((1100, 1100))
    table[np.ix_(varied, varied)] = cosines(cells[varied], cells[varied])
    np.fill_diagonal(table, 0)
    listed = near.cosines != 0
    assert near.cosines[listed] == pytest.approx(np.take_along_axis(table, near.rows, 1)[listed], abs=1e-5)
    assert np.abs(near.cosines) == pytest.approx(nearest_sizes(table, 0, N_NEIGHBOURS) * listed, abs=1e-5)
    assert listed[varied].mean() > 0.9
    assert not listed[[5, 6]].any()
    assert (near.rows[0, 0], near.cosines[0, 0]) == (1099, pytest.approx(-1, abs=1e-3))


@pytest.mark.parametrize("partition_rows", [None, 300])
def test_threads_change_no_neighbour_of_a_shallow_search(partition_rows):
    (one, _), (many, _) = (neighbours_of(partition_rows, n_threads, 25) for n_threads in (1, 5))
    assert all(map(np.array_equal, one, many))
