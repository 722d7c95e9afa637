"""Seeds from the longest common subsequences of row pairs, searched within groups of rows.

The rows are dealt into k groups and all pairs within a group are compared, so any k + 1 rows hold a
compared pair. Each row keeps only its best partner, and each task returns only its best rows.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from dbicl.engine.partitions import Partitions
from dbicl.kernels.chains import trace_chain
from dbicl.kernels.lanes import LANES
from dbicl.kernels.lcs import LENGTH_SHIFT, Side, best_matches
from dbicl.model.arrays import Array
from dbicl.model.ranks import Ranks
from dbicl.seeds.coverage import RISK

TASK_PAIRS = 2**23
"""Keeps tasks short, so that a run can be interrupted and work can spread."""
_FEWEST_IN_GROUP = 8
NO_ROWS = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Seed:
    """The first row rises strictly along ``cols``. So does the second, or it falls if ``sign`` is -1."""

    rows: tuple[int, int]
    sign: int
    cols: Array


@dataclass(frozen=True, eq=False)
class Pairs:
    """Pairs of rows, the longest common subsequence first."""

    rows: Array
    """Pairs × 2."""
    lengths: Array


def count_groups(n_rows: int, *, pair_budget: int | None = None, min_rows: int | None = None) -> int:
    """k. Every bicluster of k + 1 rows or more is covered. ``min_rows`` wins over the budget."""
    if min_rows is not None:
        return max(1, min(min_rows, n_rows) - 1)
    # Groups of g rows make n (g - 1) / 2 pairs.
    group_rows = n_rows if pair_budget is None else max(2, 1 + 2 * pair_budget // n_rows)
    return max(1, n_rows // group_rows)


def groups_to_cover(covered_rows: int, sizes: Array) -> int:
    """The most groups at which so many rows hold a compared pair, for certain or but for ``RISK``.

    ``sizes`` counts each partition's rows. However they are shared out, the rows make a number of pairs
    within partitions, and each pair is dealt into one group with the same chance.
    """
    n_parts = np.count_nonzero(sizes)
    n_pairs = covered_rows * (covered_rows / n_parts - 1) / 2
    inner = n_pairs * (1 - 1 / _FEWEST_IN_GROUP) / -math.log(RISK)
    by_chance = min(
        n_parts + (inner - 2) * sizes.sum() / sizes.max(), sizes.sum() / _FEWEST_IN_GROUP - n_parts
    )
    return max(count_groups(int(sizes.sum()), min_rows=covered_rows), int(by_chance) if inner > 2 else 1)


def best_pairs(
    ranks: Partitions[Ranks],
    n_pairs: int,
    n_groups: int,
    seed: int,
    skip: Array = NO_ROWS,
    sizes: Array | None = None,
) -> Pairs:
    """The best pairs that join a row to its best partner. Rows in ``skip`` (rising) take no part.

    ``sizes`` counts each partition's rows that have any cells, for a better plan where many have none.
    """
    sizes = np.diff(ranks.borders) if sizes is None else sizes
    calls = [(*call, seed, 2 * n_pairs) for call in _plan(ranks, n_groups, skip, sizes)]
    (matches,) = ranks.engine.reduce(_compare, [calls], partial(_keep_best, seed=seed, most=2 * n_pairs))
    return _as_pairs(matches, n_pairs)


def pairs_with(ranks: Partitions[Ranks], row: int, n_pairs: int, seed: int) -> Pairs:
    """The best pairs that hold a given row, out of all of them."""
    combine = partial(_keep_best, seed=seed, most=n_pairs)
    matches = ranks.reduce(
        _compare_one, combine, row, ranks.fetch(Ranks.codes_of, np.array([row])), seed, n_pairs
    )
    pairs = _as_pairs(matches, n_pairs)
    return Pairs(pairs.rows[:, ::-1], pairs.lengths)


def seeds_of_pairs(ranks: Partitions[Ranks], pairs: Array) -> list[Seed]:
    """One seed for each of the given pairs of rows (pairs × 2), in the direction that is longer."""
    if not len(pairs):
        return []
    rows, places = np.unique(pairs, return_inverse=True)
    codes = ranks.fetch(Ranks.codes_of, rows)
    return [
        Seed((first, second), *common_order(codes[one], codes[other]))
        for (first, second), (one, other) in zip(pairs.tolist(), places.reshape(-1, 2).tolist(), strict=True)
    ]


def common_order(row: Array, partner: Array) -> tuple[int, Array]:
    """A longest common subsequence: 1 if the partner rises along it and -1 if it falls, and its columns."""
    cols = np.flatnonzero(np.maximum(row, partner) < len(row))
    own, codes, scratch = (
        row[cols] * np.int64(len(row)),
        partner[cols].astype(np.int64),
        np.empty((3, len(cols)), np.int64),
    )
    found = []
    for sign, rising in (1, codes), (-1, len(row) - 1 - codes):
        # Where the row ties the partner falls, so that no rise holds two tied columns.
        order = (own - rising).argsort()
        found.append((sign, cols[order[scratch[0, : trace_chain(rising[order], 0, scratch)]]]))
    return max(found, key=lambda each: len(each[1]))


def _plan(ranks: Partitions[Ranks], n_groups: int, skip: Array, sizes: Array) -> Iterator[tuple[Any, ...]]:
    """Tasks that make up at most ``n_groups`` groups: within partitions, or of whole partitions."""
    parts, skipped = np.flatnonzero(sizes), ranks.places(skip)
    if n_groups >= len(parts):
        inner_groups = 1 + np.diff((n_groups - len(parts)) * sizes.cumsum() // sizes.sum(), prepend=0)
        meetings = [(part, part) for part in parts.tolist()]
    else:
        inner_groups = np.ones(len(ranks), np.int64)
        teams = np.array_split(parts, n_groups)
        meetings = [pair for team in teams for pair in combinations_with_replacement(team.tolist(), 2)]
    to_fill_threads = ranks.engine.shares(len(meetings))
    for first, second in meetings:
        n_inner = int(inner_groups[first])
        n_pairs = int(sizes[first] * sizes[second]) // n_inner
        n_shares = min(max(to_fill_threads, n_pairs // TASK_PAIRS), -(-int(sizes[second]) // LANES))
        for share in range(n_shares):
            held = ranks.held[first], ranks.held[second]
            yield *held, skipped[first], skipped[second], n_inner, share, n_shares


def _deal(part: Ranks, skip: Array, n_groups: int, seed: int) -> tuple[Side, Array]:
    """The partition's rows in a random order, and the borders of its groups in that list."""
    rows = np.random.default_rng([seed, part.first_row]).permutation(len(part.codes))
    takes_part = part.present >= 2
    takes_part[skip] = False
    rows = rows[takes_part[rows]]
    return (part.codes, rows, int(part.first_row)), np.arange(n_groups + 1) * len(rows) // n_groups


def _compare(
    part: Ranks,
    other: Ranks,
    skip: Array,
    other_skip: Array,
    n_groups: int,
    share: int,
    n_shares: int,
    seed: int,
    most: int,
) -> Array:
    side, edges = _deal(part, skip, n_groups, seed)
    same = other.first_row == part.first_row
    other_side, other_edges = (side, edges) if same else _deal(other, other_skip, n_groups, seed)
    spans = np.column_stack([edges[:-1], edges[1:], other_edges[:-1], other_edges[1:]])
    if n_groups >= 4 * n_shares:
        spans, share, n_shares = spans[share::n_shares].copy(), 0, 1
    best, other_best = best_matches(side, other_side, spans, same, share, n_shares)
    found = [np.stack([side[1] + side[2], best]), np.stack([other_side[1] + other_side[2], other_best])]
    return _keep_best([np.maximum(*found)] if same else found, seed, most)


def _compare_one(part: Ranks, row: int, codes: Array, seed: int, most: int) -> Array:
    rows = np.setdiff1d(np.arange(len(part.codes)), [row - part.first_row])
    anchor, side = (codes, np.zeros(1, np.int64), row), (part.codes, rows, int(part.first_row))
    _, best = best_matches(anchor, side, np.array([[0, 1, 0, len(rows)]]), False, 0, 1)
    return _keep_best([np.stack([rows + part.first_row, best])], seed, most)


def _keep_best(parts: list[Array], seed: int, most: int) -> Array:
    """Merge lists of rows and their matches (2 × rows). The order is total, so any tree gives the same."""
    rows, matches = np.concatenate(parts, axis=1)
    lengths = matches >> LENGTH_SHIFT
    if len(parts) > 1:
        order = np.lexsort((-matches, rows))
        lengths[order[1:][np.diff(rows[order]) == 0]] = 0
    # Equal lengths go by a hash of the row: files are often sorted, and the first rows are no fair sample.
    hashes = (rows.astype(np.uint64) + np.uint64(seed % 2**32)) * np.uint64(0x9E3779B97F) % np.uint64(2**40)
    best = np.argsort(-(lengths << LENGTH_SHIFT | hashes.astype(np.int64)))[:most]
    best = best[lengths[best] >= 2]
    return np.stack([rows[best], matches[best]])


def _as_pairs(found: Array, most: int) -> Pairs:
    rows, matches = found
    partners = matches % (1 << LENGTH_SHIFT) >> 1
    # Two rows that are each other's best partner make one pair.
    order = np.lexsort((np.maximum(rows, partners), np.minimum(rows, partners)))
    repeats = order[1:][(rows[order[1:]] == partners[order[:-1]]) & (partners[order[1:]] == rows[order[:-1]])]
    kept = np.delete(np.arange(len(rows)), repeats)[:most]
    return Pairs(np.column_stack([rows, partners])[kept], matches[kept] >> LENGTH_SHIFT)
