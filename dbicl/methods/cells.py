"""The default search on single cells: programmes are proposed on pools, and settled on the cells."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from dbicl.methods.find import DEFAULT_ROWS, cut_note
from dbicl.methods.find.programmes import as_biclusters, axes_through, in_turn, survey
from dbicl.model.arrays import Array
from dbicl.model.candidate import AXIS, GRADED, Candidate
from dbicl.model.options import SearchOptions
from dbicl.prepare.pipeline import Prepared
from dbicl.prepare.pools import Pools
from dbicl.refine.cells import activities, settled
from dbicl.seeds.components import component_seeds
from dbicl.select.cells import distinct, group_of, tested
from dbicl.select.programmes import over_samples
from dbicl.select.shortlist import holding


def search_cells(
    pools: Pools, options: SearchOptions, containing: Array | None, covered_rows: int | None = None
) -> tuple[list[Candidate], Array, dict[str, Any]]:
    """The programmes, best first, their activity in every cell, and facts about the search."""
    cells, most, n_genes = pools.cells, options.max_biclusters, len(pools.usable)
    fewest_rows = options.fewest_rows(n_genes, min(DEFAULT_ROWS, n_genes))
    prepared = pools.prepare(options.partition_rows)
    proposed = _propose(prepared, min(fewest_rows, DEFAULT_ROWS), containing, covered_rows, options.seed)
    found: list[Candidate] = []
    if seeds := proposed + component_seeds(pools.components, pools.usable):
        cells.blocks.engine.progress.enter_stage("testing on cells")
        candidates, is_sharp = settled(seeds, cells, pools.usable)
        candidates = tested([each.upright() for each in candidates], cells)
        wanted = [
            index
            for index, each in enumerate(candidates)
            if each.log10_p <= math.log10(options.alpha)
            # A component is a programme only if it has a border.
            and (is_sharp[index] or index < len(proposed))
            and len(each.rows) >= fewest_rows
            and holding(containing, [each])
        ]
        found, is_sharp = [candidates[index] for index in wanted], is_sharp[wanted]
    if found:
        found = [found[index] for index in distinct(found, is_sharp, cells)]
    levels = activities(found[:most], cells) if found else np.empty((0, cells.n_cells), np.float32)
    notes = [] if found else ["No genes move together in these cells beyond what depth and chance explain."]
    return (
        list(map(_over_cells, found, levels)),
        levels,
        {"found": len(found), "notes": notes + cut_note(len(found), most)},
    )


def _propose(
    prepared: Prepared, fewest_rows: int, containing: Array | None, covered_rows: int | None, seed: int
) -> list[Candidate]:
    """Programmes and axes, the best first. An exact order of pools would say nothing of their cells."""
    if not prepared.usable.any():
        return []
    background, _, _, grown, axes = survey(prepared, fewest_rows, containing, covered_rows, seed)
    axes += [] if containing is None else axes_through(containing, background)
    groups = (
        [each for each in holding(containing, kind) if len(each.rows) > 1]
        for kind in (grown.programmes, axes)
    )
    proposed = prepared.engine.stage("ranking programmes", as_biclusters, *groups, background, prepared, 1.0)
    return sorted(in_turn(proposed, prepared.modality), key=lambda each: -each.score)


def _over_cells(programme: Candidate, activity: Array) -> Candidate:
    (bicluster,) = over_samples(
        [group_of(programme)], activity[None], AXIS if programme.kind == AXIS else GRADED
    )
    return replace(bicluster, score=programme.score, log10_p=programme.log10_p, tolerance=math.nan)
