"""Runs on a real SLURM: a login host and three compute hosts, which share only the working folder."""

import json
import socket
from pathlib import Path

import pytest

import dbicl
from tests.cluster.sandbox import SUBNET

pytestmark = pytest.mark.cluster

DEPLOY = Path(__file__).parents[2] / "deploy" / "slurm"
NODES = "node1", "node2", "node3"
# With one core a node, each job has a host to itself. The long timeouts are for a busy machine.
CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}({subnet}.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.sock
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
JobSubmitPlugins=lua
MessageTimeout=60
BatchStartTimeout=120
ReturnToService=2
NodeName=node[1-3] CPUs=1 RealMemory=16000
PartitionName=debug Nodes=ALL Default=YES State=UP
"""
# SLURM's own limit on a user's jobs needs its accounting database. This refuses with the same error.
SUBMIT_LIMIT = """
function slurm_job_submit(job, partitions, user)
    local file = io.open("{folder}/limit")
    if not file then return slurm.SUCCESS end
    local room = file:read("*n")
    file:close()
    if room > 0 then
        file = io.open("{folder}/limit", "w")
        file:write(room - 1)
        file:close()
        return slurm.SUCCESS
    end
    io.open("{folder}/refused", "w"):close()
    return slurm.ESLURM_ACCOUNTING_POLICY
end
function slurm_job_modify() return slurm.SUCCESS end
"""
DISTURBED = """
import json, pathlib, sys, time, dbicl, dbicl.io.matrix, dbicl.io.table.text
from dbicl.engine.runner import Engine

data, n_workers, options = json.loads(sys.argv[1])
dbicl.io.matrix.MOST_BYTES_IN_MEMORY = dbicl.io.table.text.BLOCK_CHARACTERS = 100_000
stage, holding = Engine.stage, pathlib.Path("holding")

def stage_when_told(engine, *args):
    holders = [address for address, keys in client.has_what().items() if keys]
    if holders and not holding.exists():
        pathlib.Path("holder").write_text(client.run(lambda: __import__("socket").gethostname())[holders[0]])
        holding.touch()
        while not pathlib.Path("go on").exists():
            engine.gather(time.sleep, [(0.5,)] * 3)
    return stage(engine, *args)

Engine.stage = stage_when_told
with dbicl.slurm_cluster(3, min_workers=3, n_threads=1, memory_limit="2GB", **options) as client:
    client.wait_for_workers(n_workers)
    result = dbicl.find(data, partition_rows=300, progress=False)
result.save("result.zarr")
"""
SCALING = """
import json, os, pathlib, time, psutil, dbicl
from dbicl.engine.runner import Engine

def exposed():
    processes = filter(None, [psutil.Process(), psutil.Process().parent()])
    listening = [each.laddr for one in processes for each in one.net_connections() if each.status == "LISTEN"]
    return [f"tls://{each.ip}:{each.port}" for each in listening if each.ip != "127.0.0.1"]

def until_two_work(name):
    pathlib.Path(f"busy-{os.environ['SLURM_JOB_ID']}").touch()
    time.sleep(0 if len(list(pathlib.Path().glob("busy-*"))) > 1 else 1)
    return os.environ["SLURM_JOB_ID"]

with dbicl.slurm_cluster(2, n_threads=1, memory_limit="2GB") as client, Engine() as engine:
    jobs = set(engine.gather(until_two_work, [(number,) for number in range(200)]))
    workers = client.scheduler_info()["workers"]
    print(json.dumps({
        "jobs": len(jobs),
        "addresses": [client.scheduler.address, *workers, *(each["nanny"] for each in workers.values())],
        "exposed": [*exposed(), *sum(client.run(exposed).values(), [])],
        "encrypted": client.security.require_encryption,
    }))
"""


@pytest.fixture(scope="module")
def slurm(sandbox, require):
    require("munged", "slurmctld", "slurmd", "sbatch")
    folder = sandbox.folder
    host = socket.gethostname().partition(".")[0]
    sandbox.add_hosts(*NODES)
    (folder / "slurm.conf").write_text(CONFIGURATION.format(host=host, subnet=SUBNET, folder=folder))
    (folder / "job_submit.lua").write_text(SUBMIT_LIMIT.format(folder=folder))
    sandbox.environment |= {
        "SLURM_CONF": str(folder / "slurm.conf"),
        "DASK_CONFIG": str(DEPLOY / "jobqueue.yaml"),
        "DASK_JOBQUEUE__SLURM__INTERFACE": "eth0",
        "DASK_JOBQUEUE__SLURM__SHARED_TEMP_DIRECTORY": str(folder / "keys"),
    }
    (folder / "keys").mkdir()
    sandbox.run("mungekey", "--create", "--keyfile", folder / "munge.key")
    files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
    sandbox.start("munged", "munged", "--foreground", "--force", f"--socket={folder}/munge.sock", *files)
    sandbox.until((folder / "munge.sock").exists)
    sandbox.start("slurmctld", "slurmctld", "-D")
    for node in NODES:
        sandbox.start(node, *sandbox.on_host(node), "slurmd", "-D")
    sandbox.until(lambda: sandbox.run("sinfo", "-ho", "%t", check=False).stdout == "idle\n")
    return sandbox


def no_jobs(slurm):
    return slurm.run("squeue", "-h").stdout == ""


def test_jobs_follow_the_work_over_tls_and_leave_nothing_behind(slurm):
    seen = json.loads(slurm.run("python", "-c", SCALING).stdout)
    assert seen["jobs"] == 2
    assert seen["encrypted"]
    assert len(seen["addresses"]) == 5
    assert sorted(seen["exposed"]) == sorted(seen["addresses"])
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


def search_during(slurm, folder, data, disturb, n_workers=3, **options):
    """Call ``disturb(host)`` while that host holds partitions, and let the search go on once it returns."""
    slurm.until(lambda: no_jobs(slurm))
    arguments = json.dumps([str(data), n_workers, options])
    client = slurm.start(folder.name, "python", "-c", DISTURBED, arguments, cwd=folder)
    slurm.until(lambda: (folder / "holding").exists() or client.poll() is not None)
    assert client.poll() is None, slurm.logs()
    try:
        disturb((folder / "holder").read_text())
    finally:
        (folder / "go on").touch()
    slurm.until(lambda: client.poll() is not None)
    assert client.returncode == 0, slurm.logs()
    return dbicl.open_result(folder / "result.zarr"), (slurm.folder / f"{folder.name}.log").read_text()


def test_a_table_staged_on_the_login_host_is_searched_under_a_submit_limit(slurm, planted, tmp_path):
    matrix, check = planted
    dbicl.open_matrix(matrix).to_pandas().to_csv(table := tmp_path / "table.tsv", sep="\t")

    def look(host):
        (staged,) = (slurm.folder / "tmp").glob("dbicl-*")
        assert slurm.run(*slurm.on_host(host), "test", "-e", staged, check=False).returncode == 1
        assert (slurm.folder / "refused").exists()

    # The trial of the job's script counts as one.
    (slurm.folder / "limit").write_text("3")
    try:
        result, said = search_during(slurm, tmp_path, table, look, n_workers=2)
    finally:
        (slurm.folder / "limit").unlink()
    check(result, table, partition_rows=300)
    assert all(line.startswith("dbicl: ") for line in said.splitlines())


def test_a_run_outlasts_the_time_limit_of_its_workers(slurm, planted, tmp_path):
    def queued():
        return set(slurm.run("squeue", "-ho", "%i").stdout.split())

    def outlast(host):
        first = queued()
        slurm.until(lambda: not first & queued())

    result, said = search_during(slurm, tmp_path, planted[0], outlast, n_workers=1, walltime="1")
    planted[1](result, partition_rows=300)
    assert "Traceback" not in said
    assert any("lifetime-reached" in log.read_text() for log in (tmp_path / "dbicl-logs").glob("*.err"))


def test_a_run_survives_a_host_that_is_cut_off(slurm, planted, tmp_path):
    def cut_off(host):
        slurm.run("ip", "link", "set", f"to-{host}", "nomaster")

    try:
        result, _ = search_during(slurm, tmp_path, planted[0], cut_off)
    finally:
        for node in NODES:
            slurm.run("ip", "link", "set", f"to-{node}", "master", "eth0")
    planted[1](result, partition_rows=300)
