"""Annotations as strips of colour beside a map, and their legend."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch
from matplotlib.transforms import ScaledTranslation

from dbicl.model.arrays import Array
from dbicl.model.matching import MOST_LEVELS, annotations, is_known, sample_annotations
from dbicl.model.matrix import SAMPLE
from dbicl.plot.canvas import GREY, PALETTE, SMALL, literal, paint, room

MOST_STRIPS = 3


def chosen_annotations(
    axes: xr.Dataset, matrix: object, names: str | Sequence[str] | None
) -> dict[str, Array]:
    """The named annotations or the first useful ones, from the result or added to the matrix since."""
    if isinstance(matrix, xr.DataArray) and axes.get_index(SAMPLE).equals(matrix.indexes.get(SAMPLE)):
        axes = axes.assign_coords(
            {name: (SAMPLE, each) for name, each in annotations(matrix, SAMPLE).items()}
        )
    found = sample_annotations(axes, names)
    return found if names is not None else dict(list(found.items())[:MOST_STRIPS])


class Strips:
    """Hands out colours, so that no two strips of a figure share one while the palette lasts."""

    def __init__(self, ax: Axes) -> None:
        self.ax = ax
        self.palette = cycle(PALETTE)
        self.ramps = cycle(("Purples", "Greens", "Oranges"))
        self.entries: list[tuple[Patch, bool]] = []

    def on_top(self, annotations: Mapping[str, Array], cols: Array, height: float) -> dict[float, str]:
        """Draw above y = 0, and give each strip's tick. Each takes ``height``, with its margin."""
        ticks = {}
        for place, (name, values) in enumerate(annotations.items()):
            top = (place - len(annotations)) * height
            paint(
                self.ax,
                self.colours(name, values, cols)[None],
                (-0.5, len(cols) - 0.5, top + 0.8 * height, top),
            )
            ticks[top + 0.4 * height] = literal(name)
        return ticks

    def colours(self, name: str, values: Array, shown: Array) -> Array:
        """RGBA for ``values[shown]``. Missing is white."""
        self.entries.append((Patch(visible=False, label=literal(name)), True))
        known = is_known(values)
        colours = np.ones((len(shown), 4))
        if values.dtype.kind in "iuf" and len(np.unique(values[known])) > 4:
            ramp, finite = colormaps[next(self.ramps)], values[np.isfinite(values)].astype(float)
            low, high = finite.min(), finite.max()
            colours[:] = ramp(0.15 + 0.85 * (values[shown] - low) / (high - low))
            self._add(ramp(0.15), f"{low:.3g}")
            self._add(ramp(1.0), f"{high:.3g}")
        else:
            self._by_level(colours, pd.Series(values[known]), pd.Series(values[shown]), known[shown])
        colours[~known[shown]] = 1
        return colours

    def _by_level(self, colours: Array, everywhere: pd.Series, here: pd.Series, known: Array) -> None:
        # A level keeps its colour from one bicluster to the next, unless there are too many levels for that.
        levels = everywhere.value_counts().index
        if len(levels) > MOST_LEVELS:
            levels = here[known].value_counts().index[:MOST_LEVELS]
        colours[:] = to_rgba(GREY)
        for level, colour in zip(sorted(levels, key=str), self.palette, strict=False):
            if (here == level).any():
                colours[here == level] = to_rgba(colour)
                self._add(colour, f"{level:g}" if isinstance(level, float) else level)
        if not here[known].isin(levels).all():
            self._add(GREY, "other")

    def _add(self, colour: str | tuple[float, float, float, float], label: object) -> None:
        self.entries.append((Patch(facecolor=colour, label=literal(label)), False))

    def legend(self) -> None:
        if not self.entries:
            return
        figure = self.ax.get_figure(root=True)
        assert figure is not None
        crowded = len(self.entries) * 1.3 > 0.55 * room(self.ax, self.ax.yaxis)
        # A long legend goes beyond the colour bar, and a short one above it.
        shift = ScaledTranslation(0.7 if crowded else 0.0, 0, figure.dpi_scale_trans)
        legend = self.ax.legend(
            [patch for patch, _ in self.entries],
            [str(patch.get_label()) for patch, _ in self.entries],
            loc="upper left",
            bbox_to_anchor=(1.02, 1),
            bbox_transform=self.ax.transAxes + shift,
            fontsize=SMALL - 1 if crowded else SMALL,
            frameon=False,
            borderpad=0,
            borderaxespad=0,
            labelspacing=0.25,
            handlelength=0.9,
            handletextpad=0.4,
        )
        for text, (_, is_heading) in zip(legend.get_texts(), self.entries, strict=True):
            text.set_fontweight("bold" if is_heading else "normal")
