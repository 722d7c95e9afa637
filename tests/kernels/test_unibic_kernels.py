import math
from itertools import pairwise, permutations

import numpy as np
import pytest

from dbicl.kernels.chains import ABSENT, ROW_BITS, Rule, match_rows, trace_chain
from dbicl.kernels.development import develop_seeds
from dbicl.kernels.extension import extend_columns
from dbicl.kernels.ties import break_ties, tie_rates
from dbicl.methods.unibic.scans import CLOSEST
from dbicl.model.ragged import Ragged
from dbicl.prepare.ranks import encode
from tests.naive.lcs import follows, longest_rise, random_rows, with_order

ORDERS = [np.array([3, 0, 7, 5, 1]), np.arange(12)[::-1], np.array([2, 9, 4, 11, 6, 8, 10, 0])]


def match(ranks, needed, rule, n_picks):
    picks, signs = np.zeros((3, n_picks), np.int64), np.zeros((3, ranks.n_rows), np.int8)
    side, rates = (ranks.codes, np.arange(ranks.n_rows), 1000), tie_rates(ranks.codes, ranks.tied_pairs)
    return (
        picks,
        signs,
        match_rows(side, rates, np.arange(12), tuple(Ragged.of(ORDERS)), needed, rule, picks, signs),
    )


def pool(signs):
    return Ragged.of([np.where(signs < 0, ~np.arange(len(signs)), np.arange(len(signs)))])


@pytest.mark.parametrize("slack", [0, 1])
@pytest.mark.parametrize("length", [0, 1, 2, 9, 64, 257])
def test_a_traced_chain_is_a_longest_one(length, slack):
    for values in np.random.default_rng(length).integers(ABSENT, 2 + length // 3, (5, length)):
        scratch = np.empty((3, length), np.int64)
        places = scratch[0, : trace_chain(values, slack, scratch)]
        assert len(places) == longest_rise(np.where(values == ABSENT, np.nan, values), slack)
        assert (np.diff(places) > 0).all()
        assert (np.diff(values[places], prepend=-1 + slack) > -slack).all()


@pytest.mark.parametrize(("levels", "dropped"), [(None, 0), (5, 0.2)])
def test_the_closest_rows_have_the_longest_chains(levels, dropped):
    values = random_rows(np.random.default_rng(0), 70, 12, levels, dropped)
    picks = match(encode(values), np.full(3, np.inf), CLOSEST, 9)[0]
    for order, picked in zip(ORDERS, picks, strict=True):
        lengths = [max(longest_rise(row[order]), longest_rise(-row[order])) for row in values]
        rows, signs = (picked >> 1) % 2**ROW_BITS - 1000, 1 - 2 * (picked & 1)
        found = [longest_rise(sign * values[row, order]) for row, sign in zip(rows, signs, strict=True)]
        assert len(set(rows)) == 9
        assert sorted(found) == sorted(lengths)[-9:]


@pytest.mark.parametrize("forgives", [True, False])
@pytest.mark.parametrize(("levels", "dropped"), [(None, 0), (None, 0.15), (4, 0), (9, 0.1)])
def test_members_are_the_rows_that_the_stated_rule_admits(levels, dropped, forgives):
    rng = np.random.default_rng(1)
    values = random_rows(rng, 150, 12, levels)
    for order, rows in zip(ORDERS, np.split(np.arange(120), 3), strict=True):
        with_order(values, rows, order, rng)
    spoiled = rng.random(values.shape) < 0.1
    values[spoiled] = rng.permutation(values[spoiled])
    values[rng.random(values.shape) < dropped] = np.nan
    ranks, needed = encode(values), np.array([3.0, 7.0, 5.0])
    rates = tie_rates(ranks.codes, ranks.tied_pairs)
    _, signs, totals = match(ranks, needed, Rule(0.8, 0.7, forgives), 64)
    expected = [
        [follows(row[order], rate, least, 0.8, forgives) for row, rate in zip(values, rates, strict=True)]
        for order, least in zip(ORDERS, needed, strict=True)
    ]
    assert signs.tolist() == expected
    assert totals[:, 0].tolist() == np.count_nonzero(expected, axis=1).tolist()
    assert 20 < totals[:, 0].sum() < 200


@pytest.mark.parametrize("row", [[0, 0, 0, 0, 0, 1], [1, 1, 2, 2, 3, np.nan], [5, 5, 5, 5, 5, 5]])
def test_a_tie_rate_is_the_chance_of_never_falling(row):
    ranks, cells = encode(np.array([row], float)), [value for value in row if not np.isnan(value)]
    chance = np.mean([all(a <= b for a, b in pairwise(drawn)) for drawn in permutations(cells)])
    rate = tie_rates(ranks.codes, ranks.tied_pairs)[0]
    assert rate == pytest.approx(-math.log(chance) / len(cells), abs=1e-12)


def test_ties_are_broken_by_the_shared_order_in_rows_that_have_many():
    values = np.array(
        [[2, 2, 9, 2, 2, 1, 7, 8, 3], [1, 1, 2, 3, 4, 5, 6, 7, 8], [0, 0, 0, 0, 0, 4, 4, 4, 4], [3] * 9]
    )
    ranks, cols = encode(values.astype(float)), np.arange(9)[::-1].copy()
    broken, present = np.full_like(ranks.codes, 255), np.zeros(4, np.int32)
    break_ties(ranks.codes, ranks.largest_tie, cols, broken, present)
    assert broken[0].tolist() == np.argsort(np.lexsort((-np.arange(9), values[0]))).tolist()
    assert broken[2].tolist() == [255] * 5 + [3, 2, 1, 0]
    assert present.tolist() == [9, 0, 4, 0]


def develop(values, signs, seed):
    rows, cols = develop_seeds(encode(values).codes, pool(signs), Ragged.of([seed]), 500)
    return seed[cols], np.flatnonzero(rows)


@pytest.mark.parametrize("seed", range(5))
def test_development_in_noise_is_strict_and_ends_where_the_paper_says(seed):
    values = np.random.default_rng(seed).random((50, 40))
    cols, rows = develop(values, np.ones(50, np.int8), np.argsort(values[0])[::2].copy())
    assert (np.diff(values[np.ix_(rows, cols)]) > 0).all()
    assert 3 <= len(rows) <= len(cols)
    assert max(longest_rise(row[cols]) for row in np.delete(values, rows, axis=0)) <= len(rows)


def test_development_stops_before_chance_rows_cut_a_broad_bicluster():
    rng = np.random.default_rng(0)
    values, order = rng.random((40, 60)), rng.permutation(60)[:30]
    signs = np.ones(40, np.int8)
    signs[[3, 9, 20, 35]] = with_order(values, [3, 9, 20, 35], order, rng)
    cols, rows = develop(values, signs, order)
    assert (cols.tolist(), rows.tolist()) == (order.tolist(), [3, 9, 20, 35])


def refit(values, signs, order, forgives=True):
    widths, cols, levels = extend_columns(
        encode(values).codes, pool(signs), Ragged.of([order]), 0.3, forgives
    )
    return cols[0, : widths[0]].tolist(), levels[0, : widths[0]].tolist()


@pytest.mark.parametrize("n_spoiled", [0, 10, 12, 13, 20])
@pytest.mark.parametrize("given", [True, False])
def test_a_column_belongs_up_to_the_error_and_not_past_it(n_spoiled, given):
    rng = np.random.default_rng(2)
    values, order = rng.random((40, 50)), np.arange(16)
    signs = with_order(values, range(40), order, rng)
    values[:n_spoiled, 8] = 2
    cols, _ = refit(values, signs, order if given else np.delete(order, 8))
    assert cols == (order if n_spoiled <= 0.3 * 40 else np.delete(order, 8)).tolist()


@pytest.mark.parametrize("lift", [0, 10])
def test_extension_completes_an_order_and_drops_what_any_column_could_replace(lift):
    rng = np.random.default_rng(3)
    values, order = rng.random((30, 200)), np.arange(90)
    values[:, order] = np.sort(values[:, order], axis=1) + lift
    assert refit(values, np.ones(30, np.int8), np.array([150, *order[::9]]))[0] == order.tolist()


def test_missing_cells_are_no_error_but_inactive_ones_are():
    rng = np.random.default_rng(4)
    values, order = rng.random((40, 50)), np.arange(12)
    signs = with_order(values, range(40), order, rng)
    values[:16, 5] = np.nan
    assert 5 in refit(values, signs, order, forgives=True)[0]
    assert 5 not in refit(values, signs, order, forgives=False)[0]


def test_tied_columns_share_a_level():
    values = np.random.default_rng(5).random((30, 40))
    values[:, :9] = np.sort(values[:, :9], axis=1)[:, [0, 1, 1, 1, 4, 5, 6, 6, 8]]
    assert refit(values, np.ones(30, np.int8), np.arange(9))[1] == [0, 1, 1, 1, 2, 3, 4, 4, 5]
