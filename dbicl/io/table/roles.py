"""Which column of a table labels the rows, which are samples and which are annotations."""

import re
from typing import NamedTuple

import numpy as np

from dbicl.io.reading import Reading, notice, quoted, some_of
from dbicl.io.table.columns import Columns
from dbicl.io.table.families import picked_samples
from dbicl.io.table.likeness import share_fractional
from dbicl.io.table.long import long_values
from dbicl.io.table.names import mentions_identifier, names_counter, names_identifiers, names_samples, stem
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
        label = _find_label(columns, set(np.flatnonzero(~is_free).tolist()), is_settled, corner)
    if label is not None:
        is_free[label] = False
        is_free[:label] &= np.array([bool(name) and not names_counter(name) for name in names[:label]], bool)
        is_free[0] &= not (label and _groups_rows(columns))
        reading.check_orientation(columns.texts(label) if is_text[label] else (), names)
    n_known = max(len(each) * (list(names[: len(each)]) == each) for each in (_FEATURE_COUNTS, _CBIOPORTAL))
    is_free[: max(n_known, corner * (first is None))] = False
    free = np.flatnonzero(is_free)
    if picked is not None:
        samples = picked[(picked != label) & (picked >= (first or 0))]
    elif first is not None:
        samples = free[(free == first) | ((free > first) & ~(is_text & (columns.n_numbers == 0))[free])]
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
    if not (reading.transpose or is_settled or headless):
        _refuse_pairs(columns, samples)
    if not (reading.transpose or is_settled) and (sign := _sign_of_turning(columns, label, samples)):
        notice(f"{columns.place}: {sign}. If the samples are the rows, pass --transpose.")
    is_used[samples] = False
    return Roles(label, samples, [each for each in np.flatnonzero(is_used).tolist() if each != label])


def _find_label(columns: Columns, skipped: set[int], is_settled: bool, corner: int) -> int | None:
    names, is_text = columns.names, columns.is_text
    first, second = [*(each for each in range(len(names)) if each not in skipped), None, None][:2]
    texts = [each for each in range(len(names)) if (is_text[each] or each < corner) and each not in skipped]
    named = [each for each in texts if mentions_identifier(names[each]) and columns.is_distinct(each, 0.5)]
    named.sort(key=lambda each: (not columns.is_distinct(each), not is_text[each]))
    distinct = [each for each in texts if is_text[each] and columns.is_distinct(each)]
    if first == 0 and (second in distinct or named) and _groups_rows(columns):
        return second if second in distinct else named[0]
    if first is None or second is None or is_text[first]:
        return first if first is not None and is_text[first] else None
    numbers, is_whole = columns.numbers(first), columns.is_whole(first)
    rises = len(numbers) > 1 and bool((np.diff(numbers) > 0).all())
    counts = is_whole and (names_counter(names[first]) or (not names[first] and rises and numbers[0] <= 1))
    names_rows = is_text[second] or (names[second] and names_identifiers(names[second]))
    if counts and names_rows and columns.is_distinct(second):
        return second
    if (
        is_settled
        or (is_whole and (is_text[second] or _ID_ENDING.search(names[first])))
        or names_identifiers(names[first])
    ):
        return first
    if columns.is_padded(first) or columns.is_word[:, first].sum() > len(numbers) / 4 or not len(numbers):
        return first
    if distinct:
        return min(distinct, key=lambda each: (each not in named, " " in columns.texts(each)[0]))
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


def _groups_rows(columns: Columns) -> bool:
    """Whether the first column is one value throughout, or a class such as a phylum, and so names no row."""
    n_levels, is_class = (
        len(set(columns.texts(0))),
        columns.is_text[0] and not names_identifiers(columns.names[0]),
    )
    return n_levels == 1 < len(columns.values) - 1 or (is_class and 4 * n_levels < len(columns.values))


def _refuse_pairs(columns: Columns, samples: Array) -> None:
    """An edge list begins with two columns of the same things. Its scores are no samples, unless named so."""
    texts = np.flatnonzero(columns.is_text)[:2]
    if len(texts) < 2 or not 1 < len(samples) == len({columns.stems[each] for each in samples}):
        return
    one, other = (np.array(columns.texts(each)) for each in texts)
    if columns.is_distinct(texts[0]) or (one == other).mean() > 0.2:
        return
    if columns.stems[texts[0]].lstrip("#") == columns.stems[texts[1]]:  # A sorted list shows few partners.
        one, other = (np.array(list(map(stem, each))) for each in (one, other))
    if np.isin(one, other).mean() > 0.5:
        raise columns.no_samples(f"each row pairs {columns.some(texts)}, as a network's edges do", samples[0])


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
    if (
        n_rows < 40
        and not _SAMPLE_ACCESSION.match(columns.names[samples[-1]])
        and 100 < len(samples) < 10**6 / (n_rows + 3)
    ):
        return f"there are {len(samples):,} columns but only {n_rows} rows"
    if len({columns.stems[each] for each in samples.tolist()}) > 1 and columns.likeness.are_features(samples):
        return "the columns differ in level far more than the rows, as features do"
    return ""
