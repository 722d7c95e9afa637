"""Pattern seeds, for narrow biclusters: triples of columns that many rows order alike, grown greedily."""

import math
from functools import lru_cache

import numpy as np

from dbicl.engine.partitions import add
from dbicl.kernels.triples import count_insertions, count_triples, spread_out
from dbicl.methods.find.refine import Draft
from dbicl.model.arrays import Array
from dbicl.model.ranks import Ranks
from dbicl.prepare.pipeline import Prepared

WIDEST_BLOCK = 160
MOST_TRIPLES = 6_000_000
MOST_GROWN = 640
GROWTH_CELLS = 2**34
"""Bounds the triples grown times the cells of the matrix."""
LONGEST_GROWN = 9
FEWEST_FOLLOWERS = 4
_COUNTS_AT_ONCE = 2**22


def pattern_seeds(prepared: Prepared, n_seeds: int, seed: int) -> list[Draft]:
    n_rows, n_cols = prepared.shape
    if n_cols < 3:
        return []
    n_grown = int(np.clip(min(GROWTH_CELLS // (n_rows * n_cols), 2**19 // n_cols), 16, MOST_GROWN))
    drafts = _grow(_best_triples(prepared, n_grown, seed), prepared)
    return _varied(drafts, n_cols, n_seeds)


def _best_triples(prepared: Prepared, n_wanted: int, seed: int) -> Array:
    """Counts are summed over all partitions before any is chosen: one partition alone sees too little."""
    n_cols = prepared.shape[1]
    widest = int(np.clip(math.isqrt(2 * MOST_TRIPLES // n_cols), 8, WIDEST_BLOCK))
    columns = np.random.default_rng([seed, 3]).permutation(n_cols) if n_cols > widest else np.arange(n_cols)
    blocks = np.array_split(columns, -(-n_cols // widest))
    teams = [[blocks[index] for index in batch] for batch in prepared.ranks.batches(len(blocks))]
    counts = np.concatenate(prepared.ranks.reduce_batches(_count_blocks, add, [(team,) for team in teams]))
    total = counts[:, 0] + counts[:, 1] + counts[:, 2]
    # A set's three arrangements are equally likely, whatever ties and holes its rows have.
    excess = (3 * np.maximum(np.maximum(counts[:, 0], counts[:, 1]), counts[:, 2]) - total) / np.sqrt(
        total + 1.0
    )
    n_best = min(len(excess), 40 * n_wanted)
    best = np.sort(np.argpartition(-excess, n_best - 1)[:n_best])
    best = best[np.argsort(-excess[best], kind="stable")]
    sets = np.concatenate([block[_sets_of_three(len(block))] for block in blocks])[best]
    triples = np.take_along_axis(sets, (counts[best].argmax(axis=1)[:, None] + [2, 0, 1]) % 3, axis=1)
    kept = spread_out(triples, n_cols, max(4, 5 * n_wanted // n_cols), n_wanted)
    # Few columns have few pairs, which must then be used again.
    kept[np.flatnonzero(~kept)[: max(0, n_wanted // 2 - int(kept.sum()))]] = True
    return np.asarray(triples[kept])


@lru_cache(maxsize=4)
def _sets_of_three(size: int) -> Array:
    """In the order in which the kernel numbers them."""
    middle, low = np.tril_indices(size, -1)
    lengths = np.arange(size) * (np.arange(size) - 1) // 2
    pairs = np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
    return np.column_stack([low[pairs], middle[pairs], np.repeat(np.arange(size), lengths)]).astype(np.uint8)


def _count_blocks(ranks: Ranks, blocks: list[Array]) -> Array:
    sizes = [math.comb(len(block), 3) for block in blocks]
    counts = np.zeros((sum(sizes), 3), np.int32)
    for block, own in zip(blocks, np.split(counts, np.cumsum(sizes)[:-1]), strict=True):
        count_triples(ranks.codes, block, ranks.missing, own)
    return counts


def _grow(orders: Array, prepared: Prepared) -> list[Draft]:
    """Insert the column that keeps most rows, again and again, and keep each order at its most significant."""
    n_rows, n_cols = max(1, int(prepared.usable.sum())), prepared.shape[1]
    best = [Draft(order, score=-math.inf) for order in orders]
    origins = np.arange(len(orders))
    for length in range(4, min(LONGEST_GROWN, n_cols) + 1):
        batches = prepared.ranks.batches(len(orders), max(1, _COUNTS_AT_ONCE // (length * n_cols)))
        if not batches:
            break
        counts = prepared.ranks.reduce_batches(
            _count_insertions, add, [(orders[batch],) for batch in batches]
        )
        choices = np.concatenate([each.reshape(len(each), -1).argmax(axis=1) for each in counts])
        support = np.concatenate([each.max(axis=(1, 2)) for each in counts])
        orders = _inserted(orders, *np.divmod(choices, n_cols))
        expected = 2 * n_rows / math.factorial(length)
        surplus = np.maximum(support, expected)
        scores = surplus * np.log(surplus / expected) - surplus + expected - length * math.log(n_cols)
        _, firsts = np.unique(
            np.where(orders[:, :1] < orders[:, -1:], orders, orders[:, ::-1]), axis=0, return_index=True
        )
        alive = firsts[support[firsts] >= FEWEST_FOLLOWERS]
        for origin in np.delete(origins, firsts).tolist():
            best[origin] = Draft(orders[0, :0], score=-math.inf)
        orders, origins = orders[alive], origins[alive]
        for order, origin, score in zip(orders, origins.tolist(), scores[alive].tolist(), strict=True):
            if score > best[origin].score:
                best[origin] = Draft(order, score=score)
    return best


def _count_insertions(ranks: Ranks, orders: Array) -> Array:
    return count_insertions(ranks.codes, orders, ranks.missing)


def _inserted(orders: Array, slots: Array, columns: Array) -> Array:
    places = np.arange(orders.shape[1] + 1)
    sources = np.clip(places - (places > slots[:, None]), 0, orders.shape[1] - 1)
    return np.where(places == slots[:, None], columns[:, None], np.take_along_axis(orders, sources, axis=1))


def _varied(drafts: list[Draft], n_cols: int, n_seeds: int) -> list[Draft]:
    """The best, but first those whose neighbouring columns no better one has side by side."""
    seen: set[frozenset[int]] = set()
    fresh: list[Draft] = []
    for draft in sorted((each for each in drafts if len(each.order)), key=lambda each: -each.score):
        order = draft.order.tolist()
        links = {frozenset(pair) for pair in zip(order, order[1:], strict=False)}
        if 2 * len(links - seen) >= len(links) or n_cols < 2 * len(order):
            fresh.append(draft)
            seen |= links
    return fresh[:n_seeds]
