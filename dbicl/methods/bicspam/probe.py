"""Mining with a quota for each first column, so that one explosive bicluster cannot hide the others."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from dbicl.engine.runner import Engine, Held
from dbicl.kernels.mining_steps import Rules
from dbicl.methods.mining.database import STEPS_A_TASK, Index, bound_parts, build_index, hold_bounds
from dbicl.methods.mining.local import Searcher, single_columns
from dbicl.methods.mining.patterns import Patterns, distinct, joined
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.levels import Levels

PATTERNS_A_COLUMN = 64
STEPS_A_SUPPORT = 3 * 10**9
MOST_COLS_AT_ONCE = 256
BLOCK_COLS = 128
STEPS_FOR_TRIPLES = 3 * 10**9
"""Counting all triples in all blocks may take this much, which sets how many blocks are mined."""


class Probed(NamedTuple):
    patterns: Patterns
    n_crowded: int
    """First columns that had more patterns than their quota."""
    n_unfinished: int
    """First columns that needed more steps than their quota."""


def search_with_quotas(index: Index, late: Array | None, rules: Rules, firsts: Array, steps: int) -> Probed:
    searcher = Searcher(index, late, rules, PATTERNS_A_COLUMN)
    outcomes = [searcher.run(first[None], steps) for first in single_columns(firsts.max() + 1)[firsts]]
    cut_short = [outcome.steps >= steps for outcome in outcomes if len(outcome.waiting)]
    return Probed(joined([each.patterns for each in outcomes]), cut_short.count(False), cut_short.count(True))


def column_blocks(shape: tuple[int, int], mirror: int, seed: int) -> list[Array]:
    """All columns at once or, since triples grow with the cube, random blocks of them."""
    n_rows, n_cols = shape
    if n_cols <= MOST_COLS_AT_ONCE:
        return [np.arange(n_cols)]
    n_blocks = -(-n_cols // BLOCK_COLS)
    blocks = np.array_split(np.random.default_rng([seed, 3]).permutation(mirror or n_cols), n_blocks)
    blocks = [
        np.sort(each) for each in blocks[: max(2, STEPS_FOR_TRIPLES // _triple_steps(n_rows, BLOCK_COLS))]
    ]
    return [np.append(each, each + mirror) for each in blocks] if mirror else blocks


def _triple_steps(n_rows: int, n_cols: int) -> int:
    return n_cols**3 * (n_rows // 64 + 12)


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
    """Mines one group of rows in one alphabet again and again. It keeps its indexes until the masks change."""

    engine: Engine
    levels: Held[Levels]
    shape: tuple[int, int]
    rules: Rules
    """With the lowest ``min_rows`` that will be asked for."""
    blocks: list[Array]
    masked: Held[Levels] = field(init=False)
    _n_masks: int = -1
    _indexes: list[tuple[Held[Index], Held[Array]]] = field(default_factory=list)

    def mask(self, found: Sequence[Candidate]) -> None:
        """Treat the cells of ``found``, a list that only grows, as missing."""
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

    def mine(self, min_rows: int, min_cols: int) -> Probed:
        """Exact, if no first column is crowded or unfinished and there is one block."""
        n_firsts = sum(map(len, self.blocks))
        triples = sum(_triple_steps(self.shape[0], len(cols)) for cols in self.blocks)
        quota = max(STEPS_A_SUPPORT, 3 * triples * (1 + 3 * self.rules.joins)) // n_firsts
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
        _, crowded, unfinished = zip(*parts, strict=True)
        return Probed(distinct(joined(found)), sum(crowded), sum(unfinished))

    def _rules_in(self, cols: Array) -> Rules:
        return self.rules._replace(mirror=len(cols) // 2 if self.rules.mirror else 0)

    def _in_matrix(self, patterns: Patterns, cols: Array) -> Patterns:
        tokens = np.concatenate([cols, cols + self.shape[1], [-1]]).astype(np.int32)
        return Patterns(tokens[patterns.tokens], patterns.supports)
