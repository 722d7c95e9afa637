"""The exact miner: groups of rows mine on the workers, and a reduction merges their closed patterns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.engine.runner import Engine, Held
from dbicl.kernels.mining_steps import CLOSED, Rules
from dbicl.methods.mining.budget import Budget, BudgetError, Meter
from dbicl.methods.mining.database import bound_parts, build_index, hold_bounds, to_cells
from dbicl.methods.mining.groups import Grouping, deal, draw_rows, sample_size, take_rows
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
        engine, n_rows = levels.engine, int(levels.borders[-1])
        n_groups = self.grouping.n_groups(levels.borders, self.n_cols, self.rules.min_rows)
        meter = Meter(self.budget)
        if self.rules.min_cols > 1:
            # Every pair of columns is counted at the least, so a hopeless width is refused at once.
            meter.require_steps(self.n_cols**2 * self.rules.min_rows // 64)
        if n_groups == 1:
            found = engine.stage("mine", self._mine_whole, levels, meter)
            return found, {"route": "one group", "groups": 1}
        local = engine.stage("mine", self._local_patterns, levels, n_groups) if n_groups else None
        found = engine.stage("reduce", self._reduce, levels, n_rows, local, meter)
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
        found = levels.engine.stage("recount", self._reduce, levels, n_rows, guide, Meter(self.budget))
        return found, {"route": "sample", "sample_rows": size, "sample_support": lowered}

    @property
    def _most_local_patterns(self) -> int:
        return min(self.budget.max_patterns, MOST_GUIDE_CELLS // self.n_cols)

    def _mine_whole(self, levels: Partitions[Levels], meter: Meter) -> Patterns:
        n_rows = int(levels.borders[-1])
        return distinct(self._search(levels.engine, deal(levels, 1), self.rules, n_rows, 1, [meter])[0])

    def _search(
        self,
        engine: Engine,
        groups: Sequence[Held[Levels]],
        rules: Rules,
        n_rows: int,
        n_groups: int,
        meters: list[Meter],
    ) -> list[Patterns]:
        indexes = engine.hold(build_index, [(group, rules, n_rows) for group in groups])
        bounds: Sequence[Any] = [None] * len(groups)
        # The bound spares the counts of four columns and more, and is itself a count of three.
        if rules.min_cols >= 4:
            bounds = hold_bounds(
                engine, indexes, bound_parts(engine, len(groups), n_rows // n_groups, self.n_cols)
            )
        pairs = list(zip(indexes, bounds, strict=True))
        return mine_groups(engine, pairs, self.n_cols, max(2, LANES // n_groups), meters)

    def _local_patterns(self, levels: Partitions[Levels], n_groups: int) -> Patterns | None:
        """The union of the groups' closed patterns, or None if they are too many to be a guide."""
        engine, n_rows, groups = levels.engine, int(levels.borders[-1]), deal(levels, n_groups)
        rules, most = self.rules._replace(kind=CLOSED), self._most_local_patterns
        union = joined([])
        # A wave at a time, since an index is many times the size of its rows.
        for first in range(0, n_groups, engine.n_threads):
            wave = groups[first : first + engine.n_threads]
            each = Budget(most, np.iinfo(np.int64).max, self.budget.max_steps // n_groups)
            meters = [Meter(each) for _ in wave]
            try:
                union = distinct(
                    joined([union, *self._search(engine, wave, rules, n_rows, n_groups, meters)])
                )
            except BudgetError:
                return None
            if len(union.tokens) > most:
                return None
        return union

    def _reduce(
        self, levels: Partitions[Levels], n_rows: int, local: Patterns | None, meter: Meter
    ) -> Patterns:
        engine, rules = levels.engine, self.rules
        if local is not None and not len(local.tokens):
            return local
        guide = None if local is None else engine.hold(guide_cells, [(local.tokens, self.n_cols, rules)])[0]
        # Tiny partitions would spend more on their messages than on their counts.
        n_parts = min(len(levels), -(-n_rows // self.grouping.safe_support))
        parts = levels.held if n_parts == len(levels) else deal(levels, n_parts)
        cells = engine.hold(to_cells, [(part, rules) for part in parts])
        return distinct(mine_by_sums(engine, cells, (n_rows, self.n_cols), rules, guide, meter))
