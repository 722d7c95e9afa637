"""Whole runs in a background with broad axes and unequal variances."""

import numpy as np
import pytest

import dbicl
from benchmarks.suites.stability import identical
from dbicl.model.candidate import AXIS, ORDER

SIZES = [6, 25, 150, (8, 30), (20, 4), (60, 12)]


@pytest.fixture(scope="module", params=[0, 1])
def searched(request):
    matrix, truth = dbicl.simulate((4000, 120), background="realistic", programmes=SIZES, seed=request.param)
    result = dbicl.find(matrix)
    return matrix, truth, result, dbicl.scores.jaccard(truth, result, over="rows")


@pytest.mark.parametrize("index", range(len(SIZES)), ids=map(str, SIZES))
def test_a_programme_comes_once_at_its_own_size_with_its_reversed_genes(searched, index):
    _, truth, result, table = searched
    planted, found = truth[index], result[int(table[index].argmax())]
    # Four samples leave the fainter members no nearer than chance.
    assert table[index].max() >= (0.6 if SIZES[index] == (20, 4) else 0.8)
    assert (table[index] > 0.25).sum() == 1
    _, own, theirs = np.intersect1d(found.rows, planted.rows, return_indices=True)
    assert set(planted.signs[theirs]) == {1, -1}
    assert found.signs[own].tolist() == planted.signs[theirs].tolist()
    assert found.kind == planted.kind


def test_activity_follows_the_planted_one_and_is_on_in_the_planted_samples(searched):
    _, truth, result, table = searched
    for size, planted, best in zip(SIZES, truth.activity().T.values, table.argmax(axis=1), strict=True):
        assert np.corrcoef(result.activity().iloc[:, best], planted)[0, 1] > 0.85
        if isinstance(size, tuple):
            assert result.active().iloc[:, best].tolist() == (planted > 0).tolist()


def test_all_else_is_one_of_the_five_axes(searched):
    _, _, result, table = searched
    others = [each.kind for each, best in zip(result, table.max(axis=0), strict=True) if best < 0.25]
    assert set(others) == {AXIS}
    assert len(others) <= 5


def test_containing_gives_the_named_genes_programme(searched):
    matrix, truth, _, _ = searched
    named = [truth[1].rows[truth[1].signs.argmin()], truth[4].rows[0]]
    result = dbicl.find(matrix, containing=matrix["feature"].values[named])
    assert all(np.isin(named, each.rows).any() for each in result)
    assert dbicl.scores.recovery(result, [truth[1], truth[4]], over="rows") >= 0.8


def test_max_biclusters_only_cuts_the_list_and_says_so(searched):
    matrix, _, whole, _ = searched
    cut = dbicl.find(matrix, max_biclusters=3)
    assert identical(cut, whole[:3])
    assert f"first 3 of {len(whole)} biclusters" in " ".join(cut.notes)
    assert "max_biclusters" not in " ".join(whole.notes)


@pytest.mark.parametrize("block", [(100, 12), (50, 20), (20, 40)], ids=str)
def test_exact_orders_do_not_slide_into_the_axes(block):
    matrix, truth = dbicl.simulate((3000, 100), background="realistic", blocks=[block] * 3, reversed_rows=0.2)
    result = dbicl.find(matrix)
    table = dbicl.scores.jaccard(truth, result)
    assert table.max(axis=1).mean() >= 0.9
    assert {result[int(best)].kind for best in table.argmax(axis=1)} == {ORDER}


@pytest.mark.parametrize("seed", [0, 8])
@pytest.mark.parametrize(("shape", "size"), [((900, 70), 60), ((500, 60), 40)])
def test_a_graded_programme_does_not_pass_for_an_order(shape, size, seed):
    matrix, truth = dbicl.simulate(shape, background="realistic", programmes=[size, (20, 10)], seed=seed)
    result = dbicl.find(matrix)
    assert ORDER not in {each.kind for each in result}
    assert dbicl.scores.recovery(result, truth[:1], over="rows") > 0.8


@pytest.mark.parametrize("n_samples", [14, 20])
def test_a_small_study_gives_each_of_its_many_trends(n_samples):
    random = np.random.default_rng(n_samples)
    phases = np.linspace(0, 2 * np.pi, n_samples, endpoint=False)
    trends = np.array([wave(speed * phases) for speed in (1, 2, 3, 4, 5) for wave in (np.sin, np.cos)])
    values = random.normal(size=(2000, n_samples)) + 2.5 * np.repeat(trends, 200, axis=0)
    result = dbicl.find(values)
    shares = np.array([np.bincount(each.rows // 200, minlength=10) for each in result]) / 200
    assert (shares.max(axis=0) > 0.7).all()
    assert len(result) <= 13


def test_a_tall_matrix_gives_each_axis_once_and_no_mixture_of_them():
    matrix, _ = dbicl.simulate((20_000, 60), background="realistic", programmes=[20] * 10, n_axes=5, seed=0)
    assert sum(each.kind == AXIS for each in dbicl.find(matrix)) == 5


def test_reversed_genes_stay_with_a_programme_that_whitening_has_weakened():
    matrix, truth = dbicl.simulate((3000, 100), background="realistic", programmes=[30, (20, 8)])
    assert any(np.array_equal(each.rows, truth[0].rows) for each in dbicl.find(matrix))


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_subtype_loses_no_evidence_to_the_axes_that_its_genes_follow_in_other_samples(seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(4000, 130)) + random.normal(0.4, 0.7, (4000, 3)) @ random.normal(
        size=(3, 130)
    )
    values[:15, :5] += 6
    (subtype,) = (each for each in dbicl.find(values) if each.rows.tolist() == list(range(15)))
    assert subtype.log10_p < -30
