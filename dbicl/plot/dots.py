"""Enrichment as dots."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from dbicl.model.display import term_name
from dbicl.model.errors import InputError
from dbicl.model.options import check_count
from dbicl.plot import canvas

_STRONGEST_COLOUR = 30
_SMALLEST_DOT, _LARGEST_DOT = 14, 110


def enrichment(
    table: pd.DataFrame,
    *,
    top: int = 3,
    max_terms: int = 30,
    max_biclusters: int = 20,
    ax: Axes | None = None,
) -> Axes:
    """Draw a table from :func:`dbicl.enrich`: a dot's area is the genes in common, its colour the q-value.

    It shows the ``top`` terms of each of the first ``max_biclusters`` biclusters, up to ``max_terms``.
    """
    for name, count in ("top", top), ("max_terms", max_terms), ("max_biclusters", max_biclusters):
        check_count(name, count, 1)
    if not isinstance(table, pd.DataFrame) or not {"bicluster", "term", "overlap", "q"} <= set(table):
        raise InputError("The first argument must be the table that dbicl.enrich returns.")
    table = table[table["overlap"] > 0]
    if table.empty:
        return canvas.nothing(ax, "No enriched gene sets")
    every = pd.Index(table["bicluster"].unique())
    ids = every[:max_biclusters]
    table = table.assign(x=ids.get_indexer(table["bicluster"])).query("x >= 0").sort_values(["x", "log10_p"])
    table = table.assign(place=table.groupby("x").cumcount())
    # Every bicluster's best term gets a line before any second best does.
    best = table[table["place"] < top]
    kept = best.sort_values("place", kind="stable")["term"].unique()[:max_terms]
    terms = best[best["term"].isin(kept)].drop_duplicates("term")
    dots = table.assign(y=pd.Index(terms["term"]).get_indexer(table["term"])).query("y >= 0")

    names = [canvas.literal(term_name(*each), 48) for each in terms[["term", "description"]].values]
    size = 2.6 + 0.065 * max(map(len, names)) + 0.22 * max(8, len(ids)), max(4.0, 2.1 + 0.2 * len(terms))
    ax, most = canvas.axes_for(ax, *size), int(dots["overlap"].max())
    strength = -np.log10(np.maximum(dots["q"], 10.0**-_STRONGEST_COLOUR))
    areas = _SMALLEST_DOT + _LARGEST_DOT * dots["overlap"] / most
    marks = ax.scatter(dots["x"], dots["y"], areas, strength, cmap="viridis_r", ec="0.3", lw=0.3, zorder=3)
    marks.set_clim(0, max(2, strength.max()))
    canvas.colour_bar(ax, marks, "−log10 q" + ", capped" * bool(strength.max() >= _STRONGEST_COLOUR))
    sizes = sorted({max(1, most // 10), max(1, most // 3), most})
    keys = [
        ax.scatter([], [], _SMALLEST_DOT + _LARGEST_DOT * size / most, "0.5", label=size) for size in sizes
    ]
    ax.legend(handles=keys, title="genes", loc="upper left", bbox_to_anchor=(1, 1), **canvas.LEGEND)
    ax.set_xticks(range(len(ids)), canvas.bicluster_labels(table, ids), rotation=90)
    ax.set_yticks(range(len(terms)), names)
    ax.set(xlim=(-0.6, len(ids) - 0.4), ylim=(len(terms) - 0.4, -0.6))
    meaning = canvas.part_of("enriched biclusters", len(ids), len(every))
    canvas.finish(ax, "Enriched gene sets", meaning, frame=canvas.OPEN_FRAME)
    ax.grid(color="0.92", linewidth=0.6)
    return ax
