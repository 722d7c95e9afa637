"""What extension and filtering may do to a bicluster, whichever test they go by."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.options import FEWEST_COLS, FEWEST_ROWS


class Profile(NamedTuple):
    """Of a bicluster's rows, less each row's mean in it. The arrays cover all columns of the matrix."""

    means: Array
    residues: Array
    residue: float

    def in_order(self, cols: Array, mirror: int = 0) -> Array:
        """Of a column and its negated copy, only the one that fits better."""
        if mirror:
            cols = cols[np.argsort(self.residues[cols], kind="stable")]
            cols = cols[np.unique(cols % mirror, return_index=True)[1]]
        return np.asarray(cols[np.argsort(self.means[cols], kind="stable")])


class Changes(NamedTuple):
    add: bool
    drop: bool
    both_ways: bool = False
    mirror: int = 0

    def columns(self, current: Array, passing: Array, fit: Profile) -> Array:
        cols = np.union1d(current, passing) if self.add else current
        return fit.in_order(np.intersect1d(cols, passing) if self.drop else cols, self.mirror)

    def rows(self, candidate: Candidate, passing: Array, signs: Array) -> Candidate:
        taken = np.isin(passing, candidate.rows) | self.add
        kept = ~np.isin(candidate.rows, passing) & (not self.drop)
        rows = np.concatenate([passing[taken], candidate.rows[kept]])
        order = np.argsort(rows)
        return replace(
            candidate, rows=rows[order], signs=np.append(signs[taken], candidate.signs[kept])[order]
        )


def viable(candidates: Iterable[Candidate]) -> list[Candidate]:
    return [each for each in candidates if len(each.rows) >= FEWEST_ROWS and len(each.cols) >= FEWEST_COLS]
