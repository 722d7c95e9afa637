"""The default search: programmes and orders, both judged against the background's own correlation."""

import sys
from dataclasses import replace
from typing import Any

import numpy as np

from dbicl.methods.find.orders import find_orders
from dbicl.methods.find.programmes import as_biclusters, axes_through, in_turn, survey
from dbicl.methods.find.responses import find_responses, with_responses
from dbicl.model.arrays import Array
from dbicl.model.candidate import AXIS, Candidate
from dbicl.model.options import SearchOptions
from dbicl.model.ragged import flatten
from dbicl.prepare.background import Background
from dbicl.prepare.pipeline import Prepared
from dbicl.select.programmes import apart_from_orders
from dbicl.select.shortlist import holding, significant

DEFAULT_ROWS = 5
DEFAULT_COLS = 4


def search(
    prepared: Prepared, options: SearchOptions, containing: Array | None, covered_rows: int | None = None
) -> tuple[list[Candidate], dict[str, Any]]:
    (n_rows, n_cols), stage, most = prepared.shape, prepared.engine.stage, options.max_biclusters
    fewest_rows = options.fewest_rows(n_rows, min(DEFAULT_ROWS, n_rows))
    min_cols = options.min_cols or min(DEFAULT_COLS, n_cols)
    options = replace(options, min_rows=fewest_rows, min_cols=min_cols, max_biclusters=sys.maxsize)
    if not prepared.usable.any():
        return [], {}

    background, coverage, neighbours, grown, axes = survey(
        prepared, fewest_rows, containing, covered_rows, options.seed
    )
    wanted = holding(containing, grown.programmes), holding(containing, axes)
    tested = stage("testing programmes", as_biclusters, *wanted, background, prepared, options.alpha)
    programmes = significant(tested, prepared, options)
    groups = grown.programmes + grown.others + axes
    orders = holding(containing, find_orders(prepared, options, background, neighbours, groups, programmes))
    if containing is not None:
        programmes = _for_named(containing, programmes, orders, background, prepared, options)
    found = in_turn(orders + apart_from_orders(programmes, orders), prepared.modality)
    responses = stage("finding responses", find_responses, prepared, options.alpha)
    found = with_responses(holding(containing, significant(responses, prepared, options)), found, prepared)
    found = sorted((each.upright() for each in found), key=lambda each: -each.score)

    notes = [coverage.in_words(n_cols)]
    if covered_rows is not None and covered_rows < coverage.rows:
        notes.append(f"covered_rows is {covered_rows}, but no search can promise so few rows in this matrix.")
    facts = {"covered_rows": coverage.rows, "covered_cols": coverage.cols, "pairs": coverage.n_pairs}
    return found[:most], {**facts, "found": len(found), "notes": notes + cut_note(len(found), most)}


def cut_note(n_found: int, most: int) -> list[str]:
    return [f"max_biclusters cut the list to its first {most:,} of {n_found:,} biclusters."] * (
        n_found > most
    )


def _for_named(
    named: Array,
    programmes: list[Candidate],
    orders: list[Candidate],
    background: Background,
    prepared: Prepared,
    options: SearchOptions,
) -> list[Candidate]:
    """A named row's own programme is the one that it belongs to most firmly, or else its axis."""
    alone = np.setdiff1d(named, flatten([each.rows for each in orders + programmes], np.int64))
    axes = as_biclusters([], holding(alone, axes_through(alone, background)), background, prepared, 1)
    return [
        replace(each, score=float(each.weights[np.isin(each.rows, named)].max()) / (1 + (each.kind == AXIS)))
        for each in programmes + significant(axes, prepared, options)
        if each.weights is not None
    ]
