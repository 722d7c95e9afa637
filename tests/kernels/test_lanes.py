import numba
import numpy as np
import pytest

from dbicl.kernels.lanes import LANES, _has, add_products, float_sizes, lanes_less, load, store


def add_to_first(table):
    store(
        table, 0, add_products(load(table, 0), load(table, 1), load(table, 2), load(table, 3), load(table, 4))
    )


def larger_than_third(table):
    return lanes_less(load(table, 2), float_sizes(load(table, 0), load(table, 1), np.float32(0.5)))


@pytest.mark.parametrize("lacks", [(), ("avx512vnni",), ("avx512vnni", "avx2")])
def test_products_of_bytes_are_added_alike_on_any_processor_and_without_the_jit(lacks, monkeypatch):
    monkeypatch.setattr("dbicl.kernels.lanes._has", lambda feature: _has(feature) and feature not in lacks)
    random = np.random.default_rng(0)
    totals = random.integers(-(2**20), 2**20, LANES, np.int32)
    left, right = (random.integers(*ends, (2, LANES, 4), np.int8) for ends in ((0, 128), (-63, 64)))
    left[:, :2], right[:, 0], right[:, 1] = 127, -63, 63
    for function in add_to_first, numba.njit(add_to_first):  # noqa: TID251
        table = np.vstack(
            [totals, *(side[word].view(np.int32).T for word in (0, 1) for side in (left, right))]
        )
        function(table.view(np.uint32))
        assert table[0].tolist() == (totals + (left.astype(int) * right).sum(axis=(0, 2))).tolist()


def test_sizes_of_scaled_totals_are_compared_as_floats():
    random = np.random.default_rng(0)
    totals, (scales, bars) = random.integers(-9, 9, LANES, np.int32), random.random((2, LANES), np.float32)
    table = np.vstack([each.view(np.uint32) for each in (totals, scales, bars)])
    expected = sum(1 << lane for lane in range(LANES) if abs(totals[lane]) * scales[lane] / 2 > bars[lane])
    assert larger_than_third(table) == numba.njit(larger_than_third)(table) == expected  # noqa: TID251
