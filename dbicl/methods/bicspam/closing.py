"""The closing step: from mined patterns to merged, extended, filtered and assessed biclusters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.kernels.mining_steps import Rules
from dbicl.methods.bicspam.chance import promise, promises
from dbicl.methods.bicspam.containing import Named
from dbicl.methods.bicspam.homogeneity import extend_greedily, filter_greedily
from dbicl.methods.bicspam.merge import OVERLAP_TO_TRY, merge, overlapping
from dbicl.methods.bicspam.options import ClosingOptions
from dbicl.methods.bicspam.remine import remine
from dbicl.methods.bicspam.row_test import fit_tests, passing_rows
from dbicl.methods.bicspam.sample import Sample
from dbicl.methods.bicspam.statistical import Changes, is_viable, retest
from dbicl.methods.mining.members import supporting_rows
from dbicl.methods.mining.patterns import Patterns
from dbicl.methods.mining.result import Supported, as_candidates, each_row_once
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.levels import Levels
from dbicl.model.options import FEWEST_ROWS
from dbicl.model.ranks import Ranks
from dbicl.prepare.pipeline import Prepared
from dbicl.select.absorb import absorb
from dbicl.select.significance import assess

PATTERNS_AT_ONCE = 2048
MEMBERS_AT_ONCE = 2**22
SEEDS_AT_ONCE = 2, 16
SEED_COLUMNS = 2**14
"""Each seed is tested against every column, so a wide matrix takes fewer at a time."""
SEED_OVERLAP = 0.4
"""Of patterns that overlap this much, only the best is tested: they would grow into the same bicluster."""
RELAXED_SUPPORT = 0.7
MOST_BROAD_ORDERS = 128


@dataclass(frozen=True)
class Closer:
    prepared: Prepared
    options: ClosingOptions
    rules: Rules
    both_ways: bool
    named: Named | None = None

    @property
    def retests(self) -> bool:
        """Whether the tests alone decide a bicluster's rows, so that a sample can stand in for them."""
        return "statistical" in self.options.extend and "statistical" in self.options.filter

    @property
    def extends(self) -> bool:
        return bool({"statistical", "greedy"} & set(self.options.extend))

    def mined_support(self, support: int) -> int:
        """Extension by relaxed support mines lower, and merges what it finds into the biclusters."""
        return max(1, int(support * RELAXED_SUPPORT)) if "support" in self.options.extend else support

    def best(self, patterns: Patterns, n_rows: int, scale: float = 1.0) -> Array:
        """The most promising patterns whose rows, ``scale`` times their supports, can be held at once."""
        ranked = np.argsort(-promises(patterns, (n_rows, self.prepared.shape[1])), kind="stable")
        ranked = ranked[:PATTERNS_AT_ONCE]
        return ranked[: 1 + np.searchsorted(np.cumsum(patterns.supports[ranked]) * scale, MEMBERS_AT_ONCE)]

    def close(
        self, patterns: Patterns, levels: Partitions[Levels], support: int, sample: Sample | None = None
    ) -> list[Candidate]:
        """``patterns`` come best first. ``levels`` are those of the ``sample``, if there is one."""
        ranks = self.prepared.ranks if sample is None else sample.ranks
        merged = self._merge(self._with_rows(patterns, levels), ranks)
        merged = [each for each in merged if len(each.rows) >= support and is_viable(each)]
        if self.extends:
            n_seeds = np.clip(SEED_COLUMNS // self.prepared.shape[1], *SEEDS_AT_ONCE)
            merged = [group[0] for group in overlapping(merged, SEED_OVERLAP)[:n_seeds]]
        # Tied columns are what such a bicluster is made of, and the tests would take them for disorder.
        tied = [each for each in merged if each.levels is not None and self._is_flat(each)]
        closed = self._retest([each for each in merged if each not in tied], ranks)
        if sample is not None and len(sample.rows) < self.prepared.shape[0]:
            closed = self._on_all_rows(closed, sample)
        closed = self._reshape([*closed, *tied])
        assessed = assess(closed, self.prepared)
        if "statistical" not in self.options.filter:
            return assessed
        cores = [self._core(each) for each in assessed if each.log10_p == 0]
        return assessed + assess(list(filter(is_viable, cores)), self.prepared)

    def refine_broad(self, candidates: list[Candidate]) -> list[Candidate]:
        """A module that is faint in each row, over very many columns, needs the looser fit of ``find``."""
        from dbicl.refine.drafts import Draft
        from dbicl.refine.orders import refine, with_rows

        drafts = [Draft(np.array(each.cols, np.int64)) for each in candidates[:MOST_BROAD_ORDERS]]
        refined = with_rows(refine(drafts, self.prepared, FEWEST_ROWS), self.prepared, FEWEST_ROWS)
        if not self.both_ways:
            refined = [
                replace(each, rows=each.rows[each.signs > 0], signs=each.signs[each.signs > 0])
                for each in refined
            ]
        return assess(self._reshape(refined), self.prepared)

    def _core(self, candidate: Candidate) -> Candidate:
        """The rows that each say more than it costs to name them. Column effects can explain the others."""
        assert candidate.evidence is not None
        telling = candidate.evidence > 1 + math.log(self.prepared.shape[0] / len(candidate.rows))
        return replace(candidate, rows=candidate.rows[telling], signs=candidate.signs[telling])

    def _is_flat(self, candidate: Candidate) -> bool:
        assert candidate.levels is not None
        return 2 * (int(candidate.levels[-1]) + 1) <= len(candidate.cols) and not self.rules.intervals

    def _with_rows(self, patterns: Patterns, levels: Partitions[Levels]) -> list[Candidate]:
        n_cols = self.prepared.shape[1]
        found = Supported(patterns.tokens, supporting_rows(levels, patterns, self.rules))
        if self.both_ways:
            found = each_row_once(found)
        return [each for each in as_candidates(found, n_cols) if len(each.rows)]

    def _merge(self, candidates: list[Candidate], ranks: Partitions[Ranks]) -> list[Candidate]:
        options, mirror = self.options, self.rules.mirror
        if options.merge == "homogeneity":
            return merge(candidates, ranks, min(options.overlap, OVERLAP_TO_TRY), options.homogeneity, mirror)
        if options.merge == "overlap" or "support" in options.extend:
            return merge(candidates, ranks, options.overlap, None, mirror)
        return candidates

    def _changes(self, strategy: str) -> Changes:
        add, drop = strategy in self.options.extend, strategy in self.options.filter
        return Changes(add, drop, self.both_ways, self.rules.mirror)

    def _retest(self, candidates: list[Candidate], ranks: Partitions[Ranks]) -> list[Candidate]:
        changes = self._changes("statistical")
        if not (changes.add or changes.drop):
            return candidates
        shape = int(ranks.borders[-1]), self.prepared.shape[1]
        retested = retest(candidates, ranks, changes)
        return absorb(
            [replace(each, score=promise(len(each.rows), len(each.cols), shape)) for each in retested]
        )

    def _on_all_rows(self, candidates: list[Candidate], sample: Sample) -> list[Candidate]:
        tests = fit_tests(sample.ranks, [each.cols for each in candidates], self.both_ways)
        members = passing_rows(self.prepared.ranks, tests)
        return [Candidate(*rows, each.cols) for each, rows in zip(candidates, members, strict=True)]

    def _reshape(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        options, ranks, changes = self.options, self.prepared.ranks, self._changes("greedy")
        candidates = list(filter(is_viable, candidates))
        if changes.add:
            candidates = extend_greedily(candidates, ranks, changes, options.homogeneity)
        if changes.drop:
            candidates = filter_greedily(candidates, ranks, changes, options.homogeneity)
        if "remine" in options.filter:
            candidates = remine(candidates, ranks)
        return [each.upright() for each in candidates if is_viable(each)]
