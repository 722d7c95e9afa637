"""Finds a table's header among the titles, comments and rows of annotations around it."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dbicl.io.reading import Reading, notice
from dbicl.io.table.columns import has_leading_zero
from dbicl.io.table.likeness import share_fractional
from dbicl.io.table.lines import Record, filled_length, is_blank, is_comment
from dbicl.io.table.names import names_identifiers
from dbicl.io.table.numbers import Notation
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError

_SEARCHED_ROWS = 40


class Header(NamedTuple):
    line: int
    """0 where there is none."""
    names: list[str]
    extra: list[Record]
    """Rows that annotate the samples."""
    body: list[Record]


def is_skipped(cells: Sequence[str], width: int) -> bool:
    """An empty row or a comment. A full row whose label begins with "#" is data."""
    return is_blank(cells) or (is_comment(cells) and (len(cells) < width or is_blank(cells[1:])))


def usual_length(records: Sequence[Record]) -> int:
    """The commonest number of cells; of equally common ones, the latest."""
    return Counter(len(record.cells) for record in reversed(records)).most_common(1)[0][0]


def full_rows(records: Sequence[Record]) -> list[Record]:
    """Those that span the table, as titles and notes do not. A header may be one cell short."""
    plain = [record for record in records if not is_comment(record.cells)] or records
    lengths = sorted(filled_length(record.cells) for record in plain)
    width = lengths[len(lengths) * 3 // 4] if len(lengths) > 4 else lengths[-1]
    return [record for record in records if filled_length(record.cells) >= max(min(2, width), width - 1)]


def column_names(place: str, header: Record, body: Sequence[Record]) -> list[str]:
    """The header's cells, with an empty one in front where R left out the cell above the row names."""
    names = [cell.strip() for cell in header.cells[: filled_length(header.cells)]]
    longer = [filled_length(record.cells) == len(names) + 1 for record in body]
    if not any(longer) or usual_length(body) <= len(names):
        return names
    if len(header.cells) >= usual_length(body) and 2 * sum(longer) <= len(longer):
        return names
    # Where the first name fits the row labels, and the next column holds numbers, the last name is lost.
    second = next((each.cells[1] for each in body if len(each.cells) > 1), "")
    fits_labels = names_identifiers(names[0]) and not Notation().parse_any([second])[1][0]
    if not names[0] or (fits_labels and not names[0].lower().startswith(("entrez", "sample"))):
        raise InputError(
            f"{place}, line {header.line}: column {len(names) + 1} has values but no name. Name it."
        )
    return ["", *names]


def find_header(place: str, head: Sequence[Record], reading: Reading) -> Header:
    records = [record for record in head if not is_blank(record.cells)]
    if not records:
        raise InputError(f"{place} is empty: it holds no table.")
    if reading.header_line == 0:
        return _headless([record for record in records if not is_comment(record.cells)] or records)
    notation = Notation(na_values=reading.na_values)
    if reading.header_line is None:
        header, extra = _choose(place, records, notation)
    else:
        header, extra = next((each for each in records if each.line == reading.header_line), None), []
        if header is None:
            raise InputError(
                f"{place}: --header-line {reading.header_line} is not among the first filled lines."
            )
    if header is None:
        body = [record for record in records if not is_comment(record.cells)]
        start = full_rows(body)[0].line
        notice(f"{place} has no header: line {start} is read as data, and the columns are numbered.")
        return _headless([record for record in body if record.line >= start])
    width = filled_length(header.cells)
    below = [each for each in records if each.line > header.line and not is_skipped(each.cells, width)]
    extra = _with_merged_cells(header, extra, records)
    extra += [each for each in below[:1] if each.cells[0].strip() == "EWEIGHT"]
    body = [record for record in below if record not in extra]
    if not body:
        raise InputError(f"{place} has a header, at line {header.line}, but no rows below it.")
    if extra:
        lines = ", ".join(str(each.line) for each in extra)
        notice(f"{place}: line {lines} is read as an annotation of the columns, not as values.")
    return Header(header.line, column_names(place, header, body), extra, body)


def _with_merged_cells(header: Record, extra: list[Record], records: list[Record]) -> list[Record]:
    """Above the header, a cell that spans columns, such as a group's name, is written only in the first."""
    by_line, line = {record.line: record for record in extra}, header.line - 1
    for record in reversed([each for each in records if each.line < header.line]):
        cells = [cell.strip() for cell in padded(record.cells, filled_length(header.cells))]
        if record.line != line or (cells[0] and line not in by_line):
            break
        if not cells[0] and sum(map(bool, cells)) > 1:
            by_line[line] = Record(
                line,
                [
                    cells[each]
                    for each in np.maximum.accumulate(np.arange(len(cells)) * (np.array(cells) != ""))
                ],
            )
        line -= 1
    return sorted(by_line.values())


def _headless(body: list[Record]) -> Header:
    return Header(0, [""] * max(filled_length(record.cells) for record in body), [], body)


def _choose(place: str, records: list[Record], notation: Notation) -> tuple[Record | None, list[Record]]:
    full = full_rows(records)
    plain = [record for record in full if not is_comment(record.cells)][:_SEARCHED_ROWS]
    if len(plain) < 2 and len(full) < 2:
        return (full or records)[0], []
    if not plain:
        return full[0], []
    width = usual_length(plain)
    # R leaves out the header's first cell.
    first = Record(plain[0].line, [""] * (len(plain[0].cells) == width - 1) + plain[0].cells)
    values, is_word = grid([first, *plain[1:]], width, notation)
    # The later rows are data, and show which columns hold numbers.
    later = slice(len(plain) // 2, None)
    numeric = (~np.isnan(values[later])).sum(axis=0) > is_word[later].sum(axis=0)
    if not numeric.any():
        numeric = ~np.isnan(values[-1])
    numeric[0] &= numeric.sum() == 1
    n_words, n_numbers = is_word[:, numeric].sum(axis=1), (~np.isnan(values[:, numeric])).sum(axis=1)
    if not n_numbers.any():
        return plain[0], []
    first_data = int(np.argmax((n_numbers > 0) & (n_numbers >= n_words)))
    wordy = [plain[row] for row in range(first_data) if n_words[row]]
    start = plain[first_data]
    is_header = _is_numeric_header(start, values[first_data:, numeric], is_word[first_data:], numeric)
    is_named = any(_names_rows(each) or len(set(each.cells[1:]) - {""}) >= numeric.sum() for each in wordy)
    if wordy and (is_named or not (is_header and _names_rows(start))):
        header, others = _among(place, wordy, plain[first_data:])
        # A row with any number in it is data, and so is all that follows it.
        below = [row for row in range(first_data + 1) if plain[row].line > header.line]
        data = next(plain[row].line for row in below if n_numbers[row] or not n_words[row])
        # A row of annotations may end before the last columns, which are no samples.
        others += [
            each
            for each in records
            if header.line < each.line < data
            and each not in full
            and 2 * filled_length(each.cells) > width
            and grid([each], width, notation)[1][0, numeric].all()
        ]
        return header, [record for record in others if record.line < data]
    above = [record for record in records if record.line < start.line]
    commented = [record for record in full if record.line < start.line and is_comment(record.cells)]
    if commented and not (is_header and _names_rows(start)) and commented[-1] is above[-1]:
        return commented[-1], []
    if is_header:
        return start, []
    loose = [record for record in above if filled_length(record.cells) > 1 and not is_comment(record.cells)]
    if loose:
        raise InputError(
            f"{place}, line {loose[-1].line}: {filled_length(loose[-1].cells)} cells cannot be the header "
            f"of rows with {filled_length(start.cells)}. "
            "Name every column, or pass --delimiter or --header-line."
        )
    if is_header is None:
        raise InputError(
            f"{place}, line {start.line}: these numbers may be sample names or values. "
            f"Pass --header-line {start.line} if they are names, or --header-line 0 if there is no header."
        )
    return None, []


def grid(records: Sequence[Record], width: int, notation: Notation) -> tuple[Array, Array]:
    """The records' numbers, and which of their cells are words."""
    cells = [cell for record in records for cell in padded(record.cells, width)]
    values, is_word = notation.parse_any(cells)
    return values.reshape(-1, width), is_word.reshape(-1, width)


def padded(cells: list[str], width: int) -> list[str]:
    return cells if len(cells) == width else cells[:width] + [""] * (width - len(cells))


def _names_rows(record: Record) -> bool:
    return bool(record.cells[0].strip()) and names_identifiers(record.cells[0].strip())


def _is_numeric_header(record: Record, values: Array, is_word: Array, numeric: Array) -> bool | None:
    """Whether a first row of numbers, such as time points, names the columns. None where nothing tells."""
    cells = [cell for cell, wanted in zip(record.cells, numeric, strict=False) if wanted]
    if (
        names_identifiers(record.cells[0].strip())
        or is_word[0, numeric].any()
        or any(map(has_leading_zero, cells))
    ):
        return True
    if len(record.cells) == len(numeric) - 1 or (
        is_word[0, 0] and len(is_word) > 1 and not is_word[1:, 0].any()
    ):
        return True
    own, rest = values[0], values[1:]
    rises = (
        len(own) > 3 and (np.diff(own) > 0).all() and (np.diff(rest) > 0).all(axis=1).sum() <= len(rest) / 10
    )
    is_whole = not share_fractional(own) and not np.isnan(own).any()
    if is_whole and own.any() and (rises or share_fractional(rest) > 0.7):
        return True
    steps = np.diff(own)
    is_series = len(own) > 2 and steps[0] > 0 and np.allclose(steps, steps[0])
    if rises or is_series or (is_whole and own.min() >= 0 and len(np.unique(own)) == len(own)):
        return None
    return False


def _among(place: str, wordy: list[Record], data: list[Record]) -> tuple[Record, list[Record]]:
    """Of several rows of words, the header is the one that fits the table and tells the columns apart."""
    width = max(filled_length(record.cells) for record in data)

    def merit(record: Record) -> tuple[int, bool]:
        cells = {cell.strip() for cell in record.cells[1:]} - {""}
        return len(cells) + (len(record.cells) == width - 1 and len(wordy) == 1), filled_length(
            record.cells
        ) >= width

    best = max(map(merit, wordy))
    chosen = [record for record in wordy if merit(record) == best]
    if len(chosen) > 1:
        chosen = [record for record in chosen if names_identifiers(record.cells[0].strip())] or chosen
    if len(chosen) > 1:
        first, second = chosen[0].line, chosen[1].line
        raise InputError(
            f"{place}: line {first} and line {second} could each be the header. Pass --header-line."
        )
    header = chosen[0]
    fits = filled_length(header.cells) - 1
    others = [
        each
        for each in wordy
        if each.line > header.line or (each.line < header.line and filled_length(each.cells) > fits)
    ]
    return header, others
