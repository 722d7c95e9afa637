"""The steps that every pattern search shares: follow a prefix, count what may come next, test closure.

A cell is an interval of levels, from ``low`` to ``high``. A missing cell has ``low`` at the type's maximum
and ``high`` at -1, so it fits nowhere. A pattern is a list of tokens: ``col`` starts a new step, and
``col + n_cols`` shares the step of the column before it. A row supports a pattern if one level can be picked
from each cell so that the picks rise by at least ``step`` from step to step, and are equal within a step.
Picking the lowest level that fits is always best, which is why one number a row is all the state needed.
"""

from typing import Any, NamedTuple

import numpy as np

from dbicl.kernels.jit import helper
from dbicl.model.arrays import Array

ALL, CLOSED, MAXIMAL = range(3)
GAP, JOIN = range(2)
UNUSED, BARRED = -1, -2


class Cells(NamedTuple):
    """Each is rows × columns, int16 or int32."""

    low: Array
    high: Array
    room: Array
    """How many other columns could still come after this one in its row."""


class Rules(NamedTuple):
    """What counts as a pattern. Flags are ints, so that one compiled kernel serves them all."""

    min_rows: int
    min_cols: int
    kind: int
    step: int
    """1 where a tie breaks the order, 0 for the "or" reading."""
    joins: int
    """Whether columns may share a step: the "xor" reading."""
    intervals: int
    """Whether any cell may hold more than one level."""
    mirror: int
    """If not 0, column ``c + mirror`` is column ``c`` negated, and no pattern holds both."""


class Path(NamedTuple):
    """The projected database of every prefix of the current pattern. Line ``d`` is the prefix of length d."""

    tokens: Array
    sizes: Array
    rows: Array
    floor: Array
    ceiling: Array
    """The levels that the last step can take in each row run from ``floor`` to ``ceiling``."""
    position: Array
    """Each column's place in the pattern, or UNUSED, or BARRED by its mirror."""
    earliest: Array
    latest: Array
    open_slots: Array
    bounds: Array
    """Two levels of the cells' own type: comparing with them keeps the vector lanes narrow."""


@helper
def column_of(token: int, n_cols: int) -> int:
    return token - n_cols if token >= n_cols else token


@helper
def mirror_of(col: int, mirror: int) -> int:
    return col - mirror if col >= mirror else col + mirror


@helper
def narrow(cells: Cells, rules: Rules, path: Path, length: int) -> int:
    """Project the prefix of ``length - 1`` onto its next token. Rows too short for ``min_cols`` drop out."""
    low, high, room = cells
    rows, floor, ceiling = path.rows, path.floor, path.ceiling
    token = path.tokens[length - 1]
    col = column_of(token, low.shape[1])
    joined = col != token
    rise = 0 if joined else rules.step
    needed = rules.min_cols - length
    size = 0
    for index in range(path.sizes[length - 1]):
        row = rows[length - 1, index]
        least = max(floor[length - 1, index] + rise, low[row, col])
        most = min(ceiling[length - 1, index], high[row, col]) if joined else high[row, col]
        # Written before it is known to count: the branch would be mispredicted every other row.
        rows[length, size] = row
        floor[length, size] = least
        ceiling[length, size] = most
        size += (least <= most) & (room[row, col] >= needed)
    path.sizes[length] = size
    return size


@helper
def follow(cells: Cells, rules: Rules, path: Path, patterns: Array, index: int, known: int) -> int:
    """Move the path, which holds ``known`` tokens, to a pattern padded with -1. Gives its length."""
    length = 0
    while length < patterns.shape[1] and patterns[index, length] >= 0:
        if length >= known or path.tokens[length] != patterns[index, length]:
            known = 0
            path.tokens[length] = patterns[index, length]
            narrow(cells, rules, path, length + 1)
        length += 1
    return length


@helper
def mark_positions(rules: Rules, path: Path, length: int) -> None:
    position = path.position
    for col in range(len(position)):
        position[col] = UNUSED
    for place in range(length):
        col = column_of(path.tokens[place], len(position))
        position[mirror_of(col, rules.mirror)] = BARRED
        position[col] = place


@helper
def count_by_rows(cells: Cells, rules: Rules, path: Path, length: int, counts: Array) -> None:
    """The support of the prefix extended by each token, used or not, from its list of rows."""
    low, high, bounds = cells.low, cells.high, path.bounds
    n_cols = low.shape[1]
    for token in range(len(counts)):
        counts[token] = 0
    tied = counts[n_cols:]
    for index in range(path.sizes[length]):
        row = path.rows[length, index]
        bounds[0] = path.floor[length, index] + rules.step
        least = bounds[0]
        for col in range(n_cols):
            counts[col] += np.int32(high[row, col] >= least)
        least, most = path.floor[length, index], path.ceiling[length, index]
        for col in range(len(tied)):
            tied[col] += np.int32((high[row, col] >= least) & (low[row, col] <= most))


@helper
def _bracket(cells: Cells, rules: Rules, path: Path, length: int, row: int, pinned: bool) -> None:
    """The earliest and latest level that each place of the pattern can take in one row."""
    n_cols = cells.low.shape[1]
    tokens = path.tokens
    level = -1
    for place in range(length):
        col = column_of(tokens[place], n_cols)
        level = max(level + (rules.step if col == tokens[place] else 0), cells.low[row, col])
        path.earliest[place] = level
    if not pinned:
        level = np.iinfo(cells.low.dtype).max
    for place in range(length - 1, -1, -1):
        col = column_of(tokens[place], n_cols)
        level = min(level, cells.high[row, col])
        path.latest[place] = level
        level -= rules.step if col == tokens[place] else 0


@helper
def count_misses(
    cells: Cells, rules: Rules, path: Path, length: int, cap: int, pinned: bool, misses: Array
) -> int:
    """For each column and each place to insert it, how many supporting rows would be lost.

    ``misses[GAP, p]`` is for a new step before place ``p``, and ``misses[JOIN, p]`` for joining the step that
    starts there. A count is exact below ``cap``, so most slots are settled after a few rows. With ``pinned``
    a row is also lost if the insertion would leave less room for what follows the pattern. Gives the number
    of slot-rows that were looked at.
    """
    low, high, tokens, bounds, open_slots = cells.low, cells.high, path.tokens, path.bounds, path.open_slots
    n_cols = low.shape[1]
    n_open = 0
    for plane in range(misses.shape[0]):
        for place in range(length + 1):
            exists = tokens[place] < n_cols if place < length else plane == GAP
            for col in range(n_cols):
                misses[plane, place, col] = 0 if exists and path.position[col] == UNUSED else cap
            if exists:
                open_slots[n_open] = 2 * place + plane
                n_open += 1
    work = n_open
    for index in range(path.sizes[length]):
        if n_open == 0:
            break
        row = path.rows[length, index]
        _bracket(cells, rules, path, length, row, pinned)
        work += n_open
        n_slots, n_open = n_open, 0
        for slot in range(n_slots):
            place, plane = open_slots[slot] >> 1, open_slots[slot] & 1
            if plane == GAP:
                bounds[0] = path.earliest[place - 1] + rules.step if place else 0
                bounds[1] = path.latest[place] - rules.step if place < length else np.iinfo(low.dtype).max - 1
                if bounds[0] > bounds[1]:
                    bounds[0] = np.iinfo(low.dtype).max
            else:
                end = place + 1
                while end < length and tokens[end] >= n_cols:
                    end += 1
                bounds[0] = (
                    path.ceiling[length, index] if pinned and end == length else path.earliest[end - 1]
                )
                bounds[1] = path.latest[place]
            least, most = bounds[0], bounds[1]
            fewest: Any = np.int32(cap)
            for col in range(n_cols):
                lost = np.int32(
                    misses[plane, place, col] + ((high[row, col] < least) | (low[row, col] > most))
                )
                misses[plane, place, col] = lost
                fewest = min(fewest, lost)
            open_slots[n_open] = open_slots[slot]
            n_open += fewest < cap
    return work


@helper
def is_dead_end(rules: Rules, length: int, misses: Array, may_follow: Array) -> bool:
    """Whether neither the pattern nor any extension of it is closed. ``misses`` is pinned.

    This is BIDE's backward scan: a column that fits inside the prefix in every row, and cannot come after
    it, fits inside every extension too.
    """
    for plane in range(misses.shape[0]):
        for place in range(length):
            for col in range(misses.shape[2]):
                fits = misses[plane, place, col] == 0
                if fits and not (may_follow[col] or may_follow[mirror_of(col, rules.mirror)]):
                    return True
    return False


@helper
def can_grow(length: int, misses: Array, cap: int) -> bool:
    """Whether some column can be inserted at the loss of fewer than ``cap`` rows."""
    fewest = cap
    for plane in range(misses.shape[0]):
        for place in range(length + 1):
            for col in range(misses.shape[2]):
                fewest = min(fewest, misses[plane, place, col])
    return fewest < cap
