"""The default parameterisation: support falls until enough is found, or nothing more can be."""

import math
from bisect import bisect_right
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.engine.plan import MOST_COLS_AT_ONCE
from dbicl.kernels.mining_steps import Rules
from dbicl.methods.bicspam.chance import beyond_chance, exact_supports, guaranteed_support, rarity
from dbicl.methods.bicspam.closing import RELAXED_SUPPORT, Closer
from dbicl.methods.bicspam.options import SupportOptions
from dbicl.methods.bicspam.sample import (
    NARROW_BLOCK_COLS,
    Mined,
    SampleMiner,
    column_blocks,
    gathered,
    masked,
    sample_rows,
)
from dbicl.methods.mining.database import Levels, counting_steps
from dbicl.methods.mining.exact import mine
from dbicl.methods.mining.options import BudgetError, MiningOptions
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.options import FEWEST_ROWS
from dbicl.prepare.ranks import rows_of
from dbicl.select.shortlist import select, significant

FIRST_SUPPORT = 0.5
FALL = 0.9
MOST_TRIES = 6
"""How often one support is mined, while masking what was found still uncovers more."""
STEPS_A_SUPPORT = 15 * 10**8
STEPS_FOR_FOURS = 6 * 10**9
"""For counting all patterns of four columns."""
MOST_PATTERNS = 10**5

WIDE_BLOCK_COLS = 128
FALL_IN_BLOCKS = 0.8
STEPS_IN_BLOCKS = 6 * 10**8

MOST_EFFORT = 10
"""Blocks get their steps for each million cells of the matrix, up to this many times."""
BROAD_COLS = 10

REACHED_MIN_ROWS = "support reached min_rows"
INCOMPLETE = (
    "bicspam could not mine in full below a support of {:.1%}. "
    "dbicl.find, or --method find, looks for smaller biclusters."
)


class _Stop(Exception):
    """Support falls no further, for the reason given."""


class _Enough(Exception):
    """Nothing more is wanted, for the reason given."""


class FallingSupport:
    """The cells of each bicluster are masked before mining goes on, so that it cannot hide smaller ones."""

    def __init__(self, closer: Closer, alphabets: list[Partitions[Levels]], stops: SupportOptions) -> None:
        self.closer, self.alphabets, self.stops = closer, alphabets, stops
        self.prepared, self.options, (n_rows, n_cols) = closer.prepared, closer.search, closer.prepared.shape
        self.rows = rows = sample_rows((n_rows, n_cols), self.options.seed)
        self.shape, self.sample = (len(rows), n_cols), gathered(self.prepared.ranks, rows_of, rows)
        self.miners = [SampleMiner(each, rows, n_cols) for each in alphabets]
        self.fewest_rows = max(FEWEST_ROWS, self.options.fewest_rows(n_rows))
        # Low enough that a bicluster of min_rows does not slip through the sample.
        guaranteed = partial(guaranteed_support, n_sampled=len(rows), n_rows=n_rows)
        self.lowest = max(
            FEWEST_ROWS, bisect_right(range(1, len(rows) + 1), self.fewest_rows, key=guaranteed)
        )
        self.complete: dict[int, int] = {}
        """The steps that each support took, where all columns of the sample were mined in full."""
        self.pool: list[Candidate] = []
        self.masks: list[tuple[float, Candidate]] = []
        """Each bicluster to mask, after the share of support from which it is."""
        self.n_distinct = 0
        self.facts: dict[str, Any] = {"rows_mined": len(rows), "patterns": 0, "lowest_support": FIRST_SUPPORT}

    def run(self) -> tuple[list[Candidate], dict[str, Any]]:
        reason = "mining a lower support would take too long"
        try:
            try:
                self._fall_in_blocks(self._fall_on_all_columns())
            except _Stop as stop:
                reason = str(stop)
            with suppress(_Stop, BudgetError):
                self._mine_all_rows()
            reason = REACHED_MIN_ROWS if self.facts.get("exact_support") == self.fewest_rows else reason
        except _Enough as stop:
            reason = str(stop)
        chosen, reached = self.closer.chosen(self.pool), self.facts.get("lowest_support_on_all", 1.0)
        short = self.options.min_rows and self.fewest_rows < round(reached * self.prepared.shape[0])
        if "ran_out_of_work" in self.facts and (short or not chosen):
            self.facts["notes"] = [INCOMPLETE.format(reached)]
        return chosen, {**self.facts, "stopped_because": reason}

    def _fall_on_all_columns(self) -> int:
        """Gives the support that was too much work."""
        (n_rows, n_cols), support = self.shape, max(self.lowest, math.ceil(FIRST_SUPPORT * self.shape[0]))
        blocks = self._blocks(n_cols if n_cols <= MOST_COLS_AT_ONCE else WIDE_BLOCK_COLS, 0)
        triples = sum(counting_steps(n_rows, len(cols), 3) for cols in blocks)
        steps = max(STEPS_A_SUPPORT, 3 * triples * (1 + 3 * self.closer.rules.joins))
        self.facts["columns_at_once"] = len(blocks[0])
        try:
            while self._mine(blocks, support, steps):
                self.facts["lowest_support_on_all"] = support / n_rows
                support = self._below(support, FALL)
        except _Stop:
            # Noise may have broken every long pattern, whatever the reason that support stopped falling.
            self._mine_fours(blocks)
            raise
        self._mine_fours(blocks)
        self.facts["ran_out_of_work"] = True
        return support

    def _mine_fours(self, blocks: list[Array]) -> None:
        """Patterns of four columns outlive more noise, and can all be counted in a modest matrix."""
        (n_rows, n_cols), ways = self.shape, 1 + self.closer.both_ways
        steps = sum(counting_steps(ways * n_rows, len(cols), 4) for cols in blocks)
        support = max(self.lowest, beyond_chance(ways / 24, n_rows, n_cols**4))
        wanted = self.closer.extends and self.closer.rules.min_cols > 4
        if wanted and steps <= STEPS_FOR_FOURS and support <= n_rows:
            self._mine(blocks, support, 3 * steps // 2 + STEPS_IN_BLOCKS, min_cols=4)

    def _fall_in_blocks(self, support: int) -> None:
        """Among few columns support can fall much further, and a broad bicluster shows in some block."""
        steps = STEPS_IN_BLOCKS * int(np.clip(math.prod(self.prepared.shape) // 10**6, 1, MOST_EFFORT))
        for width in NARROW_BLOCK_COLS:
            while 1.5 * width <= self.shape[1] and self._mine(self._blocks(width, support), support, steps):
                support = self._below(support, FALL_IN_BLOCKS)

    def _below(self, support: int, fall: float) -> int:
        if support <= self.lowest:
            raise _Stop(REACHED_MIN_ROWS)
        return max(self.lowest, int(support * fall))

    def _blocks(self, width: int, draw: int) -> list[Array]:
        return column_blocks(self.shape, width, self.closer.rules.mirror, [self.options.seed, width, draw])

    def _min_cols(self, support: int, width: int, shape: tuple[int, int]) -> int:
        """The shortest patterns that could be significant."""
        longest = width // (2 if self.closer.rules.mirror else 1)
        for length in range(min(self.closer.rules.min_cols, longest), longest + 1):
            if self.options.alpha == 1 or rarity(support, length, shape) > 0:
                return length
        raise _Stop("no smaller bicluster could be significant")

    def _mine(self, blocks: list[Array], support: int, steps: int, min_cols: int = 0) -> bool:
        """Mine the sample. Says whether ``steps`` were enough for most first columns, in some alphabet."""
        rules = self.closer.rules_at(support, min_cols or self._min_cols(support, len(blocks[0]), self.shape))
        share, last = support / self.shape[0], []
        for alphabet in range(len(self.alphabets)):
            for _ in range(MOST_TRIES):
                closed, mined = self.prepared.engine.stage(
                    f"support {share:.1%}", self._mine_once, alphabet, blocks, rules, support, steps
                )
                if not (self._add(closed, share, len(mined.patterns.tokens)) and self.closer.extends):
                    break
            last.append(mined)
        if len(blocks) == 1 and not min_cols and all(each.complete for each in last):
            self.complete[support] = max(each.steps for each in last)
        return any(2 * each.n_unfinished <= sum(map(len, blocks)) for each in last)

    def _mine_once(
        self, alphabet: int, blocks: list[Array], rules: Rules, support: int, steps: int
    ) -> tuple[list[Candidate], Mined]:
        closer, miner, scale = self.closer, self.miners[alphabet], self.prepared.shape[0] / self.shape[0]
        mined = miner.mine(blocks, rules, steps, self._in_sample(self._to_mask(support / self.shape[0])))
        if not len(mined.patterns.tokens):
            return [], mined
        on_sample = scale == 1 or (closer.retests and not closer.rules.joins)
        best = mined.patterns.take(closer.best(mined.patterns, self.shape[0], 1 if on_sample else scale))
        if on_sample:
            return closer.close(best, miner.masked, self.sample, support), mined
        # The support in all rows may be a little under the sample's.
        support = int(FALL * support * scale)
        return closer.close(best, self.alphabets[alphabet], self.prepared.ranks, support), mined

    def _mine_all_rows(self) -> None:
        """Exactly, from where the sample promises no more to where the work allowed ends."""
        closer, shape, asked = self.closer, self.prepared.shape, self.options.min_rows is not None
        ways, descend = 1 + closer.both_ways, "ran_out_of_work" not in self.facts
        planned = exact_supports(self.complete, len(self.rows), shape, ways, self.fewest_rows, descend, asked)
        for support, steps in planned:
            share, min_cols = support / shape[0], self._min_cols(support, shape[1], shape)
            rules = closer.rules_at(support, min_cols)
            budget = MiningOptions(max_patterns=MOST_PATTERNS, max_memory=2**62, max_steps=steps)
            for levels in self.alphabets:
                levels = masked(levels, self._to_mask(share), rules.mirror)
                patterns, _ = mine(levels, rules, shape[1], budget, self.options.seed)
                closed, _ = self.prepared.engine.stage(
                    "closing", closer.close_all, patterns, levels, support, MOST_TRIES
                )
                self._add(closed, share, len(patterns.tokens))
            self.facts |= {"rows_mined": shape[0], "exact_support": support}
            self.facts["lowest_support_on_all"] = min(share, self.facts.get("lowest_support_on_all", 1))

    def _add(self, closed: list[Candidate], share: float, n_patterns: int) -> bool:
        """Says whether they bring a new bicluster."""
        self.facts["lowest_support"] = min(share, self.facts["lowest_support"])
        self.facts["patterns"] += n_patterns
        # These keep to their order too loosely to be significant, but each support would grow them again.
        self.masks += [(1, each) for each in closed if each.log10_p == 0 and len(each.cols) >= BROAD_COLS]
        found = significant(closed, self.prepared, replace(self.options, min_rows=None, min_cols=None))
        if not found:
            return False
        self.pool += found
        # Without extension a bicluster is only complete once its longer patterns have become frequent too.
        self.masks += [(1 if self.closer.extends else RELAXED_SUPPORT * share, each) for each in found]
        chosen, covered = self.closer.chosen(self.pool), np.zeros(self.shape, bool)
        if len(chosen) >= min(self.stops.stop_biclusters, self.options.max_biclusters):
            raise _Enough("enough biclusters")
        for each in self._in_sample(chosen):
            covered[np.ix_(each.rows, each.cols)] = True
        # Negated copies of the columns are no more cells.
        if covered.mean() * (2 if self.closer.rules.mirror else 1) >= self.stops.stop_coverage:
            raise _Enough("enough coverage")
        all_wanted = len(self.closer.wanted(self.pool)) == len(self.pool)
        n_before = self.n_distinct
        self.n_distinct = len(chosen if all_wanted else select(self.pool, self.prepared, self.options))
        return self.n_distinct > n_before

    def _in_sample(self, found: list[Candidate]) -> list[Candidate]:
        """With the rows that the sample has, by their places in it."""
        nearest = [each.rows.take(each.rows.searchsorted(self.rows), mode="clip") for each in found]
        inside = [np.flatnonzero(rows == self.rows) for rows in nearest]
        return [replace(each, rows=rows) for each, rows in zip(found, inside, strict=True)]

    def _to_mask(self, share: float) -> list[Candidate]:
        return [each for masked_from, each in self.masks if share <= masked_from]
