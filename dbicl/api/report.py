"""``report``: a result as one HTML file."""

import os
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from dbicl.api.activity import with_activity
from dbicl.api.arguments import Cohort, ResultLike, as_result
from dbicl.api.associate import associate
from dbicl.api.cohort import has_changed
from dbicl.api.enrich import enrich
from dbicl.engine.progress import Progress
from dbicl.io.formats import file_ending, stem_of
from dbicl.io.gene_sets import GeneSetsLike, Path, read_gene_sets
from dbicl.io.inputs import is_place
from dbicl.io.location import Location
from dbicl.io.output_file import check_file, new_file
from dbicl.io.reading import notice
from dbicl.io.searched import searched_matrix
from dbicl.model.display import counted
from dbicl.model.errors import InputError
from dbicl.model.matching import annotations
from dbicl.model.matrix import SAMPLE, SOURCE
from dbicl.model.options import check_count
from dbicl.result.biclusters import Biclusters

_CHANGED = (
    "The matrix's values have changed since the search, so the heatmaps of genes are left out. "
    "All else describes the values that were searched."
)
MOST_LISTED = 1000
"""A miner can return millions of biclusters, which no page could hold."""


def check_report_path(output: Path, overwrite: bool) -> None:
    """Raise what :func:`report` would, before the work is done."""
    location = Location.of(output)
    if (ending := file_ending(location)).lower() not in ("", ".html", ".htm"):
        raise InputError(
            f"{location}: a report is an HTML page, not a {ending} file. Name it {stem_of(location)}.html."
        )
    check_file(output, overwrite)


def report(
    result: ResultLike,
    output: Path,
    *,
    matrix: Any = None,
    gene_sets: GeneSetsLike | None = None,
    samples: Any = None,
    survival: tuple[str, str] | None = None,
    title: str | None = None,
    max_figures: int = MOST_LISTED,
    overwrite: bool = False,
    progress: bool | None = None,
    **enrichment: Any,
) -> None:
    """Write one offline page on which to search the biclusters, see their figures, and copy their genes.

    Parameters
    ----------
    matrix
        The matrix that was searched. By default it is read again from where the result says it lay.
        If its values have changed since, the page says so and has no heatmaps of genes.
    gene_sets
        Adds enrichment. Further keywords, such as ``ontology``, go to :func:`dbicl.enrich`.
    samples
        A sample sheet. Its annotations, like the matrix's own, are drawn and tested.
    survival
        The names of a time and of its event, where :func:`dbicl.associate` cannot tell them by itself.
    max_figures
        How many biclusters get a heatmap of their genes. With 0, the matrix is not needed.
    """
    from dbicl.plot.report import cells, contents, facts, links, render

    check_count("max_figures", max_figures, 0)
    if enrichment and gene_sets is None:
        raise InputError(f"{next(iter(enrichment))} is for enrichment, which needs gene_sets (--gene-sets).")
    check_report_path(output, overwrite)
    whole = as_result(result)
    whole = replace(whole, axes=Cohort(whole, None, samples).axes)
    once_each = np.sort(np.unique(whole.ids[:MOST_LISTED], return_index=True)[1])
    listed, values, warnings = _with_values(whole[once_each], matrix, wanted=max_figures > 0)
    if len(whole) > MOST_LISTED:
        warnings.append(f"Only the first {MOST_LISTED:,} modules are listed, tested and searched.")
    run = {"Result": [_file(result)], **facts.about_search(whole, values), "Sample sheet": [_file(samples)]}
    page = contents.Contents(listed)
    if gene_sets is not None:
        sets = read_gene_sets(gene_sets, ontology=enrichment.pop("ontology", None))
        terms = enrich(listed, sets, **enrichment)
        page.add_gene_sets(sets, terms)
        run["Gene sets"] = facts.about_enrichment(terms, len(listed), ", ".join(sets.sources))
    if len(listed) and (survival or annotations(listed.axes, SAMPLE)):
        try:
            tests = associate(listed, survival=survival)
        except InputError as untestable:
            if survival:
                raise
            run["Sample annotations"] = [str(untestable)]
        else:
            page.add_annotations(links.annotations_and_links(listed, page.activity, page.kept, tests))
            run["Sample annotations"] = facts.about_association(tests, contents.ALPHA)
    if values is not None:
        with closing(Progress(progress)) as bar:
            bar.enter_stage("heatmaps")
            page.add_heatmaps(cells.heatmaps(listed[:max_figures], page.activity, values, page.kept))

    source, (n_rows, n_cols) = str(whole.attrs.get(SOURCE, "")), whole.matrix_shape
    words = {
        "title": title or (f"Modules of {Location.of(source).name}" if is_place(source) else "Modules"),
        "heading": f"{counted(len(whole), 'module')} in a matrix of {n_rows:,} rows × {n_cols:,} samples",
        "warnings": warnings,
        "notes": whole.notes,
        "facts": run,
    }
    with new_file(output, overwrite) as stream:
        stream.writelines(piece.encode(errors="replace") for piece in render(words, page.data, page.cells))


def _with_values(
    result: Biclusters, given: Any, wanted: bool
) -> tuple[Biclusters, xr.DataArray | None, list[str]]:
    """The result with its activity, the matrix if it may be drawn, and warnings."""
    if not wanted or not len(result):
        return result, None, []
    cure = "with --matrix (matrix= in Python), or leave out the heatmaps with --max-figures 0."
    matrix = searched_matrix(result, given, cure)
    if has_changed(result, matrix):
        notice(f"Warning: {_CHANGED} Give the matrix that was searched with --matrix, or search again.")
        return result, None, [_CHANGED]
    return with_activity(result, matrix), matrix, []


def _file(given: Any) -> str:
    return str(Location.of(given)) if isinstance(given, str | os.PathLike) else ""
