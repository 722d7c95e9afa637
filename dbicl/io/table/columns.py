"""Which column of a table labels the rows, which are samples and which are annotations."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dbicl.io.reading import Reading, notice, quoted, some_of
from dbicl.io.table.names import names_annotation, names_counter, names_identifiers, names_measure, stem
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError

# featureCounts and cBioPortal, whose numeric annotations need no remark.
_KNOWN_LAYOUTS = (["Geneid", "Chr", "Start", "End", "Strand", "Length"], ["Hugo_Symbol", "Entrez_Gene_Id"])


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

    def is_distinct(self, column: int) -> bool:
        texts = self.texts(column)
        return len(set(texts)) > 0.9 * len(texts)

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
    is_unused = np.array([not (name or headless) for name in columns.names]) & (n_words + n_numbers == 0)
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
        label = _find_label(
            columns, is_text, declared | set(np.flatnonzero(is_unused).tolist()), first is not None
        )
    is_sample = ~is_unused
    is_sample[[*declared, *([] if label is None else [label])]] = False
    if first is None and headless:
        is_sample[: np.argmax(is_sample & ~is_text)] = False
    elif first is None:
        _set_aside(columns, is_sample, is_text, label, reading.transpose)
    else:
        is_sample[:first] = False
        is_sample[first + 1 :] &= ~(is_text & (n_numbers == 0))[first + 1 :]
    samples = np.flatnonzero(is_sample)
    if not n_numbers[samples].any() and (not len(samples) or is_text[1:].any()):
        raise InputError(
            f"{columns.place}: no column of numbers was found among {some_of(columns.names)}. "
            "If there is one, pass --delimiter, --header-line, --first-sample or --na-value."
        )
    return Roles(
        label, samples, [each for each in np.flatnonzero(~is_sample & ~is_unused).tolist() if each != label]
    )


def _find_label(columns: Columns, is_text: Array, skipped: set[int], is_settled: bool) -> int | None:
    names = columns.names
    first, second = [*(each for each in range(len(names)) if each not in skipped), None, None][:2]
    if first is None or second is None or is_text[first]:
        return first if first is not None and is_text[first] else None
    numbers, is_whole = columns.numbers(first), columns.is_whole(first)
    rises = len(numbers) > 1 and bool((np.diff(numbers) > 0).all())
    counts = is_whole and (names_counter(names[first]) or (not names[first] and rises and numbers[0] <= 1))
    names_rows = is_text[second] or (names[second] and names_identifiers(names[second]))
    if counts and names_rows and columns.is_distinct(second):
        return second
    if is_settled or (is_whole and is_text[second]) or names_identifiers(names[first]):
        return first
    if columns.is_padded(first) or columns.is_word[:, first].sum() > len(numbers) / 4 or not len(numbers):
        return first
    texts = [
        each for each in np.flatnonzero(is_text).tolist() if each not in skipped and columns.is_distinct(each)
    ]
    if texts:
        return min(
            texts, key=lambda each: (not names_identifiers(names[each]), " " in columns.texts(each)[0])
        )
    if stem(names[first]) in map(stem, names[second:]) or not is_whole:
        return None
    is_fractional = share_fractional(columns.values[:, second:]) > 0.5
    is_serial = rises and (len(numbers) > 7 or (len(numbers) > 2 and numbers[-1] <= len(numbers)))
    is_odd_one = len(names) > second + 2 and len(set(map(stem, names[second:]))) == 1
    if len(np.unique(numbers)) == len(columns.values) and (is_fractional or is_serial or is_odd_one):
        return first
    name = columns.argument(first)
    raise InputError(
        f"{columns.place}, column {quoted(names[first])}: its whole numbers may be labels or values. "
        f"Pass --id-column {name} if they are labels, or --first-sample {name} if they are values."
    )


def _set_aside(columns: Columns, is_sample: Array, is_text: Array, label: int | None, turned: bool) -> None:
    """Clear ``is_sample`` for the annotations, and refuse the columns that could be either."""
    names, has_numbers = columns.names, (~np.isnan(columns.values)).sum(axis=0) > 0
    named = [
        each
        for each in np.flatnonzero(is_sample).tolist()
        if names_annotation(names[each], turned)
        and (is_text[each] or names_measure(names[each]) or not share_fractional(columns.values[:, each]))
    ]
    if len(named) == is_sample.sum():
        named = [each for each in named if is_text[each]]
    is_sample[named] = False
    is_sample[: label or 0] &= [
        bool(name) and not names_counter(name) for name in names[: label or 0]
    ] or True
    numeric = np.flatnonzero(is_sample & ~is_text)
    start = numeric[0] if len(numeric) else len(names)
    # Words among numbers, or under a sample's name, are bad cells in a sample. Reading them will say so.
    stems = Counter(stem(names[each]) for each in numeric.tolist())
    texts = [
        each
        for each in np.flatnonzero(is_sample & is_text).tolist()
        if not stems[stem(names[each])] and not (each > start and has_numbers[each])
    ]
    is_sample[texts] = False
    aside = [
        each for each in named if has_numbers[each] and not is_text[each] and not names_counter(names[each])
    ]
    aside += [each for each in texts if each > start and not turned]
    for edge in numeric[[0, -1]].tolist() if len(numeric) > 2 else ():
        if stems[stem(names[edge])] > 1 or not columns.is_whole(edge):
            continue
        if columns.is_padded(edge) and not columns.is_padded(numeric[1]):
            is_sample[edge] = False
            aside.append(edge)
        elif _stands_out(columns, edge, numeric[1:-1]):
            raise _doubt(columns, edge, start, "its whole numbers are unlike the other columns")
        elif (
            len(numeric) > 3
            and stem(names[edge]) == names[edge]
            and sum(stems[each] for each in stems if "0" not in each) < 3
        ):
            notice(
                f"{columns.place}: {quoted(names[edge])} is read as values. If it is not, pass --annotation."
            )
    inner = [each for each in sorted((*texts, *named)) if len(numeric) and start < each < numeric[-1]]
    if inner and is_sample[start] and stems[stem(names[start])] == 1 and (numeric < inner[0]).sum() < 4:
        raise _doubt(columns, start, start, f"it stands before the annotation {quoted(names[inner[0]])}")
    if aside and not any(list(names[: len(known)]) == known for known in _KNOWN_LAYOUTS):
        notice(f"{columns.place}: read as annotations: {some_of([names[each] for each in aside], 8)}.")


def _stands_out(columns: Columns, column: int, others: Array) -> bool:
    """Whether a column looks like a position, a length or an identifier beside the samples."""
    numbers, rest = columns.numbers(column), columns.values[:, others]
    if len(numbers) < 4 or numbers.min() < 0:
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
