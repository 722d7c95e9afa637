"""The exact miner: groups of rows mine on the workers, and a reduction merges their closed patterns."""

import math
from typing import Any

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.kernels.mining_steps import CLOSED, Rules
from dbicl.methods.mining.database import (
    STEPS_A_TASK,
    Index,
    Levels,
    bound_steps,
    build_index,
    late_counts,
    shares,
)
from dbicl.methods.mining.groups import count_groups, deal, dealt_rows, draw_rows, sample_size
from dbicl.methods.mining.local import Outcome, mine_groups, search_prefixes
from dbicl.methods.mining.options import DEFAULT_RISK, BudgetError, MiningOptions
from dbicl.methods.mining.patterns import Patterns
from dbicl.methods.mining.reduction import mine_by_sums
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError

MOST_GUIDE_CELLS = 2**24

Mined = tuple[Patterns, dict[str, Any]]
"""Patterns in the order of their tokens, with exact supports, and facts about the route taken."""


def mine(levels: Partitions[Levels], rules: Rules, n_cols: int, options: MiningOptions, seed: int) -> Mined:
    if options.epsilon is None:
        patterns, facts = mine_exactly(levels, rules, n_cols, options)
    else:
        patterns, facts = _mine_by_sample(levels, rules, n_cols, options, options.epsilon, seed)
    if rules.mirror:
        # Negating every column and reversing the order is the same bicluster. Keep the lowest column's sign.
        tokens = patterns.tokens
        lowest = np.where(tokens < 0, rules.mirror, tokens % rules.mirror).argmin(axis=1)
        patterns = patterns.take(tokens[np.arange(len(tokens)), lowest] % n_cols < rules.mirror)
    return patterns, facts


def mine_exactly(levels: Partitions[Levels], rules: Rules, n_cols: int, options: MiningOptions) -> Mined:
    """Guarantee 1: the answer of one partition that held all rows."""
    stage, search = levels.engine.stage, (levels, rules, n_cols, options)
    if rules.min_cols > 1:
        # Every pair of columns is counted at the least, so a hopeless width is refused at once.
        options.check_budget(n_cols**2 * rules.min_rows // 64)
    if (n_groups := count_groups(levels.borders, n_cols, rules.min_rows)) == 1:
        return stage("mine", _mine_whole, *search), {"route": "one group", "groups": 1}
    local = stage("mine", _local_patterns, *search, n_groups) if n_groups else None
    found = stage("reduce", mine_by_sums, *search, local)
    if local is None:
        return found, {"route": "summed counts", "groups": len(levels)}
    return found, {"route": "local patterns", "groups": n_groups, "local_patterns": len(local.tokens)}


def _mine_by_sample(
    levels: Partitions[Levels], rules: Rules, n_cols: int, options: MiningOptions, epsilon: float, seed: int
) -> Mined:
    """Guarantee 2: part of that answer. Any given pattern is absent with a chance of ``risk`` at most."""
    engine, n_rows = levels.engine, int(levels.borders[-1])
    if epsilon >= (share := rules.min_rows / n_rows):
        raise InputError(f"epsilon is {epsilon:g}, but must be below min_rows as a share, {share:g}.")
    if (size := sample_size(share, epsilon, options.risk or DEFAULT_RISK)) >= n_rows:
        return mine_exactly(levels, rules, n_cols, options)
    rows, lowered = draw_rows(n_rows, size, seed), max(1, math.ceil(round((share - epsilon) * size, 9)))
    held = engine.hold(Levels.take, levels.holders(rows))
    sample = Partitions(engine, np.unique(rows.searchsorted(levels.borders)), held)
    local, _ = mine_exactly(sample, rules._replace(min_rows=lowered, kind=CLOSED), n_cols, options)
    guide = local if len(local.tokens) * n_cols <= MOST_GUIDE_CELLS else None
    found = engine.stage("recount", mine_by_sums, levels, rules, n_cols, options, guide)
    return found, {"route": "sample", "sample_rows": size, "sample_support": lowered}


def _mine_whole(levels: Partitions[Levels], rules: Rules, n_cols: int, options: MiningOptions) -> Patterns:
    """One index serves all tasks, and its bound is worked out in parts."""
    engine, n_rows = levels.engine, int(levels.borders[-1])
    (index,) = engine.hold(_index_group, [(rules, n_rows, 0, 1, *levels.held)])
    steps = bound_steps(n_rows, n_cols, rules)
    n_parts = shares(engine, 1, steps) if steps else 0
    late = engine.hold(late_counts, [(index, part, n_parts) for part in range(n_parts)])
    return mine_groups(engine, search_prefixes, [(STEPS_A_TASK, index, *late)], n_cols, options)


def _local_patterns(
    levels: Partitions[Levels], rules: Rules, n_cols: int, options: MiningOptions, n_groups: int
) -> Patterns | None:
    """The union of the groups' closed patterns, or None if they are too many to be a guide."""
    most = min(options.max_patterns, MOST_GUIDE_CELLS // n_cols)
    budget = MiningOptions(max_patterns=most, max_memory=2**62, max_steps=options.max_steps / n_groups)
    groups = [
        (rules._replace(kind=CLOSED), int(levels.borders[-1]), *each) for each in deal(levels, n_groups)
    ]
    try:
        return mine_groups(levels.engine, _search_group, groups, n_cols, budget)
    except BudgetError:
        return None


def _index_group(rules: Rules, n_rows: int, group: int, n_groups: int, *parts: Levels) -> Index:
    rows = dealt_rows(group, n_groups, *parts)
    return build_index(rows, rules._replace(min_rows=max(1, -(-rules.min_rows * len(rows.low) // n_rows))))


def _search_group(starts: Array, *group: Any) -> Outcome:
    """An index is many times the size of its rows, so each task builds its own, and runs long to repay it."""
    index = _index_group(*group)
    steps = bound_steps(len(index.cells.low), index.cells.low.shape[1], index.rules)
    return search_prefixes(
        starts, max(STEPS_A_TASK, 3 * steps), index, *([late_counts(index)] if steps else [])
    )
