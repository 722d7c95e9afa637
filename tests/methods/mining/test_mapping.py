import numpy as np
import pytest
from scipy import stats

from dbicl.methods.mining.distribution import Distribution
from dbicl.methods.mining.imputation import estimate_missing, reference_rows
from dbicl.methods.mining.mapping import MappingOptions, Survey, fit_mapper

VALUES = np.random.default_rng(0).normal(3, 2, (300, 40))
AXES = {"rows": 1, "columns": 0, "overall": None}


def levels(values, n_items=4, **options):
    survey = Survey(values, np.isnan(values).sum(axis=0), len(values))
    return fit_mapper(MappingOptions(**options), lambda: survey).levels(values, 0, n_items)


@pytest.mark.parametrize("context", AXES)
def test_normalisations_match_their_formulas(context):
    axis, fitted = AXES[context], Distribution.fit(VALUES, context, np.inf)
    ranks = stats.rankdata(VALUES, axis=axis).reshape(VALUES.shape)
    centred = VALUES - VALUES.mean(axis, keepdims=True)
    np.testing.assert_allclose(fitted.normalise(VALUES, "zscore"), stats.zscore(VALUES, axis))
    np.testing.assert_allclose(
        fitted.normalise(VALUES, "scale"), centred / np.ptp(VALUES, axis, keepdims=True)
    )
    np.testing.assert_allclose(
        fitted.normalise(VALUES, "rank"), (2 * ranks - 1) / ranks.max() - 1, atol=1e-12
    )


@pytest.mark.parametrize("outlier", [1e9, np.inf])
@pytest.mark.parametrize("method", ["range", "gaussian"])
def test_an_outlier_moves_no_cut_off_and_takes_the_end_item(outlier, method):
    spoilt, holed = VALUES.copy(), VALUES.copy()
    spoilt[0, 0], holed[0, 0] = outlier, np.nan
    expected = levels(holed, discretise=method).low
    expected[0, 0] = 3
    np.testing.assert_array_equal(levels(spoilt, discretise=method).low, expected)


def test_cut_offs_match_their_definitions():
    cuts = {
        "range": np.linspace(VALUES.min(), VALUES.max(), 5)[1:-1],
        "depth": np.quantile(VALUES, [0.25, 0.5, 0.75]),
        "gaussian": stats.norm.ppf([0.25, 0.5, 0.75], VALUES.mean(), VALUES.std()),
    }
    for method, edges in cuts.items():
        np.testing.assert_array_equal(levels(VALUES, discretise=method).low, np.digitize(VALUES, edges))


def test_poisson_cut_offs_follow_the_poisson_distribution():
    counts = np.random.default_rng(1).poisson(5, (2000, 50)).astype(float)
    shares = Distribution.fit(counts, "overall", np.inf).share_below(counts, "poisson")
    middles = (stats.poisson.cdf(counts, 5) + stats.poisson.cdf(counts - 1, 5)) / 2
    np.testing.assert_allclose(shares, middles, atol=0.012)


def test_a_value_near_a_boundary_takes_two_items_or_three():
    row = np.array([[0, 0.95, 1.05, 1.5, 2.5, 4]])
    near = levels(row, discretise="range", boundary=0.1)
    assert (near.low.tolist(), near.high.tolist()) == ([[0, 0, 0, 1, 2, 3]], [[0, 1, 1, 1, 2, 3]])
    wide = levels(row, discretise="range", boundary=0.6)
    assert (wide.high - wide.low).tolist() == [[0, 1, 1, 2, 2, 0]]


def test_each_handler_of_missing_cells():
    values = np.array([[0, np.nan, 4], [0, 2, 4], [np.nan] * 3])
    gone = [255] * 3
    expected = {
        "restrictive": ([[0, 255, 3], [0, 2, 3], gone],) * 2,
        "drop-rows": ([gone, [0, 2, 3], gone],) * 2,
        "relaxed": ([[0, 0, 3], [0, 2, 3], gone], [[0, 3, 3], [0, 2, 3], gone]),
        "delta": ([[0, 1, 3], [0, 2, 3], gone], [[0, 2, 3], [0, 2, 3], gone]),
    }
    for handler, (low, high) in expected.items():
        found = levels(values, discretise="range", missing=handler, delta=0.2)
        assert (found.low.tolist(), found.high.tolist()) == (low, high)
    assert levels(values[:2], missing="drop-columns").low.tolist() == [[0, 65535, 1]] * 2


def test_a_missing_cell_is_estimated_from_rows_like_its_own():
    rng = np.random.default_rng(2)
    values = rng.normal(size=(3, 30))[np.arange(90) % 3] * rng.uniform(1, 5, (90, 1)) + rng.normal(
        0, 0.05, (90, 30)
    )
    holes = rng.random(values.shape) < 0.05
    holed = np.where(holes, np.nan, values)
    low, high = estimate_missing(holed, reference_rows(holed), 0.4)
    assert ((low <= values) & (values <= high))[holes].mean() > 0.95
    assert (low == high)[~holes].all()
