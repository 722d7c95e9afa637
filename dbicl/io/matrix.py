"""``open_matrix``: any supported input as a labelled matrix."""

from typing import Any

import xarray as xr

from dbicl.io.labels import labelled
from dbicl.io.reading import Reading
from dbicl.io.rows import Matrix
from dbicl.io.sources import is_path, open_input, source_of
from dbicl.model.matrix import SHEET, SOURCE

READING = "reading"
MOST_BYTES_IN_MEMORY = 2**28
"""A larger matrix that can only be read from start to end goes to a scratch file."""


def open_matrix(data: Any, **reading: Any) -> xr.DataArray:
    """Open a matrix as a DataArray with dims (feature, sample), where NaN is missing.

    ``data`` is a path or an fsspec URL, an array, a sparse matrix, a DataFrame, a DataArray, an AnnData or a
    MuData; or several assays to align by sample, as a dict of those or a list of paths. Data in memory is
    not copied, and Zarr, HDF5 and NetCDF are read lazily.

    Keywords:
        transpose: the input has samples as rows.
        samples: a sample sheet, as a path or a DataFrame, to join by label.
        layer: the AnnData or loom layer (or "raw"), or the variable of a Zarr store or NetCDF file.
        sheet: the sheet of a workbook.
        na_values: further texts or numbers that mean missing.
        id_column: the column of row labels, by name or by number from 1.
        columns: the samples' columns, as shell-style patterns such as "LFQ intensity *", or as "5-16".
        annotations: columns that are not samples.
        first_sample: the column where the values begin.
        header_line: the header's line, from 1, or 0 where there is none.
        delimiter, decimal, encoding: how a text file is written.
        format: table, xlsx, parquet, arff, mtx, hdf5, netcdf or zarr, where the name does not tell.
        storage_options: passed to fsspec, and never recorded.
        progress: show a bar while a large file is read. The default is to do so in a terminal.
    """
    opened, options = open_input(data, Reading.of(reading), MOST_BYTES_IN_MEMORY)
    assert isinstance(opened, Matrix)
    matrix = labelled(opened.values, opened.features, opened.samples, source_of(data))
    recorded, files = options.recorded(), opened.paths[0] if len(opened.paths) == 1 else list(opened.paths)
    if isinstance(data, xr.DataArray):
        recorded, files = data.attrs.get(READING, {}) | recorded, data.encoding.get(SOURCE, [])
        matrix.attrs.update({SHEET: data.attrs[SHEET]} if SHEET in data.attrs else {})
    if is_path(options.samples):
        matrix.attrs[SHEET] = source_of(options.samples)
    if recorded:
        matrix.attrs[READING] = recorded
    if files:
        matrix.encoding[SOURCE] = files  # Where xarray's own readers note it, and the engine looks.
    return matrix
