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
from dbicl.io.near_matches import respelled
from dbicl.io.reading import Reading, notice, quoted, some_of
from dbicl.io.table.frames import parquet_frames
from dbicl.io.table.header import Header, full_rows
from dbicl.io.table.lines import Lines, Record, find_delimiter
from dbicl.io.table.names import COUNTER, names_identifiers, names_samples, stem
from dbicl.io.table.numbers import MISSING, Notation, find_notation, numbers_or_text
from dbicl.io.table.workbook import sheet_names, sheet_records
from dbicl.model.errors import InputError
from dbicl.model.matrix import FEATURE, SAMPLE

Labelled = TypeVar("Labelled", xr.DataArray, xr.Dataset)
_PLACEHOLDER = re.compile(r"\[(not\s\w+|unknown|discrepancy|pending)\]|#[a-z/0]+[!?]|'--", re.IGNORECASE)
"""TCGA's marks and a spreadsheet's errors, which are missing in any column."""
_NO_NUMBER = re.compile(rf"(?i)[-–?.]+|n\.?[adk]\.?|unk(nown)?|missing|not[ _]\w+|{_PLACEHOLDER.pattern}")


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
            tables = [list(sheet_records(location, name)) for name in sheet_names(location)]
        else:
            delimiter = find_delimiter(Lines(location, reading))
            tables = [[each for each in Lines(location, reading).records(delimiter) if each.length]]
        if not (tables := list(filter(len, tables))):
            raise InputError(f"{location} is empty: it holds no table.")
        return cls(str(location), tables, delimiter, reading.na_values)

    @property
    def cells(self) -> frozenset[str]:
        return frozenset(cell for table in self.tables for column in _columns(table) for cell in column)

    def joined(self, samples: pd.DataFrame) -> pd.DataFrame:
        """Its columns replace annotations of the same name. Its rows for other samples are not used."""
        place, labels = self.place, pd.Index(as_text(samples.index))
        columns = [_columns(table) for table in self.tables]
        ids = pd.Index(respelled(place, labels.tolist(), chain(*columns)))
        counts = [max(ids.isin(column).sum() for column in each) for each in columns]
        table = self.tables[int(np.argmax(counts))]
        is_typed = isinstance(table, pd.DataFrame)
        tops = (
            [each.stripped() for each in table[:10]] if isinstance(table, list) else [as_text(table.columns)]
        )
        if max(ids.isin(row).sum() for row in tops) > max(*counts, 1):
            raise InputError(f"{place} has the samples as columns. Turn it, so that each has a row.")
        if not max(counts):
            raise _no_match(place, labels, list(chain(*columns)))
        frame = _keyed(table if is_typed else _below_header(place, table, set(ids)), set(ids))
        if not frame.index.is_unique:
            repeated = some_of(frame.index[frame.index.duplicated()].unique())
            raise InputError(f"{place} has rows that differ for the samples {repeated}. Keep one for each.")
        if len(absent := labels[~ids.isin(frame.index)]):
            notice(f"{place} has no row for {len(absent)} of {len(labels)} samples: {some_of(absent)}.")
        for name in [name for name, dtype in frame.dtypes.items() if dtype.kind == "O"]:
            cells = self._without_marks(name, frame[name].tolist())
            if not is_typed or cells != frame[name].tolist():
                frame[name] = self._numbers_or_text(name, cells)
        kept = samples.drop(columns=frame.columns, errors="ignore")
        return axis(samples.index, [*kept.items(), *frame.reindex(ids).items()])

    def _without_marks(self, name: str, cells: list[str]) -> list[str]:
        """Empty where they mean missing, as a few words among numbers do. "None" may be a treatment."""
        # A 0 or a 1 that stands for "not measured" in the matrix is a dose or an event here.
        given = (each.lower() for each in self.na_values if not re.fullmatch(r"[\d.,]*\d", each))
        marks = {*MISSING, *given} - {"none"}
        cells = ["" if cell.lower() in marks else cell for cell in cells]
        values, is_word = Notation().parse_any(cells)
        words, numbers = sorted({*np.array(cells, object)[is_word]}), values[~np.isnan(values)]
        is_measure = len(numbers) >= 4 * is_word.sum() and len(np.unique(numbers)) >= 8
        if words and len(numbers) and (is_measure or all(map(_NO_NUMBER.fullmatch, words))):
            said = f"{some_of(words)} {'is' if len(words) == 1 else 'are'} read as missing"
            notice(f"{self.place}: {quoted(name)} holds numbers, so {said}.")
            cells = np.where(is_word, "", cells).tolist()
        elif words and len(numbers) > is_word.sum():
            cure = "Write NA there if it holds numbers."
            notice(f"{self.place}: {quoted(name)} is read as text because of {some_of(words)}. {cure}")
        return ["" if _PLACEHOLDER.fullmatch(cell) else cell for cell in cells]

    def _numbers_or_text(self, name: str, cells: list[str]) -> Any:
        if isinstance(notation := find_notation(cells, self.delimiter, ()), int):
            if "," in cells[notation] or self.delimiter == ";":
                cause = f"{quoted(cells[notation])} may be a fraction or a thousand"
                notice(f"{self.place}: {quoted(name)} is read as text: {cause}. Write it plainly.")
                return cells
            notation = Notation()
        return np.asarray(numbers_or_text(pa.array(cells, pa.string()), notation))


def _columns(table: pd.DataFrame | list[Record]) -> list[list[str]]:
    if isinstance(table, pd.DataFrame):
        return [as_text(each).tolist() for each in (table.index, *(column for _, column in table.items()))]
    return list(map(list, zip_longest(*(record.stripped() for record in table), fillvalue="")))


def _no_match(place: str, labels: pd.Index, columns: list[list[str]]) -> InputError:
    bare = {label.lstrip("0") for label in labels} - {""}
    unpadded = [column for column in columns if bare & {cell.lstrip("0") for cell in column}]
    closest = max(unpadded or columns, key=lambda each: (len({*each}), not "".join(each[-1:]).isdigit()))
    cause = " A spreadsheet may have dropped leading zeros." if unpadded else ""
    return InputError(
        f"{place} names none of the matrix's samples, which are {some_of(labels)}: it has "
        f"{some_of([*filter(None, closest)], 4)}.{cause} "
        "Give it a column of those labels, with a row for each sample."
    )


def _keyed(frame: pd.DataFrame, ids: set[str]) -> pd.DataFrame:
    """The samples' distinct rows, by the column that names most of them, or of those is named for them."""
    columns = _columns(frame)
    index_name = "#" if isinstance(frame.index, pd.RangeIndex) else frame.index.name or "id"
    names = list(map(str, [index_name, *frame]))

    def merit(column: int) -> tuple[int, bool, bool, bool]:
        name, n_matched = names[column], len(ids & {*columns[column]})
        return n_matched, names_samples(name), not COUNTER.fullmatch(name), names_identifiers(name)

    key = max(range(len(columns)), key=merit)
    frame = axis(columns[key], [item for each, item in enumerate(frame.items(), 1) if each != key])
    is_repeated = frame.reset_index(allow_duplicates=True).duplicated().values
    return frame[frame.index.isin(ids) & ~is_repeated].copy()


def _below_header(place: str, records: list[Record], ids: set[str]) -> pd.DataFrame:
    """The header lies above the first row of a sample, among titles, units and the rows of other samples."""
    columns, numbered = _columns(records), {stem(each) for each in ids} - ids
    key = max(range(len(columns)), key=lambda each: len(ids & {*columns[each]}))
    own = [record for record, cell in zip(records, columns[key], strict=True) if cell in ids]
    width = max(record.length for record in own)

    def merit(record: Record) -> tuple[bool, bool, bool, int]:
        cells = [cell.lstrip("#") for cell in record.stripped() if cell]
        is_named = any(names_samples(cell) or cell.lower() == "id" for cell in cells)
        return is_named, not record.is_comment, not any(map(str.isdigit, cells)), min(width, len({*cells}))

    above = [each for each in full_rows(records) if each.line < own[0].line]
    above = [each for each in above if merit(each)[0] or stem(each.stripped(key + 1)[key]) not in numbered]
    if above:
        names = Header.above(place, max(above, key=merit), own, []).names
    else:
        notice(f"{place} has no header, so its columns are numbered.")
        names = [""] * width
    for record in own:
        if record.length > len(names):
            raise InputError(
                f"{place}, line {record.line}: {quoted(record.stripped()[-1])} lies beyond the header's "
                f"{len(names)} columns. Name every column, and quote any cell that holds the delimiter."
            )
    rows = [record.stripped(len(names)) for record in own]
    frame = pd.DataFrame(rows, [""] * len(rows), [name or f"column_{at}" for at, name in enumerate(names, 1)])
    return frame.loc[:, (np.array(names) != "") | (frame != "").any().values]
