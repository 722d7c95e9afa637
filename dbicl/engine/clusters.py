"""Starts clusters with safe settings: loopback only on one machine, and TLS across machines."""

import logging
import shutil
import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from typing import Any, ClassVar

import dask
import distributed
from dask.system import CPU_COUNT
from distributed.system import MEMORY_LIMIT
from tornado.ioloop import PeriodicCallback

from dbicl.engine.capacity import Capacity, parse_memory
from dbicl.engine.spill import scratch_folder
from dbicl.model.errors import InputError
from dbicl.model.options import check_count

LOOPBACK = "127.0.0.1"
ANY_LOOPBACK_PORT = f"{LOOPBACK}:0"
_CLOSING_SECONDS = 120

# Dask's default has glibc return every freed array to the system, and the next task fault it in again.
# Partitions are larger than this, so spilling one still frees its memory.
REUSE_MEMORY = {"MALLOC_MMAP_THRESHOLD_": 2**22, "MALLOC_TRIM_THRESHOLD_": 2**26}
_WATCH_MEMORY = "distributed.worker.memory.monitor-interval"
_SETTINGS = {
    **{f"distributed.nanny.pre-spawn-environ.{name}": size for name, size in REUSE_MEMORY.items()},
    # These would wake the scheduler 150 times a second, only for the dashboard's sake.
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "2s",
    "distributed.worker.profile.enabled": False,
}


class _OwningClient(distributed.Client):
    """Closing it stops its cluster too."""

    capacity: Capacity

    def close(self, *args: Any, **kwargs: Any) -> Any:
        # The garbage collector closes a client again, and may do so while another cluster starts and holds
        # the lock that closing this one would wait for.
        cluster = None if self.status == "closed" else self.cluster
        closed = super().close(*args, **kwargs)  # type: ignore[no-untyped-call]
        if cluster is not None and not self.asynchronous:
            try:
                cluster.close(timeout=_CLOSING_SECONDS)
            except Exception as error:
                # The caller has a result still to save.
                print(f"dbicl: the cluster did not close cleanly: {error!r}", file=sys.stderr)
        return closed


class _Nanny(distributed.Nanny):
    """Starts its worker without running the user's script again, so that no ``__main__`` guard is needed."""

    _specs: ClassVar[list[Any]] = []

    async def instantiate(self) -> Any:
        main = sys.modules["__main__"]
        self._specs.append(getattr(main, "__spec__", None))
        # multiprocessing leaves a main module of this name alone.
        main.__spec__ = ModuleSpec("__main__", None)
        try:
            return await super().instantiate()
        finally:
            main.__spec__ = self._specs.pop()


def local_capacity(n_workers: int | None, n_threads: int | None, memory_limit: int | str | None) -> Capacity:
    """Shares this machine's cores and memory among the workers, where they are not given."""
    for name, count in {"n_workers": n_workers, "n_threads": n_threads}.items():
        if count is not None:
            check_count(name, count, 1)
    n_workers = n_workers or max(1, CPU_COUNT // (n_threads or 1))
    memory = MEMORY_LIMIT // n_workers if memory_limit is None else parse_memory("memory_limit", memory_limit)
    return Capacity(n_workers, n_threads or max(1, CPU_COUNT // n_workers), memory)


def local_cluster(
    n_workers: int | None = None, *, n_threads: int | None = None, memory_limit: int | str | None = None
) -> distributed.Client:
    """Start worker processes on this machine, and return their client, which becomes the active one.

    ``n_threads`` and ``memory_limit`` are each worker's. Every port is on loopback, the dashboard's too.
    Closing the client, or leaving its ``with`` block, stops the workers.
    """
    capacity = local_capacity(n_workers, n_threads, memory_limit)
    scratch_folder()
    # Workers watch their own memory as often as ever. Their supervisors, in this process, look less often.
    as_ever = {_WATCH_MEMORY: dask.config.get(_WATCH_MEMORY)}
    with dask.config.set(_SETTINGS | {_WATCH_MEMORY: "500ms"}):
        cluster = distributed.LocalCluster(
            n_workers=capacity.n_workers,
            threads_per_worker=capacity.n_threads,
            memory_limit=capacity.memory_limit,
            host=LOOPBACK,
            dashboard_address=ANY_LOOPBACK_PORT,
            worker_class=_Nanny,
            config=as_ever,
            # Ctrl-C reaches the whole process group, and is meant for the client alone.
            preload=["import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"],
            # A task's error reaches the caller, once.
            silence_logs=logging.CRITICAL,
        )
    # Dask drops a worker that takes over 15 s to restart, as one may on a full machine. This replaces it.
    replacing = PeriodicCallback(lambda: cluster.scale(len(cluster.plan)), callback_time=2000)
    cluster.periodic_callbacks["replacing"] = replacing
    cluster.loop.add_callback(replacing.start)  # type: ignore[union-attr]
    return _client_of(cluster, capacity, direct_to_workers=True)


def slurm_capacity(max_workers: int, n_threads: int | None, memory_limit: int | str | None) -> Capacity:
    n_threads = 4 if n_threads is None else n_threads
    check_count("max_workers", max_workers, 1)
    check_count("n_threads", n_threads, 1)
    memory = n_threads * 2**31 if memory_limit is None else parse_memory("memory_limit", memory_limit)
    return Capacity(max_workers, n_threads, memory)


def slurm_cluster(
    max_workers: int,
    *,
    min_workers: int = 1,
    n_threads: int | None = None,
    memory_limit: int | str | None = None,
    **jobqueue: Any,
) -> distributed.Client:
    """Run each worker as a SLURM job, over TLS, and return their client, which becomes the active one.

    The number of jobs follows the work, from ``min_workers`` to ``max_workers``. Each has ``n_threads`` cores
    (4) and ``memory_limit`` (2 GiB a core). Other keywords, such as ``queue``, ``account``, ``walltime`` and
    ``interface``, go to ``dask_jobqueue.SLURMCluster``. Closing the client cancels the jobs.
    """
    capacity = slurm_capacity(max_workers, n_threads, memory_limit)
    check_count("min_workers", min_workers, 0)
    check_count("max_workers", max_workers, min_workers)
    if not (find_spec("dask_jobqueue") and find_spec("cryptography")):
        raise InputError(
            'Running on SLURM needs the "slurm" extra: pip install ".[slurm]" in the source folder.'
        )
    if not shutil.which("sbatch"):
        raise InputError("sbatch is not on PATH. Run this on a SLURM login node, or inside a job.")
    from dbicl.engine.slurm import start_cluster

    scratch_folder()
    with dask.config.set(_SETTINGS):
        cluster = start_cluster(capacity, min_workers, jobqueue)
    return _client_of(cluster, capacity)


def _client_of(cluster: Any, capacity: Capacity, **options: Any) -> distributed.Client:
    client = _OwningClient(cluster, **options)  # type: ignore[no-untyped-call]
    client.capacity = capacity
    return client
