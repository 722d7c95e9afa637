import numpy as np
import pytest
from scipy.stats import rankdata

from dbicl.kernels.neighbours import OPPOSITE, centre_ranks, keep_nearest
from dbicl.prepare.ranks import encode
from tests.naive.orders import messy


@pytest.mark.parametrize("width", [63, 64, 65, 255, 256, 257])
def test_products_of_centred_ranks_are_rank_correlations(width):
    values = messy(12, width)
    centred, scales = centre_ranks(encode(values).codes, 127)
    ranks = rankdata(values[:-2], axis=1, nan_policy="omit")
    expected = np.corrcoef(np.nan_to_num(ranks - np.nanmean(ranks, axis=1, keepdims=True)))
    assert (centred @ centred.T * scales * scales[:, None])[:-2, :-2] == pytest.approx(expected, abs=0.02)
    assert (centred == np.rint(centred)).all()
    assert scales[-2:].tolist() == [0, 0]


@pytest.mark.parametrize("width", [63, 64, 65, 255, 256, 257])
def test_the_nearest_are_kept_across_tiles(width):
    random = np.random.default_rng(width)
    products, scales = random.normal(size=(4, width)).astype(np.float32), random.random(width, np.float32)
    nearest, rows = np.zeros((4, 7), np.float32), np.zeros((4, 7), np.int64)
    for start, stop in (0, 40), (40, width):
        keep_nearest(products[:, start:stop].copy(), scales[start:stop], 100 + start, nearest, rows)
    values = products * scales
    expected = np.argsort(-np.maximum(values, -OPPOSITE * values), axis=1)[:, :7]
    assert np.array_equal(rows, expected + 100)
    assert np.array_equal(nearest, np.take_along_axis(values, expected, axis=1))
