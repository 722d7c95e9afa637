"""All the biclusters of a result in one figure."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

from dbicl.model.arrays import Array
from dbicl.model.biclusters import Biclusters
from dbicl.model.display import counted
from dbicl.model.matching import sample_names
from dbicl.model.overlap import jaccard_index, membership
from dbicl.model.ragged import Ragged
from dbicl.plot import canvas
from dbicl.plot.strips import Strips, chosen_annotations

_MOST_BICLUSTERS, _MOST_SAMPLES = 200, 600


def overview(
    result: Biclusters, *, annotations: str | Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a line for each bicluster: which samples it holds, and where each stands in its order.

    Samples are grouped by the first annotation, and then by the biclusters that they share.
    """
    result = Biclusters.of(result)
    if not len(result):
        return canvas.nothing(ax)
    shown, strips = result[:_MOST_BICLUSTERS], chosen_annotations(result.axes, None, annotations)
    n_samples = result.matrix_shape[1]
    cols = np.arange(n_samples) if n_samples <= _MOST_SAMPLES else np.unique(shown.col_indices)
    cols = cols[canvas.evenly(len(cols), _MOST_SAMPLES)]
    places = np.empty((len(shown), len(cols)))
    for line, each in zip(places, shown, strict=True):
        last = each.levels.max()
        line[:] = pd.Series(each.levels / last if last else 0.5, each.cols).reindex(cols)
    order = _alike_together(places.T)
    for values in list(strips.values())[:1]:
        order = order[np.argsort(pd.factorize(values[cols[order]], sort=True)[0], kind="stable")]

    ax = canvas.axes_for(ax, 8, min(7, 2.2 + 0.15 * (len(shown) + len(strips))))
    colours = colormaps["viridis"].with_extremes(bad="white")
    image = canvas.paint(
        ax, places[:, order], (-0.5, len(cols) - 0.5, len(shown), 0), cmap=colours, vmin=0, vmax=1
    )
    canvas.name_samples(ax, sample_names(result.axes, cols[order]), n_samples, "samples")
    lines = max(4, canvas.room(ax, ax.yaxis) - 2 * len(strips))
    height = 1.6 * len(shown) / lines
    drawn = Strips(ax)
    ticks = drawn.on_top(strips, cols[order], height)
    for place in _labelled(len(shown), lines):
        ticks[place + 0.5] = f"{shown.ids[place]} ({shown.n_rows[place]:,} × {shown.n_cols[place]:,})"
    ax.set(xlim=(-0.5, len(cols) - 0.5), ylim=(len(shown), -height * len(strips)))
    ax.set_yticks(list(ticks), list(ticks.values()), fontsize=canvas.SMALL - 1)
    ax.set_ylabel(
        "bicluster (features × samples)" if len(shown) > 8 else "bicluster", fontsize=canvas.SMALL + 1
    )
    canvas.colour_bar(ax, image, "place in order").set_ticks([0, 1], labels=["first", "last"])
    drawn.legend()
    return canvas.finish(ax, f"Samples of {_which(shown, result)}", frame=("bottom",))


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


def _alike_together(places: Array) -> Array:
    """An order of the samples in which those of one bicluster tend to be neighbours."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    if len(places) < 2:
        return np.arange(len(places))
    # Being in a bicluster at all counts for more than the place within it.
    return np.asarray(leaves_list(linkage(np.nan_to_num(places + 1), "ward", optimal_ordering=True)))
