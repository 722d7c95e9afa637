"""All the biclusters of a result in one figure."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.image import AxesImage

from dbicl.analysis.scores import jaccard
from dbicl.api.arguments import Cohort
from dbicl.model.arrays import Array, evenly
from dbicl.model.display import counted
from dbicl.model.matching import sample_names
from dbicl.model.matrix import SAMPLE
from dbicl.model.on_off import is_on
from dbicl.model.options import check_count
from dbicl.plot import canvas
from dbicl.plot.panel import alike_together
from dbicl.plot.strips import chosen_annotations, draw_strips
from dbicl.result.bicluster import Bicluster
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
    if not len(result := Biclusters.of(result)):
        return canvas.nothing(ax)
    shown = result[:max_biclusters]
    cohort = Cohort(shown, matrix, samples)
    levels, axes = cohort.activity().to_numpy().T, cohort.axes
    cols = evenly(levels.shape[1], _MOST_SAMPLES)
    rows = alike_together(levels[:, cols])
    names = canvas.bicluster_labels(shown.to_frame().reset_index(), shown.ids[rows].tolist())
    ax = canvas.axes_for(ax, 8.5, min(12, 2.6 + 0.13 * len(shown)))
    image = _by_sample(ax, pd.DataFrame(levels[:, cols][rows], names, cols), axes, annotations)
    image.set(cmap=canvas.RED_BLUE, clim=(-2, 2))
    canvas.colour_bar(ax, image, "activity")
    meaning = canvas.part_of("samples", len(cols), axes.sizes[SAMPLE])
    return canvas.finish(ax, f"Activity of {_which(shown, result)}", meaning)


def overview(
    result: Biclusters, *, annotations: str | Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a line for each bicluster: which samples it holds, and where each stands in its order.

    Samples are grouped by the first annotation, and then by the biclusters that they share.
    """
    if not len(result := Biclusters.of(result)):
        return canvas.nothing(ax)
    shown, n_samples = result[:_MOST_BICLUSTERS], result.matrix_shape[1]
    cols = np.arange(n_samples) if n_samples <= _MOST_SAMPLES else np.unique(shown.col_indices)
    cols = cols[evenly(len(cols), _MOST_SAMPLES)]
    places = [
        pd.Series(one.levels / one.levels.max() if one.levels.any() else 0.5, one.cols) for one in shown
    ]
    names = [f"{each.id} ({len(each.rows):,} × {len(each.cols):,})" for each in shown]
    ax = canvas.axes_for(ax, 8, min(7, 2.6 + 0.15 * len(shown)))
    # Being in a bicluster at all counts for more than the place within it.
    table = pd.DataFrame([each.reindex(cols) for each in places], names)
    image = _by_sample(ax, table, result.axes, annotations, gap=1)
    image.set(cmap=colormaps["viridis"].with_extremes(bad="white"), clim=(0, 1))
    canvas.colour_bar(ax, image, "place in order").set_ticks([0, 1], labels=["first", "last"])
    x = canvas.part_of("samples", len(cols), n_samples)
    y = "bicluster (features × samples)" if len(shown) > 8 else "bicluster"
    return canvas.finish(ax, f"Samples of {_which(shown, result)}", x, y, ["bottom"])


def _by_sample(
    ax: Axes, table: pd.DataFrame, axes: xr.Dataset, annotations: str | Sequence[str] | None, gap: float = 0
) -> AxesImage:
    """Draw biclusters × positions of samples under strips. ``gap`` sets values apart from empty cells."""
    strips = chosen_annotations(axes, annotations)
    cols = table.columns.to_numpy()[alike_together(table.to_numpy().T + gap)]
    cols = cols[np.argsort(strips[0].values[cols], kind="stable")] if strips else cols
    image = canvas.paint(ax, table[cols].to_numpy(), extent=(-0.5, len(cols) - 0.5, len(table), 0))
    canvas.name_samples(ax, sample_names(axes, cols))
    lines = max(4, canvas.room(ax, ax.yaxis) - 2 * len(strips))
    height = 1.6 * len(table) / lines
    ticks = draw_strips(ax, strips, cols, height)
    ticks |= {place + 0.5: table.index[place] for place in _labelled(len(table), lines)}
    ax.set(xlim=(-0.5, len(cols) - 0.5), ylim=(len(table), -height * len(strips)))
    ax.set_yticks(list(ticks), list(ticks.values()))
    return image


def overlaps(result: Biclusters, *, ax: Axes | None = None) -> Axes:
    """Draw the Jaccard index of every pair of biclusters: features below the diagonal, samples above it.

    A programme holds every sample, so there those count in which it is on.
    """
    if len(result := Biclusters.of(result)) < 2:
        return canvas.nothing(ax, "One bicluster, so no overlaps") if len(result) else canvas.nothing(ax)
    shown, ax = result[:_MOST_BICLUSTERS], canvas.axes_for(ax, 6.2, 5.4)
    blocks = [(each.rows, _own_samples(each)) for each in shown]
    below = np.tri(len(shown), k=-1, dtype=bool)
    canvas.paint(ax, np.zeros(below.shape), cmap="Greys", vmin=-1, vmax=2)
    for index, cmap, label, bottom in (
        (np.where(below.T, jaccard(blocks, blocks, over="cols"), np.nan), "Oranges", "samples", 0.6),
        (np.where(below, jaccard(blocks, blocks, over="rows"), np.nan), "Blues", "features", 0.0),
    ):
        image = canvas.paint(ax, index, cmap=cmap, vmin=0, vmax=1)
        canvas.colour_bar(ax, image, f"shared {label} (Jaccard)", bottom)
    for axis in ax.xaxis, ax.yaxis:
        places = _labelled(len(shown), canvas.room(ax, axis) // 2)
        axis.set_ticks(places, shown.ids[places].astype(str))
    return canvas.finish(ax, f"Overlaps of {_which(shown, result)}", "bicluster", "bicluster")


def _own_samples(bicluster: Bicluster) -> Array:
    activity = bicluster.sample_activity
    return bicluster.cols if bicluster.is_order or activity is None else np.flatnonzero(is_on(activity))


def _labelled(count: int, room: int) -> Array:
    step = next((each for each in (1, 2, 5, 10, 20) if count <= each * room), 50)
    return np.arange(0, count, step)


def _which(shown: Biclusters, result: Biclusters) -> str:
    return f"the first {len(shown)} of " * (len(shown) < len(result)) + counted(len(result), "bicluster")
