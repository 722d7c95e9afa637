"""UniBic's steps 4 and 5, for a batch of seeds at once."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from dbicl.kernels.development import FEWEST_COLS, develop_seeds
from dbicl.kernels.extension import extend_columns
from dbicl.methods.members import evenly_spaced
from dbicl.methods.unibic.index import Index
from dbicl.methods.unibic.scans import CLOSEST, Pools, members, on_pools, support
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.ragged import Ragged, offsets
from dbicl.select.significance import log_choose

MOST_ROUNDS = 4
SCANNED_COLS = 256
"""Until its rows are listed, a longer order is matched on so many columns: a match costs their square."""
CHANCE_ROWS = 0.05
"""A row with errors joins only if chance rows as good would be this share of the bicluster at most."""
SETTLED = 0.03
"""A round that changes the score by less than this share is the last."""
LEAST_KEPT = 0.7
"""A refit may cost score, as when it drops a column that any other could replace, down to this share."""


class Pattern(NamedTuple):
    """A bicluster whose rows are counted but not yet listed."""

    seed: int
    """Its seed's place in the batch."""
    cols: Array
    levels: Array | None
    needed: float
    """The surprise that a member must show."""
    n_rows: int = 0
    score: float = 0.0
    """−log of Ben-Dor's bound on the number of such biclusters in noise."""


def develop(index: Index, seeds: Sequence[Array]) -> tuple[Pools, Ragged]:
    """Step 4: the rows and the order of a strictly order-preserving bicluster for each seed's order."""
    orders = _thinned(seeds)
    pools = support(index, orders, np.full(len(seeds), np.inf), CLOSEST)[0]
    rows, cols = map(
        np.concatenate, zip(*on_pools(index, develop_seeds, pools, orders, index.n_rows), strict=True)
    )
    return pools._replace(members=_only(pools.members, rows)), _only(orders, cols)


def extend(index: Index, pools: Pools, orders: Ragged, column_error: float) -> list[Pattern]:
    """Step 5: columns, then rows, and again with the new rows until the columns stay as they are."""
    best, reached_by = dict[int, Pattern](), dict[tuple[bytes, int], int]()
    seeds, n_rows = list(range(orders.n_pieces)), pools.members.lengths
    for _ in range(MOST_ROUNDS):
        refits = on_pools(index, _extend_columns, pools, orders, float(column_error), index.rule.forgives)
        fresh = []
        for seed, size, (cols, levels) in zip(
            seeds, n_rows.tolist(), chain.from_iterable(refits), strict=True
        ):
            if len(cols) < FEWEST_COLS:
                continue
            # An order and its mirror image are one pattern. It is worth another look once its rows have
            # doubled, since it may then admit more errors.
            key = (cols if cols[0] < cols[-1] else cols[::-1]).tobytes(), size.bit_length()
            if key not in reached_by:
                reached_by[key] = seed
                fresh.append(Pattern(seed, cols, levels, _needed(index, size)))
            elif reached_by[key] != seed and reached_by[key] in best:
                best.pop(seed, None)  # It has joined the path of another seed, which goes on for both.
        if not fresh:
            break
        needed, going_on = np.array([each.needed for each in fresh]), []
        pools, n_rows, surprises = support(index, _thinned([each.cols for each in fresh]), needed, index.rule)
        for place, (each, count) in enumerate(zip(fresh, n_rows.tolist(), strict=True)):
            width, orderings = len(each.cols), math.lgamma(len(each.cols) + 1)
            choices = log_choose(index.n_rows, count) + log_choose(index.n_cols, width) + orderings
            surprise = surprises[place] * orderings / math.lgamma(min(width, SCANNED_COLS) + 1)
            score = float(surprise - choices)
            before = best[each.seed].score if each.seed in best else 0
            if count >= 2 and score > LEAST_KEPT * before:
                best[each.seed] = each._replace(n_rows=count, score=score)
                if abs(score - before) > SETTLED * before:
                    going_on.append(place)
        if not going_on:
            break
        seeds, orders = [fresh[at].seed for at in going_on], Ragged.of([fresh[at].cols for at in going_on])
        pools, n_rows = pools._replace(members=pools.members.take(np.array(going_on))), n_rows[going_on]
    return sorted(best.values(), key=lambda each: (-each.score, each.seed))


def with_rows(index: Index, patterns: Sequence[Pattern]) -> list[Candidate]:
    listed = members(
        index, Ragged.of([each.cols for each in patterns]), np.array([each.needed for each in patterns])
    )
    return [
        Candidate(rows, signs, each.cols, each.levels, each.score)
        for each, (rows, signs) in zip(patterns, listed, strict=True)
    ]


def expand(index: Index, known: Sequence[Candidate]) -> list[Candidate]:
    """Row extension alone, for biclusters that are known from another matrix."""
    patterns = [Pattern(0, each.cols, each.levels, _needed(index, len(each.rows))) for each in known]
    expanded = []
    for before, found in zip(known, with_rows(index, patterns), strict=True):
        # Where a row is in both, the first place wins: its sign in this matrix.
        rows, places = np.unique(np.append(found.rows, before.rows), return_index=True)
        expanded.append(replace(found, rows=rows, signs=np.append(found.signs, before.signs)[places]))
    return [each for each in expanded if len(each.rows)]


def _thinned(orders: Sequence[Array]) -> Ragged:
    return Ragged.of([evenly_spaced(each, SCANNED_COLS) for each in orders])


def _only(lists: Ragged, kept: Array) -> Ragged:
    return Ragged(offsets(kept)[lists.indptr], lists.values[kept])


def _needed(index: Index, n_members: int) -> float:
    return math.log(2 * max(index.n_rows, 1) / (CHANCE_ROWS * max(n_members, 1)))


def _extend_columns(*arguments: Any) -> list[tuple[Array, Array]]:
    widths, cols, levels = extend_columns(*arguments)
    return [(cols[at, :width].copy(), levels[at, :width].copy()) for at, width in enumerate(widths.tolist())]
