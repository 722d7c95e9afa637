"""The exact miner: groups of rows mine on the workers, and a reduction merges their closed patterns."""

import math
from dataclasses import dataclass, replace
from typing import Any

from dbicl.engine.partitions import Partitions
from dbicl.kernels.mining_steps import CLOSED, Rules
from dbicl.methods.mining.budget import Budget, BudgetError
from dbicl.methods.mining.database import (
    STEPS_A_TASK,
    Index,
    bound_steps,
    build_index,
    late_counts,
    shares,
    to_cells,
)
from dbicl.methods.mining.groups import Grouping, deal, dealt_rows, draw_rows, sample_size, take_rows
from dbicl.methods.mining.local import Outcome, mine_groups, search_prefixes
from dbicl.methods.mining.options import DEFAULT_RISK, MiningOptions
from dbicl.methods.mining.patterns import Patterns, distinct
from dbicl.methods.mining.reduction import guide_cells, mine_by_sums
from dbicl.methods.mining.result import without_mirror_images
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError
from dbicl.model.levels import Levels

MOST_GUIDE_CELLS = 2**24


def mine(
    levels: Partitions[Levels], rules: Rules, n_cols: int, options: MiningOptions, seed: int
) -> tuple[Patterns, dict[str, Any]]:
    miner = Miner(rules, n_cols, options.budget, Grouping())
    if options.epsilon is None:
        patterns, facts = miner.mine(levels)
    else:
        patterns, facts = miner.mine_sample(levels, options.epsilon, options.risk or DEFAULT_RISK, seed)
    return without_mirror_images(patterns, rules), facts


@dataclass(frozen=True)
class Miner:
    """Gives patterns in the order of their tokens, with exact supports, and facts about the route taken."""

    rules: Rules
    n_cols: int
    budget: Budget
    grouping: Grouping

    def mine(self, levels: Partitions[Levels]) -> tuple[Patterns, dict[str, Any]]:
        """Guarantee 1: the answer of one partition that held all rows."""
        engine = levels.engine
        n_groups = self.grouping.n_groups(levels.borders, self.n_cols, self.rules.min_rows)
        if self.rules.min_cols > 1:
            # Every pair of columns is counted at the least, so a hopeless width is refused at once.
            self.budget.check(self.n_cols**2 * self.rules.min_rows // 64)
        if n_groups == 1:
            found = engine.stage("mine", self._mine_whole, levels)
            return found, {"route": "one group", "groups": 1}
        local = engine.stage("mine", self._local_patterns, levels, n_groups) if n_groups else None
        found = engine.stage("reduce", self._reduce, levels, local)
        if local is None:
            return found, {"route": "summed counts", "groups": len(levels)}
        return found, {"route": "local patterns", "groups": n_groups, "local_patterns": len(local.tokens)}

    def mine_sample(
        self, levels: Partitions[Levels], epsilon: float, risk: float, seed: int
    ) -> tuple[Patterns, dict[str, Any]]:
        """Guarantee 2: part of that answer. Any given pattern is absent with a chance of ``risk`` at most."""
        n_rows = int(levels.borders[-1])
        share = self.rules.min_rows / n_rows
        if epsilon >= share:
            raise InputError(f"epsilon is {epsilon:g}, but must be below min_rows as a share, {share:g}.")
        size = sample_size(share, epsilon, risk)
        if size >= n_rows:
            return self.mine(levels)
        lowered = max(1, math.ceil(round((share - epsilon) * size, 9)))
        miner = replace(self, rules=self.rules._replace(min_rows=lowered, kind=CLOSED))
        local, _ = miner.mine(take_rows(levels, draw_rows(n_rows, size, seed), Levels.take))
        guide = local if len(local.tokens) <= self._most_local_patterns else None
        found = levels.engine.stage("recount", self._reduce, levels, guide)
        return found, {"route": "sample", "sample_rows": size, "sample_support": lowered}

    @property
    def _most_local_patterns(self) -> int:
        return min(self.budget.max_patterns, MOST_GUIDE_CELLS // self.n_cols)

    def _mine_whole(self, levels: Partitions[Levels]) -> Patterns:
        """One index serves all tasks, and its bound is worked out in parts."""
        engine, n_rows = levels.engine, int(levels.borders[-1])
        (index,) = engine.hold(_index_group, [(self.rules, n_rows, 0, 1, *levels.held)])
        steps = bound_steps(n_rows, self.n_cols, self.rules)
        n_parts = shares(engine, 1, steps) if steps else 0
        late = engine.hold(late_counts, [(index, part, n_parts) for part in range(n_parts)])
        return mine_groups(engine, search_prefixes, [(STEPS_A_TASK, index, *late)], self.n_cols, self.budget)

    def _local_patterns(self, levels: Partitions[Levels], n_groups: int) -> Patterns | None:
        """The union of the groups' closed patterns, or None if they are too many to be a guide."""
        budget = Budget(self._most_local_patterns, 2**62, self.budget.max_steps // n_groups)
        rules, n_rows = self.rules._replace(kind=CLOSED), int(levels.borders[-1])
        groups = [(rules, n_rows, *group) for group in deal(levels, n_groups)]
        try:
            return mine_groups(levels.engine, _search_group, groups, self.n_cols, budget)
        except BudgetError:
            return None

    def _reduce(self, levels: Partitions[Levels], local: Patterns | None) -> Patterns:
        engine, rules = levels.engine, self.rules
        if local is not None and not len(local.tokens):
            return local
        guide = None if local is None else engine.hold(guide_cells, [(local.tokens, self.n_cols, rules)])[0]
        return distinct(mine_by_sums(levels.map(to_cells, rules), self.n_cols, rules, guide, self.budget))


def _index_group(rules: Rules, n_rows: int, hand: int, n_hands: int, *team: Levels) -> Index:
    rows = dealt_rows(hand, n_hands, *team)
    return build_index(rows, rules._replace(min_rows=max(1, -(-rules.min_rows * len(rows.low) // n_rows))))


def _search_group(starts: Array, *group: Any) -> Outcome:
    """An index is many times the size of its rows, so each task builds its own, and runs long to repay it."""
    index = _index_group(*group)
    steps = bound_steps(len(index.cells.low), index.cells.low.shape[1], index.rules)
    return search_prefixes(
        starts, max(STEPS_A_TASK, 3 * steps), index, *([late_counts(index)] if steps else [])
    )
