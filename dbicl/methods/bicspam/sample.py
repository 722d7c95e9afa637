"""Mining a sample of rows, with quotas for each first column: one broad bicluster must not hide others."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.engine.runner import Held
from dbicl.kernels.mining_steps import Rules
from dbicl.methods.mining.database import (
    Index,
    Levels,
    build_index,
    counting_steps,
    late_counts,
    shares,
    with_bound,
)
from dbicl.methods.mining.groups import draw_rows
from dbicl.methods.mining.local import Searcher, single_columns
from dbicl.methods.mining.patterns import Patterns, distinct, joined
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate

T = TypeVar("T")

SAMPLE_ROWS = 2**12, 2**15
MOST_SAMPLE_CELLS = 2**23
WORDS_FOR_FOURS = 10**9
"""The sample is as tall as lets all patterns of four columns be counted in this many words of bits."""

PATTERNS_A_COLUMN = 512
FEWEST_BLOCKS, MOST_BLOCKS = 6, 16
STEPS_FOR_TRIPLES = 4 * 10**8
"""Between those two numbers, as many blocks are mined as have their triples counted in this many steps."""
NARROW_BLOCK_COLS = 40, 18


def sample_rows(shape: tuple[int, int], seed: int) -> Array:
    """A narrow matrix can be mined to a lower support, which takes more rows to see."""
    n_rows, n_cols = shape
    size = min(int(np.clip(64 * WORDS_FOR_FOURS // n_cols**4, *SAMPLE_ROWS)), MOST_SAMPLE_CELLS // n_cols)
    return draw_rows(n_rows, min(n_rows, max(64, size)), seed)


def gathered(parts: Partitions[T], take: Callable[[T, Array], T], rows: Array) -> Partitions[T]:
    """These rows as one partition."""
    return Partitions(parts.engine, np.array([0, len(rows)]), [parts.collect(take, rows)])


def column_blocks(shape: tuple[int, int], width: int, mirror: int, seed: list[int]) -> list[Array]:
    """Columns dealt at random into blocks of up to ``width``. A negated copy goes with its column."""
    n_rows, n_cols = shape
    blocks = np.array_split(np.random.default_rng(seed).permutation(mirror or n_cols), -(-n_cols // width))
    n_blocks = np.clip(STEPS_FOR_TRIPLES // counting_steps(n_rows, width, 3), FEWEST_BLOCKS, MOST_BLOCKS)
    blocks = [np.sort(each) for each in blocks[:n_blocks]]
    return [np.append(each, each + mirror) for each in blocks] if mirror else blocks


def masked(levels: Partitions[Levels], found: Sequence[Candidate], mirror: int) -> Partitions[Levels]:
    """With the cells of ``found`` as missing."""
    return levels.map(_masked, [(each.rows, each.cols) for each in found], mirror) if found else levels


def _masked(levels: Levels, found: list[tuple[Array, Array]], mirror: int) -> Levels:
    low = levels.low.copy()
    high = low if levels.high is levels.low else levels.high.copy()
    for rows, cols in found:
        own = rows[slice(*rows.searchsorted([levels.first_row, levels.first_row + len(low)]))]
        both = np.append(cols, (cols + mirror) % (2 * mirror)) if mirror else cols
        cells = np.ix_(own - levels.first_row, both)
        low[cells] = high[cells] = levels.missing
    return levels._replace(low=low, high=high)


class Mined(NamedTuple):
    patterns: Patterns
    n_unfinished: int
    """First columns that needed more steps than their quota."""
    complete: bool
    """Whether no first column filled either quota."""
    steps: int


def search_with_quotas(index: Index, rules: Rules, firsts: slice, steps: int) -> Mined:
    """Each of the index's columns has an equal share of ``steps``, and ``firsts`` of them are searched."""
    n_cols = index.cells.low.shape[1]
    searcher = Searcher(index, rules._replace(mirror=index.rules.mirror), PATTERNS_A_COLUMN)
    quota = steps // n_cols
    outcomes = [searcher.run(first[None], quota) for first in single_columns(n_cols)[firsts]]
    return Mined(
        joined([each.patterns for each in outcomes]),
        sum(len(each.waiting) > 0 and each.steps >= quota for each in outcomes),
        not any(len(each.waiting) for each in outcomes),
        sum(each.steps for each in outcomes),
    )


def _index_block(levels: Levels, cols: Array, rules: Rules) -> Index:
    rules = rules._replace(min_rows=1, mirror=len(cols) // 2 if rules.mirror else 0)
    index = build_index(levels.take(slice(None), cols), rules)
    return with_bound(index, late_counts(index))


def _search_block(source: Index | Levels, cols: Array, rules: Rules, firsts: slice, steps: int) -> Mined:
    index = source if isinstance(source, Index) else _index_block(source, cols, rules)
    return search_with_quotas(index, rules, firsts, steps)


class SampleMiner:
    """Mines the sample in one alphabet, in given blocks of columns, again and again."""

    def __init__(self, levels: Partitions[Levels], rows: Array, n_cols: int) -> None:
        self.levels = self.masked = gathered(levels, Levels.take, rows)
        self.n_cols = n_cols
        self._n_masks = self._steps = 0
        self._sources: dict[bytes, Held[Any]] = {}

    def mine(self, blocks: list[Array], rules: Rules, steps: int, found: Sequence[Candidate]) -> Mined:
        """Exact within each block, for the first columns that keep within both their quotas.

        The cells of ``found``, to which calls only ever add, count as missing.
        """
        engine, names = self.levels.engine, [cols.tobytes() for cols in blocks]
        if len(found) != self._n_masks:
            self.masked, self._n_masks = masked(self.levels, found, rules.mirror), len(found)
            self._sources = {}
        if len(blocks) > 1 and len(blocks[0]) <= NARROW_BLOCK_COLS[0]:
            # These are drawn anew for each support, and quick to index, so that takes no round of its own.
            self._sources = dict.fromkeys(names, self.masked.held[0])
        elif names != list(self._sources):
            indexes = engine.hold(_index_block, [(*self.masked.held, cols, rules) for cols in blocks])
            self._sources = dict(zip(names, indexes, strict=True))
        # Support falls gently, so a search takes about the steps of the last.
        n_tasks, quota = shares(engine, len(blocks), min(steps, self._steps)), steps // len(blocks)
        tasks = [(cols, slice(task, None, n_tasks)) for cols in blocks for task in range(n_tasks)]
        calls = [(self._sources[cols.tobytes()], cols, rules, firsts, quota) for cols, firsts in tasks]
        parts, n_unfinished, complete, spent = zip(*engine.gather(_search_block, calls), strict=True)
        patterns = [
            Patterns(np.concatenate([cols, cols + self.n_cols, [-1]])[tokens], supports)
            for (cols, _), (tokens, supports) in zip(tasks, parts, strict=True)
        ]
        self._steps = sum(spent)
        return Mined(distinct(joined(patterns)), sum(n_unfinished), all(complete), self._steps)
