"""The closing step: from mined patterns to merged, extended, filtered and assessed biclusters."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.kernels.mining_steps import Rules
from dbicl.methods.bicspam.chance import rarities, rarity
from dbicl.methods.bicspam.changes import Changes, viable
from dbicl.methods.bicspam.homogeneity import extend_greedily, filter_greedily
from dbicl.methods.bicspam.merge import OVERLAP_TO_TRY, merge, overlapping
from dbicl.methods.bicspam.options import ClosingOptions
from dbicl.methods.bicspam.remine import remine
from dbicl.methods.bicspam.row_test import passing_rows
from dbicl.methods.bicspam.statistical import retest
from dbicl.methods.mining.database import Levels
from dbicl.methods.mining.members import supporting_rows
from dbicl.methods.mining.patterns import Patterns
from dbicl.methods.mining.result import Supported, as_candidates, each_row_once
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.options import SearchOptions
from dbicl.model.ranks import Ranks
from dbicl.prepare.pipeline import Prepared
from dbicl.select.absorb import absorb
from dbicl.select.shortlist import select, significant
from dbicl.select.significance import assess

PATTERNS_AT_ONCE = 2048
MEMBERS_AT_ONCE = 2**22
MOST_BATCHES = 64
SEEDS_AT_ONCE = 2, 16
SEED_COLUMNS = 2**14
"""Each seed is tested against every column, so a wide matrix takes fewer at a time."""
SEED_OVERLAP = 0.4
"""Of patterns that overlap this much, only the best is tested: they would grow into the same bicluster."""
RELAXED_SUPPORT = 0.7


@dataclass(frozen=True)
class Closer:
    prepared: Prepared
    search: SearchOptions
    options: ClosingOptions
    rules: Rules
    both_ways: bool
    wanted: Callable[[list[Candidate]], list[Candidate]]
    """Keeps the biclusters that hold a feature which the user named."""

    @property
    def retests(self) -> bool:
        """Whether the tests alone decide a bicluster's rows, so that a sample can stand in for them."""
        return "statistical" in self.options.extend and "statistical" in self.options.filter

    @property
    def extends(self) -> bool:
        return bool({"statistical", "greedy"} & set(self.options.extend))

    def rules_at(self, support: int, min_cols: int) -> Rules:
        """Extension by relaxed support mines lower, and merges what it finds into the biclusters."""
        share = RELAXED_SUPPORT if "support" in self.options.extend else 1
        return self.rules._replace(min_rows=max(1, int(support * share)), min_cols=min_cols)

    def best(self, patterns: Patterns, n_rows: int, scale: float = 1.0) -> Array:
        """The most significant patterns whose rows, ``scale`` times their supports, can be held at once."""
        ranked = np.argsort(-rarities(patterns, (n_rows, self.prepared.shape[1])), kind="stable")
        ranked = ranked[:PATTERNS_AT_ONCE]
        return ranked[: 1 + np.searchsorted(np.cumsum(patterns.supports[ranked]) * scale, MEMBERS_AT_ONCE)]

    def close(
        self, patterns: Patterns, levels: Partitions[Levels], ranks: Partitions[Ranks], support: int
    ) -> list[Candidate]:
        """``patterns`` come best first. ``levels`` and ``ranks`` are those of all rows, or of a sample."""
        n_rows, n_cols = self.prepared.shape
        found = Supported(patterns.tokens, supporting_rows(levels, patterns, self.rules))
        merged = self._merge(viable(as_candidates(each_row_once(found), n_cols)), ranks)
        merged = [each for each in merged if len(each.rows) >= support]
        if self.extends:
            n_seeds = np.clip(SEED_COLUMNS // n_cols, *SEEDS_AT_ONCE)
            merged = [group[0] for group in islice(overlapping(merged, SEED_OVERLAP), n_seeds)]
        # Tied columns are what such a bicluster is made of, and the tests would take them for disorder.
        tied = [each for each in merged if self._is_flat(each)]
        closed = self._retest([each for each in merged if each not in tied], ranks)
        if ranks.borders[-1] < n_rows:
            members = passing_rows(self.prepared.ranks, ranks, closed, self.both_ways)
            closed = [Candidate(*rows, each.cols) for each, rows in zip(closed, members, strict=True)]
        assessed = self._reshape([*closed, *tied])
        cores = [self._core(each) for each in assessed if each.log10_p == 0]
        return assessed + assess(viable(cores) if "statistical" in self.options.filter else [], self.prepared)

    def close_all(
        self, patterns: Patterns, levels: Partitions[Levels], support: int, n_batches: int = MOST_BATCHES
    ) -> tuple[list[Candidate], int]:
        """Batch by batch, skipping the patterns that a bicluster accounts for. Also counts those left."""
        prepared, pool = self.prepared, list[Candidate]()
        for _ in range(n_batches):
            if not len(patterns.tokens) or len(self.chosen(pool)) >= self.search.max_biclusters:
                break
            batch = self.best(patterns, prepared.shape[0])
            pool += (closed := self.close(patterns.take(batch), levels, prepared.ranks, support))
            left = np.ones(len(patterns.tokens), bool)
            for each in significant(closed, prepared, self.search):
                left &= ~_lies_within(patterns, each, prepared.shape[1])
            # Only some of a batch are extended, so the rest get another turn while biclusters keep coming.
            if left[batch].all() or not self.extends:
                left[batch] = False
            patterns = patterns.take(left)
        return pool, len(patterns.tokens)

    def chosen(self, pool: list[Candidate]) -> list[Candidate]:
        return select(self.wanted(pool), self.prepared, self.search)

    def _core(self, candidate: Candidate) -> Candidate:
        """The rows that each say more than it costs to name them. Column effects can explain the others."""
        assert candidate.evidence is not None
        strong = candidate.evidence > 1 + math.log(self.prepared.shape[0] / len(candidate.rows))
        return replace(candidate, rows=candidate.rows[strong], signs=candidate.signs[strong])

    def _is_flat(self, candidate: Candidate) -> bool:
        levels = candidate.levels
        return levels is not None and 2 * (int(levels[-1]) + 1) <= len(levels) and not self.rules.intervals

    def _merge(self, candidates: list[Candidate], ranks: Partitions[Ranks]) -> list[Candidate]:
        options, mirror = self.options, self.rules.mirror
        if options.merge == "homogeneity":
            return merge(candidates, ranks, min(options.overlap, OVERLAP_TO_TRY), options.homogeneity, mirror)
        if options.merge == "overlap" or "support" in options.extend:
            return merge(candidates, ranks, options.overlap, mirror=mirror)
        return candidates

    def _changes(self, strategy: str) -> Changes:
        add, drop = strategy in self.options.extend, strategy in self.options.filter
        return Changes(add, drop, self.both_ways, self.rules.mirror)

    def _retest(self, candidates: list[Candidate], ranks: Partitions[Ranks]) -> list[Candidate]:
        changes, shape = self._changes("statistical"), (int(ranks.borders[-1]), self.prepared.shape[1])
        if not (changes.add or changes.drop):
            return candidates
        retested = retest(candidates, ranks, changes)
        return absorb(
            [replace(each, score=rarity(len(each.rows), len(each.cols), shape)) for each in retested]
        )

    def _reshape(self, candidates: list[Candidate]) -> list[Candidate]:
        options, ranks, changes = self.options, self.prepared.ranks, self._changes("greedy")
        candidates = viable(candidates)
        if changes.add:
            candidates = extend_greedily(candidates, ranks, changes, options.homogeneity)
        if changes.drop:
            candidates = filter_greedily(candidates, ranks, changes, options.homogeneity)
        if "remine" in options.filter:
            candidates = remine(candidates, ranks, self.both_ways)
        return assess([each.upright() for each in viable(candidates)], self.prepared)


def _lies_within(patterns: Patterns, candidate: Candidate, n_cols: int) -> Array:
    """Whether all but one of a pattern's columns are the bicluster's, and follow its order or its reverse."""
    places = np.full(2 * n_cols + 1, -1, np.int32)
    places[candidate.cols] = places[candidate.cols + n_cols] = np.arange(len(candidate.cols))
    ways = (places[patterns.tokens[:, ::way]] for way in {1, int(candidate.signs.min())})
    n_rising = [((each >= 0) & (each == np.maximum.accumulate(each, axis=1))).sum(axis=1) for each in ways]
    return np.asarray(
        np.max(n_rising, axis=0) >= np.maximum(patterns.lengths - 1, min(3, len(candidate.cols)))
    )
