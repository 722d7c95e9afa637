"""Which column of a table labels the rows, which are samples and which are annotations."""

import re
from typing import NamedTuple

import numpy as np

from dbicl.io.reading import Reading, notice, quoted, some_of
from dbicl.io.table.columns import Columns
from dbicl.io.table.likeness import share_fractional
from dbicl.io.table.long import long_values
from dbicl.io.table.names import COUNTER, IDENTIFIERS, names_identifiers, names_samples, stem, words
from dbicl.io.table.quantities import picked_samples
from dbicl.io.table.samples import find_samples
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError

_FEATURE_COUNTS = ["Geneid", "Chr", "Start", "End", "Strand", "Length"]
_CBIOPORTAL = ["Hugo_Symbol", "Entrez_Gene_Id"]
_ID_ENDING = re.compile(r"([\W_](?i:id)|[a-z]ID)$")
_FEATURE_ACCESSION = re.compile(
    r"((?i:z?otu|asv)[\W_]?\d+|ENS[A-Z]{0,4}[GTP]\d{6}|cg\d{8}|hsa[-.]|\d+(_[a-z])?_at$)"
)
_SAMPLE_ACCESSION = re.compile(r"(GSM|[SED]R[RSX]|SAM[NED]A?|ACH-)\d{4}|(TCGA|GTEX)[-.]")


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
        counts = columns.is_whole(0) and share_fractional(columns.values[:, 1:]) > 0.7
        label = 0 if is_text[0] or counts or is_settled or columns.is_padded(0) else None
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
        samples = free[np.argmax(~is_text[free]) :] if len(free) else free
    else:
        free = free if reading.transpose else long_values(columns, free)
        samples = find_samples(columns, free, reading.transpose)
        aside = np.setdiff1d(free, samples)
        is_late = (aside > samples.min(initial=len(names))) & (not reading.transpose)
        if len(samples) and len(aside := aside[is_late | ~is_text[aside]]):
            notice(f"{columns.place}: read as annotations: {columns.some(aside, 8)}.")
    if not columns.n_numbers[samples].any() and (not len(samples) or is_text[1:].any()):
        raise InputError(
            f"{columns.place}: no column of numbers was found among {some_of(names)}. "
            "If there is one, pass --delimiter, --header-line, --first-sample or --na-value."
        )
    if not (reading.transpose or is_settled):
        _refuse_edges(columns, samples)
        _refuse_second_table(columns, label or 0, samples)
        if sign := _sign_of_turning(columns, label, samples):
            notice(f"{columns.place}: {sign}. If the samples are the rows, pass --transpose.")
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
    numbers, is_whole = columns.values[:, first], columns.is_whole(first)
    rises = len(numbers) > 1 and bool((np.diff(numbers) > 0).all())
    after = next(
        (each for each in free if not (columns.is_whole(each) and COUNTER.fullmatch(names[each]))), first
    )
    # R writes Entrez ids as it does the numbers of sorted rows, but beside a column of symbols.
    are_ids = (
        not names[first] and not (rises and numbers[0] <= 1) and words(names[after]) & {"symbol", "name"}
    )
    names_rows = is_text[after] or (names[after] and names_identifiers(names[after]))
    if after != first and names_rows and columns.is_distinct(after, 0.5) and not are_ids:
        return after
    is_id = is_whole and (is_text[rest[0]] or _ID_ENDING.search(names[first]) or columns.is_padded(first))
    is_mixed = 4 * columns.is_word[:, first].sum() >= columns.n_numbers[first]
    if is_settled or is_id or is_mixed or names_identifiers(names[first]):
        return first
    if distinct:
        return min(distinct, key=lambda each: (each not in named, " " in columns.texts(each)[0]))
    if columns.stems[first] in columns.stems[rest] or not is_whole:
        return None
    is_fractional = share_fractional(columns.values[:, rest]) > 0.5
    is_serial = rises and (len(numbers) > 7 or (len(numbers) > 2 and numbers[-1] <= len(numbers)))
    is_odd_one = len(rest) > 2 and len({*columns.stems[rest]}) == 1
    if columns.is_distinct(first) and (is_fractional or is_serial or is_odd_one):
        return first
    name = columns.argument(first)
    raise InputError(
        f"{columns.place}, column {quoted(names[first])}: its whole numbers may be labels or values. "
        f"Pass --id-column {name} if they are labels, or --first-sample {name} if they are values."
    )


def _groups_rows(columns: Columns, column: int) -> bool:
    """Whether it is one value throughout, or a class such as a phylum, and so names no row."""
    n_levels, n_rows = len(set(columns.texts(column))), len(columns.values)
    is_class = columns.is_text[column] and not names_identifiers(columns.names[column])
    return n_levels == 1 < n_rows - 1 or (is_class and 4 * n_levels < n_rows)


def _refuse_edges(columns: Columns, samples: Array) -> None:
    """An edge list begins with two columns of the same things. Its scores are no samples, unless named so."""
    texts = np.flatnonzero(columns.is_text)[:2]
    if len(texts) < 2 or not 1 < len(samples) == len({*columns.stems[samples]}):
        return
    one, other = (np.array(columns.texts(each)) for each in texts)
    if columns.is_distinct(texts[0]) or (one == other).mean() > 0.2:
        return
    if columns.stems[texts[0]].lstrip("#") == columns.stems[texts[1]]:  # A sorted list shows few partners.
        one, other = (np.array(list(map(stem, each))) for each in (one, other))
    if np.isin(one, other).mean() > 0.5:
        raise columns.no_samples(f"each row pairs {columns.some(texts)}, as a network's edges do", samples[0])


def _refuse_second_table(columns: Columns, label: int, samples: Array) -> None:
    """Side by side, each table has its own order of rows. R and pandas number the repeated name."""
    for column in (samples[0] + np.flatnonzero(columns.is_text[samples[0] : samples[-1]])).tolist():
        is_label = re.sub(r"\.+\d+$", "", columns.names[column]) == columns.names[label] != ""
        if is_label and columns.texts(column) != columns.texts(label):
            raise InputError(
                f"{columns.place}: column {column + 1} begins a second table, with other rows. Save them "
                f"apart, or pass {columns.offer(samples[samples < column])} for the first."
            )


def _sign_of_turning(columns: Columns, label: int | None, samples: Array) -> str:
    heading, labels = ("", []) if label is None else (columns.names[label], columns.texts(label))
    n_rows = len(columns.values)
    # A bare "sample" is as often the title of the header's own row.
    if names_samples(heading) and heading.lower() != "sample":
        return f"the rows' labels are headed {quoted(heading)}"
    if labels and all(map(_SAMPLE_ACCESSION.match, labels)):
        return f"the rows are labelled like samples, as {quoted(labels[0])}"
    if all(_FEATURE_ACCESSION.match(columns.names[each]) for each in samples[-20:]):
        return f"the columns are named like features, as {columns.some(samples[-1:])}"
    # With fewer rows than this, the first rows are all of them.
    is_short = n_rows < 40 and 100 < len(samples) < 10**6 / (n_rows + 3)
    if is_short and not _SAMPLE_ACCESSION.match(columns.names[samples[-1]]):
        return f"there are {len(samples):,} columns but only {n_rows} rows"
    if len({*columns.stems[samples]}) > 1 and columns.likeness.are_features(samples):
        return "the columns differ in level far more than the rows, as features do"
    return ""
