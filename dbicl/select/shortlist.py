"""A short list in which each bicluster is significant given the ones before it."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol, TypeVar

import numpy as np

from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.options import SearchOptions
from dbicl.prepare.pipeline import Prepared
from dbicl.select.significance import search_cost

MOST_COVERED = 0.5


class _HasRows(Protocol):
    @property
    def rows(self) -> Array: ...


Rows = TypeVar("Rows", bound=_HasRows)


def significant(
    candidates: Sequence[Candidate], prepared: Prepared, options: SearchOptions
) -> list[Candidate]:
    """Those assessed candidates that meet ``alpha``, ``min_rows`` and ``min_cols``."""
    fewest_rows = options.fewest_rows(prepared.shape[0])
    return [
        each
        for each in candidates
        if each.log10_p <= math.log10(options.alpha)
        and len(each.rows) >= fewest_rows
        and len(each.cols) >= (options.min_cols or 1)
    ]


def holding(named: Array | None, found: list[Rows]) -> list[Rows]:
    """Those that hold one or more of the named rows, if any are named."""
    return found if named is None else [each for each in found if np.isin(named, each.rows).any()]


def select(
    candidates: Sequence[Candidate],
    prepared: Prepared,
    options: SearchOptions,
    most_covered: float = MOST_COVERED,
) -> list[Candidate]:
    """Choose among assessed candidates, greedily, by the evidence that earlier choices leave unexplained.

    That evidence, in base 10, becomes the ``score``. A candidate is dropped once it no longer meets ``alpha``
    on it, or once one earlier choice has more than ``most_covered`` of its cells.
    """
    log_alpha = math.log(options.alpha)
    pool = [
        _Entry(each, search_cost(each, prepared) - log_alpha if log_alpha else -math.inf)
        for each in significant(candidates, prepared, options)
    ]
    # Gains only fall as choices are made, so a stale one is an upper bound and few need recomputing.
    queue = [(-entry.gain, index) for index, entry in enumerate(pool)]
    heapq.heapify(queue)
    chosen: list[Candidate] = []
    while queue and len(chosen) < options.max_biclusters:
        _, index = heapq.heappop(queue)
        entry = pool[index]
        if entry.n_seen == len(chosen):
            chosen.append(replace(entry.candidate, score=entry.gain / math.log(10)))
        elif entry.stands(chosen, most_covered):
            heapq.heappush(queue, (-entry.gain, index))
    return chosen


def shared_rows(candidate: Candidate, other: Candidate) -> Array:
    """Whether each row of ``candidate`` is in ``other``."""
    return np.asarray(other.rows.take(other.rows.searchsorted(candidate.rows), mode="clip") == candidate.rows)


def evidence_in(candidate: Candidate, rows: Array) -> Array:
    """Of some of an assessed candidate's rows."""
    assert candidate.evidence is not None
    return np.asarray(candidate.evidence[candidate.rows.searchsorted(rows)])


class _Entry:
    """A candidate, and how much of each row's evidence the first ``n_seen`` choices leave to it."""

    def __init__(self, candidate: Candidate, needed: float) -> None:
        assert candidate.evidence is not None
        self.candidate, self.n_seen = candidate, 0
        self.needed = needed - float(np.minimum(candidate.evidence, 0).sum())
        self.unexplained = np.maximum(candidate.evidence, 0)

    @property
    def gain(self) -> float:
        return float(self.unexplained.sum())

    def stands(self, chosen: list[Candidate], most_covered: float) -> bool:
        """Catch up with the choices, and say whether the candidate still adds to them."""
        rows, width = self.candidate.rows, len(self.candidate.cols)
        own_cols = set(self.candidate.cols.tolist())
        for earlier in chosen[self.n_seen :]:
            n_shared = len(own_cols.intersection(earlier.cols.tolist()))
            if n_shared < 2:
                continue
            shared = shared_rows(self.candidate, earlier)
            if np.count_nonzero(shared) * n_shared / width > most_covered * len(rows):
                return False
            if shared.any():
                # Only the order among the other columns is news, and only beyond the earlier evidence.
                news = math.lgamma(width - n_shared + 1) / math.lgamma(width + 1)
                known = math.lgamma(n_shared + 1) / math.lgamma(len(earlier.cols) + 1)
                left = self.unexplained[shared]
                self.unexplained[shared] = np.clip(
                    left - known * evidence_in(earlier, rows[shared]), 0, left * news
                )
        self.n_seen = len(chosen)
        return self.gain >= self.needed
