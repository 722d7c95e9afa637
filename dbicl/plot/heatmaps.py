"""A bicluster's heatmap."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, Normalize

from dbicl.api.activity import with_activity
from dbicl.io.matrix import open_matrix
from dbicl.io.sample_sheet import join_samples
from dbicl.model import matching
from dbicl.model.arrays import Array, evenly
from dbicl.model.candidate import ON_OFF
from dbicl.model.errors import InputError
from dbicl.model.features import rows_named
from dbicl.model.matrix import FEATURE, MODALITY, SAMPLE
from dbicl.model.on_off import is_on
from dbicl.model.options import check_count
from dbicl.plot import canvas
from dbicl.plot.panel import View, among_all_samples, read_panels, some_members
from dbicl.plot.strips import Annotation, as_annotation, chosen_annotations, draw_strips, strip
from dbicl.result.bicluster import Bicluster
from dbicl.result.biclusters import Biclusters
from dbicl.result.display import size_text

_MOST_ROWS, _MOST_COLS = 300, 1000
_MOST_NAMED_ROWS, _MOST_NAMED_COLS = 40, 90


def heatmap(
    bicluster: Bicluster | Biclusters,
    matrix: Any,
    *,
    samples: Any = None,
    annotations: str | Sequence[str] | None = None,
    all_samples: bool = True,
    hubs: int = 15,
    genes: str | Sequence[str] = (),
    scale: str | None = "z",
    cmap: str | Colormap | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a bicluster's features, the hubs first and reversed ones apart, under sample annotations.

    Samples run from low activity to high. An order's own samples stand at the right, in pattern order.
    Values are as the search saw them, and missing cells are grey. A large bicluster is sampled evenly.

    Parameters
    ----------
    bicluster
        One bicluster, or a result, which stands for its first.
    matrix
        The matrix that was searched.
    samples
        A sample sheet, as a path or a DataFrame.
    annotations
        The sample annotations to show; by default the first three that tell groups apart.
    all_samples
        False draws only the bicluster's own samples, in pattern order.
    hubs, genes
        Where not all names fit, so many of the hub genes are named. ``genes`` are named in bold.
    scale
        ``"z"`` or ``"rank"`` within each row, or None for the values themselves.
    """
    check_count("hubs", hubs, 0)
    if not len(result := Biclusters.of(bicluster)[:1]):
        return canvas.nothing(ax)
    matrix = open_matrix(matrix)
    axes = matching.with_annotations_of(matrix, result.axes)
    one = replace(result[0], axes=axes if samples is None else join_samples(axes, samples))
    strips, sought = chosen_annotations(one.axes, annotations), _sought(one, genes)
    wanted = np.append(sought, one.by_weight[:hubs])
    rows = one.rows[some_members(one, _MOST_ROWS, wanted)]
    view = View(one, rows, one.cols[evenly(len(one.cols), _MOST_COLS)])
    total, meaning = len(one.cols), "samples in pattern order"
    if all_samples:
        activity = with_activity(result, matrix).activity().to_numpy()[:, 0]
        view, total = among_all_samples(one, rows, activity, _MOST_COLS), one.axes.sizes[SAMPLE]
        meaning = (
            "other samples | " * bool(view.n_outside) + meaning if one.is_order else "samples by activity"
        )
        if one.kind == ON_OFF:
            states = np.where(np.isnan(activity), np.nan, is_on(activity))
            strips.append(Annotation("programme", states, ["off", "on"], ["#DDDDDD", "#222222"]))
    (panel,) = read_panels([view], matrix, scale)
    low, high, diverges = panel.colour_scale
    shades = colormaps.get_cmap(cmap or ("RdBu_r" if diverges else "viridis")).with_extremes(bad="0.6")
    colours = ScalarMappable(Normalize(low, high), shades)

    # Where the names tell what a strip cannot, such as each sample's tissue, they are worth a wider figure.
    has_names = matching.naming_annotation(one.axes) is not None and len(view.cols) <= _MOST_NAMED_COLS
    height = 2.2 + 0.14 * (len(rows) + 2 * len(strips)) if len(rows) <= _MOST_NAMED_ROWS else 5.5
    ax = canvas.axes_for(ax, max(8, 0.15 * len(view.cols) * has_names), height + has_names)
    canvas.name_samples(ax, matching.sample_names(one.axes, view.cols))
    _draw(ax, view, panel.values, colours, strips, one.rows[wanted], one.rows[sought])
    canvas.colour_bar(ax, colours, panel.unit)
    x = canvas.part_of(meaning, len(view.cols), total)
    y = canvas.part_of("features", len(rows), len(one.rows))
    return canvas.finish(ax, f"Bicluster {one.id}: {size_text(one)}", x, y)


def _sought(bicluster: Bicluster, genes: str | Sequence[str]) -> Array:
    """The places of these genes among its rows."""
    found = np.zeros(len(bicluster.rows), bool)
    for gene, rows in zip(matching.listed(genes), rows_named("genes", genes, bicluster.axes), strict=True):
        if not (own := np.isin(bicluster.rows, rows)).any():
            raise InputError(f'genes names "{gene}", which is not in bicluster {bicluster.id}.')
        found |= own
    return np.flatnonzero(found)


def _draw(
    ax: Axes,
    view: View,
    values: Array,
    colours: ScalarMappable,
    strips: Sequence[Annotation],
    wanted: Array,
    bold: Array,
) -> None:
    """``wanted`` are the rows to name if not all fit, the most wanted first."""
    bicluster, (n_rows, n_cols) = view.bicluster, values.shape
    lines = max(4, canvas.room(ax, ax.yaxis) - 2 * len(strips) - 2)
    # The height of a line of text, in rows of the map.
    line = 1.3 * n_rows / lines
    modality = matching.annotations(bicluster.axes, FEATURE).get(MODALITY)
    side, entries = (None, []) if modality is None else strip(as_annotation(MODALITY, modality), view.rows)
    ticks = draw_strips(ax, strips, view.cols, 1.2 * line, entries)
    left = -0.5 if side is None else -0.5 - 0.03 * n_cols

    is_reversed = np.isin(view.rows, bicluster.rows[bicluster.signs < 0])
    middles = np.arange(n_rows) + 0.5 + 1.3 * line * is_reversed
    for rows in (each for each in (~is_reversed, is_reversed) if each.any()):
        top, bottom = middles[rows][0] - 0.5, middles[rows][-1] + 0.5
        box = -0.5, n_cols - 0.5, bottom, top
        canvas.paint(ax, values[rows], extent=box, cmap=colours.cmap, norm=colours.norm)
        if side is not None:
            canvas.paint(ax, side[rows, None], extent=(left, left + 0.023 * n_cols, bottom, top))
        if view.n_outside:
            ax.vlines(view.n_outside - 0.5, top, bottom, color="white", linewidth=4)
    if is_reversed.any():
        caption = f"{(bicluster.signs < 0).sum():,} reversed"
        ax.text(-0.5, top - 0.55 * line, caption, va="center", fontsize=canvas.SMALL, color="0.25")

    named, heights = np.ones(n_rows, bool), middles
    if n_rows > lines:
        named = np.isin(view.rows, list(dict.fromkeys(wanted))[: int(bottom / line)])
        heights, edge = _spread(middles[named], line, bottom), left
        left -= 0.05 * n_cols * named.any()
        ax.plot([left, edge], [heights, middles[named]], color="0.4", linewidth=0.4)
    names = canvas.literals(matching.display_names(bicluster.axes, view.rows[named]))
    ax.set_yticks([*ticks, *heights], [*ticks.values(), *names])
    for label, row in zip(ax.get_yticklabels()[len(ticks) :], view.rows[named], strict=True):
        label.set_fontweight("bold" if row in bold else "normal")
    ax.set(xlim=(left, n_cols - 0.5), ylim=(bottom, -1.2 * line * len(strips)))


def _spread(heights: Array, gap: float, last: float) -> Array:
    """Rising heights, moved until they are ``gap`` apart between 0 and ``last``."""
    steps = gap * np.arange(len(heights))
    pushed = np.maximum.accumulate(np.maximum(heights - steps, gap / 2))
    return np.asarray(np.minimum(pushed, last - gap * (len(heights) - 0.5)) + steps)
