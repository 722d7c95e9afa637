import dask.array
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dbicl
from benchmarks.suites.stability import identical
from tests.naive.orders import pairs_along


@pytest.fixture(scope="module")
def planted():
    return dbicl.simulate((500, 40), blocks=[(60, 10), (20, 20)], reversed_rows=0.2, noise=0.1, missing=0.03)


@pytest.fixture(scope="module")
def crowded():
    """Counts with depth, shared factors and modules, so that every kind of seed and correction takes part."""
    random = np.random.default_rng(0)
    logs = random.normal(4, 1.5, (400, 1)) + random.normal(size=(400, 4)) @ random.normal(0, 0.3, (4, 30))
    return random.poisson(np.exp(logs + random.normal(0, 0.5, 30))).astype(float)


@settings(max_examples=12)
@given(st.integers(30, 400), st.integers(4, 30), st.sampled_from([None, 97, 250]), st.integers(1, 5))
def test_chunks_and_threads_change_nothing(crowded, chunk_rows, chunk_cols, partition_rows, n_threads):
    options = {"partition_rows": partition_rows, "progress": False}
    expected = dbicl.find(crowded, client=dbicl.Threads(1), **options)
    chunked = dask.array.from_array(np.asfortranarray(crowded), chunks=(chunk_rows, chunk_cols))
    assert len(expected) > 3
    assert identical(expected, dbicl.find(chunked, client=dbicl.Threads(n_threads), **options))


@settings(max_examples=15)
@given(
    st.integers(0, 1000), st.sampled_from([0, 0.3]), st.sampled_from([0, 0.15]), st.sampled_from([None, 64])
)
def test_every_row_is_within_the_stored_tolerance(seed, noise, missing, partition_rows):
    matrix, _ = dbicl.simulate(
        (300, 30), blocks=[(50, 14)], noise=noise, missing=missing, reversed_rows=0.3, seed=seed
    )
    values = np.round(matrix.values, 1)
    result = dbicl.find(values, column_effects="keep", partition_rows=partition_rows)
    assert len(result)
    for each in result:
        pairs = [
            pairs_along(sign * values[row, each.cols])
            for row, sign in zip(each.rows, each.signs, strict=True)
        ]
        assert max(down / (up + down) for up, down in pairs) == each.tolerance


def test_tiny_partitions_see_as_much_as_one(planted):
    matrix, truth = planted
    assert dbicl.scores.ce(dbicl.find(matrix, partition_rows=9), truth) > 0.95


def test_the_result_says_what_was_run(crowded, capsys, tmp_path):
    result = dbicl.find(crowded, min_cols=6, seed=3)
    said = [f"{result.attrs['preparation']['summary']}.", *result.notes]
    assert capsys.readouterr().err.splitlines()[-2:] == [f"dbicl: {line}" for line in said]
    assert "size factors" in result.attrs["preparation"]["summary"]
    assert (result.attrs["method"], result.attrs["seed"], result.attrs["options"]["min_cols"]) == (
        "find",
        3,
        6,
    )
    assert (np.diff(result.score) <= 0).all()
    assert (result.log10_p <= -2).all()
    result.save(tmp_path / "result.zarr")
    assert dbicl.open_result(tmp_path / "result.zarr").attrs["preparation"] == result.attrs["preparation"]


def test_the_input_is_left_alone(crowded):
    values = crowded.copy()
    dbicl.find(values, batch=np.arange(30) % 2, progress=False)
    assert np.array_equal(values, crowded)


def test_options_bound_the_result(planted, crowded):
    matrix, _ = planted
    assert dbicl.find(matrix, min_rows=0.1).n_cols.tolist() == [10]
    assert dbicl.find(matrix, min_cols=15).n_cols.tolist() == [20]
    assert len(dbicl.find(matrix, max_biclusters=1)) == 1
    assert dbicl.find(crowded, min_rows=65, progress=False).n_rows.min() >= 65


def test_containing_keeps_to_the_named_features(planted, crowded):
    matrix, truth = planted
    (found,) = dbicl.find(matrix, containing=truth[1].features[0].upper())
    assert dbicl.scores.ce([(found.rows, found.cols)], truth[1:]) > 0.9
    for row in np.argsort(-crowded.mean(axis=1))[:5]:
        around = dbicl.find(crowded, containing=[row], progress=False)
        assert len(around)
        assert all(row in each.rows for each in around)


def test_containing_matches_symbols_inside_a_probes_list(planted):
    matrix, truth = planted
    symbols = np.where(np.arange(500) == truth[0].rows[0], "MYC /// MYCL", "")
    assert len(dbicl.find(matrix.assign_coords(symbol=("feature", symbols)), containing="MYCL")) == 1


def test_groups_order_conditions_and_report_samples():
    conditions, (truth,) = dbicl.simulate((400, 14), blocks=[(40, 9)])
    groups = np.arange(42) % 14
    values = conditions.values[:, groups] + np.random.default_rng(0).normal(0, 0.05, (400, 42))
    (found,) = dbicl.find(values, groups=groups)
    assert groups[found.cols].tolist() in (
        np.repeat(truth.cols, 3).tolist(),
        np.repeat(truth.cols[::-1], 3).tolist(),
    )
    assert found.levels.tolist() == np.repeat(range(9), 3).tolist()


def test_a_bicluster_comes_out_from_under_a_batch_effect():
    matrix, truth = dbicl.simulate((600, 120), blocks=[(40, 30)])
    batch = np.arange(120) % 2
    values = matrix.values + np.random.default_rng(0).normal(0, 3, (600, 2))[:, batch]
    assert dbicl.scores.ce(dbicl.find(values, batch=batch), truth) > 0.9


@pytest.mark.parametrize(
    "values",
    [np.zeros((20, 8)), np.eye(2), np.eye(3), np.arange(600.0).reshape(2, 300) % 7, np.ones((500, 2), bool)],
)
def test_dull_matrices_give_an_empty_result(values):
    assert dbicl.find(values).to_frame().empty


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (np.ones((1, 9)), {}, "too few rows or columns"),
        (np.full((9, 9), np.nan), {}, "missing"),
        (np.eye(9), {"min_rows": 10}, "only 9 rows"),
        (np.eye(9), {"min_rows": 1.5}, "min_rows as a share"),
        (np.eye(9), {"alpha": 0}, "alpha must be above 0"),
        (np.eye(9), {"containing": ["TP53"]}, '"TP53", which is no feature'),
        (np.eye(9), {"groups": np.arange(9) % 3, "min_cols": 4}, "only 3 columns"),
    ],
)
def test_bad_input_names_its_cause(values, options, message):
    with pytest.raises(dbicl.InputError, match=message):
        dbicl.find(values, **options)


def test_one_wild_column_hides_nothing():
    matrix, truth = dbicl.simulate((1000, 60), blocks=[(100, 12)])
    lengths = np.random.default_rng(0).integers(500, 9000, 1000)
    assert (
        dbicl.scores.ce(dbicl.find(np.c_[lengths, matrix.values]), [(truth[0].rows, truth[0].cols + 1)]) > 0.9
    )
