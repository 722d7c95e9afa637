"""Seeds for orders: neighbouring rows that share a longer subsequence than their correlation explains."""

from typing import NamedTuple

import numpy as np

from dbicl.engine.partitions import Partitions, narrowed_borders
from dbicl.kernels.lcs import pair_lengths
from dbicl.model.arrays import Array
from dbicl.model.ranks import Ranks
from dbicl.prepare.background import MOST_COLS
from dbicl.prepare.scales import SD_PER_MAD
from dbicl.seeds.neighbours import Neighbours

_MISSING = np.iinfo(np.uint16).max


class RankedPairs(NamedTuple):
    rows: Array
    """Pairs × 2, the most surprising first."""
    surprises: Array
    """In SDs of all the pairs."""

    def take(self, chosen: Array) -> "RankedPairs":
        return RankedPairs(self.rows[chosen], self.surprises[chosen])


def rank_pairs(ranks: Partitions[Ranks], n_cols: int, neighbours: Neighbours) -> RankedPairs:
    rows, nearest = np.arange(len(neighbours.rows))[:, None], neighbours.rows
    is_mutual = np.any([each[nearest] == rows for each in np.ascontiguousarray(nearest.T)], axis=0)
    kept = np.flatnonzero((neighbours.cosines != 0) & ((rows < nearest) | ~is_mutual))
    pairs = np.column_stack([kept // nearest.shape[1], nearest.ravel()[kept]])
    opposite = (neighbours.cosines.ravel()[kept] < 0).astype(np.int64)
    if not len(pairs):
        return RankedPairs(pairs, np.empty(0))
    if n_cols > MOST_COLS:
        ranks = ranks.map(_narrowed).joined(narrowed_borders(ranks.borders, n_cols, MOST_COLS))
    # Pairs go to the two partitions that hold them, which have met before in finding these neighbours.
    one, other = np.repeat(np.arange(len(ranks), dtype=np.int32), np.diff(ranks.borders))[pairs.T]
    meetings = np.minimum(one, other) * len(ranks) + np.maximum(one, other)
    order = meetings.astype(np.min_scalar_type(len(ranks) ** 2)).argsort(kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(meetings[order])) + 1)
    calls = [
        (
            *(ranks.held[each] for each in divmod(meetings[group[0]], len(ranks))),
            pairs.take(own, 0),
            opposite[own],
        )
        for group in groups
        for own in np.array_split(group, min(len(group), ranks.engine.shares(len(groups))))
    ]
    excess = np.empty(len(pairs))
    excess[order] = np.concatenate(ranks.engine.gather(_excess, calls))
    excess -= np.median(excess[:: 1 + len(excess) // 2**16])
    excess /= max(SD_PER_MAD * np.median(np.abs(excess[:: 1 + len(excess) // 2**16])), 1e-9)
    best = np.flatnonzero(excess > 0)
    best = best[np.argsort(-excess[best])]
    return RankedPairs(pairs.take(best, 0), excess[best])


def _narrowed(ranks: Ranks) -> Ranks:
    """A draw of the columns, with as many codes. An order wide enough to make neighbours shows in these."""
    n_cols = ranks.codes.shape[1]
    codes = ranks.codes[:, np.sort(np.random.default_rng(0).choice(n_cols, MOST_COLS, replace=False))]
    coarse = np.where(codes < n_cols, codes * np.int64(MOST_COLS) // n_cols, _MISSING)
    return ranks._replace(codes=np.ascontiguousarray(coarse, np.uint16))


def _excess(lower: Ranks, higher: Ranks, pairs: Array, opposite: Array) -> Array:
    """A correlation ρ makes the common subsequence of Gaussian rows ((1 + ρ) / (1 − ρ))^¼ times as long."""
    codes, places = lower.codes, pairs - lower.first_row
    if higher.first_row != lower.first_row:
        low, high = np.minimum(*places.T), np.maximum(*pairs.T) - higher.first_row
        codes = np.concatenate([codes.take(low, 0), higher.codes.take(high, 0)])
        places = np.arange(len(pairs))[:, None] + len(pairs) * (pairs >= higher.first_row)
    lengths, correlations = pair_lengths(codes, places, opposite, lower.missing)
    return np.asarray(np.log(np.maximum(lengths, 1)) - np.arctanh(correlations.clip(0, 0.999)) / 2)
