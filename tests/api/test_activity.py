from dataclasses import replace
from pathlib import Path

import anndata
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse, stats

import dbicl
from dbicl.api.cohort import has_changed
from dbicl.api.search import run_search
from dbicl.engine import staging
from dbicl.model.candidate import Candidate
from dbicl.model.options import SearchOptions
from dbicl.prepare.options import Preparation

FIXTURES = Path(__file__).parents[1] / "fixtures"


def naive_activity(values, bicluster):
    standard = stats.zscore(values[bicluster.rows], axis=1, nan_policy="omit") * bicluster.signs[:, None]
    return np.ma.average(np.ma.masked_invalid(standard), axis=0, weights=bicluster.weights).filled(np.nan)


def as_found(matrix, truth, notes=(), partition_rows=None, client=None, progress=False, **preparation):
    """The truth, passed through a run as if a method had found it, and had given no weights."""
    candidates = [Candidate(each.rows, each.signs, each.cols) for each in truth]
    return run_search(
        "find",
        lambda prepared: (candidates, {"notes": list(notes)}),
        matrix,
        SearchOptions(partition_rows=partition_rows),
        Preparation(**preparation),
        {},
        client=client,
        progress=progress,
        checkpoint=None,
    )


@pytest.fixture(scope="module")
def planted():
    return dbicl.simulate((600, 80), background="realistic", programmes=[30, (20, 5)], missing=0.03)


@pytest.mark.parametrize("method", [dbicl.find, dbicl.bicspam, dbicl.unibic])
def test_every_method_gives_the_weighted_signed_mean(method):
    matrix, _ = dbicl.simulate((150, 20), blocks=[(50, 10)], reversed_rows=10, noise=0.05)
    result = method(matrix)
    assert result.activity().index.equals(matrix.get_index("sample"))
    assert result.activity().columns.tolist() == result.ids.tolist() != []
    for each in result:
        assert ((each.weights > 0) & (each.weights <= 1)).all()
        np.testing.assert_allclose(result.activity()[each.id], naive_activity(matrix.values, each), atol=1e-3)


def test_orders_of_rows_have_their_activity_in_samples():
    matrix = dbicl.simulate((60, 16), blocks=[(30, 8)])[0].to_pandas().T
    result = dbicl.bicspam(matrix, coherence="columns")
    np.testing.assert_allclose(result.activity()[0], naive_activity(matrix.values, result[0]), atol=1e-3)


def test_weights_are_correlations_with_the_others_and_missing_cells_are_skipped(planted):
    matrix, truth = planted
    matrix = matrix.copy()
    matrix[truth[0].rows, 7] = np.nan
    result = as_found(matrix, truth, column_effects="keep")
    first = result[0]
    signed = pd.DataFrame(stats.zscore(matrix.values[first.rows], axis=1, nan_policy="omit").T * first.signs)
    expected = [signed[row].corr(signed.drop(columns=row).mean(axis=1)) for row in signed]
    np.testing.assert_allclose(first.weights, expected, atol=1e-3)
    np.testing.assert_allclose(result.activity()[0], naive_activity(matrix.values, first), atol=1e-3)
    assert np.flatnonzero(result.activity()[0].isna()).tolist() == [7]
    assert not result.active()[0].iloc[7]
    assert result.active()[1].equals(truth.active()[1])
    assert result.active()[1].sum() == 5


def test_no_bit_depends_on_threads_partitions_or_chunks(planted):
    matrix, truth = planted
    first = as_found(matrix, truth, client=dbicl.Threads(1))
    for other in (
        as_found(matrix, truth, partition_rows=37, client=dbicl.Threads(3)),
        as_found(matrix.chunk({"feature": 100, "sample": 30}), truth, partition_rows=11),
        as_found(matrix.chunk({"feature": -1, "sample": 30}), truth, partition_rows=200),
    ):
        np.testing.assert_array_equal(other.sample_activity, first.sample_activity)
        np.testing.assert_array_equal(other.row_weights, first.row_weights)
        assert other.attrs["input_digest"] == first.attrs["input_digest"]
    assert first.activity(matrix).equals(first.activity())
    assert first[::-1][:1].activity(matrix).equals(first.activity()[[1]])


def test_pooled_samples_each_have_their_own_activity():
    matrix, _ = dbicl.simulate((200, 20), blocks=[(50, 10)])
    noise = np.random.default_rng(0).normal(0, 0.05, (200, 40))
    values = matrix.values.repeat(2, axis=1) + noise
    result = dbicl.find(values, groups=np.arange(40) // 2, progress=False)
    np.testing.assert_allclose(result.activity()[0], naive_activity(values, result[0]), atol=1e-3)


def test_batches_and_depth_are_not_activity():
    options = {"background": "counts", "programmes": [30], "depth_sd": 1.0, "dispersion": 0.2}
    matrix, truth = dbicl.simulate((600, 60), **options)
    batch = np.arange(60) % 2
    matrix[truth[0].rows] *= xr.DataArray(1 + 30 * batch, dims="sample")
    result = as_found(matrix, truth, batch=batch)
    assert result.activity()[0].corr(truth.activity()[0]) > 0.93
    assert truth.activity(matrix, batch=batch)[0].corr(truth.activity()[0]) > 0.93
    assert truth.activity(matrix)[0].corr(truth.activity()[0]) < 0.85


def test_the_order_of_the_samples_changes_nothing(planted, caplog):
    matrix, truth = planted
    rng, batch = np.random.default_rng(0), np.arange(80) // 30
    matrix = (matrix + rng.normal(0, 2, (600, 3))[:, batch]).assign_coords(kind=("sample", ["a", "b"] * 40))
    result, order = as_found(matrix, truth, batch=batch, protect="kind"), rng.permutation(80)
    shuffled = matrix[::-1, order].drop_vars("kind")
    assert result.activity(shuffled).equals(result.activity().iloc[order])
    assert dbicl.associate(result, matrix=shuffled).equals(dbicl.associate(result))
    np.testing.assert_allclose(
        result.activity(shuffled[1:]), result.activity(matrix[:-1]).iloc[order], atol=0.02
    )
    assert "batch=" not in caplog.text
    result.activity(shuffled[:, :50])
    assert "batch=" in caplog.text


def test_another_cohort_is_matched_by_label_or_symbol(planted):
    matrix, truth = planted
    cohort = matrix[::-1, 10:].assign_coords(sample=[f"p{number}" for number in range(70)])
    expected = truth.activity(cohort, column_effects="keep")
    np.testing.assert_allclose(expected[0], naive_activity(matrix.values[:, 10:], truth[0]), atol=1e-3)
    labels = cohort["feature"].values
    probes = cohort.assign_coords(
        feature=[f"{number}_at" for number in range(600)], symbol=("feature", labels)
    )
    twice = xr.concat([probes, probes[:300]], "feature")
    shouted = cohort.assign_coords(feature=[f"{each.upper()}|{number}" for number, each in enumerate(labels)])
    for other in probes, twice, shouted:
        np.testing.assert_allclose(truth.activity(other, column_effects="keep"), expected, atol=1e-3)
    partly = truth.activity(cohort.drop_sel(feature=truth[0].features))
    assert partly.isna().all().tolist() == [True, False]
    with pytest.raises(dbicl.InputError, match="none of the biclusters' features"):
        truth[:1].activity(cohort.drop_sel(feature=truth[0].features))
    with pytest.raises(dbicl.InputError, match="No feature label is in both"):
        truth.activity(probes.drop_vars("symbol"))


def test_single_cells_get_their_states():
    matrix, truth = dbicl.simulate((1000, 1500), background="cells", programmes=[(40, 150)])
    cells = anndata.AnnData(matrix.to_pandas().T)
    cells.X = sparse.csr_matrix(cells.X)
    assert (truth.active(cells)[0].to_numpy() == truth.active()[0].to_numpy()).mean() > 0.99


def test_depth_comes_from_all_genes_where_the_cells_are_too_many_to_sample_enough(monkeypatch):
    matrix, truth = dbicl.simulate((1000, 1500), background="cells", programmes=[(40, 30)])
    monkeypatch.setattr("dbicl.prepare.member_rows._PROBE_CELLS", 40 * 1500)
    heights, stage = [], staging._raw_partitions
    monkeypatch.setattr(
        staging, "_raw_partitions", lambda *call: heights.append(len(call[0])) or stage(*call)
    )
    by_cell = matrix.assign_coords(sample=np.arange(1500)).chunk({"feature": -1, "sample": 500})
    np.testing.assert_array_equal(truth.active(by_cell)[0], truth.active()[0])
    assert max(heights) == 40


def test_few_chunks_of_a_tall_matrix_are_read():
    matrix, truth = dbicl.simulate((60_000, 10), blocks=[(30, 8)], shuffle=False)
    touched = set()

    def noted(block, block_id=None):
        touched.add(block_id[0])
        return block

    lazy = matrix.copy(data=da.from_array(matrix.values, (1000, 10)).map_blocks(noted, meta=np.empty((0, 0))))
    np.testing.assert_allclose(truth.activity(lazy)[0], naive_activity(matrix.values, truth[0]), atol=1e-3)
    assert len(touched) <= 16


def test_one_changed_cell_is_noticed(planted):
    matrix, truth = planted
    result, changed = as_found(matrix, truth), matrix.copy()
    assert not has_changed(result, matrix[::-1, ::-1].astype(np.float32))
    changed[599, 3] = 1.5
    assert has_changed(result[:1], changed)


def test_notes_are_printed_and_shown(planted, capsys):
    result = as_found(*planted, notes=["Only <two> were kept."], progress=None)
    assert "dbicl: Only <two> were kept.\n" in capsys.readouterr().err
    assert repr(result[:0]).endswith("Only <two> were kept.")
    assert "Only &lt;two&gt; were kept." in result[:0]._repr_html_()
    assert "Only" not in repr(result)
    as_found(*planted, notes=["Only two were kept."])
    assert not capsys.readouterr().err


def test_a_store_of_format_1_opens_whole_and_gets_its_activity_from_its_matrix(tmp_path):
    old, counts = dbicl.open_result(FIXTURES / "result-1.zarr"), FIXTURES / "result-1-counts.tsv"
    (found,) = old
    assert (found.shape, found.kind, round(found.log10_p, 3)) == ((40, 12), "order", -97.638)
    assert found.cols.tolist() == [11, 4, 14, 5, 12, 0, 6, 13, 16, 15, 7, 2]
    assert old.axes["kind"].values.tolist() == ["a", "b"] * 10
    with pytest.raises(dbicl.InputError, match=r"result\.activity\(matrix\)"):
        old.activity()
    for levels in old.activity(counts), replace(old, attrs=old.attrs | {"source": str(counts)}).activity():
        assert (np.diff(levels[0].iloc[found.cols]) > 0).all()
    old.save(tmp_path / "new.zarr")
    xr.testing.assert_identical(dbicl.open_result(tmp_path / "new.zarr").axes, old.axes)
