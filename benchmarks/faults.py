"""Kills workers and clients at chosen moments. The tests use it too."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from typing import Any
from unittest.mock import patch

import numpy as np

from dbicl import Biclusters

_DYING_CLIENT = """
import os, pathlib, signal, sys
from dbicl.cli import main
from dbicl.engine.checkpoint import Checkpoint

n_stages, write = int(sys.argv.pop(1)), Checkpoint._write

def write_and_die(self, path, content):
    write(self, path, content)
    if len(list(self.folder.glob("*.stage"))) >= n_stages:
        os.kill(os.getpid(), signal.SIGKILL)

Checkpoint._write = write_and_die
main()
"""


def contents(result: Biclusters) -> dict[str, bytes]:
    """Equal for two results only if every row, column, sign and score is, bit for bit."""
    values = {field.name: getattr(result, field.name) for field in fields(result)}
    arrays = {name: each for name, each in values.items() if isinstance(each, np.ndarray)}
    return {
        name: each.astype(float).tobytes() if each.dtype.kind in "biuf" else repr(each.tolist()).encode()
        for name, each in arrays.items()
    }


@contextmanager
def a_worker_killed_in_each_stage(client: Any) -> Iterator[list[str]]:
    """Sends SIGKILL to the worker that holds most, as each stage first waits. Yields those stages' names."""
    from dbicl.engine.remote import ClusterRunner

    stages: list[str] = []
    killed: set[int] = set()
    wait = ClusterRunner._wait

    def kill_and_wait(runner: Any, *args: Any, **keywords: Any) -> Any:
        stage = runner._progress.stage.rstrip("0123456789.% ")
        if stage not in stages:
            stages.append(stage)
            all_running(client, killed)
            answers = client.run(lambda dask_worker: (len(dask_worker.data), os.getpid()))
            killed.add(victim := max(answers.values())[1])
            os.kill(victim, signal.SIGKILL)
        return wait(runner, *args, **keywords)

    with patch.object(ClusterRunner, "_wait", kill_and_wait):
        yield stages
    all_running(client, killed)


def all_running(client: Any, killed: Collection[int] = ()) -> None:
    """Wait until a local cluster is whole again. A nanny gives up on a worker that dies while it starts."""
    deadline = time.monotonic() + 300
    while time.monotonic() < deadline:
        time.sleep(0.05)
        processes = [nanny.process for nanny in list(client.cluster.workers.values())]
        started = all(each and each.status.name == "running" and each.pid not in killed for each in processes)
        whole = len(processes) == len(client.cluster.plan)
        if whole and started and {each.worker_address for each in processes} == set(client.nthreads()):
            return
    raise TimeoutError("A killed worker was not replaced.")


def kill_and_resume(arguments: Sequence[object], factor: int = 3) -> int:
    """Run ``dbicl`` until it finishes, and count its deaths.

    It gets SIGKILL when its checkpoint has one stage, and each time that number has grown by ``factor``.
    """
    n_deaths = 0
    while True:
        command = [sys.executable, "-c", _DYING_CLIENT, str(factor**n_deaths), *map(str, arguments)]
        ran = subprocess.run(command, capture_output=True, text=True, timeout=1800)
        if ran.returncode == 0:
            return n_deaths
        if ran.returncode != -signal.SIGKILL:
            raise RuntimeError(ran.stderr)
        n_deaths += 1
