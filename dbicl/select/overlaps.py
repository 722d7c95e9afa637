"""Tells overlapping biclusters apart. Where two orders share columns, each half follows the other."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.options import SearchOptions
from dbicl.prepare.pipeline import Prepared
from dbicl.select.shortlist import evidence_in, select, shared_rows
from dbicl.select.significance import assess, search_cost

POORER = 0.7
"""A row fits one bicluster clearly worse than another if it has less than this share of the evidence."""
MOST_ROWS_SERVED = 0.8
_MOST_SPLITS = 16


def without_rows_of_others(candidates: list[Candidate], prepared: Prepared) -> list[Candidate]:
    """Drop rows that fit a bicluster clearly worse than most do, and than they fit an overlapping one."""
    kept, changed = [], []
    for candidate in candidates:
        evidence = _evidence(candidate)
        typical = np.sort(evidence)[2 * len(evidence) // 3]
        foreign = evidence < POORER * typical
        if foreign.any():
            elsewhere = _evidence_elsewhere(candidate, candidates, 1 / 3)
            foreign &= (elsewhere > POORER * typical) & (evidence < POORER * elsewhere)
        if foreign.any():
            changed.append(replace(candidate, rows=candidate.rows[~foreign], signs=candidate.signs[~foreign]))
        else:
            kept.append(candidate)
    return kept + assess(changed, prepared)


def select_apart(candidates: list[Candidate], prepared: Prepared, options: SearchOptions) -> list[Candidate]:
    """A blend has more rows than either of its parts, so it can outscore and hide both. Try without it."""
    chosen = select(candidates, prepared, options)
    for _ in range(_MOST_SPLITS):
        blends = {id(each.rows) for each in chosen if _is_blend(each, candidates)}
        for blend in (each for each in chosen if id(each.rows) in blends):
            others = [each for each in candidates if each.rows is not blend.rows]
            instead = select(others, prepared, options)
            if _worth(instead, prepared) > 0.99 * _worth(chosen, prepared):
                candidates, chosen = others, instead
                break
        else:
            break
    return chosen


def _worth(chosen: list[Candidate], prepared: Prepared) -> float:
    return sum(each.score * math.log(10) - search_cost(each, prepared) for each in chosen)


def _evidence(candidate: Candidate) -> Array:
    assert candidate.evidence is not None
    return candidate.evidence


def _is_blend(candidate: Candidate, candidates: list[Candidate]) -> bool:
    served = _evidence(candidate) < POORER * _evidence_elsewhere(candidate, candidates, 0)
    return bool(served.mean() > MOST_ROWS_SERVED)


def _evidence_elsewhere(candidate: Candidate, candidates: list[Candidate], own_share: float) -> Array:
    """The most that each row has in any overlapping bicluster with this share of columns to itself."""
    best = np.zeros(len(candidate.rows))
    for other in _overlapping(candidate, candidates, own_share):
        shared = shared_rows(candidate, other)
        best[shared] = np.maximum(best[shared], evidence_in(other, candidate.rows[shared]))
    return best


def _overlapping(candidate: Candidate, candidates: list[Candidate], own_share: float) -> Iterator[Candidate]:
    cols = set(candidate.cols.tolist())
    for other in candidates:
        if other.rows is not candidate.rows:
            n_shared = len(cols.intersection(other.cols.tolist()))
            if min(len(cols), len(other.cols)) / 4 <= n_shared <= (1 - own_share) * len(other.cols):
                yield other
