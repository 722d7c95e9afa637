import numpy as np
import pytest

from dbicl.kernels.profiles import fold_columns, quantise_rows, standardise_rows, sum_rows
from tests.naive.orders import messy
from tests.naive.profiles import WIDTHS, random_cells

pytestmark = pytest.mark.parametrize("width", WIDTHS)


def test_rows_are_standardised_over_their_finite_cells(width):
    values = messy(13, width)
    values[0, 0], values[3], values[6] = -np.inf, 0.1, 1e6 + values[6]
    expected, sds = np.full(values.shape, np.nan), np.zeros(13)
    for row, finite in enumerate(np.isfinite(values)):
        if len(set(cells := values[row, finite])) > 1:
            expected[row, finite], sds[row] = (cells - cells.mean()) / cells.std(), cells.std()
    standard, deviations = standardise_rows(values)
    np.testing.assert_allclose(standard, expected, atol=1e-5)
    np.testing.assert_allclose(deviations, sds, rtol=1e-5)


def test_quantised_rows_fill_seven_bits_and_have_length_one(width):
    values = messy(13, width).astype(np.float32)
    values[0] = 0
    cells, scales = np.ones(values.shape, np.int8), np.ones(13, np.float32)
    quantise_rows(values, 63, cells, scales)
    for row, own, scale in zip(np.nan_to_num(values), cells.astype(float), scales, strict=True):
        assert np.abs(own - 63 * row / (np.abs(row).max() or 1)).max() < 0.501
        assert scale == pytest.approx(1 / np.linalg.norm(own) if row.any() else 0)


def test_weighted_rows_are_added_to_their_owners(width):
    cells, random = random_cells(13, width)[0], np.random.default_rng(0)
    owners, rows = random.integers(3, size=20), random.integers(13, size=20)
    weights, sums, expected = random.normal(size=20), np.ones((4, width), np.float32), np.ones((4, width))
    for owner, row, weight in zip(owners, rows, weights, strict=True):
        expected[owner] += weight * cells[row]
    sum_rows(cells, owners, rows, weights.astype(np.float32), sums)
    assert sums == pytest.approx(expected, abs=1e-3)


def test_folding_is_a_product_with_a_matrix_of_signs(width):
    cells, random = random_cells(13, width)[0], np.random.default_rng(0)
    places, signs = random.integers(5, size=width), random.choice(np.array([-1, 1], np.float32), width)
    folded = np.zeros((13, 5), np.float32)
    fold_columns(cells, places, signs, folded)
    assert np.array_equal(folded, (cells * signs) @ np.eye(5)[places])
