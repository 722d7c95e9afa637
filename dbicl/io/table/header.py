"""Finds a table's header among the titles, comments and rows of annotations around it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, compress
from typing import NamedTuple

import numpy as np

from dbicl.io.reading import Reading, notice
from dbicl.io.table.likeness import share_fractional
from dbicl.io.table.lines import Record
from dbicl.io.table.names import SAMPLE_FACTS, SUMMARIES, UNNAMED, names_identifiers, names_sample_fact
from dbicl.io.table.numbers import Notation, has_leading_zero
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

    @staticmethod
    def above(place: str, header: Record, records: Sequence[Record], extra: list[Record]) -> "Header":
        """The names get an empty one in front where R left out the cell above the row names."""
        below = (each for each in records if each.line > header.line and each not in extra)
        if not (body := [each for each in below if not each.is_skipped(header.length)]):
            raise InputError(f"{place} has a header, at line {header.line}, but no rows below it.")
        names, usual = header.stripped(), _usual_length(body)
        n_longer = sum(each.length == len(names) + 1 for each in body)
        if n_longer and usual > len(names) and (len(header.cells) < usual or 2 * n_longer > len(body)):
            # Where the first name fits the row labels, and the next column holds numbers, the last is lost.
            fits_labels = names_identifiers(names[0]) and not grid(body[:1], 2, Notation())[1][0, 1]
            if not names[0] or (fits_labels and not names[0].lower().startswith(("entrez", "sample"))):
                cause = f"column {len(names) + 1} has values but no name"
                raise InputError(f"{place}, line {header.line}: {cause}. Name it.")
            names = ["", *names]
        return Header(header.line, names, extra, body)

    @staticmethod
    def absent(body: list[Record]) -> "Header":
        return Header(0, [""] * max(record.length for record in body), [], body)


def _usual_length(records: Sequence[Record]) -> int:
    """The commonest number of cells; of equally common ones, the latest."""
    return Counter(len(record.cells) for record in reversed(records)).most_common(1)[0][0]


def full_rows(records: Sequence[Record]) -> list[Record]:
    """Those that span the table, as titles and notes do not. A header may be one cell short."""
    lengths = sorted(record.length for record in _uncommented(records))
    width = lengths[len(lengths) * 3 // 4] if len(lengths) > 4 else lengths[-1]
    return [record for record in records if record.length >= max(min(2, width), width - 1)]


def _uncommented(records: Sequence[Record]) -> list[Record]:
    return [record for record in records if not record.is_comment] or list(records)


def grid(records: Sequence[Record], width: int, notation: Notation) -> tuple[Array, Array]:
    """The records' numbers, and which of their cells are words."""
    values, is_word = notation.parse_any([cell for record in records for cell in record.padded(width)])
    return values.reshape(-1, width), is_word.reshape(-1, width)


def find_header(place: str, records: list[Record], reading: Reading) -> Header:
    if not records:
        raise InputError(f"{place} is empty: it holds no table.")
    if reading.header_line == 0:
        return Header.absent(_uncommented(records))
    if reading.header_line is None:
        header, extra = _choose(place, records, Notation(na_values=reading.na_values))
    elif header := next((each for each in records if each.line == reading.header_line), None):
        extra = _rows_above(header, records, []) + [each for each in records if each.cells[0] == "EWEIGHT"]
    else:
        raise InputError(f"{place}: --header-line {reading.header_line} is not among the first filled lines.")
    if header is None:
        start = full_rows(body := _uncommented(records))[0].line
        notice(f"{place} has no header: line {start} is read as data, and the columns are numbered.")
        return Header.absent([record for record in body if record.line >= start])
    if extra:
        lines = ", ".join(str(each.line) for each in extra)
        notice(f"{place}: line {lines} is read as an annotation of the columns, not as values.")
    return Header.above(place, header, records, extra)


def _choose(place: str, records: list[Record], notation: Notation) -> tuple[Record | None, list[Record]]:
    """The header is the best of the rows of words above the first numbers, or else may be those numbers."""
    full = full_rows(records)
    plain = [record for record in full if not record.is_comment or record.cells[0] == "#"][:_SEARCHED_ROWS]
    if len(full) < 2 or not plain:
        return (full or records)[0], []
    width = _usual_length(plain)
    # R leaves out the header's first cell.
    first = Record(plain[0].line, [""] * (len(plain[0].cells) == width - 1) + plain[0].cells)
    values, is_word = grid([first, *plain[1:]], width, notation)
    # The later rows are data, and show which columns hold numbers.
    is_number, later = ~np.isnan(values), slice(len(plain) // 2, None)
    numeric = is_number[later].sum(axis=0) > is_word[later].sum(axis=0)
    numeric = numeric if numeric.any() else is_number[-1].copy()
    numeric[0] &= numeric.sum() == 1
    n_words, n_numbers = is_word[:, numeric].sum(axis=1), is_number[:, numeric].sum(axis=1)
    if not n_numbers.any():
        return plain[0], []
    # Facts about the samples, be they numbers, stand above the header where the table's corner is empty.
    below_corner = next((row for row, each in enumerate(plain) if not _has_empty_corner(each)), 0)
    if n_words[below_corner] > n_numbers[below_corner]:
        n_words[:below_corner], n_numbers[:below_corner] = 1, 0
    first_data = int(np.argmax((n_numbers > 0) & (n_numbers >= n_words)))
    start, wordy = plain[first_data], [plain[row] for row in range(first_data) if n_words[row]]
    if names_identifiers(start.cells[0].strip()) and share_fractional(values[first_data, numeric]) < 0.7:
        wordy = [each for each in wordy if not _holds_groups(each, start, numeric)]
    if wordy:
        header = _among_words(place, wordy, plain[first_data:], numeric)
    else:
        above = [record for record in records if record.line < start.line]
        is_header = _is_numeric_header(start, values[first_data:, numeric], is_word[first_data:], numeric)
        if above and above[-1].is_comment and above[-1] in full and not (is_header and _names_rows(start)):
            header = above[-1]
        elif is_header:
            header = start
        else:
            _check_headless(place, above, start, is_doubtful=is_header is None)
            return None, []
    below = _rows_below(header, records, numeric, notation, start)
    return header, [*_rows_above(header, records, wordy), *below]


def _check_headless(place: str, above: list[Record], start: Record, *, is_doubtful: bool) -> None:
    if loose := [record for record in above if record.length > 1 and not record.is_comment]:
        raise InputError(
            f"{place}, line {loose[-1].line}: {loose[-1].length} cells cannot be the header of rows with "
            f"{start.length}. Name every column, or pass --delimiter or --header-line."
        )
    if is_doubtful:
        raise InputError(
            f"{place}, line {start.line}: these numbers may be sample names or values. "
            f"Pass --header-line {start.line} if they are names, or --header-line 0 if there is no header."
        )


def _rows_above(header: Record, records: list[Record], wordy: list[Record]) -> list[Record]:
    """Those that touch the header. A cell that spans columns, such as a group, is written in the first."""
    found: list[Record] = []
    for record in reversed([each for each in records if each.line < header.line]):
        if record.line != header.line - len(found) - 1 or (record.is_comment and record not in wordy):
            break
        corner, *cells = record.stripped(header.length)
        if 2 * sum(map(bool, map(UNNAMED.fullmatch, cells))) >= len(cells):
            corner, *cells = ("" if UNNAMED.fullmatch(cell) else cell for cell in (corner, *cells))
        # The labels' title may span both rows.
        is_cornered = not corner or (not header.cells[0] and "" in cells[: record.length - 1])
        if is_cornered and sum(map(bool, cells)) > 1:
            spanned: Iterator[str] = accumulate(cells, lambda last, cell: cell or last)
            found.append(Record(record.line, ["", *spanned]))
        elif record in wordy and record.length >= header.length:
            found.append(record)
        else:
            break
    return found[::-1]


def _rows_below(
    header: Record, records: list[Record], numeric: Array, notation: Notation, start: Record
) -> list[Record]:
    """Those of words before the numbers ``start``, and those labelled as a fact of the samples."""
    below = [each for each in records if each.line > header.line and not each.is_skipped(header.length)]
    labels, found = Counter(each.cells[0] for each in below if each.line > start.line), list[Record]()
    for record in below[:-1]:
        label, (values, is_word) = record.cells[record.start], grid([record], len(numeric), notation)
        is_fact = len(label) > 2 and names_sample_fact(label, SAMPLE_FACTS | SUMMARIES) and numeric.sum() > 1
        is_words = (
            record.line < start.line and np.isnan(values[0, numeric]).all() and is_word[0, numeric].any()
        )
        # An instrument's limits and codes leave the corner empty, and pandas gives the index's name a row.
        is_more = (found and _has_empty_corner(record)) or (record.length == 1 and _names_rows(record))
        is_repeated = labels[label] > (record.line > start.line)  # As the features of a long table are.
        if is_repeated or not (is_words or is_fact or (is_more and not _has_empty_corner(header))):
            break
        found.append(record)
    return found


def _holds_groups(record: Record, numbers: Record, numeric: Array) -> bool:
    """Whether a row of words is not the header, but only groups the numbered columns below it."""
    has_gaps = not all(compress(record.stripped(len(numeric)), numeric))
    is_outranked = _names_rows(numbers) and not _names_rows(record)
    return _n_names(record) < numeric.sum() and (
        is_outranked or (has_gaps and len(record.cells) >= len(numeric))
    )


def _n_names(record: Record) -> int:
    return len({cell for cell in record.stripped()[1:] if cell and not UNNAMED.fullmatch(cell)})


def _has_empty_corner(record: Record) -> bool:
    """A legend, such as "Green:", may stand there."""
    return not any(record.stripped(2)) or record.cells[0].rstrip().endswith(":")


def _names_rows(record: Record) -> bool:
    return bool(record.cells[0].strip()) and names_identifiers(record.cells[0].strip())


def _is_numeric_header(record: Record, values: Array, is_word: Array, numeric: Array) -> bool | None:
    """Whether a first row of numbers, such as time points, names the columns. None where nothing tells."""
    own, rest, steps = values[0], values[1:], np.diff(values[0])
    is_whole = not share_fractional(own) and not np.isnan(own).any()
    rises = len(own) > 3 and (steps > 0).all() and (np.diff(rest) > 0).all(axis=1).sum() <= len(rest) / 10
    if (
        names_identifiers(record.cells[0].strip())
        or is_word[0, numeric].any()
        or any(map(has_leading_zero, compress(record.cells, numeric)))
        or len(record.cells) == len(numeric) - 1
        or (is_word[0, 0] and len(is_word) > 1 and not is_word[1:, 0].any())
        or (is_whole and own.any() and (rises or share_fractional(rest) > 0.7))
    ):
        return True
    is_series = len(own) > 2 and steps[0] > 0 and np.allclose(steps, steps[0])
    return None if rises or is_series or (is_whole and own.min() >= 0 and len({*own}) == len(own)) else False


def _among_words(place: str, wordy: list[Record], data: list[Record], numeric: Array) -> Record:
    """Of several rows of words, the header is the one that tells the columns apart and fits the table."""
    width = max(each.length for each in data)

    def merit(record: Record) -> tuple[bool, int, bool, bool]:
        # A row with a title of its own beside an empty corner, such as "Sex", annotates the header.
        is_titled = _has_empty_corner(record) and not (numeric[record.start] or _has_empty_corner(data[-1]))
        return (
            not is_titled,
            _n_names(record),
            record.length >= width,
            names_identifiers(record.stripped(1)[0]),
        )

    best, *others = sorted(wordy, key=merit, reverse=True)
    if others and merit(others[0]) == merit(best):
        cause = f"line {best.line} and line {others[0].line} could each be the header"
        raise InputError(f"{place}: {cause}. Pass --header-line.")
    return best
