"""The one null model, and a p-value that holds however a bicluster was found.

Under the null, rows are independent, and a row's values are equally likely to lie in any arrangement over the
cells that it has, but for effects that hit whole columns. docs/significance.md derives the bound.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from dbicl.kernels.evidence import column_bias, tie_surprise, weigh_rows
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.ragged import Ragged, flatten
from dbicl.model.ranks import Ranks
from dbicl.prepare.pipeline import Prepared
from dbicl.prepare.ranks import as_tested, rows_of

LOG_PENALTIES = np.array([7.0, 2.5, 1.2, 0.6, 0.3, 0.15, 0.07, 0.03, 0.01, 0.003, 0.001, 0.0002])
"""The alternatives tried. In each, every discordant pair makes a row less likely by this, in logs."""
_CANDIDATES_AT_ONCE = 256
_NO_ROWS = np.empty((0, len(LOG_PENALTIES))), np.empty(0), np.empty(0, np.uint64)


def assess(candidates: Sequence[Candidate], prepared: Prepared) -> list[Candidate]:
    """Fill in ``evidence``, ``log10_p`` and ``tolerance`` from all the rows of the prepared matrix."""
    step = _CANDIDATES_AT_ONCE * max(1, 64 // len(prepared.ranks))
    weighed = chain.from_iterable(
        weigh(candidates[at : at + step], prepared) for at in range(0, len(candidates), step)
    )
    assessed = []
    for candidate, (ratios, disorder) in zip(candidates, weighed, strict=True):
        evidence = ratios[:, ratios.sum(axis=0).argmax()].copy()
        surprise = evidence.sum() - search_cost(candidate, prepared)
        assessed.append(
            replace(
                candidate,
                evidence=evidence,
                log10_p=min(0.0, -float(surprise) / math.log(10)),
                tolerance=float(disorder.max(initial=0.0)),
            )
        )
    return assessed


def assess_among(candidate: Candidate, n_loudest: int, prepared: Prepared) -> float:
    """log10 p of a candidate whose rows all lie among the ``n_loudest`` that vary most.

    No arrangement of a row's values changes its variance. So the search pays for choosing among those rows
    only, and for naming their number.
    """
    n_rows, n_usable = len(candidate.rows), max(int(prepared.usable.sum()), n_loudest)
    saved = log_choose(n_usable, n_rows) - log_choose(n_loudest, n_rows) - math.log(n_usable)
    surprise = weigh([candidate], prepared)[0][0].sum(axis=0).max() - search_cost(candidate, prepared) + saved
    return min(0.0, -float(surprise) / math.log(10))


def weigh(candidates: Sequence[Candidate], prepared: Prepared) -> list[tuple[Array, Array]]:
    """For each candidate, its rows' log likelihood ratios (rows × alternatives) and shares of disorder."""
    ranks, members = prepared.ranks, Ragged.of([each.rows for each in candidates])
    owners = np.repeat(np.arange(len(candidates)), members.lengths)
    signs = flatten([each.signs for each in candidates], np.int8)
    patterns = [
        (each.cols.astype(np.int32), None if each.levels is None else steps_of(each)) for each in candidates
    ]
    # Each task is sent only the members in its own partition.
    batches = [np.arange(*members.indptr[[each[0], each[-1] + 1]]) for each in ranks.batches(len(candidates))]
    shares = [[(part, batch[own]) for part, own in ranks.sharing(members.values[batch])] for batch in batches]
    groups = [
        [(part, owners[own], members.values[own], signs[own], patterns, prepared.bias) for part, own in batch]
        for batch in shares
        if batch
    ]
    found = _join([_NO_ROWS, *prepared.engine.reduce(_weigh_partition, groups, _join)])
    order = np.argsort(flatten([own for batch in shares for _, own in batch], np.int64), kind="stable")
    weighed = zip(*(Ragged(members.indptr, each[order]).pieces() for each in found), strict=True)
    n_rows, batches_removed = int(prepared.usable.sum()), prepared.recipe.batches
    freedom = 1.0 if batches_removed is None else batches_removed.freedom
    return [
        (ratios * freedom if prepared.is_toy else _once_each(ratios * freedom, digests, n_rows), disorder)
        for ratios, disorder, digests in weighed
    ]


def search_cost(candidate: Candidate, prepared: Prepared) -> float:
    """Log of the number of biclusters that might have been reported in this one's place."""
    n_cols = len(candidate.cols)
    rows = rows_cost(np.array([len(candidate.rows)]), np.array([(candidate.signs < 0).sum()]), prepared)
    steps = np.diff(steps_of(candidate))
    orders = (
        log_choose(prepared.shape[1], n_cols) + math.lgamma(n_cols + 1) + _log_share(n_cols - len(steps) + 1)
    )
    if len(steps) < n_cols:
        orders += log_choose(n_cols - 1, len(steps) - 1) - sum(
            math.lgamma(size + 1) for size in steps.tolist()
        )
    return float(rows[0]) + orders + _log_share(n_cols)


def rows_cost(n_rows: Array, n_reversed: Array, prepared: Prepared) -> Array:
    """The part of the search cost that is for choosing so many rows, their signs and the alternative."""
    n_usable = max(int(prepared.usable.sum()), int(n_rows.max()))
    log_factorials = np.log(np.arange(n_rows.max() + 1).clip(1)).cumsum()
    picks = np.append(0, np.log(n_usable - np.arange(n_rows.max())).cumsum())
    ways = picks[n_rows] - log_factorials[n_reversed] - log_factorials[n_rows - n_reversed]
    shares = n_rows.clip(1) * (n_rows + 1.0) * (n_reversed + 1) * (n_reversed + 2)
    return np.asarray(ways + np.log(shares * len(LOG_PENALTIES)))


def log_choose(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)


def steps_of(candidate: Candidate) -> Array:
    """``cols[steps[i]:steps[i + 1]]`` share a level."""
    n_cols = len(candidate.cols)
    if candidate.levels is None:
        return np.arange(n_cols + 1)
    return np.append(np.flatnonzero(np.diff(candidate.levels, prepend=-1)), n_cols)


@cache
def log_means(longest: int) -> Array:
    """Lengths × alternatives: log of the mean of exp(−penalty × inversions) over all orders."""
    lengths = np.arange(1, longest + 1)[:, None]
    factors = np.log(np.expm1(-LOG_PENALTIES * lengths) / np.expm1(-LOG_PENALTIES) / lengths)
    return np.vstack([np.zeros(len(LOG_PENALTIES)), factors.cumsum(axis=0)])


def _once_each(ratios: Array, digests: Array, n_rows: int) -> Array:
    """Copies of one row, as of a probe listed under several genes, are one observation.

    They share its evidence, and are given back what the search cost charges for listing them.
    """
    _, copy_of, copies = np.unique(digests, return_inverse=True, return_counts=True)
    n_listed, n_rows = len(digests), max(n_rows, len(digests))
    if len(copies) == n_listed:
        return ratios
    own = 1 / copies[copy_of, None]
    charge = (log_choose(n_rows, n_listed) - log_choose(n_rows, len(copies))) / (n_listed - len(copies))
    return np.asarray(own * ratios + (1 - own) * np.minimum(ratios, charge))


def _log_share(size: int) -> float:
    """Size ``s`` gets 1 / (s (s + 1)) of alpha, and these shares sum to one."""
    return math.log(max(size, 1) * (size + 1))


def _join(parts: list[tuple[Array, ...]]) -> tuple[Array, ...]:
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def _weigh_partition(
    ranks: Ranks, owners: Array, rows: Array, signs: Array, patterns: list[tuple[Array, Any]], bias: Array
) -> tuple[Array, ...]:
    """``owners`` rise, and number each row's pattern: its columns, and its steps unless each is one."""
    numbers, firsts = np.unique(owners, return_index=True)
    pieces = zip(
        numbers, *(np.split(each, firsts[1:]) for each in (rows - ranks.first_row, signs)), strict=True
    )
    return _join([_weigh_one(ranks, own, turns, bias, *patterns[at]) for at, own, turns in pieces])


def _weigh_one(
    ranks: Ranks, rows: Array, signs: Array, bias: Array, cols: Array, steps: Array | None
) -> tuple[Array, ...]:
    steps = np.arange(len(cols) + 1) if steps is None else steps
    if ranks.unreliable[rows].any():
        ranks, rows = as_tested(rows_of(ranks, rows)), np.arange(len(rows))
    if len(steps) == 2:
        ratios = np.repeat(
            tie_surprise(ranks.codes, ranks.plateau, rows, cols)[:, None], len(LOG_PENALTIES), axis=1
        )
        disorder = np.zeros(len(rows))
    else:
        counted = weigh_rows(ranks.codes, rows, signs, cols, steps, log_means(1 << len(cols).bit_length()))
        ratios = -counted[:, 1:2] * LOG_PENALTIES - counted[:, 2:]
        disorder = counted[:, 1] / np.maximum(counted[:, 0] + counted[:, 1], 1)
    explained = np.maximum(column_bias(ranks.codes, ranks.present, ranks.modality, rows, cols, bias), 0)
    return ratios - explained[:, None], disorder, ranks.digest[rows]
