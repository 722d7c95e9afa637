"""The plan of a run: its partitions, the memory that a worker needs, and an estimate of its time."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from dbicl.engine.capacity import Capacity, Launch
from dbicl.engine.partitions import borders
from dbicl.engine.runner import MOST_SHARES, Engine
from dbicl.engine.spill import HELD_SHARE
from dbicl.engine.staging import needs_restaging
from dbicl.engine.threads import ThreadRunner
from dbicl.model.errors import InputError
from dbicl.model.ranks import code_type

PROCESS_BYTES = 300 * 10**6
"""Python with its libraries and kernels loaded."""

BYTES_A_CELL = 24
"""What a task takes at most for each cell of its partition: the values, their ranks and working copies."""

START_SECONDS = 1.0
SECONDS_A_SPILLED_BYTE = 7e-8
"""Over a whole run, whose rounds each read it back."""

SERIAL_SHARE = 0.01
"""Of the work, what the client does alone."""
SECONDS_A_ROUND, SECONDS_A_TASK = 0.01, 0.001
"""What a cluster's scheduler takes, which no number of workers shares."""

MOST_COLS_AT_ONCE = 256
"""BicSPAM mines a wider matrix in blocks of columns, on a sample alone."""

USABLE_SHARE = 0.8
"""A Dask worker pauses above this share of its memory limit."""


@dataclass(frozen=True)
class Cost:
    """A method's use of one core at default options. The scale benchmarks print plans beside times."""

    seconds_per_cell: float
    n_rounds: int
    """Over all partitions."""
    held_copies: float = 1.0
    """All that it holds, in sizes of the ranks."""
    index_bytes: int = 0
    """The most that it spends on a bitset for each pair of a partition's columns."""
    seconds_per_triple: float = 0.0
    """For each row, where it counts all triples of columns, as it does up to ``MOST_COLS_AT_ONCE``."""


COSTS = {
    "find": Cost(1.2e-7, 100, held_copies=3),
    "bicspam": Cost(1.2e-7, 20, held_copies=4, index_bytes=300 * 10**6, seconds_per_triple=3e-11),
    "unibic": Cost(4.5e-7, 50, held_copies=2),
}


@dataclass(frozen=True)
class Plan:
    method: str
    shape: tuple[int, int]
    n_partitions: int
    partition_rows: int
    chunk_bytes: int
    restaged_bytes: int
    capacity: Capacity
    pair_seconds: float = 0.0
    """Of one core, for comparing pairs of rows. These are independent tasks, which all workers share."""
    depth: str = ""

    @property
    def held_bytes(self) -> int:
        """Of all partitions. What the workers' memory cannot take spills to their disks."""
        rank_bytes = math.prod(self.shape) * code_type(self.shape[1]).itemsize
        return int(rank_bytes * COSTS[self.method].held_copies)

    @property
    def task_bytes(self) -> int:
        n_cells = self.partition_rows * self.shape[1]
        return n_cells * BYTES_A_CELL + min(COSTS[self.method].index_bytes, n_cells * self.shape[1] // 8)

    @property
    def worker_bytes(self) -> int:
        """The least memory limit that serves: it follows from the partition, never from the matrix."""
        # A stored chunk is in memory twice while it is decoded.
        task = max(self.task_bytes, 2 * self.chunk_bytes)
        return int((PROCESS_BYTES + min(self.capacity.n_threads, self.n_partitions) * task) / USABLE_SHARE)

    @property
    def peak_bytes(self) -> int:
        """The most that a worker uses, since it holds what it has room for. Partitions never lie evenly."""
        held = (self.held_bytes + self.restaged_bytes) * min(1, 2 / max(1, self.capacity.n_workers))
        return int(
            min(self.worker_bytes + held, max(self.capacity.memory_limit or math.inf, self.worker_bytes))
        )

    @property
    def work(self) -> float:
        """Seconds of one core."""
        (n_rows, n_cols), cost = self.shape, COSTS[self.method]
        triples = n_cols**3 * cost.seconds_per_triple if n_cols <= MOST_COLS_AT_ONCE else 0
        return n_rows * (n_cols * cost.seconds_per_cell + triples) + self.pair_seconds

    @property
    def seconds(self) -> float:
        """Workers share the work, as far as there are partitions, but not the client's or the scheduler's."""
        capacity, work = self.capacity, self.work
        n_threads = min(max(1, capacity.n_workers) * capacity.n_threads, MOST_SHARES * self.n_partitions)
        if 0 < capacity.n_workers * capacity.memory_limit * HELD_SHARE < self.held_bytes:
            work += self.held_bytes * SECONDS_A_SPILLED_BYTE
        serial = START_SECONDS + SERIAL_SHARE * (self.work - self.pair_seconds)
        if capacity.n_workers > 1:
            n_tasks = capacity.count_bundles(self.n_partitions, self.partition_rows * self.shape[1])
            serial += COSTS[self.method].n_rounds * (SECONDS_A_ROUND + n_tasks * SECONDS_A_TASK)
        return serial + work / n_threads

    def check(self) -> None:
        """Refuse a run that cannot fit."""
        limit = self.capacity.memory_limit
        if not limit or self.worker_bytes <= limit:
            return
        cures = ["Raise the memory limit"]
        if min(self.capacity.n_threads, self.n_partitions) > 1:
            cures.append("use fewer threads")
        if self.task_bytes < 2 * self.chunk_bytes:
            cures.append(f"store the input in chunks smaller than {_size(self.chunk_bytes)}")
        elif self.partition_rows > 1:
            cures.append(f"lower partition_rows from {self.partition_rows}")
        raise InputError(
            f"This run needs {_size(self.worker_bytes, up=True)} of memory a worker, "
            f"and has {_size(limit)}. {', or '.join(cures)}."
        )

    def __str__(self) -> str:
        n_workers, n_threads = self.capacity.n_workers, self.capacity.n_threads
        limit = f", of {_size(self.capacity.memory_limit)}" if self.capacity.memory_limit else ""
        lines = {
            "method": self.method,
            "matrix": f"{self.shape[0]:,} × {self.shape[1]:,}",
            "partitions": f"{self.n_partitions:,} of up to {self.partition_rows:,} rows",
            "restaging": f"{_size(self.restaged_bytes)}, from columns to rows"
            if self.restaged_bytes
            else "none",
            "workers": f"{n_workers:,}, with {_count(n_threads, 'thread')} each" if n_workers else "none yet",
            "memory a worker": f"{_size(self.worker_bytes, up=True)} needed{limit}",
            "used at the most": f"{_size(self.peak_bytes, up=True)} a worker, since it holds what fits",
            "held in all": f"{_size(self.held_bytes + self.restaged_bytes)}; what does not fit spills",
            "time": f"about {_duration(self.seconds)}, more on rich data",
            "work": f"about {_duration(self.work)} of one core, apart from spilling and scheduling",
            "depth": self.depth,
        }
        return "\n".join(f"{name:<17}{text}" for name, text in lines.items() if text)


def make_plan(matrix: xr.DataArray, method: str, partition_rows: int | None, capacity: Capacity) -> Plan:
    """Reads no values."""
    n_rows, n_cols = matrix.shape
    edges = borders(n_rows, n_cols, partition_rows)
    chunk_cells = math.prod(map(max, matrix.chunks)) if matrix.chunks else 0
    return Plan(
        method=method,
        shape=(n_rows, n_cols),
        n_partitions=len(edges) - 1,
        partition_rows=int(np.diff(edges).max()),
        chunk_bytes=chunk_cells * matrix.dtype.itemsize,
        restaged_bytes=matrix.size * matrix.dtype.itemsize if needs_restaging(matrix, edges) else 0,
        capacity=capacity,
    )


def plan_run(matrix: xr.DataArray, method: str, partition_rows: int | None, client: Any = None) -> Plan:
    """The plan for ``--dry-run``. It starts no cluster and reads no values."""
    if isinstance(client, Launch):
        return make_plan(matrix, method, partition_rows, client.capacity)
    with Engine(client, progress=False) as engine:
        plan = plan_on(engine, matrix, method, partition_rows)
        return replace(plan, capacity=engine.runner.capacity())


def plan_on(engine: Engine, matrix: xr.DataArray, method: str, partition_rows: int | None) -> Plan:
    """Where the user gave no number of threads, this lowers it to what the memory can serve."""
    runner = engine.runner
    if not isinstance(runner, ThreadRunner):
        return make_plan(matrix, method, partition_rows, runner.capacity())
    plan = make_plan(matrix, method, partition_rows, Capacity(1, runner.n_threads, 0))
    while not runner.fits(plan.worker_bytes):
        if runner.n_threads == 1 or not runner.may_use_fewer:
            return replace(plan, capacity=runner.capacity())
        runner.n_threads -= 1
        plan = replace(plan, capacity=Capacity(1, runner.n_threads, 0))
    return plan


def _size(n_bytes: int, up: bool = False) -> str:
    """Rounded ``up`` where the user may copy the figure into an option."""
    power = min(4, max(1, (len(str(n_bytes)) - 1) // 3))
    tenths = (math.ceil if up else round)(n_bytes * 10 / 1000**power)
    return f"{tenths / 10:g} {'kMGT'[power - 1]}B"


def _duration(seconds: float) -> str:
    for unit, length in (("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return _count(round(seconds / length), unit)
    return _count(max(1, round(seconds)), "second")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
