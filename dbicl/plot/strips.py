"""Annotations as strips of colour beside a map. An annotation has the same colours in every figure."""

import colorsys
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_hex, to_rgba_array
from matplotlib.patches import Patch
from matplotlib.transforms import ScaledTranslation

from dbicl.analysis.traits import categories, read_trait
from dbicl.model.arrays import Array
from dbicl.model.matching import MOST_LEVELS, sample_annotations
from dbicl.plot.canvas import SMALL, literal, literals, paint, room

# Okabe and Ito's colours, then Paul Tol's muted ones. Both stay apart under colour blindness.
# They are in an order in which neighbours differ most, as an annotation takes a run of them.
_PALETTE = (
    *("#E69F00", "#0072B2", "#CC79A7", "#009E73", "#F0E442", "#D55E00", "#56B4E9"),
    *("#882255", "#DDCC77", "#332288", "#44AA99", "#AA4499", "#88CCEE", "#117733"),
)
_RAMP_ENDS = "#3F007D", "#00441B", "#7F2704", "#08306B"
_GOLDEN_TURN = 0.381966
_MOST_STRIPS = 3
_KEYS_OF_MANY = 10


class Annotation(NamedTuple):
    name: str
    values: Array
    """Each sample's number, or its place in ``levels``. NaN if it is unknown."""
    levels: Sequence[str] | None
    """None for numbers."""
    colours: list[str]
    """Of each level, or of the least and the greatest number."""


def as_annotation(name: str, values: Array) -> Annotation:
    """As the tests read it: "[Not Available]" is missing, and batches 1 to 5 are groups."""
    trait = read_trait(name, values, asked=True)
    # Each name starts elsewhere in a palette, so that the strips of one figure tend to differ.
    first = zlib.crc32(name.encode(errors="replace"))
    if trait.codes is None and trait.numbers is not None:
        return Annotation(name, trait.numbers, None, ["#EEEEF2", _RAMP_ENDS[first % len(_RAMP_ENDS)]])
    codes, levels = categories(values) if trait.codes is None else (trait.codes, trait.levels)
    colours = [
        _PALETTE[(first + place) % len(_PALETTE)]
        if len(levels) <= len(_PALETTE)
        # No palette tells so many apart, but neighbours can differ, and every group can have a colour.
        else to_hex(colorsys.hls_to_rgb(place * _GOLDEN_TURN % 1, (0.35, 0.52, 0.7)[place % 3], 0.7))
        for place in range(len(levels))
    ]
    return Annotation(name, np.where(codes < 0, np.nan, codes), levels, colours)


def chosen_annotations(axes: xr.Dataset, names: str | Sequence[str] | None) -> list[Annotation]:
    """The named annotations, or the first useful ones."""
    found = list(sample_annotations(axes, names).items())
    return [as_annotation(*each) for each in (found if names is not None else found[:_MOST_STRIPS])]


def strip(annotation: Annotation, shown: Array) -> tuple[Array, list[Patch]]:
    """RGBA for the positions ``shown``, where missing is white, and the legend's entries."""
    name, values, levels, colours = annotation
    entries = [Patch(visible=False, label=literal(name), gid="heading")]
    if levels is None:
        low, high = ends = np.nanmin(values), np.nanmax(values)
        entries += [
            Patch(facecolor=each, label=f"{end:.3g}") for each, end in zip(colours, ends, strict=True)
        ]
        ramp = LinearSegmentedColormap.from_list("", colours).with_extremes(bad="white")
        return np.asarray(ramp((values[shown] - low) / (high - low))), entries
    codes, names = np.nan_to_num(values[shown], nan=-1).astype(int), literals(levels)
    # Of too many groups, the legend names those at the right, where a bicluster is highest.
    seen = pd.unique(codes[codes >= 0][::-1])
    listed = seen[:_KEYS_OF_MANY] if len(seen) > MOST_LEVELS else np.sort(seen)
    entries += [Patch(facecolor=colours[code], label=names[code]) for code in listed]
    if len(listed) < len(seen):
        entries.append(Patch(visible=False, label=f"and {len(seen) - len(listed)} more"))
    return to_rgba_array([*colours, "white"])[codes], entries


def draw_strips(
    ax: Axes, annotations: Sequence[Annotation], cols: Array, height: float, more: Sequence[Patch] = ()
) -> dict[float, str]:
    """Draw above y = 0, each in ``height``, with a legend that ends in ``more``. Gives each strip's tick."""
    ticks, entries = {}, []
    for place, annotation in enumerate(annotations, -len(annotations)):
        colours, own = strip(annotation, cols)
        paint(ax, colours[None], extent=(-0.5, len(cols) - 0.5, (place + 0.8) * height, place * height))
        ticks[(place + 0.4) * height] = literal(annotation.name)
        entries += own
    if entries := [*entries, *more]:
        _legend(ax, entries)
    return ticks


def _legend(ax: Axes, entries: Sequence[Patch]) -> None:
    # A long legend goes beyond the colour bar, and a short one above it.
    is_long = len(entries) * 1.3 > 0.55 * room(ax, ax.yaxis)
    legend = ax.legend(
        entries,
        [str(each.get_label()) for each in entries],
        loc="upper left",
        bbox_to_anchor=(1.02, 1),
        bbox_transform=ax.transAxes + ScaledTranslation(0.7 * is_long, 0, ax.figure.dpi_scale_trans),
        fontsize=SMALL - is_long,
        frameon=False,
        borderpad=0,
        borderaxespad=0,
        labelspacing=0.25,
        handlelength=0.9,
    )
    for text, entry in zip(legend.get_texts(), entries, strict=True):
        text.set_fontweight("bold" if entry.get_gid() == "heading" else "normal")
