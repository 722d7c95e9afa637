"""Row extension alone, for biclusters that are known from another matrix."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dbicl.methods.unibic.growth import Pattern, needed_for, with_rows
from dbicl.methods.unibic.index import Index
from dbicl.methods.unibic.options import UnibicOptions
from dbicl.model.candidate import Candidate
from dbicl.model.options import FEWEST_COLS
from dbicl.prepare.pipeline import Prepared
from dbicl.select.significance import assess


def expand(
    known: Sequence[Candidate], index: Index, prepared: Prepared, options: UnibicOptions
) -> list[Candidate]:
    """Each known bicluster, with every row that follows its order added, assessed."""
    known = [_over_conditions(each, prepared) for each in known]
    known = [each for each in known if len(each.cols) >= FEWEST_COLS]
    patterns = [
        Pattern(0, each.cols, each.levels, needed_for(index, len(each.rows)), len(each.rows), 0.0)
        for each in known
    ]
    expanded = []
    for before, found in zip(known, with_rows(index, patterns, options), strict=True):
        # Where a row is in both, the first place wins: its sign in this matrix.
        rows, places = np.unique(np.concatenate([found.rows, before.rows]), return_index=True)
        if len(rows):
            expanded.append(
                replace(found, rows=rows, signs=np.concatenate([found.signs, before.signs])[places])
            )
    return assess(expanded, prepared)


def _over_conditions(known: Candidate, prepared: Prepared) -> Candidate:
    """Where samples are grouped, each condition takes the place of its first sample."""
    groups = prepared.recipe.groups
    cols = known.cols if groups is None else groups[known.cols]
    first = np.sort(np.unique(cols, return_index=True)[1])
    levels = None if known.levels is None else np.unique(known.levels[first], return_inverse=True)[1]
    return replace(known, cols=cols[first], levels=levels)
