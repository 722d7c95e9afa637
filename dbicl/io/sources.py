"""Any input as :class:`Rows`, with the reading options applied. Each reader is imported when it is needed."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.io.formats import find_format, stem_of
from dbicl.io.labels import with_standard_names
from dbicl.io.location import Location, redact
from dbicl.io.memory import array_rows, dataarray_rows, is_instance
from dbicl.io.reading import Reading, check_size
from dbicl.io.rows import Block, Rows, mapped, relabelled, turned
from dbicl.io.stacking import stacked
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError
from dbicl.model.matrix import SOURCE

_COLUMN_OPTIONS = {"id_column", "first_sample", "annotations", "decimal"}
# Each format's module and reader, and the options that it takes of those that only some formats do.
_READERS = {
    "table": ("table.text", "text_rows", {*_COLUMN_OPTIONS, "header_line", "delimiter"}),
    "xlsx": ("table.workbook", "workbook_rows", {*_COLUMN_OPTIONS, "header_line", "sheet"}),
    "parquet": ("table.frames", "parquet_rows", _COLUMN_OPTIONS),
    "arff": ("table.arff", "arff_rows", set()),
    "mtx": ("matrix_market", "matrix_market_rows", set()),
    "hdf5": ("hdf5", "hdf5_rows", {"layer"}),
    "netcdf": ("named_arrays", "netcdf_rows", {"layer"}),
    "zarr": ("named_arrays", "zarr_rows", {"layer"}),
}
_PARTICULAR = frozenset().union(*(options for _, _, options in _READERS.values()))


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def assays_of(data: Any) -> Mapping[Any, Any] | None:
    """The assays by name, where the input is several of them."""
    if (
        isinstance(data, Mapping)
        and not isinstance(data, xr.Dataset)
        and not is_instance(data, "mudata", "MuData")
    ):
        return data
    if not (isinstance(data, Sequence) and not is_path(data) and data and all(map(is_path, data))):
        return None
    locations = [Location.of(path) for path in data]
    names = [stem_of(each) for each in locations]
    if len(set(names)) < len(names):
        names = [f"{os.path.basename(os.path.dirname(each.source))}/{each.name}" for each in locations]
    if len(set(names)) < len(names):
        raise InputError(
            "Two inputs have the same name. Give each once, or name them: rna=PATH protein=PATH."
        )
    return dict(zip(names, data, strict=True))


def source_of(data: Any) -> str:
    """Where the values came from, without credentials."""
    if is_path(data):
        return Location.of(data).source
    if assays := assays_of(data):
        return ", ".join(f"{name}={source_of(each)}" for name, each in assays.items())
    if isinstance(data, xr.DataArray) and SOURCE in data.attrs:
        return redact(str(data.attrs[SOURCE]))
    return type(data).__name__


def open_rows(data: Any, reading: Reading) -> Rows:
    assays = assays_of(data)
    if assays is None:
        rows = _open_one(data, reading, alone=True)
    else:
        rows = stacked({str(name): _open_one(each, reading, alone=False) for name, each in assays.items()})
    if reading.samples is None:
        return rows
    from dbicl.io.sample_sheet import with_sheet

    return replace(rows, samples=with_sheet(rows.samples, reading.samples, reading))


def _open_one(data: Any, reading: Reading, *, alone: bool) -> Rows:
    """Among several assays, an option applies to those whose format takes it."""

    def only(place: object, taken: set[str]) -> Reading:
        if alone:
            reading.refuse(place, *(_PARTICULAR - taken))
        return reading

    if is_path(data):
        kind, location = find_format(Location.of(data, reading.storage_options), reading.format)
        module, name, taken = _READERS[kind]
        rows: Rows = getattr(import_module(f"dbicl.io.{module}"), name)(location, only(location, taken))
    elif isinstance(data, pd.DataFrame):
        from dbicl.io.table.frames import frame_rows

        rows = frame_rows(data, only("The DataFrame", _COLUMN_OPTIONS))
    elif is_instance(data, "mudata", "MuData") or is_instance(data, "anndata", "AnnData"):
        from dbicl.io.annotated import anndata_rows, mudata_rows

        only(f"The {type(data).__name__}", {"layer"})
        is_multimodal = is_instance(data, "mudata", "MuData")
        rows = mudata_rows(data, reading) if is_multimodal else anndata_rows(data, reading, reading.layer)
    elif isinstance(data, xr.Dataset):
        from dbicl.io.named_arrays import matrix_in

        rows = dataarray_rows(matrix_in("The Dataset", data, reading.layer), only("The Dataset", {"layer"}))
    elif isinstance(data, xr.DataArray):
        rows = dataarray_rows(data, only("The DataArray", set()))
    else:
        rows = array_rows("The array", data, only("The array", set()))
    if reading.transpose:
        rows = turned(rows)
    return _finished(rows, reading)


def _finished(rows: Rows, reading: Reading) -> Rows:
    check_size(rows.place, len(rows.whole.features) if rows.whole else 0, len(rows.samples))
    if not len(rows.samples) or (rows.whole and not len(rows.whole.features)):
        raise InputError(f"{rows.place} is empty: it has no rows or no columns.")
    marks = pd.to_numeric(list(reading.na_values), errors="coerce") if reading.na_values else ()
    if (~np.isnan(marks)).any():
        dtype = np.result_type(rows.dtype, np.float32)
        rows = mapped(rows, partial(_masked, marks=np.asarray(marks, dtype)), dtype)
    return relabelled(replace(rows, blocks=_counted(rows.place, rows.blocks)), with_standard_names)


def _masked(values: Array, marks: Array) -> Array:
    return np.where(np.isin(values, marks), np.nan, values).astype(marks.dtype, copy=False)


def _counted(place: str, blocks: Iterator[Block]) -> Iterator[Block]:
    n_rows = 0
    for block in blocks:
        n_rows += len(block.values)
        check_size(place, n_rows, 0)
        yield block
    if not n_rows:
        raise InputError(f"{place} is empty: it has no rows.")
