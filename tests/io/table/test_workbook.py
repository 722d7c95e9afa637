import datetime

import numpy as np
import openpyxl
import pytest

import dbicl

TABLE = [["gene", "s1", "s2"], ["01005", 0.1 + 0.2, 2], ["b", "3.5", None], [7, 5, 6]]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path / "book.xlsx")
    return path / "book.xlsx"


def test_the_one_sheet_with_numbers_is_read_below_its_title(tmp_path):
    shifted = [["Table S2"], [], *([None, *row] for row in TABLE)]
    matrix = dbicl.open_matrix(workbook(tmp_path, legend=[["What this is"]], data=shifted))
    assert matrix.feature.values.tolist() == ["01005", "b", "7"]
    assert matrix.fillna(-1).values.round(9).tolist() == [[0.3, 2], [3.5, -1], [5, 6]]


def test_several_sheets_need_a_choice(tmp_path):
    path = workbook(tmp_path, raw=TABLE, scaled=TABLE[:2] + TABLE[3:])
    with pytest.raises(dbicl.InputError, match=r'"raw", "scaled". Choose one with --sheet'):
        dbicl.open_matrix(path)
    assert dbicl.open_matrix(path, sheet="scaled").shape == (2, 2)
    with pytest.raises(dbicl.InputError, match='no sheet "other"'):
        dbicl.open_matrix(path, sheet="other")


def test_a_formula_without_a_value_is_not_taken_for_missing(tmp_path):
    with pytest.raises(dbicl.InputError, match="line 5, column 2: a formula has no stored value"):
        dbicl.open_matrix(workbook(tmp_path, data=[*TABLE, ["d", "=B2*2", 1]]))


def test_a_gene_that_became_a_date_is_pointed_out(tmp_path, caplog):
    matrix = dbicl.open_matrix(workbook(tmp_path, data=[*TABLE, [datetime.datetime(2020, 9, 2), 1, 2]]))
    assert matrix.feature.values[-1] == "2020-09-02"
    assert "SEPT2" in caplog.text


def test_limits_below_the_header_annotate_the_metabolites_of_a_plate(tmp_path, caplog):
    values = np.random.default_rng(0).lognormal(np.arange(5) % 3, 0.2, (12, 5)).round(3)
    rows = [
        [
            "Plate Bar Code",
            "Sample Bar Code",
            "Well Position",
            "Measurement Time",
            "C0",
            "C2",
            "C3",
            "Ala",
            "Gly",
        ],
        [None, None, None, "Class", *["Acylcarnitines"] * 3, *["Amino acids"] * 2],
        ["Color code:", None, None, "LOD", 0.1, 0.2, 0.3, 0.4, 0.5],
        [None, None, None, "OP", *["KIT-0-1"] * 5],
        ["Green:", "Valid"],
        *(["10-1", 900 + row, 3 + row, f"day {row}", *each] for row, each in enumerate(values.tolist())),
    ]
    path = workbook(tmp_path, export=rows)
    dbicl.open_matrix(path)
    assert "pass --transpose" in caplog.text
    matrix = dbicl.open_matrix(path, transpose=True)
    np.testing.assert_array_equal(matrix, values.T)
    assert (matrix.sample.values[0], matrix.LOD.values.tolist()) == ("900", [0.1, 0.2, 0.3, 0.4, 0.5])
    assert matrix.Class.values[-1] == "Amino acids"
