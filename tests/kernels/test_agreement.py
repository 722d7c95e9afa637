import math

import numpy as np
import pytest

from dbicl.kernels.agreement import BLANK, FALLING, pick_rows, row_distances
from dbicl.model.ragged import Ragged
from dbicl.prepare.ranks import encode
from dbicl.refine.kendall import LONGEST, distance_scale
from tests.naive.orders import arrangements, inversion_tail, messy, pairs_along


def naive_distance(cells):
    tables, (up, down) = distance_scale().tables, pairs_along(cells)
    if up + down == 0:
        return BLANK
    if up + down == math.comb(len(cells), 2):
        return tables.distance_of_count[len(cells), min(up, down)] + FALLING * (down > up)
    ways = math.log(arrangements(cells))
    like = min(range(1, LONGEST + 1), key=lambda length: abs(math.lgamma(length + 1) - ways))
    count = int(min(up, down) * math.comb(like, 2) / (up + down) + 0.5)
    return tables.distance_of_strength[len(cells), tables.strength_of_count[like, count]] + FALLING * (
        down > up
    )


def compared(values, orders):
    ranks, ragged = encode(values, 0, np.arange(len(values), dtype=np.int32) % 2), Ragged.of(orders)
    columns, places = np.unique(ragged.values, return_inverse=True)
    histograms = np.zeros((len(orders), 2, 256), np.int32)
    tables = distance_scale().tables
    distances = row_distances(
        ranks.codes.view("i2"),
        ranks.plain,
        ranks.modality,
        columns,
        ragged.indptr,
        places,
        *tables,
        histograms,
    )
    return distances, histograms


@pytest.mark.parametrize(
    ("height", "width"), [(1030, 63), (20, 64), (129, 65), (20, 255), (20, 256), (20, 257)]
)
@pytest.mark.parametrize("plain", [True, False])
def test_distances_match_the_pairs_counted_one_by_one(height, width, plain):
    random = np.random.default_rng(0)
    values = random.normal(size=(height, width)) if plain else messy(height, width)
    orders = [random.permutation(width)[:length] for length in (3, 9, 40, LONGEST)]
    for order, rows in zip(orders, np.arange(12).reshape(4, 3), strict=True):
        values[np.ix_(rows, order)] = np.sort(values[np.ix_(rows, order)])
    distances, histograms = compared(values, orders)
    assert distances.tolist() == [[naive_distance(row[order]) for row in values] for order in orders]
    assert np.array_equal(histograms[:, 1], [np.bincount(line[1::2], minlength=256) for line in distances])


@pytest.mark.parametrize("length", [3, 5, 7])
def test_chances_are_mahonian(length):
    below_half = (math.comb(length, 2) + 1) // 2
    assert distance_scale().chance[length, :below_half] == pytest.approx(inversion_tail(length)[:below_half])


def test_the_longest_order_keeps_its_far_tail():
    chance = distance_scale().chance[LONGEST]
    assert (np.diff(chance) >= 0).all()
    assert 1 / math.factorial(LONGEST) < chance[0] < 1e-170


def test_zeros_that_happen_to_lie_in_order_are_compared_by_their_chance():
    distances, _ = compared(np.array([[0] * 11 + [1], range(12)], float), [np.arange(12)])
    assert distances[0, 1] == 0
    assert 1 / 50 < distance_scale().chance[12, distances[0, 0]] < 1 / 4


def test_picked_rows_meet_their_cut_and_sampling_ignores_partitions():
    random = np.random.default_rng(3)
    distances, modality = (
        random.integers(0, 256, (3, 4000)).astype(np.uint8),
        random.integers(0, 2, 4000, np.int32),
    )
    cuts = random.integers(-1, 100, (3, 2, 2)).astype(np.int8)
    everyone = Ragged(*pick_rows(distances, modality, cuts, 0, np.ones(3))).pieces()
    for rows, line, cut in zip(everyone, distances, cuts, strict=True):
        assert rows.tolist() == np.flatnonzero(line % FALLING <= cut[modality, line // FALLING]).tolist()
    some = Ragged(*pick_rows(distances, modality, cuts, 0, np.full(3, 0.25))).pieces()
    later = Ragged(
        *pick_rows(distances[:, 999:].copy(), modality[999:], cuts, 999, np.full(3, 0.25))
    ).pieces()
    for rows, whole, part in zip(some, everyone, later, strict=True):
        assert len(rows) / len(whole) == pytest.approx(0.25, abs=0.05)
        assert rows[rows >= 999].tolist() == (part + 999).tolist()
