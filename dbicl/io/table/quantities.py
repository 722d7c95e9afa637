"""Tables with several quantities for each sample, such as "A count", "A TPM", "B count" and "B TPM"."""

import glob
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np

from dbicl.io.reading import notice, some_of, typed
from dbicl.io.table.columns import Columns
from dbicl.io.table.likeness import Likeness
from dbicl.io.table.names import (
    QUANTITIES,
    SIDE_MEASURES,
    SPREADS,
    STATISTICS,
    SUMMARIES,
    names_amount,
    stem,
    words,
)
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError

_SEPARATORS = re.compile(r"[\W_]+")
_MOST_COMPARED = 40
_MOST_OFFERED = 8
_NORMALISED = {"lfq", "maxlfq", "corrected", "normalized", "normalised"}


class Quantity(NamedTuple):
    pattern: str
    columns: Array
    """One for each sample, in the same order for every quantity."""
    words: frozenset[str]
    """Those of its pattern that the other quantities do not share."""


def one_quantity(table: Columns, free: Array) -> Array:
    """Nobody means to search p-values, errors or fold changes. Among other quantities, the user chooses."""
    while quantities := _quantities_among(table, free):
        aside = [each for each in quantities if each.words & STATISTICS]
        aside += [each for each in quantities if aside and each.words == {"z"}]
        if any("".join(each.words).isdigit() for each in quantities):  # Replicates, beside their mean.
            aside += [each for each in quantities if each.words and each.words <= SUMMARIES | SPREADS]
        if not aside:
            raise _choose_one(table, free)
        free = _without(free, aside)
    return _without_extras(table, free)


def picked_samples(table: Columns, free: Array, patterns: tuple[str, ...]) -> Array:
    """A quantity's own pattern picks it alone, so "* Intensity" leaves out "A MaxLFQ Intensity"."""
    quantities, picked = list(chain(*_all_crossings(table, free))), []
    for pattern in patterns:
        matched = np.intersect1d(np.array(table.matching(pattern), int), free)
        if own := [each for each in quantities if each.pattern.lower() == pattern.lower() != "*"]:
            # By their stems, because a sample may lack one of the other quantities.
            is_own = np.isin(table.stems[matched], table.stems[own[0].columns])
            if len(loose := _without(matched[~is_own], quantities)):
                notice(f"{table.place}: {table.some(loose)} is left out. If a sample, add it to --columns.")
            matched = _without_extras(table, matched[is_own])
        picked.append(matched[table.may_hold_values[matched] | (len(matched) == 1)])
        if not len(picked[-1]):
            raise InputError(
                f"{table.place}: --columns {typed(pattern)} matches no column of numbers among "
                f"{table.some(free[~table.is_text[free]], 5)}. Write * for any text."
            )
    samples = np.unique(np.concatenate(picked))
    if len(mixed := [each.pattern for each in quantities if np.isin(each.columns, samples).any()]) > 1:
        notice(f"{table.place}: --columns picks several quantities as samples: {some_of(mixed)}.")
    return samples


def unlikeliness(table: Columns, columns: Array) -> tuple[bool | int, ...]:
    """What is most often wanted is all numbers, named as an amount, finely measured, and normalised."""
    each_words = [words(table.names[each]) for each in columns[:20].tolist()]
    shared, values = frozenset.intersection(*each_words), table.values[:, columns[:4]]
    return (
        bool(table.is_word[:, columns].any() and not shared & QUANTITIES),
        2 * sum(bool(each & SIDE_MEASURES) for each in each_words) > len(each_words),
        not names_amount(shared),
        len(np.unique(values)) < len(values),
        not shared & _NORMALISED,
        -len(columns),
    )


def _without(columns: Array, quantities: Sequence[Quantity]) -> Array:
    return np.setdiff1d(columns, np.concatenate([each.columns for each in quantities]))


def _without_extras(table: Columns, columns: Array) -> Array:
    """Without "A_conf_lo" beside "A", or an "Intensity" that is the sum of "Intensity A" and the like."""
    by_name = {table.names[each]: each for each in columns[~table.is_text[columns]].tolist()}
    extras, parts = list[int](), defaultdict[int, list[int]](list)
    for name, column in by_name.items():
        for gap in _SEPARATORS.finditer(name, 1):
            if (whole := by_name.get(name[: gap.start()])) is not None:
                (extras if words(name[gap.end() :]) & STATISTICS else parts[whole]).append(column)
    extras += [whole for whole, own in parts.items() if table.likeness.is_summary(whole, np.array(own))]
    return np.setdiff1d(columns, np.array(extras, int))


def _all_crossings(table: Columns, free: Array) -> Iterator[list[Quantity]]:
    """Quantities may be given by run, by sample and by group in one table."""
    while quantities := _quantities_among(table, free):
        yield quantities
        free = _without(free, quantities)


def _quantities_among(table: Columns, free: Array) -> list[Quantity]:
    """Those with the most samples. Groups and replicates cross too, but are one quantity."""
    is_bounded = table.flags(free[table.is_text[free]], lambda each: table.texts(each)[0].startswith("<"))
    columns = free[(table.may_hold_values | is_bounded)[free]]
    crossings = _crossings(table.names, columns)
    return next((each for each in crossings if _differ(each, table.likeness, len(columns))), [])


def _crossings(names: Sequence[str], columns: Array) -> Iterator[list[Quantity]]:
    """The sets of prefixes, or of suffixes, that several names take in full. The most taken come first."""
    taken: defaultdict[tuple[str, bool], dict[str, int]] = defaultdict(dict)
    for column in columns.tolist():
        name = names[column]
        taken[name, True]["*"] = taken[name, False]["*"] = column
        for gap in _SEPARATORS.finditer(name, 1, len(name) - 1):
            taken[name[gap.end() :], True][glob.escape(name[: gap.end()]) + "*"] = column
            taken[name[: gap.start()], False]["*" + glob.escape(name[gap.start() :])] = column
    counts = Counter(frozenset(affixes) for affixes in taken.values() if 1 < len(affixes) <= _MOST_COMPARED)
    shared = sorted(counts, key=lambda each: (-counts[each], -len(each), min(map(len, each))))
    for affixes in (each for each in shared[:_MOST_COMPARED] if counts[each] > 1):
        # A sample whose name begins another's, as "wt" does "wt_drug", takes more affixes than these.
        samples = [each for each in taken.values() if each.keys() >= affixes]
        common = frozenset.intersection(*map(words, affixes))
        yield [
            Quantity(affix, np.array([sample[affix] for sample in samples]), words(affix) - common)
            for affix in sorted(affixes, key=samples[0].__getitem__)
        ]


def _differ(crossing: list[Quantity], likeness: Likeness, n_columns: int) -> bool:
    if any(each.words & (QUANTITIES | STATISTICS) for each in crossing):
        return True
    if 2 * len(crossing) * len(crossing[0].columns) < n_columns:  # Among many names, a few cross by chance.
        return False
    filled = [each for each in crossing if likeness.count[each.columns].all()]
    return any(
        stem(one.pattern) != stem(other.pattern) and likeness.other_quantity(one.columns, other.columns)
        for one, other in combinations(filled[:8], 2)
    )


def _choose_one(table: Columns, free: Array) -> InputError:
    crossings = list(_all_crossings(table, free))
    offers = [(unlikeliness(table, each.columns), each.pattern, each.columns) for each in chain(*crossings)]
    best = min(crossings, key=lambda each: min(unlikeliness(table, one.columns) for one in each))
    first, n_samples = min(columns.min() for *_, columns in offers), len(best[0].columns)
    # The samples may be among the columns that cross no others.
    rest, least = (
        _without(free[~table.is_text[free]], list(chain(*crossings))),
        min(each[0] for each in offers),
    )
    while len(group := table.likeness.largest_group(rest)) > 1:
        rest = np.setdiff1d(rest, group)
        offers += [(own, "*", group)] if (own := unlikeliness(table, group)) < least else []
    offers.sort(key=lambda each: each[0])
    choices = " or ".join(table.offer(columns, pattern) for _, pattern, columns in offers[:_MOST_OFFERED])
    return InputError(
        f"{table.place}: each of {n_samples} samples has {len(best)} columns, which are different "
        f"quantities. Choose one: {choices}. If they are all samples, pass --first-sample "
        f"{table.argument(first)}."
    )
