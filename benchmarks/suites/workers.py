"""What more workers gain, and what they cost the client and the scheduler."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import dask
import psutil

import dbicl
from benchmarks.faults import contents
from benchmarks.figures import Bytes, Seconds, Share, at_least, at_most, holds, ratio
from benchmarks.harness import Bench, Row, once, part
from benchmarks.projection import Overheads, grown, projected, trace
from benchmarks.suites.scale import (
    METHODS,
    SMALL,
    frequent,
    load_kernels,
    peak_memory,
    searcher,
    stored,
    tall,
    wide,
)
from dbicl.api.dry_run import estimate_run
from dbicl.engine.capacity import Capacity
from dbicl.engine.partitions import borders
from dbicl.engine.remote import ClusterRunner
from dbicl.engine.runner import Engine
from dbicl.engine.workers import Workers

LONG_JOBS = {"find": wide(5000, 200_000), "bicspam": frequent(6_000_000), "unibic": tall(1_200_000)}
"""Each takes one core a minute or more."""


def realistic(bench: Bench, shape: tuple[int, int]) -> tuple[Path, dbicl.Biclusters]:
    matrix, truth = dbicl.simulate(
        shape,
        background="realistic",
        programmes=bench.pick(10, 2),
        chunks="auto",
        dtype="float32",
        seed=bench.seed,
    )
    dbicl.convert(matrix, path := bench.scratch / f"realistic-{shape[0]}x{shape[1]}.zarr", progress=False)
    return path, truth


def load_wide_kernels(bench: Bench, client: Any) -> None:
    """Those of `find`, for ranks of four bytes too."""
    load_kernels(bench, "find", client)
    for layout in bench.pick([((40, 70_000), [(10, 10_000)])], []):
        searcher("find", stored(bench, layout)[0], partition_rows=10)(client=client)


@part(timed=True)
def two_workers(bench: Bench) -> Iterator[Row]:
    """Two worker processes of one thread against one. On two cores, one worker leaves a core to the scheduler
    and the client, and two must share with them.
    """
    # With memory to spare, so that the lone worker is not slowed by spilling.
    with dbicl.local_cluster(1, n_threads=1) as one, dbicl.local_cluster(2, n_threads=1) as two:
        for method in bench.pick(METHODS, ["find"]):
            layout = bench.pick(LONG_JOBS[method], SMALL)
            search = searcher(method, stored(bench, layout)[0])
            for client in (one, two):
                load_kernels(bench, method, client)
            alone, together = (once(partial(search, client=client)) for client in (one, two))
            yield {
                "method": f"`{method}`",
                "matrix": layout[0],
                "one worker": at_least(alone.seconds, Seconds(60)),
                "two workers": together.seconds,
                "speed-up": at_least(ratio(alone.seconds, together.seconds), 1.8),
                "identical": holds(contents(alone.value) == contents(together.value)),
            }


@part(timed=False)
def coordination(bench: Bench) -> Iterator[Row]:
    """CPU time, with the work cut up as for 32 workers and run on two. The client's process also holds the
    scheduler and the workers' supervisors.
    """
    sizes, submit = list[int](), ClusterRunner._submit

    def counted(runner: Any, graph: Any, places: Any) -> Any:
        sizes.append(len(graph._packed))
        return submit(runner, graph, places)

    def clocks() -> tuple[float, float]:
        return time.process_time(), sum(client.run(time.process_time).values())

    with dbicl.local_cluster(2, n_threads=1) as client:
        client.capacity = Capacity(32, 1, client.capacity.memory_limit)
        for method in bench.pick(METHODS, ["find"]):
            layout = bench.pick(LONG_JOBS[method], SMALL)
            search = searcher(method, stored(bench, layout)[0])
            load_kernels(bench, method, client)
            sizes.clear()
            with (
                patch.object(Workers, "n_threads", lambda _: 32),
                patch.object(ClusterRunner, "_submit", counted),
            ):
                before, _, after = clocks(), search(client=client), clocks()
            here, there = (Seconds(end - start) for start, end in zip(before, after, strict=True))
            yield {
                "method": f"`{method}`",
                "matrix": layout[0],
                "graphs": len(sizes),
                "tasks": sum(sizes),
                "workers": there,
                "client and scheduler": here,
                "share": at_most(Share(here / (here + there)), 0.02),
            }


@part(timed=False)
def waiting(bench: Bench) -> Iterator[Row]:
    """A round of 1,000 tasks waits a minute on a cluster with no workers. Growth in the second half."""
    seen, watch = list[tuple[int, int]](), Workers.watch

    def look(workers: Workers) -> None:
        seen.append((psutil.Process().memory_info().rss, len(asyncio.all_tasks(client.loop.asyncio_loop))))
        watch(workers)

    with (
        dbicl.local_cluster(1) as client,
        dask.config.set({"dbicl.worker-timeout": bench.pick("60s", "1s")}),
        patch.object(Workers, "watch", look),
        Engine(client, progress=False) as engine,
        suppress(dbicl.InputError),
    ):
        client.cluster.scale(0)
        while client.nthreads():
            time.sleep(0.1)
        engine.gather(abs, [(0,)] * 1000)
    memory, n_tasks = (end - start for start, end in zip(seen[len(seen) // 2], seen[-1], strict=True))
    yield {"memory": at_most(Bytes(max(0, memory)), Bytes(10**6)), "asyncio tasks": at_most(n_tasks, 5)}


@part(timed=True)
def out_of_core(bench: Bench) -> Iterator[Row]:
    """`find` on the realistic background with ten programmes, on two workers of one thread and 3 GB each.
    The planned figures are those of `dbicl run --dry-run`.
    """
    path, truth = realistic(bench, shape := bench.pick((12_328, 100_000), (600, 60)))
    with dbicl.local_cluster(2, n_threads=1, memory_limit="3GB") as client:
        load_wide_kernels(bench, client)
        plan = estimate_run(dbicl.open_matrix(path), "find", None, None, client)
        found = once(searcher("find", path))
        yield {
            "matrix": shape,
            "recovery of genes": at_least(dbicl.scores.recovery(found.value, truth, over="rows"), 0.9),
            "time": found.seconds,
            "workers' CPU time": Seconds(sum(client.run(time.process_time).values())),
            "planned time": Seconds(plan.seconds),
            "apart by": at_most(ratio(*sorted([found.seconds, plan.seconds], reverse=True)), 1.5),
            "planned memory": Bytes(plan.peak_bytes),
            "worker's peak": at_most(peak_memory(client), Bytes(plan.peak_bytes)),
        }


@part(timed=False)
def projection(bench: Bench) -> Iterator[Row]:
    """A projection, not a measurement, by [this model](clusters.md#many-workers): `find` with
    `covered_rows=50` on 100 workers of one thread and 4 GB, from traces on the realistic background.
    Each step of the first matrix grows as it does between the last two, until it is of full size.
    """
    with dbicl.local_cluster(1, n_threads=1) as client:
        overheads = Overheads.measure(client)
    load_wide_kernels(bench, dbicl.Threads(1))
    traced = cache(lambda shape: trace(searcher("find", realistic(bench, shape)[0], covered_rows=50)))
    studies = {
        "LINCS": [(12_328, 20_000), (210, 20_000), (210, 1_300_000), (12_328, 1_300_000)],
        "methylation": [(32_000, 10_000), (32_000, 10_000), (96_000, 10_000), (850_000, 10_000)],
    }
    small = [(1200, 60), (600, 60), (1200, 60), (10**6, 60)]
    for study, (*shapes, shape) in bench.pick(studies, {"small": small}).items():
        axis = int(shape[0] == shapes[0][0])
        steps = grown(list(map(traced, shapes)), [each[axis] for each in (*shapes, shape)]).values()
        edges = borders(*shape, None)
        n_bundles = Capacity(100, 1, 4 * 10**9).count_bundles(len(edges) - 1, int(edges[1]) * shape[1])
        seconds = sum(projected(step, 100, len(edges) - 1, n_bundles, overheads) for step in steps)
        work = sum(step.work + step.serial for step in steps)
        yield {
            "study": study,
            "matrix": shape,
            "traced at": ", ".join(f"{rows:,} × {cols:,}" for rows, cols in dict.fromkeys(shapes)),
            "on one core": Seconds(work),
            "the client's": Seconds(sum(step.serial for step in steps)),
            "projected time": Seconds(seconds),
            "efficiency": at_least(Share(work / 100 / seconds), 0.7),
        }
