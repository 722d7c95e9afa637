"""Seeds for narrow orders in a correlated background, where every triple of columns is lopsided.

Once the background is taken out, a member's most extreme cells lie in its order's columns. Those cells alone
draw other members, whose mean shows the columns more clearly, and so on.
"""

import numpy as np

from dbicl.model.arrays import Array
from dbicl.model.ragged import Ragged, offsets
from dbicl.prepare.background import MOST_COLS
from dbicl.prepare.profiles import Matches, Space, chance_cosine, weighted_sums
from dbicl.prepare.scales import unit_rows

N_COLS = 12
N_ROWS = 16
ROUNDS = 4
FEWEST_COLS = 25
"""Among fewer columns a dozen are not extreme. Nor are they once columns have been folded."""
ROWS_A_START, MOST_STARTS = 2, 3072
_MOST_PRODUCTS = 2**33


def extreme_groups(space: Space, seed: int) -> list[tuple[Array, Array]]:
    """Groups of rows, and whether each falls."""
    if not FEWEST_COLS <= space.width < MOST_COLS or space.n_rows < 4 * N_ROWS:
        return []
    n_starts = min(
        space.n_rows // ROWS_A_START, MOST_STARTS, 1 + _MOST_PRODUCTS // space.n_rows // space.width
    )
    starts = np.random.default_rng([seed, 1]).choice(space.n_rows, n_starts, replace=False)
    members = Matches(np.arange(len(starts)), starts, np.ones(len(starts), np.float32))
    for _ in range(ROUNDS):
        if len(members.rows):
            members = _nearest(
                _extremes(weighted_sums(space.profiles, members, members.owners[-1] + 1)), space
            )
    indptr = offsets(np.bincount(members.owners))
    return list(
        zip(Ragged(indptr, members.rows).pieces(), Ragged(indptr, members.cosines < 0).pieces(), strict=True)
    )


def _extremes(sums: Array) -> Array:
    sizes = np.abs(sums)
    return unit_rows(sums * (sizes > np.partition(sizes, -N_COLS - 1, axis=1)[:, [-N_COLS - 1]]))


def _nearest(directions: Array, space: Space) -> Matches:
    """Each direction's nearest rows, the nearest first. Directions that agree on the nearest two give one."""
    noise = space._replace(drawn=space.drawn.take(np.s_[:: 1 + len(space.drawn.cells) // 256])).noise(
        directions
    )
    near = space.along(directions, chance_cosine(1.5 * N_ROWS, space.n_rows, noise))
    near = near.take(np.argsort(2.0 * near.owners - np.abs(near.cosines)))
    indptr = offsets(np.bincount(near.owners, minlength=len(directions)))
    firsts = indptr[:-1][np.diff(indptr) >= N_ROWS // 2]
    leaders = np.sort([near.rows[firsts], near.rows[firsts + 1]], axis=0)
    firsts = np.sort(firsts[np.unique(leaders[0] * space.n_rows + leaders[1], return_index=True)[1]])
    kept = np.isin(near.owners, near.owners[firsts]) & (
        np.arange(len(near.rows)) < indptr[near.owners] + N_ROWS
    )
    near = near.take(np.flatnonzero(kept))
    return near._replace(owners=np.unique(near.owners, return_inverse=True)[1])
