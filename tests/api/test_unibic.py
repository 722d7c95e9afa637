import math

import dask.array
import numpy as np
import pytest
from click.testing import CliRunner
from scipy.stats import binom

import dbicl
from benchmarks.datasets import NOISE, noise, unibic_benchmark
from benchmarks.harness import Bench
from dbicl.cli import main
from dbicl.methods.unibic.groups import fewest_significant_rows
from dbicl.methods.unibic.options import UnibicOptions
from tests.naive.lcs import longest_rise, with_order


@pytest.fixture(scope="module")
def planted():
    return dbicl.simulate((400, 60), blocks=[(40, 20), (30, 25)], reversed_rows=0.2)


def contents(result):
    return [(b.rows.tolist(), b.signs.tolist(), b.cols.tolist(), b.log10_p) for b in result]


def cells(result):
    return {(frozenset(b.features), frozenset(b.samples)) for b in result}


@pytest.mark.parametrize(
    "pattern", ["trend", "column-constant", "row-constant", "shift-scale", "shift", "scale"]
)
@pytest.mark.parametrize("setting", ["unibic-150x100", "unibic-300x200"])
def test_the_papers_six_types_are_recovered(setting, pattern):
    matrix, truth = dbicl.simulate(setting=setting, pattern=pattern, seed=3)
    assert dbicl.scores.ce(dbicl.unibic(matrix), truth) >= 0.9


def test_rows_come_with_their_signs_and_most_rise(planted):
    matrix, truth = planted
    found = dbicl.unibic(matrix)
    assert cells(found) == cells(truth)
    for each in found:
        assert (np.diff(matrix.values[np.ix_(each.rows, each.cols)]) * each.signs[:, None] > 0).all()
        assert (each.signs < 0).mean() == pytest.approx(0.2)


def test_a_tall_row_constant_block_gains_no_stray_column():
    matrix, truth = dbicl.simulate((2000, 100), rows=100, cols=20, pattern="row-constant")
    found = dbicl.unibic(matrix, q=0.5)
    assert cells(found) == cells(truth)
    assert not found.col_levels.any()


def test_the_published_benchmark(shared_data, tmp_path):
    sets = unibic_benchmark(Bench(tmp_path, quick=True, data_folder=shared_data))
    scores = [dbicl.scores.ce(dbicl.unibic(s.values, max_biclusters=len(s.truth)), s.truth) for s in sets]
    assert np.mean(scores) >= 0.9


@pytest.mark.parametrize("kind", NOISE)
def test_noise_gives_nothing(kind):
    assert [len(dbicl.unibic(noise(kind, shape, 0))) for shape in [(120, 20), (600, 50)]] == [0, 0]


def test_flat_rows_and_missing_cells_are_no_evidence(planted):
    matrix, truth = planted
    outside = np.setdiff1d(np.arange(400), truth.row_indices)
    values = matrix.values.copy()
    values[outside[:30]], values[outside[30:60]], values[outside[60:90], 5:] = 0, 7, np.nan
    values[np.random.default_rng(0).random(values.shape) < 0.08] = np.nan
    assert cells(dbicl.unibic(matrix.copy(data=values))) == cells(truth)


@pytest.mark.parametrize("min_rows", [None, 6])
@pytest.mark.parametrize("seed", range(3))
def test_a_broad_bicluster_with_one_row_in_each_partition_is_found(seed, min_rows):
    rng = np.random.default_rng(seed)
    values, rows, cols = rng.normal(size=(300, 100)), np.arange(0, 300, 50) + seed, rng.permutation(100)[:45]
    with_order(values, rows, cols, rng)
    found = dbicl.unibic(values, min_rows=min_rows, partition_rows=25, seed=seed)
    assert [(b.rows.tolist(), set(b.cols)) for b in found] == [(rows.tolist(), set(cols))]
    assert found.attrs["search"]["smallest_size_covered"] <= 6


@pytest.mark.parametrize("shuffle", [True, False])
def test_biclusters_of_the_covered_rows_are_missed_within_the_risk(shuffle):
    matrix, truth = dbicl.simulate((3000, 150), blocks=[(40, 45)] * 40, shuffle=shuffle)
    found = dbicl.unibic(matrix, q=0.5, covered_rows=40, partition_rows=1100)
    assert found.attrs["search"]["covered_rows"] == 40 < found.attrs["search"]["smallest_size_covered"]
    assert "at least 99%" in found.notes[-1]
    assert len(cells(truth) - cells(found)) <= binom.isf(0.01, 40, 0.01)


def test_a_narrow_bicluster_of_all_rows_hides_no_other():
    matrix, truth = dbicl.simulate((600, 60), blocks=[(60, 30), (30, 20), (30, 20)])
    everywhere = np.sort(np.random.default_rng(0).normal(size=(600, 7)), axis=1)
    found = dbicl.unibic(np.hstack([matrix.values, everywhere]), q=0.5, column_effects="keep")
    assert dbicl.scores.match_score(truth, found, over="cells") >= 0.9


def test_a_large_bicluster_that_fills_the_seed_list_hides_no_other(monkeypatch):
    for module in ("dbicl.methods.unibic", "dbicl.methods.unibic.seed_list"):
        monkeypatch.setattr(f"{module}.LIST_PAIRS", 20)
    matrix, truth = dbicl.simulate((800, 80), blocks=[(100, 35), (20, 22)], reversed_rows=0.5)
    assert cells(dbicl.unibic(matrix, q=0.5)) == cells(truth)


@pytest.mark.parametrize("partition_rows", [None, 90])
def test_chunks_and_threads_change_nothing(partition_rows):
    values = np.round(dbicl.simulate((400, 60), rows=40, cols=18, noise=0.1, missing=0.03)[0].values, 1)
    inputs = [(values, 1), (values, 5), (dask.array.from_array(values, (37, 11)), 2)]
    one, *others = (
        contents(dbicl.unibic(data, partition_rows=partition_rows, client=dbicl.Threads(n_threads)))
        for data, n_threads in inputs
    )
    assert one
    assert others == [one, one]


@pytest.mark.slow
def test_processes_change_nothing(planted):
    with dbicl.local_cluster(2, n_threads=1) as client:
        found = dbicl.unibic(planted[0], partition_rows=90, client=client)
    assert contents(found) == contents(dbicl.unibic(planted[0], partition_rows=90))


@pytest.mark.slow
def test_more_columns_than_16_bits_hold():
    rng = np.random.default_rng(0)
    values, rows, cols = rng.normal(size=(24, 66_000)), np.arange(0, 24, 2), np.arange(60_000, 66_000, 2)
    with_order(values, rows, cols, rng)
    (found,) = dbicl.unibic(values, column_effects="keep")
    assert (found.rows.tolist(), sorted(found.cols)) == (rows.tolist(), cols.tolist())


@pytest.mark.parametrize("consistency", [0.7, 0.85, 1])
def test_consistency_decides_which_rows_belong(consistency):
    rng = np.random.default_rng(0)
    values, cols = rng.normal(size=(300, 60)), np.arange(20)
    with_order(values, range(60), cols, rng)
    for row in range(30):
        values[row, rng.permutation(20)[: row % 8]] = rng.normal(size=row % 8)
    lengths = np.array([max(longest_rise(row[cols]), longest_rise(-row[cols])) for row in values])
    best = dbicl.unibic(values, consistency=consistency, column_effects="keep")[0]
    assert sorted(best.cols) == cols.tolist()
    assert best.rows.tolist() == np.flatnonzero(lengths >= consistency * 20 - 1e-9).tolist()


def test_separation_keeps_to_the_regulated_cells():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(400, 100))
    values[:25, :20] = np.sort(np.hstack([rng.uniform(-0.3, 0.3, (25, 8)), rng.uniform(3, 6, (25, 12))]))
    widths = [dbicl.unibic(values, q=q, column_effects="keep")[0].shape for q in (0.15, 0.5)]
    assert widths == [(25, 12), (25, 20)]


@pytest.mark.parametrize("r", [2, 5, 15])
def test_coarse_ranks_still_show_a_trend(planted, r):
    assert dbicl.scores.ce(dbicl.unibic(planted[0], q=0.5, r=r), planted[1]) >= 0.9


def test_the_default_q_is_capped_and_never_rounded():
    assert UnibicOptions().settings(20) == [(0.5, 20)]
    assert UnibicOptions().settings(6000) == [(0.5, 6000), (0.0025, 15)]


@pytest.mark.parametrize(
    ("discrete", "rising"), [(True, [-3, -2, -1, 1, 2, 3]), ("ranks", [-1, -2, -3, 3, 2, 1])]
)
def test_discrete_classes_are_read_in_their_order_and_zero_is_inactive(discrete, rising):
    values = np.random.default_rng(0).integers(-3, 4, (300, 60))
    values[:25, :18], values[:25, 18:24], values[100:140] = np.repeat(rising, 3), 0, 0
    (found,) = dbicl.unibic(values, discrete=discrete)
    assert found.rows.tolist() == list(range(25))
    assert (found.cols // 3).tolist() == found.levels.tolist() == np.repeat(range(6), 3).tolist()


def test_sizes_and_the_number_asked_for(planted):
    shapes = [
        [each.shape for each in dbicl.unibic(planted[0], **options)]
        for options in ({"min_rows": 35}, {"min_rows": 0.09}, {"min_cols": 22}, {"max_biclusters": 1})
    ]
    assert shapes == [[(40, 20)], [(40, 20)], [(30, 25)], [(30, 25)]]


def test_the_overlap_filter():
    matrix, _ = dbicl.simulate((300, 120), blocks=[(25, 25)] * 2, overlap=6)
    results = [dbicl.unibic(matrix, max_overlap=share) for share in (0.5, 0)]
    assert [int((each.n_cols == 25).sum()) for each in results] == [2, 1]


def test_a_gene_list_restricts_the_rows(planted):
    matrix, truth = planted
    listed = matrix["feature"].values[::2]
    expected = {(frozenset(b.features) & set(listed), frozenset(b.samples)) for b in truth}
    assert cells(dbicl.unibic(matrix, features=listed)) == expected


def test_seeds_around_a_gene_give_its_bicluster(planted):
    matrix, truth = planted
    gene = np.setdiff1d(truth[0].features, truth[1].features)[0]
    assert cells(dbicl.unibic(matrix, containing=gene)) == cells(truth[:1])


def test_known_biclusters_expand_in_another_matrix_by_label(planted):
    matrix, truth = planted
    known = dbicl.unibic(matrix[:200])
    lost = truth[0].samples[4]
    other = matrix[::-1, ::-1].drop_sel(sample=lost)
    expected = {(features, samples - {lost}) for features, samples in cells(truth)}
    assert known.n_rows.sum() < truth.n_rows.sum()
    assert cells(dbicl.unibic(other, expand=known)) == expected
    unrelated = matrix.copy(data=np.random.default_rng(1).normal(size=matrix.shape))
    assert len(dbicl.unibic(unrelated, expand=known)) == 0
    with pytest.raises(dbicl.InputError, match="lacks the samples"):
        dbicl.unibic(matrix.assign_coords(sample=[f"other{n}" for n in range(60)]), expand=known)


@pytest.mark.parametrize("shape", [(2, 2), (2, 50), (5, 3), (50, 3)])
def test_tiny_and_flat_matrices_give_nothing(shape):
    assert len(dbicl.unibic(np.random.default_rng(0).normal(size=shape))) == 0
    assert len(dbicl.unibic(np.ones(shape))) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"q": 0.6}, "q must be"),
        ({"q": 0}, "q must be"),
        ({"r": 0}, "r must be"),
        ({"consistency": 0.5}, "above 0.5"),
        ({"discrete": True}, "whole numbers"),
        ({"discrete": True, "r": 3}, "leave out q and r"),
        ({"containing": "nobody"}, "nobody"),
        ({"features": ["nobody"]}, "nobody"),
        ({"expand": [1]}, "a result or its path"),
    ],
)
def test_bad_options_are_named(planted, options, message):
    with pytest.raises(dbicl.InputError, match=message):
        dbicl.unibic(planted[0], **options)


@pytest.mark.parametrize(("n_rows", "n_cols", "width"), [(150, 100, 20), (2000, 100, 7), (2000, 20, 5)])
def test_the_fewest_significant_rows_are_ben_dors(n_rows, n_cols, width):
    bounds = (
        math.perm(n_cols, width) * 1.0 * binom.sf(np.arange(n_rows) - 1, n_rows, 1 / math.factorial(width))
    )
    assert fewest_significant_rows(n_rows, n_cols, width, 0.05) == np.argmax(bounds <= 0.05)


def test_the_command_line_passes_its_options_on(planted, tmp_path, monkeypatch):
    matrix, truth = planted
    monkeypatch.chdir(tmp_path)
    matrix.to_pandas().to_csv("m.tsv", sep="\t")
    (tmp_path / "genes.txt").write_text("\r\n".join(matrix["feature"].values[:250]), encoding="utf-8-sig")
    for flags in ("-o part.zarr -q 0.5 -r 60 --features genes.txt", "-o all.zarr --expand part.zarr"):
        ran = CliRunner().invoke(main, ["run", "m.tsv", "--method", "unibic", *flags.split()])
        assert ran.exit_code == 0, ran.output
    assert dbicl.open_result("part.zarr").row_indices.max() < 250
    assert cells(dbicl.open_result("all.zarr")) == cells(truth)
