import numpy as np
import pytest

import dbicl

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


def test_a_cohort_of_other_samples_is_tested_on_held_out_rows(found):
    matrix, result = found
    noisy = renamed(matrix[:, ::-1]) + np.random.default_rng(0).normal(0, 0.2, matrix.shape)
    table = result.project(noisy)
    assert table["test"].tolist() == ["new order"] * 2
    assert (table["p_adjusted"] < 1e-10).all()
    for each, samples in zip(result, table["samples"], strict=True):
        assert len({f"patient{49 - column}" for column in each.cols} & set(samples)) > 0.7 * len(samples)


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
