"""Exact mining of all rows at one support, and the closing of its patterns."""

from typing import Any

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.methods.bicspam.closing import Closer
from dbicl.methods.bicspam.containing import holding
from dbicl.methods.bicspam.options import Settings
from dbicl.methods.mining.budget import BudgetError
from dbicl.methods.mining.exact import mine
from dbicl.methods.mining.patterns import Patterns
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.errors import InputError
from dbicl.model.levels import Levels
from dbicl.model.options import SearchOptions
from dbicl.select.shortlist import select, significant

MOST_BATCHES = 64

Facts = dict[str, Any]


def at_fixed_support(
    closer: Closer, alphabets: list[Partitions[Levels]], settings: Settings, options: SearchOptions
) -> tuple[list[Candidate], Facts]:
    prepared = closer.prepared
    n_rows, n_cols = prepared.shape
    support = SearchOptions(settings.support.support).fewest_rows(n_rows)
    if support > n_rows:
        raise InputError(f"support is {support}, but the matrix has only {n_rows} rows.")
    rules = closer.rules._replace(min_rows=closer.mined_support(support))
    pool: list[Candidate] = []
    mined = []
    for levels in alphabets:
        try:
            patterns, facts = mine(levels, rules, n_cols, settings.mining, options.seed)
        except BudgetError as error:
            raise BudgetError(error.args[0], error.args[1], "support") from None
        found, n_left = prepared.engine.stage(
            "closing", _close_all, closer, patterns, levels, support, options
        )
        pool += found
        mined.append({**facts, "patterns": len(patterns.tokens), "patterns_not_closed": n_left})
    return select(pool, prepared, options), {"support": support, "alphabets": mined}


def _close_all(
    closer: Closer, patterns: Patterns, levels: Partitions[Levels], support: int, options: SearchOptions
) -> tuple[list[Candidate], int]:
    """Batch by batch, best first, skipping the patterns that a bicluster already accounts for."""
    prepared = closer.prepared
    pool: list[Candidate] = []
    for _ in range(MOST_BATCHES):
        if not len(patterns.tokens) or len(select(pool, prepared, options)) >= options.max_biclusters:
            break
        batch = closer.best(patterns, prepared.shape[0])
        found = significant(closer.close(patterns.take(batch), levels, support), prepared, options)
        pool += holding(found, closer.named)
        left = np.ones(len(patterns.tokens), bool)
        for each in found:
            left &= ~_lies_within(patterns, each, prepared.shape[1])
        # Only some of a batch are extended, so the rest get another turn while biclusters keep coming.
        if left[batch].all() or not closer.extends:
            left[batch] = False
        patterns = patterns.take(left)
    return pool, len(patterns.tokens)


def _lies_within(patterns: Patterns, candidate: Candidate, n_cols: int) -> Array:
    """Whether all but one of a pattern's columns are the bicluster's, and follow its order or its reverse."""
    places = np.full(2 * n_cols + 1, -1, np.int32)
    places[candidate.cols] = places[candidate.cols + n_cols] = np.arange(len(candidate.cols))
    places = places[patterns.tokens]
    n_rising = ((places >= 0) & (places == np.maximum.accumulate(places, axis=1))).sum(axis=1)
    if candidate.signs.min() < 0:
        backwards = places[:, ::-1]
        n_falling = ((backwards >= 0) & (backwards == np.maximum.accumulate(backwards, axis=1))).sum(axis=1)
        n_rising = np.maximum(n_rising, n_falling)
    return np.asarray(n_rising >= np.maximum(patterns.lengths - 1, min(3, len(candidate.cols))))
