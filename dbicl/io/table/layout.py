"""A table's layout, once judged from its first rows, and the careful reading of records by it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dbicl.io.labels import axis, unused
from dbicl.io.reading import Reading, check_size, notice, quoted
from dbicl.io.rows import Block, Stream, band_height
from dbicl.io.table.columns import Columns, argument
from dbicl.io.table.header import Header, grid
from dbicl.io.table.lines import Record
from dbicl.io.table.names import NOTE, names_identifiers, words
from dbicl.io.table.numbers import Notation, find_notation, not_a_number, numbers_or_text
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

    @property
    def text_columns(self) -> list[int]:
        return [*([] if self.roles.label is None else [self.roles.label]), *self.roles.annotations]

    def stream(self, blocks: Iterable[Block], reading: Reading) -> Stream:
        return Stream(self.place, self.samples, self._numbered(blocks), reading, self._settled)

    def block(self, values: Array, texts: dict[int, Any]) -> Block:
        """Labels and annotations stay in Arrow, as text, until all their cells have been seen."""
        index, columns = pd.RangeIndex(len(values)), dict[str, Any]()
        for column, cells in texts.items():
            name, cells = self.names[column], pc.utf8_trim_whitespace(cells)
            if column == self.roles.label:
                index = pd.Index(pd.arrays.ArrowExtensionArray(cells), name=name or None)
                continue
            cells = pc.if_else(pc.is_in(cells, pa.array(self.blanks)), "", cells) if self.blanks else cells
            columns[unused(name or f"column_{column + 1}", columns)] = pd.arrays.ArrowExtensionArray(cells)
        return Block(values, pd.DataFrame(columns, index))

    def _numbered(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """A row without a label is called by its place."""
        start = 0
        for block in blocks:
            labels = block.features.index
            if self.roles.label is None:
                block.features.index = labels + start
            elif len(empty := np.flatnonzero(labels == "")):
                filled = labels.array.copy()
                filled[empty] = [f"row_{start + row + 1}" for row in empty.tolist()]
                block.features.index = pd.Index(filled, name=labels.name)
            start += len(labels)
            yield block

    def _settled(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Identifiers stay text even where they are all digits."""
        for name, column in zip(rows, self.roles.annotations, strict=True):
            if not names_identifiers(self.names[column]):
                rows[name] = numbers_or_text(pa.array(rows[name]), replace(self.notation, na_values=()))
        return rows

    def blocks(self, records: Iterable[Record]) -> Iterator[Block]:
        """Any fault is reported by its line and column."""
        width, samples = len(self.names), self.roles.samples
        unnamed = np.delete(np.arange(width), [*self.text_columns, *samples]).tolist()
        rows = (self._fitted(each, unnamed) for each in records if not self._is_remark(each))
        while batch := list(islice(rows, band_height(width, _BATCH_CELLS))):
            cells = pa.array(list(chain.from_iterable(record.cells for record in batch)), pa.string())
            starts = np.arange(len(batch)) * width
            values, bad = self.notation.parse(numbers := cells.take((starts[:, None] + samples).ravel()))
            if bad.any():
                row, sample = divmod(int(bad.argmax()), len(samples))
                raise self._not_a_number(batch[row], int(samples[sample]), numbers.filter(bad))
            texts = {column: cells.take(starts + column) for column in self.text_columns}
            yield self.block(values.reshape(len(batch), -1), texts)
            batch.clear()

    def _is_remark(self, record: Record) -> bool:
        """An empty row, a comment, or a sentence on a line of its own."""
        if record.is_skipped(width := len(self.names)):
            return True
        if len(record.cells) >= width or not NOTE.match(record.cells[0]):
            return False
        if is_note := bool(np.isnan(self.notation.parse_any(record.cells)[0]).all()):
            notice(f"{self.place}, line {record.line}: {quoted(record.cells[0])} is left out as a note.")
        return is_note

    def _fitted(self, record: Record, unnamed: list[int]) -> Record:
        where, width = f"{self.place}, line {record.line}", len(self.names)
        if len(record.cells) != width:
            if record.length > width:
                cure = "Name every column, and quote any cell that holds the delimiter."
                raise InputError(f"{where}: {record.length} cells where the table has {width}. {cure}")
            # Annotations at the end of a row are often left off where they are empty.
            if len(record.cells) <= self.roles.samples[-1] and "" not in self.notation.na_values:
                raise InputError(
                    f"{where}: {len(record.cells)} cells where the table has {width}. Is the file cut short? "
                    'Pass --na-value "" if cells left off are missing values, or write # before a note.'
                )
            record = Record(record.line, record.padded(width))
        for column in unnamed:
            if record.cells[column].strip():
                raise InputError(f"{where}: column {column + 1} has a value but no name.")
        return record

    def _not_a_number(self, record: Record, column: int, others: Any) -> InputError:
        cell, name = record.cells[column].strip(), self.names[column]
        where = (
            f"{self.place}, line {record.line}, column {quoted(name) if name else column + 1}: {quoted(cell)}"
        )
        if cell == name:
            return InputError(f"{where} repeats the header. Keep one table in the file.")
        if (
            record.line < 40
            and len({*record.cells}) > 3
            and grid([record], record.length, self.notation)[1].all()
        ):
            return InputError(
                f"{where} is in a row of words. If that is the header, pass --header-line {record.line}."
            )
        if not self.notation.parse_any([cell])[1][0]:
            return InputError(
                f'{where} does not fit the decimal mark "{self.notation.decimal}" of the rows above. Pass '
                "--decimal . or --decimal , to name it; the other mark then separates thousands."
            )
        return not_a_number(where, others.unique().to_pylist(), argument(self.names, column))


def find_layout(place: str, header: Header, reading: Reading, delimiter: str, roles: Roles | None) -> Layout:
    """``roles`` is given where the format fixes them."""
    names, body, width = _told_apart(header), header.body, len(header.names)
    check_size(place, 0, 0 if reading.transpose else width - 1000)
    rows = [record.padded(width) for record in body]
    if roles is None:
        where, numbers = f"{place}, line {header.line or body[0].line}", Notation(na_values=reading.na_values)
        columns = Columns(
            where, names, *grid(body, width, numbers), lambda column: [row[column] for row in rows]
        )
        corner = header.extra[0].start if header.extra else 0
        roles = assign_roles(columns, reading, headless=not header.line, corner=corner)
    samples = roles.samples.tolist()
    cells = [row[column] for row in rows for column in samples]
    if reading.decimal:
        notation: Notation | int = Notation(reading.decimal, True, reading.na_values)
    else:
        notation = find_notation(cells, delimiter, reading.na_values)
    if isinstance(notation, int):
        row, sample = divmod(notation, len(samples))
        raise InputError(
            f"{place}, line {body[row].line}, column {quoted(names[samples[sample]])}: "
            f"{quoted(cells[notation])} may be a fraction or a thousand. "
            "Pass --decimal . or --decimal , to name the decimal mark."
        )
    spelled = header.names if len({header.names[column] for column in samples}) == len(samples) else names
    labelled = axis(
        [spelled[each] or f"column_{each + 1}" for each in samples] if header.line else len(samples)
    )
    for record in header.extra:
        facts = record.stripped(width)
        name = facts[roles.label or 0] or facts[max(0, samples[0] - 1)].strip("-") or f"line_{record.line}"
        cells = pa.array([facts[column] for column in samples])
        labelled[unused(name, labelled.columns)] = numbers_or_text(cells, notation)
    if not reading.transpose and (ids := [name for name in labelled if words(name) & _FEATURE_IDS]):
        notice(f"{place}: each column has a {quoted(ids[0])}. If the samples are the rows, pass --transpose.")
    return Layout(place, names, roles, notation, labelled)


def _told_apart(header: Header) -> list[str]:
    """A repeated name is joined to its cells in the rows beside the header, as "rep1" under "mock" is."""
    counts, names = Counter(header.names), header.names
    for record in header.extra if max(counts.values()) > 1 else ():
        step, cells = 1 if record.line < header.line else -1, record.stripped(len(names))
        joined = [
            " ".join([cell, name][::step]).strip() if name and counts[own] > 1 else name
            for own, name, cell in zip(header.names, names, cells, strict=True)
        ]
        names = joined if len(set(joined)) > len(set(names)) else names
    return names
