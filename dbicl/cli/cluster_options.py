"""The flags that say where a search runs, and whether it can resume."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any

import click

_COUNT = click.IntRange(min=1)
_OPTIONS = [
    click.option(
        "--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler (an address or a .json file)."
    ),
    click.option("--workers", type=_COUNT, metavar="N", help="Run on N worker processes on this machine."),
    click.option("--slurm", type=_COUNT, metavar="N", help="Run on up to N SLURM jobs, over TLS."),
    click.option("--threads", type=_COUNT, metavar="N", help="Threads of each worker, or of this process."),
    click.option(
        "--memory-limit", metavar="SIZE", help="Memory of each worker, or of this process, as in 8GB."
    ),
    click.option("--checkpoint", metavar="DIR", help="Keep finished stages here, and resume from them."),
    click.option("--dry-run", is_flag=True, help="Print the partitions, memory and time, and run nothing."),
    click.option("--progress/--no-progress", default=None, help="Show a bar.  [default: in a terminal]"),
]


def cluster_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the flags. The command gets ``dry_run``, and ``execution``: client, progress and checkpoint."""

    @wraps(command)
    def with_execution(*args: Any, progress: bool | None, checkpoint: str | None, **keywords: Any) -> None:
        place = {
            name: keywords.pop(name) for name in ("scheduler", "workers", "slurm", "threads", "memory_limit")
        }
        execution = {"client": _client(**place), "progress": progress, "checkpoint": checkpoint}
        with _exit_on_terminate():
            command(*args, execution=execution, **keywords)

    decorated: Callable[..., None] = with_execution
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated


def _client(
    scheduler: str | None,
    workers: int | None,
    slurm: int | None,
    threads: int | None,
    memory_limit: str | None,
) -> Any:
    if sum(choice is not None for choice in (scheduler, workers, slurm)) > 1:
        raise click.UsageError("Give only one of --scheduler, --workers and --slurm.")
    if scheduler is not None:
        if threads or memory_limit:
            raise click.UsageError("With --scheduler, set threads and memory where its workers are started.")
        return scheduler
    from dbicl.engine.capacity import Launch, parse_memory

    memory = None if memory_limit is None else parse_memory("--memory-limit", memory_limit)
    if not (workers or slurm):
        from dbicl.engine.threads import Threads

        return Threads(threads, memory)
    from dbicl.engine import clusters

    if slurm:
        start = partial(clusters.slurm_cluster, slurm, n_threads=threads, memory_limit=memory)
        return Launch(clusters.slurm_capacity(slurm, threads, memory), start)
    start = partial(clusters.local_cluster, workers, n_threads=threads, memory_limit=memory)
    return Launch(clusters.local_capacity(workers, threads, memory), start)


@contextmanager
def _exit_on_terminate() -> Iterator[None]:
    """SLURM and Kubernetes send SIGTERM first. Unwinding then cancels jobs and deletes spilled files."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
