"""Small tables of the kinds that people bring. Every id and value in them is invented."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dbicl

FOLDER = Path(__file__).parents[1] / "fixtures" / "tables"
ARMS = [f"{arm}_{number}" for arm in ("mock", "drug") for number in range(1, 5)]
PATIENTS = [f"TCGA-ZZ-000{number}-01A" for number in range(1, 7)]
# The number of features, the samples, the first value, and what must be said.
READINGS = {
    "betas_detection_pval.tsv": (40, ARMS, 0.3088, "mock_1.Detection Pval"),
    "betas_pval_less_than.txt": (40, ARMS, 0.3088, "mock_1_pval"),
    "cellranger2.h5": (40, ARMS, None, ""),
    "cuffdiff_fpkm_tracking.tsv": (40, [f"{each}_FPKM" for each in ARMS[:4]], 47.286, "mock_1_conf_lo"),
    "expression.loom": (40, ARMS, 331, ""),
    "firehose_methylation.txt": (40, PATIENTS, 0.3088, "different quantities"),
    "firehose_rsem_genes.txt": (40, PATIENTS, 331, "different quantities"),
    "fragpipe_combined_protein.tsv": (
        40,
        [f"{each} MaxLFQ Intensity" for each in ARMS],
        36442000.5,
        "Spectral",
    ),
    "genomestudio_report.txt": (40, [f"900000000{n}_R001_C001.AVG_Beta" for n in range(6)], 0.32009, "CY3"),
    "htseq_old_footer.tsv": (40, ARMS, 331, "no_feature"),
    "humann_unmapped.tsv": (40, ARMS, 496.5, "UNMAPPED"),
    "limma_after_values.tsv": (40, ARMS, 8.017, '"AveExpr", "t", "P.Value", "adj.P.Val", "B"'),
    "long_cell_advice_loop.tsv": (40, ARMS, 10372800, "Evidence IDs"),
    "maxquant_proteinGroups.txt": (
        38,
        [f"LFQ intensity {each}" for each in ARMS],
        10474700,
        "0 are read as missing",
    ),
    "metabolomics_mz_rt.csv": (40, [f"{each}.mzML Peak area" for each in ARMS], 460000.5, "row m/z"),
    "mwtab.txt": (40, ARMS, 331, ""),
    "olink_long.csv": (20, ARMS, -0.481, "long table"),
    "olink_wide.xlsx": (12, [f"P{number}" for number in range(20)], 7.0613, "LOD"),
    "r_quoted_one_sample.txt": (40, ["V2"], 331, ""),
    "samples_as_rows_gsm.csv": (251, [f"GSM99900{number:02}" for number in range(1, 11)], 0.455, ""),
    "samples_as_rows_patient_id.csv": (30, [f"PT{number:04}" for number in range(1, 21)], 107.65, ""),
    "supplement_ratio_pvalue.xlsx": (
        40,
        [
            f"{arm} {time}_{number}"
            for arm in ("Mock", "Drug")
            for time in ("1h", "4h")
            for number in (1, 2, 3)
        ],
        3192.5,
        "Ratio 1h",
    ),
    "supplement_titles.xlsx": (40, [each.replace("_", " rep") for each in ARMS], 331, "raw counts"),
}


def advised(path, caplog):
    """The matrix after following the first advice once, and all that was said."""
    try:
        matrix, said = dbicl.open_matrix(path), caplog.text
    except dbicl.InputError as error:
        pattern = shlex.split(re.search(r"""--columns ("[^"]*"|[\d,-]+)""", str(error))[1])
        matrix = dbicl.open_matrix(path, columns=pattern)
        return matrix, str(error) + caplog.text
    return dbicl.open_matrix(path, transpose=True) if "pass --transpose" in said else matrix, said


@pytest.mark.parametrize("name", READINGS)
def test_each_is_read_rightly_at_once_or_by_its_first_advice(name, caplog):
    n_features, samples, first, remark = READINGS[name]
    matrix, said = advised(FOLDER / name, caplog)
    assert (len(matrix), matrix.sample.values.tolist()) == (n_features, samples)
    assert first is None or matrix.values[0, 0] == first
    assert remark in said


@pytest.mark.parametrize("name", ["fragpipe_combined_protein.tsv", "maxquant_proteinGroups.txt"])
def test_every_offer_picks_one_family_from_a_file_or_a_frame(name):
    with pytest.raises(dbicl.InputError) as caught:
        dbicl.open_matrix(FOLDER / name)
    offers = re.findall(r'--columns "([^"]*)"', str(caught.value))
    picked = [dbicl.open_matrix(FOLDER / name, columns=offer) for offer in offers]
    assert [matrix.shape[1] for matrix in picked] == [8] * 3
    assert len({label for matrix in picked for label in matrix.sample.values}) == 24
    np.testing.assert_array_equal(
        dbicl.open_matrix(pd.read_table(FOLDER / name), columns=offers[0]), picked[0]
    )


def test_an_intensity_of_zero_is_missing():
    matrix = dbicl.open_matrix(FOLDER / "maxquant_proteinGroups.txt", columns="LFQ intensity *")
    assert np.isnan(matrix.values[0]).tolist() == [False] * 6 + [True, False]


def test_merged_cells_annotate_the_samples():
    matrix = dbicl.open_matrix(FOLDER / "supplement_titles.xlsx")
    assert matrix.line_3.values.tolist() == ["mock"] * 4 + ["drug"] * 4


@pytest.mark.parametrize(
    ("name", "message"),
    [("deseq2_stats_only.csv", "there is no sample"), ("otu_json.biom", "BIOM.*biom convert --to-tsv")],
)
def test_what_has_no_reading_is_refused(name, message):
    with pytest.raises(dbicl.InputError, match=message):
        dbicl.open_matrix(FOLDER / name)
