"""Pattern seeds, for narrow biclusters: triples of columns that many rows order alike, grown greedily."""

import math
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dbicl.kernels.triples import count_insertions, count_triples, spread_out
from dbicl.model.arrays import Array
from dbicl.model.ragged import offsets
from dbicl.model.ranks import Ranks
from dbicl.prepare.pipeline import Prepared
from dbicl.prepare.scales import SD_PER_MAD, unit_rows
from dbicl.prepare.standard import standardise
from dbicl.refine.patterns import Pattern
from dbicl.seeds.extremes import FEWEST_COLS

NARROWEST_BLOCK, WIDEST_BLOCK = 15, 160
WIDE = 1500
MOST_TRIPLES = 6_000_000
MOST_GROWN = 512
GROWTH_CELLS = 2**34
"""Bounds the triples grown times the cells of the matrix."""
LONGEST_GROWN = 9
FEWEST_FOLLOWERS = 4
SWAMPED = 1.5
"""Times the SD that rank correlations have among unrelated rows."""
_CHANCE_SEEDS_TIMES_ROWS = 2**21
_JUDGED_ROWS = 128
_COUNTS_AT_ONCE = 2**21
_MISSING_BYTE = 255


class Triples(NamedTuple):
    """The most lopsided first."""

    columns: Array
    followers: Array
    expected: Array

    def take(self, chosen: Array) -> "Triples":
        return Triples(*(field[chosen] for field in self))


def _count_grown(prepared: Prepared) -> int:
    n_rows, n_cols = prepared.shape
    return int(np.clip(min(GROWTH_CELLS // (n_rows * n_cols), 2**19 // n_cols), 16, MOST_GROWN))


def triple_seeds(
    triples: Triples, known: list[Array], n_seeds: int, prepared: Prepared
) -> tuple[list[Pattern], Triples]:
    """Seeds from the best triples that lie in none of the ``known`` orders, and the triples left untried."""
    if not len(triples.columns):
        return [], triples
    n_cols, n_wanted = prepared.shape[1], _count_grown(prepared)
    for order in known:
        triples = triples.take(np.flatnonzero(~np.isin(triples.columns, order).all(axis=1)))
    kept = spread_out(triples.columns, n_cols, max(4, 5 * n_wanted // n_cols), n_wanted)
    # Few columns have few pairs, which must then be used again.
    kept[np.flatnonzero(~kept)[: max(0, n_wanted // 2 - int(kept.sum()))]] = True
    grown = _grow(*triples.take(kept), prepared)
    # Those that chance explains still lead to a faint order now and then, but among few rows only.
    n_clear = sum(each.score > 0 for each in grown)
    seeds = _varied(grown[: max(n_clear, _CHANCE_SEEDS_TIMES_ROWS // prepared.shape[0])], n_cols, n_seeds)
    return seeds, triples.take(~kept & (n_clear > 0))


def best_triples(prepared: Prepared, seed: int) -> Triples:
    """Counts are summed first: a partition sees too little."""
    if prepared.shape[1] < 3 or (prepared.shape[1] >= FEWEST_COLS and _is_swamped(prepared)):
        return Triples(np.empty((0, 3), np.int64), np.empty(0), np.empty(0))
    n_cols = prepared.shape[1]
    widest = int(np.clip(math.isqrt(2 * MOST_TRIPLES // n_cols), NARROWEST_BLOCK, WIDEST_BLOCK))
    columns = np.random.default_rng([seed, 3]).permutation(n_cols) if n_cols > widest else np.arange(n_cols)
    columns = columns[: 2 * MOST_TRIPLES // widest**2]
    blocks = np.array_split(columns, -(-len(columns) // widest))
    batches = prepared.ranks.batches(
        len(blocks), max(1, _COUNTS_AT_ONCE // 3 // math.comb(len(blocks[0]), 3))
    )
    teams = [[blocks[index] for index in batch] for batch in batches]
    counts = np.hstack(prepared.ranks.reduce_batches(_count_blocks, _add_wide, [(team,) for team in teams]))
    total = counts.sum(axis=0, dtype=np.float32)
    # A set's three arrangements are equally likely, whatever ties and holes its rows have.
    excess = (np.float32(3) * counts.max(axis=0).astype(np.float32) - total) / np.sqrt(total + 1)
    n_best = min(len(excess), 40 * _count_grown(prepared))
    if n_cols > WIDE:
        # Growth is dear here, and goes to the triples that stand out from chance by themselves.
        n_best = min(n_best, max(8, int((excess > 2 * math.sqrt(math.log(len(excess))) - 0.7).sum())))
    best = np.sort(np.argpartition(-excess, n_best - 1)[:n_best])
    best = best[np.argsort(-excess[best], kind="stable")]
    firsts = offsets([math.comb(len(block), 3) for block in blocks])
    block_of = np.searchsorted(firsts, best, side="right") - 1
    places = _sets_of_three(len(blocks[0]))[best - firsts[block_of]]
    sets = columns[offsets([len(block) for block in blocks])[block_of, None] + places]
    triples = np.take_along_axis(sets, (counts[:, best].argmax(axis=0)[:, None] + [2, 0, 1]) % 3, axis=1)
    return Triples(triples, counts[:, best].max(axis=0), np.maximum(total[best], 1) / 3)


def _is_swamped(prepared: Prepared) -> bool:
    """Whether ranks correlate so widely that all triples are lopsided. Extreme cells then seed instead."""
    codes = prepared.ranks.fetch(Ranks.codes_of, np.sort(prepared.sampled[:_JUDGED_ROWS]))
    standard = standardise(np.where(codes < prepared.shape[1], codes, np.nan), None)
    units = unit_rows(np.nan_to_num(standard[~np.isnan(standard).all(axis=1)]))
    sizes = np.abs(units @ units.T)[np.triu_indices(len(units), 1)]
    return len(units) > _JUDGED_ROWS / 4 and bool(
        SD_PER_MAD * np.median(sizes) * math.sqrt(prepared.shape[1] - 1) > SWAMPED
    )


@lru_cache(maxsize=4)
def _sets_of_three(size: int) -> Array:
    """In the order in which the kernel numbers them."""
    middle, low = np.tril_indices(size, -1)
    lengths = np.arange(size) * (np.arange(size) - 1) // 2
    pairs = np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
    return np.column_stack([low[pairs], middle[pairs], np.repeat(np.arange(size), lengths)]).astype(np.uint8)


def _count_blocks(ranks: Ranks, blocks: list[Array]) -> Array:
    counts = [np.zeros((3, math.comb(len(block), 3)), np.int32) for block in blocks]
    for block, own in zip(blocks, counts, strict=True):
        count_triples(ranks.codes, ranks.plain, block, own)
    return _narrowed(np.hstack(counts), ranks)


def _grow(orders: Array, kept: Array, expected: Array, prepared: Prepared) -> list[Pattern]:
    """Keep inserting the column that loses fewest rows. Gives each order at its best, the best first."""
    ranks, n_cols = prepared.ranks, prepared.shape[1]
    # Four columns show a bicluster 2.4 times as clearly as three, so a quarter of very many rows is enough.
    stride = int(np.clip(prepared.shape[0] // 100_000, 1, 4))
    kept, expected = kept / stride, expected / stride
    best = np.pad(orders, ((0, 0), (0, LONGEST_GROWN - 3)), constant_values=-1)
    best_scores, origins = np.full(len(orders), -1e9), np.arange(len(orders))
    for length in range(4, min(LONGEST_GROWN, n_cols) + 1):
        batches = ranks.batches(len(orders), max(1, _COUNTS_AT_ONCE // (length * n_cols)))
        if not batches:
            break
        counts = ranks.reduce_batches(
            _count_insertions, _add_wide, [(orders[batch], stride) for batch in batches]
        )
        choices = np.concatenate([each.reshape(len(each), -1).argmax(axis=1) for each in counts])
        support = np.concatenate([each.max(axis=(1, 2)) for each in counts])
        orders = _inserted(orders, *np.divmod(choices, n_cols))
        orders = np.where(orders[:, :1] < orders[:, -1:], orders, orders[:, ::-1])
        # A chance column keeps one row in ``length``, of those in which it is neither tied nor missing.
        placed = np.concatenate([each.sum(axis=(1, 2)) for each in counts]) / (n_cols - length + 1)
        expected = expected * np.maximum(placed, 1) / np.maximum(kept, 1) / length
        surplus = np.maximum(support, expected)
        scores = surplus * np.log(surplus / expected) - surplus + expected - length * math.log(n_cols)
        # Of the orders that have met, the one with the best past goes on.
        ranked = np.lexsort((-best_scores[origins], *orders.T))
        repeated = np.append(False, (orders[ranked[1:]] == orders[ranked[:-1]]).all(axis=1))
        best_scores[origins[ranked[repeated]]] = -np.inf
        alive = ranked[~repeated & (support[ranked] >= FEWEST_FOLLOWERS)]
        orders, origins, scores, expected, kept = (
            each[alive] for each in (orders, origins, scores, expected, support)
        )
        better = scores > best_scores[origins]
        best[origins[better], :length], best_scores[origins[better]] = orders[better], scores[better]
    ranked = np.argsort(-best_scores, kind="stable")[: np.isfinite(best_scores).sum()]
    lengths = (best >= 0).sum(axis=1).tolist()
    return [Pattern(best[index, : lengths[index]], score=best_scores[index]) for index in ranked.tolist()]


def _count_insertions(ranks: Ranks, orders: Array, stride: int) -> Array:
    counts = np.zeros((len(orders), orders.shape[1] + 1, ranks.codes.shape[1]), np.int32)
    codes, n_cols = ranks.codes[::stride], ranks.codes.shape[1]
    if n_cols > _MISSING_BYTE:
        codes = np.where(codes < n_cols, codes * np.float32(_MISSING_BYTE / n_cols), _MISSING_BYTE)
    # A vector holds twice as many bytes. Ranks that are too close to tell apart in one count as tied.
    count_insertions(codes.astype(np.uint8), orders, _MISSING_BYTE, counts)
    return _narrowed(counts, ranks)


def _narrowed(counts: Array, ranks: Ranks) -> Array:
    """Counts of a partition's rows, in fewer bytes to send."""
    return counts.astype(np.uint16) if ranks.n_rows < 2**16 and counts.size > 2**20 else counts


def _add_wide(parts: list[Array]) -> Array:
    total = parts[0].astype(np.int32)
    for part in parts[1:]:
        total += part
    return total


def _inserted(orders: Array, slots: Array, columns: Array) -> Array:
    places = np.arange(orders.shape[1] + 1)
    sources = np.clip(places - (places > slots[:, None]), 0, orders.shape[1] - 1)
    return np.where(places == slots[:, None], columns[:, None], np.take_along_axis(orders, sources, axis=1))


def _varied(patterns: list[Pattern], n_cols: int, n_seeds: int) -> list[Pattern]:
    """The first few, but for those that repeat earlier links."""
    seen: set[frozenset[int]] = set()
    kept: list[Pattern] = []
    for pattern in patterns:
        links = set(map(frozenset, pairwise(pattern.order.tolist())))
        if 2 * len(links - seen) >= len(links) or n_cols < 3 * len(pattern.order):
            if len(kept) == n_seeds:
                break
            kept.append(pattern)
            seen |= links
    return kept
