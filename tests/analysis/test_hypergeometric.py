import math

import numpy as np
import pytest
from scipy.stats import hypergeom

from dbicl.analysis.hypergeometric import log_tail


@pytest.mark.parametrize("population", [1, 2, 7, 12])
def test_every_small_table_equals_scipy(population):
    hits, marked, drawn = np.indices((population + 1,) * 3).reshape(3, -1)
    possible = hits <= np.minimum(marked, drawn)
    hits, marked, drawn = hits[possible], marked[possible], drawn[possible]
    expected = hypergeom.sf(hits - 1, population, marked, drawn)
    np.testing.assert_allclose(np.exp(log_tail(hits, population, marked, drawn)), expected, rtol=1e-12)


@pytest.mark.parametrize("population", [3000, 60_000])
def test_large_tables_equal_scipy(population):
    rng = np.random.default_rng(0)
    marked, drawn = np.exp(rng.uniform(0, math.log(population), (2, 1500))).astype(int)
    hits = rng.hypergeometric(marked, population - marked, drawn) + rng.choice([0, 1, 30], 1500)
    hits = np.minimum(hits, np.minimum(marked, drawn))
    expected = hypergeom.sf(hits - 1, population, marked, drawn)
    np.testing.assert_allclose(np.exp(log_tail(hits, population, marked, drawn)), expected, rtol=2e-9)


def test_a_tail_below_the_smallest_float():
    assert log_tail([500], 20_000, 500, 500)[0] == pytest.approx(-math.log(math.comb(20_000, 500)))
