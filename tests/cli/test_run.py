import re
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

import dbicl
from benchmarks.suites.stability import identical
from dbicl.cli import main
from dbicl.methods.bicspam.options import ClosingOptions
from dbicl.methods.unibic.options import UnibicOptions
from dbicl.model.options import SearchOptions


@pytest.fixture
def matrix(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matrix, _ = dbicl.simulate((300, 30), blocks=[(40, 10), (20, 16)])
    matrix.to_pandas().to_csv("matrix.tsv", sep="\t")
    return matrix


def run(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


def test_the_command_stores_what_the_call_returns(matrix):
    ran = run("run matrix.tsv -o out.zarr --min-rows 0.05 --seed 2")
    assert ran.stdout.startswith("2 biclusters in 300 × 30, stored in out.zarr")
    assert identical(dbicl.open_result("out.zarr"), dbicl.find("matrix.tsv", min_rows=0.05, seed=2))
    assert run("run matrix.tsv -o out.zarr").exit_code == 1
    assert run("run matrix.tsv -o out.zarr --overwrite --max-biclusters 1").stdout.startswith(
        "1 bicluster in"
    )


def test_several_inputs_are_modalities(matrix):
    for name, part in ("rna", matrix[:200]), ("protein", matrix[200:, ::-1]):
        part.to_pandas().to_csv(f"{name}.csv")
    assert run("run rna.csv protein.csv -o out.zarr").exit_code == 0
    assert (dbicl.open_result("out.zarr").to_frame()[["rows_rna", "rows_protein"]] > 0).all(axis=None)


@pytest.mark.parametrize("method", ["find", "unibic"])
def test_a_dry_run_prices_the_depth_that_the_run_then_reports(matrix, method):
    def priced(rows):
        said = run(f"run matrix.tsv --method {method} --covered-rows {rows} --dry-run").stdout
        pairs, covered = re.search(r"([\d,]+) pairs of rows, which covers biclusters of (\d+)", said).groups()
        return int(pairs.replace(",", "")), int(covered)

    (many, _), (few, covered) = priced(5), priced(30)
    assert few < many <= 300 * 299 / 2
    assert covered <= 30
    run(f"run matrix.tsv -o out.zarr --method {method} --covered-rows 30")
    reported = dbicl.open_result("out.zarr").attrs["search"]["covered_rows"]
    assert reported <= covered
    assert f" {reported} rows " in run("show out.zarr").stdout.splitlines()[-1]


def test_an_empty_result_is_stored_and_shown(matrix):
    matrix.copy(data=np.random.default_rng(0).normal(size=matrix.shape)).to_pandas().to_csv("noise.csv")
    assert run("run noise.csv -o out.zarr").stdout.startswith("0 biclusters")
    assert run("show out.zarr").exit_code == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("absent.tsv -o out.zarr", "absent.tsv"),
        ("matrix.tsv", "-o result.zarr"),
        ("matrix.tsv -o out.zarr --min-rows 301", "only 300 rows"),
        ("matrix.tsv -o out.zarr --min-rows few", "neither a count"),
        ("matrix.tsv --dry-run --covered-rows 0", "covered_rows must be"),
        ("matrix.tsv -o out.zarr --alpha 2", "alpha must be"),
        ("matrix.tsv -o out.zarr --batch lane", "not a sample annotation"),
        ("matrix.tsv -o out.zarr --n-items 5", "an option of --method bicspam, not of find"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(matrix, tmp_path, line, message):
    ran = run(f"run {line}")
    assert ran.exit_code != 0
    (said,) = ran.stderr.splitlines()
    assert message in said
    assert [path.name for path in tmp_path.iterdir()] == ["matrix.tsv"]


def test_help_has_the_common_flags_first_and_a_method_s_defaults_when_it_is_named():
    common, rest = run("run --help").stdout.split("Reading the input:")
    assert "--containing" in common
    assert "--samples" in common
    assert "--covered-rows" in common
    assert f"{dbicl.find.__kwdefaults__['max_biclusters']} for find" in " ".join(common.split())
    assert f"[default: {SearchOptions.alpha}]" in " ".join(common.split())
    assert rest.index("--slurm") < rest.index("--method bicspam") < rest.index("--n-items")
    for method, default in ("bicspam", ClosingOptions.overlap), ("unibic", UnibicOptions.consistency):
        assert f"[default: {default}]" in " ".join(run(f"run --help --method {method}").stdout.split())


@pytest.mark.parametrize("line", ["--help", "run --help"])
def test_help_imports_no_heavy_library(line):
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "dbicl", *line.split()],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {entry.rpartition("|")[2].strip() for entry in ran.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "numba", "pandas", "dask", "xarray", "zarr", "scipy"}
