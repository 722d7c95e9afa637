"""The reduction of guarantee 1: search inside the local patterns, on counts summed over all rows."""

import numpy as np

from dbicl.engine.partitions import Partitions, add
from dbicl.engine.runner import Held
from dbicl.kernels.mining_counts import Tallies, judge_prefixes, tally_prefixes
from dbicl.kernels.mining_search import STEPS_A_ROW
from dbicl.kernels.mining_steps import ALL, MAXIMAL, Cells, Rules
from dbicl.methods.mining.database import STEPS_A_SECOND, STEPS_A_TASK, Levels, new_path, to_cells
from dbicl.methods.mining.local import single_columns
from dbicl.methods.mining.options import MiningOptions
from dbicl.methods.mining.patterns import Patterns, distinct, joined, steps_of
from dbicl.model.arrays import Array

COUNTS_A_TASK = 2**19
MOST_BATCHES = 16


def _guide_cells(tokens: Array, n_cols: int, rules: Rules) -> Cells:
    """Each local pattern as a row, so that "lies within a local pattern" is "has support here"."""
    dtype = np.min_scalar_type(tokens.shape[1] + 1)
    steps = np.full((len(tokens), n_cols), np.iinfo(dtype).max, dtype)
    pattern, place = np.nonzero(tokens >= 0)
    steps[pattern, tokens[pattern, place] % n_cols] = steps_of(tokens, n_cols)[pattern, place]
    return to_cells(Levels(steps, steps), rules)


def _n_tables(rules: Rules) -> int:
    return 1 + rules.intervals if rules.kind != ALL else 0


def _tally(cells: Cells, rules: Rules, prefixes: Array, caps: Array) -> tuple[Array, ...]:
    (n_prefixes, length), n_cols = prefixes.shape, cells.low.shape[1]
    out = Tallies(
        np.empty(n_prefixes, np.int64),
        np.empty((n_prefixes, n_cols * (1 + rules.joins)), np.int32),
        np.empty((n_prefixes, _n_tables(rules), 1 + rules.joins, length + 1, n_cols), np.int32),
    )
    tally_prefixes(cells, rules, prefixes, caps, new_path(cells, rules, length), out)
    return tuple(out)


def _judge(rules: Rules, prefixes: Array, sums: Tallies) -> Patterns:
    """The prefixes to report. It zeroes the counts of the extensions that need no visit."""
    n_cols = sums.misses.shape[-1]
    no_rows = np.empty((0, n_cols), np.int16)
    path = new_path(Cells(no_rows, no_rows, no_rows), rules, prefixes.shape[1])
    reported = np.empty(len(prefixes), bool)
    judge_prefixes(rules, prefixes, sums, path, np.empty(n_cols, bool), reported)
    return Patterns(prefixes, sums.supports).take(reported)


def mine_by_sums(
    levels: Partitions[Levels], rules: Rules, n_cols: int, options: MiningOptions, local: Patterns | None
) -> Patterns:
    """The patterns of all rows together. Given ``local`` patterns, only those within one of them."""
    if local is not None and not len(local.tokens):
        return local
    guide = None if local is None else levels.engine.hold(_guide_cells, [(local.tokens, n_cols, rules)])[0]
    parts = levels.map(to_cells, rules)
    # Each entry is prefixes of one length with their supports. The longest go first, which bounds the list.
    waiting = [Patterns(single_columns(n_cols), np.full(n_cols, parts.borders[-1]))]
    found, spent = joined([]), 0
    while waiting:
        level = waiting.pop()
        n_counts = n_cols * (2 + _n_tables(rules) * (1 + rules.joins) * (level.tokens.shape[1] + 1))
        steps = level.supports * (n_cols // 3 + 3 * STEPS_A_ROW) + 4 * n_counts * len(parts)
        loads = np.cumsum(np.maximum(steps / len(parts) / STEPS_A_TASK, n_counts / COUNTS_A_TASK))
        n_taken = max(1, int(np.searchsorted(loads, MOST_BATCHES)))
        work = int(steps[:n_taken].sum())
        options.check_budget(spent := spent + work)
        n_batches = parts.engine.shares(len(parts), int(loads[n_taken - 1]) + 1, work / STEPS_A_SECOND)
        batches = [level.take(each) for each in np.array_split(np.arange(n_taken), min(n_taken, n_batches))]
        reported, children = _visit(parts, rules, guide, batches)
        options.check_budget(spent, found := joined([found, reported]))
        waiting += [
            each for each in (level.take(np.arange(n_taken, len(steps))), children) if len(each.tokens)
        ]
    return distinct(found)


def _visit(
    parts: Partitions[Cells], rules: Rules, guide: Held[Cells] | None, batches: list[Patterns]
) -> tuple[Patterns, Patterns]:
    """One round: the prefixes to report, and their extensions to visit."""
    lossy = rules.kind == MAXIMAL and batches[0].tokens.shape[1] >= rules.min_cols
    calls = [(prefixes, 1 + lossy * (supports - rules.min_rows)) for prefixes, supports in batches]
    groups = [[(part, rules, *call) for part in parts.held] for call in calls]
    groups += [[(guide, rules._replace(kind=ALL), *call)] for call in calls if guide is not None]
    totals = [Tallies(*total) for total in parts.engine.reduce(_tally, groups, add)]
    reported, children = [], []
    for number, (prefixes, _) in enumerate(batches):
        sums = Tallies(*(np.require(each, requirements=["C", "W"]) for each in totals[number]))
        reported.append(_judge(rules, prefixes, sums))
        wanted = sums.counts >= rules.min_rows
        if guide is not None:
            wanted &= totals[len(batches) + number].counts > 0
        parents, tokens = np.nonzero(wanted)
        children.append(Patterns(np.column_stack([prefixes[parents], tokens]), sums.counts[parents, tokens]))
    return joined(reported), joined(children)
