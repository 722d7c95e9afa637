import re
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks import page
from benchmarks.__main__ import PAGE, chosen_parts, main
from benchmarks.datasets import as_biclusters, shuffled
from benchmarks.figures import Capped, Seconds, Share, at_least, at_most, ratio, text
from benchmarks.harness import Bench, CommandFailed, command
from benchmarks.peers import read_blocks, run_peer
from benchmarks.projection import Overheads, Step, projected


@pytest.mark.parametrize(
    ("cell", "printed"),
    [
        (at_least(ratio(Seconds(12), Seconds(0.1)), 100), "120× (≥ 100×: met)"),
        (at_least(ratio(Seconds(9), Seconds(0.1)), 100), "90.0× (≥ 100×: **missed**)"),
        (at_least(ratio(Capped(12), Seconds(0.1)), 100), "> 120× (≥ 100×: met)"),
        (at_least(ratio(Capped(9), Seconds(0.1)), 100), "> 90.0× (≥ 100×: undecided)"),
        (at_least(ratio(None, Seconds(0.1)), 100), "not measured (≥ 100: undecided)"),
        (at_most(Capped(60), 30), "> 60.0 s (≤ 30.0 s: **missed**)"),
        (at_most(Share(0.01), 0.02), "1% (≤ 2%: met)"),
        (at_least(float("nan"), 0.9), "nan (≥ 0.9: **missed**)"),
        (Seconds(0.04567), "45.7 ms"),
        ((20000, 100), "20,000 × 100"),
    ],
)
def test_cells_print_their_verdict(cell, printed):
    assert text(cell) == printed


def test_a_command_is_stopped_at_its_cap():
    finished = command([sys.executable, "-c", "import time; time.sleep(60)"], cap=0.2)
    assert isinstance(finished.seconds, Capped)


def test_a_failed_command_gives_no_time():
    with pytest.raises(CommandFailed, match="status 3"):
        command([sys.executable, "-c", "raise SystemExit(3)"])


def test_peak_memory_is_the_commands_own():
    ballast = np.ones(200_000_000, np.uint8)
    peak = command([sys.executable, "-c", "held = b'x' * 50_000_000"]).peak
    assert 50e6 < peak < ballast.nbytes / 2


def test_writing_a_section_leaves_the_rest_of_the_page(tmp_path):
    path = tmp_path / "page.md"
    path.write_text("before\n<!-- a.b -->\nold\n<!-- /a.b -->\nafter\n")
    page.write_section(path, "a.b", page.section("a.b", "Two\nlines.", [{"x": "p|q"}, {"y": at_least(2, 1)}]))
    assert not page.write_section(path, "a.c", "new")
    assert path.read_text().splitlines() == [
        *["before", "<!-- a.b -->", "Two lines. (`a.b`)", ""],
        *["| x | y |", "| --- | --- |", r"| p\|q |  |", "|  | 2 |"],
        *["<!-- /a.b -->", "after"],
    ]


def test_both_layouts_of_the_peers_are_read():
    report = (
        "BC000\tS=4\n Genes [2]: g4 g10 \n Conds [2]: c1 c7 \n  g4:\t1\t2\n"
        "BC: 1\nS= 3\nGenes: \ng1 g2 g3 \nConditions: \nc6 \n"
    )
    blocks = [(rows.tolist(), cols.tolist()) for rows, cols in read_blocks(report)]
    assert blocks == [([4, 10], [1, 7]), ([1, 2, 3], [6])]


def test_an_absent_peer_gives_no_figures(tmp_path):
    assert run_peer(Bench(tmp_path), "recbic", np.eye(5), [], cap=1) == (None, None, None)


def test_the_truth_moves_with_the_shuffle():
    values = np.arange(600).reshape(30, 20)
    block = np.arange(3, 9), np.arange(2, 7)
    moved, truth = shuffled(values, [block], seed=1)
    assert set(moved[np.ix_(truth[0].rows, truth[0].cols)].flat) == set(values[np.ix_(*block)].flat)
    assert truth[0].rows.tolist() != as_biclusters([block], values.shape)[0].rows.tolist()


def test_a_part_without_its_data_is_skipped_by_name():
    result = CliRunner().invoke(main, ["biology.known", "--quick"], env={"DBICL_DATA": None})
    assert result.exit_code == 0
    assert "Skipped: the data set modules/ecoli.tsv.gz is absent" in result.output


def test_every_table_on_the_page_has_its_part():
    marked = set(re.findall(r"<!-- (\w+\.\w+) -->", PAGE.read_text(encoding="utf-8")))
    assert {"speed.ica"} <= marked <= set(chosen_parts(()))


@pytest.mark.parametrize("n_calls", [1, 7, 100, 101, 5000])
@pytest.mark.parametrize("bundled", [0, 1])
def test_a_projection_never_beats_the_workers_or_the_tasks_that_there_are(n_calls, bundled):
    step = Step(n_rounds=2, n_calls=2 * n_calls, work=1000, bundled=bundled)
    assert projected(step, 100, 1000, 100, Overheads(0, 0)) >= 1000 / min(100, n_calls) - 1e-6
