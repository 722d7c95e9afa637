"""``open_matrix``: any supported input as a labelled matrix."""

import atexit
import os
import shutil
import tempfile
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import xarray as xr

from dbicl.io.labels import labelled, whole_axis
from dbicl.io.location import Location
from dbicl.io.reading import Reading
from dbicl.io.rows import Block, Rows, Whole
from dbicl.io.sources import open_rows, source_of
from dbicl.io.spill import scratch_folder
from dbicl.model.matrix import SOURCE

READING = "reading"
MOST_BYTES_IN_MEMORY = 2**28
"""A larger matrix that can only be read from start to end goes to a temporary store."""


def open_matrix(data: Any, **reading: Any) -> xr.DataArray:
    """Open a matrix as a DataArray with dims (feature, sample), where NaN is missing.

    ``data`` is a path or an fsspec URL, an array, a sparse matrix, a DataFrame, a DataArray, an AnnData or a
    MuData; or several assays to align by sample, as a dict of those or a list of paths. Data in memory is
    not copied, and Zarr, HDF5 and NetCDF are read lazily.

    Keywords:
        transpose: the input has samples as rows.
        samples: a sample sheet, as a path or a DataFrame, to join by label.
        layer: the AnnData layer (or "raw"), or the variable of a Zarr store or NetCDF file.
        sheet: the sheet of a workbook.
        na_values: further texts or numbers that mean missing.
        id_column: the column of row labels, by name or by number from 1.
        annotations: columns that are not samples.
        first_sample: the column where the values begin.
        header_line: the header's line, from 1, or 0 where there is none.
        delimiter, decimal, encoding: how a text file is written.
        format: table, xlsx, parquet, arff, mtx, hdf5, netcdf or zarr, where the name does not tell.
        storage_options: passed to fsspec, and never recorded.
        progress: show a bar while a large file is read. The default is to do so in a terminal.
    """
    options = Reading.of(reading)
    rows = open_rows(data, options)
    features, values, paths = rows.whole or _gathered(rows)
    matrix = labelled(values(), features, rows.samples, source_of(data))
    recorded, files = options.recorded(), paths[0] if len(paths) == 1 else list(paths)
    if isinstance(data, xr.DataArray):
        recorded, files = data.attrs.get(READING, {}) | recorded, data.encoding.get(SOURCE, [])
    if recorded:
        matrix.attrs[READING] = recorded
    if files:
        matrix.encoding[SOURCE] = files  # Where xarray's own readers note it, and the engine looks.
    return matrix


def _gathered(rows: Rows) -> Whole:
    blocks: list[Block] = []
    size = 0
    for block in rows.blocks:
        blocks.append(block)
        size += block.values.nbytes
        if size > MOST_BYTES_IN_MEMORY:
            held = (blocks.pop(0) for _ in range(len(blocks)))
            return _staged(replace(rows, blocks=chain(held, rows.blocks)))
    values = np.concatenate([block.values for block in blocks])
    return Whole(whole_axis([block.features for block in blocks]), lambda: values)


def _staged(rows: Rows) -> Whole:
    from dbicl.io.matrix_store import write_matrix

    folder = tempfile.mkdtemp(prefix="dbicl-", dir=scratch_folder())
    atexit.register(_remove, folder, os.getpid())
    store = os.path.join(folder, "matrix.zarr")
    write_matrix(rows, Location.of(store), False, {})
    whole = open_rows(store, Reading()).whole
    assert whole is not None
    return whole


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)
