from dataclasses import replace

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

import dbicl
from dbicl import plot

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
    assert plot.heatmap(bicluster, matrix, scale=None, ax=ax) is ax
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
    matrix, _ = dbicl.simulate((1000, 30), blocks=[(80, 10)], background="counts", depth_sd=1, chunks=chunks)
    bicluster = dbicl.find(matrix)[0]
    assert (np.diff(bicluster.submatrix(matrix).mean("feature") * bicluster.signs[0]) < 0).any()
    drawn = plot.heatmap(bicluster, matrix, ax=ax).images[0].get_array()
    assert (np.diff(drawn.mean(axis=0)) > 0).all()


def test_a_row_constant_bicluster_is_not_blank(ax):
    matrix, truth = dbicl.simulate((60, 20), blocks=[(8, 6)], pattern="row-constant")
    np.testing.assert_array_equal(
        plot.heatmap(truth, matrix, ax=ax).images[0].get_array(), truth[0].submatrix(matrix)
    )


def test_a_huge_bicluster_is_sampled_and_says_so(ax):
    matrix, truth = dbicl.simulate((100_000, 6), blocks=[(100_000, 5)], chunks=30_000)
    assert plot.heatmap(truth, matrix, ax=ax).images[0].get_array().shape == (300, 5)
    assert ax.get_ylabel() == "features (300 of 100,000 shown)"


def test_overview_and_overlaps_hold_the_right_numbers(ax):
    _, truth = dbicl.simulate((100, 30), blocks=[(10, 5), (10, 5)], overlap=(4, 1))
    cells = plot.overview(truth, ax=ax).images[0].get_array()
    places = dict(zip(texts(ax.get_xticklabels()), cells[1], strict=True))
    assert [places[sample] for sample in truth[1].samples] == [0, 0.25, 0.5, 0.75, 1]
    _, samples, features = plot.overlaps(truth, ax=Figure().add_subplot()).images
    assert (samples.get_array()[0, 1], features.get_array()[1, 0]) == pytest.approx((1 / 9, 4 / 16))


def test_enrichment_dots(ax):
    _, truth = dbicl.simulate((300, 30))
    sets = {"late": truth[3].features[:10], "early": truth[1].features}
    dots = plot.enrichment(dbicl.enrich(truth, sets), ax=ax).collections[0]
    assert (texts(ax.get_xticklabels()), texts(ax.get_yticklabels())) == (["1", "3"], ["early", "late"])
    assert dots.get_offsets().tolist() == [[0, 0], [1, 1]]
    assert dots.get_sizes()[0] > dots.get_sizes()[1]


FIGURES = {
    "heatmap": lambda result, matrix, sets: plot.heatmap(result, matrix),
    "profile": lambda result, matrix, sets: plot.profile(result, matrix),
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
    broken = r"$\nonsense{$"
    coords = {
        "feature": [f"{broken}{row}" for row in range(20)],
        "sample": [f"{broken}{col}" for col in range(8)],
        broken: ("sample", [broken, "_b", "", "_b"] * 2),
        "age": ("sample", [np.nan, *range(7)]),
    }
    matrix, truth = matrix.assign_coords(coords), replace(truth, axes=truth.axes.assign_coords(coords))
    sets = {broken: truth[0].features}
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
