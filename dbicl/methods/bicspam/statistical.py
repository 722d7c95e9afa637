"""Statistical extension and filtering: test the columns on the rows, then the rows on the columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.engine.runner import Engine, Held
from dbicl.engine.threads import Threads
from dbicl.methods.bicspam.column_test import fit_columns, in_order, passing_columns, without_mirrors
from dbicl.methods.bicspam.row_test import fit_tests, passing_rows
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.options import FEWEST_COLS, FEWEST_ROWS
from dbicl.model.ranks import Ranks

MOST_ROUNDS = 6


@dataclass(frozen=True)
class Changes:
    """What a step may do to a bicluster."""

    add: bool
    drop: bool
    both_ways: bool = False
    mirror: int = 0

    def columns(self, current: Array, passing: Array, errors: Array) -> Array:
        wanted = np.zeros(len(passing), bool)
        wanted[current] = True
        wanted = (wanted & (passing | (not self.drop))) | (passing & self.add)
        return without_mirrors(np.flatnonzero(wanted), errors, self.mirror)

    def rows(self, candidate: Candidate, passing: Array, signs: Array) -> Candidate:
        taken = np.isin(passing, candidate.rows) | self.add
        kept = ~np.isin(candidate.rows, passing) & (not self.drop)
        rows = np.concatenate([passing[taken], candidate.rows[kept]])
        order = np.argsort(rows)
        return replace(
            candidate, rows=rows[order], signs=np.append(signs[taken], candidate.signs[kept])[order]
        )


def is_viable(candidate: Candidate) -> bool:
    return len(candidate.rows) >= FEWEST_ROWS and len(candidate.cols) >= FEWEST_COLS


def retest(candidates: Sequence[Candidate], ranks: Partitions[Ranks], changes: Changes) -> list[Candidate]:
    """Each bicluster once it has settled. Those that dwindle away are left out."""
    if len(ranks) > 1:
        return _retest(candidates, ranks, changes)
    # With all rows in one place a task can take every round, which spares a cluster their latency.
    calls = [(ranks.held[0], candidate, changes) for candidate in candidates]
    return list(chain.from_iterable(ranks.engine.gather(_retest_alone, calls)))


def _retest_alone(ranks: Ranks, candidate: Candidate, changes: Changes) -> list[Candidate]:
    with Engine(Threads(1), progress=False) as engine:
        return _retest([candidate], Partitions(engine, np.array([0, ranks.n_rows]), [Held(ranks)]), changes)


def _retest(candidates: Sequence[Candidate], ranks: Partitions[Ranks], changes: Changes) -> list[Candidate]:
    latest, moving = list(candidates), list(range(len(candidates)))
    for round_ in range(MOST_ROUNDS):
        before = [latest[index] for index in moving]
        # Twice, since columns that join together are not yet ordered among themselves.
        after = _retest_columns(before, ranks, changes, lenient=round_ == 0)
        after = _retest_columns(after, ranks, changes, lenient=round_ == 0)
        for index, candidate in zip(moving, after, strict=True):
            latest[index] = candidate
        moving = [
            index
            for index, old, new in zip(moving, before, after, strict=True)
            if is_viable(new) and not (round_ and np.array_equal(old.cols, new.cols))
        ]
        tests = fit_tests(ranks, [latest[index].cols for index in moving], changes.both_ways)
        for index, passing in zip(moving, passing_rows(ranks, tests), strict=True):
            latest[index] = changes.rows(latest[index], *passing)
        moving = [index for index in moving if is_viable(latest[index])]
    return list(filter(is_viable, latest))


def _retest_columns(
    candidates: list[Candidate], ranks: Partitions[Ranks], changes: Changes, lenient: bool
) -> list[Candidate]:
    viable = list(filter(is_viable, candidates))
    changed = {}
    for each, fit in zip(viable, fit_columns(ranks, viable), strict=True):
        cols = changes.columns(each.cols, passing_columns(each, fit, lenient), fit.error)
        changed[each] = in_order(each, cols, fit.place[cols])
    return [changed.get(each, each) for each in candidates]
