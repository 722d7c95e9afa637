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
    with pytest.raises(dbicl.InputError, match='"mystery" is apart'):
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


def expression(names, seed=0, kind="counts"):
    random = np.random.default_rng(seed)
    levels = random.normal(4, 2, (200, 1)) + random.normal(0, 0.3, (200, len(names)))
    levels += random.normal(0, 0.3, len(names))
    values = {"counts": random.poisson(np.exp(levels)), "logs": levels.round(3)}[kind]
    return pd.DataFrame(values, columns=names).assign(gene=[f"G{row}" for row in range(200)])[
        ["gene", *names]
    ]


@pytest.mark.parametrize("kind", ["counts", "logs"])
@pytest.mark.parametrize(
    "names",
    [
        "FC AB GC NO SD",
        "NO s1 s2 s3 FC",
        "B T NK Mono",
        "Length liver lung heart score",
        "Total_1 Total_2 Poly_1 Poly_2",
        "1_SD 2_SD 1_LD 2_LD",
        "WT WT_drug WT_heat KO KO_drug KO_heat",
        "p1_tumour p1_normal p2_tumour p2_normal",
        "P_1 P_2 Q_1 Q_2",
        "WT_1 WT_2 Var_1 Var_2 STAT3_1 STAT3_2",
        "sub_1 sub_2 conf_1 conf_2",
    ],
)
def test_a_column_that_looks_like_the_samples_is_one_whatever_its_name(names, kind):
    for seed in range(3):
        assert (
            dbicl.open_matrix(expression(names.split(), seed, kind)).sample.values.tolist() == names.split()
        )


def test_a_failed_library_named_like_the_others_is_a_sample():
    frame = expression(["s1", "s2", "s3", "s4"], kind="logs").assign(s4=0, s5=np.arange(200) % 2)
    assert dbicl.open_matrix(frame).shape == (200, 5)


def test_a_frame_of_numbers_is_taken_as_given():
    assert dbicl.open_matrix(table({"Length": whole(10**6, 10**7)}, counts=False)).shape == (N_ROWS, 5)


def test_summaries_of_the_samples_are_annotations():
    frame = expression(SAMPLES, kind="logs")
    frame = frame.assign(mean_ctrl=frame[SAMPLES[:2]].mean(axis=1), Average=frame[SAMPLES].mean(axis=1))
    assert dbicl.open_matrix(frame).sample.values.tolist() == SAMPLES


@pytest.mark.parametrize(("name", "statistic"), [("SD", "std"), ("max", "max"), ("row_var", "var")])
def test_any_statistic_of_the_rows_is_an_annotation(name, statistic):
    frame = expression(names := ["liver", "lung", "heart", "skin"], kind="logs")
    frame[name] = frame[names].agg(statistic, axis=1)
    assert dbicl.open_matrix(frame).sample.values.tolist() == names


def test_a_rescaled_copy_is_another_quantity_under_any_name():
    frame = expression(["a", "b", "c"], kind="logs").set_index("gene").abs() + 0.5
    both = frame.join(
        (frame * [1.1, 0.7, 2] * np.linspace(0.5, 2, 200)[:, None]).add_suffix("_x")
    ).reset_index()
    with pytest.raises(dbicl.InputError, match=r'--columns 2-4 \("a" and 2 more\) or --columns "\*_x"'):
        dbicl.open_matrix(both)
    assert dbicl.open_matrix(both, columns="2-4").sample.values.tolist() == ["a", "b", "c"]
    assert dbicl.open_matrix(both, columns=["a", "c*"]).sample.values.tolist() == ["a", "c", "c_x"]
    with pytest.raises(dbicl.InputError, match="matches no column"):
        dbicl.open_matrix(both, columns="z*")


def test_the_quantities_of_one_sample_are_not_samples():
    with pytest.raises(dbicl.InputError, match="quantities of one sample"):
        dbicl.open_matrix(expression(["expected_count", "TPM", "FPKM"], kind="logs"))


def test_text_far_down_an_empty_column(tmp_path):
    rows = "".join(f"F{row},{'checked by hand' * (row == 1050)},{row % 7},{row % 5}\n" for row in range(1100))
    (tmp_path / "t.csv").write_text("id,comment,run0,run1\n" + rows)
    assert dbicl.open_matrix(tmp_path / "t.csv").comment.values[1050] == "checked by hand"


def test_one_advice_covers_all_marks_for_missing(read):
    frame = table({"gene": GENES}).astype({"heat_1": str})
    frame.loc[[3, 5], "heat_1"] = ["n.d.", "<LOD"]
    with pytest.raises(dbicl.InputError, match=r'--na-value n\.d\. --na-value "<LOD" if'):
        read(frame)


@pytest.mark.parametrize("key", ["sample", "variable"])
@pytest.mark.parametrize("order", ["gene", "key"])
def test_a_long_table_is_pivoted(read, key, order):
    wide = table({"gene": GENES}, counts=False)
    long = wide.melt("gene", var_name=key).drop(index=31)
    matrix = read(long.sort_values("gene") if order == "gene" else long).sel(feature=GENES, sample=SAMPLES)
    wide.loc[1, "ctrl_2"] = np.nan
    np.testing.assert_allclose(matrix, wide[SAMPLES])


def test_a_long_table_with_two_values_for_a_pair_is_refused():
    long = table({"gene": GENES}).melt("gene", var_name="sample")
    with pytest.raises(dbicl.InputError, match=r"long table.*Summarise"):
        dbicl.open_matrix(pd.concat([long, long.assign(value=-1)], ignore_index=True))


def test_features_as_columns_are_pointed_out_by_their_levels(caplog):
    frame = expression([f"s{each}" for each in range(60)], kind="logs").set_index("gene")[:20]
    dbicl.open_matrix(frame.reset_index())
    assert not caplog.text
    dbicl.open_matrix(frame.set_axis(list("abcdefghijklmnopqrst")).T.reset_index())
    assert "pass --transpose" in caplog.text


def test_a_gap_above_zero_is_pointed_out(caplog):
    frame = expression(SAMPLES)
    dbicl.open_matrix(frame)
    assert not caplog.text
    dbicl.open_matrix(frame.assign(**frame[SAMPLES].where(frame[SAMPLES] > 20, 0)))
    assert "--na-value 0" in caplog.text


def test_a_sample_whose_name_begins_anothers_is_in_every_family():
    samples = ["wt", "wt_drug", "ko_drug", "ko_heat"]
    frame = expression([f"{each} {what}" for each in samples for what in ("count", "TPM")])
    with pytest.raises(dbicl.InputError, match="each of 4 samples"):
        dbicl.open_matrix(frame)
    assert dbicl.open_matrix(frame, columns="* tpm").shape == (200, 4)
    assert dbicl.open_matrix(frame, columns="* TPM").sample.values.tolist() == [f"{s} TPM" for s in samples]


def test_a_few_fractions_among_statistics_are_not_taken_for_samples():
    random = np.random.default_rng(0)
    names = ["p.low", "p.high", "FDR", "padj", "qvalue", "pvalue"]
    frame = pd.DataFrame({"guide": GENES, **dict(zip(names, random.random((6, N_ROWS)), strict=True))})
    with pytest.raises(dbicl.InputError, match="may be p-values"):
        dbicl.open_matrix(frame.assign(logFC=random.normal(size=N_ROWS)))


def test_the_first_offer_for_a_long_table_can_be_pivoted():
    long = table({"protein": GENES}, counts=False).melt("protein", var_name="Run", value_name="Quantity")
    long = pd.concat([long, long], ignore_index=True).assign(Area=np.linspace(1e5, 1e6, 2 * len(long)))
    with pytest.raises(dbicl.InputError, match='pivot: --columns "Quantity" or --columns "Area"'):
        dbicl.open_matrix(long)
    assert dbicl.open_matrix(long, columns="Quantity").sample.values.tolist() == SAMPLES


def test_channels_within_runs_are_offered_as_the_samples():
    channels = [f"Abundance {number}" for number in (126, 127, 128, 129)]
    frame = expression(channels, kind="logs").assign(
        File=["F1", "F2"] * 100, Charge=2, Scan=range(10**4, 10200)
    )
    with pytest.raises(dbicl.InputError, match=r'Pass --columns "Abundance 12\*"'):
        dbicl.open_matrix(frame)


def test_columns_named_like_features_are_pointed_out(tmp_path, caplog):
    frame = expression([f"Otu{each:03}" for each in range(9)]).rename(columns={"gene": "Group"})
    frame.insert(0, "label", 0.03)
    frame.to_csv(path := tmp_path / "otus.shared", sep="\t", index=False)
    assert dbicl.open_matrix(path).feature.values[0] == "G0"
    assert "named like features" in caplog.text
    assert dbicl.open_matrix(path, transpose=True).shape == (9, 200)


@pytest.mark.parametrize(("first", "label"), [("CodeClass", "G0"), ("Protein", "a")])
def test_a_class_before_the_names_does_not_label_the_rows(read, first, label):
    assert read(table({first: ["a", "b"] * 15, "Name": GENES})).feature.values[0] == label


def test_many_replicates_are_the_samples_of_a_long_table():
    wide = expression([f"S{each}" for each in range(8)], kind="logs")
    long = wide.melt("gene", var_name="Replicate")
    assert dbicl.open_matrix(pd.concat([long, long], ignore_index=True)).shape == (200, 8)


@pytest.mark.parametrize("replicates", [[1, 2, 3], ["1st", "2nd", "3rd"]])
@pytest.mark.parametrize("order", ["gene", "condition"])
def test_the_samples_of_a_long_table_may_be_replicates_within_groups(read, replicates, order):
    values = np.random.default_rng(0).normal(8, 2, (N_ROWS, 6)).round(2)
    pairs = pd.MultiIndex.from_product(
        [GENES, ["wt", "ko"], replicates], names=["gene", "condition", "replicate"]
    )
    long = pairs.to_frame(index=False).assign(value=values.ravel()).sort_values(order, kind="stable")
    samples = [f"{condition}_{each}" for condition in ("wt", "ko") for each in replicates]
    matrix = read(long).sel(feature=GENES, sample=samples)
    np.testing.assert_array_equal(matrix, values)
    assert matrix.condition.values.tolist() == ["wt"] * 3 + ["ko"] * 3


def test_a_flag_in_the_first_column_does_not_label_the_rows(read):
    frame = table({"Checked": "no", "Confidence": ["High", "Low"] * 15, "Accession": GENES})
    assert read(frame).feature.values.tolist() == GENES


def proteins(n_samples):
    """As Proteome Discoverer writes them: more columns of counts, of one scale, than samples."""
    sizes = expression(["Coverage [%]", "# Peptides", "# PSMs", "# Unique Peptides", "# AAs"])
    names = [f"Abundance: F{each}: Sample, {('ctrl', 'drug')[each > 2]}" for each in range(1, n_samples + 1)]
    return sizes.join(expression(names, 1, "logs")[names].rpow(2) * 1e6), names


@pytest.mark.parametrize("n_samples", [3, 4])
def test_a_few_abundances_are_the_samples_beside_more_counts(n_samples):
    frame, names = proteins(n_samples)
    frame.insert(6, "Modifications", "none found")
    assert dbicl.open_matrix(frame).sample.values.tolist() == names


@pytest.mark.parametrize("n_samples", [3, 4])
def test_the_first_offer_is_the_amount_though_other_columns_cross(n_samples):
    frame, names = proteins(n_samples)
    by_run = [f"{what} (by Search Engine): {run}2" for what in ("Score", "# Peptides") for run in "ABCD"]
    frame = frame.join(expression(by_run, 2, "logs")[by_run])
    with pytest.raises(dbicl.InputError, match=r'Choose one: --columns "Abundance: F\*"'):
        dbicl.open_matrix(frame)
    assert dbicl.open_matrix(frame, columns="Abundance: F*").sample.values.tolist() == names


def test_a_retention_time_is_not_offered_before_the_intensity():
    names = [f"{each}.mzML {what}" for what in ("Retention Time", "Intensity") for each in SAMPLES]
    with pytest.raises(dbicl.InputError, match=r'Choose one: --columns "\* Intensity"'):
        dbicl.open_matrix(expression(names, kind="logs"))


@pytest.mark.parametrize(
    ("ends", "partners"),
    [(("source", "target"), np.arange(200) % 10), (("protein1", "protein2"), range(20, 220))],
)
def test_a_list_of_edges_is_no_matrix_unless_its_columns_are_named_as_samples(ends, partners):
    def edges(names):
        nodes = [f"P{row // 20}" for row in range(200)], [f"P{each}" for each in partners]
        return pd.DataFrame(dict(zip(ends, nodes, strict=True))).join(expression(names, kind="logs")[names])

    scored = edges(["neighborhood", "fusion", "coexpression", "textmining"])
    with pytest.raises(dbicl.InputError, match=r'edges.*--first-sample "neighborhood"'):
        dbicl.open_matrix(scored)
    assert dbicl.open_matrix(scored, first_sample="neighborhood").shape == (200, 4)
    assert dbicl.open_matrix(edges(SAMPLES)).shape == (200, 4)


def test_a_column_that_is_all_below_the_limit_is_a_sample_like_the_others(read):
    frame = table({"gene": GENES, "blank": "< LOD"}).astype({"heat_1": str})
    frame.loc[3, "heat_1"] = "< LOD"
    with pytest.raises(dbicl.InputError, match='column "blank": "< LOD" is not a number'):
        read(frame.rename(columns={"ctrl_1": "liver", "ctrl_2": "lung"}))


@pytest.mark.parametrize("times", [[0, 1, 4, 24], [0, 0.5, 1, 2]])
def test_the_samples_of_a_long_table_may_be_times(read, times):
    wide = table({"gene": GENES}, counts=False).set_axis(["gene", *times], axis=1)
    matrix = read(wide.melt("gene", var_name="Time (h)").infer_objects())
    np.testing.assert_allclose(matrix, wide[times])
    assert matrix.sample.values.astype(float).tolist() == times


def test_a_word_in_the_first_row_of_a_long_table_is_refused(tmp_path):
    long = table({"gene": GENES}).melt("gene", var_name="sample").astype(str)
    long.loc[0, "value"] = "n.d."
    long.to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(dbicl.InputError, match=r"line 2.*--na-value n\.d\."):
        dbicl.open_matrix(tmp_path / "t.csv")


def test_the_mean_and_spread_of_each_groups_replicates_are_annotations():
    frame = expression(names := [f"{group}_{n}" for group in ("wt", "ko") for n in (1, 2, 3)], kind="logs")
    for group in "wt", "ko":
        own = frame.filter(like=group)
        frame[f"{group}_avg"], frame[f"{group}_SD"] = own.mean(axis=1), own.std(axis=1)
    assert dbicl.open_matrix(frame).sample.values.tolist() == names
