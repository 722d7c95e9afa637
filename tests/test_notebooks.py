from pathlib import Path

import pytest

import dbicl

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))


@pytest.mark.slow
@pytest.mark.parametrize("own_file", [False, True], ids=["simulated", "own file"])
@pytest.mark.parametrize("path", NOTEBOOKS, ids=[path.stem for path in NOTEBOOKS])
def test_notebook_runs_and_draws(path, own_file, tmp_path, monkeypatch):
    nbformat, nbclient = pytest.importorskip("nbformat"), pytest.importorskip("nbclient")
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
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
        code[0].source = code[0].source.replace("DATA = None", f"DATA = {data!r}")
    nbclient.execute(notebook, cwd=tmp_path, timeout=600)
    outputs = [output.get("data", {}) for cell in code for output in cell.outputs]
    assert any("image/png" in output for output in outputs)
    if path.stem != "choosing-a-method":
        assert any("own_gene" in output.get("text/html", "") for output in outputs) == own_file
