import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dbicl
from tests.pages import contents_of, unpacked


@pytest.fixture
def searched(tmp_path):
    """A table with samples as rows, so that it is only read rightly with the recorded options."""
    matrix, _ = dbicl.simulate((100, 20), blocks=[(25, 10)])
    matrix.to_pandas().T.to_csv(tmp_path / "a, b=c.tsv", sep="\t")
    return tmp_path / "a, b=c.tsv"


def test_an_input_that_has_moved(searched, tmp_path):
    result, output = dbicl.find(dbicl.open_matrix(searched, transpose=True)), tmp_path / "report.html"
    dbicl.report(result, output)
    before = output.read_text()
    with pytest.raises(dbicl.InputError, match="exists"):
        dbicl.report(result, output)
    output.unlink()
    moved = searched.rename(tmp_path / "moved.tsv")
    with pytest.raises(dbicl.InputError, match=r"has moved.*a, b=c\.tsv.*--matrix"):
        dbicl.report(result, output)
    assert not output.exists()
    dbicl.convert(moved, tmp_path / "moved.zarr", transpose=True)
    for path in moved, tmp_path / "moved.zarr":
        dbicl.report(result, output, matrix=path, overwrite=True)
        assert output.read_text() == before


def test_an_input_that_has_changed_is_not_drawn(searched, tmp_path, caplog):
    result, output = dbicl.find(dbicl.open_matrix(searched, transpose=True)), tmp_path / "report.html"
    table = pd.read_table(searched, index_col=0)
    table.iloc[3, 7] += 1
    table.to_csv(searched, sep="\t")
    dbicl.report(result, output)
    assert "have changed since the search" in caplog.text
    assert "have changed since the search" in output.read_text()
    module = contents_of(output)["modules"][0]
    assert module["heatmap"] is None
    np.testing.assert_allclose(module["activity"], result.activity()[0], atol=0.006)


def test_several_assays_are_found_again(searched, tmp_path):
    other = shutil.copy(searched, tmp_path / "other.tsv")
    matrix = dbicl.open_matrix(
        {"rna": searched.rename(tmp_path / "x=1, y.tsv"), "protein": other}, transpose=True
    )
    dbicl.report(dbicl.find(matrix), tmp_path / "report.html")
    assert contents_of(tmp_path / "report.html")["modules"][0]["heatmap"]


def test_without_a_matrix_or_without_biclusters(tmp_path):
    _, truth = dbicl.simulate((100, 20))
    with pytest.raises(dbicl.InputError, match="from memory"):
        dbicl.report(truth, tmp_path / "report.html")
    dbicl.report(replace(truth, sample_activity=None), tmp_path / "bare.html", max_figures=0)
    assert len(contents_of(tmp_path / "bare.html")["modules"]) == 4
    empty = replace(truth[:0], attrs={"search": {"notes": ["Too few samples."]}})
    dbicl.report(empty, tmp_path / "empty.html", gene_sets={"set": truth[0].features})
    assert all(text in (tmp_path / "empty.html").read_text() for text in ("No modules", "Too few samples."))


def test_a_long_result_is_cut_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr("dbicl.api.report.MOST_LISTED", 3)
    dbicl.report(dbicl.simulate((100, 20))[1], tmp_path / "report.html", max_figures=0)
    assert "Only the first 3 modules" in (tmp_path / "report.html").read_text()
    assert len(contents_of(tmp_path / "report.html")["modules"]) == 3


def test_the_page_holds_the_right_numbers(tmp_path):
    matrix, truth = dbicl.simulate((200, 30), programmes=[(20, 10)], missing=0.1)
    truth = replace(truth, sample_activity=None)
    on, output = truth[0].cols[truth[0].levels == 1], tmp_path / "report.html"
    site = pd.Series(
        np.where(np.isin(range(30), on), "liver", ["skin", "lung"] * 15), matrix["sample"], name="site"
    )
    sets = {"planted": truth[0].features}
    dbicl.report(truth, output, matrix=matrix, samples=site, gene_sets=sets, direction="rising")
    (module,) = contents_of(output)["modules"]

    heatmap, codes = module["heatmap"], np.frombuffer(unpacked(output, "cells-0"), np.uint8).reshape(20, 30)
    shown = np.where(codes == 255, np.nan, heatmap["floor"] + codes * heatmap["step"])
    values = stats.zscore(matrix.values[module["rows"]][:, heatmap["cols"]], axis=1, nan_policy="omit")
    np.testing.assert_allclose(shown, values, atol=0.051)
    assert set(heatmap["cols"][-10:]) == set(on)

    activity = np.array(module["activity"])
    cohens_d = stats.ttest_ind(activity[on], np.delete(activity, on)).statistic * np.sqrt(1 / 10 + 1 / 20)
    assert module["links"][0]["contrasts"][0] == pytest.approx(cohens_d, rel=0.02)
    assert module["links"][0]["levelQ"][0] < 0.001
    assert f"Missing cells: {100 * np.isnan(matrix.values).mean():.2g}%" in output.read_text()
    assert "Only rising genes were tested" in output.read_text()


def test_a_large_result_keeps_within_its_budget_and_keeps_rare_states(tmp_path, monkeypatch):
    monkeypatch.setattr("dbicl.plot.report.cells._MOST_CELLS", 20_000)
    monkeypatch.setattr("dbicl.plot.report.contents._MOST_SAMPLES", 1000)
    matrix, truth = dbicl.simulate((250, 4000), programmes=[(10, 4), 200], strength=3)
    dbicl.report(truth, tmp_path / "report.html", matrix=matrix)
    page = contents_of(tmp_path / "report.html")
    assert len(page["samples"]["labels"]) - len(page["samples"]["picked"]) == 1000
    rare, large = (each["heatmap"] for each in page["modules"])
    assert (rare["nRows"], len(rare["cols"]), large["nRows"], len(large["cols"])) == (10, 600, 116, 120)
    assert set(truth[0].samples[-4:]) <= set(page["samples"]["labels"])
