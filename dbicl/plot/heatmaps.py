"""A bicluster's heatmap."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, Normalize

from dbicl.model import matching
from dbicl.model.arrays import Array
from dbicl.model.biclusters import Bicluster, Biclusters
from dbicl.model.matrix import FEATURE, MODALITY
from dbicl.plot import canvas
from dbicl.plot.panel import SCALES, Panel, read_panels
from dbicl.plot.strips import Strips, chosen_annotations


def heatmap(
    bicluster: Bicluster | Biclusters,
    matrix: Any,
    *,
    annotations: str | Sequence[str] | None = None,
    scale: str | None = "z",
    cmap: str | Colormap | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a bicluster in pattern order, with reversed rows apart and sample annotations on top.

    Values are as the search saw them, and missing cells are grey. A large bicluster is sampled evenly.

    Parameters
    ----------
    bicluster
        One bicluster, or a result, which stands for its first.
    matrix
        The matrix that was searched.
    annotations
        The sample annotations to show; by default the first three that tell groups apart.
    scale
        ``"z"`` or ``"rank"`` within each row, or None for the values themselves.
    """
    one = next(iter(Biclusters.of(bicluster)), None)
    if one is None:
        return canvas.nothing(ax)
    strips = chosen_annotations(one.axes, matrix, annotations)
    (panel,) = read_panels([one], matrix, scale, background=False)
    height = min(5.5, 2.2 + 0.15 * (len(one.rows) + len(strips)))
    return draw_heatmap(canvas.axes_for(ax, 7, height), panel, strips, cmap)


def draw_heatmap(
    ax: Axes, panel: Panel, annotations: Mapping[str, Array], cmap: str | Colormap | None = None
) -> Axes:
    shown, strips = panel.shown, Strips(ax)
    n_rows, n_cols = shown.shape
    samples = matching.sample_names(shown.axes, shown.cols)
    canvas.name_samples(ax, samples, len(panel.bicluster.cols), "samples in pattern order")
    lines = canvas.room(ax, ax.yaxis)
    named = n_rows + 2 * len(annotations) + 2 <= lines
    # The height of a line of text, in rows of the map.
    line = 1.3 * n_rows / max(4, lines - 2 * len(annotations) - 2)
    ticks = strips.on_top(annotations, shown.cols, 1.2 * line)
    colours = _colours(panel, cmap)
    modality = matching.annotations(shown.axes, FEATURE).get(MODALITY)
    side = None if modality is None else strips.colours(MODALITY, modality, shown.rows)
    left = -0.5 if side is None else -0.5 - 0.035 * n_cols
    names = matching.display_names(shown.axes, shown.rows)

    top = 0.0
    for sign in (each for each in (1, -1) if each in shown.signs):
        rows = np.flatnonzero(shown.signs == sign)
        if sign < 0:
            top += 1.3 * line
            caption = f"{(panel.bicluster.signs < 0).sum():,} reversed"
            ax.text(-0.5, top - 0.55 * line, caption, va="center", fontsize=canvas.SMALL, color="0.25")
        bottom = top + len(rows)
        canvas.paint(
            ax, panel.values[rows], (-0.5, n_cols - 0.5, bottom, top), cmap=colours.cmap, norm=colours.norm
        )
        if side is not None:
            canvas.paint(ax, side[rows, None], (left, left + 0.027 * n_cols, bottom, top))
        if named:
            ticks |= {top + place + 0.5: canvas.literal(names[row]) for place, row in enumerate(rows)}
        top = bottom

    ax.set(xlim=(left, n_cols - 0.5), ylim=(top, -1.2 * line * len(annotations)))
    ax.set_yticks(list(ticks), list(ticks.values()), fontsize=canvas.SMALL - 1)
    if not named:
        total = len(panel.bicluster.rows)
        part = f" ({n_rows:,} of {total:,} shown)" if n_rows < total else ""
        ax.set_ylabel(f"features{part}", fontsize=canvas.SMALL + 1)
        # Beside the map, and not beyond the names of the strips.
        ax.yaxis.set_label_coords(-0.015, 0.4)
    canvas.colour_bar(ax, colours, panel.unit)
    strips.legend()
    return canvas.finish(ax, panel.title)


def _colours(panel: Panel, cmap: str | Colormap | None) -> ScalarMappable:
    limits, name = (-2.0, 2.0) if panel.unit == SCALES["z"] else (0.0, 1.0), "RdBu_r"
    if panel.unit == SCALES[None] and not np.isnan(panel.values).all():
        low, high = np.nanpercentile(panel.values, [1, 99])
        limits, name = (
            ((min(low, -high), max(-low, high)), name) if low < 0 < high else ((low, high), "viridis")
        )
    return ScalarMappable(Normalize(*limits), colormaps.get_cmap(cmap or name).with_extremes(bad="0.6"))
