"""Row-constant biclusters. Ties are no evidence of order, so these have a search of their own."""

import math
from dataclasses import replace
from itertools import chain

import numpy as np

from dbicl.engine.partitions import add
from dbicl.kernels.constant_rows import match_constant_rows
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.ragged import Ragged, join_pieces
from dbicl.model.ranks import Ranks
from dbicl.prepare.pipeline import Prepared
from dbicl.select.programmes import correlations_elsewhere
from dbicl.select.significance import assess

NARROWEST = 4
MOST_SETS = 100
FALSE_SHARE = 0.05
"""Chance may bring at most this share of a block's rows."""
MOST_RELATED = 0.2
"""The rank correlation that a block's rows may have in the other columns."""
_ROWS_TRIED = 2048


def constant_blocks(prepared: Prepared) -> list[Candidate]:
    """Tested. A row that is tied nearly everywhere, as an unexpressed gene is, belongs to none.

    Rows that are alike in the other columns too, as the genes of one copy-number segment are, make none:
    they share whatever ties rounding gave one of them.
    """
    kept = []
    for block in assess(_tied_blocks(prepared), prepared):
        assert block.evidence is not None
        own = block.evidence > math.log(prepared.shape[0] / (FALSE_SHARE * len(block.rows)))
        if own.sum() > 1:
            kept.append(replace(block, rows=block.rows[own], signs=block.signs[own]))
    kept = assess(kept, prepared)
    return [
        each
        for each, own in zip(kept, correlations_elsewhere(kept, prepared), strict=True)
        if own <= MOST_RELATED
    ]


def _tied_blocks(prepared: Prepared) -> list[Candidate]:
    """Start from the columns that single rows tie on, and keep those on which their like rows tie too."""
    ranks = prepared.ranks
    floored = any(each.limits for each in prepared.recipe.corrections)
    sets = ranks.reduce(_tied_columns, _unlike, floored)
    if not sets:
        return []
    for share in (0.6, 0.9):
        tally = ranks.reduce(_tally, add, Ragged.of(sets), share)
        equal, present = tally[:, 0], tally[:, 1]
        agreed = (equal >= 0.8 * present) & (equal >= np.maximum(2, equal.max(axis=1, keepdims=True) / 2))
        sets = [np.flatnonzero(line) for line in np.unique(agreed, axis=0) if line.sum() >= NARROWEST]
        if not sets:
            return []
    members = ranks.reduce(_members, join_pieces, Ragged.of(sets))
    return [
        Candidate(rows, np.ones(len(rows), np.int8), cols, np.zeros(len(cols), np.int64))
        for (rows,), cols in zip(members, sets, strict=True)
        # Ties that nearly every row has are a fact about the columns: copies, or a constant filled in.
        if 1 < len(rows) <= 0.8 * prepared.usable.sum()
    ]


def _rows_with_ties(ranks: Ranks) -> Array:
    """Rows with some ties, other than those that are tied throughout."""
    return np.flatnonzero((ranks.largest_tie != ranks.missing) & (ranks.tied_pairs >= 3) & ranks.varied)


def _tied_columns(ranks: Ranks, floored: bool) -> list[Array]:
    rows = _rows_with_ties(ranks)
    rows = rows[np.argsort(-ranks.tied_pairs[rows], kind="stable")]
    rows = rows[:: 1 + len(rows) // (8 * _ROWS_TRIED)]
    tied = ranks.codes[rows] == ranks.largest_tie[rows, None]
    sizes = tied.sum(axis=1)
    # A tie stands out if it holds a good part of its row's ties. Rows' floors come last, or never if
    # the matrix has a detection limit.
    above_floor = 2 * ranks.largest_tie[rows].astype(np.int64) > sizes
    stands_out = (sizes >= NARROWEST) & (sizes * (sizes - 1) >= 0.6 * ranks.tied_pairs[rows])
    stands_out &= above_floor | (not floored)
    ranked = np.flatnonzero(stands_out)[np.argsort(~above_floor[stands_out], kind="stable")][:_ROWS_TRIED]
    return _unlike([[np.flatnonzero(line) for line in tied[ranked]]])


def _unlike(lists: list[list[Array]]) -> list[Array]:
    """The widest sets, without those that lie mostly within one already taken."""
    sets = sorted(chain.from_iterable(lists), key=len, reverse=True)
    taken = np.zeros((max((each[-1] for each in sets), default=0) + 1, MOST_SETS), bool)
    kept: list[Array] = []
    widths = np.zeros(MOST_SETS)
    for columns in sets:
        if (taken[columns].sum(axis=0) <= 0.7 * np.maximum(widths, len(columns))).all():
            taken[columns, len(kept)], widths[len(kept)] = True, len(columns)
            kept.append(columns)
            if len(kept) == MOST_SETS:
                break
    return kept


def _tally(ranks: Ranks, sets: Ragged, share: float) -> Array:
    return match_constant_rows(ranks.codes, _rows_with_ties(ranks), *sets, share)[1]


def _members(ranks: Ranks, sets: Ragged) -> list[tuple[Array, ...]]:
    rows = _rows_with_ties(ranks)
    return [
        (rows[matches] + ranks.first_row,)
        for matches in match_constant_rows(ranks.codes, rows, *sets, 1.0)[0]
    ]
