import math

import numpy as np
import pytest

from dbicl.select.significance import assess, search_cost
from tests.naive.orders import pairs_along
from tests.prepared import candidate, prepared_from, values_of


def gaussian(shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def test_an_exact_row_has_the_log_factorial_as_evidence():
    values = gaussian((500, 30))
    values[:10, :7] = np.sort(values[:10, :7])
    prepared = prepared_from(values)
    (found,) = assess([candidate(range(10), range(7))], prepared)
    assert found.evidence == pytest.approx(math.log(5040), abs=0.1)
    assert found.log10_p == pytest.approx(
        (search_cost(found, prepared) - found.evidence.sum()) / math.log(10)
    )
    assert search_cost(found, prepared) > math.log(math.comb(500, 10) * math.perm(30, 7))
    assert found.tolerance == 0


def test_partitions_change_nothing_and_tolerance_is_the_worst_rows():
    values = np.round(gaussian((90, 12)), 1)
    values[::7, 3] = np.nan
    asked = [candidate(range(0, 90, 4), [5, 1, 3, 8]), candidate([88, 89], range(12))]
    whole, cut = (assess(asked, prepared_from(values, rows)) for rows in (None, 7))
    for one, other in zip(whole, cut, strict=True):
        assert np.array_equal(one.evidence, other.evidence)
        pairs = [pairs_along(values[row, one.cols]) for row in one.rows]
        assert one.tolerance == other.tolerance == max(down / (up + down) for up, down in pairs)


def test_the_best_order_of_the_best_rows_of_noise_is_not_significant():
    for seed in range(20):
        values = gaussian((400, 6), seed)
        orders, counts = np.unique(np.argsort(values, axis=1)[:, :], axis=0, return_counts=True)
        best = orders[counts.argmax()]
        rows = np.flatnonzero((np.diff(values[:, best]) > 0).all(axis=1))
        assert assess([candidate(rows, best)], prepared_from(values))[0].log10_p == 0


def test_offsets_left_in_the_data_are_no_evidence():
    values = gaussian((4000, 20)) + np.linspace(-0.17, 0.17, 20)
    leaning = np.sort(np.argsort(values @ np.linspace(1, -1, 20))[:2000])
    prepared = prepared_from(values)
    assert np.array_equal(values_of(prepared), values)
    asked = [candidate(leaning, range(20)), candidate(range(4000), range(20))]
    assert [each.log10_p for each in assess(asked, prepared)] == [0, 0]
    assert assess(asked, prepared_from(values, column_effects="keep"))[1].log10_p < -50


def test_ties_are_evidence_only_in_rows_that_have_few():
    values = gaussian((200, 20))
    values[:20, :6], values[20:40] = values[:20, :1], 0
    flat = [candidate(rows, range(6), levels=np.zeros(6, int)) for rows in (range(20), range(20, 40))]
    constant, zeros = assess(flat, prepared_from(values))
    assert constant.log10_p < -30
    assert zeros.log10_p == 0
    values[40:60, :6], values[40:60, 6:9] = 0, 1
    unmeasured = candidate(range(40, 60), range(6), levels=np.zeros(6, int))
    assert assess([unmeasured], prepared_from(values))[0].log10_p == 0


def test_copies_of_a_row_count_once():
    values = gaussian((300, 30))
    values[1:100] = values[0]
    values[100:104] = values[0] + np.arange(1, 5)[:, None]
    copies, others = assess(
        [candidate(rows, np.argsort(values[0])) for rows in (range(100), range(100, 104))],
        prepared_from(values, column_effects="keep"),
    )
    assert copies.log10_p == 0
    assert others.log10_p < -50
