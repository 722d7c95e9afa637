"""``report``: a result as one HTML file."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import closing
from typing import Any

import xarray as xr

from dbicl.analysis.gene_mapping import describe_mapping
from dbicl.api.associate import associate, with_samples
from dbicl.api.enrich import ResultLike, as_result, enrich
from dbicl.engine.progress import Progress
from dbicl.io.formats import file_ending, stem_of
from dbicl.io.gene_sets import GeneSetsLike, Path
from dbicl.io.location import Location
from dbicl.io.matrix import READING, open_matrix
from dbicl.io.output_file import check_file, new_file
from dbicl.io.result_store import as_json
from dbicl.io.sources import assays_of, is_path
from dbicl.model.biclusters import Biclusters
from dbicl.model.display import heading
from dbicl.model.errors import InputError
from dbicl.model.matching import sample_annotations
from dbicl.model.matrix import SOURCE
from dbicl.model.options import check_count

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
    max_figures: int = 100,
    overwrite: bool = False,
    progress: bool | None = None,
    **enrichment: Any,
) -> None:
    """Write one offline page: what was run, a sortable table, figures, enrichment and a search by gene.

    Parameters
    ----------
    matrix
        The matrix that was searched. By default it is read again from where the result says it lay.
    gene_sets
        Adds enrichment. Further keywords, such as ``ontology``, go to :func:`dbicl.enrich`.
    samples
        A sample sheet. Its annotations, like the matrix's own, are drawn and tested.
    max_figures
        How many biclusters get a heatmap and profiles. With 0, the matrix is not needed.
    """
    from dbicl.plot.page import Contents, render
    from dbicl.plot.panel import read_panels

    check_count("max_figures", max_figures, 0)
    if enrichment and gene_sets is None:
        raise InputError(f"{next(iter(enrichment))} is for enrichment, which needs gene_sets (--gene-sets).")
    check_report_path(output, overwrite)
    whole = with_samples(as_result(result), samples)
    result = whole[:MOST_LISTED]
    drawn = list(result[:max_figures])
    values = _searched_matrix(result, matrix) if drawn else None
    terms = None if gene_sets is None else enrich(result, gene_sets, **enrichment)
    source = str(result.attrs.get(SOURCE, ""))
    contents = Contents(
        title=title or (f"Biclusters of {Location.of(source).name}" if _is_place(source) else "Biclusters"),
        heading=heading(whole)
        + (f". The first {MOST_LISTED:,} are listed" if len(whole) > MOST_LISTED else ""),
        result=result,
        facts=_facts(result),
        panels=read_panels(drawn, values, "z", background=True),
        enrichment=terms,
        mapping="" if terms is None else describe_mapping(terms.attrs),
        association=associate(result) if sample_annotations(result.axes, None) else None,
    )
    with closing(Progress(progress)) as bar, new_file(output, overwrite) as stream:
        bar.enter_stage("drawing")
        bar.start_round(len(drawn))
        stream.writelines(piece.encode(errors="replace") for piece in render(contents, bar.advance))


def _is_place(source: str) -> bool:
    return os.path.isabs(source) or bool(re.match(r"[\w:+]+://", source))


def _searched_matrix(result: Biclusters, given: Any) -> xr.DataArray:
    """A file is read as it was for the search. What is in memory has been read already."""
    data = _recorded_input(result) if given is None else given
    is_file = is_path(data) or any(map(is_path, (assays_of(data) or {}).values()))
    if not is_file:
        return open_matrix(data)
    reading = result.attrs.get(READING, {})
    # A store that dbicl converted the input into has had the reading options applied.
    is_converted = given is not None and is_path(data) and Location.of(data).name.endswith(".zarr")
    if is_converted and not str(result.attrs.get(SOURCE)).rstrip("/").endswith(".zarr"):
        reading = {}
    return open_matrix(data, **reading)


def _recorded_input(result: Biclusters) -> Any:
    source = str(result.attrs.get(SOURCE, ""))
    assays = {} if _is_place(source) else dict(re.findall(r"([^=]+)=(.+?)(?:, (?=[^=,]+=)|$)", source))
    cure = "with --matrix (matrix= in Python), or leave out the figures with --max-figures 0."
    for path in assays.values() or [source]:
        if not _is_place(path):
            raise InputError(
                f"The search read its matrix from memory, so its place is unknown. Give it {cure}"
            )
        location = Location.of(path)
        with location.explained():
            if not location.exists():
                raise InputError(
                    f"The input has moved: it is no longer at {location}. Give its new path {cure}"
                )
    return assays or source


def _facts(result: Biclusters) -> dict[str, str]:
    attrs = as_json(result.attrs)
    preparation = attrs.get("preparation", {})
    named = {
        name: preparation[name] for name in ("batch", "groups") if isinstance(preparation.get(name), str)
    }
    facts = {
        "Input": attrs.get(SOURCE),
        "Read with": attrs.get(READING),
        "Method": attrs.get("method") and f"{attrs['method']}, dbicl {attrs.get('version', '')}",
        "Options": {**attrs.get("options", {}), **named, "seed": attrs.get("seed")},
        "Preparation": preparation.get("summary"),
        "Search": attrs.get("search"),
    }
    return {name: text for name, value in facts.items() if (text := _as_text(value))}


def _as_text(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name} = {_as_text(each)}" for name, each in value.items() if each is not None)
    if isinstance(value, float):
        return f"{value:g}"
    return value or "" if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)
