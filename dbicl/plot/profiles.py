"""A bicluster's rows as lines."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from dbicl.model.biclusters import Bicluster, Biclusters
from dbicl.model.matching import sample_names
from dbicl.plot import canvas
from dbicl.plot.panel import Panel, read_panels

_MOST_LINES = 100


def profile(
    bicluster: Bicluster | Biclusters, matrix: Any, *, scale: str | None = "z", ax: Axes | None = None
) -> Axes:
    """Draw a bicluster's rows along its order, against other rows on the same samples.

    Bold lines are medians. The arguments are those of :func:`heatmap`.
    """
    one = next(iter(Biclusters.of(bicluster)), None)
    if one is None:
        return canvas.nothing(ax)
    (panel,) = read_panels([one], matrix, scale, background=True)
    return draw_profile(canvas.axes_for(ax, 7, 4), panel)


def draw_profile(ax: Axes, panel: Panel, named: bool = True) -> Axes:
    signs, shown = panel.bicluster.signs, panel.shown
    upright = "rising" if shown.levels.any() else "constant"
    groups = (
        (panel.background, "0.55", "other features"),
        (panel.values[shown.signs > 0], canvas.RISING, f"{(signs > 0).sum():,} {upright}"),
        (panel.values[shown.signs < 0], canvas.FALLING, f"{(signs < 0).sum():,} reversed"),
    )
    places = np.arange(len(shown.cols))
    for values, colour, label in (group for group in groups if len(group[0])):
        some = values[canvas.evenly(len(values), _MOST_LINES)]
        lines = [np.column_stack([places, row])[~np.isnan(row)] for row in some]
        # The more ink, the fainter each line.
        alpha = float(np.clip(5 / np.sqrt(len(some) * max(len(places), 10)), 0.05, 0.6))
        ax.add_collection(LineCollection(lines, colors=colour, alpha=alpha, linewidths=0.7))
        median = pd.DataFrame(values).median()
        ax.plot(
            places, median, color=colour, linewidth=2, label=label, marker="o" if len(places) == 1 else ""
        )
    ax.set_xlim(-0.5, len(places) - 0.5)
    if not np.isnan(panel.values).all():
        # A few stray cells would squeeze the rest. The room at the top is for the legend.
        low, high = np.nanpercentile(np.concatenate([panel.values, panel.background]), [0.2, 99.8])
        span = high - low or 1.0
        ax.set_ylim(low - 0.05 * span, high + 0.15 * span)
    ax.set_ylabel(panel.unit, fontsize=canvas.SMALL + 1)
    ax.tick_params(axis="y", labelsize=canvas.SMALL - 1)
    samples = sample_names(shown.axes, shown.cols)
    canvas.name_samples(ax, samples, len(panel.bicluster.cols), "samples in pattern order", named)
    ax.legend(
        loc="upper center", ncols=3, fontsize=canvas.SMALL, frameon=False, borderaxespad=0, columnspacing=1
    )
    return canvas.finish(ax, panel.title, frame=("left", "bottom"))
