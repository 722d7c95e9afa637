"""Filtering by stricter re-mining: a bicluster shrinks to the largest exact pattern of most of its rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.kernels.mining_steps import CLOSED, Rules
from dbicl.methods.bicspam.mapping import ranks_as_levels
from dbicl.methods.bicspam.probe import search_with_quotas
from dbicl.methods.bicspam.rounds import evenly_spaced
from dbicl.methods.bicspam.sample import gathered_levels
from dbicl.methods.mining.database import STEPS_A_TASK, build_index
from dbicl.methods.mining.members import supporting_rows
from dbicl.methods.mining.patterns import Patterns, joined
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.levels import Levels
from dbicl.model.options import FEWEST_COLS
from dbicl.model.ranks import Ranks

LEAST_SHARE = 0.6
MOST_ROWS, MOST_COLS = 1024, 256


def remine(candidates: Sequence[Candidate], ranks: Partitions[Ranks]) -> list[Candidate]:
    """On the ranks themselves, where neither a tie nor a missing cell is order. Rows keep their signs."""
    levels, calls = ranks.map(ranks_as_levels, False), []
    for each in candidates:
        some, cols = (
            evenly_spaced(np.arange(len(each.rows)), MOST_ROWS),
            evenly_spaced(each.cols, MOST_COLS),
        )
        calls.append((gathered_levels(levels, each.rows[some], cols).held[0], each.signs[some], cols))
    best = ranks.engine.gather(_largest_pattern, calls)
    kept = [each for each, pattern in zip(candidates, best, strict=True) if len(pattern.tokens)]
    patterns = joined(best)
    members = supporting_rows(ranks.map(ranks_as_levels, True), patterns, _strict(1))
    filtered = []
    for each, tokens, codes in zip(kept, patterns.tokens, members.pieces(), strict=True):
        holds = np.isin(2 * each.rows + (each.signs < 0), codes)
        cols = tokens[tokens >= 0].astype(np.int64)
        filtered.append(replace(each, rows=each.rows[holds], signs=each.signs[holds], cols=cols, levels=None))
    return filtered


def _strict(min_rows: int) -> Rules:
    return Rules(min_rows, FEWEST_COLS, CLOSED, step=1, joins=0, intervals=0, mirror=0)


def _largest_pattern(levels: Levels, signs: Array, cols: Array) -> Patterns:
    turned = (signs[:, None] < 0) & (levels.low != levels.missing)
    codes = np.where(turned, levels.missing - 1 - levels.low, levels.low)
    rules = _strict(int(np.ceil(LEAST_SHARE * len(codes))))
    index, best = build_index(Levels(codes, codes), rules, len(codes)), joined([])
    # Asking for ever longer patterns gets past the many short ones that would fill the quotas.
    while rules.min_cols <= len(cols):
        found = search_with_quotas(index, None, rules, np.arange(len(cols)), STEPS_A_TASK // 8 // len(cols))
        if not len(found.patterns.tokens):
            break
        best = joined([best, found.patterns])
        best = best.take((best.supports * best.lengths).argmax(axis=0, keepdims=True))
        rules = rules._replace(min_cols=int(found.patterns.lengths.max()) + 1)
    return Patterns(np.append(cols, -1).astype(np.int32)[best.tokens], best.supports)
