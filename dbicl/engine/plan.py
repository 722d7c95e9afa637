"""The plan of a run: its partitions, and the memory that a worker needs for them."""

import math
from dataclasses import dataclass, replace
from typing import Any

import xarray as xr

from dbicl.engine.capacity import Capacity, Launch
from dbicl.engine.partitions import borders
from dbicl.engine.runner import Engine
from dbicl.engine.threads import ThreadRunner
from dbicl.model.arrays import Array
from dbicl.model.errors import InputError
from dbicl.model.ranks import code_type

PROCESS_BYTES = 300 * 10**6
"""Python with its libraries and kernels loaded."""
BYTES_A_CELL = 24
"""What a task takes at most for each cell of its partition: the values, their ranks and working copies."""
INDEX_BYTES = 300 * 10**6
"""The most that BicSPAM spends beside them, on a bitset for each pair of a partition's columns."""
HELD_COPIES = {"find": 2, "bicspam": 3, "unibic": 2}
"""All that a method holds, in sizes of the ranks."""
USABLE_SHARE = 0.8
"""A Dask worker pauses above this share of its memory limit."""
ROOMY_SHARE = 0.25
"""Stored values are kept, and so decoded only once, if that fills no more of the memory."""

MOST_COLS_AT_ONCE = 256
"""BicSPAM mines a wider matrix in blocks of columns, on a sample alone."""


@dataclass(frozen=True)
class Plan:
    """It reads no values."""

    matrix: xr.DataArray
    method: str
    edges: Array
    capacity: Capacity

    @property
    def n_partitions(self) -> int:
        return len(self.edges) - 1

    @property
    def partition_cells(self) -> int:
        return int(self.edges[1]) * self.matrix.shape[1]

    @property
    def rank_bytes(self) -> int:
        return self.matrix.size * code_type(self.matrix.shape[1]).itemsize * HELD_COPIES[self.method]

    @property
    def roomy_bytes(self) -> int:
        return int((self.rank_bytes + self.matrix.nbytes) / ROOMY_SHARE) if self.matrix.chunks else 0

    @property
    def keeps_values(self) -> bool:
        return 0 < self.roomy_bytes <= self.capacity.n_workers * self.capacity.memory_limit

    @property
    def chunk_bytes(self) -> int:
        return math.prod(map(max, self.matrix.chunks or [[0]])) * int(self.matrix.dtype.itemsize)

    @property
    def task_bytes(self) -> int:
        index = min(INDEX_BYTES, self.partition_cells * self.matrix.shape[1] // 8) * (
            self.method == "bicspam"
        )
        # A stored chunk is in memory twice while it is decoded.
        return max(self.partition_cells * BYTES_A_CELL + index, 2 * self.chunk_bytes)

    @property
    def worker_bytes(self) -> int:
        """The least memory limit that serves: it follows from the partition, never from the matrix."""
        n_tasks = min(self.capacity.n_threads, self.n_partitions)
        return int((PROCESS_BYTES + n_tasks * self.task_bytes) / USABLE_SHARE)

    def check(self) -> None:
        """Refuse a run that cannot fit."""
        limit = self.capacity.memory_limit
        if not limit or self.worker_bytes <= limit:
            return
        cures = ["Raise the memory limit"]
        if min(self.capacity.n_threads, self.n_partitions) > 1:
            cures.append("use fewer threads")
        if self.task_bytes == 2 * self.chunk_bytes:
            cures.append(f"store the input in chunks smaller than {in_units(self.chunk_bytes)}")
        elif self.edges[1] > 1:
            cures.append(f"lower partition_rows from {self.edges[1]}")
        raise InputError(
            f"This run needs {in_units(self.worker_bytes, up=True)} of memory a worker, "
            f"and has {in_units(limit)}. {', or '.join(cures)}."
        )


def plan_run(matrix: xr.DataArray, method: str, partition_rows: int | None, client: Any) -> Plan:
    """``client`` is an :class:`Engine`, or what one takes. This starts no cluster.

    Where the user gave no number of threads, it lowers the engine's to what the memory can serve.
    """
    edges = borders(matrix.shape[0], matrix.shape[1], partition_rows)
    if isinstance(client, Launch):
        return Plan(matrix, method, edges, client.capacity)
    if not isinstance(client, Engine):
        with Engine(client, progress=False) as engine:
            return replace(
                plan_run(matrix, method, partition_rows, engine), capacity=engine.runner.capacity()
            )
    if not isinstance(runner := client.runner, ThreadRunner):
        return Plan(matrix, method, edges, runner.capacity())
    plan = Plan(matrix, method, edges, Capacity(1, runner.n_threads, 0))
    plan = replace(plan, capacity=runner.capacity(max(plan.worker_bytes, plan.roomy_bytes)))
    while runner.may_use_fewer and runner.n_threads > 1 and plan.worker_bytes > plan.capacity.memory_limit:
        runner.n_threads -= 1
        plan = replace(plan, capacity=runner.capacity())
    return plan


def in_units(n_bytes: int, up: bool = False) -> str:
    """Rounded ``up`` where the user may copy the figure into an option."""
    power = min(4, max(1, (len(str(n_bytes)) - 1) // 3))
    tenths = (math.ceil if up else round)(n_bytes * 10 / 1000**power)
    return f"{tenths / 10:g} {'kMGT'[power - 1]}B"
