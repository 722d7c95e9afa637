"""UniBic's step 4: a seed becomes a strictly order-preserving bicluster."""

import math

import numpy as np

from dbicl.kernels.arrays import empty, view, zeros
from dbicl.kernels.chains import Lists, chain_lengths, trace_chain, turned_block
from dbicl.kernels.jit import helper, kernel
from dbicl.kernels.lanes import LANES, spread, store
from dbicl.model.arrays import Array

FEWEST_COLS = 3


@helper
def _log_ways(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(total - chosen + 1)


@kernel
def develop_seeds(table: Array, pools: Lists, seeds: Lists, n_rows: int) -> tuple[Array, Array]:
    """Add to each seed, one at a time, the row of its pool that leaves it most columns.

    Growth ends before the rows outnumber the columns. An earlier stage is preferred if it is significant
    among ``n_rows`` rows and more so: the rows after it joined by chance.

    Returns a flag for each row of the pools, and for each column of the seeds: whether it is taken.
    """
    rows_taken, cols_taken = zeros(len(pools[1]), np.bool_), zeros(len(seeds[1]), np.bool_)
    for seed in range(len(seeds[0]) - 1):
        rows, cols = slice(pools[0][seed], pools[0][seed + 1]), slice(seeds[0][seed], seeds[0][seed + 1])
        pool, own = pools[1][rows], seeds[1][cols]
        n_tiles = -(-len(pool) // LANES)
        block = turned_block(table, pool, own, n_tiles * LANES)
        tiles, order = view(block, np.uint32).reshape((-1, LANES)), np.arange(len(own))
        tails, lengths, scratch = (
            zeros((len(own) + 2, LANES), np.uint32),
            zeros((n_tiles, LANES), np.uint32),
            empty((4, len(own)), np.int64),
        )
        joined, lasted = zeros(len(pool), np.int64), zeros(len(own), np.int64)
        best_stage, best_surprise = 0, -np.inf
        for stage in range(1, len(pool) + 1):
            for place in range(len(order)):
                scratch[3, place] = order[place] * n_tiles
            for tile in range(n_tiles):
                store(
                    lengths,
                    tile,
                    chain_lengths(tiles[tile:], scratch[3, : len(order)], False, spread(0), 0, tails),
                )
            chosen, width = 0, 0
            for member in range(len(pool)):
                if not joined[member] and lengths[member // LANES, member % LANES] > width:
                    chosen, width = member, int(lengths[member // LANES, member % LANES])
            if width < max(stage, FEWEST_COLS):
                break
            for place in range(len(order)):
                scratch[3, place] = block[order[place], chosen]
            for place in range(trace_chain(scratch[3, : len(order)], 0, scratch)):
                order[place] = order[scratch[0, place]]
                lasted[order[place]] = stage
            order, joined[chosen] = order[:width], stage
            choices = _log_ways(n_rows, stage) - math.lgamma(stage + 1) + _log_ways(table.shape[1], width)
            surprise = stage * math.lgamma(width + 1) - choices
            if surprise > best_surprise or best_surprise < 0:
                best_stage, best_surprise = stage, surprise
        for member in range(len(pool)):
            rows_taken[rows.start + member] = 0 < joined[member] <= best_stage
        for place in range(len(own)):
            cols_taken[cols.start + place] = 0 < best_stage <= lasted[place]
    return rows_taken, cols_taken
