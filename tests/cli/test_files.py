import json
import os

import numpy as np
import pytest
from click.testing import CliRunner

import dbicl
from dbicl.cli import main
from dbicl.model.candidate import Candidate
from dbicl.model.matrix import axes_of


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rna.tsv").write_text("gene\ta\tb\tc\nTP53\t1\t2\t3\n\x1b[31mMYC\t6\tn.d.\t4\n")
    (tmp_path / "protein.csv").write_text("id,c,a,b\np53,0.3,0.1,0.2\n")
    (tmp_path / "sheet.csv").write_text("sample,group\nc,y\na,x\nb,x\n")
    matrix = dbicl.open_matrix(["rna.tsv", "protein.csv"], na_values="n.d.")
    found = Candidate(np.arange(3), np.array([1, -1, 1]), np.array([0, 2, 1]), np.array([0, 1, 1]), 1.0, -3.5)
    dbicl.Biclusters.from_candidates([found] * 3, axes_of(matrix), {"method": "find", "seed": 4}).save(
        "r.zarr"
    )
    return lambda line: CliRunner().invoke(main, line.split(), catch_exceptions=False)


def test_convert_stacks_and_show_describes_the_matrix(run):
    ran = run("convert mrna=rna.tsv rppa=protein.csv --na-value n.d. --samples sheet.csv -o study.zarr")
    assert (ran.stdout, ran.stderr) == ("Wrote 3 features × 3 samples to study.zarr\n", "")
    assert dbicl.open_matrix("study.zarr")[2].values.tolist() == [0.1, 0.2, 0.3]
    shown = run("show study.zarr").stdout
    assert "sample annotations: group" in shown
    assert "modalities: mrna (2), rppa (1)" in shown


def test_convert_shows_a_bar_when_asked(run, monkeypatch, tmp_path):
    monkeypatch.setattr("dbicl.io.table.text.BLOCK_CHARACTERS", 10_000)
    monkeypatch.setattr("dbicl.engine.progress.QUIET_SECONDS", 0)
    (tmp_path / "long.csv").write_text("id,a,b\n" + "x,1.5,2\n" * 9000)
    assert "long.csv" in run("convert long.csv -o a.zarr --progress").stderr
    assert run("convert long.csv -o b.zarr").stderr == ""


def test_show_lists_and_details(run):
    lines = run("show r.zarr -n 2").stdout.splitlines()
    assert lines[0] == "3 biclusters by find in 3 features × 3 samples"
    assert lines[3].split()[:9] == ["0", "3", "3", "1", "-3.5", "0.000", "2", "1", "order"]
    assert lines[-1] == "... and 1 more"
    detail = CliRunner().invoke(main, ["show", "r.zarr", "2"], color=True).stdout
    assert "a < c = b" in detail
    assert "\x1b" not in detail
    assert json.loads(run("show r.zarr --record").stdout) == {"method": "find", "seed": 4}


def test_show_says_how_to_see_the_rest(run):
    assert "-n 0" in run("show r.zarr -n 2").stderr
    assert run("show r.zarr -n 3").stderr == run("show r.zarr -n 0").stderr == ""


def test_show_gives_the_samples_annotations_in_pattern_order(run):
    result = dbicl.open_result("r.zarr")
    result.axes.coords["tissue"] = "sample", ["liver", "liver", "brain"]
    result.save("annotated.zarr")
    lines = run("show annotated.zarr 2").stdout.split("\n\n")[2].splitlines()
    shown = [(words[0], words[1], words[-1]) for words in map(str.split, lines)]
    assert shown == [("#", "sample", "tissue"), ("1", "a", "liver"), ("2", "c", "brain"), ("2", "b", "liver")]


def test_show_takes_an_empty_result(run):
    dbicl.open_result("r.zarr")[:0].save("none.zarr")
    assert run("show none.zarr").stdout == "0 biclusters by find in 3 features × 3 samples\n"


def test_export(run, tmp_path):
    assert run("export r.zarr -o sets.gmt").stdout == "Wrote sets.gmt\n"
    assert run("export r.zarr --format gmt").stdout_bytes == (tmp_path / "sets.gmt").read_bytes()
    assert run("export r.zarr --table summary").stdout.startswith("bicluster\tn_rows\t")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("convert rna.tsv -o m.zarr", "--na-value n.d."),
        ("convert absent.tsv -o m.zarr", "no such file"),
        ("convert protein.csv -o r.zarr --overwrite", "not a dbicl matrix"),
        ("convert protein.csv protein.csv -o m.zarr", "same name"),
        ("convert a=protein.csv rna.tsv -o m.zarr", "every input a name"),
        ("convert protein.csv -o m.zarr --sheet one", "does not apply"),
        ("convert protein.csv -o m.zarr --delimiter ab", "one character"),
        ("show absent.zarr", "no such file"),
        ("show r.zarr 7", "no bicluster 7"),
        ("export rna.tsv", "not a dbicl result"),
        ("export r.zarr -o rna.tsv", "exists"),
        ("export r.zarr -o page.html", "dbicl report"),
        ("export r.zarr -o members.xlsx --format tsv", "which Excel opens"),
        ("export r.zarr -o members.tsv.gz --format tsv", "no .gz file"),
        ("report r.zarr -o page.pdf --max-figures 0", "Name it page.html"),
        ("demo -o page.zip", "Name it page.html"),
        ("run rna.tsv -o out.tsv", "dbicl export"),
        ("export r.zarr --format parquet", "standard output"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(run, line, cause):
    before = sorted(os.listdir())
    ran = run(line)
    assert (ran.exit_code, ran.stdout, ran.stderr.count("\n")) == (1, "", 1)
    assert cause in ran.stderr
    assert sorted(os.listdir()) == before


@pytest.mark.parametrize(
    "line",
    [
        "export s.zarr -o protein.csv",
        "export s.zarr -o sheet.csv",
        "associate s.zarr -o protein.csv",
        "associate r.zarr --samples sheet.csv -o sheet.csv",
        "enrich r.zarr rna.tsv -o rna.tsv",
        "export s.zarr -o s.zarr/zarr.json",
    ],
)
def test_no_output_replaces_an_input(run, line):
    result = dbicl.open_result("r.zarr")
    result.attrs.update(dbicl.open_matrix("protein.csv", samples="sheet.csv").attrs)
    result.save("s.zarr")
    assert "is an input, so it is kept" in run(f"{line} --overwrite").stderr
