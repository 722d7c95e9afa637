"""Turns rough orders into biclusters, by choosing rows for the columns and columns for the rows in turn."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from dbicl.engine.runner import Held
from dbicl.methods.find.columns import Sample, fit_columns, sort_columns
from dbicl.methods.find.drafts import SHORTEST, Draft, distinct, remainders
from dbicl.methods.find.grades import LONGEST
from dbicl.methods.find.grading import Graded, grade, list_members, sample_members, sample_size
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.ragged import Ragged
from dbicl.prepare.pipeline import Prepared


class Round(NamedTuple):
    graded_cols: int
    sampled_rows: int
    strict: bool


ROUGH_ROUNDS = Round(40, 96, False), Round(64, 192, False)
STRICT_ROUND = Round(LONGEST, 256, True)
MOST_STRICT_ROUNDS = 4
MOST_SAMPLED = 512
SHORT = 8
MOST_SHORTENED = 24


def refine(drafts: list[Draft], prepared: Prepared, fewest_rows: int) -> list[Candidate]:
    stage = prepared.engine.stage
    drafts = distinct(drafts, prepared.shape[1])
    for settings in ROUGH_ROUNDS:
        drafts = stage("refining", _refine_once, drafts, prepared, fewest_rows, settings)
    drafts = stage("shortening", _shorten, drafts, prepared, fewest_rows)
    drafts = _settle(drafts, prepared, fewest_rows)
    if parts := remainders(drafts):
        parts = stage("splitting", _refine_once, parts, prepared, fewest_rows, ROUGH_ROUNDS[-1])
        drafts = _settle(drafts + parts, prepared, fewest_rows)
    return stage("collecting rows", _collect, drafts, prepared, fewest_rows)


def _settle(drafts: list[Draft], prepared: Prepared, fewest_rows: int) -> list[Draft]:
    for _ in range(MOST_STRICT_ROUNDS):
        if not all(each.settled for each in drafts):
            drafts = prepared.engine.stage(
                "refining", _refine_once, drafts, prepared, fewest_rows, STRICT_ROUND
            )
    return drafts


def refit(
    batches: Sequence[list[Draft]], samples: list[list[Held[Sample]]], strict: bool, prepared: Prepared
) -> list[Draft]:
    """The column step. Each batch has a sample from each partition."""
    calls = [
        (_orders(drafts), _pins(drafts), strict, *held) for drafts, held in zip(batches, samples, strict=True)
    ]
    orders = chain.from_iterable(prepared.engine.gather(fit_columns, calls))
    return [
        # The core of a crowd has no border to settle on.
        replace(
            draft,
            order=order,
            local=not len(draft.order),
            settled=strict and (draft.crowded or np.array_equal(order, draft.order)),
        )
        for draft, order in zip(chain.from_iterable(batches), orders, strict=True)
    ]


def _orders(drafts: list[Draft]) -> Ragged:
    return Ragged.of([each.order for each in drafts])


def _pins(drafts: list[Draft]) -> Array | None:
    given = [each.pin for each in drafts if each.pin is not None]
    if not given:
        return None
    # A row of missing cells holds no column back.
    free = np.full_like(given[0], np.iinfo(given[0].dtype).max)
    return np.stack([free if each.pin is None else each.pin for each in drafts])


def _drafts_of(batches: list[Graded]) -> list[Draft]:
    return [draft for batch in batches for draft in batch.drafts]


def _refine_once(drafts: list[Draft], prepared: Prepared, fewest_rows: int, settings: Round) -> list[Draft]:
    n_sampled = sample_size(settings.sampled_rows, prepared)
    moving = [each for each in drafts if not each.settled]
    batches = grade(moving, prepared, fewest_rows, settings.graded_cols, n_sampled)
    # In a crowd, refinement slides every start towards the few main axes. So neighbourhoods also stay put.
    kept = [replace(each, settled=True) for each in _drafts_of(batches) if each.local and each.crowded]
    sizes = [
        n_sampled
        * (batch.members.n_better > 2)
        * [each.score > 0 or not settings.strict for each in batch.drafts]
        for batch in batches
    ]
    samples = sample_members(batches, sizes, prepared)
    refitted = refit([batch.drafts for batch in batches], samples, settings.strict, prepared)
    return distinct([each for each in drafts if each.settled] + kept + refitted, prepared.shape[1])


def _shorten(drafts: list[Draft], prepared: Prepared, fewest_rows: int) -> list[Draft]:
    """Try each short order without each of its columns.

    A chance column in a short order picks the rows that agree with it, and so never looks out of place.
    """
    short = [each for each in drafts if SHORTEST + 1 < len(each.order) <= SHORT and each.score > 0]
    doubtful = [each for each in short if not each.crowded][:MOST_SHORTENED]
    tried = [
        Draft(np.delete(each.order, slice(place, place + 1)))
        for each in doubtful
        for place in reversed(range(len(each.order) + 1))
    ]
    graded = iter(_drafts_of(grade(tried, prepared, fewest_rows)))
    best = {
        draft: max(islice(graded, len(draft.order) + 1), key=lambda each: each.score) for draft in doubtful
    }
    return [replace(each, order=best[each].order) if each in best else each for each in drafts]


def _with_cores_sorted(batches: list[Graded], n_sampled: int, prepared: Prepared) -> list[Draft]:
    """A core's order came from a few of its rows. Now that its rows are fixed, the others get their say."""
    drafts = _drafts_of(batches)
    if not any(each.crowded for each in drafts):
        return drafts
    samples = sample_members(batches, [n_sampled * each.members.crowded for each in batches], prepared)
    calls = [(_orders(batch.drafts), *held) for batch, held in zip(batches, samples, strict=True)]
    orders = chain.from_iterable(prepared.engine.gather(sort_columns, calls))
    return [replace(draft, order=order) for draft, order in zip(drafts, orders, strict=True)]


def _collect(drafts: list[Draft], prepared: Prepared, fewest_rows: int) -> list[Candidate]:
    """With their rows, and turned so that most of those rise."""
    n_sampled = sample_size(MOST_SAMPLED, prepared)
    batches = grade(drafts, prepared, fewest_rows, LONGEST, n_sampled)
    found = list(
        zip(_with_cores_sorted(batches, n_sampled, prepared), list_members(batches, prepared), strict=True)
    )
    reached = np.zeros(prepared.shape[0], bool)
    for draft, (rows, _) in found:
        reached[rows] |= draft.local
    candidates = []
    for draft, (rows, signs) in found:
        # Where a core ends up depends on its random start, so it counts only where no neighbourhood reaches.
        adrift = draft.crowded and not draft.local and draft.pin is None
        if len(rows) >= fewest_rows and not (adrift and reached[rows].mean() > 0.5):
            turn = 1 if signs.sum(dtype=np.int64) >= 0 else -1
            cols = draft.order[::turn].copy()
            candidates.append(Candidate(rows, signs * np.int8(turn), cols, crowded=draft.crowded))
    return candidates
