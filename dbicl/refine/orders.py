"""Turns rough orders into biclusters, by choosing rows for the columns and columns for the rows in turn."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.ragged import Ragged, flatten, offsets
from dbicl.model.ranks import Ranks
from dbicl.prepare.pipeline import Prepared
from dbicl.refine.columns import fit_columns
from dbicl.refine.kendall import LONGEST
from dbicl.refine.membership import compare, list_members, sample_members
from dbicl.refine.patterns import SHORTEST, Pattern, distinct


class Round(NamedTuple):
    compared_cols: int
    sampled_rows: int
    strict: bool


ROUGH_ROUNDS = Round(40, 96, False), Round(64, 192, False)
STRICT_ROUND = Round(LONGEST, 256, True)
MOST_STRICT_ROUNDS = 4

_CELLS_AT_ONCE = 2**26
_ROWS_A_FIT = 48
"""Beside its rows, the column step of one order takes the time and the memory of this many."""
_SECONDS_A_CELL = 5e-9


def refine(patterns: list[Pattern], prepared: Prepared, fewest_rows: int) -> list[Pattern]:
    """Those that end with a border of their own."""
    patterns = distinct(patterns, prepared.shape[1])
    for settings in ROUGH_ROUNDS:
        patterns = prepared.engine.stage("refining", _refine_once, patterns, prepared, fewest_rows, settings)
    return settle(patterns, prepared, fewest_rows)


def settle(patterns: list[Pattern], prepared: Prepared, fewest_rows: int) -> list[Pattern]:
    """Strict rounds, for patterns whose rows are nearly right."""
    for _ in range(MOST_STRICT_ROUNDS):
        if not all(each.settled for each in patterns):
            patterns = prepared.engine.stage(
                "refining", _refine_once, patterns, prepared, fewest_rows, STRICT_ROUND
            )
    return patterns


def from_rows(
    groups: Sequence[tuple[Array, Array]], fit: Callable[..., list[tuple[Array, float]]], prepared: Prepared
) -> list[Pattern]:
    """A pattern for each group of rows, given with whether each falls. The best by ``fit`` come first."""
    calls = []
    for wave in _waves(heights := np.array([len(rows) for rows, _ in groups], np.int64), prepared):
        rows, places = np.unique(flatten([groups[each][0] for each in wave], np.int64), return_inverse=True)
        falling = flatten([groups[each][1] for each in wave], bool)
        members = Ragged(offsets(heights[wave]), np.where(falling, ~places, places))
        codes = prepared.ranks.collect(Ranks.codes_of, rows)
        calls += [(codes, members.take(run)) for run in _runs(heights[wave], prepared)]
    fits = chain.from_iterable(prepared.engine.gather(fit, calls))
    return sorted((Pattern(*each) for each in fits if len(each[0]) > SHORTEST), key=lambda each: -each.score)


def with_rows(patterns: list[Pattern], prepared: Prepared, fewest_rows: int) -> list[Candidate]:
    """Those that have a border and enough rows, turned so that most of these rise."""
    if not patterns:
        return []
    compared = compare(patterns, prepared, fewest_rows)
    return [
        Candidate(rows, signs, pattern.order, score=pattern.n_seeds).upright()
        for pattern, (rows, signs) in zip(compared.patterns, list_members(compared), strict=True)
        if len(rows) >= fewest_rows and not pattern.borderless
    ]


def _refine_once(
    patterns: list[Pattern], prepared: Prepared, fewest_rows: int, settings: Round
) -> list[Pattern]:
    kept, moving = (
        [each for each in patterns if each.settled],
        [each for each in patterns if not each.settled],
    )
    if not moving:
        return kept
    compared, strict = compare(moving, prepared, fewest_rows, settings.compared_cols), settings.strict
    stands = [not strict or (each.score > 0 and not each.borderless) for each in compared.patterns]
    going = np.flatnonzero((compared.members.n_better > 2) & stands)
    # Fewer rows of a very wide matrix, so that one pattern's sample fits one task.
    n_sampled = min(settings.sampled_rows, max(24, _CELLS_AT_ONCE // 4 // prepared.shape[1]))
    heights, calls = np.minimum(compared.members.n_better[going], n_sampled), []
    for wave in _waves(heights, prepared):
        sample = sample_members(compared, going[wave], n_sampled)
        orders = Ragged.of([moving[each].order for each in going[wave]])
        calls += [(sample, run, orders.take(run), strict) for run in _runs(heights[wave], prepared)]
    for index, order in zip(going, chain.from_iterable(prepared.engine.gather(_refit, calls)), strict=True):
        settled = strict and np.array_equal(order, moving[index].order)
        kept.append(replace(compared.patterns[index], order=order, settled=settled))
    return distinct(kept, prepared.shape[1])


def _refit(sample: tuple[Array, Ragged], run: Array, *args: Any) -> list[Array]:
    return fit_columns(sample[0], sample[1].take(run), *args)


def _waves(heights: Array, prepared: Prepared) -> list[Array]:
    """Runs of groups whose rows fit on one worker. Each costs a pass over the partitions."""
    waves = np.cumsum(heights + _ROWS_A_FIT) * prepared.shape[1] // _CELLS_AT_ONCE
    return [np.flatnonzero(waves == each) for each in np.unique(waves)]


def _runs(heights: Array, prepared: Prepared) -> list[Array]:
    """The groups of one wave, for as many threads as they are worth."""
    seconds = (heights + _ROWS_A_FIT).sum() * prepared.shape[1] * _SECONDS_A_CELL
    n_runs = min(len(heights), prepared.engine.shares(1, seconds=seconds))
    return np.array_split(np.arange(len(heights)), n_runs)
