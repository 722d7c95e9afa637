import numpy as np
import pytest

from dbicl.kernels.columns import position_moments
from dbicl.model.ragged import Ragged
from dbicl.prepare.ranks import encode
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
    assert position_moments(encode(values).codes, falling, *Ragged.of(members), chosen) == pytest.approx(
        expected
    )
