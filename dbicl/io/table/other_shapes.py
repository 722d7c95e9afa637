"""Tables that read as a matrix but are something else: turned, two side by side, or a list of edges."""

import re

import numpy as np

from dbicl.io.reading import notice, quoted
from dbicl.io.table.columns import Columns
from dbicl.io.table.names import names_samples, stem
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError

_FEATURE_ACCESSION = re.compile(
    r"((?i:z?otu|asv)[\W_]?\d+|ENS[A-Z]{0,4}[GTP]\d{6}|cg\d{8}|hsa[-.]|\d+(_[a-z])?_at$)"
)
_SAMPLE_ACCESSION = re.compile(r"(GSM|[SED]R[RSX]|SAM[NED]A?|ACH-)\d{4}|(TCGA|GTEX)[-.]")


def check_shape(columns: Columns, label: int | None, samples: Array) -> None:
    _refuse_edges(columns, samples)
    _refuse_second_table(columns, label or 0, samples)
    if sign := _sign_of_turning(columns, label, samples):
        notice(f"{columns.place}: {sign}. If the samples are the rows, pass --transpose.")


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
