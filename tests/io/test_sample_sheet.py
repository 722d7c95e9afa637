import numpy as np
import pandas as pd
import pytest

import dbicl
from dbicl.io.sample_sheet import join_samples

MATRIX = pd.DataFrame(np.eye(3), columns=["01", "02", "03"])
SHEET = "sample,group,dose,plate\n03,None,1.5,007\n09,b,high,1\n01,a,,008\n02,a,2,008\n"
SAVED_AS = {
    "clean": SHEET,
    "tabs, bom and crlf": "\ufeff" + SHEET.replace(",", "\t").replace("\n", "\r\n"),
    "decimal commas": SHEET.replace(",", ";").replace(".", ","),
    "title and empty rows": "My samples,,,\n\n" + SHEET.replace("\n01", "\n,,,\n01"),
    "cbioportal's comments": "#Sample,Group,Dose,Plate\n#STRING,STRING,NUMBER,STRING\n" + SHEET,
    "r's header": SHEET.removeprefix("sample,").replace(",,", ",NA,"),
    "labels last": "group,dose,plate,id\nNone,1.5,007,03\na,,008,01\na,2,008, 02 \n",
    "units": SHEET.replace("plate\n", "plate\n-,-,mg,-\n"),
    "a title as wide as the table": "Study,X,2024,final\n" + SHEET,
    "a title wider than the table": "Our samples, as of May, by plate, with doses, checked\n" + SHEET,
    "a title that names a sample": "Left out earlier:,02,,\n" + SHEET,
    "groups above the header": "ids,design,design,design\n" + SHEET,
    "qiime's comments": "#" + SHEET.replace("plate\n", "plate\n#q2:types,categorical,numeric,text\n"),
    "a note below": SHEET + "\nDoses in mg, as given, by mouth, daily, see text\n",
    "a row twice": SHEET + "02,a,2,008\n",
}


def assert_joined(matrix):
    assert set(matrix.coords) == {"feature", "sample", "group", "dose", "plate"}
    assert matrix.group.values.tolist() == ["a", "a", "None"]
    assert matrix.plate.values.tolist() == ["008", "008", "007"]
    np.testing.assert_array_equal(matrix.dose, [np.nan, 2, 1.5])


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_a_sheet_as_people_save_it(tmp_path, content):
    (tmp_path / "sheet.csv").write_bytes(content.encode())
    assert_joined(dbicl.open_matrix(MATRIX, samples=tmp_path / "sheet.csv"))


def test_frames_workbooks_and_parquet(tmp_path):
    columns = {"group": ["None", "a", "a"], "dose": [1.5, None, 2], "plate": ["007", "008", "008"]}
    frame = pd.DataFrame(columns, pd.Index(["03", "01", "02"], name="id"))
    frame.to_excel(tmp_path / "s.xlsx")
    frame.to_parquet(tmp_path / "s.parquet")
    stale = dbicl.open_matrix(MATRIX).assign_coords(group=("sample", [1, 2, 3]))
    for sheet in frame, frame.reset_index(), tmp_path / "s.xlsx", tmp_path / "s.parquet":
        assert_joined(join_samples(stale, sheet))
        assert_joined(join_samples(stale.coords.to_dataset(), sheet))


def test_an_absent_sample_is_missing_and_named(tmp_path, caplog):
    (tmp_path / "s.csv").write_text("id,modality,n\n01,a,1\n02,b,2\n")
    matrix = dbicl.open_matrix(MATRIX, samples=tmp_path / "s.csv")
    assert matrix.sample_modality.values.tolist() == ["a", "b", ""]
    assert 'no row for 1 of 3 samples: "03"' in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SHEET + "02,b,2,008\n", 'rows that differ for the samples "02"'),
        ("sample,group\n1,a\n2,b\n", 'names none of the matrix\'s samples, which are "01"'),
        (SHEET.replace("02,a", "02,a,b"), "line 5: .* beyond the header"),
        ("sample,01,02,03\ngroup,a,a,b\n", "has the samples as columns"),
        ("", "is empty"),
    ],
)
def test_a_sheet_that_does_not_fit(tmp_path, content, message):
    (tmp_path / "s.csv").write_text(content)
    with pytest.raises(dbicl.InputError, match=message):
        dbicl.open_matrix(MATRIX, samples=tmp_path / "s.csv")


@pytest.mark.parametrize(
    ("labels", "ids", "cause"),
    [
        (["X1.ab", "B2", "c.3"], ["1-ab", "B2", "c 3"], "make.names"),
        (["WT1", "WT2", "KO1"], ["wt1", "WT2", "KO1"], "letter case"),
        (["1-ab", "B2", "c 3"], ["X1.ab", "B2", "c.3"], "make.names"),
        ([f"TCGA-ZZ-000{n}-01A-11R" for n in range(3)], [f"TCGA-ZZ-000{n}" for n in range(3)], "part of"),
        ([f"TCGA.ZZ.000{n}.01" for n in range(3)], [f"TCGA-ZZ-000{n}-01A" for n in range(3)], "part of"),
        ([f"LFQ intensity wt_{n}" for n in (1, 10, 11)], ["wt_1", "wt_10", "wt_11"], "part of"),
    ],
)
def test_ids_that_nearly_match_are_joined_and_both_are_shown(caplog, labels, ids, cause):
    sheet = pd.DataFrame({"id": ids, "n": [1, 2, 3]})[::-1]
    matrix = dbicl.open_matrix(MATRIX.set_axis(labels, axis=1), samples=sheet)
    assert (matrix.sample.values.tolist(), matrix.n.values.tolist()) == (labels, [1, 2, 3])
    assert f'"{labels[0]}" is to "{ids[0]}"' in caplog.text
    assert cause in caplog.text


@pytest.mark.parametrize("header", ["partner,sample", ",id", "No.,mouse_tag"])
def test_of_two_columns_with_the_labels_the_one_named_for_them_is_the_key(tmp_path, header):
    (tmp_path / "s.csv").write_text(f"{header},age\n1,3,30\n2,1,10\n3,2,20\n")
    matrix = dbicl.open_matrix(MATRIX.set_axis(["1", "2", "3"], axis=1), samples=tmp_path / "s.csv")
    assert matrix.age.values.tolist() == [10, 20, 30]


def test_another_samples_row_is_no_header(tmp_path, caplog):
    (tmp_path / "s.csv").write_text("09,b\n01,a\n02,a\n03,b\n")
    assert dbicl.open_matrix(MATRIX, samples=tmp_path / "s.csv").column_2.values.tolist() == ["a", "a", "b"]
    assert "no header" in caplog.text


def test_a_number_that_may_be_a_thousand_is_not_guessed(tmp_path, caplog):
    (tmp_path / "s.csv").write_text("id;dose\n01;1.500\n02;250\n03;2.000\n")
    assert dbicl.open_matrix(MATRIX, samples=tmp_path / "s.csv").dose.values[0] == "1.500"
    assert "may be a fraction or a thousand" in caplog.text


def test_a_sample_is_not_joined_to_a_neighbours_row():
    sheet = pd.DataFrame({"id": ["S1", "CD4-"], "n": [1, 2]})
    matrix = dbicl.open_matrix(MATRIX.set_axis(["S1", "S1_b", "CD4+"], axis=1), samples=sheet)
    np.testing.assert_array_equal(matrix.n, [1, np.nan, np.nan])


@pytest.mark.parametrize("cell", ["unknown", "[Not Available]", "#DIV/0!", "--", "refused"])
@pytest.mark.parametrize("saved", [False, True])
def test_one_word_among_numbers_is_missing(tmp_path, caplog, cell, saved):
    labels = [f"s{each}" for each in range(10)]
    sheet = pd.DataFrame({"age": [cell, *range(41, 50)], "stage": ["3b", *[1, 2, 3] * 3]}, labels)
    sheet.to_csv(tmp_path / "s.csv")
    matrix = dbicl.open_matrix(
        pd.DataFrame(np.eye(10), columns=labels), samples=tmp_path / "s.csv" if saved else sheet
    )
    np.testing.assert_array_equal(matrix.age, [np.nan, *range(41, 50)])
    assert f'"age" holds numbers, so "{cell}" is read as missing' in caplog.text
    assert matrix.stage.values[0] == "3b"
    assert '"stage" is read as text because of "3b"' in caplog.text


def test_a_sheet_that_names_the_rows_turns_the_table(tmp_path):
    frame = pd.DataFrame([[1.5, 2.5], [3.5, 4.5], [5.5, 6.5]], ["a", "b", "c"], ["TP53", "MYC"])
    frame.to_csv(tmp_path / "t.csv")
    for data in frame, tmp_path / "t.csv":
        matrix = dbicl.open_matrix(data, samples=pd.DataFrame({"id": ["c", "b", "a"], "n": [3, 2, 1]}))
        np.testing.assert_array_equal(matrix, frame.T)
        assert (matrix.n.values.tolist(), matrix.attrs["reading"]) == ([1, 2, 3], {"transpose": True})


@pytest.mark.parametrize("several", [False, True])
def test_convert_refuses_a_wrong_sheet_before_it_reads_the_rows(tmp_path, several):
    (path := tmp_path / "t.csv").write_text("id,a,b\n" + "x,1.5,2\n" * 2000 + "y,1,oops\n")
    with pytest.raises(dbicl.InputError, match="names none"):
        dbicl.convert([path] if several else path, tmp_path / "m.zarr", samples=pd.DataFrame({"id": ["c"]}))


def test_a_zero_that_is_missing_in_the_matrix_is_a_value_in_the_sheet(tmp_path):
    (tmp_path / "s.csv").write_text("id,event,age\n01,0,-999\n02,1,50\n03,0,n.d.\n")
    matrix = dbicl.open_matrix(MATRIX, samples=tmp_path / "s.csv", na_values=[0, -999, "n.d."])
    assert np.isnan(matrix.values).sum() == 6
    assert matrix.event.values.tolist() == [0, 1, 0]
    np.testing.assert_array_equal(matrix.age, [np.nan, 50, np.nan])
