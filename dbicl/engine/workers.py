"""Finds the cluster to use, and tells the user in one line when its workers cannot do the job."""

import math
import os
import pkgutil
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import dask
import distributed
from dask.utils import parse_timedelta
from distributed.deploy.cluster import Cluster

from dbicl import __version__
from dbicl.engine.capacity import Capacity, Launch
from dbicl.engine.progress import Progress
from dbicl.model.errors import InputError

_NOTICE_SECONDS = 3
_STALE_SECONDS = 1
_LOOK_SECONDS = 10
_STUCK_LOOKS = 12
_LIKELY_THREADS = 24


def active_client() -> Any:
    """None inside a task too: waiting there for other tasks could hold the only thread that can run them."""
    with suppress(ValueError):
        distributed.get_worker()
        return None
    try:
        client = distributed.Client.current()
    except ValueError:
        return None
    return None if client.asynchronous else client


def connect(target: Any, cleanup: ExitStack) -> Any:
    """A client for a ``Client``, a cluster, a scheduler's address or a scheduler file."""
    if isinstance(target, Launch):
        return cleanup.enter_context(target.start())
    if isinstance(target, distributed.Client):
        if target.status != "running":
            raise InputError("client is closed. Connect a new one, or leave it out to run on threads.")
        return target
    if not isinstance(target, str | os.PathLike | Cluster):
        raise InputError(f"client must be a distributed.Client, a cluster or an address, not {target!r}.")
    where = {"address": target}
    if isinstance(target, str | os.PathLike) and os.fspath(target).endswith(".json"):
        if not os.path.isfile(target):
            raise InputError(f"{target}: no such scheduler file. Start the scheduler first.")
        where = {"scheduler_file": os.fspath(target)}
    try:
        return cleanup.enter_context(distributed.Client(**where, set_as_default=False))
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(
            f"Cannot reach a scheduler at {target}: {cause}. Check the address and the TLS settings."
        ) from None


def require_paths(paths: Sequence[str]) -> None:
    """Runs before each read: to a worker that lacks a Zarr store, its chunks may read as fill values."""
    for path in paths:
        if not os.path.exists(path):
            raise InputError(
                f"{path}: the worker {distributed.get_worker().address} cannot see this path. "
                "Put the input where every worker has it at the same path, or on S3, as dbicl convert can."
            )


def wrong_version(address: str, version: str | None, wanted: str) -> str:
    has = f"dbicl {version}" if version else "no dbicl"
    return f"The worker {address} has {has}. Install dbicl {wanted} on every worker."


def _seconds(duration: str | float) -> float:
    return math.inf if duration == "inf" else float(parse_timedelta(duration))


class Workers:
    def __init__(self, client: Any, progress: Progress) -> None:
        self._client = client
        self._progress = progress
        self._threads: dict[str, int] = {}
        self._asked_at = self._requested_at = -math.inf
        self._empty_since: float | None = None
        self._ever_seen = self._told = False
        self._trouble: str | None = None
        self._next_look, self._stuck_looks = time.monotonic() + _LOOK_SECONDS, 0

    def dashboard(self) -> str | None:
        # Without bokeh the scheduler serves only a page that asks for it.
        serves = self._client.scheduler_info()["services"].get("dashboard") and find_spec("bokeh")
        return str(self._client.dashboard_link) if serves else None

    def threads(self) -> dict[str, int]:
        if time.monotonic() - self._asked_at > _STALE_SECONDS:
            self._threads, self._asked_at = self._client.nthreads(), time.monotonic()
            if self._threads:
                self._ever_seen, self._empty_since, self._told, self._trouble = True, None, False, None
        return self._threads

    def n_threads(self) -> int:
        return max(1, sum(self.threads().values()))

    def capacity(self) -> Capacity:
        """Of the worker with the least memory a thread, since any task may land on it."""
        workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
        if not workers:
            return getattr(self._client, "capacity", Capacity(0, 1, 0))
        least = min(workers, key=lambda worker: (worker["memory_limit"] or math.inf) / worker["nthreads"])
        return Capacity(len(workers), least["nthreads"], least["memory_limit"] or 0)

    def fullest(self) -> Capacity:
        """As :meth:`capacity`, with the workers that may still join. dbicl's own clusters say how many."""
        present = self.capacity()
        own = getattr(self._client, "capacity", None)
        n_workers = own.n_workers if own else _LIKELY_THREADS // present.n_threads
        return replace(present, n_workers=max(present.n_workers, n_workers))

    def check_version(self) -> None:
        answers = self._client.run(pkgutil.resolve_name, "dbicl:__version__", on_error="return")
        for address, version in answers.items():
            # Any other error is from a worker that died meanwhile, which is no reason to stop.
            if version != __version__ and isinstance(version, str | ImportError | AttributeError):
                has = version if isinstance(version, str) else None
                raise InputError(wrong_version(address, has, __version__))

    def watch(self) -> None:
        """Call while waiting for tasks, which Dask would let wait for ever on a cluster with no workers."""
        if self.threads():
            self._watch_memory()
            return
        now = time.monotonic()
        self._empty_since = self._empty_since or now
        waited, address = now - self._empty_since, self._client.scheduler.address
        if waited > _NOTICE_SECONDS and not self._told:
            self._told = True
            self._progress.say(f"waiting for workers: the cluster at {address} has none.")
        # Requested jobs may queue for hours, and lost workers take minutes to be replaced.
        if self._workers_requested():
            self._requested_at = now
        patience = dask.config.get("dbicl.worker-timeout", None)
        counted = waited if patience else min(waited, now - self._requested_at)
        if counted > _seconds(patience or ("10 minutes" if self._ever_seen else "30 s")):
            cure = self._trouble or "Start some, or set DASK_DBICL__WORKER_TIMEOUT=1h to wait longer."
            raise InputError(f"The cluster at {address} has had no workers for {waited:.0f} s. {cure}")

    def _watch_memory(self) -> None:
        """A worker pauses when it is nearly full, and stays so if it has nothing left to spill."""
        if time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + _LOOK_SECONDS
        workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
        all_paused = {worker["status"] for worker in workers} == {"paused"}
        idle = not any(worker["metrics"].get("task_counts", {}).get("executing") for worker in workers)
        self._stuck_looks = self._stuck_looks + 1 if all_paused and idle else 0
        if self._stuck_looks >= _STUCK_LOOKS:
            raise InputError(
                "Every worker has paused for want of memory, with nothing left to spill. "
                "Give each more memory or fewer threads, or lower partition_rows."
            )

    def _workers_requested(self) -> bool:
        cluster = self._client.cluster
        if isinstance(cluster, distributed.LocalCluster) or not getattr(cluster, "plan", None):
            return False
        if type(cluster).__name__ == "SLURMCluster" and time.monotonic() > self._next_look:
            from dbicl.engine.slurm import why_no_worker_will_come

            self._next_look = time.monotonic() + _LOOK_SECONDS
            self._trouble = why_no_worker_will_come(cluster)
        return not self._trouble
