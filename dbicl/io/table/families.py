"""Columns that give several quantities for each sample, as "A count", "A TPM", "B count" and "B TPM" do."""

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
from dbicl.io.table.names import QUANTITIES, names_statistic, stem, words
from dbicl.io.table.offers import demerit, offers
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError

_SEPARATORS = re.compile(r"[\W_]+")
_MOST_COMPARED = 40


class Family(NamedTuple):
    pattern: str
    columns: Array
    """One for each sample, in the same order in every family."""
    words: set[str]
    """Those of its pattern that not all families share."""


def one_quantity(table: Columns, free: Array) -> Array:
    """Nobody means to search p-values, errors or fold changes. Among other quantities, the user chooses."""
    while families := _families_among(table, free):
        if not any(names_statistic(each.words) for each in families):
            raise _choose_one(table, free)
        # Beside a p-value, a "z" is a statistic too.
        aside = [each for each in families if names_statistic(each.words) or each.words == {"z"}]
        free = np.setdiff1d(free, np.concatenate([each.columns for each in aside]))
    return _without_extras(table, free)


def picked_samples(table: Columns, free: Array, patterns: tuple[str, ...]) -> Array:
    """A family's own pattern picks it alone, so "* Intensity" leaves out "A MaxLFQ Intensity"."""
    families = list(chain(*_all_grids(table, free)))
    picked = []
    for pattern in patterns:
        matched = np.intersect1d(np.array(table.matching(pattern), int), free)
        if own := [family.columns for family in families if family.pattern.lower() == pattern.lower() != "*"]:
            # By their stems, because a sample may lack one of the other quantities.
            stems = {table.stems[each] for each in own[0].tolist()}
            is_own = np.array([table.stems[each] in stems for each in matched.tolist()], bool)
            if len(
                loose := np.setdiff1d(matched[~is_own], np.concatenate([each.columns for each in families]))
            ):
                notice(
                    f"{table.place}: {table.some(loose)} is left out. If a sample, name it in --columns too."
                )
            matched = _without_extras(table, matched[is_own])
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


def _without_extras(table: Columns, columns: Array) -> Array:
    """Without "A_conf_lo" beside "A", or an "Intensity" that is the sum of "Intensity A" and the like."""
    by_name = {table.names[each]: each for each in columns[~table.is_text[columns]].tolist()}
    extras: list[int] = []
    parts = defaultdict[int, list[int]](list)
    for name, column in by_name.items():
        for gap in _SEPARATORS.finditer(name, 1):
            if name[: gap.start()] in by_name:
                is_statistic = names_statistic(words(name[gap.end() :]))
                (extras if is_statistic else parts[by_name[name[: gap.start()]]]).append(column)
    extras += [
        whole
        for whole, own in parts.items()
        if len(own) > 1 and table.likeness.is_summary(whole, np.array(own))
    ]
    return np.setdiff1d(columns, np.array(extras, int))


def _all_grids(table: Columns, free: Array) -> Iterator[list[Family]]:
    """Quantities may be given by run, by sample and by group in one table."""
    while families := _families_among(table, free):
        yield families
        free = np.setdiff1d(free, np.concatenate([each.columns for each in families]))


def _families_among(table: Columns, free: Array) -> list[Family]:
    """Those with the most samples. Groups and replicates cross too, but are one quantity."""
    is_bounded = table.flags(free[table.is_text[free]], lambda each: table.texts(each)[0].startswith("<"))
    columns = free[(~table.is_text | (table.n_numbers > 0) | is_bounded)[free]]
    grids = _grids(table.names, columns)
    return next((grid for grid in grids if _differ(grid, table.likeness, len(columns))), [])


def _grids(names: Sequence[str], columns: Array) -> Iterator[list[Family]]:
    """The sets of prefixes, or of suffixes, that several names take in full. The most taken come first."""
    taken: defaultdict[tuple[str, bool], dict[str, int]] = defaultdict(dict)
    for column in columns.tolist():
        name = names[column]
        taken[name, True]["*"] = taken[name, False]["*"] = column
        for gap in _SEPARATORS.finditer(name, 1, len(name) - 1):
            taken[name[gap.end() :], True][name[: gap.end()] + "*"] = column
            taken[name[: gap.start()], False]["*" + name[gap.start() :]] = column
    counts = Counter(frozenset(affixes) for affixes in taken.values() if 1 < len(affixes) <= _MOST_COMPARED)
    shared = sorted(counts, key=lambda each: (-counts[each], -len(each), min(map(len, each))))
    for affixes in (each for each in shared[:_MOST_COMPARED] if counts[each] > 1):
        # A sample whose name begins another's, as "wt" does "wt_drug", takes more affixes than these.
        samples = [each for each in taken.values() if each.keys() >= affixes]
        common = set.intersection(*map(words, affixes))
        yield [
            Family(
                "*".join(map(glob.escape, affix.split("*"))),
                np.array([sample[affix] for sample in samples]),
                words(affix) - common,
            )
            for affix in sorted(affixes, key=samples[0].__getitem__)
        ]


def _differ(grid: list[Family], likeness: Likeness, n_columns: int) -> bool:
    if any(family.words & QUANTITIES or names_statistic(family.words) for family in grid):
        return True
    if 2 * len(grid) * len(grid[0].columns) < n_columns:  # Among many names, a few cross by chance.
        return False
    filled = [family for family in grid if likeness.count[family.columns].all()]
    for first, second in combinations(filled[:8], 2):
        one, other = first.columns[:20], second.columns[:20]
        if stem(first.pattern) != stem(second.pattern) and (
            likeness.other_kind(one, other).all()
            or likeness.other_kind(other, one).all()
            or likeness.other_scale(one, other).all()
            or likeness.is_rescaled(one.tolist(), other.tolist())
        ):
            return True
    return False


def _choose_one(table: Columns, free: Array) -> InputError:
    grids = list(_all_grids(table, free))
    groups = [family.columns for family in chain(*grids)]
    first = min(map(min, groups))
    best = min(grids, key=lambda grid: min(demerit(table, family.columns) for family in grid))
    # The samples may be among the columns that cross no others.
    rest = table.likeness.groups(np.setdiff1d(free[~table.is_text[free]], np.concatenate(groups)))
    least = min(demerit(table, each) for each in groups)
    groups += [each for each in rest if len(each) > len(best[0].columns) or demerit(table, each) < least]
    patterns = {int(family.columns[0]): family.pattern for family in chain(*grids)}
    return InputError(
        f"{table.place}: each of {len(best[0].columns)} samples has {len(best)} columns, which are different "
        f"quantities. Choose one: {offers(table, groups, patterns)}. "
        f"If they are all samples, pass --first-sample {table.argument(first)}."
    )
