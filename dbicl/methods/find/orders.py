"""The search for orders: rows that rise along some columns, and are unrelated elsewhere."""

from dataclasses import replace

import numpy as np

from dbicl.methods.find.constant_blocks import constant_blocks
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.options import FEWEST_ROWS, SearchOptions
from dbicl.model.ragged import flatten
from dbicl.prepare.background import Background
from dbicl.prepare.pipeline import Prepared
from dbicl.prepare.some_columns import bicluster_on, matrix_on
from dbicl.refine.columns import chain_groups, fit_groups
from dbicl.refine.orders import from_rows, refine, settle, with_rows
from dbicl.refine.patterns import Pattern, distinct, remainders
from dbicl.refine.programmes import Group
from dbicl.seeds.extremes import extreme_groups
from dbicl.seeds.neighbours import Neighbours
from dbicl.seeds.pairs import seeds_of_pairs
from dbicl.seeds.subsequences import rank_pairs
from dbicl.seeds.triples import best_triples, triple_seeds
from dbicl.select.absorb import absorb_in_tree
from dbicl.select.overlaps import select_apart, without_rows_of_others
from dbicl.select.programmes import exactness, unexplained
from dbicl.select.shortlist import significant
from dbicl.select.significance import assess

SEEDS_A_WAVE = 32
"""Of each kind. Each later wave takes twice as many."""
SURPRISING = 6.0
"""A pair whose common subsequence stands out by this many SDs is always tried."""
CLEAR_LEAD = 4.5
"""So is a group whose exact chain of columns leads its next best by this many links."""
FEW_SEEDS = 2
"""An order that only so few seeds reached shows that others may have been reached by none."""
FITTED_ROWS, FITTED_GROUPS = 24, 256
"""A noisy order is looked for in this many rows, of as many of the tightest groups."""
CORRELATED, MANY_ROWS = 1.1, 4096
"""From this correlation of the background, or this many rows, extreme cells seed narrow orders too."""
VERY_WIDE, SEARCHED_COLS = 2**14, 2**12
"""A wider matrix is searched on this many random columns. An order that any seed could reach spans 0.5% of
the columns or more, and so has enough of them there."""
_LARGEST_WAVE = 1024


def find_orders(
    prepared: Prepared,
    options: SearchOptions,
    background: Background,
    neighbours: Neighbours,
    groups: list[Group],
    programmes: list[Candidate],
) -> list[Candidate]:
    """Chosen so that each is significant given the ones before it."""
    stage, n_cols = prepared.engine.stage, prepared.shape[1]
    if n_cols <= VERY_WIDE:
        found = _search(prepared, options, background, neighbours, groups, programmes)
    else:
        cols = np.sort(np.random.default_rng([options.seed, 4]).choice(n_cols, SEARCHED_COLS, replace=False))
        narrow, any_width = matrix_on(cols, prepared), replace(options, min_cols=None)
        rivals = stage(
            "testing programmes", assess, [bicluster_on(cols, each) for each in programmes], narrow
        )
        found = _search(narrow, any_width, background, neighbours, groups, rivals)
        patterns = [
            Pattern(cols[each.cols]) for each in stage("selecting", _choose, found, narrow, any_width)
        ]
        patterns = settle(patterns, prepared, FEWEST_ROWS)
        found = stage("collecting rows", _collect, patterns, programmes, prepared, options)
    blocks = stage("constant blocks", constant_blocks, prepared)
    return stage("selecting", _choose, found + significant(blocks, prepared, options), prepared, options)


def _search(
    prepared: Prepared,
    options: SearchOptions,
    background: Background,
    neighbours: Neighbours,
    groups: list[Group],
    programmes: list[Candidate],
) -> list[Candidate]:
    """Seeds go the most promising first, in waves, until none is left that may be a new order."""
    stage = prepared.engine.stage
    pairs = stage("comparing rows", rank_pairs, prepared.ranks, prepared.shape[1], neighbours)
    triples = stage("counting triples", best_triples, prepared, options.seed)
    exact, rough = stage("ordering groups", _group_seeds, groups, background, prepared, options.seed)
    found, covered = list[Candidate](), np.zeros(prepared.shape[0], bool)
    in_programme = (
        np.bincount(flatten([each.rows for each in programmes], np.int64), minlength=len(covered)) > 0
    )
    n_seeds, thinly_seeded = SEEDS_A_WAVE, True
    while (
        thinly_seeded or (pairs.surprises[:1] > SURPRISING).any() or (exact and exact[0].score > CLEAR_LEAD)
    ):
        patterns = stage("tracing subsequences", _pair_seeds, pairs.rows[:n_seeds], prepared)
        n_exact = sum(each.score > CLEAR_LEAD for each in exact[:_LARGEST_WAVE])
        if thinly_seeded:
            known = [each.cols for each in found]
            grown, triples = stage("growing triples", triple_seeds, triples, known, 3 * n_seeds, prepared)
            patterns += grown + rough[: n_seeds // 2]
            rough, n_exact = rough[n_seeds // 2 :], max(n_exact, n_seeds // 2)
        patterns, exact = patterns + exact[:n_exact], exact[n_exact:]
        patterns = refine(patterns, prepared, FEWEST_ROWS)
        new = stage("collecting rows", _collect, patterns, programmes, prepared, options)
        if parts := remainders([each.cols for each in new]):
            patterns = distinct(patterns + refine(parts, prepared, FEWEST_ROWS), prepared.shape[1])
            new = stage("collecting rows", _collect, patterns, programmes, prepared, options)
        thinly_seeded = any(
            each.score <= FEW_SEEDS and covered[each.rows].mean() < 0.5 and exactness(each) > 0.5
            for each in new
        )
        for each in new:
            covered[each.rows] = True
        left = pairs.rows[n_seeds:]
        pairs = pairs.take(n_seeds + np.flatnonzero(~(covered | in_programme)[left].all(axis=1)))
        found, n_seeds = found + new, min(2 * n_seeds, _LARGEST_WAVE)
    return found


def _group_seeds(
    groups: list[Group], background: Background, prepared: Prepared, seed: int
) -> tuple[list[Pattern], list[Pattern]]:
    bests = [np.argsort(-np.abs(each.cosines), kind="stable")[:FITTED_ROWS] for each in groups]
    rows = [(each.rows[best], each.cosines[best] < 0) for each, best in zip(groups, bests, strict=True)]
    triples_suffice = background.correlation < CORRELATED and prepared.shape[0] < MANY_ROWS
    narrow = [] if triples_suffice else extreme_groups(background.white, seed)
    chains = from_rows(rows + narrow, chain_groups, prepared)
    exact = distinct(chains[:_LARGEST_WAVE], prepared.shape[1]) + chains[_LARGEST_WAVE:]
    return exact, from_rows(rows[:FITTED_GROUPS], fit_groups, prepared)


def _pair_seeds(pairs: Array, prepared: Prepared) -> list[Pattern]:
    return [Pattern(each.cols.astype(np.int64)) for each in seeds_of_pairs(prepared.ranks, pairs)]


def _collect(
    patterns: list[Pattern], programmes: list[Candidate], prepared: Prepared, options: SearchOptions
) -> list[Candidate]:
    candidates = with_rows(patterns, prepared, options.fewest_rows(prepared.shape[0]))
    assessed = significant(assess(candidates, prepared), prepared, options)
    return unexplained(
        significant(without_rows_of_others(assessed, prepared), prepared, options), programmes, prepared
    )


def _choose(candidates: list[Candidate], prepared: Prepared, options: SearchOptions) -> list[Candidate]:
    merged = absorb_in_tree([replace(each, score=-each.log10_p) for each in candidates], prepared.engine)
    return select_apart(merged, prepared, options)
