"""``open_matrix``: any supported input as a labelled matrix. Each reader is imported when it is needed."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.io.formats import find_format, stem_of
from dbicl.io.in_memory import is_instance
from dbicl.io.labels import labelled, with_standard_names
from dbicl.io.location import Location, redact
from dbicl.io.reading import Reading, SamplesAreRows, check_size, notice
from dbicl.io.rows import Matrix, Stream
from dbicl.io.stacking import stacked
from dbicl.model.errors import InputError
from dbicl.model.matrix import SHEET, SOURCE

READING = "reading"
MOST_BYTES_IN_MEMORY = 2**28

_COLUMN_OPTIONS = {"id_column", "columns", "first_sample", "annotations", "decimal"}
# Each kind of input's module and reader, and the options that it takes of those that only some kinds do.
_READERS = {
    "table": ("table.text", "read_text", {*_COLUMN_OPTIONS, "header_line", "delimiter"}),
    "xlsx": ("table.workbook", "read_workbook", {*_COLUMN_OPTIONS, "header_line", "sheet"}),
    "parquet": ("table.frames", "read_parquet", _COLUMN_OPTIONS),
    "arff": ("table.arff", "read_arff", set()),
    "mtx": ("matrix_market", "read_matrix_market", set()),
    "hdf5": ("zarr_and_hdf5", "read_hdf5", {"layer"}),
    "netcdf": ("zarr_and_hdf5", "read_netcdf", {"layer"}),
    "zarr": ("zarr_and_hdf5", "read_zarr", {"layer"}),
    "pandas.DataFrame": ("table.frames", "read_frame", _COLUMN_OPTIONS),
    "mudata.MuData": ("anndata_layouts", "read_annotated", {"layer"}),
    "anndata.AnnData": ("anndata_layouts", "read_annotated", {"layer"}),
    "xarray.Dataset": ("in_memory", "read_xarray", {"layer"}),
    "xarray.DataArray": ("in_memory", "read_xarray", set()),
    "array": ("in_memory", "read_array", set()),
}
_PARTICULAR = frozenset().union(*(options for _, _, options in _READERS.values()))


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
    opened, options = open_input(data, replace(Reading.of(reading), most_bytes=MOST_BYTES_IN_MEMORY))
    assert isinstance(opened, Matrix)
    matrix = labelled(opened.values, with_standard_names(opened.features), opened.samples, source_of(data))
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


def open_input(data: Any, reading: Reading) -> tuple[Matrix | Stream, Reading]:
    """The input, and the options that it was read with."""
    sheet = None
    if reading.samples is not None:
        from dbicl.io.sample_sheet import Sheet

        sheet = Sheet.read(reading.samples, reading)
    if (assays := assays_of(data)) is not None:
        # Among several assays, an option applies to those whose format takes it.
        shared = replace(reading, is_shared=True, most_bytes=reading.most_bytes // (len(assays) or 1))
        opened = stacked({str(name): _read(each, shared) for name, each in assays.items()})
    else:
        try:
            opened = _read(data, replace(reading, sheet_cells=sheet.cells) if sheet else reading)
        except SamplesAreRows:
            notice("The sample sheet names the rows of the table, so they are read as the samples.")
            opened = _read(data, reading := replace(reading, transpose=True))
    return replace(opened, samples=sheet.joined(opened.samples)) if sheet else opened, reading


def _read(data: Any, reading: Reading) -> Matrix | Stream:
    """A stream stays one only where its rows can be written as they come."""
    if is_path(data):
        kind, data = find_format(Location.of(data, reading.storage_options), reading.format)
    else:
        kind = next((each for each in _READERS if is_instance(data, each)), "array")
    module, name, taken = _READERS[kind]
    reading.refuse(data if isinstance(data, Location) else f"The {kind.split('.')[-1]}", *_PARTICULAR - taken)
    marks = [each for each in pd.to_numeric(list(reading.na_values), errors="coerce") if not np.isnan(each)]
    matrix: Matrix | Stream = getattr(import_module(f"dbicl.io.{module}"), name)(data, reading)
    if isinstance(matrix, Stream):
        if reading.may_stream and not (marks or reading.transpose):
            return matrix
        matrix = matrix.gathered()
    if not taken >= _COLUMN_OPTIONS:  # A table has been asked already, at its first rows.
        reading.check_orientation(matrix.features.index[:1000], matrix.samples.index)
    if marks:
        dtype = np.result_type(matrix.values.dtype, np.float32)
        is_marked = np.isin(matrix.values, np.array(marks, dtype))
        matrix = replace(matrix, values=np.where(is_marked, dtype.type(np.nan), matrix.values))
    matrix = matrix.turned() if reading.transpose else matrix
    check_size(matrix.place, *matrix.values.shape)
    if not matrix.values.size:
        raise InputError(f"{matrix.place} is empty: it has no rows or no columns.")
    return matrix


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def assays_of(data: Any) -> Mapping[Any, Any] | None:
    """The assays by name, where the input is several of them."""
    if isinstance(data, Mapping) and not is_instance(data, "xarray.Dataset", "mudata.MuData"):
        return data
    if not (isinstance(data, Sequence) and not is_path(data) and data and all(map(is_path, data))):
        return None
    locations = [Location.of(path) for path in data]
    with_folders = [f"{os.path.basename(os.path.dirname(each.source))}/{each.name}" for each in locations]
    for names in map(stem_of, locations), with_folders:
        if len(assays := dict(zip(names, data, strict=True))) == len(data):
            return assays
    raise InputError("Two inputs have the same name. Give each once, or name them: rna=PATH protein=PATH.")


def source_of(data: Any) -> str:
    """Where the values came from, without credentials."""
    if is_path(data):
        return Location.of(data).source
    if assays := assays_of(data):
        return ", ".join(f"{name}={source_of(each)}" for name, each in assays.items())
    if isinstance(data, xr.DataArray) and SOURCE in data.attrs:
        return redact(str(data.attrs[SOURCE]))
    return type(data).__name__
