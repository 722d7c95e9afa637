"""How a result shows itself, in a terminal and in a notebook."""

import math
from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING

import pandas as pd

from dbicl.model.display import counted, p_text, shorten
from dbicl.model.matching import display_names, sample_names

if TYPE_CHECKING:
    from dbicl.result.bicluster import Bicluster
    from dbicl.result.biclusters import Biclusters

_SHOWN = 10


def size_text(bicluster: "Bicluster") -> str:
    n_rows, n_cols = bicluster.shape
    tested = "" if math.isnan(bicluster.log10_p) else f", p = {p_text(bicluster.log10_p)}"
    return f"{counted(n_rows, 'feature')} × {counted(n_cols, 'sample')}{tested}"


def describe_one(bicluster: "Bicluster") -> str:
    n_reversed = int((bicluster.signs < 0).sum())
    lines = [
        f"Bicluster {bicluster.id}: {size_text(bicluster)}"
        + (f", {n_reversed:,} reversed" if n_reversed else "")
        + f" ({bicluster.kind})",
        f"  features: {_features(bicluster, 6)}",
        f"  order:    {order_text(bicluster, 6)}",
    ]
    if make_up := bicluster.modalities:
        lines.append("  modality: " + ", ".join(f"{count:,} {name}" for name, count in make_up.items()))
    return "\n".join(lines)


def as_lines(result: "Biclusters") -> str:
    table = _table(result).drop(columns="order").to_string(index=False) if len(result) else ""
    return "\n".join(filter(None, [heading(result), table, _remainder(result), *result.notes]))


def as_html(result: "Biclusters") -> str:
    with pd.option_context("display.max_colwidth", None):
        table = _table(result).to_html(border=0, index=False) if len(result) else ""
    notes = "".join(f"<p>{escape(note)}</p>" for note in result.notes)
    # The classes keep MathJax from reading a label's dollar signs as a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(heading(result))}</b></p>'
        f"{table}<p>{_remainder(result)}</p>{notes}</div>"
    )


def heading(result: "Biclusters") -> str:
    n_rows, n_cols = result.matrix_shape
    method = f" from {result.attrs['method']}" if "method" in result.attrs else ""
    return f"{counted(len(result), 'bicluster')}{method}, in a matrix of {n_rows:,} × {n_cols:,}"


def _remainder(result: "Biclusters") -> str:
    return f"… and {len(result) - _SHOWN:,} more; to_frame() lists them all." if len(result) > _SHOWN else ""


def _table(result: "Biclusters") -> pd.DataFrame:
    head = result[:_SHOWN]
    table = head.to_frame().reset_index().drop(columns="score").rename(columns={"log10_p": "p"})
    return table.assign(
        p=[p_text(each) for each in head.log10_p],
        tolerance=[f"{each:.2f}" for each in head.tolerance],
        features=[_features(each, 3) for each in head],
        order=[order_text(each, 3) for each in head],
    )


def hub_names(bicluster: "Bicluster", count: int) -> list[str]:
    """Its firmest genes. A gene with several probes is named once."""
    names = display_names(bicluster.axes, bicluster.rows[bicluster.by_weight[: 10 * count]])
    return list(dict.fromkeys(names))[:count]


def _features(bicluster: "Bicluster", count: int) -> str:
    return ", ".join([*map(shorten, hub_names(bicluster, count))] + ["…"] * (len(bicluster.rows) > count))


def order_text(bicluster: "Bicluster", count: int | None = None) -> str:
    """The order, or with ``count`` its start and end. Columns of one level have = between them."""
    places: Sequence[int] = range(len(bicluster.cols))
    if count and len(places) > count + 1:
        places = [*places[: count - 1], places[-1]]
    labels, text = bicluster.samples if count else sample_names(bicluster.axes, bicluster.cols), ""
    for before, place in zip([-1, *places], places, strict=False):
        if before >= 0:
            sign = " = " if bicluster.levels[before] == bicluster.levels[place] else " < "
            text += sign if place == before + 1 else f"{sign}…{sign}"
        label = labels[place]
        label = shorten(label) if count else str(label)
        text += label if bicluster.col_signs[place] > 0 else f"−({label})"
    return text
