"""The two ways to mine: at one support, exactly; and at a support that falls until enough is found."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dbicl.closing.select import select, significant
from dbicl.engine.partitions import Partitions
from dbicl.methods.bicspam.chance import promises, shortest_promising
from dbicl.methods.bicspam.closing import Closer
from dbicl.methods.bicspam.options import Settings
from dbicl.methods.bicspam.probe import Probe, column_blocks
from dbicl.methods.bicspam.sample import Sample, draw_sample, gathered_levels, sample_rows
from dbicl.methods.mining.exact import mine
from dbicl.methods.mining.patterns import Patterns
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.errors import InputError
from dbicl.model.levels import Levels
from dbicl.model.options import FEWEST_ROWS, SearchOptions

FIRST_SUPPORT = 0.5
FALL = 0.9
MOST_TRIES = 6
"""How often one support is mined, while masking what was found still uncovers more."""
MOST_BATCHES = 64

Facts = dict[str, Any]


def at_fixed_support(
    closer: Closer, alphabets: list[Partitions[Levels]], settings: Settings, options: SearchOptions
) -> tuple[list[Candidate], Facts]:
    prepared = closer.prepared
    n_rows, n_cols = prepared.shape
    support = SearchOptions(settings.support.support).fewest_rows(n_rows)
    if support > n_rows:
        raise InputError(f"support is {support}, but the matrix has only {n_rows} rows.")
    rules = closer.rules._replace(min_rows=closer.mined_support(support))
    pool: list[Candidate] = []
    mined = []
    for levels in alphabets:
        patterns, facts = mine(levels, rules, n_cols, settings.mining, options.seed)
        found, n_left = prepared.engine.stage(
            "closing", _close_all, closer, patterns, levels, support, options
        )
        pool += found
        mined.append({**facts, "patterns": len(patterns.tokens), "patterns_not_closed": n_left})
    return select(pool, prepared, options), {"support": support, "alphabets": mined}


def _close_all(
    closer: Closer, patterns: Patterns, levels: Partitions[Levels], support: int, options: SearchOptions
) -> tuple[list[Candidate], int]:
    """Batch by batch, best first, skipping the patterns that a bicluster already accounts for."""
    prepared, pool = closer.prepared, []
    if options.alpha < 1 and not closer.extends and closer.options.merge == "none":
        patterns = patterns.take(promises(patterns, prepared.shape) > 0)
    for _ in range(MOST_BATCHES):
        if not len(patterns.tokens) or len(select(pool, prepared, options)) >= options.max_biclusters:
            break
        batch = closer.best(patterns, prepared.shape[0])
        found = significant(closer.close(patterns.take(batch), levels, support), prepared, options)
        pool += found
        left = np.ones(len(patterns.tokens), bool)
        for each in found:
            left &= ~_lies_within(patterns, each, prepared.shape[1])
        # Only some of a batch are extended, so the rest get another turn while biclusters keep coming.
        if left[batch].all() or not closer.extends:
            left[batch] = False
        patterns = patterns.take(left)
    return pool, len(patterns.tokens)


def _lies_within(patterns: Patterns, candidate: Candidate, n_cols: int) -> Array:
    """Whether all but one of a pattern's columns are the bicluster's, and follow its order or its reverse."""
    places = np.full(2 * n_cols + 1, -1, np.int32)
    places[candidate.cols] = places[candidate.cols + n_cols] = np.arange(len(candidate.cols))
    places = places[patterns.tokens]
    n_rising = ((places >= 0) & (places == np.maximum.accumulate(places, axis=1))).sum(axis=1)
    if candidate.signs.min() < 0:
        backwards = places[:, ::-1]
        n_falling = ((backwards >= 0) & (backwards == np.maximum.accumulate(backwards, axis=1))).sum(axis=1)
        n_rising = np.maximum(n_rising, n_falling)
    return np.asarray(n_rising >= np.maximum(patterns.lengths - 1, min(3, len(candidate.cols))))


class _Turn(NamedTuple):
    """One mining of one alphabet at one support, closed."""

    found: list[Candidate]
    n_patterns: int
    unfinished_share: float


@dataclass
class FallingSupport:
    """Support falls by a tenth at a time. The cells of each bicluster are masked before mining goes on."""

    closer: Closer
    alphabets: list[Partitions[Levels]]
    settings: Settings
    options: SearchOptions

    def run(self) -> tuple[list[Candidate], Facts]:
        prepared, options = self.closer.prepared, self.options
        sample = draw_sample(prepared.ranks, sample_rows(prepared.shape, options.seed))
        shape = len(sample.rows), prepared.shape[1]
        lowest = max(FEWEST_ROWS, options.fewest_rows(prepared.shape[0]) * shape[0] // prepared.shape[0])
        blocks = column_blocks(shape, self.closer.rules.mirror, options.seed)
        rules = self.closer.rules._replace(min_rows=1)
        probes = [
            Probe(
                prepared.engine, gathered_levels(each, sample.rows, slice(None)).held[0], shape, rules, blocks
            )
            for each in self.alphabets
        ]
        longest = len(blocks[0]) // (2 if rules.mirror else 1)
        pool: list[Candidate] = []
        chosen: list[Candidate] = []
        facts: Facts = {"rows_mined": shape[0], "columns_mined": sum(map(len, blocks)), "patterns": 0}
        stop = "support reached min_rows"
        for support in _supports(shape[0], lowest):
            min_cols = min(rules.min_cols, longest)
            if options.alpha < 1 and not (
                min_cols := shortest_promising(support, min_cols, longest, shape) or 0
            ):
                stop = "no smaller bicluster could be significant"
                break
            facts["lowest_support"] = support / shape[0]
            stuck, enough = True, None
            for probe, levels in zip(probes, self.alphabets, strict=True):
                for _ in range(MOST_TRIES):
                    name = f"support {support / shape[0]:.1%}"
                    turn = prepared.engine.stage(
                        name, self._turn, probe, levels, sample, pool, support, min_cols
                    )
                    facts["patterns"] += turn.n_patterns
                    pool, n_before = pool + turn.found, len(chosen)
                    chosen = select(pool, prepared, options) if turn.found else chosen
                    enough = self._enough(chosen) if turn.found else enough
                    if enough or len(chosen) <= n_before:
                        break
                stuck &= turn.unfinished_share > 0.5
            if enough or stuck:
                stop = enough or "mining a lower support would take too long"
                break
        return chosen, {**facts, "stopped_because": stop}

    def _turn(
        self,
        probe: Probe,
        levels: Partitions[Levels],
        sample: Sample,
        pool: list[Candidate],
        support: int,
        min_cols: int,
    ) -> _Turn:
        closer, prepared = self.closer, self.closer.prepared
        probe.mask([sample.narrowed(each) for each in pool])
        patterns, _, n_unfinished = probe.mine(closer.mined_support(support), min_cols)
        found = []
        if len(patterns.tokens):
            scale = prepared.shape[0] / len(sample.rows)
            on_sample = scale == 1 or (closer.retests and not closer.rules.joins)
            best = patterns.take(closer.best(patterns, len(sample.rows), 1 if on_sample else scale))
            if on_sample:
                masked = replace(levels, borders=sample.ranks.borders, held=[probe.masked])
                found = closer.close(best, masked, support, sample)
            else:
                # The support in all rows may be a little under the sample's.
                scaled = Patterns(best.tokens, (best.supports * scale).astype(np.int64))
                found = closer.close(scaled, levels, int(FALL * support * scale))
        found = significant(found, prepared, replace(self.options, min_rows=None, min_cols=None))
        return _Turn(found, len(patterns.tokens), n_unfinished / sum(map(len, probe.blocks)))

    def _enough(self, chosen: list[Candidate]) -> str | None:
        stops, (n_rows, n_cols) = self.settings.support, self.closer.prepared.shape
        if len(chosen) >= min(stops.stop_biclusters, self.options.max_biclusters):
            return "enough biclusters"
        if covered_cells(chosen) >= stops.stop_coverage * n_rows * (self.closer.rules.mirror or n_cols):
            return "enough coverage"
        return None


def _supports(n_rows: int, lowest: int) -> Iterator[int]:
    support = math.ceil(FIRST_SUPPORT * n_rows)
    while support > lowest:
        yield support
        support = int(support * FALL)
    yield lowest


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
