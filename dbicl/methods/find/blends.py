"""Drops orders that are a compromise between biclusters which were also found on their own."""

import numpy as np

from dbicl.model.candidate import Candidate

BETTER = 1.4
MOST_ROWS_SERVED = 0.8


def without_blends(candidates: list[Candidate]) -> list[Candidate]:
    """A blend has more rows than either of its parts, so it can outscore both and would then hide them.

    It shows itself in that nearly all its rows have far more evidence in another bicluster on like columns.
    """
    sharp = [(each, set(each.cols.tolist())) for each in candidates if not each.crowded]
    return [each for each in candidates if not _is_blend(each, sharp)]


def _is_blend(candidate: Candidate, others: list[tuple[Candidate, set[int]]]) -> bool:
    assert candidate.evidence is not None
    own_cols, bar = candidate.cols.tolist(), BETTER * candidate.evidence.mean()
    served = np.zeros(len(candidate.rows), bool)
    for other, cols in others:
        assert other.evidence is not None
        if other.evidence.mean() > bar and 3 * len(cols.intersection(own_cols)) >= min(
            len(cols), len(own_cols)
        ):
            served |= other.rows.take(other.rows.searchsorted(candidate.rows), mode="clip") == candidate.rows
    return bool(served.mean() > MOST_ROWS_SERVED)
