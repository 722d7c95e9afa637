"""The values that the page's heatmaps show, in a byte each and within a budget."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from dbicl.model.arrays import Array
from dbicl.plot.panel import Panel, among_all_samples, read_panels
from dbicl.result.biclusters import Biclusters

_MOST_CELLS = 11_000_000
"""Of all heatmaps together. A cell takes about 0.9 bytes of the page."""
_MOST_ROWS = 2000
_FEWEST_COLS, _MOST_COLS = 120, 600
_STEPS_ON_SCALE, _STEPS_BEYOND = 40, 100
_MISSING = 255


def heatmaps(
    result: Biclusters, activity: Array, matrix: xr.DataArray, kept: Array
) -> Iterator[tuple[dict[str, Any], Array]]:
    """What each heatmap shows, and its cells. Its rows are a module's heaviest, in that order."""
    n_rows = np.minimum(result.n_rows, _MOST_ROWS)
    allowance = _allowance(n_rows * min(len(kept), _MOST_COLS))
    views = []
    for bicluster, levels, height in zip(result, activity, n_rows.tolist(), strict=False):
        # Any gene may be searched for, so a large module gives up samples before it gives up genes.
        width = min(len(kept), _MOST_COLS, max(_FEWEST_COLS, allowance // height))
        rows = bicluster.rows[bicluster.by_weight[: min(height, allowance // width)]]
        views.append(among_all_samples(bicluster, rows, levels, width, kept))
    for view, panel in zip(views, read_panels(views, matrix, "z"), strict=True):
        cells, scale = _coded(panel)
        cols = np.searchsorted(kept, view.cols).tolist()
        yield {"nRows": len(view.rows), "cols": cols, "outside": view.n_outside, **scale}, cells


def _allowance(wishes: Array) -> int:
    """The most cells that a heatmap may have, if the smaller ones get all that they wish for."""
    wishes = np.sort(wishes)
    shares = (_MOST_CELLS - (np.cumsum(wishes) - wishes)) // np.arange(len(wishes), 0, -1)
    return int(next(iter(shares[shares < wishes]), _MOST_CELLS))


def _coded(panel: Panel) -> tuple[Array, dict[str, Any]]:
    low, high, diverges = panel.colour_scale
    step = (high - low or 1.0) / _STEPS_ON_SCALE
    floor = low - _STEPS_BEYOND * step
    codes = np.clip(np.rint((panel.values - floor) / step), 0, _STEPS_ON_SCALE + 2 * _STEPS_BEYOND)
    scale = {"low": low, "high": high, "floor": floor, "step": step, "unit": panel.unit, "diverges": diverges}
    return np.nan_to_num(codes, nan=_MISSING).astype(np.uint8), scale
