import numpy as np
import pytest

from dbicl.kernels.neighbours import (
    NEARNESS_SHIFT,
    NEARNESS_UNIT,
    nearest_rows,
    nearest_to_sparse,
    rows_along,
)
from tests.naive.profiles import WIDTHS, cosines, nearest_sizes, random_cells

# The last is so wide that its rows go in several strips.
SHAPES = [(37, width) for width in WIDTHS] + [(1, 9), (2, 9), (3, 9), (32, 9), (33, 9), (97, 9), (70, 2049)]


def assert_nearest(keys, table, least, first_row):
    sizes, listed = (keys >> NEARNESS_SHIFT) / NEARNESS_UNIT, keys > 0
    assert sizes == pytest.approx(nearest_sizes(table, least, keys.shape[1]), abs=1e-5)
    others = (keys[listed] % 2**NEARNESS_SHIFT >> 1) - first_row
    signed = np.where(keys & 1, -sizes, sizes)[listed]
    assert signed == pytest.approx(table[np.nonzero(listed)[0], others], abs=1e-5)
    assert not (np.diff(keys, axis=1) == 0)[listed[:, 1:]].any()


@pytest.mark.parametrize("shape", SHAPES)
def test_rows_of_one_partition_get_their_nearest_however_the_work_is_shared(shape):
    cells, scales = random_cells(*shape)
    side, rows, table = (cells, scales, 100), np.arange(len(cells)), cosines(cells, cells)
    np.fill_diagonal(table, 0)
    for least, n_shares in (0.001, 1), (0.4, 3):
        keys = np.zeros((len(cells), 2), np.int64)
        for share in range(n_shares):
            nearest_rows(side, rows, side, rows[share::n_shares].copy(), least, keys, keys)
        assert_nearest(keys, table, least, 100)


@pytest.mark.parametrize("shape", SHAPES)
def test_only_the_listed_rows_of_two_partitions_meet(shape):
    (cells, scales), (others, other_scales) = random_cells(*shape), random_cells(45, shape[1], seed=1)
    rows, other_rows = np.flatnonzero(np.arange(len(cells)) % 10 != 4), np.arange(2, 45)
    table = np.zeros((len(cells), 45))
    table[np.ix_(rows, other_rows)] = cosines(cells[rows], others[other_rows])
    keys, other_keys = np.zeros((len(cells), 3), np.int64), np.zeros((45, 3), np.int64)
    nearest_rows((cells, scales, 500), rows, (others, other_scales, 0), other_rows, 0.1, keys, other_keys)
    assert_nearest(keys, table, 0.1, 0)
    assert_nearest(other_keys, table.T, 0.1, 500)


# The last finds more than the kernel first makes room for.
@pytest.mark.parametrize(("shape", "n_directions"), [*((each, 33) for each in SHAPES), ((1701, 5), 70)])
def test_rows_along_directions_are_those_that_reach_each_floor(shape, n_directions):
    cells, scales = random_cells(*shape)
    directions, direction_scales = random_cells(n_directions, shape[1], seed=1)
    least, table = np.linspace(0.01, 0.61, n_directions, dtype=np.float32), cosines(cells, directions)
    matches, found, counts = rows_along((cells, scales, 0), directions, direction_scales, least, 0.21)
    assert counts.tolist() == (np.abs(table) > 0.21).sum(axis=0).tolist()
    assert sorted(matches.tolist()) == np.argwhere(np.abs(table) > least).tolist()
    assert found == pytest.approx(table[tuple(matches.T)], abs=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
def test_sparse_directions_get_their_nearest_rows(shape):
    (cells, scales), directions = random_cells(*shape), random_cells(9, shape[1], seed=1)[0]
    sizes = np.abs(directions) + np.random.default_rng(0).random(directions.shape)
    directions[np.argsort(np.argsort(-sizes)) >= np.arange(9)[:, None] % 4 + 1] = 0
    direction_scales = (1 / np.linalg.norm(directions.astype(float), axis=1)).astype(np.float32)
    keys = np.zeros((9, 5), np.int64)
    nearest_to_sparse((cells, scales, 100), directions, direction_scales, 4, keys)
    assert_nearest(keys, cosines(directions, cells), 0, 100)


def test_rows_of_eight_bits_are_halved_and_overflow_nothing():
    cells, directions = 2 * random_cells(40, 256)[0], random_cells(33, 256, seed=1)[0]
    cells[0], cells[1], directions[0] = 126, -125, 63
    cells[2:, ::2] -= np.sign(cells[2:, ::2])
    scales, own = (
        (1 / np.linalg.norm(each.astype(float), axis=1)).astype("f4") for each in (cells, directions)
    )
    matches, found, _ = rows_along((cells, scales, 0), directions, own, np.full(33, 0.1, np.float32), 1.0)
    assert {(0, 0), (1, 0)} <= set(map(tuple, matches.tolist()))
    assert found == pytest.approx(cosines(cells, directions)[tuple(matches.T)], abs=0.01)
