"""The part of a bicluster that a figure has room for, read from the matrix and scaled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.analysis.member_rows import Reader
from dbicl.engine.runner import Engine
from dbicl.engine.threads import Threads
from dbicl.model.arrays import Array
from dbicl.model.biclusters import Bicluster
from dbicl.model.candidate import CONSTANT, ORDER
from dbicl.model.matching import cut
from dbicl.model.matrix import FEATURE, SAMPLE
from dbicl.model.options import check_choice

SCALES = {"z": "row z-score", "rank": "rank in row", None: "value"}
_FEWEST_OF_A_SIGN = 15
_FEWEST_OUTSIDE = 50
_MOST_TO_POLISH = 200
_CELLS_AT_ONCE = 2**24


@dataclass(frozen=True, eq=False)
class View:
    """Which cells to show."""

    bicluster: Bicluster
    rows: Array
    cols: Array
    """From left to right."""
    n_outside: int = 0
    """So many of ``cols`` come before an order's own samples."""


@dataclass(frozen=True, eq=False)
class Panel:
    values: Array
    unit: str

    @property
    def limits(self) -> tuple[float, float]:
        """The ends of the colour scale."""
        if self.unit != SCALES[None] or np.isnan(self.values).all():
            return (-2.0, 2.0) if self.unit == SCALES["z"] else (0.0, 1.0)
        low, high = np.nanpercentile(self.values, [1, 99]).tolist()
        return (min(low, -high), max(-low, high)) if low < 0 < high else (low, high)

    @property
    def diverges(self) -> bool:
        low, high = self.limits
        return self.unit != SCALES[None] or low < 0 < high


def evenly(length: int, most: int) -> Array:
    """At most ``most`` positions below ``length``, both ends among them."""
    return np.linspace(0, length - 1, min(length, most)).round().astype(np.int64)


def alike_together(lines: Array) -> Array:
    """An order of the lines in which neighbours are alike. NaN counts as 0."""
    from scipy.cluster.hierarchy import leaves_list, linkage
    from scipy.spatial.distance import pdist

    if len(lines) < 2:
        return np.arange(len(lines))
    tree = linkage(pdist(np.nan_to_num(lines)), "ward", optimal_ordering=len(lines) <= _MOST_TO_POLISH)
    return np.asarray(leaves_list(tree))


def is_programme(bicluster: Bicluster) -> bool:
    """Whether it is about every sample. An order or a constant block says nothing of the other samples."""
    return bicluster.kind not in (ORDER, CONSTANT)


def some_members(bicluster: Bicluster, most: int, wanted: Array | None = None) -> Array:
    """Places among its rows, rising before reversed and the firmest first: ``wanted``, and an even sample."""
    firmest, chosen = bicluster.by_weight, []
    for side in (firmest[bicluster.signs[firmest] == sign] for sign in (1, -1)):
        kept = np.zeros(len(side), bool) if wanted is None else np.isin(side, wanted)
        kept[evenly(len(side), max(_FEWEST_OF_A_SIGN, round(most * len(side) / len(firmest))))] = True
        chosen.append(side[kept])
    return np.concatenate(chosen)


def among_all_samples(
    bicluster: Bicluster, rows: Array, activity: Array, most: int, offered: Array | None = None
) -> View:
    """Samples by rising activity, of those ``offered``. An order's own samples come last, in its order."""
    offered = np.arange(len(activity)) if offered is None else offered
    rising = offered[np.argsort(np.nan_to_num(activity[offered], nan=-np.inf), kind="stable")]
    if is_programme(bicluster):
        return View(bicluster, rows, rising[evenly(len(rising), most)])
    inside, outside = (
        bicluster.cols[np.isin(bicluster.cols, offered)],
        rising[~np.isin(rising, bicluster.cols)],
    )
    # The others are there for contrast, and must not squeeze a short order out of sight.
    n_outside = min(len(outside), max(_FEWEST_OUTSIDE, 2 * len(inside)), max(most // 3, most - len(inside)))
    cols = outside[evenly(len(outside), n_outside)], inside[evenly(len(inside), most - n_outside)]
    return View(bicluster, rows, np.concatenate(cols), n_outside)


def read_panels(views: Sequence[View], matrix: xr.DataArray, scale: str | None) -> Iterator[Panel]:
    """Views of one result. Many are read at once, so that a chunk which several need is read once."""
    check_choice("scale", scale, SCALES)
    if not views:
        return
    first = views[0].bicluster
    if not all(matrix.get_index(dim).equals(first.axes.get_index(dim)) for dim in (FEATURE, SAMPLE)):
        matrix = cut(matrix, first.axes, *(np.arange(first.axes.sizes[dim]) for dim in (FEATURE, SAMPLE)))
    with Engine(Threads(), False) as engine:
        reader = Reader(matrix, first.axes, first.attrs.get("preparation", {}), engine)
    log_offsets = np.array(reader.scales.offsets, float)[reader.modality]
    cols = np.unique(np.concatenate([view.cols for view in views]))
    batches = np.cumsum([len(view.rows) for view in views]) * len(cols) // _CELLS_AT_ONCE
    for batch in np.unique(batches):
        some = [views[place] for place in np.flatnonzero(batches == batch).tolist()]
        rows = np.unique(np.concatenate([view.rows for view in some]))
        together = replace(first, rows=rows, signs=np.ones_like(rows), cols=cols, levels=np.zeros_like(cols))
        block = together.submatrix(matrix, prepared=True).values
        for view in some:
            cells = block[np.searchsorted(rows, view.rows)][:, np.searchsorted(cols, view.cols)]
            yield _scaled(cells.astype(float), view, log_offsets[view.rows], scale)


def _scaled(values: Array, view: View, log_offsets: Array, scale: str | None) -> Panel:
    bicluster = view.bicluster
    negated = np.isin(view.cols, bicluster.cols[bicluster.col_signs < 0])
    values[:, negated] *= -1
    # Scaling each row would wipe out a constant row, or an order that runs down the rows.
    if bicluster.kind == CONSTANT or bicluster.attrs.get("options", {}).get("coherence") == "columns":
        scale = None
    if scale == "rank":
        ranks = pd.DataFrame(values).rank(axis=1)
        return Panel(np.asarray((ranks - 0.5).div(ranks.count(axis=1), axis=0)), SCALES[scale])
    values[~np.isfinite(values)] = np.nan
    if scale is None:
        return Panel(values, SCALES[scale])
    logged = ~np.isnan(log_offsets) & ~negated.any()
    values[logged] = np.log(np.maximum(values[logged], 0) + log_offsets[logged, None])
    own = np.ma.masked_invalid(values[:, view.n_outside :] if len(view.cols) > view.n_outside + 1 else values)
    spread = np.where((own.max(axis=1) > own.min(axis=1)).filled(False), own.std(axis=1).filled(1), np.inf)
    return Panel((values - own.mean(axis=1).filled(0)[:, None]) / spread[:, None], SCALES[scale])
