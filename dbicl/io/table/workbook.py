"""Excel workbooks, streamed through openpyxl as rows of text."""

import datetime
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import chain, islice
from typing import Any

import numpy as np

from dbicl.io.location import Location
from dbicl.io.reading import Reading, notice, quoted, some_of
from dbicl.io.rows import Block, Stream
from dbicl.io.table.features import feature_stream
from dbicl.io.table.header import find_header, grid, padded
from dbicl.io.table.layout import find_layout
from dbicl.io.table.lines import Record, filled_length, head_of
from dbicl.io.table.numbers import Notation
from dbicl.model.errors import InputError


def _open(location: Location, stack: ExitStack, *, formulas: bool = False) -> Any:
    import openpyxl

    stream = stack.enter_context(location.open())
    with warnings.catch_warnings(action="ignore"):  # Of styles and extensions, which do not matter here.
        return stack.enter_context(
            closing(openpyxl.load_workbook(stream, read_only=True, data_only=not formulas))
        )


def _values(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # Some programs state a wrong size, and openpyxl would stop there.
    yield from sheet.iter_rows(values_only=True)


def _text(value: Any) -> str:
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return "" if value is None else str(value)


def sheet_heads(location: Location) -> dict[str, list[Record]]:
    """The first rows of each sheet that has any. Hidden sheets come only where there is no other."""
    with location.explained(), ExitStack() as stack:
        sheets = _open(location, stack).worksheets
        shown = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
        heads = {
            sheet.title: [
                Record(line, list(map(_text, row)) or [""])
                for line, row in enumerate(islice(_values(sheet), 60), 1)
            ]
            for sheet in shown
        }
    return {name: head for name, head in heads.items() if any(filled_length(each.cells) for each in head)}


def sheet_records(location: Location, name: str) -> Iterator[Record]:
    with location.explained(), ExitStack() as stack:
        book = _open(location, stack)
        if name not in book.sheetnames:
            raise InputError(
                f"{location} has no sheet {quoted(name)}. It has {some_of(book.sheetnames, 10)}."
            )
        formulas, has_dates = None, False
        for line, row in enumerate(_values(book[name]), 1):
            if None in row:
                # A formula that no spreadsheet has calculated reads as an empty cell.
                formulas = formulas or enumerate(_values(_open(location, stack, formulas=True)[name]), 1)
                written = next(cells for number, cells in formulas if number == line)
                for column, (value, formula) in enumerate(zip(row, written, strict=False), 1):
                    if value is None and formula and '""' not in str(formula):
                        raise InputError(
                            f"{location}, line {line}, column {column}: a formula has no stored value. "
                            "Open the workbook in a spreadsheet and save it."
                        )
            if row and isinstance(row[0], datetime.datetime) and not has_dates:
                has_dates = True
                notice(
                    f"{location}, line {line}: the label is a date. Excel makes dates of genes such as SEPT2."
                )
            yield Record(line, list(map(_text, row)) or [""])


def _only_matrix(location: Location) -> str:
    heads = sheet_heads(location)
    if not heads:
        raise InputError(f"{location} is empty: it holds no table.")

    def holds_matrix(head: list[Record]) -> bool:
        values, _ = grid(head, max(len(record.cells) for record in head), Notation())
        return bool(((~np.isnan(values)).sum(axis=1) > 1).sum() > 1)

    names = [name for name, head in heads.items() if holds_matrix(head)] or list(heads)[:1]
    if len(names) > 1:
        raise InputError(
            f"{location} has numbers on the sheets {some_of(names, 10)}. Choose one with --sheet."
        )
    return names[0]


def read_workbook(location: Location, reading: Reading) -> Stream:
    place = str(location)
    records = sheet_records(location, reading.sheet or _only_matrix(location))
    head = head_of(records)
    # A sheet keeps no empty cells at the end of a row, so its rows are never too short.
    width = max((filled_length(record.cells) for record in head), default=0)
    head = [Record(line, padded(cells, max(1, width))) for line, cells in head]
    header = find_header(place, head, reading)
    layout = find_layout(place, header, reading, "\t")
    rest = (Record(line, padded(cells, max(width, len(cells)))) for line, cells in records)
    batches = layout.read(chain(header.body, rest), 0)
    return feature_stream(place, layout.samples, (Block(*batch, 1) for batch in batches))
