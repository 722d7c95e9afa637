"""Delimited text, streamed: Arrow parses each block, and a block that it rejects is read cell by cell."""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dbicl.io.location import Location
from dbicl.io.reading import Reading
from dbicl.io.rows import Block, Stream
from dbicl.io.table.dialects import GCT_VERSION, GEO_START, Table, gct_table, geo_table, open_mwtab
from dbicl.io.table.features import feature_stream
from dbicl.io.table.header import find_header
from dbicl.io.table.layout import Layout, find_layout
from dbicl.io.table.lines import Lines, Record, find_delimiter
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError

BLOCK_CHARACTERS = 2**23
MOST_ARROW_COLUMNS = 4000
"""Arrow's cost for each column outweighs its speed in wider tables."""
_THREADS = min(3, os.cpu_count() or 1)
Parsed = tuple[Array, dict[int, Any]]


def read_text(location: Location, reading: Reading) -> Stream:
    lines = Lines(location, reading)
    first = next((line for line in lines.peek(1, 1) if line.strip(" \t,;\n")), "")
    if GCT_VERSION.fullmatch(first) or GEO_START.match(first):
        reading.refuse(location, "header_line", "id_column", "columns", "first_sample", "annotations")
        table = (geo_table if GEO_START.match(first) else gct_table)(lines, reading)
    else:
        if first.startswith("#METABOLOMICS WORKBENCH"):
            open_mwtab(lines)
        delimiter = reading.delimiter or find_delimiter(lines)
        header = find_header(str(location), lines.head(delimiter), reading)
        table = Table(find_layout(str(location), header, reading, delimiter), delimiter)
        lines.skip_to(header.body[0].line)
    return feature_stream(str(location), table.layout.samples, _blocks(lines, table))


def _blocks(lines: Lines, table: Table) -> Iterator[Block]:
    layout, n_rows, is_closed = table.layout, 0, table.last_line is None
    size = min(BLOCK_CHARACTERS, max(2**21, 2**13 * len(layout.names)))
    # Blocks are parsed on other threads while the next are read, but only after Arrow has taken one.
    pending: deque[tuple[str, Future[Parsed | None]]] = deque()
    depth = 1
    with ThreadPoolExecutor(_THREADS) as pool:
        while True:
            before = lines.number
            if len(pending) < depth and (text := lines.read_many(size)):
                pending.append((text, pool.submit(_read_quickly, text, lines.number - before, table)))
                is_closed = is_closed or f"{table.last_line}" in text
                continue
            if not pending:
                break
            text, parsing = pending.popleft()
            if parsed := parsing.result():
                values, texts = parsed
                batches = iter([(values, layout.features(texts, len(values), n_rows))])
            else:
                while pending:
                    lines.put_back_many(pending.pop()[0])
                batches = layout.read(_again(lines, text, table.delimiter), n_rows)
            depth = _THREADS + 1 if parsed else 1
            for values, features in batches:
                n_rows += len(values)
                yield Block(values, features, lines.done)
    if table.n_rows not in (None, n_rows):
        raise InputError(
            f"{layout.place} has {n_rows:,} rows but declares {table.n_rows:,}. Is it cut short?"
        )
    if not is_closed:
        raise InputError(f"{layout.place} ends before its line {table.last_line}. Download it again.")


def _again(lines: Lines, text: str, delimiter: str) -> Iterator[Record]:
    """The records that begin in the text. A quoted cell may carry the last of them beyond it."""
    last = lines.number
    lines.put_back_many(text)
    records = lines.records(delimiter)
    while lines.number < last:
        yield next(records)


def _read_quickly(text: str, n_lines: int, table: Table) -> Parsed | None:
    """The values and the columns of text. None unless every line is a plain row of the table."""
    layout: Layout = table.layout
    width, delimiter = len(layout.names), table.delimiter
    if width > MOST_ARROW_COLUMNS:
        return None
    trimmed = text.rstrip("\n") if text.endswith("\n\n") else text
    n_lines -= max(0, len(text) - len(trimmed) - 1)
    first_line = text[: text.index("\n")]
    if text[text.rfind("\n", 0, len(trimmed) - 1) + 1 :].count('"') % 2:
        return None
    n_trailing = 0 if '"' in first_line else max(0, first_line.count(delimiter) + 1 - width)
    names = [str(column) for column in range(width + n_trailing)]
    samples = [names[column] for column in layout.roles.samples.tolist()]
    types = dict.fromkeys(names, pa.null()) | dict.fromkeys(samples, pa.float64())
    types |= {names[column]: pa.string() for column in layout.text_columns}
    raw = trimmed.encode()
    try:
        parsed = pyarrow.csv.read_csv(
            pa.BufferReader(raw),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(raw) + 1),
            pyarrow.csv.ParseOptions(delimiter=delimiter),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=types,
                null_values=layout.notation.missing,
                decimal_point=layout.notation.decimal,
            ),
        )
    except pa.ArrowInvalid:
        return None
    if parsed.num_rows != n_lines:
        return None
    batch = parsed.combine_chunks().to_batches()[0]
    values = np.asarray(batch.select(samples).to_tensor(null_to_nan=True, row_major=True))
    texts = {column: batch.column(column) for column in layout.text_columns}
    # A row without values may be a row of separators or a comment; a quote after a space is still a quote.
    if any(_is_no_row(texts, row) for row in np.flatnonzero(np.isnan(values).all(axis=1)).tolist()):
        return None
    if any(pc.any(pc.starts_with(cells, ' "')).as_py() for cells in texts.values()):
        return None
    return values, texts


def _is_no_row(texts: dict[int, pa.Array], row: int) -> bool:
    return 0 not in texts or texts[0][row].as_py().strip()[:1] in ("", "#", "!")
