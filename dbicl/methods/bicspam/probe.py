"""Mining with a quota for each first column, so that one explosive bicluster cannot hide the others."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.engine.runner import Held
from dbicl.kernels.mining_search import STEPS_A_LOOP
from dbicl.kernels.mining_steps import Rules
from dbicl.methods.mining.database import Index, bound_parts, build_index, hold_bounds, shares, whole_bound
from dbicl.methods.mining.local import Searcher, single_columns
from dbicl.methods.mining.patterns import Patterns, distinct, joined
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.levels import Levels

PATTERNS_A_COLUMN = 512
FEWEST_BLOCKS, MOST_BLOCKS = 6, 16
STEPS_FOR_TRIPLES = 4 * 10**8
"""Between those two numbers, as many blocks are mined as have their triples counted in this many steps."""
MOST_UNKEPT_COLS = 40
"""Each task indexes so narrow a block for itself, which is quicker than the rounds that would share it."""
GROWTH = 4
"""Support falls gently, so a search seldom takes more than this many times the steps of the last."""


class Probed(NamedTuple):
    patterns: Patterns
    n_unfinished: int
    """First columns that needed more steps than their quota."""
    complete: bool
    """Whether no first column filled either quota."""
    steps: int


def search_with_quotas(index: Index, late: Array | None, rules: Rules, firsts: Array, steps: int) -> Probed:
    searcher = Searcher(index, late, rules, PATTERNS_A_COLUMN)
    outcomes = [searcher.run(first[None], steps) for first in single_columns(firsts.max() + 1)[firsts]]
    n_unfinished = sum(len(each.waiting) > 0 and each.steps >= steps for each in outcomes)
    return Probed(
        joined([each.patterns for each in outcomes]),
        n_unfinished,
        not any(len(each.waiting) for each in outcomes),
        sum(each.steps for each in outcomes),
    )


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


def masked(levels: Partitions[Levels], found: Sequence[Candidate], mirror: int) -> Partitions[Levels]:
    """With the cells of ``found`` as missing."""
    if not found:
        return levels
    cuts = [np.searchsorted(each.rows, levels.borders) for each in found]
    calls = []
    for part, (held, first) in enumerate(zip(levels.held, levels.borders, strict=False)):
        rows = [each.rows[cut[part] : cut[part + 1]] - first for each, cut in zip(found, cuts, strict=True)]
        calls.append((held, rows, [each.cols for each in found], mirror))
    return replace(levels, held=levels.engine.hold(_masked, calls))


def _masked(levels: Levels, all_rows: list[Array], all_cols: list[Array], mirror: int) -> Levels:
    low = levels.low.copy()
    high = low if levels.high is levels.low else levels.high.copy()
    for rows, cols in zip(all_rows, all_cols, strict=True):
        cells = np.ix_(rows, np.append(cols, (cols + mirror) % (2 * mirror)) if mirror else cols)
        low[cells] = high[cells] = levels.missing
    return replace(levels, low=low, high=high)


def _block_index(levels: Levels, cols: Array, rules: Rules) -> Index:
    return build_index(levels.take(slice(None), cols), rules, len(levels.low))


def _search_block(levels: Levels, cols: Array, rules: Rules, firsts: Array, steps: int) -> Probed:
    index = _block_index(levels, cols, rules._replace(min_rows=1))
    return search_with_quotas(index, whole_bound(index), rules, firsts, steps)


@dataclass
class Probe:
    """Mines one group of rows in one alphabet, in given blocks of columns, again and again."""

    levels: Partitions[Levels]
    shape: tuple[int, int]
    rules: Rules
    masked: Partitions[Levels] = field(init=False)
    _n_masks: int = -1
    _steps: int = 0
    _indexes: dict[bytes, tuple[Held[Index], Held[Array]]] = field(default_factory=dict)

    def mask(self, found: Sequence[Candidate]) -> None:
        """Treat the cells of ``found``, to which calls only ever add, as missing."""
        if len(found) != self._n_masks:
            self.masked, self._n_masks = masked(self.levels, found, self.rules.mirror), len(found)
            self._indexes = {}

    def mine(self, blocks: list[Array], min_rows: int, min_cols: int, steps: int) -> Probed:
        """Exact within each block, for the first columns that keep within both their quotas."""
        engine, quota = self.levels.engine, steps // sum(map(len, blocks))
        n_tasks = shares(engine, len(blocks), min(steps, GROWTH * self._steps))
        is_narrow = len(blocks[0]) <= MOST_UNKEPT_COLS and len(blocks[0]) < self.shape[1]
        sources = [(self.masked.held[0], cols) for cols in blocks] if is_narrow else self._indexed(blocks)
        calls, owners = [], []
        for cols, source in zip(blocks, sources, strict=True):
            rules = self._rules_in(cols)._replace(min_rows=min_rows, min_cols=min_cols)
            for task in range(min(n_tasks, len(cols))):
                calls.append((*source, rules, np.arange(task, len(cols), n_tasks), quota))
                owners.append(cols)
        parts = engine.gather(_search_block if is_narrow else search_with_quotas, calls)
        found = [self._in_matrix(part.patterns, cols) for part, cols in zip(parts, owners, strict=True)]
        _, n_unfinished, complete, spent = zip(*parts, strict=True)
        self._steps = sum(spent)
        return Probed(distinct(joined(found)), sum(n_unfinished), all(complete), self._steps)

    def _indexed(self, blocks: list[Array]) -> list[tuple[Any, Any]]:
        engine, names = self.levels.engine, [cols.tobytes() for cols in blocks]
        if names != list(self._indexes):
            calls = [(self.masked.held[0], cols, self._rules_in(cols)) for cols in blocks]
            indexes = engine.hold(_block_index, calls)
            n_parts = bound_parts(engine, len(blocks), self.shape[0], len(blocks[0]))
            pairs = zip(indexes, hold_bounds(engine, indexes, n_parts), strict=True)
            self._indexes = dict(zip(names, pairs, strict=True))
        return list(self._indexes.values())

    def _rules_in(self, cols: Array) -> Rules:
        return self.rules._replace(min_rows=1, mirror=len(cols) // 2 if self.rules.mirror else 0)

    def _in_matrix(self, patterns: Patterns, cols: Array) -> Patterns:
        tokens = np.concatenate([cols, cols + self.shape[1], [-1]]).astype(np.int32)
        return Patterns(tokens[patterns.tokens], patterns.supports)
