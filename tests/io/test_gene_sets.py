import gzip

import numpy as np
import pytest
import xarray as xr

import dbicl
from dbicl.model.candidate import Candidate
from tests.results import result_of

GMT = "growth, fast\tabout it\tA\tB\tC\nrepair\tna\tC\tD\n"
OBO = """format-version: 1.2

[Term]
id: GO:1
name: root
namespace: biological_process

[Term]
id: GO:3
name: leaf
namespace: biological_process
alt_id: GO:33
relationship: part_of GO:2 ! middle

[Term]
id: GO:2
name: middle
namespace: biological_process
is_a: GO:1 {source="x"} ! root

[Term]
id: GO:4
name: regulation of middle
namespace: biological_process
is_a: GO:1 ! root
relationship: regulates GO:2 ! middle

[Term]
id: GO:5
name: binding
namespace: molecular_function

[Term]
id: GO:6
is_obsolete: true
replaced_by: GO:4

[Typedef]
id: part_of
is_a: GO:5
"""
ANNOTATIONS = [
    ("A", "involved_in", "GO:3", "IDA", "YAL001C|shared"),
    ("B", "", "GO:33", "IEA", "shared|A"),
    ("C", "NOT|involved_in", "GO:3", "IDA", ""),
    ("C", "", "GO:6", "IDA", ""),
    ("D", "enables", "GO:5", "IDA", ""),
    ("E", "", "GO:1", "ND", ""),
    ("F", "", "GO:99", "IDA", ""),
]
GAF = "!gaf-version: 2.2\n" + "".join(
    f"DB\tid{gene}\t{gene}\t{qualifier}\t{term}\tPMID:1\t{code}\t\tP\t\t{names}\tgene\ttaxon:1\t20200101\tDB\t\t\n"
    for gene, qualifier, term, code, names in ANNOTATIONS
)


@pytest.fixture
def saved(tmp_path):
    def save(text, name="sets.gmt"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        GMT,
        "\ufeff" + GMT.replace("\n", "\r\n"),
        GMT.replace("\n", "\r"),
        "# made by hand\n\n" + GMT.replace("\n", "\t\t\n\t\t\n"),
        GMT.replace("growth, fast", '"growth, fast"').replace("\tB", "\t B "),
        GMT.replace("\tA", "\tA,1.0").replace("\tna", "\t"),
        GMT + GMT,
        GMT.replace(" ", "\xa0"),
    ],
)
def test_gmt_as_people_save_it(saved, text):
    sets = dbicl.read_gene_sets(saved(text))
    assert sets.to_dict() == {"growth, fast": ["A", "B", "C"], "repair": ["C", "D"]}
    assert sets.descriptions.tolist() == ["about it", ""]


def test_several_files_compression_and_encoding(saved):
    files = [
        saved(gzip.compress(GMT.encode("utf-16")), "a.gmt.gz"),
        saved("é\t\tE".encode("utf-16"), "b[1].gmt"),
    ]
    assert list(dbicl.read_gene_sets(files, encoding="utf-16").names) == ["growth, fast", "repair", "é"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (GMT.replace("\t", ","), "line 1: a GMT line"),
        (GAF, "this is a GAF file"),
        (GAF.partition("\n")[2].replace("GO:3", "GO:0000003"), "this is a GAF file"),
        ("a\tb\tc\nna\tna\tna\nX\tY\tZ\n", "sets are in columns"),
        ("a\t7157\tTP53\na\t4609\tMYC\n", "no line lists several genes"),
        ("a\tna\tTP53,MYC\nb\tna\tEGFR\n", "no line lists several genes"),
        ("", "no usable gene set"),
        (GMT.encode("utf-16"), "--encoding"),
        (GMT.encode("utf-16-le"), "--encoding"),
    ],
)
def test_bad_gmt(saved, text, cause):
    with pytest.raises(dbicl.InputError, match=cause):
        dbicl.read_gene_sets(saved(text))


def test_annotations_climb_is_a_and_part_of_only(saved, caplog):
    sets = dbicl.read_gene_sets(saved(GAF, "a.gaf"), ontology=saved(OBO, "go.obo"))
    both = ["A", "B"]
    assert sets.to_dict() == {"GO:1": [*both, "C"], "GO:2": both, "GO:3": both, "GO:4": ["C"], "GO:5": ["D"]}
    assert sets.descriptions[1] == "middle"
    assert "GO:99" in caplog.text


def test_aspect_and_evidence(saved):
    gaf, obo = saved(GAF, "a.gaf"), saved(OBO, "go.obo")
    assert dbicl.read_gene_sets(gaf, ontology=obo, aspect="function").to_dict() == {"GO:5": ["D"]}
    assert dbicl.read_gene_sets(gaf, ontology=obo, exclude_evidence="iea").to_dict()["GO:3"] == ["A"]


def test_accessions_and_unambiguous_synonyms_match(saved):
    result = result_of([([0, 1, 2], [0, 1])], ["YAL001C", "idB", "shared", "DB:idC", "D"])
    table = dbicl.enrich(result, saved(GAF, "a.gaf"), ontology=saved(OBO, "go.obo"), min_size=1, alpha=1)
    assert table.set_index("term").loc["GO:1", ["genes", "set_size"]].tolist() == ["YAL001C, idB", 3]


@pytest.mark.parametrize(
    ("gaf", "obo", "cause"),
    [
        (GMT, OBO, "line 1: a GAF line"),
        (GAF, GMT, r"holds no \[Term\]"),
        (GAF, OBO.replace("name: root", "is_a: GO:3"), "its own ancestor"),
    ],
)
def test_bad_gaf_or_obo(saved, gaf, obo, cause):
    with pytest.raises(dbicl.InputError, match=cause):
        dbicl.read_gene_sets(saved(gaf, "a.gaf"), ontology=saved(obo, "go.obo"))


def test_a_repeated_name_keeps_both_sets(saved, caplog):
    sets = dbicl.read_gene_sets(saved("a\t\tX\tY\na\t\tZ\na\t\tY\tX\na\t\tZ\n"))
    assert sets.to_dict() == {"a": ["X", "Y"], "a (2)": ["Z"]}
    assert '"a (2)"' in caplog.text


@pytest.mark.parametrize("genes", ["G01 G02 G03 G04", "CDK4 MYC EGFR TP53", "672 7157 4609 55"])
def test_a_gmt_without_descriptions_keeps_its_first_genes(saved, genes):
    a, b, c, d = genes.split()
    files = [saved(f"one\t{a}\t{b}\ntwo\t{c}\t{d}\n"), saved(f"x\tR-HSA-1\t{a}\ny\tR-HSA-2\t{b}\n", "b.gmt")]
    assert dbicl.read_gene_sets(files).to_dict() == {"one": [a, b], "two": [c, d], "x": [a], "y": [b]}


@pytest.mark.parametrize("label", ["G{0};H{0}", "G{0}|90{0}", "H{0} /// G{0}"])
def test_a_label_may_join_several_names(label):
    axes = xr.Dataset(coords={"feature": [label.format(row) for row in range(40)], "sample": list("abc")})
    found = Candidate(np.arange(10), np.ones(10, int), np.arange(3))
    terms = dbicl.enrich(
        dbicl.Biclusters.from_candidates([found], axes, {}), {"s": [f"G{row}" for row in range(10)]}
    )
    assert terms["overlap"].tolist() == [10]
