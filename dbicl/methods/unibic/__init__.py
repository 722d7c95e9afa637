"""UniBic (Wang, Li, Robinson and Huang 2016): biclusters from the common subsequences of row pairs."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dbicl.methods.find.responses import responses_beside
from dbicl.methods.unibic.groups import choose_groups
from dbicl.methods.unibic.growth import expand
from dbicl.methods.unibic.index import Index, make_index, with_ties_broken
from dbicl.methods.unibic.options import UnibicOptions
from dbicl.methods.unibic.seed_list import LIST_PAIRS, SeedList
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.options import FEWEST_COLS, SearchOptions
from dbicl.prepare.pipeline import Prepared
from dbicl.seeds.coverage import RISK
from dbicl.seeds.pairs import best_pairs, count_groups, groups_to_cover, pairs_with
from dbicl.select.absorb import absorb
from dbicl.select.shortlist import holding, select, significant
from dbicl.select.significance import assess


def search(
    prepared: Prepared,
    options: SearchOptions,
    own: UnibicOptions,
    listed: Array | None = None,
    containing: Array | None = None,
) -> tuple[list[Candidate], dict[str, Any]]:
    """``listed`` holds the only rows to search, and ``containing`` the rows that seeds must hold."""
    n_rows, n_cols = prepared.shape
    candidates, passes = [], []
    for setting in own.settings(n_cols):
        index, covered = make_index(prepared, setting, own, listed), np.zeros(n_rows, bool)
        for seeding in [index, with_ties_broken(index, options.seed)] if index.has_ties else [index]:
            if seeding.n_rows < 2:
                continue
            if containing is None:
                k = _count_groups(seeding, n_rows, options, own)
                find_pairs = partial(_pairs_in_groups, seeding, k, options.seed)
            else:
                k, find_pairs = 1, partial(_pairs_around, seeding, containing, options.seed)
            seeds = SeedList(prepared, seeding, index, options, own)
            candidates += seeds.grow_all(find_pairs, covered)
            passes.append({**setting._asdict(), "ties_broken": seeding is not index, "groups": k})
    candidates = absorb(candidates)
    if own.is_plain and listed is None:
        candidates += responses_beside(candidates, prepared, options.alpha, both_ways=True)
    chosen = select(holding(containing, candidates), prepared, options, own.max_overlap)
    smallest = 1 + max((each["groups"] for each in passes), default=1)
    covered_rows = min(smallest, own.covered_rows or smallest)
    surely = "for certain" if covered_rows == smallest else f"with a chance of at least {1 - RISK:.0%}"
    note = (
        f"Every bicluster of {covered_rows:,} rows or more had a pair of its rows compared, {surely}, "
        "and a lower covered_rows searches deeper."
    )
    facts = {"passes": passes, "candidates": len(candidates), "smallest_size_covered": smallest}
    return chosen, facts | ({"covered_rows": covered_rows, "notes": [note]} if containing is None else {})


def expand_known(
    prepared: Prepared,
    options: SearchOptions,
    own: UnibicOptions,
    listed: Array | None,
    known: list[Candidate],
) -> tuple[list[Candidate], dict[str, Any]]:
    """Add rows to known biclusters, in place of a search. Overlap drops none of them."""
    index = make_index(prepared, own.settings(prepared.shape[1])[0], own, listed)
    orders = [
        each for each in (_over_conditions(each, prepared) for each in known) if len(each.cols) >= FEWEST_COLS
    ]
    expanded = assess(prepared.engine.stage("extending rows", expand, index, orders), prepared)
    kept = sorted(significant(expanded, prepared, options), key=lambda each: each.log10_p)[
        : options.max_biclusters
    ]
    return [replace(each, score=-each.log10_p) for each in kept], {"known": len(known)}


def _over_conditions(known: Candidate, prepared: Prepared) -> Candidate:
    """Where samples are grouped, each condition takes the place of its first sample."""
    groups = prepared.recipe.groups
    cols = known.cols if groups is None else groups[known.cols]
    first = np.sort(np.unique(cols, return_index=True)[1])
    levels = None if known.levels is None else np.unique(known.levels[first], return_inverse=True)[1]
    return replace(known, cols=cols[first], levels=levels)


def _count_groups(index: Index, n_rows: int, options: SearchOptions, own: UnibicOptions) -> int:
    if own.covered_rows is not None:
        return groups_to_cover(own.covered_rows, index.sizes)
    if options.min_rows is not None:
        return count_groups(index.n_rows, min_rows=options.fewest_rows(n_rows))
    return choose_groups(
        index.n_rows, index.n_cols, index.n_kept, options.min_cols, options.alpha, own.pair_budget
    )


def _pairs_in_groups(index: Index, k: int, seed: int, skip: Array) -> Array:
    return best_pairs(index.ranks, LIST_PAIRS, k, seed, skip, index.sizes).rows


def _pairs_around(index: Index, rows: Array, seed: int, skip: Array) -> Array:
    """Each row's best pair, then each one's second best, and so on."""
    lists = [pairs_with(index.ranks, row, max(4, 1024 // len(rows)), seed).rows for row in rows.tolist()]
    places = np.concatenate([np.arange(len(pairs)) for pairs in lists])
    return np.concatenate(lists)[np.argsort(places, kind="stable")]
