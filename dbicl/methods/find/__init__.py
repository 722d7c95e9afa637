"""The default search: programmes and orders, both judged against the background's own correlation."""

import sys
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from dbicl.methods.find.orders import find_orders
from dbicl.methods.find.programmes import as_biclusters, axes_through, in_turn, survey
from dbicl.methods.find.responses import find_responses, with_responses
from dbicl.model.arrays import Array
from dbicl.model.candidate import AXIS, Candidate
from dbicl.model.options import SearchOptions
from dbicl.model.ragged import flatten
from dbicl.prepare.pipeline import Prepared
from dbicl.refine.programmes import Group
from dbicl.select.programmes import without_echoes
from dbicl.select.shortlist import significant

DEFAULT_ROWS = 5
DEFAULT_COLS = 4

Rows = TypeVar("Rows", Group, Candidate)


def search(
    prepared: Prepared, options: SearchOptions, containing: Array | None, covered_rows: int | None = None
) -> tuple[list[Candidate], dict[str, Any]]:
    (n_rows, n_cols), stage, most = prepared.shape, prepared.engine.stage, options.max_biclusters
    fewest_rows = options.fewest_rows(n_rows, min(DEFAULT_ROWS, n_rows))
    min_cols = options.min_cols or min(DEFAULT_COLS, n_cols)
    options = replace(options, min_rows=fewest_rows, min_cols=min_cols, max_biclusters=sys.maxsize)
    if not prepared.usable.any():
        return [], {}

    named = np.empty(0, np.int64) if containing is None else containing
    background, coverage, neighbours, grown, axes = survey(
        prepared, fewest_rows, named, covered_rows, options.seed
    )

    wanted = _holding(containing, grown.programmes), _holding(containing, axes)
    tested = stage("testing programmes", as_biclusters, *wanted, background, prepared, options.alpha)
    programmes = significant(tested, prepared, options)
    groups = grown.programmes + grown.others + axes
    orders = _holding(containing, find_orders(prepared, options, background, neighbours, groups, programmes))
    if len(alone := np.setdiff1d(named, flatten([each.rows for each in orders + programmes], np.int64))):
        theirs = _holding(alone, axes_through(alone, background))
        programmes += significant(
            as_biclusters([], theirs, background, prepared, options.alpha), prepared, options
        )
    if len(named):
        programmes = [replace(each, score=_firmness(each, named)) for each in programmes]
    found = in_turn(orders + without_echoes(programmes, orders), prepared.modality)
    responses = stage("finding responses", find_responses, prepared, options.alpha)
    found = with_responses(_holding(containing, significant(responses, prepared, options)), found, prepared)
    found = sorted((each.upright() for each in found), key=lambda each: -each.score)
    notes = [coverage.in_words(n_cols)]
    if covered_rows is not None and covered_rows < coverage.rows:
        notes.append(f"covered_rows is {covered_rows}, but no search can promise so few rows in this matrix.")
    if len(found) > most:
        notes.append(f"max_biclusters cut the list to its first {most:,} of {len(found):,} biclusters.")
    facts = {"covered_rows": coverage.rows, "covered_cols": coverage.cols, "pairs": coverage.n_pairs}
    return found[:most], {**facts, "found": len(found), "notes": notes}


def _firmness(programme: Candidate, named: Array) -> float:
    """A named row's own programme is the one that it belongs to most firmly, and an axis comes after."""
    assert programme.weights is not None
    return float(programme.weights[np.isin(programme.rows, named)].max()) / (1 + (programme.kind == AXIS))


def _holding(named: Array | None, found: list[Rows]) -> list[Rows]:
    return found if named is None else [each for each in found if np.isin(named, each.rows).any()]
