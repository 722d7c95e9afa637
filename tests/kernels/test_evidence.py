import itertools
import math

import numpy as np
import pytest
from scipy.stats import kendalltau

from dbicl.kernels.evidence import column_bias, tie_surprise, weigh_rows
from dbicl.prepare.ranks import encode
from dbicl.select.significance import LOG_PENALTIES, log_means
from tests.naive.orders import band_of, chance_of_tie, messy, pairs_along

WIDTHS = [63, 64, 65, 255, 256, 257]


def along(n_rows, cols, levels):
    """Each row's owner, the patterns and their steps' ends. No row takes the first pattern."""
    ends_step = np.append([True, True], np.diff(levels, append=-1) != 0)
    return np.ones(n_rows, np.int64), (np.array([0, 2, 2 + len(cols)]), np.uint32([1, 0, *cols])), ends_step


def weighed(values, cols, levels, signs=None):
    rows, signs = np.arange(len(values)), np.ones(len(values), np.int8) if signs is None else signs
    return weigh_rows(
        encode(values).codes, rows, signs, *along(len(rows), cols, levels), log_means(len(cols))
    )


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("step", [1, 3])
def test_pairs_are_counted_between_levels(width, step):
    values, cols = messy(9, width), np.random.default_rng(0).permutation(width)[1:]
    levels, signs = np.arange(len(cols)) // step, np.resize(np.int8([1, -1]), 9)
    expected = [pairs_along(row[cols] * sign, levels) for row, sign in zip(values, signs, strict=True)]
    assert weighed(values, cols, levels, signs)[:, :2].tolist() == [list(each) for each in expected]


@pytest.mark.parametrize("width", [31, 32, 33, 1023, 1024, 1025, 32_767, 32_768, 32_769])
def test_pairs_are_counted_at_each_depth_of_blocks(width):
    values = np.random.default_rng(0).normal(size=(2, width))
    rising, falling = weighed(values, np.arange(width), np.arange(width))[:, :2].T
    assert (rising + falling).tolist() == [math.comb(width, 2)] * 2
    expected = [kendalltau(np.arange(width), row).statistic for row in values]
    assert (rising - falling) / (rising + falling) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    "cells", [[1, 2, 3, 4, 5, 6], [0, 0, 0, 1, 2, 2], [0, 0, 0, 0, 0, 1], [1, 1, 1, 1, 1, 1]]
)
@pytest.mark.parametrize("levels", [[0, 1, 2, 3, 4, 5], [0, 0, 1, 2, 2, 2], [0, 0, 0, 1, 1, 1]])
def test_the_likelihood_ratio_averages_one_over_all_arrangements(cells, levels):
    values = np.array(list(itertools.permutations(cells)), float)
    counted = weighed(values, np.arange(6), np.array(levels))
    means = np.exp(-counted[:, 1:2] * LOG_PENALTIES - counted[:, 2:]).mean(axis=0)
    assert means == pytest.approx(1)


def test_a_missing_cell_is_no_evidence():
    holed = weighed(np.array([[1, np.nan, 2, 4, np.nan, 3]]), np.arange(6), np.arange(6))
    assert holed == pytest.approx(weighed(np.array([[1.0, 2, 4, 3]]), np.arange(4), np.arange(4)))


@pytest.mark.parametrize("width", WIDTHS)
def test_column_bias_sums_each_cells_band(width):
    values, random = messy(6, width), np.random.default_rng(1)
    ranks = encode(values, 0, np.arange(6, dtype=np.int32) % 2)
    bias, cols = random.normal(size=(2, width, 14)).astype(np.float32), np.array([width - 1, 0, 7, 30])
    expected = [
        sum(bias[index % 2, column, band_of(row, column)] for column in cols[1:] if np.isfinite(row[column]))
        for index, row in enumerate(values)
    ]
    found = column_bias(
        ranks.codes,
        ranks.present,
        ranks.modality,
        np.arange(6),
        *along(6, cols, cols)[:2],
        np.arange(6) != 2,
        bias,
    )
    assert found == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("width", WIDTHS)
def test_tie_surprise_comes_from_the_rows_own_ties(width):
    values, cols = messy(9, width), np.array([0, 3, 5, width - 1])
    values[:4, cols], values[2, 3] = 1.0, np.nan
    expected = [
        -math.log(chance_of_tie(row, len(cells))) if len(set(cells)) == 1 else 0
        for row in values
        for cells in [row[cols][np.isfinite(row[cols])]]
    ]
    found = tie_surprise(
        encode(values).codes, encode(values).largest_tie, np.arange(9), *along(9, cols, cols)[:2]
    )
    assert found == pytest.approx(expected, abs=1e-8)
    assert expected[0] > 10 > expected[1] > expected[-2] == 0
