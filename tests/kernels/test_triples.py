import itertools
import math

import numpy as np
import pytest

from dbicl.kernels.triples import count_insertions, count_triples, spread_out
from dbicl.prepare.ranks import encode
from tests.naive.orders import follows, messy

SHAPES = [(63, 63), (64, 64), (65, 65), (513, 255), (40, 256), (40, 257), (4100, 9)]


@pytest.mark.parametrize(("height", "width"), SHAPES)
@pytest.mark.parametrize("plain", [True, False])
def test_triples_are_counted_in_both_directions(height, width, plain):
    random = np.random.default_rng(0)
    values = random.normal(size=(height, width)) if plain else messy(height, width)
    ranks, block = encode(values), np.append(random.permutation(width - 1)[:6], width - 1)
    counts = np.zeros((3, math.comb(7, 3)), np.int32)
    count_triples(ranks.codes, ranks.plain, block, counts)
    for x, y, z in itertools.combinations(range(7), 3):
        expected = [
            follows(values[:, block[list(order)]]).sum() for order in ((y, x, z), (x, y, z), (x, z, y))
        ]
        assert counts[:, math.comb(z, 3) + math.comb(y, 2) + x].tolist() == expected


@pytest.mark.parametrize(("height", "width"), SHAPES)
@pytest.mark.parametrize("length", [3, 5])
def test_insertions_are_counted_for_every_slot(height, width, length):
    values, random = messy(height, width), np.random.default_rng(1)
    orders = np.array([random.permutation(width)[:length] for _ in range(2)])
    values[:7, orders[0]] = np.sort(values[:7, orders[0]])
    ranks, counts = encode(values), np.zeros((2, length + 1, width), np.int32)
    count_insertions(ranks.codes, orders, ranks.missing, counts)
    for index, slot, column in np.ndindex(counts.shape):
        assert counts[index, slot, column] == follows(values[:, np.insert(orders[index], slot, column)]).sum()
    assert counts.any()


def test_spread_out_shares_pairs_and_columns_fairly():
    random = np.random.default_rng(2)
    triples = np.array([random.permutation(15)[:3] for _ in range(200)])
    for most_uses, n_wanted in [(3, 100), (20, 100), (20, 7)]:
        kept = []
        for triple in map(set, triples.tolist()):
            overused = any(sum(column in each for each in kept) >= most_uses for column in triple)
            if len(kept) < n_wanted and not overused and all(len(triple & each) < 2 for each in kept):
                kept.append(triple)
        assert list(map(set, triples[spread_out(triples, 15, most_uses, n_wanted)].tolist())) == kept
