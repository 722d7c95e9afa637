"""UniBic's steps 4 and 5, for a batch of seeds at once."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from dbicl.kernels.development import FEWEST_COLS, develop_seeds
from dbicl.kernels.extension import extend_columns
from dbicl.methods.unibic.index import Index
from dbicl.methods.unibic.options import UnibicOptions
from dbicl.methods.unibic.scans import Pools, Rule, closest, members, on_pools, support
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.ragged import Ragged
from dbicl.select.significance import log_choose

MOST_ROUNDS = 6
MOST_STRAYS = 3
CHANCE_ROWS = 0.05
"""A row with errors joins only if chance rows as good would be this share of the bicluster at most."""
PROMISING = -8.0
"""The least score of a pattern that is worth another round."""
SETTLED = 0.03
"""A round that changes the score by less than this share is the last."""
SETBACK = 0.7
"""A refit may cost score, as when it drops a column that any other could replace, down to this share."""


class Pattern(NamedTuple):
    """A bicluster whose rows are counted but not yet listed."""

    seed: int
    """Its seed's place in the batch."""
    cols: Array
    levels: Array | None
    needed: float
    """The surprise that a member must show."""
    n_rows: int
    score: float
    """−log of Ben-Dor's bound on the number of such biclusters in noise."""


def develop(index: Index, seeds: Sequence[Array]) -> tuple[list[Array], Pools]:
    """Step 4: the order and the rows of a strictly order-preserving bicluster for each seed's order."""
    pools = closest(index, seeds)
    orders, signs = zip(*on_pools(index, _develop, seeds, pools, index.n_rows), strict=True)
    return list(chain.from_iterable(orders)), Pools(pools.rows, np.concatenate(signs))


def extend(index: Index, orders: list[Array], pools: Pools, options: UnibicOptions) -> list[Pattern]:
    """Step 5: columns, then rows, and again with the new rows until the columns stay as they are."""
    rule, best = rule_for(index, options), dict[int, Pattern]()
    seeds, n_rows = list(range(len(orders))), (pools.signs != 0).sum(axis=1)
    reached_by: dict[tuple[bytes, int], int] = {}
    for _ in range(MOST_ROUNDS):
        refits = on_pools(index, _extend_columns, orders, pools, options.column_error, rule.forgives)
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
                fresh.append(Pattern(seed, cols, levels, needed_for(index, size), 0, 0.0))
            elif reached_by[key] != seed and reached_by[key] in best:
                best.pop(seed, None)  # It has joined the path of another seed, which goes on for both.
        if not fresh:
            break
        found = support(index, [each.cols for each in fresh], np.array([each.needed for each in fresh]), rule)
        going_on, sign_costs = [], _sign_costs(found.pools.signs).tolist()
        for place, (each, count, surprise) in enumerate(
            zip(fresh, found.n_rows.tolist(), found.surprise.tolist(), strict=True)
        ):
            score = surprise - count * sign_costs[place] - _log_choices(index, count, len(each.cols))
            before = best[each.seed].score if each.seed in best else PROMISING
            if count >= 2 and score > min(before, SETBACK * before):
                best[each.seed] = each._replace(n_rows=count, score=score)
                if abs(score - before) > SETTLED * abs(before):
                    going_on.append(place)
        if not going_on:
            break
        seeds, orders = [fresh[place].seed for place in going_on], [fresh[place].cols for place in going_on]
        pools, n_rows = found.pools.take(np.array(going_on)), found.n_rows[going_on]
    return sorted(
        (each for each in best.values() if each.score > 0), key=lambda each: (-each.score, each.seed)
    )


def with_rows(index: Index, patterns: Sequence[Pattern], options: UnibicOptions) -> list[Candidate]:
    orders, needed = [each.cols for each in patterns], np.array([each.needed for each in patterns])
    listed = members(index, orders, needed, rule_for(index, options))
    return [
        Candidate(rows, signs, each.cols, each.levels, each.score)
        for each, (rows, signs) in zip(patterns, listed, strict=True)
    ]


def upright(candidate: Candidate) -> Candidate:
    """Turned so that most of its rows rise. All the rows of a row-constant bicluster count as rising."""
    levels = candidate.levels
    if levels is not None and not levels.any():
        return replace(candidate, signs=np.abs(candidate.signs))
    return candidate.upright()


def rule_for(index: Index, options: UnibicOptions) -> Rule:
    # Rows that miss narrowly are picked too: members alone would hide the column that keeps those out.
    return Rule(options.consistency, min(options.consistency, 1 - options.column_error), not index.separated)


def needed_for(index: Index, n_members: int) -> float:
    return math.log(2 * max(index.n_rows, 1) / (CHANCE_ROWS * max(n_members, 1)))


def _sign_costs(signs: Array) -> Array:
    """For each pool, the entropy of its rows' signs: choosing them is part of the search."""
    falling = ((signs < 0).sum(axis=1) + 0.1) / ((signs != 0).sum(axis=1) + 0.2)
    return np.asarray(-falling * np.log(falling) - (1 - falling) * np.log1p(-falling))


def _log_choices(index: Index, n_rows: int, n_cols: int) -> float:
    return log_choose(index.n_rows, n_rows) + log_choose(index.n_cols, n_cols) + math.lgamma(n_cols + 1)


def _develop(
    table: Array, places: Array, signs: Array, seeds: Ragged, n_rows: int
) -> tuple[list[Array], Array]:
    widths, cols, taken = develop_seeds(table, places, signs, *seeds, n_rows)
    return [
        cols[start : start + width]
        for start, width in zip(seeds.indptr.tolist(), widths.tolist(), strict=False)
    ], taken


def _extend_columns(
    table: Array, places: Array, signs: Array, orders: Ragged, most_error: float, forgives: bool
) -> list[tuple[Array, Array]]:
    widths, cols, levels = extend_columns(table, places, signs, *orders, float(most_error), forgives)
    refits = []
    for at, width in enumerate(widths.tolist()):
        order, steps = cols[at, :width].copy(), levels[at, :width].copy()
        if width and steps[-1] <= MOST_STRAYS < width - MOST_STRAYS:
            taken = signs[at] != 0
            block = table[np.ix_(places[at, taken], order)] * signs[at, taken, None].astype(np.int64)
            order, steps = _without_strays(block, order, steps, most_error)
        refits.append((order, steps))
    return refits


def _without_strays(block: Array, cols: Array, levels: Array, most_error: float) -> tuple[Array, Array]:
    """A few chance columns seem to fit beside a row-constant block, as each row may take either sign.

    One always does. More must agree with each other about the direction.
    """
    on_plateau = levels == np.bincount(levels).argmax()
    n_strays = int((~on_plateau).sum())
    if n_strays > MOST_STRAYS:
        return cols, levels
    heights = block[:, ~on_plateau] - np.median(block[:, on_plateau], axis=1, keepdims=True)
    agreeing = (heights * (levels[~on_plateau] - levels[on_plateau][0]) > 0).all(axis=1)
    if n_strays > 1 and agreeing.mean() >= 1 - most_error:
        return cols, levels
    return cols[on_plateau], np.zeros(len(cols) - n_strays, np.int64)
