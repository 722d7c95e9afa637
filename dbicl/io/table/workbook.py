"""Excel workbooks, streamed through openpyxl as rows of text."""

import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice
from typing import Any

import numpy as np

from dbicl.io.location import Location
from dbicl.io.reading import Reading, quoted, some_of
from dbicl.io.rows import Matrix, Stream
from dbicl.io.table.features import table_rows
from dbicl.io.table.header import find_header, grid
from dbicl.io.table.layout import find_layout
from dbicl.io.table.lines import Record, head_of
from dbicl.io.table.numbers import Notation
from dbicl.model.errors import InputError


def read_workbook(location: Location, reading: Reading) -> Matrix | Stream:
    records = sheet_records(location, reading.sheet or _only_matrix(location))
    header = find_header(str(location), head_of(records), reading)
    layout = find_layout(str(location), header, reading, "\t", None)
    return table_rows(layout.stream(layout.blocks(chain(header.body, records)), reading))


def _only_matrix(location: Location) -> str:
    def holds_matrix(name: str) -> bool:
        head = [_record(*each) for each in islice(_rows(book[name]), 60)]
        values, _ = grid(head, max([1, *(record.length for record in head)]), Notation())
        return bool(((~np.isnan(values)).sum(axis=1) > 1).sum() > 1)

    with _opened(location) as book:
        names = list(filter(holds_matrix, _shown(book))) or _shown(book)[:1]
    if len(names) > 1:
        raise InputError(
            f"{location} has numbers on the sheets {some_of(names, 9)}. Choose one with --sheet."
        )
    return names[0]


def sheet_names(location: Location) -> list[str]:
    with _opened(location) as book:
        return _shown(book)


def sheet_records(location: Location, name: str) -> Iterator[Record]:
    """The filled rows. A sheet keeps no empty cells at the end of one, so they are added."""
    records = (record for record in _calculated(location, name) if record.length)
    head = head_of(records)
    width = max((record.length for record in head), default=0)
    return (Record(each.line, each.padded(max(width, each.length))) for each in chain(head, records))


def _calculated(location: Location, name: str) -> Iterator[Record]:
    def written() -> Iterator[tuple[int, Any]]:
        with _opened(location, formulas=True) as book:
            yield from _rows(book[name])

    with _opened(location) as book:
        if name not in book.sheetnames:
            raise InputError(
                f"{location} has no sheet {quoted(name)}. It has {some_of(book.sheetnames, 10)}."
            )
        formulas = written()
        for line, row in _rows(book[name]):
            # A formula that no spreadsheet has calculated reads as an empty cell.
            typed = next(cells for number, cells in formulas if number == line) if None in row else ()
            for column, (value, formula) in enumerate(zip(row, typed, strict=False), 1):
                if value is None and formula and '""' not in str(formula):
                    raise InputError(
                        f"{location}, line {line}, column {column}: a formula has no stored value. "
                        "Open the workbook in a spreadsheet and save it."
                    )
            yield _record(line, row)


@contextmanager
def _opened(location: Location, *, formulas: bool = False) -> Iterator[Any]:
    with location.explained(), location.open() as stream:
        import openpyxl

        warnings.filterwarnings("ignore", module="openpyxl")  # Of styles and extensions, even between rows.
        with closing(openpyxl.load_workbook(stream, read_only=True, data_only=not formulas)) as book:
            yield book


def _shown(book: Any) -> list[str]:
    """The sheets that have cells. Hidden ones come only where there is no other."""
    filled = [sheet for sheet in book.worksheets if next(_rows(sheet), None)] or book.worksheets
    return [sheet.title for sheet in filled if sheet.sheet_state == "visible"] or [filled[0].title]


def _rows(sheet: Any) -> Iterator[tuple[int, Any]]:
    sheet.reset_dimensions()  # Some programs state a wrong size, and openpyxl would stop there.
    return enumerate(sheet.iter_rows(values_only=True), 1)


def _record(line: int, row: tuple[Any, ...]) -> Record:
    cells = ["" if value is None else str(value).removesuffix(" 00:00:00") for value in row]
    return Record(line, cells or [""])
