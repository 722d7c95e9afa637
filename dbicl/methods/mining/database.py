"""Rows as the miner reads them: intervals of levels, their index, and the memory for a search."""

import math
from typing import NamedTuple

import numpy as np

from dbicl.engine.runner import Engine
from dbicl.kernels.mining_index import Bitsets, count_room, look_ahead
from dbicl.kernels.mining_search import STEPS_A_LOOP
from dbicl.kernels.mining_steps import Cells, Path, Rules
from dbicl.model.arrays import Array

MOST_BITSET_BYTES = 300 * 10**6
"""Past this the pair bitsets are not built, and the search goes by row lists."""

STEPS_A_TASK = 4 * 10**8
"""No task runs for much longer than this, a fraction of a second, so Ctrl-C is soon answered."""
STEPS_A_SECOND = 3 * 10**9


class Levels(NamedTuple):
    """Rows × columns, unsigned. A cell may take any level from ``low`` to ``high``, and a missing one has the
    type's maximum. The two are one array where no cell has a choice.
    """

    low: Array
    high: Array
    first_row: int = 0
    mirrored: bool = False
    """Whether each row also counts upside down."""

    @property
    def missing(self) -> int:
        return int(np.iinfo(self.low.dtype).max)

    def take(self, rows: Array | slice, cols: Array | slice = slice(None)) -> "Levels":
        """These no longer know their positions."""
        low = self.low[rows][:, cols]
        return Levels(low, low if self.high is self.low else self.high[rows][:, cols], 0, self.mirrored)


def signed_bounds(levels: Levels) -> tuple[Array, Array]:
    """``low`` and ``high`` as the kernels take them. Mirrored, row r becomes rows 2r and 2r + 1."""
    missing = levels.low == levels.missing
    top = int(levels.high.max(initial=0, where=~missing))
    dtype = np.int16 if max(top, levels.low.shape[1]) < 2**15 - 4 else np.int32
    low, high = levels.low.astype(dtype, order="C"), levels.high.astype(dtype, order="C")
    if levels.mirrored:
        shape = 2 * len(low), low.shape[1]
        low, high = np.hstack([low, top - high]).reshape(shape), np.hstack([high, top - low]).reshape(shape)
        missing = missing.repeat(2, axis=0)
    low[missing], high[missing] = np.iinfo(dtype).max, -1
    return low, high


def to_cells(levels: Levels, rules: Rules) -> Cells:
    low, high = signed_bounds(levels)
    room, tally = np.empty_like(low), np.empty(int(high.max(initial=0)) + 2, np.int32)
    count_room(low, high, rules.step - rules.joins, tally, room)
    return Cells(low, high, room)


def new_path(cells: Cells, rules: Rules, longest: int) -> Path:
    """Lines that a search never reaches are never touched, so they take no memory."""
    n_rows, n_cols = cells.low.shape
    shape, dtype = (longest + 1, n_rows), cells.low.dtype
    path = Path(
        tokens=np.zeros(longest, np.int64),
        sizes=np.full(longest + 1, n_rows),
        rows=np.empty(shape, np.int32),
        floor=np.empty(shape, dtype),
        ceiling=np.empty(shape, dtype),
        position=np.empty(n_cols, np.int32),
        earliest=np.empty(longest, np.int64),
        latest=np.empty(longest, np.int64),
        open_slots=np.empty(2 * longest + 2, np.int64),
        bounds=np.empty(2, dtype),
    )
    path.rows[0], path.floor[0], path.ceiling[0] = np.arange(n_rows), -rules.step, 0
    return path


class Index(NamedTuple):
    """A group of rows, ready for the search."""

    cells: Cells
    bitsets: Bitsets
    rules: Rules


def _packed(flags: Array) -> Array:
    """Columns × words from columns × rows. Whole vectors of words spare the kernels a scalar tail."""
    n_cols, n_rows = flags.shape
    lanes = 16 if n_rows > 512 else 1
    bits = np.zeros((n_cols, -(-n_rows // (64 * lanes)) * lanes * 8), np.uint8)
    bits[:, : -(-n_rows // 8)] = np.packbits(flags, axis=1, bitorder="little")
    return bits.view("<u8")


def build_index(levels: Levels, rules: Rules) -> Index:
    cells = to_cells(levels, rules)
    low, high, room = (np.ascontiguousarray(each.T) for each in cells)
    early = _packed(room >= (((high >= 0).sum(axis=0) + 1) // 2).astype(room.dtype))
    n_cols, unbounded = len(low), np.empty((0, 0), np.int32)
    if early.nbytes * n_cols * (1 + 2 * rules.joins) > MOST_BITSET_BYTES:
        return Index(cells, Bitsets(np.empty((0, 0, 0), np.uint64), early, unbounded, unbounded), rules)
    pairs = np.empty((n_cols, n_cols * (1 + rules.joins), early.shape[1]), np.uint64)
    for col in range(n_cols):
        pairs[col, :n_cols] = _packed(high > low[col] if rules.step else high >= low[col])
        if rules.joins:
            pairs[col, n_cols:] = _packed((high >= low[col]) & (low <= high[col]))
    return Index(cells, Bitsets(pairs, early, unbounded, unbounded), rules)


def late_counts(index: Index, part: int = 0, n_parts: int = 1) -> Array:
    """Some lines of the ``late`` table. They hold for any higher ``min_rows``, and with cells removed."""
    pairs, early = index.bitsets[:2]
    supports = np.array([np.bitwise_count(line).sum(axis=1) for line in pairs])
    frequent = (supports >= index.rules.min_rows).reshape(pairs.shape[:2])
    for joined in range(1 + index.rules.joins):
        np.fill_diagonal(frequent[:, joined * len(frequent) :], False)
    cols = np.array_split(np.arange(len(pairs)), n_parts)[part]
    late = np.empty((len(cols), pairs.shape[1]), np.int32)
    look_ahead(pairs, early, frequent, cols, np.empty(pairs.shape[2], np.uint64), late)
    return late


def with_bound(index: Index, *lines: Array) -> Index:
    """``lines`` are all the parts of its :func:`late_counts`, or none."""
    late = np.concatenate(lines or [index.bitsets.late])
    by_late = np.argsort(-late, kind="stable").astype(np.int32)
    return index._replace(bitsets=index.bitsets._replace(late=late, by_late=by_late))


def counting_steps(n_rows: int, n_cols: int, length: int) -> int:
    """The work of counting every pattern of this length."""
    return math.perm(n_cols, min(length, n_cols)) * (n_rows // 64 + STEPS_A_LOOP)


def bound_steps(n_rows: int, n_cols: int, rules: Rules) -> int:
    """The work of :func:`late_counts`, or 0 where it would spare none: it bounds counts of four columns."""
    has_pairs = n_rows * n_cols**2 // 8 <= MOST_BITSET_BYTES
    return counting_steps(n_rows, n_cols, 3) if has_pairs and rules.min_cols >= 4 else 0


def shares(engine: Engine, n_jobs: int, steps: float) -> int:
    """Into how many tasks to cut each of some equal jobs, which take this many steps together."""
    return engine.shares(n_jobs, int(steps / n_jobs / STEPS_A_TASK), steps / STEPS_A_SECOND)
