"""A very wide matrix is searched for orders on some of its columns."""

import numpy as np
import pytest

import dbicl
from benchmarks.faults import contents
from dbicl.engine.partitions import borders
from dbicl.engine.runner import Engine
from dbicl.prepare.recipe import Runs
from dbicl.prepare.sampling import draw_rows


@pytest.fixture(autouse=True)
def _narrow_limits(monkeypatch):
    monkeypatch.setattr("dbicl.methods.find.orders.VERY_WIDE", 500)
    monkeypatch.setattr("dbicl.methods.find.orders.SEARCHED_COLS", 200)


def test_orders_get_all_their_columns_and_programmes_stay_programmes():
    matrix, truth = dbicl.simulate(
        (600, 1200), blocks=[(40, 300)] * 2, reversed_rows=0.2, missing=0.02, programmes=2, seed=1
    )
    found = dbicl.find(matrix, partition_rows=50, min_cols=250, client=dbicl.Threads(1))
    orders = [each for each in found if len(each.cols) < 1200]
    assert len(orders) == 2
    assert dbicl.scores.recovery(found, truth) > 0.95
    again = dbicl.find(matrix.chunk(feature=70), partition_rows=50, min_cols=250, client=dbicl.Threads(3))
    assert contents(again) == contents(found)


def test_rows_that_are_read_again_are_the_ones_drawn():
    values = np.random.default_rng(0).normal(size=(2100, 600))
    matrix, runs = dbicl.open_matrix(values).chunk(feature=300), Runs.of(np.zeros(2100, int))
    with Engine(dbicl.Threads(1)) as engine:
        drawn = draw_rows(matrix, borders(2100, 600, 1), engine, runs)
    assert len(drawn.positions) == 2048
    np.testing.assert_array_equal(drawn.values, values[drawn.positions])
