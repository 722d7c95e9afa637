import numpy as np
import pytest

import dbicl
from dbicl.prepare.background import MOST_COLS, measure_background
from tests.prepared import background_of, prepared_from


def units_of(profiles):
    return np.vstack(profiles.gather(lambda part: part.units()))


def spread(units):
    """The SD of unrelated rows' cosines, as a multiple of that in white noise."""
    return np.std(units[:300] @ units[300:600].T) * np.sqrt(units.shape[1] - 1)


@pytest.mark.parametrize("partition_rows", [None, 333])
def test_whitening_takes_out_the_axes_and_leaves_a_programme(partition_rows):
    matrix, (truth,) = dbicl.simulate((1500, 60), background="realistic", programmes=[15])
    background = background_of(prepared_from(matrix, partition_rows, column_effects="keep"))
    plain, white = units_of(background.plain.profiles), units_of(background.white.profiles)
    assert plain[:50] @ plain[:50].T == pytest.approx(np.corrcoef(matrix[:50]), abs=0.01)
    assert spread(white) < 1.1 < 1.4 < spread(plain)
    members = white[truth.rows] * truth.signs[:, None]
    assert np.median(members @ members.T) > 0.35
    assert background.correlation > 1.4


def test_white_noise_stays_as_it_is():
    background = background_of(prepared_from(np.random.default_rng(0).normal(size=(1500, 60))))
    assert (units_of(background.plain.profiles) * units_of(background.white.profiles)).sum(1).min() > 0.97
    assert background.correlation < 1.1


def test_each_assay_loses_its_own_axes_and_has_its_own_scale():
    first, second = (dbicl.simulate((900, 40), background="realistic", seed=seed)[0] for seed in (0, 1))
    background = background_of(prepared_from({"first": first, "second": 50 * second}, 700))
    for rows in slice(900), slice(900, None):
        assert spread(units_of(background.white.profiles)[rows]) < 1.1
        assert np.median(background.relative_sds[rows]) == pytest.approx(1, abs=0.01)


def test_intensities_are_compared_as_logs():
    logs = np.random.default_rng(0).normal(5, 2, (200, 30))
    prepared = prepared_from(np.exp(logs), column_effects="keep")
    logs, background = np.log(np.exp(logs) + prepared.log_offsets[0]), measure_background(prepared)
    units = units_of(background.standard)
    assert units @ units.T == pytest.approx(np.corrcoef(logs), abs=0.01)


def test_folding_a_wide_matrix_keeps_its_correlations():
    random = np.random.default_rng(0)
    values = random.normal(size=(60, 2500)) + random.normal(size=(60, 1)) * random.normal(size=2500)
    folded = units_of(background_of(prepared_from(values, 25, column_effects="keep")).plain.profiles)
    assert folded.shape == (60, MOST_COLS)
    assert np.std(folded @ folded.T - np.corrcoef(values)) < 0.04


def test_holes_hide_little_of_what_a_row_has_beyond_the_axes():
    random = np.random.default_rng(0)
    values = random.normal(size=(1500, 60)) + 2 * random.normal(size=(1500, 3)) @ random.normal(size=(3, 60))
    holed = np.where(random.random(values.shape) < 0.2, np.nan, values)
    whole, partial = (units_of(background_of(prepared_from(each)).white.profiles) for each in (values, holed))
    assert np.median((whole * partial).sum(axis=1)) > 0.8
