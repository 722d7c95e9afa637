import numpy as np
import pandas as pd
import pytest
import xarray as xr

import dbicl
from benchmarks.processed import processed
from dbicl.prepare.recipe import Runs
from dbicl.prepare.record import UNTOUCHED, prepared_rows
from tests.prepared import candidate, prepared_from, values_of

HEIGHT, WIDTH = 1200, 24


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def depth(random):
    return np.exp(random.normal(0, 0.5, WIDTH))


@pytest.fixture
def counts(random, depth):
    return random.poisson(np.exp(random.normal(2, 2, (HEIGHT, 1))) * depth)


def facts_of(prepared):
    return prepared.record["modalities"][0]


@pytest.mark.parametrize("pattern", ["trend", "column-constant", "shift-scale"])
def test_biclusters_are_not_taken_for_column_effects(pattern):
    matrix, _ = dbicl.simulate((600, 30), blocks=[(120, 10)] * 2, pattern=pattern)
    prepared = prepared_from(matrix)
    assert prepared.record["summary"] == UNTOUCHED
    assert np.array_equal(values_of(prepared), matrix)


def test_offsets_are_found_despite_a_bicluster(random):
    offsets, values = random.normal(size=WIDTH), random.normal(size=(HEIGHT, WIDTH))
    values[:150, :6] += 6
    found = np.array(facts_of(prepared_from(values + offsets))["offsets"])
    assert np.ptp(found - offsets) < 0.25


@pytest.mark.parametrize("transform", [np.asarray, np.log1p, lambda counts: np.round(np.log2(1 + counts), 3)])
def test_counts_get_size_factors_and_lose_their_faint_rows(counts, depth, transform):
    prepared = prepared_from(transform(counts), 500)
    assert np.ptp(np.log(facts_of(prepared)["size_factors"] / depth)) < 0.06
    faint = counts.mean(axis=1) < 5
    assert np.array_equal(np.isnan(values_of(prepared)).all(axis=1), faint)
    assert f"{faint.sum()} faint rows set aside" in prepared.record["summary"]


def test_every_correction_can_be_overridden(counts, random):
    assert prepared_from(counts, column_effects="keep").record["summary"] == UNTOUCHED
    assert facts_of(prepared_from(counts, min_count=0))["rows_set_aside"] == 0
    assert facts_of(prepared_from(counts, column_effects="keep", min_count=50))["rows_set_aside"] > 800
    level = 10 + random.normal(size=(HEIGHT, WIDTH))
    assert "offsets" in facts_of(prepared_from(level, column_effects="subtract"))
    assert "size_factors" in facts_of(prepared_from(level, column_effects="divide"))


def test_counts_of_even_depth_keep_their_ties(random):
    sparse = random.poisson(4, (HEIGHT, WIDTH)) * (random.random((HEIGHT, WIDTH)) < 0.2)
    assert prepared_from(sparse).record["summary"] == UNTOUCHED


def test_a_detection_limit_stays_tied(random, depth):
    values = np.maximum(
        20, np.exp(random.normal(4, 1, (HEIGHT, 1)) + random.normal(0, 0.3, (HEIGHT, WIDTH))) * depth
    )
    corrected = values_of(prepared_from(values))
    floors = np.where(values == 20, corrected, np.nan)[
        ((values == 20).sum(axis=1) > 1) & ~np.isnan(corrected[:, 0])
    ]
    assert len(floors) > 100
    assert np.array_equal(np.nanmin(floors, axis=1), np.nanmax(floors, axis=1))


def test_proportions_stay_proportions(random):
    logits = (
        random.choice([-2, 0, 2], (HEIGHT, 1))
        + random.normal(0, 0.4, (HEIGHT, WIDTH))
        + random.normal(0, 0.4, WIDTH)
    )
    prepared = prepared_from(1 / (1 + np.exp(-logits)))
    assert "logit" in prepared.record["summary"]
    assert 0 < values_of(prepared).min() < values_of(prepared).max() < 1


def test_failed_samples_become_missing(random):
    values = random.normal(size=(200, WIDTH))
    values[:, [2, 5]] = 0
    prepared = prepared_from(values)
    assert prepared.record["summary"] == "2 constant or off-scale samples left out"
    assert np.flatnonzero(np.isnan(values_of(prepared)).any(axis=0)).tolist() == [2, 5]


def test_each_modality_has_its_own_scale(counts, random):
    logs = random.normal(size=(100, WIDTH))
    prepared = prepared_from({"rna": counts, "protein": logs}, 700)
    assert prepared.record["summary"].startswith("rna: counts divided")
    assert np.array_equal(values_of(prepared)[HEIGHT:], logs)


def test_rows_are_drawn_from_each_modality_however_they_are_mixed(random):
    modality = random.choice(3, 30_000, p=[0.9, 0.08, 0.02])
    assert np.array_equal(Runs.of(modality).at(7, 400), modality[7:407])
    matrix = xr.DataArray(
        random.normal(size=(30_000, 6)),
        dims=("feature", "sample"),
        coords={"modality": ("feature", modality)},
    )
    drawn = prepared_from(matrix, 7000).sampled
    assert len(set(drawn)) == len(drawn)
    assert np.array_equal(np.bincount(modality[drawn]), np.minimum(np.bincount(modality), 8192))


@pytest.mark.parametrize(
    "kind", ["counts", "edgeR's log CPM", "voom, rows z-scored", "arrays of unequal gain"]
)
def test_the_order_of_the_file_plays_no_part(kind, random):
    values = processed(kind, (10_000, 20), 0)
    rows, cols = map(random.permutation, values.shape)
    expected = values_of(prepared_from(values))[rows][:, cols]
    np.testing.assert_allclose(values_of(prepared_from(values[rows][:, cols], 3000)), expected, 1e-3, 1e-3)


def test_the_record_is_enough_to_prepare_rows_again(random):
    values = random.normal(8, 2, (HEIGHT, 1)) * random.normal(1, 0.08, WIDTH) + random.normal(
        0, 0.3, (HEIGHT, WIDTH)
    )
    prepared, rows = prepared_from(values, batch=np.arange(WIDTH) % 2), np.arange(0, HEIGHT, 9)
    assert "by row level" in prepared.record["summary"]
    rows = rows[~np.isnan(values_of(prepared)[rows, 0])]
    assert len(rows) > 130
    assert prepared_rows(prepared.record, prepared.axes, rows, values[rows]) == pytest.approx(
        values_of(prepared)[rows]
    )


def test_batches_get_equal_means_and_holes_stay_holes(random):
    batch = np.arange(WIDTH) % 3
    values = random.normal(size=(200, WIDTH)) + random.normal(0, 3, (200, 3))[:, batch]
    values[::5, 4] = np.nan
    corrected = values_of(prepared_from(values, batch=batch, column_effects="keep"))
    means = [np.nanmean(corrected[:, batch == number], axis=1) for number in range(3)]
    assert np.ptp(means, axis=0) == pytest.approx(0, abs=1e-9)
    assert np.array_equal(np.isnan(corrected), np.isnan(values))


def test_groups_average_the_cells_that_are_present_and_expand_again():
    frame = pd.DataFrame([[1, 10, 3, np.nan], [np.nan, 2, np.nan, 4]], columns=list("abcd"))
    prepared = prepared_from(frame, groups={"d": "y", "c": "x", "b": "y", "a": "x"}, column_effects="keep")
    assert np.array_equal(values_of(prepared), [[2, 10], [np.nan, 3]], equal_nan=True)
    expanded = prepared.to_samples(candidate([0], [1, 0]))
    assert (expanded.cols.tolist(), expanded.levels.tolist()) == ([1, 3, 0, 2], [0, 0, 1, 1])


@pytest.mark.parametrize(
    ("preparation", "message"),
    [
        ({"batch": "lane"}, "not a sample annotation. The samples have: site"),
        ({"groups": [1, 2]}, "groups has 2 entries, but the matrix has 4 samples"),
        ({"groups": ["a", "", "b", None]}, "no value for 2 samples"),
        ({"groups": [1] * 4}, "one condition"),
        ({"batch": range(4)}, "a batch of its own"),
        ({"batch": "site", "groups": "site"}, "would remove the conditions"),
        ({"column_effects": "centre"}, "column_effects must be one of"),
        ({"min_count": -1}, "min_count must be"),
    ],
)
def test_impossible_preparations_name_their_cause(preparation, message):
    matrix = xr.DataArray(np.eye(4), dims=("feature", "sample"), coords={"site": ("sample", list("xxyy"))})
    with pytest.raises(dbicl.InputError, match=message):
        prepared_from(matrix, **preparation)
