import numpy as np
import pandas as pd
import pytest
from scipy.stats import hypergeom

import dbicl
from tests.results import result_of


def genes(*bounds):
    return [f"g{place}" for place in range(*bounds)]


def only_line(result, sets, **options):
    (line,) = dbicl.enrich(result, sets, alpha=1, min_size=1, **options).itertuples()
    return line


def test_every_column_equals_a_loop_over_scipy():
    rng = np.random.default_rng(0)
    _, result = dbicl.simulate((400, 30), rows=(20, 90))
    sets = {f"set{i}": {f"gene{g}" for g in rng.choice(450, rng.integers(2, 80))} for i in range(30)}
    sets["planted"] = set(result[2].features[:-1])
    table = dbicl.enrich(result, sets, alpha=1)
    known = set(result.axes.feature.values)
    tested = {name: members & known for name, members in sets.items() if len(members & known) >= 5}
    assert len(table) == len(result) * len(tested)
    for line in table.itertuples():
        own, members = set(result[line.bicluster].features), tested[line.term]
        p = hypergeom.sf(len(own & members) - 1, 400, len(members), len(own))
        family = np.sort(table.p[table.bicluster == line.bicluster])
        q = (family * len(family) / np.arange(1, len(family) + 1))[family >= line.p].min()
        assert (line.p, 10**line.log10_p, line.q) == pytest.approx((p, p, q), rel=1e-10, abs=0)
        assert line.bonferroni == pytest.approx(min(1, p * len(tested)), rel=1e-10, abs=0)
        assert line.fold == pytest.approx(len(own & members) / len(own) / (len(members) / 400))
        assert line.genes == ", ".join(sorted(own & members))
    strict = dbicl.enrich(result[::-1], sets, alpha=0.001, correction="bonferroni")
    assert strict[["bicluster", "term"]].values.tolist() == [[2, "planted"]]


def test_probes_count_once_a_gene_and_the_unmapped_are_shown(caplog):
    symbols = ["A", "A", "A", "B///C", "", "D", "E", "F"]
    result = result_of([([0, 1, 2, 3, 4], [0, 1])], 8, symbol=("feature", symbols))
    table = dbicl.enrich(result, {"set": ["A", "B", "C", "D", "ZZ"]}, alpha=1, min_size=1)
    assert table.loc[0, ["overlap", "n_genes", "set_size", "genes"]].tolist() == [2, 2, 3, "A, B///C"]
    assert table.p[0] == pytest.approx(hypergeom.sf(1, 5, 3, 2))
    assert [table.attrs[name] for name in ("unnamed", "in_no_set", "not_in_matrix")] == [
        ["g4"],
        ["E", "F"],
        ["ZZ"],
    ]
    assert "left out: 1 (g4)" in caplog.text


@pytest.mark.parametrize(
    ("labels", "members", "overlap"),
    [
        (["Actb", "Myc", "Fos"], ["ACTB", "MYC"], 2),
        (["dl", "N", "Dl"], ["Dl", "N"], 1),
        (["ENSG00000141510.17", "ENSG00000000003.2", "x"], ["ENSG00000141510"], 1),
        ([7157, 672, 1956], [7157, 672], 2),
    ],
)
def test_spellings_of_ids(labels, members, overlap):
    assert only_line(result_of([([0, 1], [0, 1])], labels), {"set": members}).overlap == overlap


def test_row_numbers_are_not_taken_for_entrez_ids():
    result = result_of([([0, 1], [0, 1])], list(range(9)))
    with pytest.raises(dbicl.InputError, match="only numbered"):
        dbicl.enrich(result, {"set": [1, 2]})
    assert only_line(result, {"set": [1, 2]}, key="feature").overlap == 1


def test_an_annotation_that_would_match_is_suggested():
    result = result_of([([0, 1], [0, 1])], 3, entrez=("feature", [7157.0, np.nan, 672.0]))
    with pytest.raises(dbicl.InputError, match="key='entrez'"):
        dbicl.enrich(result, {"set": ["7157"]})
    assert only_line(result, {"set": ["7157"]}, key="entrez").p == pytest.approx(0.5)


def test_probes_get_their_genes_from_a_table():
    result = result_of([([0, 1], [0, 1])], ["1_at", "2_at", "3_at", "4_at", "5_at"])
    with pytest.raises(dbicl.InputError, match="probes"):
        dbicl.enrich(result, {"set": ["A"]})
    symbols = pd.Series(["C", "A", "X", "B", None], ["3_at", "1_at", "2_at", "2_at", "4_at"])
    line = only_line(result, {"set": ["A", "B"]}, key=symbols)
    assert (line.genes, line.p) == ("A, X///B", pytest.approx(1 / 3))


def test_a_modality_that_the_sets_do_not_cover_stays_out_of_the_background():
    result = result_of([(range(10), [0, 1])], 200, modality=("feature", ["rna"] * 20 + ["mirna"] * 180))
    assert only_line(result, {"set": genes(5, 15)}).p == pytest.approx(hypergeom.sf(4, 20, 10, 10))


def test_a_small_well_covered_panel_does_not_push_out_the_transcriptome():
    result = result_of([(range(4, 14), [0, 1])], 200, modality=("feature", ["protein"] * 4 + ["rna"] * 196))
    line = only_line(result, {"set": genes(4, 24)})
    assert (line.p, line.fold) == pytest.approx((hypergeom.sf(9, 196, 20, 10), 9.8), rel=1e-9, abs=0)


def test_what_a_whole_panel_is_rich_in_is_not_found_in_any_of_its_modules():
    rng, assays = np.random.default_rng(0), ["rna"] * 2000 + ["protein"] * 200
    mixed = [
        [*rng.choice(2000, n_rna, False), *2000 + rng.choice(200, 30, False)] for n_rna in (0, 5, 60) * 100
    ]
    blocks = [(np.sort(rows), [0, 1]) for rows in [range(2000, 2030), *mixed]]
    result = result_of(
        blocks, 2200, symbol=("feature", genes(2000) + genes(200)), modality=("feature", assays)
    )
    sets = {"signalling": genes(100) + genes(1000, 1050), "the rest": genes(100, 2000)}
    table = dbicl.enrich(result, sets, alpha=1).query("term == 'signalling'")
    assert table.p.iloc[0] < 1e-8
    assert table.fold.iloc[1:].mean() == pytest.approx(1, abs=0.05)
    assert (table.p.iloc[1:] < 0.05).mean() <= 0.05


def test_backgrounds_and_directions():
    result = result_of([(range(6), [0, 1], [1, 1, 1, 1, -1, -1])], 50)
    sets = {"set": genes(3, 10)}
    assert only_line(result, sets, direction="falling").genes == "g4, g5"
    assert only_line(result, sets, direction="rising").genes == "g3"
    assert only_line(result, sets, background="annotated").p == 1
    assert only_line(result, sets, background=genes(20)).p == pytest.approx(hypergeom.sf(2, 20, 7, 6))


def test_an_empty_result_a_single_bicluster_and_a_path(tmp_path):
    _, result = dbicl.simulate((200, 30))
    sets = {"set": result[1].features}
    result.save(tmp_path / "result.zarr")
    table = dbicl.enrich(tmp_path / "result.zarr", sets)
    assert table.bicluster.tolist() == [1]
    assert dbicl.enrich(result[1], sets).equals(table)
    assert dbicl.enrich(result[:0], sets).dtypes.equals(table.dtypes)


@pytest.mark.parametrize(
    ("sets", "options", "cause"),
    [
        ({"set": ["x"]}, {}, r"No feature \(g0, g1, g2, …\) is in any gene set \(x\)"),
        ({"set": ["g1"]}, {}, "the largest has 1"),
        ({"set": "g1"}, {}, "must be a list"),
        ({}, {}, "empty"),
        ({"set": genes(6)}, {"correction": "holm"}, "correction must be"),
        ({"set": genes(6)}, {"modality": "rna"}, "no modalities"),
        ({"set": genes(6)}, {"background": []}, "chosen background"),
    ],
)
def test_bad_input(sets, options, cause):
    with pytest.raises(dbicl.InputError, match=cause):
        dbicl.enrich(result_of([([0, 1], [0, 1])], 9), sets, **options)


def test_rows_that_could_not_be_chosen_are_no_background(tmp_path):
    matrix, truth = dbicl.simulate((600, 30), blocks=[(60, 12)], background="counts")
    matrix[np.setdiff1d(range(600), truth[0].rows)[:300]] = 0
    dbicl.find(matrix).save(tmp_path / "r.zarr")
    result, names = dbicl.open_result(tmp_path / "r.zarr"), matrix["feature"].values
    sets = {"expressed": names[matrix.values.any(axis=1)], "planted": truth[0].features}
    for each in result, result[0]:
        terms = dbicl.enrich(each, sets)
        assert terms.term.tolist() == ["planted"]
        assert terms.attrs["n_set_aside"] == 600 - terms.attrs["n_genes"] >= 300
    plain, _ = dbicl.simulate((200, 20), blocks=[(60, 10)])
    assert dbicl.unibic(plain, features=names[:150]).eligible.tolist() == [True] * 150 + [False] * 50
