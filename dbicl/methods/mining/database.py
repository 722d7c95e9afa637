"""Rows as the miner reads them: intervals of levels, their index, and the memory for a search."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dbicl.engine.runner import Engine, Held
from dbicl.kernels.mining_index import Bitsets, compare_columns, count_room, look_ahead
from dbicl.kernels.mining_steps import Cells, Path, Rules
from dbicl.model.arrays import Array
from dbicl.model.levels import Levels

MOST_BITSET_BYTES = 300 * 10**6
"""Past this the pair bitsets are not built, and the search goes by row lists."""

STEPS_A_TASK = 4 * 10**8
"""No task runs for much longer than this, a fraction of a second, so Ctrl-C is soon answered."""
STEPS_A_SECOND = 3 * 10**9


def stack_levels(*parts: Levels) -> Levels:
    if len(parts) == 1:
        return parts[0]
    low = np.concatenate([part.low for part in parts])
    single = all(part.high is part.low for part in parts)
    return replace(parts[0], low=low, high=low if single else np.concatenate([part.high for part in parts]))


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


@dataclass(frozen=True, eq=False)
class Index:
    """A group of rows ready for the search, and its rules, with ``min_rows`` scaled to the group."""

    cells: Cells
    bitsets: Bitsets
    rules: Rules


def _packed(flags: Array) -> Array:
    """columns × words from rows × columns. Whole vectors of words spare the kernels a scalar tail."""
    n_rows, n_cols = flags.shape
    lanes = 16 if n_rows > 512 else 1
    bits = np.zeros((n_cols, -(-n_rows // (64 * lanes)) * lanes * 8), np.uint8)
    bits[:, : -(-n_rows // 8)] = np.packbits(np.ascontiguousarray(flags.T), axis=1, bitorder="little")
    return bits.view("<u8")


def _pair_bitsets(cells: Cells, rules: Rules) -> Array:
    n_bits = int(cells.high.max(initial=1)).bit_length()
    low, high = (
        np.stack([_packed(side & (1 << bit) > 0) for bit in range(n_bits)], axis=1) for side in cells[:2]
    )
    present = _packed(cells.high >= 0)
    pairs = np.empty((len(low), *present.shape), np.uint64)
    compare_columns(low, high, present, rules.step, pairs)
    if not rules.joins:
        return pairs
    reaches = np.empty_like(pairs)
    compare_columns(low, high, present, 0, reaches)
    return np.concatenate([pairs, reaches & reaches.transpose(1, 0, 2)], axis=1)


def build_index(levels: Levels, rules: Rules, n_rows: int) -> Index:
    """``rules.min_rows`` is out of ``n_rows``, of which ``levels`` holds some or all."""
    cells = to_cells(levels, rules)
    rules = rules._replace(min_rows=max(1, -(-rules.min_rows * len(levels.low) // n_rows)))
    early = _packed(2 * cells.room.astype(np.int32) >= (cells.high >= 0).sum(axis=1, keepdims=True))
    unbounded = np.empty((0, 0), np.int32), np.empty((0, 0), np.int32)
    if early.nbytes * len(early) * (1 + 2 * rules.joins) > MOST_BITSET_BYTES:
        return Index(cells, Bitsets(np.empty((0, 0, 0), np.uint64), early, *unbounded), rules)
    return Index(cells, Bitsets(_pair_bitsets(cells, rules), early, *unbounded), rules)


def _frequent_pairs(index: Index) -> Array:
    supports = np.array([np.bitwise_count(line).sum(axis=1) for line in index.bitsets.pairs])
    frequent = (supports >= index.rules.min_rows).reshape(index.bitsets.pairs.shape[:2])
    for joined in range(1 + index.rules.joins):
        np.fill_diagonal(frequent[:, joined * len(frequent) :], False)
    return frequent


def _late_counts(index: Index, frequent: Array, part: int, n_parts: int) -> Array:
    pairs, early = index.bitsets[:2]
    cols = np.array_split(np.arange(len(pairs)), n_parts)[part]
    late = np.empty((len(cols), pairs.shape[1]), np.int32)
    look_ahead(pairs, early, frequent, cols, np.empty(pairs.shape[2], np.uint64), late)
    return late


def whole_bound(index: Index) -> Array:
    return _late_counts(index, _frequent_pairs(index), 0, 1)


def _stacked(*parts: Array) -> Array:
    return np.concatenate(parts)


def hold_bounds(engine: Engine, indexes: Sequence[Held[Index]], n_parts: int) -> list[Held[Array]]:
    """The ``late`` table of each index. It holds for any higher ``min_rows``, and with cells removed."""
    if n_parts == 1:
        return engine.hold(whole_bound, [(index,) for index in indexes])
    frequent = engine.hold(_frequent_pairs, [(index,) for index in indexes])
    calls = [
        (*group, part, n_parts) for group in zip(indexes, frequent, strict=True) for part in range(n_parts)
    ]
    parts: list[Any] = engine.hold(_late_counts, calls)
    return engine.hold(_stacked, [parts[first : first + n_parts] for first in range(0, len(parts), n_parts)])


def bound_parts(engine: Engine, n_indexes: int, n_rows: int, n_cols: int) -> int:
    """Into how many tasks to cut the bound of each index."""
    steps = min(n_cols**2 * (n_rows // 64 + 12), MOST_BITSET_BYTES // 8) * n_cols
    is_brief = steps < STEPS_A_TASK // 100
    return 1 if is_brief else min(n_cols, shares(engine, n_indexes, n_indexes * steps))


def shares(engine: Engine, n_jobs: int, steps: float) -> int:
    """Into how many tasks to cut each of some equal jobs, which take this many steps together."""
    return engine.shares(n_jobs, int(steps / n_jobs / STEPS_A_TASK), steps / STEPS_A_SECOND)
