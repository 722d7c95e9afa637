"""The default parameterisation: support falls until enough is found, or nothing more can be."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.engine.plan import MOST_COLS_AT_ONCE
from dbicl.methods.bicspam.all_rows import mine_all_rows, plan_for_min_rows, plan_supports, promised_support
from dbicl.methods.bicspam.chance import beyond_chance, shortest_promising
from dbicl.methods.bicspam.closing import RELAXED_SUPPORT, Closer
from dbicl.methods.bicspam.containing import holding
from dbicl.methods.bicspam.options import SupportOptions
from dbicl.methods.bicspam.probe import Probe, column_blocks, counting_steps, masked
from dbicl.methods.bicspam.sample import draw_sample, gathered_levels, sample_rows
from dbicl.methods.mining.patterns import Patterns
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.levels import Levels
from dbicl.model.options import FEWEST_ROWS, SearchOptions
from dbicl.select.shortlist import select, significant

FIRST_SUPPORT = 0.5
FALL = 0.9
MOST_TRIES = 6
"""How often one support is mined, while masking what was found still uncovers more."""
STEPS_A_SUPPORT = 15 * 10**8
STEPS_FOR_FOURS = 6 * 10**9

WIDE_BLOCK_COLS = 128
NARROW_BLOCK_COLS = 40, 18
FALL_IN_BLOCKS = 0.8
STEPS_IN_BLOCKS = 6 * 10**8

MOST_EFFORT = 10
BROAD_COLS = 10

TOO_SLOW = "mining a lower support would take too long"
REACHED_MIN_ROWS = "support reached min_rows"


class _Turn(NamedTuple):
    """One mining of one alphabet at one support, closed."""

    found: list[Candidate]
    too_noisy: list[Candidate]
    """Those that grew broad, and whose rows keep to the order too loosely to be significant."""
    n_patterns: int
    unfinished_share: float = 0.0
    complete: bool = True
    steps: int = 0


class _Stop(Exception):
    """Support falls no further, for the reason given."""


class _Enough(Exception):
    """Nothing more is wanted, for the reason given."""


def _mostly_finished(turns: list[_Turn]) -> bool:
    """Whether the work allowed was enough for most first columns, in some alphabet."""
    return any(turn.unfinished_share <= 0.5 for turn in turns)


class FallingSupport:
    """The cells of each bicluster are masked before mining goes on, so that it cannot hide smaller ones."""

    def __init__(
        self,
        closer: Closer,
        alphabets: list[Partitions[Levels]],
        stops: SupportOptions,
        options: SearchOptions,
    ) -> None:
        self.closer, self.alphabets, self.stops, self.options = closer, alphabets, stops, options
        self.prepared = prepared = closer.prepared
        self.sample = draw_sample(prepared.ranks, sample_rows(prepared.shape, options.seed))
        self.shape = len(self.sample.rows), prepared.shape[1]
        self.probes = [
            Probe(gathered_levels(each, self.sample.rows, slice(None)), self.shape, closer.rules)
            for each in alphabets
        ]
        self.fewest_rows = max(FEWEST_ROWS, options.fewest_rows(prepared.shape[0]))
        # Low enough that a bicluster of min_rows does not slip through the sample.
        n_promising = bisect_right(range(1, self.shape[0] + 1), self.fewest_rows, key=self._promised)
        self.lowest = max(FEWEST_ROWS, n_promising)
        self.complete: dict[int, int] = {}
        """The steps that each support took, where all columns of the sample were mined in full."""
        self.pool: list[Candidate] = []
        self.found_at: list[float] = []
        self.n_distinct = 0
        self.chosen: list[Candidate] = []
        self.too_noisy: list[Candidate] = []
        self.facts: dict[str, Any] = {
            "rows_mined": self.shape[0],
            "patterns": 0,
            "lowest_support": FIRST_SUPPORT,
        }

    def run(self) -> tuple[list[Candidate], dict[str, Any]]:
        try:
            reason = self._fall_in_sample()
            self._mine_all_rows(ran_out_of_rows="ran_out_of_work" not in self.facts)
            if self.facts.get("exact_support") == self.fewest_rows:
                reason = REACHED_MIN_ROWS
        except _Enough as stop:
            reason = str(stop)
        if self.too_noisy and self.closer.retests and not self.closer.rules.mirror and not self._enough():
            self._add(self.prepared.engine.stage("broad orders", self.closer.refine_broad, self.too_noisy))
        return self.chosen, {**self.facts, "stopped_because": reason}

    def _promised(self, support: int) -> int:
        return promised_support(support, self.shape[0], self.prepared.shape[0])

    def _fall_in_sample(self) -> str:
        try:
            support = self._fall_on_all_columns()
            self.facts["ran_out_of_work"] = True
            for width in NARROW_BLOCK_COLS:
                if 1.5 * width <= self.shape[1]:
                    support = self._fall_in_blocks(support, width)
        except _Stop as stop:
            return str(stop)
        return TOO_SLOW

    def _fall_on_all_columns(self) -> int:
        """Gives the support that was too much work."""
        n_rows, n_cols = self.shape
        blocks = self._blocks(n_cols if n_cols <= MOST_COLS_AT_ONCE else WIDE_BLOCK_COLS, 0)
        triples = sum(counting_steps(n_rows, len(cols), 3) for cols in blocks)
        steps = max(STEPS_A_SUPPORT, 3 * triples * (1 + 3 * self.closer.rules.joins))
        self.facts["columns_at_once"] = len(blocks[0])
        try:
            for support in self._supports(math.ceil(FIRST_SUPPORT * n_rows), FALL):
                turns = self._mine(blocks, support, self._min_cols(support, len(blocks[0])), steps)
                if not _mostly_finished(turns):
                    break
                self.facts["lowest_support_on_all"] = support / n_rows
                if len(blocks) == 1 and all(turn.complete for turn in turns):
                    self.complete[support] = max(turn.steps for turn in turns)
        except _Stop:
            # Noise may have broken every long pattern, whatever the reason that support stopped falling.
            self._mine_fours(blocks)
            raise
        self._mine_fours(blocks)
        return support

    def _mine_fours(self, blocks: list[Array]) -> None:
        """Patterns of four columns outlive more noise, and can all be counted in a modest matrix."""
        n_rows, n_cols = self.shape
        ways = 1 + self.closer.both_ways
        steps = sum(counting_steps(ways * n_rows, len(cols), 4) for cols in blocks)
        support = max(self.lowest, beyond_chance(ways / 24, n_rows, n_cols**4))
        wanted = self.closer.extends and self.closer.rules.min_cols > 4
        if wanted and steps <= STEPS_FOR_FOURS and support <= n_rows:
            self._mine(blocks, support, 4, 3 * steps // 2 + STEPS_IN_BLOCKS)

    def _fall_in_blocks(self, first: int, width: int) -> int:
        """Among few columns support can fall much further, and a broad bicluster shows in some block."""
        # Reading a large matrix takes a while anyway, and its biclusters are a smaller share of it.
        steps = STEPS_IN_BLOCKS * int(np.clip(math.prod(self.prepared.shape) // 10**6, 1, MOST_EFFORT))
        for support in self._supports(first, FALL_IN_BLOCKS):
            blocks = self._blocks(width, support)
            turns = self._mine(blocks, support, self._min_cols(support, len(blocks[0])), steps)
            if not _mostly_finished(turns):
                break
        return support

    def _supports(self, support: int, fall: float) -> Iterator[int]:
        while support > self.lowest:
            yield support
            support = int(support * fall)
        yield self.lowest
        raise _Stop(REACHED_MIN_ROWS)

    def _blocks(self, width: int, deal: int) -> list[Array]:
        return column_blocks(self.shape, width, self.closer.rules.mirror, [self.options.seed, width, deal])

    def _min_cols(self, support: int, width: int, shape: tuple[int, int] | None = None) -> int:
        rules = self.closer.rules
        longest = width // (2 if rules.mirror else 1)
        least = min(rules.min_cols, longest)
        if self.options.alpha == 1:
            return least
        if length := shortest_promising(support, least, longest, shape or self.shape):
            return length
        raise _Stop("no smaller bicluster could be significant")

    def _mine(self, blocks: list[Array], support: int, min_cols: int, steps: int) -> list[_Turn]:
        """The last turn of each alphabet, on the sample."""
        share = support / self.shape[0]
        return [
            self._take_turns(share, partial(self._turn, probe, levels, blocks, support, min_cols, steps))
            for probe, levels in zip(self.probes, self.alphabets, strict=True)
        ]

    def _mine_all_rows(self, ran_out_of_rows: bool) -> None:
        """Exactly, from where the sample promises no more to where the work allowed ends."""
        shape, ways, wanted = self.prepared.shape, 1 + self.closer.both_ways, self.fewest_rows
        plans = [plan_supports(self.complete, self.shape[0], shape, ways, wanted, ran_out_of_rows)]
        reached = self._promised(min(self.complete, default=self.shape[0]))
        if self.options.min_rows is not None and wanted < min([reached, *plans[0].supports]):
            plans.append(plan_for_min_rows(wanted, shape, ways))
        with suppress(_Stop):
            for support, steps in ((support, plan.steps) for plan in plans for support in plan.supports):
                share, min_cols = support / shape[0], self._min_cols(support, shape[1], shape)
                for levels in self.alphabets:
                    take_turn = partial(self._exact_turn, levels, support, min_cols, steps)
                    if not self._take_turns(share, take_turn).complete:
                        return
                self.facts |= {"rows_mined": shape[0], "exact_support": support}
                self.facts["lowest_support_on_all"] = min(share, self.facts.get("lowest_support_on_all", 1))

    def _take_turns(self, share: float, take_turn: Callable[[], _Turn]) -> _Turn:
        """Gives the last."""
        self.facts["lowest_support"] = min(share, self.facts["lowest_support"])
        for _ in range(MOST_TRIES):
            turn = self.prepared.engine.stage(f"support {share:.1%}", take_turn)
            self.facts["patterns"] += turn.n_patterns
            self.too_noisy += turn.too_noisy
            if not turn.found:
                break
            n_before = self.n_distinct
            self.found_at += [share] * len(turn.found)
            self._add(turn.found)
            if reason := self._enough():
                raise _Enough(reason)
            if self.n_distinct <= n_before or not self.closer.extends:
                break
        return turn

    def _add(self, found: list[Candidate]) -> None:
        self.pool = self.pool + found
        self.chosen = select(holding(self.pool, self.closer.named), self.prepared, self.options)
        self.n_distinct = len(
            select(self.pool, self.prepared, self.options) if self.closer.named else self.chosen
        )

    def _to_mask(self, share: float) -> list[Candidate]:
        # Without extension a bicluster is only complete once its longer patterns have become frequent too.
        ripe = [self.closer.extends or share <= RELAXED_SUPPORT * found_at for found_at in self.found_at]
        return [*compress(self.pool, ripe), *self.too_noisy]

    def _turn(
        self,
        probe: Probe,
        levels: Partitions[Levels],
        blocks: list[Array],
        support: int,
        min_cols: int,
        steps: int,
    ) -> _Turn:
        closer, sample = self.closer, self.sample
        probe.mask([sample.narrowed(each) for each in self._to_mask(support / self.shape[0])])
        probed = probe.mine(blocks, closer.mined_support(support), min_cols, steps)
        patterns, found = probed.patterns, []
        if len(patterns.tokens):
            scale = self.prepared.shape[0] / len(sample.rows)
            on_sample = scale == 1 or (closer.retests and not closer.rules.joins)
            best = patterns.take(closer.best(patterns, len(sample.rows), 1 if on_sample else scale))
            if on_sample:
                found = closer.close(best, probe.masked, support, sample)
            else:
                # The support in all rows may be a little under the sample's.
                scaled = Patterns(best.tokens, (best.supports * scale).astype(np.int64))
                found = closer.close(scaled, levels, int(FALL * support * scale))
        unfinished_share = probed.n_unfinished / sum(map(len, blocks))
        return _Turn(
            *self._sorted_out(found), len(patterns.tokens), unfinished_share, probed.complete, probed.steps
        )

    def _exact_turn(self, levels: Partitions[Levels], support: int, min_cols: int, steps: int) -> _Turn:
        closer, (n_rows, n_cols) = self.closer, self.prepared.shape
        levels = masked(levels, self._to_mask(support / n_rows), closer.rules.mirror)
        rules = closer.rules._replace(min_rows=closer.mined_support(support), min_cols=min_cols)
        patterns = mine_all_rows(levels, rules, n_cols, steps)
        if patterns is None or not len(patterns.tokens):
            return _Turn([], [], 0, complete=patterns is not None)
        found = closer.close(patterns.take(closer.best(patterns, n_rows)), levels, support)
        return _Turn(*self._sorted_out(found), len(patterns.tokens))

    def _sorted_out(self, closed: list[Candidate]) -> tuple[list[Candidate], list[Candidate]]:
        too_noisy = [each for each in closed if each.log10_p == 0 and len(each.cols) >= BROAD_COLS]
        return significant(
            closed, self.prepared, replace(self.options, min_rows=None, min_cols=None)
        ), too_noisy

    def _enough(self) -> str | None:
        n_rows, n_cols = self.prepared.shape
        if len(self.chosen) >= min(self.stops.stop_biclusters, self.options.max_biclusters):
            return "enough biclusters"
        if covered_cells(self.chosen) >= self.stops.stop_coverage * n_rows * (
            self.closer.rules.mirror or n_cols
        ):
            return "enough coverage"
        return None


def covered_cells(candidates: list[Candidate]) -> int:
    """Columns that the same biclusters hold cover the same rows, so each such set is counted once."""
    holders: dict[int, tuple[int, ...]] = {}
    for index, candidate in enumerate(candidates):
        for col in candidate.cols.tolist():
            holders[col] = (*holders.get(col, ()), index)
    heights = {
        group: np.count_nonzero(np.bincount(np.concatenate([candidates[index].rows for index in group])))
        for group in set(holders.values())
    }
    return int(sum(heights[group] for group in holders.values()))
