"""What needs no running SLURM. The rest is in tests/cluster."""

import os
from types import SimpleNamespace

import pytest

from dbicl.engine.capacity import Capacity

pytest.importorskip("dask_jobqueue")
from dbicl.engine import slurm


@pytest.mark.parametrize(
    ("limit", "seconds"),
    [("1", 60), ("2:30", 150), ("00:30:00", 1800), ("2-0", 172_800), ("1-2:03", 93_780), ("1-0:0:5", 86_405)],
)
def test_workers_leave_shortly_before_the_time_limit(limit, seconds):
    lifetime, stagger = (int(flag.removesuffix("s")) for flag in slurm.lifetime_flags(limit)[1::2])
    assert stagger > 0
    assert lifetime + stagger == pytest.approx(max(0.75 * seconds, seconds - 300), abs=1)


def test_the_time_limit_is_the_one_that_sbatch_obeys(monkeypatch, tmp_path):
    def flags(**given):
        given = {"shared_temp_directory": tmp_path, "walltime": "10", **given}
        return slurm._options(Capacity(1, 1, 2**30), given)["worker_extra_args"][2:]

    assert flags(walltime="UNLIMITED") == flags(walltime="0") == []
    assert flags(job_extra_directives=["--time-min=1", "--time=20"]) == slurm.lifetime_flags("20")
    monkeypatch.setenv("SBATCH_TIMELIMIT", "30")
    assert flags() == slurm.lifetime_flags("30")


@pytest.mark.parametrize(
    ("ids", "squeue", "said"),
    [
        (["7", None], 'test "$3" = --jobs=7 && echo 7', None),
        (["7", None], "echo Unable to contact slurm controller >&2; exit 1", None),
        (["7"], "echo Invalid job id specified >&2; exit 1", "jobs have ended"),
        ([None], "exit 1", "refused their jobs: over the limit"),
    ],
)
def test_only_an_answer_from_slurm_ends_the_wait(monkeypatch, tmp_path, ids, squeue, said):
    (tmp_path / "squeue").write_text(f"#!/bin/sh\n{squeue}\n")
    (tmp_path / "squeue").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    jobs = [SimpleNamespace(job_id=each, refusal="over the limit", log_directory="logs") for each in ids]
    answer = slurm.why_no_worker_will_come(SimpleNamespace(workers=dict(enumerate(jobs))))
    assert answer is None if said is None else said in answer
