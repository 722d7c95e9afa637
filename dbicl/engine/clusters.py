"""Starts clusters with safe settings: loopback only on one machine, and TLS across machines."""

import logging
import os
import shlex
import shutil
import subprocess
import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from typing import Any, ClassVar

import dask
import distributed
from dask.system import CPU_COUNT
from distributed.deploy.cluster import Cluster
from distributed.system import MEMORY_LIMIT
from platformdirs import user_cache_path

from dbicl.engine.capacity import Capacity, parse_memory
from dbicl.model.errors import InputError
from dbicl.model.options import check_count

LOOPBACK = "127.0.0.1"
_ANY_LOOPBACK_PORT = f"{LOOPBACK}:0"

# Dask's default has glibc return every freed array to the system, and the next task fault it in again.
# Partitions are larger than this, so spilling one still frees its memory.
_REUSE_MEMORY = {"MALLOC_MMAP_THRESHOLD_": 2**22, "MALLOC_TRIM_THRESHOLD_": 2**26}
_LOCAL_SETTINGS = {
    **{f"distributed.nanny.pre-spawn-environ.{name}": size for name, size in _REUSE_MEMORY.items()},
    # Here the scheduler shares the workers' cores, and these two would wake each process 150 times a second.
    "distributed.admin.tick.interval": "500ms",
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
            cluster.close()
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


class _LocalCluster(distributed.LocalCluster):
    def _update_worker_status(self, op: Any, msg: Any) -> None:
        # Dask would drop for good a worker that takes over 15 s to restart, as one may on a full machine.
        Cluster._update_worker_status(self, op, msg)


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
    with dask.config.set(_LOCAL_SETTINGS):
        cluster = _LocalCluster(  # type: ignore[no-untyped-call]
            n_workers=capacity.n_workers,
            threads_per_worker=capacity.n_threads,
            memory_limit=capacity.memory_limit,
            host=LOOPBACK,
            dashboard_address=_ANY_LOOPBACK_PORT,
            worker_class=_Nanny,
            # Ctrl-C reaches the whole process group, and is meant for the client alone.
            preload=["import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"],
            # A task's error reaches the caller, once.
            silence_logs=logging.CRITICAL,
        )
    return _client_of(cluster, capacity)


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
    from dask_jobqueue import SLURMCluster

    cluster = SLURMCluster(**_slurm_options(capacity, jobqueue))
    # Adaptive scaling would only log a refusal, and try again for ever.
    trial = subprocess.run(
        ["sbatch", "--test-only"], input=cluster.job_script(), capture_output=True, text=True
    )
    if trial.returncode:
        cluster.close()
        raise InputError(f"SLURM refused the workers' job: {' '.join(trial.stderr.split())}")
    # A queue is slow to give a job back, so workers outlast the lulls between rounds.
    cluster.adapt(minimum=min_workers, maximum=max_workers, target_duration="1s", wait_count=120)
    return _client_of(cluster, capacity)


def _slurm_options(capacity: Capacity, given: dict[str, Any]) -> dict[str, Any]:
    def chosen(name: str) -> Any:
        return given.get(name) or dask.config.get(f"jobqueue.slurm.{name}", None)

    keys = user_cache_path("dbicl") / "tls"
    if not chosen("shared_temp_directory"):
        keys.mkdir(mode=0o700, parents=True, exist_ok=True)
    # A folder for each node, whose processor may differ, and so that a thousand workers do not share a lock.
    kernels = os.environ.get("DBICL_CACHE_DIR") or user_cache_path("dbicl")
    variables = {"DBICL_CACHE_DIR": f'{shlex.quote(str(kernels))}/"$(hostname)"', **_REUSE_MEMORY}
    exports = [f"export {name}={value}" for name, value in variables.items()]
    return {
        "job_name": "dbicl-worker",
        "cores": capacity.n_threads,
        "memory": f"{capacity.memory_limit}B",
        "processes": 1,
        "security": True,
        **given,
        "shared_temp_directory": chosen("shared_temp_directory") or str(keys),
        "log_directory": chosen("log_directory") or "dbicl-logs",
        "job_script_prologue": [*exports, *(chosen("job_script_prologue") or [])],
        # These pages have neither TLS nor a password.
        "scheduler_options": {"dashboard_address": _ANY_LOOPBACK_PORT, **(chosen("scheduler_options") or {})},
        "worker_extra_args": [
            "--dashboard-address",
            _ANY_LOOPBACK_PORT,
            *(chosen("worker_extra_args") or []),
        ],
    }


def _client_of(cluster: Any, capacity: Capacity) -> distributed.Client:
    client = _OwningClient(cluster)  # type: ignore[no-untyped-call]
    client.capacity = capacity
    return client
