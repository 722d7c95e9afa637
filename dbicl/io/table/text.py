"""Delimited text, streamed: Arrow parses each block, and a block that it rejects is read cell by cell."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dbicl.io.location import Location
from dbicl.io.reading import Reading
from dbicl.io.rows import Block, Matrix, Stream
from dbicl.io.table.dialects import Table, find_table
from dbicl.io.table.features import table_rows
from dbicl.io.table.layout import Layout, find_layout
from dbicl.io.table.lines import Lines
from dbicl.model.errors import InputError

BLOCK_CHARACTERS = 2**23
MOST_ARROW_COLUMNS = 4000
"""Arrow's cost for each column outweighs its speed in wider tables."""


def read_text(location: Location, reading: Reading) -> Matrix | Stream:
    table = find_table(location, reading)
    layout = find_layout(str(location), table.header, reading, table.delimiter, table.roles)
    lines = Lines(location, reading, table.header.body[0].line, table.end)
    return table_rows(layout.stream(_blocks(lines, replace(layout, blanks=table.blanks), table), reading))


def _blocks(lines: Lines, layout: Layout, table: Table) -> Iterator[Block]:
    n_rows, delimiter, before = 0, table.delimiter, lines.number
    # Narrow tables take more memory for their text, so their blocks are smaller.
    while text := lines.read(min(BLOCK_CHARACTERS, max(2**22, 2**15 * len(layout.names)))):
        plain = _read_quickly(text, lines.number - before, layout, delimiter)
        for block in [plain] if plain else layout.blocks(lines.records(delimiter, text)):
            n_rows += len(block.values)
            yield block._replace(done=lines.done)
        before = lines.number
    if table.n_rows not in (None, n_rows):
        raise InputError(
            f"{layout.place} has {n_rows:,} rows but declares {table.n_rows:,}. Is it cut short?"
        )


def _read_quickly(text: str, n_lines: int, layout: Layout, delimiter: str) -> Block | None:
    """None unless every line is a plain row of the table."""
    if text.endswith("\n\n"):
        text = text.rstrip("\n") + "\n"
        n_lines = text.count("\n")
    raw, width = text.encode(), len(layout.names)
    # A quote left open in the last line belongs to a cell that goes on in the next block.
    if width > MOST_ARROW_COLUMNS or raw.count(b'"', raw.rfind(b"\n", 0, -1) + 1) % 2:
        return None
    first_line = text[: text.index("\n")]
    names = list(map(str, range(max(width, 0 if '"' in first_line else first_line.count(delimiter) + 1))))
    samples = [names[column] for column in layout.roles.samples.tolist()]
    types = dict.fromkeys(names, pa.null()) | dict.fromkeys(samples, pa.float64())
    types |= {names[column]: pa.string() for column in layout.text_columns}
    notation = {"null_values": layout.notation.missing, "decimal_point": layout.notation.decimal}
    try:
        parsed = pyarrow.csv.read_csv(
            pa.BufferReader(raw),
            pyarrow.csv.ReadOptions(column_names=names, block_size=max(2**20, len(raw) // 4 + 2**12)),
            pyarrow.csv.ParseOptions(delimiter=delimiter),
            pyarrow.csv.ConvertOptions(check_utf8=False, column_types=types, **notation),
        )
    except pa.ArrowInvalid:
        return None
    if parsed.num_rows != n_lines:
        return None
    parts = (each.to_tensor(null_to_nan=True, row_major=True) for each in parsed.select(samples).to_batches())
    values = np.concatenate(list(map(np.asarray, parts)))
    texts = {column: parsed.column(column).combine_chunks() for column in layout.text_columns}
    # A row without values may be a row of separators or a comment; a quote after a space is still a quote.
    for row in np.flatnonzero(np.isnan(values).all(axis=1)).tolist():
        if 0 not in texts or texts[0][row].as_py().strip()[:1] in ("", "#", "!"):
            return None
    if any(pc.any(pc.starts_with(cells, ' "')).as_py() for cells in texts.values()):
        return None
    return layout.block(values, texts)
