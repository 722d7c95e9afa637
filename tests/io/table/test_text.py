import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dbicl
from dbicl.io.table import lines, text

CLEAN = "gene,s1,s2,s3\n01005,1.5,2,-3.25\nNA,4,,6\ng3,7,8.75,1200.5\n"
VALUES = [[1.5, 2, -3.25], [4, np.nan, 6], [7, 8.75, 1200.5]]


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return dbicl.open_matrix(tmp_path / name, **options)

    return read


def assert_clean(matrix):
    assert matrix.dims == ("feature", "sample")
    assert matrix.feature.values.tolist() == ["01005", "NA", "g3"]
    assert matrix.sample.values.tolist() == ["s1", "s2", "s3"]
    np.testing.assert_array_equal(matrix.values, VALUES)


def each_line(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


def quote_all(line):
    return ",".join(f'"{cell}"' for cell in line.split(","))


SAVED_AS = {
    "clean": CLEAN,
    "tabs in a csv": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": each_line(quote_all).replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "thousands spaces": CLEAN.replace("1200", "1\u202f200"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned spaces": each_line(lambda line: "".join(f"{cell or 'NA':>9}" for cell in line.split(","))),
    "spaces after commas": CLEAN.replace(",", ", "),
    "bom": "\ufeff" + CLEAN,
    "bom and quotes": "\ufeff" + each_line(quote_all),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN[:-1],
    "title": "Expression of some genes, 2024\n\n" + CLEAN,
    "padded title": "Table S1,,,\n,,,\n" + CLEAN,
    "metadata": "Exported,2024\nBy,someone\n\n" + CLEAN,
    "excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "comments": '# made by "a tool, v1, on, monday\n' + CLEAN.replace("NA,", "# a note\nNA,") + "# end\n",
    "commented header": "# a comment\n#" + CLEAN,
    "empty rows": "\n\n" + CLEAN.replace("\nNA", "\n\n,,,\n  \nNA") + "\n\n",
    "trailing separators": each_line(lambda line: line + ",,"),
    "trailing separators in the body": each_line(lambda line: line + ",").replace("s3,", "s3"),
    "trailing separator in the header": CLEAN.replace("s3", "s3,"),
    "empty first header cell": CLEAN.removeprefix("gene"),
    "absent first header cell": CLEAN.removeprefix("gene,"),
    "empty first column": each_line(lambda line: "," + line),
    "r's row numbers": "".join(
        f'"{number or ""}",{line}\n' for number, line in enumerate(CLEAN.splitlines())
    ),
    "minus sign": CLEAN.replace("-", "\u2212"),
    "exponents": CLEAN.replace("1200.5", "+1.2005E+03"),
    "total": CLEAN + "Total,12.5,10.75,1203.25\n",
    "htseq's tallies": CLEAN + "__no_feature,9,9,9\n__ambiguous,1,1,1\n",
    "groups above the header": ",cold,cold,heat\n" + CLEAN,
    "units below the header": CLEAN.replace("s3\n", "s3\n,ng,ng,ng\n"),
    **{
        f"missing as {word}": CLEAN.replace(",,", f",{word},")
        for word in ("NA", "nan", "NULL", "#N/A", "N/a")
    },
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_a_table_as_people_save_it_reads_like_a_clean_one(read, content):
    assert_clean(read(content))


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("table.csv", content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("ending", "pack"), [("gz", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress), ("zip", zipped)]
)
def test_compressed(read, ending, pack):
    assert_clean(read(pack(CLEAN.encode()), f"TABLE.CSV.{ending}"))


def test_an_archive_of_several_files_is_refused(read):
    buffer = io.BytesIO(zipped(CLEAN))
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr("other.csv", CLEAN)
    with pytest.raises(dbicl.InputError, match="2 files"):
        read(buffer.getvalue(), "tables.zip")


def test_a_cut_download_is_refused(read):
    with pytest.raises(dbicl.InputError, match=r"t\.csv\.gz: cannot be read"):
        read(gzip.compress(CLEAN.encode())[:-12], "t.csv.gz")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(read, encoding):
    content = CLEAN.replace("gene", "gène").encode(encoding)
    with pytest.raises(dbicl.InputError, match="--encoding"):
        read(content)
    assert_clean(read(content, encoding=encoding))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            CLEAN.replace("8.75", "n.d."),
            r'line 4, column "s2": "n.d." is not a number. Pass --na-value n.d. ',
        ),
        ("# note\n\n" + CLEAN.replace("-3.25", "#DIV/0!"), r'line 4, column "s3": "#DIV/0!"'),
        (CLEAN.replace("1.5,2", "x,x"), r'line 2, column "s1": "x"'),
        ("g,s1,s2,s3\na,1,x,2\nb,3,x,4\n", r'line 2, column "s2": "x"'),
        (CLEAN.replace(",1200.5", ""), "line 4: 3 cells where the table has 4. Is the file cut short"),
        (CLEAN.replace("1200.5", "1,200.5"), "line 4: 5 cells where the table has 4"),
        (CLEAN + CLEAN, "line 5.*repeats the header"),
        (CLEAN.replace("NA,", '"NA,'), "line 3: a quote opens"),
        ('g,s1,s2\n"a,1,2\nb,3,4\nc",5,6\nd,7,8\n', "line 2: a quote opens"),
        (CLEAN.replace(",s3", ""), "line 1: column 4 has values but no name"),
        ("g\ta\tb\nx\t1,234\t567\ny\t2,345\t12\n", r'line 2, column "a": "1,234" may be .* --decimal'),
        ("g\ta\tb\nx\t1.234\t567\ny\t2.345\t12\n", r'line 2, column "a": "1.234" may be .* --decimal'),
        ("g;a;b\nx;1,5;2,5\ny;3,5;4.5\n", r'line 3, column "b": "4.5" does not fit the decimal mark'),
        ("x,12,5,9\ny,3,40,5\nz,1,1,2\n", "line 1: these numbers may be .* --header-line 1"),
        ("wt,ko,het\n5,3,1\n2,9,4\n7,7,0\n", 'column "wt": its whole numbers may be labels.* --id-column'),
        ("t,0,0.5,1\ny,3.1,0.4,5\nz,1,1.7,2\n", "line 1: these numbers may be sample names"),
        ("", "is empty"),
        ("gene,s1,s2\n", "no rows"),
        ("a,b\nc,d\ne,f\n", "no column of numbers"),
        ("Just a sentence.\n", "no rows"),
        (b"\x00\x01\x02" * 50, "is not text"),
    ],
)
def test_a_fault_is_named_in_one_line(read, content, message):
    with pytest.raises(dbicl.InputError, match=message) as caught:
        read(content)
    assert "\n" not in str(caught.value)
    assert "table.csv" in str(caught.value)


def test_options_settle_what_is_ambiguous(read):
    thousands = "g\ta\tb\nx\t1,234\t567\ny\t2,345\t12\n"
    assert read(thousands, decimal=".").values.tolist() == [[1234, 567], [2345, 12]]
    assert read(thousands, decimal=",").values.tolist() == [[1.234, 567], [2.345, 12]]
    numbers = "x,12,5,9\ny,3,40,5\nz,1,1,2\n"
    assert read(numbers, header_line=0).values[:, 0].tolist() == [12, 3, 1]
    assert read(numbers, header_line=1).sample.values.tolist() == ["12", "5", "9"]
    counts = "wt,ko,het\n5,3,1\n2,9,4\n7,7,0\n"
    assert read(counts, id_column="wt").feature.values.tolist() == ["5", "2", "7"]
    assert read(counts, first_sample=1).shape == (3, 3)
    assert_clean(read(CLEAN.replace(",,", ",n.d.,"), na_values="n.d."))
    assert_clean(read(CLEAN.replace(",,", ",-999.0,"), na_values=[-999]))
    assert_clean(read(CLEAN.replace(",,", ",-Inf,"), na_values=["inf", "-inf"]))
    assert_clean(read(CLEAN.replace(",", ":"), delimiter=":"))


@pytest.mark.parametrize(
    ("header", "names"),
    [("id,0,7,14", ["0", "7", "14"]), (",0.5,1,2", ["0.5", "1", "2"]), ("t,01,03,02", ["01", "03", "02"])],
)
def test_numbers_can_name_samples(read, header, names):
    matrix = read(CLEAN.replace("gene,s1,s2,s3", header))
    assert matrix.sample.values.tolist() == names
    np.testing.assert_array_equal(matrix.values, VALUES)


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        ("tag,a,b\n1,5,3\n2,0,9\n3,7,7\n", ["1", "2", "3"]),
        ("tag,s1,s2,s3\n7157,5,3,1\n672,0,9,4\n", ["7157", "672"]),
        ("tag,a,b\n7157,0.5,3.1\n672,0.2,9.4\n", ["7157", "672"]),
    ],
)
def test_whole_numbers_can_label_rows(read, content, labels):
    assert read(content).feature.values.tolist() == labels


def test_a_table_without_a_header_keeps_its_first_row(read, caplog):
    np.testing.assert_array_equal(read("a,1.5,-2,0.5\nb,1,2.5,3\n").values, [[1.5, -2, 0.5], [1, 2.5, 3]])
    assert "no header" in caplog.text
    values = np.random.default_rng(0).normal(size=(5, 4))
    stream = io.StringIO()
    np.savetxt(stream, values)
    np.testing.assert_array_equal(read(stream.getvalue(), "bare.txt").values, values)


def test_no_row_is_dropped_silently(read, caplog):
    matrix = read(",a,b\ngene,1,2\nx,,\n#7,3,4\n,5,6\nx,inf,-Inf\nSum,9,9\n")
    assert matrix.feature.values.tolist() == ["gene", "x", "#7", "row_4", "x"]
    np.testing.assert_array_equal(matrix.values, [[1, 2], [np.nan] * 2, [3, 4], [5, 6], [np.inf, -np.inf]])
    assert 'notes, not features: the rows "Sum"' in caplog.text


def test_a_row_of_words_annotates_the_samples(read, caplog):
    assert read(CLEAN.replace("s3\n", "s3\ngroup,a,a,b\n")).group.values.tolist() == ["a", "a", "b"]
    assert "line 2" in caplog.text


def test_a_value_far_down_an_unnamed_column_is_refused(read):
    with pytest.raises(dbicl.InputError, match="line 1202: column 3 has a value but no name"):
        read("g,a,,b\n" + "x,1.5,,2\n" * 1200 + "y,1,7,2\n")


def test_transposed(read):
    matrix = read("sample,age,group,TP53,GC,MYC\n01,31,a,1.5,2.5,3\n02,45,b,4,5.5,6.5\n", transpose=True)
    assert matrix.feature.values.tolist() == ["TP53", "GC", "MYC"]
    assert matrix.sample.values.tolist() == ["01", "02"]
    assert matrix.values.tolist() == [[1.5, 4], [2.5, 5.5], [3, 6.5]]
    assert (matrix.age.values.tolist(), matrix.group.dims) == ([31, 45], ("sample",))


def test_limits_are_refused_before_the_values_are_read(read, monkeypatch):
    with pytest.raises(dbicl.InputError, match="samples are more than the limit of 10,000,000"):
        read("g" + ",s" * 10_100_000 + "\nx,1\n")
    monkeypatch.setattr(lines, "MOST_LINE_CHARACTERS", 100)
    with pytest.raises(dbicl.InputError, match="longer than the limit"):
        read("x" * 1000)


LABELS = st.text('ab ,;\t"\n0é#', min_size=1, max_size=6).map(lambda label: f"g{label}x")
NUMBERS = st.floats(allow_nan=True, allow_infinity=True) | st.integers(-9, 9).map(float)


@settings(max_examples=60)
@given(
    rows=st.lists(st.tuples(LABELS, st.lists(NUMBERS, min_size=8, max_size=8)), min_size=1, max_size=12),
    delimiter=st.sampled_from(",\t;"),
    block=st.integers(1, 400),
    most_arrow_columns=st.sampled_from([0, 100]),
)
def test_any_table_reads_back_whatever_the_block_size_and_the_parser(
    tmp_path_factory, rows, delimiter, block, most_arrow_columns
):
    # The plain rows fill the head, so that the others arrive block by block.
    rows = [("plain", [0.5] * 8)] * 70 + rows
    path = tmp_path_factory.mktemp("tables") / "table.txt"
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream, delimiter=delimiter)
        writer.writerows(
            [["id", *(f"s{each}" for each in range(8))], *([label, *row] for label, row in rows)]
        )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "HEAD_ROWS", 10)
        patch.setattr(text, "BLOCK_CHARACTERS", block)
        patch.setattr(text, "MOST_ARROW_COLUMNS", most_arrow_columns)
        matrix = dbicl.open_matrix(path)
    assert matrix.feature.values.tolist() == [label for label, _ in rows]
    np.testing.assert_array_equal(matrix.values, [row for _, row in rows])


def test_a_fault_in_a_late_block_has_its_true_line(read, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 500)
    with pytest.raises(dbicl.InputError, match='line 2004, column "b"'):
        read("g,a,b\n" + "x,1,2\n" * 1500 + '"two\nlines",1,2\n' + "x,1,2\n" * 500 + "y,1,?\n")


def test_rows_that_leave_off_missing_cells_are_read_as_advised(read):
    ragged = CLEAN.replace("4,,6", "4")
    with pytest.raises(dbicl.InputError, match='Pass --na-value ""'):
        read(ragged)
    np.testing.assert_array_equal(read(ragged, na_values="")[1], [4, np.nan, np.nan])


def test_numbers_above_the_header_annotate_the_samples_where_the_corner_is_empty(read):
    body = "".join(f"{row},Unknown,{row}.5,2.5,3.5\n" for row in range(6))
    matrix = read(",,1,2,3\n,,a,a,b\nAlignment ID,Name,s1,s2,s3\n" + body)
    assert (matrix.shape, matrix.sample.values.tolist()) == ((6, 3), ["s1", "s2", "s3"])
    assert (matrix.line_1.values.tolist(), matrix.line_2.values.tolist()) == ([1, 2, 3], ["a", "a", "b"])


def test_a_header_below_a_row_of_numbers_is_pointed_out(read):
    with pytest.raises(dbicl.InputError, match="pass --header-line 2"):
        read("id,1,2,3\n" + CLEAN)
    assert_clean(read("id,1,2,3\n" + CLEAN, header_line=2))


def test_the_names_that_r_gave_to_empty_cells_are_not_the_header(read):
    body = "".join(f"{row},P{row},{row}.5,2.5,1,2\n" for row in range(6))
    content = "X,X.1,Abundance,X.2,Counts,X.3\n#,Protein,a,b,a,b\n" + body
    assert read(content, columns="Abundance *").sample.values.tolist() == ["a", "b"]


def test_repeated_names_are_joined_only_to_the_rows_that_tell_them_apart(read):
    above = ",,Client id,x7,x8,x9\n,,Sex,m,f,f\n"
    body = "".join(f"g{row},lipid,HMDB{row},{row}.5,2.5,3.5\n" for row in range(6))
    matrix = read(above + "Name,Pathway,HMDB,ctrl,ctrl,drug\n" + body)
    assert matrix.sample.values.tolist() == ["x7 ctrl", "x8 ctrl", "drug"]


def saved_counts():
    values = np.random.default_rng(0).poisson(np.arange(20, 320, 10)[:, None], (30, 4))
    return values, ["gene,a,b,c,d\n", *(line(f"G{row}", each) for row, each in enumerate(values))]


def line(label, values):
    return ",".join([label, *map(str, values)]) + "\n"


@pytest.mark.parametrize(
    "footer",
    [
        lambda values: line("Mean", values.mean(axis=0)) + line("SD", values.std(axis=0)),
        lambda values: line("Total counts", values.sum(axis=0) + 99),
        lambda values: line("", values.sum(axis=0)),
        lambda values: line("Summe", values.sum(axis=0)) + "\nQuelle: unser Labor\n",
        lambda values: "\nAbbreviations: a, control; b, treated\n",
        lambda values: "Exported 2024-01-02,,,,\n",
    ],
)
@pytest.mark.parametrize("block", [1, 2**20])
def test_summaries_and_notes_below_the_table_are_no_features(read, caplog, monkeypatch, footer, block):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", block)
    values, rows = saved_counts()
    np.testing.assert_array_equal(read("".join(rows) + footer(values)), values)
    assert "left out" in caplog.text


def test_a_gene_named_like_a_summary_or_a_fact_stays(read):
    _, (header, *rows) = saved_counts()
    content = [header, line("SET", [1, 2, 3, 4]), *rows, line("MAX", [9, 8, 7, 6]), line("Mean", [5] * 4)]
    assert read("".join(content)).feature.values[[0, -1]].tolist() == ["SET", "MAX"]


@pytest.mark.parametrize("above", ["", "Group,x,x,y,y\n"])
@pytest.mark.parametrize("name", ["batch", "Age", "Class"])
def test_facts_in_numbers_below_the_header_annotate_the_samples(read, above, name):
    values, (header, *rows) = saved_counts()
    content = "".join([header, above, line(name, [1, 1, 2, 3]), *rows])
    np.testing.assert_array_equal(matrix := read(content), values)
    assert matrix[name].values.tolist() == [1, 1, 2, 3]
    if not above:
        assert read(content, header_line=1).feature.values[0] == name


@pytest.mark.parametrize("names", [[""], ["", "Unnamed: 0"], ["", "X"]])
def test_row_numbers_in_any_order_do_not_label_the_rows(read, names):
    values, (header, *rows) = saved_counts()
    numbered = [f"{(7 * number) % 31 + 3}," * len(names) + row for number, row in enumerate(rows)]
    matrix = read(",".join([*names, header]) + "".join(numbered))
    np.testing.assert_array_equal(matrix, values)
    assert matrix.feature.values[0] == "G0"


def test_two_tables_side_by_side_are_not_joined(read):
    values, (header, *rows) = saved_counts()
    pairs = zip([header, *rows], ["gene,e,f,g,h\n", *rows[::-1]], strict=True)
    content = "".join(f"{left[:-1]},,{right}" for left, right in pairs)
    with pytest.raises(dbicl.InputError, match=r"column 7 begins a second table.* --columns 2-5"):
        read(content)
    np.testing.assert_array_equal(read(content, columns="2-5"), values)


def test_spaces_between_numbers_with_decimal_commas(read):
    matrix = read("a b c\n" + "".join(f"g{row} 0,{row}5 0,25 0,5\n" for row in range(9)))
    assert (matrix.feature.values[1], matrix.values[1].tolist()) == ("g1", [0.15, 0.25, 0.5])


def test_an_annotation_has_the_tables_decimal_mark(read):
    assert read("id;gc;kind;a;b\nx;40,5;m;1,5;2\ny;51;n;3,5;4\n", first_sample="a").gc.values.tolist() == [
        40.5,
        51,
    ]


def test_genes_that_became_dates_are_pointed_out(read, caplog):
    read(CLEAN.replace("g3", "2-Sep"))
    assert 'SEPT2, and the labels hold "2-Sep"' in caplog.text


@pytest.mark.parametrize("replicates", ["r1,r2", "1,2"])
def test_the_labels_title_may_span_both_rows_of_the_header(read, replicates):
    values, (_, *rows) = saved_counts()
    matrix = read(f"gene,WT,,KO,\n,{replicates},{replicates}\n" + "".join(rows))
    np.testing.assert_array_equal(matrix, values)
    assert matrix.sample.values.tolist() == [f"{a} {b}" for a in ("WT", "KO") for b in replicates.split(",")]


@pytest.mark.parametrize("label", ["", "GO"])
def test_a_first_row_labelled_like_a_header_is_data(read, label):
    matrix = read(f"Compound,a,a,b\n{label},1.5,2.5,3.5\nx,2.5,1.5,0.5\ny,1.5,3.5,2.5\n")
    assert (matrix.sample.values.tolist(), len(matrix)) == (["a", "a", "b"], 3)
