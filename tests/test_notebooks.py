import re
from pathlib import Path

import anndata
import pytest

import dbicl

FOLDER = Path(__file__).parents[1] / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))


def code_of(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def run(notebook, folder, downloads):
    """Its outputs. Every web address is pointed into ``downloads``, so no test needs the network."""
    for cell in code_of(notebook):
        cell.source = re.sub(r"https?://[^\s\"']*/", downloads.resolve().as_uri() + "/", cell.source)
    pytest.importorskip("nbclient").execute(notebook, cwd=folder, timeout=600)
    return [output.get("data", {}) for cell in code_of(notebook) for output in cell.outputs]


@pytest.mark.slow
@pytest.mark.parametrize("own_file", [False, True], ids=["simulated", "own file"])
@pytest.mark.parametrize("path", NOTEBOOKS, ids=[path.stem for path in NOTEBOOKS])
def test_notebook_runs_and_draws(path, own_file, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = pytest.importorskip("nbformat").read(path, as_version=4)
    code = code_of(notebook)
    assert not any(cell.outputs for cell in code), "commit notebooks without their outputs"
    if own_file:
        table = dbicl.simulate((300, 30), blocks=[(70, 9)])[0].to_pandas().add_prefix("own_", axis=0)
        table[:200].to_csv(tmp_path / "one.csv")
        table[200:].to_csv(tmp_path / "other.csv")
        data = ["one.csv", "other.csv"] if path.stem == "multi-omics" else "one.csv"
        if path.stem == "replication-and-survival":
            outcomes = table.T[[]].assign(time=range(1, 31), event=[0, 1] * 15)
            outcomes.to_csv(tmp_path / "sheet.csv")
            data = ["one.csv", "one.csv", "sheet.csv"]
            code[0].source += f"\nMARKER = {dbicl.find(table[:200])[0].features[0]!r}"
        if path.stem == "single-cells":
            cells = dbicl.simulate((300, 400), background="cells", n_axes=0, programmes=[30])[0].to_pandas()
            anndata.AnnData(cells.add_prefix("own_", axis=0).T).write_h5ad(tmp_path / (data := "cells.h5ad"))
        code[0].source = code[0].source.replace("DATA = None", f"DATA = {data!r}")
    outputs = run(notebook, tmp_path, tmp_path / "absent")
    assert any("image/png" in output for output in outputs)
    if path.stem != "choosing-a-method":
        assert any("own_gene" in output.get("text/html", "") for output in outputs) == own_file


@pytest.mark.slow
def test_quick_start_finds_the_neurons_of_the_study_that_it_fetches(shared_data, tmp_path):
    notebook = pytest.importorskip("nbformat").read(FOLDER / "quick-start.ipynb", as_version=4)
    tables = "".join(output.get("text/html", "") for output in run(notebook, tmp_path, shared_data / "real"))
    assert "SNAP25" in tables
    assert "synapse" in tables
