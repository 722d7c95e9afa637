"""A bicluster's heatmap."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, Normalize

from dbicl.io.matrix import open_matrix
from dbicl.model import matching
from dbicl.model.arrays import Array
from dbicl.model.candidate import ON_OFF
from dbicl.model.errors import InputError
from dbicl.model.features import locate_features
from dbicl.model.matrix import FEATURE, MODALITY, SAMPLE
from dbicl.model.on_off import is_on
from dbicl.model.options import check_count
from dbicl.plot import canvas
from dbicl.plot.cohort import annotated
from dbicl.plot.colours import Annotation, Groups, OnOff
from dbicl.plot.panel import View, among_all_samples, evenly, is_programme, read_panels, some_members
from dbicl.plot.strips import Strips, chosen_annotations
from dbicl.result.biclusters import Bicluster, Biclusters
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
    """Draw a bicluster's features, the firmest first and reversed ones apart, under sample annotations.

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
        Where not all names fit, so many of the firmest features are named. ``genes`` are named in bold.
    scale
        ``"z"`` or ``"rank"`` within each row, or None for the values themselves.
    """
    check_count("hubs", hubs, 0)
    one = next(iter(Biclusters.of(bicluster)), None)
    if one is None:
        return canvas.nothing(ax)
    matrix = open_matrix(matrix)
    one = replace(one, axes=annotated(one.axes, matrix, samples))
    strips, sought = chosen_annotations(one.axes, annotations), _sought(one, genes)
    wanted = np.append(sought, one.by_weight[:hubs])
    places = some_members(one, _MOST_ROWS, wanted)
    view = View(one, one.rows[places], one.cols[evenly(len(one.cols), _MOST_COLS)])
    total, meaning = len(one.cols), "samples in pattern order"
    if all_samples:
        activity = _activity(one, matrix)
        view, total = among_all_samples(one, view.rows, activity, _MOST_COLS), one.axes.sizes[SAMPLE]
        meaning = (
            "samples by activity"
            if is_programme(one)
            else "other samples | " * bool(view.n_outside) + meaning
        )
        if one.kind == ON_OFF:
            strips.append(
                OnOff("programme", ["off", "on"], np.where(np.isnan(activity), -1, is_on(activity)))
            )
    (panel,) = read_panels([view], matrix, scale)
    shades = colormaps.get_cmap(cmap or ("RdBu_r" if panel.diverges else "viridis")).with_extremes(bad="0.6")
    colours = ScalarMappable(Normalize(*panel.limits), shades)

    # Where the names tell what a strip cannot, such as each sample's tissue, they are worth a wider figure.
    is_telling = matching.telling_annotation(one.axes) is not None and len(view.cols) <= _MOST_NAMED_COLS
    height = 2.2 + 0.14 * (len(places) + 2 * len(strips)) if len(places) <= _MOST_NAMED_ROWS else 5.5
    ax = canvas.axes_for(ax, max(8, 0.15 * len(view.cols) * is_telling), height + is_telling)
    canvas.name_samples(ax, matching.sample_names(one.axes, view.cols), total, meaning)
    _draw(ax, view, panel.values, colours, strips, places, wanted, sought)
    canvas.colour_bar(ax, colours, panel.unit)
    return canvas.finish(ax, f"Bicluster {one.id}: {size_text(one)}")


def _activity(bicluster: Bicluster, matrix: Any) -> Array:
    from dbicl.api.activity import with_activity

    return np.asarray(with_activity(Biclusters.of(bicluster), matrix).activity().to_numpy()[:, 0])


def _sought(bicluster: Bicluster, genes: str | Sequence[str]) -> Array:
    """The places of these genes among its rows."""
    found = np.zeros(len(bicluster.rows), bool)
    for gene in [genes] if isinstance(genes, str) else genes:
        own = np.isin(bicluster.rows, locate_features("genes", gene, bicluster.axes))
        if not own.any():
            raise InputError(f'genes names "{gene}", which is not in bicluster {bicluster.id}.')
        found |= own
    return np.flatnonzero(found)


def _draw(
    ax: Axes,
    view: View,
    values: Array,
    colours: ScalarMappable,
    annotations: Sequence[Annotation],
    places: Array,
    wanted: Array,
    sought: Array,
) -> None:
    """``places`` are the rows drawn, ``wanted`` those to name, most wanted first, and ``sought`` the bold."""
    bicluster, strips = view.bicluster, Strips(ax)
    n_rows, n_cols = values.shape
    lines = max(4, canvas.room(ax, ax.yaxis) - 2 * len(annotations) - 2)
    # The height of a line of text, in rows of the map.
    line = 1.3 * n_rows / lines
    ticks = strips.on_top(annotations, view.cols, 1.2 * line)
    modality = matching.annotations(bicluster.axes, FEATURE).get(MODALITY)
    side = None if modality is None else strips.colours(Groups.of(MODALITY, modality), view.rows)
    left = -0.5 if side is None else -0.5 - 0.03 * n_cols

    top, middles = 0.0, np.empty(n_rows)
    for sign in (each for each in (1, -1) if each in bicluster.signs):
        rows = np.flatnonzero(bicluster.signs[places] == sign)
        if sign < 0:
            top += 1.3 * line
            caption = f"{(bicluster.signs < 0).sum():,} reversed"
            ax.text(-0.5, top - 0.55 * line, caption, va="center", fontsize=canvas.SMALL, color="0.25")
        bottom = top + len(rows)
        canvas.paint(
            ax, values[rows], (-0.5, n_cols - 0.5, bottom, top), cmap=colours.cmap, norm=colours.norm
        )
        if side is not None:
            canvas.paint(ax, side[rows, None], (left, left + 0.023 * n_cols, bottom, top))
        if view.n_outside:
            ax.vlines(view.n_outside - 0.5, top, bottom, color="white", linewidth=4)
        middles[rows], top = top + 0.5 + np.arange(len(rows)), bottom

    named, heights = np.arange(n_rows), middles
    if n_rows > lines:
        named = np.flatnonzero(np.isin(places, list(dict.fromkeys(wanted))[: int(top / line)]))
        heights, edge, left = (
            _spread(middles[named], line, top),
            left,
            left - 0.05 * n_cols * bool(len(named)),
        )
        ax.plot([left, edge], [heights, middles[named]], color="0.4", linewidth=0.4)
        part = f" ({n_rows:,} of {len(bicluster.rows):,} shown)" if n_rows < len(bicluster.rows) else ""
        ax.set_ylabel(f"features{part}", fontsize=canvas.SMALL + 1)
    names = canvas.literals(matching.display_names(bicluster.axes, view.rows[named]))
    ax.set_yticks([*ticks, *heights], [*ticks.values(), *names], fontsize=canvas.SMALL - 1)
    for label, place in zip(ax.get_yticklabels()[len(ticks) :], places[named], strict=True):
        label.set_fontweight("bold" if place in sought else "normal")
    ax.set(xlim=(left, n_cols - 0.5), ylim=(top, -1.2 * line * len(annotations)))
    strips.legend()


def _spread(heights: Array, gap: float, last: float) -> Array:
    """Rising heights, moved until they are ``gap`` apart between 0 and ``last``."""
    steps = gap * np.arange(len(heights))
    pushed = np.maximum.accumulate(np.maximum(heights - steps, gap / 2))
    return np.asarray(np.minimum(pushed, last - gap * (len(heights) - 0.5)) + steps)
