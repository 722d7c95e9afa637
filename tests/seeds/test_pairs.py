from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from dbicl.engine.partitions import Partitions, borders
from dbicl.engine.runner import Engine
from dbicl.prepare.ranks import encode
from dbicl.seeds.coverage import RISK
from dbicl.seeds.pairs import best_pairs, count_groups, groups_to_cover, pairs_with, seeds_of_pairs
from tests.naive.lcs import best_length, random_rows, with_order


def best_seeds(ranks, n_seeds, n_groups, seed):
    return seeds_of_pairs(ranks, best_pairs(ranks, n_seeds, n_groups, seed).rows)


def partitioned(values, partition_rows=None):
    engine, edges = Engine(), borders(*values.shape, partition_rows)
    calls = [(values[start:stop], start) for start, stop in pairwise(edges.tolist())]
    return Partitions(engine, edges, engine.hold(encode, calls))


def plant(values, rows, n_cols, rng):
    with_order(values, rows, rng.permutation(values.shape[1])[:n_cols], rng)


@settings(max_examples=150)
@given(st.integers(2, 90), st.integers(1, 12), st.integers(4, 90), st.integers(0, 2**32))
def test_any_bicluster_of_more_than_k_rows_has_a_compared_pair(n_rows, k, partition_rows, seed):
    rng, k = np.random.default_rng(seed), min(k, n_rows - 1)
    values = rng.random((n_rows, 40))
    # Evenly spaced rows fall into as many partitions as they can.
    members = np.arange(k + 1) * n_rows // (k + 1) if seed % 2 else rng.permutation(n_rows)[: k + 1]
    plant(values, members, 32, rng)
    (best,) = best_seeds(partitioned(values, partition_rows), 1, count_groups(n_rows, min_rows=k + 1), seed)
    assert set(best.rows) <= set(members.tolist())
    assert len(best.cols) >= 32


@pytest.mark.parametrize("partition_rows", [4000, 1500])
@pytest.mark.parametrize("layout", ["scattered", "sorted", "evenly spaced"])
def test_a_bicluster_of_the_covered_rows_is_missed_within_the_risk(layout, partition_rows):
    rng, places = np.random.default_rng(0), np.arange(4000)
    members = {"scattered": rng.permutation(places), "sorted": places}.get(layout, places.reshape(40, 100).T)
    # A hundred biclusters of 40 equal rows, so that the pairs show which of them had one compared.
    owners = np.argsort(members.ravel()) // 40
    ranks = partitioned(rng.random((100, 16))[owners], partition_rows)
    n_groups = groups_to_cover(40, np.diff(ranks.borders))
    assert n_groups > 40
    n_missed = 0
    for seed in range(10):
        pairs = best_pairs(ranks, 4000, n_groups, seed)
        n_missed += 100 - len(set(owners[pairs.rows[pairs.lengths == 16, 0]]))
    assert n_missed <= binom.isf(0.001, 1000, RISK)


def test_k_rows_can_escape_k_groups():
    values = np.random.default_rng(0).random((40, 40))
    plant(values, [0, 10, 20, 30], 32, np.random.default_rng(0))
    assert best_pairs(partitioned(values, 10), 1, 4, 0).lengths[0] < 32
    assert best_pairs(partitioned(values, 10), 1, 3, 0).lengths[0] >= 32


@pytest.mark.parametrize("partition_rows", [7, 30])
def test_one_group_gives_every_row_its_best_partner(partition_rows):
    values = random_rows(np.random.default_rng(1), 30, 12, levels=15, dropped=0.1)
    best = [
        max(best_length(row, other) for other in np.delete(values, at, 0)) for at, row in enumerate(values)
    ]
    pairs = best_pairs(partitioned(values, partition_rows), 100, 1, 0)
    assert pairs.lengths.tolist() == [best_length(*values[pair]) for pair in pairs.rows]
    assert pairs.lengths.tolist() == sorted(pairs.lengths, reverse=True)
    assert [pairs.lengths[(pairs.rows == row).any(axis=1)].max() for row in range(30)] == best
    assert len({frozenset(pair) for pair in pairs.rows.tolist()}) == len(pairs.rows)


@pytest.mark.parametrize("n_groups", [1, 2, 40])
def test_the_number_of_threads_and_the_length_of_the_list_change_no_pair(monkeypatch, n_groups):
    ranks = partitioned(np.random.default_rng(2).random((400, 20)), 150)
    found = []
    for n_threads, n_pairs in [(1, 25), (16, 25), (5, 400)]:
        monkeypatch.setattr(Engine, "n_threads", n_threads)
        found.append(best_pairs(ranks, n_pairs, n_groups, 3).rows[:25].tolist())
    assert len(found[0]) == 25
    assert found[0] == found[1] == found[2]


def test_skipped_rows_are_in_no_pair():
    ranks = partitioned(np.random.default_rng(3).random((60, 20)), 25)
    assert set(best_pairs(ranks, 60, 2, 0, skip=np.arange(0, 60, 2)).rows.ravel()) == set(range(1, 60, 2))


@pytest.mark.parametrize("row", [0, 25, 31])
def test_a_given_row_meets_every_other(row):
    values = np.random.default_rng(4).random((60, 20))
    pairs = pairs_with(partitioned(values, 25), row, 100, 0)
    assert set(pairs.rows[:, 0]) == {row}
    assert dict(zip(pairs.rows[:, 1], pairs.lengths, strict=True)) == {
        other: best_length(values[row], values[other]) for other in range(60) if other != row
    }


def test_given_pairs_come_back_with_their_sign_and_order():
    values = np.array([[3.0, 1, 2, 4], [0, 0, 0, 0], [2, 4, 3, 1]])
    reversed_pair, flat_pair = seeds_of_pairs(partitioned(values, 2), np.array([[0, 2], [1, 0]]))
    assert (reversed_pair.rows, reversed_pair.sign, reversed_pair.cols.tolist()) == ((0, 2), -1, [1, 2, 0, 3])
    assert len(flat_pair.cols) == 1


@pytest.mark.parametrize(("n_rows", "budget"), [(2000, 50_000), (100, 10**9), (10**6, 10**8)])
def test_a_budget_bounds_the_pairs(n_rows, budget):
    sizes = np.array(
        [len(group) for group in np.array_split(np.arange(n_rows), count_groups(n_rows, pair_budget=budget))]
    )
    assert 0.9 * min(budget, n_rows * (n_rows - 1) / 2) <= (sizes * (sizes - 1) // 2).sum() <= 1.05 * budget
