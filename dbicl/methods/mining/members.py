"""The supporting rows of given patterns, listed by the partitions that hold them."""

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.kernels.mining_counts import list_rows
from dbicl.kernels.mining_steps import Cells, Rules
from dbicl.methods.mining.database import new_path, signed_bounds
from dbicl.methods.mining.patterns import Patterns
from dbicl.model.arrays import Array
from dbicl.model.levels import Levels
from dbicl.model.ragged import Ragged, flatten, offsets

MEMBERS_A_BATCH = 2**21
ROW_VISITS_A_TASK = 2**28


def supporting_rows(levels: Partitions[Levels], patterns: Patterns, rules: Rules) -> Ragged:
    """For each pattern, rising codes: twice the row, plus 1 where the row supports it upside down."""
    n_patterns = len(patterns.tokens)
    if not n_patterns:
        return Ragged.of([])
    most = max(1, ROW_VISITS_A_TASK // int(np.diff(levels.borders).max()))
    by_members = np.flatnonzero(np.diff(np.cumsum(patterns.supports) // MEMBERS_A_BATCH)) + 1
    cuts = np.union1d(by_members, np.arange(most, n_patterns, most))
    batches = [
        (patterns.tokens[batch], int(patterns.supports[batch].sum()), rules._replace(min_cols=0))
        for batch in np.split(np.arange(n_patterns), cuts)
    ]
    lengths, codes = zip(*levels.reduce_batches(_list_members, _interleave, batches), strict=True)
    return Ragged(offsets(np.concatenate(lengths)), flatten(codes, np.int64))


def _list_members(levels: Levels, tokens: Array, n_members: int, rules: Rules) -> tuple[Array, Array]:
    low, high = signed_bounds(levels)
    cells = Cells(low, high, high)
    path, supports = new_path(cells, rules, tokens.shape[1]), np.empty(len(tokens), np.int64)
    rows = np.empty(max(len(low), min(n_members, len(low) * len(tokens))), np.int32)
    pieces, n_done = [], 0
    while n_done < len(tokens):
        n_more = list_rows(cells, rules, tokens[n_done:], path, supports[n_done:], rows)
        pieces.append(rows[: supports[n_done : n_done + n_more].sum()].astype(np.int64))
        n_done += n_more
    return supports, np.concatenate(pieces) * (1 if levels.mirrored else 2) + 2 * levels.first_row


def _interleave(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    owners = np.concatenate([np.repeat(np.arange(len(lengths)), lengths) for lengths, _ in parts])
    codes = np.concatenate([codes for _, codes in parts])
    return np.sum([lengths for lengths, _ in parts], axis=0), codes[np.argsort(owners, kind="stable")]
