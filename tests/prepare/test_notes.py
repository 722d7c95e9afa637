import numpy as np
import pytest

import dbicl

RANDOM = np.random.default_rng(0)
RISING = np.sort(RANDOM.normal(size=(10, 10)), axis=1)


@pytest.mark.parametrize(
    ("values", "options", "sentence"),
    [
        (RANDOM.normal(size=(500, 8)), {"groups": [0, 1] * 4}, "groups leaves 2 conditions, too few"),
        (RANDOM.normal(size=(500, 5)), {}, "5 samples and 500 rows that vary, so it takes about"),
        (RANDOM.normal(size=(500, 20))[np.maximum(np.arange(500), 8)], {}, "9 rows are copies of one row"),
        (RANDOM.poisson(RANDOM.lognormal(0, 0.5, 20), (500, 20)), {}, "500 of 500 rows were set aside"),
        (np.pad(RANDOM.normal(size=(100, 20)), ((0, 400), (0, 0))), {}, "400 of 500 rows have no order"),
        (RISING, {}, 'pass column_effects="keep"'),
    ],
)
def test_an_empty_result_says_why(values, options, sentence):
    result = dbicl.find(values, **options)
    assert len(result) == 0
    assert sentence in " ".join(result.notes)


def test_plain_noise_needs_no_explanation():
    (note,) = dbicl.find(np.random.default_rng(1).normal(size=(500, 20))).notes
    assert note.startswith("All pairs of rows were compared")


def test_toys_are_found():
    ramp = np.zeros((100, 30))
    ramp[:20, :10] = np.arange(1, 11)
    assert [each.rows.tolist() for each in dbicl.find(ramp)] == [list(range(20))]
    assert dbicl.find(RISING, column_effects="keep")[0].shape == (10, 10)


def test_zeros_that_may_mean_unmeasured_are_pointed_out():
    values = np.random.default_rng(2).lognormal(5, 0.3, (250, 24))
    values[:50, :10] = 0
    result = dbicl.find(values)
    assert all(values[np.ix_(each.rows, each.cols)].any() for each in result)
    assert "na_values=0" in result.notes[0]
