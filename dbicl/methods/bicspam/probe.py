"""Mining with a quota for each first column, so that one explosive bicluster cannot hide the others."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from dbicl.engine.runner import Engine, Held
from dbicl.kernels.mining_search import STEPS_A_LOOP
from dbicl.kernels.mining_steps import Rules
from dbicl.methods.mining.database import STEPS_A_TASK, Index, bound_parts, build_index, hold_bounds
from dbicl.methods.mining.local import Searcher, single_columns
from dbicl.methods.mining.patterns import Patterns, distinct, joined
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.levels import Levels

PATTERNS_A_COLUMN = 512
FEWEST_BLOCKS, MOST_BLOCKS = 6, 16
STEPS_FOR_TRIPLES = 4 * 10**8
"""Between those two numbers, as many blocks are mined as have their triples counted in this many steps."""


class Probed(NamedTuple):
    patterns: Patterns
    n_unfinished: int
    """First columns that needed more steps than their quota."""


def search_with_quotas(index: Index, late: Array | None, rules: Rules, firsts: Array, steps: int) -> Probed:
    searcher = Searcher(index, late, rules, PATTERNS_A_COLUMN)
    outcomes = [searcher.run(first[None], steps) for first in single_columns(firsts.max() + 1)[firsts]]
    n_unfinished = sum(len(each.waiting) > 0 and each.steps >= steps for each in outcomes)
    return Probed(joined([each.patterns for each in outcomes]), n_unfinished)


def column_blocks(shape: tuple[int, int], width: int, mirror: int, seed: list[int]) -> list[Array]:
    """Columns dealt at random into blocks of up to ``width``. A negated copy goes with its column."""
    n_rows, n_cols = shape
    blocks = np.array_split(np.random.default_rng(seed).permutation(mirror or n_cols), -(-n_cols // width))
    n_blocks = np.clip(STEPS_FOR_TRIPLES // counting_steps(n_rows, width, 3), FEWEST_BLOCKS, MOST_BLOCKS)
    blocks = [np.sort(each) for each in blocks[:n_blocks]]
    return [np.append(each, each + mirror) for each in blocks] if mirror else blocks


def counting_steps(n_rows: int, n_cols: int, length: int) -> int:
    """The work of counting every pattern of this length."""
    return math.perm(n_cols, min(length, n_cols)) * (n_rows // 64 + STEPS_A_LOOP)


def _masked(levels: Levels, masks: list[tuple[Array, Array]], mirror: int) -> Levels:
    if not masks:
        return levels
    low = levels.low.copy()
    high = low if levels.high is levels.low else levels.high.copy()
    for rows, cols in masks:
        cells = np.ix_(rows, np.append(cols, (cols + mirror) % (2 * mirror)) if mirror else cols)
        low[cells] = high[cells] = levels.missing
    return replace(levels, low=low, high=high)


def _block_index(levels: Levels, cols: Array, rules: Rules) -> Index:
    return build_index(levels.take(slice(None), cols), rules, len(levels.low))


@dataclass
class Probe:
    """Mines one group of rows in one alphabet many times. It keeps its indexes until the masks change."""

    engine: Engine
    levels: Held[Levels]
    shape: tuple[int, int]
    rules: Rules
    blocks: list[Array]
    masked: Held[Levels] = field(init=False)
    _n_masks: int = -1
    _indexes: list[tuple[Held[Index], Held[Array]]] = field(default_factory=list)

    def mask(self, found: Sequence[Candidate]) -> None:
        """Treat the cells of ``found``, to which calls only ever add, as missing."""
        if len(found) == self._n_masks:
            return
        engine, self._n_masks, self._indexes = self.engine, len(found), []
        masks = [(each.rows, each.cols) for each in found]
        (self.masked,) = engine.hold(_masked, [(self.levels, masks, self.rules.mirror)])
        indexes = engine.hold(
            _block_index, [(self.masked, cols, self._rules_in(cols)) for cols in self.blocks]
        )
        n_parts = bound_parts(engine, self.shape[0], len(self.blocks[0])) if len(indexes) == 1 else 1
        self._indexes = list(zip(indexes, hold_bounds(engine, indexes, n_parts), strict=True))

    def mine(self, min_rows: int, min_cols: int, steps: int) -> Probed:
        """Exact within each block, for the first columns that keep within both their quotas."""
        quota = steps // sum(map(len, self.blocks))
        calls, owners = [], []
        for cols, index in zip(self.blocks, self._indexes, strict=True):
            rules = self._rules_in(cols)._replace(min_rows=min_rows, min_cols=min_cols)
            n_tasks = max(
                -(-2 * self.engine.n_threads // len(self.blocks)), quota * len(cols) // STEPS_A_TASK
            )
            for task in range(min(n_tasks, len(cols))):
                calls.append((*index, rules, np.arange(task, len(cols), n_tasks), quota))
                owners.append(cols)
        parts = self.engine.gather(search_with_quotas, calls)
        found = [self._in_matrix(part.patterns, cols) for part, cols in zip(parts, owners, strict=True)]
        return Probed(distinct(joined(found)), sum(part.n_unfinished for part in parts))

    def _rules_in(self, cols: Array) -> Rules:
        return self.rules._replace(min_rows=1, mirror=len(cols) // 2 if self.rules.mirror else 0)

    def _in_matrix(self, patterns: Patterns, cols: Array) -> Patterns:
        tokens = np.concatenate([cols, cols + self.shape[1], [-1]]).astype(np.int32)
        return Patterns(tokens[patterns.tokens], patterns.supports)
