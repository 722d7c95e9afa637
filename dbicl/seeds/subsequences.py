"""Seeds for orders: neighbouring rows that share a longer subsequence than their correlation explains."""

from typing import NamedTuple

import numpy as np

from dbicl.engine.fetch import hold_codes
from dbicl.engine.partitions import PARTITION_CELLS, Partitions
from dbicl.kernels.lcs import pair_lengths
from dbicl.model.arrays import Array
from dbicl.model.ranks import Ranks
from dbicl.prepare.background import MOST_COLS
from dbicl.prepare.scales import SD_PER_MAD
from dbicl.seeds.neighbours import Neighbours

_WIDE_CELLS = 2**24


class RankedPairs(NamedTuple):
    rows: Array
    """Pairs × 2, the most surprising first."""
    surprises: Array
    """In SDs of all the pairs."""

    def take(self, chosen: Array) -> "RankedPairs":
        return RankedPairs(self.rows[chosen], self.surprises[chosen])


def rank_pairs(ranks: Partitions[Ranks], n_cols: int, neighbours: Neighbours) -> RankedPairs:
    first, places = np.nonzero(neighbours.cosines)
    second, cosines = neighbours.rows[first, places], neighbours.cosines[first, places]
    kept = np.flatnonzero((first < second) | (neighbours.rows[second] != first[:, None]).all(axis=1))
    if n_cols > MOST_COLS:
        # Subsequences are dear here, and a group that stands out is found as a programme too.
        kept = np.sort(kept[np.argsort(-np.abs(cosines[kept]), kind="stable")[: _WIDE_CELLS // n_cols]])
    pairs, opposite = np.column_stack([first, second])[kept], (cosines[kept] < 0).astype(np.int64)
    if not len(pairs):
        return RankedPairs(pairs, np.empty(0))
    calls = []
    for batch in ranks.batches(len(pairs), max(1, PARTITION_CELLS // n_cols)):
        rows, places = np.unique(pairs[batch], return_inverse=True)
        calls.append((hold_codes(ranks, rows), places.reshape(-1, 2), opposite[batch]))
    excess = np.concatenate(ranks.engine.gather(_excess, calls))
    excess -= np.median(excess[:: 1 + len(excess) // 2**16])
    excess /= max(SD_PER_MAD * np.median(np.abs(excess[:: 1 + len(excess) // 2**16])), 1e-9)
    best = np.flatnonzero(excess > 0)
    best = best[np.argsort(-excess[best], kind="stable")]
    return RankedPairs(pairs[best], excess[best])


def _excess(codes: Array, pairs: Array, opposite: Array) -> Array:
    """A correlation ρ makes the common subsequence of Gaussian rows ((1 + ρ) / (1 − ρ))^¼ times as long."""
    lengths, correlations = pair_lengths(codes, pairs, opposite, int(np.iinfo(codes.dtype).max))
    return np.asarray(np.log(np.maximum(lengths, 1)) - np.arctanh(correlations.clip(0, 0.999)) / 2)
