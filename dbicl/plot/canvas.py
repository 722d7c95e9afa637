"""What all figures share: axes and labels."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar

from dbicl.model.arrays import Array
from dbicl.model.display import shorten
from dbicl.model.matching import display_names
from dbicl.plot.cohort import short_names
from dbicl.result.biclusters import Bicluster

SMALL = 8.0


def axes_for(ax: Axes | None, width: float, height: float) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=(width, height), layout="constrained")[1]


def nothing(ax: Axes | None, message: str = "No biclusters") -> Axes:
    ax = axes_for(ax, 4, 1.5)
    ax.text(0.5, 0.5, message, ha="center", va="center", color="0.35", transform=ax.transAxes)
    ax.set_axis_off()
    return ax


def literal(label: Any, longest: int = 24) -> str:
    """A label that matplotlib will not read as a formula."""
    return shorten(label, longest).replace("$", r"\$")


def literals(labels: Sequence[str], longest: int = 24) -> list[str]:
    """The same for several, which stay distinct."""
    return [literal(name, len(name)) for name in short_names(labels, longest)]


def room(ax: Axes, axis: Axis) -> int:
    """How many tick labels fit along an axis. Name the samples before asking about the rows."""
    inches = (ax.bbox.width if axis is ax.xaxis else ax.bbox.height) / ax.figure.dpi
    if axis is ax.yaxis and ax.figure.get_layout_engine():
        # The layout has not run yet, and will take the room for the samples' names from the axes.
        inches -= 0.045 * max((len(label.get_text()) for label in ax.get_xticklabels()), default=0)
    return max(1, int(inches * 72 / SMALL))


def name_samples(ax: Axes, labels: Sequence[str], total: int, meaning: str) -> None:
    """Name the columns at 0, 1, 2, … where all the names fit."""
    names = literals(labels, 26) if len(labels) <= room(ax, ax.xaxis) else []
    ax.set_xticks(range(len(names)), names, rotation=90, fontsize=SMALL - 1)
    shown = f" ({len(labels):,} of {total:,} shown)" if len(labels) < total else ""
    ax.set_xlabel(meaning + shown, fontsize=SMALL + 1)


def colour_bar(ax: Axes, colours: ScalarMappable, label: str, bottom: float = 0.0) -> Colorbar:
    bar = ax.figure.colorbar(colours, cax=ax.inset_axes((1.02, bottom, 0.025, 0.4)))
    bar.set_label(label, fontsize=SMALL, labelpad=2)
    bar.ax.tick_params(labelsize=SMALL - 1, length=2, pad=2)
    bar.ax.spines["outline"].set_visible(False)
    return bar


def paint(ax: Axes, cells: Array, box: tuple[float, float, float, float], **style: Any) -> ScalarMappable:
    """Draw cells into (left, right, bottom, top)."""
    return ax.imshow(cells, extent=box, aspect="auto", interpolation="nearest", **style)


def finish(ax: Axes, title: str, frame: Sequence[str] = ()) -> Axes:
    ax.set_title(title, fontsize=SMALL + 2, loc="left")
    for side, spine in ax.spines.items():
        spine.set_visible(side in frame)
    ax.tick_params(length=3 if frame else 0)
    ax.grid(False)
    return ax


def label_axes(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(x, fontsize=SMALL + 1)
    ax.set_ylabel(y, fontsize=SMALL + 1)
    ax.tick_params(labelsize=SMALL)


def hubs(bicluster: Bicluster, count: int = 2) -> str:
    """Its firmest genes, as in "TOP2A, MKI67"."""
    names = display_names(bicluster.axes, bicluster.rows[bicluster.by_weight[: 10 * count]])
    return ", ".join(literal(name, 14) for name in list(dict.fromkeys(names))[:count])
