from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import dbicl
from dbicl import plot
from dbicl.model.display import short_names
from tests.results import result_of

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def ax():
    return Figure((7, 5), layout="constrained").add_subplot()


def texts(labels):
    return [label.get_text() for label in labels]


def test_heatmap_shows_the_order_with_reversed_rows_apart_and_annotations_on_top(ax):
    matrix, truth = dbicl.simulate((60, 20), blocks=[(8, 6)], reversed_rows=3)
    bicluster = truth[0]
    matrix["group"] = "sample", np.where(np.isin(range(20), bicluster.cols[:2]), "early", "late")
    assert plot.heatmap(bicluster, matrix, all_samples=False, scale=None, ax=ax) is ax
    strip, rising, falling = ax.images
    values = bicluster.submatrix(matrix).values
    np.testing.assert_array_equal(rising.get_array(), values[bicluster.signs > 0])
    np.testing.assert_array_equal(falling.get_array(), values[bicluster.signs < 0])
    assert strip.get_extent()[2] < rising.get_extent()[3] < rising.get_extent()[2] < falling.get_extent()[3]
    assert np.diff(strip.get_array()[0], axis=0).any(axis=1).tolist() == [False, True, False, False, False]
    assert texts(ax.get_xticklabels()) == bicluster.samples.tolist()
    assert texts(ax.get_yticklabels())[-3:] == bicluster.features[bicluster.signs < 0].tolist()
    assert texts(ax.get_legend().get_texts()) == ["group", "early", "late"]


@pytest.mark.parametrize("scale", ["z", "rank"])
def test_profile_medians_rise_and_fall_over_a_background(ax, scale):
    matrix, truth = dbicl.simulate((300, 20), blocks=[(40, 8)], reversed_rows=0.25)
    background, rising, falling = plot.profile(truth[0], matrix, scale=scale, ax=ax).lines
    assert (np.diff(rising.get_ydata()) > 0).all()
    assert (np.diff(falling.get_ydata()) < 0).all()
    assert np.ptp(background.get_ydata()) < np.ptp(rising.get_ydata()) / 2
    assert texts(ax.get_legend().get_texts()) == ["other features", "30 rising", "10 reversed"]


@pytest.mark.parametrize("chunks", [None, 300])
def test_counts_are_drawn_without_their_depth(ax, chunks):
    options = {"background": "counts", "depth_sd": 1, "chunks": chunks}
    matrix, truth = dbicl.simulate((1000, 30), blocks=[(80, 10)], **options)
    bicluster = replace(truth[0], attrs=dbicl.find(matrix).attrs)
    assert (np.diff(bicluster.submatrix(matrix).mean("feature") * bicluster.signs[0]) < 0).any()
    drawn = plot.heatmap(bicluster, matrix, all_samples=False, ax=ax).images[0].get_array()
    assert (np.diff(drawn.mean(axis=0)) > 0).all()


def test_a_row_constant_bicluster_is_not_blank(ax):
    matrix, truth = dbicl.simulate((60, 20), blocks=[(8, 6)], pattern="row-constant")
    drawn = plot.heatmap(truth, matrix, ax=ax).images[0].get_array()
    np.testing.assert_array_equal(drawn[:, -6:], truth[0].submatrix(matrix))
    assert drawn.shape == (8, 20)


def test_a_huge_bicluster_is_sampled_and_says_so(ax):
    matrix, truth = dbicl.simulate((100_000, 6), blocks=[(100_000, 5)], chunks=30_000)
    assert plot.heatmap(truth, matrix, ax=ax).images[0].get_array().shape == (314, 6)
    assert ax.get_ylabel() == "features (314 of 100,000 shown)"


def test_overview_and_overlaps_hold_the_right_numbers(ax):
    _, truth = dbicl.simulate((100, 30), blocks=[(10, 5), (10, 5)], overlap=(4, 1))
    cells = plot.overview(truth, ax=ax).images[0].get_array()
    places = dict(zip(texts(ax.get_xticklabels()), cells[1], strict=True))
    assert [places[sample] for sample in truth[1].samples] == [0, 0.25, 0.5, 0.75, 1]
    _, samples, features = plot.overlaps(truth, ax=Figure().add_subplot()).images
    assert (samples.get_array()[0, 1], features.get_array()[1, 0]) == pytest.approx((1 / 9, 4 / 16))


@pytest.fixture(scope="module")
def programmes():
    matrix, truth = dbicl.simulate((300, 40), programmes=[90, (12, 10)], strength=3)
    weights = np.random.default_rng(0).uniform(0.5, 1, len(truth.row_indices)).astype(np.float32)
    state = np.where(np.isin(range(40), truth[1].cols[truth[1].levels == 1]), "ill", "well")
    sheet = pd.DataFrame({"site": ["a", "b"] * 20, "state": state}, matrix["sample"].values)
    return matrix, replace(truth, row_weights=weights), sheet


def test_programmes_overlap_in_the_samples_where_they_are_on(ax, programmes):
    on = programmes[1].active()
    expected = on.all(axis=1).sum() / on.any(axis=1).sum()
    assert plot.overlaps(programmes[1], ax=ax).images[1].get_array()[0, 1] == expected < 0.5


def test_a_programme_is_drawn_over_all_samples_with_its_hubs_named(ax, programmes):
    matrix, truth, _ = programmes
    bicluster = truth[0]
    *hubs, weakest = bicluster.features[bicluster.by_weight[[0, 1, 2, 3, -1]]]
    rising, _ = plot.heatmap(bicluster, matrix, hubs=4, genes=weakest, ax=ax).images
    assert texts(ax.get_xticklabels()) == truth.activity()[0].sort_values().index.tolist()
    weight_of = {label.get_text(): label.get_fontweight() for label in ax.get_yticklabels()}
    assert weight_of == dict.fromkeys(hubs, "normal") | {weakest: "bold"}
    first = next(gene for gene in hubs if bicluster.signs[bicluster.features == gene] > 0)
    row = matrix.sel(feature=first, sample=texts(ax.get_xticklabels()))
    np.testing.assert_allclose(rising.get_array()[0], (row - row.mean()) / row.std(), atol=1e-5)
    with pytest.raises(dbicl.InputError, match="not in bicluster 1"):
        plot.heatmap(truth[1], matrix, genes=weakest)


def test_activity_is_drawn_by_group_and_a_group_keeps_its_colour(ax, programmes):
    matrix, truth, sheet = programmes
    activity = truth.activity()
    cells = plot.activity(truth, samples=sheet, annotations=["state", "site"], ax=ax).images[0].get_array()
    order, ids = (
        texts(ax.get_xticklabels()),
        [int(text.split()[0]) for text in texts(ax.get_yticklabels())[2:]],
    )
    assert sheet.loc[order, "state"].tolist() == ["ill"] * 10 + ["well"] * 30
    np.testing.assert_array_equal(cells, activity.loc[order, ids].T)

    boxes = plot.activity_by(truth[1], "state", samples=sheet["state"], ax=Figure().add_subplot())
    assert texts(boxes.get_xticklabels()) == ["ill\nn = 10", "well\nn = 30"]
    ill = boxes.collections[0]
    np.testing.assert_array_equal(ill.get_offsets()[:, 1], activity[1][sheet["state"] == "ill"])
    heatmap = plot.heatmap(truth[1], matrix, samples=sheet, ax=Figure().add_subplot())
    for strip in ax.images[1].get_array()[0, 0], heatmap.images[1].get_array()[0, -1]:
        np.testing.assert_allclose(strip[:3], ill.get_facecolor()[0, :3])


def test_another_cohort_is_drawn_with_its_own_annotations(ax, programmes):
    matrix, truth, sheet = programmes
    own = {"sample": [f"new{col}" for col in range(40)], "arm": ("sample", sheet["state"][::-1])}
    plot.activity_by(truth[1], "arm", matrix[:, ::-1].assign_coords(own), ax=ax)
    ill, well = (each.get_offsets()[:, 1] for each in ax.collections)
    assert ill.min() > well.max()


def test_kaplan_meier_of_a_worked_example(ax):
    result = result_of([([0], range(8))], 1, 8)
    result = replace(result, sample_activity=np.array([[1, 1, 1, 1, 0, 0, 0, 0]], np.float32))
    sheet = pd.DataFrame({"t": [1, 2, 3, 4, 3, 5, 6, 7], "e": [1, 0, 1, 1, 1, 0, 1, 0]}, result[0].samples)
    high, low = plot.kaplan_meier(result, ("t", "e"), samples=sheet, ax=ax).lines
    np.testing.assert_allclose(high.get_xydata(), [(0, 1), (1, 0.75), (2, 0.75), (3, 0.375), (4, 0)])
    np.testing.assert_allclose(low.get_xydata(), [(0, 1), (3, 0.75), (5, 0.75), (6, 0.375), (7, 0.375)])
    assert texts(ax.get_legend().get_texts()) == ["high (n = 4, 3 events)", "low (n = 4, 2 events)"]
    # 3 events against 1/2 + 2/3 + 1/4 expected, with a variance of 1/4 + 16/45 + 3/16: chi-squared is 3.16.
    assert ax.get_legend().get_title().get_text() == "log-rank p = 0.075"
    assert texts(ax.texts)[1:6] == ["4", "4", "3", "2", "1"]
    with pytest.raises(dbicl.InputError, match='"t" must say'):
        plot.kaplan_meier(result, ("e", "t"), samples=sheet)


@pytest.mark.parametrize(
    "form",
    [
        "/data/project/run_2024/aligned/{}.sorted.dedup.bam",
        "{0}_" + "x" * 40,
        "{1}" + "y" * 30 + "{0}" + "z" * 30 + "{1}",
    ],
)
def test_long_names_stay_distinct(form):
    names = short_names([form.format(number, number % 2) for number in range(30)], 24)
    assert len(set(names)) == 30
    assert max(map(len, names)) <= 24 or form.startswith("{1}")


def test_associations_are_drawn_with_each_traits_best_bicluster(ax, programmes):
    _, truth, sheet = programmes
    risk = truth.activity()[0] + np.random.default_rng(0).normal(size=40)
    table = dbicl.associate(
        truth, sheet[["state"]].assign(os_months=np.exp(-risk), os_status=[1, 1, 1, 0] * 10)
    )
    cells = plot.associations(table, ax=ax).images[0].get_array()
    assert texts(ax.get_xticklabels()) == ["os_months (HR)", "state: ill"]
    rows = [text.split()[0] for text in texts(ax.get_yticklabels())]
    effect = table.set_index(["bicluster", "annotation"])["effect"]
    hazard, correlation = effect[0, "os_months"], effect[1, "state"]
    assert (cells[rows.index("0"), 0], cells[rows.index("1"), 1]) == (np.log2(hazard), correlation)
    assert sorted(texts(ax.texts)) == [f"{correlation:.2f}", f"{hazard:.2f}"]


def test_enrichment_dots(ax):
    _, truth = dbicl.simulate((300, 30))
    sets = {"late": truth[3].features[:10], "early": truth[1].features}
    dots = plot.enrichment(dbicl.enrich(truth, sets), ax=ax).collections[0]
    assert texts(ax.get_xticklabels()) == [f"{key} {', '.join(truth[key].features[:2])}" for key in (1, 3)]
    assert texts(ax.get_yticklabels()) == ["early", "late"]
    assert dots.get_offsets().tolist() == [[0, 0], [1, 1]]
    assert dots.get_sizes()[0] > dots.get_sizes()[1]


BROKEN = r"$\nonsense{$"
FIGURES = {
    "heatmap": lambda result, matrix, sets: plot.heatmap(result, matrix),
    "profile": lambda result, matrix, sets: plot.profile(result, matrix),
    "activity": lambda result, matrix, sets: plot.activity(result, matrix),
    "by group": lambda result, matrix, sets: plot.activity_by(result, BROKEN, matrix),
    "by number": lambda result, matrix, sets: plot.activity_by(result, "age", matrix),
    "survival": lambda result, matrix, sets: plot.kaplan_meier(result, ("age", "died"), matrix),
    "traits": lambda result, matrix, sets: plot.associations(dbicl.associate(result, matrix=matrix)),
    "overview": lambda result, matrix, sets: plot.overview(result),
    "overlaps": lambda result, matrix, sets: plot.overlaps(result),
    "enrichment": lambda result, matrix, sets: plot.enrichment(
        dbicl.enrich(result, sets, min_size=1, alpha=1)
    ),
}


@pytest.mark.parametrize("figure", FIGURES)
def test_one_row_holes_dollar_signs_and_an_empty_result(figure):
    matplotlib.use("agg")
    import matplotlib.pyplot as plt

    matrix, truth = dbicl.simulate((20, 8), blocks=[(1, 4), (3, 1)], missing=0.2)
    matrix[truth[0].rows, truth[0].cols[0]] = np.inf
    coords = {
        "feature": [f"{BROKEN}{row}" for row in range(20)],
        "sample": [f"{BROKEN}{col}" for col in range(8)],
        BROKEN: ("sample", [BROKEN, "_b", "", "_b"] * 2),
        "age": ("sample", [np.nan, *range(7)]),
        "died": ("sample", [1, 0] * 4),
    }
    matrix, truth = matrix.assign_coords(coords), replace(truth, axes=truth.axes.assign_coords(coords))
    sets = {BROKEN: truth[0].features}
    for result in truth, truth[1:]:
        ax = FIGURES[figure](result, matrix, sets)
        ax.figure.canvas.draw()
    assert FIGURES[figure](truth[:0], matrix, sets).texts[0].get_text().startswith("No ")
    plt.close("all")


def test_arguments_as_people_give_them(ax):
    matrix, truth = dbicl.simulate((60, 20), blocks=[(8, 6)] * 2)
    assert (
        plot.heatmap(truth, matrix, cmap=matplotlib.colormaps["magma"], ax=ax).images[0].cmap.name == "magma"
    )
    assert texts(plot.overview(truth[1], ax=Figure().add_subplot()).get_yticklabels()) == ["1 (8 × 6)"]
    with pytest.raises(dbicl.InputError, match="result or a bicluster, not DataArray"):
        plot.heatmap(matrix, truth)
