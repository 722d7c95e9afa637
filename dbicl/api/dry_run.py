"""What a search would cover, and how much time and memory it would take."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from dbicl.engine.plan import MOST_COLS_AT_ONCE, Plan, in_units, plan_run
from dbicl.engine.runner import MOST_SHARES, Engine
from dbicl.engine.spill import HELD_SHARE
from dbicl.engine.staging import needs_restaging
from dbicl.engine.threads import Threads
from dbicl.model.display import counted
from dbicl.model.options import FEWEST_ROWS, check_count
from dbicl.prepare.background import MOST_COLS
from dbicl.prepare.cell_blocks import are_cells
from dbicl.prepare.profiles import SECONDS_A_PAIR, SECONDS_A_PRODUCT
from dbicl.seeds.coverage import plan_coverage
from dbicl.seeds.pairs import groups_to_cover


class Cost(NamedTuple):
    """Seconds of one core at default options. The scale benchmarks print estimates beside times."""

    a_cell: float
    a_row: float
    n_passes: int
    """Over all the partitions."""


COSTS = {"find": Cost(7e-8, 2e-6, 60), "bicspam": Cost(1.2e-7, 0, 20), "unibic": Cost(4.5e-7, 0, 50)}
SINGLE_CELLS = Cost(1e-8, 0, 50)
SECONDS_A_COUNT, BYTES_A_COUNT = 3e-7, 8
"""For each value of single cells that is not 0."""
SECONDS_A_TRIPLE = 3e-11
"""For each row, where BicSPAM counts all triples of columns."""
SECONDS_A_SUBSEQUENCE_CELL = 1e-9
SECONDS_A_SPILLED_BYTE = 5e-9
SERIAL_SECONDS, SECONDS_A_TASK = 2.0, 0.001
"""What the client and a cluster's scheduler take, which no number of workers shares."""


@dataclass(frozen=True)
class Estimate:
    plan: Plan
    work: float
    """Seconds of one core."""
    n_passes: int
    held_bytes: int
    """Of all partitions. What the workers' memory cannot take spills to their disks."""
    notes: dict[str, str]

    @property
    def peak_bytes(self) -> int:
        """The most that a worker uses, since it holds what it has room for. Partitions never lie evenly."""
        capacity, least = self.plan.capacity, self.plan.worker_bytes
        wanted = least + self.held_bytes * min(1, 2 / max(1, capacity.n_workers))
        return int(min(wanted, max(capacity.memory_limit or math.inf, least)))

    @property
    def seconds(self) -> float:
        """Workers share the work, as far as there are partitions, but not the client's or the scheduler's."""
        plan, capacity = self.plan, self.plan.capacity
        spills = 0 < capacity.n_workers * capacity.memory_limit * HELD_SHARE < self.held_bytes
        work = self.work + spills * self.held_bytes * SECONDS_A_SPILLED_BYTE
        n_threads = min(max(1, capacity.n_workers) * capacity.n_threads, MOST_SHARES * plan.n_partitions)
        n_tasks = self.n_passes * max(
            n_threads, capacity.count_bundles(plan.n_partitions, plan.partition_cells)
        )
        return SERIAL_SECONDS + (capacity.n_workers > 1) * n_tasks * SECONDS_A_TASK + work / n_threads

    def __str__(self) -> str:
        plan, capacity = self.plan, self.plan.capacity
        limit = f", of {in_units(capacity.memory_limit)}" if capacity.memory_limit else ""
        workers = f"{capacity.n_workers:,}, with {counted(capacity.n_threads, 'thread')} each"
        lines = {
            "method": plan.method,
            "matrix": "{:,} × {:,}".format(*plan.matrix.shape),
            **self.notes,
            "workers": workers if capacity.n_workers else "none yet",
            "memory a worker": f"{in_units(plan.worker_bytes, up=True)} needed{limit}",
            "used at the most": f"{in_units(self.peak_bytes, up=True)} a worker, since it holds what fits",
            "held in all": f"{in_units(self.held_bytes)}; what does not fit spills",
            "time": f"about {_duration(self.seconds)}, more on rich data",
            "work": f"about {_duration(self.work)} of one core, apart from spilling and scheduling",
        }
        return "\n".join(f"{name:<17}{text}" for name, text in lines.items())


def estimate_run(
    matrix: xr.DataArray,
    method: str,
    partition_rows: int | None = None,
    covered_rows: int | None = None,
    client: Any = None,
) -> Estimate:
    """It starts no cluster, and reads only the few values that tell whether these are single cells."""
    plan, (n_rows, n_cols) = plan_run(matrix, method, partition_rows, client), matrix.shape
    if covered_rows is not None:
        check_count("covered_rows", covered_rows, FEWEST_ROWS)
    with Engine(Threads(), progress=False) as engine:
        if method == "find" and are_cells(matrix, engine):
            return _for_cells(plan)
    cost, restaged = COSTS[method], needs_restaging(matrix, plan.edges)
    notes = {
        "partitions": f"{plan.n_partitions:,} of up to {plan.edges[1]:,} rows",
        "restaging": f"{in_units(matrix.nbytes)}, from columns to rows" if restaged else "none",
    }
    work = matrix.size * cost.a_cell + n_rows * cost.a_row
    if method == "bicspam" and n_cols <= MOST_COLS_AT_ONCE:
        work += n_rows * n_cols**3 * SECONDS_A_TRIPLE
    if method == "find":
        coverage = plan_coverage((n_rows, n_cols), plan.edges, covered_rows)
        covered_rows, n_pairs = coverage.rows, coverage.n_pairs
        work += n_pairs * (SECONDS_A_PAIR + SECONDS_A_PRODUCT * min(n_cols, MOST_COLS))
    elif covered_rows is not None:
        n_pairs = n_rows * (n_rows - 1) // (2 * groups_to_cover(covered_rows, np.diff(plan.edges)))
        work += n_pairs * n_cols * SECONDS_A_SUBSEQUENCE_CELL
    if covered_rows is not None:
        notes["depth"] = f"{n_pairs:,} pairs of rows, which covers biclusters of {covered_rows:,} rows"
    held_bytes = plan.rank_bytes + matrix.nbytes * (restaged or plan.keeps_values)
    return Estimate(plan, work, cost.n_passes, held_bytes, notes)


def _for_cells(plan: Plan) -> Estimate:
    """Their counts are held sparse. Those of a few cells, or genes, tell how many there are."""
    matrix = plan.matrix
    by_cell = needs_restaging(matrix, plan.edges)
    share = float(((matrix[:, :256] if by_cell else matrix[:: 1 + len(matrix) // 64, :4096]) != 0).mean())
    work = matrix.size * (SINGLE_CELLS.a_cell + share * SECONDS_A_COUNT)
    held_bytes = int(matrix.size * share * BYTES_A_COUNT) + matrix.nbytes * (
        plan.keeps_values and not by_cell
    )
    notes = {"single cells": f"about {share:.0%} of the counts are not 0, and only those are held"}
    return Estimate(plan, work, SINGLE_CELLS.n_passes, held_bytes, notes)


def _duration(seconds: float) -> str:
    for unit, length in (("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return counted(round(seconds / length), unit)
    return counted(max(1, round(seconds)), "second")
