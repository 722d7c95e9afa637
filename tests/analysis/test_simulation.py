import numpy as np
import pytest
from scipy import stats

import dbicl
from dbicl.analysis.simulation import SETTINGS
from dbicl.analysis.simulation.planting import PATTERNS


def cells(matrix, bicluster):
    return matrix.values[np.ix_(bicluster.rows, bicluster.cols)]


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("pattern", PATTERNS)
def test_the_truth_holds_exactly_even_in_overlaps(setting, pattern):
    reversed_rows = None if pattern == "row-constant" else 0.2
    matrix, truth = dbicl.simulate(setting=setting, pattern=pattern, reversed_rows=reversed_rows, seed=3)
    assert len(truth) == SETTINGS[setting][1]
    for bicluster in truth:
        steps = np.diff(cells(matrix, bicluster)) * bicluster.signs[:, None]
        assert (np.sign(steps) == np.diff(bicluster.levels)).all()


@pytest.mark.parametrize(
    ("pattern", "rank", "centred_rank", "distinct_steps"),
    [("column-constant", 1, 0, 1), ("shift", 2, 1, 1), ("scale", 1, 1, 30), ("shift-scale", 2, 2, 30)],
)
def test_linear_patterns(pattern, rank, centred_rank, distinct_steps):
    matrix, truth = dbicl.simulate((200, 40), blocks=[(30, 8)], pattern=pattern)
    block = cells(matrix, truth[0])
    assert np.linalg.matrix_rank(block, tol=1e-9) == rank
    assert np.linalg.matrix_rank(block - block.mean(axis=0), tol=1e-9) == centred_rank
    assert len(set(np.round(block[:, 1] - block[:, 0], 9))) == distinct_steps


def test_only_the_order_marks_a_trend():
    planted, _ = dbicl.simulate((300, 40), overlap=3, reversed_rows=0.3)
    plain, _ = dbicl.simulate((300, 40), n_biclusters=0)
    assert (planted.values != plain.values).any()
    np.testing.assert_array_equal(np.sort(planted.values), np.sort(plain.values))
    assert stats.kstest(planted.values.ravel(), "norm").pvalue > 0.001


def test_sizes_overlaps_and_reversed_rows():
    _, truth = dbicl.simulate((500, 60), blocks=[(100, 8), (20, 30)], overlap=(6, 3), reversed_rows=0.2)
    assert [each.shape for each in truth] == [(100, 8), (20, 30)]
    assert truth.to_frame().n_reversed.tolist() == [20, 4]
    assert len(np.intersect1d(truth[0].rows, truth[1].rows)) == 6
    assert len(np.intersect1d(truth[0].cols, truth[1].cols)) == 3
    assert np.ptp(truth[0].rows) > 300
    assert dbicl.simulate((500, 60), rows=10, shuffle=False)[1][1].rows.tolist() == list(range(10, 20))


@pytest.mark.parametrize("background", ["gaussian", "counts", "realistic", "cells"])
@pytest.mark.parametrize("chunks", [333, (1000, 37), "auto"])
def test_chunks_do_not_change_the_values(background, chunks):
    options = {"background": background, "noise": 0.1, "replaced": 0.02, "missing": 0.1, "overlap": 4}
    options |= {"programmes": 4, "n_biclusters": 4}
    lazy, _ = dbicl.simulate(chunks=chunks, **options)
    assert lazy.chunks
    np.testing.assert_array_equal(lazy.values, dbicl.simulate(**options)[0].values)


def test_a_huge_matrix_is_lazy():
    matrix, truth = dbicl.simulate((20_000_000, 500), blocks=[(1000, 10)], dtype="float32")
    assert (np.diff(matrix.data[int(truth[0].rows[-1])].compute()[truth[0].cols]) > 0).all()


def test_damage_has_the_stated_size():
    def change(**options):
        return dbicl.simulate(**options)[0].values - dbicl.simulate()[0].values

    assert change(noise=0.15).std() == pytest.approx(0.15, rel=0.02)
    assert abs(change(uniform_noise=0.2)).max() == pytest.approx(0.2, rel=0.001)
    assert (change(replaced=0.05) != 0).mean() == pytest.approx(0.05, rel=0.05)
    assert np.isnan(change(missing=0.25)).mean() == pytest.approx(0.25, rel=0.02)


def test_counts_have_depth_faint_genes_and_trends():
    matrix, truth = dbicl.simulate(background="counts")
    counts = matrix.values
    assert (counts == counts.round()).all()
    assert (counts.mean(axis=1) < 1).mean() > 0.2
    depth = np.delete(counts, truth.row_indices, axis=0).sum(axis=0)
    assert np.log(depth).std() == pytest.approx(0.5, abs=0.1)
    assert (np.diff(cells(matrix / depth, truth[0])) > 0).mean() > 0.8


def test_a_realistic_background_has_axes_levels_and_variances():
    values = dbicl.simulate((1000, 200), background="realistic", n_biclusters=0)[0].values
    assert values.mean(axis=1).std() == pytest.approx(2, rel=0.1)
    assert np.log(values.std(axis=1)).std() == pytest.approx(0.5, rel=0.1)
    shares = np.linalg.svd(stats.zscore(values, axis=1), compute_uv=False) ** 2 / values.size
    assert shares[:5].sum() == pytest.approx(1 / 3, abs=0.06)
    assert shares[4] > 2 * shares[5]


@pytest.mark.parametrize("background", ["gaussian", "counts", "realistic", "cells"])
def test_programmes_move_their_genes_as_the_truth_says(background):
    options = {"programmes": [30, (20, 40)], "blocks": [(50, 10)], "depth_sd": 0.1}
    matrix, truth = dbicl.simulate((300, 400), background=background, **options)
    _, graded, switched = truth
    assert len(set(truth.row_indices)) == 100
    assert truth.to_frame().n_reversed.tolist() == [0, 6, 4]
    assert np.bincount(switched.levels).tolist() == [360, 40]
    for each in graded, switched:
        slopes = [stats.spearmanr(row, each.levels).statistic for row in cells(matrix, each)]
        assert (np.sign(slopes) == each.signs).all()
    order = cells(matrix, truth[0])
    assert background in ("counts", "cells") or (np.diff(order) > 0).all()


def test_cells_are_mostly_zero_and_programmes_replace_the_orders():
    matrix, truth = dbicl.simulate((1000, 200), background="cells", programmes=4)
    assert (matrix.values == 0).mean() == pytest.approx(0.85, abs=0.07)
    assert [each.levels.max() for each in truth] == [199, 1, 199, 1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rows": 5000}, "does not fit"),
        ({"rows": 1500, "cols": 80}, "do not fit apart"),
        ({"rows": (30, 10)}, "low to high"),
        ({"overlap": 12}, "overlap must be under"),
        ({"blocks": [(5, 5)], "rows": 3}, "leave out"),
        ({"pattern": "wave"}, "pattern must be"),
        ({"noise": -1}, "noise must be"),
        ({"missing": 5}, "missing must be"),
        ({"reversed_rows": 500}, "only 100 rows"),
        ({"programmes": [1500, 600]}, "need 2100 rows"),
        ({"programmes": [(10, 100)]}, "off in none"),
        ({"programmes": -1}, "programmes must be"),
        ({"shape": (0, 5)}, "shape must be"),
    ],
)
def test_impossible_options(options, cause):
    with pytest.raises(dbicl.InputError, match=cause):
        dbicl.simulate(**options)
