"""Which columns of numbers are samples, not lengths, ids or p-values. docs/formats.md has the rule.

An annotation shows by its values, its name and its place. Two signs settle it, and one raises a doubt.
Every mask here has a place for each of the table's columns.
"""

import re
from collections import Counter

import numpy as np

from dbicl.io.reading import notice
from dbicl.io.table import names as vocabulary
from dbicl.io.table.columns import Columns
from dbicl.io.table.long import long_values
from dbicl.io.table.names import consists_of, names_amount, names_sample_fact, stem, words
from dbicl.io.table.quantities import one_quantity
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError

_OUTER_COLUMNS = 200
"""Among thousands of samples, weighing every name would take longer than reading the values."""
_FIRST_WORD = re.compile(r"^[^\W\d_]{2,}")
_SUMMARY_WORDS = vocabulary.SUMMARIES | vocabulary.SPREADS
_HINTS = frozenset(
    word
    for word in (vocabulary.ANNOTATIONS | vocabulary.QUANTITIES) - vocabulary.SAMPLE_WORDS
    if len(word) > 1
)


def find_samples(table: Columns, free: Array, turned: bool) -> Array:
    """The samples among the ``free`` columns, or the features where the table is to be ``turned``."""
    free = free if turned else long_values(table, free)
    if len({*table.stems[free]}) == 1 < len(free):
        return free
    samples = _among_one_quantity(table, free if turned else one_quantity(table, free), turned)
    # Text before the samples is no surprise.
    aside = np.setdiff1d(free, samples)
    is_late = (aside > samples.min(initial=len(table.names))) & (not turned)
    if len(samples) and len(aside := aside[is_late | ~table.is_text[aside]]):
        notice(f"{table.place}: read as annotations: {table.some(aside, 8)}.")
    return samples


def _among_one_quantity(table: Columns, free: Array, turned: bool) -> Array:
    numeric, outer = free[~table.is_text[free]], np.delete(free, np.s_[_OUTER_COLUMNS:-_OUTER_COLUMNS])
    is_named = _named(table, outer, turned)
    worded = outer[:0] if turned else outer  # Any word may be part of a feature's name.
    if len(typical := _typical_samples(table, numeric, worded, is_named)):
        samples = _like(table, typical, free, worded, is_named, turned)
    elif not turned and 2 < len(numeric) > len(table.likeness.largest_group(numeric)) > 0:
        samples = numeric[:0]
    else:
        return free[table.may_hold_values[free]]
    if not len(samples):
        raise table.no_samples(
            f"there is no sample among {table.some(numeric, 6)}, which are statistics", numeric[0]
        )
    quantities = [words(table.names[each]) & vocabulary.QUANTITIES for each in samples[:20]]
    if not turned and all(quantities) and len(set(quantities)) == len(samples) > 1:
        raise table.no_samples(f"{table.some(samples)} are different quantities of one sample", samples[0])
    return samples


def _named(table: Columns, columns: Array, turned: bool) -> Array:
    """Whether a column's whole name is that of an annotation."""
    names, facts = table.names, vocabulary.IDENTIFIERS | vocabulary.SAMPLE_FACTS
    is_named = table.flags(
        columns,
        lambda each: (
            names_sample_fact(names[each], facts)
            if turned
            else consists_of(names[each], vocabulary.ANNOTATIONS)
        ),
    )
    never_fractional, fractional = vocabulary.IDENTIFIERS | vocabulary.PLACES, table.likeness.fractional > 0
    is_named &= ~table.flags(
        columns[fractional[columns]], lambda each: consists_of(names[each], never_fractional)
    )
    # Initials such as FC, GC and B name samples too, so they count only beside a longer name.
    is_long = is_named & table.flags(columns, lambda each: turned or len(names[each]) > 2)
    has_derived = any(words(names[each]) & vocabulary.DERIVED for each in columns.tolist())
    return is_named if has_derived or (is_long & ~table.is_text).any() else is_long


def _typical_samples(table: Columns, numeric: Array, worded: Array, is_named: Array) -> Array:
    """The largest group of like values. One whose names suggest annotations must be twice as large."""
    if is_named[numeric].all():
        return numeric[:0]
    is_amount = table.flags(worded, lambda each: names_amount(words(table.names[each])))
    is_hinted = table.flags(worded, lambda each: bool(words(table.names[each]) & _HINTS))
    is_short = table.flags(worded, lambda each: len(table.names[each]) < 3)
    plain, widest, amounts = (
        table.likeness.largest_group(numeric[mask[numeric]])
        for mask in (is_short | ~(is_named | is_hinted), is_short | ~is_named, is_amount)
    )
    # Beside "Abundance F1" and "Abundance F2", a few unknown names are more likely counts of something.
    if len(amounts) > 1 and not is_amount[widest].any() and is_hinted[widest].mean() >= 0.5:
        return amounts
    return plain if 2 * len(plain) >= len(widest) and len(plain) > 1 else widest


def _like(table: Columns, typical: Array, free: Array, worded: Array, is_named: Array, turned: bool) -> Array:
    """The ``typical`` samples, and the other columns that show no sign of being annotations."""
    names, likeness, every = table.names, table.likeness, np.arange(len(table.names))
    middle = [words(names[each]) for each in typical[len(typical) // 2 :][:2].tolist()]
    shared = frozenset.intersection(*middle) if len(typical) > 2 else frozenset()
    own = {each: words(names[each]) - shared for each in worded.tolist()}
    is_derived = table.flags(worded, lambda each: bool(own[each] & vocabulary.DERIVED))
    n_of_stem = Counter(table.stems)
    is_hinted = table.flags(
        worded, lambda each: n_of_stem[table.stems[each]] == 1 < len(own[each]) and bool(own[each] & _HINTS)
    )
    is_hinted |= is_named | is_derived

    is_other_kind = (
        likeness.other_kind(every, typical) | likeness.is_serial(every, typical)
    ) & ~table.is_text
    is_unlike = is_other_kind | (likeness.other_scale(every, typical) & ~table.is_text & (not turned))
    # A column that is named as the samples are is one, be it a failed library or full of bad cells.
    is_alike = ~(is_unlike | is_named | is_derived | table.is_text) & (likeness.count > 0)
    is_single = ~_in_series(table, free, free[is_alike[free]]) | is_derived
    is_unlike[worded] |= likeness.other_pattern(worded, typical) & is_single[worded]
    has_series = is_single[typical].mean() < 0.5

    def is_annotation(column: int) -> bool:
        is_outside, others = not typical[0] < column < typical[-1], typical[typical != column]
        if table.is_text[column]:  # A sample may be mostly "<0.5".
            is_varied = len(set(map(stem, table.words_in(column)))) > 2
            return is_hinted[column] or is_varied or not table.n_numbers[column] or column < typical[0]
        if not table.n_numbers[column]:
            return is_outside and bool(is_named[column] or has_series)
        if is_outside and table.is_padded(column):
            return not table.is_padded(typical[len(typical) // 2])
        if own.get(column, frozenset()) & _SUMMARY_WORDS and likeness.is_summary(column, others):
            return True
        if not (is_hinted[column] and len(others)):
            return False
        is_plainly_named = is_derived[column] or (is_named[column] and len(names[column]) > 2)
        return turned or is_unlike[column] or (is_plainly_named and likeness.differs(column, others))

    is_aside = table.flags(free[is_single[free]], is_annotation)
    n_statistics = (is_aside & is_derived).any() * is_derived.sum()  # They come together.
    is_aside |= is_derived & (n_statistics > 0)
    # An annotation may cut a column off from the run that holds most samples.
    runs, kept = np.cumsum(is_aside), free[~is_aside[free]]
    sizes = np.bincount(runs[kept], ~is_unlike[kept], 1)
    is_apart = (runs != sizes.argmax()) & (2 * sizes.max() > sizes.sum()) & is_single
    samples: Array = kept[~(is_apart & (is_unlike | is_hinted))[kept]]

    if 0 < len(samples) < n_statistics and likeness.is_unit[samples].all() and not has_series:
        raise InputError(
            f"{table.place}: {table.some(samples)} may be p-values, like the columns beside them. "
            f"If they are the samples, pass {table.offer(samples)}. Else name others."
        )
    if len(samples) > 2:
        is_odd = (is_unlike & is_single)[samples]
        at_edge = np.minimum.accumulate(is_odd) | np.minimum.accumulate(is_odd[::-1])[::-1]
        in_doubt = is_apart[samples] | at_edge | (is_odd & is_other_kind[samples] & (not turned))
        if in_doubt.any() and not in_doubt.all():
            cause = "unlike the others in values" if is_odd[in_doubt].any() else "apart from the others"
            raise _doubt(table, samples[in_doubt], samples[~in_doubt], cause, turned)
        is_odd[[0, -1]] |= (is_single & (has_series | is_named))[samples[[0, -1]]]
        if is_odd.any() and not turned:
            notice(
                f"{table.place}: {table.some(samples[is_odd])} is read as values. If not, pass --annotation."
            )
    return samples


def _in_series(table: Columns, free: Array, alike: Array) -> Array:
    """Whether a name has the stem of a column with like values, or begins or ends as most of them do."""
    stems, own = Counter(table.stems[alike]), set(alike.tolist())
    in_series = table.flags(free, lambda each: stems[table.stems[each]] > (each in own))
    for step in 1, -1:
        found = {each: "".join(_FIRST_WORD.findall(table.names[each][::step])) for each in free.tolist()}
        for word, count in Counter(found[each] for each in own).most_common(1):
            if word and count > max(2, 0.8 * len(own)):
                in_series[[each for each in found if found[each] == word and not table.is_text[each]]] = True
    return in_series


def _doubt(table: Columns, odd: Array, others: Array, cause: str, turned: bool) -> InputError:
    said = f"{table.place}: {table.some(odd, 4)} {'is' if len(odd) == 1 else 'are'} {cause}"
    first = f"--first-sample {table.argument(min(odd[0], others[0]))}"
    if not turned and (len(odd) > 20 or (len(others) > 100 and table.likeness.are_features(others))):
        return InputError(f"{said}, as features are. Pass --transpose if they are, or {first} if not.")
    named = " ".join(f"--annotation {table.argument(each)}" for each in odd[:4].tolist())
    cure = f"Pass {table.offer(others)}{f' or {named}' * (len(odd) < 5)} if so, or {first} if not."
    turn = " If the samples are the rows, pass --transpose." if not turned and len(others) > 20 else ""
    return InputError(f"{said}, and may be no sample. {cure}{turn}")
