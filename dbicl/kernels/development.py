"""UniBic's step 4: a seed becomes a strictly order-preserving bicluster."""

import math

import numpy as np

from dbicl.kernels.chains import ABSENT, log_factorials, trace_chain
from dbicl.kernels.jit import helper, kernel
from dbicl.kernels.lanes import LANES, aligned_lines, spread, store
from dbicl.kernels.lcs import NO_CODE, STEP_SHIFT, UNTIED, chain_lengths
from dbicl.model.arrays import Array

FEWEST_COLS = 3


@helper
def _log_ways(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(total - chosen + 1)


@kernel
def develop_seeds(
    table: Array, pools: Array, signs: Array, indptr: Array, cols: Array, n_rows: int
) -> tuple[Array, Array, Array]:
    """Add to each seed, one at a time, the row that leaves it most columns.

    Seed ``i`` has the order ``cols[indptr[i]:indptr[i + 1]]`` and may take the rows ``table[pools[i]]`` whose
    ``signs[i]`` are not 0. Growth ends before the rows outnumber the columns. An earlier stage is preferred
    if it is significant among ``n_rows`` rows and more so: the rows after it joined by chance.

    Returns the widths, the orders in the places of the seeds' own, and ``signs`` of the rows taken, else 0.
    """
    n_seeds, n_pool = pools.shape
    n_cols, n_tiles, longest = table.shape[1], -(-n_pool // LANES), 0
    for seed in range(n_seeds):
        longest = max(longest, indptr[seed + 1] - indptr[seed])
    widths, orders, taken = np.zeros(n_seeds, np.int64), cols.copy(), np.zeros(pools.shape, np.int8)
    tiles, tails, lengths = (
        aligned_lines(n_tiles * longest),
        aligned_lines(2 * longest + 4),
        aligned_lines(n_tiles),
    )
    values, places, scratch = (
        np.empty(longest, np.int64),
        np.empty(longest, np.int64),
        np.empty((3, longest), np.int64),
    )
    log_factorial = log_factorials(max(longest, n_pool))
    for seed in range(n_seeds):
        own = cols[indptr[seed] : indptr[seed + 1]]
        for member in range(n_tiles * LANES):
            sign = signs[seed, member] if member < n_pool else 0
            for place in range(len(own)):
                code = np.int64(table[pools[seed, member], own[place]]) if sign else n_cols
                turned = code if sign > 0 else n_cols - 1 - code
                tiles[member // LANES * longest + place, member % LANES] = (
                    turned if code < n_cols else NO_CODE
                )
        order, stages = np.arange(UNTIED, len(own) << STEP_SHIFT, 1 << STEP_SHIFT), np.zeros(n_pool, np.int64)
        best_stage, best_surprise = 0, -np.inf
        for stage in range(1, n_pool + 1):
            for tile in range(n_tiles):
                store(
                    lengths,
                    tile,
                    chain_lengths(tiles[tile * longest :], order, False, spread(0), tails, longest),
                )
            chosen, width = 0, np.int64(0)
            for member in range(n_pool):
                if not stages[member] and lengths[member // LANES, member % LANES] > width:
                    chosen, width = member, np.int64(lengths[member // LANES, member % LANES])
            if width < max(stage, FEWEST_COLS):
                break
            stages[chosen] = stage
            if width < len(order):
                for place in range(len(order)):
                    code = np.int64(
                        tiles[chosen // LANES * longest + (order[place] >> STEP_SHIFT), chosen % LANES]
                    )
                    values[place] = ABSENT if code == NO_CODE else code
                trace_chain(values[: len(order)], scratch, places)
                for place in range(width):
                    order[place] = order[places[place]]
                order = order[:width]
            choices = _log_ways(n_rows, stage) - log_factorial[stage] + _log_ways(n_cols, int(width))
            surprise = stage * log_factorial[width] - choices
            if surprise > best_surprise or best_surprise < 0:
                best_stage, best_surprise, widths[seed] = stage, surprise, width
                for place in range(width):
                    orders[indptr[seed] + place] = own[order[place] >> STEP_SHIFT]
        for member in range(n_pool):
            if 0 < stages[member] <= best_stage:
                taken[seed, member] = signs[seed, member]
    return widths, orders, taken
