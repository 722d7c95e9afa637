"""The default search: seeds of several kinds, one refinement, one significance and one selection."""

from dataclasses import replace
from typing import Any

import numpy as np

from dbicl.methods.find.drafts import Draft
from dbicl.methods.find.neighbours import neighbour_seeds, seeds_around
from dbicl.methods.find.overlaps import select_apart, without_guests, without_padded
from dbicl.methods.find.plateaus import constant_blocks
from dbicl.methods.find.refine import refine
from dbicl.methods.find.triples import pattern_seeds
from dbicl.methods.lcs_seeds import best_pairs, count_groups, seeds_of_pairs
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.options import SearchOptions
from dbicl.prepare.pipeline import Prepared
from dbicl.select.absorb import absorb_in_tree
from dbicl.select.shortlist import significant
from dbicl.select.significance import assess

DEFAULT_ROWS = 5
DEFAULT_COLS = 4


def search(
    prepared: Prepared, options: SearchOptions, containing: Array | None
) -> tuple[list[Candidate], dict[str, Any]]:
    (n_rows, n_cols), stage = prepared.shape, prepared.engine.stage
    options = replace(
        options,
        min_rows=options.fewest_rows(n_rows, min(DEFAULT_ROWS, n_rows)),
        min_cols=options.min_cols or min(DEFAULT_COLS, n_cols),
    )
    n_seeds = max(100, options.max_biclusters)
    n_groups, skipped = _pairing(n_rows, n_cols, options.seed)
    drafts = [
        *stage("pattern seeds", pattern_seeds, prepared, n_seeds, options.seed),
        *stage("LCS seeds", _lcs_seeds, prepared, n_seeds // 2, n_groups, skipped, options.seed),
        *stage("neighbour seeds", neighbour_seeds, prepared, 4 * n_seeds, options.seed),
    ]
    if containing is not None:
        drafts += stage("seeds around features", seeds_around, prepared, containing)
    candidates = refine(drafts, prepared, options.fewest_rows(n_rows))
    candidates += stage("constant blocks", constant_blocks, prepared, n_seeds)
    if containing is not None:
        candidates = [each for each in candidates if np.isin(containing, each.rows).any()]
    chosen = stage("selecting", _close, candidates, prepared, options)
    return chosen, {
        "covered_rows": n_groups + len(skipped) + 1,
        "seeds": len(drafts),
        "candidates": len(candidates),
    }


def _pairing(n_rows: int, n_cols: int, seed: int) -> tuple[int, Array]:
    """How many groups of rows the LCS search has, and which rows it leaves out, within its time.

    That is about as long as a few sorts of the matrix take. A pair costs n_cols² bit operations.
    """
    budget = max(1, int(np.clip(3000.0 * n_rows * n_cols, 3e8, 2e10) / max(n_cols, 50) ** 2))
    # Partners fill a vector's lanes, so the budget goes further in groups of 16 than in smaller ones.
    n_paired = min(n_rows, 2 * budget // (15 if n_cols < 256 else 1))
    skipped = np.random.default_rng([seed, 2]).choice(n_rows, n_rows - n_paired, replace=False)
    return count_groups(n_paired, pair_budget=budget), np.sort(skipped)


def _lcs_seeds(prepared: Prepared, n_seeds: int, n_groups: int, skipped: Array, seed: int) -> list[Draft]:
    pairs = best_pairs(prepared.ranks, n_seeds, n_groups, seed, skipped)
    return [Draft(each.cols.astype(np.int64)) for each in seeds_of_pairs(prepared.ranks, pairs.rows)]


def _close(candidates: list[Candidate], prepared: Prepared, options: SearchOptions) -> list[Candidate]:
    assessed = significant(assess(candidates, prepared), prepared, options)
    assessed = significant(without_guests(without_padded(assessed), prepared), prepared, options)
    merged = absorb_in_tree([replace(each, score=-each.log10_p) for each in assessed], prepared.engine)
    return select_apart(merged, prepared, options)
