"""The report of a large real result: how long it takes to write and to open, and its size."""

import shutil
import sys

import dbicl
from benchmarks.figures import Bytes, at_most
from benchmarks.harness import Absent, command, once, part


def _browse(page):
    """The seconds until the table stands, and from there until a module's figures do."""
    from playwright.sync_api import sync_playwright

    def show(fragment, selector):
        tab.goto(page.as_uri() + fragment)
        tab.wait_for_selector(selector)

    with sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        opening = once(lambda: show("", "#modules-table"))
        drawing = once(lambda: show("#module-0", '#view[aria-busy="false"] #heatmap svg'))
    return opening.seconds, drawing.seconds


@part(timed=True)
def cohort(bench):
    """`dbicl report` as a whole command, from the compressed table, with the sample sheet and GO's and
    Hallmark's gene sets. The page is then opened in headless Chromium.
    """
    if not shutil.which("chromium"):
        raise Absent("Chromium is absent")
    name = bench.pick("luad", "brca")
    saved, page = bench.scratch / "result.zarr", bench.scratch / "report.html"
    result = dbicl.find(bench.data(f"modules/{name}.tsv.gz"), max_biclusters=300)
    result.save(saved)
    options = ["--samples", bench.data(f"modules/{name}_samples.tsv"), "-o", page, "--overwrite"]
    for sets in "human_go_bp", "hallmark":
        options += ["--gene-sets", bench.data(f"gene-sets/{sets}.gmt")]
    writing = command([sys.executable, "-m", "dbicl", "report", saved, *options], repeats=bench.pick(3, 1))
    opening, drawing = _browse(page)
    yield {
        "matrix": name.upper(),
        "modules": len(result),
        "written in": at_most(writing.seconds, 5),
        "size": at_most(Bytes(page.stat().st_size), 15e6),
        "opens in": at_most(opening, 2),
        "first heatmap": drawing,
    }
