"""Tests a result on another matrix."""

from typing import Any

import numpy as np
import pandas as pd

from dbicl.engine.runner import Engine
from dbicl.io.matrix import open_matrix
from dbicl.methods.projection import confirm, with_new_order
from dbicl.model.arrays import Array
from dbicl.model.biclusters import Bicluster, Biclusters
from dbicl.model.candidate import Candidate
from dbicl.model.errors import InputError
from dbicl.model.matching import match_labels
from dbicl.model.matrix import FEATURE, SAMPLE, axes_of
from dbicl.model.options import SearchOptions, check_choice
from dbicl.prepare.options import Preparation
from dbicl.prepare.pipeline import prepare

FEWEST_TO_LEARN = 6
_COLUMNS = ["test", "matched_rows", "matched_cols", "disorder", "log10_p", "p", "p_adjusted", "samples"]


def project(
    result: Biclusters,
    data: Any,
    *,
    order: str = "auto",
    column_effects: str = "auto",
    min_count: float | None = None,
    batch: Any = None,
    client: Any = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """One line for each bicluster, with a p-value for its holding in ``data``.

    Features and samples are matched by label. With ``order="same"`` the matched rows are tested along the
    bicluster's own order. With ``"new"``, for a cohort of other samples, half of them choose an order and the
    other half are tested along it. ``"auto"`` takes the first where a third of its samples are there.
    A bicluster with too little matched to test has NaN. ``p_adjusted`` is Bonferroni's, over those tested.
    """
    check_choice("order", order, ("auto", "same", "new"))
    if result.attrs.get("options", {}).get("coherence") == "columns":
        raise InputError('A result with coherence="columns" orders its rows, and cannot be projected.')
    matrix = open_matrix(data)
    SearchOptions().check_shape(*matrix.shape)
    axes = axes_of(matrix)
    row_of, col_of = (
        match_labels(result.axes.get_index(dim), axes.get_index(dim)) for dim in (FEATURE, SAMPLE)
    )
    if (row_of < 0).all():
        raise InputError(
            f'No feature label is in both matrices: one has "{result.axes[FEATURE].values[0]}", '
            f'and the other "{axes[FEATURE].values[0]}". Give both the same kind of label.'
        )
    lines: list[dict[str, Any]] = []
    tested: dict[int, Candidate] = {}
    with Engine(client, progress) as engine:
        prepared = prepare(matrix, axes, Preparation(column_effects, min_count, batch), engine, None)
        for index, bicluster in enumerate(result):
            matched = _carried_over(bicluster, row_of, col_of)
            same = order == "same" or (
                order == "auto" and len(matched.cols) >= max(len(bicluster.cols) / 3, 3)
            )
            lines.append(
                {"test": "none", "matched_rows": len(matched.rows), "matched_cols": len(matched.cols)}
            )
            if len(matched.rows) >= (1 if same else FEWEST_TO_LEARN):
                matched = matched if same else with_new_order(matched, prepared)
                if len(matched.cols) >= 2:
                    tested[index] = matched
                    samples = axes[SAMPLE].values[matched.cols].tolist()
                    lines[index] |= {"test": "same order" if same else "new order", "samples": samples}
        for index, (log10_p, disorder) in zip(tested, confirm(list(tested.values()), prepared), strict=True):
            adjusted = min(1.0, 10**log10_p * len(tested))
            lines[index] |= {
                "disorder": disorder,
                "log10_p": log10_p,
                "p": 10**log10_p,
                "p_adjusted": adjusted,
            }
    return pd.DataFrame(lines, columns=_COLUMNS, index=pd.Index(result.ids, name="bicluster"))


def _carried_over(bicluster: Bicluster, row_of: Array, col_of: Array) -> Candidate:
    rows, cols = row_of[bicluster.rows], col_of[bicluster.cols]
    rising = np.argsort(rows)[np.count_nonzero(rows < 0) :]
    # A negated column has no place in an order of ranks.
    kept = (cols >= 0) & (bicluster.col_signs > 0)
    return Candidate(rows[rising], bicluster.signs[rising], cols[kept], bicluster.levels[kept])
