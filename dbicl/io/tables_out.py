"""Tables for other tools: TSV, CSV and Parquet."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain
from typing import IO, Any

import numpy as np
import pandas as pd

from dbicl.io.labels import NUMBER_KINDS
from dbicl.io.location import Location
from dbicl.io.output_file import new_file
from dbicl.model.errors import InputError

TABLE_FORMATS = ("tsv", "csv", "parquet")
_FORMULA = re.compile(r"[\t\r\n]|\s*[=@\uff1d\uff20\uff0b\uff0d]|\s*[-+](?!(\d+\.?\d*)?$)")
_UNPLAIN = (*' \t\n\r\v\f\x1c\x1d\x1e\x1f"=@+', "\0-")


def inert(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def rewritten(cells: list[Any], rewrite: Callable[[Any], Any]) -> list[Any]:
    """Most labels are plain words that no format changes, and one search of them all shows it."""
    with suppress(TypeError):
        joined = "\0".join(["", *cells])
        if joined.isascii() and not any(mark in joined for mark in _UNPLAIN):
            return cells
    return list(map(rewrite, cells))


def format_of(path: str | os.PathLike[str]) -> str:
    suffix = os.path.splitext(Location.of(path).name)[1][1:].lower()
    return {"txt": "tsv", "tab": "tsv", "pq": "parquet"}.get(suffix, suffix)


def dump_table(frame: pd.DataFrame, stream: IO[bytes], kind: str) -> None:
    """A named index is written as the first column; one without a name is not written."""
    is_named = any(name is not None for name in frame.index.names)
    dump_tables([frame.reset_index(allow_duplicates=True) if is_named else frame], stream, kind)


def dump_tables(parts: Iterable[pd.DataFrame], stream: IO[bytes], kind: str) -> None:
    """One table from its parts, of which there is one at least."""
    if kind != "parquet":
        for number, part in enumerate(parts):
            separator = "," if kind == "csv" else "\t"
            _inert_cells(part).to_csv(
                stream, mode="wb", sep=separator, index=False, header=not number, lineterminator="\n"
            )
        return
    from pyarrow import Table, parquet

    tables = (Table.from_pandas(part, preserve_index=False) for part in parts)
    with parquet.ParquetWriter(stream, (first := next(tables)).schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _inert_cells(frame: pd.DataFrame) -> pd.DataFrame:
    safe = frame.set_axis([inert(name) for name in frame.columns], axis=1)
    for column, dtype in enumerate(frame.dtypes):
        if dtype.kind not in NUMBER_KINDS:
            safe.isetitem(column, np.fromiter(rewritten(frame.iloc[:, column].tolist(), _one_cell), object))
    return safe


def _one_cell(cell: Any) -> Any:
    # The csv module does not quote a lone carriage return, which would start a new row.
    return inert(cell.replace("\r", " ")) if isinstance(cell, str) else cell


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """The name's ending chooses the format."""
    kind = format_of(path)
    if kind not in TABLE_FORMATS:
        raise InputError(f"{Location.of(path)}: a table's name must end in .tsv, .csv or .parquet.")
    with new_file(path, overwrite) as stream:
        dump_table(frame, stream, kind)
