"""The report as a reader uses it, in a browser."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import dbicl

MARKUP = "</script><img src=x onerror=console.error(1)><a href='x'>{{7*7}}%{x}$"
RIBOSOME, LIVER, ORDERED = 1, 2, 0


@pytest.fixture(scope="module")
def study():
    """An order, a large graded programme and one that is on in the liver. Labels hold markup."""
    matrix, truth = dbicl.simulate((600, 40), blocks=[(9, 10)], programmes=[300, (20, 8)], strength=3)
    symbols = np.array([f"SYM{row}" for row in range(600)], object)
    outside = np.setdiff1d(range(600), truth.row_indices)
    symbols[truth[ORDERED].rows[:2]] = MARKUP, "=1+1"
    symbols[truth[RIBOSOME].rows[[0, 1, -1]]] = "TP53BP1", "TP53BP1", "LAST"
    symbols[[truth[LIVER].rows[0], *outside[[0, -1]]]] = "ABL1///TP53", "LONER", "FAINT"
    liver = np.isin(range(40), truth[LIVER].cols[-8:])
    coords = {
        "symbol": ("feature", symbols),
        "modality": ("feature", ["protein", "rna"] * 300),
        "sample": [f"{MARKUP}{col}" for col in range(40)],
        "title": ("sample", [f"biopsy {col}" for col in range(40)]),
        "tissue": ("sample", np.where(liver, "liver", ["skin", MARKUP] * 20)),
        MARKUP: ("sample", np.arange(40) / 3),
        "os_months": (
            "sample",
            np.exp(np.random.default_rng(0).normal(size=40) - truth.activity()[RIBOSOME].values),
        ),
        "os_status": ("sample", ["dead", "dead", "dead", "alive"] * 10),
    }
    attrs = {"method": MARKUP, "source": MARKUP, "options": {MARKUP: MARKUP}, "search": {"notes": [MARKUP]}}
    measured = {
        "log10_p": np.array([-20.0, -900.0, -100.0]),
        "sample_activity": truth.activity(matrix).values.T,
    }
    result = replace(
        truth, axes=truth.axes.assign_coords(coords), attrs=attrs, eligible=symbols != "FAINT", **measured
    )
    sets = {
        "GOBP_RIBOSOME_BIOGENESIS": symbols[truth[RIBOSOME].rows[:60]],
        "liver development": symbols[outside[:20]],
        MARKUP: symbols[truth[ORDERED].rows],
    }
    return result, matrix.assign_coords(coords), sets


@pytest.fixture(scope="module")
def path(study, tmp_path_factory):
    result, matrix, sets = study
    path = tmp_path_factory.mktemp("report") / "report.html"
    dbicl.report(result, path, matrix=matrix, gene_sets=sets, title=MARKUP)
    return path


def test_the_page_stands_alone_and_labels_stay_text(path):
    text = path.read_text()
    assert "<img src=x" not in text
    assert "&lt;img src=x" in text
    assert text.count("<script") == text.count("</script")
    assert not re.search(r'(src|href)="(?!data:|#)', text)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if chromium is None:
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def tab(browser, path):
    """Fails if the page logs anything, or asks for anything but itself."""
    tab, problems = browser.new_context(permissions=["clipboard-read"]).new_page(), []
    tab.on("console", lambda message: problems.append(message.text))
    tab.on("pageerror", lambda error: problems.append(error))
    tab.on(
        "request",
        lambda sent: sent.url.startswith((path.as_uri(), "data:", "blob:")) or problems.append(sent.url),
    )
    tab.goto(path.as_uri())
    settle(tab)
    yield tab
    tab.context.close()
    assert problems == []


def settle(tab, fragment=None):
    """Go there, if anywhere, and wait until all is drawn."""
    if fragment is not None:
        tab.evaluate("(to) => new Promise((done) => { onhashchange = done; location.hash = to; })", fragment)
    tab.wait_for_selector('#view[aria-busy="false"]', state="attached")


def listed(tab):
    return [int(text) for text in tab.locator("#modules-table td.id").all_inner_texts()]


@pytest.mark.slow
def test_search(tab):
    for query, modules, answer in (
        ("tp53", [LIVER], ""),
        ("TP5", [LIVER, RIBOSOME], "No gene named “TP5” was measured"),
        ("LONER", [], "Measured, but in no module: LONER"),
        ("faint", [], "too faint or too flat to be searched: faint"),
        ("XIST", [], "Not measured"),
        ("ABL1, last LONER;XIST", [LIVER, RIBOSOME], "in no module: LONER. Not measured: XIST."),
        ("ribosome biogenesis", [RIBOSOME], "enriched for GOBP_RIBOSOME_BIOGENESIS"),
        ("liver dev", [], "No module is enriched for liver development"),
        ("Liver", [LIVER], "high in liver (tissue, 8 samples)"),
        ("tissue", [LIVER], "go with tissue"),
        ("survival", [RIBOSOME], "go with survival (os_months)"),
        ("module 2", [2], ""),
        (MARKUP, [ORDERED], ""),
        ("", [0, 1, 2], ""),
    ):
        tab.fill("#search", query)
        assert listed(tab) == modules, query
        assert answer in tab.inner_text("#status")
    assert "tissue: highest in liver" in tab.locator("#modules-table tbody tr").nth(LIVER).inner_text()
    tab.fill("#search", "liver")
    tab.get_by_text("Low in tissue liver").click()
    tab.get_by_text("No module is low in liver").wait_for()
    assert listed(tab) == []
    assert f"What sets it apart most is module {LIVER} " in tab.inner_text("#status")


@pytest.mark.slow
def test_sorting(tab):
    for column, order in ("Genes", [1, 2, 0]), ("Genes", [0, 2, 1]), ("Samples", [1, 0, 2]), ("p", [1, 2, 0]):
        tab.locator("th button").get_by_text(column, exact=True).click()
        assert listed(tab) == order


@pytest.mark.slow
def test_a_searched_gene_or_sample_is_marked_and_cells_have_names(tab, study):
    result = study[0]
    settle(tab, f"module-{RIBOSOME}?q=last")
    assay = result.axes["modality"].values[result[RIBOSOME].rows[-1]]
    label = tab.locator("#heatmap .ytick", has_text=f"▶ LAST ({assay})")
    label.scroll_into_view_if_needed()
    box = label.bounding_box()
    tab.mouse.move(box["x"] + box["width"] + 10, box["y"] + box["height"] / 2)
    lowest = result.activity()[RIBOSOME].idxmin()
    assert re.match(
        rf"LAST \({assay}\), gene\d+\nrow z-score \S+\n{re.escape(lowest)}\n", tab.inner_text("#tip")
    )
    assert "worse where it is high" in tab.inner_text(".pair")
    assert tab.locator("#link .legendtext").all_text_contents() == ["low (20)", "high (20)"]
    tab.get_by_text("Draw 300 genes").click()
    tab.locator("#heatmap .ytick").nth(299).wait_for()

    tab.fill("#search", f"Biopsy {result[LIVER].cols[-1]}")
    by_title = listed(tab)
    tab.fill("#search", result[LIVER].samples[-1])
    assert listed(tab) == by_title
    assert LIVER in listed(tab)
    tab.get_by_role("link", name=str(LIVER), exact=True).click()
    tab.wait_for_selector("#heatmap .shapelayer path", state="attached")
    assert len(set(tab.locator("#heatmap .xtick").all_text_contents())) == 40
    assert tab.locator("#view img, #view svg a").count() == 0


@pytest.mark.slow
def test_copy_and_download(tab, study):
    def copied(module, button):
        tab.evaluate(f"location.hash = 'module-{module}'")
        tab.get_by_role("heading", name=f"Module {module}:").wait_for()
        tab.get_by_role("button", name=button).click()
        return tab.evaluate("navigator.clipboard.readText()").splitlines()

    result = study[0]
    large, symbols = result[RIBOSOME], result.axes["symbol"].values
    assert sorted(copied(RIBOSOME, "Copy genes")) == sorted(set(symbols[large.rows]))
    assert sorted(copied(RIBOSOME, "Copy ids")) == sorted(large.features)
    assert set(copied(RIBOSOME, "Copy reversed")) == set(symbols[large.rows[large.signs < 0]])
    with tab.expect_download() as download:
        tab.get_by_text("Download genes").click()
    table = pd.read_table(download.value.path(), index_col="id").loc[large.features]
    assert table["sign"].tolist() == large.signs.tolist()
    assert table["assay"].tolist() == result.axes["modality"].values[large.rows].tolist()
    tab.hover("#heatmap .nsewdrag >> nth=0")
    with tab.expect_download() as download:
        tab.locator("#heatmap .modebar-btn").first.click()
    assert download.value.suggested_filename == f"module-{RIBOSOME}.svg"
    assert symbols[large.rows[large.by_weight[0]]] in download.value.path().read_text()
    assert {"ABL1", "TP53"} <= set(copied(LIVER, "Copy genes"))
    assert set(copied(LIVER, "Copy samples that are on")) == set(result[LIVER].samples[-8:])
    assert {MARKUP, "'=1+1"} <= set(copied(ORDERED, "Copy genes"))


@pytest.mark.slow
def test_links_work_while_a_search_hides_their_module(tab, path):
    tab.fill("#search", "TP53")
    settle(tab, f"module-{RIBOSOME}?q=TP53")
    assert tab.inner_text("#view h2").startswith(f"Module {RIBOSOME}:")
    tab.go_back()
    tab.wait_for_selector("#modules-table")
    assert (tab.input_value("#search"), listed(tab)) == ("TP53", [LIVER])
    tab.locator("#modules-table td.hubs").click()
    tab.reload()
    assert tab.inner_text("#view h2").startswith(f"Module {LIVER}:")
    assert tab.input_value("#search") == "TP53"
    settle(tab, "module-99")
    assert "no module 99" in tab.inner_text("#view")


@pytest.mark.slow
@pytest.mark.parametrize("width", [380, 1300])
def test_every_page_fits_the_screen_and_shows_markup_as_text(tab, width):
    tab.set_viewport_size({"width": width, "height": 800})
    assert tab.title() == tab.inner_text("h1") == MARKUP
    for page in "overview", "module-0", "module-2", "run", "guide", "modules":
        settle(tab, page)
        assert tab.evaluate("document.documentElement.scrollWidth") <= width, page
        assert tab.locator("img, svg a").count() == 0
        assert page == "guide" or "</script><img" in tab.inner_text("body").removeprefix(MARKUP)
