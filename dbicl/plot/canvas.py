"""What all figures share: axes, labels and style."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.image import AxesImage

from dbicl.model.arrays import Array
from dbicl.model.display import short_names, shorten

SMALL = 8.0
RISING, FALLING = "#D55E00", "#0072B2"
RED_BLUE = colormaps["RdBu_r"].with_extremes(bad="0.6")
OPEN_FRAME = "left", "bottom"
LEGEND: dict[str, Any] = {"fontsize": SMALL, "title_fontsize": SMALL, "frameon": False}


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


def bicluster_labels(table: pd.DataFrame, ids: Sequence[int]) -> list[str]:
    """The ids, with two hub genes each where the table has them."""
    known = dict(zip(table["bicluster"], table.get("hubs", ()), strict=False))
    some = (", ".join(literal(name, 14) for name in str(known.get(key, "")).split(", ")[:2]) for key in ids)
    return [f"{key} {names}".rstrip() for key, names in zip(ids, some, strict=True)]


def part_of(meaning: str, shown: int, total: int) -> str:
    return f"{meaning} ({shown:,} of {total:,} shown)" if shown < total else meaning


def room(ax: Axes, axis: Axis) -> int:
    """How many tick labels fit along an axis. Name the samples before asking about the rows."""
    inches = (ax.bbox.width if axis is ax.xaxis else ax.bbox.height) / ax.figure.dpi
    if axis is ax.yaxis and ax.figure.get_layout_engine():
        # The layout has not run yet, and will take the room for the samples' names from the axes.
        inches -= 0.045 * max((len(label.get_text()) for label in ax.get_xticklabels()), default=0)
    return max(1, int(inches * 72 / SMALL))


def name_samples(ax: Axes, labels: Sequence[str]) -> None:
    """Name the columns at 0, 1, 2, … where all the names fit."""
    names = literals(labels, 26) if len(labels) <= room(ax, ax.xaxis) else []
    ax.set_xticks(range(len(names)), names, rotation=90)


def colour_bar(ax: Axes, colours: ScalarMappable, label: str, bottom: float = 0.0) -> Colorbar:
    bar = ax.figure.colorbar(colours, cax=ax.inset_axes((1.02, bottom, 0.025, 0.4)))
    bar.set_label(label, fontsize=SMALL, labelpad=2)
    bar.ax.tick_params(labelsize=SMALL - 1, length=2, pad=2)
    bar.ax.spines["outline"].set_visible(False)
    return bar


def paint(ax: Axes, cells: Array, **style: Any) -> AxesImage:
    """Each cell is centred on its row and column, unless ``extent`` is given."""
    return ax.imshow(cells, aspect="auto", interpolation="nearest", origin="upper", **style)


def finish(ax: Axes, title: str, x: str, y: str = "", frame: Sequence[str] = ()) -> Axes:
    ax.set_title(title, fontsize=SMALL + 2, loc="left")
    ax.set_xlabel(x, fontsize=SMALL + 1)
    ax.set_ylabel(y, fontsize=SMALL + 1)
    for side, spine in ax.spines.items():
        spine.set_visible(side in frame)
    ax.tick_params(length=3 if frame else 0, labelsize=SMALL - 1)
    ax.grid(False)
    return ax
