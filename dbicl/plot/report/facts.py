"""What was run, in sentences for a reader who has not seen the manual."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.analysis.enrichment import sizes_text
from dbicl.analysis.gene_mapping import describe_mapping
from dbicl.io.matrix import READING
from dbicl.io.result_store import as_json
from dbicl.model.arrays import evenly
from dbicl.model.display import counted
from dbicl.model.matrix import SOURCE, axes_of
from dbicl.prepare.member_rows import modalities_of, probe_rows
from dbicl.result.biclusters import Biclusters

_METHODS = {
    "find": "It looks for genes that move together across the samples, or that keep one order along some of "
    "them, and keeps what chance would not give.",
    "unibic": "UniBic (Wang et al. 2016) starts from pairs of genes that share a long order of samples, and "
    "adds the genes and samples that keep it.",
    "bicspam": "BicSPAM (Henriques and Madeira 2014) looks for orders of samples that many genes share, and "
    "then merges, extends and filters them.",
    "simulate": "These modules were planted in simulated data, not found by a search.",
}
_DIRECTIONS = {
    "both": "Rising and reversed genes were tested together",
    "rising": "Only rising genes were tested",
    "falling": "Only reversed genes were tested",
}
_CHUNKS_ACROSS = 4
_CORRECTIONS = {"bh": "Benjamini–Hochberg", "bonferroni": "Bonferroni"}


def about_search(result: Biclusters, matrix: xr.DataArray | None) -> dict[str, list[str]]:
    attrs = as_json(result.attrs)
    preparation, method = attrs.get("preparation", {}), attrs.get("method")
    named = {key: preparation[key] for key in ("batch", "groups") if isinstance(preparation.get(key), str)}
    options = _settings({**attrs.get("options", {}), **named, "seed": attrs.get("seed")})
    reading, summary = _settings(attrs.get(READING, {})), preparation.get("summary", "")
    return {
        "Input": [attrs.get(SOURCE, ""), reading and f"Read with {reading}."],
        "Matrix": [_size(result), "" if matrix is None else _missing(matrix)],
        "Preparation": [summary and f"Before the search: {summary}."],
        "Method": [method and f"{method}, of dbicl {attrs.get('version', '')}. {_METHODS.get(method, '')}"],
        "What was covered": result.notes,
        "Options": [options],
    }


def about_enrichment(table: pd.DataFrame, n_modules: int, files: str) -> list[str]:
    facts = table.attrs
    sizes = sizes_text(facts["min_size"], facts["max_size"])
    return [
        files,
        f"Each module was tested for {counted(facts['n_sets'], 'gene set')} with {sizes} measured genes, by "
        f"the hypergeometric test. {_DIRECTIONS[facts['direction']]} (--direction {facts['direction']}).",
        f"A set is listed if it passes {facts['alpha']:g} after the {_CORRECTIONS[facts['correction']]} "
        f"correction within the module. "
        f"{table['bicluster'].nunique():,} of {counted(n_modules, 'module')} have one.",
        describe_mapping(facts),
    ]


def about_association(table: pd.DataFrame, alpha: float) -> list[str]:
    names = ", ".join(sorted(set(table["annotation"]))) or "none of them"
    return [
        f"Each module's activity in all samples was tested against {names}: by ranks, each group against "
        "the rest, and for survival by Cox's model. An order was also tested by which samples it holds.",
        f"A module is said to go with an annotation at q ≤ {alpha:g}, after the Benjamini–Hochberg "
        f"correction over all {counted(len(table), 'test')}.",
        *(f"{name}: {note}." for name, note in table.attrs["notes"].items()),
        *(f"{name} was not tested: {cause}." for name, cause in table.attrs["skipped"].items()),
    ]


def _size(result: Biclusters) -> str:
    n_rows, n_cols = result.matrix_shape
    numbers, names = modalities_of(result.axes)
    assays = "" if names is None else ", ".join(map("{:,} {}".format, np.bincount(numbers), names))
    return f"{counted(n_rows, 'row')}{assays and f' ({assays})'} × {counted(n_cols, 'sample')}."


def _missing(matrix: xr.DataArray) -> str:
    """A matrix on disk may be huge, so there some rows of each assay, in a few chunks, stand for all."""
    (numbers, names), cells = modalities_of(axes_of(matrix)), matrix.data
    if matrix.chunks is not None:
        rows = probe_rows(numbers, matrix.shape[1])
        numbers, cells = numbers[rows], cells.blocks[:, evenly(cells.numblocks[1], _CHUNKS_ACROSS)][rows]
    by_row = np.asarray(np.isnan(cells).mean(axis=1))
    basis = (
        "" if cells.shape == matrix.shape else ", judging by {:,} rows × {:,} samples".format(*cells.shape)
    )
    if not by_row.any():
        return f"No cell is missing{basis}."
    shares = [f"{100 * share:.2g}%" for share in pd.Series(by_row).groupby(numbers).mean()]
    parts = shares if names is None else map("{} in {}".format, shares, names)
    return f"Missing cells: {', '.join(parts)}{basis}. They are grey in the heatmaps."


def _settings(values: Mapping[str, Any]) -> str:
    def text(value: Any) -> str:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    return ", ".join(f"{name} = {text(value)}" for name, value in values.items() if value is not None)
