import numpy as np
import pytest

import dbicl
from benchmarks.processed import counts, row_z_scores, time_course


@pytest.mark.parametrize(("n_samples", "share"), [(6, 0.1), (6, 0.8), (12, 0.45), (20, 0.8)])
def test_a_time_course_is_one_module_of_its_responders(n_samples, share):
    values, n_rising = time_course((2000, n_samples), share, seed=1)
    values[:n_rising:3] = values[:n_rising:3, ::-1]
    (found,) = dbicl.find(values, partition_rows=700)
    assert np.sum(found.rows < n_rising) > 0.95 * n_rising
    assert np.mean(found.rows >= n_rising) < 0.05
    assert found.cols.tolist() == list(range(n_samples))
    responds = found.rows < n_rising
    assert np.array_equal(found.signs[responds] < 0, found.rows[responds] % 3 == 0)


@pytest.mark.parametrize("form", [row_z_scores, lambda values: values - values[:, :1]])
@pytest.mark.parametrize(("n_samples", "share"), [(6, 0.6), (10, 0.8)])
def test_a_time_course_is_found_in_z_scores_and_in_ratios_to_its_start(form, n_samples, share):
    values, n_rising = time_course((2000, n_samples), share, seed=2)
    (found,) = dbicl.find(form(values))
    assert np.sum(found.rows < n_rising) > 0.95 * n_rising
    assert np.mean(found.rows >= n_rising) < 0.05
    assert len(found.cols) == n_samples


def test_a_programme_among_the_responders_is_kept():
    values, _ = time_course((2000, 20), 0.3, seed=3)
    values[:25] += 3 * (np.arange(20) % 4 == 0)
    response, programme = dbicl.find(values)
    assert len(response.rows) > 550
    assert np.sum(programme.rows < 25) == 25 > 0.9 * len(programme.rows)


def test_treated_pairs_give_one_module_that_is_on_in_one_arm():
    random, donor, treated = np.random.default_rng(0), np.arange(8) // 2, np.arange(8) % 2
    signal = np.zeros((4000, 8))
    signal[:300] = np.outer(random.uniform(2, 3, 300), treated)
    values = counts(random, signal) * random.lognormal(0, 0.7, (4000, 4))[:, donor]
    result = dbicl.find(values.round(), batch=donor)
    assert len(result) == 1
    assert np.sum(result[0].rows < 300) > 270
    assert result.active().iloc[:, 0].tolist() == treated.astype(bool).tolist()


def test_variable_rows_and_their_copies_are_no_response():
    random = np.random.default_rng(2)
    values = random.normal(size=(1000, 8)) * random.lognormal(0, 1, (1000, 1))
    values[:80] = 20 * np.linspace(-1, 1, 8) + random.normal(size=8)
    assert len(dbicl.find(values)) == 0


def test_airway_leads_with_the_response_to_dexamethasone(shared_data):
    folder = shared_data / "modules"
    matrix = dbicl.open_matrix(folder / "airway.csv.gz", samples=folder / "airway_samples.csv")
    result = dbicl.find(matrix, batch="celltype")
    fkbp5_per1_klf15 = {"ENSG00000096060", "ENSG00000179094", "ENSG00000163884"}
    assert len(result) == 1
    assert fkbp5_per1_klf15 <= set(result[0].features)
    assert len(set(zip(result.active().iloc[:, 0], matrix["dex"].values, strict=True))) == 2


@pytest.mark.parametrize(("n_samples", "share"), [(6, 0.1), (6, 0.8), (10, 0.45)])
@pytest.mark.parametrize("method", [dbicl.bicspam, dbicl.unibic])
def test_the_papers_methods_report_the_responders_too(method, n_samples, share):
    values, n_rising = time_course((2000, n_samples), share, seed=2)
    values[:n_rising:3] = values[:n_rising:3, ::-1]
    found = method(values)
    rows = np.unique(found.row_indices)
    assert np.sum(rows < n_rising) > 0.9 * n_rising
    assert np.mean(rows >= n_rising) < 0.05
    assert (found.row_signs < 0).any() == (method is dbicl.unibic)


def test_raised_blocks_stay_narrow_orders_though_they_look_like_a_response():
    matrix, truth = dbicl.simulate((1000, 20), blocks=[(200, 8)] * 2, lift=3)
    assert dbicl.scores.ce(dbicl.unibic(matrix), truth) > 0.9
