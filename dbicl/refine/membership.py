"""The row step over the partitions: distances stay on the workers, and only their histograms are summed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dbicl.engine.partitions import add
from dbicl.engine.runner import Call, Held
from dbicl.kernels.agreement import FALLING, pick_rows, row_distances
from dbicl.model.arrays import Array
from dbicl.model.ragged import Ragged, join_pieces, offsets
from dbicl.model.ranks import Ranks
from dbicl.prepare.pipeline import Prepared
from dbicl.refine.kendall import LONGEST, distance_scale
from dbicl.refine.outliers import FEWEST_EXACT, WIDTHS, despite_outliers
from dbicl.refine.patterns import Pattern
from dbicl.refine.rows import Membership, choose_rows
from dbicl.select.significance import log_choose

BORDERLESS_COLS = 24
"""Enough to show an exact group among the rows that correlate with an order."""
_DISTANCES_A_TASK = 2**25


class _Distances(NamedTuple):
    distances: Array
    histograms: Array


@dataclass(frozen=True)
class Comparison:
    patterns: list[Pattern]
    """With their scores brought up to date."""
    members: Membership
    prepared: Prepared
    parts: Sequence[Held[Ranks]]
    held: Sequence[Held[_Distances]]
    """By batch of patterns, and then by partition."""

    def calls(self, *args: Any) -> list[Call]:
        """For each partition: its ranks, these arguments, and its distances of each batch."""
        return [(part, *args, *self.held[at :: len(self.parts)]) for at, part in enumerate(self.parts)]


def compare(
    patterns: list[Pattern], prepared: Prepared, fewest_rows: int, most_cols: int = LONGEST
) -> Comparison:
    """Of at least one pattern. A longer order is compared on ``most_cols`` of its columns."""
    ranks, (n_rows, n_cols) = prepared.ranks, prepared.shape
    orders = Ragged.of(
        [
            _spaced(each.order, min(most_cols, BORDERLESS_COLS) if each.borderless else most_cols)
            for each in patterns
        ]
    )
    batches = map(orders.take, ranks.batches(len(patterns), _DISTANCES_A_TASK // int(ranks.borders[1]) + 1))
    calls = [(part, batch, len(prepared.usable)) for batch in batches for part in ranks.held]
    held = ranks.engine.hold(_compare_partition, calls)
    copies = ranks.engine.compact(held, len(patterns) * n_rows)
    groups = [[(each,) for each in copies[at : at + len(ranks)]] for at in range(0, len(held), len(ranks))]
    histograms = np.concatenate(ranks.engine.reduce(_histograms_of, groups, add))
    members, scored = choose_rows(histograms, orders.lengths, fewest_rows), []
    facts = orders.lengths, members.n_rows, members.evidence, members.borderless
    for pattern, n_compared, height, evidence, borderless in zip(
        patterns, *(x.tolist() for x in facts), strict=True
    ):
        cost = log_choose(n_rows, height) + len(pattern.order) * math.log(n_cols)
        scored.append(
            replace(pattern, score=evidence * len(pattern.order) / n_compared - cost, borderless=borderless)
        )
    # Picking rows is slight work, and needs both their ranks and their distances.
    if copies is not held and ranks.compact.held is not ranks.held:
        return Comparison(scored, members, prepared, ranks.compact.held, copies)
    return Comparison(scored, members, prepared, ranks.held, held)


def sample_members(compared: Comparison, some: Array, size: int) -> Held[tuple[Array, Ragged]]:
    """About ``size`` of the better members of ``some`` patterns, as the column step takes them.

    The poorer members may belong to an overlapping bicluster, and would pull the order towards it.
    """
    members, engine = compared.members, compared.prepared.engine
    calls = compared.calls(some, members.better_cuts[some], size / members.n_better[some])
    return engine.hold(_join_samples, [(len(some), *engine.hold(_sample, calls))])[0]


def list_members(compared: Comparison) -> list[tuple[Array, ...]]:
    """The rows and signs of each pattern."""
    members, prepared = compared.members, compared.prepared
    mostly_exact = (members.n_exact >= FEWEST_EXACT * members.n_rows) & (
        members.n_exact < 0.9 * members.n_rows
    )
    with_outliers = {
        index: (compared.patterns[index].order, int(members.n_rows[index]))
        for index in np.flatnonzero(mostly_exact & ~members.borderless).tolist()
        if len(compared.patterns[index].order) in WIDTHS
    }
    calls = compared.calls(members.cuts, with_outliers, int(prepared.usable.sum()))
    return prepared.engine.reduce(_list, [calls], join_pieces)[0]


def _spaced(order: Array, most: int) -> Array:
    return order if len(order) <= most else order[np.arange(most) * (len(order) - 1) // (most - 1)]


def _compare_partition(ranks: Ranks, orders: Ragged, n_modalities: int) -> _Distances:
    columns, places = np.unique(orders.values, return_inverse=True)
    histograms = np.zeros((orders.n_pieces, n_modalities, 2 * FALLING), np.int32)
    tables, signed = distance_scale().tables, ranks.codes.view(f"i{ranks.codes.itemsize}")
    distances = row_distances(
        signed, ranks.plain, ranks.modality, columns, orders.indptr, places, *tables, histograms
    )
    return _Distances(distances, histograms)


def _histograms_of(part: _Distances) -> Array:
    return part.histograms


def _sample(ranks: Ranks, some: Array, cuts: Array, shares: Array, *batches: _Distances) -> tuple[Array, ...]:
    """The codes of the picked rows, each once, and for each pick its place there, direction and pattern."""
    distances = np.concatenate([each.distances for each in batches])[some]
    indptr, rows = pick_rows(distances, ranks.modality, cuts, ranks.first_row, shares)
    owners = np.repeat(np.arange(len(some)), np.diff(indptr))
    distinct, places = np.unique(rows, return_inverse=True)
    return ranks.codes[distinct], places, distances[owners, rows] >= FALLING, owners


def _join_samples(n_patterns: int, *samples: tuple[Array, ...]) -> tuple[Array, Ragged]:
    codes, places, falling, owners = map(np.concatenate, zip(*samples, strict=True))
    places += np.repeat(offsets([len(each[0]) for each in samples[:-1]]), [len(each[1]) for each in samples])
    signed = np.where(falling, ~places, places)[np.argsort(owners, kind="stable")]
    return codes, Ragged(offsets(np.bincount(owners, minlength=n_patterns)), signed)


def _list(
    ranks: Ranks, cuts: Array, with_outliers: dict[int, tuple[Array, int]], n_rows: int, *batches: _Distances
) -> list[tuple[Array, ...]]:
    distances = np.concatenate([each.distances for each in batches])
    pieces = Ragged(*pick_rows(distances, ranks.modality, cuts, ranks.first_row, np.ones(len(cuts)))).pieces()
    for index, (order, height) in with_outliers.items():
        pieces[index] = despite_outliers(ranks, order, distances[index], pieces[index], n_rows, height)
    return [
        (rows.astype(np.int64) + ranks.first_row, 1 - 2 * (own[rows] >= FALLING).astype(np.int8))
        for rows, own in zip(pieces, distances, strict=True)
    ]
