import numpy as np
import pytest

import dbicl
from dbicl import InputError
from dbicl.engine.admission import admit, resume
from dbicl.engine.runner import Engine
from dbicl.engine.threads import Threads
from dbicl.model.options import SearchOptions

VALUES = np.random.default_rng(0).normal(size=(30, 6))


class Killed(Exception):
    pass


def run(folder, ran, *, die_at=None, matrix=VALUES, method="find", **options):
    def step(name):
        if len(ran) == die_at:
            raise Killed
        ran.append(name)
        return np.arange(len(name))

    with Engine(Threads(1), checkpoint=folder) as engine:
        opened = dbicl.open_matrix(matrix)
        run = admit(engine, opened, method, 7, SearchOptions(**options), {"weights": np.ones(2)})
        resume(engine, opened, 7, run)
        seeds = engine.stage("seed", step, "seed")
        rounds = engine.stage("refine", lambda: [engine.stage("a/b", step, "r" * size) for size in (1, 2, 3)])
        return [part.tolist() for part in (seeds, *rounds, engine.stage("a/b", step, "last one"))]


@pytest.mark.parametrize("die_at", range(5))
def test_a_run_resumes_at_the_stage_that_was_cut_short(tmp_path, die_at):
    whole, ran = [], []
    expected = run(None, whole)
    with pytest.raises(Killed):
        run(tmp_path / "new" / "folder", ran, die_at=die_at)
    assert run(tmp_path / "new" / "folder", ran) == expected
    assert ran == whole


def test_other_chunks_of_the_same_data_resume(tmp_path, capsys):
    expected, ran = run(tmp_path, []), []
    assert run(tmp_path, ran, matrix=dbicl.open_matrix(VALUES).chunk(feature=4, sample=2)) == expected
    assert ran == []
    assert capsys.readouterr().err == f"dbicl: resuming from {tmp_path}\n"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"matrix": np.append(VALUES.flat[:-1], 0).reshape(30, 6)}, "other data"),
        ({"matrix": VALUES.reshape(60, 3)}, "other data"),
        (
            {"matrix": dbicl.open_matrix(VALUES).assign_coords(modality=("feature", ["rna"] * 30))},
            "other data",
        ),
        ({"seed": 1}, "seed was 0, and is now 1"),
        ({"min_rows": 1.0}, "min_rows was 1,"),
        ({"method": "unibic"}, "method was 'find'"),
    ],
)
def test_a_checkpoint_of_another_run_is_refused(tmp_path, change, message):
    run(tmp_path, [], min_rows=1)
    with pytest.raises(InputError, match=message):
        run(tmp_path, [], **{"min_rows": 1, **change})


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    for path in (tmp_path, tmp_path / "thesis.txt"):
        with pytest.raises(InputError, match="not a dbicl checkpoint"):
            run(path, [])
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


def test_a_damaged_stage_is_named(tmp_path):
    run(tmp_path, [])
    (path,) = tmp_path.glob("seed*")
    good = path.read_bytes()
    flipped = [good[:at] + bytes([good[at] ^ 4]) + good[at + 1 :] for at in range(0, len(good), 25)]
    for damaged in (b"", good[:-20], *flipped):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=f"{path.name}: is damaged"):
            run(tmp_path, [])


def test_only_the_owner_can_read_or_write_a_new_checkpoint(tmp_path):
    run(tmp_path / "new", [])
    assert {path.stat().st_mode & 0o077 for path in tmp_path.rglob("*")} == {0}
