"""Sample sheets: tables with a row for each sample, joined to the matrix by label."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr

from dbicl.io.formats import find_format
from dbicl.io.labels import MISSING, as_text, axis, axis_of, coordinates
from dbicl.io.location import Location
from dbicl.io.reading import Reading, notice, quoted, some_of
from dbicl.io.sheet_ids import sheet_ids
from dbicl.io.table.columns import has_leading_zero
from dbicl.io.table.frames import parquet_frames
from dbicl.io.table.header import column_names, full_rows, is_skipped, padded
from dbicl.io.table.layout import annotated_axis
from dbicl.io.table.lines import Lines, Record, filled_length, find_delimiter, is_blank, is_comment
from dbicl.io.table.numbers import Notation, find_notation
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
            tables = [_evened(list(sheet_records(location, name))) for name in sheet_heads(location)] or [[]]
        else:
            lines = Lines(location, reading)
            tables = [list(lines.records(delimiter := find_delimiter(lines)))]
        return cls(str(location), tables, delimiter, reading.na_values)

    @property
    def cells(self) -> frozenset[str]:
        return frozenset(cell for table in self.tables for column in _columns(table) for cell in column)

    def joined(self, samples: pd.DataFrame) -> pd.DataFrame:
        """Its columns replace annotations of the same name. Its rows for other samples are not used."""
        place, labels = self.place, pd.Index(as_text(samples.index))
        columns = [_columns(table) for table in self.tables]
        spelled, cause = sheet_ids(labels.tolist(), (column for each in columns for column in each))
        ids = pd.Index(spelled)
        counts = [max((ids.isin(column).sum() for column in each), default=0) for each in columns]
        if not max(counts) and any(columns):
            raise _no_match(place, labels, [column for each in columns for column in each])
        table = self.tables[int(np.argmax(counts))]
        frame = _keyed(table, ids) if isinstance(table, pd.DataFrame) else _parsed(place, table, ids)
        frame = frame[frame.index.isin(ids)]
        frame = frame[
            ~frame.set_axis(range(frame.shape[1]), axis=1).assign(id=frame.index).duplicated().values
        ]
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
        is_typed = isinstance(table, pd.DataFrame)
        frame = frame.assign(
            **{
                name: self._values(name, frame[name], is_typed)
                for name in frame
                if frame[name].dtype.kind == "O"
            }
        )
        added = axis(samples.index, frame.reindex(ids).items())
        return axis(
            samples.index, [*samples.drop(columns=added.columns, errors="ignore").items(), *added.items()]
        )

    def _values(self, name: str, column: pd.Series, is_typed: bool) -> Any:
        """Numbers, where all but a few cells are. "None" is a treatment, and stays."""
        marks = {*MISSING, *map(str.lower, self.na_values)} - {"none"}
        cells = ["" if cell.lower() in marks else cell for cell in column]
        values, is_word = Notation().parse_any(cells)
        words, numbers = sorted({*np.array(cells, object)[is_word]}), values[~np.isnan(values)]
        if words and len(numbers):
            is_measure = len(numbers) >= 4 * is_word.sum() and len(np.unique(numbers)) >= 8
            if is_measure or all(
                _NO_NUMBER.fullmatch(word) or _PLACEHOLDER.fullmatch(word) for word in words
            ):
                notice(f"{self.place}: {quoted(name)} holds numbers, so {some_of(words)} is read as missing.")
                cells = np.where(is_word, "", cells).tolist()
            elif len(numbers) > is_word.sum():
                notice(
                    f"{self.place}: {quoted(name)} is read as text because of {some_of(words)}. "
                    "Write NA there if it holds numbers."
                )
        cells = ["" if _PLACEHOLDER.fullmatch(cell) else cell for cell in cells]
        if is_typed and cells == column.tolist():
            return column
        return annotated_axis(len(cells), {name: _plain_cells(cells, self.delimiter)})[name].to_numpy()


def _evened(records: list[Record]) -> list[Record]:
    width = max((len(record.cells) for record in records), default=0)
    return [Record(line, padded(cells, width)) for line, cells in records]


def _columns(table: pd.DataFrame | list[Record]) -> list[list[str]]:
    if isinstance(table, pd.DataFrame):
        return [as_text(each).tolist() for each in (table.index, *(column for _, column in table.items()))]
    return [
        [cell.strip() for cell in cells]
        for cells in zip_longest(*(each.cells for each in table), fillvalue="")
    ]


def _no_match(place: str, labels: pd.Index, columns: list[list[str]]) -> InputError:
    bare = {label.lstrip("0") for label in labels} - {""}
    closest = max(
        columns,
        key=lambda column: (
            len(bare & {cell.lstrip("0") for cell in column}),
            len({*column}),
            not column[-1].isdigit(),
        ),
    )
    cause = " A spreadsheet may have dropped leading zeros." * bool(
        bare & {cell.lstrip("0") for cell in closest}
    )
    return InputError(
        f"{place} names none of the matrix's samples, which are {some_of(labels)}: it has "
        f"{some_of([*filter(None, closest)], 4)}.{cause} "
        "Give it a column of those labels, with a row for each sample."
    )


def _key_column(columns: Sequence[Sequence[str]], ids: pd.Index) -> int:
    """The column that names most of the samples."""
    known = set(ids)
    return int(np.argmax([len(known.intersection(column)) for column in columns]))


def _keyed(frame: pd.DataFrame, ids: pd.Index) -> pd.DataFrame:
    columns = _columns(frame)
    order = np.roll(range(len(columns)), -isinstance(frame.index, pd.RangeIndex))  # Row numbers come last.
    key = order[_key_column([columns[each] for each in order], ids)]
    return axis(columns[key], [item for each, item in enumerate(frame.items(), 1) if each != key])


def _parsed(place: str, records: list[Record], ids: pd.Index) -> pd.DataFrame:
    names, body = _header_and_body(place, [record for record in records if not is_blank(record.cells)], ids)
    columns = [np.array([cell.strip() for cell in cells], object) for cells in zip(*body, strict=True)]
    key = _key_column([each.tolist() for each in columns], ids)
    named = [
        (name or f"column_{column + 1}", cells)
        for column, (name, cells) in enumerate(zip(names, columns, strict=True))
        if column != key and (name or cells.any())
    ]
    return axis(columns[key], named)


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
    """Numbers with a decimal point."""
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
