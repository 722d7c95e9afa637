"""The search when rows lie apart: each partition counts for given prefixes, and the sums are judged."""

from typing import NamedTuple

from dbicl.kernels.jit import kernel
from dbicl.kernels.mining_steps import (
    ALL,
    MAXIMAL,
    UNUSED,
    Cells,
    Path,
    Rules,
    can_grow,
    count_by_rows,
    count_misses,
    follow,
    is_dead_end,
    mark_positions,
)
from dbicl.model.arrays import Array


class Tallies(NamedTuple):
    """One line for each prefix. Every entry adds up over partitions."""

    supports: Array
    counts: Array
    """prefixes × tokens: the support of each extension."""
    misses: Array
    """prefixes × tables × planes × places × columns. The first table is pinned, and the last is not."""


@kernel
def tally_prefixes(
    cells: Cells, rules: Rules, prefixes: Array, caps: Array, path: Path, out: Tallies
) -> None:
    """Sorted ``prefixes`` share the work of their common beginnings."""
    length = 0
    n_tables = out.misses.shape[1]
    for index in range(len(prefixes)):
        length = follow(cells, rules, path, prefixes, index, length)
        out.supports[index] = path.sizes[length]
        count_by_rows(cells, rules, path, length, out.counts[index])
        mark_positions(rules, path, length)
        for table in range(n_tables):
            pinned = table < n_tables - 1
            count_misses(cells, rules, path, length, caps[index], pinned, out.misses[index, table])


@kernel
def judge_prefixes(
    rules: Rules, prefixes: Array, sums: Tallies, path: Path, may_follow: Array, reported: Array
) -> None:
    """Mark the prefixes to report, and zero the counts of extensions not to visit.

    All prefixes have the same length.
    """
    n_cols, length = len(may_follow), prefixes.shape[1]
    n_tables = sums.misses.shape[1]
    for index in range(len(prefixes)):
        counts = sums.counts[index]
        for place in range(length):
            path.tokens[place] = prefixes[index, place]
        mark_positions(rules, path, length)
        n_following = 0
        for col in range(n_cols):
            most = max(counts[col], counts[col + rules.joins * n_cols])
            may_follow[col] = path.position[col] == UNUSED and most >= rules.min_rows
            n_following += may_follow[col]
        slack = sums.supports[index] - rules.min_rows
        alive = slack >= 0 and length + n_following >= rules.min_cols
        if alive and rules.kind != ALL:
            alive = not is_dead_end(rules, length, sums.misses[index, 0], may_follow)
        last = path.tokens[length - 1] % n_cols
        for token in range(len(counts)):
            if not (alive and may_follow[token % n_cols]) or n_cols <= token <= n_cols + last:
                counts[token] = 0
        reported[index] = alive and length >= rules.min_cols
        if reported[index] and rules.kind != ALL:
            cap = slack + 1 if rules.kind == MAXIMAL else 1
            reported[index] = not can_grow(length, sums.misses[index, n_tables - 1], cap)


@kernel
def list_rows(cells: Cells, rules: Rules, patterns: Array, path: Path, supports: Array, rows: Array) -> None:
    """Write each pattern's support, and its rows one after another."""
    length = n_written = 0
    for index in range(len(patterns)):
        length = follow(cells, rules, path, patterns, index, length)
        supports[index] = path.sizes[length]
        for member in range(supports[index]):
            rows[n_written + member] = path.rows[length, member]
        n_written += supports[index]
