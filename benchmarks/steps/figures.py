"""Plots, each drawn through to a PNG."""

from collections.abc import Callable, Iterator
from io import BytesIO
from typing import Any

import numpy as np

import dbicl
from benchmarks.steps.cases import Case, Step

_TICKS = 30


def _drawn(draw: Callable[[Any], Any]) -> Callable[[], None]:
    from matplotlib.figure import Figure

    def through_to_png() -> None:
        figure = Figure(layout="constrained")
        draw(figure.subplots())
        figure.savefig(BytesIO(), format="png")

    return through_to_png


def _name_ticks(axis: Any, labels: Any) -> None:
    places = np.arange(len(labels))[:: -(-len(labels) // _TICKS)]
    axis.set_ticks(places, np.asarray(labels)[places])


def _image(values: np.ndarray, row_labels: Any, col_labels: Any) -> Callable[[], None]:
    def draw(ax: Any) -> None:
        ax.figure.colorbar(ax.imshow(values, aspect="auto"))
        _name_ticks(ax.yaxis, row_labels)
        _name_ticks(ax.xaxis, col_labels)

    return _drawn(draw)


def plotting(case: Case) -> Iterator[Step]:
    result, first, matrix, plot = case.result, case.result[0], case.matrix, dbicl.plot
    block = matrix.values[np.ix_(first.rows, first.cols)]
    terms = dbicl.enrich(result, case.gmt, alpha=1.0).head(200)
    best = terms.head(_TICKS)

    @_drawn
    def lines(ax: Any) -> None:
        ax.plot(block[:200].T)
        _name_ticks(ax.xaxis, first.samples)

    @_drawn
    def dots(ax: Any) -> None:
        ax.figure.colorbar(ax.scatter(best["bicluster"], best["term"], best["overlap"], best["log10_p"]))

    heatmap = _image(matrix.values[first.rows], first.features, matrix["sample"].values)
    overview = _image(result.columns_, result.ids, matrix["sample"].values)
    overlaps = _image(np.eye(len(result)), result.ids, result.ids)
    yield Step("`plot.heatmap`", _drawn(lambda ax: plot.heatmap(first, matrix, ax=ax)), "`imshow`", heatmap)
    yield Step("`plot.profile`", _drawn(lambda ax: plot.profile(first, matrix, ax=ax)), "`plot`", lines)
    yield Step("`plot.overview`", _drawn(lambda ax: plot.overview(result, ax=ax)), "`imshow`", overview)
    yield Step("`plot.overlaps`", _drawn(lambda ax: plot.overlaps(result, ax=ax)), "`imshow`", overlaps)
    yield Step("`plot.enrichment`", _drawn(lambda ax: plot.enrichment(terms, ax=ax)), "`scatter`", dots)
