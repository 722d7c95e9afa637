"""The default parameterisation: support falls until enough is found, or nothing more can be."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.methods.bicspam.chance import beyond_chance, shortest_promising
from dbicl.methods.bicspam.closing import RELAXED_SUPPORT, Closer
from dbicl.methods.bicspam.options import SupportOptions
from dbicl.methods.bicspam.probe import Probe, column_blocks, counting_steps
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

MOST_COLS_AT_ONCE = 256
WIDE_BLOCK_COLS = 128
NARROW_BLOCK_COLS = 40, 18
FALL_IN_BLOCKS = 0.8
STEPS_IN_BLOCKS = 6 * 10**8

MOST_EFFORT = 10
BROAD_COLS = 10

TOO_SLOW = "mining a lower support would take too long"


class _Turn(NamedTuple):
    """One mining of one alphabet at one support, closed."""

    found: list[Candidate]
    too_noisy: list[Candidate]
    """Those that grew broad, and whose rows keep to the order too loosely to be significant."""
    n_patterns: int
    unfinished_share: float


class _Stop(Exception):
    """Support falls no further, for the reason given."""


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
        self.sampled = [gathered_levels(each, self.sample.rows, slice(None)).held[0] for each in alphabets]
        self.lowest = max(
            FEWEST_ROWS, options.fewest_rows(prepared.shape[0]) * self.shape[0] // prepared.shape[0]
        )
        self.pool: list[Candidate] = []
        self.found_at: list[int] = []
        self.chosen: list[Candidate] = []
        self.too_noisy: list[Candidate] = []
        self.facts: dict[str, Any] = {
            "rows_mined": self.shape[0],
            "patterns": 0,
            "lowest_support": FIRST_SUPPORT,
        }

    def run(self) -> tuple[list[Candidate], dict[str, Any]]:
        try:
            support = self._fall_on_all_columns()
            self.facts["ran_out_of_work"] = True
            for width in NARROW_BLOCK_COLS:
                if 1.5 * width <= self.shape[1]:
                    support = self._fall_in_blocks(support, width)
            reason = TOO_SLOW
        except _Stop as stop:
            reason = str(stop)
        if self.too_noisy and self.closer.retests and not self.closer.rules.mirror and not self._enough():
            broad = self.prepared.engine.stage("broad orders", self.closer.refine_broad, self.too_noisy)
            self.chosen = select(self.pool + broad, self.prepared, self.options)
        return self.chosen, {**self.facts, "stopped_because": reason}

    def _fall_on_all_columns(self) -> int:
        """Gives the support that was too much work."""
        n_rows, n_cols = self.shape
        blocks = self._blocks(n_cols if n_cols <= MOST_COLS_AT_ONCE else WIDE_BLOCK_COLS, 0)
        probes, rules = self._probes(blocks), self.closer.rules
        triples = sum(counting_steps(n_rows, len(cols), 3) for cols in blocks)
        steps = max(STEPS_A_SUPPORT, 3 * triples * (1 + 3 * rules.joins))
        self.facts["columns_at_once"] = len(blocks[0])
        try:
            for support in self._supports(math.ceil(FIRST_SUPPORT * n_rows), FALL):
                if not self._mine(probes, support, self._min_cols(support, blocks), steps):
                    break
                self.facts["lowest_support_on_all"] = support / n_rows
        except _Stop:
            # Noise may have broken every long pattern, whatever the reason that support stopped falling.
            self._mine_fours(probes, blocks)
            raise
        self._mine_fours(probes, blocks)
        return support

    def _mine_fours(self, probes: list[Probe], blocks: list[Array]) -> None:
        """Patterns of four columns outlive more noise, and can all be counted in a modest matrix."""
        n_rows, n_cols = self.shape
        ways = 1 + self.closer.both_ways
        steps = sum(counting_steps(ways * n_rows, len(cols), 4) for cols in blocks)
        support = max(self.lowest, beyond_chance(ways / 24, n_rows, n_cols**4))
        wanted = self.closer.extends and self.closer.rules.min_cols > 4 and not self._enough()
        if wanted and steps <= STEPS_FOR_FOURS and support <= n_rows:
            self._mine(probes, support, 4, 3 * steps // 2 + STEPS_IN_BLOCKS)

    def _fall_in_blocks(self, first: int, width: int) -> int:
        """Among few columns support can fall much further, and a broad bicluster shows in some block."""
        # Reading a large matrix takes a while anyway, and its biclusters are a smaller share of it.
        steps = STEPS_IN_BLOCKS * int(np.clip(math.prod(self.prepared.shape) // 10**6, 1, MOST_EFFORT))
        for support in self._supports(first, FALL_IN_BLOCKS):
            blocks = self._blocks(width, support)
            if not self._mine(self._probes(blocks), support, self._min_cols(support, blocks), steps):
                break
        return support

    def _supports(self, support: int, fall: float) -> Iterator[int]:
        while support > self.lowest:
            yield support
            support = int(support * fall)
        yield self.lowest
        raise _Stop("support reached min_rows")

    def _blocks(self, width: int, deal: int) -> list[Array]:
        return column_blocks(self.shape, width, self.closer.rules.mirror, [self.options.seed, width, deal])

    def _probes(self, blocks: list[Array]) -> list[Probe]:
        return [
            Probe(self.prepared.engine, each, self.shape, self.closer.rules, blocks) for each in self.sampled
        ]

    def _min_cols(self, support: int, blocks: list[Array]) -> int:
        rules = self.closer.rules
        longest = len(blocks[0]) // (2 if rules.mirror else 1)
        least = min(rules.min_cols, longest)
        length = least if self.options.alpha == 1 else shortest_promising(support, least, longest, self.shape)
        if length is None:
            raise _Stop("no smaller bicluster could be significant")
        return length

    def _mine(self, probes: list[Probe], support: int, min_cols: int, steps: int) -> bool:
        """Whether the work allowed was enough for most first columns, in some alphabet."""
        share, finished = support / self.shape[0], False
        self.facts["lowest_support"] = min(share, self.facts["lowest_support"])
        for probe, levels in zip(probes, self.alphabets, strict=True):
            for _ in range(MOST_TRIES):
                arguments = probe, levels, support, min_cols, steps
                turn = self.prepared.engine.stage(f"support {share:.1%}", self._turn, *arguments)
                self.facts["patterns"] += turn.n_patterns
                self.too_noisy += turn.too_noisy
                if not turn.found:
                    break
                self.found_at += [support] * len(turn.found)
                self.pool, n_before = self.pool + turn.found, len(self.chosen)
                self.chosen = select(self.pool, self.prepared, self.options)
                if reason := self._enough():
                    raise _Stop(reason)
                if len(self.chosen) <= n_before or not self.closer.extends:
                    break
            finished |= turn.unfinished_share <= 0.5
        return finished

    def _turn(
        self, probe: Probe, levels: Partitions[Levels], support: int, min_cols: int, steps: int
    ) -> _Turn:
        closer, sample = self.closer, self.sample
        # Without extension a bicluster is only complete once its longer patterns have become frequent too.
        ripe = [closer.extends or support <= RELAXED_SUPPORT * found_at for found_at in self.found_at]
        probe.mask([sample.narrowed(each) for each in [*compress(self.pool, ripe), *self.too_noisy]])
        patterns, n_unfinished = probe.mine(closer.mined_support(support), min_cols, steps)
        found = []
        if len(patterns.tokens):
            scale = self.prepared.shape[0] / len(sample.rows)
            on_sample = scale == 1 or (closer.retests and not closer.rules.joins)
            best = patterns.take(closer.best(patterns, len(sample.rows), 1 if on_sample else scale))
            if on_sample:
                masked = replace(levels, borders=sample.ranks.borders, held=[probe.masked])
                found = closer.close(best, masked, support, sample)
            else:
                # The support in all rows may be a little under the sample's.
                scaled = Patterns(best.tokens, (best.supports * scale).astype(np.int64))
                found = closer.close(scaled, levels, int(FALL * support * scale))
        too_noisy = [each for each in found if each.log10_p == 0 and len(each.cols) >= BROAD_COLS]
        found = significant(found, self.prepared, replace(self.options, min_rows=None, min_cols=None))
        return _Turn(found, too_noisy, len(patterns.tokens), n_unfinished / sum(map(len, probe.blocks)))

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
