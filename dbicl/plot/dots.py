"""Enrichment as dots."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from dbicl.model.display import term_name
from dbicl.model.errors import InputError
from dbicl.model.options import check_count
from dbicl.plot import canvas

_STRONGEST_COLOUR = 30
_LARGEST_DOT = 110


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

    names = [
        canvas.literal(term_name(*each), 48) for each in zip(terms["term"], terms["description"], strict=True)
    ]
    size = 2.6 + 0.065 * max(map(len, names)) + 0.22 * max(8, len(ids)), max(3.0, 1.1 + 0.2 * len(terms))
    ax = canvas.axes_for(ax, *size)
    strength = -np.log10(np.maximum(dots["q"], 10.0**-_STRONGEST_COLOUR))
    most = int(dots["overlap"].max())
    marks = ax.scatter(
        dots["x"],
        dots["y"],
        _area(dots["overlap"], most),
        strength,
        cmap="viridis_r",
        vmin=0,
        vmax=max(2, strength.max()),
        edgecolors="0.3",
        linewidths=0.3,
        zorder=3,
    )
    canvas.colour_bar(ax, marks, "−log10 q" + (", capped" if strength.max() >= _STRONGEST_COLOUR else ""))
    sizes = sorted({max(1, most // 10), max(1, most // 3), most})
    keys = [
        Line2D([], [], ls="", marker="o", color="0.5", ms=_area(size, most) ** 0.5, label=str(size))
        for size in sizes
    ]
    small = {"fontsize": canvas.SMALL, "title_fontsize": canvas.SMALL}
    ax.legend(handles=keys, title="genes", loc="upper left", bbox_to_anchor=(1, 1), frameon=False, **small)
    ax.set_xticks(range(len(ids)), [str(each) for each in ids], fontsize=canvas.SMALL)
    ax.set_yticks(range(len(terms)), names, fontsize=canvas.SMALL)
    ax.set(xlim=(-0.6, len(ids) - 0.4), ylim=(len(terms) - 0.4, -0.6))
    part = f" (first {len(ids)} of {len(every):,} enriched)" if len(ids) < len(every) else ""
    ax.set_xlabel(f"bicluster{part}", fontsize=canvas.SMALL + 1)
    canvas.finish(ax, "Enriched gene sets", frame=("left", "bottom"))
    ax.grid(color="0.92", linewidth=0.6)
    return ax


def _area(overlap: pd.Series | int, most: int) -> pd.Series:
    return 14 + _LARGEST_DOT * overlap / most
