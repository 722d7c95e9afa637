"""The ``--columns`` to offer where a table has several readings, with the likeliest first."""

from collections.abc import Iterable, Mapping

import numpy as np

from dbicl.io.reading import typed
from dbicl.io.table.columns import Columns
from dbicl.io.table.names import QUANTITIES, names_amount, names_side_measure, words
from dbicl.model.arrays import Array

_MOST_OFFERED = 8
_PREFERRED = {"lfq", "maxlfq", "corrected", "normalized", "normalised"}


def demerit(table: Columns, columns: Array) -> tuple[bool | int, ...]:
    """What is most often wanted is all numbers, named as an amount, finely measured, and normalised."""
    each_words = [words(table.names[each]) for each in columns[:20].tolist()]
    shared, values = set.intersection(*each_words), table.values[:, columns[:4]]
    return (
        bool(table.is_word[:, columns].any() and not shared & QUANTITIES),
        2 * sum(map(names_side_measure, each_words)) > len(each_words),
        not names_amount(shared),
        len(np.unique(values)) < len(values),
        not shared & _PREFERRED,
        -len(columns),
    )


def offers(table: Columns, groups: Iterable[Array], patterns: Mapping[int, str] | None = None) -> str:
    """``patterns`` has that of a group by its first column, where one is known."""

    def offer(columns: Array) -> str:
        known = (patterns or {}).get(int(columns[0]), "*")
        pattern = table.picking(columns) if known == "*" else typed(known)
        return f"--columns {pattern}" + ("" if "*" in pattern else f" ({table.some(columns, 1)})")

    return " or ".join(map(offer, sorted(groups, key=lambda each: demerit(table, each))[:_MOST_OFFERED]))
