"""The one null model, and a p-value that holds however a bicluster was found.

Under the null, rows are independent, and a row's values are equally likely to lie in any arrangement over the
cells that it has, but for effects that hit whole columns. docs/significance.md derives the bound.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, pairwise
from typing import NamedTuple, Self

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
_NEARLY_ALL = 0.8
_CANDIDATES_AT_ONCE = 256
_SECONDS_A_CELL = 1e-7
_NO_ROWS = np.empty((0, len(LOG_PENALTIES))), np.empty(0), np.empty(0, np.uint64)


class Weighed(NamedTuple):
    """The rows of some candidates, one candidate after another."""

    rows: Ragged
    signs: Array
    ratios: Array
    """Rows × alternatives: log likelihood ratios."""
    disorder: Array
    """Each row's share of column pairs that are out of order."""

    def pieces(self) -> list[tuple[Array, Array]]:
        """Each candidate's ratios and disorder."""
        return [(self.ratios[a:b], self.disorder[a:b]) for a, b in pairwise(self.rows.indptr.tolist())]


class _Patterns(NamedTuple):
    cols: Ragged
    ends_step: Array
    """For each of those columns."""
    telling: Array
    """For each, whether its column effects can explain the pattern. Those of a step that holds nearly all
    the columns cannot: it stands only for the rest of the row, as the columns outside an order do."""
    is_constant: Array

    @classmethod
    def of(cls, candidates: Sequence[Candidate], n_cols: int) -> Self:
        cols, steps = (
            Ragged.of([each.cols for each in candidates], np.uint32),
            Ragged.of(list(map(step_sizes, candidates))),
        )
        ends_step, is_constant = np.zeros(len(cols.values), bool), steps.lengths == 1
        ends_step[steps.values.cumsum() - 1] = True
        telling = (steps.values <= _NEARLY_ALL * n_cols) | is_constant[steps.owners]
        return cls(cols, ends_step, telling.repeat(steps.values), is_constant)


def assess(candidates: Sequence[Candidate], prepared: Prepared) -> list[Candidate]:
    """Fill in ``evidence``, ``log10_p`` and ``tolerance`` from all the rows of the prepared matrix."""
    step = _CANDIDATES_AT_ONCE * max(1, 64 // len(prepared.ranks))
    weighed = chain.from_iterable(
        weigh(candidates[at : at + step], prepared).pieces() for at in range(0, len(candidates), step)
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


def assess_among(candidate: Candidate, n_variable: int, prepared: Prepared) -> float:
    """log10 p of a candidate whose rows all lie among the ``n_variable`` that vary most.

    No arrangement of a row's values changes its variance. So the search pays for choosing among those rows
    only, and for naming their number.
    """
    n_rows, n_usable = len(candidate.rows), max(int(prepared.usable.sum()), n_variable)
    saved = log_choose(n_usable, n_rows) - log_choose(n_variable, n_rows) - math.log(n_usable)
    surprise = (
        weigh([candidate], prepared).ratios.sum(axis=0).max() - search_cost(candidate, prepared) + saved
    )
    return min(0.0, -float(surprise) / math.log(10))


def weigh(candidates: Sequence[Candidate], prepared: Prepared) -> Weighed:
    members = Ragged.of([each.rows for each in candidates])
    owners, signs = members.owners, flatten([each.signs for each in candidates], np.int8)
    patterns = _Patterns.of(candidates, prepared.shape[1])
    ranks = prepared.ranks.for_work(_SECONDS_A_CELL * float(members.lengths @ patterns.cols.lengths))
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
    ratios, disorder, digests = (each[order] for each in found)
    if prepared.recipe.batches is not None:
        ratios *= prepared.recipe.batches.freedom
    _, copy_of, copies = np.unique(
        digests + owners.astype(np.uint64), return_inverse=True, return_counts=True
    )
    for owner in [] if prepared.is_toy else np.unique(owners[copies[copy_of] > 1]):
        own = slice(*members.indptr[owner : owner + 2])
        ratios[own] = _once_each(ratios[own], copies[copy_of[own]], int(prepared.usable.sum()))
    return Weighed(members, signs, ratios, disorder)


def search_cost(candidate: Candidate, prepared: Prepared) -> float:
    """Log of the number of biclusters that might have been reported in this one's place."""
    n_cols = len(candidate.cols)
    rows = rows_cost(np.array([len(candidate.rows)]), np.array([(candidate.signs < 0).sum()]), prepared)
    steps = step_sizes(candidate)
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
    most = int(n_rows.max(initial=0))
    log_factorials = np.log(np.arange(most + 1).clip(1)).cumsum()
    picks = np.append(0, np.log(max(int(prepared.usable.sum()), most) - np.arange(most)).cumsum())
    ways = picks[n_rows] - log_factorials[n_reversed] - log_factorials[n_rows - n_reversed]
    shares = n_rows.clip(1) * (n_rows + 1.0) * (n_reversed + 1) * (n_reversed + 2)
    return np.asarray(ways + np.log(shares * len(LOG_PENALTIES)))


def log_choose(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)


def step_sizes(candidate: Candidate) -> Array:
    """How many columns share each level of its pattern."""
    sizes = np.ones_like(candidate.cols) if candidate.levels is None else np.bincount(candidate.levels)
    return sizes[sizes > 0]


@cache
def log_means(longest: int) -> Array:
    """Lengths × alternatives: log of the mean of exp(−penalty × inversions) over all orders."""
    lengths = np.arange(1, longest + 1)[:, None]
    factors = np.log(np.expm1(-LOG_PENALTIES * lengths) / np.expm1(-LOG_PENALTIES) / lengths)
    return np.vstack([np.zeros(len(LOG_PENALTIES)), factors.cumsum(axis=0)])


def _once_each(ratios: Array, copies: Array, n_rows: int) -> Array:
    """Copies of one row, as of a probe listed under several genes, are one observation.

    They share its evidence, and are given back what the search cost charges for listing them.
    """
    own, n_listed, n_rows = 1 / copies[:, None], len(copies), max(n_rows, len(copies))
    n_distinct = round(own.sum())
    charge = (log_choose(n_rows, n_listed) - log_choose(n_rows, n_distinct)) / (n_listed - n_distinct)
    return np.asarray(own * ratios + (1 - own) * np.minimum(ratios, charge))


def _log_share(size: int) -> float:
    """Size ``s`` gets 1 / (s (s + 1)) of alpha, and these shares sum to one."""
    return math.log(max(size, 1) * (size + 1))


def _join(parts: list[tuple[Array, ...]]) -> tuple[Array, ...]:
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def _weigh_partition(
    ranks: Ranks, owners: Array, rows: Array, signs: Array, patterns: _Patterns, bias: Array
) -> tuple[Array, ...]:
    """``owners`` number each row's pattern."""
    rows = rows - ranks.first_row
    if ranks.unreliable[rows].any():
        distinct, rows = np.unique(rows, return_inverse=True)
        ranks = as_tested(rows_of(ranks, distinct))
    codes, cols = ranks.codes, patterns.cols
    null = log_means(1 << int(cols.lengths.max()).bit_length())
    counted = weigh_rows(codes, rows, signs, owners, cols, patterns.ends_step, null)
    ratios = -counted[:, 1:2] * LOG_PENALTIES - counted[:, 2:]
    if (constant := patterns.is_constant[owners]).any():
        ratios[constant] = tie_surprise(codes, ranks.largest_tie, rows[constant], owners[constant], cols)[
            :, None
        ]
    explained = column_bias(codes, ranks.present, ranks.modality, rows, owners, cols, patterns.telling, bias)
    disorder = counted[:, 1] / np.maximum(counted[:, 0] + counted[:, 1], 1)
    return ratios - explained.clip(0)[:, None], disorder, ranks.digest[rows]
