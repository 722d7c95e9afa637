"""Sample sheets: tables with a row for each sample, joined to the matrix by label."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr

from dbicl.io.formats import find_format
from dbicl.io.labels import as_text, axis, axis_of, coordinates
from dbicl.io.location import Location
from dbicl.io.reading import Reading, notice, quoted, some_of
from dbicl.io.sheet_ids import sheet_ids
from dbicl.io.table.columns import has_leading_zero
from dbicl.io.table.frames import parquet_frames
from dbicl.io.table.header import Header, full_rows
from dbicl.io.table.lines import Lines, Record, find_delimiter
from dbicl.io.table.numbers import MISSING, Notation, find_notation, numbers_or_text
from dbicl.io.table.workbook import sheet_heads, sheet_records
from dbicl.model.errors import InputError
from dbicl.model.matrix import FEATURE, SAMPLE

Labelled = TypeVar("Labelled", xr.DataArray, xr.Dataset)
_PLACEHOLDER = re.compile(r"\[(not\s\w+|unknown|discrepancy|pending)\]|#[a-z/0]+[!?]|'--", re.IGNORECASE)
"""TCGA's marks and a spreadsheet's errors, which are missing in any column."""
_NO_NUMBER = re.compile(r"[-–?.]+|n\.?[adk]\.?|unk(nown)?|missing|not[ _]\w+", re.IGNORECASE)


def join_samples(labelled: Labelled, sheet: Any, **reading: Any) -> Labelled:
    """A matrix, or a result's axes, with the columns of a sample sheet as coordinates."""
    samples = Sheet.read(sheet, Reading.of(reading)).joined(axis_of(labelled, SAMPLE))
    return labelled.assign_coords(coordinates(axis_of(labelled, FEATURE), samples))


@dataclass(frozen=True)
class Sheet:
    place: str
    tables: Sequence[pd.DataFrame | list[Record]]
    """A workbook has several."""
    delimiter: str
    na_values: Sequence[str]

    @classmethod
    def read(cls, sheet: Any, reading: Reading) -> Self:
        if isinstance(sheet, pd.DataFrame | pd.Series):
            return cls("The sample sheet", [pd.DataFrame(sheet)], "\t", reading.na_values)
        if not isinstance(sheet, str | os.PathLike):
            raise InputError(f"samples must be a path or a DataFrame, not {type(sheet).__name__}.")
        location, delimiter = Location.of(sheet, reading.storage_options), "\t"
        if (kind := find_format(location)[0]) == "parquet":
            tables = [pd.concat([frame for frame, _ in parquet_frames(location)] or [pd.DataFrame()])]
        elif kind == "xlsx":
            tables = [_evened(list(sheet_records(location, name))) for name in sheet_heads(location)]
        else:
            delimiter = find_delimiter(Lines(location, reading))
            tables = [[each for each in Lines(location, reading).records(delimiter) if each.length]]
        if not any(map(len, tables)):
            raise InputError(f"{location} is empty: it holds no table.")
        return cls(str(location), tables, delimiter, reading.na_values)

    @property
    def cells(self) -> frozenset[str]:
        return frozenset(cell for table in self.tables for column in _columns(table) for cell in column)

    def joined(self, samples: pd.DataFrame) -> pd.DataFrame:
        """Its columns replace annotations of the same name. Its rows for other samples are not used."""
        place, labels = self.place, pd.Index(as_text(samples.index))
        columns = [_columns(table) for table in self.tables]
        spelled, cause = sheet_ids(labels.tolist(), chain(*columns))
        ids = pd.Index(spelled)
        if not max(counts := [max(ids.isin(column).sum() for column in each) for each in columns]):
            raise _no_match(place, labels, list(chain(*columns)))
        table = self.tables[int(np.argmax(counts))]
        is_typed = isinstance(table, pd.DataFrame)
        frame = _keyed(table if is_typed else _below_header(place, table, set(ids)), set(ids))
        if not frame.index.is_unique:
            repeated = some_of(frame.index[frame.index.duplicated()].unique())
            raise InputError(f"{place} has rows that differ for the samples {repeated}. Keep one for each.")
        if cause:
            first, n_changed = int(np.argmax(ids != labels)), (ids != labels).sum()
            notice(
                f"{place}: {n_changed} samples are joined to ids that nearly match, as the matrix's "
                f"{quoted(labels[first])} is to {quoted(ids[first])}: {cause}."
            )
        if len(absent := labels[~ids.isin(frame.index)]):
            notice(f"{place} has no row for {len(absent)} of {len(labels)} samples: {some_of(absent)}.")
        for name in [name for name, dtype in frame.dtypes.items() if dtype.kind == "O"]:
            frame[name] = self._values(name, frame[name], is_typed)
        kept = samples.drop(columns=frame.columns, errors="ignore")
        return axis(samples.index, [*kept.items(), *frame.reindex(ids).items()])

    def _values(self, name: str, column: pd.Series, is_typed: bool) -> Any:
        """Numbers, where all but a few cells are. "None" is a treatment, and stays."""
        # A 0 or a 1 that stands for "not measured" in the matrix is a dose or an event here.
        given = (each.lower() for each in self.na_values if not re.fullmatch(r"[\d.,]*\d", each))
        marks = {*MISSING, *given} - {"none"}
        cells = ["" if cell.lower() in marks else cell for cell in column]
        values, is_word = Notation().parse_any(cells)
        words, numbers = sorted({*np.array(cells, object)[is_word]}), values[~np.isnan(values)]
        if words and len(numbers):
            is_measure = len(numbers) >= 4 * is_word.sum() and len(np.unique(numbers)) >= 8
            if is_measure or all(
                _NO_NUMBER.fullmatch(each) or _PLACEHOLDER.fullmatch(each) for each in words
            ):
                notice(f"{self.place}: {quoted(name)} holds numbers, so {some_of(words)} is read as missing.")
                cells = np.where(is_word, "", cells).tolist()
            elif len(numbers) > is_word.sum():
                cure = "Write NA there if it holds numbers."
                notice(f"{self.place}: {quoted(name)} is read as text because of {some_of(words)}. {cure}")
        cells = ["" if _PLACEHOLDER.fullmatch(cell) else cell for cell in cells]
        if is_typed and cells == column.tolist():
            return column
        return np.asarray(numbers_or_text(pa.array(_with_points(cells, self.delimiter), pa.string())))


def _evened(records: list[Record]) -> list[Record]:
    width = max(len(record.cells) for record in records)
    return [Record(each.line, each.padded(width)) for each in records if each.length]


def _columns(table: pd.DataFrame | list[Record]) -> list[list[str]]:
    if isinstance(table, pd.DataFrame):
        return [as_text(each).tolist() for each in (table.index, *(column for _, column in table.items()))]
    return list(map(list, zip_longest(*(record.stripped() for record in table), fillvalue="")))


def _no_match(place: str, labels: pd.Index, columns: list[list[str]]) -> InputError:
    def likeness(column: list[str]) -> tuple[int, int, bool]:
        return (
            len(bare & {cell.lstrip("0") for cell in column}),
            len({*column}),
            not "".join(column[-1:]).isdigit(),
        )

    bare = {label.lstrip("0") for label in labels} - {""}
    closest = max(columns, key=likeness)
    cause = " A spreadsheet may have dropped leading zeros." if likeness(closest)[0] else ""
    return InputError(
        f"{place} names none of the matrix's samples, which are {some_of(labels)}: it has "
        f"{some_of([*filter(None, closest)], 4)}.{cause} "
        "Give it a column of those labels, with a row for each sample."
    )


def _keyed(frame: pd.DataFrame, ids: set[str]) -> pd.DataFrame:
    """The samples' distinct rows, by the column that names most of them. Row numbers come last."""
    columns, is_numbered = _columns(frame), isinstance(frame.index, pd.RangeIndex)
    key = max(
        range(len(columns)), key=lambda each: (len(ids & {*columns[each]}), each > 0 or not is_numbered)
    )
    frame = axis(columns[key], [item for each, item in enumerate(frame.items(), 1) if each != key])
    is_repeated = frame.reset_index(allow_duplicates=True).duplicated().values
    return frame[frame.index.isin(ids) & ~is_repeated].copy()


def _below_header(place: str, records: list[Record], ids: set[str]) -> pd.DataFrame:
    """The header is the widest row above the first that names a sample: a title is narrower."""
    first = next(each.line for each in records if ids.intersection(each.stripped()))
    above = [record for record in full_rows(records) if record.line < first]
    if above:
        widest = max(
            [each for each in above if not each.is_comment] or above[-1:], key=lambda each: each.length
        )
        _, names, _, body = Header.above(place, widest, records, [])
    else:
        _, names, _, body = Header.absent([each for each in records if each.line >= first])
    for record in body:
        if record.length > len(names):
            raise InputError(
                f"{place}, line {record.line}: {quoted(record.stripped()[-1])} lies beyond the header's "
                f"{len(names)} columns. Quote any cell that holds the delimiter."
            )
    rows = [record.stripped(len(names)) for record in body]
    frame = pd.DataFrame(
        rows, [""] * len(rows), [name or f"column_{each}" for each, name in enumerate(names, 1)]
    )
    return frame.loc[:, (np.array(names) != "") | (frame != "").any().values]


def _with_points(cells: list[str], delimiter: str) -> list[str]:
    """Numbers in another notation, written with a decimal point. Identifiers such as 007 and 1E5 stay."""
    notation = find_notation(cells, delimiter, ())
    is_plain = all(re.fullmatch(r"(-?\d+(\.\d+)?)?", cell) for cell in cells)
    is_code = any(has_leading_zero(cell) or re.search(r"\d[eE]\d", cell) for cell in cells)
    if is_plain or is_code or isinstance(notation, int):
        return cells
    values, is_word = notation.parse(pa.array(cells, pa.string()))
    return cells if is_word.any() else [f"{value:.15g}" for value in values.tolist()]
