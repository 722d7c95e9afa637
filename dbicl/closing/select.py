"""A short list in which each bicluster is significant given the ones before it."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dbicl.closing.significance import search_cost
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.options import SearchOptions
from dbicl.prepare.pipeline import Prepared

MOST_COVERED = 0.6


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


def select(
    candidates: Sequence[Candidate],
    prepared: Prepared,
    options: SearchOptions,
    most_covered: float = MOST_COVERED,
) -> list[Candidate]:
    """Choose among assessed candidates, greedily, by the evidence that earlier choices leave unexplained.

    That evidence, less the cost of the search and in base 10, becomes the ``score``. A candidate is dropped once
    it no longer meets ``alpha`` on it, or once more than ``most_covered`` of its cells are in earlier choices.
    """
    pool = significant(candidates, prepared, options)
    costs = [search_cost(each, prepared) for each in pool]
    needed = -math.log(options.alpha) if options.alpha < 1 else -math.inf
    cover = _Cover(prepared.shape[1])
    # Gains only fall as the cover grows, so a stale one is an upper bound and few need recomputing.
    queue = [(-math.inf, index, -1) for index in range(len(pool))]
    chosen: list[Candidate] = []
    while queue and len(chosen) < options.max_biclusters:
        loss, index, seen = heapq.heappop(queue)
        candidate = pool[index]
        if seen == len(chosen):
            chosen.append(replace(candidate, score=-loss / math.log(10)))
            cover.add(candidate)
            continue
        width, covered = len(candidate.cols), cover.cells_by_row(candidate)
        assert candidate.evidence is not None
        unexplained = np.minimum(candidate.evidence, candidate.evidence * _share_left(covered, width))
        gain = float(unexplained.sum()) - costs[index]
        if gain >= needed and covered.mean() <= most_covered * width:
            heapq.heappush(queue, (-gain, index, len(chosen)))
    return chosen


def _share_left(covered: Array, width: int) -> Array:
    """Only the order among a row's uncovered cells is news: a share log(uncovered!) / log(width!)."""
    log_factorials = np.append(0.0, np.log(np.arange(1, width + 1)).cumsum())
    return np.where(covered < 2, 1.0, log_factorials[width - covered] / max(log_factorials[-1], 1e-9))


class _Cover:
    """The cells of the biclusters chosen so far."""

    def __init__(self, n_cols: int) -> None:
        self.place = np.full(n_cols, -1)
        self.chosen: list[Candidate] = []

    def add(self, candidate: Candidate) -> None:
        self.chosen.append(candidate)

    def cells_by_row(self, candidate: Candidate) -> Array:
        """How many of the candidate's cells are covered, in each of its rows."""
        width = len(candidate.cols)
        self.place[candidate.cols] = np.arange(width)
        covered = np.zeros((len(candidate.rows), -(-width // 8)), np.uint8)
        for earlier in self.chosen:
            places = self.place[earlier.cols]
            if (places >= 0).any():
                shared = np.zeros(width, bool)
                shared[places[places >= 0]] = True
                found = earlier.rows[
                    np.minimum(np.searchsorted(earlier.rows, candidate.rows), len(earlier.rows) - 1)
                ]
                covered[found == candidate.rows] |= np.packbits(shared)
        self.place[candidate.cols] = -1
        return np.asarray(np.bitwise_count(covered).sum(axis=1, dtype=np.int64))
