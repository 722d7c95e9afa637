import numpy as np
import pytest

from dbicl.methods.unibic.granulation import granulate, granulated_ranks, separate
from tests.naive.lcs import random_rows


def separate_one(row, q):
    cells = np.sort(row[~np.isnan(row)])
    tail, median = min(max(1, round(q * len(cells))), (len(cells) - 1) // 2), np.median(cells)
    reach = min(median - cells[tail], cells[-1 - tail] - median)
    return [1 if value - median > reach else -1 if median - value > reach else 0 for value in row]


@pytest.mark.parametrize("q", [0.01, 0.15, 0.4])
@pytest.mark.parametrize(("levels", "dropped"), [(None, 0), (8, 0), (None, 0.3)])
def test_separation_follows_the_paper(q, levels, dropped):
    values = random_rows(np.random.default_rng(0), 30, 41, levels, dropped)
    assert separate(values, q).tolist() == [separate_one(row, q) for row in values]


def test_each_side_is_cut_into_equal_ranks():
    values = np.arange(20.0)[None]
    granules = granulate(values, separate(values, 0.3), 3)[0]
    assert np.nan_to_num(granules).tolist() == [-3, -3, -2, -2, -1, -1, *[0] * 8, 1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize(("q", "r"), [(0.5, 1), (0.5, 4), (0.2, 2), (0.2, 10**30)])
def test_granulation_never_turns_an_order_or_splits_a_tie(q, r):
    values = random_rows(np.random.default_rng(1), 20, 30, levels=12, dropped=0.1)
    for row, codes in zip(values, granulated_ranks(values, 0, q, r).codes, strict=True):
        kept = codes != 65535
        assert not (kept & np.isnan(row)).any()
        assert (codes[kept, None] <= codes[kept])[row[kept, None] <= row[kept]].all()
        assert 2 <= len(set(codes[kept])) <= 2 * r


def test_flat_empty_and_infinite_rows():
    values = np.array([[0.0] * 7, [np.nan] * 7, [-np.inf, 1, 2, 3, 4, 5, np.inf]])
    assert separate(values, 0.15).tolist() == [[0] * 7, [0] * 7, [-1, 0, 0, 0, 0, 0, 1]]
