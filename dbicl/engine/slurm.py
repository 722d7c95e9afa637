"""Workers as SLURM jobs, at sites that refuse some jobs and end the others on time."""

import asyncio
import os
import re
import subprocess
import time
from collections.abc import Collection
from typing import Any

import dask
from dask_jobqueue.slurm import SLURMCluster, SLURMJob
from distributed import Adaptive, Status
from platformdirs import user_cache_path

from dbicl.engine.capacity import Capacity
from dbicl.engine.clusters import ANY_LOOPBACK_PORT, REUSE_MEMORY
from dbicl.model.errors import InputError

LOOK_SECONDS = 10
MOST_FALSE_STARTS = 2
"""How often jobs that end before their workers connect are replaced, until some worker does connect."""


class _Job(SLURMJob):  # type: ignore[misc]
    """A refusal is noted and not raised. Dask would log it for each try, and then fail to close."""

    refusal: str | None = None

    async def start(self) -> None:
        try:
            await super().start()
        except RuntimeError as error:
            self.refusal = " ".join(str(error).rpartition("stderr:")[2].split())
            self.status = Status.running

    async def close(self) -> None:
        self.status = Status.closed
        await super().close()


class _Replacing(Adaptive):
    """Dask takes a job that was refused, or that ended unseen, for one that still waits in the queue."""

    cluster: Any

    def __init__(self, cluster: Any, **options: Any) -> None:
        super().__init__(cluster, **options)
        self._wanted = self.maximum
        self._next_look = time.monotonic() + LOOK_SECONDS
        self._connected: set[str] = set()
        self._false_starts = 0

    async def target(self) -> int:
        if not self._connected >= self.observed:
            self._connected, self._false_starts = self._connected | self.observed, 0
        if time.monotonic() > self._next_look:
            self._next_look = time.monotonic() + LOOK_SECONDS
            await self._drop_dead_jobs()
        return int(await super().target())  # type: ignore[no-untyped-call]

    async def _drop_dead_jobs(self) -> None:
        jobs = {name: job for name, job in self.cluster.workers.items() if name not in self.observed}
        refused = [name for name, job in jobs.items() if job.refusal]
        # At a limit on jobs, only one more is asked for at each look.
        allowed = len(self.plan) - len(refused) + 1 if refused else 2 * self.maximum
        self.maximum = max(self.minimum, min(self._wanted, allowed))
        gone = await asyncio.to_thread(ended, [job.job_id for job in jobs.values() if job.job_id])
        over = [name for name, job in jobs.items() if job.job_id in gone]
        self._false_starts += not self._connected.issuperset(over)
        if dead := refused + (over if self._false_starts <= MOST_FALSE_STARTS else []):
            await self.cluster.scale_down(dead)


def ended(job_ids: Collection[str]) -> set[str]:
    """A controller that does not answer is no sign that any job has ended."""
    if not job_ids:
        return set()
    command = ["squeue", "--noheader", "--format=%i", f"--jobs={','.join(job_ids)}"]
    queue = subprocess.run(command, capture_output=True, text=True)
    answered = not queue.returncode or "Invalid job id specified" in queue.stderr
    return set(job_ids) - set(queue.stdout.split()) if answered else set()


def why_no_worker_will_come(cluster: Any) -> str | None:
    """None while any job is in the queue."""
    jobs = list(cluster.workers.values())
    submitted = {job.job_id for job in jobs if job.job_id}
    if not jobs or ended(submitted) != submitted:
        return None
    if not submitted:
        return f"SLURM refused their jobs: {getattr(jobs[0], 'refusal', 'see the messages above')}"
    return f"Their SLURM jobs have ended: see why in their logs, in {jobs[0].log_directory or 'this folder'}."


def start_cluster(capacity: Capacity, min_workers: int, given: dict[str, Any]) -> Any:
    cluster = SLURMCluster(job_cls=_Job, **_options(capacity, given))
    trial = subprocess.run(
        ["sbatch", "--test-only"], input=cluster.job_script(), capture_output=True, text=True
    )
    if trial.returncode:
        cluster.close()
        raise InputError(f"SLURM refused the workers' job: {' '.join(trial.stderr.split())}")
    # A queue is slow to give a job back, so workers outlast the lulls between rounds.
    limits = {"minimum": min_workers, "maximum": capacity.n_workers}
    cluster.adapt(Adaptive=_Replacing, **limits, target_duration="1s", wait_count=120)
    return cluster


def lifetime_flags(time_limit: str) -> list[str]:
    """Workers hand over what they hold and leave, at different times, before SLURM would kill them."""
    match = re.fullmatch(r"(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?", time_limit.strip())
    if match is None:
        return []
    days, *parts = match.groups()
    # Without days, the forms are minutes, minutes:seconds and hours:minutes:seconds.
    units = (3600, 60, 1) if days or parts[2] else (60, 1, 0)
    seconds = 86400 * int(days or 0) + sum(unit * int(n or 0) for unit, n in zip(units, parts, strict=True))
    margin, stagger = min(seconds / 4, 300), min(seconds / 8, 600)
    flags = f"--lifetime {seconds - margin - stagger:.0f}s --lifetime-stagger {stagger:.0f}s"
    return flags.split() if seconds else []


def _options(capacity: Capacity, given: dict[str, Any]) -> dict[str, Any]:
    def chosen(name: str) -> Any:
        return given.get(name) or dask.config.get(f"jobqueue.slurm.{name}", None)

    keys = user_cache_path("dbicl") / "tls"
    if not chosen("shared_temp_directory"):
        keys.mkdir(mode=0o700, parents=True, exist_ok=True)
    directives = " ".join([f"-t {chosen('walltime')}", *(chosen("job_extra_directives") or [])])
    time_limit = (
        os.environ.get("SBATCH_TIMELIMIT") or re.findall(r"(?<!\S)(?:-t|--time)[ =]+(\S+)", directives)[-1]
    )
    exports = [f"export {name}={value}" for name, value in REUSE_MEMORY.items()]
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
        "scheduler_options": {"dashboard_address": ANY_LOOPBACK_PORT, **(chosen("scheduler_options") or {})},
        "worker_extra_args": [
            *("--dashboard-address", ANY_LOOPBACK_PORT),
            *lifetime_flags(time_limit),
            *(chosen("worker_extra_args") or []),
        ],
    }
