"""Which columns of numbers are samples, not lengths, ids or p-values. docs/formats.md has the rule."""

import re
from collections import Counter

import numpy as np

from dbicl.io.reading import notice
from dbicl.io.table import names as naming
from dbicl.io.table.columns import Columns
from dbicl.io.table.families import one_quantity
from dbicl.io.table.offers import offers
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError

_OUTER_COLUMNS = 200
"""Among thousands of samples, weighing every name would take longer than reading the values."""
_FIRST_WORD = re.compile(r"^[^\W\d_]{2,}")


def find_samples(table: Columns, free: Array, turned: bool) -> Array:
    """The samples among the ``free`` columns, or the features where the table is to be ``turned``."""
    if len({table.stems[each] for each in free.tolist()}) == 1 and len(free) > 1:
        return free
    free = free if turned else one_quantity(table, free)
    numeric, outer = free[~table.is_text[free]], np.delete(free, np.s_[_OUTER_COLUMNS:-_OUTER_COLUMNS])
    is_named = _named(table, outer, turned)
    worded = outer[:0] if turned else outer  # Any word may be part of a feature's name.
    if len(core := _core(table, numeric, worded, is_named)):
        samples = _Signs(table, free, worded, core, is_named, turned).samples()
    elif not turned and 2 < len(numeric) > len(core := table.likeness.largest_group(numeric)) > 0:
        samples = numeric[:0]
    else:
        return free[~table.is_text[free] | (table.n_numbers[free] > 0)]
    quantities = [frozenset(naming.words(table.names[each]) & naming.QUANTITIES) for each in samples[:20]]
    if not len(samples) and len(core):
        cause = f"there is no sample among {table.some(numeric, 6)}, which are statistics"
    elif not turned and all(quantities) and len(set(quantities)) == len(samples) > 1:
        cause = f"{table.some(numeric := samples)} are different quantities of one sample"
    else:
        return samples
    raise table.no_samples(cause, numeric[0])


def _named(table: Columns, columns: Array, turned: bool) -> Array:
    """Whether a column's whole name is that of an annotation."""
    names, fractional = table.names, table.likeness.fractional > 0
    is_named = table.flags(
        columns, lambda each: naming.names_annotation(names[each], turned, fractional[each])
    )
    # Initials such as FC, GC and B name samples too, so they count only beside a longer name.
    is_long = is_named & table.flags(columns, lambda each: turned or len(names[each]) > 2)
    is_derived = (naming.is_derived(naming.words(names[each])) for each in columns.tolist())
    return is_named if (is_long & ~table.is_text).any() or any(is_derived) else is_long


def _core(table: Columns, numeric: Array, worded: Array, is_named: Array) -> Array:
    """The largest group of like values. One whose names suggest annotations must be twice as large."""
    if is_named[numeric].all():
        return numeric[:0]
    is_amount = table.flags(worded, lambda each: naming.names_amount(naming.words(table.names[each])))
    is_doubted = table.flags(worded, lambda each: naming.mentions_annotation(naming.words(table.names[each])))
    is_short = table.flags(worded, lambda each: len(table.names[each]) < 3)
    plain, widest = (
        table.likeness.largest_group(numeric[(is_short | ~mask)[numeric]])
        for mask in (is_named | is_doubted, is_named)
    )
    amounts = table.likeness.largest_group(numeric[is_amount[numeric]])
    # Beside "Abundance F1" and "Abundance F2", a few unknown names are more likely counts of something.
    if len(amounts) > 1 and not is_amount[widest].any() and is_doubted[widest].mean() >= 0.5:
        return amounts
    return plain if 2 * len(plain) >= len(widest) and len(plain) > 1 else widest


class _Signs:
    """Values, name and place are the signs of an annotation. Each mask has a place for every column."""

    def __init__(
        self, table: Columns, free: Array, worded: Array, core: Array, is_named: Array, turned: bool
    ) -> None:
        self.table, self.free, self.core, self.is_named, self.turned = table, free, core, is_named, turned
        names, likeness, numeric = table.names, table.likeness, free[~table.is_text[free]]
        is_other_kind = likeness.other_kind(numeric, core) | likeness.is_serial(numeric, core)
        self.is_unlike, self.is_other_kind = np.zeros((2, len(names)), bool)
        self.is_other_kind[numeric] = is_other_kind
        self.is_unlike[numeric] = is_other_kind | (likeness.other_scale(numeric, core) & (not turned))
        middle = [naming.words(names[each]) for each in core[len(core) // 2 :][:2].tolist()]
        shared = set.intersection(*middle) if len(core) > 2 else set()
        self.words = words = {each: naming.words(names[each]) - shared for each in worded.tolist()}
        self.is_derived = table.flags(worded, lambda each: naming.is_derived(words[each]))
        # A column that is named as the samples are is one, be it a failed library or full of bad cells.
        is_alike = ~(self.is_unlike | is_named | self.is_derived) & (likeness.count > 0)
        self.is_kin = _kin(table, free, numeric[is_alike[numeric]]) & ~self.is_derived
        self.has_pattern = self.is_kin[core].mean() > 0.5
        strays, stems = worded[~self.is_kin[worded]], Counter(table.stems)
        self.is_unlike[strays] |= likeness.is_unrelated(strays, core) | likeness.other_sign(strays, core)
        alone = strays[[stems[table.stems[each]] == 1 < len(words[each]) for each in strays.tolist()]]
        self.is_mentioned = table.flags(alone, lambda each: naming.mentions_annotation(words[each]))
        self.is_mentioned |= is_named | self.is_derived

    def samples(self) -> Array:
        """Two signs settle it, and one may raise a doubt."""
        table, free, is_stray = self.table, self.free, ~self.is_kin
        is_aside = table.flags(free[is_stray[free]], self._is_annotation)
        if (is_aside & self.is_derived).any():  # Statistics come together.
            is_aside |= self.is_derived
        # An annotation may cut a column off from the run that holds most samples.
        runs, kept = np.cumsum(is_aside), free[~is_aside[free]]
        sizes = np.bincount(runs[kept], ~self.is_unlike[kept], 1)
        is_apart = (runs != sizes.argmax()) & (2 * sizes.max() > sizes.sum()) & is_stray
        samples: Array = kept[~(is_apart & (self.is_unlike | self.is_mentioned))[kept]]
        is_outnumbered = 0 < len(samples) < (is_aside & self.is_derived).sum()
        if is_outnumbered and table.likeness.is_unit[samples].all() and not self.has_pattern:
            raise InputError(
                f"{table.place}: {table.some(samples)} may be p-values, like the columns beside them. "
                f"If they are the samples, pass --columns {table.picking(samples)}. Else name others."
            )
        if len(samples) < 3:
            return samples
        is_odd = (self.is_unlike & is_stray)[samples]
        at_edge = np.minimum.accumulate(is_odd) | np.minimum.accumulate(is_odd[::-1])[::-1]
        in_doubt = is_apart[samples] | at_edge | (is_odd & self.is_other_kind[samples] & (not self.turned))
        if in_doubt.any() and not in_doubt.all():
            cause = "unlike the others in values" if is_odd[in_doubt].any() else "apart from the others"
            raise _doubt(table, samples[in_doubt], samples[~in_doubt], cause, self.turned)
        is_odd[[0, -1]] |= (is_stray & (self.has_pattern | self.is_named))[samples[[0, -1]]]
        if is_odd.any() and not self.turned:
            odd = table.some(samples[is_odd])
            notice(f"{table.place}: {odd} is read as values. If not, pass --annotation.")
        return samples

    def _is_annotation(self, column: int) -> bool:
        """Wherever it stands."""
        table, likeness, core = self.table, self.table.likeness, self.core
        if table.is_text[column]:
            if self.is_mentioned[column] or not table.n_numbers[column] or column < core[0]:
                return True
            return len(set(map(naming.stem, table.words_in(column)))) > 2  # A sample may be mostly "<0.5".
        if not table.n_numbers[column]:
            return bool((self.is_named[column] or self.has_pattern) and not core[0] < column < core[-1])
        if not core[0] < column < core[-1] and table.is_padded(column):
            return not table.is_padded(core[len(core) // 2])
        if not self.is_mentioned[column] or not len(others := core[core != column]):
            return False
        is_plain = self.is_derived[column] or (self.is_named[column] and len(table.names[column]) > 2)
        return bool(
            self.turned
            or self.is_unlike[column]
            or (self.words[column] & naming.SUMMARIES and likeness.is_summary(column, others))
            or (is_plain and likeness.differs(column, others))
        )


def _kin(table: Columns, free: Array, alike: Array) -> Array:
    """Whether a name has the stem of a column with like values, or begins or ends as most of them do."""
    stems = Counter(table.stems[each] for each in alike.tolist())
    own = set(alike.tolist())
    is_kin = table.flags(free, lambda each: stems[table.stems[each]] > (each in own))
    for step in 1, -1:
        found = {each: "".join(_FIRST_WORD.findall(table.names[each][::step])) for each in free.tolist()}
        for word, count in Counter(found[each] for each in own).most_common(1):
            if word and count > max(2, 0.8 * len(own)):
                is_kin[[each for each in found if found[each] == word and not table.is_text[each]]] = True
    return is_kin


def _doubt(table: Columns, odd: Array, others: Array, cause: str, turned: bool) -> InputError:
    said = f"{table.place}: {table.some(odd, 4)} {'is' if len(odd) == 1 else 'are'} {cause}"
    first = f"--first-sample {table.argument(min(odd[0], others[0]))}"
    if not turned and (len(odd) > 20 or (len(others) > 100 and table.likeness.are_features(others))):
        return InputError(f"{said}, as features are. Pass --transpose if they are, or {first} if not.")
    named = " ".join(f"--annotation {table.argument(each)}" for each in odd[:4].tolist())
    cure = f"Pass {offers(table, [others])}{f' or {named}' * (len(odd) < 5)} if so, or {first} if not."
    turn = " If the samples are the rows, pass --transpose." if not turned and len(others) > 20 else ""
    return InputError(f"{said}, and may be no sample. {cure}{turn}")
