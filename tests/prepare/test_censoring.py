import json

import numpy as np
import pytest

import dbicl
from benchmarks.processed import centred, counts, cpm, edger, processed, row_z_scores, voom
from dbicl.prepare.record import UNTOUCHED, prepared_rows
from tests.prepared import prepared_from, values_of

SHAPE = 1500, 30


@pytest.mark.parametrize("steps", [[edger], [voom], [edger, centred], [voom, centred], [voom, row_z_scores]])
def test_zero_counts_tie_again_and_a_gene_that_is_off_stays_off(steps):
    random = np.random.default_rng(1)
    given = counts(random, np.zeros(SHAPE))
    given[:5, :15], given[:5, 15:] = 0, random.poisson(400, (5, 15))
    values = given
    for step in steps:
        values = step(values)
    prepared = values_of(prepared_from(values))
    assert (prepared[:5, :15].max(axis=1) < prepared[:5, 15:].min(axis=1)).all()
    assert [len(set(row)) for row in prepared[:5]] == [16] * 5
    zeros = np.where(given == 0, prepared, np.nan)[(given == 0).sum(axis=1) > 8]
    assert np.mean(np.nanmax(zeros, axis=1) == np.nanmin(zeros, axis=1)) > 0.97


def test_genes_that_are_off_in_some_tissues_keep_their_values_where_they_are_on():
    random = np.random.default_rng(3)
    values = random.normal(8, 1, (SHAPE[0], 1)) + random.normal(0, 0.4, SHAPE)
    for rows in np.arange(300).reshape(10, 30):
        values[np.ix_(rows, random.choice(30, random.integers(4, 26), replace=False))] = 0
    assert np.array_equal(values_of(prepared_from(values)), values)


def test_dim_rows_keep_their_values_for_the_search_and_are_no_evidence():
    values = processed("log CPM of shallow, uneven runs", SHAPE, 0)
    prepared, dim = prepared_from(values), np.flatnonzero(np.mean(values == 0, axis=1) > 0.3)
    ranks = prepared.ranks.gather(lambda each: each)[0]
    assert np.mean(ranks.varied[dim]) > 0.95
    assert np.median(ranks.unreliable[dim, 0]) > 0.9
    assert not ranks.unreliable[values.min(axis=1) > np.quantile(values, 0.7)].any()


@pytest.mark.parametrize("kind", ["counts", "log CPM", "voom"])
def test_a_failed_library_costs_only_its_own_cells(kind):
    values = processed(f"{kind} with two failed libraries", SHAPE, 0, block=(60, 12))
    (found,) = dbicl.find(values)
    assert found.cols.tolist() == list(range(12))
    assert np.sum(found.rows < 60) > 0.9 * max(60, len(found.rows))
    assert "2 very shallow samples" in prepared_from(values).record["summary"]


def test_a_sample_in_which_many_genes_are_off_keeps_them_and_blurs_no_other():
    values = np.log1p(cpm(counts(np.random.default_rng(0), np.zeros(SHAPE))))
    values[::3, 0] = 0
    prepared = prepared_from(values)
    assert not np.isnan(values_of(prepared)).any()
    assert prepared.record["modalities"][0]["limits"][0]["share"] < 0.35


@pytest.mark.parametrize(("code", "share"), [(-999, 0.003), (0, 0.2), (9999, 0.02)])
def test_a_scattered_value_far_from_all_others_means_missing(code, share):
    random = np.random.default_rng(0)
    holed = random.normal(25, 2, (SHAPE[0], 1)) + random.normal(0, 0.5, SHAPE)
    holed[random.random(SHAPE) < share] = np.nan
    prepared = prepared_from(np.nan_to_num(holed, nan=code))
    assert prepared.record["summary"] == f"{code} taken to mean missing"
    assert np.array_equal(values_of(prepared), holed, equal_nan=True)
    again = prepared_rows(prepared.record, prepared.axes, np.arange(99), np.nan_to_num(holed[:99], nan=code))
    assert np.array_equal(again, holed[:99], equal_nan=True)


def test_a_block_far_from_all_other_values_is_kept():
    values = np.random.default_rng(0).normal(size=SHAPE)
    values[:100, :8] = 50
    assert prepared_from(values).record["summary"] == UNTOUCHED


def test_a_floor_that_any_row_may_reach_leaves_most_values_as_evidence():
    random = np.random.default_rng(0)
    values = random.normal(size=SHAPE) * random.lognormal(0, 0.5, (SHAPE[0], 1)) + random.normal(0, 0.2, 30)
    filled = np.where(values + random.normal(size=SHAPE) < -1, values.min(axis=0), values)
    assert all(each["share"] < 0.3 for each in prepared_from(filled).record["modalities"][0]["limits"])


def test_zeros_among_log_ratios_are_measurements():
    values = processed("log ratios with zeros filled in", SHAPE, 0)
    assert np.array_equal(values_of(prepared_from(values)), values)


@pytest.mark.parametrize("decimals", [1, 2, 12])
def test_plain_noise_has_no_floor(decimals):
    for seed, shape in enumerate([(50, 6), (100, 20), (300, 12), (600, 60)] * 3):
        values = np.random.default_rng(seed).normal(size=shape).round(decimals)
        assert prepared_from(values).record["summary"] == UNTOUCHED


def test_imputed_means_become_missing_again():
    holed = processed("proteins with missing cells", SHAPE, 0)
    filled = np.where(np.isnan(holed), np.nanmean(holed, axis=0), holed)
    varied = (~np.isnan(holed)).sum(axis=1) > 1
    assert np.array_equal(np.isnan(values_of(prepared_from(filled)))[varied], np.isnan(holed)[varied])


@pytest.mark.parametrize("blocks", [[(100, 8)], [(100, 27)], [(60, 10)] * 3])
@pytest.mark.parametrize("pattern", ["column-constant", "row-constant", "shift-scale"])
def test_a_bicluster_that_repeats_values_is_not_censored(pattern, blocks):
    matrix, _ = dbicl.simulate(SHAPE, blocks=blocks, pattern=pattern)
    assert prepared_from(matrix).record["summary"] == UNTOUCHED


def test_blocks_at_the_top_of_their_rows_are_no_cap():
    random = np.random.default_rng(0)
    values = random.normal(size=(600, 30))
    for rows, cols in (slice(80), slice(5)), (slice(80, 160), slice(8, 18)), (slice(160, 240), slice(18, 30)):
        values[rows, cols] = random.uniform(4, 6, (80, 1))
    assert prepared_from(values).record["summary"] == UNTOUCHED


@pytest.mark.parametrize(
    "kind",
    [
        "ΔCt",
        "voom, rows z-scored",
        "voom with two failed libraries",
        "proteins, each sample's mean imputed",
        "whole numbers with offsets",
    ],
)
def test_the_record_survives_json_and_prepares_rows_again(kind):
    values = processed(kind, SHAPE, 0)
    prepared, rows = prepared_from(values, 400), np.arange(0, SHAPE[0], 7)
    record = json.loads(json.dumps(prepared.record, allow_nan=False))
    again = prepared_rows(record, prepared.axes, rows, values[rows])
    assert not np.array_equal(again, values[rows])
    np.testing.assert_allclose(again, values_of(prepared)[rows])


def test_a_repeated_sample_is_searched_once_and_still_shown():
    values = processed("two samples listed twice", SHAPE, 0)
    prepared = prepared_from(values)
    assert np.flatnonzero(np.isnan(values_of(prepared)).any(axis=0)).tolist() == [28, 29]
    assert np.array_equal(prepared_rows(prepared.record, prepared.axes, np.arange(9), values[:9]), values[:9])
