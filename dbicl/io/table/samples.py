"""Which columns of numbers are the samples. docs/formats.md states the rule."""

from collections import defaultdict

import numpy as np

from dbicl.io.reading import notice, some_of, typed
from dbicl.io.table.columns import Columns
from dbicl.io.table.families import SEPARATORS, Family, find_families
from dbicl.io.table.names import QUANTITIES, mentions_annotation, names_statistic, words
from dbicl.io.table.strays import without_strays
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError

_MOST_OFFERED = 12


def find_samples(table: Columns, free: Array, turned: bool) -> Array:
    """The samples among the ``free`` columns, or the features where the table is to be ``turned``."""
    numeric = free[table.n_numbers[free] > 0]
    if len({table.stems[each] for each in free.tolist()}) == 1 and len(free) > 1:
        return free
    while not turned and (families := find_families(table.names, _candidates(table, free), table.likeness)):
        # Nobody means to search p-values, errors or fold changes where there is a measurement.
        statistics = [family.columns for family in families if names_statistic(family.words)]
        if not statistics:
            raise _choose_one(table, families, numeric)
        free, numeric = (np.setdiff1d(each, np.concatenate(statistics)) for each in (free, numeric))
    if not len(numeric):
        return free[~table.is_text[free]]
    if turned:
        return without_strays(table, free, turned)
    samples = without_strays(table, _without_extras(table, free), turned)
    quantities = [frozenset(words(table.names[each]) & QUANTITIES) for each in samples[:20].tolist()]
    if all(quantities) and len(set(quantities)) == len(samples) > 1:
        raise InputError(
            f"{table.place}: {table.some(samples)} are different quantities of one sample. Give a table with "
            f"a column for each sample, or pass --first-sample {table.argument(samples[0])}."
        )
    return samples


def _without_extras(table: Columns, columns: Array) -> Array:
    """Without "A_conf_lo" beside "A", or an "Intensity" that is the sum of "Intensity A" and the like."""
    by_name = {table.names[each]: each for each in columns[~table.is_text[columns]].tolist()}
    extras: list[int] = []
    parts = defaultdict[int, list[int]](list)
    for name, column in by_name.items():
        for gap in SEPARATORS.finditer(name, 1):
            if name[: gap.start()] in by_name:
                is_statistic = names_statistic(words(name[gap.end() :]))
                (extras if is_statistic else parts[by_name[name[: gap.start()]]]).append(column)
    extras += [
        whole
        for whole, own in parts.items()
        if len(own) > 1 and table.likeness.is_summary(whole, np.array(own))
    ]
    return np.setdiff1d(columns, np.array(extras, int))


def picked_samples(table: Columns, free: Array, patterns: tuple[str, ...]) -> Array:
    """A family's own pattern picks it alone, so "* Intensity" leaves out "A MaxLFQ Intensity"."""
    families = find_families(table.names, _candidates(table, free), table.likeness)
    picked = []
    for pattern in patterns:
        matched = np.intersect1d(np.array(table.matching(pattern), int), free)
        named = [family for family in families if family.pattern == pattern != "*"]
        if named:
            matched = _without_extras(table, _completed(table, named[0], matched))
        is_one = len(matched) == 1
        picked.append(matched[is_one | ~table.is_text[matched] | (table.n_numbers[matched] > 0)])
        if not len(picked[-1]):
            raise InputError(
                f"{table.place}: --columns {typed(pattern)} matches no column of numbers among "
                f"{table.some(free[~table.is_text[free]], 5)}. Write * for any text."
            )
    samples = np.unique(np.concatenate(picked))
    if len(mixed := [each.pattern for each in families if np.isin(each.columns, samples).any()]) > 1:
        notice(f"{table.place}: --columns picks several quantities as samples: {some_of(mixed)}.")
    return samples


def _completed(table: Columns, family: Family, matched: Array) -> Array:
    """With the samples that lack one of the other quantities."""
    stems = {table.stems[each] for each in family.columns.tolist()}
    return matched[[table.stems[each] in stems for each in matched.tolist()]]


def _candidates(table: Columns, free: Array) -> Array:
    """Not columns of text, but those whose cells are all like "<1e-16"."""
    bounded = [each for each in free[table.is_text[free]].tolist() if table.texts(each)[0].startswith("<")]
    return np.union1d(free[~table.is_text[free] | (table.n_numbers[free] > 0)], np.array(bounded, int))


def _choose_one(table: Columns, families: list[Family], numeric: Array) -> InputError:
    def rank(family: Family) -> tuple[bool, bool]:
        """What is most often wanted comes first: finely measured, and normalised."""
        values = table.values[:, family.columns[:4]]
        return len(np.unique(values)) < len(values), not family.words & {"lfq", "maxlfq", "corrected"}

    first = min(family.columns[0] for family in families)
    offers = [
        table.picking(each.columns) if each.pattern == "*" else typed(each.pattern)
        for each in sorted(families, key=rank)[:_MOST_OFFERED]
    ]
    rest = np.setdiff1d(numeric, np.concatenate([family.columns for family in families]))
    rest = table.likeness.largest_group(
        rest[[not mentions_annotation(words(table.names[each])) for each in rest]]
    )
    if len(rest) > len(families[0].columns):
        offers.append(f"{table.picking(rest)} ({table.some(rest, 1)})")
    return InputError(
        f"{table.place}: each of {len(families[0].columns)} samples has {len(families)} columns, which are "
        f"different quantities. Choose one: --columns {' or --columns '.join(offers)}. "
        f"If they are all samples, pass --first-sample {table.argument(first)}."
    )
