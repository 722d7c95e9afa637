import numpy as np
import pytest

import dbicl

GCT_2 = "#1.2\t\t\n2\t2\t\nName\tDescription\tA\tB\n007\t12\t1.5\t\nb\tna\t3\t4\n"
GCT_3 = """#1.3
2\t2\t1\t2
id\tpr_gene_symbol\tA\tB
dose\tna\t0.5\t-666
cell\tna\tx\ty
007\tS1\t1.5\tNaN
b\tS2\t3\t4
"""
GDS = """^DATABASE = Geo
^SUBSET = GDS1_1
!subset_description = liver
!subset_sample_id = GSM2
!subset_type = tissue
^SUBSET = GDS1_2
!subset_description = brain
!subset_sample_id = GSM1
!subset_type = tissue
^DATASET = GDS1
#GSM1 = Value for GSM1: first; src: mouse
!dataset_table_begin
ID_REF\tIDENTIFIER\tGSM1\tGSM2\tGene ID
007\tS1\t1.5\tnull\t55
b\tS2\t3\t4
!dataset_table_end
"""
SERIES = """!Series_title\t"A "quoted" title"

!Sample_title\t"one"\t"two"
!Sample_characteristics_ch1\t"sex: m"\t"age: 40"
!Sample_characteristics_ch1\t"age: 31"\t""
!series_matrix_table_begin
"ID_REF"\t"GSM1"\t"GSM2"
"007"\t1.5\t
"b"\t3\t4
!series_matrix_table_end
"""
ARFF = """% a comment
@RELATION r
@attribute id string
@attribute 007 NUMERIC
@attribute "b" real
@attribute class {'a, b',c}
@DATA
A,1.5,3,c
% sparse rows leave out zeros, and the first of the nominal values
{0 'B', 1 ?, 2 4}
"""


@pytest.fixture
def read(tmp_path):
    def read(content, name="file.txt", **options):
        (tmp_path / name).write_text(content)
        matrix = dbicl.open_matrix(tmp_path / name, **options)
        assert matrix.feature.values.tolist() == ["007", "b"]
        np.testing.assert_array_equal(matrix.values, [[1.5, np.nan], [3, 4]])
        return matrix

    return read


def test_gct(read):
    assert read(GCT_2).Description.values.tolist() == ["12", "na"]
    assert read(GCT_2.replace("\t", ",")).sample.values.tolist() == ["A", "B"]
    matrix = read(GCT_3)
    assert (matrix.symbol.values.tolist(), matrix.cell.values.tolist()) == (["S1", "S2"], ["x", "y"])
    np.testing.assert_array_equal(matrix.dose, [0.5, np.nan])


def test_gds(read):
    matrix = read(GDS)
    assert matrix.tissue.values.tolist() == ["brain", "liver"]
    assert (matrix.title.values.tolist(), matrix.symbol.values.tolist()) == (["first", ""], ["S1", "S2"])


@pytest.mark.parametrize("content", [SERIES, SERIES.replace("\t", ","), SERIES.partition("\n\n")[2]])
def test_series_matrix(read, content):
    matrix = read(content)
    assert (matrix.age.values.tolist(), matrix.sex.values.tolist()) == ([31, 40], ["m", ""])


def test_arff(read):
    matrix = read(ARFF, "file.arff")
    assert (matrix.sample.values.tolist(), matrix["class"].values.tolist()) == (["A", "B"], ["c", "a, b"])


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (GCT_2.replace("2\t2\t", "3\t2"), "a.gct", "has 2 rows but declares 3"),
        (GCT_2.replace("2\t2\t", "2\t5"), "a.gct", "line 3: 2 samples, but 5 are declared"),
        (GCT_2.replace("2\t2\t", "9000000000\t2"), "a.gct", "more than the limit"),
        ("#1.2\n", "a.gct", "states its numbers"),
        (GDS.removesuffix("!dataset_table_end\n"), "a.soft", "ends before its line !dataset_table_end"),
        (SERIES.replace('"007"\t1.5\t\n"b"\t3\t4\n', ""), "a.txt", "empty, as GEO leaves it for RNA-seq"),
        ("^DATABASE = GeoMiame\n^SERIES = GSE1\n^PLATFORM = GPL1\n", "a.soft", "family file"),
        (ARFF.replace("1.5,3", "1.5,x"), "a.arff", 'line 8, column "b": "x" is not a number'),
        (ARFF.partition("@DATA")[0], "a.arff", "no @data line"),
        (ARFF.partition("A,1.5")[0], "a.arff", "is empty"),
    ],
)
def test_damage_is_named(read, content, name, message):
    with pytest.raises(dbicl.InputError, match=message):
        read(content, name)


def test_a_line_break_within_geos_metadata(read):
    matrix = read(SERIES.replace('"A "quoted" title"', '"A\n\nlong title"').replace('"one"', '"o\nne"'))
    assert matrix.title.values.tolist() == ["o ne", "two"]


def test_gcts_mark_for_a_missing_annotation(read):
    assert read(GCT_3.replace("S2", "-666")).symbol.values.tolist() == ["S1", ""]


def test_the_weights_of_a_pcl_file_are_no_feature(read):
    read("YORF\tNAME\ta\tb\n\nEWEIGHT\t\t1\t1\n007\tx\t1.5\t\nb\ty\t3\t4\n")
