from dataclasses import replace

import dask.array as da
import numpy as np
import pandas as pd
import pytest

import dbicl
from dbicl.model.display import p_text
from dbicl.result.display import in_full
from tests.results import result_of


@pytest.fixture
def result():
    return result_of(
        [([0, 1], [2, 0]), ([1, 2, 3, 4], [3, 1, 0], [1, -1, 1, 1]), ([0, 4, 5], [1, 2])],
        ["<b>x</b>", "$a$", "p2", "p3", "p4", "p5"],
        symbol=("feature", ["", "", "TP53", "MYC///TP5", "FOS", "FOS"]),
        modality=("feature", ["rna"] * 4 + ["protein"] * 2),
    )


def test_slicing_sorting_and_filtering_keep_ids(result):
    by_size = result.sort("n_rows", descending=True)
    assert by_size.ids.tolist() == [1, 2, 0]
    assert by_size[0].signs.tolist() == [1, -1, 1, 1]
    assert by_size.by_id(2).features.tolist() == ["<b>x</b>", "p4", "p5"]
    assert by_size[result.to_frame().n_rows < 4].ids.tolist() == [2, 0]
    assert by_size[result.to_frame().query("n_cols == 2").index].ids.tolist() == [0, 2]
    assert result[result.n_cols > 2].ids.tolist() == [1]
    assert result.filter(min_rows=3, samples="s2").ids.tolist() == [2]
    assert result.filter(features="FOS").ids.tolist() == [1, 2]
    assert result.filter(features=["TP53", "p4"]).ids.tolist() == [1]
    assert len(result[:0].sort().filter(features="FOS")) == 0


def test_unknown_names_are_explained(result):
    with pytest.raises(dbicl.InputError, match='"TP", which is no feature'):
        result.filter(features="TP")
    with pytest.raises(dbicl.InputError, match="columns are: bicluster, n_rows"):
        result.sort("size")
    with pytest.raises(dbicl.InputError, match="no bicluster 0"):
        result[1:].by_id(0)
    with pytest.raises(IndexError, match="holds 0"):
        result[:0][0]


def test_modality_make_up(result):
    assert result.modalities().to_dict("list") == {"rna": [2, 3, 1], "protein": [0, 1, 2]}
    assert result.to_frame().rows_protein.tolist() == [0, 1, 2]
    assert result[2].modalities == {"protein": 2, "rna": 1}


def test_display_is_compact_and_keeps_labels_as_text(result):
    page = result._repr_html_()
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    assert "s3 &lt; s1 &lt; s0" in page
    assert "$a$, ↓TP53, MYC///TP5, …" in repr(result)
    assert len(repr(result[[0] * 500]).splitlines()) == 14
    assert repr(result[:0]) == "0 biclusters in 6 features × 4 samples"
    assert "4 features × 3 samples, 1 reversed" in repr(result[1])


@pytest.fixture
def programme():
    result = result_of([([0, 1, 2, 3], range(6), [1, -1, 1, 1])], ["=A1", "XIST", "UTY", "ZFY"], 6)
    return replace(
        result,
        kinds=np.array(["on/off programme"], object),
        row_weights=np.array([0.9, 0.8, 0.1, 0.7], np.float32),
        sample_activity=np.array([[2.1, -1, -0.9, 2, -1.2, -1.1]], np.float32),
        attrs={"search": {"notes": ["All pairs were compared."]}},
    )


def test_a_programme_shows_its_samples_by_activity_and_no_tolerance(programme):
    assert repr(programme[0]).splitlines()[2:] == [
        "  highest:  s0 (2.1), s3 (2.0), s2 (-0.9)",
        "  lowest:   s4 (-1.2), s5 (-1.1), s1 (-1.0)",
        "  on in:    2 samples",
    ]
    assert [line.split() for line in in_full(programme[0]).splitlines()[-3:]] == [
        ["s2", "off", "-0.90"],
        ["s3", "on", "2.00"],
        ["s0", "on", "2.10"],
    ]
    for text in repr(programme), programme._repr_html_():
        assert "n_on" in text
        assert not any(word in text for word in ("tolerance", "order", "All pairs"))


def test_every_table_names_the_hubs_and_a_spreadsheet_takes_them_as_text(programme, tmp_path):
    sheet = pd.DataFrame({"sex": list("MFFMFF")}, programme[0].samples)
    cohort = pd.DataFrame(np.random.default_rng(0).normal(size=(4, 9)), programme[0].features)
    for result in programme, programme[:0]:
        tables = [
            result.to_frame(),
            dbicl.enrich(result, {"Y": ["UTY", "ZFY"]}, min_size=1, alpha=1),
            dbicl.associate(result, sheet),
            result.project(cohort),
        ]
        assert [table["hubs"].tolist() for table in tables] == [["=A1, ↓XIST, ZFY"] * len(result)] * 4
    programme.export(tmp_path / "summary.tsv", table="summary")
    assert pd.read_csv(tmp_path / "summary.tsv", sep="\t")["hubs"].item() == "'=A1, ↓XIST, ZFY"


@pytest.mark.parametrize(
    ("log10_p", "text"), [(-2, "0.01"), (-4.001, "1e-4"), (-1000.5, "3e-1001"), (0.5, "1"), (np.nan, "–")]
)
def test_p_values_in_print(log10_p, text):
    assert p_text(log10_p) == text


def test_submatrix_matches_by_label_or_else_by_position():
    matrix, truth = dbicl.simulate((100, 30), reversed_rows=0.3)
    bicluster = truth[1]
    expected = matrix.values[np.ix_(bicluster.rows, bicluster.cols)]
    for data in matrix, matrix[::-1, ::-1], matrix.values, matrix.to_pandas().sort_index():
        block = bicluster.submatrix(data)
        np.testing.assert_array_equal(block, expected)
        assert (block.diff("sample") * block.sign > 0).all()
        assert block["sample"].values.tolist() == bicluster.samples.tolist()
    with pytest.raises(dbicl.InputError, match=f"lacks the sample '{bicluster.samples[0]}'"):
        bicluster.submatrix(matrix.drop_sel(sample=bicluster.samples[0]))
    with pytest.raises(dbicl.InputError, match="no labels to match by"):
        bicluster.submatrix(matrix.values[1:])


def test_submatrix_reads_only_the_chunks_it_needs():
    read = []

    def chunk(block_id=None):
        read.append(block_id)
        return np.zeros((10, 2))

    lazy = da.map_blocks(chunk, chunks=((10,) * 10, (2,) * 3), meta=np.empty((0, 0)))
    block = result_of([([11, 12, 75], [5, 0, 4])], 100, 6)[0].submatrix(lazy)
    assert not read
    block.compute()
    assert sorted(read) == [(1, 0), (1, 2), (7, 0), (7, 2)]
