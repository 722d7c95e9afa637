"""The default search on single cells: programmes are proposed on pools, and settled on the cells."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from dbicl.methods.find import DEFAULT_ROWS
from dbicl.methods.find.programmes import as_biclusters, axes_through, grow_axes, grow_programmes, in_turn
from dbicl.model.arrays import Array
from dbicl.model.candidate import AXIS, GRADED, Candidate
from dbicl.model.options import SearchOptions
from dbicl.prepare.background import measure_background
from dbicl.prepare.pipeline import Prepared
from dbicl.prepare.pools import Pools
from dbicl.refine.cells import activities, settled
from dbicl.refine.programmes import Group
from dbicl.seeds.coverage import plan_coverage
from dbicl.seeds.neighbours import find_neighbours
from dbicl.select.cells import beyond_axes, tested
from dbicl.select.programmes import as_bicluster, once_each


def search_cells(
    pools: Pools, options: SearchOptions, containing: Array | None, covered_rows: int | None = None
) -> tuple[list[Candidate], Array, dict[str, Any]]:
    """The programmes, best first, their activity in every cell, and facts about the search."""
    cells, most, n_genes = pools.cells, options.max_biclusters, len(pools.usable)
    fewest_rows = options.fewest_rows(n_genes, min(DEFAULT_ROWS, n_genes))
    prepared = pools.prepare(options.partition_rows)
    proposed = _propose(prepared, min(fewest_rows, DEFAULT_ROWS), containing, covered_rows, options.seed)
    notes, found, levels = [], [], np.empty((0, cells.n_cells), np.float32)
    if proposed:
        cells.blocks.engine.progress.enter_stage("testing on cells")
        found = [
            each.upright()
            for each in tested(settled(proposed, cells, pools.usable), cells)
            if each.log10_p <= math.log10(options.alpha)
            and len(each.rows) >= fewest_rows
            and (containing is None or np.isin(containing, each.rows).any())
        ]
    if found:
        levels = activities(found, cells)
        kept = once_each([_group(each) for each in found], levels)
        kept = kept[beyond_axes([found[index] for index in kept], levels[kept])]
        found, levels = [found[index] for index in kept], levels[kept[:most]]
    else:
        notes.append("No genes move together in these cells beyond what depth and chance explain.")
    if len(found) > most:
        notes.append(f"max_biclusters cut the list to its first {most:,} of {len(found):,} biclusters.")
    return list(map(_over_cells, found, levels)), levels, {"found": len(found), "notes": notes}


def _propose(
    prepared: Prepared, fewest_rows: int, containing: Array | None, covered_rows: int | None, seed: int
) -> list[Candidate]:
    """Programmes and axes, the best first. An exact order of pools would say nothing of their cells."""
    if not prepared.usable.any():
        return []
    stage, background = prepared.engine.stage, measure_background(prepared, [None] * len(prepared.usable))
    coverage = plan_coverage(prepared.shape, prepared.ranks.borders, covered_rows)
    neighbours = stage("finding neighbours", find_neighbours, background.white, coverage, seed)
    named = np.empty(0, np.int64) if containing is None else containing
    grown = stage("growing programmes", grow_programmes, background, neighbours, coverage, fewest_rows, named)
    axes = stage("following axes", grow_axes, background) + axes_through(named, background)
    groups = (
        [
            each
            for each in kind
            if len(each.rows) > 1 and (containing is None or np.isin(named, each.rows).any())
        ]
        for kind in (grown.programmes, axes)
    )
    proposed = in_turn(
        stage("ranking programmes", as_biclusters, *groups, background, prepared), prepared.modality
    )
    return sorted(proposed, key=lambda each: -each.score)


def _group(programme: Candidate) -> Group:
    assert programme.weights is not None
    return Group(programme.rows, programme.signs * programme.weights)


def _over_cells(programme: Candidate, activity: Array) -> Candidate:
    bicluster = as_bicluster(_group(programme), activity, 0.0, AXIS if programme.kind == AXIS else GRADED)
    return replace(bicluster, score=programme.score, log10_p=programme.log10_p, tolerance=math.nan)
