"""Runs on a real one-node SLURM."""

import json
import socket
from pathlib import Path

import pytest

import dbicl

pytestmark = pytest.mark.cluster

DEPLOY = Path(__file__).parents[2] / "deploy" / "slurm"
# The node claims more than it has, so that the client's job and two workers fit on a small machine.
CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.sock
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000
PartitionName=debug Nodes=ALL Default=YES State=UP
"""
SCALING = """
import json, os, pathlib, time, psutil, dbicl
from dbicl.engine.runner import Engine

def listening():
    processes = filter(None, [psutil.Process(), psutil.Process().parent()])
    sockets = [each for process in processes for each in process.net_connections()]
    return [each.laddr.ip for each in sockets if each.status == "LISTEN"]

def until_two_work(name):
    pathlib.Path(f"busy-{os.environ['SLURM_JOB_ID']}").touch()
    time.sleep(0 if len(list(pathlib.Path().glob("busy-*"))) > 1 else 1)
    return os.environ["SLURM_JOB_ID"]

with dbicl.slurm_cluster(2, n_threads=1, memory_limit="2GB") as client, Engine() as engine:
    jobs = set(engine.gather(until_two_work, [(number,) for number in range(200)]))
    print(json.dumps({
        "jobs": len(jobs),
        "addresses": [client.scheduler.address, *client.nthreads()],
        "listening": sorted({*listening(), *sum(client.run(listening).values(), [])}),
        "encrypted": client.security.require_encryption,
    }))
"""


@pytest.fixture(scope="module")
def slurm(sandbox, require):
    require("munged", "slurmctld", "slurmd", "sbatch")
    folder = sandbox.folder
    host = socket.gethostname().partition(".")[0]
    (folder / "slurm.conf").write_text(CONFIGURATION.format(host=host, folder=folder))
    sandbox.environment |= {
        "SLURM_CONF": str(folder / "slurm.conf"),
        "DASK_CONFIG": str(DEPLOY / "jobqueue.yaml"),
        "DASK_JOBQUEUE__SLURM__INTERFACE": "lo",
        "DASK_JOBQUEUE__SLURM__JOB_SCRIPT_PROLOGUE": repr([f"export DBICL_CACHE_DIR='{sandbox.kernels}'"]),
        "DASK_JOBQUEUE__SLURM__SHARED_TEMP_DIRECTORY": str(folder / "keys"),
    }
    (folder / "keys").mkdir()
    sandbox.run("mungekey", "--create", "--keyfile", folder / "munge.key")
    files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
    sandbox.start("munged", "munged", "--foreground", "--force", f"--socket={folder}/munge.sock", *files)
    sandbox.until((folder / "munge.sock").exists)
    sandbox.start("slurmctld", "slurmctld", "-D")
    sandbox.start("slurmd", "slurmd", "-D")
    sandbox.until(lambda: sandbox.run("sinfo", "-ho", "%t", check=False).stdout == "idle\n")
    return sandbox


def no_jobs(slurm):
    return slurm.run("squeue", "-h").stdout == ""


def test_jobs_follow_the_work_over_tls_and_leave_nothing_behind(slurm):
    seen = json.loads(slurm.run("python", "-c", SCALING).stdout)
    assert seen["jobs"] == 2
    assert seen["encrypted"]
    assert [address.partition(":")[0] for address in seen["addresses"]] == ["tls"] * 3
    assert seen["listening"] == ["127.0.0.1"]
    assert list((slurm.folder / "keys").iterdir()) == []
    slurm.until(lambda: no_jobs(slurm))


def test_a_job_that_slurm_refuses_is_one_line(slurm, planted):
    command = ["dbicl", "run", planted[0], "-o", "refused.zarr", "--slurm", 1, "--threads", 1]
    ran = slurm.run(*command, env={"SBATCH_PARTITION": "absent"}, check=False)
    assert ran.returncode == 1
    assert ran.stderr.count("\n") == 1, ran.stderr
    assert "SLURM refused" in ran.stderr
    assert "invalid partition" in ran.stderr.lower()


def test_jobs_that_fail_before_their_workers_start_end_the_run(slurm, planted):
    command = ["dbicl", "run", planted[0], "-o", "failed.zarr", "--slurm", 1, "--threads", 1]
    ran = slurm.run(*command, env={"DASK_JOBQUEUE__SLURM__JOB_SCRIPT_PROLOGUE": "['exit 1']"}, check=False)
    assert ran.returncode == 1
    assert "Their SLURM jobs have ended" in ran.stderr.splitlines()[-1]
    assert "Traceback" not in ran.stderr


def test_the_sbatch_example_is_cancelled_and_then_finishes(slurm, planted):
    matrix, check = planted
    small = ["--slurm", 2, "--threads", 1, "--memory-limit", "2GB", "--partition-rows", 300]
    submit = [
        "sbatch",
        "--parsable",
        "-o",
        "client.log",
        DEPLOY / "run.sbatch",
        matrix,
        "result.zarr",
        *small,
    ]
    # This worker's job never starts, so the client is sure to be waiting when the signal comes.
    held = {"DASK_JOBQUEUE__SLURM__JOB_EXTRA_DIRECTIVES": "['--hold']"}
    job = slurm.run(*submit, env=held).stdout.strip()
    log = slurm.folder / "client.log"
    slurm.until(lambda: log.exists() and "waiting for workers" in log.read_text())
    slurm.run("scancel", job)
    slurm.until(lambda: no_jobs(slurm))
    assert not (slurm.folder / "result.zarr").exists()

    slurm.run(*submit)
    slurm.until(lambda: no_jobs(slurm))
    assert (slurm.folder / "result.zarr").exists(), slurm.logs()
    check(dbicl.open_result(slurm.folder / "result.zarr"), partition_rows=300)
    assert list((slurm.folder / "result.zarr.checkpoint").glob("*.stage"))
