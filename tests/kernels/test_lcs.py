import numpy as np
import pytest

from dbicl.kernels.lcs import LENGTH_SHIFT, best_matches, pair_lengths
from dbicl.seeds.pairs import common_order
from tests.naive.lcs import as_codes, best_length, lcs_length, random_rows

# Around the borders of a word, of each code type, and of the switch to patience sorting.
WIDTHS = [2, 3, 7, 30, 31, 32, 61, 62, 63, 64, 65, 100, 255, 256, 500, 1500, 1985, 3967, 3968, 5000]
KINDS = {"plain": (None, 0), "ties": (0.3, 0), "dropped": (None, 0.4), "few levels, dropped": (0, 0.2)}


def rows_of_kind(n_rows, n_cols, kind):
    share, dropped = KINDS[kind]
    levels = None if share is None else 2 + int(share * n_cols)
    values = random_rows(np.random.default_rng(n_cols), n_rows, n_cols, levels, dropped)
    values[1, ::2] = -values[0, ::2]  # A long subsequence sends carries through every word.
    return values


def compare(codes, rows, other_rows, one_side=False, share=0, n_shares=1):
    spans = np.array([[0, len(rows), 0, len(other_rows)]])
    return best_matches((codes, rows, 0), (codes, other_rows, 0), spans, one_side, share, n_shares)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_cols", WIDTHS)
def test_lengths_and_directions_equal_the_textbook_table(n_cols, kind):
    n_partners = 2 if n_cols > 200 else 6
    values = rows_of_kind(1 + n_partners, n_cols, kind)
    rising = np.array([lcs_length(values[0], row) for row in values[1:]])
    falling = np.array([lcs_length(values[0], -row) for row in values[1:]])
    # Wide rows are compared a pair at a time when they are few, and in lanes when they fill them.
    for repeats in (1, 20):
        partners = np.tile(np.arange(1, 1 + n_partners), repeats)
        _, matches = compare(as_codes(values), np.array([0]), partners)
        assert (matches >> LENGTH_SHIFT).tolist() == np.tile(np.maximum(rising, falling), repeats).tolist()
        assert (matches & 1).tolist() == np.tile(falling > rising, repeats).tolist()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_cols", [2, 3, 9, 64, 300])
def test_a_traced_order_is_longest_and_strict_in_both_rows(n_cols, kind):
    values = rows_of_kind(6, n_cols, kind)
    codes = as_codes(values)
    for first, second in [(0, 1), (2, 3), (5, 4), (3, 3)]:
        sign, cols = common_order(codes[first], codes[second])
        assert len(cols) == best_length(values[first], values[second])
        assert (np.diff(values[first, cols]) > 0).all()
        assert (np.diff(values[second, cols]) * sign > 0).all()


@pytest.mark.parametrize("n_shares", [1, 3])
@pytest.mark.parametrize("n_rows", [1, 2, 32, 33, 67])
def test_each_row_of_a_group_gets_its_best_partner(n_rows, n_shares):
    values = random_rows(np.random.default_rng(n_rows), n_rows, 8, levels=9, dropped=0.1)
    table = np.zeros((n_rows, n_rows), int)
    for first, second in zip(*np.triu_indices(n_rows, 1), strict=True):
        table[first, second] = table[second, first] = best_length(values[first], values[second])
    rows = np.arange(n_rows)
    shares = [compare(as_codes(values), rows, rows, True, share, n_shares) for share in range(n_shares)]
    matches = np.max(shares, axis=(0, 1))
    assert (matches >> LENGTH_SHIFT).tolist() == table.max(axis=1).tolist()
    assert table[rows, matches % 2**LENGTH_SHIFT >> 1].tolist() == table.max(axis=1).tolist()


def test_constant_and_empty_rows_share_no_order():
    values = np.array([np.zeros(40), np.zeros(40), np.full(40, np.nan), np.arange(40.0)])
    best, other_best = compare(as_codes(values), np.arange(4), np.arange(4), True)
    assert (np.maximum(best, other_best) >> LENGTH_SHIFT).tolist() == [1, 1, 0, 1]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_cols", [2, 9, 63, 64, 65, 255, 256, 257, 1024])
def test_given_pairs_get_the_length_and_the_correlation_of_their_direction(n_cols, kind):
    values = rows_of_kind(5, n_cols, kind)
    values[4] = 1
    codes, pairs = as_codes(values), np.array([[0, 1], [0, 1], [2, 3], [3, 4]] * (9 if n_cols < 99 else 1))
    directions = np.resize([0, 1, 1, 0, 1], len(pairs))
    found = pair_lengths(codes, pairs, directions, int(np.iinfo(codes.dtype).max))
    for pair, sign, length, correlation in zip(pairs, 1 - 2 * directions, *found, strict=True):
        assert length == lcs_length(values[pair[0]], sign * values[pair[1]])
        both = codes[pair][:, ~np.isnan(values[pair]).any(axis=0)]
        varied = all(len(set(row)) > 1 for row in both)
        assert correlation == pytest.approx(sign * np.corrcoef(both)[0, 1] if varied else 0)
