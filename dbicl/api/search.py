"""What the three methods share: prepare the matrix, search, and label the result."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import xarray as xr

from dbicl import __version__
from dbicl.api.activity import with_digest, with_weights_and_activity
from dbicl.engine.admission import admit, resume
from dbicl.engine.runner import Engine
from dbicl.model.arrays import Array
from dbicl.model.candidate import Candidate
from dbicl.model.matrix import FEATURE, SHEET, SOURCE, axes_of
from dbicl.model.options import SearchOptions
from dbicl.model.ranks import Ranks
from dbicl.prepare.cells import read_cells
from dbicl.prepare.notes import confounding, explanations
from dbicl.prepare.options import Preparation, design_of, sample_classes
from dbicl.prepare.pipeline import Prepared, prepare
from dbicl.prepare.pools import Pools, pool_cells
from dbicl.prepare.record import UNTOUCHED
from dbicl.result.biclusters import Biclusters

Search = Callable[[Prepared], tuple[list[Candidate], dict[str, Any]]]
"""Gives the biclusters, best first, and facts about the search as JSON values."""
CellSearch = Callable[[Pools], tuple[list[Candidate], Array, dict[str, Any]]]
"""The same for single cells, with the activity between them."""


def run_search(
    method: str,
    search: Search,
    matrix: xr.DataArray,
    options: SearchOptions,
    preparation: Preparation,
    method_options: Mapping[str, Any],
    *,
    client: Any,
    progress: bool | None,
    checkpoint: Any,
    search_cells: CellSearch | None = None,
) -> Biclusters:
    """``method_options`` are recorded in the result, and tell one checkpoint from another."""
    options.check_shape(*matrix.shape)
    axes = axes_of(matrix)
    classes = {name: sample_classes(name, getattr(preparation, name), axes) for name in ("batch", "groups")}
    classes["protect"] = design_of(preparation.protect, axes)
    asked = vars(preparation) | {
        name: each if each is None else each.tolist() for name, each in classes.items()
    }
    warnings = confounding(preparation, axes)
    _say(warnings, progress)

    def labelled(
        candidates: list[Candidate], record: dict[str, Any], facts: dict[str, Any], causes: Sequence[str] = ()
    ) -> Biclusters:
        if notes := [*warnings, *causes, *facts.get("notes", ())]:
            facts = {**facts, "notes": notes}
        attrs = {
            "method": method,
            "options": {**asdict(options), **method_options},
            "seed": options.seed,
            "version": __version__,
            **{key: matrix.attrs[key] for key in (SOURCE, SHEET, "reading") if key in matrix.attrs},
            "preparation": record,
            "search": facts,
        }
        return Biclusters.from_candidates(candidates, axes, attrs)

    with Engine(client, progress, checkpoint) as engine:
        run = admit(engine, matrix, method, options.partition_rows, options, asked, method_options)
        cells = read_cells(matrix, axes, preparation, engine) if search_cells else None
        pools = pool_cells(cells, axes, preparation) if cells else None
        # A checkpoint holds only what came of the pools, and a digest of the cells would make them dense.
        resume(engine, matrix if pools is None else pools.logs, options.partition_rows, run)
        engine.progress.enter_stage("ranking")
        if search_cells and pools:
            candidates, activity, facts = search_cells(pools)
            result, record = labelled(candidates, pools.record, facts), pools.record
            result = replace(result, sample_activity=activity, eligible=pools.usable)
            result = with_digest(result, matrix, engine, options.partition_rows)
        else:
            prepared = prepare(matrix, axes, preparation, engine, options.partition_rows)
            options.check_shape(*prepared.shape)
            candidates, facts = search(prepared)
            in_samples, record = [prepared.to_samples(each) for each in candidates], prepared.record
            result = labelled(in_samples, record, facts, explanations(prepared, candidates))
            result = replace(result, eligible=_eligible(result, prepared))
            del prepared  # Its partitions make room for the members' values.
            engine.progress.enter_stage("activity")
            unweighted = np.flatnonzero([each.weights is None for each in candidates])
            result = with_weights_and_activity(
                result, unweighted, matrix, record, engine, options.partition_rows
            )
    done = [f"{record['summary']}."] * (record["summary"] != UNTOUCHED)
    _say(done + result.notes[len(warnings) :], progress)
    return result


def _eligible(result: Biclusters, prepared: Prepared) -> Array | None:
    """The rows that were not set aside, flat, empty or left out by the user, unless that is all of them."""
    listed = result.attrs["options"].get("features")
    if listed is None and prepared.usable.sum() == prepared.shape[0]:
        return None
    eligible = np.concatenate(prepared.ranks.gather(_varied))
    if listed is not None:
        eligible &= result.axes.get_index(FEATURE).isin(listed)
    eligible[result.row_indices] = True
    return eligible


def _varied(ranks: Ranks) -> Array:
    return ranks.varied


def _say(lines: list[str], progress: bool | None) -> None:
    for line in lines if progress is not False else ():
        print(f"dbicl: {line}", file=sys.stderr)
