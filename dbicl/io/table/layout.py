"""A table's layout, once judged from its first rows, and the careful reading of records by it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dbicl.io.labels import TEXT, UNSETTLED, axis, settled, unused
from dbicl.io.reading import Reading, check_size, notice, quoted
from dbicl.io.table.columns import Columns, argument
from dbicl.io.table.header import Header, grid, is_skipped, padded
from dbicl.io.table.lines import Record, filled_length
from dbicl.io.table.names import names_identifiers, words
from dbicl.io.table.numbers import Notation, find_notation, not_a_number
from dbicl.io.table.roles import Roles, assign_roles
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError

_BATCH_CELLS = 2**19
_FEATURE_IDS = {"uniprot", "entrez", "ensembl", "symbol"}


@dataclass(frozen=True)
class Layout:
    place: str
    names: Sequence[str]
    roles: Roles
    notation: Notation
    samples: pd.DataFrame
    blanks: Sequence[str] = ()
    """What the format writes for a missing annotation."""

    def features(self, texts: dict[int, Any], n_rows: int, first_row: int) -> pd.DataFrame:
        """The axis of a block of rows, from its label and annotation columns as Arrow text."""
        trimmed = {column: pc.utf8_trim_whitespace(cells) for column, cells in texts.items()}
        index = pd.RangeIndex(first_row, first_row + n_rows)
        if self.roles.label is not None:
            labels = pd.array(trimmed[self.roles.label], UNSETTLED)
            if len(empty := np.flatnonzero(labels == "")):
                labels[empty] = [f"row_{first_row + row + 1}" for row in empty.tolist()]
            index = pd.Index(labels, name=self.names[self.roles.label] or None)
        columns: dict[str, Any] = {}
        for column in self.roles.annotations:
            name, cells = self.names[column], trimmed[column]
            if self.blanks:
                cells = pc.if_else(pc.is_in(cells, pa.array(self.blanks)), "", cells)
            # Identifiers stay text even where they are all digits.
            values = pd.array(cells, TEXT if names_identifiers(name) else UNSETTLED)
            columns[unused(name or f"column_{column + 1}", columns)] = values
        return pd.DataFrame(columns, index=index) if columns else pd.DataFrame(index=index)

    @property
    def text_columns(self) -> list[int]:
        return [*([] if self.roles.label is None else [self.roles.label]), *self.roles.annotations]

    @cached_property
    def unused_columns(self) -> list[int]:
        """Those without a name, and empty so far."""
        return np.delete(np.arange(len(self.names)), [*self.text_columns, *self.roles.samples]).tolist()

    def read(self, records: Iterable[Record], first_row: int) -> Iterator[tuple[Array, pd.DataFrame]]:
        """Any fault is reported by its line and column."""
        width = len(self.names)
        batch: list[Record] = []
        for record in records:
            if is_skipped(record.cells, width):
                continue
            batch.append(record if len(record.cells) == width else self._fitted(record))
            if len(batch) * width >= _BATCH_CELLS:
                yield self._parse(batch, first_row)
                first_row, batch = first_row + len(batch), []
        if batch:
            yield self._parse(batch, first_row)

    def _fitted(self, record: Record) -> Record:
        width, count = len(self.names), len(record.cells)
        # Annotations at the end of a row are often left off where they are empty.
        if count > self.roles.samples[-1] and filled_length(record.cells) <= width:
            return Record(record.line, padded(record.cells, width))
        cure = "Quote any cell that holds the delimiter."
        if count < width:
            cure = "Is the file cut short? Write NA for a missing value, and # before a note."
        count = count if count < width else filled_length(record.cells)
        raise InputError(
            f"{self.place}, line {record.line}: {count} cells where the table has {width}. {cure}"
        )

    def _parse(self, batch: list[Record], first_row: int) -> tuple[Array, pd.DataFrame]:
        cells = pa.array(list(chain.from_iterable(record.cells for record in batch)), pa.string())
        starts = np.arange(len(batch)) * len(self.names)
        numbers = cells.take((starts[:, None] + self.roles.samples).ravel())
        values, bad = self.notation.parse(numbers)
        if bad.any():
            row, sample = divmod(int(bad.argmax()), len(self.roles.samples))
            raise self._not_a_number(batch[row], int(self.roles.samples[sample]), numbers.filter(bad))
        for column in self.unused_columns:
            if filled := next((record for record in batch if record.cells[column].strip()), None):
                raise InputError(
                    f"{self.place}, line {filled.line}: column {column + 1} has a value but no name."
                )
        texts = {column: cells.take(starts + column) for column in self.text_columns}
        return values.reshape(len(batch), -1), self.features(texts, len(batch), first_row)

    def _not_a_number(self, record: Record, column: int, others: Any) -> InputError:
        cell, name = record.cells[column].strip(), self.names[column]
        where = (
            f"{self.place}, line {record.line}, column {quoted(name) if name else column + 1}: {quoted(cell)}"
        )
        if cell == name:
            return InputError(f"{where} repeats the header. Keep one table in the file.")
        if not self.notation.parse_any([cell])[1][0]:
            return InputError(
                f'{where} does not fit the decimal mark "{self.notation.decimal}" of the rows above. Pass '
                "--decimal . or --decimal , to name it; the other mark then separates thousands."
            )
        return not_a_number(where, others.unique().to_pylist(), argument(self.names, column))


def find_layout(
    place: str, header: Header, reading: Reading, delimiter: str, roles: Roles | None = None
) -> Layout:
    """``roles`` is given where the format fixes them."""
    names, body, width = _told_apart(header), header.body, len(header.names)
    check_size(place, 0, 0 if reading.transpose else width - 1000)
    where = f"{place}, line {header.line or body[0].line}"
    if roles is None:
        values, is_word = grid(body, width, Notation(na_values=reading.na_values))
        columns = Columns(
            where, names, values, is_word, lambda column: [padded(each.cells, width)[column] for each in body]
        )
        roles = assign_roles(columns, reading, headless=not header.line)
    samples = roles.samples.tolist()
    if reading.decimal:
        notation = Notation(reading.decimal, True, reading.na_values)
    else:
        rows = [padded(record.cells, width) for record in body]
        cells = [row[column] for row in rows for column in samples]
        found = find_notation(cells, delimiter, reading.na_values)
        if isinstance(found, int):
            row, sample = divmod(found, len(samples))
            raise InputError(
                f"{place}, line {body[row].line}, column {quoted(names[samples[sample]])}: "
                f"{quoted(cells[found])} may be a fraction or a thousand. "
                "Pass --decimal . or --decimal , to name the decimal mark."
            )
        notation = found
    spelled = header.names if len({header.names[column] for column in samples}) == len(samples) else names
    labels = (
        [spelled[column] or f"column_{column + 1}" for column in samples] if header.line else len(samples)
    )
    extra: dict[str, list[str]] = {}
    for record in header.extra:
        cells = padded(record.cells, width)
        name = cells[roles.label or 0].strip() or f"line_{record.line}"
        extra[unused(name, extra)] = [cells[column].strip() for column in samples]
    if not reading.transpose and (ids := [name for name in extra if words(name) & _FEATURE_IDS]):
        notice(f"{place}: each column has a {quoted(ids[0])}. If the samples are the rows, pass --transpose.")
    return Layout(place, names, roles, notation, annotated_axis(labels, extra))


def _told_apart(header: Header) -> list[str]:
    """A repeated name is joined to its cells in the rows beside the header, as "rep1" under "mock" is."""
    counts = Counter(header.names)
    if not header.extra or len(counts) == len(header.names):
        return header.names
    records = sorted([Record(header.line, header.names), *header.extra])
    columns = zip(*(padded(cells, len(header.names)) for _, cells in records), strict=True)
    return [
        " ".join(filter(None, map(str.strip, cells))) if name and counts[name] > 1 else name
        for name, cells in zip(header.names, columns, strict=True)
    ]


def annotated_axis(labels: Sequence[str] | int, texts: dict[str, Any]) -> pd.DataFrame:
    """An axis whose annotations are text, or numbers where every cell is one."""
    columns = {name: pd.array(cells, UNSETTLED) for name, cells in texts.items()}
    return settled(pd.DataFrame(columns, index=axis(labels).index)) if columns else axis(labels)
