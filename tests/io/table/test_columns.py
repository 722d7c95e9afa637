import numpy as np
import pandas as pd
import pytest

import dbicl

N_ROWS = 30
SAMPLES = ["ctrl_1", "ctrl_2", "heat_1", "heat_2"]
GENES = [f"G{number}" for number in range(N_ROWS)]


def table(before=None, after=None, counts=True):
    random = np.random.default_rng(1)
    values = random.negative_binomial(1, 0.01, (N_ROWS, 4)) if counts else random.normal(size=(N_ROWS, 4))
    return pd.DataFrame({**(before or {}), **dict(zip(SAMPLES, values.T, strict=True)), **(after or {})})


def whole(low, high):
    return np.random.default_rng(2).integers(low, high, N_ROWS)


@pytest.fixture(params=["csv", "xlsx", "parquet", "frame"])
def read(request, tmp_path):
    def read(frame, **options):
        if request.param == "frame":
            return dbicl.open_matrix(frame, **options)
        path = tmp_path / f"table.{request.param}"
        getattr(frame, {"xlsx": "to_excel"}.get(request.param, f"to_{request.param}"))(path, index=False)
        return dbicl.open_matrix(path, **options)

    return read


@pytest.mark.parametrize(
    "name", ["Length", "gene_length_bp", "txStart", "End (hg38)", "Entrez ID", "GeneID", "log2FoldChange"]
)
@pytest.mark.parametrize("side", ["before", "after"])
def test_a_numeric_annotation_is_known_by_its_name(read, caplog, name, side):
    extra = {name: whole(1, 300)}
    frame = table({"gene": GENES} | extra) if side == "before" else table({"gene": GENES}, extra)
    matrix = read(frame)
    assert matrix.sample.values.tolist() == SAMPLES
    assert matrix.feature.values.tolist() == GENES
    assert matrix[name].astype(int).values.tolist() == extra[name].tolist()
    assert name in caplog.text


@pytest.mark.parametrize(
    ("column", "counts"), [(whole(1, 50), False), (whole(10**6, 10**8), True), (np.arange(N_ROWS), True)]
)
def test_an_unknown_column_unlike_the_samples_is_refused_until_settled(read, column, counts):
    frame = table({"gene": GENES, "mystery": column}, counts=counts)
    with pytest.raises(dbicl.InputError, match=r'--annotation "mystery" .* --first-sample "mystery"'):
        read(frame)
    assert read(frame, annotations="mystery").sample.values.tolist() == SAMPLES
    assert read(frame, first_sample="ctrl_1").sample.values.tolist() == SAMPLES
    assert read(frame, first_sample="mystery").sample.values.tolist() == ["mystery", *SAMPLES]


def test_numbers_before_an_annotation_are_refused(read):
    with pytest.raises(dbicl.InputError, match='"mystery": it stands before the annotation "kind"'):
        read(table({"gene": GENES, "mystery": whole(1, 300), "kind": "coding"}))


def test_a_column_named_unlike_the_samples_is_pointed_out(tmp_path, caplog):
    table({"gene": GENES, "isoforms": whole(1, 300)}).to_csv(tmp_path / "t.csv", index=False)
    assert dbicl.open_matrix(tmp_path / "t.csv").shape == (N_ROWS, 5)
    assert '"isoforms" is read as values' in caplog.text


@pytest.mark.parametrize("name", ["Pos", "start_1", "CD4_pos", "Patient", "ID_12"])
def test_a_sample_whose_name_holds_such_a_word_stays_a_sample(read, name):
    frame = table({"gene": GENES, name: np.linspace(0.1, 0.9, N_ROWS)}, counts=False)
    assert read(frame).sample.values.tolist() == [name, *SAMPLES]


def test_labels_are_found_after_a_counter_and_at_the_end(read):
    for frame in table({"No.": np.arange(N_ROWS) + 1, "orf": GENES}), table(after={"gene": GENES}):
        matrix = read(frame)
        assert (matrix.feature.values.tolist(), matrix.sample.values.tolist()) == (GENES, SAMPLES)


def test_a_table_without_labels_keeps_its_first_sample(read):
    np.testing.assert_array_equal(read(table()).values, table().values)


def test_cbioportal(read, caplog):
    matrix = read(table({"Hugo_Symbol": GENES, "Entrez_Gene_Id": whole(1, 9000)}, counts=False))
    assert (matrix.feature.values.tolist(), matrix.sample.values.tolist()) == (GENES, SAMPLES)
    assert not caplog.text


def test_gene_symbols_get_the_standard_name(read):
    matrix = read(table({"probe": [f"{each}_at" for each in range(N_ROWS)], "Gene Symbol": GENES}))
    assert matrix.symbol.values.tolist() == GENES


def test_a_word_in_a_sample_is_refused(read):
    frame = table({"gene": GENES}).astype({"heat_1": str})
    frame.loc[3, "heat_1"] = "failed"
    with pytest.raises(dbicl.InputError, match='column "heat_1": "failed" is not a number'):
        read(frame)
    assert np.isnan(read(frame, na_values="failed").values).nonzero() == ([3], [2])


def test_an_option_that_names_no_column_is_refused(read):
    with pytest.raises(dbicl.InputError, match="--annotation nothing is not among the columns"):
        read(table({"gene": GENES}), annotations=["nothing"])
