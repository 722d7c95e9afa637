"""Mining within groups of rows. Each group's search is split by prefix, in short, resumable tasks."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dbicl.engine.runner import Call, Engine
from dbicl.kernels.mining_search import Found, Stack, search
from dbicl.kernels.mining_steps import Rules
from dbicl.methods.mining.database import Index, new_path, with_bound
from dbicl.methods.mining.options import MiningOptions
from dbicl.methods.mining.patterns import Patterns, distinct, joined, padded, stacked
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError

PATTERNS_A_TASK = 2**13
FIRST_TASKS, MOST_TASKS = 8, 64
"""In the first round, where most searches end, and in later ones. So steps count alike on any cluster."""

MOST_STACK_CELLS = 2**25
"""Columns times the length of a pattern. It binds from 5,793 columns."""


class Outcome(NamedTuple):
    patterns: Patterns
    waiting: Array
    """The prefixes still to be searched, the most urgent first."""
    steps: int


class Searcher:
    """The memory for searches of one index, on one thread."""

    def __init__(self, index: Index, rules: Rules, most_patterns: int) -> None:
        self.cells, self.bitsets, self.rules = index.cells, index.bitsets, rules
        n_cols = index.cells.low.shape[1]
        longest, n_tokens = min(n_cols, MOST_STACK_CELLS // n_cols), n_cols * (1 + rules.joins)
        self.path = new_path(index.cells, rules, longest)
        self.stack = Stack(
            lengths=np.empty(longest * n_tokens + 1, np.int64),
            tokens=np.empty(longest * n_tokens + 1, np.int32),
            supports=np.empty(longest * n_tokens + 1, np.int32),
            bits=np.empty((longest + 1, self.bitsets.pairs.shape[2]), np.uint64),
            candidates=np.empty((longest + 1, n_cols), np.int32),
            n_candidates=np.empty(longest + 1, np.int64),
            counts=np.empty(n_tokens, np.int32),
            may_follow=np.empty(n_cols, bool),
            misses=np.empty((1 + rules.joins, longest + 1, n_cols), np.int32),
        )
        sizes = most_patterns, most_patterns, 32 * most_patterns + longest
        self.found = Found(*(np.empty(size, np.int32) for size in sizes))

    def run(self, starts: Array, most_steps: int) -> Outcome:
        path, stack, found = self.path, self.stack, self.found
        n_begun, top, n_found, steps = search(
            self.cells, self.bitsets, self.rules, starts, most_steps, path, stack, found
        )
        lengths = found.lengths[:n_found]
        patterns = Patterns(padded(lengths, found.tokens[: lengths.sum()]), found.supports[:n_found].copy())
        if top == 0:
            return Outcome(patterns, starts[n_begun:], steps)
        lengths = stack.lengths[:top][::-1]
        if lengths[0] > len(path.tokens):
            raise InputError(
                f"A pattern has more than {len(path.tokens):,} columns, the most that can be mined among "
                f"{len(path.position):,}. Raise min_rows, or use dbicl.find."
            )
        stacked_up = np.where(np.arange(lengths[0]) < lengths[:, None], path.tokens[: lengths[0]], -1)
        stacked_up[np.arange(top), lengths - 1] = stack.tokens[:top][::-1]
        return Outcome(patterns, stacked([stacked_up, starts[n_begun:]]), steps)


def search_prefixes(starts: Array, steps: int, index: Index, *late: Array) -> Outcome:
    return Searcher(with_bound(index, *late), index.rules, PATTERNS_A_TASK).run(starts, steps)


def single_columns(n_cols: int) -> Array:
    return np.arange(n_cols, dtype=np.int32)[:, None]


def mine_groups(
    engine: Engine,
    search: Callable[..., Outcome],
    groups: Sequence[Call],
    n_cols: int,
    options: MiningOptions,
) -> Patterns:
    """The union of the patterns from ``search(prefixes, *group)``. Each group has the budget's steps.

    What a task leaves unfinished is dealt out again in the next round.
    """
    waiting, steps = [single_columns(n_cols) for _ in groups], [0] * len(groups)
    found, n_tasks = joined([]), FIRST_TASKS
    while n_going := sum(len(each) > 0 for each in waiting):
        n_shares = -(-n_tasks // n_going)
        shares = [
            (number, np.ascontiguousarray(starts[share::n_shares]))
            for number, starts in enumerate(waiting)
            for share in range(min(n_shares, len(starts)))
        ]
        outcomes = engine.gather(search, [(starts, *groups[number]) for number, starts in shares])
        left: list[list[Array]] = [[] for _ in groups]
        for (number, _), outcome in zip(shares, outcomes, strict=True):
            left[number].append(outcome.waiting)
            steps[number] += outcome.steps
        waiting, n_tasks = [_longest_first(stacked(tables)) for tables in left], MOST_TASKS
        found = joined([found, *(each.patterns for each in outcomes)])
        found = distinct(found) if len(groups) > 1 else found
        options.check_budget(max(steps), found, sum(each.nbytes for each in waiting))
    return distinct(found)


def _longest_first(prefixes: Array) -> Array:
    """Going deep keeps the list short, and shows an explosion early."""
    return prefixes[np.argsort((prefixes < 0).sum(axis=1), kind="stable")]
