"""The exact miner: groups of rows mine on the workers, and a reduction merges their closed patterns."""

import math
from dataclasses import dataclass, replace
from typing import Any

from dbicl.engine.partitions import Partitions
from dbicl.engine.runner import Call, Engine, Held
from dbicl.kernels.mining_steps import CLOSED, Rules
from dbicl.methods.mining.budget import Budget, BudgetError, Meter
from dbicl.methods.mining.database import (
    MOST_BITSET_BYTES,
    Index,
    build_index,
    counting_steps,
    late_counts,
    shares,
    to_cells,
)
from dbicl.methods.mining.groups import Grouping, deal, dealt_rows, draw_rows, sample_size, take_rows
from dbicl.methods.mining.local import mine_groups
from dbicl.methods.mining.options import DEFAULT_RISK, MiningOptions
from dbicl.methods.mining.patterns import Patterns, distinct, joined
from dbicl.methods.mining.reduction import guide_cells, mine_by_sums
from dbicl.methods.mining.result import without_mirror_images
from dbicl.model.errors import InputError
from dbicl.model.levels import Levels

LANES = 64
"""Tasks in a round, over all groups. It is fixed, so that the steps counted are the same on any cluster."""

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
            Meter(self.budget).add_steps(self.n_cols**2 * self.rules.min_rows // 64)
        if n_groups == 1:
            found = engine.stage("mine", self._mine_groups, levels, 1)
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

    def _mine_groups(self, levels: Partitions[Levels], n_groups: int) -> Patterns:
        """The union of the groups' patterns, each at its share of the support."""
        engine, n_rows, groups = levels.engine, int(levels.borders[-1]), deal(levels, n_groups)
        union, lanes = joined([]), max(2, LANES // n_groups)
        # A wave at a time, since an index is many times the size of its rows.
        for first in range(0, n_groups, engine.n_threads):
            wave = [(self.rules, n_rows, *group) for group in groups[first : first + engine.n_threads]]
            indexes = self._bounded(engine, engine.hold(_index_group, wave), n_rows // n_groups)
            union = distinct(joined([union, mine_groups(engine, indexes, self.n_cols, lanes, self.budget)]))
            Meter(self.budget).add_patterns(union)
        return union

    def _bounded(self, engine: Engine, indexes: list[Held[Index]], n_rows: int) -> list[Call]:
        """Each index with the parts of its bound, which spares the counts of four columns and more."""
        steps = min(counting_steps(n_rows, self.n_cols, 3), self.n_cols * MOST_BITSET_BYTES // 8)
        n_parts = shares(engine, len(indexes), len(indexes) * steps) if self.rules.min_cols >= 4 else 0
        late = engine.hold(
            late_counts, [(each, part, n_parts) for each in indexes for part in range(n_parts)]
        )
        return [(each, *late[at * n_parts : (at + 1) * n_parts]) for at, each in enumerate(indexes)]

    def _local_patterns(self, levels: Partitions[Levels], n_groups: int) -> Patterns | None:
        """The union of the groups' closed patterns, or None if they are too many to be a guide."""
        budget = Budget(self._most_local_patterns, 2**62, self.budget.max_steps // n_groups)
        miner = replace(self, rules=self.rules._replace(kind=CLOSED), budget=budget)
        try:
            return miner._mine_groups(levels, n_groups)
        except BudgetError:
            return None

    def _reduce(self, levels: Partitions[Levels], local: Patterns | None) -> Patterns:
        engine, rules = levels.engine, self.rules
        if local is not None and not len(local.tokens):
            return local
        guide = None if local is None else engine.hold(guide_cells, [(local.tokens, self.n_cols, rules)])[0]
        return distinct(
            mine_by_sums(levels.map(to_cells, rules), self.n_cols, rules, guide, Meter(self.budget))
        )


def _index_group(rules: Rules, n_rows: int, hand: int, n_hands: int, *team: Levels) -> Index:
    rows = dealt_rows(hand, n_hands, *team)
    return build_index(rows, rules._replace(min_rows=max(1, -(-rules.min_rows * len(rows.low) // n_rows))))
