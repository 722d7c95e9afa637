"""Kills workers and clients at chosen moments. The tests use it too."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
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
    if len(list(self.folder.glob("*.pickle"))) >= n_stages:
        os.kill(os.getpid(), signal.SIGKILL)

Checkpoint._write = write_and_die
main()
"""


def contents(result: Biclusters) -> dict[str, bytes]:
    """Equal for two results only if every row, column, sign and score is, bit for bit."""
    values = {field.name: getattr(result, field.name) for field in fields(result)}
    return {
        name: each.astype(float).tobytes() for name, each in values.items() if isinstance(each, np.ndarray)
    }


@contextmanager
def a_worker_killed_in_each_stage(client: Any) -> Iterator[list[str]]:
    """Sends SIGKILL to the worker that holds most, as each stage first waits. Yields those stages' names."""
    from dbicl.engine.remote import ClusterRunner

    stages: list[str] = []
    wait, n_workers = ClusterRunner._wait, len(client.nthreads())

    def kill_and_wait(runner: Any, *args: Any) -> None:
        if runner._progress.stage not in stages:
            stages.append(runner._progress.stage)
            time.sleep(0.05)
            client.wait_for_workers(n_workers, timeout=300)
            answers = client.run(lambda dask_worker: (len(dask_worker.data), os.getpid()), on_error="ignore")
            with suppress(ProcessLookupError):
                os.kill(max(answers.values())[1], signal.SIGKILL)
        wait(runner, *args)

    with patch.object(ClusterRunner, "_wait", kill_and_wait):
        yield stages
    client.wait_for_workers(n_workers, timeout=300)


def killed_after(n_stages: int, arguments: Sequence[object]) -> bool:
    """Run ``dbicl``, with SIGKILL once its checkpoint has this many stages. False if it finishes first."""
    command = [sys.executable, "-c", _DYING_CLIENT, str(n_stages), *map(str, arguments)]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=1800)
    if ran.returncode not in (0, -signal.SIGKILL):
        raise RuntimeError(ran.stderr)
    return ran.returncode != 0
