import numpy as np
import pytest

from dbicl.kernels.ranking import N_BANDS, draw_keys
from dbicl.prepare.bands import count_bands
from dbicl.prepare.ranks import as_tested, digests, encode
from tests.naive.orders import band_of, messy, ranks_of

WIDTHS = [2, 63, 64, 65, 255, 256, 257]


@pytest.mark.parametrize("width", WIDTHS)
def test_codes_are_middle_ranks(width):
    values = messy(12, width)
    ranks = encode(values)
    assert ranks.codes.dtype == np.uint16
    codes = np.where(ranks.codes == ranks.missing, -1, ranks.codes.astype(int))
    assert codes.tolist() == [ranks_of(row) for row in values]
    assert ranks.present.tolist() == np.isfinite(values).sum(axis=1).tolist()
    assert ranks.tied_pairs.tolist() == [np.triu(row[:, None] == row, 1).sum() for row in values]


def test_infinities_rank_at_the_ends_and_nan_is_not_one_of_them():
    ranks = encode(np.array([[np.inf, np.nan, 0, -np.inf, np.inf], [np.nan, 1, 0, -np.inf, 2]]))
    assert ranks.codes.tolist() == [[2, 65535, 1, 0, 2], [65535, 2, 1, 0, 3]]


def test_values_that_differ_in_their_last_bits_keep_their_order():
    steps = np.random.default_rng(0).permutation(200)
    values = np.array([1 + steps * 2.0**-52, -2 + steps * 2.0**-52, (steps - 100) * 5e-324])
    assert (encode(values).codes == steps).all()
    assert encode(np.array([[0.0, 1, -0.0, -1, -np.nan]])).codes.tolist() == [[1, 3, 1, 0, 65535]]


def test_the_test_sees_unreliable_cells_as_tied():
    ranks = encode(np.array([[3, 1, np.nan, 2, 9, 8, 7, 6, 5]] * 3))
    ranks.unreliable[:] = (3 / 8, 2 / 8), (0, 0), (1, 0)
    tested = as_tested(ranks)
    assert tested.codes[:2].tolist() == [[1, 1, 65535, 1, 7, 7, 5, 4, 3], ranks.codes[1].tolist()]
    assert tested.varied.tolist() == [True, True, False]


def test_only_rows_of_few_values_are_drawn_by_the_order_of_their_cells():
    words = np.array([[1, 2, 3, 4], [4, 2, 1, 3], [1, 2, 3, 5], [1, 2, 3, 1], [1, 1, 3, 2]], np.uint64)
    keys = np.empty(5, np.uint64)
    draw_keys(words, digests(words), keys)
    assert keys[0] == keys[1]
    assert len(set(keys)) == 4


def test_the_largest_tie_leaves_out_zeros():
    ranks = encode(np.array([[0, 0, 0, 0, 5, 5, 7, 7, 7], [0, 0, 0, 1, 2, 3, 4, 5, 6]]))
    assert ranks.largest_tie.tolist() == [7, ranks.missing]


def test_only_equal_rows_share_a_digest():
    values = messy(300, 9)
    values[5], values[6], values[7] = values[2], values[0][::-1], 2 * values[0]
    digests = encode(values).digest
    assert digests[5] == digests[2]
    assert len(set(digests)) == len({row.tobytes() for row in values})


@pytest.mark.parametrize("width", WIDTHS)
def test_bands_are_counted_by_modality(width):
    values, modality = messy(8, width), np.arange(8, dtype=np.int32) % 2
    expected = np.zeros((2, width, N_BANDS), int)
    for row, number in zip(values, modality, strict=True):
        if len(set(row[np.isfinite(row)])) > 1:
            for column in np.flatnonzero(np.isfinite(row)):
                expected[number, column, band_of(row, column)] += 1
    assert np.array_equal(count_bands(encode(values, 0, modality), 2), expected)
