import numpy as np
import pandas as pd
import pytest
import xarray as xr

import dbicl
from tests.prepared import prepared_from, values_of

BATCH = np.repeat([0, 1, 2], 16)
CANCER = np.repeat([1, 0, 1, 0, 1, 0], [15, 1, 8, 8, 1, 15])


def study(effect, seed=0):
    random = np.random.default_rng(seed)
    values = random.normal(size=(1000, 48)) + random.normal(0, 2, (1000, 3))[:, BATCH]
    values[:60] += effect * CANCER
    coords = {"run": BATCH, "outcome": np.where(CANCER, "cancer", "normal"), "sex": list("fm" * 24)}
    return xr.DataArray(
        values, {name: ("sample", each) for name, each in coords.items()}, ("feature", "sample")
    )


def test_a_protected_effect_is_fitted_as_limma_fits_it_holes_and_all():
    matrix = study(12)
    matrix[::2, [3, 20]] = np.nan
    corrected = values_of(prepared_from(matrix, batch="run", protect="outcome", column_effects="keep"))
    design = np.c_[np.eye(3)[BATCH], CANCER]
    for row in range(6):
        known = ~np.isnan(corrected[row])
        before, after = (
            np.linalg.lstsq(design[known], each[row, known])[0] for each in (matrix.values, corrected)
        )
        assert after[3] == pytest.approx(before[3])
        assert np.ptp(after[:3]) == pytest.approx(0, abs=1e-6)


def test_protecting_an_outcome_does_not_create_one():
    corrected = values_of(prepared_from(study(0), batch="run", protect="outcome"))
    differences = corrected[:, CANCER == 1].mean(axis=1) - corrected[:, CANCER == 0].mean(axis=1)
    assert differences.std() == pytest.approx(np.sqrt(2 / 24), rel=0.1)
    assert len(dbicl.find(study(0), batch="run", protect="outcome")) == 0


@pytest.mark.parametrize(
    "protect", [["outcome"], CANCER, list(CANCER), np.c_[np.ones(48), CANCER], pd.DataFrame({"is": CANCER})]
)
def test_every_way_to_name_what_is_protected(protect):
    prepared = [prepared_from(study(5), batch="run", protect=each) for each in (protect, "outcome")]
    np.testing.assert_allclose(*map(values_of, prepared), atol=1e-9)


@pytest.mark.parametrize("method", [dbicl.bicspam, dbicl.unibic])
def test_the_papers_methods_recover_a_protected_outcome(method):
    (found,) = method(study(5)[:300, :30], batch="run", protect="outcome")
    assert found.rows[:60].tolist() == list(range(60))
    assert len(found.rows) < 64


def test_confounding_is_told_before_the_search_unless_protected(capsys):
    result = dbicl.find(study(5), batch="run")
    (note,) = (each for each in result.notes if "confounded" in each)
    assert '"outcome"' in note
    assert capsys.readouterr().err.startswith(f"dbicl: {note}")
    assert not any(
        "confounded" in each for each in dbicl.find(study(5), batch="run", protect="outcome").notes
    )


@pytest.mark.parametrize(
    ("preparation", "message"),
    [
        ({"protect": "outcome"}, "needs batch"),
        ({"batch": "run", "protect": "stage"}, "not a sample annotation"),
        ({"batch": "run", "protect": BATCH == 0}, "wholly confounded"),
        ({"batch": "run", "protect": ["a"] * 48}, "nothing to protect"),
    ],
)
def test_what_cannot_be_protected_is_refused(preparation, message):
    with pytest.raises(dbicl.InputError, match=message):
        prepared_from(study(0), **preparation)
