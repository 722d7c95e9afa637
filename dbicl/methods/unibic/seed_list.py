"""Works down the list of seeds, and strikes out those whose rows are in biclusters already."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dbicl.methods.unibic.growth import develop, extend, with_rows
from dbicl.methods.unibic.index import Index
from dbicl.methods.unibic.options import UnibicOptions
from dbicl.methods.unibic.scans import POOL_ROWS
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.options import SearchOptions
from dbicl.model.ranks import Ranks
from dbicl.prepare.pipeline import Prepared
from dbicl.seeds.pairs import seeds_of_pairs
from dbicl.select.absorb import absorb
from dbicl.select.shortlist import significant
from dbicl.select.significance import assess

LIST_PAIRS = 2**14
FIRST_BATCH, LARGEST_BATCH = 16, 256
FEWEST_CANDIDATES = 200
POOL_CELLS = 2**24
"""The most cells that a batch brings together."""
LISTED_ROWS = 2**16
"""About the most rows that one round lists. Patterns that the listed ones make redundant are never listed."""
MOST_KNOWN = 0.5
"""A bicluster is new if no more than this share of its rows are in earlier ones."""


@dataclass(frozen=True)
class SeedList:
    prepared: Prepared
    seeding: Index
    """Where seeds are found and developed, with no ties allowed."""
    index: Index
    """Where they are extended."""
    options: SearchOptions
    own: UnibicOptions

    def grow_all(self, find_pairs: Callable[[Array], Array], covered: Array) -> list[Candidate]:
        """Grow seeds until there are enough biclusters, too many seeds in a row fail, or none is left.

        ``find_pairs`` gives the best pairs, leaving out the given rows. ``covered`` marks the rows of the
        biclusters so far, and is kept up to date.
        """
        stage, most = self.prepared.engine.stage, max(FEWEST_CANDIDATES, 2 * self.options.max_biclusters)
        full_patience = self.own.patience or int(np.clip(2**17 // self.index.n_cols, 32, 256))
        # A small first batch wastes less on seeds of one bicluster. Across partitions, rounds cost more.
        first_size = FIRST_BATCH if len(self.index.ranks) == 1 else LARGEST_BATCH // 4
        found: list[Candidate] = []
        skip = np.empty(0, np.int64)
        while True:
            pairs = stage("comparing rows", find_pairs, skip)
            was_cut, found_new = 2 * len(pairs) >= LIST_PAIRS, False
            patience, size = full_patience, first_size
            while len(pairs := pairs[~covered[pairs].all(axis=1)]) and patience > 0:
                batch, pairs = np.split(pairs, [min(size, patience, self._largest_batch)])
                patience, size = patience - len(batch), min(4 * size, LARGEST_BATCH)
                grown = stage("growing seeds", self._grow, batch, covered)
                for candidate in filter(self._strikes_seeds, grown):
                    if covered[candidate.rows].mean() <= MOST_KNOWN:
                        patience, found_new = full_patience, True
                    covered[candidate.rows] = True
                found = absorb([*found, *grown]) if grown else found
                if len(found) >= most:
                    return found
            # Large biclusters can fill a bounded list, and then the other rows get a list of their own.
            if not (was_cut and found_new and 4 * len(pairs) < LIST_PAIRS):
                return found
            skip = np.flatnonzero(covered)

    @property
    def _largest_batch(self) -> int:
        n_rows = POOL_CELLS // self.index.n_cols
        return max(1, n_rows // (POOL_ROWS if self.index.n_rows > n_rows else 16))

    def _strikes_seeds(self, candidate: Candidate) -> bool:
        """A few columns that most rows put in one order explain no seed, and would strike out nearly all."""
        is_narrow = len(candidate.cols) ** 2 <= 2 * self.index.n_cols
        return not (is_narrow and 2 * len(candidate.rows) > self.index.n_rows)

    def _grow(self, pairs: Array, covered: Array) -> list[Candidate]:
        seeds = [seed.cols for seed in seeds_of_pairs(self.seeding.ranks, pairs)]
        pools, orders = develop(self.seeding, seeds)
        if self.seeding is not self.index and len(pools.rows):
            # Extension must see the ties again.
            pools = pools._replace(codes=self.index.ranks.fetch(Ranks.codes_of, pools.rows))
        patterns = extend(self.index, pools, orders, self.own.column_error)
        covered, grown = covered.copy(), []
        while patterns := [each for each in patterns if not covered[pairs[each.seed]].all()]:
            n_listed = 1 + int(np.searchsorted(np.cumsum([each.n_rows for each in patterns]), LISTED_ROWS))
            listed, patterns = patterns[:n_listed], patterns[n_listed:]
            candidates = assess([each.upright() for each in with_rows(self.index, listed)], self.prepared)
            for pattern, candidate in zip(listed, candidates, strict=True):
                if not covered[pairs[pattern.seed]].all() and significant(
                    [candidate], self.prepared, self.options
                ):
                    covered[candidate.rows] |= self._strikes_seeds(candidate)
                    grown.append(candidate)
        return grown
