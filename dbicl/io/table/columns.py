"""Which column of a table labels the rows, which are samples and which are annotations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dbicl.io.reading import Reading, notice, quoted, some_of
from dbicl.io.table.names import names_annotation, names_counter, names_identifiers, stem
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError

_FEATURE_COUNTS = ["Geneid", "Chr", "Start", "End", "Strand", "Length"]


class Roles(NamedTuple):
    label: int | None
    samples: Array
    annotations: list[int]


@dataclass(frozen=True)
class Columns:
    """The first rows of a table."""

    place: str
    names: Sequence[str]
    values: Array
    """NaN where a cell is not a number."""
    is_word: Array
    """True where a cell is neither a number nor missing."""
    texts: Callable[[int], Sequence[str]]

    def find(self, flag: str, wanted: str | int) -> int:
        """A column by its name, or else by its number from 1."""
        if isinstance(wanted, str) and wanted.strip() in self.names:
            return self.names.index(wanted.strip())
        if str(wanted).isdecimal() and 1 <= int(wanted) <= len(self.names):
            return int(wanted) - 1
        raise InputError(f"{self.place}: {flag} {wanted} is not among the columns {some_of(self.names, 5)}.")

    def numbers(self, column: int) -> Array:
        values: Array = self.values[:, column]
        return np.asarray(values[np.isfinite(values)])

    def is_whole(self, column: int) -> bool:
        numbers = self.numbers(column)
        return len(numbers) > 0 and bool((numbers == np.rint(numbers)).all())

    def is_padded(self, column: int) -> bool:
        return self.is_whole(column) and any(has_leading_zero(text) for text in self.texts(column))

    def argument(self, column: int) -> str:
        """The column as the user can type it after a flag."""
        name = self.names[column]
        return quoted(name) if 0 < len(name) < 40 and self.names.index(name) == column else str(column + 1)


def has_leading_zero(text: str) -> bool:
    text = text.strip()
    return len(text) > 1 and text[0] == "0" and text.isdigit()


def share_fractional(values: Array) -> float:
    numbers = values[np.isfinite(values) & (values != 0)]
    return float((numbers != np.rint(numbers)).mean()) if len(numbers) else 0.0


def assign_roles(
    columns: Columns, reading: Reading, *, labelled: bool = False, headless: bool = False
) -> Roles:
    """``labelled`` says that the rows have labels outside these columns."""
    n_words, n_numbers = columns.is_word.sum(axis=0), (~np.isnan(columns.values)).sum(axis=0)
    is_text = n_words > n_numbers
    declared = {columns.find("--annotation", each) for each in reading.annotations}
    first = None if reading.first_sample is None else columns.find("--first-sample", reading.first_sample)
    if reading.id_column is not None:
        label: int | None = columns.find("--id-column", reading.id_column)
    elif labelled or first == 0:
        label = None
    elif headless:
        counts = columns.is_whole(0) and share_fractional(columns.values[:, 1:]) > 0.7
        label = 0 if is_text[0] or counts or first is not None or columns.is_padded(0) else None
    else:
        label = _find_label(columns, is_text, declared, first is not None)
    is_sample = np.ones(len(columns.names), bool)
    is_sample[[*declared, *([] if label is None else [label])]] = False
    if first is None and headless:
        is_sample[: np.argmax(is_sample & ~is_text)] = False
    elif first is None:
        _set_aside(columns, is_sample, is_text, label, reading.transpose)
    else:
        is_sample[:first] = False
        is_sample[first + 1 :] &= ~(is_text & (n_numbers == 0))[first + 1 :]
    is_unused = np.array([not (name or headless) for name in columns.names]) & (n_words + n_numbers == 0)
    samples = np.flatnonzero(is_sample & ~is_unused)
    if not n_numbers[samples].any() and (not len(samples) or is_text[1:].any()):
        raise InputError(
            f"{columns.place}: no column of numbers was found among {some_of(columns.names)}. "
            "If there is one, pass --delimiter, --header-line, --first-sample or --na-value."
        )
    return Roles(
        label, samples, [each for each in np.flatnonzero(~is_sample & ~is_unused).tolist() if each != label]
    )


def _find_label(columns: Columns, is_text: Array, declared: set[int], is_settled: bool) -> int | None:
    names = columns.names
    first = next((each for each in range(len(names)) if each not in declared), None)
    if first is None or first + 1 == len(names):
        return first if first is not None and is_text[first] else None
    numbers = columns.numbers(first)
    rises = len(numbers) > 1 and bool((np.diff(numbers) > 0).all())
    if not is_text[first] and is_text[first + 1] and first + 1 not in declared and columns.is_whole(first):
        texts = columns.texts(first + 1)
        counts = names_counter(names[first]) or (not names[first] and rises and numbers[0] <= 1)
        if counts and len(set(texts)) > 0.9 * len(texts):
            return first + 1
    if is_settled or is_text[first] or is_text[first + 1] or names_identifiers(names[first]):
        return first
    if columns.is_padded(first) or columns.is_word[:, first].sum() > 1:
        return first
    if stem(names[first]) in map(stem, names[first + 1 :]) or not columns.is_whole(first):
        return None
    is_distinct = len(np.unique(numbers)) == len(columns.values)
    if is_distinct and (
        share_fractional(columns.values[:, first + 1 :]) > 0.5 or (rises and len(numbers) > 7)
    ):
        return first
    name = columns.argument(first)
    raise InputError(
        f"{columns.place}, column {quoted(names[first])}: its whole numbers may be labels or values. "
        f"Pass --id-column {name} if they are labels, or --first-sample {name} if they are values."
    )


def _set_aside(columns: Columns, is_sample: Array, is_text: Array, label: int | None, turned: bool) -> None:
    """Clear ``is_sample`` for the annotations, and refuse the columns that could be either."""
    names = columns.names
    named = [each for each in np.flatnonzero(is_sample).tolist() if names_annotation(names[each], turned)]
    if len(named) == is_sample.sum():
        named = [each for each in named if is_text[each]]
    is_sample[named] = False
    if label == 1 and is_sample[0]:
        is_sample[0] = not (names_counter(names[0]) or not names[0])
    numeric = np.flatnonzero(is_sample & ~is_text)
    # Words among numbers are bad cells in a sample, and reading them will say so.
    has_numbers = (~np.isnan(columns.values)).any(axis=0)
    stems = {stem(names[each]) for each in numeric[[0, -1]]} if len(numeric) else set()
    texts = [
        each
        for each in np.flatnonzero(is_sample & is_text).tolist()
        if stem(names[each]) not in stems and not (len(numeric) and each > numeric[0] and has_numbers[each])
    ]
    is_sample[texts] = False
    told = [
        each
        for each in named
        if not is_text[each] and has_numbers[each] and not names_identifiers(names[each])
    ]
    for edge in dict.fromkeys(numeric[[0, -1]].tolist() if len(numeric) > 2 else ()):
        if columns.is_padded(edge) and not columns.is_padded(numeric[1]):
            is_sample[edge] = False
            told.append(edge)
        elif _stands_out(columns, edge, numeric[1:-1]):
            raise _doubt(columns, edge, numeric[0], "its whole numbers are unlike the other columns")
    numeric = np.flatnonzero(is_sample & ~is_text)
    inner = [
        each
        for each in (*texts, *named)
        if is_text[each] and len(numeric) and numeric[0] < each < numeric[-1]
    ]
    if inner and stem(names[numeric[0]]) != stem(names[numeric[-1]]):
        raise _doubt(
            columns, numeric[0], numeric[0], f"it stands before the text column {quoted(names[inner[0]])}"
        )
    told += [each for each in texts if len(numeric) and each > numeric[0] and not turned]
    if told and list(names[:6]) != _FEATURE_COUNTS:
        notice(
            f"{columns.place}: read as annotations, not values: {some_of([names[each] for each in told], 8)}."
        )


def _stands_out(columns: Columns, column: int, others: Array) -> bool:
    """Whether a column looks like a position, a length or an identifier beside the samples."""
    numbers, rest = columns.numbers(column), columns.values[:, others]
    if len(numbers) < 4 or not columns.is_whole(column) or numbers.min() < 0:
        return False
    if stem(columns.names[column]) in (stem(columns.names[each]) for each in others):
        return False
    if len(np.unique(numbers)) > 2 and share_fractional(rest) > 0.7:
        return True
    if (
        len(numbers) > 7
        and (np.diff(numbers) == 1).all()
        and not (np.diff(rest, axis=0) == 1).all(axis=0).any()
    ):
        return True
    typical = np.sort(np.nan_to_num(np.abs(rest)), axis=0)[len(rest) // 2].max()
    has_small = (rest < numbers.min() / 20).mean() > 0.25
    return bool(
        numbers.min() > 0
        and (np.median(numbers) > 50 * max(typical, 1) or (has_small and numbers.min() > 40))
    )


def _doubt(columns: Columns, column: int, first: int, cause: str) -> InputError:
    return InputError(
        f"{columns.place}, column {quoted(columns.names[column])}: {cause}, so it may be an annotation. Pass "
        f"--annotation {columns.argument(column)} if it is, "
        f"or --first-sample {columns.argument(first)} if it is not."
    )
