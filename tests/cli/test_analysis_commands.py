import io
import re
import sys

import click
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dbicl
from dbicl.cli import main
from tests.pages import contents_of


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line, fails=False):
    ran = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert bool(ran.exit_code) == fails, ran.output
    return ran.stderr if fails else ran.stdout


@pytest.mark.parametrize("name", ["m.zarr", "m.tsv"])
def test_simulate_writes_what_the_function_gives(name):
    run(
        f"simulate -o {name} --shape 1,000x20 --rows 10-30 --cols 6 "
        "--reversed-rows 0.2 --overlap 3x2 --missing 0.1"
    )
    matrix, truth = dbicl.simulate(
        (1000, 20), rows=(10, 30), cols=6, reversed_rows=0.2, overlap=(3, 2), missing=0.1
    )
    np.testing.assert_array_equal(dbicl.open_matrix(name), matrix)
    assert dbicl.open_result("m.truth.zarr").members().equals(truth.members())


def test_from_simulation_to_report(tmp_path):
    run("simulate -o m.zarr --shape 300x30 --block 40x10 --block 20x12")
    truth = dbicl.open_result("m.truth.zarr")
    (tmp_path / "sets.gmt").write_text("\t".join(["=second", "", *truth[1].features]))
    ill = np.isin(range(30), truth[0].cols)
    pd.DataFrame({"state": np.where(ill, "ill", "well")}, truth.axes["sample"].values).to_csv("samples.csv")

    terms = pd.read_table(io.StringIO(run("enrich m.truth.zarr sets.gmt --correction bonferroni")))
    assert terms[["bicluster", "term", "overlap"]].values.tolist() == [[1, "'=second", 20]]
    assert run("enrich m.truth.zarr --gene-sets sets.gmt") == run("enrich m.truth.zarr sets.gmt")
    run("associate m.truth.zarr --samples samples.csv -o links.csv")
    assert pd.read_csv("links.csv").loc[0, ["bicluster", "level"]].tolist() == [0, "ill"]
    run("report m.truth.zarr -o report.html --gene-sets sets.gmt --samples samples.csv --max-figures 1")
    first, second = contents_of(tmp_path / "report.html")["modules"]
    assert (first["heatmap"]["nRows"], len(first["links"]), second["terms"][0]["overlap"]) == (40, 1, 20)
    assert second["heatmap"] is None
    for used in "m.truth.zarr", "sets.gmt", "samples.csv":
        assert used in (tmp_path / "report.html").read_text()
    assert run("score m.truth.zarr m.truth.zarr").startswith("ce\t1.0000\n")


def test_from_one_cohort_to_survival_in_another():
    run("simulate -o m.tsv --shape 300x80 --background realistic --programme 30 --programme 12x20")
    assert (pd.read_table(io.StringIO(run("project m.truth.zarr m.tsv"))).p_adjusted < 1e-3).all()
    run("project m.truth.zarr m.tsv --activity -o levels.csv")
    levels = pd.read_csv("levels.csv", index_col="sample")
    spans = np.random.default_rng(0).exponential(np.exp(-2 * levels["BC000"]))
    pd.DataFrame({"span": spans, "ended": 1, "site": np.arange(80) % 3}, levels.index).to_csv("s.csv")
    links = run(
        "associate m.truth.zarr --matrix m.tsv --samples s.csv --survival span ended --covariate site"
    )
    assert links.splitlines()[1].startswith("0\tspan\tsurvival\tended\tworse\t80\t80")


def test_demo_names_a_missing_extra_before_it_searches(monkeypatch):
    monkeypatch.delitem(sys.modules, "dbicl.plot", raising=False)
    monkeypatch.setitem(sys.modules, "jinja2", None)
    ran = CliRunner().invoke(main, ["demo", "-o", "demo.html"], catch_exceptions=False)
    assert (ran.exit_code, ran.stdout) == (1, "")
    assert "dbicl[plot]" in ran.stderr


def test_demo_recovers_what_it_plants():
    assert float(run("demo").split("1 is perfect): ")[1].split()[0]) > 0.95


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("simulate -o m.zarr --shape big", "ROWSxCOLS"),
        ("simulate -o m.zarr --setting other", "bicspam-100x30"),
        ("simulate -o m.zarr --truth m.zarr", "same path"),
        ("simulate -o m.png", "must end in"),
        ("simulate -o m.tsv --shape 1000000x100", "too many for a table"),
        ("enrich absent.zarr", "Name a file of gene sets"),
        ("enrich absent.zarr absent.gmt", "no such file"),
        ("report absent.zarr -o r.html --alpha 0.1", "needs gene_sets"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(line, cause, tmp_path):
    (message,) = run(line, fails=True).splitlines()
    assert cause in message
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["enrich", "report", "simulate"])
def test_help_gives_the_defaults_of_the_call(name):
    defaults = getattr(dbicl, name).__kwdefaults__
    said = {
        flag.name: match[1]
        for flag in main.get_command(None, name).params
        if defaults.get(flag.name) not in (None, True)
        and (match := re.search(r"default: (\S+)]", flag.get_help_record(click.Context(main))[1]))
    }
    assert said == {key: str(defaults[key]) for key in said} != {}
