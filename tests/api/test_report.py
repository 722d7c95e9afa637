import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

import dbicl
from dbicl.plot.heatmaps import draw_heatmap

MARKUP = "</script><img src=x onerror=console.error(1)>{{7*7}}$"


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """A report in which every kind of text that a user gives holds markup."""
    matrix, truth = dbicl.simulate((400, 30), blocks=[(9, 10), (250, 6), (30, 8)], reversed_rows=0.2)
    symbols = np.array([f"SYM{row}" for row in range(400)], object)
    symbols[[truth[0].rows[0], truth[2].rows[-1], truth[1].rows[-1]]] = MARKUP, "ABL1///TP53", "TP53BP1"
    coords = {
        "symbol": ("feature", symbols),
        "modality": ("feature", [MARKUP, "rna"] * 200),
        "sample": [f"{MARKUP}{col}" for col in range(30)],
        MARKUP: ("sample", np.where(np.isin(range(30), truth[0].cols), MARKUP, "other")),
    }
    result = replace(
        truth,
        axes=truth.axes.assign_coords(coords),
        log10_p=np.array([-20.0, -900.0, -100.0]),
        attrs={"method": MARKUP, "source": MARKUP, "options": {MARKUP: MARKUP}},
    )
    path = tmp_path_factory.mktemp("report") / "report.html"
    sets = {MARKUP: symbols[truth[0].rows]}
    dbicl.report(result, path, matrix=matrix.assign_coords(coords), gene_sets=sets, title=MARKUP)
    return path


def test_the_page_stands_alone_and_labels_stay_text(page):
    text = page.read_text()
    assert "<img src=x" not in text
    assert "&lt;img src=x" in text
    assert text.count("<script") == text.count("</script") == 2
    assert text.count("data:image/png") == 3 * 2 + 3
    assert not re.search(r'(src|href)="(?!data:|#)', text)


@pytest.mark.slow
def test_sorting_and_search_in_a_browser(page):
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if chromium is None:
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=chromium).new_page()
        problems = []
        tab.on("console", lambda message: problems.append(message.text))
        tab.on("pageerror", problems.append)
        tab.on("request", lambda request: request.url == page.as_uri() or problems.append(request.url))
        tab.goto(page.as_uri())

        def listed():
            ids = tab.locator("#summary tbody tr:visible td:first-child").all_inner_texts()
            assert [text.split()[1] for text in tab.locator("section:visible h2").all_inner_texts()] == ids
            return "".join(ids)

        assert tab.title() == tab.inner_text("h1") == MARKUP
        assert tab.evaluate("[...document.images].every((image) => image.naturalWidth > 100)")
        for column, order in (
            ("Features", "021"),
            ("Features", "120"),
            ("Samples", "120"),
            ("p", "120"),
            ("p", "021"),
        ):
            tab.locator("th button").get_by_text(column, exact=True).click()
            assert listed() == order
        for query, found in (
            ("tp53", "2"),
            ("TP5", "21"),
            ("ABL1, TP53BP1", "21"),
            ("absent", ""),
            (MARKUP, "0"),
        ):
            tab.fill("#search", query)
            assert listed() == found
        assert tab.inner_text("#summary mark:visible") == MARKUP
        tab.fill("#search", "")
        assert listed() == "021"
        tab.locator("#summary tbody tr").last.click()
        assert tab.url.endswith("#bicluster-1")
        assert problems == []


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


def test_several_assays_are_found_again(searched, tmp_path):
    other = shutil.copy(searched, tmp_path / "other.tsv")
    matrix = dbicl.open_matrix(
        {"rna": searched.rename(tmp_path / "x=1, y.tsv"), "protein": other}, transpose=True
    )
    dbicl.report(dbicl.find(matrix), tmp_path / "report.html", max_figures=1)
    assert "Heatmap of bicluster 0" in (tmp_path / "report.html").read_text()


def test_without_a_matrix_or_without_biclusters(tmp_path):
    _, truth = dbicl.simulate((100, 20))
    with pytest.raises(dbicl.InputError, match="from memory"):
        dbicl.report(truth, tmp_path / "report.html")
    dbicl.report(truth, tmp_path / "bare.html", max_figures=0)
    assert (tmp_path / "bare.html").read_text().count("<section") == 4
    dbicl.report(truth[:0], tmp_path / "empty.html", gene_sets={"set": truth[0].features})
    assert "No biclusters" in (tmp_path / "empty.html").read_text()


def test_a_long_result_is_cut_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr("dbicl.api.report.MOST_LISTED", 3)
    dbicl.report(dbicl.simulate((100, 20))[1], tmp_path / "report.html", max_figures=0)
    text = (tmp_path / "report.html").read_text()
    assert "4 biclusters from simulate, in a matrix of 100 × 20. The first 3 are listed." in text
    assert text.count("<section") == 3


def test_a_heatmap_widens_to_name_many_tissues(tmp_path, monkeypatch):
    matrix, truth = dbicl.simulate((60, 90), blocks=[(20, 90)])
    tissues = {"tissue": ("sample", [f"organ{col // 2}" for col in range(90)])}
    drawn = []

    def draw_and_keep(*args):
        drawn.append(draw_heatmap(*args))
        return drawn[-1]

    monkeypatch.setattr("dbicl.plot.page.draw_heatmap", draw_and_keep)
    dbicl.report(replace(truth, axes=truth.axes.assign_coords(tissues)), tmp_path / "r.html", matrix=matrix)
    names = [label.get_text() for label in drawn[0].get_xticklabels()]
    assert names == [f"sample{col} (organ{col // 2})" for col in truth[0].cols]
