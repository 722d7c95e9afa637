"""Filtering by stricter re-mining: a bicluster shrinks to the largest exact pattern of most of its rows."""

import math
from dataclasses import replace

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.kernels.mining_steps import CLOSED, Rules
from dbicl.methods.bicspam.changes import Changes, viable
from dbicl.methods.bicspam.sample import search_with_quotas
from dbicl.methods.members import evenly_spaced, on_members, over_rows, turned
from dbicl.methods.mining.database import STEPS_A_TASK, Levels, build_index
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.options import FEWEST_COLS
from dbicl.model.ranks import Ranks

LEAST_SHARE = 0.6
MOST_COLS = 256


def remine(candidates: list[Candidate], ranks: Partitions[Ranks], both_ways: bool) -> list[Candidate]:
    """On the ranks themselves, where neither a tie nor a missing cell is order."""
    orders = zip(candidates, on_members(ranks, _largest_pattern, candidates), strict=True)
    narrowed = viable(replace(each, cols=cols, levels=None) for each, cols in orders)
    exact = over_rows(ranks, _exact_rows, [(each.cols, both_ways) for each in narrowed])
    return [Changes(False, True).rows(each, *rows) for each, rows in zip(narrowed, exact, strict=True)]


def _largest_pattern(codes: Array, signs: Array, cols: Array) -> Array:
    cols = evenly_spaced(cols, MOST_COLS)
    cells = turned(codes[:, cols], signs, codes.shape[1]).view(np.uint32)
    rules = Rules(
        math.ceil(LEAST_SHARE * len(cells)), FEWEST_COLS, CLOSED, step=1, joins=0, intervals=0, mirror=0
    )
    index, best, largest = build_index(Levels(cells, cells), rules), cols[:0], 0
    # Asking for ever longer patterns gets past the many short ones that would fill the quotas.
    while len((found := search_with_quotas(index, rules, slice(None), STEPS_A_TASK // 8).patterns).tokens):
        areas = found.supports * found.lengths
        if areas.max() > largest:
            tokens, largest = found.tokens[areas.argmax()], areas.max()
            best = cols[tokens[tokens >= 0]]
        rules = rules._replace(min_cols=int(found.lengths.max()) + 1)
    return best


def _exact_rows(ranks: Ranks, cols: Array, both_ways: bool) -> tuple[Array, Array]:
    cells = ranks.codes[:, cols]
    steps = np.diff(np.where(cells == ranks.missing, np.nan, cells))
    signs = np.subtract((steps > 0).all(axis=1), both_ways & (steps < 0).all(axis=1), dtype=np.int8)
    return np.flatnonzero(signs) + ranks.first_row, signs[signs != 0]
