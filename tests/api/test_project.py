import numpy as np
import pytest

import dbicl
from tests.results import result_of

SETTING = {"shape": (600, 50), "blocks": [(50, 14), (40, 20)], "reversed_rows": 0.2}


@pytest.fixture(scope="module")
def found():
    matrix, _ = dbicl.simulate(**SETTING)
    return matrix, dbicl.find(matrix)


def renamed(matrix):
    return matrix.assign_coords(sample=[f"patient{index}" for index in range(matrix.sizes["sample"])])


def test_labels_are_matched_in_any_order_and_with_some_absent(found):
    matrix, result = found
    table = result.project(matrix[::-2, ::-1][:, 5:])
    assert table["test"].tolist() == ["same order"] * 2
    assert (table["p_adjusted"] < 1e-30).all()
    assert table["disorder"].tolist() == [0, 0]
    assert table["matched_rows"].tolist() == [(each.rows % 2 == 1).sum() for each in result]


def test_a_cohort_of_other_samples_is_tested_by_correlation_over_them_all(found):
    matrix, result = found
    noisy = renamed(matrix[:, ::-1]) + np.random.default_rng(0).normal(0, 0.2, matrix.shape)
    table = result.project(
        noisy.assign_coords(feature=np.arange(600) + 7, symbol=("feature", matrix["feature"].values))
    )
    assert table["test"].tolist() == ["correlation"] * 2
    assert (table["p_adjusted"] < 1e-10).all()
    for each, correlation in zip(result, table["correlation"], strict=True):
        pairs = np.corrcoef(noisy.values[each.rows] * each.signs[:, None])[np.triu_indices(len(each.rows), 1)]
        assert correlation == pytest.approx(pairs.mean(), abs=1e-4)


@pytest.mark.parametrize("n_samples", [100, 1500])
def test_programmes_replicate_and_their_names_on_other_genes_do_not(n_samples):
    options = {"background": "realistic", "programmes": [8, 30, 120, (15, n_samples // 5)], "strength": 0.8}
    matrix, truth = dbicl.simulate((600, n_samples), **options)
    assert (truth.project(matrix)["bonferroni"] < 0.01).all()
    shuffled = matrix.assign_coords(feature=np.random.default_rng(0).permutation(matrix["feature"].values))
    assert (truth.project(shuffled)["p_adjusted"] > 0.05).all()


@pytest.mark.parametrize("order", ["same", "new"])
def test_what_all_bright_genes_share_is_no_replication(order):
    rng = np.random.default_rng(0)
    level, axis = np.linspace(0, 10, 1000)[:, None], np.linspace(-1, 1, 40)
    values = level + rng.normal(size=(1000, 40)) + 3 * (level > 6) * axis
    blocks = [(np.sort(rng.choice(np.arange(700, 1000), 20, replace=False)), range(40)) for _ in range(40)]
    result = result_of(blocks, list(range(1000)), list(range(40)))
    table = result.project(values, order=order, column_effects="keep")
    assert table["correlation"].min() > 0.5
    assert (table["p"] < 0.05).mean() <= 0.1
    assert table["p_adjusted"].min() > 0.05


@pytest.mark.parametrize("order", ["same", "new"])
def test_p_values_are_not_small_in_unrelated_data(found, order):
    _, result = found
    others = (dbicl.simulate((600, 50), n_biclusters=0, seed=seed)[0] for seed in range(1, 21))
    assert np.mean([result.project(other, order=order)["p"] < 0.05 for other in others]) <= 0.05


def test_a_constant_block_holds_only_where_its_rows_are_tied():
    matrix, _ = dbicl.simulate((300, 30), blocks=[(30, 8)], pattern="row-constant")
    result = dbicl.find(matrix)
    assert result.project(matrix)["p"].item() < 1e-30
    assert result.project(matrix + np.random.default_rng(0).normal(0, 0.01, matrix.shape))["p"].item() == 1


def test_what_cannot_be_tested_has_no_p_value(found):
    matrix, result = found
    table = result.project(matrix.drop_isel(feature=result[0].rows))
    assert table["test"].tolist() == ["none", "same order"]
    assert table["p"].isna().tolist() == [True, False]
    assert result[:0].project(matrix).empty
    with pytest.raises(dbicl.InputError, match="No feature label is in both"):
        result.project(matrix.assign_coords(feature=[f"probe{index}" for index in range(600)]))


def test_genes_that_only_follow_the_background_more_closely_than_their_like_do_not_replicate():
    rng = np.random.default_rng(0)
    loadings = np.append(np.full(30, 0.42), rng.normal(0.33, 0.05, 1970))[:, None]
    values = loadings * rng.normal(size=300) + np.sqrt(1 - loadings**2) * rng.normal(size=(2000, 300))
    values[30:60] += 0.8 * rng.normal(size=300)
    values /= values.std(axis=1, keepdims=True) * rng.uniform(0.5, 2, (2000, 1))
    blocks = [(range(30), range(300)), (range(30, 60), range(300))]
    result = result_of(blocks, list(range(2000)), list(range(300)))
    table = result.project(values + rng.normal(size=(2000, 1)), order="new", column_effects="keep")
    assert (table["correlation"] > 1.3 * table["expected"]).all()
    assert (table["p_adjusted"] <= 0.05).tolist() == [False, True]


@pytest.mark.parametrize("n_samples", [400, 1500])
@pytest.mark.parametrize("holes", ["cells", "samples"])
def test_missing_cells_do_not_shrink_the_correlation(holes, n_samples):
    matrix, truth = dbicl.simulate((200, n_samples), programmes=[30])
    absent = np.random.default_rng(0).random(matrix.shape) < 0.5
    table = truth.project(matrix.where(~(absent if holes == "cells" else absent[:1].repeat(200, axis=0))))
    assert table["correlation"].item() == pytest.approx(truth.project(matrix)["correlation"].item(), abs=0.04)
