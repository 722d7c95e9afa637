import numba
import numpy as np

from dbicl.kernels.lanes import LANES, add_products, load, store


def add_to_first(table):
    store(table, 0, add_products(load(table, 0), load(table, 1), load(table, 2)))


def test_products_of_signed_halves_are_added_alike_with_and_without_the_jit():
    random = np.random.default_rng(0)
    totals, halves = random.integers(-(2**20), 2**20, LANES), random.integers(-(2**14), 2**14, (2, LANES, 2))
    expected = [total + a * c + b * d for total, (a, b), (c, d) in zip(totals, *halves, strict=True)]
    for function in add_to_first, numba.njit(add_to_first):  # noqa: TID251
        table = np.vstack([totals.astype(np.int32), halves.astype(np.int16).view(np.int32)[..., 0]])
        function(table.view(np.uint32))
        assert table[0].tolist() == expected
