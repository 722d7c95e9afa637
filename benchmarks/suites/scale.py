"""Large matrices from Zarr: on threads, on worker processes, and with workers and clients killed."""

import os
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import dbicl
from benchmarks.faults import a_worker_killed_in_each_stage, contents, kill_and_resume
from benchmarks.figures import Bytes, Seconds, at_least, at_most, holds, ratio
from benchmarks.harness import Bench, Row, once, part, warm
from dbicl.api.dry_run import estimate_run

METHODS = ("find", "bicspam", "unibic")
WORKER_MEMORY = 1_500_000_000

Layout = tuple[tuple[int, int], list[tuple[int, int]]]
"""A matrix's shape, and the shapes of the biclusters planted in it."""


def tall(n_rows: int) -> Layout:
    return (n_rows, 100), [(n_rows * 3 // 100, 12), (n_rows // 50, 15), (n_rows // 100, 20)]


def wide(n_cols: int, n_rows: int = 20_000) -> Layout:
    return (n_rows, n_cols), [(n_rows // 50, n_cols // 20)] * 3


def frequent(n_rows: int) -> Layout:
    """BicSPAM's defaults look for patterns that a fair share of the rows follow."""
    return (n_rows, 60), [(n_rows // 8, 8), (n_rows // 9, 9)]


GTEX: Layout = (56_200, 17_382), [(30, 2000)] * 10
FEW_ROWS: Layout = (1_000_000, 100), [(200, 30)] * 10
SMALL: Layout = (1200, 30), [(150, 10)] * 2


def stored(
    bench: Bench, layout: Layout, noise: float = 0.05, background: str = "gaussian"
) -> tuple[Path, dbicl.Biclusters]:
    shape, blocks = layout
    matrix, truth = dbicl.simulate(
        shape,
        blocks=blocks,
        noise=noise,
        background=background,
        chunks="auto",
        dtype="float32",
        seed=bench.seed,
    )
    path = bench.scratch / f"{shape[0]}x{shape[1]}-{noise}-{background}.zarr"
    if not path.exists():
        dbicl.convert(matrix, path, progress=False)
    return path, truth


def searcher(method: str, path: Path, **options: Any) -> Any:
    return partial(getattr(dbicl, method), path, progress=False, **options)


def load_kernels(bench: Bench, method: str, client: Any) -> None:
    """On every worker, for ranks of one byte and of two."""
    for layout in bench.pick([tall(3000), wide(400, 1500)], []):
        searcher(method, stored(bench, layout)[0], partition_rows=500)(client=client)


def workers_of(n_workers: int) -> Any:
    return dbicl.local_cluster(n_workers, n_threads=1, memory_limit=WORKER_MEMORY)


def peak_memory(client: Any) -> Bytes:
    # Not getrusage, whose peak a worker inherits from the process that started it.
    statuses = client.run(Path("/proc/self/status").read_text).values()
    return Bytes(1024 * max(int(status.split("VmHWM:")[1].split()[0]) for status in statuses))


@part(timed=True)
def tall_and_wide(bench: Bench) -> Iterator[Row]:
    """`find` on two threads, reading float32 from Zarr, beside `numpy.argsort(x, axis=1)` on the same values
    in memory. The tall matrix has ten exact orders of 200 × 30, and the wide one three of 400 × 250.
    """
    threads = dbicl.Threads(2)
    load_kernels(bench, "find", threads)
    for layout, background in product(bench.pick([FEW_ROWS, wide(5000)], [SMALL]), ["gaussian", "realistic"]):
        path, truth = stored(bench, layout, 0, background)
        values = dbicl.open_matrix(path).values
        sorting = warm(partial(np.argsort, values, axis=1), repeats=3, budget=3).seconds
        found = once(partial(searcher("find", path), client=threads))
        yield {
            "matrix": layout[0],
            "background": background,
            "recovery": at_least(dbicl.scores.recovery(found.value, truth), 0.95),
            "`find`": found.seconds,
            "`argsort`": sorting,
            "ratio": at_most(ratio(found.seconds, sorting), 15),
        }


@part(timed=True)
def growth(bench: Bench) -> Iterator[Row]:
    """`find` with ten times the rows, or the columns, on two workers of one thread and 1.5 GB each.
    The planted biclusters grow with the matrix.
    """
    pairs = [(tall(100_000), tall(1_000_000)), (wide(500), wide(5000))]
    with workers_of(bench.pick(2, 1)) as client:
        load_kernels(bench, "find", client)
        processes = client.run(os.getpid)
        for layouts in bench.pick(pairs, [(SMALL, ((3000, 30), SMALL[1]))]):
            inputs = [stored(bench, layout) for layout in layouts]
            small, large = (once(searcher("find", path)) for path, _ in inputs)
            yield {
                "from": layouts[0][0],
                "to": layouts[1][0],
                "time before": small.seconds,
                "time after": large.seconds,
                "ratio": at_most(ratio(large.seconds, small.seconds), 12),
                "CE after": dbicl.scores.ce(large.value, inputs[1][1]),
                "worker's peak": peak_memory(client),
                "no restart": holds(client.run(os.getpid) == processes),
            }


@part(timed=True)
def gtex(bench: Bench) -> Iterator[Row]:
    """`find` on a float32 store of GTEx's shape, with ten exact orders of 30 × 2,000 in N(0, 1), on two
    workers of one thread and 1.5 GB each. The planned figures are those of `dbicl run --dry-run`.
    """
    layout = bench.pick(GTEX, SMALL)
    path, truth = stored(bench, layout, 0)
    matrix = dbicl.open_matrix(path)
    with workers_of(bench.pick(2, 1)) as client:
        processes, plan = client.run(os.getpid), estimate_run(matrix, "find")
        found = once(searcher("find", path))
        yield {
            "matrix": layout[0],
            "size": Bytes(matrix.nbytes),
            "recovery": at_least(dbicl.scores.recovery(found.value, truth), 0.9),
            "time": at_most(found.seconds, 240),
            "planned time": Seconds(plan.seconds),
            "worker's peak": peak_memory(client),
            "planned memory": Bytes(plan.peak_bytes),
            "no restart": holds(client.run(os.getpid) == processes),
        }


@part(timed=False)
def faults(bench: Bench) -> Iterator[Row]:
    """SIGKILL to one of two workers in each stage of a run, and to the client of another after its 1st, 2nd,
    4th, … stage. Results are compared, bit for bit, with an undisturbed run on threads.
    """
    path, _ = stored(bench, bench.pick(tall(10_000), SMALL))
    with workers_of(2) as client:
        for method in bench.pick(METHODS, ["find"]):
            search = searcher(method, path, partition_rows=1000)
            expected = contents(search(client=dbicl.Threads()))
            with a_worker_killed_in_each_stage(client) as stages:
                disturbed = contents(search(client=client))
            result = bench.scratch / f"{method}.zarr"
            options = ["--method", method, "--partition-rows", 1000, "--checkpoint", bench.scratch / method]
            n_deaths = kill_and_resume(["run", path, "-o", result, *options], bench.pick(2, 1000))
            yield {
                "method": f"`{method}`",
                "workers killed": len(stages),
                "same result": holds(disturbed == expected),
                "clients killed": n_deaths,
                "same when resumed": holds(contents(dbicl.open_result(result)) == expected),
            }
