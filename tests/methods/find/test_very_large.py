"""What changes in a very wide or a very tall matrix, with the limits lowered."""

from unittest.mock import patch

import numpy as np
import pytest

import dbicl
from benchmarks.faults import contents
from dbicl.engine.partitions import borders
from dbicl.engine.runner import Engine
from dbicl.methods.find import programmes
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


def test_growing_waves_of_seeds_take_fewer_passes_and_lose_no_programme(monkeypatch):
    matrix, truth = dbicl.simulate((1500, 80), background="realistic", programmes=8, seed=0)
    monkeypatch.setattr(programmes, "WAVE", 2)
    n_waves = []
    for n_even in (10**6, 2):
        monkeypatch.setattr(programmes, "EVEN_WAVES", n_even)
        with patch.object(programmes, "take_new", wraps=programmes.take_new) as waves:
            assert dbicl.scores.recovery(dbicl.find(matrix), truth, over="rows") > 0.85
        n_waves.append(waves.call_count)
    assert n_waves[1] < n_waves[0]
