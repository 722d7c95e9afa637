from collections import Counter

import numpy as np
import pytest

from dbicl.kernels.constant_rows import match_constant_rows
from dbicl.model.ragged import Ragged
from dbicl.prepare.ranks import encode
from tests.naive.orders import messy


@pytest.mark.parametrize("width", [63, 64, 65, 255, 256, 257])
@pytest.mark.parametrize("share", [0.6, 1.0])
def test_rows_match_by_their_commonest_value(width, share):
    values, rows = messy(30, width), np.arange(1, 30)
    sets = [np.arange(5), np.array([2, 3, 4, 9, 11, width - 1])]
    values[:12, :4], values[:6, 4], values[3, 1] = 0.5, 0.5, np.nan
    matches, tally = np.zeros((2, 29), bool), np.zeros((2, 2, width), int)
    for index, cols in enumerate(sets):
        for place, row in enumerate(values[rows]):
            cells = row[cols][np.isfinite(row[cols])]
            for value, count in Counter(cells).most_common(1):
                if count >= max(3, share * len(cells)):
                    matches[index, place] = True
                    tally[index] += row == value, np.isfinite(row)
    found = match_constant_rows(encode(values).codes, rows, *Ragged.of(sets), share)
    assert np.array_equal(found[0], matches)
    assert np.array_equal(found[1], tally)
    assert 5 <= matches[0].sum() < 29
