from functools import cache
from itertools import pairwise

import numpy as np
import pytest

from dbicl.kernels.columns import BROKEN_SHARE, CHAIN_COLS, best_chains, position_moments
from dbicl.model.ragged import Ragged
from dbicl.prepare.ranks import encode
from tests.naive.lcs import as_codes, with_order
from tests.naive.orders import messy, positions_among


@pytest.mark.parametrize("width", [63, 64, 65, 255, 256, 257])
def test_moments_match_positions_taken_one_by_one(width):
    values, random = messy(10, width), np.random.default_rng(0)
    chosen, falling = random.random((3, width)) < [[0.1], [1], [0.5]], np.arange(10) % 4 == 0
    members = [np.arange(10), np.array([2, 0, 1]), np.arange(0)]
    expected = np.zeros((3, 3, width))
    for sums, rows, columns in zip(expected, members, chosen, strict=True):
        for row in rows:
            if (positions := positions_among(values[row], columns)) is not None:
                signed = np.nan_to_num(-positions if falling[row] else positions)
                sums += np.isfinite(positions), signed, signed**2
    rows = Ragged.of(members)
    moments = position_moments(encode(values).codes, falling[rows.values], *rows, chosen)
    assert moments == pytest.approx(expected)


def link_gain(heights, lower, higher):
    rises = np.nan_to_num(np.sign(heights[:, higher] - heights[:, lower]))
    return 1 - np.mean((1 - rises) / 2) / BROKEN_SHARE


def most_gain(heights, columns):
    """Of any chain through these columns, which are in rising order."""

    @cache
    def ending_at(place):
        links = (ending_at(at) + link_gain(heights, columns[at], columns[place]) for at in range(place))
        return max([0, *links])

    return max(map(ending_at, range(len(columns))), default=0)


@pytest.mark.parametrize("width", [13, 47, 63, 64, 65, 255, 256, 257])
def test_the_best_chain_is_the_planted_order_and_leads_by_its_gain_over_the_rest(width):
    random = np.random.default_rng(width)
    values, cols = random.normal(size=(70, width)), random.permutation(width)[:11]
    values[random.random(values.shape) < 0.03] = np.nan
    values[:37, cols] = random.normal(size=(37, 11))
    falling = np.append(with_order(values, np.arange(37), cols, random) < 0, np.zeros(33, bool))
    codes, members = as_codes(values), [np.arange(37), np.arange(37, 70), np.arange(0)]
    chains, leads = best_chains(codes, falling, *Ragged.of(members))
    assert set(chains[0]) >= set(cols)
    assert (chains[2].max(), leads[2]) == (-1, 0)
    for rows, chain, lead in zip(members[:2], chains, leads, strict=False):
        heights = np.where(np.isnan(values), np.nan, codes - width / 2)[rows] * (1 - 2 * falling[rows, None])
        steady = np.argsort(np.nanvar(heights, axis=0))[:CHAIN_COLS]
        steady = steady[np.argsort(np.nanmean(heights[:, steady], axis=0), kind="stable")].tolist()
        chain = chain[chain >= 0][::-1].tolist()
        gain = sum(link_gain(heights, *link) for link in pairwise(chain))
        assert gain == pytest.approx(most_gain(heights, steady), abs=1e-4)
        rest = [column for column in steady if column not in chain]
        assert lead == pytest.approx(gain - most_gain(heights, rest), abs=1e-4)
