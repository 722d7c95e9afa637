"""All the biclusters of a result in one figure."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes

from dbicl.model.arrays import Array
from dbicl.model.display import counted
from dbicl.model.matching import sample_names
from dbicl.model.matrix import SAMPLE
from dbicl.model.options import check_count
from dbicl.model.overlap import jaccard_index, membership
from dbicl.model.ragged import Ragged
from dbicl.plot import canvas
from dbicl.plot.cohort import scored
from dbicl.plot.colours import Annotation, Measure
from dbicl.plot.panel import alike_together, evenly
from dbicl.plot.strips import Strips, chosen_annotations
from dbicl.result.biclusters import Biclusters

_MOST_BICLUSTERS, _MOST_SAMPLES = 200, 1000


def activity(
    result: Biclusters,
    matrix: Any = None,
    *,
    samples: Any = None,
    annotations: str | Sequence[str] | None = None,
    max_biclusters: int = 40,
    ax: Axes | None = None,
) -> Axes:
    """Draw the activity of the first biclusters in every sample, under strips of sample annotations.

    Samples are grouped by the first annotation. Biclusters and samples that are alike lie together.

    Parameters
    ----------
    matrix
        Another cohort. By default, the samples that were searched are drawn.
    samples
        A sample sheet, as a path or a DataFrame.
    annotations
        The sample annotations to show; by default the first three that tell groups apart.
    """
    check_count("max_biclusters", max_biclusters, 1)
    result = Biclusters.of(result)
    if not len(result):
        return canvas.nothing(ax)
    shown = result[:max_biclusters]
    table, axes = scored(shown, matrix, samples)
    strips, cols = chosen_annotations(axes, annotations), evenly(len(table), _MOST_SAMPLES)
    levels = table.to_numpy().T[:, cols]
    rows, order = alike_together(levels), _by_first(strips, cols, alike_together(levels.T))
    ax = canvas.axes_for(ax, 8.5, min(12, 2.2 + 0.13 * (len(shown) + len(strips))))
    colours = colormaps["RdBu_r"].with_extremes(bad="0.6")
    box = -0.5, len(cols) - 0.5, len(shown), 0
    image = canvas.paint(ax, levels[rows][:, order], box, cmap=colours, vmin=-2, vmax=2)
    _frame(ax, axes, cols[order], strips, [f"{shown.ids[row]} {canvas.hubs(shown[row])}" for row in rows])
    canvas.colour_bar(ax, image, "activity")
    return canvas.finish(ax, f"Activity of {_which(shown, result)}")


def overview(
    result: Biclusters, *, annotations: str | Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a line for each bicluster: which samples it holds, and where each stands in its order.

    Samples are grouped by the first annotation, and then by the biclusters that they share.
    """
    result = Biclusters.of(result)
    if not len(result):
        return canvas.nothing(ax)
    shown, strips = result[:_MOST_BICLUSTERS], chosen_annotations(result.axes, annotations)
    n_samples = result.matrix_shape[1]
    cols = np.arange(n_samples) if n_samples <= _MOST_SAMPLES else np.unique(shown.col_indices)
    cols = cols[evenly(len(cols), _MOST_SAMPLES)]
    places = np.empty((len(shown), len(cols)))
    for line, each in zip(places, shown, strict=True):
        last = each.levels.max()
        line[:] = pd.Series(each.levels / last if last else 0.5, each.cols).reindex(cols)
    # Being in a bicluster at all counts for more than the place within it.
    order = _by_first(strips, cols, alike_together(places.T + 1))

    ax = canvas.axes_for(ax, 8, min(7, 2.2 + 0.15 * (len(shown) + len(strips))))
    colours = colormaps["viridis"].with_extremes(bad="white")
    box = -0.5, len(cols) - 0.5, len(shown), 0
    image = canvas.paint(ax, places[:, order], box, cmap=colours, vmin=0, vmax=1)
    names = [f"{each.id} ({len(each.rows):,} × {len(each.cols):,})" for each in shown]
    _frame(ax, result.axes, cols[order], strips, names)
    ax.set_ylabel(
        "bicluster (features × samples)" if len(shown) > 8 else "bicluster", fontsize=canvas.SMALL + 1
    )
    canvas.colour_bar(ax, image, "place in order").set_ticks([0, 1], labels=["first", "last"])
    return canvas.finish(ax, f"Samples of {_which(shown, result)}", frame=("bottom",))


def _frame(
    ax: Axes, axes: xr.Dataset, cols: Array, strips: Sequence[Annotation], names: Sequence[str]
) -> None:
    """The strips, the legend and the names around a map of biclusters by samples."""
    canvas.name_samples(ax, sample_names(axes, cols), axes.sizes[SAMPLE], "samples")
    lines = max(4, canvas.room(ax, ax.yaxis) - 2 * len(strips))
    height, drawn = 1.6 * len(names) / lines, Strips(ax)
    ticks = drawn.on_top(strips, cols, height)
    ticks |= {place + 0.5: names[place] for place in _labelled(len(names), lines)}
    ax.set(xlim=(-0.5, len(cols) - 0.5), ylim=(len(names), -height * len(strips)))
    ax.set_yticks(list(ticks), list(ticks.values()), fontsize=canvas.SMALL - 1)
    drawn.legend()


def _by_first(strips: Sequence[Annotation], cols: Array, order: Array) -> Array:
    """``order``, within each value of the first annotation. Unknown values come last."""
    if not strips:
        return order
    first = strips[0]
    keys = first.numbers if isinstance(first, Measure) else np.where(first.codes < 0, np.nan, first.codes)
    return np.asarray(order[np.argsort(keys[cols[order]], kind="stable")])


def overlaps(result: Biclusters, *, ax: Axes | None = None) -> Axes:
    """Draw the Jaccard index of every pair of biclusters: features below the diagonal, samples above it."""
    result = Biclusters.of(result)
    if len(result) < 2:
        return canvas.nothing(ax, "One bicluster, so no overlaps") if len(result) else canvas.nothing(ax)
    shown = result[:_MOST_BICLUSTERS]
    ax = canvas.axes_for(ax, 6.2, 5.4)
    below = np.tri(len(shown), k=-1, dtype=bool)
    box = -0.5, len(shown) - 0.5, len(shown) - 0.5, -0.5
    canvas.paint(ax, np.zeros((1, 1)), box, cmap="Greys", vmin=-1, vmax=2)
    for sets, half, cmap, label, bottom in (
        (Ragged(shown.col_indptr, shown.col_indices), below.T, "Oranges", "shared samples", 0.6),
        (Ragged(shown.row_indptr, shown.row_indices), below, "Blues", "shared features", 0.0),
    ):
        members = membership(sets)
        index = jaccard_index((members @ members.T).toarray(), sets.lengths, sets.lengths)
        image = canvas.paint(ax, np.where(half, index, np.nan), box, cmap=cmap, vmin=0, vmax=1)
        canvas.colour_bar(ax, image, f"{label} (Jaccard)", bottom)
    for axis in ax.xaxis, ax.yaxis:
        places = _labelled(len(shown), canvas.room(ax, axis) // 2)
        axis.set_ticks(places, [str(each) for each in shown.ids[places]], fontsize=canvas.SMALL - 1)
        axis.set_label_text("bicluster", fontsize=canvas.SMALL + 1)
    return canvas.finish(ax, f"Overlaps of {_which(shown, result)}")


def _labelled(count: int, room: int) -> Array:
    step = next((each for each in (1, 2, 5, 10, 20) if count <= each * room), 50)
    return np.arange(0, count, step)


def _which(shown: Biclusters, result: Biclusters) -> str:
    return (f"the first {len(shown)} of " if len(shown) < len(result) else "") + counted(
        len(result), "bicluster"
    )
