"""Tests a result on another matrix."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dbicl.analysis.activity import Members
from dbicl.analysis.corrections import adaptive_q, corrected
from dbicl.analysis.replication import FEWEST_GENES, Pool, evenly
from dbicl.api.activity import carried_over, judged
from dbicl.engine.runner import Engine
from dbicl.io.matrix import open_matrix
from dbicl.io.reading import notice
from dbicl.methods.projection import confirm
from dbicl.model.arrays import Array
from dbicl.model.candidate import CONSTANT, ORDER, Candidate
from dbicl.model.display import counted
from dbicl.model.matching import match_labels
from dbicl.model.matrix import SAMPLE, axes_of
from dbicl.model.options import check_choice
from dbicl.model.ragged import flatten
from dbicl.prepare.member_rows import Reader
from dbicl.prepare.options import Preparation
from dbicl.prepare.pipeline import prepare
from dbicl.result.biclusters import Biclusters

_MOST_STAND_INS = 1000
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
    record = judged(result, matrix, axes, column_effects, batch)
    genes = [_once_each(each) for each in carried_over(result, axes, every_probe=False)]
    orders = _orders(result, genes, axes, order)
    lines: list[dict[str, Any]] = [
        {"test": "none", "matched_rows": len(own.rows), "matched_cols": len(each.cols)}
        for own, each in zip(genes, orders, strict=True)
    ]
    index = pd.Index(result.ids, name="bicluster")
    if not len(result):
        return pd.DataFrame(index=index, columns=_COLUMNS)
    by_order: dict[int, tuple[Candidate, Candidate | None]] = {}
    with Engine(client, progress) as engine:
        chosen = [Members(*map(evenly, each)) for each in genes]
        members = np.unique(flatten([each.rows for each in chosen], np.int64))
        pool = Pool(Reader(matrix, axes, record, engine), members)
        for place, (rows, signs) in enumerate(chosen):
            varied = np.isin(rows, pool.rows)
            rows, signs = rows[varied], signs[varied]
            alike = pool.alike(rows) if len(rows) else None
            if alike is not None and len(rows) >= FEWEST_GENES:
                lines[place] |= pool.coherence(rows, signs, alike)._asdict() | {"test": "correlation"}
            if len(rows) and _takes_its_order(result[place].kind, result.n_cols[place], orders[place], order):
                stand_ins = None if alike is None else _stand_ins(orders[place], pool.rows[alike], signs)
                by_order[place] = orders[place], stand_ins
        if by_order:
            prepared = prepare(matrix, axes, preparation, engine, None)
            for place, (log10_p, disorder) in zip(
                by_order, confirm(list(by_order.values()), prepared), strict=True
            ):
                lines[place] |= {
                    "test": "same order",
                    "disorder": disorder,
                    "log10_p": log10_p,
                    "p": 10**log10_p,
                }
    table = pd.DataFrame(lines, index, _COLUMNS).astype(dict.fromkeys(_FIGURES, float))
    tested = table["p"].notna()
    if not tested.all():
        notice(
            f"Not tested: {counted((~tested).sum(), 'bicluster')}. Each needs {FEWEST_GENES} features that "
            "vary in the matrix, and other features there to compare them with."
        )
    p = table["p"][tested].to_numpy()
    table.loc[tested, "p_adjusted"], table.loc[tested, "bonferroni"] = (
        adaptive_q(p),
        corrected(p)["bonferroni"],
    )
    return table.assign(log10_p=table["log10_p"].fillna(np.log10(table["p"].where(table["p"] > 0))))


def _once_each(members: Members) -> Members:
    """Two of our probes that match one row would correlate perfectly."""
    rows, first = np.unique(members.rows, return_index=True)
    return Members(rows, np.where(members.weights[first] < 0, -1, 1).astype(np.int8))


def _orders(result: Biclusters, genes: list[Members], axes: xr.Dataset, order: str) -> list[Candidate]:
    """Each bicluster, with those of its samples that the other matrix has too."""
    col_of = match_labels(result.axes.get_index(SAMPLE), axes.get_index(SAMPLE))
    # Its rows are ordered and its columns are not.
    if order == "new" or result.attrs.get("options", {}).get("coherence") == "columns":
        col_of = np.full(len(col_of), -1)
    orders = []
    for bicluster, own in zip(result, genes, strict=True):
        cols = col_of[bicluster.cols]
        # A negated column has no place in an order of ranks.
        kept = (cols >= 0) & (bicluster.col_signs > 0)
        orders.append(Candidate(*own, cols[kept], bicluster.levels[kept]))
    return orders


def _takes_its_order(kind: str, n_cols: int, matched: Candidate, order: str) -> bool:
    if order == "same":
        return len(matched.cols) >= 2
    return kind in (ORDER, CONSTANT) and len(matched.cols) >= max(n_cols / 3, 3)


def _stand_ins(order: Candidate, alike: Array, signs: Array) -> Candidate:
    """Other rows of like level and variance, each under the sign of the member that it stands in for."""
    rows, first = np.unique(alike.T, return_index=True)
    some = evenly(np.arange(len(rows)), _MOST_STAND_INS)
    return Candidate(rows[some], signs[first[some] % len(signs)], order.cols, order.levels)
