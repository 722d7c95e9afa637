"""A bicluster's rows as lines."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from dbicl.io.matrix import open_matrix
from dbicl.model.arrays import Array, evenly
from dbicl.model.matching import sample_names
from dbicl.model.matrix import FEATURE
from dbicl.plot import canvas
from dbicl.plot.panel import View, read_panels, some_members
from dbicl.result.bicluster import Bicluster
from dbicl.result.biclusters import Biclusters
from dbicl.result.display import size_text

_MOST_ROWS, _MOST_COLS, _MOST_LINES, _BACKGROUND_ROWS = 300, 400, 100, 60


def profile(
    bicluster: Bicluster | Biclusters, matrix: Any, *, scale: str | None = "z", ax: Axes | None = None
) -> Axes:
    """Draw a bicluster's rows along its order, against other rows on the same samples.

    Bold lines are medians. The arguments are those of :func:`heatmap`.
    """
    if (one := next(iter(Biclusters.of(bicluster)), None)) is None:
        return canvas.nothing(ax)
    members, cols = some_members(one, _MOST_ROWS), one.cols[evenly(len(one.cols), _MOST_COLS)]
    view = View(one, np.append(one.rows[members], _neighbours(one, one.rows[members])), cols)
    (panel,) = read_panels([view], open_matrix(matrix), scale)
    inside, background = np.split(panel.values, [len(members)])
    direction = "rising" if one.levels.any() else "constant"
    groups = (
        (background[~np.isnan(background).all(axis=1)], "0.55", "other features"),
        (inside[one.signs[members] > 0], canvas.RISING, f"{(one.signs > 0).sum():,} {direction}"),
        (inside[one.signs[members] < 0], canvas.FALLING, f"{(one.signs < 0).sum():,} reversed"),
    )
    ax, places = canvas.axes_for(ax, 7, 4), np.arange(len(cols))
    for values, colour, label in (group for group in groups if len(group[0])):
        some = values[evenly(len(values), _MOST_LINES)]
        lines = [np.column_stack([places, row])[~np.isnan(row)] for row in some]
        # The more ink, the fainter each line.
        alpha = float(np.clip(5 / np.sqrt(len(some) * max(len(places), 10)), 0.05, 0.6))
        ax.add_collection(LineCollection(lines, colors=colour, alpha=alpha, linewidths=0.7))
        marker = "o" if len(places) == 1 else ""
        ax.plot(places, pd.DataFrame(values).median(), color=colour, linewidth=2, label=label, marker=marker)
    ax.set_xlim(-0.5, len(places) - 0.5)
    if not np.isnan(panel.values).all():
        # A few stray cells would squeeze the rest. The room at the top is for the legend.
        low, high = np.nanpercentile(panel.values, [0.2, 99.8])
        span = high - low or 1.0
        ax.set_ylim(low - 0.05 * span, high + 0.15 * span)
    canvas.name_samples(ax, sample_names(one.axes, cols))
    ax.legend(loc="upper center", ncols=3, borderaxespad=0, columnspacing=1, **canvas.LEGEND)
    meaning = canvas.part_of("samples in pattern order", len(cols), len(one.cols))
    return canvas.finish(ax, f"Bicluster {one.id}: {size_text(one)}", meaning, panel.unit, canvas.OPEN_FRAME)


def _neighbours(bicluster: Bicluster, shown: Array) -> Array:
    """Outside rows next to some shown ones, which mostly lie in chunks that are read anyway."""
    outside = np.delete(np.arange(bicluster.axes.sizes[FEATURE]), bicluster.rows)
    if not len(outside):
        return outside
    near = np.searchsorted(outside, shown[evenly(len(shown), _BACKGROUND_ROWS)])
    reach = np.arange(-(-_BACKGROUND_ROWS // len(near)))
    return np.asarray(outside[np.unique((near[:, None] + reach) % len(outside))])
