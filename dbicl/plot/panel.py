"""The part of a bicluster that a figure has room for, read from the matrix and scaled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dbicl.model.arrays import Array
from dbicl.model.biclusters import Bicluster
from dbicl.model.display import size_text
from dbicl.model.matching import annotations
from dbicl.model.matrix import FEATURE, MODALITY
from dbicl.model.options import check_choice
from dbicl.plot.canvas import evenly

MOST_ROWS, MOST_COLS, BACKGROUND_ROWS = 300, 400, 60
SCALES = {"z": "row z-score", "rank": "rank in row", None: "value"}


@dataclass(frozen=True, eq=False)
class Panel:
    bicluster: Bicluster
    shown: Bicluster
    """An even sample of its rows and columns, rising rows first."""
    values: Array
    background: Array
    """Rows from outside the bicluster, on the same columns."""
    unit: str

    @property
    def title(self) -> str:
        return f"Bicluster {self.bicluster.id}: {size_text(self.bicluster)}"


def read_panels(
    biclusters: Sequence[Bicluster], matrix: Any, scale: str | None, background: bool
) -> list[Panel]:
    """All panels are read together, so that a chunk which several need is read once."""
    import dask.base

    check_choice("scale", scale, SCALES)
    shown = [_thinned(each) for each in biclusters]
    wanted = (
        [_with_background(*pair) for pair in zip(biclusters, shown, strict=True)] if background else shown
    )
    blocks = dask.base.compute(
        *(each.submatrix(matrix, prepared=True).data for each in wanted), traverse=False
    )
    panels = []
    for whole, part, read, block in zip(biclusters, shown, wanted, blocks, strict=True):
        # Scaling each row would wipe out a constant row, or an order that runs down the rows.
        runs_down = whole.attrs.get("options", {}).get("coherence") == "columns"
        used = scale if whole.levels.any() and not runs_down else None
        values = _scaled(np.array(block, float) * read.col_signs, read, used)
        inside, outside = np.split(values, [len(part.rows)])
        panels.append(Panel(whole, part, inside, outside[~np.isnan(outside).all(axis=1)], SCALES[used]))
    return panels


def _thinned(bicluster: Bicluster) -> Bicluster:
    sides = [np.flatnonzero(bicluster.signs == sign) for sign in (1, -1)]
    shares = [max(15, round(MOST_ROWS * len(side) / len(bicluster.rows))) for side in sides]
    rows = np.concatenate([side[evenly(len(side), share)] for side, share in zip(sides, shares, strict=True)])
    cols = evenly(len(bicluster.cols), MOST_COLS)
    return replace(
        bicluster,
        rows=bicluster.rows[rows],
        signs=bicluster.signs[rows],
        cols=bicluster.cols[cols],
        levels=bicluster.levels[cols],
        col_signs=bicluster.col_signs[cols],
    )


def _with_background(whole: Bicluster, shown: Bicluster) -> Bicluster:
    """Add outside neighbours of some shown rows, which mostly lie in chunks that are read anyway."""
    outside = np.delete(np.arange(whole.axes.sizes[FEATURE]), whole.rows)
    if not len(outside):
        return shown
    near = np.searchsorted(outside, shown.rows[evenly(len(shown.rows), BACKGROUND_ROWS)])
    reach = np.arange(-(-BACKGROUND_ROWS // len(near)))
    others = outside[np.unique((near[:, None] + reach) % len(outside))]
    return replace(
        shown, rows=np.append(shown.rows, others), signs=np.append(shown.signs, np.ones_like(others))
    )


def _scaled(values: Array, bicluster: Bicluster, scale: str | None) -> Array:
    if scale == "rank":
        ranks = pd.DataFrame(values).rank(axis=1)
        return np.asarray((ranks - 0.5).div(ranks.count(axis=1), axis=0))
    values[~np.isfinite(values)] = np.nan
    if scale is None:
        return values
    # In counts and intensities, a few large cells would flatten the rest. arcsinh is a log that takes 0.
    skewed = _is_multiplicative(bicluster)
    values[skewed] = np.arcsinh(values[skewed])
    rows = pd.DataFrame(values)
    spread = rows.std(axis=1, ddof=0).where(rows.max(axis=1) > rows.min(axis=1), np.inf)
    return np.asarray(rows.sub(rows.mean(axis=1), axis=0).div(spread, axis=0))


def _is_multiplicative(bicluster: Bicluster) -> Array:
    recorded = bicluster.attrs.get("preparation", {}).get("modalities", [])
    names = [each["name"] for each in recorded if each["scale"] == "multiplicative"]
    modality = annotations(bicluster.axes, FEATURE).get(MODALITY)
    if modality is None:
        return np.full(len(bicluster.rows), bool(names))
    return np.asarray(pd.Index(modality[bicluster.rows]).isin(names))
