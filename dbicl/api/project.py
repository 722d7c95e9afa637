"""Tests a result on another matrix."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.analysis.corrections import adaptive_q, corrected
from dbicl.analysis.replication import FEWEST_GENES, GenePool
from dbicl.api.activity import matched_members
from dbicl.api.cohort import preparation_for
from dbicl.engine.runner import Engine
from dbicl.io.matrix import open_matrix
from dbicl.io.reading import notice
from dbicl.methods.projection import confirm
from dbicl.model.candidate import Candidate
from dbicl.model.display import counted
from dbicl.model.matching import match_labels
from dbicl.model.matrix import SAMPLE, axes_of
from dbicl.model.options import check_choice
from dbicl.prepare.member_rows import Reader
from dbicl.prepare.options import Preparation
from dbicl.prepare.pipeline import prepare
from dbicl.result.biclusters import Biclusters
from dbicl.result.display import with_hubs

_FIGURES = "correlation", "expected", "z", "disorder", "log10_p", "p", "p_adjusted", "bonferroni"
_COLUMNS = ["test", "matched_rows", "matched_cols", *_FIGURES]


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
    """See :meth:`Biclusters.project`."""
    check_choice("order", order, ("auto", "same", "new"))
    preparation = Preparation(column_effects=column_effects, min_count=min_count, batch=batch)
    matrix = open_matrix(data)
    axes = axes_of(matrix)
    record = preparation_for(result, matrix, axes, column_effects, batch)
    matched, index = _matched(result, axes, order), pd.Index(result.ids, name="bicluster")
    if not len(result):
        return with_hubs(pd.DataFrame(index=index, columns=_COLUMNS), result)
    lines: list[dict[str, Any]] = []
    orders: dict[int, tuple[Candidate, Candidate | None]] = {}
    with Engine(client, progress) as engine:
        pool = GenePool(Reader(matrix, axes, record, engine), matched)
        for place, (bicluster, own) in enumerate(zip(result, matched, strict=True)):
            lines.append({"test": "none", "matched_rows": len(own.rows), "matched_cols": len(own.cols)})
            genes = pool.with_controls(own)
            if len(genes.places) >= FEWEST_GENES and genes.controls.size:
                lines[place] |= pool.coherence(genes) | {"test": "correlation"}
            has_its_samples = bicluster.is_order and len(own.cols) >= max(len(bicluster.cols) / 3, 3)
            if len(genes.places) and (len(own.cols) >= 2 if order == "same" else has_its_samples):
                orders[place] = own, pool.control_order(own, genes)
        if orders:
            confirmed = confirm(list(orders.values()), prepare(matrix, axes, preparation, engine, None))
            for place, (log10_p, disorder) in zip(orders, confirmed, strict=True):
                lines[place] |= {"test": "same order", "disorder": disorder, "log10_p": log10_p}
    table = pd.DataFrame(lines, index, _COLUMNS).astype(dict.fromkeys(_FIGURES, float))
    tested = table["log10_p"].notna().to_numpy()
    p = 10 ** table["log10_p"].to_numpy()[tested]
    if len(p) < len(table):
        notice(
            f"Not tested: {counted(len(table) - len(p), 'bicluster')}. Each needs {FEWEST_GENES} features "
            "that vary in the matrix, and other features there to compare them with."
        )
    figures = p, adaptive_q(p), corrected(p)["bonferroni"]
    table.loc[tested, ["p", "p_adjusted", "bonferroni"]] = np.column_stack(figures)
    return with_hubs(table, result)


def _matched(result: Biclusters, axes: xr.Dataset, order: str) -> list[Candidate]:
    """Each bicluster, with those of its genes and samples that the other matrix has too."""
    col_of = match_labels(result.axes.get_index(SAMPLE), axes.get_index(SAMPLE))
    # With coherence="columns" its rows are ordered, and its columns are not.
    is_ordered = order != "new" and result.attrs.get("options", {}).get("coherence") != "columns"
    matched = []
    for bicluster, members in zip(result, matched_members(result, axes, most_probes=1), strict=True):
        # Two of our probes that match one row would correlate perfectly.
        rows, first = np.unique(members.rows, return_index=True)
        signs, cols = np.where(members.weights[first] < 0, -1, 1).astype(np.int8), col_of[bicluster.cols]
        # A negated column has no place in an order of ranks.
        kept = (cols >= 0) & (bicluster.col_signs > 0) & is_ordered
        matched.append(Candidate(rows, signs, cols[kept], bicluster.levels[kept]))
    return matched
