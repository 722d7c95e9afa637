from itertools import product

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from dbicl.engine.partitions import borders, read
from dbicl.engine.runner import Engine
from dbicl.kernels.fit import order_likelihoods
from dbicl.methods.bicspam.changes import Changes
from dbicl.methods.bicspam.homogeneity import filter_greedily, profile
from dbicl.methods.bicspam.merge import merge, overlapping
from dbicl.methods.bicspam.row_test import concordance, passing_rows
from dbicl.methods.bicspam.statistical import retest
from dbicl.methods.members import on_members
from dbicl.model.candidate import Candidate
from dbicl.prepare.ranks import encode
from tests.naive import fit as naive


def candidate(rows, cols):
    return Candidate(np.array(rows), np.ones(len(rows), np.int8), np.array(cols))


def homogeneities(candidates, ranks):
    return [1 - fit.residue for fit in on_members(ranks, profile, candidates)]


def holed(seed, shape, n_levels):
    rng = np.random.default_rng(seed)
    return np.where(rng.random(shape) < 0.15, np.nan, rng.integers(0, n_levels, shape))


@pytest.fixture(params=[None, 70])
def ranks(request):
    """Rows 0 to 59 rise along columns 0 to 9."""
    values = np.random.default_rng(0).normal(size=(200, 30))
    values[:60, :10] = np.sort(values[:60, :10])
    with Engine() as engine:
        yield read(xr.DataArray(values), borders(*values.shape, request.param), engine, encode)


def test_order_likelihoods_sum_over_every_true_order():
    values, cols = holed(1, (12, 9), 10**6), np.array([4, 0, 7, 2])
    ranks, chances = encode(values), np.random.default_rng(1).random((6, 5, 3), np.float32)
    signs, ratios = np.array([1, -1] * 6, np.int8), np.empty((12, 3), np.float32)
    order_likelihoods(ranks.codes, ranks.present, np.arange(12), signs, cols, chances, ratios)
    for row, model in product(range(12), range(3)):
        bands = ((ranks.codes[row, cols] + 0.5) * 5 / ranks.present[row]).astype(int)
        seen = np.where(np.isnan(values[row, cols]), 5, bands if signs[row] > 0 else 4 - bands)
        assert ratios[row, model] == pytest.approx(
            naive.order_likelihood(seen, chances[..., model]), rel=1e-4
        )


def test_concordance_is_kendalls_tau_over_the_cells_present():
    values, cols = holed(2, (300, 8), 5), np.array([5, 1, 2, 7, 0])
    tau, _ = concordance(encode(values).codes[:, cols], 65535)
    assert tau == pytest.approx([1 - 2 * naive.disorder(row) for row in values[:, cols]])
    tau, sd = concordance(encode(holed(3, (20_000, 8), 10**6)).codes, 65535)
    assert np.std(tau / sd) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("partition_rows", [None, 700])
def test_members_that_fade_into_the_background_are_cut_but_noisy_ones_are_not(seed, partition_rows):
    rng, slope = np.random.default_rng(seed), np.linspace(-1.5, 1.5, 13)
    values, loadings = rng.normal(size=(4000, 40)), rng.exponential(0.5, (2400, 1))
    values[:2400, :13] += loadings * slope
    values[3000:, 20:33] = np.sort(values[3000:, 20:33]) + rng.normal(0, 0.5, (1000, 13))
    orders = [candidate([0], range(13)), candidate([0], range(20, 33))]
    with Engine() as engine:
        ranks = read(xr.DataArray(values), borders(*values.shape, partition_rows), engine, encode)
        (fading, _), (noisy, _) = passing_rows(ranks, ranks, orders, False)
    assert 8 <= len(fading) < 100
    assert np.median(loadings[fading]) > 1.5
    assert (noisy >= 3000).sum() > 900


@given(seed=st.integers(0, 2**32), overlap=st.sampled_from([0.3, 0.5, 0.8, 1.0]))
def test_overlapping_groups_are_those_of_comparing_all_pairs(seed, overlap):
    rng = np.random.default_rng(seed)
    sides = [[np.sort(rng.permutation(8)[: rng.integers(1, 8)]) for _ in range(2)] for _ in range(15)]
    candidates = [candidate(*each) for each in sides]
    groups = [[candidates.index(each) for each in group] for group in overlapping(candidates, overlap)]
    assert groups == naive.overlapping([set(product(*each)) for each in sides], overlap)


def test_the_residue_is_cheng_and_churchs(ranks):
    codes = np.concatenate([each.codes for each in ranks.gather(lambda part: part)])
    (fit,) = homogeneities([candidate(range(30, 150), range(2, 12))], ranks)
    assert 1 - fit == pytest.approx(naive.mean_squared_residue(codes[30:150, 2:12] / 30 * np.sqrt(12)))


def test_a_merger_puts_the_new_column_in_its_place_unless_it_is_not_homogeneous(ranks):
    pieces = [candidate(range(55), [0, 1, 2, 3, 5, 6, 7, 8]), candidate(range(2, 60), [1, 2, 3, 4, 5, 6, 7])]
    (merged,) = merge(pieces, ranks, 0.75)
    assert (merged.rows.tolist(), merged.cols.tolist()) == (list(range(60)), list(range(9)))
    assert len(merge(pieces, ranks, 0.9)) == len(merge(pieces, ranks, 0.75, homogeneity=0.99)) == 2


@pytest.mark.parametrize(
    ("add", "drop", "rows", "cols"),
    [
        (True, True, set(range(60)), set(range(10))),
        (False, True, set(range(10, 60)), {0, 2, 3, 5, 6, 7, 9}),
        (True, False, set(range(63)), {*range(10), 20}),
    ],
)
def test_statistical_extension_only_adds_and_filtering_only_drops(ranks, add, drop, rows, cols):
    (found,) = retest([candidate(range(10, 63), [0, 2, 3, 20, 5, 6, 7, 9])], ranks, Changes(add, drop))
    assert set(found.cols) == cols
    assert len(set(found.rows) ^ rows) <= 1


def test_greedy_filtering_reaches_the_homogeneity_asked_for(ranks):
    loose = candidate(range(80), [*range(10), 20])
    (found,) = filter_greedily([loose], ranks, Changes(add=False, drop=True), 0.85)
    before, after = homogeneities([loose, found], ranks)
    assert before < 0.85 <= after
    assert 20 not in found.cols
    assert (found.rows < 60).mean() > 0.95
