"""Sample sheets: tables with a row for each sample, joined to the matrix by label."""

import os
import re
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr

from dbicl.io.formats import find_format
from dbicl.io.labels import MISSING, as_text, axis, axis_of, coordinates, unused
from dbicl.io.location import Location
from dbicl.io.reading import Reading, notice, quoted, some_of
from dbicl.io.table.columns import has_leading_zero
from dbicl.io.table.frames import parquet_frames
from dbicl.io.table.header import column_names, full_rows, is_skipped, padded
from dbicl.io.table.layout import annotated_axis
from dbicl.io.table.lines import Lines, Record, filled_length, find_delimiter, is_blank, is_comment
from dbicl.io.table.numbers import find_notation
from dbicl.io.table.workbook import sheet_heads, sheet_records
from dbicl.model.errors import InputError
from dbicl.model.matrix import FEATURE, SAMPLE

Labelled = TypeVar("Labelled", xr.DataArray, xr.Dataset)


def join_samples(labelled: Labelled, sheet: Any, **reading: Any) -> Labelled:
    """A matrix, or a result's axes, with the columns of a sample sheet as coordinates."""
    samples = with_sheet(axis_of(labelled, SAMPLE), sheet, Reading.of(reading))
    return labelled.assign_coords(coordinates(axis_of(labelled, FEATURE), samples))


def with_sheet(samples: pd.DataFrame, sheet: Any, reading: Reading) -> pd.DataFrame:
    """The sheet's columns replace annotations of the same name. Its rows for other samples are not used."""
    labels = pd.Index(as_text(samples.index))
    if isinstance(sheet, str | os.PathLike):
        location = Location.of(sheet, reading.storage_options)
        place, frame = str(location), _read(location, labels, reading)
    elif isinstance(sheet, pd.DataFrame | pd.Series):
        place, frame = "The sample sheet", _keyed("The sample sheet", pd.DataFrame(sheet), labels)
    else:
        raise InputError(f"samples must be a path or a DataFrame, not {type(sheet).__name__}.")
    frame = frame[frame.index.isin(labels)]
    frame = frame[
        ~frame.set_axis(range(frame.shape[1]), axis=1).assign(label=frame.index).duplicated().values
    ]
    if not frame.index.is_unique:
        repeated = some_of(frame.index[frame.index.duplicated()].unique())
        raise InputError(f"{place} has rows that differ for the samples {repeated}. Keep one for each.")
    if len(absent := labels[~labels.isin(frame.index)]):
        notice(f"{place} has no row for {len(absent)} of {len(labels)} samples: {some_of(absent)}.")
    added = axis(samples.index, frame.reindex(labels).items())
    return axis(
        samples.index, [*samples.drop(columns=added.columns, errors="ignore").items(), *added.items()]
    )


def _key_column(place: str, columns: Sequence[Sequence[str]], labels: pd.Index) -> int:
    """The column that names most of the samples."""
    known = set(labels)
    matches = [len(known.intersection(column)) for column in columns]
    if not any(matches):
        raise InputError(
            f"{place} names none of the matrix's samples, which are {some_of(labels)}. "
            "Give it a column of those labels, with a row for each sample."
        )
    return int(np.argmax(matches))


def _keyed(place: str, frame: pd.DataFrame, labels: pd.Index) -> pd.DataFrame:
    candidates = [as_text(values) for values in (*(column for _, column in frame.items()), frame.index)]
    if not isinstance(frame.index, pd.RangeIndex):
        candidates.insert(0, candidates.pop())
    key = _key_column(place, [each.tolist() for each in candidates], labels)
    column = key - (not isinstance(frame.index, pd.RangeIndex))
    return axis(candidates[key], [item for each, item in enumerate(frame.items()) if each != column])


def _read(location: Location, labels: pd.Index, reading: Reading) -> pd.DataFrame:
    place, kind = str(location), find_format(location)[0]
    if kind == "parquet":
        return _keyed(
            place, pd.concat([frame for frame, _ in parquet_frames(location)] or [pd.DataFrame()]), labels
        )
    if kind == "xlsx":
        heads, known, delimiter = sheet_heads(location), set(labels), "\t"
        named = {
            name: len(known & {cell.strip() for each in head for cell in each.cells})
            for name, head in heads.items()
        }
        records = list(sheet_records(location, max(named, key=named.__getitem__))) if named else []
        width = max((len(record.cells) for record in records), default=0)
        records = [Record(line, padded(cells, width)) for line, cells in records]
    else:
        lines = Lines(location, reading)
        delimiter = find_delimiter(lines)
        records = list(lines.records(delimiter))
    names, body = _header_and_body(
        place, [record for record in records if not is_blank(record.cells)], labels
    )
    columns = [[cell.strip() for cell in cells] for cells in zip(*body, strict=True)]
    key = _key_column(place, columns, labels)
    # Notes, units and other studies' samples must not decide whether a column holds numbers.
    used = np.flatnonzero(pd.Index(columns[key]).isin(labels)).tolist()
    columns = [[cells[row] for row in used] for cells in columns]
    texts: dict[str, list[str]] = {}
    for column, (name, cells) in enumerate(zip(names, columns, strict=True)):
        if column != key and (name or any(cells)):
            texts[unused(name or f"column_{column + 1}", texts)] = _plain_cells(cells, delimiter)
    return annotated_axis(columns[key], texts)


def _header_and_body(
    place: str, records: list[Record], labels: pd.Index
) -> tuple[list[str], list[list[str]]]:
    if not records:
        raise InputError(f"{place} is empty: it holds no table.")
    known = set(labels)
    first = next((each for each in records if known.intersection(map(str.strip, each.cells))), records[-1])
    above = [record for record in full_rows(records) if record.line < first.line]
    plain = [record for record in above if not is_comment(record.cells)]
    # A title is narrower than the header below it, unless that is R's header, which is one cell short.
    header = max(plain or above[-1:], key=lambda record: filled_length(record.cells), default=None)
    width = filled_length((header or first).cells)
    body = [
        each
        for each in records
        if each.line > (header.line if header else first.line - 1) and not is_skipped(each.cells, width)
    ]
    if header and body:
        names = column_names(place, header, body)
    else:
        names = [""] * max(filled_length(record.cells) for record in body or records)
    for line, cells in body:
        if filled_length(cells) > len(names):
            raise InputError(
                f"{place}, line {line}: {quoted(cells[filled_length(cells) - 1])} lies beyond the header's "
                f"{len(names)} columns. Quote any cell that holds the delimiter."
            )
    return names, [padded(cells, len(names)) for _, cells in body]


def _plain_cells(cells: list[str], delimiter: str) -> list[str]:
    """Missing cells as "", and numbers with a decimal point. "None" is a treatment, and stays."""
    cells = ["" if cell.lower() in MISSING and cell.lower() != "none" else cell for cell in cells]
    filled = [cell for cell in cells if cell]
    notation = find_notation(filled, delimiter, ())
    is_plain = all(re.fullmatch(r"-?\d+(\.\d+)?", cell) for cell in filled)
    if is_plain or isinstance(notation, int):
        return cells
    values, is_word = notation.parse(pa.array(cells, pa.string()))
    if (
        is_word.any()
        or any(map(has_leading_zero, filled))
        or any(re.search(r"\d[eE]\d", cell) for cell in filled)
    ):
        return cells
    return [f"{value:.15g}" for value in values.tolist()]
