"""How a result shows itself, in a terminal and in a notebook."""

import math
from html import escape
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dbicl.model.display import counted, p_text, printable, shorten
from dbicl.model.matching import annotations, display_names, sample_annotations
from dbicl.model.matrix import FEATURE, MODALITY, SAMPLE, SYMBOL

if TYPE_CHECKING:
    from dbicl.result.bicluster import Bicluster
    from dbicl.result.biclusters import Biclusters

_SHOWN = 10


def as_lines(result: "Biclusters", most: int = _SHOWN, source: str | None = None) -> str:
    """What was run, and a line for each of the first biclusters."""
    lines = [_heading(result) + f" from {source}" * bool(source)]
    if len(result):
        lines += ["", *_in_columns(_table(result[:most]).drop(columns="order"))]
    if len(result) > most:
        lines.append(f"... and {len(result) - most:,} more")
    return printable([*lines, "", *result.notes] if result.notes else lines)


def as_html(result: "Biclusters") -> str:
    with pd.option_context("display.max_colwidth", None):
        table = _table(result[:_SHOWN]).to_html(border=0, index=False) if len(result) else ""
    rest = [f"… and {len(result) - _SHOWN:,} more; to_frame() lists them all."] * (len(result) > _SHOWN)
    notes = "".join(f"<p>{escape(note)}</p>" for note in [*rest, *result.notes])
    heading = f"<p><b>{escape(_heading(result))}</b></p>"
    # The classes keep MathJax from reading a label's dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{heading}{table}{notes}</div>'


def in_brief(bicluster: "Bicluster") -> str:
    lines = [_title(bicluster), f"  features: {_hubs(bicluster, 6)}", f"  order:    {_order(bicluster, 6)}"]
    if make_up := bicluster.modalities:
        lines.append("  modality: " + ", ".join(f"{count:,} {name}" for name, count in make_up.items()))
    return printable(lines)


def in_full(bicluster: "Bicluster") -> str:
    """Its features by weight, then its samples in order, with their annotations if they have any."""
    known = annotations(bicluster.axes, FEATURE)
    features = {"sign": np.where(bicluster.signs > 0, "+", "-"), FEATURE: bicluster.features}
    features |= {name: known[name][bicluster.rows] for name in (SYMBOL, MODALITY) if name in known}
    table = pd.DataFrame(features).assign(weight=np.char.mod("%.2f", bicluster.weights))
    lines = [_title(bicluster), "", *_in_columns(table.iloc[bicluster.by_weight]), ""]
    if not (known := sample_annotations(bicluster.axes, None)):
        return printable([*lines, _order(bicluster)])
    samples = {"#": bicluster.levels + 1, SAMPLE: _signed_samples(bicluster)}
    samples |= {name: values[bicluster.cols] for name, values in known.items()}
    if bicluster.sample_activity is not None:
        samples["activity"] = np.char.mod("%.2f", bicluster.sample_activity[bicluster.cols])
    return printable([*lines, *_in_columns(pd.DataFrame(samples))])


def _in_columns(table: pd.DataFrame) -> list[str]:
    """Numbers are set to the right, and text to the left."""
    columns = []
    for name, values in table.items():
        cells = [str(name), *("-" if pd.isna(each) else str(each) for each in values)]
        pad, width = str.rjust if values.dtype.kind in "iuf" else str.ljust, max(map(len, cells))
        columns.append([pad(cell, width) for cell in cells])
    return ["  ".join(cells) for cells in zip(*columns, strict=True)]


def size_text(bicluster: "Bicluster") -> str:
    n_rows, n_cols = bicluster.shape
    tested = "" if math.isnan(bicluster.log10_p) else f", p = {p_text(bicluster.log10_p)}"
    return f"{counted(n_rows, 'feature')} × {counted(n_cols, 'sample')}{tested}"


def hub_names(bicluster: "Bicluster", count: int) -> list[str]:
    """Its firmest genes, with ↓ before a reversed one. A gene with several probes is named once."""
    firmest = bicluster.by_weight[: 10 * count]
    pairs = zip(bicluster.signs[firmest], display_names(bicluster.axes, bicluster.rows[firmest]), strict=True)
    return list(dict.fromkeys(name if sign > 0 else f"↓{name}" for sign, name in pairs))[:count]


def _heading(result: "Biclusters") -> str:
    n_rows, n_cols = result.matrix_shape
    method = f" by {result.attrs['method']}" if "method" in result.attrs else ""
    return f"{counted(len(result), 'bicluster')}{method} in {n_rows:,} features × {n_cols:,} samples"


def _title(bicluster: "Bicluster") -> str:
    n_reversed = int((bicluster.signs < 0).sum())
    reversed_rows = f", {n_reversed:,} reversed" if n_reversed else ""
    return f"Bicluster {bicluster.id}: {size_text(bicluster)}{reversed_rows} ({bicluster.kind})"


def _table(result: "Biclusters") -> pd.DataFrame:
    table = result.to_frame().reset_index().drop(columns="score").round({"log10_p": 1})
    return table.assign(
        tolerance=[f"{each:.3f}" for each in result.tolerance],
        features=[_hubs(each, 3) for each in result],
        order=[_order(each, 3) for each in result],
    )


def _hubs(bicluster: "Bicluster", count: int) -> str:
    return ", ".join([*map(shorten, hub_names(bicluster, count))] + ["…"] * (len(bicluster.rows) > count))


def _signed_samples(bicluster: "Bicluster", places: list[int] | slice = slice(None)) -> list[str]:
    pairs = zip(bicluster.samples[places], bicluster.col_signs[places], strict=True)
    return [str(label) if sign > 0 else f"−({label})" for label, sign in pairs]


def _order(bicluster: "Bicluster", count: int = 0) -> str:
    """The order, or with ``count`` its start and end. Columns of one level have = between them."""
    is_cut = 0 < count < len(bicluster.cols) - 1
    places = [*range(count - 1), -1] if is_cut else slice(None)
    marks = ["", *(" < " if step else " = " for step in np.diff(bicluster.levels[places]))]
    marks[-1] += f"…{marks[-1]}" * is_cut
    labels = (shorten(label) if count else label for label in _signed_samples(bicluster, places))
    return "".join(mark + label for mark, label in zip(marks, labels, strict=False))
