"""Which column of a table labels the rows, which are samples and which are annotations."""

import re
from itertools import dropwhile
from typing import NamedTuple

import numpy as np

from dbicl.io.reading import Reading, quoted, some_of
from dbicl.io.table.columns import Columns
from dbicl.io.table.likeness import share_fractional
from dbicl.io.table.names import COUNTER, IDENTIFIERS, consists_of, names_identifiers, words
from dbicl.io.table.other_shapes import check_shape
from dbicl.io.table.quantities import picked_samples
from dbicl.io.table.samples import find_samples
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError

_FEATURE_COUNTS = ["Geneid", "Chr", "Start", "End", "Strand", "Length"]
_CBIOPORTAL = ["Hugo_Symbol", "Entrez_Gene_Id"]
_ID_ENDING = re.compile(r"([\W_](?i:id)|[a-z]ID)$")


class Roles(NamedTuple):
    label: int | None
    samples: Array
    annotations: list[int]


def assign_roles(
    columns: Columns, reading: Reading, *, labelled: bool = False, headless: bool = False, corner: int = 0
) -> Roles:
    """``labelled`` says that the rows have labels outside these columns.

    A row that annotates the columns begins at ``corner``. Where that is its title, the samples come after it.
    """
    names, is_text = columns.names, columns.is_text
    corner = corner if corner < len(names) and not columns.n_numbers[corner] else 0
    is_used = np.array([bool(name) or headless for name in names]) | is_text | (columns.n_numbers > 0)
    is_free = is_used.copy()
    is_free[[columns.find("--annotation", each) for each in reading.annotations]] = False
    first = None if reading.first_sample is None else columns.find("--first-sample", reading.first_sample)
    # Among several assays, a pattern is for those that it fits.
    patterns = tuple(each for each in reading.columns if not reading.is_shared or columns.matching(each))
    picked = picked_samples(columns, np.flatnonzero(is_free), patterns) if patterns else None
    is_settled = first is not None or picked is not None
    if reading.id_column is not None:
        label: int | None = columns.find("--id-column", reading.id_column)
    elif labelled or first == 0:
        label = None
    elif picked is not None and 0 in picked:
        label = next(iter(np.flatnonzero(is_text & is_free).tolist()), None)
    elif headless:
        is_id = columns.is_whole(0) and share_fractional(columns.values[:, 1:]) > 0.7
        label = 0 if is_text[0] or is_id or is_settled or columns.is_padded(0) else None
    else:
        label = _find_label(columns, np.flatnonzero(is_free).tolist(), is_settled, corner)
    if label is not None:
        is_free[label] = False
        is_free[:label] &= np.array([not COUNTER.fullmatch(name) for name in names[:label]], bool)
        is_free[0] &= not (label and _groups_rows(columns, 0))
        reading.check_orientation(columns.texts(label) if is_text[label] else (), names)
    n_known = max(len(each) * (list(names[: len(each)]) == each) for each in (_FEATURE_COUNTS, _CBIOPORTAL))
    is_free[: max(n_known, corner * (first is None))] = False
    free = np.flatnonzero(is_free)
    if picked is not None:
        samples = picked[(picked != label) & (picked >= (first or 0))]
    elif first is not None:
        samples = free[(free == first) | ((free > first) & columns.may_hold_values[free])]
    elif headless:
        samples = free[np.cumsum(~is_text[free]) > 0]
    else:
        samples = find_samples(columns, free, reading.transpose)
    if not columns.n_numbers[samples].any() and (not len(samples) or is_text[1:].any()):
        raise InputError(
            f"{columns.place}: no column of numbers was found among {some_of(names)}. "
            "If there is one, pass --delimiter, --header-line, --first-sample or --na-value."
        )
    if not (reading.transpose or is_settled):
        check_shape(columns, label, samples)
    is_used[samples] = False
    return Roles(label, samples, [each for each in np.flatnonzero(is_used).tolist() if each != label])


def _find_label(columns: Columns, free: list[int], is_settled: bool, corner: int) -> int | None:
    """The first column, unless it only counts or groups the rows and another names them."""
    names, is_text = columns.names, columns.is_text
    if len(free) < 2:
        return next(filter(is_text.__getitem__, free), None)
    first, rest = free[0], free[1:]
    texts = [each for each in rest if (is_text[each] or each < corner) and columns.is_distinct(each, 0.5)]
    named = [each for each in texts if not names[each] or words(names[each]) & IDENTIFIERS]
    named.sort(key=lambda each: (not columns.is_distinct(each), not is_text[each]))
    distinct = [each for each in texts if is_text[each] and columns.is_distinct(each)]
    if _groups_rows(columns, first) and (rest[0] in distinct or named):
        return rest[0] if rest[0] in distinct else named[0]
    if is_text[first]:
        return first
    if (after := _after_row_numbers(columns, free)) is not None:
        return after
    is_whole = columns.is_whole(first)
    is_id = is_whole and (is_text[rest[0]] or _ID_ENDING.search(names[first]) or columns.is_padded(first))
    is_mixed = 4 * columns.is_word[:, first].sum() >= columns.n_numbers[first]
    if is_settled or is_id or is_mixed or names_identifiers(names[first]):
        return first
    if distinct:
        return min(distinct, key=lambda each: (each not in named, " " in columns.texts(each)[0]))
    if columns.stems[first] in columns.stems[rest] or not is_whole:
        return None
    numbers = columns.values[:, first]
    is_serial = (np.diff(numbers) > 0).all() and (len(numbers) > 7 or 2 < len(numbers) >= numbers[-1])
    is_odd_one = len(rest) > 2 and len({*columns.stems[rest]}) == 1
    if columns.is_distinct(first) and (
        is_serial or is_odd_one or share_fractional(columns.values[:, rest]) > 0.5
    ):
        return first
    name = columns.argument(first)
    raise InputError(
        f"{columns.place}, column {quoted(names[first])}: its whole numbers may be labels or values. "
        f"Pass --id-column {name} if they are labels, or --first-sample {name} if they are values."
    )


def _after_row_numbers(columns: Columns, free: list[int]) -> int | None:
    """The column that names the rows, where row numbers come before it, in any order."""
    names, first = columns.names, free[0]
    rest = dropwhile(lambda each: columns.is_whole(each) and COUNTER.fullmatch(names[each]), free)
    if (after := next(rest, first)) == first or not columns.is_distinct(after, 0.5):
        return None
    # R writes Entrez ids as it does the numbers of sorted rows, but beside a column of symbols.
    if not names[first] and columns.values[0, first] > 1 and words(names[after]) & {"symbol", "name"}:
        return None
    return after if columns.is_text[after] or consists_of(names[after], IDENTIFIERS) else None


def _groups_rows(columns: Columns, column: int) -> bool:
    """Whether it is one value throughout, or a class such as a phylum, and so names no row."""
    n_levels, n_rows = len(set(columns.texts(column))), len(columns.values)
    is_class = columns.is_text[column] and not names_identifiers(columns.names[column])
    return n_levels == 1 < n_rows - 1 or (is_class and 4 * n_levels < n_rows)
