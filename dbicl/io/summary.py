"""Results and matrices as a few lines for a terminal."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.io.labels import as_text
from dbicl.io.memberships import feature_annotation
from dbicl.io.reading import printable
from dbicl.model.display import counted
from dbicl.model.errors import InputError
from dbicl.model.matching import display_names, sample_annotations
from dbicl.model.matrix import FEATURE, MODALITY, SAMPLE, SOURCE, SYMBOL
from dbicl.result.biclusters import Biclusters


def _text(lines: Iterable[str]) -> str:
    return "\n".join(printable(line).rstrip() for line in lines)


def _aligned(rows: Sequence[Sequence[Any]], n_numbers: int) -> list[str]:
    """The first columns are numbers, set to the right."""
    cells = [list(map(str, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(
            cell.rjust(width) if place < n_numbers else cell.ljust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in cells
    ]


def _first(labels: Any, most: int = 3) -> str:
    return ", ".join(as_text(labels[:most])) + (", ..." if len(labels) > most else "")


def _decimals(number: float, places: int) -> str:
    return "-" if np.isnan(number) else f"{number:.{places}f}"


def describe(result: Biclusters, n: int | None = 20) -> str:
    """What was run, and a line for each of the first ``n`` biclusters."""
    n_features, n_samples = result.matrix_shape
    count = counted(len(result), "bicluster")
    method = f" by {result.attrs['method']}" if "method" in result.attrs else ""
    source = f" from {result.attrs[SOURCE]}" if SOURCE in result.attrs else ""
    lines = [f"{count}{method} in {n_features:,} features × {n_samples:,} samples{source}"]
    shown = result[:n]
    if len(shown):
        counts = shown.modalities()
        table = [
            ["id", "rows", "cols", "reversed", "log10 p", "tolerance", *counts.columns, "kind", "features"]
        ]
        for each, modalities in zip(shown, counts.values.tolist(), strict=True):
            numbers = int((each.signs < 0).sum()), _decimals(each.log10_p, 1), _decimals(each.tolerance, 3)
            names = display_names(result.axes, each.rows[each.by_weight[:4]])
            table.append([each.id, *each.shape, *numbers, *modalities, each.kind, _first(names)])
        lines += ["", *_aligned(table, len(table[0]) - 2)]
    if len(shown) < len(result):
        lines.append(f"... and {len(result) - len(shown):,} more")
    return _text([*lines, "", *result.notes] if result.notes else lines)


def describe_bicluster(result: Biclusters, number: int) -> str:
    """One bicluster in full: its features by weight, then its order of samples with their annotations."""
    if number not in result.ids:
        known = (
            f"Its ids run from {result.ids.min()} to {result.ids.max()}." if len(result) else "It is empty."
        )
        raise InputError(f"The result has no bicluster {number}. {known}")
    each = result[int(np.argmax(result.ids == number))]
    signs = ["", *(" < " if step else " = " for step in np.diff(each.levels))]
    labels = np.where(each.col_signs < 0, "-(" + as_text(each.samples) + ")", as_text(each.samples))
    order = "".join(sign + label for sign, label in zip(signs, labels, strict=False))
    columns = {"sign": np.where(each.signs > 0, "+", "-"), FEATURE: as_text(each.features)}
    for name in SYMBOL, MODALITY:
        if (values := feature_annotation(result, name)) is not None:
            columns[name] = as_text(values[each.rows])
    columns["weight"] = np.char.mod("%.2f", each.weights)
    columns = {name: values[each.by_weight] for name, values in columns.items()}
    heading = (
        f"Bicluster {each.id}: {len(each.rows):,} features × {len(each.cols):,} samples, "
        f"log10 p {_decimals(each.log10_p, 1)}, tolerance {_decimals(each.tolerance, 3)} ({each.kind})"
    )
    lines = [heading, "", *_table(columns), "", order]
    if known_of_samples := sample_annotations(result.axes, None):
        samples = {"#": as_text(each.levels + 1), SAMPLE: labels}
        samples |= {name: as_text(values[each.cols]) for name, values in known_of_samples.items()}
        if each.sample_activity is not None:
            samples["activity"] = np.char.mod("%.2f", each.sample_activity[each.cols])
        lines[-1:] = _table(samples)
    return _text(lines)


def _table(columns: Mapping[str, Any]) -> list[str]:
    return _aligned([list(columns), *zip(*columns.values(), strict=True)], 1)


def describe_matrix(matrix: xr.DataArray) -> str:
    """How an input was read: its shape, its annotations and its first values."""
    lines = [f"{matrix.shape[0]:,} features × {matrix.shape[1]:,} samples from {matrix.attrs.get(SOURCE)}"]
    for dim in FEATURE, SAMPLE:
        names = [str(name) for name, each in matrix.coords.items() if each.dims == (dim,) and name != dim]
        lines += [f"{dim} annotations: {', '.join(names)}"] if names else []
    if MODALITY in matrix.coords:
        sizes = pd.Series(matrix[MODALITY].values).value_counts(sort=False)
        lines.append("modalities: " + ", ".join(f"{name} ({size:,})" for name, size in sizes.items()))
    corner = matrix[:5, :5]
    table = [["", *as_text(corner[SAMPLE].values)]]
    for label, row in zip(corner[FEATURE].values, corner.values.tolist(), strict=True):
        table.append([label, *(f"{value:g}" for value in row)])
    return _text([*lines, "", *_aligned(table, len(table[0]))])
