import numpy as np
import xarray as xr

from dbicl.model.features import match_features, rows_named


def axes(labels, **annotations):
    return xr.Dataset(
        coords={"feature": labels} | {key: ("feature", each) for key, each in annotations.items()}
    )


def test_a_name_is_a_label_or_any_gene_of_a_symbol_and_case_counts_where_it_can():
    known = axes(["ENSG00000141510.17", "b", "c", "d"], symbol=["TP53", "Tp53", "A /// B", "B"])
    names = ["ENSG00000141510", "Tp53", "tp53", "B", "A /// B", "b"]
    assert rows_named("genes", names, known) == [[0], [1], [0, 1], [2, 3], [2], [1]]


def test_another_matrix_is_matched_by_label_first_within_its_assay_and_never_by_a_blank():
    ours = axes(["p1", "p2", "p3", "p4"], symbol=["A", "B", "", "C"], modality=["rna"] * 3 + ["protein"])
    theirs = axes(
        ["q", "p1", "r", "s", "t", "C", "c"],
        symbol=["A", "A", "B", "B", "", "", ""],
        modality=["rna"] * 6 + ["protein"],
    )
    assert match_features(ours, np.arange(4), theirs) == [[1], [2, 3], [], [6]]


def test_numbers_that_two_platforms_share_are_no_match():
    ours = axes([1, 2, 3, 4], symbol=["A", "B", "", "C"])
    assert match_features(ours, np.arange(4), axes([1, 2, 3, 4], symbol=["C", "", "A", "D"])) == [
        [2],
        [],
        [],
        [0],
    ]
    assert match_features(ours, np.arange(4), axes([0, 1, 2], symbol=["C", "B", "A"])) == [[2], [1], [], [0]]
    assert match_features(ours, np.arange(4), axes([4, 3, 1], symbol=["C", "", "A"])) == [[2], [], [1], [0]]


def test_names_that_went_through_r_still_match():
    assert match_features(axes(["HLA-DRA", "A-1"]), np.arange(2), axes(["A.1", "HLA.DRA", "A-1"])) == [
        [1],
        [2],
    ]
