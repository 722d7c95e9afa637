"""Excel workbooks, streamed through openpyxl as rows of text."""

import datetime
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice
from typing import Any

import numpy as np

from dbicl.io.location import Location
from dbicl.io.reading import Reading, notice, quoted, some_of
from dbicl.io.rows import Matrix, Stream
from dbicl.io.table.features import table_rows
from dbicl.io.table.header import find_header, grid
from dbicl.io.table.layout import find_layout
from dbicl.io.table.lines import Record, head_of
from dbicl.io.table.numbers import Notation
from dbicl.model.errors import InputError


def read_workbook(location: Location, reading: Reading) -> Matrix | Stream:
    records = sheet_records(location, reading.sheet or _only_matrix(location))
    head = head_of(records)
    # A sheet keeps no empty cells at the end of a row, so its rows are never too short.
    width = max((record.length for record in head), default=0)
    header = find_header(str(location), [Record(each.line, each.padded(width)) for each in head], reading)
    layout = find_layout(str(location), header, reading, "\t", None)
    rest = (Record(each.line, each.padded(max(width, each.length))) for each in records)
    return table_rows(layout.stream(layout.blocks(chain(header.body, rest)), reading))


def _only_matrix(location: Location) -> str:
    def holds_matrix(head: list[Record]) -> bool:
        values, _ = grid(head, max(len(record.cells) for record in head), Notation())
        return bool(((~np.isnan(values)).sum(axis=1) > 1).sum() > 1)

    heads = sheet_heads(location)
    names = [name for name, head in heads.items() if holds_matrix(head)] or list(heads)[:1]
    if not names:
        raise InputError(f"{location} is empty: it holds no table.")
    if len(names) > 1:
        raise InputError(
            f"{location} has numbers on the sheets {some_of(names, 10)}. Choose one with --sheet."
        )
    return names[0]


def sheet_heads(location: Location) -> dict[str, list[Record]]:
    """The first rows of each sheet that has any. Hidden sheets come only where there is no other."""
    with _opened(location) as book:
        shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"] or book.worksheets
        heads = {sheet.title: [_record(*each) for each in islice(_rows(sheet), 60)] for sheet in shown}
    return {name: head for name, head in heads.items() if any(each.length for each in head)}


def sheet_records(location: Location, name: str) -> Iterator[Record]:
    def written() -> Iterator[tuple[int, Any]]:
        with _opened(location, formulas=True) as book:
            yield from _rows(book[name])

    with _opened(location) as book:
        if name not in book.sheetnames:
            raise InputError(
                f"{location} has no sheet {quoted(name)}. It has {some_of(book.sheetnames, 10)}."
            )
        formulas, has_dates = written(), False
        for line, row in _rows(book[name]):
            # A formula that no spreadsheet has calculated reads as an empty cell.
            typed = next(cells for number, cells in formulas if number == line) if None in row else ()
            for column, (value, formula) in enumerate(zip(row, typed, strict=False), 1):
                if value is None and formula and '""' not in str(formula):
                    raise InputError(
                        f"{location}, line {line}, column {column}: a formula has no stored value. "
                        "Open the workbook in a spreadsheet and save it."
                    )
            if row and isinstance(row[0], datetime.datetime) and not has_dates:
                has_dates = True
                notice(
                    f"{location}, line {line}: the label is a date, as Excel makes of genes such as SEPT2."
                )
            yield _record(line, row)


@contextmanager
def _opened(location: Location, *, formulas: bool = False) -> Iterator[Any]:
    with location.explained(), location.open() as stream:
        import openpyxl

        with warnings.catch_warnings(action="ignore"):  # Of styles and extensions, which do not matter here.
            book = openpyxl.load_workbook(stream, read_only=True, data_only=not formulas)
        with closing(book):
            yield book


def _rows(sheet: Any) -> Iterator[tuple[int, Any]]:
    sheet.reset_dimensions()  # Some programs state a wrong size, and openpyxl would stop there.
    return enumerate(sheet.iter_rows(values_only=True), 1)


def _record(line: int, row: tuple[Any, ...]) -> Record:
    cells = ["" if value is None else str(value).removesuffix(" 00:00:00") for value in row]
    return Record(line, cells or [""])
