"""A bicluster's values, as they were given or as the search saw them."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from dbicl.io.matrix import open_matrix
from dbicl.model.arrays import Array
from dbicl.model.matching import cut
from dbicl.model.matrix import FEATURE, SAMPLE
from dbicl.prepare.record import UNTOUCHED, prepared_rows
from dbicl.result.bicluster import Bicluster


def submatrix(bicluster: Bicluster, data: Any, prepared: bool) -> xr.DataArray:
    matrix, axes, rows = open_matrix(data), bicluster.axes, bicluster.rows
    record = bicluster.attrs.get("preparation", {})
    if prepared and "modalities" in record and record["summary"] != UNTOUCHED:
        # A row's batch means depend on all its samples.
        whole = cut(matrix, axes, rows, np.arange(axes.sizes[SAMPLE]))
        prepare = partial(_prepare, record, axes.isel({FEATURE: rows}), bicluster.cols)
        block = whole.isel({SAMPLE: bicluster.cols})
        if whole.chunks is None:
            values = prepare(whole.data)
        else:
            bands = whole.data.rechunk({1: -1})
            chunks = bands.chunks[0], (len(bicluster.cols),)
            values = bands.map_blocks(prepare, chunks=chunks, meta=np.empty((0, 0)))
        block = block.copy(data=values, deep=False)
    else:
        block = cut(matrix, axes, rows, bicluster.cols)
    return block.assign_coords(sign=(FEATURE, bicluster.signs), level=(SAMPLE, bicluster.levels))


def _prepare(record: Any, axes: xr.Dataset, cols: Array, values: Array, block_info: Any = None) -> Array:
    rows = np.arange(*block_info[0]["array-location"][0]) if block_info else np.arange(len(values))
    return np.asarray(prepared_rows(record, axes, rows, values)[:, cols], float)
