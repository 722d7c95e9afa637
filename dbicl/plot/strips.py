"""Annotations as strips of colour beside a map, and their legend."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba_array
from matplotlib.patches import Patch
from matplotlib.transforms import ScaledTranslation

from dbicl.model.arrays import Array
from dbicl.model.matching import MOST_LEVELS, sample_annotations
from dbicl.plot.canvas import SMALL, literal, literals, paint, room
from dbicl.plot.colours import Annotation, Groups, Measure, as_annotation

_MOST_STRIPS = 3
_KEYS_OF_MANY = 10


def chosen_annotations(axes: xr.Dataset, names: str | Sequence[str] | None) -> list[Annotation]:
    """The named annotations, or the first useful ones."""
    found = list(sample_annotations(axes, names).items())
    return [as_annotation(*each) for each in (found if names is not None else found[:_MOST_STRIPS])]


class Strips:
    """Colours the strips of one figure, and collects their legend."""

    def __init__(self, ax: Axes) -> None:
        self.ax = ax
        self.entries: list[tuple[Patch, bool]] = []

    def on_top(self, annotations: Sequence[Annotation], cols: Array, height: float) -> dict[float, str]:
        """Draw above y = 0, and give each strip's tick. Each takes ``height``, with its margin."""
        ticks = {}
        for place, annotation in enumerate(annotations):
            top = (place - len(annotations)) * height
            box = -0.5, len(cols) - 0.5, top + 0.8 * height, top
            paint(self.ax, self.colours(annotation, cols)[None], box)
            ticks[top + 0.4 * height] = literal(annotation.name)
        return ticks

    def colours(self, annotation: Annotation, shown: Array) -> Array:
        """RGBA for the positions ``shown``. Missing is white."""
        self.entries.append((Patch(visible=False, label=literal(annotation.name)), True))
        if isinstance(annotation, Measure):
            return self._by_number(annotation, shown)
        return self._by_level(annotation, shown)

    def _by_number(self, measure: Measure, shown: Array) -> Array:
        low, high = np.nanmin(measure.numbers), np.nanmax(measure.numbers)
        for colour, end in zip(measure.colours, (low, high), strict=True):
            self.entries.append((Patch(facecolor=colour, label=f"{end:.3g}"), False))
        ramp = LinearSegmentedColormap.from_list("", measure.colours).with_extremes(bad="white")
        return np.asarray(ramp((measure.numbers[shown] - low) / (high - low)))

    def _by_level(self, groups: Groups, shown: Array) -> Array:
        codes, colours, names = groups.codes[shown], groups.colours, literals(groups.levels)
        # Of too many groups, the legend names those at the right, where a bicluster is highest.
        seen = pd.unique(codes[codes >= 0][::-1])
        listed = seen[:_KEYS_OF_MANY] if len(seen) > MOST_LEVELS else np.sort(seen)
        for code in listed:
            self.entries.append((Patch(facecolor=colours[code], label=names[code]), False))
        if len(listed) < len(seen):
            self.entries.append((Patch(visible=False, label=f"and {len(seen) - len(listed)} more"), False))
        return np.asarray(to_rgba_array([*colours, "white"])[codes])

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
