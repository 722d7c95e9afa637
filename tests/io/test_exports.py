import csv
import json

import anndata
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import consensus_score

import dbicl
from dbicl.io.exports import FORMATS
from dbicl.io.tables_out import inert

MEMBERS = [
    ["bicluster", "axis", "label", "position", "sign", "level", "symbol", "modality", "weight"],
    ["0", "feature", "'=1+1", "0", "1", "", "A", "rna", "0.5"],
    ["0", "feature", "a b", "2", "-1", "", "C", "rna", "1.0"],
    ["0", "feature", "TP53", "3", "1", "", "C", "protein", "0.25"],
    ["0", "sample", "s3", "3", "1", "0", "", "", ""],
    ["0", "sample", "s0", "0", "1", "1", "", "", ""],
    ["0", "sample", "'@s1", "1", "1", "2", "", "", ""],
    ["1", "feature", "01005", "1", "1", "", "", "rna", "1.0"],
    ["1", "feature", 'é,"x"', "4", "1", "", "E", "protein", "1.0"],
    ["1", "sample", "'@s1", "1", "1", "0", "", "", ""],
    ["1", "sample", "s2", "2", "1", "0", "", "", ""],
]


def cells(path):
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.reader(stream, delimiter="," if path.suffix == ".csv" else "\t"))


@pytest.mark.parametrize("kind", ["tsv", "csv"])
def test_tables(result, tmp_path, kind):
    result.export(tmp_path / f"one.{kind}")
    result.export(tmp_path / "both", format=kind)
    assert cells(tmp_path / f"one.{kind}") == cells(tmp_path / "both" / f"members.{kind}") == MEMBERS
    summary = dict(zip(*cells(tmp_path / "both" / f"summary.{kind}")[:2], strict=True))
    expected = {"bicluster": "0", "n_rows": "3", "log10_p": "-400.25", "rows_rna": "2", "rows_protein": "1"}
    assert (expected | {"kind": "order"}).items() <= summary.items()
    activity, active = (cells(tmp_path / "both" / f"{name}.{kind}") for name in ("activity", "active"))
    assert activity[:3] == [["sample", "BC000", "BC001"], ["s0", "0.5", "0.0"], ["'@s1", "2.0", "1.0"]]
    assert [line[1:] for line in active[1:]] == [["0", "0"], ["1", "1"], ["0", "1"], ["0", "0"]]


def test_parquet_keeps_labels_exactly(result, tmp_path):
    result.export(tmp_path / "m.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "m.parquet"), result.members())
    assert result.members().label[0] == "=1+1"


@pytest.mark.parametrize("label", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1"])
def test_a_formula_stays_text(label):
    assert inert(label) == "'" + label


def test_plain_text_and_numbers_are_unchanged():
    assert [inert(each) for each in ("-1.5", "-", "a=b", -2)] == ["-1.5", "-", "a=b", -2]


def test_gmt(result, tmp_path):
    result.export(tmp_path / "a.gmt")
    result.export(tmp_path / "b.gmt", symbols=True)
    assert cells(tmp_path / "a.gmt")[0] == [
        "BC000",
        "3 features x 3 samples; log10 p -400.25",
        "'=1+1",
        "a b",
        "TP53",
    ]
    assert [line[2:] for line in cells(tmp_path / "b.gmt")] == [["A", "C"], ["01005", "E"]]


def test_blocks(result, tmp_path):
    result.export(tmp_path / "a.blocks")
    assert (tmp_path / "a.blocks").read_text("utf-8").splitlines()[2:7] == [
        "BC000\tS=9\tPvalue:5.6234E-401 ",
        " Genes [3]: =1+1 a_b TP53 ",
        " Conds [3]: s3 s0 @s1 ",
        "",
        "BC001\tS=4",
    ]


def test_json(result, tmp_path):
    result.export(tmp_path / "a.json")
    document = json.loads((tmp_path / "a.json").read_text("utf-8"), parse_constant=pytest.fail)
    first, second = document["biclusters"]
    assert (first["features"], first["signs"], first["cols"]) == (
        ["=1+1", "a b", "TP53"],
        [1, -1, 1],
        [3, 0, 1],
    )
    assert (first["modalities"], second["log10_p"]) == ({"rna": 2, "protein": 1}, None)
    assert (document["run"], document["shape"]) == (result.attrs, [5, 4])


def test_biclust_and_scikit_learn(result, tmp_path):
    rows, columns = [[1, 0, 1, 1, 0], [0, 1, 0, 0, 1]], [[1, 1, 0, 1], [0, 1, 1, 0]]
    result.export(tmp_path / "r", format="biclust")
    assert pd.read_table(tmp_path / "r" / "RowxNumber.tsv", index_col=0).T.values.tolist() == rows
    assert pd.read_table(tmp_path / "r" / "NumberxCol.tsv", index_col=0).values.tolist() == columns
    assert (
        consensus_score((result.rows_, result.columns_), (np.array(rows, bool), np.array(columns, bool))) == 1
    )
    assert consensus_score(result.biclusters_, result[:1].biclusters_) == 0.5


def test_anndata(result, tmp_path):
    data = anndata.AnnData(
        obs=pd.DataFrame(index=["s0", "new", "s3"]), var=pd.DataFrame(index=["TP53", "a b"])
    )
    data.varm["biclusters"], data.obsm["biclusters"] = result.to_varm(data), result.to_obsm(data)
    assert data.varm["biclusters"].values.tolist() == [[1, 0], [-1, 0]]
    np.testing.assert_array_equal(data.obsm["biclusters"], [[0.5, 0], [np.nan, np.nan], [0, 0]])
    assert result.to_varm(data, modality="rna")["BC000"].tolist() == [0, -1]
    with pytest.raises(dbicl.InputError, match="None of the obs_names"):
        result.to_obsm(data.T)
    result.export(tmp_path / "a.h5ad")
    written = anndata.read_h5ad(tmp_path / "a.h5ad")
    pd.testing.assert_frame_equal(written.varm["biclusters"], result.to_varm())
    pd.testing.assert_frame_equal(written.obsm["biclusters"], result.to_obsm())


@pytest.mark.parametrize("kind", FORMATS)
def test_an_empty_result_exports_and_no_file_is_replaced_unasked(result, tmp_path, kind):
    path = tmp_path / f"out.{kind}"
    names = result[:0].export(path)
    with pytest.raises(dbicl.InputError, match="Pass --overwrite"):
        result.export(path)
    assert result.export(path, overwrite=True) == names
    assert {str(each) for each in tmp_path.rglob("*") if each.is_file()} == set(names)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.doc", {}, "Pass --format"),
        ("a.gmt", {"table": "summary"}, "--table"),
        ("a.csv", {"symbols": True}, "--symbols"),
    ],
)
def test_an_impossible_export_writes_nothing(result, tmp_path, name, options, message):
    with pytest.raises(dbicl.InputError, match=message):
        result.export(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", ["tsv", "parquet"])
def test_members_are_the_same_when_written_in_batches(result, tmp_path, monkeypatch, kind):
    result.export(tmp_path / f"whole.{kind}")
    monkeypatch.setattr("dbicl.io.exports.BATCH_MEMBERS", 1)
    result.export(tmp_path / f"parts.{kind}")
    read = {"tsv": pd.read_table, "parquet": pd.read_parquet}[kind]
    pd.testing.assert_frame_equal(read(tmp_path / f"parts.{kind}"), read(tmp_path / f"whole.{kind}"))


def test_r_gets_the_labels_as_they_are(result, tmp_path):
    result.export(tmp_path / "r", format="biclust")
    assert [
        line[0] for line in cells(tmp_path / "r" / "RowxNumber.tsv")[1:]
    ] == result.axes.feature.values.tolist()
    assert cells(tmp_path / "r" / "NumberxCol.tsv")[0][2] == "@s1"


def test_an_export_does_not_replace_the_searched_file(result, tmp_path):
    (tmp_path / "study.tsv").write_text("mine")
    (tmp_path / "link.tsv").symlink_to(tmp_path / "study.tsv")
    result.attrs["source"] = f"rna={tmp_path / 'study.tsv'}, protein=DataFrame"
    with pytest.raises(dbicl.InputError, match="is an input"):
        result.export(tmp_path / "link.tsv", overwrite=True)
    assert (tmp_path / "study.tsv").read_text() == "mine"
