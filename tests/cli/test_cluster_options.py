import os
import signal
import subprocess
import sys

import psutil
import pytest
from click.testing import CliRunner

import dbicl
from dbicl.cli import main

# Stands in for a long search: each task says that it has begun, and then waits.
SLOW_RUN = """
import pathlib, signal, time
import dbicl.api.find
from dbicl.cli import main

def wait():
    pathlib.Path("begun").touch()
    time.sleep(0.2)

signal.signal(signal.SIGINT, signal.default_int_handler)
dbicl.api.find.search = lambda prepared, **options: prepared.engine.gather(wait, [()] * 10_000)
main()
"""


@pytest.fixture(scope="module")
def matrix(tmp_path_factory):
    path = tmp_path_factory.mktemp("input") / "matrix.zarr"
    dbicl.convert(dbicl.simulate((300, 30), n_biclusters=0)[0], path)
    return str(path)


@pytest.mark.parametrize(
    ("flags", "line"),
    [
        ("--threads 3 --memory-limit 2GB", "needed, of 2 GB"),
        ("--workers 5 --threads 2 --memory-limit 2GB", "5, with 2 threads each"),
        ("--slurm 100 --partition-rows 100", "3 of up to 100 rows"),
    ],
)
def test_a_dry_run_prints_the_plan_and_writes_nothing(matrix, tmp_path, flags, line):
    outputs = ["-o", str(tmp_path / "result.zarr"), "--checkpoint", str(tmp_path / "kept")]
    ran = CliRunner().invoke(main, ["run", matrix, "--dry-run", *outputs, *flags.split()])
    assert ran.exit_code == 0, ran.output
    assert line in ran.output
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--workers 2 --slurm 2", "only one of"),
        ("--scheduler tcp://127.0.0.1:1 --threads 2", "where its workers are started"),
        ("--memory-limit 8", "--memory-limit must be a size"),
        ("--memory-limit 50MB", "of memory a worker, and has 50 MB"),
        ("--workers 1 --memory-limit 50MB", "of memory a worker, and has 50 MB"),
        ("--slurm 9 --memory-limit 50MB", "of memory a worker, and has 50 MB"),
        ("--checkpoint s3://bucket/kept", "not a URL"),
    ],
)
def test_an_impossible_run_gets_one_line(matrix, tmp_path, flags, cause):
    ran = CliRunner().invoke(main, ["run", matrix, "-o", str(tmp_path / "result.zarr"), *flags.split()])
    assert ran.exit_code != 0
    assert cause in ran.output
    assert ran.output.count("\n") == 1
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["--threads 2", "--workers 2"])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_run_and_its_workers_quietly(matrix, tmp_path, flags, ending):
    command = [sys.executable, "-c", SLOW_RUN, "run", matrix, "-o", "result.zarr", *flags.split()]
    with psutil.Popen(
        command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as run:
        while not (tmp_path / "begun").exists():
            assert not psutil.wait_procs([run], timeout=0.1)[0], run.stderr.read()
        children = run.children(recursive=True)
        # A terminal sends Ctrl-C to the whole group.
        (os.killpg if ending == signal.SIGINT else os.kill)(run.pid, ending)
        said = run.communicate(timeout=120)[1]
    assert run.returncode != 0
    assert [line for line in said.splitlines() if line and "compiling" not in line] in ([], ["Aborted!"])
    left = psutil.wait_procs(children, timeout=10)[1]
    assert [process for process in left if process.status() != psutil.STATUS_ZOMBIE] == []
    assert [path.name for path in tmp_path.iterdir()] == ["begun"]
