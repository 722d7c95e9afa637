"""The rows on which support falls first: all of them, or a random sample, in one place."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.methods.mining.database import stack_levels
from dbicl.methods.mining.groups import draw_rows, take_rows
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.levels import Levels
from dbicl.model.ranks import Ranks

SAMPLE_ROWS = 2**12, 2**15
MOST_SAMPLE_CELLS = 2**23
_WORDS_FOR_FOURS = 10**9


def sample_rows(shape: tuple[int, int], seed: int) -> Array:
    """A narrow matrix can be mined to a lower support, which takes more rows to see."""
    n_rows, n_cols = shape
    size = min(
        int(np.clip(64 * _WORDS_FOR_FOURS // n_cols**4, *SAMPLE_ROWS)), max(64, MOST_SAMPLE_CELLS // n_cols)
    )
    return np.arange(n_rows) if n_rows <= size else draw_rows(n_rows, size, seed)


class Sample(NamedTuple):
    rows: Array
    ranks: Partitions[Ranks]

    def narrowed(self, candidate: Candidate) -> Candidate:
        """The part of a bicluster that lies in the sample, by the sample's own positions."""
        places = np.minimum(np.searchsorted(self.rows, candidate.rows), len(self.rows) - 1)
        inside = self.rows[places] == candidate.rows
        return Candidate(places[inside], candidate.signs[inside], candidate.cols, candidate.levels)


def draw_sample(ranks: Partitions[Ranks], rows: Array) -> Sample:
    taken = take_rows(ranks, rows, _take_ranks)
    held = ranks.engine.hold(_stack_ranks, [taken.held])
    return Sample(rows, Partitions(ranks.engine, np.array([0, len(rows)]), held))


def gathered_levels(levels: Partitions[Levels], rows: Array, cols: Array | slice) -> Partitions[Levels]:
    held = levels.engine.hold(_stack_levels, [take_rows(levels, rows, Levels.take, cols).held])
    return Partitions(levels.engine, np.array([0, len(rows)]), held)


def _stack_levels(*parts: Levels) -> Levels:
    return replace(stack_levels(*parts), first_row=0)


def _take_ranks(ranks: Ranks, rows: Array) -> Ranks:
    return Ranks._make(each[rows] if isinstance(each, np.ndarray) else 0 for each in ranks)


def _stack_ranks(*parts: Ranks) -> Ranks:
    return Ranks._make(
        np.concatenate(each) if isinstance(each[0], np.ndarray) else 0 for each in zip(*parts, strict=True)
    )
