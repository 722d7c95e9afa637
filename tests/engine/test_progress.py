import sys
import time

import pytest

from dbicl.engine import progress, remote
from dbicl.engine.runner import Engine
from dbicl.engine.threads import Threads


def output_of_a_run(capsys, client, shown):
    with Engine(client, shown) as engine:
        engine.stage("refine", lambda: [engine.gather(time.sleep, [(0.06,)] * 6) for _ in range(2)])
    captured = capsys.readouterr()
    assert captured.out == ""
    return captured.err


@pytest.mark.parametrize(
    ("terminal", "shown", "expected"),
    [(True, None, True), (False, None, False), (True, False, False), (False, True, True)],
)
def test_the_bar_shows_in_a_terminal_and_not_in_a_log(capsys, monkeypatch, terminal, shown, expected):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    output = output_of_a_run(capsys, Threads(2), shown)
    assert ("refine, round 2" in output and "/6 tasks" in output) if expected else output == ""


def test_a_quick_run_shows_nothing(capsys, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 600)
    assert output_of_a_run(capsys, Threads(6), True) == ""


@pytest.mark.slow  # The dashboard needs the notebook extra.
def test_a_cluster_shows_its_dashboard_and_counts_its_tasks(capsys, monkeypatch, client):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(remote, "_POLL_SECONDS", 0.02)
    output = output_of_a_run(capsys, client, True)
    assert output.count(f"dashboard at {client.dashboard_link}") == 1
    assert any(f"{done}/6 tasks" in output for done in range(1, 7))


@pytest.mark.slow
def test_a_notebook_gets_a_widget():
    import nbclient
    import nbformat

    source = """
import time
from dbicl.engine.runner import Engine
with Engine() as engine:
    engine.stage("refine", engine.gather, time.sleep, [(0.2,)] * 6 * engine.n_threads)
"""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
    (output,) = nbclient.execute(notebook).cells[0].outputs
    assert "application/vnd.jupyter.widget-view+json" in output.data
    assert output.data["text/plain"].startswith("refine")
