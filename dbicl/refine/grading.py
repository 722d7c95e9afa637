"""Runs the row step over the partitions: grades stay on the workers, and only their histograms are summed."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dbicl.engine.partitions import add
from dbicl.engine.runner import Call, Held
from dbicl.kernels.agreement import FALLING, grade_rows, pick_rows
from dbicl.model.arrays import Array
from dbicl.model.ragged import Ragged, join_pieces
from dbicl.model.ranks import Ranks
from dbicl.prepare.pipeline import Prepared
from dbicl.refine.columns import Members
from dbicl.refine.drafts import Draft
from dbicl.refine.grades import LONGEST, grade_scale
from dbicl.refine.rows import Membership, choose_rows
from dbicl.refine.strays import FEWEST_EXACT, WIDTHS, despite_strays
from dbicl.select.significance import log_choose

T = TypeVar("T")

BORDERLESS_COLS = 24
"""Enough to show an exact group among the rows that lean towards an order."""
_TASK_CELLS = 2**25
_MOST_BATCHES = 4


class _Grades(NamedTuple):
    grades: Array
    histograms: Array


@dataclass(frozen=True)
class Graded:
    """A batch of drafts, with their scores brought up to date."""

    drafts: list[Draft]
    members: Membership
    held: Sequence[Held[_Grades]]
    """One for each partition."""


def sample_size(wanted: int, prepared: Prepared) -> int:
    """Fewer rows of a very wide matrix, so that one draft's sample fits one task."""
    return min(wanted, max(24, _TASK_CELLS // 2 // prepared.shape[1]))


def hold_by_batch(
    function: Callable[..., T], batches: Sequence[Sequence[Call]], prepared: Prepared
) -> list[list[Held[T]]]:
    """Each batch has one call for each partition. All run at once."""
    held, n_parts = prepared.engine.hold(function, list(chain.from_iterable(batches))), len(prepared.ranks)
    return [held[first : first + n_parts] for first in range(0, len(held), n_parts)]


def batches_of(n_drafts: int, sampled_rows: int, prepared: Prepared) -> list[Array]:
    """Small enough for one task each, and enough of them to keep a few threads busy."""
    tallest = int(np.diff(prepared.ranks.borders).max())
    most = max(1, _TASK_CELLS // max((sampled_rows + 32) * prepared.shape[1], 4 * tallest))
    n_batches = max(-(-n_drafts // most), min(prepared.engine.n_threads, _MOST_BATCHES, n_drafts // 8), 1)
    return np.array_split(np.arange(n_drafts), n_batches) if n_drafts else []


def grade(
    drafts: list[Draft], prepared: Prepared, fewest_rows: int, most_cols: int = LONGEST, n_sampled: int = 0
) -> list[Graded]:
    """A longer order is graded on ``most_cols`` of its columns. ``n_sampled`` of its rows will be drawn."""
    engine, parts, n_modalities = prepared.engine, prepared.ranks.held, len(prepared.usable)
    batches = [[drafts[index] for index in batch] for batch in batches_of(len(drafts), n_sampled, prepared)]
    orders = [
        Ragged.of([_spaced(each.order, _graded_cols(each, most_cols)) for each in batch]) for batch in batches
    ]
    held = hold_by_batch(
        _grade_partition, [[(part, each, n_modalities) for part in parts] for each in orders], prepared
    )
    histograms = engine.reduce(_histograms_of, [[(part,) for part in each] for each in held], add)
    calls = [(counts, each.lengths, fewest_rows) for counts, each in zip(histograms, orders, strict=True)]
    return [
        Graded(_scored(batch, members, prepared.shape, most_cols), members, grades)
        for batch, members, grades in zip(batches, engine.gather(choose_rows, calls), held, strict=True)
    ]


def sample_members(
    batches: list[Graded], sizes: list[Array], prepared: Prepared
) -> list[list[Held[Members]]]:
    """About ``sizes`` of each draft's better members, for each batch and partition.

    The poorer members may belong to an overlapping bicluster, and would pull the order towards it.
    """
    calls = [
        _picks(batch, batch.members.better_cuts, size / np.maximum(batch.members.n_better, 1), prepared)
        for batch, size in zip(batches, sizes, strict=True)
    ]
    return hold_by_batch(_sample, calls, prepared)


def list_members(batches: list[Graded], prepared: Prepared) -> list[tuple[Array, ...]]:
    """The rows and signs of each draft."""
    groups = []
    for batch in batches:
        members = batch.members
        mostly_exact = (members.n_exact >= FEWEST_EXACT * members.n_rows) & (
            members.n_exact < 0.9 * members.n_rows
        )
        spiked = {
            index: (batch.drafts[index].order, int(members.n_rows[index]))
            for index in np.flatnonzero(mostly_exact & ~members.borderless).tolist()
            if len(batch.drafts[index].order) in WIDTHS
        }
        picks = _picks(batch, members.cuts, np.ones(len(batch.drafts)), prepared)
        groups.append([(*each, spiked, int(prepared.usable.sum())) for each in picks])
    return list(chain.from_iterable(prepared.engine.reduce(_list, groups, join_pieces)))


def _graded_cols(draft: Draft, most: int) -> int:
    return min(most, BORDERLESS_COLS) if draft.borderless else most


def _spaced(order: Array, most: int) -> Array:
    return order if len(order) <= most else order[np.arange(most) * (len(order) - 1) // (most - 1)]


def _scored(drafts: list[Draft], members: Membership, shape: tuple[int, int], most_cols: int) -> list[Draft]:
    scored = []
    facts = members.n_rows.tolist(), members.evidence.tolist(), members.borderless.tolist()
    for draft, height, evidence, borderless in zip(drafts, *facts, strict=True):
        width = len(draft.order)
        cost = log_choose(shape[0], height) + width * math.log(shape[1])
        scored.append(
            replace(
                draft,
                score=evidence * max(1, width / _graded_cols(draft, most_cols)) - cost,
                borderless=borderless,
            )
        )
    return scored


def _picks(batch: Graded, cuts: Array, shares: Array, prepared: Prepared) -> list[tuple[Any, ...]]:
    return [
        (part, grades, cuts, shares) for part, grades in zip(prepared.ranks.held, batch.held, strict=True)
    ]


def _grade_partition(ranks: Ranks, orders: Ragged, n_modalities: int) -> _Grades:
    columns, places = np.unique(orders.values, return_inverse=True)
    histograms = np.zeros((orders.n_pieces, n_modalities, 2 * FALLING), np.int32)
    tables = grade_scale().tables
    grades = grade_rows(
        ranks.codes, ranks.plain, ranks.modality, columns, orders.indptr, places, *tables, histograms
    )
    return _Grades(grades, histograms)


def _histograms_of(graded: _Grades) -> Array:
    return graded.histograms


def _pick(ranks: Ranks, graded: _Grades, cuts: Array, shares: Array) -> tuple[Ragged, Array, Array]:
    """The members in this partition, the draft of each, and whether it falls."""
    picked = Ragged(*pick_rows(graded.grades, ranks.modality, cuts, ranks.first_row, shares))
    owners = np.repeat(np.arange(picked.n_pieces), picked.lengths)
    return picked, owners, graded.grades[owners, picked.values] >= FALLING


def _sample(ranks: Ranks, graded: _Grades, cuts: Array, shares: Array) -> Members:
    picked, owners, falling = _pick(ranks, graded, cuts, shares)
    return Members(ranks.codes[picked.values], falling, owners)


def _list(
    ranks: Ranks,
    graded: _Grades,
    cuts: Array,
    shares: Array,
    spiked: dict[int, tuple[Array, int]],
    n_rows: int,
) -> list[tuple[Array, ...]]:
    pieces = _pick(ranks, graded, cuts, shares)[0].pieces()
    for index, (order, height) in spiked.items():
        pieces[index] = despite_strays(ranks, order, graded.grades[index], pieces[index], n_rows, height)
    return [
        (rows.astype(np.int64) + ranks.first_row, 1 - 2 * (grades[rows] >= FALLING).astype(np.int8))
        for rows, grades in zip(pieces, graded.grades, strict=True)
    ]
