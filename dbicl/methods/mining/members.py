"""The supporting rows of given patterns, listed by the partitions that hold them."""

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.kernels.mining_counts import list_rows
from dbicl.kernels.mining_steps import Cells, Rules
from dbicl.methods.mining.database import Levels, new_path, signed_bounds
from dbicl.methods.mining.patterns import Patterns
from dbicl.model.arrays import Array
from dbicl.model.ragged import Ragged, flatten, offsets

ROW_VISITS_A_TASK = 2**24


def supporting_rows(levels: Partitions[Levels], patterns: Patterns, rules: Rules) -> Ragged:
    """For each pattern, rising codes: twice the row, plus 1 where the row supports it upside down."""
    if not len(patterns.tokens):
        return Ragged.of([])
    batches = levels.batches(
        len(patterns.tokens), max(1, ROW_VISITS_A_TASK // int(np.diff(levels.borders).max()))
    )
    calls = [(patterns.tokens[batch], rules._replace(min_cols=0)) for batch in batches]
    lengths, codes = zip(*levels.reduce_batches(_list_members, _interleave, calls), strict=True)
    return Ragged(offsets(np.concatenate(lengths)), flatten(codes, np.int64))


def _list_members(levels: Levels, tokens: Array, rules: Rules) -> tuple[Array, Array]:
    low, high = signed_bounds(levels)
    cells, supports = Cells(low, high, high), np.empty(len(tokens), np.int64)
    rows = np.empty(len(low) * len(tokens), np.int32)
    list_rows(cells, rules, tokens, new_path(cells, rules, tokens.shape[1]), supports, rows)
    return supports, rows[: supports.sum()].astype(np.int64) * (2 - levels.mirrored) + 2 * levels.first_row


def _interleave(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    owners = np.concatenate([np.repeat(np.arange(len(lengths)), lengths) for lengths, _ in parts])
    codes = np.concatenate([codes for _, codes in parts])
    return np.sum([lengths for lengths, _ in parts], axis=0), codes[np.argsort(owners, kind="stable")]
