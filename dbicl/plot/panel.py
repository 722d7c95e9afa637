"""The part of a bicluster that a figure has room for, read from the matrix and scaled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd
import xarray as xr
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import pdist

from dbicl.engine.runner import Engine
from dbicl.engine.threads import Threads
from dbicl.model.arrays import Array, evenly
from dbicl.model.candidate import CONSTANT
from dbicl.model.matching import aligned
from dbicl.model.options import check_choice
from dbicl.prepare.member_rows import Reader, Rows
from dbicl.result.bicluster import Bicluster

SCALES = {"z": "row z-score", "rank": "rank in row", None: "value"}
_FEWEST_OF_A_SIGN = 15
_FEWEST_OUTSIDE = 150
_MOST_TO_POLISH = 200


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
    scale: str | None

    @property
    def unit(self) -> str:
        return SCALES[self.scale]

    @property
    def colour_scale(self) -> tuple[float, float, bool]:
        """Its ends, and whether it diverges from its middle."""
        if self.scale or np.isnan(self.values).all():
            return (-2.0, 2.0, True) if self.scale == "z" else (0.0, 1.0, True)
        low, high = np.nanpercentile(self.values, [1, 99]).tolist()
        return (min(low, -high), max(-low, high), True) if low < 0 < high else (low, high, False)


def alike_together(lines: Array) -> Array:
    """An order of the lines in which neighbours are alike. NaN counts as 0."""
    if len(lines) < 2:
        return np.arange(len(lines))
    tree = linkage(pdist(np.nan_to_num(lines)), "ward", optimal_ordering=len(lines) <= _MOST_TO_POLISH)
    return np.asarray(leaves_list(tree))


def some_members(bicluster: Bicluster, most: int, wanted: Array | None = None) -> Array:
    """Places among its rows, rising before reversed and the hubs first: ``wanted``, and an even sample."""
    heaviest, chosen = bicluster.by_weight, []
    for side in (heaviest[bicluster.signs[heaviest] == sign] for sign in (1, -1)):
        kept = np.zeros(len(side), bool) if wanted is None else np.isin(side, wanted)
        kept[evenly(len(side), max(_FEWEST_OF_A_SIGN, round(most * len(side) / len(heaviest))))] = True
        chosen.append(side[kept])
    return np.concatenate(chosen)


def among_all_samples(
    bicluster: Bicluster, rows: Array, activity: Array, most: int, offered: Array | None = None
) -> View:
    """Samples by rising activity, of those ``offered``. An order's own samples come last, in its order."""
    offered = np.arange(len(activity)) if offered is None else offered
    rising = offered[np.argsort(np.nan_to_num(activity[offered], nan=-np.inf), kind="stable")]
    if not bicluster.is_order:
        return View(bicluster, rows, rising[evenly(len(rising), most)])
    inside = bicluster.cols[np.isin(bicluster.cols, offered)]
    outside = rising[~np.isin(rising, inside)]
    # The others are there for contrast, and must not squeeze a short order out of sight.
    n_outside = min(len(outside), max(_FEWEST_OUTSIDE, 4 * len(inside)), max(most // 3, most - len(inside)))
    cols = outside[evenly(len(outside), n_outside)], inside[evenly(len(inside), most - n_outside)]
    return View(bicluster, rows, np.concatenate(cols), n_outside)


def read_panels(views: Sequence[View], matrix: xr.DataArray, scale: str | None) -> list[Panel]:
    """Views of one result. All are read together, so that a chunk which several need is read once."""
    check_choice("scale", scale, SCALES)
    scales = [scale if _can_be_scaled(view.bicluster) else None for view in views]
    # Negating a column comes before any scaling of the rows.
    is_unsigned = np.array([(view.bicluster.col_signs > 0).all() for view in views], bool)
    is_standard = is_unsigned & (np.array(scales) == "z")
    blocks = {kind: _read(list(compress(views, is_standard == kind)), matrix, kind) for kind in (True, False)}
    return [
        Panel(_scaled(next(blocks[kind]), view, own), own)
        for view, kind, own in zip(views, is_standard, scales, strict=True)
    ]


def _can_be_scaled(bicluster: Bicluster) -> bool:
    """Scaling each row would wipe out a constant row, or an order that runs down the rows."""
    return bicluster.kind != CONSTANT and bicluster.attrs.get("options", {}).get("coherence") != "columns"


def _read(views: Sequence[View], matrix: xr.DataArray, standardised: bool) -> Iterator[Array]:
    """The values as the search saw them, or the z-scores that activity is the mean of."""
    axes, record = views[0].bicluster.axes, views[0].bicluster.attrs.get("preparation", {})
    rows = np.unique(np.concatenate([view.rows for view in views]))
    with Engine(Threads(), False) as engine:
        reader = Reader(aligned(matrix, axes), axes, record, engine)
        held = reader.standardised(rows) if standardised else reader.prepared(rows)
        parts = held.gather(_cells_of, [(view.rows, view.cols) for view in views])
    for view, *pieces in zip(views, *parts, strict=True):
        block = np.concatenate(pieces)[view.rows.argsort().argsort()]
        block[:, np.isin(view.cols, view.bicluster.cols[view.bicluster.col_signs < 0])] *= -1
        yield block


def _cells_of(part: Rows, wanted: Sequence[tuple[Array, Array]]) -> list[Array]:
    return [part.values[np.isin(part.positions, rows)].take(cols, axis=1) for rows, cols in wanted]


def _scaled(values: Array, view: View, scale: str | None) -> Array:
    if scale == "rank":
        ranks = pd.DataFrame(values).rank(axis=1)
        return np.asarray((ranks - 0.5).div(ranks.count(axis=1), axis=0))
    values = np.where(np.isfinite(values), values, np.nan)
    if scale is None or not view.bicluster.is_order:
        return values
    # An order may span a small part of a row's range, so its own samples set the scale.
    own = np.ma.masked_invalid(values[:, view.n_outside :] if len(view.cols) > view.n_outside + 1 else values)
    spread = np.where((own.max(axis=1) > own.min(axis=1)).filled(False), own.std(axis=1).filled(1), np.inf)
    return np.asarray((values - own.mean(axis=1).filled(0)[:, None]) / spread[:, None])
