"""Turns rough orders into biclusters, by choosing rows for the columns and columns for the rows in turn."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from dbicl.engine.runner import Held
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.ragged import Ragged
from dbicl.model.ranks import Ranks
from dbicl.prepare.pipeline import Prepared
from dbicl.refine.columns import Members, fit_columns
from dbicl.refine.drafts import SHORTEST, Draft, distinct, remainders
from dbicl.refine.grades import LONGEST
from dbicl.refine.grading import (
    Graded,
    batches_of,
    grade,
    hold_by_batch,
    list_members,
    sample_members,
    sample_size,
)


class Round(NamedTuple):
    graded_cols: int
    sampled_rows: int
    strict: bool


ROUGH_ROUNDS = Round(40, 96, False), Round(64, 192, False)
STRICT_ROUND = Round(LONGEST, 256, True)
MOST_STRICT_ROUNDS = 4


def refine(drafts: list[Draft], prepared: Prepared, fewest_rows: int) -> list[Draft]:
    """Those that end with a border of their own."""
    stage = prepared.engine.stage
    drafts = distinct(drafts, prepared.shape[1])
    for settings in ROUGH_ROUNDS:
        drafts = stage("refining", _refine_once, drafts, prepared, fewest_rows, settings)
    drafts = _settle(drafts, prepared, fewest_rows)
    if parts := remainders(drafts):
        parts = stage("splitting", _refine_once, parts, prepared, fewest_rows, ROUGH_ROUNDS[-1])
        drafts = _settle(drafts + parts, prepared, fewest_rows)
    return drafts


def _settle(drafts: list[Draft], prepared: Prepared, fewest_rows: int) -> list[Draft]:
    for _ in range(MOST_STRICT_ROUNDS):
        if not all(each.settled for each in drafts):
            drafts = prepared.engine.stage(
                "refining", _refine_once, drafts, prepared, fewest_rows, STRICT_ROUND
            )
    return drafts


def from_rows(
    groups: Sequence[tuple[Array, Array]], fit: Callable[..., list[tuple[Array, float]]], prepared: Prepared
) -> list[Draft]:
    """A draft for each group of rows, given with whether each falls. Those that ``fit`` scores best lead."""
    batches = batches_of(len(groups), max((len(rows) for rows, _ in groups), default=0), prepared)
    calls = []
    for batch in batches:
        rows, falling = (
            np.concatenate(field) for field in zip(*(groups[each] for each in batch), strict=True)
        )
        owners = np.repeat(np.arange(len(batch)), [len(groups[each][0]) for each in batch])
        calls.append([(part, rows, falling, owners) for part in prepared.ranks.held])
    members = hold_by_batch(_members_here, calls, prepared)
    fits = prepared.engine.gather(
        fit, [(len(batch), *held) for batch, held in zip(batches, members, strict=True)]
    )
    drafts = [Draft(*each) for each in chain.from_iterable(fits) if len(each[0]) > SHORTEST]
    return sorted(drafts, key=lambda each: -each.score)


def _members_here(ranks: Ranks, rows: Array, falling: Array, owners: Array) -> Members:
    here = (rows >= ranks.first_row) & (rows < ranks.first_row + ranks.n_rows)
    return Members(ranks.codes[rows[here] - ranks.first_row], falling[here], owners[here])


def _refit(
    batches: Sequence[list[Draft]], members: list[list[Held[Members]]], strict: bool, prepared: Prepared
) -> list[Draft]:
    """The column step. Each batch has members from each partition."""
    calls = [
        (Ragged.of([each.order for each in drafts]), strict, *held)
        for drafts, held in zip(batches, members, strict=True)
    ]
    orders = chain.from_iterable(prepared.engine.gather(fit_columns, calls))
    return [
        replace(draft, order=order, settled=strict and np.array_equal(order, draft.order))
        for draft, order in zip(chain.from_iterable(batches), orders, strict=True)
    ]


def _drafts_of(batches: list[Graded]) -> list[Draft]:
    return [draft for batch in batches for draft in batch.drafts]


def _refine_once(drafts: list[Draft], prepared: Prepared, fewest_rows: int, settings: Round) -> list[Draft]:
    n_sampled = sample_size(settings.sampled_rows, prepared)
    moving = [each for each in drafts if not each.settled]
    batches = grade(moving, prepared, fewest_rows, settings.graded_cols, n_sampled)
    sizes = [
        n_sampled
        * (batch.members.n_better > 2)
        * [not settings.strict or (each.score > 0 and not each.borderless) for each in batch.drafts]
        for batch in batches
    ]
    members = sample_members(batches, sizes, prepared)
    refitted = _refit([batch.drafts for batch in batches], members, settings.strict, prepared)
    return distinct([each for each in drafts if each.settled] + refitted, prepared.shape[1])


def with_rows(drafts: list[Draft], prepared: Prepared, fewest_rows: int) -> list[Candidate]:
    """Those that have a border and enough rows, turned so that most of these rise."""
    batches = grade(drafts, prepared, fewest_rows)
    return [
        Candidate(rows, signs, draft.order, score=draft.n_seeds).upright()
        for draft, (rows, signs) in zip(_drafts_of(batches), list_members(batches, prepared), strict=True)
        if len(rows) >= fewest_rows and not draft.borderless
    ]
