import numba
import numpy as np
import pytest

from dbicl.kernels.arrays import empty, fill, full, view, zeros

jit = numba.njit  # noqa: TID251


@jit
def made(like):
    spare, sevens = empty((like.shape[0], 2, 4), like.dtype), full(like.shape, 7, like.dtype)
    fill(spare, 3)
    return zeros(np.int32(len(like))), spare, sevens, view(sevens, np.uint8)


@pytest.mark.parametrize("dtype", [np.bool_, np.uint16, np.float32])
def test_arrays_are_numpys(dtype):
    for height in 0, 1, 5:
        sevens = np.full((height, 3), 7, dtype)
        expected = np.zeros(height), np.full((height, 2, 4), 3, dtype), sevens, sevens.view(np.uint8)
        for ours, theirs in zip(made(sevens), expected, strict=True):
            np.testing.assert_array_equal(ours, theirs, strict=True)


def test_a_view_shares_its_memory_and_outlives_its_array():
    *_, sevens, their_bytes = made(np.empty((2, 3), np.uint16))
    sevens[1, 2] = 0x0101
    del sevens
    made(np.empty((2, 3), np.uint16))
    assert their_bytes[1, 4:].tolist() == [1, 1]
