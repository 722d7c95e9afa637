"""Statistical extension and filtering: test the columns on the rows, then the rows on the columns."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.engine.runner import Engine, Held
from dbicl.engine.threads import Threads
from dbicl.methods.bicspam.changes import Changes, viable
from dbicl.methods.bicspam.homogeneity import profile
from dbicl.methods.bicspam.row_test import passing_rows
from dbicl.methods.members import on_members, turned
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.ragged import Ragged
from dbicl.model.ranks import Ranks
from dbicl.refine.columns import fit_columns

MOST_ROUNDS = 6
END_LEAD = 0.5
"""A column joins at an end if it lies beyond it in this share of the rows more than a typical one does."""


def retest(candidates: Sequence[Candidate], ranks: Partitions[Ranks], changes: Changes) -> list[Candidate]:
    """Each bicluster once it has settled. Those that dwindle away are left out."""
    if len(ranks) > 1:
        return _retest(list(candidates), ranks, changes)
    # With all rows in one place a task can take every round, which spares a cluster their latency.
    calls = [(ranks.held[0], candidate, changes) for candidate in candidates]
    return list(chain.from_iterable(ranks.engine.gather(_retest_alone, calls)))


def _retest_alone(ranks: Ranks, candidate: Candidate, changes: Changes) -> list[Candidate]:
    with Engine(Threads(1), progress=False) as engine:
        return _retest([candidate], Partitions(engine, np.array([0, ranks.n_rows]), [Held(ranks)]), changes)


def _retest(moving: list[Candidate], ranks: Partitions[Ranks], changes: Changes) -> list[Candidate]:
    settled = []
    for round_ in range(MOST_ROUNDS):
        fitted = list(zip(moving, on_members(ranks, _passing_columns, moving, changes), strict=True))
        settled += [each for each, cols in fitted if round_ and np.array_equal(each.cols, cols)]
        moving = viable(replace(each, cols=cols, levels=None) for each, cols in fitted if each not in settled)
        passing = passing_rows(ranks, ranks, moving, changes.both_ways)
        moving = viable(changes.rows(each, *rows) for each, rows in zip(moving, passing, strict=True))
    return settled + moving


def _passing_columns(codes: Array, signs: Array, cols: Array, changes: Changes) -> Array:
    rows = np.arange(len(codes))
    members = Ragged.of([np.where(signs < 0, ~rows, rows)])
    (passing,) = fit_columns(codes, members, Ragged.of([cols]), strict=False, mined=True)
    if len(passing):
        passing = np.append(passing, _beyond_ends(turned(codes, signs, codes.shape[1]), passing))
    return changes.columns(cols, passing, profile(codes, signs, cols))


def _beyond_ends(cells: Array, order: Array) -> Array:
    """An outlier moves an outermost column furthest, so it is judged by the side that it keeps to."""
    below, above = (cells >= 0) & (cells < cells[:, order[:1]]), cells > cells[:, order[-1:]]
    shares = np.array([below.mean(axis=0), above.mean(axis=0)])
    # By Hoeffding's bound, chance gives no column such a lead over the typical one, 99 times in 100.
    least = max(END_LEAD, math.sqrt(math.log(200 * cells.shape[1]) / 2 / len(cells)))
    return np.asarray(shares.argmax(axis=1)[shares.max(axis=1) - np.median(shares, axis=1) > least])
