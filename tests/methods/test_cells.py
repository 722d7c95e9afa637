"""`find` on single cells' counts."""

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.io
from scipy import sparse

import dbicl
from dbicl.engine.runner import Engine
from dbicl.prepare import cell_blocks as reading
from dbicl.select.cells import _log10_p


@pytest.fixture(scope="module")
def planted():
    return dbicl.simulate((600, 1500), background="cells", n_axes=0, programmes=[30, (20, 150), (12, 400)])


@pytest.fixture(scope="module")
def result(planted):
    return dbicl.find(planted[0])


def members(result):
    return [sorted(each.rows.tolist()) for each in result]


def recovery(result, truth):
    found = [set(each) for each in members(result)]
    return [max(len(own & each) / len(own | each) for each in found) for own in map(set, members(truth))]


def is_same(one, other):
    same_p = np.array_equal(one.log10_p, other.log10_p)
    return members(one) == members(other) and same_p and np.array_equal(one.activity(), other.activity())


def test_programmes_are_recovered_with_an_activity_in_every_cell(planted, result):
    assert len(result) == 3
    assert min(recovery(result, planted[1])) >= 0.9
    assert result.attrs["preparation"]["summary"].startswith("1,500 single cells")
    alike = np.corrcoef(planted[1].sample_activity, result.sample_activity)[:3, 3:]
    assert alike.max(axis=1).min() > 0.85
    assert sorted(result.kinds) == ["graded programme", "on/off programme", "on/off programme"]


def test_genes_that_a_strong_programme_drags_along_do_not_replace_it():
    counts, truth = dbicl.simulate((600, 1500), background="cells", n_axes=0, programmes=[30, (20, 150)])
    result = dbicl.find(counts)
    assert len(result) == 2
    assert min(recovery(result, truth)) >= 0.9


def test_components_propose_what_the_pools_do_not_show(planted, monkeypatch):
    monkeypatch.setattr("dbicl.methods.cells._propose", lambda *_: [])
    assert min(recovery(dbicl.find(planted[0]), planted[1])) >= 0.9


def test_activity_is_what_figures_and_other_cohorts_compute(planted, result):
    np.testing.assert_allclose(result.activity(planted[0]), result.activity(), atol=0.01)
    renamed = planted[0].assign_coords(sample=[f"other{number}" for number in range(1500)])
    np.testing.assert_allclose(result.activity(renamed), result.activity(), atol=0.01)


@pytest.mark.parametrize("layout", ["csr", "csc", "mtx"])
def test_the_layout_changes_nothing(planted, layout, tmp_path, monkeypatch):
    # Several tiles in each block, and several blocks.
    monkeypatch.setattr(reading, "BLOCK_CELLS", 400)
    monkeypatch.setattr("dbicl.engine.partitions.PARTITION_CELLS", 2**14)
    monkeypatch.setattr("dbicl.io.rows.BLOCK_CELLS", 2**16)
    counts, path = sparse.csr_array(planted[0].values.T.astype(np.float32)), tmp_path / "cells.h5ad"
    if layout == "mtx":
        scipy.io.mmwrite(path := tmp_path / "matrix.mtx", counts.T)
    else:
        anndata.AnnData(counts.asformat(layout)).write_h5ad(path)
    assert is_same(dbicl.find(path), dbicl.find(planted[0].values, client=dbicl.Threads(1)))


@pytest.mark.parametrize("log", [np.asarray, np.log1p, lambda values: np.log2(1 + values)])
def test_normalised_counts_give_the_same(planted, result, log):
    normalised = log((100 * planted[0] / planted[0].sum("feature")).values).astype(np.float32)
    again = dbicl.find(normalised)
    assert members(again) == members(result)
    np.testing.assert_allclose(again.activity(normalised), again.activity(), atol=0.02)


@pytest.mark.slow
def test_a_cluster_gives_the_same(planted, result):
    from distributed import Client

    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        assert is_same(dbicl.find(planted[0].chunk(sample=200), client=client), result)


def test_a_checkpoint_resumes(planted, result, tmp_path):
    for _ in range(2):
        assert is_same(dbicl.find(planted[0], checkpoint=tmp_path), result)


@pytest.mark.parametrize("dispersion", [0, 1.2])
def test_depth_alone_gives_nothing(dispersion):
    noise, _ = dbicl.simulate(
        (1000, 1500), background="cells", n_axes=0, n_biclusters=0, depth_sd=0.8, dispersion=dispersion
    )
    result = dbicl.find(noise)
    assert not len(result)
    assert "No genes move together" in result.notes[0]


def test_the_p_value_holds_for_genes_that_share_only_their_strata():
    random, strata = np.random.default_rng(0), np.arange(500) // 50
    draws = [random.negative_binomial(0.5, 1 / (1.1 + strata), (8, 500)) for _ in range(40)]
    # With one gene to choose from, nothing is paid for the choice.
    assert min(_log10_p(np.log1p(each), strata, 1) for each in draws) > -1.5
    assert _log10_p(np.log1p(draws[0]), 0 * strata, 1) < -1.5


def test_a_batch_is_no_programme(planted):
    counts, batch = planted[0].values.copy(), np.arange(1500) % 2
    shifted = np.setdiff1d(np.arange(600), planted[1].row_indices)[:25]
    counts[shifted] = np.random.default_rng(0).poisson((0.2 + 2 * batch) * np.ones((25, 1)))
    assert len(dbicl.find(counts)) == 4
    corrected = dbicl.find(counts, batch=batch)
    assert len(corrected) == 3
    assert min(recovery(corrected, planted[1])) >= 0.9


def test_options_narrow_the_list(planted, result):
    hub = result[1].features[result[1].by_weight[0]]
    assert members(dbicl.find(planted[0], containing=hub)) == members(result[1:2])
    assert members(dbicl.find(planted[0], max_biclusters=2)) == members(result[:2])
    assert dbicl.find(planted[0], min_rows=25).n_rows.tolist() == [result.n_rows.max()]


def test_only_sparse_counts_of_many_cells_are_cells(planted):
    counts = planted[0].values
    bulk = dbicl.simulate((600, 300), background="counts")[0].values
    many_silent = np.vstack([bulk, 0 * bulk, 0 * bulk])
    others = [counts[:, :100], counts.clip(max=2), np.where(counts == 1, np.nan, counts), bulk, many_silent]
    others.append(np.log1p(many_silent / bulk.sum(axis=0)))
    with Engine() as engine:
        judged = [reading.are_cells(dbicl.open_matrix(each), engine) for each in (counts, *others)]
    assert judged == [True] + [False] * len(others)


@pytest.mark.slow
def test_the_lineages_of_blood_cells(shared_data):
    result = dbicl.find(shared_data / "modules" / "pbmc.tsv.gz")
    on = result.active()
    lineage = pd.read_csv(shared_data / "modules" / "pbmc_samples.tsv", sep="\t", index_col=0)["subpop"]
    for name, genes in {"CD14+": ["LYZ", "S100A8"], "B cell": ["CD79A"], "NK cell": ["GNLY"]}.items():
        assert on.loc[lineage == name, result.filter(features=genes)[0].id].mean() > 0.9
