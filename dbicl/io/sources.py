"""Any input as a matrix, with the reading options applied. Each reader is imported when it is needed."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.io.formats import find_format, stem_of
from dbicl.io.labels import with_standard_names
from dbicl.io.location import Location, redact
from dbicl.io.memory import is_instance, read_array, read_dataarray
from dbicl.io.reading import Reading, SamplesAreRows, check_size, notice
from dbicl.io.rows import Matrix, Stream, gathered, tracked
from dbicl.io.stacking import Stack, stacked
from dbicl.io.table.long import pivoted
from dbicl.model.errors import InputError
from dbicl.model.matrix import SOURCE

_COLUMN_OPTIONS = {"id_column", "columns", "first_sample", "annotations", "decimal"}
# Each format's module and reader, and the options that it takes of those that only some formats do.
_READERS = {
    "table": ("table.text", "read_text", {*_COLUMN_OPTIONS, "header_line", "delimiter"}),
    "xlsx": ("table.workbook", "read_workbook", {*_COLUMN_OPTIONS, "header_line", "sheet"}),
    "parquet": ("table.frames", "read_parquet", _COLUMN_OPTIONS),
    "arff": ("table.arff", "read_arff", set()),
    "mtx": ("matrix_market", "read_matrix_market", set()),
    "hdf5": ("hdf5", "read_hdf5", {"layer"}),
    "netcdf": ("named_arrays", "read_netcdf", {"layer"}),
    "zarr": ("named_arrays", "read_zarr", {"layer"}),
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


def open_input(
    data: Any, reading: Reading, most_bytes: int, *, streaming: bool = False
) -> tuple[Matrix | Stream | Stack, Reading]:
    """The input, and the options that it was read with. Only with ``streaming`` can it be a stream."""
    sheet = None
    if reading.samples is not None:
        from dbicl.io.sample_sheet import Sheet

        sheet = Sheet.read(reading.samples, reading)
    opened: Matrix | Stream | Stack
    if (assays := assays_of(data)) is not None:
        # Among several assays, an option applies to those whose format takes it.
        reading = replace(reading, is_shared=True)
        parts = {
            str(name): _finished(_read(each, reading), reading, most_bytes // len(assays), streaming)
            for name, each in assays.items()
        }
        opened = stacked(parts)
    else:
        try:
            opened = _read(data, replace(reading, sheet_cells=sheet.cells) if sheet else reading)
        except SamplesAreRows:
            notice("The sample sheet names the rows of the table, so they are read as the samples.")
            reading = replace(reading, transpose=True)
            opened = _read(data, reading)
        opened = _finished(opened, reading, most_bytes, streaming)
    return replace(opened, samples=sheet.joined(opened.samples)) if sheet else opened, reading


def _read(data: Any, reading: Reading) -> Matrix | Stream:
    def only(place: object, taken: set[str]) -> Reading:
        reading.refuse(place, *(_PARTICULAR - taken))
        return reading

    opened: Matrix | Stream
    if is_path(data):
        kind, location = find_format(Location.of(data, reading.storage_options), reading.format)
        module, name, taken = _READERS[kind]
        opened = getattr(import_module(f"dbicl.io.{module}"), name)(location, only(location, taken))
    elif isinstance(data, pd.DataFrame):
        from dbicl.io.table.frames import read_frame

        opened = read_frame(data, only("The DataFrame", _COLUMN_OPTIONS))
    elif is_instance(data, "mudata", "MuData") or is_instance(data, "anndata", "AnnData"):
        from dbicl.io.annotated import read_annotated

        opened = read_annotated(data, only(f"The {type(data).__name__}", {"layer"}))
    elif isinstance(data, xr.Dataset):
        from dbicl.io.named_arrays import matrix_in

        opened = read_dataarray(matrix_in("The Dataset", data, reading.layer), only("The Dataset", {"layer"}))
    elif isinstance(data, xr.DataArray):
        opened = read_dataarray(data, only("The DataArray", set()))
    else:
        only("The array", set())
        opened = read_array("The array", data)
    marks = [each for each in pd.to_numeric(list(reading.na_values), errors="coerce") if not np.isnan(each)]
    if isinstance(opened, Stream):
        blocks = (block._replace(values=_masked(block.values, marks)) for block in opened.blocks)
        return replace(opened, blocks=tracked(blocks, opened.place, reading.progress))
    reading.check_orientation(opened.features.index[:1000], opened.samples.index)
    return replace(opened, values=_masked(opened.values, marks))


def _masked(values: Any, marks: list[float]) -> Any:
    if not marks:
        return values
    dtype = np.result_type(values.dtype, np.float32)
    return np.where(np.isin(values, np.array(marks, dtype)), dtype.type(np.nan), values)


def _finished(opened: Matrix | Stream, reading: Reading, most_bytes: int, streaming: bool) -> Matrix | Stream:
    turn = reading.transpose
    if isinstance(opened, Stream) and len(opened.samples) == 1 and not opened.is_turned:
        opened = pivoted(gathered(opened, most_bytes))
    elif isinstance(opened, Stream):
        if streaming and turn == opened.is_turned:
            return opened
        opened, turn = gathered(opened, most_bytes, turn=turn != opened.is_turned), False
    matrix = opened.turned() if turn else opened
    check_size(matrix.place, *matrix.values.shape)
    if not matrix.values.size:
        raise InputError(f"{matrix.place} is empty: it has no rows or no columns.")
    return replace(matrix, features=with_standard_names(matrix.features))
