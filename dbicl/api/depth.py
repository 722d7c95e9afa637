"""What a search would cover, and what that adds to the plan of a run."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from dbicl.engine.partitions import borders
from dbicl.engine.plan import Plan, plan_run
from dbicl.model.options import FEWEST_ROWS, check_count
from dbicl.prepare.background import MOST_COLS
from dbicl.seeds.coverage import plan_coverage
from dbicl.seeds.pairs import groups_to_cover

SECONDS_A_PAIR, SECONDS_A_PRODUCT = 3e-10, 5e-12
SECONDS_A_SUBSEQUENCE_CELL = 1e-9


def priced_run(
    matrix: xr.DataArray,
    method: str,
    partition_rows: int | None,
    covered_rows: int | None,
    client: Any = None,
) -> Plan:
    """The plan for ``--dry-run``. It starts no cluster and reads no values."""
    plan, (n_rows, n_cols) = plan_run(matrix, method, partition_rows, client), matrix.shape
    edges = borders(n_rows, n_cols, partition_rows)
    if covered_rows is not None:
        check_count("covered_rows", covered_rows, FEWEST_ROWS)
    if method == "find":
        coverage = plan_coverage((n_rows, n_cols), edges, covered_rows)
        covered_rows, n_pairs = coverage.rows, coverage.n_pairs
        seconds = SECONDS_A_PAIR + SECONDS_A_PRODUCT * min(n_cols, MOST_COLS)
    elif covered_rows is not None:
        n_pairs = n_rows * (n_rows - 1) // (2 * groups_to_cover(covered_rows, np.diff(edges)))
        seconds = SECONDS_A_SUBSEQUENCE_CELL * n_cols
    else:
        return plan
    depth = f"{n_pairs:,} pairs of rows, which covers biclusters of {covered_rows:,} rows"
    return replace(plan, pair_seconds=n_pairs * seconds, depth=depth)
