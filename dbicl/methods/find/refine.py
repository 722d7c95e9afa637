"""Turns rough orders into biclusters, by choosing rows for the columns and columns for the rows in turn."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress, islice
from typing import NamedTuple

import numpy as np

from dbicl.closing.significance import log_choose
from dbicl.engine.partitions import add
from dbicl.engine.runner import Held
from dbicl.kernels.agreement import FALLING, grade_rows, pick_rows
from dbicl.methods.find.columns import Sample, fit_columns
from dbicl.methods.find.grades import LONGEST, grade_scale
from dbicl.methods.find.rows import Membership, choose_rows
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.ragged import Ragged, join_pieces
from dbicl.model.ranks import Ranks
from dbicl.prepare.pipeline import Prepared

SHORTEST = 3
MOST_ROUNDS = 8
SHORT = 8
MOST_SHORTENED = 24
SAME_PROFILE = 0.9
_TASK_CELLS = 2**25


class Round(NamedTuple):
    graded_cols: int
    sampled_rows: int
    strict: bool


ROUNDS = (Round(40, 96, False), Round(64, 192, False), Round(LONGEST, 256, True), Round(LONGEST, 256, True))


@dataclass(frozen=True, eq=False)
class Draft:
    order: Array
    pin: Array | None = None
    """The codes of a row that the order must keep to."""
    score: float = 0.0
    settled: bool = False
    local: bool = False
    """Fitted to one row's neighbours, and not moved since."""
    crowded: bool = False


class _Graded(NamedTuple):
    grades: Array
    histograms: Array


@dataclass(frozen=True)
class _Batch:
    """Drafts whose rows have been graded, with the grades still on the workers."""

    drafts: list[Draft]
    grades: Sequence[Held[_Graded]]
    members: Membership


def refine(drafts: list[Draft], prepared: Prepared, fewest_rows: int) -> list[Candidate]:
    drafts = distinct(drafts, prepared.shape[1])
    for number in range(MOST_ROUNDS):
        if number >= len(ROUNDS):
            # A core has no border to settle on.
            drafts = [replace(each, settled=True) if each.crowded else each for each in drafts]
        if all(each.settled for each in drafts):
            break
        if number == 2:
            drafts = prepared.engine.stage("shortening", _shorten, drafts, prepared, fewest_rows)
        settings = ROUNDS[min(number, len(ROUNDS) - 1)]
        drafts = prepared.engine.stage("refining", _refine_once, drafts, prepared, fewest_rows, settings)
    return prepared.engine.stage("collecting rows", _collect, drafts, prepared, fewest_rows)


def distinct(drafts: list[Draft], n_cols: int) -> list[Draft]:
    """Without those too short, and those that much resemble a better one: alike orders draw alike rows."""
    ranked = sorted((each for each in drafts if len(each.order) >= SHORTEST), key=lambda each: -each.score)
    profiles = np.zeros((len(ranked), n_cols), np.float32)
    for profile, draft in zip(profiles, ranked, strict=True):
        # The ends of an order are set off from its middle, and its middle from the columns left out.
        profile[draft.order] = np.arange(1 - len(draft.order), len(draft.order), 2)
    profiles /= np.linalg.norm(profiles, axis=1, keepdims=True)
    inside = np.zeros_like(profiles)
    for line, draft in zip(inside, ranked, strict=True):
        line[draft.order] = len(draft.order) ** -0.5
    alike = np.minimum(np.abs(profiles @ profiles.T), inside @ inside.T + 0.15) > SAME_PROFILE
    kept, dropped = [], np.zeros(len(ranked), bool)
    for index, draft in enumerate(ranked):
        if draft.local or not dropped[index]:
            kept.append(draft)
            dropped |= alike[index] & (not draft.local)
    return kept


def sample_size(wanted: int, n_cols: int) -> int:
    """Fewer rows of a very wide matrix, so that one bicluster's sample fits one task."""
    return min(wanted, max(24, _TASK_CELLS // 2 // n_cols))


def batches_of(n_drafts: int, sampled_rows: int, prepared: Prepared) -> list[Array]:
    """Enough of them to fill the threads in the column step, which is one task a batch."""
    tallest = int(np.diff(prepared.ranks.borders).max())
    most = max(1, _TASK_CELLS // max((sampled_rows + 32) * prepared.shape[1], 4 * tallest))
    n_batches = max(-(-n_drafts // most), min(prepared.engine.n_threads, 4, n_drafts))
    return np.array_split(np.arange(n_drafts), n_batches) if n_drafts else []


def refit(
    batches: Sequence[list[Draft]], samples: Sequence[Held[Sample]], strict: bool, prepared: Prepared
) -> list[Draft]:
    """``samples`` has one entry for each batch and partition, batch by batch."""
    n_parts = len(prepared.ranks)
    calls = [
        (Ragged.of([each.order for each in drafts]), _pins(drafts), strict, *samples[first : first + n_parts])
        for drafts, first in zip(batches, range(0, len(samples), n_parts), strict=True)
    ]
    orders = chain.from_iterable(prepared.engine.gather(fit_columns, calls))
    return [
        replace(
            draft,
            order=order,
            local=not len(draft.order),
            settled=strict and np.array_equal(order, draft.order),
        )
        for draft, order in zip(chain.from_iterable(batches), orders, strict=True)
    ]


def _pins(drafts: list[Draft]) -> Array | None:
    given = [each.pin for each in drafts if each.pin is not None]
    if not given:
        return None
    # A row of missing cells holds no column back.
    free = np.full_like(given[0], np.iinfo(given[0].dtype).max)
    return np.stack([free if each.pin is None else each.pin for each in drafts])


def _refine_once(drafts: list[Draft], prepared: Prepared, fewest_rows: int, settings: Round) -> list[Draft]:
    n_sampled = sample_size(settings.sampled_rows, prepared.shape[1])
    done = [each for each in drafts if each.settled]
    batches = _grade(
        [each for each in drafts if not each.settled], prepared, fewest_rows, settings.graded_cols, n_sampled
    )
    calls: list[tuple[object, ...]] = []
    for batch in batches:
        # In a crowd, refinement slides every start towards the few main axes. So a neighbourhood stays as it is.
        stays = np.array([each.local and each.crowded for each in batch.drafts])
        done += [replace(each, settled=True) for each in compress(batch.drafts, stays)]
        # The poorer rows may belong to an overlapping bicluster, and would pull the order towards it.
        cuts, heights = batch.members.better_cuts, batch.members.n_better
        if settings.strict:
            heights = heights * np.array([each.score > 0 for each in batch.drafts])
        calls += _picks(
            batch, cuts, np.where(stays | (heights < 3), 0, n_sampled / np.maximum(heights, 1)), prepared
        )
    samples = prepared.engine.hold(_sample_members, calls)
    return distinct(
        done + refit([each.drafts for each in batches], samples, settings.strict, prepared), prepared.shape[1]
    )


def _shorten(drafts: list[Draft], prepared: Prepared, fewest_rows: int) -> list[Draft]:
    """Try each short order without each of its columns.

    A chance column in a short order picks the rows that agree with it, and so never looks out of place.
    """
    doubtful = [each for each in drafts if SHORTEST < len(each.order) <= SHORT and each.score > 0][
        :MOST_SHORTENED
    ]
    families = [
        [each.order, *(np.delete(each.order, place) for place in range(len(each.order)))] for each in doubtful
    ]
    tried = [Draft(order) for family in families for order in family]
    graded = chain.from_iterable(each.drafts for each in _grade(tried, prepared, fewest_rows, LONGEST, 0))
    best = {
        draft: max(islice(graded, len(family)), key=lambda each: each.score)
        for draft, family in zip(doubtful, families, strict=True)
    }
    return [
        replace(each, order=best[each].order) if each in best and not each.crowded else each
        for each in drafts
    ]


def _collect(drafts: list[Draft], prepared: Prepared, fewest_rows: int) -> list[Candidate]:
    batches = _grade(drafts, prepared, fewest_rows, LONGEST, 0)
    groups = [list(_picks(each, each.members.cuts, np.ones(len(each.drafts)), prepared)) for each in batches]
    members = chain.from_iterable(prepared.engine.reduce(_list_members, groups, join_pieces))
    candidates = []
    for draft, (rows, signs) in zip(
        chain.from_iterable(each.drafts for each in batches), members, strict=True
    ):
        if len(rows) >= fewest_rows:
            turn = 1 if signs.sum(dtype=np.int64) >= 0 else -1
            candidates.append(
                Candidate(
                    rows,
                    signs * np.int8(turn),
                    draft.order[::turn].copy(),
                    score=draft.score,
                    crowded=draft.crowded,
                )
            )
    return candidates


def _grade(
    drafts: list[Draft], prepared: Prepared, fewest_rows: int, most_cols: int, n_sampled: int
) -> list[_Batch]:
    engine, parts = prepared.engine, prepared.ranks.held
    batches = [[drafts[index] for index in batch] for batch in batches_of(len(drafts), n_sampled, prepared)]
    orders = [Ragged.of([_spaced(each.order, most_cols) for each in batch]) for batch in batches]
    held = engine.hold(
        _grade_partition, [(part, each, len(prepared.usable)) for each in orders for part in parts]
    )
    grades = [held[first : first + len(parts)] for first in range(0, len(held), len(parts))]
    histograms = engine.reduce(_histograms_of, [[(part,) for part in each] for each in grades], add)
    memberships = engine.gather(
        choose_rows,
        [(counts, each.lengths, fewest_rows) for counts, each in zip(histograms, orders, strict=True)],
    )
    return [
        _Batch(list(_scored(batch, members, prepared, most_cols)), each, members)
        for batch, each, members in zip(batches, grades, memberships, strict=True)
    ]


def _scored(drafts: list[Draft], members: Membership, prepared: Prepared, most_cols: int) -> Iterator[Draft]:
    """By a rough significance, which only decides between drafts."""
    n_rows, n_cols = prepared.shape
    for draft, height, evidence, crowded in zip(
        drafts, *(field.tolist() for field in members[3:]), strict=True
    ):
        width = len(draft.order)
        cost = log_choose(n_rows, height) + width * math.log(n_cols)
        yield replace(draft, score=evidence * max(1, width / most_cols) - cost, crowded=crowded)


def _spaced(order: Array, most: int) -> Array:
    return order if len(order) <= most else order[np.arange(most) * (len(order) - 1) // (most - 1)]


def _picks(batch: _Batch, cuts: Array, shares: Array, prepared: Prepared) -> Iterator[tuple[object, ...]]:
    for part, grades in zip(prepared.ranks.held, batch.grades, strict=True):
        yield part, grades, cuts, shares


def _grade_partition(ranks: Ranks, orders: Ragged, n_modalities: int) -> _Graded:
    columns, places = np.unique(orders.values, return_inverse=True)
    histograms = np.zeros((orders.n_pieces, n_modalities, 2 * FALLING), np.int32)
    tables = tuple(grade_scale().tables)
    grades = grade_rows(
        ranks.codes, ranks.plain, ranks.modality, columns, orders.indptr, places, tables, histograms
    )
    return _Graded(grades, histograms)


def _histograms_of(graded: _Graded) -> Array:
    return graded.histograms


def _pick(ranks: Ranks, graded: _Graded, cuts: Array, shares: Array) -> tuple[Ragged, Array, Array]:
    """The members in this partition, the draft of each, and whether it falls."""
    picked = Ragged(*pick_rows(graded.grades, ranks.modality, cuts, ranks.first_row, shares))
    owners = np.repeat(np.arange(picked.n_pieces), picked.lengths)
    return picked, owners, graded.grades[owners, picked.values] >= FALLING


def _sample_members(ranks: Ranks, graded: _Graded, cuts: Array, shares: Array) -> Sample:
    picked, owners, falling = _pick(ranks, graded, cuts, shares)
    return Sample(ranks.codes[picked.values], falling, owners)


def _list_members(ranks: Ranks, graded: _Graded, cuts: Array, shares: Array) -> list[tuple[Array, Array]]:
    picked, _, falling = _pick(ranks, graded, cuts, shares)
    rows = Ragged(picked.indptr, picked.values.astype(np.int64) + ranks.first_row)
    return list(
        zip(rows.pieces(), Ragged(picked.indptr, 1 - 2 * falling.astype(np.int8)).pieces(), strict=True)
    )
