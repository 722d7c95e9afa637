import inspect
from itertools import combinations

import dask.array as da
import numpy as np
import pytest
from click.testing import CliRunner
from scipy.stats import hypergeom

import dbicl
from benchmarks.datasets import NOISE, noise
from dbicl.cli import bicspam_options, run, search_options
from dbicl.methods.bicspam import chance, falling, sample
from tests.results import contents

BARE = {"merge": "none", "extend": "none", "filter": "none"}


def planted(**options):
    return dbicl.simulate(**{"shape": (400, 24), "blocks": [(90, 8), (70, 8)], "seed": 1, **options})


def search(matrix, **options):
    """Stops once the two biclusters are in, which spares the low supports."""
    return dbicl.bicspam(matrix, **{"stop_biclusters": 2, "stop_coverage": 1.0, **options})


def test_defaults_recover_the_papers_setting_and_nothing_else():
    matrix, truth = dbicl.simulate(setting="bicspam-500x50", seed=3)
    found = dbicl.bicspam(matrix)
    assert dbicl.scores.ce(found, truth) > 0.95
    assert (found.log10_p < -2).all()


@pytest.mark.parametrize(
    ("planting", "options", "least"),
    [
        ({"uniform_noise": 0.3}, {}, 0.9),
        ({"replaced": 0.1}, {}, 0.85),
        ({"blocks": [(150, 22)], "noise": 0.2}, {"stop_biclusters": 1}, 0.95),
        ({"missing": 0.05}, {"missing": "delta"}, 0.95),
        ({"missing": 0.05}, {"missing": "relaxed"}, 0.95),
        ({"lift": 4.0}, {"column_effects": "keep"}, 0.95),
        ({"pattern": "row-constant"}, {}, 0.99),
        ({}, {"preset": "paper", "n_items": 20, "stop_biclusters": 50, "min_rows": 40}, 0.85),
        ({"missing": 0.03}, {"preset": "dynamic"}, 0.9),
        ({}, {"n_items": [7, 10, 20]}, 0.95),
        ({}, {"n_items": 12, "ties": "xor", "boundary": 0.6}, 0.95),
        ({}, {"discretise": "depth", "discretise_by": "rows", "n_items": 12}, 0.95),
        ({}, {"support": 0.15, "kind": "maximal", **BARE}, 0.9),
        ({}, {"support": 60, "epsilon": 0.06, "risk": 0.1}, 0.95),
        ({"replaced": 0.04}, {**BARE, "support": 0.1, "merge": "overlap"}, 0.8),
        ({"replaced": 0.04}, {**BARE, "support": 0.1, "merge": "homogeneity"}, 0.8),
        ({"uniform_noise": 0.2}, {**BARE, "extend": "greedy", "filter": "greedy", "homogeneity": 0.8}, 0.7),
        ({"replaced": 0.04}, {**BARE, "support": 0.15, "extend": "support"}, 0.8),
    ],
)
def test_each_option_recovers_what_it_is_for(planting, options, least):
    matrix, truth = planted(**planting)
    assert dbicl.scores.ce(search(matrix, **options), truth) >= least


@pytest.mark.parametrize("seed", range(3))
def test_an_axis_that_most_genes_follow_neither_fills_a_bicluster_nor_ends_the_search(seed):
    generator = np.random.default_rng(seed)
    loadings = generator.normal(size=(1000, 1))
    values = loadings * generator.normal(size=30) + generator.normal(size=(1000, 30))
    values[:120, :10] = np.sort(values[:120, :10])
    found = dbicl.bicspam(values, stop_biclusters=3)
    assert len(found) >= 3
    assert found.n_rows.max() < 150
    assert (found[0].rows.tolist(), found[0].cols.tolist()) == (list(range(120)), list(range(10)))


def test_leukaemia_gives_several_biclusters_of_a_size_to_read(shared_data):
    found = dbicl.bicspam(shared_data / "real" / "leukemia_all.tsv.gz", stop_biclusters=3, progress=False)
    assert found.attrs["search"]["stopped_because"] == "enough biclusters"
    assert found.n_rows.max() < 500


def test_remining_leaves_exact_biclusters():
    matrix, truth = planted(replaced=0.05)
    found = search(matrix, filter=["statistical", "remine"])
    assert search(matrix).tolerance.min() > 0 == found.tolerance.max()
    assert dbicl.scores.match_score(truth, found) > 0.6


def test_reversed_rows_join_only_with_symmetries():
    matrix, truth = planted(reversed_rows=0.3)
    found = search(matrix, symmetries="rows")
    assert dbicl.scores.ce(found, truth) > 0.95
    for each in found:
        assert 0.2 < (each.signs < 0).mean() < 0.4
        assert (np.diff(matrix.values[np.ix_(each.rows, each.cols)] * each.signs[:, None]) > 0).all()
    assert (search(matrix).row_signs == 1).all()


def test_negated_columns_are_found_with_their_signs():
    matrix, truth = planted(shape=(400, 16), blocks=[(100, 8)])
    values = matrix.values.copy()
    values[:, truth[0].cols[[1, 6]]] *= -1
    found = search(values, symmetries="columns", stop_biclusters=1)[0]
    assert found.cols.tolist() == truth[0].cols.tolist()
    assert found.col_signs.tolist() == [1, -1, 1, 1, 1, 1, -1, 1]


def test_coherence_on_columns_is_the_transposed_search():
    matrix, _ = planted(reversed_rows=0.3)
    upright = search(matrix.values, symmetries="rows", min_rows=50, min_cols=6)
    across = search(matrix.values.T, coherence="columns", symmetries="columns", min_rows=6, min_cols=50)
    assert across.matrix_shape == (24, 400)
    assert len(across) == 2
    for one, other in zip(upright, across, strict=True):
        np.testing.assert_equal((one.rows, one.signs, one.cols), (other.cols, other.col_signs, other.rows))


def test_defaults_refer_to_the_matrix_as_given_under_coherence_on_columns():
    values = planted()[0].values.T
    options = {"coherence": "columns", "normalise": "zscore", "column_effects": "keep"}
    shifted = search(values + 100 * np.arange(24)[:, None], **options)
    assert shifted.n_rows.tolist() == [8, 8]
    assert shifted.attrs["search"]["settings"]["normalise_by"] == "rows"
    np.testing.assert_equal(shifted.col_indices, search(values, normalise_by="rows", **options).col_indices)


@pytest.mark.parametrize("over", ["rows", "columns", "cells"])
def test_exclusive_structures_share_nothing(over):
    matrix, _ = planted(blocks=[(90, 10), (80, 10)], overlap=(20, 3))
    found = search(matrix, exclusive=over)
    assert len(found) == 2
    for one, other in combinations(found, 2):
        rows, cols = len(np.intersect1d(one.rows, other.rows)), len(np.intersect1d(one.cols, other.cols))
        assert {"rows": rows, "columns": cols, "cells": rows * cols}[over] == 0


def test_exhaustive_and_exclusive_rows_and_columns():
    found = search(planted()[0], exclusive="rows", exhaustive="both")
    assert sorted(found.row_indices) == list(range(400))
    assert set(found.col_indices) == set(range(24))


def test_each_stop_is_recorded():
    matrix, _ = planted()
    reasons = {
        "enough biclusters": {"stop_biclusters": 1},
        "enough coverage": {},
        "support reached min_rows": {"min_rows": 80},
    }
    for reason, options in reasons.items():
        assert dbicl.bicspam(matrix, **options).attrs["search"]["stopped_because"] == reason
    assert dbicl.bicspam(matrix, min_rows=80).n_rows.tolist() == [90]
    narrow = dbicl.bicspam(noise("Gaussian", (300, 6), 0)).attrs["search"]
    assert narrow["stopped_because"] == "no smaller bicluster could be significant"


def test_a_search_that_cannot_reach_min_rows_says_so(monkeypatch, capsys):
    monkeypatch.setattr(falling, "STEPS_A_SUPPORT", 10**6)
    dbicl.bicspam(noise("Gaussian", (1000, 24), 0), min_rows=5)
    assert "dbicl.find" in capsys.readouterr().err


@pytest.mark.parametrize("kind", NOISE)
def test_noise_gives_nothing(kind):
    assert len(dbicl.bicspam(noise(kind, (300, 16), 0), progress=False)) == 0


@pytest.mark.parametrize("shape", [(2, 2), (2, 9), (9, 2), (40, 3)])
@pytest.mark.parametrize("preset", ["default", "paper", "dynamic"])
def test_tiny_and_constant_matrices_give_nothing(shape, preset):
    for values in (np.ones(shape), noise("Gaussian", shape, 0)):
        assert len(dbicl.bicspam(values, preset=preset, progress=False)) == 0


@pytest.mark.parametrize("options", [{}, {"extend": "greedy", "filter": "none"}, {"support": 0.15}])
def test_a_sample_finds_the_rows_of_all_partitions_on_any_chunks_and_threads(monkeypatch, options):
    monkeypatch.setattr(sample, "SAMPLE_ROWS", (500, 500))
    matrix, truth = planted(shape=(2400, 20), blocks=[(500, 8), (400, 8)], shuffle=False)
    one = search(matrix.values, partition_rows=700, client=dbicl.Threads(1), **options)
    lazy = da.from_array(matrix.values, (333, 7))
    many = search(lazy, partition_rows=700, client=dbicl.Threads(5), **options)
    assert dbicl.scores.ce(one, truth) > 0.8
    np.testing.assert_equal(contents(one), contents(many))


def test_what_a_sample_is_too_small_to_show_is_mined_from_all_rows(monkeypatch, tmp_path):
    monkeypatch.setattr(sample, "SAMPLE_ROWS", (300, 300))
    matrix, truth = planted(shape=(9000, 8), blocks=[(25, 8)])
    found = dbicl.bicspam(matrix, partition_rows=2000, client=dbicl.Threads(1), checkpoint=tmp_path)
    assert dbicl.scores.ce(found, truth) > 0.9
    assert found.attrs["search"]["rows_mined"] == 9000
    for options in ({"checkpoint": tmp_path}, {"client": dbicl.Threads(3)}):
        np.testing.assert_equal(
            contents(dbicl.bicspam(matrix, partition_rows=2000, **options)), contents(found)
        )
    monkeypatch.setattr(chance, "STEPS_A_CELL", 0)
    assert len(dbicl.bicspam(matrix, progress=False)) == 0


def test_min_rows_is_mined_exactly_where_the_quotas_stop_short_of_it(monkeypatch):
    monkeypatch.setattr(falling, "STEPS_A_SUPPORT", 10**5)
    monkeypatch.setattr(falling, "STEPS_FOR_FOURS", 0)
    matrix, truth = planted(shape=(3000, 14), blocks=[(30, 8)])
    found = dbicl.bicspam(matrix, min_rows=30)
    assert dbicl.scores.ce(found, truth) > 0.9
    assert found.attrs["search"]["exact_support"] == 30


def test_a_sample_keeps_its_promise():
    for sampled in (3, 40, 400):
        n_rows = chance.guaranteed_support(sampled, 4096, 10**6)
        assert 1e-4 < hypergeom.cdf(sampled - 1, 10**6, n_rows, 4096) <= 0.01


@pytest.mark.parametrize("options", [{"max_biclusters": 1}, {"support": 0.15}, BARE, {"exclusive": "rows"}])
def test_containing_gives_the_named_feature_s_bicluster_alone(options):
    matrix, truth = planted()
    row = np.setdiff1d(truth[1].rows, truth[0].rows)[0]
    found = dbicl.bicspam(matrix, containing=matrix.feature.values[row], **{"min_rows": 60, **options})
    assert all(row in each.rows for each in found)
    assert dbicl.scores.ce(found[:1], truth[1:]) > 0.9


def test_containing_finds_a_module_that_is_too_small_to_be_mined(monkeypatch):
    monkeypatch.setattr(falling, "STEPS_A_SUPPORT", 10**6)
    monkeypatch.setattr(falling, "STEPS_IN_BLOCKS", 10**5)
    matrix, truth = planted(shape=(600, 40), blocks=[(10, 20)], reversed_rows=0.3)
    found = dbicl.bicspam(matrix, containing=truth[0].features[0])
    assert found.attrs["search"]["patterns"] == 0
    assert dbicl.scores.ce(found, truth) > 0.8


def test_containing_names_a_row_of_the_matrix_as_given_under_coherence_on_columns():
    matrix, truth = planted()
    row = np.setdiff1d(truth[1].cols, truth[0].cols)[0]
    frame = matrix.to_pandas().T
    (found,) = search(frame, coherence="columns", containing=frame.index[row], stop_biclusters=1)
    assert found.rows.tolist() == truth[1].cols.tolist()


def test_a_checkpoint_resumes_to_the_same_result(tmp_path):
    matrix, _ = planted()
    first = search(matrix, checkpoint=tmp_path / "stages")
    for stage in sorted((tmp_path / "stages").glob("support*"))[::2]:
        stage.unlink()
    np.testing.assert_equal(contents(search(matrix, checkpoint=tmp_path / "stages")), contents(first))


def test_a_broad_bicluster_in_a_wide_matrix_is_grown_from_a_block():
    matrix, truth = dbicl.simulate((60, 1500), blocks=[(25, 200)])
    assert dbicl.scores.ce(search(matrix, stop_biclusters=1), truth) > 0.95


@pytest.mark.slow
def test_more_columns_than_sixteen_bits_can_rank():
    matrix, truth = dbicl.simulate((40, 66_000), blocks=[(20, 8000)])
    assert dbicl.scores.ce(search(matrix, stop_biclusters=1), truth) > 0.9


@pytest.mark.slow
def test_worker_processes_give_the_same_result():
    matrix, _ = planted(uniform_noise=0.2, missing=0.03)
    for options in ({"missing": "delta", "partition_rows": 150}, {"filter": "remine", "support": 0.1}):
        on_threads = contents(search(matrix, **options))
        with dbicl.local_cluster(2, n_threads=1) as client:
            np.testing.assert_equal(contents(search(matrix, client=client, **options)), on_threads)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"containing": "XIST"}, "no feature's label"),
        ({"preset": "best"}, "preset must be one of"),
        ({"extend": ["greedy", "none"]}, "cannot go with other"),
        ({"n_items": 1}, "n_items must be"),
        ({"symmetries": True}, "symmetries must be one of"),
        ({"epsilon": 0.01}, "Give support too"),
        ({"support": 500}, "only 400 rows"),
        ({"support": 3, "max_patterns": 100}, "Raise support"),
        ({"coherence": "columns", "batch": "site"}, "cannot go with coherence"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(dbicl.InputError, match=message):
        dbicl.bicspam(planted()[0], **options)


def test_every_keyword_has_a_flag_that_reaches_the_search(tmp_path):
    flags = {option.name for option in [*bicspam_options.OPTIONS, *search_options.SHARED_OPTIONS]}
    assert set(inspect.signature(dbicl.bicspam).parameters) - flags == {
        "data",
        "client",
        "progress",
        "checkpoint",
    }
    planted()[0].to_pandas().to_csv(tmp_path / "matrix.csv")
    words = "--method bicspam --support 0.17 --n-items 20 --n-items 30 --extend greedy --max-memory 1GB"
    arguments = [str(tmp_path / "matrix.csv"), "-o", str(tmp_path / "out.zarr"), *words.split()]
    assert (
        CliRunner().invoke(run.command, arguments, catch_exceptions=False).output.startswith("2 biclusters")
    )
    settings = dbicl.open_result(tmp_path / "out.zarr").attrs["search"]["settings"]
    assert (settings["n_items"], settings["extend"], settings["support"]) == ([20, 30], ["greedy"], 0.17)
