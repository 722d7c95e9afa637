"""``report``: a result as one HTML file."""

import os
from contextlib import closing
from typing import Any

import numpy as np

from dbicl.api.activity import has_changed, with_activity
from dbicl.api.associate import associate, with_samples
from dbicl.api.enrich import ResultLike, as_result, enrich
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
from dbicl.model.matching import sample_annotations
from dbicl.model.matrix import SOURCE
from dbicl.model.options import check_count

ALPHA = 0.05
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
    max_figures
        How many biclusters get a heatmap of their genes. With 0, the matrix is not needed.
    """
    from dbicl.plot.colours import as_annotation
    from dbicl.plot.report import cells, contents, facts, links, render

    check_count("max_figures", max_figures, 0)
    if enrichment and gene_sets is None:
        raise InputError(f"{next(iter(enrichment))} is for enrichment, which needs gene_sets (--gene-sets).")
    check_report_path(output, overwrite)
    whole, result_path = with_samples(as_result(result), samples), result
    result, values, warnings = whole[:MOST_LISTED], None, []
    if len(result) and max_figures:
        cure = "with --matrix (matrix= in Python), or leave out the heatmaps with --max-figures 0."
        values = searched_matrix(result, matrix, cure)
        if has_changed(result, values):
            values = None
            warnings.append(_CHANGED)
            notice(f"Warning: {_CHANGED} Give the matrix that was searched with --matrix, or search again.")
        else:
            result = with_activity(result, values)
    activity = result.sample_activity
    if activity is None:
        activity = np.full((len(result), result.matrix_shape[1]), np.nan, np.float32)
    run = {"Result": [_files(result_path)], **facts.about_search(whole, values)}

    sets, terms = None, {}
    if gene_sets is not None:
        sets = read_gene_sets(gene_sets, ontology=enrichment.pop("ontology", None))
        table = enrich(result, sets, **enrichment)
        terms = contents.terms_of(table, sets)
        run["Gene sets"] = facts.about_enrichment(table, len(result), ", ".join(sets.sources))
    annotations = [as_annotation(*each) for each in sample_annotations(result.axes, None).items()]
    linked: list[list[dict[str, Any]]] = [[] for _ in range(len(result))]
    if annotations and len(result) and result.sample_activity is not None:
        tests = associate(result)
        linked = links.links_of(result, activity, annotations, tests)
        run["Sample annotations"] = facts.about_association(tests, ALPHA, _files(samples))

    kept = contents.kept_samples(result, activity)
    layouts: dict[int, Any] = {}
    coded: dict[int, Any] = {}
    if values is not None:
        with closing(Progress(progress)) as bar:
            bar.enter_stage("heatmaps")
            bar.start_round(min(len(result), max_figures))
            layouts, coded = cells.heatmaps(result[:max_figures], activity, values, kept, bar.advance)
    page = {
        "alpha": ALPHA,
        "genes": contents.genes_of(result.axes),
        "samples": contents.samples_of(result.axes, kept, annotations, activity),
        "annotations": [contents.annotation_of(each, kept) for each in annotations],
        "sets": sets and contents.sets_of(sets),
        "modules": [
            contents.module_of(
                one,
                levels,
                kept,
                {"terms": terms.get(one.id, []), "links": own, "heatmap": layouts.get(one.id)},
            )
            for one, levels, own in zip(result, activity, linked, strict=True)
        ],
    }
    source, (n_rows, n_cols) = str(result.attrs.get(SOURCE, "")), result.matrix_shape
    if len(whole) > MOST_LISTED:
        warnings.append(f"Only the first {MOST_LISTED:,} modules are listed, and searched.")
    words = {
        "title": title or (f"Modules of {Location.of(source).name}" if is_place(source) else "Modules"),
        "heading": f"{counted(len(whole), 'module')} in {n_rows:,} genes × {n_cols:,} samples",
        "warnings": warnings,
        "notes": whole.notes,
        "facts": run,
    }
    with new_file(output, overwrite) as stream:
        stream.writelines(piece.encode(errors="replace") for piece in render(words, page, coded))


def _files(given: Any) -> str:
    return str(Location.of(given)) if isinstance(given, str | os.PathLike) else ""
