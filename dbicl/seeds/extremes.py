"""Seeds for narrow orders in a correlated background, where every triple of columns is lopsided.

Once the background is taken out, a member's most extreme cells lie in its order's columns. Those cells alone
draw other members, whose mean shows the columns more clearly, and so on.
"""

import numpy as np

from dbicl.kernels.neighbours import nearest_to_sparse
from dbicl.model.arrays import Array
from dbicl.prepare.background import MOST_COLS
from dbicl.prepare.profiles import Matches, Profiles, Space, weighted_sums
from dbicl.seeds.neighbours import Neighbours, nearest_of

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
    rows = np.random.default_rng([seed, 1]).choice(space.n_rows, (n_starts, 1), replace=False)
    cosines = np.ones(rows.shape, np.float32)
    for _ in range(ROUNDS):
        if len(rows):
            members = Matches(np.arange(len(rows)).repeat(rows.shape[1]), rows.ravel(), cosines.ravel())
            rows, cosines = _nearest(weighted_sums(space.profiles, members, len(rows)), space)
    return list(zip(rows, cosines < 0, strict=True))


def _nearest(sums: Array, space: Space) -> Neighbours:
    """The nearest rows to each one's extreme cells. Those that agree on the nearest two rows give one."""
    batches = [(sums[each],) for each in space.profiles.batches(len(sums))]
    rows, cosines = Neighbours.of(np.vstack(space.profiles.reduce_batches(_near, nearest_of, batches)))
    full = np.flatnonzero(cosines[:, -1])
    leaders = np.sort(rows[full, :2]) @ [space.n_rows, 1]
    kept = full[np.sort(np.unique(leaders, return_index=True)[1])]
    return Neighbours(rows[kept], cosines[kept])


def _near(profiles: Profiles, sums: Array) -> Array:
    sizes = np.abs(sums)
    extreme = Profiles.of(sums * (sizes > np.partition(sizes, -N_COLS - 1, axis=1)[:, [-N_COLS - 1]]))
    nearest = np.zeros((len(sums), N_ROWS), np.int64)
    nearest_to_sparse(profiles, extreme.cells, extreme.scales, N_COLS, nearest)
    return nearest
