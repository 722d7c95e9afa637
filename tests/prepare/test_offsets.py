import numpy as np
import pytest

from benchmarks.processed import time_course
from dbicl.prepare.record import UNTOUCHED
from dbicl.select.significance import assess
from tests.prepared import candidate, prepared_from, values_of


@pytest.mark.parametrize("share", [0.1, 0.45, 0.8])
@pytest.mark.parametrize("n_samples", [6, 20])
def test_responders_are_neither_an_offset_nor_part_of_the_null_model(n_samples, share):
    values, n_rising = time_course((2000, n_samples), share, 0)
    prepared = prepared_from(values)
    assert prepared.record["summary"] == UNTOUCHED
    assert assess([candidate(range(n_rising), range(n_samples))], prepared)[0].log10_p < -50


@pytest.mark.parametrize("share", [0.3, 0.8])
@pytest.mark.parametrize("as_counts", [False, True])
def test_responders_cannot_outvote_flat_rows_on_real_offsets(share, as_counts):
    values, n_rising = time_course((2000, 10), share, 0)
    random = np.random.default_rng(1)
    values += random.normal(0, 0.6, 10)
    prepared = values_of(prepared_from(random.poisson(2 ** (values + 2)) if as_counts else values))[n_rising:]
    assert np.ptp(np.nanmedian(np.log2(prepared / prepared.mean(axis=1)[:, None]), axis=0)) < (
        0.15 if as_counts else 0.03
    )


@pytest.mark.parametrize("share", [0.1, 0.7])
def test_a_response_from_a_common_baseline_is_no_effect_of_level(share):
    values, n_rising = time_course((2000, 8), share, 0)
    values -= values.mean(axis=1, keepdims=True)
    ratios = values + np.where(np.arange(2000) < n_rising, np.ptp(values, axis=1) / 2, 0)[:, None]
    assert np.array_equal(values_of(prepared_from(ratios))[:n_rising], ratios[:n_rising])


def test_a_small_offset_is_read_from_the_steady_rows():
    random = np.random.default_rng(2)
    offsets = random.normal(0, 0.05, 40)
    values = random.normal(size=(2000, 40)) * random.lognormal(-0.7, 1, (2000, 1)) + offsets
    assert np.ptp(prepared_from(values).record["modalities"][0]["offsets"] - offsets) < 0.04
