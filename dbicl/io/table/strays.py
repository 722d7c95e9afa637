"""Columns of numbers that stand beside the samples, such as a length, an id or a p-value."""

import re
from collections import Counter

import numpy as np

from dbicl.io.reading import notice
from dbicl.io.table import names as naming
from dbicl.io.table.columns import Columns
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError

_OUTER_COLUMNS = 200
_FIRST_WORD = re.compile(r"^[^\W\d_]{2,}")


def without_strays(table: Columns, free: Array, turned: bool) -> Array:
    """Values, name and place are the signs of an annotation. Two settle it, and one may raise a doubt."""
    numeric, is_named = free[~table.is_text[free]], _named(table, free, turned)
    core = _core(table, numeric, is_named, turned)
    if not len(core):
        core = table.likeness.largest_group(numeric)
        if not turned and 2 < len(numeric) > len(core) > 0 and len(table.values) > 3:
            raise InputError(
                f"{table.place}: there is no sample among {table.some(numeric, 6)}, which are statistics. "
                f"Give a table with a column for each, or pass --first-sample {table.argument(numeric[0])}."
            )
        if turned or not len(core):
            return free[~table.is_text[free] | (table.n_numbers[free] > 0)]
    signs = _Signs(table, free, core, is_named, turned)
    is_suspect = signs.is_mentioned | table.is_text | (table.n_numbers == 0)
    is_suspect[signs.edges] = True
    is_aside = table.flags(free[(is_suspect & ~signs.is_kin)[free]], signs.settle)
    if (is_aside & signs.is_derived).any():  # Statistics come together.
        is_aside |= signs.is_derived
    is_apart = _apart(free[~is_aside[free]], is_aside, signs.is_unlike) & ~signs.is_kin
    samples = free[~(is_aside | (is_apart & (signs.is_unlike | signs.is_mentioned)))[free]]
    if len(samples) < 3:
        return samples
    is_odd = (signs.is_unlike & ~signs.is_kin)[samples]
    at_edge = np.minimum.accumulate(is_odd) | np.minimum.accumulate(is_odd[::-1])[::-1]
    in_doubt = is_apart[samples] | at_edge | (is_odd & signs.is_other_kind[samples] & (not turned))
    if in_doubt.any() and not in_doubt.all():
        cause = (
            "unlike the other columns in values" if is_odd[in_doubt].any() else "apart from the other columns"
        )
        raise _doubt(table, samples[in_doubt], samples[~in_doubt], cause, turned)
    is_odd[[0, -1]] |= (~signs.is_kin & (signs.has_pattern | is_named))[samples[[0, -1]]]
    if is_odd.any() and not turned:
        notice(f"{table.place}: {table.some(samples[is_odd])} is read as values. If not, pass --annotation.")
    return samples


def _core(table: Columns, numeric: Array, is_named: Array, turned: bool) -> Array:
    """The largest group of like values. One whose names suggest annotations must be twice as large."""
    worded = _outer(numeric)[: 0 if turned else None]
    is_doubted = table.flags(worded, lambda each: naming.mentions_annotation(naming.words(table.names[each])))
    is_short = table.flags(worded, lambda each: len(table.names[each]) < 3)
    if is_named[numeric].all():
        return numeric[:0]
    plain, widest = (
        table.likeness.largest_group(numeric[(is_short | ~mask)[numeric]])
        for mask in (is_named | is_doubted, is_named)
    )
    return plain if 2 * len(plain) >= len(widest) and len(plain) > 1 else widest


def _outer(columns: Array) -> Array:
    """In a table of thousands of samples, reading every name would take longer than reading the values."""
    return np.delete(columns, np.s_[_OUTER_COLUMNS:-_OUTER_COLUMNS])


def _named(table: Columns, free: Array, turned: bool) -> Array:
    """Whether a column's whole name is that of an annotation."""
    names = table.names
    is_named = table.flags(_outer(free), lambda each: naming.names_annotation(names[each], turned))
    fractional = np.flatnonzero(is_named & ~table.is_text & (table.likeness.fractional > 0))
    is_named &= ~table.flags(fractional, lambda each: naming.names_whole_numbers(names[each]))
    # Initials such as FC, GC and B name samples too, so they count only beside a longer name.
    is_long = table.flags(np.flatnonzero(is_named), lambda each: turned or len(names[each]) > 2)
    is_derived = (naming.is_derived(naming.words(names[each])) for each in _outer(free).tolist())
    return is_named if (is_long & ~table.is_text).any() or any(is_derived) else is_long


class _Signs:
    """Each mask has a place for every column. ``core`` is the largest group of like values."""

    def __init__(self, table: Columns, free: Array, core: Array, is_named: Array, turned: bool) -> None:
        self.table, self.core, self.is_named, self.turned = table, core, is_named, turned
        names, likeness, numeric = table.names, table.likeness, free[~table.is_text[free]]
        self.edges = numeric[[0, -1]]
        self.is_unlike, self.is_other_kind = np.zeros((2, len(names)), bool)
        self.is_other_kind[numeric] = likeness.other_kind(numeric, core) | likeness.is_serial(numeric, core)
        self.is_unlike[numeric] = self.is_other_kind[numeric] | (
            likeness.other_scale(numeric, core) & (not turned)
        )
        middle = [naming.words(names[each]) for each in core[len(core) // 2 :][:2].tolist()]
        self.shared = set.intersection(*middle) if len(core) > 2 else set()
        worded = free[:0] if turned else _outer(free)  # Any word may be part of a feature's name.
        self.is_derived = table.flags(worded, lambda each: naming.is_derived(self.words(each)))
        # A column that is named as the samples are is one, be it a failed library or full of bad cells.
        is_alike = ~(self.is_unlike | is_named | self.is_derived) & (likeness.count > 0)
        self.is_kin = _kin(table, free, numeric[is_alike[numeric]]) & ~self.is_derived
        self.has_pattern = self.is_kin[core].mean() > 0.5
        strays, stems = worded[~self.is_kin[worded]], Counter(table.stems)
        self.is_unlike[strays] |= likeness.is_unrelated(strays, core) | likeness.other_sign(strays, core)
        self.is_mentioned = is_named | self.is_derived
        self.is_mentioned |= table.flags(
            strays,
            lambda each: (
                stems[table.stems[each]] == 1 < len(self.words(each))
                and naming.mentions_annotation(self.words(each))
            ),
        )

    def words(self, column: int) -> set[str]:
        return naming.words(self.table.names[column]) - self.shared

    def settle(self, column: int) -> bool:
        """Whether the column is an annotation, wherever it stands."""
        table, likeness, core = self.table, self.table.likeness, self.core
        if table.is_text[column]:
            if self.is_mentioned[column] or not table.n_numbers[column] or column < core[0]:
                return True
            marks = np.array(table.texts(column), object)[table.is_word[:, column]]
            return len(set(map(naming.stem, marks))) > 2  # A sample may be mostly "n.d." or "<0.5".
        if not table.n_numbers[column]:
            return bool((self.is_named[column] or self.has_pattern) and not core[0] < column < core[-1])
        if column in self.edges and table.is_padded(column):
            return not table.is_padded(core[len(core) // 2])
        if not self.is_mentioned[column] or not len(others := core[core != column]):
            return False
        is_plain = self.is_derived[column] or (self.is_named[column] and len(table.names[column]) > 2)
        return bool(
            self.turned
            or self.is_unlike[column]
            or (self.words(column) & naming.SUMMARIES and likeness.is_summary(column, others))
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


def _apart(kept: Array, is_annotation: Array, is_unlike: Array) -> Array:
    """Whether an annotation cuts a column off from the run that holds most samples."""
    runs = np.cumsum(is_annotation)
    sizes = np.bincount(runs[kept], ~is_unlike[kept], 1)
    return np.asarray((runs != sizes.argmax()) & (2 * sizes.max() > sizes.sum()))


def _doubt(table: Columns, odd: Array, others: Array, cause: str, turned: bool) -> InputError:
    said = f"{table.place}: {table.some(odd, 4)} {'is' if len(odd) == 1 else 'are'} {cause}"
    first = f"--first-sample {table.argument(min(odd[0], others[0]))}"
    if len(odd) > 20 and not turned:
        return InputError(
            f"{said}, as features are. Pass --transpose if the samples are the rows, "
            f"or else --columns or {first}."
        )
    named = " ".join(f"--annotation {table.argument(each)}" for each in odd[:4].tolist())
    return InputError(
        f"{said}, and may be no sample. Pass --columns {table.picking(others)}"
        f"{f' or {named}' * (len(odd) < 5)} if so, or {first} if not."
        + " If the samples are the rows, pass --transpose."
        * (not turned and len(others) > 20)
    )
