import numpy as np
import pytest

import dbicl
from benchmarks.datasets import unibic_benchmark
from benchmarks.harness import Bench
from benchmarks.modules import Modules
from benchmarks.processed import processed
from benchmarks.suites.biology import TERMS, judge_of, load

MODULES = {"shape": (1000, 100), "blocks": [(100, 15)] * 4, "reversed_rows": 0.2}
SETTINGS = {
    "square": {"shape": (300, 200), "blocks": [(25, 25)] * 5, "reversed_rows": 0.2},
    "narrow": {"shape": (2000, 100), "blocks": [(220, 9)] * 8, "reversed_rows": 0.2},
    "broad": {"shape": (2000, 500), "blocks": [(50, 70)] * 4, "reversed_rows": 0.2},
    "few rows": {"shape": (4000, 300), "blocks": [(12, 90)] * 3, "reversed_rows": 0.2},
    "longer than is graded": {"shape": (300, 2000), "blocks": [(30, 300)] * 2, "noise": 0.05},
    "noisy": {**MODULES, "noise": 0.15},
    "replaced cells": {"shape": (1000, 75), "blocks": [(120, 12)] * 4, "replaced": 0.05},
    "missing": {**MODULES, "missing": 0.1},
    "counts": {**MODULES, "shape": (2000, 60), "background": "counts"},
    "row-constant": {**MODULES, "pattern": "row-constant", "reversed_rows": 0, "missing": 0.1},
    "above the background": {**MODULES, "lift": 4, "reversed_rows": 0},
    "overlapping": {"setting": "unibic-overlap-6"},
    "half of the rows": {"shape": (1000, 20), "blocks": [(500, 10)]},
    "very many": {"shape": (8000, 100), "blocks": [(100, 12)] * 60},
}


@pytest.mark.parametrize("name", SETTINGS)
def test_planted_biclusters_are_recovered(name):
    matrix, truth = dbicl.simulate(**SETTINGS[name], seed=11)
    assert dbicl.scores.ce(dbicl.find(matrix), truth) >= 0.95


def test_order_and_signs_are_the_planted_ones():
    matrix, (truth,) = dbicl.simulate((400, 40), blocks=[(40, 12)], reversed_rows=0.25)
    (found,) = dbicl.find(matrix)
    for field in "rows", "signs", "cols":
        assert np.array_equal(getattr(found, field), getattr(truth, field))


def test_a_block_among_zeros_is_not_padded_with_them():
    random = np.random.default_rng(0)
    values = (1 + random.poisson(3, (1500, 60))) * (random.random((1500, 60)) < 0.2)
    values[:100, 10:22] = np.cumsum(1 + random.poisson(2, (100, 12)), axis=1)
    assert dbicl.scores.ce(dbicl.find(values), [(range(100), range(10, 22))]) >= 0.9


def test_failed_samples_and_empty_rows_do_not_join():
    matrix, truth = dbicl.simulate((300, 30), blocks=[(40, 10)] * 2)
    assert dbicl.scores.ce(dbicl.find(np.pad(matrix.values, ((0, 30), (0, 5)))), truth) >= 0.95


def test_a_small_modality_is_heard_beside_a_large_one():
    large, _ = dbicl.simulate((6000, 60), blocks=[(900, 40)] * 3, noise=0.3)
    small, (truth,) = dbicl.simulate((80, 60), blocks=[(12, 30)], seed=1)
    result = dbicl.find({"large": large, "small": small})
    assert dbicl.scores.recovery(result, [(truth.rows + 6000, truth.cols)]) >= 0.9


def test_modules_come_out_from_under_one_dominant_axis():
    random = np.random.default_rng(0)
    module = np.arange(2000) // 100
    values = np.outer(random.uniform(0.5, 1.5, 2000) * np.where(module % 2, 1, -1), random.normal(size=80))
    values += 0.7 * random.normal(size=(20, 80))[module] + 0.7 * random.normal(size=values.shape)
    shares = [np.bincount(module[each.rows], minlength=20) / len(each.rows) for each in dbicl.find(values)]
    assert (np.max(shares, axis=0) > 0.6).sum() >= 18


def test_the_published_benchmark(shared_data, tmp_path):
    scores = {}
    for planted in unibic_benchmark(Bench(tmp_path, data_folder=shared_data)):
        scores.setdefault(planted.family, []).append(
            dbicl.scores.ce(dbicl.find(planted.values), planted.truth)
        )
    assert min(map(np.mean, scores.values())) >= 0.9
    assert np.concatenate(list(scores.values())).mean() >= 0.97


def test_yeast_modules_are_many_and_known(shared_data, tmp_path):
    study = load(Bench(tmp_path, data_folder=shared_data), "yeast stress")
    found = Modules.of(dbicl.find(study.matrix))
    assert study.scores["terms"](found) >= 55
    judge = judge_of(Bench(tmp_path, data_folder=shared_data), study.matrix, TERMS["yeast stress"])
    assert np.mean([judge.terms([rows]) > 0 for rows in found.rows]) >= 0.6


@pytest.mark.parametrize(("spread", "width"), [(0.25, 12), (0.02, 20)])
def test_an_exact_order_takes_in_no_sample_that_is_merely_typical_of_every_row(spread, width):
    random = np.random.default_rng(0)
    values = random.normal(size=(2000, 60)) * np.where(np.arange(60) < 8, spread, 1)
    cells = np.ix_(np.arange(100), np.arange(60 - width, 60))
    values[cells] = np.sort(values[cells], axis=1)
    assert sorted(dbicl.find(values, column_effects="keep")[0].cols) == list(range(60 - width, 60))


@pytest.mark.parametrize("seed", [4, 5, 8])
def test_a_noisy_order_is_not_lost_to_the_few_of_its_rows_that_are_most_alike(seed):
    (found,) = dbicl.find(processed("unequal spread", (2000, 40), seed, (80, 12)))
    assert sorted(found.cols) == list(range(12))
    assert np.mean(found.rows < 80) > 0.9


@pytest.mark.parametrize("seed", [2, 7])
def test_an_order_is_not_lost_where_poorer_seeds_grow_into_its_extension(seed):
    matrix, truth = dbicl.simulate((5000, 12), blocks=[(400, 6)] * 3, reversed_rows=0.2, seed=seed)
    assert dbicl.scores.ce(dbicl.find(matrix), truth) > 0.94


def test_rows_that_are_tied_nearly_everywhere_join_no_constant_block():
    random = np.random.default_rng(0)
    values = random.normal(size=(1500, 60))
    values[:80, :10] = random.normal(size=(80, 1))
    values[80:110, :58] = 1.0
    (block,) = [each for each in dbicl.find(values) if 0 in each.rows]
    assert block.rows.tolist() == list(range(80))


def test_rounded_segments_of_copy_number_are_found_but_not_as_constant_blocks():
    random = np.random.default_rng(0)
    segments = np.repeat(random.laplace(0, 0.06, (30, 80)), 60, axis=0)
    values = (
        segments + random.normal(0, 0.2, segments.shape) * (random.random(segments.shape) < 0.03)
    ).round(2)
    result = dbicl.find(values)
    assert len(result) >= 25
    assert "constant block" not in set(result.to_frame()["kind"])
