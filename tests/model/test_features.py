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
