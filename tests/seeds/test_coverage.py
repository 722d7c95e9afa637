"""The guarantee of `find`: an exact order of the stated size holds a pair of neighbours."""

import numpy as np
import pytest
from scipy.stats import binom

import dbicl
from dbicl.engine.partitions import borders
from dbicl.seeds.coverage import RISK, plan_coverage
from dbicl.seeds.neighbours import find_neighbours
from tests.naive.lcs import with_order
from tests.prepared import background_of, prepared_from

N_PLANTED, N_DEALS = 12, 25


def count_misses(shape, partition_rows, covered_rows, layout, share_of_rows=1.0):
    """Each seed deals the rows into groups afresh."""
    coverage = plan_coverage(shape, borders(*shape, partition_rows), covered_rows)
    assert coverage.rows <= covered_rows
    random, size = np.random.default_rng(covered_rows), int(coverage.rows * share_of_rows)
    members = {
        "scattered": random.permutation(shape[0])[: N_PLANTED * size].reshape(N_PLANTED, size),
        "sorted": np.arange(N_PLANTED)[:, None] * (shape[0] // N_PLANTED) + np.arange(size),
        "evenly spaced": np.arange(N_PLANTED)[:, None] + np.arange(size) * (shape[0] // size),
    }[layout]
    values, owners = random.normal(size=shape), np.full(shape[0], -1)
    for owner, rows in enumerate(members):
        with_order(values, rows, random.permutation(shape[1])[: coverage.cols], random)
        owners[rows] = owner
    white, n_missed = background_of(prepared_from(values, partition_rows)).white, 0
    for seed in range(N_DEALS):
        near = find_neighbours(white, coverage, seed)
        paired = ((owners[near.rows] == owners[:, None]) & (near.cosines != 0)).any(axis=1)
        n_missed += int((~paired[members].any(axis=1)).sum())
    return n_missed


@pytest.mark.parametrize(
    ("shape", "partition_rows", "covered_rows", "layout"),
    [
        ((3000, 64), None, 20, "scattered"),
        ((3000, 64), 1100, 12, "sorted"),
        ((3000, 64), 1000, 32, "sorted"),
        ((3000, 64), 750, 32, "evenly spaced"),
        ((1000, 300), 600, 10, "scattered"),
        pytest.param((6000, 2100), 1000, 25, "evenly spaced", marks=pytest.mark.slow),
    ],
)
def test_an_order_of_exactly_the_stated_size_is_missed_within_the_risk(
    shape, partition_rows, covered_rows, layout
):
    n_missed = count_misses(shape, partition_rows, covered_rows, layout)
    assert n_missed <= binom.isf(0.001, N_PLANTED * N_DEALS, RISK)


def test_half_the_stated_rows_are_often_missed():
    assert count_misses((3000, 64), None, 20, "scattered", 0.5) > 5 * RISK * N_PLANTED * N_DEALS


@pytest.mark.parametrize("shape", [(5000, 100), (1_000_000, 100), (56_200, 17_382)])
def test_fewer_covered_rows_cost_more_pairs_and_are_never_overstated(shape):
    asked = [30, 80, 200]
    plans = [plan_coverage(shape, borders(*shape, None), each) for each in asked]
    assert all(plan.rows <= rows for plan, rows in zip(plans, asked, strict=True))
    assert plans[0].n_pairs > plans[1].n_pairs >= plans[2].n_pairs


@pytest.mark.parametrize(
    ("shape", "rows"),
    [((20_000, 100), 20), ((1_000_000, 100), 200), ((200_000, 400), 30), ((56_200, 17_382), 30)],
)
def test_the_default_depth_covers_small_biclusters_of_large_matrices(shape, rows):
    assert plan_coverage(shape, borders(*shape, None), None).rows <= rows


def test_a_whole_run_finds_what_it_says_that_it_covers():
    plan = plan_coverage((3000, 64), borders(3000, 64, 1000), 20)
    matrix, truth = dbicl.simulate((3000, 64), blocks=[(plan.rows, plan.cols)] * 10, shuffle=False)
    result = dbicl.find(matrix, covered_rows=20, partition_rows=1000)
    assert f"{plan.rows} rows over {plan.cols} samples" in " ".join(result.notes)
    assert dbicl.scores.recovery(result, truth) > 0.98
